//! Following control flow through a function.
//!
//! Blocks are taken in an order in which every path that can reach a block, short of going round a loop, has already
//! arrived there. So a merge is made once, with full knowledge. Only loops need a fixpoint.

use std::ops::Range;

use pefacts_ir::{Block, Case, Edge, Terminator, TypeId, Value};

use super::Evaluator;
use super::frame::{Arrival, Frame};
use super::join::{Carried, Widening};
use super::step::Step;
use crate::datum::Datum;
use crate::residual::{label_number, switch_on_label};

/// Each bit that a block is split on doubles the rest of it.
const MOST_SPLITS_IN_BLOCK: u32 = 15;

impl<'a> Evaluator<'a> {
    /// Evaluates an activation whose parameters are `arguments`, and returns the paths that leave it.
    pub(super) fn run_function(&mut self, frame: &mut Frame<'a>, arguments: Vec<Datum>) -> Vec<Arrival> {
        let arrival = self.suspend(arguments);
        self.run_block(frame, Block::ENTRY, arrival);
        self.run_region(frame, 0..frame.shape.nest.order.len());
        std::mem::take(&mut frame.waiting.returned)
    }

    /// Evaluates the blocks at these positions until no path waits at any of them.
    pub(super) fn run_region(&mut self, frame: &mut Frame<'a>, region: Range<usize>) {
        let shape = frame.shape.clone();
        let nest = &shape.nest;
        while let Some((&position, _)) = frame.waiting.at.range(region.clone()).next() {
            let block = nest.order[position];
            let headers = std::iter::successors(nest.innermost[block], |&header| nest.loops[header].as_ref()?.parent);
            if let Some(outermost) = headers.take_while(|&header| nest.position[header] >= region.start).last() {
                self.run_loop(frame, outermost);
                continue;
            }
            let arrivals = frame.waiting.at.remove(&position).unwrap_or_default();
            for group in self.group_at_block(frame, block, arrivals) {
                let arrival = self.merge(group, &Carried::at(frame, block));
                self.run_block(frame, block, arrival);
            }
        }
    }

    pub(super) fn merge(&mut self, mut arrivals: Vec<Arrival>, carried: &Carried) -> Arrival {
        match arrivals.len() {
            1 => arrivals.remove(0),
            _ => {
                let is_never_null = |&index: &usize| {
                    arrivals.iter().all(|it| it.values.get(index).is_some_and(|&it| self.is_valid_pointer(it)))
                };
                let pointers: Vec<usize> = (0..arrivals[0].values.len()).filter(is_never_null).collect();
                let start = self.join(arrivals, carried, Widening::default()).start;
                for index in pointers {
                    if let Datum::Residual(value) | Datum::Inside { value, .. } = start.values[index] {
                        self.out.not_null.insert(value);
                    }
                }
                start
            }
        }
    }

    pub(super) fn run_block(&mut self, frame: &mut Frame<'a>, block: Block, arrival: Arrival) {
        if !self.is_abandoned {
            self.begin_block(frame, block, arrival);
            self.splits_left = MOST_SPLITS_IN_BLOCK;
            self.run_instructions(frame, block, 0);
        }
    }

    pub(super) fn begin_block(&mut self, frame: &mut Frame<'a>, block: Block, arrival: Arrival) {
        let values = self.resume(arrival);
        self.trace_block(block);
        let shape = frame.shape.clone();
        let (parameters, live) = shape.carried[block].split_at(frame.body.blocks[block].parameters.len());
        self.bind(frame, parameters, &values);
        for (&value, &datum) in live.iter().zip(&values[parameters.len()..]) {
            frame.set(value, datum);
        }
        self.steps += 1 + values.len() as u64 / 8;
    }

    fn run_instructions(&mut self, frame: &mut Frame<'a>, block: Block, first: usize) {
        let data = &frame.body.blocks[block];
        for (index, &instruction) in data.instructions.iter().enumerate().skip(first) {
            let size = self.out.size;
            let step = self.step(frame, instruction);
            self.trace_instruction(self.out.size == size);
            let mut paths = match step {
                Step::Continue
                    if frame.plan.split_bits.contains(instruction)
                        && let Some(paths) = self.split_on_bit(frame, instruction) =>
                {
                    paths
                }
                Step::Continue if let Some(paths) = self.try_guess(frame, block, instruction) => paths,
                Step::Continue => continue,
                Step::Stop => return self.out.terminate(Terminator::Unreachable),
                Step::Call(callee, arguments) => self.call(frame, block, instruction, callee, arguments),
            };
            let Some(last) = paths.pop() else { return };
            for other in paths {
                self.resume_with_result(frame, instruction, other);
                self.run_instructions(frame, block, index + 1);
            }
            self.resume_with_result(frame, instruction, last);
        }
        self.out.span = data.terminator_span;
        self.run_terminator(frame, &data.terminator);
    }

    fn resume_with_result(&mut self, frame: &mut Frame, instruction: Value, arrival: Arrival) {
        let result = self.resume(arrival);
        self.assign(frame, instruction, result.first().copied().unwrap_or(Datum::Undefined));
    }

    fn run_terminator(&mut self, frame: &mut Frame<'a>, terminator: &'a Terminator) {
        let decided = self.decide(frame, terminator);
        if terminator.edges().len() > 1 {
            self.trace_instruction(decided.is_some());
        }
        if let Some(edge) = decided {
            return self.send(frame, edge);
        }
        let operand = terminator.operand().map(|value| (self.get(frame, value), frame.body.ty(value)));
        let (datum, ty) = match (terminator, operand) {
            (Terminator::Return(_), result) => {
                let arrival = self.suspend(result.map(|(datum, _)| datum).into_iter().collect());
                return frame.waiting.returned.push(arrival);
            }
            (_, Some(tested)) => tested,
            (_, None) => return self.out.terminate(Terminator::Unreachable),
        };

        let mut residual = match terminator {
            Terminator::IndirectJump { edges, .. } => {
                let value = self.lift(datum, self.types.size_type());
                self.computed_gotos.insert(frame.function);
                switch_on_label(value, edges)
            }
            _ => {
                let tested = self.peek(datum, ty);
                let mut residual = terminator.clone();
                residual.map_uses(|_| tested);
                residual
            }
        };
        residual.edges_mut().iter_mut().for_each(|edge| *edge = Edge::to(self.out.new_block()));
        let blocks: Vec<Block> = residual.edges().iter().map(|edge| edge.target).collect();
        self.out.terminate(residual);
        self.dynamic_branches += 1;

        let memory = std::mem::take(&mut self.memory);
        for (edge, block) in terminator.edges().iter().zip(blocks) {
            (self.out.block, self.memory) = (block, memory.clone());
            self.send(frame, edge);
        }
    }

    /// The edge that a terminator takes, if that is known.
    pub(super) fn decide(&mut self, frame: &Frame, terminator: &'a Terminator) -> Option<&'a Edge> {
        let edge = match terminator {
            Terminator::Jump(edge) => return Some(edge),
            Terminator::Branch { condition, edges, .. } => {
                let datum = self.get(frame, *condition);
                &edges[usize::from(!self.truth(datum, frame.body.ty(*condition))?)]
            }
            Terminator::Switch { value, cases, edges } => {
                let (bits, ty) = (self.get(frame, *value).bits()?, self.types.scalar(frame.body.ty(*value))?);
                let holds = |case: &&Case| {
                    ty.truncate(bits.wrapping_sub(case.low)) <= ty.truncate(case.high.wrapping_sub(case.low))
                };
                &edges[cases.iter().find(holds).map_or(0, |case| case.edge as usize)]
            }
            Terminator::IndirectJump { address, edges } => {
                let label = self.get(frame, *address).bits()?;
                edges.iter().find(|edge| label_number(edge.target) == label)?
            }
            _ => return None,
        };
        self.folds += 1;
        Some(edge)
    }

    /// Whether `if (datum)` is taken.
    pub(super) fn truth(&self, datum: Datum, ty: TypeId) -> Option<bool> {
        match datum {
            Datum::Bits(bits) => Some(self.types.scalar(ty)?.is_true(bits)),
            Datum::Undefined => Some(false),
            Datum::Address(address) => {
                let object = &self.objects[address.object];
                (!object.may_be_null && object.holds(address.offset, 0)).then_some(true)
            }
            Datum::Function(function) => self.has_own_address(function).then_some(true),
            Datum::Residual(value) | Datum::Inside { value, .. } => self.out.not_null.contains(value).then_some(true),
            Datum::Record(_) => None,
        }
    }

    pub(super) fn is_valid_pointer(&self, datum: Datum) -> bool {
        !matches!(datum, Datum::Bits(_)) && self.truth(datum, TypeId::VOID_POINTER) == Some(true)
    }
}
