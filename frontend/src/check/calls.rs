//! Calls, of declared functions and of undeclared ones.

use pefacts_ir::fold::{self, Rules};
use pefacts_ir::{FunctionId, Linkage, Name, TypeId};

use super::scopes::Binding;
use super::{Checked, Checker, fault};
use crate::lex::stream::Run;
use crate::symbols::{Entity, Strength};
use crate::tree::{Call, ExprId, ExprKind};

impl Checker<'_> {
    /// A call whose callee is the one identifier at `name`, which need not be declared.
    pub(super) fn named_call(&mut self, name: u32, arguments: &[Run], run: Run) -> Checked<ExprId> {
        let binding = self.lookup(name);
        let is_users = match binding {
            Some(Binding::Entity(entity, _)) => self.symbols.get(entity).1.strength > Strength::Declared,
            Some(Binding::Overloaded) => return self.overloaded_call(name, arguments, run),
            other => other.is_some(),
        };
        if !is_users && let Some(call) = self.builtin_call(name, arguments, run, binding.is_some()) {
            return call;
        }
        let callee = if binding.is_some() { self.identifier(name)? } else { self.undeclared_function(name)? };
        self.call(callee, arguments, run)
    }

    fn undeclared_function(&mut self, name: u32) -> Checked<ExprId> {
        let at = Run::single(name);
        if self.stream.spelling(name).starts_with(b"__builtin_") {
            return self.identifier(name);
        }
        let known = self.library_signature(&self.name(name));
        // Setup code runs before the program is linked, so nothing would report a name that is only a typo.
        if known.is_none() && self.context.function.as_ref().is_some_and(|state| state.is_setup) {
            return self.unknown_name(name, None);
        }
        if let Some(Binding::Entity(Entity::Function(function), ty)) = self.file_binding(self.stream.symbol(name)) {
            let ty = if known.is_some() { ty } else { self.type_as_of(ty, name) };
            return Ok(self.node(ExprKind::Function(function), ty, at));
        }
        let (ty, never_returns) = known.unwrap_or_else(|| (self.unprototyped(TypeId::INT), false));
        let Entity::Function(function) = self.linked_entity(name, ty, Linkage::External)? else {
            return self.unexpected(name);
        };
        self.symbols.functions[function].0.traits.never_returns |= never_returns;
        Ok(self.node(ExprKind::Function(function), ty, at))
    }

    /// The `__builtin_` function at `name`, if it has an ordinary type that we know.
    pub(super) fn library_function(&mut self, name: u32) -> Option<FunctionId> {
        self.builtin_function(self.name(name), name)
    }

    pub(super) fn builtin_function(&mut self, spelled: Name, position: u32) -> Option<FunctionId> {
        if let Some(&function) = self.builtin_functions.get(&spelled) {
            return Some(function);
        }
        let (ty, never_returns) = self.library_signature(spelled.strip_prefix("__builtin_")?)?;
        let function = self.new_function(spelled.clone(), ty, Linkage::External, position);
        let traits = &mut self.symbols.functions[function].0.traits;
        (traits.is_builtin, traits.never_returns) = (true, never_returns);
        self.builtin_functions.insert(spelled, function);
        Some(function)
    }

    pub(super) fn values(&mut self, runs: &[Run]) -> Checked<Vec<ExprId>> {
        runs.iter().map(|&run| self.value(run)).collect()
    }

    pub(super) fn call(&mut self, callee: ExprId, arguments: &[Run], run: Run) -> Checked<ExprId> {
        let arguments = self.values(arguments)?;
        self.call_with(callee, arguments, run)
    }

    pub(super) fn call_with(&mut self, callee: ExprId, mut arguments: Vec<ExprId>, run: Run) -> Checked<ExprId> {
        let types = self.types;
        let direct = if let ExprKind::Function(function) = *self.kind(callee) {
            Some(&self.symbols.functions[function].0)
        } else {
            None
        };
        let (traits, is_external) =
            direct.map(|function| (function.traits, function.symbol.linkage != Linkage::Internal)).unwrap_or_default();
        let callee = self.rvalue(callee)?;
        let Some((ty, signature)) = types.pointee(self.ty(callee)).and_then(|ty| Some((ty, types.signature(ty)?)))
        else {
            return fault(self.run(callee), format!("{} cannot be called", self.describe(self.ty(callee))));
        };
        let wanted = signature.parameters.len();
        if arguments.len() < wanted || arguments.len() > wanted && signature.has_prototype && !signature.is_variadic {
            return fault(
                run,
                format!(
                    "this call needs {wanted} argument{}, not {}",
                    if wanted == 1 { "" } else { "s" },
                    arguments.len()
                ),
            );
        }
        for (index, argument) in arguments.iter_mut().enumerate() {
            *argument = self.argument(*argument, signature.parameters.get(index).copied())?;
        }
        if !types.is_void(signature.result) && !self.is_complete(signature.result) {
            return fault(run, "this call returns an incomplete type");
        }
        if let Some(state) = &mut self.context.function {
            state.is_reentered |= traits.returns_twice;
        }
        let must_fold = self.context.function.is_none() || self.context.is_static_initializer;
        let folded = match types.is_integer(signature.result) {
            true if is_external && (traits.is_builtin || must_fold) => self.folded_call(callee, &arguments),
            false if is_external && must_fold => self.folded_math(callee, &arguments, signature.result),
            _ => None,
        };
        if let Some(value) = folded {
            return Ok(self.constant(value, signature.result, run));
        }
        let call = Call { callee, signature: ty, arguments, never_returns: traits.never_returns };
        Ok(self.node(ExprKind::Call(Box::new(call)), signature.result, run))
    }

    fn argument(&mut self, mut value: ExprId, parameter: Option<TypeId>) -> Checked<ExprId> {
        let (ty, run) = (self.ty(value), self.run(value));
        if self.transparent_unions.contains(&self.types.bare(ty))
            && parameter.is_some_and(|it| self.record_of(it).is_none())
        {
            let member = self.implied(ExprKind::Member { record: value, field: 0 }, self.passed_type(ty), run);
            value = self.rvalue(member)?;
        }
        match parameter {
            Some(parameter) if !self.is_complete(parameter) => fault(run, "this parameter has an incomplete type"),
            Some(parameter) => self.convert_for_assignment(value, parameter),
            None if self.types.is_void(self.type_known(value)?) => fault(run, "an argument cannot be `void`"),
            None => {
                let value = self.promote(value);
                Ok(self.convert(value, self.default_promoted(self.ty(value))))
            }
        }
    }

    fn library_name(&self, callee: ExprId) -> Option<&str> {
        let ExprKind::Address { of, .. } = *self.kind(callee) else { return None };
        let ExprKind::Function(function) = *self.kind(of) else { return None };
        let name = &self.symbols.functions[function].0.symbol.name;
        Some(name.strip_prefix("__builtin_").unwrap_or(name))
    }

    /// GCC lets an initializer call the math library. These are the functions whose results are the same everywhere.
    fn folded_math(&self, callee: ExprId, arguments: &[ExprId], ty: TypeId) -> Option<u128> {
        let (own, double) = (self.types.scalar(ty).filter(|it| it.bits() <= 64)?, self.types.scalar(TypeId::DOUBLE)?);
        let number = |&argument: &ExprId| {
            let bits = fold::convert(
                self.types.scalar(self.ty(argument))?,
                double,
                self.context.tree.constant(argument)?,
                Rules::Initializer,
            )?;
            Some(f64::from_bits(bits as u64))
        };
        let name = self.library_name(callee)?;
        let result = match (
            name.strip_suffix('f').unwrap_or(name),
            &arguments.iter().map(number).collect::<Option<Vec<_>>>()?[..],
        ) {
            ("sqrt", &[x]) if x >= 0.0 => x.sqrt(),
            ("fabs", [x]) => x.abs(),
            ("floor", [x]) => x.floor(),
            ("ceil", [x]) => x.ceil(),
            ("trunc", [x]) => x.trunc(),
            ("round", [x]) => x.round(),
            ("copysign", &[x, sign]) => x.copysign(sign),
            _ => return None,
        };
        fold::convert(double, own, result.to_bits().into(), Rules::Initializer)
    }

    /// The result of an integer function of the library that constant expressions use.
    fn folded_call(&self, callee: ExprId, arguments: &[ExprId]) -> Option<u128> {
        let (name, &[argument]) = (self.library_name(callee)?, arguments) else { return None };
        if name == "strlen" {
            return self.literal_bytes(argument)?.iter().position(|&byte| byte == 0).map(|length| length as u128);
        }
        let (value, bits) = (self.context.tree.constant(argument)?, self.bits(self.ty(argument)));
        Some(match name.trim_end_matches('l') {
            "clz" if value != 0 => (value.leading_zeros() - (128 - bits)).into(),
            "ctz" if value != 0 => value.trailing_zeros().into(),
            "ffs" => {
                if value == 0 {
                    0
                } else {
                    (value.trailing_zeros() + 1).into()
                }
            }
            "popcount" => value.count_ones().into(),
            "parity" => (value.count_ones() & 1).into(),
            "bswap16" | "bswap32" | "bswap64" => value.swap_bytes() >> (128 - bits),
            "abs" | "labs" | "llabs" => self.integer(argument)?.unsigned_abs(),
            _ => return None,
        })
    }
}
