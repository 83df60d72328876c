//! Datalog analyses over the facts. They read relations only, never the IR.

// ascent names each `_` of a rule with underscores and digits.
#![allow(clippy::just_underscores_and_digits)]

pub mod binding_times;
pub mod clones;
mod components;
pub mod points_to;
mod sets;
pub mod side_effects;
