//! The strategy that needs no binding times.

use cranelift_entity::SecondaryMap;
use pefacts_ir::{Block, Body, FunctionId};

use super::{Context, Keying, Plan, Strategy};
use crate::Origin;

/// Keys on every value that is live and known, until a budget objects.
pub struct Online;

impl Strategy for Online {
    fn name(&self) -> &str {
        "online"
    }

    fn plan(&self, _: Context, _: FunctionId, _: &Body) -> Plan {
        Plan { keys: SecondaryMap::with_default(Keying::Always), ..Plan::default() }
    }

    /// A global is live for ever, and would keep apart all that follows a conditional store to it.
    fn has_live_key(&self, _: Context, _: FunctionId, _: Block, object: Origin) -> bool {
        !matches!(object, Origin::Global(_))
    }

    /// Most of what it keys on decides nothing, so it gives up early.
    fn most_paths(&self) -> usize {
        4
    }
}
