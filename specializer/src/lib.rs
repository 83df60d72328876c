//! The evaluator, its strategies and its back ends.
//!
//! [`specialize`] runs the one evaluator over a [`Job`]. The job's [`Strategy`] tells it what to keep apart and what to
//! forget, and a [`Backend`] turns the [`Residual`] into something that runs.

mod backend;
mod cleanup;
mod datum;
mod effects;
mod evaluator;
mod exploration;
mod memory;
mod process;
mod request;
mod residual;
mod strategy;

pub use backend::{Backend, CBackend};
pub use effects::{Effects, Origin};
pub use evaluator::must_stay_generic;
pub use exploration::{Barrier, ContextKind, ExploredContext};
use pefacts_ir::libc::Library;
use pefacts_ir::{Diagnostic, Program};
pub use process::{Linked, Process, ProcessMemory};
pub use request::{Budgets, Parameter, Request, StaticFile, World};
pub use residual::{Assumption, Residual, Symbol, find_use, number_labels_in_body, numbered, reachable};
pub use strategy::{Annotations, Context, Keying, Mixline, Offline, Online, Plan, Strategy};

#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub program: &'a Program,
    pub library: &'a Library,
    pub effects: &'a Effects<'a>,
    pub request: &'a Request,
    pub strategy: &'a dyn Strategy,
    /// Set at run time, when the static values are those of a running program.
    pub process: Option<&'a Process<'a>>,
}

/// Recurses as deep as the subject's calls nest, so it needs a thread with a large stack.
pub fn specialize(job: &Job) -> Result<Residual, Diagnostic> {
    residual::link(job, evaluator::evaluate(job)?)
}
