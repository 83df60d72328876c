//! What each load and store touches.

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use pefacts_facts::*;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::regions::{Finding, Findings, MixedRead, Region};
use super::versions::{Cell, CellData};
use super::views::Access;
use super::{Builder, Point, STATIC_DATA};
use crate::binding_times::Subject;
use crate::binding_times::explain::Cause;
use crate::binding_times::graph::*;
use crate::binding_times::pointers::{Base, Part, Pointer, part};
use crate::binding_times::program::{Program, Summary};

/// Memory whose contents are followed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Object {
    Local(ContextId, SlotId),
    /// A global, or a block that the entry allocates.
    Whole(ObjectId),
    /// A part of static data that the entry writes, in all the objects that have it.
    Part(Part),
}

/// So many bytes at each of some offsets.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Bytes {
    pub place: Place,
    pub size: u64,
}

impl Bytes {
    pub const ALL: Bytes = Bytes { place: Place::START, size: Place::ENDLESS as u64 };

    pub fn overlaps(self, other: Bytes) -> bool {
        self.place.overlaps(self.size, other.place, other.size)
    }

    pub fn end(self) -> u64 {
        u64::from(self.place.last).saturating_add(self.size)
    }
}

/// The bytes that an access touches, from its address on.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub within: Place,
    pub size: Option<u64>,
    /// Whether a write surely replaces all of them.
    pub is_whole: bool,
    pub bit_field: Option<FieldId>,
}

impl Extent {
    pub const UNKNOWN: Extent = Extent { within: Place::START, size: None, is_whole: false, bit_field: None };

    pub fn of(program: &Program, access: ValueId) -> Extent {
        if let Some(row) = program.lookup.members.get(access) {
            let field = &program.facts[row.field];
            let within = Place::START.after(u32::try_from(field.offset).map_or(Step::Anywhere, Step::Member));
            return Extent { within, size: Some(field.size), is_whole: false, bit_field: Some(row.field) };
        }
        Extent { size: program.lookup.accesses.get(access).map(|row| row.size), is_whole: true, ..Extent::UNKNOWN }
    }

    /// `range` is `place` with the whole of the array that it is in, which an access of unknown size stays within.
    pub fn at(self, place: Place, range: Place) -> Bytes {
        let Some(size) = self.size else {
            return Bytes { place: range, size: if range.stride == 0 { Bytes::ALL.size } else { range.stride.into() } };
        };
        let Place { first, stride, last } = self.within;
        let start = place.after(Step::Member(first));
        let length = last.checked_sub(first).and_then(|span| span.checked_div(stride)?.checked_add(1));
        let length = length.filter(|_| !self.within.is_endless());
        Bytes { place: start.after(Step::Element { stride, length, index: None }), size }
    }
}

/// A read of what an operand of an instruction points to.
#[derive(Clone, Copy)]
pub(super) struct Read {
    pub context: ContextId,
    pub instruction: ValueId,
    pub operand: usize,
    pub extent: Extent,
    pub load: Node,
}

#[derive(Clone, Copy)]
pub(super) struct Write {
    pub point: Point,
    pub instruction: ValueId,
    pub bytes: Bytes,
    pub store: Node,
    /// Whether it writes this object, and not perhaps another.
    pub is_certain: bool,
    pub is_whole: bool,
    /// For a copy, the positions of the operands to which and from which it copies.
    pub copies: Option<[usize; 2]>,
}

/// A write of which only the objects are known.
#[derive(Clone, Copy)]
pub(super) struct Clobber {
    pub instruction: ValueId,
    pub node: Node,
    /// None stands for all.
    pub objects: Option<EffectSetId>,
    /// For a recursive call, the context that it goes back to. It only concerns the locals from there down.
    pub reentered: Option<ContextId>,
}

/// Where an address may lead.
#[derive(Default)]
pub(super) struct Targets {
    objects: SmallVec<[(Object, Bytes); 1]>,
    pub static_data: SmallVec<[ObjectId; 2]>,
    /// The globals among them that are not read-only, whether they are followed or not.
    pub globals: SmallVec<[(ObjectId, Bytes); 1]>,
    pub is_static: bool,
    is_constant: bool,
    /// Why it may lead to other memory too.
    pub elsewhere: Option<Cause>,
    /// Whether it may lead to an earlier activation's local.
    is_ambiguous: bool,
}

#[derive(Default)]
pub struct Memory {
    reads: Vec<Read>,
    pub(super) writes: FxHashMap<Object, Vec<Write>>,
    pub(super) clobbers: SecondaryMap<ContextId, Vec<Clobber>>,
    /// The parts by which each object of static data is written.
    static_writes: FxHashMap<ObjectId, FxHashSet<Option<Part>>>,
    /// The parts that are written through any pointer.
    written_parts: FxHashSet<Part>,
    /// The one parameter and offset by which a part of static data is reached, if it is just one.
    pub(super) part_addresses: FxHashMap<Part, Option<(u32, u32)>>,
    /// `(object, bytes, node)`: the memory is needed at run time if this node is dynamic.
    pub(super) touches: Vec<(Object, Bytes, Node)>,
    /// `(objects, node)`, likewise.
    pub(super) vague_touches: Vec<(EffectSetId, Node)>,
    pub(super) cells: PrimaryMap<Cell, CellData>,
    pub(super) cell_ids: FxHashMap<(Object, Bytes), Cell>,
    /// The cell that each merge of memory is a version of.
    pub cell_of: FxHashMap<Node, Cell>,
    /// Each store that makes a version of a cell.
    pub stores: Vec<(Node, Cell)>,
    /// The work done on cells so far.
    pub(super) steps: usize,
}

impl Builder<'_> {
    pub(super) fn read(
        &mut self,
        context: ContextId,
        instruction: ValueId,
        operand: usize,
        extent: Extent,
        load: Node,
    ) {
        self.model.memory.reads.push(Read { context, instruction, operand, extent, load });
    }

    pub(super) fn copy(
        &mut self,
        context: ContextId,
        instruction: ValueId,
        ends: [usize; 2],
        extent: Extent,
        store: Node,
    ) {
        let load = self.add_part(Kind::Load(Storage::Scalar), context, instruction);
        self.read(context, instruction, ends[1], extent, load);
        self.add_edge(load, store, VALUE);
        let is_volatile = matches!(self.model.graph.kind(store), Kind::Source(_));
        self.write(context, instruction, ends[0], extent, store, (!is_volatile).then_some(ends));
    }

    pub(super) fn write(
        &mut self,
        context: ContextId,
        instruction: ValueId,
        operand: usize,
        extent: Extent,
        store: Node,
        copies: Option<[usize; 2]>,
    ) {
        let (address, address_node) =
            (self.program.lookup.operand(instruction, operand), self.operand(context, instruction, operand));
        self.add_edge(address_node, store, ADDRESS);
        let pointer = self.contexts[context].pointers[address];
        let (mut targets, part) = (self.targets(context, address, extent), self.part(pointer, extent));
        self.model.memory.written_parts.extend(part);
        self.note_written_views(Access { context, instruction, address, extent }, &targets);
        for &object in &targets.static_data {
            self.model.memory.static_writes.entry(object).or_default().insert(part);
        }
        if let Some(part) = part.filter(|_| targets.is_static) {
            self.note_address(part, pointer);
            targets.objects.push((Object::Part(part), Bytes::ALL));
        }
        if targets.elsewhere == Some(Cause::VagueAddress) {
            let clobber = self.program.writes_of(instruction).map(|objects| Clobber {
                instruction,
                node: store,
                objects: Some(objects),
                reentered: None,
            });
            self.model.memory.clobbers[context].extend(clobber);
        }
        if let Kind::Store(storage) = &mut self.model.graph.nodes[store].kind
            && pointer.is_indexed
            && targets.objects.iter().any(|&(object, _)| is_made_by_entry(self.program, object))
        {
            *storage = Storage::LocalArray;
        }
        let is_certain = targets.objects.len() == 1 && targets.elsewhere.is_none() && !targets.is_ambiguous;
        let (point, is_whole) = (self.point(context, instruction), extent.is_whole && extent.size.is_some());
        for (object, bytes) in targets.objects {
            let write = Write { point, instruction, bytes, store, is_certain, is_whole, copies };
            self.model.memory.writes.entry(object).or_default().push(write);
            self.model.memory.touches.push((object, bytes, address_node));
            if self.names(object, &self.program.request.keys) {
                self.model.forced.push(store);
            }
        }
    }

    /// Code that is not followed reads and writes what its side effects say.
    pub(super) fn touch_unseen(&mut self, context: ContextId, instruction: ValueId, node: Node) {
        let program = self.program;
        self.model.memory.vague_touches.extend(program.reads_of(instruction).map(|objects| (objects, node)));
        let callee = program.lookup.call_sites.get(instruction).and_then(|row| row.callee);
        let resumes = callee.is_some_and(|callee| program.facts[callee].returns_twice);
        let objects = if resumes { Some(None) } else { program.writes_of(instruction).map(Some) };
        let clobber = objects.map(|objects| Clobber { instruction, node, objects, reentered: None });
        self.model.memory.clobbers[context].extend(clobber);
    }

    /// `sscanf(text, "%d", &config->width)`. A clobber reaches no static data, under its own name or a global's.
    pub(super) fn write_through_operands(&mut self, context: ContextId, instruction: ValueId, source: Node) {
        let (program, written) = (self.program, self.program.writes_of(instruction));
        for (position, operand) in program.lookup.operands_of(instruction).enumerate() {
            let targets = self.targets(context, operand, Extent::UNKNOWN);
            let mut objects = targets.globals.iter().map(|&(object, _)| object).chain(targets.static_data);
            if program.is_pointer(operand) && objects.any(|object| program.effects.contains(written, object)) {
                self.write(context, instruction, position, Extent::UNKNOWN, source, None);
            }
        }
    }

    /// A recursive call may write the locals of the activations that it repeats.
    pub(super) fn reenter(&mut self, context: ContextId, instruction: ValueId, callee: ContextId) {
        if let objects @ Some(_) = self.program.writes_of(instruction) {
            let node = self.add_part(Kind::Source(Cause::Reentered), context, instruction);
            self.model.memory.clobbers[context].push(Clobber { instruction, node, objects, reentered: Some(callee) });
        }
    }

    pub(super) fn connect_memory(&mut self) {
        let mut reads = std::mem::take(&mut self.model.memory.reads);
        // Those nearest to the entry come first, since the work on cells has a bound.
        reads.sort_by_key(|read| self.contexts[read.context].is_generic);
        for read in &reads {
            let address = self.program.lookup.operand(read.instruction, read.operand);
            let pointer = self.contexts[read.context].pointers[address];
            if let Some(part) = self.part(pointer, read.extent)
                && self.model.memory.part_addresses.contains_key(&part)
            {
                self.note_address(part, pointer);
            }
        }
        let mut tasks = Vec::new();
        for read in reads {
            self.connect_read(read, &mut tasks);
            self.finish(&mut tasks);
        }
    }

    /// Gives a load its address and its contents.
    pub(super) fn connect_read(&mut self, read: Read, tasks: &mut Vec<super::versions::Task>) {
        let Read { context, instruction, operand, extent, load } = read;
        let address = self.program.lookup.operand(instruction, operand);
        let pointer = self.contexts[context].pointers[address];
        let (mut targets, part) = (self.targets(context, address, extent), self.part(pointer, extent));
        let is_written = |memory: &Memory| part.is_some_and(|part| memory.written_parts.contains(&part));
        let access = Access { context, instruction, address, extent };
        if self.is_member_on_way(access) && !is_written(&self.model.memory) {
            for (written, _) in self.overwriters(read, &targets, tasks) {
                self.add_edge(written, load, OVERLAP);
            }
            return self.add_edge(Node::new(STATIC_DATA), load, VALUE);
        }
        let address_node = self.operand(context, instruction, operand);
        self.add_edge(address_node, load, ADDRESS);

        let is_mixed =
            targets.is_static && (!targets.objects.is_empty() || targets.elsewhere.is_some() || targets.is_ambiguous);
        let is_overwritten = targets.is_static && self.may_be_overwritten(&targets, part);
        let written_part = part.filter(|part| targets.is_static && self.model.memory.part_addresses.contains_key(part));
        targets.objects.extend(written_part.map(|part| (Object::Part(part), Bytes::ALL)));
        if targets.elsewhere == Some(Cause::VagueAddress) {
            self.model.memory.vague_touches.extend(self.program.reads_of(instruction).map(|objects| (objects, load)));
        }

        let mut findings = Findings::new();
        findings.extend((targets.is_static && written_part.is_none()).then_some(Finding::Static));
        findings.extend(targets.is_constant.then_some(Finding::Constant));
        // A library function that stays needs all that it reads.
        let witness =
            if self.program.facts[instruction].op == Op::Load { address_node } else { self.node(context, instruction) };
        for &(object, bytes) in &targets.objects {
            self.model.memory.touches.push((object, bytes, witness));
            let region = if matches!(object, Object::Part(_)) { Region::Static } else { Region::Variable };
            findings.push(Finding::Version(self.contents(object, bytes, read, tasks), region));
        }
        let elsewhere = targets.elsewhere.or(findings.is_empty().then_some(Cause::Foreign));
        let mut source = |cause| self.add_part(Kind::Source(cause), context, instruction);
        findings.extend(elsewhere.map(|cause| Finding::Unfollowed(source(cause))));
        findings.extend(is_overwritten.then(|| Finding::Doubt(source(Cause::Written), Region::Static)));
        findings.extend(targets.is_ambiguous.then(|| Finding::Doubt(source(Cause::Reentered), Region::Variable)));
        let overwriters = self.overwriters(read, &targets, tasks);
        findings.extend(overwriters.into_iter().map(|(written, region)| Finding::Overlap(written, region)));

        if let Kind::Load(_) = self.model.graph.kind(load) {
            self.model.graph.nodes[load].kind = Kind::Load(self.storage(pointer, &targets));
        }
        if is_mixed {
            self.mixed_reads.push(MixedRead { read, address: address_node, findings });
        } else {
            self.connect_findings(read, &findings);
        }
    }

    fn storage(&self, pointer: Pointer, targets: &Targets) -> Storage {
        let is_one_of_many = |&(object, bytes): &(Object, Bytes)| match object {
            Object::Part(part) => !matches!(part, Part::Field(_)),
            _ => bytes.place.exact().is_none() || !self.is_single(object),
        };
        let is_local = || targets.objects.iter().any(|&(object, _)| is_made_by_entry(self.program, object));
        match pointer.is_indexed {
            true if is_local() => Storage::LocalArray,
            true => Storage::Array,
            false if targets.objects.iter().any(is_one_of_many) => Storage::Array,
            false => Storage::Scalar,
        }
    }

    /// Whether static data may be written under another name than `part`. Different fields do not overlap.
    fn may_be_overwritten(&self, targets: &Targets, part: Option<Part>) -> bool {
        let written = targets.static_data.iter().filter_map(|object| self.model.memory.static_writes.get(object));
        written.flatten().any(|&other| match (part, other) {
            (Some(Part::Field(_)), Some(Part::Field(_))) => false,
            _ => part.is_none() || part != other,
        })
    }

    /// None if the access may take in fields that go by other names.
    pub(super) fn part(&self, pointer: Pointer, extent: Extent) -> Option<Part> {
        let facts = self.program.facts;
        let holds_records = |field: FieldId| {
            let mut types = std::iter::successors(Some(facts[field].ty), |&ty| facts[ty].inner);
            types.find(|&ty| facts[ty].kind != TypeKind::Array).is_some_and(|ty| facts[ty].kind.is_record())
        };
        let named = extent.bit_field.map(|field| part(self.program, field)).or(pointer.part);
        named.filter(|&part| !matches!(part, Part::Field(field) if holds_records(field)))
    }

    fn note_address(&mut self, part: Part, pointer: Pointer) {
        let address = match (pointer.base, pointer.offset, part) {
            (Base::StaticData(Some(parameter)), Some(offset), Part::Field(_)) => Some((parameter, offset)),
            _ => None,
        };
        let known = self.model.memory.part_addresses.entry(part).or_insert(address);
        *known = known.filter(|_| *known == address);
    }

    pub(super) fn names(&self, object: Object, subjects: &[Subject]) -> bool {
        let subject = match object {
            Object::Local(_, slot) => self.program.facts[slot].variable.map(Subject::Local),
            Object::Whole(object) => self.program.points_to[object].global.map(Subject::Global),
            Object::Part(_) => None,
        };
        subject.is_some_and(|subject| subjects.contains(&subject))
    }

    fn targets(&self, context: ContextId, address: ValueId, extent: Extent) -> Targets {
        let (program, pointer) = (self.program, self.contexts[context].pointers[address]);
        let (summary, mut targets) = (program.summary_of(address), Targets::default());
        let static_data = || summary.map(|it| it.static_data.clone()).unwrap_or_default();
        let bytes = extent.at(pointer.place(), pointer.range);
        match pointer.base {
            Base::Local(owner, slot) => targets.objects.push((Object::Local(owner, slot), bytes)),
            Base::Object(object) => self.add_target(context, object, bytes, &mut targets),
            Base::LibraryTable => targets.is_constant = true,
            Base::StaticData(_) => (targets.is_static, targets.static_data) = (true, static_data()),
            base => {
                let Some(summary) = summary else { return targets };
                let bound: &Summary = if let Base::Among(set) = base { program.summary(set) } else { summary };
                if bound.has_static_data() && summary.has_static_data() {
                    (targets.is_static, targets.static_data) = (true, static_data());
                }
                let mut add = |object, bytes| self.add_target(context, object, bytes, &mut targets);
                match (&summary.variables, &bound.variables) {
                    (Some(variables), bound) => {
                        let is_allowed = |object| bound.as_ref().is_none_or(|it| it.iter().any(|it| it.0 == object));
                        let allowed = variables.iter().filter(|it| is_allowed(it.0));
                        allowed.for_each(|&(object, place)| add(object, extent.at(place, place)));
                    }
                    (None, Some(bound)) => bound.iter().for_each(|&(object, _)| add(object, Bytes::ALL)),
                    (None, None) => targets.elsewhere = Some(Cause::VagueAddress),
                }
                targets.is_constant = bound.has_constants && bound.variables.is_some();
            }
        }
        targets
    }

    fn add_target(&self, context: ContextId, object: ObjectId, bytes: Bytes, targets: &mut Targets) {
        let (row, is_generic) = (&self.program.points_to[object], self.contexts[context].is_generic);
        if row.kind == ObjectKind::Global && row.global.is_some_and(|global| !self.program.facts[global].is_read_only) {
            targets.globals.push((object, bytes));
        }
        match (row.kind, row.slot) {
            _ if self.program.constants.contains(object) => targets.is_constant = true,
            _ if row.is_outside_entry => targets.elsewhere = Some(Cause::Foreign),
            (ObjectKind::Slot, Some(slot)) => {
                let count = targets.objects.len();
                for owner in self.contexts.chain(context) {
                    if self.contexts[owner].function == self.program.facts[slot].function {
                        targets.objects.push((Object::Local(owner, slot), bytes));
                        targets.is_ambiguous |= self.contexts[owner].is_reentered;
                    }
                }
                // Its function is not above this context. It is not active, unless it was left by a recursive call.
                let may_be_active = || self.contexts.chain(context).any(|it| self.contexts[it].is_reentered);
                targets.is_ambiguous |= targets.objects.len() == count && may_be_active();
            }
            (ObjectKind::Global | ObjectKind::Heap | ObjectKind::Stack, _) if is_generic => {
                targets.elsewhere = Some(Cause::Generic);
            }
            (ObjectKind::Global | ObjectKind::Heap | ObjectKind::Stack, _) => {
                targets.objects.push((Object::Whole(object), bytes));
            }
            _ => targets.elsewhere = Some(Cause::Foreign),
        }
    }
}

pub(super) fn is_made_by_entry(program: &Program, object: Object) -> bool {
    match object {
        Object::Local(..) => true,
        Object::Whole(object) => program.points_to[object].kind != ObjectKind::Global,
        Object::Part(_) => false,
    }
}

impl Object {
    /// What points-to calls it.
    pub fn id(self, program: &Program) -> Option<ObjectId> {
        match self {
            Object::Local(_, slot) => program.slot_objects[slot],
            Object::Whole(object) => Some(object),
            Object::Part(_) => None,
        }
    }
}
