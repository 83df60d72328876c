//! The points-to rules. Each round runs them on what has changed since the round before.
//!
//! Only copies and moves are recursive. Loads and stores yield further copies, which take effect in the next round,
//! after the cycles that they close have been merged. The constraints stay in the graph's own indices, since a fresh
//! run of ascent would build them again each round.

use ascent::Lattice;
use smallvec::SmallVec;

use super::graph::{Access, Graph, Node};
use super::memory::{Mode, Region};
use super::targets::{Path, TargetSet, TargetSets};
use crate::sets::{Object, Set, Sets};

type Targets<'a> = Set<'a, TargetSets>;

pub struct Round {
    pub grown: Vec<(Node, TargetSet)>,
    /// `(from, to)`.
    pub copies: Vec<(Node, Node)>,
}

pub fn run<'a>(graph: &'a Graph, arrivals: &[(Node, TargetSet)]) -> Round {
    let first_new_node = Node::from_u32(graph.memory.borrow().node_count);
    let round = ascent::ascent_run! {
        struct Rules<'a>;
        /// `(node, targets)`: the node's targets have grown to these.
        lattice points_to(Node, Targets<'a>);
        /// `(mode, region, value)`: `value` may be loaded from the region, or stored to it.
        relation touches(Mode, Region, Node);
        /// `(mode, region, hub)`: the loads of the region, or the stores to it, go through this node.
        relation hub_of(Mode, Region, Node);
        /// `(from, to)`: from the next round on, `to = from`.
        relation copies(Node, Node);

        // PT1, `node = &object`; also what a new copy brings.
        points_to(graph.representative(*node), graph.known(*node).join(Set(*targets, &graph.sets))) <--
            for (node, targets) in arrivals;

        // PT2, `to = from`: an assignment, a cast, an argument or a result.
        points_to(graph.representative(*to), grown) <--
            points_to(from, targets),
            for to in &graph.uses[*from].copies,
            if let Some(grown) = graph.grown(*to, *targets);

        // PT3, `to = &from->field` or `to = from + index`: the same objects, at other places.
        points_to(graph.representative(*to), grown) <--
            points_to(from, targets),
            for (to, path) in &graph.uses[*from].moves,
            if let Some(grown) = graph.grown(*to, moved(*targets, *path));

        // PT4, `value = pointer->field` or `pointer->field = value`. We cannot tell which target is meant, so all are.
        touches(access.mode, region, graph.representative(access.value)) <--
            points_to(pointer, targets),
            for access in &graph.uses[*pointer].accesses,
            for region in graph.new_regions(access, targets.0);

        // PT5. All loads of one region share a hub, and so do all stores: m + n copies in place of m times n.
        copies(from, to), hub_of(mode, region, hub) <--
            touches(mode, region, value),
            let hub = graph.hub(*mode, *region),
            let (from, to) = mode.direct(hub, *value);

        // PT6. A new hub is connected to its region's cell in each of the objects.
        copies(from, to) <--
            hub_of(mode, region, hub),
            if *hub >= first_new_node,
            for object in graph.members(*region),
            if let Some(cell) = graph.cell(*mode, object, *region),
            let (from, to) = mode.direct(cell, *hub);
    };
    Round {
        grown: round.points_to.into_iter().map(|(node, targets)| (node, targets.0)).collect(),
        copies: round.copies,
    }
}

fn moved(targets: Targets, path: Path) -> Targets {
    Set(targets.1.borrow_mut().after(targets.0, path), targets.1)
}

impl Mode {
    /// `(from, to)` for a copy between a node nearer to memory and one nearer to the program's values.
    pub fn direct(self, memory: Node, value: Node) -> (Node, Node) {
        if self == Mode::Read { (memory, value) } else { (value, memory) }
    }
}

impl Graph {
    fn known(&self, node: Node) -> Targets<'_> {
        Set(self.targets(node), &self.sets)
    }

    /// What the node held before this round and `targets` together, if that is more.
    fn grown<'a>(&'a self, node: Node, targets: Targets<'a>) -> Option<Targets<'a>> {
        let mut grown = self.known(node);
        grown.join_mut(targets).then_some(grown)
    }

    /// What an access touches through those of `targets` that it is not connected to yet.
    fn new_regions(&self, access: &Access, targets: TargetSet) -> SmallVec<[Region; 4]> {
        let (mut sets, memory) = (self.sets.borrow_mut(), self.memory.borrow());
        let new = sets.difference(targets, access.connected.replace(targets));
        let regions =
            |(place, objects)| memory.words(place, access.size).into_iter().map(move |words| (objects, words));
        sets.moved_parts(new, access.path).flat_map(regions).collect()
    }

    fn hub(&self, mode: Mode, region: Region) -> Node {
        self.representative(self.memory.borrow_mut().hub(mode, region))
    }

    fn members(&self, (objects, _): Region) -> Vec<Object> {
        self.sets.borrow().objects.members(objects).collect()
    }

    fn cell(&self, mode: Mode, object: Object, (_, words): Region) -> Option<Node> {
        self.memory.borrow_mut().access(mode, object, words).map(|cell| self.representative(cell))
    }
}
