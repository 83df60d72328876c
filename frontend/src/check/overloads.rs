//! Choosing among functions by the types of the arguments, which is how compilers implement `<tgmath.h>`.

use pefacts_ir::{FunctionId, Linkage, Signature, TypeId};

use super::declarators::Declared;
use super::scopes::Binding;
use super::specifiers::Specifiers;
use super::{Checked, Checker, fault};
use crate::lex::Kind;
use crate::lex::stream::Run;
use crate::symbols::Entity;
use crate::tree::{ExprId, ExprKind};

impl Checker<'_> {
    /// Declares one of Clang's `overloadable` functions. `None` if the declaration is to be ignored.
    pub(super) fn declare_overload(
        &mut self,
        name: u32,
        specifiers: &Specifiers,
        declared: &Declared,
    ) -> Checked<Option<FunctionId>> {
        let symbol = self.stream.symbol(name);
        // The C library overloads some of its functions with checking copies. The analyses know the originals better.
        if matches!(self.file_binding(symbol), Some(Binding::Entity(..))) && self.stream.in_system_header(name) {
            return Ok(None);
        }
        if specifiers.storage != Some(Kind::Static) {
            return fault(Run::single(name), "only `static` functions can be `overloadable`");
        }
        let is_same = |&(_, ty): &(FunctionId, TypeId)| self.are_compatible(ty, declared.ty);
        let known = self.overloads.get(&symbol).and_then(|overloads| overloads.iter().copied().find(is_same));
        let id = known.map(|(id, _)| id).unwrap_or_else(|| {
            let id = self.new_function(self.name(name), declared.ty, Linkage::Internal, name);
            self.overloads.entry(symbol).or_default().push((id, declared.ty));
            id
        });
        self.apply_attributes(Entity::Function(id), specifiers, declared);
        self.bind(name, Binding::Overloaded).map(|()| Some(id))
    }

    pub(super) fn overloaded_call(&mut self, name: u32, arguments: &[Run], run: Run) -> Checked<ExprId> {
        let arguments = self.values(arguments)?;
        let overloads = &self.overloads[&self.stream.symbol(name)];
        let cost = |ty: TypeId| {
            let Signature { parameters, is_variadic, .. } = self.types.signature(ty)?;
            let fits = arguments.len() == parameters.len() || *is_variadic && arguments.len() > parameters.len();
            let each = arguments.iter().enumerate().map(|(index, &it)| self.passing_cost(it, parameters.get(index)));
            each.sum::<Option<u32>>().filter(|_| fits)
        };
        let best = overloads.iter().filter_map(|&(id, ty)| Some((cost(ty)?, id, ty))).min_by_key(|&(cost, ..)| cost);
        let Some((_, id, ty)) = best else { return no_match(run) };
        let callee = self.node(ExprKind::Function(id), ty, Run::single(name));
        self.call_with(callee, arguments, run)
    }

    /// Ranks as C++ does: the same type, a promotion, a conversion, and last `...`.
    fn passing_cost(&self, argument: ExprId, parameter: Option<&TypeId>) -> Option<u32> {
        let (types, from) = (self.types, self.ty(argument));
        let Some(&to) = parameter else { return Some(4) };
        match (types.pointee(from), types.pointee(to)) {
            _ if self.are_compatible_unqualified(from, to) => Some(0),
            _ if self.are_compatible_unqualified(self.default_promoted(from), to) => Some(1),
            (Some(from), Some(to)) => Some(if self.are_compatible_unqualified(from, to) { 1 } else { 2 }),
            _ if self.is_arithmetic(from) && self.is_arithmetic(to) => {
                Some(if self.is_real(from) == self.is_real(to) { 2 } else { 3 })
            }
            (_, Some(_)) => self.is_null_constant(argument).then_some(2),
            _ => None,
        }
    }

    /// GCC's `__builtin_tgmath(functions..., arguments...)`.
    pub(super) fn type_generic_call(&mut self, parts: &[Run], run: Run) -> Checked<ExprId> {
        let types = self.types;
        let mut functions = parts.iter().map(|&part| self.expression(part)).collect::<Checked<Vec<_>>>()?;
        let parameters =
            |this: &Self, function| types.signature(this.ty(function)).map_or(&[][..], |it| &it.parameters);
        let first = functions.first().map_or(&[][..], |&function| parameters(self, function));
        let arguments = functions.split_off(functions.len().saturating_sub(first.len()));
        let arguments = arguments.into_iter().map(|it| self.rvalue(it)).collect::<Checked<Vec<_>>>()?;
        if functions.iter().any(|&function| parameters(self, function).len() != arguments.len()) {
            return no_match(run);
        }
        let differs = |&index: &usize| functions.iter().any(|&it| parameters(self, it)[index] != first[index]);
        let generic = (0..arguments.len()).filter(differs).filter(|&index| self.is_arithmetic(first[index]));
        let generic: Vec<usize> = generic.collect();
        let real_part = |ty| self.complex_part(ty).unwrap_or(if types.is_integer(ty) { TypeId::DOUBLE } else { ty });
        let given = generic.iter().map(|&index| self.ty(arguments[index]));
        let is_complex = given.clone().any(|ty| !self.is_real(ty));
        let Some(wanted) = given.map(real_part).reduce(|one, other| self.common_real(one, other)) else {
            return no_match(run);
        };
        // The functions that round to a narrower type come for fewer types, so a wider one may have to do.
        let cost = |function| {
            let ty = parameters(self, function)[generic[0]];
            let holds = self.bits(real_part(ty)) >= self.bits(wanted) && !(is_complex && self.is_real(ty));
            holds.then(|| (!self.is_real(ty), types.canonical(real_part(ty)) != types.canonical(wanted)))
        };
        let best = functions.iter().filter_map(|&it| Some((cost(it)?, it))).min_by_key(|&(cost, _)| cost);
        let Some((_, callee)) = best else { return no_match(run) };
        self.call_with(callee, arguments, run)
    }
}

fn no_match<T>(run: Run) -> Checked<T> {
    fault(run, "none of the functions of this name takes these arguments")
}
