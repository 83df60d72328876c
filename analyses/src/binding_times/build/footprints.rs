//! Which accesses C's types allow to touch the same bytes.

use std::ops::Range;

use pefacts_facts::*;
use rustc_hash::FxHashMap;

const WHOLE: Range<u64> = 0..u64::MAX;

/// Some bytes of a value of some type.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Footprint {
    pub ty: TypeId,
    pub bytes: Range<u64>,
}

impl Footprint {
    pub fn whole(ty: TypeId) -> Footprint {
        Footprint { ty, bytes: WHOLE }
    }

    pub fn of_field(facts: &Facts, field: FieldId) -> Footprint {
        let field = &facts[field];
        let bytes = if facts[field.record].kind == TypeKind::Union { WHOLE } else { span(field) };
        Footprint { ty: field.record, bytes }
    }
}

/// Where a record lies within a member of a union.
struct Overlay {
    member: FieldId,
    first: u64,
    /// Past `first` if it is in an array.
    last: u64,
}

pub(super) struct Footprints<'a> {
    lookup: &'a Lookup<'a>,
    overlays: FxHashMap<TypeId, Vec<Overlay>>,
}

impl<'a> Footprints<'a> {
    pub fn new(lookup: &'a Lookup<'a>) -> Footprints<'a> {
        let (facts, mut overlays) = (lookup.facts, FxHashMap::<TypeId, Vec<Overlay>>::default());
        for member in facts.fields.iter().filter(|field| facts[field.record].kind == TypeKind::Union) {
            let mut due = vec![(member.ty, 0, 0u64)];
            while let Some((ty, first, last)) = due.pop() {
                if let Some(element) = element_of(facts, ty) {
                    due.push((element, first, last.saturating_add(facts[ty].size.unwrap_or(u64::MAX))));
                } else if facts[ty].kind.is_record() {
                    let places = overlays.entry(ty).or_default();
                    match places.last_mut().filter(|place| place.member == member.id) {
                        Some(place) if place.first <= first && last <= place.last => continue,
                        Some(place) => (place.first, place.last) = (0, u64::MAX),
                        None => places.push(Overlay { member: member.id, first, last }),
                    }
                    let Overlay { first, last, .. } = places[places.len() - 1];
                    let fields = lookup.fields.of(ty).iter();
                    due.extend(fields.map(|it| (it.ty, first + it.offset, last.saturating_add(it.offset))));
                }
            }
        }
        Footprints { lookup, overlays }
    }

    pub fn meet(&self, one: &Footprint, other: &Footprint) -> bool {
        self.holds(one, other) || self.holds(other, one) || self.share_union(one, other)
    }

    /// Whether a value of the inner type can lie in one of the outer type, so that their bytes meet.
    pub fn holds(&self, &Footprint { ty, ref bytes }: &Footprint, inner: &Footprint) -> bool {
        let facts = self.lookup.facts;
        if self.are_alike(ty, inner.ty) {
            return intersect(bytes, &inner.bytes);
        }
        if let Some(element) = element_of(facts, ty) {
            let size = facts[element].size.unwrap_or(1).max(1);
            let start = bytes.start % size;
            let end = start.saturating_add(bytes.end - bytes.start);
            return self.holds(&Footprint { ty: element, bytes: if end <= size { start..end } else { WHOLE } }, inner);
        }
        self.lookup.fields.of(ty).iter().any(|field| {
            let (start, end) = (bytes.start.max(field.offset), bytes.end.min(span(field).end));
            start < end
                && self.holds(&Footprint { ty: field.ty, bytes: start - field.offset..end - field.offset }, inner)
        })
    }

    /// Compilers let `void *` stand for any pointer.
    fn are_alike(&self, one: TypeId, other: TypeId) -> bool {
        let facts = self.lookup.facts;
        let is_untyped = |ty: TypeId| facts[ty].inner.is_some_and(|pointee| facts[pointee].kind == TypeKind::Void);
        match (facts[one].kind, facts[other].kind) {
            _ if one == other => true,
            (TypeKind::Signed | TypeKind::Unsigned, TypeKind::Signed | TypeKind::Unsigned) => {
                facts[one].size == facts[other].size
            }
            (TypeKind::Pointer, TypeKind::Pointer) => is_untyped(one) || is_untyped(other),
            _ => false,
        }
    }

    /// `shape->circle.radius` and `shape->box.width`.
    fn share_union(&self, one: &Footprint, other: &Footprint) -> bool {
        let facts = self.lookup.facts;
        let places = |Footprint { ty, bytes }: &Footprint| {
            let (start, end) = (bytes.start, bytes.end);
            let overlays = self.overlays.get(ty).into_iter().flatten();
            overlays.map(move |it| (&facts[it.member], it.first + start..it.last.saturating_add(end)))
        };
        places(one).any(|(member, bytes)| {
            places(other).any(|(it, its)| it.record == member.record && it.id != member.id && intersect(&bytes, &its))
        })
    }
}

fn element_of(facts: &Facts, ty: TypeId) -> Option<TypeId> {
    facts[ty].inner.filter(|_| matches!(facts[ty].kind, TypeKind::Array | TypeKind::Vector | TypeKind::Complex))
}

fn intersect(one: &Range<u64>, other: &Range<u64>) -> bool {
    one.start < other.end && other.start < one.end
}

/// A flexible array has no end.
fn span(field: &FieldRow) -> Range<u64> {
    field.offset..if field.size == 0 { u64::MAX } else { field.offset + field.size }
}
