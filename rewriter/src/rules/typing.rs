//! Whether a replacement has another type than what it replaces, where that changes what the code around it does.

use pefacts_frontend::tree::ExprKind;
use pefacts_frontend::{Constant, Kind};
use pefacts_ir::{Signature, TypeId, TypeKind, Types};

use super::matcher::{Match, capture};
use super::pattern::Pattern;
use crate::code::{Code, Meaning};
use crate::syntax::{Form, NodeId, precedence};

pub(super) fn check(code: &Code, found: &Match, replacement: &Pattern) -> Result<(), String> {
    let types = code.unit.types;
    let typing = Typing { code, found, replacement, converts_arguments: false };
    typing.check_arguments()?;
    typing.check_declared()?;
    let (old, new) = (code.ty(found.node).map(|ty| types.canonical(ty)), typing.of(1));
    if old.is_some() && old == new {
        return Ok(());
    }
    if code.is_in_type_operand(found.node) {
        return Err("it may change the type under `sizeof`, `typeof` or `_Generic`".into());
    }
    if code.infers_type(code[code.parenthesized(found.node)].parent) {
        return Err("it may change the type that `auto` or `__auto_type` infers".into());
    }
    let Some((old, new)) = old.zip(new).filter(|&(old, new)| typing.affects_context(old, new)) else { return Ok(()) };
    let [old, new] = [old, new].map(|ty| types.display(ty));
    Err(format!("it would change the type from `{old}` to `{new}`, on which the code around it depends"))
}

/// Whether `wide` has every value of `narrow`.
fn holds_values(types: &Types, wide: TypeId, narrow: TypeId) -> bool {
    types.scalar(wide).zip(types.scalar(narrow)).is_none_or(|(wide, narrow)| {
        match (wide.is_float(), narrow.is_float()) {
            (false, true) => false,
            (true, true) => wide == narrow || wide.bits() > narrow.bits() && wide.is_decimal() == narrow.is_decimal(),
            (false, false) if wide.is_signed() == narrow.is_signed() => wide.bits() >= narrow.bits(),
            (is_float, _) => (is_float || wide.is_signed()) && wide.bits() > narrow.bits(),
        }
    })
}

/// Whether the node's value is converted to a type that shows more than its own bits.
fn is_widened(code: &Code, node: NodeId) -> bool {
    let (types, tree) = (code.unit.types, code.tree);
    let Meaning::Expr(own) = code[code.bare(node)].meaning else { return false };
    let is_own = |operand| operand == own || matches!(tree[operand].kind, ExprKind::Load(object) if object == own);
    let conversions = tree.expressions.values().filter(|it| matches!(it.kind, ExprKind::Convert(from) if is_own(from)));
    let mut scalars = conversions.filter_map(|it| types.scalar(tree[own].ty).zip(types.scalar(it.ty)));
    scalars.any(|(from, to)| to.is_float() || to.bits() > from.bits())
}

fn is_number(types: &Types, ty: TypeId) -> bool {
    matches!(types.kind(ty), TypeKind::Int(_) | TypeKind::Float(_))
}

/// The usual arithmetic conversions, as far as they change size, sign or kind.
fn common(types: &Types, left: TypeId, right: TypeId) -> Option<TypeId> {
    let rank =
        |ty| types.scalar(ty).filter(|_| is_number(types, ty)).map(|it| (it.is_float(), it.bits(), !it.is_signed()));
    Some(if rank(right)? > rank(left)? { right } else { left })
}

/// Whether the code around the node computes otherwise with an operand of the new type.
fn matters(code: &Code, node: NodeId, old: TypeId, new: TypeId) -> bool {
    let (types, node) = (code.unit.types, code.parenthesized(node));
    let outer = code[node].parent;
    let is_first = node == outer + 1;
    let differs_with = |other: Option<NodeId>| {
        let other = other.and_then(|other| code.promoted_type(other));
        other.is_none_or(|other| common(types, other, old) != common(types, other, new))
    };
    match code[outer].form {
        Form::Binary(Kind::AndAnd | Kind::BarBar) | Form::Assign(Kind::Assign) | Form::Prefix(Kind::Bang) => false,
        Form::Binary(Kind::ShiftLeft | Kind::ShiftRight)
        | Form::Assign(Kind::ShiftLeftAssign | Kind::ShiftRightAssign) => is_first,
        Form::Binary(_) | Form::Assign(_) => differs_with(code.children(outer).find(|&other| other != node)),
        Form::Conditional => !is_first && differs_with(code.children(outer).skip(1).find(|&other| other != node)),
        Form::Prefix(_) => true,
        Form::Comma => code[node].run.end == code[outer].run.end && matters(code, outer, old, new),
        Form::Call => match code.expr(outer).map(|expr| &expr.kind) {
            Some(ExprKind::Call(call)) => {
                let later = code.children(outer).filter(|&argument| argument > node).count();
                types.signature(call.signature).is_none_or(|it| call.arguments.len() - later > it.parameters.len())
            }
            _ => true,
        },
        _ => false,
    }
}

struct Typing<'a> {
    code: &'a Code<'a>,
    found: &'a Match<'a>,
    replacement: &'a Pattern,
    /// Whether an argument of a matched call has the type of its parameter.
    converts_arguments: bool,
}

impl Typing<'_> {
    /// Whether the code around the match may do something else with a value of the new type.
    fn affects_context(&self, old: TypeId, new: TypeId) -> bool {
        let (code, types, node) = (self.code, self.code.unit.types, self.found.node);
        let root = self.replacement.bare(1);
        // An author who writes a cast or a call means its type.
        let is_meant = matches!(self.replacement[root].form, Form::Call | Form::Cast);
        if let Some((old, new)) = types.pointee(old).zip(types.pointee(new)) {
            let uses_pointee = matches!(
                code[code[code.parenthesized(node)].parent].form,
                Form::Binary(Kind::Plus | Kind::Minus) | Form::Prefix(Kind::Star) | Form::Subscript | Form::Member
            );
            let [old, new] = [old, new].map(|ty| types.canonical(types.unqualified(ty)));
            return uses_pointee && old != new && (!is_meant || types.is_void(new));
        }
        let Some((old_promoted, new_promoted)) = code.promoted_type(node).zip(self.promoted(1)) else { return false };
        if is_meant || !is_number(types, new_promoted) {
            return false;
        }
        // With an `int` i, `long l = i + 0u` is never negative.
        let may_lose_conversion = (old_promoted != new_promoted || self.captured(root).is_some())
            && self.replacement.constant(root).is_none()
            && !holds_values(types, old, new);
        old_promoted != new_promoted && matters(code, node, old_promoted, new_promoted)
            || may_lose_conversion && is_widened(code, node)
    }

    /// A call converts its arguments and an operator does not, so `i * i` may overflow where `pow(i, 2)` did not.
    fn check_arguments(&self) -> Result<(), String> {
        let (converted, types) = (Typing { converts_arguments: true, ..*self }, self.code.unit.types);
        for node in 1..self.replacement.len() {
            if let Some((old, new)) = converted.operand_type(node).zip(self.operand_type(node))
                && types.scalar(old) != types.scalar(new)
            {
                let [old, new] = [old, new].map(|ty| types.display(ty));
                return Err(format!("it would compute in `{new}` with an argument that the call converts to `{old}`"));
            }
        }
        Ok(())
    }

    /// C takes the result of a function that it does not know for an `int`.
    fn check_declared(&self) -> Result<(), String> {
        let (code, unit, call) = (self.code, self.code.unit, self.replacement.bare(1));
        let is_call = self.replacement[call].form == Form::Call;
        let Some(name) = self.replacement.leading_name(call).filter(|_| is_call) else { return Ok(()) };
        let is_used = code[code[code.parenthesized(self.found.node)].parent].form != Form::Effect;
        let is_wide = |ty| !unit.types.is_void(ty) && unit.types.canonical(unit.types.promoted(ty)) != TypeId::INT;
        let is_implicit = || self.signature(name).is_some_and(|it| !it.has_prototype && it.result == TypeId::INT);
        let is_undeclared = || !name.starts_with(b"__builtin_") && (!unit.reading.mentions(name) || is_implicit());
        if is_used && code.ty(self.found.node).is_some_and(is_wide) && is_undeclared() {
            return Err(format!(
                "`{}` is not declared here, so it would return an `int`",
                String::from_utf8_lossy(name)
            ));
        }
        Ok(())
    }

    fn signature(&self, name: &[u8]) -> Option<&Signature> {
        let mut functions = self.code.unit.reading.unit.functions.values();
        self.code.unit.types.signature(functions.find(|it| it.symbol.name.as_bytes() == name)?.symbol.ty)
    }

    /// The type in which an operator computes.
    fn operand_type(&self, node: NodeId) -> Option<TypeId> {
        let mut operands = self.replacement.children(node).map(|operand| self.promoted(operand));
        match self.replacement[node].form {
            Form::Binary(Kind::AndAnd | Kind::BarBar) => None,
            Form::Binary(Kind::ShiftLeft | Kind::ShiftRight) | Form::Prefix(Kind::Minus | Kind::Tilde) => {
                operands.next()?
            }
            Form::Binary(_) => common(self.code.unit.types, operands.next()??, operands.next()??),
            _ => None,
        }
    }

    /// The type to which a call within the match converts the captured number.
    fn parameter_type(&self, captured: NodeId) -> Option<TypeId> {
        let (code, types, call) = (self.code, self.code.unit.types, self.code[captured].parent);
        let is_matched = self.converts_arguments && call >= self.found.node && code[call].form == Form::Call;
        let ExprKind::Call(typed) = &code.expr(call).filter(|_| is_matched)?.kind else { return None };
        let later = code.children(call).filter(|&argument| argument > captured).count();
        let ty = code.tree[*typed.arguments.iter().rev().nth(later)?].ty;
        let is_small = code.integer(captured).is_some_and(|value| (0..=i128::from(i16::MAX)).contains(&value));
        Some(types.canonical(ty)).filter(|&ty| is_number(types, ty) && !(is_small && types.is_integer(ty)))
    }

    fn captured(&self, node: NodeId) -> Option<NodeId> {
        capture(self.found.steps, self.replacement.hole(self.replacement.bare(node))?)?.node(self.code)
    }

    fn promoted(&self, node: NodeId) -> Option<TypeId> {
        match self.captured(node) {
            Some(captured) => {
                let converted = self.parameter_type(captured).map(|ty| self.code.unit.types.promoted(ty));
                converted.or_else(|| self.code.promoted_type(captured))
            }
            None => Some(self.code.unit.types.promoted(self.of(node)?)),
        }
    }

    /// The canonical type of a part of the replacement, if it is plain to see.
    fn of(&self, node: NodeId) -> Option<TypeId> {
        let (types, pattern, node) = (self.code.unit.types, self.replacement, self.replacement.bare(node));
        let children: Vec<NodeId> = pattern.children(node).collect();
        let both = |left, right| common(types, self.promoted(left)?, self.promoted(right)?);
        let ty = match (pattern[node].form, &children[..]) {
            (Form::Atom, _) => match pattern.constant(node) {
                Some(&Constant::Integer { value, is_unsigned, longs }) if value <= i32::MAX.into() => {
                    let signed = [TypeId::INT, TypeId::LONG, TypeId::LONG_LONG];
                    let unsigned = [TypeId::UNSIGNED_INT, TypeId::UNSIGNED_LONG, TypeId::UNSIGNED_LONG_LONG];
                    *(if is_unsigned { unsigned } else { signed }).get(longs)?
                }
                Some(&Constant::Float { kind, .. }) => types.intern(TypeKind::Float(kind)),
                _ => self.code.ty(self.captured(node)?)?,
            },
            (Form::Sizeof, _) => types.size_type(),
            (Form::Prefix(Kind::Bang), _) => TypeId::INT,
            (Form::Prefix(Kind::Plus | Kind::Minus | Kind::Tilde), &[operand]) => self.promoted(operand)?,
            (Form::Prefix(Kind::Ampersand), &[operand]) => types.pointer_to(self.of(operand)?),
            (Form::Prefix(Kind::Star) | Form::Subscript, &[pointer, ..]) => match *types.kind(self.of(pointer)?) {
                TypeKind::Pointer(element) | TypeKind::Array { element, .. } => element,
                _ => return None,
            },
            (form, &[target, ..]) if form.assigns() => self.of(target)?,
            (Form::Binary(Kind::ShiftLeft | Kind::ShiftRight), &[left, _]) => self.promoted(left)?,
            (Form::Binary(operator), _) if matches!(precedence(operator), Some(1 | 2 | 6 | 7)) => TypeId::INT,
            (Form::Binary(_), &[left, right]) | (Form::Conditional, &[_, left, right]) => both(left, right)?,
            (Form::Call, _) => self.signature(pattern.leading_name(node)?)?.result,
            _ => return None,
        };
        Some(types.canonical(ty))
    }
}
