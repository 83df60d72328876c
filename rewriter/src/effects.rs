//! What a piece of code may do. Its tree tells of variables; the analyses are asked about calls and memory.

use std::cell::OnceCell;
use std::ops::Range;

use pefacts_frontend::Kind;
use pefacts_frontend::tree::{ExprKind, LocalId, Run, StatementKind};
use pefacts_ir::{OpaqueEffect, TypeKind};
use rustc_hash::FxHashSet;

use crate::code::{Code, Meaning};
use crate::knowledge::Objects;
use crate::syntax::{Form, NodeId};

/// Whole subtrees that follow each other.
pub(crate) type Nodes = Range<NodeId>;

/// All that some code may write.
pub(crate) struct Writes {
    nodes: Nodes,
    /// Those that it assigns or declares.
    locals: FxHashSet<LocalId>,
    touches_memory: bool,
    objects: OnceCell<Option<Objects>>,
}

impl Writes {
    /// Whether the node names a variable that is assigned or declared.
    pub fn touches_local(&self, code: &Code, node: NodeId) -> bool {
        matches!(code.own_kind(node), Some(ExprKind::Local(local)) if self.locals.contains(local))
    }
}

impl Code<'_> {
    /// The nodes that are not in the operand of a constant `sizeof`.
    pub fn evaluated(&self, nodes: Nodes) -> impl Iterator<Item = NodeId> {
        let within = move |node: NodeId| (node < nodes.end).then_some(node);
        let is_constant_size = |node: NodeId| self[node].form == Form::Sizeof && self.constant(node).is_some();
        let next = move |&node: &NodeId| within(if is_constant_size(node) { self[node].end } else { node + 1 });
        std::iter::successors(within(nodes.start), next)
    }

    pub fn run_of(&self, nodes: &Nodes) -> Run {
        let end =
            self.ancestors(nodes.end - 1).take_while(|&outer| outer >= nodes.start).last().unwrap_or(nodes.end - 1);
        Run { start: self[nodes.start].run.start, end: self[end].run.end }
    }

    fn own_kind(&self, node: NodeId) -> Option<&ExprKind> {
        let Meaning::Expr(expr) = self[node].meaning else { return None };
        Some(&self.tree[expr].kind)
    }

    pub fn is_call(&self, node: NodeId) -> bool {
        matches!(self.own_kind(node), Some(ExprKind::Call(_)))
    }

    /// Whether the node itself, apart from its operands, does more than compute, assign and call.
    pub fn is_unusual(&self, node: NodeId) -> bool {
        use ExprKind::*;
        let is_volatile = || {
            let qualifiers = self.ty(node).map(|ty| self.unit.types.qualifiers(ty)).unwrap_or_default();
            let is_addressed = self[self[self.parenthesized(node)].parent].form == Form::Prefix(Kind::Ampersand);
            (qualifiers.is_volatile || qualifiers.is_atomic) && !is_addressed
        };
        match (self.own_kind(node), self[node].meaning) {
            (Some(Opaque(code)), _) => code.effect != OpaqueEffect::None,
            (Some(Unreachable | StackAllocate { .. } | VaStart(_) | VaArg(_) | VaCopy(..) | VaEnd(_)), _) => true,
            (Some(Constant | Call(_) | Expect { .. }), _) => false,
            // The type checker spells some built-ins out as assignments.
            (Some(_), _) => self[node].form == Form::Call && self.constant(node).is_none() || is_volatile(),
            (_, Meaning::Statement(kind)) => matches!(kind, StatementKind::Assembly { .. }),
            (_, Meaning::Parts(parts)) => parts.iter().any(|part| matches!(part.kind, StatementKind::Cleanup(_))),
            _ => false,
        }
    }

    pub fn is_pure_call(&self, call: NodeId) -> bool {
        self.unit.knowledge().is_some_and(|it| it.calls_are_pure(self.unit.place(self[call].run)))
    }

    /// Whether running it twice, or not at all, makes no difference.
    pub fn is_pure(&self, nodes: Nodes) -> bool {
        let acts = |node: NodeId| {
            let form = self[node].form;
            let jumps = matches!(form, Form::Statement(Kind::Goto | Kind::Break | Kind::Continue | Kind::Return));
            form.assigns() || jumps || form.is_loop() || form == Form::Label || self.is_unusual(node)
        };
        !self.evaluated(nodes.clone()).any(acts)
            && self.evaluated(nodes).all(|node| !self.is_call(node) || self.is_pure_call(node))
    }

    /// The variable that the node names, if no pointer can reach it.
    pub fn private_local(&self, node: NodeId) -> Option<LocalId> {
        let &ExprKind::Local(id) = self.own_kind(self.bare(node))? else { return None };
        let local = &self.tree.locals[id];
        (!local.is_addressed && self.unit.types.scalar(local.ty).is_some()).then_some(id)
    }

    /// Whether the node itself loads from memory, or may.
    pub fn reads_memory(&self, node: NodeId) -> bool {
        let outer = self[self.parenthesized(node)].parent;
        let only_locates = self[outer].form == Form::Prefix(Kind::Ampersand)
            || self[outer].form == Form::Member && self.kind(self[outer].run.end - 2) == Kind::Dot;
        let is_value = |ty| !matches!(self.unit.types.kind(ty), TypeKind::Array { .. } | TypeKind::Function(_));
        self.is_call(node)
            || self.is_unusual(node)
            || self.own_kind(node).is_some()
                && self.is_lvalue(node)
                && !only_locates
                && self.ty(node).is_some_and(is_value)
                && self.private_local(node).is_none()
    }

    pub fn writes(&self, nodes: Nodes) -> Writes {
        let (mut locals, mut touches_memory) = (FxHashSet::default(), false);
        for node in self.evaluated(nodes.clone()) {
            if self[node].form.assigns() {
                let local = self.private_local(node + 1);
                touches_memory |= local.is_none();
                locals.extend(local);
            } else if let Meaning::Parts(parts) = self[node].meaning {
                for part in parts {
                    let (StatementKind::Declare { local, .. } | StatementKind::DeclareDynamic { local, .. }) =
                        part.kind
                    else {
                        continue;
                    };
                    let declared = &self.tree.locals[local];
                    touches_memory |= declared.is_addressed || self.unit.types.scalar(declared.ty).is_none();
                    locals.insert(local);
                }
            } else if self.is_unusual(node) {
                // Assembly, for one, writes its operands.
                locals.extend(self.subtree(node).filter_map(|operand| self.private_local(operand)));
            }
            touches_memory |= self.is_call(node) || self.is_unusual(node);
        }
        Writes { nodes, locals, touches_memory, objects: OnceCell::new() }
    }

    /// Whether the writes may change something that `reader` reads.
    pub fn may_change(&self, writes: &Writes, reader: Nodes) -> bool {
        if self.evaluated(reader.clone()).any(|node| writes.touches_local(self, node)) {
            return true;
        }
        if !writes.touches_memory || !self.evaluated(reader.clone()).any(|node| self.reads_memory(node)) {
            return false;
        }
        let Some(knowledge) = self.unit.knowledge() else { return true };
        let accesses = |nodes: &Nodes| {
            let run = self.run_of(nodes);
            let file = |token| self.unit.reading.unit.origins.of(token).map(|origin| origin.span.file);
            let is_in_one_file = (run.start..run.end).all(|token| file(token) == file(run.start));
            is_in_one_file.then(|| knowledge.accesses(self.unit.place(run)))?
        };
        let written = writes.objects.get_or_init(|| accesses(&writes.nodes).map(|it| it.writes));
        let (Some(written), Some(reader)) = (written, accesses(&reader)) else { return true };
        // The reader may also be the target of an assignment.
        knowledge.overlap(written, &reader.reads) || knowledge.overlap(written, &reader.writes)
    }

    /// Whether two pointers may point into one object.
    pub fn may_alias(&self, first: NodeId, second: NodeId) -> bool {
        let place = |node| self.unit.place(self[self.bare(node)].run);
        self.unit.knowledge().and_then(|it| it.may_alias(place(first), place(second))).unwrap_or(true)
    }
}
