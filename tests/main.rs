//! Tests that run the `pefacts` binary and a C compiler. They are one crate, so that it is linked once.

mod binding_times;
#[cfg(feature = "browser-tests")]
mod browser;
mod clones;
mod command_line;
mod dialect;
mod documentation;
mod folder;
mod generator;
mod inputs;
mod points_to;
mod print;
mod rewrite;
mod runtime;
mod side_effects;
mod specialize;
mod support;
