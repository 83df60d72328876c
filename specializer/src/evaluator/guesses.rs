//! A program counter that lies behind a pointer which is not known, as in `switch (*frame->ip++)`.
//!
//! The last value that was stored to that member of any struct is kept as a *guess*, which is part of the key. The
//! residual tests it against each load. If the test fails where a turn of the loop starts, as it does after a guest's
//! call, the turn starts again, and the value is recovered like any other saved key. So a wrong guess costs only time.

use std::cmp::Ordering;

use cranelift_entity::SecondaryMap;
use pefacts_ir::flow::LoopNest;
use pefacts_ir::{Block, Body, CompareOp, Edge, Op, Terminator, TypeId, TypeKind, Value};
use rustc_hash::FxHashMap;

use super::Evaluator;
use super::address::with_extent;
use super::frame::{Arrival, Frame};
use super::key::KeyPart;
use crate::Keying;
use crate::datum::{Datum, Extent};
use crate::memory::{Cell, Cells, Content, Identity, Memory, Object, ObjectId};

/// A guess's object holds the value, and at this offset the struct that it was last seen in, or else null.
const OWNER: u64 = 16;
/// Enough for `machine->frames[machine->depth - 1].ip`.
const DEEPEST_ADDRESS: u32 = 10;

/// A struct's type and the index of a field.
pub type Member = (TypeId, u32);

/// What the residual function is sure to find in guessed members.
#[derive(Default)]
pub struct Certainties {
    /// What each store to one has stored.
    stored: FxHashMap<Value, Datum>,
    /// For each block that follows a successful test: the block of the test, the address and the value.
    tested: FxHashMap<Block, (Block, Value, Datum)>,
}

/// For each loop's header, the loads that a turn makes before it has any effect.
pub fn first_loads(body: &Body, nest: &LoopNest, is_merge: impl Fn(Block) -> bool) -> SecondaryMap<Block, Vec<Value>> {
    let mut loads = SecondaryMap::new();
    for (position, &header) in nest.order.iter().enumerate().filter(|&(_, &block)| nest.loops[block].is_some()) {
        let follows = |pair: &&[Block]| !is_merge(pair[1]) && body.successors(pair[0]).any(|next| next == pair[1]);
        let rest = nest.order[position..].windows(2).take_while(follows).map(|pair| pair[1]);
        let instructions = [header].into_iter().chain(rest).flat_map(|block| &body.blocks[block].instructions);
        let harmless = instructions.copied().take_while(|&instruction| !body.op(instruction).has_effect());
        loads[header] = harmless.filter(|&instruction| matches!(body.op(instruction), Op::Load { .. })).collect();
    }
    loads
}

/// Whether two values are written the same way in the source, as far as `depth` operands down.
fn look_alike(body: &Body, left: Value, right: Value, depth: u32) -> bool {
    let [mut shape, mut other] = [left, right].map(|value| body.op(value).clone());
    shape.operands_mut().into_iter().chain(other.operands_mut()).for_each(|operand| *operand = left);
    let mut operands = body.op(left).operands().zip(body.op(right).operands());
    left == right
        || depth == 0
        || shape == other && shape != Op::Parameter && operands.all(|it| look_alike(body, it.0, it.1, depth - 1))
}

impl<'a> Evaluator<'a> {
    /// The member that an address of the source is that of, if it could hold a program counter.
    fn member_at(&self, body: &Body, address: Value) -> Option<Member> {
        let Op::Member { record, field, .. } = *body.op(address) else { return None };
        let is_struct = matches!(*self.types.kind(record), TypeKind::Record(it) if !self.types.record(it).is_union);
        let ty = self.types.fields(record)[field as usize].ty;
        let is_word = self.types.is_pointer(ty) || self.types.is_integer(ty) && self.types.size(ty) <= Some(8);
        (is_struct && is_word).then_some((self.types.canonical(record), field))
    }

    fn member_type(&self, (record, field): Member) -> TypeId {
        self.types.unqualified(self.types.fields(record)[field as usize].ty)
    }

    fn guess_for(&self, member: Member) -> Option<ObjectId> {
        let index = self.lessons.guessed.iter().position(|&it| it == member)?;
        self.objects.find(Identity::Guess(index as u32)).filter(|&object| self.cells(object).is_some())
    }

    /// Of the parts of a key that are to be dropped, the guesses go last: they grow only with the guest's code.
    pub(super) fn spare_guesses(&self, mut parts: Vec<KeyPart>) -> Vec<KeyPart> {
        let is_guess = |part: &KeyPart| matches!(*part, KeyPart::Cell(it, _) if matches!(self.objects[it].identity, Identity::Guess(_)));
        if !parts.iter().all(is_guess) {
            parts.retain(|part| !is_guess(part));
        }
        parts
    }

    /// Returns whether that is news.
    pub(super) fn learn_to_guess(&mut self, member: Member) -> bool {
        if self.lessons.guesses_nothing || self.lessons.guessed.contains(&member) {
            return false;
        }
        let object =
            self.objects.define(Object::new(Identity::Guess(self.lessons.guessed.len() as u32), 2 * OWNER, None));
        self.lessons.guessed.push(member);
        self.lessons.found_keys.insert(KeyPart::Cell(object, 0))
    }

    /// Starts the guesses of a residual function.
    pub(super) fn start_guesses(&mut self) {
        for (index, member) in self.lessons.guessed.clone().into_iter().enumerate() {
            let Some(guess) = self.objects.find(Identity::Guess(index as u32)) else { continue };
            self.memory.create(guess, Cells::of(Cell::pending(2 * OWNER, Content::Undefined)));
            self.make_key_cell(guess, 0, self.member_type(member), Keying::Always);
            self.set_owner(guess, Datum::NULL);
        }
    }

    /// The guest may call any function whose code the static data points to, also by way of dynamic values.
    pub(super) fn save_entry_points(&mut self) {
        for member in self.lessons.guessed.clone() {
            let element = self.types.pointee(self.member_type(member)).map(|it| self.types.canonical(it));
            let is_code = |datum: &Datum| {
                let ty = datum.address().and_then(|address| self.objects[address.object].ty);
                ty.is_some_and(|ty| matches!(*self.types.kind(self.types.canonical(ty)), TypeKind::Array { element: own, .. } if Some(own) == element))
            };
            let cells = self.statics.promised.keys().flat_map(|&object| self.statics.fixed[object].iter());
            let entries = Vec::from_iter(cells.filter_map(|(_, cell)| cell.datum()).filter(is_code));
            let guess = self.guess_for(member);
            guess.into_iter().for_each(|guess| entries.iter().for_each(|&entry| self.save_guess(guess, entry)));
        }
    }

    fn save_guess(&mut self, guess: ObjectId, datum: Datum) {
        if self.can_be_guessed(datum) {
            self.save(with_extent(datum, |_| Extent::WHOLE), KeyPart::Cell(guess, 0));
        }
    }

    /// The end of one object may have the address of the next.
    fn can_be_guessed(&self, datum: Datum) -> bool {
        match datum {
            Datum::Address(address) => self.is_portable(datum) && self.objects[address.object].holds(address.offset, 1),
            _ => matches!(datum, Datum::Bits(_)),
        }
    }

    fn set_owner(&mut self, guess: ObjectId, owner: Datum) {
        let cell = Cell::pending(self.types.target.pointer_size, Content::Scalar(owner, TypeId::VOID_POINTER));
        self.edit_cells(guess, |cells| cells.set(OWNER, cell));
    }

    fn set_guess(&mut self, guess: ObjectId, datum: Datum, ty: TypeId) {
        let datum = match self.can_be_guessed(datum) {
            true => with_extent(datum, |_| Extent::WHOLE),
            false => Datum::Residual(self.peek(datum, ty)),
        };
        let cell = Cell::pending(self.types.size(ty).unwrap_or(0), Content::Scalar(datum, ty));
        self.edit_cells(guess, |cells| cells.set(0, cell));
    }

    /// Forgets the guesses that come after a lost one, as an index into code that is not known would only count on.
    pub(super) fn blur_guesses(&mut self, mut is_lost: bool) {
        for member in self.lessons.guessed.clone() {
            let ty = self.member_type(member);
            let Some((guess, datum)) = self.guess_for(member).and_then(|it| Some((it, self.read(it, 0, ty)?))) else {
                continue;
            };
            if is_lost && datum.is_known() {
                let value = self.peek(datum, ty);
                self.set_guess(guess, Datum::Residual(value), ty);
            }
            is_lost |= matches!(datum, Datum::Residual(_));
        }
    }

    /// Whether this is a guess that would be forgotten as soon as it was recovered, and so be recovered for ever.
    pub(super) fn follows_lost_guess(&self, memory: &Memory, part: KeyPart) -> bool {
        let KeyPart::Cell(object, _) = part else { return false };
        let Identity::Guess(index) = self.objects[object].identity else { return false };
        let held = |earlier| self.cells_in(memory, self.objects.find(Identity::Guess(earlier))?)?.at(0)?.1.datum();
        (0..index).any(|earlier| matches!(held(earlier), Some(Datum::Residual(_))))
    }

    /// The residual's pointer to the struct that `pointer` is a member of. Null if the place is known.
    fn owner_of(&self, pointer: Datum) -> Datum {
        let (Datum::Residual(value) | Datum::Inside { value, .. }) = pointer else { return Datum::NULL };
        Datum::Residual(if let Op::Member { base, .. } = *self.out.body.op(value) { base } else { value })
    }

    /// Notes a store of the source that has just been made. Returns whether its member is guessed.
    pub(super) fn note_member_store(&mut self, frame: &Frame, address: Value, pointer: Datum, datum: Datum) -> bool {
        let Some(member) = self.member_at(frame.body, address).filter(|_| self.seeks_keys()) else { return false };
        let last = self.out.body.blocks[self.out.block].instructions.last().copied();
        let is_guessed = self.update_guess(member, self.owner_of(pointer), datum);
        if is_guessed && pointer.address().is_none() && self.is_portable(datum) {
            self.clues.certainties.stored.extend(last.map(|store| (store, datum)));
        }
        is_guessed
    }

    /// The same for a copy of a whole struct.
    pub(super) fn note_member_copies(&mut self, to: Datum, from: Datum, record: TypeId) {
        for (field, data) in
            self.types.fields(record).iter().enumerate().filter(|_| self.seeks_keys()).collect::<Vec<_>>()
        {
            let place = self.moved(from, data.offset() as i64).and_then(|it| self.locate(it, 0));
            let datum = place.filter(|_| data.bit_width.is_none()).and_then(|it| self.read(it.0, it.1, data.ty));
            if let Some(datum) = datum.filter(|_| self.types.scalar(data.ty).is_some()) {
                self.update_guess((self.types.canonical(record), field as u32), self.owner_of(to), datum);
            }
        }
    }

    fn update_guess(&mut self, member: Member, owner: Datum, datum: Datum) -> bool {
        if datum.address().is_some_and(|address| self.statics.promised.contains_key(&address.object)) {
            self.static_members.insert(member);
        }
        let (Some(guess), ty) = (self.guess_for(member), self.member_type(member)) else { return false };
        if self.read(guess, OWNER, TypeId::VOID_POINTER) != Some(owner) && !self.has_strayed {
            // The guest may come back to where it was, and come again to where it goes.
            self.read(guess, 0, ty).into_iter().chain([datum]).for_each(|it| self.save_guess(guess, it));
        }
        self.set_guess(guess, datum, ty);
        self.set_owner(guess, owner);
        true
    }

    /// Saves the guesses of a path at a loop's header that has moved on to another struct.
    pub(super) fn leave_owners(&mut self, frame: &Frame, header: Block, arrival: Arrival) -> Arrival {
        let values = self.resume(arrival);
        for &load in &frame.shape.first_loads[header] {
            let Some((member, guess)) = self.guessed_load(frame, load) else { continue };
            let is_carried = |owner| values.iter().any(|&it| self.owner_of(it) == owner);
            if self.read(guess, OWNER, TypeId::VOID_POINTER).is_some_and(|it| it != Datum::NULL && !is_carried(it)) {
                self.read(guess, 0, self.member_type(member)).into_iter().for_each(|it| self.save_guess(guess, it));
            }
            self.set_owner(guess, Datum::NULL);
        }
        if frame.shape.first_loads[header].iter().any(|&load| self.guessed_load(frame, load).is_some()) {
            self.blur_guesses(false);
        }
        self.suspend(values)
    }

    fn guessed_load(&self, frame: &Frame, load: Value) -> Option<(Member, ObjectId)> {
        let Op::Load { address, access } = *frame.body.op(load) else { return None };
        let member = self.member_at(frame.body, address).filter(|_| self.is_plain(access))?;
        Some((member, self.guess_for(member)?))
    }

    /// For a load of the source that has stayed in the residual: the paths that go on, with what each has loaded.
    pub(super) fn try_guess(&mut self, frame: &mut Frame<'a>, block: Block, load: Value) -> Option<Vec<Arrival>> {
        let (&Op::Load { address: source, .. }, Datum::Residual(loaded)) = (frame.body.op(load), self.get(frame, load))
        else {
            return None;
        };
        // A cell may hold what an earlier load gave.
        let is_new = self.out.body.blocks[self.out.block].instructions.last() == Some(&loaded);
        let (true, &Op::Load { address, .. }) = (is_new, self.out.body.op(loaded)) else { return None };
        let header = frame.shape.nest.innermost[block].filter(|&it| frame.shape.first_loads[it].contains(&load));
        let pointer = self.get(frame, source);
        let Some((member, guess)) = self.guessed_load(frame, load) else {
            let member = self.member_at(frame.body, source).filter(|_| header.is_some() && !pointer.is_known());
            member.into_iter().for_each(|member| self.note_member_load(loaded, member));
            return None;
        };
        if let Some(datum) = self.certain_contents(address) {
            return Some(vec![self.suspend(vec![datum])]);
        }

        let header = match header.map(|header| self.rank_among_first_loads(frame, header, load)) {
            Some(Ordering::Less) => return None,
            Some(Ordering::Equal) => header,
            Some(Ordering::Greater) | None => None,
        };
        let (ty, owner) = (self.member_type(member), self.owner_of(pointer));
        let expected = self.read(guess, 0, ty).filter(|&it| it != Datum::Undefined)?;
        // The generic copy tests too, so that it finds back to the others.
        let is_worth_it = match header {
            Some(_) => expected.is_known() || self.is_keyless,
            None => expected.is_known() && self.read(guess, OWNER, TypeId::VOID_POINTER) == Some(owner),
        };
        if !is_worth_it {
            return None;
        }
        let (tested, [hit, miss]) = (self.out.block, [self.out.new_block(), self.out.new_block()]);
        let operands = [Datum::Residual(loaded), expected].map(|datum| self.peek(datum, ty));
        let condition = self.out.emit(Op::Compare(CompareOp::Equal, operands[0], operands[1]), TypeId::INT);
        self.out.terminate(Terminator::Branch { condition, edges: [hit, miss].map(Edge::to), expected: Some(true) });

        self.set_owner(guess, owner);
        let result = if expected.is_known() { expected } else { Datum::Residual(loaded) };
        self.clues.certainties.tested.insert(hit, (tested, address, result));
        let mut paths = vec![Arrival { block: hit, memory: self.memory.clone(), values: vec![result] }];
        self.out.block = miss;
        self.set_guess(guess, Datum::Residual(loaded), ty);
        match header {
            Some(header) => self.start_turn_again(frame, header),
            None => paths.insert(0, self.suspend(vec![Datum::Residual(loaded)])),
        }
        Some(paths)
    }

    /// How `load` lies to the one load of its member that may start the turn again. If those of two structs did, each
    /// would undo the other's guess for ever. The dispatch is taken to be on the struct that is read last.
    fn rank_among_first_loads(&self, frame: &Frame, header: Block, load: Value) -> Ordering {
        let member = |load| self.guessed_load(frame, load).map(|(member, _)| member);
        let loads = frame.shape.first_loads[header].iter().copied().filter(|&it| member(it) == member(load));
        let last = loads.clone().next_back().unwrap_or(load);
        let chosen = loads.clone().position(|it| look_alike(frame.body, it, last, DEEPEST_ADDRESS));
        loads.clone().position(|it| it == load).cmp(&chosen)
    }

    fn start_turn_again(&mut self, frame: &mut Frame, header: Block) {
        let values = frame.shape.carried[header].iter().map(|&value| self.get(frame, value)).collect();
        let arrival = self.suspend(values);
        frame.waiting.at.entry(frame.shape.nest.position[header]).or_default().push(arrival);
    }

    /// What the member at this residual address holds, if nothing can have changed it since it was stored or tested.
    fn certain_contents(&self, address: Value) -> Option<Datum> {
        let (body, certainties) = (&self.out.body, &self.clues.certainties);
        let Op::Member { base, record, field } = *body.op(address) else { return None };
        let fields = self.types.fields(record);
        // Whether it is the same member, for a member of the same struct.
        let is_same = |other: Value| match *body.op(other) {
            Op::Member { base: own, record: ty, field: index } if (own, ty) == (base, record) => Some(index == field),
            _ => None,
        };
        let mut block = self.out.block;
        loop {
            for &instruction in body.blocks[block].instructions.iter().rev().filter(|&&it| body.op(it).has_effect()) {
                let Op::Store { address, value, access } = *body.op(instruction) else { return None };
                let Op::Member { field: index, .. } = *body.op(address) else { return None };
                let start = fields.get(index as usize)?.offset();
                let overlaps = start < fields[field as usize].offset() + self.types.size(fields[field as usize].ty)?
                    && fields[field as usize].offset() < start + self.types.size(body.ty(value))?;
                if !self.is_plain(access) || access.bit_field.is_some() || overlaps && index != field {
                    return None;
                } else if is_same(address)? {
                    return certainties.stored.get(&instruction).copied();
                }
            }
            let &(earlier, tested, datum) = certainties.tested.get(&block)?;
            if is_same(tested) == Some(true) {
                return Some(datum);
            }
            block = earlier;
        }
    }
}
