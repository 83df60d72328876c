//! What the evaluator knows of a value.

use std::ops::Range;

use pefacts_ir::{FunctionId, Value};

use crate::memory::ObjectId;

/// A datum has no type of its own: the instruction or cell that holds it has. An integer of a pointer's width can hold
/// an address, and a residual value can stand for another integer or pointer type of its width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Datum {
    /// Never assigned. It counts as zero in arithmetic, and agrees with any constant at a merge.
    Undefined,
    Bits(u128),
    Address(Address),
    Function(FunctionId),
    /// A residual pointer that is known to stay within part of an object, which therefore does not escape.
    Inside {
        value: Value,
        object: ObjectId,
        extent: Extent,
    },
    Residual(Value),
    /// A struct or union on its way to or from a function, as an index into the evaluator's snapshots.
    Record(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address {
    pub object: ObjectId,
    pub offset: i64,
    pub extent: Extent,
}

/// The array that a pointer was derived from. Stepping by its elements cannot leave it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Extent {
    pub start: u32,
    pub end: u32,
    /// The size of an element.
    pub stride: u32,
}

impl Extent {
    pub const WHOLE: Extent = Extent { start: 0, end: u32::MAX, stride: 0 };

    pub fn bytes(self) -> Range<u64> {
        self.start.into()..self.end.into()
    }
}

impl Address {
    pub fn of(object: ObjectId) -> Address {
        Address { object, offset: 0, extent: Extent::WHOLE }
    }

    pub fn plus(self, bytes: i64) -> Address {
        let offset = self.offset.wrapping_add(bytes);
        let stays = (self.extent.start.into()..=self.extent.end.into()).contains(&offset);
        Address { offset, extent: if stays { self.extent } else { Extent::WHOLE }, ..self }
    }
}

impl Datum {
    pub const NULL: Datum = Datum::Bits(0);

    pub fn truth(holds: bool) -> Datum {
        Datum::Bits(holds.into())
    }

    pub fn is_known(self) -> bool {
        matches!(self, Datum::Bits(_) | Datum::Address(_) | Datum::Function(_))
    }

    pub fn bits(self) -> Option<u128> {
        match self {
            Datum::Bits(bits) => Some(bits),
            Datum::Undefined => Some(0),
            _ => None,
        }
    }

    pub fn address(self) -> Option<Address> {
        match self {
            Datum::Address(address) => Some(address),
            _ => None,
        }
    }

    /// The object that it points into, and the part of it that it can be moved within.
    pub fn provenance(self) -> Option<(ObjectId, Extent)> {
        match self {
            Datum::Address(Address { object, extent, .. }) | Datum::Inside { object, extent, .. } => {
                Some((object, extent))
            }
            _ => None,
        }
    }
}
