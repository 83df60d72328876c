//! Static single assignment form for memory, across calls, made on demand from the loads backwards.
//!
//! A cell is whatever some load reads: one field, one element, or any element of an array. Cells may overlap, and a
//! store makes a new version of each that it touches.

use cranelift_entity::{EntityRef, entity_impl};
use pefacts_facts::*;
use rustc_hash::FxHashMap;

use super::accesses::{Bytes, Extent, Object, Read, Write};
use super::{Builder, CONSTANT_DATA, Point, STATIC_DATA, UNDEFINED};
use crate::binding_times::contexts::functions_called;
use crate::binding_times::explain::Cause;
use crate::binding_times::graph::*;
use crate::binding_times::pointers::{Base, is_static_member};
use crate::binding_times::shape::Rank;

/// The bound on the work for all cells together. Later cells are dynamic.
const MOST_STEPS: usize = 3_000_000;
/// What a node counts for, against a look at one write.
const STEPS_PER_NODE: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cell(u32);
entity_impl!(Cell, "cell");

pub(super) struct CellData {
    pub object: Object,
    bytes: Bytes,
    /// The contexts in or under which it may be written.
    pub flows: FxHashMap<ContextId, Flow>,
    pub reads: Vec<(Point, Node)>,
    initial: Option<Node>,
}

#[derive(Clone, Copy)]
pub(super) enum Change {
    /// A call whose callee's context has a flow.
    Call(ValueId),
    /// It leaves nothing of the old version.
    Replace(Write),
    Update(Write),
    Clobber(ValueId, Node),
}

/// How a cell changes in one context.
#[derive(Default)]
pub(super) struct Flow {
    /// In order, each with its version once that is asked for.
    pub changes: Vec<(Point, Change, Option<Node>)>,
    /// The blocks at whose start versions meet. It is empty until the flow is first looked into.
    merges: FxHashMap<Rank, Option<Node>>,
}

/// A node that still lacks its inputs.
pub(super) enum Task {
    /// With the index of the change in that context's flow.
    Change(Cell, Node, ContextId, usize),
    Merge(Cell, Node, ContextId, Rank),
    Read(Read),
}

impl Builder<'_> {
    /// What a read finds in these bytes.
    pub(super) fn contents(&mut self, object: Object, bytes: Bytes, read: Read, tasks: &mut Vec<Task>) -> Node {
        let known = self.model.memory.cell_ids.get(&(object, bytes)).copied();
        let is_foreign = self.contexts[read.context].is_generic && !matches!(object, Object::Local(..));
        let cause = match known {
            _ if self.names(object, &self.program.request.dynamics) => Cause::Requested,
            _ if is_foreign => Cause::Generic,
            None if self.model.memory.steps > MOST_STEPS => Cause::Untracked,
            _ => {
                let (cell, point) =
                    (known.unwrap_or_else(|| self.add_cell(object, bytes)), self.point(read.context, read.instruction));
                self.model.memory.cells[cell].reads.push((point, read.load));
                return self.version_at(cell, point, tasks);
            }
        };
        self.add_part(Kind::Source(cause), read.context, read.instruction)
    }

    /// Whether the object stands for just one piece of memory in a call of the entry.
    pub(super) fn is_single(&self, object: Object) -> bool {
        match object {
            Object::Local(..) => true,
            Object::Part(part) => self.model.memory.part_addresses[&part].is_some(),
            Object::Whole(object) => {
                let row = &self.program.points_to[object];
                row.wrapper_call.or(row.site).is_none_or(|site| {
                    let context = self.contexts.sole(self.program.facts.function_of(site));
                    context.is_some_and(|it| self.model.graph.nest(self.node(it, site)) == Loop::ROOT)
                })
            }
        }
    }

    fn add_cell(&mut self, object: Object, bytes: Bytes) -> Cell {
        let (program, contexts, memory) = (self.program, self.contexts, &self.model.memory);
        let owner = object.owner();
        let (mut flows, mut steps): (FxHashMap<ContextId, Flow>, usize) = Default::default();
        let mut add =
            |point: Point, change| flows.entry(point.context).or_default().changes.push((point, change, None));

        let is_single = self.is_single(object);
        for &write in memory.writes.get(&object).into_iter().flatten() {
            steps += 1;
            let covers = write.bytes.place.exact().is_some_and(|start| start <= bytes.place.first)
                && bytes.end().min(self.size_of(object)) <= write.bytes.end();
            if write.bytes.overlaps(bytes) && (owner.is_some() || !contexts[write.point.context].is_generic) {
                let replaces = is_single && write.is_certain && write.is_whole && covers;
                add(write.point, if replaces { Change::Replace(write) } else { Change::Update(write) });
            }
        }
        let (id, mut is_hit) = (object.id(program), FxHashMap::default());
        for context in contexts.subtree(owner.unwrap_or(ContextId::ENTRY)) {
            steps += 1 + memory.clobbers[context].len();
            for clobber in &memory.clobbers[context] {
                let concerns = clobber.reentered.is_none_or(|top| owner.is_some_and(|owner| owner >= top));
                let hits = |set| id.is_some_and(|id| program.effects.contains(Some(set), id));
                if concerns && clobber.objects.is_none_or(|set| *is_hit.entry(set).or_insert_with(|| hits(set))) {
                    add(self.point(context, clobber.instruction), Change::Clobber(clobber.instruction, clobber.node));
                }
            }
        }

        let mut changed: Vec<ContextId> = flows.keys().copied().collect();
        while let Some(callee) = changed.pop() {
            // What one of a recursive group writes, the others may find when they are called.
            if owner.is_none_or(|owner| contexts[callee].group > owner) && contexts[callee].is_reentered {
                for sibling in contexts.siblings(callee) {
                    changed.extend((!flows.contains_key(&sibling)).then_some(sibling));
                    flows.entry(sibling).or_default();
                }
            }
            for (caller, call) in contexts.callers(callee).filter(|_| owner.is_none_or(|owner| callee > owner)) {
                changed.extend((!flows.contains_key(&caller)).then_some(caller));
                flows.entry(caller).or_default().changes.push((self.point(caller, call), Change::Call(call), None));
            }
        }
        for flow in flows.values_mut() {
            let is_call = |change: &Change| matches!(change, Change::Call(_));
            flow.changes.sort_by_key(|(point, change, _)| (*point, !is_call(change)));
            flow.changes.dedup_by(|next, first| next.0 == first.0 && is_call(&next.1));
            steps += flow.changes.len();
        }
        let memory = &mut self.model.memory;
        memory.steps += steps;
        let cell = memory.cells.push(CellData { object, bytes, flows, reads: Vec::new(), initial: None });
        memory.cell_ids.insert((object, bytes), cell);
        cell
    }

    fn size_of(&self, object: Object) -> u64 {
        let size = match object {
            Object::Local(_, slot) => self.program.facts[self.program.facts[slot].ty].size,
            Object::Whole(object) => self.program.points_to[object].size,
            Object::Part(_) => None,
        };
        size.unwrap_or(u64::MAX)
    }

    fn add_version(&mut self, cell: Cell, kind: Kind, context: ContextId, site: Site, nest: Loop) -> Node {
        let node = self.add_node(kind, context, site, nest);
        self.model.memory.cell_of.insert(node, cell);
        self.model.memory.steps += STEPS_PER_NODE;
        node
    }

    fn version_at(&mut self, cell: Cell, point: Point, tasks: &mut Vec<Task>) -> Node {
        let version = self.latest_version(cell, point, tasks);
        self.seen_from(version, point.context, point.rank)
    }

    fn latest_version(&mut self, cell: Cell, point: Point, tasks: &mut Vec<Task>) -> Node {
        let (context, shape) = (point.context, self.contexts.shape(point.context));
        let Some(flow) = self.model.memory.cells[cell].flows.get_mut(&context) else {
            return self.version_on_entry(cell, context, tasks);
        };
        if flow.merges.is_empty() {
            let mut stack: Vec<Rank> = flow.changes.iter().map(|(point, ..)| point.rank).collect();
            while let Some(rank) = stack.pop() {
                stack.extend(shape.blocks[rank].frontier.iter().filter(|&&it| flow.merges.insert(it, None).is_none()));
            }
            flow.merges.extend([(Rank::ENTRY, None), (shape.end(), None)]);
        }
        for rank in shape.dominators(point.rank) {
            let bound = if rank == point.rank { point } else { Point::end(context, rank) };
            let count = flow.changes.partition_point(|(at, ..)| *at < bound);
            if let Some(index) = count.checked_sub(1).filter(|&index| flow.changes[index].0.rank == rank) {
                return self.version_after(cell, context, index, tasks);
            }
            if flow.merges.contains_key(&rank) {
                return self.merged_version(cell, context, rank, tasks);
            }
        }
        Node::new(UNDEFINED)
    }

    fn flow(&mut self, cell: Cell, context: ContextId) -> &mut Flow {
        self.model.memory.cells[cell].flows.entry(context).or_default()
    }

    fn version_after(&mut self, cell: Cell, context: ContextId, index: usize, tasks: &mut Vec<Task>) -> Node {
        let (point, change, known) = self.flow(cell, context).changes[index];
        let version = known.unwrap_or_else(|| {
            let instruction = match change {
                Change::Replace(write) => return self.stored(cell, write, tasks),
                Change::Update(write) => write.instruction,
                Change::Call(instruction) | Change::Clobber(instruction, _) => instruction,
            };
            let nest = self.model.frames[context].nest(point.rank);
            let version = self.add_version(cell, Kind::Merge, context, Site::Instruction(instruction), nest);
            tasks.push(Task::Change(cell, version, context, index));
            version
        });
        *self.flow(cell, context).changes[index].2.insert(version)
    }

    fn merged_version(&mut self, cell: Cell, context: ContextId, rank: Rank, tasks: &mut Vec<Task>) -> Node {
        if let Some(version) = self.flow(cell, context).merges[&rank] {
            return version;
        }
        let (data, shape) = (&self.contexts[context], self.contexts.shape(context));
        let is_fresh = self.model.memory.cells[cell].object.owner() == Some(context);
        let version = if rank == Rank::ENTRY && (data.recursive_calls.is_empty() || is_fresh) {
            self.version_on_entry(cell, context, tasks)
        } else {
            let kind = if rank == Rank::ENTRY || shape.is_header(rank) { Kind::Header } else { Kind::Merge };
            let site = Site::Start(shape.block(if rank == shape.end() { Rank::ENTRY } else { rank }));
            let version = self.add_version(cell, kind, context, site, self.model.frames[context].nest(rank));
            tasks.push(Task::Merge(cell, version, context, rank));
            version
        };
        self.flow(cell, context).merges.insert(rank, Some(version));
        version
    }

    /// The version with which a context is first entered.
    fn version_on_entry(&mut self, cell: Cell, context: ContextId, tasks: &mut Vec<Task>) -> Node {
        match self.contexts[context].parent {
            Some((caller, call)) if self.model.memory.cells[cell].object.owner() != Some(context) => {
                self.version_at(cell, self.point(caller, call), tasks)
            }
            _ => {
                let initial = self.model.memory.cells[cell].initial.unwrap_or_else(|| self.initial_version(cell));
                *self.model.memory.cells[cell].initial.insert(initial)
            }
        }
    }

    fn initial_version(&mut self, cell: Cell) -> Node {
        let (program, &CellData { object, bytes, ref flows, .. }) = (self.program, &self.model.memory.cells[cell]);
        let cause = match object {
            Object::Local(..) => return Node::new(UNDEFINED),
            Object::Part(_) => Cause::Written,
            Object::Whole(object) => {
                // A block of the heap may be zeroed or copied as it is made, which is static if the call is.
                let Some(global) = program.points_to[object].global else { return Node::new(CONSTANT_DATA) };
                let is_promised = program.request.root.static_globals.contains(&global)
                    || is_static_member(program, Base::Object(object), bytes.place, bytes.size);
                match is_promised {
                    true if flows.is_empty() => return Node::new(STATIC_DATA),
                    _ if program.starts_program && program.facts[global].is_defined => {
                        return Node::new(CONSTANT_DATA);
                    }
                    true => Cause::Written,
                    false => Cause::Global,
                }
            }
        };
        self.add_version(cell, Kind::Source(cause), ContextId::ENTRY, Site::Nowhere, Loop::ROOT)
    }

    /// What a write puts into a cell. Of a copy or a whole struct, that is the matching part of its source.
    fn stored(&mut self, cell: Cell, write: Write, tasks: &mut Vec<Task>) -> Node {
        let (CellData { object, bytes, .. }, context) = (&self.model.memory.cells[cell], write.point.context);
        let (program, bytes, instruction) = (self.program, *bytes, write.instruction);
        if let Object::Local(owner, slot) = *object
            && program.facts[instruction].op == Op::Store
            && program.lookup.parameters(program.request.root.entry).contains(&program.lookup.operand(instruction, 1))
            && is_static_member(program, Base::Local(owner, slot), bytes.place, bytes.size)
        {
            return Node::new(STATIC_DATA);
        }
        let stores_record = program.facts[instruction].op == Op::Store
            && program.facts.type_of(program.lookup.operand(instruction, 1)).kind.is_record()
            && !matches!(self.model.graph.kind(write.store), Kind::Source(_));
        let is_part = write.is_whole && bytes.size < write.bytes.size && (stores_record || write.copies.is_some());
        let store = match within(bytes, write.bytes) {
            Some(within) if is_part => {
                let extent = Extent { within, size: Some(bytes.size), ..Extent::UNKNOWN };
                let (to, source) = match write.copies {
                    Some([to, from]) => {
                        let load = self.add_part(Kind::Load(Storage::Scalar), context, instruction);
                        tasks.push(Task::Read(Read { context, instruction, operand: from, extent, load }));
                        (to, load)
                    }
                    None => (0, self.part_of_operand(context, (instruction, 1), extent, tasks)),
                };
                let store = self.add_part(Kind::Store(Storage::Scalar), context, instruction);
                let address = self.operand(context, instruction, to);
                self.add_edge(address, store, ADDRESS);
                self.add_edge(source, store, VALUE);
                store
            }
            _ => write.store,
        };
        self.model.memory.stores.push((store, cell));
        store
    }

    pub(super) fn finish(&mut self, tasks: &mut Vec<Task>) {
        while let Some(task) = tasks.pop() {
            match task {
                Task::Read(read) => self.connect_read(read, tasks),
                Task::Change(cell, version, context, index) => {
                    self.connect_change(cell, version, context, index, tasks)
                }
                Task::Merge(cell, version, context, Rank::ENTRY) => {
                    let first = self.version_on_entry(cell, context, tasks);
                    self.add_edge(first, version, VALUE);
                    for &(caller, call) in &self.contexts[context].recursive_calls {
                        let again = self.version_at(cell, self.point(caller, call), tasks);
                        self.add_edge(again, version, VALUE);
                    }
                }
                Task::Merge(cell, version, context, rank) => {
                    let sources = self.contexts.shape(context).blocks[rank].incoming.iter();
                    let inputs =
                        sources.map(|&(it, _)| self.version_at(cell, Point::end(context, it), tasks)).collect();
                    self.merge_paths(version, context, rank, inputs);
                }
            }
        }
    }

    fn connect_change(&mut self, cell: Cell, version: Node, context: ContextId, index: usize, tasks: &mut Vec<Task>) {
        let (point, change, _) = self.flow(cell, context).changes[index];
        let follows_another = index > 0 && self.flow(cell, context).changes[index - 1].0 == point;
        let before = |builder: &mut Self, tasks: &mut Vec<Task>| match follows_another {
            true => builder.version_after(cell, context, index - 1, tasks),
            false => builder.version_at(cell, point, tasks),
        };
        let is_scalar = self.model.memory.cells[cell].bytes.place.exact().is_some();
        let (new, is_doubtful) = match change {
            Change::Replace(write) | Change::Update(write) => (self.stored(cell, write, tasks), !write.is_certain),
            Change::Clobber(_, node) => (node, matches!(self.model.graph.kind(node), Kind::Store(_))),
            Change::Call(call) => {
                let callees: Vec<ContextId> = self.contexts.callees(context, call).collect();
                let has_others = self.program.points_to.calls_unknown_code(call)
                    || functions_called(self.program, &self.contexts[context].pointers, call).len() > callees.len();
                let mut inputs = Vec::from_iter(has_others.then(|| before(self, tasks)));
                for callee in callees {
                    let data = &self.model.memory.cells[cell];
                    inputs.push(
                        if data.flows.contains_key(&callee) && data.object.owner().is_none_or(|it| callee > it) {
                            let last =
                                self.version_at(cell, Point::end(callee, self.contexts.shape(callee).end()), tasks);
                            self.returned(last, context, call, callee)
                        } else {
                            before(self, tasks)
                        },
                    );
                }
                return self.merge_callees(version, context, call, inputs);
            }
        };
        let old = before(self, tasks);
        self.add_edge(old, version, VALUE);
        self.add_edge(new, version, if is_doubtful && is_scalar { DOUBT } else { VALUE });
    }
}

/// Where `part` lies from the start of `whole`, if it lies within it, or within each of its elements alike.
fn within(part: Bytes, whole: Bytes) -> Option<Place> {
    let Place { first, stride, last } = part.place;
    let within = match whole.place.exact() {
        Some(start) if !part.place.is_endless() => {
            Place { first: first.checked_sub(start)?, stride, last: last - start }
        }
        None if stride % whole.place.stride == 0 && whole.size <= whole.place.stride.into() => {
            Place::at((i64::from(first) - i64::from(whole.place.first)).rem_euclid(whole.place.stride.into()) as u32)
        }
        _ => return None,
    };
    (Bytes { place: within, size: part.size }.end() <= whole.size).then_some(within)
}

impl Object {
    /// The context with whose every call it starts afresh.
    pub(super) fn owner(self) -> Option<ContextId> {
        if let Object::Local(owner, _) = self { Some(owner) } else { None }
    }
}
