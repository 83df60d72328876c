//! From the nodes' times and keys to the tables, with one context for each set of calls that are alike.

use std::hash::Hash;

use cranelift_entity::{EntityRef, EntitySet, PrimaryMap, SecondaryMap};
use pefacts_facts::*;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::build::Model;
use super::contexts::Contexts;
use super::graph::{Kind, Loop, Node, Site, VALUE};
use super::keys::{Keys, flags};
use super::program::Program;
use super::prospects::Prospects;
use super::set_of;
use super::times::Times;

/// A context of the graph that stands for a context of the tables.
pub struct Variant {
    pub context: ContextId,
    /// The others that are like it.
    pub twins: Vec<ContextId>,
    /// Something dynamic that it does, or that a call in it does.
    pub witness: Option<Node>,
}

/// All that the tables say of one context but for its calls.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Rows {
    actions: Vec<(ValueId, Action, Time)>,
    key_values: Vec<(ValueId, KeyReason)>,
    key_stores: Vec<(ValueId, KeyReason)>,
    key_objects: Vec<(BlockId, ObjectId)>,
}

pub struct Annotator<'a> {
    program: &'a Program<'a>,
    contexts: &'a Contexts,
    model: &'a Model,
    times: &'a Times,
    reasons: SecondaryMap<Node, Option<KeyReason>>,
    kept_writes: FxHashMap<(ContextId, ValueId), bool>,
    witnesses: SecondaryMap<ContextId, Option<Node>>,
    /// The contexts that leave some code: a dynamic instruction, or a store that is kept.
    leave_code: EntitySet<ContextId>,
}

impl<'a> Annotator<'a> {
    /// `likely` are the times under the optimistic outlook.
    pub fn new(
        program: &'a Program<'a>,
        contexts: &'a Contexts,
        model: &'a Model,
        times: &'a Times,
        (prospects, keys, likely): (&Prospects, &Keys, &Times),
    ) -> Annotator<'a> {
        let mut annotator = Annotator {
            program,
            contexts,
            model,
            times,
            reasons: SecondaryMap::new(),
            kept_writes: model.memory.kept_writes(program, |node| times.dynamic.contains(node)),
            witnesses: SecondaryMap::new(),
            leave_code: EntitySet::new(),
        };
        annotator.choose_keys(prospects, keys, likely);
        annotator.find_residual_code();
        annotator
    }

    fn choose_keys(&mut self, prospects: &Prospects, keys: &Keys, likely: &Times) {
        let (graph, facts) = (&self.model.graph, self.program.facts);
        let mut add = |node: Node, reason: KeyReason| {
            self.reasons[node] = Some(self.reasons[node].map_or(reason, |old| old.min(reason)));
        };
        self.model.forced.iter().for_each(|&node| add(node, KeyReason::Forced));
        keys.selectors.iter().for_each(|node| add(node, KeyReason::Selector));
        keys.recovered.iter().for_each(|&node| add(node, KeyReason::Recovered));

        let mut counters: FxHashMap<Node, KeyReason> = FxHashMap::default();
        for &(header, _, reason) in keys.counters.iter().filter(|it| !likely.dynamic.contains(it.0)) {
            counters.entry(header).and_modify(|old| *old = reason.min(*old)).or_insert(reason);
        }
        keys.steps.iter().for_each(|(header, step)| counters.get(header).into_iter().for_each(|&it| add(*step, it)));

        let mut unrolled: Vec<Loop> = counters.keys().map(|&it| graph.nest(it)).chain(keys.steered.clone()).collect();
        unrolled.sort_unstable();
        unrolled.dedup();
        let tests_call = |decision: Node| {
            let Site::End(block) = graph.nodes[decision].site else { return false };
            let first_input = |&node: &Node| graph.inputs(node, VALUE).find(|&it| graph.kind(it) != Kind::Constant);
            let mut chain = std::iter::successors(Some(decision), first_input);
            let merge = chain
                .find(|&node| !matches!(graph.kind(node), Kind::Decision | Kind::Test | Kind::Convert | Kind::Copy));
            let is_call_here = |value: ValueId| facts[value].op == Op::Call && facts[value].block == Some(block);
            merge.is_some_and(|merge| matches!(graph.nodes[merge].site, Site::Value(value) if is_call_here(value)))
        };
        flags(graph, prospects, &unrolled, tests_call).into_iter().for_each(|node| add(node, KeyReason::Flag));
        self.times.split.iter().for_each(|node| add(node, KeyReason::Derived));
    }

    fn find_residual_code(&mut self) {
        let graph = &self.model.graph;
        let is_work = |node: Node| match graph.nodes[node].site {
            Site::Value(value) => self.program.facts[value].op != Op::Parameter,
            Site::End(_) => true,
            _ => false,
        };
        for node in self.times.dynamic.iter().filter(|&node| is_work(node)) {
            self.witnesses[graph.nodes[node].context].get_or_insert(node);
        }
        let stores = graph.with_kind(|kind| matches!(kind, Kind::Store(_))).map(|node| graph.nodes[node]);
        let kept = stores.filter(
            |it| matches!(it.site, Site::Value(value) | Site::Instruction(value) if self.is_kept(it.context, value)),
        );
        self.leave_code = set_of(kept.map(|it| it.context));

        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for (context, data) in self.contexts.all.iter().rev() {
                let callees = || data.calls.iter().map(|&(_, callee)| callee);
                let witness = self.witnesses[context].or_else(|| callees().find_map(|it| self.witnesses[it]));
                has_changed |= std::mem::replace(&mut self.witnesses[context], witness) != witness;
                if witness.is_some() || callees().any(|it| self.leave_code.contains(it)) {
                    has_changed |= self.leave_code.insert(context);
                }
            }
        }
    }

    fn is_kept(&self, context: ContextId, instruction: ValueId) -> bool {
        let is_store = matches!(self.program.facts[instruction].op, Op::Store | Op::Copy | Op::Clear);
        self.kept_writes.get(&(context, instruction)).copied().unwrap_or(is_store)
    }

    fn action(&self, context: ContextId, value: ValueId) -> (Action, Time) {
        let (facts, frame) = (self.program.facts, &self.model.frames[context]);
        let is_dynamic = |value| self.times.dynamic.contains(frame.node(value));
        let op = facts[value].op;
        let time = match op {
            _ if is_dynamic(value) => Time::Dynamic,
            Op::Store | Op::Copy | Op::Clear | Op::Call if self.is_kept(context, value) => Time::Both,
            _ => Time::Static,
        };
        let callees = || self.contexts.callees(context, value);
        let dispatch = || self.model.dispatches.get(&(context, value));
        if op == Op::Call && callees().next().is_some() && dispatch().is_none_or(|&it| !self.times.dynamic.contains(it))
        {
            if time == Time::Static && !callees().any(|callee| self.leave_code.contains(callee)) {
                return (Action::Evaluate, time);
            }
            let effect = if callees().any(|it| self.witnesses[it].is_some()) { Time::Dynamic } else { Time::Both };
            return (Action::Reduce, if facts.type_of(value).kind == TypeKind::Void { time.max(effect) } else { time });
        }
        let is_folded_in = |operand: ValueId| facts[operand].block.is_some() && !is_dynamic(operand);
        let action = match time {
            Time::Static => Action::Evaluate,
            Time::Dynamic if !self.program.lookup.operands_of(value).any(is_folded_in) => Action::Leave,
            Time::Dynamic | Time::Both => Action::Rebuild,
        };
        (action, time)
    }

    fn value_rows(&self, context: ContextId) -> Rows {
        let (facts, mut rows) = (self.program.facts, Rows::default());
        for value in facts.values_of(self.contexts[context].function).filter(|&value| facts[value].block.is_some()) {
            let (action, time) = self.action(context, value);
            rows.actions.push((value, action, time));
            let reason = self.reasons[self.model.frames[context].node(value)];
            rows.key_values
                .extend(reason.filter(|_| facts.type_of(value).kind != TypeKind::Void).map(|it| (value, it)));
        }
        rows
    }

    /// A cell is in the key only if paths can disagree on it.
    fn add_key_cells(&self, rows: &mut [Rows]) {
        let (graph, memory) = (&self.model.graph, &self.model.memory);
        let is_key = |node: Node| self.reasons[node].is_some_and(|reason| reason < KeyReason::Recovered);
        let versions = memory.cell_of.iter().filter(|&(&node, _)| is_key(node) && graph.varies(node));
        let cells = set_of(versions.map(|(_, &cell)| cell));
        for &(store, _) in memory.stores.iter().filter(|&&(store, cell)| cells.contains(cell) && is_key(store)) {
            let data = graph.nodes[store];
            if let (Site::Value(value) | Site::Instruction(value), Some(reason)) = (data.site, self.reasons[store]) {
                rows[data.context.index()].key_stores.push((value, reason));
            }
        }
        for cell in cells.iter() {
            let id = self.model.object_of(cell).id(self.program);
            let objects = if id.is_some() { id.as_slice() } else { &self.program.static_objects };
            for (context, block) in self.model.live_blocks(self.program, self.contexts, cell, is_key) {
                rows[context.index()].key_objects.extend(objects.iter().map(|&object| (block, object)));
            }
        }
        for rows in rows {
            rows.key_stores.sort_unstable();
            rows.key_stores.dedup_by_key(|row| row.0);
            rows.key_objects.sort_unstable();
            rows.key_objects.dedup();
        }
    }

    /// The coarsest partition in which contexts of a class have the same rows, and call the same classes.
    fn classes(&self, rows: &[Rows]) -> Vec<ContextId> {
        let contexts = || self.contexts.all.values();
        let (mut classes, mut count) =
            number(contexts().zip(rows).map(|(it, rows)| (it.function, it.is_generic, rows)));
        loop {
            let (finer, finer_count) = number(contexts().zip(&classes).map(|(context, &class)| {
                (class, context.calls.iter().map(|&(call, it)| (call, classes[it.index()])).collect::<Vec<_>>())
            }));
            if finer_count == count {
                return finer;
            }
            (classes, count) = (finer, finer_count);
        }
    }

    pub fn tables(self) -> (BindingTimes, PrimaryMap<ContextId, Variant>) {
        let indices = (0..self.contexts.all.len()).into_par_iter();
        let mut rows: Vec<Rows> = indices.map(|index| self.value_rows(ContextId::new(index))).collect();
        self.add_key_cells(&mut rows);
        let classes = self.classes(&rows);

        let mut tables = BindingTimes { premises: self.program.request.premises.clone(), ..BindingTimes::default() };
        let mut variants = PrimaryMap::<ContextId, Variant>::new();
        for ((member, data), rows) in self.contexts.all.iter().zip(rows) {
            let context = classes[member.index()];
            tables.bounded_calls.extend(data.bounded_calls.iter().map(|&call| BoundedCallRow { context, call }));
            if context != variants.next_key() {
                variants[context].twins.push(member);
                continue;
            }
            variants.push(Variant { context: member, twins: Vec::new(), witness: self.witnesses[member] });
            tables.contexts.push(ContextRow { id: context, function: data.function, is_generic: data.is_generic });
            let calls =
                data.calls.iter().map(|&(call, it)| ContextCallRow { context, call, callee: classes[it.index()] });
            tables.context_calls.extend(calls);
            let Rows { actions, key_values, key_stores, key_objects } = rows;
            tables.actions.extend(actions.into_iter().map(|(value, action, time)| ActionRow {
                context,
                value,
                action,
                time,
            }));
            tables.key_values.extend(key_values.into_iter().map(|(value, reason)| KeyValueRow {
                context,
                value,
                reason,
            }));
            tables.key_stores.extend(key_stores.into_iter().map(|(store, reason)| KeyStoreRow {
                context,
                store,
                reason,
            }));
            tables.key_objects.extend(key_objects.into_iter().map(|(block, object)| KeyObjectRow {
                context,
                block,
                object,
            }));
        }
        tables.context_calls.sort_unstable();
        tables.bounded_calls.sort_unstable();
        tables.bounded_calls.dedup();
        (tables, variants)
    }
}

/// Numbers the distinct signatures in order of first appearance, and counts them.
fn number<Signature: Hash + Eq>(signatures: impl Iterator<Item = Signature>) -> (Vec<ContextId>, usize) {
    let mut numbers = FxHashMap::default();
    let mut number = |signature| {
        let next = ContextId::new(numbers.len());
        *numbers.entry(signature).or_insert(next)
    };
    (signatures.map(&mut number).collect(), numbers.len())
}
