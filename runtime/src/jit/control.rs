//! Blocks, and how they end.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, BlockArg, InstBuilder, JumpTableData, TrapCode, types};
use cranelift_entity::EntityRef;
use pefacts_image::Class;
use pefacts_ir::flow::{predecessors, reverse_postorder};
use pefacts_ir::{Block, Edge, Terminator, Value};

use super::lowering::{Frame, Held, Lowering, machine_type};
use crate::Result;

/// Fewer cases than these are tested one after the other.
const FEWEST_IN_TABLE: usize = 5;
const MOST_ENTRIES_PER_CASE: u128 = 8;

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
        let (body, predecessors) = (frame.body, predecessors(frame.body));
        // A parameter in memory gets its place here, where that dominates every edge to it.
        for &parameter in body.blocks.values().skip(1).flat_map(|block| &block.parameters) {
            if self.class(body.ty(parameter)) == Class::Memory {
                frame.values[parameter] = Some(Held::Plain(self.temporary(body.ty(parameter))));
            }
        }
        for block in reverse_postorder(body) {
            match frame.blocks[block] {
                Some(start) => self.builder.switch_to_block(start),
                None if block == Block::ENTRY => {}
                // It has become part of a selection.
                None => continue,
            }
            for &instruction in &body.blocks[block].instructions {
                self.instruction(frame, instruction)?;
            }
            if !self.select(frame, block, &predecessors)? {
                self.terminator(frame, &body.blocks[block].terminator)?;
            }
        }
        Ok(())
    }

    pub fn block(&mut self, frame: &mut Frame, block: Block) -> ir::Block {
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

    fn passes_memory(&self, frame: &Frame, edge: &Edge) -> bool {
        edge.arguments.iter().any(|&argument| self.class(frame.body.ty(argument)) == Class::Memory)
    }

    /// The block and its arguments. Those in memory are copied now, so the edge must then be taken.
    fn pass(&mut self, frame: &mut Frame, edge: &Edge) -> (ir::Block, Vec<BlockArg>) {
        let (mut arguments, mut copies) = (Vec::new(), Vec::new());
        for (&argument, &parameter) in edge.arguments.iter().zip(&frame.body.blocks[edge.target].parameters) {
            let (ty, value) = (frame.body.ty(argument), self.value(frame, argument));
            match self.class(ty) {
                // One parameter may be the argument for another.
                Class::Memory => copies.push((parameter, self.duplicate((value, 0), ty))),
                _ => arguments.push(BlockArg::Value(value)),
            }
        }
        for (parameter, copy) in copies {
            let place = self.address(frame, parameter);
            self.write(place, copy, frame.body.ty(parameter));
        }
        (self.block(frame, edge.target), arguments)
    }

    fn jump(&mut self, frame: &mut Frame, edge: &Edge) {
        let (target, arguments) = self.pass(frame, edge);
        self.builder.ins().jump(target, &arguments);
    }

    /// Lets `branch` choose between blocks without parameters, one for each edge.
    fn through_landings(&mut self, frame: &mut Frame, edges: &[Edge], branch: impl FnOnce(&mut Self, &[ir::Block])) {
        let landing = |edge: &Edge| {
            if edge.arguments.is_empty() { self.block(frame, edge.target) } else { self.builder.create_block() }
        };
        let landings: Vec<ir::Block> = edges.iter().map(landing).collect();
        branch(self, &landings);
        for (edge, &landing) in edges.iter().zip(&landings).filter(|(edge, _)| !edge.arguments.is_empty()) {
            self.builder.switch_to_block(landing);
            self.jump(frame, edge);
        }
    }

    fn terminator(&mut self, frame: &mut Frame, terminator: &Terminator) -> Result<()> {
        match *terminator {
            Terminator::Jump(ref edge) => self.jump(frame, edge),
            Terminator::Branch { condition, ref edges, .. } => {
                let truth = self.truth(frame, condition)?;
                if edges.iter().any(|edge| self.passes_memory(frame, edge)) {
                    self.through_landings(frame, edges, |this, to| {
                        _ = this.builder.ins().brif(truth, to[0], &[], to[1], &[])
                    });
                } else {
                    let [(yes, for_yes), (no, for_no)] = edges.each_ref().map(|edge| self.pass(frame, edge));
                    self.builder.ins().brif(truth, yes, &for_yes, no, &for_no);
                }
            }
            Terminator::Switch { value, .. } if self.class(frame.body.ty(value)) == Class::Memory => {
                return Err("the jit back end cannot switch on a `_BitInt` of this width".to_owned());
            }
            Terminator::Switch { value, ref cases, ref edges } => {
                let cases = cases.iter().map(|case| (case.low, case.high, case.edge as usize));
                self.switch(frame, value, cases, edges);
            }
            Terminator::IndirectJump { address, ref edges } if !edges.is_empty() => {
                let number = |edge: &Edge| edge.target.index() as u128 + 1;
                self.switch(
                    frame,
                    address,
                    edges.iter().zip(0..).map(|(it, index)| (number(it), number(it), index)),
                    edges,
                );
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
        frame: &mut Frame,
        value: Value,
        cases: impl Iterator<Item = (u128, u128, usize)>,
        edges: &[Edge],
    ) {
        let (is_signed, value) = (self.is_signed(frame, value), self.value(frame, value));
        let largest = u128::MAX >> (128 - self.type_of(value).bits());
        let negative = |bits| is_signed && bits > largest / 2;
        self.through_landings(frame, edges, |this, landings| {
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
        });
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
