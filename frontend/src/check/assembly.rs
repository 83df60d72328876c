//! `asm` statements, kept as text around their typed operands.

use pefacts_ir::{OpaqueEffect, Piece};

use super::operators::text;
use super::{Checked, Checker, fault};
use crate::lex::Kind;
use crate::lex::stream::Run;
use crate::tree::{ExprId, ExprKind, LocalId, Opaque, StatementKind};

/// Statements around the assembly that move its operands into and out of the registers that they must be in.
#[derive(Default)]
struct RegisterMoves {
    before: Vec<Piece>,
    after: Vec<Piece>,
}

impl Checker<'_> {
    pub(super) fn assembly_statement(&mut self, run: Run) -> Checked<StatementKind> {
        let stream = self.stream;
        let open = stream.find(run, Kind::LeftParen).unwrap_or(run.end);
        let sections: Vec<Run> = stream.separated(self.parenthesized(open)?, Kind::Colon).collect();
        let Some(&template) = sections.first().filter(|_| sections.len() <= 5) else {
            return self.unexpected(open + 1);
        };
        self.expect(stream.after(open), Kind::Semicolon)?;
        self.string_bytes(template)?;
        let has = |kind| stream.find(Run::new(run.start, open), kind).is_some();
        let qualifiers = [(Kind::Volatile, " __volatile__"), (Kind::Inline, " __inline__"), (Kind::Goto, " goto")];
        let qualifiers: String = qualifiers.into_iter().filter_map(|(kind, word)| has(kind).then_some(word)).collect();
        let clobbers_memory =
            sections.get(3).is_some_and(|run| (run.start..run.end).any(|at| stream.spelling(at) == b"\"memory\""));
        let is_volatile =
            has(Kind::Volatile) || has(Kind::Goto) || sections.get(1).is_none_or(|outputs| outputs.is_empty());
        let effect = if is_volatile || clobbers_memory { OpaqueEffect::Unknown } else { OpaqueEffect::Operands };
        let mut code = Opaque {
            pieces: vec![text(format!("__asm__{qualifiers}({}", self.text(template)))],
            operands: Vec::new(),
            effect,
        };
        let (mut labels, mut moves) = (Vec::new(), RegisterMoves::default());
        for (section, &list) in sections.iter().enumerate().skip(1) {
            code.pieces.push(text(" : "));
            for (index, part) in self.parts(list).into_iter().enumerate() {
                code.pieces.extend((index > 0).then(|| text(", ")));
                match section {
                    1 | 2 => self.assembly_operand(part, section == 1, &mut code, &mut moves)?,
                    3 => code.pieces.push(text(self.text(part))),
                    _ => {
                        code.pieces.push(Piece::Label(index as u32));
                        labels.push(self.label(part.start)?);
                        self.state(part)?.has_assembly_goto = true;
                    }
                }
            }
        }
        code.pieces.push(text(")"));
        if let Some(&list) = sections.get(4) {
            self.number_labels(&mut code, &sections, list);
        }
        if !moves.before.is_empty() {
            if !labels.is_empty() && !moves.after.is_empty() {
                return fault(run, "an output of `asm goto` in a named register is not supported");
            }
            let (open, close) = (vec![text("do { ")], vec![text("} while (0)")]);
            code.pieces = [open, moves.before, code.pieces, vec![text("; ")], moves.after, close].concat();
        }
        Ok(StatementKind::Assembly { code: Box::new(code), labels })
    }

    /// Rewrites each `%l[name]` as `%lN`, since labels may be printed under other names.
    fn number_labels(&self, code: &mut Opaque, sections: &[Run], labels: Run) {
        let is_read_too =
            |output: &&Run| (output.start..output.end).any(|at| self.stream.spelling(at).starts_with(b"\"+"));
        let first = code.operands.len() + self.parts(sections[1]).iter().filter(is_read_too).count();
        if let Some(Piece::Text(template)) = code.pieces.first_mut() {
            for (index, label) in self.parts(labels).into_iter().enumerate() {
                *template = template.replace(&format!("%l[{}]", self.text(label)), &format!("%l{}", first + index));
            }
        }
    }

    /// `[name] "constraint" (expression)`.
    fn assembly_operand(
        &mut self,
        run: Run,
        is_output: bool,
        code: &mut Opaque,
        moves: &mut RegisterMoves,
    ) -> Checked<()> {
        let open = self.stream.find(run, Kind::LeftParen).unwrap_or(run.end);
        let constraint_start =
            if self.stream.kind(run.start) == Kind::LeftBracket { self.stream.after(run.start) } else { run.start };
        let (_, constraint) = self.string_bytes(Run::new(constraint_start, open))?;
        let expr = self.expression(self.parenthesized(open)?)?;
        let is_memory = constraint.iter().all(|letter| b"mo<>V,".contains(letter));
        let index = code.operands.len() as u32;
        let is_place = self.is_lvalue(expr) && self.bit_field_width(expr).is_none();
        let (operand, mut piece) = if is_place && (is_output || is_memory) {
            (self.address_of(expr, run), Piece::Place(index, self.ty(expr)))
        } else if is_output {
            return fault(self.run(expr), "the output of assembly must be an object with an address");
        } else {
            let value = self.rvalue(expr)?;
            (value, Piece::Operand(index, self.type_known(value)?))
        };
        if let ExprKind::Local(local) = *self.kind(expr)
            && self.context.registers.contains_key(&local)
        {
            let name = format!("__operand{index}");
            let outside = std::mem::replace(&mut piece, text(&name));
            moves.before.extend(self.register_variable(local, &name));
            moves.before.extend([text(" = "), outside.clone(), text("; ")]);
            moves.after.extend([outside, text(format!(" = {name}; "))].into_iter().filter(|_| is_output));
        }
        code.operands.push(operand);
        code.pieces.extend([text(self.text(Run::new(run.start, open + 1))), piece, text(")")]);
        Ok(())
    }

    /// The declaration of a variable in the local's register.
    fn register_variable(&self, local: LocalId, name: &str) -> [Piece; 3] {
        let (ty, register) = (self.context.tree.locals[local].ty, self.context.registers[&local].as_bytes());
        let rest = format!(") {name} __asm__(\"{}\")", register.escape_ascii());
        [text("register __typeof__("), Piece::Type(self.types.unqualified(ty)), text(rest)]
    }

    /// What a local in a named register holds until it is assigned, such as the stack pointer.
    pub(super) fn register_contents(&mut self, local: LocalId, run: Run) -> ExprId {
        let pieces =
            [&[text("({ ")][..], &self.register_variable(local, "__contents"), &[text("; __contents; })")]].concat();
        let code = Opaque { pieces, operands: Vec::new(), effect: OpaqueEffect::Unknown };
        self.implied(ExprKind::Opaque(Box::new(code)), self.types.unqualified(self.context.tree.locals[local].ty), run)
    }
}
