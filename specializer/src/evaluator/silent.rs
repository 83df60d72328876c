//! Fully static stretches, run by a plain interpreter that keeps no keys and makes no copies of the state.
//!
//! A loop or a call is first tried this way. At the first sign of residual code the attempt is undone.

use pefacts_ir::{Block, Diagnostic, Edge, FunctionId, Span, Terminator, Value};
use smallvec::SmallVec;

use super::Evaluator;
use super::frame::{Arrival, Frame, extend_name};
use super::step::Step;
use crate::ContextKind;
use crate::datum::Datum;
use crate::effects::Site;

/// Deep enough for any recursion that fits a C stack's usual size, and shallow enough for ours.
const DEEPEST_CALL: u32 = 20_000;
/// A failed attempt that took longer than this is not made again.
const CHEAP_STEPS: u64 = 500;
/// One stretch may take this part of the budget, so that an endless one leaves some for the rest.
const SHARE_OF_BUDGET: u64 = 3;
const SAMPLE_OF_READS: usize = 16;

/// Why a stretch is not fully static.
pub struct Stuck {
    pub cause: Cause,
    pub span: Span,
    /// The outermost call on the way there.
    pub call: Span,
}

pub enum Cause {
    /// It would stay in the residual.
    Instruction(Site),
    Branch,
    OutOfSteps,
    TooDeep(FunctionId),
}

enum Exit<'a> {
    Edge(&'a Edge),
    Return(Option<Datum>),
}

/// What ends a stretch.
#[derive(Clone, Copy)]
pub struct Limits {
    size: usize,
    steps: u64,
    depth: u32,
}

impl<'a> Evaluator<'a> {
    pub(super) fn limits(&self, steps: u64) -> Limits {
        Limits { size: self.out.size, steps: self.steps + steps, depth: DEEPEST_CALL }
    }

    /// Runs `stretch` from the current path. If it gets stuck, all is as it was.
    fn attempt<T>(
        &mut self,
        place: u64,
        stretch: impl FnOnce(&mut Self, Limits) -> Result<T, Stuck>,
    ) -> Result<T, Option<Cause>> {
        let budget = self.request.budgets.static_steps;
        if self.lessons.not_static.contains(&place) || self.static_steps >= budget || self.is_cautious {
            return Err(None);
        }
        let (checkpoint, memory, steps) = (self.checkpoint([self.out.block]), self.memory.clone(), self.steps);
        let (most_reads, has_strayed) = (self.most_reads, self.has_strayed);
        (self.silent, self.most_reads) = (Some(place), most_reads.min(self.reads.len() + SAMPLE_OF_READS));
        let result = stretch(self, self.limits((budget / SHARE_OF_BUDGET).min(budget - self.static_steps)));
        (self.silent, self.most_reads, self.has_strayed) = (None, most_reads, has_strayed);
        let taken = std::mem::replace(&mut self.steps, steps) - steps;
        self.static_steps += taken;
        result.map_err(|stuck| {
            self.roll_back(&checkpoint);
            self.memory = memory;
            if taken > CHEAP_STEPS {
                self.lessons.not_static.insert(place);
            }
            Some(stuck.cause)
        })
    }

    /// Runs a loop to its end, if that makes no code, and leaves the path waiting after it.
    pub(super) fn run_static_loop(&mut self, frame: &mut Frame<'a>, header: Block, arrival: &Arrival) -> bool {
        // A loop that has run too long once is likely to do so wherever it is reached.
        let (steps, anywhere) = (self.static_steps, extend_name(0, (frame.function, header)));
        if self.lessons.not_static.contains(&anywhere) {
            return false;
        }
        self.resume(arrival.clone());
        let exit = self.attempt(extend_name(frame.place, header), |this, limits| {
            this.begin_block(frame, header, arrival.clone());
            this.run_silently(frame, header, Some(header), limits)
        });
        if exit.is_ok() {
            let nest = &frame.shape.nest;
            self.open_loop(ContextKind::StaticRun, frame, header, &Vec::new());
            self.close_static_run(
                self.static_steps - steps,
                nest.order.iter().copied().filter(|&it| nest.contains(header, it)),
            );
        }
        match exit {
            Ok(Exit::Edge(edge)) => self.send(frame, edge),
            Ok(Exit::Return(result)) => frame.waiting.returned.push(self.suspend(result.into_iter().collect())),
            Err(Some(Cause::OutOfSteps)) => {
                self.lessons.not_static.insert(anywhere);
                let message = format!(
                    "this static loop over {} runs too long; it is left to run time",
                    self.loop_variables(frame, header)
                );
                self.lessons.note(Diagnostic::note(message).at(frame.body.blocks[header].span));
            }
            Err(_) => {}
        }
        exit.is_ok()
    }

    /// The result of a call, if running it makes no code.
    pub(super) fn run_static_call(
        &mut self,
        frame: &Frame,
        call: Value,
        callee: FunctionId,
        arguments: &[Datum],
    ) -> Option<Datum> {
        // The calls that it makes of itself would each take as long to fail.
        let (steps, anywhere) = (self.static_steps, extend_name(0, callee));
        if self.depths[callee] > 0 && self.lessons.not_static.contains(&anywhere) {
            return None;
        }
        let result = self.attempt(extend_name(frame.place, call), |this, limits| {
            this.call_silently(frame, call, callee, arguments, limits)
        });
        if let Err(Some(Cause::OutOfSteps | Cause::TooDeep(_))) = result {
            self.lessons.not_static.insert(anywhere);
            let (name, span) = (&self.program.functions[callee].symbol.name, frame.body.values[call].span);
            self.lessons.note(
                Diagnostic::note(format!("this static call of `{name}` runs too long; it is left to run time"))
                    .at(span),
            );
        }
        if result.is_ok() {
            self.open_call(ContextKind::StaticRun, callee, frame.body.values[call].span, arguments);
            self.close_static_run(self.static_steps - steps, self.body(callee).blocks.keys());
        }
        result.ok()
    }

    fn call_silently(
        &mut self,
        caller: &Frame,
        call: Value,
        callee: FunctionId,
        arguments: &[Datum],
        limits: Limits,
    ) -> Result<Datum, Stuck> {
        let span = caller.body.values[call].span;
        let stuck = |cause| Stuck { cause, span, call: span };
        if !self.is_setting_up && (self.must_stay_generic(callee) || caller.plan.kept_calls.contains(call)) {
            return Err(stuck(Cause::Instruction(Site { function: caller.function, instruction: call })));
        }
        let depth = limits.depth.checked_sub(1).ok_or_else(|| stuck(Cause::TooDeep(callee)))?;
        let (mut frame, named) = self.enter_call(caller, call, callee, arguments);
        let body = frame.body;
        self.bind(&mut frame, body.parameters(), named);
        let result = self.finish_silently(&mut frame, Limits { depth, ..limits });
        self.destroy_locals(&frame);
        self.leave(frame);
        result.map_err(|stuck| Stuck { call: span, ..stuck })
    }

    /// Runs a function whose parameters are bound.
    pub(super) fn finish_silently(&mut self, frame: &mut Frame<'a>, limits: Limits) -> Result<Datum, Stuck> {
        match self.run_silently(frame, Block::ENTRY, None, limits)? {
            Exit::Return(Some(result)) => Ok(result),
            Exit::Return(None) | Exit::Edge(_) => Ok(Datum::Undefined),
        }
    }

    /// Runs from `block` until the function returns, or control leaves the loop with the header `within`.
    fn run_silently(
        &mut self,
        frame: &mut Frame<'a>,
        mut block: Block,
        within: Option<Block>,
        limits: Limits,
    ) -> Result<Exit<'a>, Stuck> {
        let stuck = |cause, span| Stuck { cause, span, call: span };
        loop {
            let data = &frame.body.blocks[block];
            for &instruction in &data.instructions {
                let step = self.step(frame, instruction);
                if let Step::Call(callee, arguments) = &step {
                    let result = self.call_silently(frame, instruction, *callee, arguments, limits)?;
                    self.assign(frame, instruction, result);
                }
                if self.out.size != limits.size || matches!(step, Step::Stop) {
                    let site = Site { function: frame.function, instruction };
                    return Err(stuck(Cause::Instruction(site), frame.body.values[instruction].span));
                }
            }
            self.steps += 1;
            if self.steps > limits.steps {
                return Err(stuck(Cause::OutOfSteps, data.terminator_span));
            }
            let edge = match (self.decide(frame, &data.terminator), &data.terminator) {
                _ if self.out.size != limits.size => None,
                (None, Terminator::Return(result)) => {
                    return Ok(Exit::Return(result.map(|value| self.get(frame, value))));
                }
                (edge, _) => edge,
            };
            let edge = edge.ok_or_else(|| stuck(Cause::Branch, data.terminator_span))?;
            if within.is_some_and(|header| !frame.shape.nest.contains(header, edge.target)) {
                return Ok(Exit::Edge(edge));
            }
            let arguments: SmallVec<[Datum; 8]> = edge.arguments.iter().map(|&value| self.get(frame, value)).collect();
            block = edge.target;
            self.bind(frame, &frame.body.blocks[block].parameters, &arguments);
        }
    }
}
