//! Blocks, and how they end.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, BlockArg, InstBuilder, JumpTableData, TrapCode, types};
use cranelift_entity::EntityRef;
use pefacts_image::Class;
use pefacts_ir::{Block, Edge, Op, Terminator, Value};

use super::lowering::{Frame, Held, Lowering, machine_type};
use crate::Result;

/// Fewer cases than these are tested one after the other.
const FEWEST_IN_TABLE: usize = 5;
const MOST_ENTRIES_PER_CASE: u128 = 8;
/// The most instructions in a loop's test that is copied to each edge that leads to it.
const LONGEST_ROTATED: usize = 6;

/// The values from `low` to `high`, in unsigned order, lead to `target`.
#[derive(Clone, Copy)]
struct Arm {
    low: u128,
    high: u128,
    target: ir::Block,
}

impl<'a> Lowering<'a, '_> {
    /// Continues the current block with the body's entry, whose parameters have their values.
    pub fn blocks(&mut self, frame: &mut Frame<'a>) -> Result<()> {
        let body = frame.body;
        // A parameter in memory gets its place here, where that dominates every edge to it.
        for &parameter in body.blocks.values().skip(1).flat_map(|block| &block.parameters) {
            if self.class(body.ty(parameter)) == Class::Memory {
                frame.values[parameter] = Some(Held::Plain(self.temporary(body.ty(parameter))));
            }
        }
        for block in frame.nest.order.clone() {
            match frame.blocks[block] {
                Some(start) => self.builder.switch_to_block(start),
                None if block == Block::ENTRY => {}
                // It has become part of a selection, or of each block that leads to it.
                None => continue,
            }
            for &instruction in &body.blocks[block].instructions {
                self.instruction(frame, instruction)?;
            }
            if !self.select(frame, block)? {
                self.terminator(frame, block)?;
            }
        }
        Ok(())
    }

    /// Whether the block is a short test at the top of a loop. A copy at the bottom saves a jump in each round.
    fn is_rotated(&self, frame: &Frame, block: Block) -> bool {
        let (data, nest) = (&frame.body.blocks[block], &frame.nest);
        let (Some(_), Terminator::Branch { edges, .. }) = (&nest.loops[block], &data.terminator) else { return false };
        let is_simple = |&value: &Value| {
            !matches!(frame.body.op(value), Op::Call(_))
                && matches!(self.class(frame.body.ty(value)), Class::Int { .. } | Class::Float { .. })
        };
        data.instructions.len() <= LONGEST_ROTATED
            && frame.predecessors[block].len() <= 3
            && edges.iter().any(|edge| !nest.contains(block, edge.target))
            && data.parameters.iter().chain(&data.instructions).all(is_simple)
    }

    /// Ends the current block by going on to `block`.
    pub fn enter(&mut self, frame: &mut Frame<'a>, block: Block, arguments: &[ir::Value]) -> Result<()> {
        if !self.is_rotated(frame, block) {
            let target = self.block(frame, block);
            self.builder.ins().jump(target, &arguments.iter().copied().map(BlockArg::Value).collect::<Vec<_>>());
            return Ok(());
        }
        let (body, data) = (frame.body, &frame.body.blocks[block]);
        for (&parameter, &argument) in data.parameters.iter().zip(arguments) {
            frame.values[parameter] = Some(Held::Plain(argument));
        }
        data.instructions.iter().try_for_each(|&instruction| self.instruction(frame, instruction))?;
        let mut variables = Vec::new();
        for &value in data.parameters.iter().chain(&data.instructions) {
            // A place in a promoted slot is the same in every copy, and has no address to put in a variable.
            if let Some(Held::Plain(base) | Held::Displaced(base, _)) = frame.values[value]
                && self.promoted.contains_key(&base)
            {
                continue;
            }
            let (ty, computed) = (machine_type(self.class(body.ty(value))), self.value(frame, value));
            let variable = *frame.variables[value].get_or_insert_with(|| self.builder.declare_var(ty));
            self.builder.def_var(variable, computed);
            variables.push((value, variable));
        }
        let Terminator::Branch { condition, .. } = data.terminator else { unreachable!("a rotated block is a test") };
        let truth = self.truth(frame, condition)?;
        variables.into_iter().for_each(|(value, variable)| frame.values[value] = Some(Held::Variable(variable)));
        self.branch(frame, block, truth)
    }

    fn block(&mut self, frame: &mut Frame, block: Block) -> ir::Block {
        if let Some(start) = frame.blocks[block] {
            return start;
        }
        let (start, data) = (self.builder.create_block(), &frame.body.blocks[block]);
        for &parameter in &data.parameters {
            let class = self.class(frame.body.ty(parameter));
            if class != Class::Memory {
                frame.values[parameter] =
                    Some(Held::Plain(self.builder.append_block_param(start, machine_type(class))));
            }
        }
        if data.terminator == Terminator::Unreachable {
            self.builder.set_cold_block(start);
        }
        *frame.blocks[block].insert(start)
    }

    /// The arguments that go in registers. Those in memory are copied now, so the edge must then be taken.
    fn pass(&mut self, frame: &Frame, edge: &Edge) -> Vec<ir::Value> {
        let (mut arguments, mut copies) = (Vec::new(), Vec::new());
        for (&argument, &parameter) in edge.arguments.iter().zip(&frame.body.blocks[edge.target].parameters) {
            let (ty, value) = (frame.body.ty(argument), self.value(frame, argument));
            match self.class(ty) {
                // One parameter may be the argument for another.
                Class::Memory => copies.push((parameter, self.duplicate((value, 0), ty))),
                _ => arguments.push(value),
            }
        }
        for (parameter, copy) in copies {
            let place = self.address(frame, parameter);
            self.write(place, copy, frame.body.ty(parameter));
        }
        arguments
    }

    fn jump(&mut self, frame: &mut Frame<'a>, edge: &Edge) -> Result<()> {
        let arguments = self.pass(frame, edge);
        self.enter(frame, edge.target, &arguments)
    }

    /// Lets `branch` choose between blocks without parameters, one for each edge. So an argument is only computed if
    /// its edge is taken. The copies of a block share these, or a chain of loops would be copied without end.
    fn through_landings(
        &mut self,
        frame: &mut Frame<'a>,
        block: Block,
        branch: impl FnOnce(&mut Self, &[ir::Block]),
    ) -> Result<()> {
        if !frame.landings[block].is_empty() {
            branch(self, &frame.landings[block]);
            return Ok(());
        }
        let edges = frame.body.blocks[block].terminator.edges();
        let is_direct: Vec<bool> =
            edges.iter().map(|it| it.arguments.is_empty() && !self.is_rotated(frame, it.target)).collect();
        let landing = |(edge, &is_direct): (&Edge, _)| {
            if is_direct { self.block(frame, edge.target) } else { self.builder.create_block() }
        };
        let landings: Vec<ir::Block> = edges.iter().zip(&is_direct).map(landing).collect();
        branch(self, &landings);
        if self.is_rotated(frame, block) {
            frame.landings[block] = landings.clone();
        }
        for ((edge, &landing), _) in edges.iter().zip(&landings).zip(is_direct).filter(|(_, is_direct)| !is_direct) {
            self.builder.switch_to_block(landing);
            self.jump(frame, edge)?;
        }
        Ok(())
    }

    /// Cranelift places a branch's second target next, so that is made the likelier one.
    fn branch(&mut self, frame: &mut Frame<'a>, block: Block, truth: ir::Value) -> Result<()> {
        let Terminator::Branch { edges, expected, .. } = &frame.body.blocks[block].terminator else {
            unreachable!("it is a branch")
        };
        let likelihood = |edge: &Edge| {
            let stays = |header| frame.nest.contains(header, edge.target);
            (
                frame.nest.innermost[block].is_none_or(stays),
                !frame.body.blocks[edge.target].terminator.edges().is_empty(),
            )
        };
        let is_first_likelier = expected.unwrap_or(likelihood(&edges[0]) >= likelihood(&edges[1]));
        // A further copy of a loop's test goes back to code that has been placed. The moves on that edge then come first.
        let goes_back = !frame.landings[block].is_empty();
        let (truth, second) = if is_first_likelier != goes_back { (self.negate(truth), 0) } else { (truth, 1) };
        self.through_landings(frame, block, |this, to| {
            _ = this.builder.ins().brif(truth, to[1 - second], &[], to[second], &[])
        })
    }

    fn terminator(&mut self, frame: &mut Frame<'a>, block: Block) -> Result<()> {
        match frame.body.blocks[block].terminator {
            Terminator::Jump(ref edge) => self.jump(frame, edge)?,
            Terminator::Branch { condition, .. } => {
                let truth = self.truth(frame, condition)?;
                self.branch(frame, block, truth)?;
            }
            Terminator::Switch { value, .. } if self.class(frame.body.ty(value)) == Class::Memory => {
                return Err("the jit back end cannot switch on a `_BitInt` of this width".to_owned());
            }
            Terminator::Switch { value, ref cases, .. } => {
                let cases = cases.iter().map(|case| (case.low, case.high, case.edge as usize));
                self.switch(frame, block, value, cases)?;
            }
            Terminator::IndirectJump { address, ref edges } if !edges.is_empty() => {
                let number = |edge: &Edge| edge.target.index() as u128 + 1;
                let cases = edges.iter().zip(0..).map(|(it, index)| (number(it), number(it), index));
                self.switch(frame, block, address, cases)?;
            }
            Terminator::AssemblyJump { .. } => return Err("the jit back end cannot compile `asm goto`".to_owned()),
            Terminator::Return(value) => self.leave(frame, value),
            Terminator::IndirectJump { .. } | Terminator::Unreachable => {
                _ = self.builder.ins().trap(TrapCode::unwrap_user(1))
            }
        }
        Ok(())
    }

    fn leave(&mut self, frame: &Frame, result: Option<Value>) {
        let mut value = result.map(|result| self.value(frame, result));
        if let (Some(place), Some(result)) = (frame.result, result) {
            value.take().into_iter().for_each(|value| self.write((place, 0), value, frame.body.ty(result)));
        }
        match frame.exit {
            Some(exit) => _ = self.builder.ins().jump(exit, &value.map(BlockArg::Value)),
            None => {
                self.close_scratch();
                self.builder.ins().return_(value.as_slice());
            }
        }
    }

    /// Each case is its lowest and highest value and the index of its edge. The first edge is the default.
    fn switch(
        &mut self,
        frame: &mut Frame<'a>,
        block: Block,
        value: Value,
        cases: impl Iterator<Item = (u128, u128, usize)>,
    ) -> Result<()> {
        let (is_signed, value) = (self.is_signed(frame, value), self.value(frame, value));
        let largest = u128::MAX >> (128 - self.type_of(value).bits());
        let negative = |bits| is_signed && bits > largest / 2;
        self.through_landings(frame, block, |this, landings| {
            let mut arms = Vec::new();
            for (low, high, edge) in cases {
                let arm = |low, high| Arm { low, high, target: landings[edge] };
                match (negative(low), negative(high)) {
                    (true, false) => arms.extend([arm(low, largest), arm(0, high)]),
                    (false, true) => {}
                    _ => arms.extend((low <= high).then(|| arm(low, high))),
                }
            }
            arms.sort_unstable_by_key(|arm| arm.low);
            this.search(value, &arms, landings[0]);
        })
    }

    fn search(&mut self, value: ir::Value, arms: &[Arm], default: ir::Block) {
        let (Some(first), Some(last)) = (arms.first(), arms.last()) else {
            self.builder.ins().jump(default, &[]);
            return;
        };
        let (ty, span) = (self.type_of(value), last.high - first.low);
        let (next, low) = (self.builder.create_block(), self.integer(ty, first.low));
        let index = self.builder.ins().isub(value, low);
        if arms.len() < FEWEST_IN_TABLE {
            let width = self.integer(ty, first.high - first.low);
            let is_within = match first.low == first.high {
                true => self.builder.ins().icmp(IntCC::Equal, value, low),
                false => self.builder.ins().icmp(IntCC::UnsignedLessThanOrEqual, index, width),
            };
            self.builder.ins().brif(is_within, first.target, &[], next, &[]);
            self.builder.switch_to_block(next);
            self.search(value, &arms[1..], default);
        } else if span < arms.len() as u128 * MOST_ENTRIES_PER_CASE {
            if ty.bits() > 32 {
                let span = self.integer(ty, span);
                let is_within = self.builder.ins().icmp(IntCC::UnsignedLessThanOrEqual, index, span);
                self.builder.ins().brif(is_within, next, &[], default, &[]);
                self.builder.switch_to_block(next);
            }
            let mut targets = vec![default; span as usize + 1];
            arms.iter().for_each(|arm| {
                targets[(arm.low - first.low) as usize..=(arm.high - first.low) as usize].fill(arm.target)
            });
            let mut call = |block| self.builder.func.dfg.block_call(block, &[]);
            let table = JumpTableData::new(call(default), &targets.into_iter().map(call).collect::<Vec<_>>());
            let (table, index) = (self.builder.create_jump_table(table), self.resize(index, types::I32, false));
            self.builder.ins().br_table(index, table);
        } else {
            let ((lower, upper), other) = (arms.split_at(arms.len() / 2), self.builder.create_block());
            let middle = self.integer(ty, upper[0].low);
            let is_lower = self.builder.ins().icmp(IntCC::UnsignedLessThan, value, middle);
            self.builder.ins().brif(is_lower, next, &[], other, &[]);
            for (block, half) in [(next, lower), (other, upper)] {
                self.builder.switch_to_block(block);
                self.search(value, half, default);
            }
        }
    }
}
