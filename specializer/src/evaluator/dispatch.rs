//! Finding the program counters that the analysis missed.
//!
//! A `switch` or an indirect call that stays in the residual, on what is read from static data, is an interpreter's
//! dispatch that was lost. What its address was computed from becomes part of the key in the next pass. If that lies
//! behind a dynamic pointer, as an emulator's state does, the next pass first follows the stores through that pointer.

use cranelift_entity::EntitySet;
use pefacts_ir::flow::reverse_postorder;
use pefacts_ir::{Body, Op, Terminator, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Evaluator;
use super::key::KeyPart;
use crate::cleanup::base_of;
use crate::datum::{Address, Datum};
use crate::memory::{EVERYTHING, Identity, Object, ObjectId};

/// What the values of one residual function stand for.
#[derive(Default)]
pub struct Clues {
    /// Loads from static data at a place that is not known.
    static_loads: EntitySet<Value>,
    /// The block parameters and loads that could have been keys.
    parts: FxHashMap<Value, KeyPart>,
    /// The entry's dynamic pointers to structs, by their position.
    pointers: FxHashMap<Value, u32>,
}

impl Evaluator<'_> {
    fn seeks_keys(&self) -> bool {
        self.strategy.recovers_keys() && !self.is_keyless && !self.statics.promised.is_empty()
    }

    pub(super) fn note_residual_load(&mut self, load: Value, pointer: Datum) {
        match pointer {
            _ if !self.seeks_keys() => {}
            Datum::Inside { object, .. } if self.statics.promised.contains_key(&object) => {
                self.clues.static_loads.insert(load);
            }
            Datum::Address(address) => self.note_lost(load, KeyPart::Cell(address.object, address.offset as u64)),
            _ => {}
        }
    }

    pub(super) fn note_lost(&mut self, value: Value, part: KeyPart) {
        if self.seeks_keys() {
            self.clues.parts.insert(value, part);
        }
    }

    /// Looks over the residual function that has just been made.
    pub(super) fn find_missed_keys(&mut self, clues: &Clues) {
        if clues.static_loads.is_empty() {
            return;
        }
        let body = &self.out.body;
        let (mut unvisited, arguments) = dispatches_and_arguments(body);
        let mut visited = FxHashSet::default();
        let mut has_learned = false;
        // The flag says that a load from static data lies between the value and the dispatch.
        while let Some((value, is_selector)) = unvisited.pop() {
            let part = clues.parts.get(&value).filter(|_| is_selector);
            if !visited.insert((value, is_selector)) || part.is_some_and(|it| self.lessons.dropped_keys.contains(it)) {
                continue;
            }
            has_learned |= part.is_some_and(|&part| self.lessons.found_keys.insert(part));
            match *body.op(value) {
                Op::Load { address, .. } if !is_selector || clues.static_loads.contains(value) => {
                    unvisited.push((address, clues.static_loads.contains(value)))
                }
                Op::Load { address, .. } => {
                    let position = clues.pointers.get(&base_of(body, address));
                    has_learned |= position.is_some_and(|&it| self.lessons.followed_pointers.insert(it));
                }
                Op::Parameter => {
                    unvisited.extend(arguments.get(&value).into_iter().flatten().map(|&it| (it, is_selector)))
                }
                Op::Call(_) | Op::Opaque(_) => {}
                ref op => unvisited.extend(op.operands().map(|operand| (operand, is_selector))),
            }
        }
        self.lessons.is_pass_stale |= has_learned;
        self.lessons.has_new_keys |= has_learned;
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
