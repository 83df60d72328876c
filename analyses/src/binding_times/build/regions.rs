//! Whether a read is of static data, of variables, or may be of either.
//!
//! Points-to has one answer for a pointer that comes out of memory, such as `reader->next`, on all paths and in all
//! contexts. The graph knows which stores reach that load, so it can tell the pattern's reader from the text's.

use std::cell::RefCell;

use ascent::ascent_run;
use cranelift_entity::{EntityRef, EntitySet};
use pefacts_facts::{Op, ValueId};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::accesses::Read;
use super::{Builder, CONSTANT_DATA, STATIC_DATA};
use crate::binding_times::graph::*;
use crate::binding_times::pointers::Base;
use crate::binding_times::set_of;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Region {
    /// What static input reaches.
    Static,
    /// All other memory that may change.
    Variable,
}

/// What a read may find.
#[derive(Clone, Copy)]
pub(super) enum Finding {
    Static,
    Constant,
    Version(Node, Region),
    /// The source that stands for memory that is not followed.
    Unfollowed(Node),
    /// The source that stands for writes that may have been missed.
    Doubt(Node, Region),
    /// What may have been written there under another name.
    Overlap(Node, Region),
}

pub(super) type Findings = SmallVec<[Finding; 2]>;

/// A read that points-to allows in both regions.
pub(super) struct MixedRead {
    pub read: Read,
    pub address: Node,
    pub findings: Findings,
}

impl Finding {
    /// With the region that the address must be in.
    fn node(self) -> (Node, Option<Region>) {
        match self {
            Finding::Static => (Node::new(STATIC_DATA), Some(Region::Static)),
            Finding::Constant => (Node::new(CONSTANT_DATA), None),
            Finding::Unfollowed(node) => (node, Some(Region::Variable)),
            Finding::Version(node, region) | Finding::Doubt(node, region) | Finding::Overlap(node, region) => {
                (node, Some(region))
            }
        }
    }
}

impl Builder<'_> {
    pub(super) fn connect_findings(&mut self, Read { context, instruction, load, .. }: Read, findings: &[Finding]) {
        let is_table = findings.iter().any(|finding| matches!(finding, Finding::Static | Finding::Constant));
        if let (true, Kind::Load(storage)) = (is_table, &mut self.model.graph.nodes[load].kind) {
            *storage = Storage::Table;
        }
        let mut contents: SmallVec<[Node; 2]> = SmallVec::new();
        for &finding in findings {
            match finding {
                Finding::Doubt(source, _) => self.add_edge(source, load, DOUBT),
                Finding::Overlap(written, _) => self.add_edge(written, load, OVERLAP),
                Finding::Unfollowed(source) if is_table => self.add_edge(source, load, DOUBT),
                _ => contents.push(finding.node().0),
            }
        }
        let merged = if let [only] = contents[..] { only } else { self.add_part(Kind::Merge, context, instruction) };
        contents.into_iter().filter(|&it| it != merged).for_each(|it| self.add_edge(it, merged, VALUE));
        self.add_edge(merged, load, VALUE);
    }

    pub(super) fn connect_mixed_reads(&mut self) {
        let reads = std::mem::take(&mut self.mixed_reads);
        if reads.is_empty() {
            return;
        }
        self.model.graph.connect(&self.edges);
        let regions = self.regions(&reads);
        for MixedRead { read, address, mut findings } in reads {
            findings.retain(|finding| finding.node().1.is_none_or(|region| regions.contains(&(address, region))));
            self.connect_findings(read, &findings);
        }
    }

    /// The regions that the address of each read may be in.
    fn regions(&self, reads: &[MixedRead]) -> FxHashSet<(Node, Region)> {
        let (facts, graph) = (self.program.facts, &self.model.graph);
        let passes = |node, user, role: Roles| match (graph.kind(user), graph.nodes[user].site) {
            (Kind::Test | Kind::Bit, _) => false,
            (_, Site::Value(value)) if matches!(facts[value].op, Op::Element | Op::Offset) => {
                graph.inputs(user, VALUE).next() == Some(node)
            }
            // `strchr` gives back the address at which it reads.
            (_, Site::Instruction(value)) if facts[value].op == Op::Call => role.meets(VALUE | DOUBT | ADDRESS),
            _ => role.meets(VALUE | DOUBT | OVERLAP),
        };
        let contents = reads.iter().flat_map(|mixed| &mixed.findings).map(|finding| finding.node().0);
        let asked = set_of(reads.iter().map(|mixed| mixed.address).chain(contents));
        let reached = RefCell::new([EntitySet::new(), EntitySet::new()]);
        let flood = |node, region: Region| graph.flood(node, &mut reached.borrow_mut()[region as usize], passes);
        let result = ascent_run! {
            relation gives(Node, Region);
            /// Only for the addresses and the contents of the reads.
            relation holds(Node, Region);
            /// `(address, region, contents, load)`: the load finds these contents if its address is in the region.
            relation may_find(Node, Option<Region>, Node, Node);
            relation leads(Node, Option<Region>);
            relation finds(Node, Node);

            // R1, a static parameter, `&buffer`, `malloc(n)`.
            gives(Node::new(STATIC_DATA), Region::Static);
            gives(node, Region::Variable) <-- for node in graph.nodes.keys(), if self.makes_address(node);
            // R2, `reader->next = text + 1`.
            holds(user, region) <-- gives(node, region), for user in flood(*node, *region), if asked.contains(user);
            // R3, `next = node->next`.
            may_find(mixed.address, region, contents, mixed.read.load) <--
                for mixed in reads, for (contents, region) in mixed.findings.iter().map(|finding| finding.node());
            leads(mixed.address, None) <-- for mixed in reads;
            leads(address, Some(*region)) <-- holds(address, region);
            finds(contents, load) <-- leads(address, region), may_find(address, region, contents, load);
            gives(load, region) <-- holds(contents, region), finds(contents, load);
        };
        result.holds.into_iter().collect()
    }

    /// Whether the node may give the address of a variable, whatever its inputs are.
    fn makes_address(&self, node: Node) -> bool {
        let (program, NodeData { kind, context, site, .. }) = (self.program, self.model.graph.nodes[node]);
        let is_null = |value: ValueId| program.constant(value) == Some(0);
        match (kind, site) {
            (Kind::Source(_), _) => true,
            (Kind::EarlyCall, Site::Instruction(call)) => program.effects.of_call(call).is_some_and(|it| it.allocates),
            (_, Site::Value(value)) if program.is_pointer(value) => match program.facts[value].op {
                Op::SlotAddress | Op::StackAllocate => true,
                Op::GlobalAddress => !matches!(
                    self.contexts[context].pointers[value].base,
                    Base::Object(object) if program.constants.contains(object)
                ),
                Op::Constant => !is_null(value),
                Op::Convert => program.lookup.operands_of(value).any(|it| !program.is_pointer(it) && !is_null(it)),
                _ => false,
            },
            _ => node == Node::new(CONSTANT_DATA),
        }
    }
}
