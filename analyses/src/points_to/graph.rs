//! The constraint graph, which knows nothing of C or of calls. [`super::rules`] solves it in rounds.

use std::cell::{Cell, RefCell};

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use pefacts_facts::Place;
use smallvec::{Array, SmallVec};

use super::memory::{Memory, Mode};
use super::targets::{Path, TargetSet, TargetSets};
use super::{rules, sorted};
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

/// What depends on a node's targets. The nodes that are named here may have been merged since.
#[derive(Clone, Default)]
pub struct Uses {
    pub copies: SmallVec<[Node; 4]>,
    pub moves: SmallVec<[(Node, Path); 2]>,
    pub accesses: SmallVec<[Access; 1]>,
}

/// What is looked up at the far end of every edge. It is kept small, so that it stays in the cache.
#[derive(Clone, Copy, Default)]
struct State {
    targets: TargetSet,
    merged_into: PackedOption<Node>,
}

/// A node that points into this many objects is saturated: it has little precision left to lose.
const SATURATION: usize = 128;

pub struct Graph {
    pub sets: RefCell<TargetSets>,
    pub memory: RefCell<Memory>,
    /// Only representatives have uses and targets.
    pub uses: SecondaryMap<Node, Uses>,
    states: SecondaryMap<Node, State>,
    /// Whether a node must not be merged just for being saturated.
    pub stays_apart: SecondaryMap<Node, bool>,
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
            uses: SecondaryMap::new(),
            states: SecondaryMap::new(),
            stays_apart: SecondaryMap::new(),
            arrivals: Vec::new(),
            copy_count: 0,
            acyclic_copy_count: 0,
            has_grown_much: false,
        };
        graph.new_nodes(2);
        graph.stays_apart[Node::ESCAPED] = true;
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
        self.states[node].merged_into.expand().unwrap_or(node)
    }

    pub fn targets(&self, node: Node) -> TargetSet {
        self.states[self.representative(node)].targets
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
        if to != from && self.uses[from].copies.last() != Some(&to) {
            self.uses[from].copies.push(to);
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
        self.uses[from].moves.push((to, path));
        let moved = self.sets.get_mut().after(self.states[from].targets, path);
        self.add_targets(to, moved);
    }

    /// `value = pointer->path`, or `pointer->path = value`.
    pub fn access(&mut self, mode: Mode, pointer: Node, path: Path, size: u32, value: Node) {
        let pointer = self.representative(pointer);
        self.uses[pointer].accesses.push(Access { mode, path, size, value, connected: Cell::default() });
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
        // Merging takes time for the whole graph, so it waits until that has grown by some fraction.
        if self.copy_count > self.acyclic_copy_count + self.acyclic_copy_count / 8 || self.has_grown_much {
            self.merge_saturated();
            self.merge_cycles();
            self.acyclic_copy_count = self.copy_count;
        }
        let arrivals = std::mem::take(&mut self.arrivals);
        let round = rules::run(self, &arrivals);
        self.has_grown_much = round.grown.len() > self.memory.get_mut().node_count as usize / 16;
        for (node, targets) in round.grown {
            self.states[node].targets = targets;
        }
        for (from, to) in round.copies {
            self.copy(to, from);
        }
        true
    }

    /// The nodes on a cycle of copies hold the same addresses, so one can stand for them all. A cycle costs nothing
    /// until an address reaches it, so the search starts from the arrivals.
    fn merge_cycles(&mut self) {
        let mut merges = Vec::new();
        let number = |node: Node| self.representative(node).0;
        let (count, roots) = (self.memory.borrow().node_count as usize, self.arrivals.iter().map(|it| number(it.0)));
        let successors = |from: u32| self.uses[Node(from)].copies.iter().map(|&to| number(to));
        visit_components(count, roots, successors, |cycle| {
            merges.extend(cycle[1..].iter().map(|&node| (Node(cycle[0]), Node(node))));
        });
        self.merge_all(merges);
    }

    /// In a large program most pointers end up with the same large set, and each addition to it would visit them all.
    /// Merging those that are equal now may add to a set later, which is sound.
    fn merge_saturated(&mut self) {
        let (sets, mut merges) = (self.sets.get_mut(), Vec::new());
        let mut first_holders = SecondaryMap::<TargetSet, Option<Option<Node>>>::new();
        for (node, state) in self.states.iter().filter(|&(node, _)| !self.stays_apart[node]) {
            let first = first_holders[state.targets].get_or_insert_with(|| {
                let objects = sets.objects_of(state.targets);
                (sets.objects.len(objects) >= SATURATION).then_some(node)
            });
            merges.extend(first.filter(|&first| first != node).map(|first| (first, node)));
        }
        self.merge_all(merges);
    }

    /// `(kept, gone)`, all of them representatives. No node is both.
    fn merge_all(&mut self, merges: Vec<(Node, Node)>) {
        for &(kept, gone) in &merges {
            self.states[gone].merged_into = kept.into();
        }
        for node in self.states.keys() {
            self.states[node].merged_into = self.states[node].merged_into.map(|it| self.representative(it)).into();
        }
        merges.iter().for_each(|&(kept, gone)| self.merge(kept, gone));
        sorted(merges.into_iter().map(|(kept, _)| kept).collect()).into_iter().for_each(|kept| self.redirect(kept));
    }

    /// Makes a node's uses lead to representatives, and drops those that have become equal.
    fn redirect(&mut self, node: Node) {
        let mut uses = std::mem::take(&mut self.uses[node]);
        self.copy_count -= uses.copies.len();
        uses.copies.iter_mut().for_each(|to| *to = self.representative(*to));
        uses.copies.retain(|to| *to != node);
        uses.moves.iter_mut().for_each(|(to, _)| *to = self.representative(*to));
        uses.accesses.iter_mut().for_each(|access| access.value = self.representative(access.value));
        sort_and_deduplicate(&mut uses.copies);
        sort_and_deduplicate(&mut uses.moves);
        sort_and_deduplicate(&mut uses.accesses);
        self.copy_count += uses.copies.len();
        self.uses[node] = uses;
    }

    fn merge(&mut self, kept: Node, gone: Node) {
        let Uses { copies, moves, accesses } = std::mem::take(&mut self.uses[gone]);
        let uses = &mut self.uses[kept];
        uses.copies.extend(copies);
        uses.moves.extend(moves);
        uses.accesses.extend(accesses);
        self.stays_apart[kept] |= self.stays_apart[gone];
        let (own, other) = (self.states[kept].targets, std::mem::take(&mut self.states[gone].targets));
        if other != own {
            self.states[kept].targets = self.sets.get_mut().union(own, other);
            self.revisit(kept);
        }
    }
}

fn sort_and_deduplicate<A: Array<Item: Ord>>(items: &mut SmallVec<A>) {
    items.sort_unstable();
    items.dedup();
}
