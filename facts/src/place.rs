//! Where in an object an address may point, and how pointer arithmetic moves that.
//!
//! Places are byte offsets, so casts, unions and `container_of` need no types to agree.

use std::fmt;

use crate::Lookup;
use crate::schema::*;

/// The byte offsets from `first` to `last` in steps of `stride`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub first: u32,
    /// 0 if there is one offset.
    pub stride: u32,
    /// [`Place::ENDLESS`] if they run to the object's end.
    pub last: u32,
}

/// How far pointer arithmetic goes, in elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Distance {
    Exactly(i32),
    Backward,
    Unknown,
}

/// What an instruction does to the place of an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Step {
    /// `&base->field`.
    Member(u32),
    /// `&(*base)[index]`. `length` is none if the array may go on to the object's end.
    Element { stride: u32, length: Option<u32>, index: Option<u32> },
    /// `base + index`.
    Offset { stride: u32, by: Distance },
    /// Arithmetic on the address as an integer, or by an unknown number of bytes.
    Anywhere,
}

impl Place {
    pub const ENDLESS: u32 = u32::MAX;
    pub const START: Place = Place::at(0);
    pub const ANYWHERE: Place = Place { first: 0, stride: 1, last: Place::ENDLESS };

    pub const fn at(offset: u32) -> Place {
        Place { first: offset, stride: 0, last: offset }
    }

    /// The offsets of the whole object that are a multiple of `stride` away from `offset`.
    fn every(stride: u32, offset: i64) -> Place {
        Place { first: offset.rem_euclid(stride.into()) as u32, stride, last: Place::ENDLESS }
    }

    /// The offset, if there is just one.
    pub fn exact(self) -> Option<u32> {
        (self.stride == 0).then_some(self.first)
    }

    pub fn is_endless(self) -> bool {
        self.last == Place::ENDLESS
    }

    /// Whether `size` bytes at one of these offsets may share a byte with `other_size` bytes at one of `other`'s.
    pub fn overlaps(self, size: u64, other: Place, other_size: u64) -> bool {
        let is_before =
            |low: Place, size: u64, high: Place| u64::from(low.last).saturating_add(size) <= high.first.into();
        if is_before(self, size, other) || is_before(other, other_size, self) {
            return false;
        }
        let period = gcd(self.stride, other.stride);
        let gap = || (i64::from(other.first) - i64::from(self.first)).rem_euclid(period.into()) as u64;
        period == 0 || gap() < size || u64::from(period) - gap() < other_size
    }

    pub fn after(self, step: Step) -> Place {
        match step {
            Step::Member(offset) => self.shifted(offset.into()),
            Step::Element { stride: 0, .. } | Step::Offset { stride: 0, .. } => self,
            Step::Element { stride, index: Some(index), .. } => self.shifted(i64::from(stride) * i64::from(index)),
            Step::Element { stride, length, index: None } => self.spread(stride, length),
            Step::Offset { stride, by } => self.advanced(stride, by),
            Step::Anywhere => Place::ANYWHERE,
        }
    }

    fn shifted(self, bytes: i64) -> Place {
        let first = i64::from(self.first).saturating_add(bytes);
        if self.is_endless() && (self.first < self.stride || first < 0) {
            return Place::every(self.stride, first);
        }
        let last =
            if self.is_endless() { Some(Place::ENDLESS) } else { offset(i64::from(self.last).saturating_add(bytes)) };
        match (offset(first), last) {
            (Some(first), Some(last)) => Place { first, stride: self.stride, last },
            _ => Place::ANYWHERE,
        }
    }

    /// Any element of an array that starts here.
    fn spread(self, stride: u32, length: Option<u32>) -> Place {
        let extent = length.map(|length| u64::from(length.saturating_sub(1)) * u64::from(stride));
        if extent == Some(0) {
            return self;
        }
        let last = extent.and_then(|extent| u32::try_from(extent).ok()?.checked_add(self.last));
        Place { first: self.first, stride: gcd(self.stride, stride), last: last.unwrap_or(Place::ENDLESS) }
    }

    fn advanced(self, stride: u32, by: Distance) -> Place {
        // A pointer stays in the array that it walks. But one that goes back from a flexible array may be after the
        // header.
        let may_leave = self.is_endless() && matches!(by, Distance::Exactly(..0) | Distance::Backward);
        match by {
            Distance::Exactly(count) if stride != self.stride || stride == 1 => {
                self.moved_in_or_out(i64::from(count) * i64::from(stride))
            }
            _ if stride == self.stride && !may_leave => self,
            _ => Place::every(gcd(self.stride, stride), self.first.into()),
        }
    }

    /// A move by whole elements may stay in the array, all of which a later `p + i` must still reach.
    fn moved_in_or_out(self, bytes: i64) -> Place {
        let out = self.shifted(bytes);
        let within = bytes.checked_rem(self.stride.into()).map_or(out, |rest| self.shifted(rest));
        if within.stride != out.stride {
            return Place::ANYWHERE;
        }
        Place { first: out.first.min(within.first), stride: out.stride, last: out.last.max(within.last) }
    }
}

fn offset(bytes: i64) -> Option<u32> {
    u32::try_from(bytes).ok().filter(|&offset| offset != Place::ENDLESS)
}

fn gcd(left: u32, right: u32) -> u32 {
    if right == 0 { left } else { gcd(right, left % right) }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Place::ANYWHERE => write!(formatter, "any offset"),
            Place { first, stride: 0, .. } => write!(formatter, "offset {first}"),
            Place { first, stride, last: Place::ENDLESS } => write!(formatter, "offset {first} + {stride}n"),
            Place { first, stride, last } => write!(formatter, "offset {first} + {stride}n, up to {last}"),
        }
    }
}

impl Step {
    /// The step of a `member`, `element` or `offset` from its first operand.
    pub fn of(lookup: &Lookup, value: ValueId) -> Option<Step> {
        let facts = lookup.facts;
        let step = match facts[value].op {
            Op::Member => u32::try_from(facts[lookup.members.get(value)?.field].offset).ok().map(Step::Member),
            Op::Element => Step::element(lookup, value),
            Op::Offset => Step::offset(lookup, value),
            _ => return None,
        };
        Some(step.unwrap_or(Step::Anywhere))
    }

    fn element(lookup: &Lookup, value: ValueId) -> Option<Step> {
        /// Where a last member is taken to end. Unlike an endless array, it keeps a pointer that walks back in it.
        const FAR: u64 = 1 << 30;
        let (indexing, base) = (lookup.indexings.get(value)?, lookup.operand(value, 0));
        let is_whole_object = matches!(lookup.facts[base].op, Op::SlotAddress | Op::GlobalAddress);
        // `items[1]` at the end of a struct is the old spelling of a flexible array, and any length may serve as one.
        let length = lookup.facts[indexing.ty].length.filter(|&length| length > 1 || is_whole_object);
        let least = if ends_a_block(lookup, base) { FAR / indexing.stride.max(1) } else { 0 };
        let length = length.and_then(|length| u32::try_from(length.max(least)).ok());
        let index = lookup.constants.get(lookup.operand(value, 1)).map(|constant| constant.number);
        if index.is_some_and(|index| index < 0) {
            return None;
        }
        let index = index.and_then(|index| u32::try_from(index).ok());
        let index = index.filter(|&index| length.is_none_or(|length| index < length));
        Some(Step::Element { stride: indexing.stride.try_into().ok()?, length, index })
    }

    fn offset(lookup: &Lookup, value: ValueId) -> Option<Step> {
        let index = lookup.operand(value, 1);
        let by = match lookup.constants.get(index) {
            Some(constant) => Distance::Exactly(constant.number.try_into().ok()?),
            None if lookup.facts[index].op == Op::Negate => Distance::Backward,
            None => Distance::Unknown,
        };
        let indexing = lookup.indexings.get(value)?;
        let stride = indexing.stride.try_into().ok()?;
        // `(struct header *)items - 1` leaves the array of items, even if a header is as large as an item.
        if let Distance::Exactly(count @ ..0) = by
            && lookup.facts[indexing.ty].kind.is_record()
            && lookup.facts.type_of(lookup.uncast(lookup.operand(value, 0))).inner != Some(indexing.ty)
        {
            return Some(Step::Offset {
                stride: 1,
                by: Distance::Exactly(count.checked_mul(i32::try_from(stride).ok()?)?),
            });
        }
        // A pointer to bytes may run over the whole object, whichever member it started in.
        (stride != 1 || matches!(by, Distance::Exactly(_))).then_some(Step::Offset { stride, by })
    }

    /// The step for an address that is kept, passed or used for more arithmetic, not just accessed. It stands for the
    /// whole array, so that a later `p + i` knows its bounds, and a loop that walks it makes no new places.
    pub fn loosened(self) -> Step {
        match self {
            Step::Element { stride, length, .. } => Step::Element { stride, length, index: None },
            Step::Offset { stride: 1, by: Distance::Exactly(1 | -1) } => Step::Anywhere,
            // `container_of` and its inverse.
            Step::Offset { stride: 1, by: Distance::Exactly(_) } => self,
            Step::Offset { stride, by: Distance::Exactly(..=-1) } => Step::Offset { stride, by: Distance::Backward },
            Step::Offset { stride, by: Distance::Exactly(1..) } => Step::Offset { stride, by: Distance::Unknown },
            _ => self,
        }
    }
}

/// Whether an address is that of the last member of a record that may have been allocated with room to spare.
fn ends_a_block(lookup: &Lookup, mut address: ValueId) -> bool {
    /// Bounds the walk, which damaged facts could make endless.
    const DEEPEST: usize = 16;
    let facts = lookup.facts;
    for depth in 0..DEEPEST {
        let Some(member) = lookup.members.get(address).filter(|_| facts[address].op == Op::Member) else {
            return depth > 0 && !matches!(facts[address].op, Op::SlotAddress | Op::GlobalAddress);
        };
        let field = &facts[member.field];
        if lookup.fields.of(field.record).last().is_some_and(|last| last.offset > field.offset) {
            return false;
        }
        address = lookup.operand(address, 0);
    }
    true
}

impl TargetSetRow {
    pub fn place(&self) -> Place {
        Place { first: self.first, stride: self.stride, last: self.last.unwrap_or(Place::ENDLESS) }
    }
}

impl PointsTo {
    /// Whether the two sets have an address in common.
    pub fn may_alias(&self, left: TargetSetId, right: TargetSetId) -> bool {
        let is_in_right = |(object, place): (ObjectId, Place)| {
            let holds = |set| self.object_sets.binary_search(&ObjectSetRow { set, object }).is_ok();
            self.parts(right).iter().any(|part| part.place().overlaps(1, place, 1) && holds(part.objects))
        };
        self.targets(left).any(is_in_right)
    }

    /// Each object that the set's addresses may lie in, and where. An object may come more than once.
    pub fn targets(&self, set: TargetSetId) -> impl Iterator<Item = (ObjectId, Place)> {
        self.parts(set).iter().flat_map(|part| self.members(part.objects).map(|object| (object, part.place())))
    }
}
