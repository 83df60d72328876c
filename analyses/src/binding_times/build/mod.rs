//! From the facts and the contexts to the dependence graph.

mod accesses;
mod by_value;
mod calls;
mod footprints;
mod kept;
mod liveness;
mod merges;
mod overlaps;
mod regions;
mod strays;
mod versions;
mod views;

use cranelift_entity::{EntityRef, EntitySet, PrimaryMap, SecondaryMap};
use pefacts_facts::*;
use rustc_hash::FxHashMap;

use self::accesses::Extent;
pub use self::accesses::{Memory, Object};
use self::merges::Merges;
use self::overlaps::Overlaps;
use self::regions::MixedRead;
use self::strays::{Strays, strays};
use super::contexts::Contexts;
use super::explain::Cause;
use super::graph::*;
use super::program::Program;
use super::shape::{Chooser, Rank};
use super::{Subject, set_of};

/// The nodes of one context.
pub struct Frame {
    pub function: FunctionId,
    first_value: u32,
    first_node: usize,
    /// The loop around the whole context, which is that of its group if that is recursive.
    base: Loop,
    nests: SecondaryMap<Rank, Option<Loop>>,
    pub decisions: SecondaryMap<Rank, Option<Node>>,
    /// What it returns.
    result: Node,
}

impl Frame {
    pub fn node(&self, value: ValueId) -> Node {
        Node::new(self.first_node + (value.as_u32() - self.first_value) as usize)
    }

    fn nest(&self, rank: Rank) -> Loop {
        self.nests[rank].unwrap_or(self.base)
    }
}

/// The place just before the value with this position in its block.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Point {
    context: ContextId,
    rank: Rank,
    position: u32,
}

impl Point {
    fn end(context: ContextId, rank: Rank) -> Point {
        Point { context, rank, position: u32::MAX }
    }
}

/// The graph, and what ties it to the program.
#[derive(Default)]
pub struct Model {
    pub graph: Graph,
    pub frames: PrimaryMap<ContextId, Frame>,
    pub memory: Memory,
    /// What a value of a loop is in a block outside it.
    pub leaves: FxHashMap<(Node, Rank), Node>,
    /// The choice of each indirect call's callee.
    pub dispatches: FxHashMap<(ContextId, ValueId), Node>,
    /// The nodes that `--key` names.
    pub forced: Vec<Node>,
}

struct Builder<'a> {
    program: &'a Program<'a>,
    contexts: &'a Contexts,
    model: Model,
    edges: Vec<Edge>,
    merges: Merges,
    mixed_reads: Vec<MixedRead>,
    overlaps: Overlaps<'a>,
    strays: Strays,
}

/// Nodes that are the same in every context.
const STATIC_DATA: usize = 0;
const CONSTANT_DATA: usize = 1;
const UNDEFINED: usize = 2;

pub fn model(program: &Program, contexts: &Contexts) -> Model {
    let mut builder = Builder {
        program,
        contexts,
        model: Model::default(),
        edges: Vec::new(),
        merges: Merges::default(),
        mixed_reads: Vec::new(),
        overlaps: Overlaps::new(program),
        strays: strays(program, contexts),
    };
    for kind in [Kind::StaticInput, Kind::Constant, Kind::Undefined] {
        builder.add_node(kind, ContextId::ENTRY, Site::Nowhere, Loop::ROOT);
    }
    builder.model.graph.loops.push(LoopData {
        parent: Loop::ROOT,
        depth: 0,
        exit: Node::new(UNDEFINED),
        is_recursion: false,
    });
    contexts.all.keys().for_each(|context| builder.add_frame(context));
    contexts.all.keys().for_each(|context| builder.connect_frame(context));
    builder.connect_memory();
    builder.connect_mixed_reads();
    builder.connect_choices();
    builder.model.graph.connect(&builder.edges);
    builder.model
}

impl Builder<'_> {
    fn add_node(&mut self, kind: Kind, context: ContextId, site: Site, nest: Loop) -> Node {
        self.model.graph.nodes.push(NodeData { kind, context, site, nest })
    }

    /// A node for a part of what an instruction does.
    fn add_part(&mut self, kind: Kind, context: ContextId, instruction: ValueId) -> Node {
        let nest = self.model.graph.nest(self.node(context, instruction));
        self.add_node(kind, context, Site::Instruction(instruction), nest)
    }

    fn add_edge(&mut self, from: Node, to: Node, role: Roles) {
        self.edges.push(Edge { from, to, role });
    }

    fn add_loop(&mut self, parent: Loop, context: ContextId, header: BlockId) -> Loop {
        let exit = self.add_node(Kind::Exit, context, Site::Start(header), self.model.graph.loops.next_key());
        let depth = self.model.graph.loops[parent].depth + 1;
        let is_recursion = self.rank(header) == Rank::ENTRY;
        self.model.graph.loops.push(LoopData { parent, depth, exit, is_recursion })
    }

    fn node(&self, context: ContextId, value: ValueId) -> Node {
        self.model.frames[context].node(value)
    }

    fn rank(&self, block: BlockId) -> Rank {
        Rank::from_u32(self.program.facts[block].order)
    }

    fn point(&self, context: ContextId, instruction: ValueId) -> Point {
        let row = &self.program.facts[instruction];
        Point { context, rank: row.block.map_or(Rank::ENTRY, |block| self.rank(block)), position: row.position }
    }

    /// The node of an instruction's operand, as that instruction sees it.
    fn operand(&mut self, context: ContextId, instruction: ValueId, position: usize) -> Node {
        let operand = self.node(context, self.program.lookup.operand(instruction, position));
        self.seen_from(operand, context, self.point(context, instruction).rank)
    }

    fn add_frame(&mut self, context: ContextId) {
        let (facts, data, shape) = (self.program.facts, &self.contexts[context], self.contexts.shape(context));
        let outer = data.parent.map_or(Loop::ROOT, |(caller, call)| self.model.graph.nest(self.node(caller, call)));
        let entry = shape.block(Rank::ENTRY);
        let base = match self.model.frames.get(data.group) {
            Some(first) => first.base,
            None if self.contexts.starts_recursion(context) => self.add_loop(outer, context, entry),
            None => outer,
        };
        let result = self.add_node(Kind::Merge, context, Site::Start(entry), base);
        let (nests, decisions) = (SecondaryMap::new(), SecondaryMap::new());
        let first_value = facts[data.function].first_value;
        let mut frame = Frame { function: data.function, first_value, first_node: 0, base, nests, decisions, result };
        for rank in shape.ranks() {
            let block = shape.block(rank);
            frame.nests[rank] = match shape.blocks[rank].innermost {
                Some(header) if header == rank => {
                    let parent = shape.blocks[rank].parent.map_or(base, |parent| frame.nest(parent));
                    Some(self.add_loop(parent, context, block))
                }
                innermost => innermost.map(|header| frame.nest(header)),
            };
            let kind = match facts[block].terminator {
                Terminator::Branch | Terminator::Switch => Kind::Decision,
                Terminator::IndirectJump => Kind::Dispatch,
                Terminator::AssemblyJump => Kind::Source(Cause::Opaque),
                Terminator::Jump | Terminator::Return | Terminator::Unreachable => continue,
            };
            frame.decisions[rank] = Some(self.add_node(kind, context, Site::End(block), frame.nest(rank)));
        }

        frame.first_node = self.model.graph.nodes.len();
        let numbers = self.used_as_numbers(data.function);
        for value in facts.values_of(data.function) {
            let nest = facts[value].block.map_or(Loop::ROOT, |block| frame.nest(self.rank(block)));
            let is_number = numbers.contains(ValueId::from_u32(value.as_u32() - first_value));
            let node = self.add_node(self.kind(context, value, is_number), context, Site::Value(value), nest);
            if self.is_named(value, &self.program.request.keys) {
                self.model.forced.push(node);
            }
        }
        self.model.frames.push(frame);
    }

    /// The values that are not just tested, by their index in the function.
    fn used_as_numbers(&self, function: FunctionId) -> EntitySet<ValueId> {
        let (facts, lookup) = (self.program.facts, self.program.lookup);
        let users = facts.values_of(function).filter(|&user| !is_test(facts[user].op));
        let returns = facts.blocks_of(function).filter(|&block| facts[block].terminator == Terminator::Return);
        let used = users.flat_map(|user| lookup.operands_of(user)).chain(returns.filter_map(|it| facts[it].operand));
        set_of(used.map(|value| ValueId::from_u32(value.as_u32() - facts[function].first_value)))
    }

    fn is_named(&self, value: ValueId, subjects: &[Subject]) -> bool {
        self.program.facts[value].variable.is_some_and(|variable| subjects.contains(&Subject::Local(variable)))
    }

    fn kind(&self, context: ContextId, value: ValueId, is_number: bool) -> Kind {
        let (program, lookup) = (self.program, self.program.lookup);
        let access = lookup.accesses.get(value);
        let masks_one_bit = || lookup.operands_of(value).any(|operand| program.constant(operand) == Some(1));
        match program.facts[value].op {
            _ if self.is_named(value, &program.request.dynamics) => Kind::Source(Cause::Requested),
            _ if access.is_some_and(|it| it.is_volatile || it.is_atomic) => Kind::Source(Cause::Volatile),
            Op::Undefined | Op::Unused => Kind::Undefined,
            Op::Constant | Op::SlotAddress | Op::GlobalAddress | Op::FunctionAddress | Op::LabelAddress => {
                Kind::Constant
            }
            Op::Parameter => self.parameter_kind(context, value),
            Op::Move => Kind::Copy,
            Op::Convert | Op::Member => Kind::Convert,
            op if is_number && (is_test(op) || op == Op::And && masks_one_bit()) => Kind::Bit,
            op if is_test(op) => Kind::Test,
            Op::Load => Kind::Load(Storage::Scalar),
            Op::Store | Op::Copy | Op::Clear => Kind::Store(Storage::Scalar),
            Op::Call => Kind::Merge,
            Op::VaStart | Op::VaArg | Op::VaCopy | Op::VaEnd => Kind::Source(Cause::Varargs),
            Op::Opaque => Kind::Source(Cause::Opaque),
            _ => Kind::Arithmetic,
        }
    }

    fn parameter_kind(&self, context: ContextId, parameter: ValueId) -> Kind {
        let (data, point) = (&self.contexts[context], self.point(context, parameter));
        match point.rank {
            Rank::ENTRY if !data.recursive_calls.is_empty() => Kind::Header,
            rank if self.contexts.shape(context).is_header(rank) => Kind::Header,
            _ => Kind::Merge,
        }
    }

    fn connect_frame(&mut self, context: ContextId) {
        let (facts, lookup, shape) = (self.program.facts, self.program.lookup, self.contexts.shape(context));
        self.connect_parameters(context);
        for rank in shape.ranks() {
            let block = shape.block(rank);
            if rank != Rank::ENTRY {
                self.connect_block_parameters(context, rank);
            }
            lookup.instructions(block).iter().for_each(|&instruction| self.connect_instruction(context, instruction));
            if let (Some(decision), Some(operand)) = (self.model.frames[context].decisions[rank], facts[block].operand)
            {
                let operand = self.seen_from(self.node(context, operand), context, rank);
                self.add_edge(operand, decision, VALUE);
            }
        }
        let returned = |&(rank, _): &(Rank, u32)| {
            facts[shape.block(rank)].operand.map_or(Node::new(UNDEFINED), |value| self.node(context, value))
        };
        let results = shape.blocks[shape.end()].incoming.iter().map(returned).collect();
        self.merge_paths(self.model.frames[context].result, context, shape.end(), results);

        for &(chooser, header) in &shape.exits {
            let is_direct = matches!(chooser, Chooser::Branch(rank) if shape.leaves(rank, header));
            let exit = self.chooser(context, Chooser::Exit(header));
            self.add_edge(self.chooser(context, chooser), exit, if is_direct { BOUND } else { EXIT });
        }
        if !shape.is_complete {
            for header in shape.ranks().filter(|&rank| shape.is_header(rank)) {
                let exit = self.chooser(context, Chooser::Exit(header));
                self.model.graph.nodes[exit].kind = Kind::Source(Cause::Tangled);
            }
        }
    }

    fn chooser(&self, context: ContextId, chooser: Chooser) -> Node {
        let frame = &self.model.frames[context];
        match chooser {
            Chooser::Branch(rank) => frame.decisions[rank].unwrap_or(Node::new(UNDEFINED)),
            Chooser::Exit(header) => self.model.graph.loops[frame.nest(header)].exit,
        }
    }

    fn connect_block_parameters(&mut self, context: ContextId, rank: Rank) {
        let (lookup, shape) = (self.program.lookup, self.contexts.shape(context));
        for &parameter in lookup.block_parameters(shape.block(rank)) {
            let argument = |&(source, edge): &(Rank, u32)| {
                let rows = lookup.edge_arguments.of(shape.block(source));
                let row = rows_of(rows, (edge, parameter), |row| (row.edge, row.parameter)).first();
                row.map_or(Node::new(UNDEFINED), |row| self.node(context, row.argument))
            };
            let arguments = shape.blocks[rank].incoming.iter().map(argument).collect();
            self.merge_paths(self.node(context, parameter), context, rank, arguments);
        }
    }

    fn connect_instruction(&mut self, context: ContextId, value: ValueId) {
        let (lookup, node) = (self.program.lookup, self.node(context, value));
        let extent = || Extent::of(self.program, value);
        match self.program.facts[value].op {
            Op::Call => self.connect_call(context, value),
            Op::Load => self.read(context, value, 0, extent(), node),
            Op::Clear => self.write(context, value, 0, extent(), node, None),
            Op::Store => {
                let (extent, stored) = (extent(), self.operand(context, value, 1));
                self.add_edge(stored, node, VALUE);
                self.write(context, value, 0, extent, node, None);
            }
            Op::Copy => self.copy(context, value, [0, 1], extent(), node),
            Op::VaStart | Op::VaArg | Op::VaCopy | Op::VaEnd => self.touch_unseen(context, value, node),
            Op::Opaque => {
                self.touch_unseen(context, value, node);
                self.write_through_operands(context, value, node);
            }
            _ => {
                for position in 0..lookup.operands_of(value).len() {
                    let operand = self.operand(context, value, position);
                    self.add_edge(operand, node, VALUE);
                }
            }
        }
    }
}

fn is_test(op: Op) -> bool {
    matches!(op, Op::Not | Op::Equal | Op::NotEqual | Op::Less | Op::LessOrEqual | Op::Greater | Op::GreaterOrEqual)
}
