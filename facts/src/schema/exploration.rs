//! What the specializer did.

use crate::column::{choices, ids};
use crate::relation::relations;
use crate::{Name, Text};

ids! {
    ExploredId in explored_contexts;
}

choices! {
    pub enum ExploredKind {
        /// The entry, or a residual function that calls share.
        Function = "function",
        UnfoldedCall = "unfolded_call",
        /// One copy of a loop's body.
        LoopCopy = "loop_copy",
        /// A loop or a call that ran to its end and made no code.
        StaticRun = "static_run",
    }
}

relations! {
    /// The contexts that the specializer explored. `specialize --tables DIR` writes these. They read without a join.
    pub struct Exploration {
        /// The figures of a context leave out those of the contexts within it.
        explored_contexts: ExploredRow by ExploredId {
            id: ExploredId,
            parent: Option<ExploredId>,
            kind: ExploredKind,
            function: Name,
            /// Where the call or the loop is.
            file: Name,
            line: u32,
            /// The known arguments, or the key.
            key: Text,
            /// Source instructions evaluated.
            seen: u64,
            /// Those that made no code.
            eliminated: u64,
            /// Residual instructions, before dead ones are removed.
            residual_size: u64,
        }
        /// A store or a call that made the evaluator forget what it knew of an object.
        barriers: BarrierRow {
            context: ExploredId,
            file: Name,
            line: u32,
            object: Name,
            /// Whether the object is static data, of which the part written is dynamic from the start.
            is_static_data: bool,
            /// The line as it was written.
            text: Text,
        }
    }
}
