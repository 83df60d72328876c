//! The constraint graph, which knows nothing of C or of calls. [`super::rules`] solves it in rounds.

use std::cell::{Cell, RefCell};

use cranelift_entity::SecondaryMap;
use pefacts_facts::Place;

use super::memory::{Memory, Mode};
use super::rules;
use super::targets::{Path, TargetSet, TargetSets};
use crate::components::visit_components;
use crate::sets::{Object, Sets, handle};

handle!(
    /// Something that holds addresses: values of the program, a cell of memory, or a hub between the two.
    Node
);

impl Node {
    /// Holds the address of the world, which stands for every address that has escaped.
    pub const WORLD: Node = Node(0);
    /// Receives what is handed to the world.
    pub const ESCAPED: Node = Node(1);
}

/// A load into `value`, or a store of it, of `size` bytes at the end of a path from a pointer.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Access {
    pub mode: Mode,
    pub path: Path,
    pub size: u32,
    pub value: Node,
    /// The pointer's targets whose cells are already connected to `value`.
    pub connected: Cell<TargetSet>,
}

#[derive(Clone, Default)]
pub struct NodeData {
    pub targets: TargetSet,
    /// Whether it must not be merged just for being saturated.
    pub stays_apart: bool,
    pub copies: Vec<Node>,
    pub moves: Vec<(Node, Path)>,
    pub accesses: Vec<Access>,
}

/// A node that points into this many objects is saturated: it has little precision left to lose.
const SATURATION: usize = 128;

pub struct Graph {
    pub sets: RefCell<TargetSets>,
    pub memory: RefCell<Memory>,
    /// Only representatives have data, and only they are copied or moved to.
    pub nodes: SecondaryMap<Node, NodeData>,
    merged_into: SecondaryMap<Node, Option<Node>>,
    /// Addresses that have reached a node since the last round.
    arrivals: Vec<(Node, TargetSet)>,
    copy_count: usize,
    /// How many copies there were after cycles were last merged.
    acyclic_copy_count: usize,
    /// Whether the last round changed a good part of the nodes.
    has_grown_much: bool,
}

impl Graph {
    /// It starts with the world and the string literals as objects.
    pub fn new(word_size: u32) -> Graph {
        let mut graph = Graph {
            sets: RefCell::default(),
            memory: RefCell::new(Memory::new(word_size)),
            nodes: SecondaryMap::new(),
            merged_into: SecondaryMap::new(),
            arrivals: Vec::new(),
            copy_count: 0,
            acyclic_copy_count: 0,
            has_grown_much: false,
        };
        graph.new_nodes(2);
        graph.nodes[Node::ESCAPED].stays_apart = true;
        graph.new_object(None, true);
        graph.new_object(Some(0), false);
        graph.address(Node::WORLD, Object::WORLD, Place::ANYWHERE);
        graph
    }

    /// The first of `count` consecutive nodes.
    pub fn new_nodes(&mut self, count: u32) -> Node {
        let node_count = &mut self.memory.get_mut().node_count;
        Node(std::mem::replace(node_count, *node_count + count))
    }

    pub fn new_object(&mut self, size: Option<u64>, is_writable: bool) -> Object {
        self.memory.get_mut().new_object(size, is_writable)
    }

    pub fn representative(&self, node: Node) -> Node {
        self.merged_into[node].unwrap_or(node)
    }

    pub fn targets(&self, node: Node) -> TargetSet {
        self.nodes[self.representative(node)].targets
    }

    /// `node = &object`.
    pub fn address(&mut self, node: Node, object: Object, place: Place) {
        let targets = self.sets.get_mut().single(object, place);
        self.add_targets(node, targets);
    }

    pub fn add_targets(&mut self, node: Node, targets: TargetSet) {
        if targets != TargetSet::EMPTY && targets != self.targets(node) {
            self.arrivals.push((node, targets));
        }
    }

    /// `to = from`.
    pub fn copy(&mut self, to: Node, from: Node) {
        let (to, from) = (self.representative(to), self.representative(from));
        if to != from && self.nodes[from].copies.last() != Some(&to) {
            self.nodes[from].copies.push(to);
            self.copy_count += 1;
            self.add_targets(to, self.targets(from));
        }
    }

    /// `to = &from->path`.
    pub fn flow(&mut self, to: Node, from: Node, path: Path) {
        if path == Path::EMPTY {
            return self.copy(to, from);
        }
        let (to, from) = (self.representative(to), self.representative(from));
        self.nodes[from].moves.push((to, path));
        let moved = self.sets.get_mut().after(self.nodes[from].targets, path);
        self.add_targets(to, moved);
    }

    /// `value = pointer->path`, or `pointer->path = value`.
    pub fn access(&mut self, mode: Mode, pointer: Node, path: Path, size: u32, value: Node) {
        let pointer = self.representative(pointer);
        self.nodes[pointer].accesses.push(Access { mode, path, size, value, connected: Cell::default() });
        self.revisit(pointer);
    }

    fn revisit(&mut self, node: Node) {
        let targets = self.targets(node);
        self.arrivals.extend((targets != TargetSet::EMPTY).then_some((node, targets)));
    }

    /// The object starts with an address at this offset, even if it cannot be written.
    pub fn initialize(&mut self, object: Object, offset: Place, size: u32, targets: TargetSet) {
        for words in self.memory.get_mut().words(offset, size) {
            if let Some(cell) = self.memory.get_mut().cell(object, words) {
                self.add_targets(cell.written, targets);
            }
        }
    }

    /// Runs one round, unless there is nothing to do.
    pub fn advance(&mut self) -> bool {
        for (from, to) in std::mem::take(&mut self.memory.get_mut().overlaps) {
            self.copy(to, from);
        }
        if self.arrivals.is_empty() {
            return false;
        }
        // The search takes time for the whole graph, so it waits until that has grown by some fraction.
        if self.copy_count > self.acyclic_copy_count + self.acyclic_copy_count / 8 || self.has_grown_much {
            self.merge_saturated();
            self.merge_cycles();
            self.redirect();
        }
        let arrivals = std::mem::take(&mut self.arrivals);
        let round = rules::run(self, &arrivals);
        self.has_grown_much = round.grown.len() > self.memory.get_mut().node_count as usize / 16;
        for (node, targets) in round.grown {
            self.nodes[node].targets = targets;
        }
        for (from, to) in round.copies {
            self.copy(to, from);
        }
        true
    }

    /// The nodes on a cycle of copies hold the same addresses, so one can stand for them all.
    fn merge_cycles(&mut self) {
        let mut merges = Vec::new();
        // Most nodes are merged already or lead nowhere, so the search numbers just the others.
        let (mut sources, mut numbers) = (Vec::new(), SecondaryMap::<Node, Option<u32>>::new());
        for (node, data) in self.nodes.iter().filter(|(_, data)| !data.copies.is_empty()) {
            numbers[node] = Some(sources.len() as u32);
            sources.push((node, &data.copies[..]));
        }
        let successors = |from: u32| sources[from as usize].1.iter().filter_map(|&to| numbers[self.representative(to)]);
        visit_components(sources.len(), successors, |cycle| {
            merges.extend(cycle[1..].iter().map(|&node| (sources[cycle[0] as usize].0, sources[node as usize].0)));
        });
        self.merge_all(merges);
    }

    /// In a large program most pointers end up with the same large set, and each addition to it would visit them all.
    /// Merging those that are equal now may add to a set later, which is sound.
    fn merge_saturated(&mut self) {
        let (sets, mut merges) = (self.sets.get_mut(), Vec::new());
        let mut first_holders = SecondaryMap::<TargetSet, Option<Option<Node>>>::new();
        for (node, data) in self.nodes.iter().filter(|(_, data)| !data.stays_apart) {
            let first = first_holders[data.targets].get_or_insert_with(|| {
                let objects = sets.objects_of(data.targets);
                (sets.objects.len(objects) >= SATURATION).then_some(node)
            });
            merges.extend(first.filter(|&first| first != node).map(|first| (first, node)));
        }
        self.merge_all(merges);
    }

    /// `(kept, gone)`, all of them representatives. No node is both.
    fn merge_all(&mut self, merges: Vec<(Node, Node)>) {
        merges.into_iter().for_each(|(kept, gone)| self.merge(kept, gone));
        for node in self.merged_into.keys() {
            self.merged_into[node] = self.merged_into[node].map(|earlier| self.representative(earlier));
        }
    }

    /// Makes all constraints lead to representatives, and drops those that have become equal.
    fn redirect(&mut self) {
        let representative = |node: Node| self.merged_into[node].unwrap_or(node);
        self.copy_count = 0;
        for (node, data) in self.nodes.iter_mut() {
            data.copies.iter_mut().for_each(|to| *to = representative(*to));
            data.copies.retain(|&to| to != node);
            data.moves.iter_mut().for_each(|(to, _)| *to = representative(*to));
            data.accesses.iter_mut().for_each(|access| access.value = representative(access.value));
            sort_and_deduplicate(&mut data.copies);
            sort_and_deduplicate(&mut data.moves);
            sort_and_deduplicate(&mut data.accesses);
            self.copy_count += data.copies.len();
        }
        self.acyclic_copy_count = self.copy_count;
    }

    fn merge(&mut self, kept: Node, gone: Node) {
        let mut other = std::mem::take(&mut self.nodes[gone]);
        self.merged_into[gone] = Some(kept);
        let data = &mut self.nodes[kept];
        data.stays_apart |= other.stays_apart;
        data.copies.append(&mut other.copies);
        data.moves.append(&mut other.moves);
        data.accesses.append(&mut other.accesses);
        if other.targets != data.targets {
            data.targets = self.sets.get_mut().union(data.targets, other.targets);
            self.revisit(kept);
        }
    }
}

fn sort_and_deduplicate<T: Ord>(items: &mut Vec<T>) {
    if items.len() > 1 {
        items.sort_unstable();
        items.dedup();
    }
}
