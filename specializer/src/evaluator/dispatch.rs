//! Finding the program counters that the analysis missed.
//!
//! A `switch` or an indirect call that stays in the residual, on what is read from static data, is an interpreter's
//! dispatch that was lost. What its address was computed from becomes part of the key in the next pass. If that lies
//! behind a dynamic pointer, as an emulator's state does, the next pass first follows the stores through that pointer.

use pefacts_ir::flow::reverse_postorder;
use pefacts_ir::{Body, Op, Terminator, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Evaluator;
use super::call::Invocation;
use super::guesses::{Certainties, Member};
use super::key::KeyPart;
use crate::cleanup::base_of;
use crate::datum::{Address, Datum};
use crate::memory::{Content, EVERYTHING, Identity, Object, ObjectId};

/// What the values of one residual function stand for.
#[derive(Default)]
pub struct Clues {
    /// Loads of static data from a place that is not known, with its address.
    static_loads: FxHashMap<Value, Value>,
    /// The objects that were last copied from such a place.
    copies: FxHashMap<ObjectId, Value>,
    /// The block parameters and loads that could have been keys.
    parts: FxHashMap<Value, KeyPart>,
    /// The entry's dynamic pointers to structs, by their position.
    pointers: FxHashMap<Value, u32>,
    /// The loads of members with which a turn of a loop starts.
    member_loads: FxHashMap<Value, Member>,
    pub certainties: Certainties,
}

impl Evaluator<'_> {
    pub(super) fn seeks_keys(&self) -> bool {
        self.strategy.recovers_keys() && !self.is_keyless && !self.statics.promised.is_empty()
    }

    pub(super) fn note_residual_load(&mut self, load: Value, pointer: Datum) {
        if let Some(address) = self.place_in_static_data(pointer) {
            self.clues.static_loads.insert(load, address);
        } else if let Datum::Address(address) = pointer {
            self.note_lost(load, KeyPart::Cell(address.object, address.offset as u64));
        }
    }

    /// The residual copies a struct, as in `instruction = code[pc]`.
    pub(super) fn note_residual_copy(&mut self, to: Datum, from: Datum) {
        let loaded = if let Datum::Residual(record) = from { self.clues.static_loads.get(&record) } else { None };
        if let Some((to, address)) = to.address().zip(loaded.copied().or(self.place_in_static_data(from))) {
            self.clues.copies.insert(to.object, address);
        }
    }

    /// The residual's address of what `pointer` gives of static data: the user's, or what the entry has made of that.
    fn place_in_static_data(&self, pointer: Datum) -> Option<Value> {
        match pointer {
            _ if !self.seeks_keys() => None,
            Datum::Address(address) => self.clues.copies.get(&address.object).copied(),
            Datum::Inside { value, object, extent } => {
                let first = self.cells(object)?.at(extent.start.into()).map(|(_, cell)| &cell.content);
                let is_built = match first {
                    _ if self.objects[object].is_persistent && !self.memory.objects.contains_key(&object) => false,
                    Some(Content::Scalar(datum, _)) => datum.is_known(),
                    content => matches!(content, Some(Content::Bytes { .. })),
                };
                (is_built || self.statics.promised.contains_key(&object)).then_some(value)
            }
            _ => None,
        }
    }

    pub(super) fn note_lost(&mut self, value: Value, part: KeyPart) {
        if self.seeks_keys() {
            self.clues.parts.insert(value, part);
        }
    }

    pub(super) fn note_member_load(&mut self, load: Value, member: Member) {
        if self.seeks_keys() {
            self.clues.member_loads.insert(load, member);
        }
    }

    /// Looks over the residual function that has just been made.
    pub(super) fn find_missed_keys(&mut self, clues: &Clues) {
        if clues.static_loads.is_empty() && clues.member_loads.is_empty() {
            return;
        }
        let body = &self.out.body;
        let (mut unvisited, arguments) = dispatches_and_arguments(body);
        let mut visited = FxHashSet::default();
        let (mut has_learned, mut members) = (false, Vec::new());
        // The flag says that a load from static data lies between the value and the dispatch.
        while let Some((value, is_selector)) = unvisited.pop() {
            let part = clues.parts.get(&value).filter(|_| is_selector);
            if !visited.insert((value, is_selector)) || part.is_some_and(|it| self.lessons.dropped_keys.contains(it)) {
                continue;
            }
            has_learned |= part.is_some_and(|&part| self.lessons.found_keys.insert(part));
            match *body.op(value) {
                _ if let Some(&address) = clues.static_loads.get(&value) => unvisited.push((address, true)),
                Op::Load { address, .. } if !is_selector => {
                    members.extend(clues.member_loads.get(&value).filter(|it| self.static_members.contains(it)));
                    unvisited.push((address, false));
                }
                Op::Load { address, .. } => {
                    let position = clues.pointers.get(&base_of(body, address));
                    has_learned |= position.is_some_and(|&it| self.lessons.followed_pointers.insert(it));
                    members.extend(clues.member_loads.get(&value).filter(|_| position.is_none()));
                }
                Op::Parameter => {
                    unvisited.extend(arguments.get(&value).into_iter().flatten().map(|&it| (it, is_selector)))
                }
                Op::Call(_) | Op::Opaque(_) => {}
                ref op => unvisited.extend(op.operands().map(|operand| (operand, is_selector))),
            }
        }
        for member in members {
            has_learned |= self.learn_to_guess(member);
        }
        self.lessons.is_pass_stale |= has_learned;
        self.lessons.has_new_keys |= has_learned;
    }

    /// A recursion through a linked structure that the entry has built is keyed on its place in that. If this call is
    /// the first to show one, the pass is given up.
    pub(super) fn find_walked_structures(&mut self, call: &Invocation) -> bool {
        let body = self.body(call.callee);
        let earlier = self.stack.iter().filter(|activation| activation.function == call.callee);
        let walks = |&(position, part): &(usize, KeyPart)| {
            let mut places = earlier.clone().filter_map(|activation| activation.arguments[position].address());
            let is_new = call.key.iter().all(|it| it.0 != part) && !self.lessons.found_keys.contains(&part);
            is_new && self.may_key_on(part) && places.any(|place| self.is_steady_link(call, place.object))
        };
        let parts = body.parameters().iter().map(|&parameter| KeyPart::of(call.callee, body, parameter));
        let found: Vec<KeyPart> =
            parts.enumerate().filter(|it| self.seeks_keys() && walks(it)).map(|it| it.1).collect();
        if !found.is_empty() {
            self.lessons.found_keys.extend(&found);
            self.lessons.has_new_keys = true;
            self.abandon();
        }
        !found.is_empty()
    }

    /// What the entry's dynamic parameter at this position holds.
    pub(super) fn dynamic_argument(&mut self, position: u32, value: Value) -> Datum {
        let pointee = self.types.pointee(self.out.body.ty(value)).filter(|&it| !self.types.fields(it).is_empty());
        let Some((ty, size)) = pointee.and_then(|ty| Some((ty, self.types.size(ty)?))) else {
            return Datum::Residual(value);
        };
        if !self.lessons.followed_pointers.contains(&position) {
            self.clues.pointers.insert(value, position);
            return Datum::Residual(value);
        }
        let object = Object::new(Identity::Pointee(position), size, Some(self.types.unqualified(ty)));
        let object = self.objects.define(Object { home: Some(value), may_be_null: true, ..object });
        self.memory.create(object, Default::default());
        self.memory.escape(object);
        Datum::Address(Address::of(object))
    }

    /// Whether it is what a dynamic pointer points to, of which the last stores are remembered.
    pub(super) fn is_followed(&self, object: ObjectId) -> bool {
        matches!(self.objects[object].identity, Identity::Pointee(it) if self.lessons.followed_pointers.contains(&it))
    }

    /// A store to `object` may be one to what a followed pointer points to.
    pub(super) fn forget_followed_aliases(&mut self, object: ObjectId) {
        if self.lessons.followed_pointers.is_empty() || !self.objects[object].is_persistent {
            return;
        }
        let followed = self.lessons.followed_pointers.iter().filter_map(|&it| self.objects.find(Identity::Pointee(it)));
        for other in followed.filter(|_| !self.defers_stores(&self.memory, object)).collect::<Vec<_>>() {
            self.edit_cells(other, |cells| cells.remove(EVERYTHING));
        }
    }
}

type Arguments = FxHashMap<Value, Vec<Value>>;

/// The values that pick a case or a callee, and what is passed for each block parameter.
fn dispatches_and_arguments(body: &Body) -> (Vec<(Value, bool)>, Arguments) {
    let (mut dispatches, mut arguments) = (Vec::new(), Arguments::default());
    for block in reverse_postorder(body).into_iter().map(|block| &body.blocks[block]) {
        if let Terminator::Switch { value, .. } = block.terminator {
            dispatches.push((value, false));
        }
        dispatches.extend(block.instructions.iter().filter_map(|&instruction| match body.op(instruction) {
            Op::Call(call) => Some((call.callee, false)),
            _ => None,
        }));
        for edge in block.terminator.edges() {
            for (&parameter, &argument) in body.blocks[edge.target].parameters.iter().zip(&edge.arguments) {
                arguments.entry(parameter).or_default().push(argument);
            }
        }
    }
    (dispatches, arguments)
}
