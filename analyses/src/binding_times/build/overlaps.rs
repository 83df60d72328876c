//! Static data that is also reached under another name: that of a global, or through another static pointer.
//!
//! Points-to gives static data objects of its own, although `--static config` may well point to a global. So a read
//! meets each write of static data that C's types allow it to. That a dynamic global writes no static data is the
//! user's promise, without which no text would be static beside a counter. It is doubted where the program is seen to
//! break it, and where that costs no table.

use cranelift_entity::EntitySet;
use pefacts_facts::*;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::accesses::Bytes;
use super::footprints::{Footprint, Footprints};
use super::regions::Region;
use crate::binding_times::graph::Node;
use crate::binding_times::pointers::{Base, Part, is_static_member};
use crate::binding_times::program::Program;
use crate::binding_times::set_of;
use crate::sets::Interner;

/// A larger set shows only that points-to has lost track.
const MOST_ORIGINS: usize = 128;
/// A read that may meet more writes than this is dynamic, whatever they write.
pub(super) const MOST_FOLLOWED: usize = 4;

/// The source that stands for a write, and the cell that it writes.
pub(super) type Overwriter = (Node, Option<Part>);

/// The name under which memory is reached.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Owner {
    Global {
        object: ObjectId,
        is_static: bool,
    },
    /// What a static parameter or global reaches, by the first of its objects.
    Holder(ObjectId),
    /// A static member, or what it reaches. That has no objects of its own, so the address has the program's targets.
    Member(Option<TargetSetId>),
}

/// What an access touches, and under which name.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct View {
    owner: Owner,
    /// None if it may be any bytes of any value.
    footprint: Option<Footprint>,
    /// The cell that stands for it, through which a read sees the writes of the same cell.
    cell: Option<Part>,
    is_in_walked_array: bool,
}

impl View {
    pub fn region(&self) -> Region {
        if let Owner::Global { .. } = self.owner { Region::Variable } else { Region::Static }
    }
}

pub(super) type Views = SmallVec<[View; 1]>;

/// An access of static data.
#[derive(Clone, Copy)]
pub(super) struct StaticAccess<'a> {
    pub objects: &'a [ObjectId],
    pub part: Option<Part>,
    /// Whether the part has a cell.
    pub is_followed: bool,
    pub address: ValueId,
    pub is_indexed: bool,
}

pub(super) struct Overlaps<'a> {
    program: &'a Program<'a>,
    holders: FxHashMap<ObjectId, ObjectId>,
    walked: EntitySet<ObjectId>,
    footprints: Footprints<'a>,
    written: Interner<View>,
    /// For each of `written`, the source that stands for it.
    sources: Vec<Node>,
    answers: FxHashMap<View, Vec<Overwriter>>,
}

impl<'a> Overlaps<'a> {
    pub fn new(program: &'a Program<'a>) -> Overlaps<'a> {
        let holder = |object: ObjectId| (program.points_to[object].global, program.points_to[object].site);
        let groups = program.static_objects.chunk_by(|&left, &right| holder(left) == holder(right));
        Overlaps {
            program,
            holders: groups.flat_map(|group| group.iter().map(|&object| (object, group[0]))).collect(),
            walked: if program.static_objects.is_empty() { EntitySet::new() } else { walked(program) },
            footprints: Footprints::new(program.lookup),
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
        views.extend(globals.iter().map(|&(object, bytes)| self.global_view(object, bytes, false)));
        match access {
            Some(access) if access.objects.is_empty() => {
                views.push(self.static_view(Owner::Member(self.program.targets_of(access.address)), access))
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

    pub fn global_view(&self, object: ObjectId, bytes: Bytes, is_stray: bool) -> View {
        let (program, row) = (self.program, &self.program.points_to[object]);
        let is_static = is_stray
            || row.global.is_some_and(|global| program.request.root.static_globals.contains(&global))
            || is_static_member(program, Base::Object(object), bytes.place, bytes.size);
        let footprint = row.ty.map(|ty| Footprint { ty, bytes: bytes.place.first.into()..bytes.end() });
        View { owner: Owner::Global { object, is_static }, footprint, cell: None, is_in_walked_array: false }
    }

    fn static_view(&self, owner: Owner, access: StaticAccess) -> View {
        let (facts, points_to) = (self.program.facts, self.program.points_to);
        let field = if let Some(Part::Field(field)) = access.part { Some(field) } else { None };
        let footprint = match field {
            Some(field) => Some(Footprint::of_field(facts, field)),
            None => self.accessed_type(access).map(Footprint::whole),
        };
        let holds_it = |object: ObjectId| {
            let both = points_to[object].ty.map(Footprint::whole).zip(footprint.as_ref());
            both.is_none_or(|(outer, inner)| self.footprints.holds(&outer, inner))
        };
        let is_in_walked_array = matches!(owner, Owner::Member(_)) && (access.is_indexed || field.is_none())
            || access.objects.iter().any(|&object| self.walked.contains(object) && holds_it(object));
        View { owner, footprint, cell: access.part.filter(|_| access.is_followed), is_in_walked_array }
    }

    /// None for characters, since any value can be read and written as those.
    fn accessed_type(&self, StaticAccess { objects, address, .. }: StaticAccess) -> Option<TypeId> {
        let Program { facts, lookup, points_to, .. } = *self.program;
        let uncast = |&value: &ValueId| (facts[value].op == Op::Convert).then(|| lookup.operand(value, 0));
        let pointees = std::iter::successors(Some(address), uncast).filter_map(|value| facts.type_of(value).inner);
        let mut types = pointees.filter(|&ty| facts[ty].kind != TypeKind::Void);
        let is_text = |ty: TypeId| facts[ty].size == Some(1) && facts[ty].kind != TypeKind::Bool;
        // `*(const int *)(code + pc)` reads the text.
        let is_in_text = objects.iter().any(|&object| points_to[object].ty.is_some_and(is_text));
        types.next().filter(|&ty| self.knows_layout() || !is_text(ty) && !is_in_text)
    }

    /// Whether the static data is the arguments of `main`, which no code of the program's has made.
    fn knows_layout(&self) -> bool {
        let request = self.program.request;
        self.program.starts_program && request.root.static_globals.is_empty() && request.static_members.is_empty()
    }

    pub fn is_written(&self, view: &View) -> bool {
        self.written.contains(view)
    }

    pub fn add_write(&mut self, view: View, source: Node) {
        self.written.insert(view);
        self.sources.push(source);
    }

    /// The writes that may change, under another name, what is read; not all, if there are more than
    /// [`MOST_FOLLOWED`]. All writes must have been added.
    pub fn overwriters(&mut self, read: &View) -> Vec<Overwriter> {
        if let Some(answer) = self.answers.get(read) {
            return answer.clone();
        }
        let writes = self.written.iter().zip(&self.sources).filter(|(write, _)| self.may_meet(read, write));
        let answer: Vec<_> = writes.map(|(write, &source)| (source, write.cell)).take(MOST_FOLLOWED + 1).collect();
        self.answers.insert(read.clone(), answer.clone());
        answer
    }

    fn may_meet(&self, read: &View, write: &View) -> bool {
        let is_global = |view: &View| matches!(view.owner, Owner::Global { .. });
        if is_global(read) && is_global(write) || read.cell.is_some() && read.cell == write.cell {
            return false;
        }
        let footprints = read.footprint.as_ref().zip(write.footprint.as_ref());
        let types_allow = footprints.is_none_or(|(of_read, of_write)| match (is_global(read), is_global(write)) {
            (true, _) => self.footprints.holds(of_read, of_write),
            (_, true) => self.footprints.holds(of_write, of_read),
            _ => self.footprints.meet(of_read, of_write),
        });
        let is_seen = || {
            let others = self.origins(write.owner);
            self.origins(read.owner).iter().any(|object| others.contains(object))
        };
        types_allow
            && match write.owner {
                _ if self.knows_layout() => read.owner == write.owner || is_seen(),
                Owner::Global { is_static: false, .. } => footprints.is_some() && !read.is_in_walked_array || is_seen(),
                _ => true,
            }
    }

    /// The objects that the program is seen to put under this name.
    fn origins(&self, owner: Owner) -> Vec<ObjectId> {
        let points_to = self.program.points_to;
        let sets: Vec<ObjectSetId> = match owner {
            Owner::Global { object, .. } => return vec![object],
            Owner::Holder(data) => {
                rows_of(&points_to.static_origins, data, |row| row.data).iter().map(|row| row.objects).collect()
            }
            Owner::Member(set) => set.into_iter().flat_map(|set| points_to.parts(set)).map(|row| row.objects).collect(),
        };
        let sets = sets.into_iter().map(|set| points_to.members(set));
        let telling = sets.filter(|set| set.len() <= MOST_ORIGINS && set.clone().all(|it| it != ObjectId::WORLD));
        telling.flatten().collect()
    }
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
