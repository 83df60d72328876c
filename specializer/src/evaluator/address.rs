//! Computing addresses.

use pefacts_ir::{Body, Op, TypeId, TypeKind, Value};

use super::Evaluator;
use super::lift::derived;
use crate::datum::{Address, Datum, Extent};
use crate::residual::index_constant;

/// An operand with its type in the source.
pub type Typed = (Datum, TypeId);

/// Where an array is declared, which limits what indexing it can reach.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Setting {
    Alone,
    InnerMember,
    /// Programs allocate more than it declares, and index on.
    LastMember,
}

impl Evaluator<'_> {
    /// A known pointer moved by `bytes`.
    pub(super) fn moved(&self, pointer: Datum, bytes: i64) -> Option<Datum> {
        let word = self.types.scalar(TypeId::VOID_POINTER)?;
        let bytes = if word.bits() == 32 { i64::from(bytes as i32) } else { bytes };
        match pointer {
            Datum::Address(address) => Some(Datum::Address(address.plus(bytes))),
            Datum::Bits(bits) => Some(Datum::Bits(word.truncate(bits.wrapping_add(bytes as u128)))),
            _ => None,
        }
    }

    fn known_index(&self, (index, ty): Typed) -> Option<i64> {
        Some(self.types.scalar(ty)?.extend(index.bits()?) as i64)
    }

    pub(super) fn member(&mut self, base: Datum, record: TypeId, field: u32, ty: TypeId) -> Datum {
        let base = with_extent(base, |extent| {
            if self.types.size(record).is_some_and(|size| size <= extent.stride.into()) {
                extent
            } else {
                Extent::WHOLE
            }
        });
        if let Datum::Address(address) = base {
            self.note_heap_record(address, record);
        }
        let offset = self.types.fields(record)[field as usize].offset() as i64;
        self.moved(base, offset).unwrap_or_else(|| {
            let pointer = self.peek_pointer(base, record);
            let value = self.out.emit(Op::Member { base: pointer, record, field }, ty);
            self.note_step(value, base, offset > 0);
            derived(value, base)
        })
    }

    pub(super) fn element(&mut self, base: Datum, array: TypeId, index: Typed, ty: TypeId, setting: Setting) -> Datum {
        let TypeKind::Array { element, .. } = *self.types.kind(array) else { return base };
        let (size, stride) = (self.types.size(array).unwrap_or(0), self.types.size(element).unwrap_or(0));
        let narrowed = with_extent(base, |extent| match base.address() {
            Some(Address { object, offset, .. })
                if setting != Setting::Alone
                    && self.objects[object].holds(offset, size)
                    && !self.objects[object].is_untracked =>
            {
                let is_bounded = setting == Setting::InnerMember && size > stride;
                let end = if is_bounded { (offset as u64 + size) as u32 } else { u32::MAX };
                Extent { start: offset as u32, end, stride: stride as u32 }
            }
            // A row of a matrix: programs index across rows.
            _ if size == u64::from(extent.stride) => Extent { stride: stride as u32, ..extent },
            _ if size > 0 && size < extent.stride.into() => extent,
            _ => Extent::WHOLE,
        });
        let known = self.known_index(index).and_then(|index| self.moved(narrowed, index.wrapping_mul(stride as i64)));
        known.unwrap_or_else(|| {
            let copy = (setting == Setting::InnerMember && size > stride).then(|| self.carry_array(base, array));
            let pointer = copy.flatten().unwrap_or_else(|| self.peek_pointer(base, array));
            let index = self.index_value(index);
            derived(self.out.emit(Op::Element { base: pointer, array, index }, ty), narrowed)
        })
    }

    pub(super) fn offset(&mut self, base: Datum, element: TypeId, index: Typed, ty: TypeId) -> Datum {
        let stride = self.types.size(element).unwrap_or(0);
        let steps = self.known_index(index);
        if let Some(known) = steps.and_then(|steps| self.moved(base, steps.wrapping_mul(stride as i64))) {
            return known;
        }
        if steps == Some(0) {
            return base;
        }
        let (mut pointer, mut index) = (self.peek_pointer(base, element), self.index_value(index));
        // A cursor that advances by constants becomes its start plus one constant.
        if let (Some(steps), Some((start, earlier))) = (steps, self.constant_offset(pointer, element)) {
            (pointer, index) = (start, index_constant(self.types, &mut self.out, earlier.wrapping_add(steps)));
        }
        let value = self.out.emit(Op::Offset { base: pointer, element, index }, ty);
        self.note_step(value, base, stride > 0 && steps.is_some_and(|steps| steps > 0));
        derived(
            value,
            with_extent(base, |extent| if stride == u64::from(extent.stride) { extent } else { Extent::WHOLE }),
        )
    }

    /// Stepping cannot make a null pointer, unless the compiler is told that it wraps.
    fn note_step(&mut self, result: Value, base: Datum, is_forward: bool) {
        if (is_forward || self.is_valid_pointer(base)) && !self.types.target.signed_overflow_wraps {
            self.out.not_null.insert(result);
        }
    }

    pub(super) fn difference(&mut self, left: Datum, right: Datum, element: TypeId, ty: TypeId) -> Datum {
        let stride = self.types.size(element).unwrap_or(0) as i64;
        let split = |value| self.constant_offset(value, element).unwrap_or((value, 0));
        let known = match (left, right) {
            (Datum::Address(left), Datum::Address(right)) if left.object == right.object => {
                left.offset.wrapping_sub(right.offset).checked_div(stride)
            }
            (Datum::Residual(left), Datum::Residual(right)) => {
                let ((left, after), (right, before)) = (split(left), split(right));
                (left == right).then_some(after.wrapping_sub(before))
            }
            _ => None,
        };
        if let (Some(known), Some(scalar)) = (known, self.types.scalar(ty)) {
            return Datum::Bits(scalar.truncate(known as u128));
        }
        // The distance between two objects would lead from one into the other.
        if left.provenance().zip(right.provenance()).is_some_and(|(left, right)| left.0 != right.0) {
            [left, right].into_iter().for_each(|datum| self.escape(datum));
        }
        let (left, right) = (self.peek_pointer(left, element), self.peek_pointer(right, element));
        Datum::Residual(self.out.emit(Op::Difference { left, right, element }, ty))
    }

    fn index_value(&mut self, index: Typed) -> Value {
        match self.known_index(index) {
            Some(known) => index_constant(self.types, &mut self.out, known),
            None => self.lift(index.0, index.1),
        }
    }

    /// A residual pointer as another one plus a number of elements.
    fn constant_offset(&self, pointer: Value, element: TypeId) -> Option<(Value, i64)> {
        let body = &self.out.body;
        let Op::Offset { base, element: stepped, index } = *body.op(pointer) else { return None };
        let Op::Constant(bits) = *body.op(index) else { return None };
        let steps = self.known_index((Datum::Bits(bits), body.ty(index)))?;
        (self.types.canonical(stepped) == self.types.canonical(element)).then_some((base, steps))
    }

    /// `array` is the address of one.
    pub(super) fn setting(&self, body: &Body, array: Value) -> Setting {
        let Op::Member { record, field, .. } = *body.op(array) else { return Setting::Alone };
        let fields = self.types.fields(record);
        match fields.get(field as usize + 1) {
            Some(next) if next.bit_offset > fields[field as usize].bit_offset => Setting::InnerMember,
            _ => Setting::LastMember,
        }
    }
}

pub fn with_extent(pointer: Datum, change: impl FnOnce(Extent) -> Extent) -> Datum {
    match pointer {
        Datum::Address(address) => Datum::Address(Address { extent: change(address.extent), ..address }),
        Datum::Inside { value, object, extent } => Datum::Inside { value, object, extent: change(extent) },
        _ => pointer,
    }
}
