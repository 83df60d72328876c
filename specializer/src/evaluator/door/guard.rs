//! Testing at run time that the arguments are the static values.
//!
//! The specialized code reads its own copy of static data, so a caller's data is compared by its contents. Numbers come
//! first, and data is read in order up to the first difference, so that a shorter string or array is not overrun.

use std::collections::{BTreeMap, VecDeque};

use pefacts_ir::{
    Access, BinaryOp, Block, CompareOp, Diagnostic, Edge, GlobalKind, Linkage, Op, SlotData, Terminator, TypeId, Value,
};

use crate::datum::{Address, Datum};
use crate::evaluator::Evaluator;
use crate::evaluator::setup::Given;
use crate::memory::{Cell, Content, Identity, ObjectId};
use crate::residual::byte_offset;

const ANY_ACCESS: Access =
    Access { is_volatile: false, is_atomic: false, is_unaligned: false, may_alias: true, bit_field: None };

struct Guard {
    fallback: Block,
    /// The caller's pointers that are still to be followed, each with the address that it should stand for.
    pointers: VecDeque<(Value, Address)>,
    /// Where the caller's counterpart of each object starts.
    starts: BTreeMap<ObjectId, Value>,
}

impl Evaluator<'_> {
    pub(super) fn guard(
        &mut self,
        given: &[Given],
        received: &[Option<Value>],
        fallback: Block,
    ) -> Result<(), Diagnostic> {
        let mut guard = Guard { fallback, pointers: VecDeque::new(), starts: BTreeMap::new() };
        for (given, &argument) in given.iter().zip(received.iter().flatten()) {
            let ty = self.out.body.ty(argument);
            match *given {
                Given::Nothing => {}
                Given::Scalar(datum) if self.types.scalar(ty).is_some_and(|it| !it.is_float()) => {
                    self.require_datum(&mut guard, argument, datum);
                }
                // By its bits, which tell the zeros apart and find a NaN equal to itself.
                Given::Scalar(datum) => {
                    let bits = self.types.scalar(ty).map_or(0, |scalar| scalar.bits());
                    let cell = Cell::stored((bits / 8).into(), Content::Scalar(datum, ty));
                    let start = self.spill(argument);
                    self.require_cells(&mut guard, start, vec![(0, cell)]);
                }
                Given::Record(ref cells) => {
                    let start = self.spill(argument);
                    self.require_cells(&mut guard, start, cells.clone());
                }
                Given::Pointee(object) => {
                    self.require_constant(CompareOp::NotEqual, argument, 0, fallback);
                    self.require_fixed_cells(&mut guard, argument, object);
                }
            }
        }
        for object in self.statics.assigned.keys().copied().collect::<Vec<_>>() {
            let start = self.peek(Datum::Address(Address::of(object)), TypeId::VOID_POINTER);
            guard.starts.insert(object, start);
            self.require_fixed_cells(&mut guard, start, object);
        }

        // A pointer into the middle of an object has to wait until the object's start is found.
        while let Some(next) = guard
            .pointers
            .iter()
            .position(|(_, it)| it.offset == 0 || guard.starts.contains_key(&it.object))
            .or((!guard.pointers.is_empty()).then_some(0))
        {
            let (pointer, address) = guard.pointers.remove(next).expect("the position is in the queue");
            self.follow(&mut guard, pointer, address)?;
        }
        self.require_apart(&guard, given, received);
        for (left, right) in std::mem::take(&mut self.told_apart) {
            if let Some((&left, &right)) = guard.starts.get(&left).zip(guard.starts.get(&right)) {
                self.require(CompareOp::NotEqual, left, right, fallback);
            }
        }
        Ok(())
    }

    /// The specialized code would not see a store to the static data through a dynamic argument.
    fn require_apart(&mut self, guard: &Guard, given: &[Given], received: &[Option<Value>]) {
        let (types, word) = (self.types, self.types.size_type());
        for (given, &argument) in given.iter().zip(received.iter().flatten()) {
            let pointee = types.pointee(self.out.body.ty(argument)).filter(|&it| types.signature(it).is_none());
            if !matches!(given, Given::Nothing) || pointee.is_none_or(|it| types.qualifiers(it).is_const) {
                continue;
            }
            for (&object, &start) in
                guard.starts.iter().filter(|(it, _)| self.statics.promised.contains_key(it)).collect::<Vec<_>>()
            {
                let [argument, start] = [argument, start].map(|pointer| self.convert_residual(pointer, word));
                let distance = self.out.emit(Op::Binary(BinaryOp::Subtract, argument, start), word);
                self.require_constant(
                    CompareOp::GreaterOrEqual,
                    distance,
                    self.objects[object].size.into(),
                    guard.fallback,
                );
            }
        }
    }

    fn spill(&mut self, value: Value) -> Value {
        let ty = self.out.body.ty(value);
        let slot = self.out.body.slots.push(SlotData::temporary(ty));
        let address = self.out.emit(Op::SlotAddress(slot), self.types.pointer_to(ty));
        self.out.emit(Op::Store { address, value, access: Access::default() }, TypeId::VOID);
        address
    }

    fn require_datum(&mut self, guard: &mut Guard, value: Value, datum: Datum) {
        match datum {
            Datum::Address(address) => {
                guard.pointers.push_back((self.convert_residual(value, TypeId::VOID_POINTER), address))
            }
            Datum::Undefined => {}
            _ => {
                let expected = self.peek(datum, self.out.body.ty(value));
                self.require(CompareOp::Equal, value, expected, guard.fallback);
            }
        }
    }

    fn follow(&mut self, guard: &mut Guard, pointer: Value, address: Address) -> Result<(), Diagnostic> {
        let object = address.object;
        let is_new = !guard.starts.contains_key(&object);
        if is_new && address.offset == 0 && self.is_replaceable(object) {
            self.require_constant(CompareOp::NotEqual, pointer, 0, guard.fallback);
            guard.starts.insert(object, pointer);
            let is_plain_table = self.statics.fixed[object].iter().all(|(_, cell)| cell.is_divisible());
            if is_plain_table && self.is_read_only(object) && self.has_address_for_callers(object) {
                // Most callers pass the very table, which need not be read then.
                let (own, same) = (self.peek(Datum::Address(address), TypeId::VOID_POINTER), self.out.new_block());
                self.require(CompareOp::NotEqual, pointer, own, same);
                self.require_fixed_cells(guard, pointer, object);
                self.out.jump(same, Vec::new());
                self.out.block = same;
                return Ok(());
            }
        } else {
            if is_new && !self.has_address_for_callers(object) {
                let entry = self.program.functions[self.request.entry].symbol.span;
                let span = Some(self.objects[object].span).filter(|span| !span.is_none());
                return Err(Diagnostic::error("`--guard` cannot put other data in the place of this static data")
                    .at(span.unwrap_or(entry))
                    .help("the entry writes it, hands out its address, or starts in its middle; make it a global"));
            }
            let own = is_new.then(|| self.peek(Datum::Address(Address::of(object)), TypeId::VOID_POINTER));
            let start = *guard.starts.entry(object).or_insert(own.unwrap_or(pointer));
            let expected = byte_offset(self.types, &mut self.out, start, address.offset);
            self.require(CompareOp::Equal, pointer, expected, guard.fallback);
            if !is_new || self.is_read_only(object) {
                // What it points to may still be writable.
                let cells = self.statics.fixed[object].iter().filter(|(_, cell)| is_new && !cell.is_divisible());
                let cells = cells.map(|(offset, cell)| (offset, cell.clone())).collect();
                self.require_cells(guard, start, cells);
                return Ok(());
            }
        }
        self.require_fixed_cells(guard, guard.starts[&object], object);
        Ok(())
    }

    /// Whether the specialized code does the same with its own copy as with any other of the same contents.
    fn is_replaceable(&self, object: ObjectId) -> bool {
        (self.is_read_only(object) || self.is_never_written(object)) && !self.is_identified(object)
    }

    fn has_address_for_callers(&self, object: ObjectId) -> bool {
        let Identity::Global(global) = self.objects[object].identity else { return false };
        let global = &self.program.globals[global];
        global.kind == GlobalKind::Variable
            && (self.request.is_whole_program || global.symbol.linkage != Linkage::Internal)
    }

    fn require_fixed_cells(&mut self, guard: &mut Guard, start: Value, object: ObjectId) {
        let cells = self.statics.fixed[object].iter().map(|(offset, cell)| (offset, cell.clone())).collect();
        self.require_cells(guard, start, cells);
    }

    fn require_cells(&mut self, guard: &mut Guard, start: Value, mut cells: Vec<(u64, Cell)>) {
        cells.retain(|(_, cell)| cell.content != Content::Undefined);
        let runs = cells.chunk_by(|(offset, cell), (next, other)| {
            offset + cell.size == *next && cell.is_divisible() && other.is_divisible()
        });
        for run in runs {
            let (offset, first) = &run[0];
            let address = byte_offset(self.types, &mut self.out, start, *offset as i64);
            match first.content {
                Content::Scalar(datum, ty) if !first.is_divisible() || run.len() == 1 && self.types.is_integer(ty) => {
                    let value = self.out.emit(Op::Load { address, access: ANY_ACCESS }, ty);
                    self.require_datum(guard, value, datum);
                }
                _ => {
                    let mut bytes = Vec::new();
                    run.iter().for_each(|(_, cell)| _ = cell.append_bytes(0..cell.size, &mut bytes));
                    self.require_bytes(address, &bytes, guard.fallback);
                }
            }
        }
    }

    /// `memcmp` would be free to read past the first difference.
    fn require_bytes(&mut self, address: Value, bytes: &[u8], fallback: Block) {
        let size_type = self.types.size_type();
        let is_string = memchr::memchr(0, bytes) == Some(bytes.len() - 1);
        let pair =
            [self.read_only(address, TypeId::CHAR), self.literal(&bytes[..bytes.len() - usize::from(is_string)])];
        if is_string {
            let order = self.call_library("strcmp", TypeId::INT, pair.to_vec());
            return self.require_constant(CompareOp::Equal, order, 0, fallback);
        }
        let (header, done) = (self.out.new_block(), self.out.new_block());
        let index = self.out.parameter(header, size_type);
        let [zero, one, count] = [0, 1, bytes.len()].map(|number| self.out.constant(number as u128, size_type));
        self.out.jump(header, vec![zero]);
        self.out.block = header;
        let [given, expected] = pair.map(|base| {
            let address = self.out.emit(Op::Offset { base, element: TypeId::CHAR, index }, self.out.body.ty(base));
            let byte = self.out.emit(Op::Load { address, access: Access::default() }, TypeId::CHAR);
            self.convert_residual(byte, TypeId::INT)
        });
        self.require(CompareOp::Equal, given, expected, fallback);
        let next = self.out.emit(Op::Binary(BinaryOp::Add, index, one), size_type);
        let condition = self.out.emit(Op::Compare(CompareOp::Less, next, count), TypeId::INT);
        let edges = [Edge { target: header, arguments: vec![next] }, Edge::to(done)];
        self.out.terminate(Terminator::Branch { condition, edges, expected: None });
        self.out.block = done;
    }
}
