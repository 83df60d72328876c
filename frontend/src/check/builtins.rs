//! Built-ins that no function type describes. Those that the IR has no instruction for become opaque code.

use pefacts_ir::fold::{self, Scalar};
use pefacts_ir::{BinaryOp, CompareOp, FloatFormat, OpaqueEffect, Piece, TypeId, TypeKind};

use super::operators::text;
use super::typing::Mark;
use super::{Checked, Checker, fault};
use crate::lex::Kind;
use crate::lex::literal::{self, Number};
use crate::lex::stream::Run;
use crate::platform::VaList;
use crate::syntax::Grammar;
use crate::tree::{ExprId, ExprKind, Opaque};

/// What gives an opaque built-in its type.
#[derive(Clone, Copy)]
enum Outcome {
    Type(TypeId),
    FirstArgument,
    /// What the first argument points to.
    Pointee,
    /// A vector like the first argument, with a lane for each argument after the second.
    Shuffled,
    /// The argument that is a type.
    Named,
    Unknown,
}

const UNSUPPORTED: &[&str] = &[
    "setjmp",
    "longjmp",
    "apply",
    "apply_args",
    "return",
    "va_arg_pack",
    "va_arg_pack_len",
    "eh_return",
    "unwind_init",
];

const FLOAT_TESTS: &[&str] = &[
    "isnan",
    "isnanf",
    "isnanl",
    "isinf",
    "isinff",
    "isinfl",
    "isinf_sign",
    "isfinite",
    "isnormal",
    "issignaling",
    "signbit",
    "signbitf",
    "signbitl",
    "fpclassify",
    "isgreater",
    "isgreaterequal",
    "isless",
    "islessequal",
    "islessgreater",
    "isunordered",
    "iseqsig",
    "isfpclass",
];

fn is_float_test(name: &str) -> bool {
    FLOAT_TESTS.contains(&["d32", "d64", "d128"].iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(name))
}

/// The type and the effect of an atomic built-in, by its name less the family's prefix.
fn atomic(name: &str) -> (Outcome, OpaqueEffect) {
    let name = name.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '_');
    let outcome = match name {
        "load" | "exchange" | "store" | "store_n" | "clear" | "init" | "lock_release" => Outcome::Type(TypeId::VOID),
        "synchronize" | "thread_fence" | "signal_fence" => Outcome::Type(TypeId::VOID),
        "test_and_set" | "bool_compare_and_swap" | "always_lock_free" | "is_lock_free" => Outcome::Type(TypeId::BOOL),
        _ if name.starts_with("compare_exchange") => Outcome::Type(TypeId::BOOL),
        _ => Outcome::Pointee,
    };
    (outcome, OpaqueEffect::Operands)
}

fn opaque_builtin(name: &str) -> Option<(Outcome, OpaqueEffect)> {
    if let Some(operation) = name.strip_prefix("__atomic_").or(name.strip_prefix("__sync_")) {
        return Some(atomic(operation));
    }
    if let Some(operation) = name.strip_prefix("__c11_atomic_") {
        return Some(if matches!(operation, "load" | "exchange") { atomic("load_n") } else { atomic(operation) });
    }
    Some(match name.strip_prefix("__builtin_")? {
        name if is_float_test(name) => (Outcome::Type(TypeId::INT), OpaqueEffect::None),
        name if name.ends_with("_overflow") => (Outcome::Type(TypeId::BOOL), OpaqueEffect::Operands),
        name if name.ends_with("_overflow_p") => (Outcome::Type(TypeId::BOOL), OpaqueEffect::None),
        name if name.starts_with("elementwise_") || name.starts_with("rotate") || name.starts_with("bitreverse") => {
            (Outcome::FirstArgument, OpaqueEffect::None)
        }
        "stdc_bit_ceil" | "stdc_bit_floor" | "stdc_rotate_left" | "stdc_rotate_right" => {
            (Outcome::FirstArgument, OpaqueEffect::None)
        }
        "stdc_has_single_bit" => (Outcome::Type(TypeId::BOOL), OpaqueEffect::None),
        name if name.starts_with("stdc_") => (Outcome::Type(TypeId::UNSIGNED_INT), OpaqueEffect::None),
        "addc" | "subc" => (Outcome::Type(TypeId::UNSIGNED_INT), OpaqueEffect::Operands),
        "addcl" | "subcl" => (Outcome::Type(TypeId::UNSIGNED_LONG), OpaqueEffect::Operands),
        "addcll" | "subcll" => (Outcome::Type(TypeId::UNSIGNED_LONG_LONG), OpaqueEffect::Operands),
        "ia32_rdtsc" | "ia32_rdtscp" | "readcyclecounter" => {
            (Outcome::Type(TypeId::UNSIGNED_LONG_LONG), OpaqueEffect::Unknown)
        }
        "shuffle" | "bswap128" | "assoc_barrier" => (Outcome::FirstArgument, OpaqueEffect::None),
        "shufflevector" => (Outcome::Shuffled, OpaqueEffect::None),
        "convertvector" | "bit_cast" => (Outcome::Named, OpaqueEffect::None),
        "clzg" | "ctzg" | "popcountg" | "parityg" | "ffsg" | "clrsbg" => {
            (Outcome::Type(TypeId::INT), OpaqueEffect::None)
        }
        "cpu_supports" | "cpu_is" | "flt_rounds" => (Outcome::Type(TypeId::INT), OpaqueEffect::Unknown),
        "prefetch" | "clear_padding" | "nontemporal_store" => (Outcome::Type(TypeId::VOID), OpaqueEffect::Operands),
        "nontemporal_load" => (Outcome::Pointee, OpaqueEffect::Operands),
        "return_address" | "frame_address" | "extract_return_addr" | "thread_pointer" => {
            (Outcome::Type(TypeId::VOID_POINTER), OpaqueEffect::Unknown)
        }
        _ => return None,
    })
}

impl Checker<'_> {
    /// `None` if this is an ordinary call.
    pub(super) fn builtin_call(
        &mut self,
        name: u32,
        arguments: &[Run],
        run: Run,
        is_declared: bool,
    ) -> Option<Checked<ExprId>> {
        let spelling = self.stream.spelling(name);
        if !spelling.starts_with(b"__") && spelling != b"alloca" {
            return None;
        }
        let full = self.name(name);
        let short = full.strip_prefix("__builtin_").or((full == "alloca").then_some("alloca"));
        if let Some(short) = short {
            if UNSUPPORTED.contains(&short) {
                return Some(fault(Run::single(name), format!("`{full}` is not supported")));
            }
            let special = self
                .constant_builtin(short, arguments, run)
                .transpose()
                .or_else(|| self.lowered_builtin(short, arguments, run).transpose());
            if special.is_some() {
                return special;
            }
        }
        let known = opaque_builtin(&full).filter(|_| !is_declared);
        let is_unknown = short.is_some() && !is_declared && self.library_function(name).is_none();
        let (outcome, effect) = known.or(is_unknown.then_some((Outcome::Unknown, OpaqueEffect::Unknown)))?;
        Some(self.opaque_call(&full, arguments, outcome, effect, run))
    }

    /// The built-ins that are settled at compile time.
    fn constant_builtin(&mut self, name: &str, arguments: &[Run], run: Run) -> Checked<Option<ExprId>> {
        let size_type = self.types.size_type();
        let (value, ty) = match (name, arguments) {
            ("choose_expr", &[condition, then, otherwise]) => {
                let chosen = if self.integer_constant(condition)? != 0 { then } else { otherwise };
                return self.expression(chosen).map(Some);
            }
            ("offsetof", &[ty, member]) => return self.offset_of(ty, member, run).map(Some),
            ("types_compatible_p", &[left, right]) => {
                let (left, right) = (self.type_name(left)?, self.type_name(right)?);
                (self.are_compatible_unqualified(left, right).into(), TypeId::INT)
            }
            ("constant_p", &[operand]) => {
                let operand = self.value(operand)?;
                (
                    (self.context.tree.constant(operand).is_some() || self.literal_bytes(operand).is_some()).into(),
                    TypeId::INT,
                )
            }
            ("classify_type", &[operand]) => {
                (self.value(operand).map(|operand| self.type_class(self.ty(operand)))?, TypeId::INT)
            }
            ("object_size" | "dynamic_object_size", &[_, kind]) => {
                (if self.integer_constant(kind)? & 2 == 0 { u128::MAX } else { 0 }, size_type)
            }
            ("LINE", []) => (self.span(run).start.line.into(), TypeId::INT),
            ("FUNCTION", []) => return Ok(Some(self.function_name(run))),
            _ => return Ok(self.special_float(name, arguments, run)),
        };
        Ok(Some(self.constant(value, ty, run)))
    }

    /// Infinity, or a NaN.
    fn special_float(&mut self, name: &str, arguments: &[Run], run: Run) -> Option<ExprId> {
        let quiet = self.suffix_type(name, "nan");
        let ty = match arguments {
            [] => self.suffix_type(name, "inf").or(self.suffix_type(name, "huge_val"))?,
            [_] => quiet.or(self.suffix_type(name, "nans"))?,
            _ => return None,
        };
        let Scalar::Float(format) = self.types.scalar(ty)? else { return None };
        let mut bits = fold::parse_float(format, "inf")?;
        if let (FloatFormat::Decimal(_), [_]) = (format, arguments) {
            // GCC gives a decimal NaN no payload.
            bits = fold::parse_float(format, if quiet.is_some() { "nan" } else { "snan" })?;
        } else if let &[argument] = arguments {
            let payload = match &self.string_bytes(argument).ok()?.1[..] {
                [] => 0,
                digits if let (Number::Integer { value, .. }, false) = literal::number(digits)? => value,
                _ => return None,
            };
            let quiet_bit = bits ^ fold::parse_float(format, "nan")?;
            bits |= match payload & (quiet_bit - 1) {
                payload if quiet.is_some() => payload | quiet_bit,
                0 => quiet_bit >> 1,
                payload => payload,
            };
        }
        Some(self.constant(bits, ty, run))
    }

    /// GCC's `enum type_class`.
    fn type_class(&self, ty: TypeId) -> u128 {
        match *self.types.kind(ty) {
            TypeKind::Int(_) => 1,
            TypeKind::Pointer(_) => 5,
            TypeKind::Float(_) => 8,
            TypeKind::Complex(_) => 9,
            TypeKind::Record(record) => 12 + u128::from(self.types.record(record).is_union),
            _ => u128::MAX,
        }
    }

    fn offset_of(&mut self, type_name: Run, member: Run, run: Run) -> Checked<ExprId> {
        let (mut ty, size_type) = (self.type_name(type_name)?, self.types.size_type());
        let mut offset = self.implicit_constant(0, size_type, run);
        for position in self.stream.outermost(member) {
            let step = match self.stream.kind(position) {
                Kind::Dot => continue,
                Kind::LeftBracket => {
                    let Some(element) = self.element_of(ty) else { return self.unexpected(position) };
                    ty = element;
                    let (index, size) = (self.value(self.stream.inside(position))?, self.size_of(element, run)?);
                    self.arithmetic(BinaryOp::Multiply, index, size, run).map(|product| self.implicit(product))?
                }
                _ => {
                    let mut bytes = 0;
                    for &index in self.required_member(ty, position)?.iter().rev() {
                        let field = &self.types.fields(ty)[index as usize];
                        (ty, bytes) = (field.ty, bytes + field.offset());
                    }
                    self.implicit_constant(bytes.into(), size_type, run)
                }
            };
            let step = self.convert_for_assignment(step, size_type)?;
            offset = self.implied(ExprKind::Binary(BinaryOp::Add, offset, step), size_type, run);
        }
        Ok(self.spelled(offset, run))
    }

    /// The built-ins that the typed tree has nodes for.
    fn lowered_builtin(&mut self, name: &str, arguments: &[Run], run: Run) -> Checked<Option<ExprId>> {
        let (kind, ty) = match (name, arguments) {
            ("expect", &[value, hint]) | ("expect_with_probability", &[value, hint, _]) => {
                let (value, hint) = (self.converted(value, TypeId::LONG)?, self.value(hint)?);
                match self.integer(hint) {
                    Some(expected) => (ExprKind::Expect { value, expected: expected != 0 }, TypeId::LONG),
                    None => (ExprKind::Comma(hint, value), TypeId::LONG),
                }
            }
            ("unpredictable", &[value]) => (ExprKind::Convert(self.converted(value, TypeId::LONG)?), TypeId::LONG),
            ("assume_aligned", &[pointer, ..]) => {
                (ExprKind::Convert(self.converted(pointer, TypeId::VOID_POINTER)?), TypeId::VOID_POINTER)
            }
            ("assume", [_]) => (ExprKind::Block { statements: Box::default(), value: None }, TypeId::VOID),
            ("tgmath", _) => return self.type_generic_call(arguments, run).map(Some),
            ("speculation_safe_value", &[value, ..]) => return self.value(value).map(Some),
            ("unreachable", []) => (ExprKind::Unreachable, TypeId::VOID),
            ("alloca", &[size]) | ("alloca_with_align", &[size, _]) => {
                let bits = arguments.get(1).map_or(Ok(0), |&bits| self.integer_constant(bits))?;
                let align = self.types.target.biggest_align.max(bits as u64 / 8).next_power_of_two();
                (
                    ExprKind::StackAllocate { size: self.converted(size, self.types.size_type())?, align },
                    TypeId::VOID_POINTER,
                )
            }
            ("va_start" | "stdarg_start" | "c23_va_start", &[list, ..]) => {
                (ExprKind::VaStart(self.va_list(list)?), TypeId::VOID)
            }
            ("va_end", &[list]) => (ExprKind::VaEnd(self.va_list(list)?), TypeId::VOID),
            ("va_copy", &[to, from]) => (ExprKind::VaCopy(self.va_list(to)?, self.va_list(from)?), TypeId::VOID),
            ("va_arg", &[list, type_name]) => {
                let (list, ty) = (self.va_list(list)?, self.type_name(type_name)?);
                if self.types.layout(ty).is_none() || self.element_of(ty).is_some() {
                    return fault(type_name, "no argument can have this type");
                }
                (ExprKind::VaArg(list), self.types.unqualified(ty))
            }
            ("complex", &[real, imaginary]) => {
                let real = self.value(real)?;
                let part = self.types.canonical(self.ty(real));
                (ExprKind::Complex(real, self.converted(imaginary, part)?), self.types.intern(TypeKind::Complex(part)))
            }
            ("isnan", &[operand]) => {
                let operand = self.value(operand)?;
                let [left, right] = [(); 2].map(|()| self.implied(ExprKind::Saved(operand), self.ty(operand), run));
                let differs = self.compare(CompareOp::NotEqual, left, right, run)?;
                return Ok(Some(self.saving(operand, differs)));
            }
            _ => return Ok(None),
        };
        Ok(Some(self.node(kind, ty, run)))
    }

    fn converted(&mut self, run: Run, ty: TypeId) -> Checked<ExprId> {
        let value = self.value(run)?;
        self.convert_for_assignment(value, ty)
    }

    /// The address of a `va_list`.
    fn va_list(&mut self, run: Run) -> Checked<ExprId> {
        let (list, wanted) = (self.expression(run)?, self.va_list_type());
        let (given, wanted) = (self.decayed(self.ty(list)), self.decayed(wanted));
        match self.platform.va_list {
            _ if self.types.canonical(given) != self.types.canonical(wanted) => fault(run, "this is not a `va_list`"),
            VaList::Array => self.rvalue(list),
            _ if self.is_lvalue(list) => Ok(self.address_of(list, run)),
            _ => fault(run, "this `va_list` is not an object"),
        }
    }

    fn opaque_call(
        &mut self,
        name: &str,
        arguments: &[Run],
        outcome: Outcome,
        effect: OpaqueEffect,
        run: Run,
    ) -> Checked<ExprId> {
        let mut code =
            Opaque { pieces: vec![text(format!("{name}("))], operands: Vec::new(), effect: OpaqueEffect::None };
        let (mut first, mut named) = (None, None);
        for (index, &argument) in arguments.iter().enumerate() {
            code.pieces.extend((index > 0).then(|| text(", ")));
            if self.starts_specifiers(argument.start) {
                code.pieces.push(Piece::Type(*named.insert(self.type_name(argument)?)));
            } else if name.starts_with("__builtin_cpu_") {
                code.pieces.push(text(self.text(argument)));
            } else {
                let value = self.value(argument)?;
                if name.ends_with("_overflow_p") && self.bit_field_width(value).is_some() && index == 2 {
                    return fault(argument, "testing for the overflow of a bit-field is not supported");
                }
                first = first.or(Some(self.ty(value)));
                self.add_operand(&mut code, value);
            }
        }
        code.pieces.push(text(")"));
        let ty = match outcome {
            Outcome::Type(ty) => Some(ty),
            Outcome::FirstArgument => first,
            Outcome::Pointee => first.and_then(|ty| self.types.pointee(ty)),
            Outcome::Named => named,
            Outcome::Shuffled => first.and_then(|ty| {
                self.lanes(ty).map(|(element, _)| match arguments.len() {
                    ..=2 => ty,
                    count => self.types.intern(TypeKind::Vector { element, length: count as u64 - 2 }),
                })
            }),
            Outcome::Unknown => Some(self.marked(TypeId::INT, Mark::Unknown)),
        };
        let Some(ty) = ty else { return fault(run, format!("`{name}` cannot take these arguments")) };
        let own = if name.starts_with("__builtin_ia32_") { self.instruction_effect(&code.operands) } else { effect };
        code.effect = if code.effect == OpaqueEffect::None || own == OpaqueEffect::Unknown { own } else { code.effect };
        Ok(self.node(ExprKind::Opaque(Box::new(code)), self.types.unqualified(ty), run))
    }

    /// An x86 instruction with vector operands touches nothing but what it is given.
    fn instruction_effect(&self, operands: &[ExprId]) -> OpaqueEffect {
        match operands {
            _ if !operands.iter().any(|&operand| self.lanes(self.ty(operand)).is_some()) => OpaqueEffect::Unknown,
            _ if operands.iter().any(|&operand| self.types.is_pointer(self.ty(operand))) => OpaqueEffect::Operands,
            _ => OpaqueEffect::None,
        }
    }

    /// An argument whose type we do not know cannot be a value of the IR, so its code becomes part of this code.
    fn add_operand(&mut self, code: &mut Opaque, value: ExprId) {
        let first = code.operands.len() as u32;
        match self.kind(value) {
            ExprKind::Opaque(inner) if self.has_unknown_type(value) => {
                code.pieces.extend(inner.pieces.iter().map(|piece| match *piece {
                    Piece::Operand(index, ty) => Piece::Operand(first + index, ty),
                    ref other => other.clone(),
                }));
                code.operands.extend(&inner.operands);
                if inner.effect != OpaqueEffect::None {
                    code.effect = OpaqueEffect::Unknown;
                }
            }
            _ => {
                code.pieces.push(Piece::Operand(first, self.ty(value)));
                code.operands.push(value);
            }
        }
    }
}
