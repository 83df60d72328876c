//! Taking the static values from a running program instead of from static expressions.
//!
//! The program holds pointers to all its data, so every static object counts as escaped from the start.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use pefacts_ir::{Body, CompareOp, Diagnostic, GlobalId, Op, TypeId, TypeKind, Value};

use super::Evaluator;
use super::address::Typed;
use super::join::insert;
use super::setup::Given;
use crate::datum::{Address, Datum};
use crate::memory::{Cells, EVERYTHING, Identity, Object, ObjectId, View, WINDOW_SIZE};
use crate::{Parameter, Process, Symbol};

/// A pointer that fits none of the windows is just a number, and what it points to is dynamic.
const WINDOW_COUNT: u32 = 8;

pub struct Live {
    view: Rc<View>,
    stands_alone: bool,
    /// The globals that static values are known to reach.
    visited: BTreeSet<GlobalId>,
    /// The globals without a known address that a live pointer was compared with.
    compared: RefCell<BTreeSet<ObjectId>>,
    /// An array at the end of a struct was indexed past its declared length.
    has_open_arrays: bool,
}

impl Evaluator<'_> {
    pub(super) fn set_up_live(&mut self, process: &Process) -> Result<Vec<Given>, Diagnostic> {
        self.define_globals();
        let window = |index| Object {
            is_persistent: true,
            is_untracked: false,
            ..Object::new(Identity::Live(index), WINDOW_SIZE, None)
        };
        // Finding these through a pointer would cost a pass.
        let is_unseen_constant =
            |&it: &GlobalId| self.program.globals[it].data.is_none() && self.program.is_read_only(it);
        let constants = self.program.globals.keys().filter(is_unseen_constant);
        let reached = RefCell::new(constants.chain(self.request.static_globals.iter().copied()).collect());
        let view = Rc::new(View {
            memory: process.memory.clone(),
            linked: process.linked.clone(),
            windows: (0..WINDOW_COUNT).map(|index| self.objects.define(window(index))).collect(),
            bases: RefCell::default(),
            reached,
        });
        for (&object, index) in view.windows.iter().zip(0..) {
            self.promise_live(object, view.cells(Some(index), 0, WINDOW_SIZE));
        }
        for &global in &self.request.static_globals {
            self.note_static_assignment(ObjectId::of_global(global), EVERYTHING);
        }

        let (body, mut addresses) = (self.body(self.request.entry), process.arguments.iter());
        let given = body.parameters().iter().zip(&self.request.parameters).map(|(&parameter, &kind)| {
            if kind != Parameter::Static {
                return Some(Given::Nothing);
            }
            let (ty, size) = (body.ty(parameter), self.types.size(body.ty(parameter))?);
            let cells = view.cells(None, *addresses.next()?, size);
            match self.types.is_aggregate(ty) {
                true => Some(Given::Record(cells.slice(0..size).0)),
                false => cells.read(0, size, ty, self.types).map(Given::Scalar),
            }
        });
        let given: Option<Vec<Given>> = given.collect();
        let (visited, compared) = Default::default();
        self.live = Some(Live { view, stands_alone: process.stands_alone, visited, compared, has_open_arrays: false });
        self.promise_reached_globals();
        given.ok_or_else(|| Diagnostic::error("the static arguments cannot be read"))
    }

    fn promise_live(&mut self, object: ObjectId, cells: Cells) {
        self.statics.initial[object] = cells;
        insert(self.statics.promised.entry(object).or_default(), EVERYTHING);
        // Nothing writes a constant, and a residual that stands alone can have a copy of one that stays within it.
        if !(self.is_read_only(object) && self.live.as_ref().is_some_and(|live| live.stands_alone)) {
            self.lessons.escaped.insert(object);
        }
    }

    /// Makes static the variables that live pointers have led to. Returns whether there were any new ones.
    fn promise_reached_globals(&mut self) -> bool {
        let Some(live) = &mut self.live else { return false };
        let (view, stands_alone, program) = (live.view.clone(), live.stands_alone, self.program);
        let mut unvisited: Vec<GlobalId> = view.reached.take().into_iter().collect();
        let mut variables = Vec::new();
        while let Some(global) = unvisited.pop() {
            if !live.visited.insert(global) {
                continue;
            } else if program.is_read_only(global) && program.globals[global].data.is_some() {
                unvisited.extend(Symbol::Global(global).references(program).into_iter().filter_map(Symbol::global));
            } else if !self.request.dynamic_globals.contains(&global) {
                let address = view.linked.address(Symbol::Global(global));
                variables.extend(address.filter(|&it| view.linked.global_at(it).is_some()).map(|it| (global, it)));
            }
        }
        for &(global, address) in &variables {
            let object = ObjectId::of_global(global);
            self.objects[object].is_untracked = self.objects[object].size > WINDOW_SIZE;
            self.promise_live(object, view.cells(None, address, self.objects[object].size));
            self.statics.rewritten.extend(stands_alone.then_some(global));
        }
        !variables.is_empty()
    }

    /// Learns from what a pass has read and written of the process.
    pub(super) fn check_live(&mut self) -> Result<(), Diagnostic> {
        self.lessons.is_pass_void |= self.promise_reached_globals();
        let Some(live) = &self.live else { return Ok(()) };
        self.compared.extend(live.compared.take());
        let view = live.view.clone();
        let written = view.windows.iter().zip(view.bases.borrow().clone()).flat_map(|(window, base)| {
            self.lessons
                .written
                .get(window)
                .into_iter()
                .flat_map(|it| it.iter())
                .map(move |range| (base, range.clone()))
        });
        let (open, bounded): (Vec<_>, Vec<_>) = written.partition(|(_, range)| range.end >= WINDOW_SIZE);
        if bounded.iter().any(|(base, range)| view.linked.overlaps_variable(base + range.start..base + range.end)) {
            return Err(Diagnostic::error("a variable is written through a static pointer that points past it"));
        }
        // Such a write can reach the next window too.
        if !open.is_empty() && !self.objects[view.windows[0]].is_untracked {
            for &window in &view.windows {
                insert(self.lessons.written.entry(window).or_default(), EVERYTHING);
                self.objects[window].is_untracked = true;
            }
            self.lessons.is_pass_void = true;
            self.lessons.note(Diagnostic::note(
                "the entry may write static data at a place that has no known bounds, so only globals stay static",
            ));
        }
        for (&object, ranges) in &self.lessons.written {
            let (Some(start), size) = (self.real_address(Address::of(object)), self.objects[object].size) else {
                continue;
            };
            ranges.iter().for_each(|range| view.memory.forget(start + range.start..start + range.end.min(size)));
        }
        Ok(())
    }

    pub(super) fn is_live(&self, object: ObjectId) -> bool {
        matches!(self.objects[object].identity, Identity::Live(_))
    }

    /// Whether this points to data that the residual's own process will not have.
    pub(super) fn is_left_behind(&self, pointer: Datum) -> bool {
        self.silent.is_none()
            && self.live.as_ref().is_some_and(|live| live.stands_alone)
            && pointer.address().is_some_and(|address| self.is_live(address.object))
    }

    /// Whether a pointer that the residual loads from live data may point to this object.
    pub(super) fn may_be_live_data(&self, object: ObjectId) -> bool {
        self.live.is_some() && self.objects[object].is_persistent && !self.is_read_only(object)
    }

    pub(super) fn live_home(&mut self, window: u32) -> Value {
        let base = self.live.as_ref().and_then(|live| live.view.base(window));
        self.out.constant(base.unwrap_or(0).into(), TypeId::CHAR_POINTER)
    }

    fn real_address(&self, address: Address) -> Option<u64> {
        let view = &self.live.as_ref()?.view;
        let start = match self.objects[address.object].identity {
            Identity::Live(window) => view.base(window),
            Identity::Global(global) if !self.program.globals[global].is_thread_local => {
                view.linked.address(Symbol::Global(global))
            }
            _ => None,
        };
        start.map(|start| start.wrapping_add_signed(address.offset))
    }

    /// For addresses in different objects, one of which is a window.
    pub(super) fn compare_live(&self, op: CompareOp, left: Address, right: Address) -> Option<bool> {
        let live = self.live.as_ref()?;
        if let (Some(left), Some(right)) = (self.real_address(left), self.real_address(right)) {
            return Some(op.holds(Some(left.cmp(&right))));
        }
        let other = if self.is_live(left.object) { right } else { left };
        if self.objects[other.object].is_persistent {
            live.compared.borrow_mut().insert(other.object);
            return None;
        }
        let is_equality = matches!(op, CompareOp::Equal | CompareOp::NotEqual);
        (is_equality && self.is_apart(other)).then_some(op == CompareOp::NotEqual)
    }

    /// Whether `array`, at `base`, is the last member of a live struct and keeps to its length. No allocation's size
    /// bounds it here, so its type does, unless that is `[]`, `[0]` or `[1]` or some index is seen to pass it.
    pub(super) fn is_closed_live_array(&mut self, body: &Body, array: Value, base: Datum, (index, _): Typed) -> bool {
        let is_live = base.address().is_some_and(|address| self.is_live(address.object));
        let (true, Some(live), &Op::Member { record, field, .. }) = (is_live, &mut self.live, body.op(array)) else {
            return false;
        };
        let member = self.types.fields(record)[field as usize].ty;
        let TypeKind::Array { length: Some(length @ 2..), .. } = *self.types.kind(member) else { return false };
        if !live.has_open_arrays && index.bits().is_some_and(|index| index > length.into()) {
            (live.has_open_arrays, self.lessons.is_pass_void) = (true, true);
        }
        !live.has_open_arrays
    }
}
