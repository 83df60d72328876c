//! Binding times: what is known at specialization time, and which values keep paths apart.

mod request;

use pefacts_facts::{BindingTimes, Lookup, PointsTo, SideEffects};
pub use request::{Holder, Names, Request, StaticMember, Subject, resolve};

pub struct Analysis {
    pub tables: BindingTimes,
}

/// `points_to` and `side_effects` must be those of `request.root`.
pub fn analyze(_lookup: &Lookup, _points_to: &PointsTo, _side_effects: &SideEffects, request: &Request) -> Analysis {
    Analysis { tables: BindingTimes { premises: request.premises.clone(), ..BindingTimes::default() } }
}
