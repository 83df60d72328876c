//! Takes assignments, `++`, `--`, `,` and `?:` out of expressions, and makes statements of them.

use pefacts_frontend::Kind;
use pefacts_ir::{TypeId, TypeKind};

use super::IN_MACRO;
use crate::code::Code;
use crate::passes::Reason;
use crate::passes::source::{Phrase, Source};
use crate::syntax::{Form, Level, NodeId};
use crate::text::{self, Bytes};

pub(super) enum Line {
    Simple(Vec<u8>),
    Declaration(Vec<u8>),
    If { test: Phrase, then: Vec<Line>, otherwise: Vec<Line> },
}

type Lowered<T> = Result<T, Reason>;

pub(super) struct Lowering<'a> {
    source: &'a Source<'a>,
    code: &'a Code<'a>,
    /// By node, whether there is anything to take out of it.
    work: Vec<bool>,
    /// The old text that the lines hold, with its comments.
    pub copied: Vec<Bytes>,
}

fn assignment(target: &Phrase, value: &Phrase) -> Line {
    Line::Simple([&target.at(Level::Unary)[..], b" = ", &value.at(Level::Assignment), b";"].concat())
}

impl<'a> Lowering<'a> {
    pub fn new(source: &'a Source<'a>) -> Self {
        let code = source.code;
        let mut work = vec![false; code.len()];
        for node in (0..code.len()).rev().filter(|&node| code[node].form.is_expression()) {
            let form = code[node].form;
            let is_closed = matches!(form, Form::Atom | Form::Sizeof) || form == Form::Call && !code.is_call(node);
            work[node] = (form.assigns()
                || matches!(form, Form::Comma | Form::Conditional)
                || code.children(node).any(|it| work[it]))
                && !is_closed
                && code.constant(node).is_none()
                && source.is_own(node);
        }
        Lowering { source, code, work, copied: Vec::new() }
    }

    pub fn has_work(&self, node: NodeId) -> bool {
        self.work[node]
    }

    /// Whether the expression is in the core when it is a whole statement.
    pub fn is_core_statement(&self, node: NodeId) -> bool {
        let code = self.code;
        !self.work[node]
            || code[node].form == Form::Assign(Kind::Assign) && !code.children(node).any(|it| self.work[it])
    }

    pub fn copy(&mut self, bytes: Bytes) -> &'a [u8] {
        self.copied.push(bytes.clone());
        &self.source.text[bytes]
    }

    /// Declares a new variable, with a value or without.
    fn temporary(&self, ty: Option<TypeId>, value: Option<&Phrase>, lines: &mut Vec<Line>) -> Lowered<Phrase> {
        let ty =
            ty.and_then(|ty| self.source.type_name(ty)).ok_or("no variable can be declared for one of its values")?;
        let name = self.code.fresh_name("tmp");
        let initializer = value.map_or_else(Vec::new, |value| [&b" = "[..], &value.at(Level::Assignment)].concat());
        lines.push(Line::Declaration([ty.as_bytes(), name.as_bytes(), &initializer, b";"].concat()));
        Ok(Phrase::name(name))
    }

    /// The lines of a branch, which are in a block of their own.
    fn branch(
        &mut self,
        node: NodeId,
        lower: impl FnOnce(&mut Self, &mut Vec<Line>) -> Lowered<()>,
    ) -> Lowered<Vec<Line>> {
        if self.source.has_compound_literal(self.code.subtree(node)) {
            return Err("a compound literal in it would not live long enough");
        }
        let mut lines = Vec::new();
        lower(self, &mut lines).map(|()| lines)
    }

    /// Lines for an expression whose value is not used.
    pub fn effects(&mut self, node: NodeId, lines: &mut Vec<Line>) -> Lowered<()> {
        let (code, operands) = (self.code, self.code.children(node).collect::<Vec<_>>());
        let is_void = code.ty(node).is_some_and(|ty| code.unit.types.is_void(ty));
        let form = if self.work[node] { code[node].form } else { Form::Atom };
        match (form, &operands[..]) {
            (Form::Parentheses | Form::Comma, _) => {
                operands.iter().try_for_each(|&operand| self.effects(operand, lines))?
            }
            (Form::Cast, &[operand]) if is_void => self.effects(operand, lines)?,
            (Form::Conditional, &[test, then, otherwise]) => {
                let test = self.value(self.source.innermost_written(test), lines)?;
                let [then, otherwise] =
                    [then, otherwise].map(|arm| self.branch(arm, |this, lines| this.effects(arm, lines)));
                lines.push(Line::If { test, then: then?, otherwise: otherwise? });
            }
            (Form::Binary(operator @ (Kind::AndAnd | Kind::BarBar)), &[left, right]) => {
                let test =
                    self.value(left, lines).map(|it| if operator == Kind::AndAnd { it } else { it.negated() })?;
                let then = self.branch(right, |this, lines| this.effects(right, lines))?;
                lines.push(Line::If { test, then, otherwise: Vec::new() });
            }
            (form, _) if form.assigns() => _ = self.assign(node, false, lines)?,
            _ => {
                let value = self.value(node, lines)?;
                lines.push(Line::Simple([&value.text[..], b";"].concat()));
            }
        }
        Ok(())
    }

    /// Adds what must run first to `lines`, and returns the rest. That of an lvalue is an lvalue.
    pub fn value(&mut self, node: NodeId, lines: &mut Vec<Line>) -> Lowered<Phrase> {
        let (source, code, operands) = (self.source, self.code, self.code.children(node).collect::<Vec<_>>());
        let bytes = source.bytes(node).ok_or(IN_MACRO)?;
        if !self.work[node] {
            return Ok(Phrase { text: self.copy(bytes).to_vec(), level: code.level(node) });
        }
        match (code[node].form, &operands[..]) {
            (Form::Parentheses, &[inner]) => Ok(Phrase::name(self.value(inner, lines)?.at(Level::Postfix))),
            (Form::Comma, &[ref first @ .., last]) => {
                first.iter().try_for_each(|&operand| self.effects(operand, lines))?;
                self.value(last, lines)
            }
            (Form::Conditional, &[test, then, otherwise]) => {
                let test = self.value(source.innermost_written(test), lines)?;
                let result = self.temporary(code.ty(node), None, lines)?;
                let [then, otherwise] = [then, otherwise].map(|arm| {
                    self.branch(arm, |this, lines| {
                        this.value(arm, lines).map(|it| lines.push(assignment(&result, &it)))
                    })
                });
                lines.push(Line::If { test, then: then?, otherwise: otherwise? });
                Ok(result)
            }
            (Form::Conditional, _) => Err("`?:` lacks its middle operand"),
            (Form::Binary(operator @ (Kind::AndAnd | Kind::BarBar)), &[left, right]) if self.work[right] => {
                let first = self.truth(left, lines)?;
                let result = self.temporary(Some(TypeId::INT), Some(&first), lines)?;
                let then = self.branch(right, |this, lines| {
                    this.truth(right, lines).map(|it| lines.push(assignment(&result, &it)))
                })?;
                let test = if operator == Kind::AndAnd { result.clone() } else { result.negated() };
                lines.push(Line::If { test, then, otherwise: Vec::new() });
                Ok(result)
            }
            (form, _) if form.assigns() => self.assign(node, true, lines),
            _ => {
                let (mut text, mut position) = (Vec::new(), bytes.start);
                let mut append = |more: &[u8]| {
                    text.extend(
                        text.last().zip(more.first()).is_some_and(|(&a, &b)| text::would_fuse(a, b)).then_some(b' '),
                    );
                    text.extend_from_slice(more);
                };
                for operand in operands {
                    let own = source.bytes(operand).ok_or(IN_MACRO)?;
                    append(self.copy(position..own.start));
                    append(&self.value(operand, lines)?.at(code.needed_level(operand)));
                    position = own.end;
                }
                append(self.copy(position..bytes.end));
                Ok(Phrase { text, level: code.level(node) })
            }
        }
    }

    /// A value that is 0 or 1.
    fn truth(&mut self, node: NodeId, lines: &mut Vec<Line>) -> Lowered<Phrase> {
        let (code, value) = (self.code, self.value(node, lines)?);
        let is_boolean = matches!(code.level(code.bare(node)), Level::Binary(1 | 2 | 6 | 7));
        if is_boolean || code[code.bare(node)].form == Form::Prefix(Kind::Bang) {
            return Ok(value);
        }
        Ok(Phrase { text: [&value.at(Level::Binary(8))[..], b" != 0"].concat(), level: Level::Binary(6) })
    }

    /// Whether what is left of the node, once lowered, does more than compute.
    fn still_acts(&self, node: NodeId) -> bool {
        let code = self.code;
        let acts = |node: NodeId| code.is_call(node) || code.is_unusual(node) || !code[node].form.is_expression();
        match code[node].form {
            _ if !self.work[node] => code.evaluated(code.subtree(node)).any(|it| acts(it) || code[it].form.assigns()),
            form if form.assigns() || form == Form::Conditional => false,
            _ => acts(node) || code.children(node).any(|operand| self.still_acts(operand)),
        }
    }

    /// An lvalue that can be written out more than once.
    fn stable(&mut self, target: NodeId, lines: &mut Vec<Line>) -> Lowered<Phrase> {
        let (code, place) = (self.code, self.value(target, lines)?);
        if !code.children(code.bare(target)).any(|operand| self.still_acts(operand)) {
            return Ok(place);
        }
        let is_member = code[code.bare(target)].form == Form::Member;
        let types = code.unit.types;
        let record = code.ty(code.bare(target) + 1).map(|ty| types.pointee(ty).unwrap_or(ty)).filter(|_| is_member);
        let is_packed = record.is_some_and(|record| match *types.kind(record) {
            TypeKind::Record(id) => {
                types.record(id).definition.get().is_some_and(|it| it.packing.is_packed || it.pragma_pack.is_some())
            }
            _ => false,
        });
        if code.bit_width(target).is_some() || is_packed {
            return Err("it updates a bit-field or packed member that takes a side effect to find");
        }
        let address = Phrase { text: [b"&", &place.at(Level::Cast)[..]].concat(), level: Level::Unary };
        let pointer = self.temporary(code.ty(target).map(|ty| types.pointer_to(ty)), Some(&address), lines)?;
        Ok(Phrase { text: [b"*", &pointer.text[..]].concat(), level: Level::Unary })
    }

    /// An assignment, `++` or `--`. The result is its value if `is_used`.
    fn assign(&mut self, node: NodeId, is_used: bool, lines: &mut Vec<Line>) -> Lowered<Phrase> {
        let (code, types, target) = (self.code, self.code.unit.types, node + 1);
        let (form, right) = (code[node].form, code.children(node).nth(1));
        let qualifiers = code.ty(target).map(|ty| types.qualifiers(ty)).unwrap_or_default();
        let width = code.bit_width(target);
        if qualifiers.is_atomic && form != Form::Assign(Kind::Assign) {
            return Err("it updates an atomic object");
        }
        let is_private = code.private_local(target).is_some() && !qualifiers.is_volatile && !qualifiers.is_atomic;
        let ty = if width.is_some() { code.promoted_type(target) } else { code.ty(target) };
        let mut value = right.map_or(Ok(Phrase::name("1")), |right| self.value(right, lines))?;
        let place = if form == Form::Assign(Kind::Assign) && !(is_used && width.is_some()) {
            self.value(target, lines)?
        } else {
            // A call on the right runs before the target is read, not between the read and the write.
            if let Some(right) = right.filter(|&right| !is_private && self.still_acts(right)) {
                value = self.temporary(code.promoted_type(right), Some(&value), lines)?;
            }
            self.stable(target, lines)?
        };
        let other_bit_fields = code.subtree(code.bare(target)).skip(1).any(|inner| code.bit_width(inner).is_some());
        if is_used && width.is_some_and(|width| width >= 32 || qualifiers.is_volatile || other_bit_fields) {
            return Err("it uses the value of an assignment to a wide or volatile bit-field");
        }
        let old = (is_used && form == Form::Postfix).then(|| self.temporary(ty, Some(&place), lines)).transpose()?;
        if form != Form::Assign(Kind::Assign) {
            let spelled = code.spelling(if matches!(form, Form::Prefix(_)) {
                code[node].run.start
            } else {
                code[target].run.end
            });
            let left = old.as_ref().unwrap_or(&place).at(Level::Cast);
            let text = [&left[..], b" ", &spelled[..spelled.len() - 1], b" ", &value.at(Level::Cast)].concat();
            value = Phrase { text, level: Level::Binary(1) };
        }
        let is_stored_first = !is_used || is_private || old.is_some() || width.is_some();
        if !is_stored_first {
            value = self.temporary(ty, Some(&value), lines)?;
        }
        lines.push(assignment(&place, &value));
        match old {
            Some(old) => Ok(old),
            None if is_used && width.is_some() => self.temporary(ty, Some(&place), lines),
            None => Ok(if is_private { place } else { value }),
        }
    }
}
