//! What the evaluator keeps apart, what it forgets, and which calls it unfolds.
//!
//! A strategy only advises. The evaluator checks all that it relies on, so poor advice costs speed, never correctness.

mod annotated;
mod online;

pub use annotated::{Annotations, Mixline, Offline};
use cranelift_entity::{EntitySet, SecondaryMap};
pub use online::Online;
use pefacts_ir::{Block, Body, FunctionId, Value};

use crate::Origin;

/// A strategy's own name for one of the ways in which a function is called.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Context(pub u32);

/// Where a value keeps apart the paths on which it is live, known and different. A loop is unrolled once for each key
/// at its header.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Keying {
    #[default]
    Never,
    /// As `InLoop`, but it is only worth a few copies.
    InShortLoop,
    /// Within the loop that computes it.
    InLoop,
    Always,
}

/// The advice for one function in one context.
#[derive(Clone, Default)]
pub struct Plan {
    /// For a store or a copy, this is about the cells that it writes.
    pub keys: SecondaryMap<Value, Keying>,
    /// Instructions and block parameters that are left to the residual even if their result is known.
    pub forgotten: EntitySet<Value>,
    /// Tests and single bits after which the paths for 0 and 1 are evaluated apart.
    pub split_bits: EntitySet<Value>,
    /// Calls that stay calls.
    pub kept_calls: EntitySet<Value>,
}

pub trait Strategy {
    fn name(&self) -> &str;

    fn plan(&self, context: Context, function: FunctionId, body: &Body) -> Plan;

    /// The context of `callee` at this call. The entry runs in the default context.
    fn callee_context(&self, _context: Context, _caller: FunctionId, _call: Value, _callee: FunctionId) -> Context {
        Context::default()
    }

    /// Whether the key cells of such an object still keep paths apart at the start of `block`.
    fn has_live_key(&self, _context: Context, _function: FunctionId, _block: Block, _object: Origin) -> bool {
        true
    }

    /// Whether a key that is no longer known at a loop's header is tested against the values that were stored.
    fn recovers_keys(&self) -> bool {
        false
    }

    /// How many paths may be kept apart at a block that is not a loop's header.
    fn most_paths(&self) -> usize {
        256
    }
}

impl Plan {
    pub fn is_key(&self, value: Value) -> bool {
        self.keys[value] != Keying::Never
    }
}
