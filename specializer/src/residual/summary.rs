//! A finished residual program, and what a user needs to know of it.

use std::collections::BTreeMap;
use std::fmt;

use pefacts_ir::{Body, Diagnostic, FunctionId, Name, Op, Program, Span, Value};

use super::Symbol;

pub struct Residual {
    pub program: Program,
    pub entry: FunctionId,
    /// What each function and global that is not new is in the source program.
    pub origins: BTreeMap<Symbol, Symbol>,
    pub assumptions: Vec<Assumption>,
    /// Where a budget was met.
    pub notes: Vec<Diagnostic>,
    /// Empty unless the request asks for it. Its ids are those of the source program.
    pub exploration: Vec<crate::ExploredContext>,
}

/// Something that the residual relies on, beyond the program being free of undefined behaviour.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Assumption {
    StaticDataIsUnchanged,
    GlobalIsUnchanged(Name),
    FileIsUnchanged(Name),
    AllocationsSucceed,
    AsciiClasses,
    SameMathLibrary,
}

impl fmt::Display for Assumption {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Assumption::StaticDataIsUnchanged => {
                formatter.write_str("Static data is written only by the entry, and not through a dynamic pointer.")
            }
            Assumption::GlobalIsUnchanged(name) => {
                write!(formatter, "`{name}` has its static value at the first call, and only the entry changes it.")
            }
            Assumption::FileIsUnchanged(path) => {
                write!(formatter, "No other program changes `{path}` after it is checked at the start.")
            }
            Assumption::AllocationsSucceed => {
                formatter.write_str("Allocations that were evaluated away would have succeeded.")
            }
            Assumption::AsciiClasses => {
                formatter.write_str("The locale classifies ASCII characters as the C locale does.")
            }
            Assumption::SameMathLibrary => {
                formatter.write_str("The math library rounds as the one that pefacts ran with.")
            }
        }
    }
}

/// Where the program uses a function, object, variable or member of this name.
pub fn find_use(program: &Program, name: &str) -> Option<Span> {
    let symbols = program.functions.values().map(|it| &it.symbol).chain(program.globals.values().map(|it| &it.symbol));
    let is_named = |body: &Body, value: Value| {
        let own = match *body.op(value) {
            Op::Member { record, field, .. } => program.types.fields(record)[field as usize].name.as_ref(),
            Op::SlotAddress(slot) => body.slots[slot].variable.map(|variable| &body.variables[variable].name),
            _ => None,
        };
        own.into_iter().chain(body.name_of(value)).any(|it| it == name)
    };
    let bodies = program.functions.values().filter_map(|function| function.body.as_ref());
    let values = bodies.flat_map(|body| body.values.iter().filter(move |&(value, _)| is_named(body, value)));
    symbols
        .filter(|symbol| symbol.name == name)
        .map(|symbol| symbol.span)
        .chain(values.map(|(_, data)| data.span))
        .next()
}
