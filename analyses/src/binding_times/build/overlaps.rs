//! Static data that is also reached under another name: that of a global, or through another static pointer.
//!
//! Points-to gives static data objects of its own, although `--static config` may well point to a global. So a read
//! and a write under different names are taken to meet wherever their types allow it. The exception is an array that
//! the entry walks, which meets only what the program is seen to put there: else no interpreter with a stack of `int`
//! would have static code.

use std::ops::Range;

use cranelift_entity::EntitySet;
use pefacts_facts::*;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::accesses::Bytes;
use super::regions::Region;
use crate::binding_times::graph::Node;
use crate::binding_times::program::Program;
use crate::binding_times::set_of;
use crate::sets::Interner;

/// A larger set shows only that points-to has lost track.
const MOST_ORIGINS: usize = 128;
const WHOLE: Range<u64> = 0..u64::MAX;

/// The name under which memory is reached.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Owner {
    Global(ObjectId),
    /// What a static parameter or global reaches, by the first of its objects.
    Holder(ObjectId),
    /// What a static member reaches. That has no objects of its own, so the address has the program's targets.
    Member(Option<TargetSetId>),
}

/// What an access touches: some bytes of a value of some type.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct View {
    owner: Owner,
    /// None if it may be any.
    ty: Option<TypeId>,
    bytes: Range<u64>,
    field: Option<FieldId>,
    is_in_walked_array: bool,
}

impl View {
    pub fn region(&self) -> Region {
        if let Owner::Global(_) = self.owner { Region::Variable } else { Region::Static }
    }
}

pub(super) type Views = SmallVec<[View; 1]>;

/// An access of static data.
#[derive(Clone, Copy)]
pub(super) struct StaticAccess<'a> {
    pub objects: &'a [ObjectId],
    pub targets: Option<TargetSetId>,
    pub field: Option<FieldId>,
    /// What its address points to.
    pub ty: Option<TypeId>,
    pub is_indexed: bool,
}

pub(super) struct Overlaps<'a> {
    program: &'a Program<'a>,
    holders: FxHashMap<ObjectId, ObjectId>,
    walked: EntitySet<ObjectId>,
    /// The members into which some pointer in memory points.
    pointed_fields: EntitySet<FieldId>,
    written: Interner<View>,
    /// For each of `written`, the source that stands for it.
    sources: Vec<Node>,
    answers: FxHashMap<View, Option<Node>>,
}

impl<'a> Overlaps<'a> {
    pub fn new(program: &'a Program<'a>) -> Overlaps<'a> {
        let holder = |object: ObjectId| (program.points_to[object].global, program.points_to[object].site);
        let groups = program.static_objects.chunk_by(|&left, &right| holder(left) == holder(right));
        let has_data = !program.static_objects.is_empty();
        Overlaps {
            program,
            holders: groups.flat_map(|group| group.iter().map(|&object| (object, group[0]))).collect(),
            walked: if has_data { walked(program) } else { EntitySet::new() },
            pointed_fields: if has_data { pointed_fields(program) } else { EntitySet::new() },
            written: Interner::default(),
            sources: Vec::new(),
            answers: FxHashMap::default(),
        }
    }

    pub fn views(&self, globals: &[(ObjectId, Bytes)], access: Option<StaticAccess>) -> Views {
        let mut views = Views::new();
        if self.holders.is_empty() && self.program.request.static_members.is_empty() {
            return views;
        }
        views.extend(globals.iter().map(|&(object, bytes)| View {
            owner: Owner::Global(object),
            ty: self.program.points_to[object].ty,
            bytes: bytes.place.first.into()..bytes.end(),
            field: None,
            is_in_walked_array: false,
        }));
        match access {
            Some(access) if access.objects.is_empty() => {
                views.push(self.static_view(Owner::Member(access.targets), access))
            }
            Some(access) => {
                let groups = access.objects.chunk_by(|left, right| self.holders[left] == self.holders[right]);
                views.extend(groups.map(|objects| {
                    self.static_view(Owner::Holder(self.holders[&objects[0]]), StaticAccess { objects, ..access })
                }));
            }
            None => {}
        }
        views
    }

    fn static_view(&self, owner: Owner, StaticAccess { objects, field, ty, is_indexed, .. }: StaticAccess) -> View {
        let (facts, points_to) = (self.program.facts, self.program.points_to);
        let (ty, bytes) = match (field.map(|field| &facts[field]), objects) {
            (Some(field), _) if facts[field.record].kind == TypeKind::Union => (Some(field.record), WHOLE),
            (Some(field), _) => (Some(field.record), span(field)),
            (None, &[only]) => (points_to[only].ty.or(ty), WHOLE),
            (None, _) => (ty, WHOLE),
        };
        let holds_it = |object: ObjectId| match (points_to[object].ty, ty) {
            (Some(outer), Some(inner)) => self.holds((outer, WHOLE), (inner, &WHOLE)),
            _ => true,
        };
        let is_text = field.is_none() && ty.is_some_and(|ty| facts[ty].size == Some(1));
        let is_in_walked_array = is_text
            || matches!(owner, Owner::Member(_)) && (is_indexed || field.is_none())
            || objects.iter().any(|&object| self.walked.contains(object) && holds_it(object));
        View { owner, ty, bytes, field, is_in_walked_array }
    }

    pub fn is_written(&self, view: &View) -> bool {
        self.written.contains(view)
    }

    pub fn add_write(&mut self, view: View, source: Node) {
        self.written.insert(view);
        self.sources.push(source);
    }

    /// The source of a write that may change, under another name, what is read. All writes must have been added.
    pub fn overwriter(&mut self, read: View) -> Option<Node> {
        if let Some(&answer) = self.answers.get(&read) {
            return answer;
        }
        let answer = self.written.iter().position(|write| self.may_meet(&read, write)).map(|index| self.sources[index]);
        self.answers.insert(read, answer);
        answer
    }

    fn may_meet(&self, one: &View, other: &View) -> bool {
        let is_global = |view: &View| matches!(view.owner, Owner::Global(_));
        if is_global(one) && is_global(other) {
            return false;
        }
        let may_be_unseen = !one.is_in_walked_array && !other.is_in_walked_array;
        let types = one.ty.zip(other.ty);
        let lies_in = |inner: &View, outer: &View| {
            let types = outer.ty.zip(inner.ty).filter(|_| !is_global(inner));
            types.is_some_and(|types| self.holds((types.0, outer.bytes.clone()), (types.1, &inner.bytes)))
        };
        if one.owner == other.owner || matches!((one.owner, other.owner), (Owner::Member(_), Owner::Member(_))) {
            // Members, and pointers to one type, are followed by name. What is left is `*self->cursor` and `self->text`.
            let (member, pointee) = if one.field.is_some() { (one, other) } else { (other, one) };
            return match (member.field, pointee.field) {
                (Some(field), None) if lies_in(pointee, member) => self.pointed_fields.contains(field),
                (_, None) => one.ty != other.ty && may_be_unseen && (lies_in(one, other) || lies_in(other, one)),
                (_, Some(_)) => false,
            };
        }
        let is_seen = || {
            let others = self.origins(other.owner);
            self.origins(one.owner).iter().any(|object| others.contains(object))
        };
        // Nothing of the program's has run yet to make the arguments of `main`.
        let may_be_unseen = may_be_unseen && !self.program.starts_program;
        (types.is_none() || lies_in(one, other) || lies_in(other, one))
            && (may_be_unseen && types.is_some() || is_seen())
    }

    /// The objects that the program is seen to put under this name.
    fn origins(&self, owner: Owner) -> Vec<ObjectId> {
        let points_to = self.program.points_to;
        let sets: Vec<ObjectSetId> = match owner {
            Owner::Global(object) => return vec![object],
            Owner::Holder(data) => {
                rows_of(&points_to.static_origins, data, |row| row.data).iter().map(|row| row.objects).collect()
            }
            Owner::Member(set) => set.into_iter().flat_map(|set| points_to.parts(set)).map(|row| row.objects).collect(),
        };
        let sets = sets.into_iter().map(|set| points_to.members(set));
        let telling = sets.filter(|set| set.len() <= MOST_ORIGINS && set.clone().all(|it| it != ObjectId::WORLD));
        telling.flatten().collect()
    }

    /// Whether a value of the inner type can lie in one of the outer type, so that their bytes meet.
    fn holds(&self, (outer, bytes): (TypeId, Range<u64>), inner: (TypeId, &Range<u64>)) -> bool {
        let facts = self.program.facts;
        let is_integer = |ty: TypeId| matches!(facts[ty].kind, TypeKind::Signed | TypeKind::Unsigned);
        if outer == inner.0 || is_integer(outer) && is_integer(inner.0) && facts[outer].size == facts[inner.0].size {
            return bytes.start < inner.1.end && inner.1.start < bytes.end;
        }
        if let Some(element) = facts[outer].inner.filter(|_| facts[outer].kind == TypeKind::Array) {
            let size = facts[element].size.unwrap_or(1).max(1);
            let start = bytes.start % size;
            let end = start.saturating_add(bytes.end - bytes.start);
            return self.holds((element, if end <= size { start..end } else { WHOLE }), inner);
        }
        self.program.lookup.fields.of(outer).iter().any(|field| {
            let (start, end) = (bytes.start.max(field.offset), bytes.end.min(span(field).end));
            start < end && self.holds((field.ty, start - field.offset..end - field.offset), inner)
        })
    }
}

/// A flexible array has no end.
fn span(field: &FieldRow) -> Range<u64> {
    field.offset..if field.size == 0 { u64::MAX } else { field.offset + field.size }
}

/// The static data that is indexed by a variable, or through which a pointer steps: `code[pc]`, `*next++`.
fn walked(program: &Program) -> EntitySet<ObjectId> {
    let (facts, lookup) = (program.facts, program.lookup);
    let is_offset = |value: ValueId| facts[value].op == Op::Offset;
    let is_address =
        |row: &OperandRow| row.position == 0 && matches!(facts[row.value].op, Op::Load | Op::Store | Op::Member);
    let is_variable = |value| !matches!(Step::of(lookup, value), Some(Step::Offset { by: Distance::Exactly(_), .. }));
    let operands = facts.operands.iter().filter(|row| is_offset(row.operand));
    let steps = operands.filter(|row| !is_address(row) || is_variable(row.operand)).map(|row| row.operand);
    let steps = steps.chain(facts.edge_arguments.iter().map(|row| row.argument).filter(|&value| is_offset(value)));
    let steps: FxHashSet<_> = steps.filter_map(|it| Some((program.targets_of(it)?, facts.type_of(it).inner))).collect();
    set_of(steps.into_iter().flat_map(|(set, element)| {
        let objects = program.summary(set).static_data.iter().copied();
        objects.filter(move |&object| program.points_to[object].ty.is_none_or(|ty| Some(ty) == element))
    }))
}

fn pointed_fields(program: &Program) -> EntitySet<FieldId> {
    let (facts, lookup) = (program.facts, program.lookup);
    let stores = facts.accesses.iter().filter(|row| facts[row.value].op == Op::Store);
    let stored = stores.filter_map(|row| {
        let mut pointer = lookup.operand(row.value, 1);
        while matches!(facts[pointer].op, Op::Element | Op::Offset | Op::Convert | Op::Move) {
            pointer = lookup.operand(pointer, 0);
        }
        lookup.members.get(pointer).filter(|_| facts[pointer].op == Op::Member).map(|row| row.field)
    });
    let initial = facts.initial_addresses.iter().filter_map(|row| {
        let pointee = facts[innermost(program, facts[row.global].ty, row.offset).0].inner?;
        let (ty, field) = innermost(program, facts[row.target_global?].ty, row.addend.try_into().ok()?);
        field.filter(|_| ty == pointee)
    });
    set_of(stored.chain(initial))
}

/// The scalar at an offset in a value of some type, and the member that it is or that it is an element of.
fn innermost(program: &Program, mut ty: TypeId, mut offset: u64) -> (TypeId, Option<FieldId>) {
    let (facts, mut member) = (program.facts, None);
    loop {
        if let Some(element) = facts[ty].inner.filter(|_| facts[ty].kind == TypeKind::Array) {
            (ty, offset) = (element, offset % facts[element].size.unwrap_or(1).max(1));
        } else if let Some(field) = program.lookup.fields.of(ty).iter().find(|field| span(field).contains(&offset)) {
            (ty, offset, member) = (field.ty, offset - field.offset, Some(field.id));
        } else {
            return (ty, member);
        }
    }
}
