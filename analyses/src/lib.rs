//! Datalog analyses over the facts. They read relations only, never the IR.

pub mod binding_times;
pub mod clones;
mod components;
pub mod points_to;
mod sets;
pub mod side_effects;
