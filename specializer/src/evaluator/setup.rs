//! Running the static expressions, which leaves the static values and the data that they reach.

use std::ops::Range;

use pefacts_ir::libc::plain_name;
use pefacts_ir::{Block, Diagnostic, FunctionId, GlobalKind, Op, TypeId};

use super::Evaluator;
use super::aggregate::Snapshot;
use super::frame::Frame;
use super::join::insert;
use super::silent::{Cause, Stuck};
use crate::datum::{Address, Datum};
use crate::memory::{Cell, Content, EVERYTHING, Identity, Object, ObjectId};
use crate::{Context, Parameter};

/// What the static expressions gave one of the entry's parameters.
#[derive(Clone)]
pub enum Given {
    Nothing,
    Scalar(Datum),
    /// The members that are static: all of them, or some.
    Record(Vec<(u64, Cell)>),
    /// The parameter is dynamic, but part of this object, which it points to, is static.
    Pointee(ObjectId),
}

impl<'a> Evaluator<'a> {
    pub(super) fn set_up(&mut self) -> Result<Vec<Given>, Diagnostic> {
        self.define_globals();
        let mut given = vec![Given::Nothing; self.request.parameters.len()];
        if let Some(setup) = self.program.setup {
            self.statics.fixed = self.statics.initial.clone();
            (self.is_setting_up, self.silent) = (true, Some(0));
            given = self.run_setup(setup)?;
            (self.is_setting_up, self.silent) = (false, None);
            self.plans.clear();
            self.keep_state();
        }
        self.give_command_line(&mut given)?;
        for &global in &self.request.static_globals {
            self.note_static_assignment(ObjectId::of_global(global), EVERYTHING);
        }
        self.statics.promised.extend(self.statics.assigned.clone());

        let promised_cells = self.statics.promised.iter().flat_map(|(&object, ranges)| {
            let initial = &self.statics.initial[object];
            ranges.iter().flat_map(|range| initial.overlapping(range.clone())).filter_map(|(_, cell)| cell.datum())
        });
        let mut roots: Vec<Datum> = promised_cells.collect();
        for value in &given {
            match value {
                Given::Scalar(datum) => roots.push(*datum),
                Given::Record(cells) => roots.extend(cells.iter().filter_map(|(_, cell)| cell.datum())),
                Given::Nothing | Given::Pointee(_) => {}
            }
        }
        roots.extend(self.provide_environment());
        self.promise_reachable(roots);
        Ok(given)
    }

    fn run_setup(&mut self, setup: FunctionId) -> Result<Vec<Given>, Diagnostic> {
        let mut frame = self.enter(setup, Context::default());
        let body = frame.body;
        let arguments: Vec<Datum> = body
            .parameters()
            .iter()
            .zip(0..)
            .map(|(&it, position)| self.setup_argument(position, body.ty(it)))
            .collect();
        self.bind(&mut frame, body.parameters(), &arguments);
        let limits = self.limits(self.request.budgets.static_steps);
        self.finish_silently(&mut frame, limits).map_err(|stuck| self.explain(stuck))?;

        let given: Vec<Given> =
            (0..arguments.len()).map(|position| self.given(&frame, position, arguments[position])).collect();
        self.destroy_locals(&frame);
        self.leave(frame);

        let is_unknown = |datum| matches!(datum, Datum::Residual(_));
        let has_unknown = |cells: &mut dyn Iterator<Item = &Cell>| cells.filter_map(Cell::datum).any(is_unknown);
        let is_given_unknown = given.iter().any(|value| match value {
            Given::Scalar(datum) => is_unknown(*datum),
            Given::Record(cells) => has_unknown(&mut cells.iter().map(|(_, cell)| cell)),
            Given::Nothing | Given::Pointee(_) => false,
        });
        if is_given_unknown
            || has_unknown(&mut self.memory.objects.values().flat_map(|it| it.cells.iter()).map(|(_, cell)| cell))
        {
            let span = body.instructions().last().map(|last| body.values[last].span).unwrap_or_default();
            return Err(Diagnostic::error("a static value uses a parameter that has no static value yet").at(span));
        }
        Ok(given)
    }

    /// What a parameter holds before the static expressions assign to it.
    fn setup_argument(&mut self, position: u32, ty: TypeId) -> Datum {
        let unknown = Datum::Residual(self.out.parameter(Block::ENTRY, ty));
        match (self.request.parameters[position as usize], self.types.pointee(ty)) {
            (Parameter::PartlyStatic, Some(pointee)) => {
                let size = self.types.size(pointee).unwrap_or(0);
                let object = self.objects.define(Object::new(Identity::Pointee(position), size, Some(pointee)));
                self.memory.create(object, Default::default());
                Datum::Address(Address::of(object))
            }
            (Parameter::PartlyStatic | Parameter::Static, _) if self.types.is_aggregate(ty) => Datum::Undefined,
            _ if self.types.is_aggregate(ty) => {
                let cell = Cell::pending(self.types.size(ty).unwrap_or(0), Content::Scalar(unknown, ty));
                self.record(Snapshot { cells: vec![(0, cell)], whole: None })
            }
            _ => unknown,
        }
    }

    fn given(&mut self, frame: &Frame, position: usize, argument: Datum) -> Given {
        let (slot, ty) = (frame.slots[position], frame.body.ty(frame.body.parameters()[position]));
        match (self.request.parameters[position], argument) {
            (Parameter::Dynamic, _) => Given::Nothing,
            (Parameter::PartlyStatic, Datum::Address(address)) => Given::Pointee(address.object),
            (parameter, _) if self.types.is_aggregate(ty) => {
                let (mut cells, _) = self.known_cells(Datum::Address(Address::of(slot)), self.objects[slot].size);
                cells.retain(|(_, cell)| parameter == Parameter::Static || cell.content != Content::Undefined);
                Given::Record(cells)
            }
            _ => Given::Scalar(self.read(slot, 0, ty).unwrap_or(argument)),
        }
    }

    pub(super) fn note_static_assignment(&mut self, object: ObjectId, range: Range<u64>) {
        match self.objects[object].identity {
            Identity::Global(_) => _ = insert(self.statics.assigned.entry(object).or_default(), range),
            Identity::Pointee(_) => _ = insert(self.statics.promised.entry(object).or_default(), range),
            _ => {}
        }
    }

    /// Makes the state that the static expressions left the one that the entry starts from.
    fn keep_state(&mut self) {
        for (object, mut contents) in std::mem::take(&mut self.memory).objects {
            let written = contents.cells.take_pending(EVERYTHING);
            let assigned = self.statics.assigned.get(&object);
            let is_assigned = |(offset, _): &(u64, Cell)| assigned.is_some_and(|ranges| ranges.contains(offset));
            match self.objects[object].identity {
                Identity::Global(global) => {
                    let is_literal = self.program.globals[global].kind == GlobalKind::CompoundLiteral;
                    if !is_literal && !written.iter().all(is_assigned) {
                        self.statics.changed.insert(object);
                        // The analyses start `main` from the initializers.
                        let has_pointer = written.iter().any(|(_, cell)| !cell.is_divisible());
                        self.statics.distrusts_effects |= has_pointer && self.statics.is_program_start;
                    }
                    if is_literal {
                        // It is static only if a static value reaches it.
                        self.statics.assigned.remove(&object);
                    }
                    self.statics.rewritten.insert(global);
                }
                Identity::Pointee(_) => self.objects[object].is_untracked = true,
                _ => self.objects[object].is_persistent = true,
            }
            self.statics.initial[object] = contents.cells;
        }
        self.statics.allocations = self.allocations;
    }

    fn explain(&self, stuck: Stuck) -> Diagnostic {
        let problem = match stuck.cause {
            Cause::OutOfSteps => format!("does not end within {} steps", self.request.budgets.static_steps),
            Cause::TooDeep(function) => {
                format!("recurses without end in `{}`", self.program.functions[function].symbol.name)
            }
            Cause::Branch => "tests a value that is not known, or reaches code that is marked unreachable".to_owned(),
            Cause::Instruction(site) => {
                let body = self.body(site.function);
                match body.op(site.instruction) {
                    Op::Call(call) => match *body.op(call.callee) {
                        Op::FunctionAddress(callee) => {
                            let name = plain_name(&self.program.functions[callee].symbol.name);
                            format!("calls `{name}`, which cannot run at specialization time with these arguments")
                        }
                        _ => "calls through a pointer that leads to no function that can run at specialization time"
                            .to_owned(),
                    },
                    Op::Load { .. } | Op::Store { .. } | Op::Copy { .. } | Op::Clear { .. } => {
                        "accesses memory that is out of bounds, freed, or not known at specialization time".to_owned()
                    }
                    Op::Binary(..) => {
                        "divides by zero, shifts too far, or computes with a value that is not known".to_owned()
                    }
                    _ => "does something that cannot be done at specialization time".to_owned(),
                }
            }
        };
        let error = Diagnostic::error(format!("a static expression {problem}")).at(stuck.span);
        if stuck.call == stuck.span { error } else { error.related(stuck.call, "while evaluating this") }
    }
}
