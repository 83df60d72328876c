//! What the evaluator did in each context that it explored, for users to look at.

use pefacts_ir::{Block, FunctionId, Span, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ContextKind {
    /// The entry, or a residual function that calls share.
    Function,
    UnfoldedCall,
    /// One copy of a loop's body.
    LoopCopy,
    /// A loop or a call that ran to its end and made no code.
    StaticRun,
}

/// The figures leave out those of the contexts within it.
#[derive(Clone, Debug)]
pub struct ExploredContext {
    /// An earlier position in the list.
    pub parent: Option<usize>,
    pub kind: ContextKind,
    pub function: FunctionId,
    /// The header, for a loop.
    pub header: Option<Block>,
    /// The call, the loop or the function's name.
    pub span: Span,
    /// The known arguments or the key, each with its name.
    pub key: Vec<(String, String)>,
    /// The residual function that holds its code, by its name before the printer makes that unique.
    pub residual_function: String,
    pub seen: u64,
    pub eliminated: u64,
    pub residual_size: u64,
    /// The values that were the same whenever they were computed.
    pub known: Vec<(Value, String)>,
    /// The blocks that it reached, with those of the loops within it.
    pub reached: Vec<Block>,
    pub barriers: Vec<Barrier>,
}

/// A store or a call that made the evaluator forget.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Barrier {
    pub span: Span,
    /// The object's name.
    pub forgotten: String,
    /// It writes static data, which is therefore dynamic from the start.
    pub is_static_data: bool,
}
