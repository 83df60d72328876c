//! What chooses at each merge. That waits until the graph is whole, since a merge of equal values chooses nothing.

use cranelift_entity::EntityRef;
use pefacts_facts::*;
use rustc_hash::FxHashMap;

use super::Builder;
use crate::binding_times::explain::Cause;
use crate::binding_times::graph::*;
use crate::binding_times::shape::{Chooser, Rank};

#[derive(Default)]
pub(super) struct Merges {
    /// `(merge, rank, inputs)`, with an input for each edge into the block.
    of_paths: Vec<(Node, Rank, Vec<Node>)>,
    /// `(merge, dispatch)`.
    of_callees: Vec<(Node, Node)>,
    /// `(node, input, outermost loop that is left, choosers)`.
    of_iterations: Vec<(Node, Node, Loop, Vec<Node>)>,
    /// The exit that stands for one branch out of a loop.
    sole_exits: FxHashMap<Node, Node>,
}

/// For each node, the one of which it is just a copy.
struct Origins(Vec<Node>);

impl Origins {
    fn of(&mut self, mut node: Node) -> Node {
        while self.0[node.index()] != node {
            self.0[node.index()] = self.0[self.0[node.index()].index()];
            node = self.0[node.index()];
        }
        node
    }

    /// The origins of these inputs of `merge` that are defined and not the merge itself, if they are all one.
    fn common(&mut self, graph: &Graph, merge: Node, inputs: impl Iterator<Item = Node>) -> Result<Option<Node>, ()> {
        let mut common = None;
        for input in inputs {
            let origin = self.of(input);
            if origin != merge && graph.kind(origin) != Kind::Undefined && *common.get_or_insert(origin) != origin {
                return Err(());
            }
        }
        Ok(common)
    }
}

impl Builder<'_> {
    pub(super) fn merge_paths(&mut self, merge: Node, context: ContextId, rank: Rank, mut inputs: Vec<Node>) {
        for (input, &(source, _)) in inputs.iter_mut().zip(&self.contexts.shape(context).blocks[rank].incoming) {
            // The first step tells which exit the value took, and the second covers an edge that is itself the exit.
            let at_source = self.seen_from(*input, context, source);
            *input = self.seen_from(at_source, context, rank);
        }
        let mut distinct = inputs.clone();
        distinct.sort_unstable();
        distinct.dedup();
        distinct.into_iter().for_each(|input| self.add_edge(input, merge, VALUE));
        if inputs.len() > 1 {
            self.merges.of_paths.push((merge, rank, inputs));
        }
    }

    pub(super) fn merge_callees(&mut self, merge: Node, context: ContextId, call: ValueId, inputs: Vec<Node>) {
        inputs.into_iter().for_each(|input| self.add_edge(input, merge, VALUE));
        self.depend_on_dispatch(merge, context, call);
        self.merges.of_callees.extend(self.model.dispatches.get(&(context, call)).map(|&dispatch| (merge, dispatch)));
    }

    /// What a call gets of a node at its callee's end. How deep a recursion goes is a choice too.
    pub(super) fn returned(&mut self, node: Node, context: ContextId, call: ValueId, callee: ContextId) -> Node {
        if !self.contexts.is_recursive_call(context, call, callee) {
            return node;
        }
        let (returned, recursion) = (self.add_part(Kind::Returned, context, call), self.model.frames[callee].base);
        self.add_edge(node, returned, VALUE);
        self.merges.of_iterations.push((returned, node, recursion, vec![self.model.graph.loops[recursion].exit]));
        returned
    }

    /// Outside its loop, a value is that of whichever iteration left.
    pub(super) fn seen_from(&mut self, node: Node, context: ContextId, rank: Rank) -> Node {
        let (graph, nest) = (&self.model.graph, self.model.frames[context].nest(rank));
        let data = graph.nodes[node];
        if data.nest == nest || data.context != context {
            return node;
        }
        let left: Vec<Loop> = graph.enclosing(data.nest).take_while(|&it| !graph.holds(it, nest)).collect();
        let Some(&outermost) = left.last() else { return node };
        if let Some(&leave) = self.model.leaves.get(&(node, rank)) {
            return leave;
        }
        let outside = graph.loops[outermost].parent;
        let choosers = left.into_iter().map(|left| self.exit_towards(left, context, rank)).collect();
        let site = if let Site::Value(value) = data.site { Site::Instruction(value) } else { data.site };
        let leave = self.add_node(Kind::Leave, context, site, outside);
        self.add_edge(node, leave, VALUE);
        self.merges.of_iterations.push((leave, node, outermost, choosers));
        self.model.leaves.insert((node, rank), leave);
        self.model.memory.cell_of.extend(self.model.memory.cell_of.get(&node).map(|&cell| (leave, cell)));
        leave
    }

    /// What says which iteration of a loop gets to a block outside it.
    fn exit_towards(&mut self, left: Loop, context: ContextId, outside: Rank) -> Node {
        let exit = self.model.graph.loops[left].exit;
        let NodeData { kind: Kind::Exit, site: site @ Site::Start(header), .. } = self.model.graph.nodes[exit] else {
            return exit;
        };
        let Some(branch) = self.contexts.shape(context).sole_exit(self.rank(header), outside) else { return exit };
        let decision = self.chooser(context, Chooser::Branch(branch));
        if !self.merges.sole_exits.contains_key(&decision) {
            let sole_exit = self.add_node(Kind::Exit, context, site, left);
            self.add_edge(decision, sole_exit, EXIT);
            self.merges.sole_exits.insert(decision, sole_exit);
        }
        self.merges.sole_exits[&decision]
    }

    pub(super) fn connect_choices(&mut self) {
        self.model.graph.connect_inputs(&self.edges);
        let mut origins = self.origins();
        let Merges { of_paths, of_callees, of_iterations, .. } = std::mem::take(&mut self.merges);
        for (merge, rank, inputs) in of_paths {
            if origins.of(merge) != merge {
                continue;
            }
            let context = self.model.graph.nodes[merge].context;
            let shape = self.contexts.shape(context);
            if !shape.is_complete {
                self.model.graph.nodes[merge].kind = Kind::Source(Cause::Tangled);
            }
            for choice in &shape.blocks[rank].choices {
                // A header that keeps its value on one path and changes it on another differs between them.
                let paths = choice.paths.iter().map(|&path| inputs[path as usize]);
                if origins.common(&self.model.graph, Node::new(super::UNDEFINED), paths).is_err() {
                    self.add_edge(self.chooser(context, choice.chooser), merge, CHOICE);
                }
            }
        }
        let of_callees = of_callees.into_iter().map(|(merge, dispatch)| (merge, vec![dispatch]));
        for (merge, choosers) in
            of_callees.chain(of_iterations.into_iter().map(|(node, .., choosers)| (node, choosers)))
        {
            if origins.of(merge) == merge {
                choosers.into_iter().for_each(|chooser| self.add_edge(chooser, merge, CHOICE));
            }
        }
    }

    /// Also demotes each header whose value does not change round its loop.
    fn origins(&mut self) -> Origins {
        let (graph, lookup) = (&self.model.graph, self.program.lookup);
        let mut origins = Origins(graph.nodes.keys().collect());
        let mut constants = FxHashMap::default();
        for node in graph.with_kind(|kind| kind == Kind::Constant) {
            if let Site::Value(value) = graph.nodes[node].site
                && let Some(row) = lookup.constants.get(value)
            {
                origins.0[node.index()] = *constants.entry((row.number, row.upper_bits)).or_insert(node);
            }
        }

        let left: FxHashMap<Node, Loop> = self.merges.of_iterations.iter().map(|it| (it.0, it.2)).collect();
        let mut open: Vec<Node> = graph.with_kind(|kind| kind.is_merge() || kind == Kind::Copy).collect();
        loop {
            let count = open.len();
            open.retain(|&node| {
                let Ok(Some(origin)) = origins.common(graph, node, graph.inputs(node, VALUE | DOUBT)) else {
                    return true;
                };
                let varies = match graph.kind(node) {
                    Kind::Header => graph.is_in_loop_of(origin, node),
                    Kind::Leave | Kind::Returned => graph.is_within(origin, left[&node]),
                    _ => false,
                };
                if !varies {
                    origins.0[node.index()] = origin;
                }
                varies
            });
            if open.len() == count {
                break;
            }
            // Versions of memory are made from the load backwards, and all else forwards.
            open.reverse();
        }

        for (node, data) in self.model.graph.nodes.iter_mut() {
            if data.kind == Kind::Header && origins.of(node) != node {
                data.kind = Kind::Merge;
            }
        }
        origins
    }
}
