//! Keys that dynamic code chose: a program counter that is loaded back from a stack, or a bit that picks a branch of a
//! static tree. Each becomes a test, with one path for each value.

use std::collections::BTreeSet;

use pefacts_ir::{BinaryOp, Block, Case, Edge, Op, Terminator, TypeId, UnaryOp, Value};

use super::Evaluator;
use super::frame::{Arrival, Frame};
use super::key::{Key, KeyPart};
use crate::Keying;
use crate::datum::{Address, Datum};

/// How many steps may lie between a key and the value that is stored, as in `stack[top++] = pc + 2`.
const LONGEST_DERIVATION: usize = 4;

/// A known value that was stored, and the part of the key that it was computed from, if that can be seen.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Saved {
    datum: Datum,
    part: Option<KeyPart>,
}

/// The paths at a loop's header on which a part of the key is not known. They wait until all its values are found.
pub struct Recovery {
    pub start: Arrival,
    pub place: u64,
    part: KeyPart,
    /// A value that the part has on another path.
    example: Datum,
    ty: TypeId,
    unknown: Datum,
    cases: Vec<(Datum, Block)>,
}

impl Saved {
    fn fits(&self, part: KeyPart, example: Datum) -> bool {
        match (self.datum, example) {
            (Datum::Address(own), Datum::Address(other)) => {
                self.part.map_or(own.object == other.object, |it| it == part)
            }
            (Datum::Bits(_), Datum::Bits(_)) => self.part == Some(part),
            _ => false,
        }
    }
}

impl<'a> Evaluator<'a> {
    /// Notes that the source stores `value` at `pointer`. To update the key itself is not to save it.
    pub(super) fn note_saved(&mut self, frame: &Frame, store: Value, pointer: Datum, value: Value, datum: Datum) {
        if self.silent.is_some() || !self.strategy.recovers_keys() {
            return;
        }
        let key_cell = self.locate(pointer, 0).filter(|_| self.store_keying(frame, store, pointer) != Keying::Never);
        match datum {
            // Any store through another pointer makes it unknown.
            _ if let Some((object, offset)) =
                key_cell.filter(|it| self.is_followed(it.0) && self.is_portable(datum)) =>
            {
                self.saved.insert(Saved { datum, part: Some(KeyPart::Cell(object, offset)) });
            }
            Datum::Address(_) if key_cell.is_none() => self.note_saved_address(datum),
            Datum::Bits(_) => {
                let own = key_cell.map(|(object, offset)| KeyPart::Cell(object, offset));
                let part = self.key_behind(frame, value).filter(|&part| Some(part) != own);
                self.saved.extend(part.map(|part| Saved { datum, part: Some(part) }));
            }
            _ => {}
        }
    }

    /// Notes that the source copies a struct, such as the frame of a guest's call.
    pub(super) fn note_saved_record(&mut self, to: Datum, from: Datum, ty: TypeId) {
        if self.silent.is_none() && self.strategy.recovers_keys() && !to.is_known() {
            let (cells, _) = self.known_cells(from, self.types.size(ty).unwrap_or(0));
            cells.iter().filter_map(|(_, cell)| cell.datum()).for_each(|datum| self.note_saved_address(datum));
        }
    }

    pub(super) fn save(&mut self, datum: Datum, part: KeyPart) {
        self.saved.insert(Saved { datum, part: Some(part) });
    }

    fn note_saved_address(&mut self, datum: Datum) {
        if datum.address().is_some_and(|address| self.objects[address.object].is_persistent) {
            self.saved.insert(Saved { datum, part: None });
        }
    }

    /// The part of the key that `value` is a fixed distance from.
    fn key_behind(&self, frame: &Frame, value: Value) -> Option<KeyPart> {
        let body = frame.body;
        let operand = |&value: &Value| match *body.op(value) {
            Op::Move(operand) | Op::Convert(operand) | Op::Binary(BinaryOp::Add | BinaryOp::Subtract, operand, _) => {
                Some(operand)
            }
            _ => None,
        };
        let mut keys = std::iter::successors(Some(value), operand)
            .take(LONGEST_DERIVATION)
            .filter(|&it| frame.plan.keys[it] == Keying::Always || matches!(body.op(it), Op::Load { .. }));
        keys.find_map(|value| match *body.op(value) {
            Op::Load { address, .. }
                if body.values[value].variable.is_none() || frame.plan.keys[value] != Keying::Always =>
            {
                let cell =
                    self.locate(self.get(frame, address), 0).filter(|cell| self.memory.key_cells.contains_key(cell));
                cell.map(|(object, offset)| KeyPart::Cell(object, offset))
            }
            _ => body.values[value].variable.map(|variable| KeyPart::Variable(frame.function, variable)),
        })
    }

    /// Loads the cells of the `first` key that `start` has forgotten, where they lie behind a followed pointer.
    pub(super) fn reload_lost_cells(&mut self, first: &Key, start: Arrival) -> Arrival {
        let values = self.resume(start);
        for &(part, _) in first {
            if let KeyPart::Cell(object, offset) = part
                && let Some(&(ty, _)) = self.memory.key_cells.get(&(object, offset))
                && self.is_followed(object)
                && self.read(object, offset, ty).is_none()
            {
                let (address, ty, access) = self.place(object, offset, ty);
                let load = self.out.emit(Op::Load { address, access }, ty);
                self.refine_cell(object, offset, Datum::Residual(load), ty);
            }
        }
        self.suspend(values)
    }

    /// What can be done for `start`, if it has lost a part of the `first` key whose values were stored before.
    pub(super) fn recovery(&self, frame: &Frame, header: Block, first: &Key, start: &Arrival) -> Option<Recovery> {
        first.iter().find_map(|&(part, example)| {
            let (unknown, ty) = match part {
                KeyPart::Cell(object, offset) => {
                    let &(ty, _) = start.memory.key_cells.get(&(object, offset)).filter(|it| it.1 == Keying::Always)?;
                    (self.cells_in(&start.memory, object)?.read(offset, self.types.size(ty)?, ty, self.types)?, ty)
                }
                _ => {
                    let (index, value) = position_of(frame, header, part)?;
                    (frame.plan.keys[value] == Keying::Always).then(|| (start.values[index], frame.body.ty(value)))?
                }
            };
            let is_lost = matches!(unknown, Datum::Residual(_) | Datum::Inside { .. })
                && self.may_key_on(part)
                && !self.follows_lost_guess(&start.memory, part)
                && !(example == Datum::NULL && self.types.is_pointer(ty));
            let place = frame.place;
            (is_lost && self.saved.iter().any(|saved| saved.fits(part, example))).then(|| Recovery {
                start: start.clone(),
                place,
                part,
                example,
                ty,
                unknown,
                cases: Vec::new(),
            })
        })
    }

    /// Sends a path to the header for each value that has been stored since the last time. Returns whether there are any.
    pub(super) fn extend_recovery(&mut self, frame: &mut Frame, header: Block, recovery: &mut Recovery) -> bool {
        // Without their key, the paths would come back to the `switch` for ever.
        if !self.may_key_on(recovery.part) {
            return false;
        }
        let fitting = self.saved.iter().filter(|saved| saved.fits(recovery.part, recovery.example));
        let mut values: BTreeSet<Datum> = fitting.map(|saved| like(saved.datum, recovery.example)).collect();
        recovery.cases.iter().for_each(|(datum, _)| _ = values.remove(datum));
        for &datum in &values {
            let block = self.out.new_block();
            recovery.cases.push((datum, block));
            let mut values = self.resume(Arrival { block, ..recovery.start.clone() });
            match recovery.part {
                KeyPart::Cell(object, offset) => self.refine_cell(object, offset, datum, recovery.ty),
                part => position_of(frame, header, part).into_iter().for_each(|(index, _)| values[index] = datum),
            }
            let arrival = self.suspend(values);
            frame.waiting.at.entry(frame.shape.nest.position[header]).or_default().push(arrival);
        }
        !values.is_empty()
    }

    /// Makes a `switch` over the values for each object that they point into, and returns the path on which it is none.
    pub(super) fn finish_recovery(&mut self, recovery: Recovery) -> Arrival {
        let Recovery { start, ty, unknown, mut cases, .. } = recovery;
        let object = |(datum, _): &(Datum, Block)| datum.address().map(|address| address.object);
        cases.sort_by_key(object);
        self.out.block = start.block;
        for cases in cases.chunk_by(|case, next| object(case) == object(next)) {
            self.out.block = self.switch_over(unknown, ty, cases);
        }
        Arrival { block: self.out.block, ..start }
    }

    /// Returns the default's block.
    fn switch_over(&mut self, unknown: Datum, ty: TypeId, cases: &[(Datum, Block)]) -> Block {
        let ty = if self.types.is_pointer(ty) { self.types.size_type() } else { ty };
        let mut value = self.peek(unknown, ty);
        if let Datum::Address(address) = cases[0].0 {
            let base = self.peek(Datum::Address(Address::of(address.object)), ty);
            value = self.out.emit(Op::Binary(BinaryOp::Subtract, value, base), ty);
        }
        let value = self.convert_residual(value, self.types.promoted(ty));
        let (narrow, wide) = (self.types.scalar(ty), self.types.scalar(self.types.promoted(ty)));
        let number = |datum: Datum| {
            let bits = datum.address().map_or(datum.bits(), |address| Some(address.offset as u128))?;
            Some(wide?.truncate(narrow?.extend(narrow?.truncate(bits)) as u128))
        };
        let (default, mut seen) = (self.out.new_block(), BTreeSet::new());
        let edges = std::iter::once(default).chain(cases.iter().map(|&(_, block)| block)).map(Edge::to).collect();
        let cases = cases.iter().zip(1..).filter_map(|(&(datum, _), edge)| {
            number(datum).filter(|&it| seen.insert(it)).map(|it| Case { low: it, high: it, edge })
        });
        let cases = cases.collect();
        self.out.terminate(Terminator::Switch { value, cases, edges });
        self.dynamic_branches += 1;
        default
    }

    /// Splits the current path on a value that is 0 or 1, and returns the two.
    pub(super) fn split_on_bit(&mut self, frame: &Frame, value: Value) -> Option<Vec<Arrival>> {
        let Datum::Residual(bit) = self.get(frame, value) else { return None };
        let is_one = |operand| self.get(frame, operand) == Datum::Bits(1);
        let is_bit = match *frame.body.op(value) {
            Op::Compare(..) | Op::Unary(UnaryOp::Not, _) => true,
            Op::Binary(BinaryOp::And, left, right) => is_one(left) || is_one(right),
            _ => false,
        };
        let part = KeyPart::of(frame.function, frame.body, value);
        if !is_bit || !self.types.is_integer(frame.body.ty(value)) || !self.may_key_on(part) || self.splits_left == 0 {
            return None;
        }
        self.splits_left -= 1;
        let blocks = [self.out.new_block(), self.out.new_block()];
        self.out.terminate(Terminator::Branch { condition: bit, edges: blocks.map(Edge::to), expected: None });
        self.dynamic_branches += 1;
        let path = |(block, bits)| Arrival { block, memory: self.memory.clone(), values: vec![Datum::Bits(bits)] };
        Some(blocks.into_iter().zip([1, 0]).map(path).collect())
    }
}

/// An address with the extent that the key's own have, so that equal addresses are equal keys.
fn like(datum: Datum, example: Datum) -> Datum {
    datum
        .address()
        .zip(example.address())
        .filter(|(own, other)| own.object == other.object)
        .map_or(datum, |(own, other)| Datum::Address(other.plus(own.offset - other.offset)))
}

/// Which of a header's parameters the part is.
fn position_of(frame: &Frame, header: Block, part: KeyPart) -> Option<(usize, Value)> {
    let parameters = frame.body.blocks[header].parameters.iter().copied().enumerate();
    parameters.into_iter().find(|&(_, value)| KeyPart::of(frame.function, frame.body, value) == part)
}
