//! The dependence graph that the rules run on.
//!
//! It has a node for each value in each context, and for each version of each memory cell. So a counter behind a
//! pointer looks to the rules like one in a local, and a recursion looks like a loop.

use cranelift_entity::{EntityRef, EntitySet, PrimaryMap, entity_impl};
use pefacts_facts::{BlockId, ContextId, ValueId};

use super::explain::Cause;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Node(u32);
entity_impl!(Node, "node");

/// A loop in one context, or a recursion. It holds the contexts that are called from within it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Loop(u32);
entity_impl!(Loop, "loop");

impl Loop {
    /// Holds everything, and runs once.
    pub const ROOT: Loop = Loop(0);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Constant,
    /// Stands for no value, and merges with any.
    Undefined,
    StaticInput,
    /// Dynamic whatever its inputs are.
    Source(Cause),
    /// Its one input again.
    Copy,
    /// A function of its inputs that repeating does not carry any further: a cast, or a member's address.
    Convert,
    Arithmetic,
    /// A comparison or a negation.
    Test,
    /// 0 or 1, and used as a number: `kid[x < limit]`.
    Bit,
    /// A library function that can run early.
    EarlyCall,
    Load(Storage),
    Store(Storage),
    /// One of its inputs.
    Merge,
    /// The merge at the header of its loop.
    Header,
    /// A value of a loop, seen from outside.
    Leave,
    /// What a recursive call gives back.
    Returned,
    /// A branch or a switch.
    Decision,
    /// A computed goto, or the choice of a callee.
    Dispatch,
    /// When and where its loop is left.
    Exit,
}

/// What a load or store touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// Static input, or constants.
    Table,
    /// An element, picked by a variable index, of an array that the entry makes.
    LocalArray,
    /// Such an element of any other array.
    Array,
    Scalar,
}

impl Kind {
    pub fn is_merge(self) -> bool {
        matches!(self, Kind::Merge | Kind::Header | Kind::Leave | Kind::Returned)
    }

    pub fn is_decision(self) -> bool {
        matches!(self, Kind::Decision | Kind::Dispatch)
    }

    pub fn is_array_load(self) -> bool {
        matches!(self, Kind::Load(Storage::LocalArray | Storage::Array))
    }
}

/// The ways in which one node depends on another, as a set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Roles(u8);

/// The value is used.
pub const VALUE: Roles = Roles(1);
/// The value says where a load or store goes.
pub const ADDRESS: Roles = Roles(2);
/// The value might be used, for all that points-to can tell.
pub const DOUBT: Roles = Roles(4);
/// The decision or exit picks one of a merge's inputs.
pub const CHOICE: Roles = Roles(8);
/// The decision bears on whether a loop goes round again.
pub const EXIT: Roles = Roles(16);
/// As [`EXIT`], and it leaves the loop at once.
pub const BOUND: Roles = Roles(32);
/// The value might be used, if static data overlaps. That bears on times, and not on keys.
pub const OVERLAP: Roles = Roles(64);

impl std::ops::BitOr for Roles {
    type Output = Roles;
    fn bitor(self, other: Roles) -> Roles {
        Roles(self.0 | other.0)
    }
}

impl Roles {
    pub fn meets(self, other: Roles) -> bool {
        self.0 & other.0 != 0
    }
}

/// Where in its function a node stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Site {
    /// It is this value.
    Value(ValueId),
    /// It is a part of what this instruction does.
    Instruction(ValueId),
    Start(BlockId),
    End(BlockId),
    /// It is the same everywhere.
    Nowhere,
}

#[derive(Clone, Copy, Debug)]
pub struct NodeData {
    pub kind: Kind,
    pub context: ContextId,
    pub site: Site,
    /// The innermost loop that holds it.
    pub nest: Loop,
}

#[derive(Clone, Copy, Debug)]
pub struct LoopData {
    pub parent: Loop,
    pub depth: u32,
    pub exit: Node,
    pub is_recursion: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub from: Node,
    pub to: Node,
    pub role: Roles,
}

/// The edges of all nodes in one direction, node after node.
#[derive(Default)]
struct Adjacency {
    starts: Vec<u32>,
    neighbours: Vec<(Node, Roles)>,
}

impl Adjacency {
    fn new(node_count: usize, edges: &[Edge], ends: impl Fn(&Edge) -> (Node, Node)) -> Adjacency {
        let mut starts = vec![0; node_count + 1];
        for edge in edges {
            starts[ends(edge).0.index()] += 1;
        }
        for index in 1..starts.len() {
            starts[index] += starts[index - 1];
        }
        let mut neighbours = vec![(Node(0), VALUE); edges.len()];
        for edge in edges.iter().rev() {
            let (node, neighbour) = ends(edge);
            starts[node.index()] -= 1;
            neighbours[starts[node.index()] as usize] = (neighbour, edge.role);
        }
        Adjacency { starts, neighbours }
    }

    fn of(&self, node: Node) -> &[(Node, Roles)] {
        &self.neighbours[self.starts[node.index()] as usize..self.starts[node.index() + 1] as usize]
    }

    fn by_role(&self, node: Node, roles: Roles) -> impl Iterator<Item = Node> {
        self.of(node).iter().filter(move |(_, role)| role.meets(roles)).map(|&(neighbour, _)| neighbour)
    }
}

#[derive(Default)]
pub struct Graph {
    pub nodes: PrimaryMap<Node, NodeData>,
    pub loops: PrimaryMap<Loop, LoopData>,
    users: Adjacency,
    inputs: Adjacency,
}

impl Graph {
    /// Replaces the edges.
    pub fn connect(&mut self, edges: &[Edge]) {
        let count = self.nodes.len();
        (self.users, self.inputs) = rayon::join(
            || Adjacency::new(count, edges, |edge| (edge.from, edge.to)),
            || Adjacency::new(count, edges, |edge| (edge.to, edge.from)),
        );
    }

    /// Replaces the edges, for [`Graph::inputs`] alone.
    pub fn connect_inputs(&mut self, edges: &[Edge]) {
        self.inputs = Adjacency::new(self.nodes.len(), edges, |edge| (edge.to, edge.from));
    }

    pub fn users(&self, node: Node, roles: Roles) -> impl Iterator<Item = Node> {
        self.users.by_role(node, roles)
    }

    pub fn uses(&self, node: Node) -> impl Iterator<Item = (Node, Roles)> {
        self.users.of(node).iter().copied()
    }

    pub fn inputs(&self, node: Node, roles: Roles) -> impl Iterator<Item = Node> {
        self.inputs.by_role(node, roles)
    }

    /// Adds to `reached` all that `start` flows into by the edges that `passes` allows, and returns what was new. For
    /// a relation that holds most nodes, this is many times faster than a recursive rule.
    pub fn flood(
        &self,
        start: Node,
        reached: &mut EntitySet<Node>,
        passes: impl Fn(Node, Node, Roles) -> bool,
    ) -> Vec<Node> {
        let (mut found, mut next) = (Vec::from_iter(reached.insert(start).then_some(start)), 0);
        while let Some(&node) = found.get(next) {
            for (user, role) in self.uses(node) {
                if !reached.contains(user) && passes(node, user, role) {
                    reached.insert(user);
                    found.push(user);
                }
            }
            next += 1;
        }
        found
    }

    pub fn kind(&self, node: Node) -> Kind {
        self.nodes[node].kind
    }

    /// Whether it is a merge of values that may differ.
    pub fn varies(&self, node: Node) -> bool {
        self.kind(node) == Kind::Header || self.inputs(node, CHOICE).next().is_some()
    }

    pub fn with_kind(&self, wanted: impl Fn(Kind) -> bool) -> impl Iterator<Item = Node> {
        self.nodes.iter().filter(move |(_, data)| wanted(data.kind)).map(|(node, _)| node)
    }

    pub fn nest(&self, node: Node) -> Loop {
        self.nodes[node].nest
    }

    pub fn depth(&self, node: Node) -> u32 {
        self.loops[self.nest(node)].depth
    }

    /// This loop and those around it, from the inside out.
    pub fn enclosing(&self, innermost: Loop) -> impl Iterator<Item = Loop> {
        std::iter::successors(Some(innermost), |&inner| Some(self.loops[inner].parent))
            .take_while(|&outer| outer != Loop::ROOT)
    }

    /// A loop holds itself.
    pub fn holds(&self, outer: Loop, inner: Loop) -> bool {
        let depth = self.loops[outer].depth;
        outer == Loop::ROOT || self.enclosing(inner).find(|&it| self.loops[it].depth <= depth) == Some(outer)
    }

    pub fn is_within(&self, node: Node, outer: Loop) -> bool {
        self.holds(outer, self.nest(node))
    }

    /// Whether `node` lies in the loop at whose header `header` stands.
    pub fn is_in_loop_of(&self, node: Node, header: Node) -> bool {
        self.is_within(node, self.nest(header))
    }
}
