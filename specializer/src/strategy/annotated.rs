//! The strategies that follow the binding-time analysis.

use pefacts_facts::{BindingTimes, BlockId, ContextId, Facts, KeyReason, PointsTo, Time, ValueId, rows_of};
use pefacts_ir::{Block, Body, FunctionId, Value};
use rustc_hash::FxHashSet;

use super::{Context, Keying, Plan, Strategy};
use crate::Origin;
use crate::effects::origin;

/// For a call that the analysis did not foresee.
const NO_CONTEXT: Context = Context(u32::MAX);

/// The tables of the binding-time analysis, in terms of the IR.
pub struct Annotations<'a> {
    facts: &'a Facts,
    tables: &'a BindingTimes,
    key_objects: FxHashSet<(ContextId, BlockId, Origin)>,
}

impl<'a> Annotations<'a> {
    /// `points_to` holds the objects that `tables` refer to.
    pub fn new(facts: &'a Facts, points_to: &PointsTo, tables: &'a BindingTimes) -> Annotations<'a> {
        let known = tables
            .key_objects
            .iter()
            .filter_map(|row| Some((row.context, row.block, origin(facts, points_to, row.object)?)));
        let key_objects =
            known.flat_map(|(context, block, origin)| [origin, Origin::Unknown].map(|origin| (context, block, origin)));
        Annotations { facts, tables, key_objects: key_objects.collect() }
    }

    fn context(context: Context) -> Option<ContextId> {
        (context != NO_CONTEXT).then(|| ContextId::from_u32(context.0))
    }

    fn local(&self, function: FunctionId, value: ValueId) -> Value {
        Value::from_u32(value.as_u32() - self.facts[function].first_value)
    }

    fn keys(&self, context: Context, function: FunctionId, keying: impl Fn(KeyReason) -> Keying) -> Plan {
        let mut plan = Plan::default();
        if let Some(context) = Annotations::context(context) {
            let values =
                rows_of(&self.tables.key_values, context, |row| row.context).iter().map(|row| (row.value, row.reason));
            let stores =
                rows_of(&self.tables.key_stores, context, |row| row.context).iter().map(|row| (row.store, row.reason));
            for (value, reason) in values.chain(stores) {
                let strongest = &mut plan.keys[self.local(function, value)];
                *strongest = keying(reason).max(*strongest);
            }
        }
        plan
    }

    fn callee_context(&self, context: Context, caller: FunctionId, call: Value, callee: FunctionId) -> Context {
        let call = ValueId::from_u32(self.facts[caller].first_value + call.as_u32());
        let mut callees =
            Annotations::context(context).into_iter().flat_map(|context| self.tables.callees(context, call));
        callees.find(|&it| self.tables[it].function == callee).map_or(NO_CONTEXT, |it| Context(it.as_u32()))
    }

    fn has_live_key(&self, context: Context, function: FunctionId, block: Block, object: Origin) -> bool {
        let block = BlockId::from_u32(self.facts[function].first_block + block.as_u32());
        Annotations::context(context).is_some_and(|context| self.key_objects.contains(&(context, block, object)))
    }
}

fn keying(reason: KeyReason) -> Keying {
    match reason {
        KeyReason::Forced | KeyReason::Selector | KeyReason::Flag | KeyReason::Recovered | KeyReason::Derived => {
            Keying::Always
        }
        KeyReason::Counter => Keying::InLoop,
        KeyReason::Bound => Keying::InShortLoop,
    }
}

/// Obeys the binding times, so that what the colours promise is what happens.
pub struct Offline<'a>(pub Annotations<'a>);

/// Takes its keys from the analysis, and folds whatever else turns out to be known.
pub struct Mixline<'a>(pub Annotations<'a>);

impl Strategy for Offline<'_> {
    fn name(&self) -> &str {
        "offline"
    }

    fn plan(&self, context: Context, function: FunctionId, _: &Body) -> Plan {
        let mut plan = self.0.keys(context, function, keying);
        let actions = Annotations::context(context)
            .map_or(&[][..], |context| rows_of(&self.0.tables.actions, context, |row| row.context));
        plan.forgotten.extend(
            actions.iter().filter(|row| row.time == Time::Dynamic).map(|row| self.0.local(function, row.value)),
        );
        plan
    }

    fn callee_context(&self, context: Context, caller: FunctionId, call: Value, callee: FunctionId) -> Context {
        self.0.callee_context(context, caller, call, callee)
    }

    fn has_live_key(&self, context: Context, function: FunctionId, block: Block, object: Origin) -> bool {
        self.0.has_live_key(context, function, block, object)
    }
}

impl Strategy for Mixline<'_> {
    fn name(&self) -> &str {
        "mixline"
    }

    fn plan(&self, context: Context, function: FunctionId, _: &Body) -> Plan {
        let keying = |reason| if reason == KeyReason::Derived { Keying::Never } else { keying(reason) };
        let mut plan = self.0.keys(context, function, keying);
        let rows = Annotations::context(context)
            .map_or(&[][..], |it| rows_of(&self.0.tables.key_values, it, |row| row.context));
        let recovered = rows.iter().filter(|row| row.reason == KeyReason::Recovered);
        plan.split_bits.extend(recovered.map(|row| self.0.local(function, row.value)));
        plan
    }

    fn recovers_keys(&self) -> bool {
        true
    }

    fn callee_context(&self, context: Context, caller: FunctionId, call: Value, callee: FunctionId) -> Context {
        self.0.callee_context(context, caller, call, callee)
    }

    fn has_live_key(&self, context: Context, function: FunctionId, block: Block, object: Origin) -> bool {
        self.0.has_live_key(context, function, block, object)
    }
}
