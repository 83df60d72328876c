//! What can be computed early, and what keeps paths apart while it is.

use super::points_to::ObjectId;
use super::program::*;
use super::rows_of;
use crate::column::{choices, ids};
use crate::relation::relations;
use crate::{Name, Text};

ids! {
    ContextId in contexts;
}

choices! {
    pub enum Time {
        /// Known at specialization time.
        Static = "static",
        /// A store that is done early and is also kept, since dynamic code may read the cell.
        Both = "both",
        Dynamic = "dynamic",
    }

    pub enum Action {
        /// Done early, and gone.
        Evaluate = "evaluate",
        /// A call whose callee is decided early, and that has dynamic parts.
        Reduce = "reduce",
        /// Stays, with a static operand folded in.
        Rebuild = "rebuild",
        /// Stays as it is.
        Leave = "leave",
    }

    pub enum KeyReason {
        /// `--key` names it.
        Forced = "forced",
        /// It selects static data that decides control, as a program counter does, or flows into a value that does.
        Selector = "selector",
        /// It counts to a static bound, and unrolling its loop makes static input known.
        Counter = "counter",
        /// It counts to a static bound, but unrolling gains little: that is worth a few copies only.
        Bound = "bound",
        /// A choice among constants that an unrolled loop tests, such as the status of one step.
        Flag = "flag",
        /// A dynamic load or bit that flows into a selector, and could be split into its cases.
        Recovered = "recovered",
        /// A static function of other keys, which may outlive them.
        Derived = "derived",
    }

    pub enum Premise {
        /// A hash of the code that the ids refer to.
        Program = "program",
        Entry = "entry",
        Static = "static",
        Dynamic = "dynamic",
        Key = "key",
    }
}

relations! {
    /// Binding times. `analyze --bta` writes these, with the points-to and side effects of the code under the entry.
    /// `specialize --annotations` reads them.
    pub struct BindingTimes {
        /// What the analysis was asked.
        premises: PremiseRow {
            premise: Premise,
            /// As in the option, without any `=EXPR`.
            name: Name,
        }

        /// A variant of a function. Calls share one if they agree on all that these tables say. Context 0 is the entry.
        contexts: ContextRow by ContextId {
            id: ContextId,
            function: FunctionId,
            /// Whether all its parameters count as dynamic, because it is a callback or the bound on contexts was met.
            is_generic: bool,
        }

        /// A function with a body that a call may reach.
        context_calls: ContextCallRow {
            context: ContextId,
            call: ValueId,
            callee: ContextId,
        }

        /// A call with static arguments that met the bound on contexts, and goes to a generic one.
        bounded_calls: BoundedCallRow {
            context: ContextId,
            call: ValueId,
        }

        /// What the offline strategy does with an instruction or a block's parameter.
        actions: ActionRow {
            context: ContextId,
            value: ValueId,
            action: Action,
            /// That of its result, or of what it stores. A call with dynamic effects may have a static result.
            time: Time,
        }

        /// A value in the key: paths on which it is live and differs are not merged.
        key_values: KeyValueRow {
            context: ContextId,
            value: ValueId,
            reason: KeyReason,
        }

        /// A store, copy, clear or library call that writes a cell in the key.
        key_stores: KeyStoreRow {
            context: ContextId,
            store: ValueId,
            reason: KeyReason,
        }

        /// An object whose key cells may be read from the start of the block on, here or after returning.
        key_objects: KeyObjectRow {
            context: ContextId,
            block: BlockId,
            object: ObjectId,
        }
    }
}

relations! {
    /// Binding times of the source. `analyze --bta` writes this too. It reads without a join.
    pub struct SourceTimes {
        /// An expression of the source in one context.
        binding_times: BindingTimeRow {
            function: Name,
            context: ContextId,
            file: Name,
            line: u32,
            column: u32,
            end_line: u32,
            end_column: u32,
            time: Time,
            /// As it was written.
            text: Text,
            expression: ExpressionId,
        }
    }
}

impl ContextId {
    pub const ENTRY: ContextId = ContextId(0);
}

impl BindingTimes {
    pub fn callees(&self, context: ContextId, call: ValueId) -> impl Iterator<Item = ContextId> {
        rows_of(&self.context_calls, (context, call), |row| (row.context, row.call)).iter().map(|row| row.callee)
    }

    /// `None` for a constant or an address that stands in no block. These are static.
    pub fn action(&self, context: ContextId, value: ValueId) -> Option<&ActionRow> {
        rows_of(&self.actions, (context, value), |row| (row.context, row.value)).first()
    }

    pub fn is_dynamic(&self, context: ContextId, value: ValueId) -> bool {
        self.action(context, value).is_some_and(|row| row.time == Time::Dynamic)
    }

    pub fn key_reason(&self, context: ContextId, value: ValueId) -> Option<KeyReason> {
        rows_of(&self.key_values, (context, value), |row| (row.context, row.value)).first().map(|row| row.reason)
    }
}
