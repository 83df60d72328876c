//! Loads, stores, copies and fills.

use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData, types};
use cranelift_frontend::Variable;
use pefacts_image::Class;
use pefacts_ir::{Access, BitField, TypeId, Value};

use super::lowering::{Frame, Held, Lowering, WORD, machine_type};

/// A base address and a displacement.
pub type Place = (ir::Value, i64);

/// Longer copies and fills are the C library's.
const LONGEST_EXPANDED: u64 = 128;

pub fn flags() -> MemFlagsData {
    MemFlagsData::new().with_notrap()
}

/// The offsets and types of the widest accesses that cover `size` bytes, each at most `widest` bytes.
pub fn pieces(size: u64, widest: u64) -> impl Iterator<Item = (i64, ir::Type)> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let width = 1 << (size - offset).min(widest).checked_ilog2()?;
        offset += width;
        Some(((offset - width) as i64, ir::Type::int(8 * width as u16).filter(|_| width < 16).unwrap_or(types::I8X16)))
    })
}

impl Lowering<'_, '_> {
    fn near(&mut self, (base, offset): Place) -> (ir::Value, i32) {
        // Cranelift adds to the displacement when it splits an access.
        match i32::try_from(offset).ok().filter(|offset| offset.unsigned_abs() < 1 << 30) {
            Some(offset) => (base, offset),
            None => (self.displace(base, offset), 0),
        }
    }

    /// The variable that stands for a place in a promoted slot.
    fn cell(&self, (base, offset): Place) -> Option<(ir::Type, Variable)> {
        self.promoted.get(&base)?.iter().find(|cell| cell.0 == offset).map(|&(_, ty, variable)| (ty, variable))
    }

    /// How to access the `size` bytes at each of these places.
    fn split(&self, places: &[Place], size: u64) -> Vec<(i64, ir::Type)> {
        match places.iter().find_map(|(base, start)| Some((self.promoted.get(base)?, start))) {
            Some((cells, start)) => cells
                .iter()
                .map(|&(offset, ty, _)| (offset - start, ty))
                .filter(|cell| (0..size as i64).contains(&cell.0))
                .collect(),
            None => pieces(size, 16).collect(),
        }
    }

    pub fn load(&mut self, place: Place, ty: ir::Type) -> ir::Value {
        if let Some((_, variable)) = self.cell(place) {
            let value = self.builder.use_var(variable);
            return self.reinterpret(value, ty);
        }
        let (base, offset) = self.near(place);
        self.builder.ins().load(ty, flags(), base, offset)
    }

    pub fn store(&mut self, place: Place, value: ir::Value) {
        if let Some((ty, variable)) = self.cell(place) {
            let value = self.reinterpret(value, ty);
            return self.builder.def_var(variable, value);
        }
        let (base, offset) = self.near(place);
        self.builder.ins().store(flags(), value, base, offset);
    }

    /// The places may overlap.
    pub fn copy(&mut self, to: Place, from: Place, size: u64) {
        if size > LONGEST_EXPANDED {
            let arguments = [self.displace(to.0, to.1), self.displace(from.0, from.1), self.word(size)];
            self.call_helper(libc::memmove as *const () as u64, &arguments);
            return;
        }
        let loaded: Vec<_> = self
            .split(&[to, from], size)
            .into_iter()
            .map(|(offset, ty)| (offset, self.load((from.0, from.1 + offset), ty)))
            .collect();
        loaded.into_iter().for_each(|(offset, value)| self.store((to.0, to.1 + offset), value));
    }

    pub fn fill(&mut self, to: Place, byte: u8, size: u64) {
        if size > LONGEST_EXPANDED {
            let arguments = [self.displace(to.0, to.1), self.word(byte.into()), self.word(size)];
            self.call_helper(libc::memset as *const () as u64, &arguments);
            return;
        }
        for (offset, ty) in self.split(&[to], size) {
            let lane = self.integer(ty.lane_type().as_int(), u128::from_le_bytes([byte; 16]));
            let value = if ty.is_vector() { self.builder.ins().splat(ty, lane) } else { lane };
            self.store((to.0, to.1 + offset), value);
        }
    }

    /// A copy of the value at `from`, in memory of its own.
    pub fn duplicate(&mut self, from: Place, ty: TypeId) -> ir::Value {
        let copy = self.temporary(ty);
        self.copy((copy, 0), from, self.size(ty));
        copy
    }

    pub fn read(&mut self, from: Place, ty: TypeId) -> ir::Value {
        match self.class(ty) {
            Class::Memory => self.duplicate(from, ty),
            class => self.load(from, machine_type(class)),
        }
    }

    pub fn write(&mut self, to: Place, value: ir::Value, ty: TypeId) {
        match self.class(ty) {
            Class::Memory => self.copy(to, (value, 0), self.size(ty)),
            _ => self.store(to, value),
        }
    }

    fn reinterpret(&mut self, value: ir::Value, ty: ir::Type) -> ir::Value {
        if self.type_of(value) == ty { value } else { self.builder.ins().bitcast(ty, MemFlagsData::new(), value) }
    }

    /// Cranelift has no volatile accesses, but it leaves atomic ones alone.
    pub fn load_value(&mut self, frame: &Frame, address: Value, access: Access, ty: TypeId) -> Held {
        let (place, machine) = (self.address(frame, address), machine_type(self.class(ty)));
        if let Some(field) = access.bit_field {
            let (place, shift, width) = self.bit_field(place, field);
            let storage = self.load_bits(place, shift + width);
            let raised = self.builder.ins().ishl_imm_u(storage, 64 - shift - width);
            let bits = match self.class(ty) {
                Class::Int { is_signed: true, .. } => self.builder.ins().sshr_imm_u(raised, 64 - width),
                _ => self.builder.ins().ushr_imm_u(raised, 64 - width),
            };
            Held::Extended(bits)
        } else if access.is_volatile || access.is_atomic {
            let address = self.displace(place.0, place.1);
            let bits = self.builder.ins().atomic_load(machine.as_int(), MemFlagsData::new(), address);
            Held::Plain(self.reinterpret(bits, machine))
        } else if let (Class::Int { bits: bits @ ..32, is_signed }, None) = (self.class(ty), self.cell(place)) {
            let ((base, offset), emit) = (self.near(place), self.builder.ins());
            Held::Extended(match (bits, is_signed) {
                (8, false) => emit.uload8(WORD, flags(), base, offset),
                (8, true) => emit.sload8(WORD, flags(), base, offset),
                (_, false) => emit.uload16(WORD, flags(), base, offset),
                (_, true) => emit.sload16(WORD, flags(), base, offset),
            })
        } else {
            Held::Plain(self.read(place, ty))
        }
    }

    /// Returns the value.
    pub fn store_value(&mut self, frame: &Frame, address: Value, value: Value, access: Access) -> ir::Value {
        let (place, ty, value) = (self.address(frame, address), frame.body.ty(value), self.value(frame, value));
        if let Some(field) = access.bit_field {
            let (place, shift, width) = self.bit_field(place, field);
            let mask = ((u64::MAX >> (64 - width)) << shift) as i64;
            let (old, new) = (self.load_bits(place, shift + width), self.resize(value, WORD, false));
            let new = self.builder.ins().ishl_imm_u(new, shift);
            let (old, new) = (self.builder.ins().band_imm_s(old, !mask), self.builder.ins().band_imm_s(new, mask));
            let storage = self.builder.ins().bor(old, new);
            for (offset, ty) in pieces(((shift + width) as u64).div_ceil(8), 8) {
                let part = self.builder.ins().ushr_imm_u(storage, 8 * offset);
                let part = self.resize(part, ty, false);
                self.store((place.0, place.1 + offset), part);
            }
        } else if access.is_volatile || access.is_atomic {
            let (address, bits) =
                (self.displace(place.0, place.1), self.reinterpret(value, self.type_of(value).as_int()));
            self.builder.ins().atomic_store(MemFlagsData::new(), bits, address);
        } else {
            self.write(place, value, ty);
        }
        value
    }

    /// The first byte of a bit-field, its first bit there, and its width.
    fn bit_field(&self, (base, offset): Place, field: BitField) -> (Place, i64, i64) {
        let field = &self.types.fields(field.record)[field.field as usize];
        ((base, offset + field.offset() as i64), field.first_bit().into(), field.bit_width.unwrap_or(0).into())
    }

    /// Touches no byte past the first `count` bits, since another thread may own it.
    fn load_bits(&mut self, (base, start): Place, count: i64) -> ir::Value {
        let mut bits = self.word(0);
        for (offset, ty) in pieces((count as u64).div_ceil(8), 8) {
            let part = self.load((base, start + offset), ty);
            let part = self.resize(part, WORD, false);
            let part = self.builder.ins().ishl_imm_u(part, 8 * offset);
            bits = self.builder.ins().bor(bits, part);
        }
        bits
    }
}
