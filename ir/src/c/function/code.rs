//! Each block as lines of C and a way out.

use cranelift_entity::SecondaryMap;
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::copies::can_fuse;
use super::expression::Writer;
use super::locals::Local;
use super::structure::Graph;
use super::tree::Test;
use crate::c::literal::Notation;
use crate::c::syntax::{Condition, Precedence};
use crate::{Block, Case, Edge, Op, Terminator, TypeId, Value};

/// A statement without its semicolon, or an expression.
#[derive(Clone, Debug, Default)]
pub struct Line {
    pub text: String,
    pub mentions: Vec<Local>,
    /// The local that it assigns as a whole.
    pub target: Option<Local>,
}

impl Line {
    /// The local that it could also declare.
    pub fn initializes(&self) -> Option<Local> {
        self.target.filter(|target| self.mentions.iter().filter(|it| *it == target).count() == 1)
    }
}

#[derive(Clone, Debug)]
pub struct Choice {
    pub condition: Condition,
    pub mentions: Vec<Local>,
}

impl Choice {
    pub fn negated_if(self, is_negated: bool) -> Choice {
        Choice { condition: self.condition.negated_if(is_negated), ..self }
    }
}

#[derive(Clone, Debug, Default)]
pub enum Exit {
    Jump(Block),
    Branch(Choice, [Block; 2]),
    /// Each target once, with its `case` and `default` labels.
    Switch(Line, Vec<(Block, Vec<String>)>),
    /// A statement that control does not come back from.
    Leave(Line),
    /// `return;`, which the end of the function also does.
    #[default]
    End,
}

#[derive(Clone, Debug, Default)]
pub struct Code {
    pub lines: Vec<Line>,
    pub exit: Exit,
}

pub fn blocks(writer: &Writer, graph: &Graph, result: TypeId) -> SecondaryMap<Block, Code> {
    let mut blocks = SecondaryMap::with_capacity(writer.body.blocks.len());
    for &block in &graph.loops.order {
        let mut lines = writer.lines(block);
        let exit = writer.exit(block, &mut lines, result);
        blocks[block] = Code { lines, exit };
    }
    blocks
}

impl Writer<'_> {
    fn line(&self, text: String) -> Line {
        self.steps.borrow_mut().clear();
        Line { text, mentions: self.mentions.take(), target: None }
    }

    /// Has the next line write this step after its variable.
    fn fuse(&self, step: Value) {
        let (Some(local), Some((operation, ..))) = (self.locals.of_value[step], self.trees.operation(step)) else {
            return;
        };
        self.types.pointee(self.locals.all[local].ty).into_iter().for_each(|it| self.speller.need_complete(it));
        self.steps.borrow_mut().push((local, if self.trees.unit_step(operation) == Some(1) { "++" } else { "--" }));
    }

    fn lines(&self, block: Block) -> Vec<Line> {
        let (trees, locals) = (self.trees, self.locals);
        let mut statements = self.body.blocks[block].instructions.iter().copied().peekable();
        let mut lines = Vec::new();
        while let Some(statement) = statements.next() {
            let target = match *self.body.op(statement) {
                Op::Store { address, value, .. } if trees.forms[statement].is_none() => match *self.body.op(address) {
                    Op::SlotAddress(slot)
                        if self.types.canonical(self.body.slots[slot].ty)
                            == self.types.canonical(self.body.ty(value)) =>
                    {
                        locals.of_slot[slot]
                    }
                    _ => None,
                },
                _ => locals.of_value[statement],
            };
            if statements.peek().is_some_and(|&next| trees.delayed.contains(next)) {
                let mut reads = Vec::new();
                trees.visit_operand_reads(statement, true, &mut |value, is_certain| reads.push((value, is_certain)));
                let fits = |&it: &Value| {
                    trees.delayed.contains(it) && locals.of_value[it] != target && can_fuse(trees, locals, it, &reads)
                };
                while let Some(step) = statements.next_if(fits) {
                    self.fuse(step);
                }
            }
            let mut line = self.line(self.statement(statement));
            if let Some(target) = target {
                let assignment = line.text.strip_prefix(locals.all[target].name.as_str());
                // A compound assignment also reads its target.
                line.mentions.extend((!assignment.is_some_and(|it| it.starts_with(" = "))).then_some(target));
            }
            lines.push(Line { target, ..line });
        }
        lines
    }

    fn exit(&self, block: Block, lines: &mut Vec<Line>, result: TypeId) -> Exit {
        let data = &self.body.blocks[block];
        self.trees.late_steps[block].iter().for_each(|&step| self.fuse(step));
        match data.terminator {
            Terminator::Jump(ref edge) => Exit::Jump(edge.target),
            Terminator::AssemblyJump { ref edges } => Exit::Jump(edges[0].target),
            Terminator::Branch { condition, ref edges, expected } => {
                let condition = self.test(Test { value: condition, is_negated: false, expected });
                let mentions = self.line(String::new()).mentions;
                Exit::Branch(Choice { condition, mentions }, [edges[0].target, edges[1].target])
            }
            Terminator::Switch { value, ref cases, ref edges } => self.switch(value, cases, edges),
            Terminator::IndirectJump { address, .. } => {
                let ty = self.types.pointer_to(self.types.qualified(TypeId::VOID, crate::Qualifiers::CONST));
                let address = self.speller.address_for(self.pointer(address), ty);
                let address = if address.text == "0" { self.speller.cast(address, ty) } else { address };
                Exit::Leave(self.line(format!("goto *{}", address.at(Precedence::Unary))))
            }
            Terminator::Return(None) => Exit::End,
            Terminator::Return(Some(value)) => {
                Exit::Leave(self.line(format!("return {}", self.assigned(value, result, Notation::Number).text)))
            }
            Terminator::Unreachable => {
                let never_returns = |callee| matches!(*self.body.op(callee), Op::FunctionAddress(id) if self.trees.program.functions[id].traits.never_returns);
                let is_evident = data
                    .instructions
                    .last()
                    .is_some_and(|&it| matches!(self.body.op(it), Op::Call(call) if never_returns(call.callee)));
                let call = lines.pop_if(|call| is_evident && !call.text.starts_with('('));
                Exit::Leave(call.unwrap_or_else(|| self.line("__builtin_unreachable()".to_owned())))
            }
        }
    }

    fn switch(&self, value: Value, cases: &[Case], edges: &[Edge]) -> Exit {
        let (ty, notation) =
            (self.body.ty(value), self.notation_beside(value, cases.iter().map(|it| it.low).collect()));
        let mut arms = IndexMap::<Block, Vec<String>, FxBuildHasher>::default();
        let operand = self.natural(value, Notation::Number);
        // Compilers warn of a truth value here, and of cases that a narrower type cannot have.
        let is_in_range = |bits| {
            let case = self.speller.constant(ty, bits, Notation::Number);
            crate::c::typing::keeps_value(self.types, &case, operand.ty)
                && case.magnitude <= operand.magnitude.or(case.magnitude)
        };
        let is_plain = self.types.canonical(operand.ty) == self.types.canonical(ty) && operand.magnitude.is_none()
            || !operand.is_boolean()
                && operand.ty != TypeId::BOOL
                && cases.iter().all(|it| is_in_range(it.low) && is_in_range(it.high));
        let operand = if is_plain {
            operand
        } else {
            operand.prefix(&format!("({})", self.speller.declare(self.types.promoted(ty), "")), ty)
        };
        for case in cases {
            let [low, high] = [case.low, case.high].map(|bits| self.speller.constant(ty, bits, notation).text);
            let label = if case.low == case.high { format!("case {low}") } else { format!("case {low} ... {high}") };
            arms.entry(edges[case.edge as usize].target).or_default().push(label);
        }
        arms.entry(edges[0].target).or_default().push("default".to_owned());
        Exit::Switch(self.line(operand.text), arms.into_iter().collect())
    }
}
