//! C text to the IR.

use std::path::PathBuf;

use pefacts_ir::{Diagnostic, Failure, Program};

pub const STACK_SIZE: usize = 256 << 20;

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub inputs: Vec<PathBuf>,
    pub cc: Option<String>,
    pub flags: Vec<String>,
    pub appendix: Option<Appendix>,
}

#[derive(Clone, Debug)]
pub struct Appendix {
    pub unit_defining: String,
    pub statics: Vec<(String, String)>,
}

pub fn load(_: &Options) -> Result<Program, Failure> {
    Err(Diagnostic::error("the front end is not built yet").into())
}
