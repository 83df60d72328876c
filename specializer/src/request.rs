//! What the user asks of the specializer.

use pefacts_ir::{FunctionId, GlobalId, Name, Variable};
use serde::{Deserialize, Serialize};

/// The static values themselves are what [`pefacts_ir::Program::setup`] assigns.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub entry: FunctionId,
    /// The residual entry's name.
    pub name: Name,
    /// For each of the entry's parameters.
    pub parameters: Vec<Parameter>,
    /// Globals that are static with the value that they have anyway.
    pub static_globals: Vec<GlobalId>,
    /// The residual replaces the program, rather than linking beside it.
    pub is_whole_program: bool,
    pub dynamic_globals: Vec<GlobalId>,
    pub dynamic_variables: Vec<(FunctionId, Variable)>,
    pub key_variables: Vec<(FunctionId, Variable)>,
    /// Functions to call as they are.
    pub generic_functions: Vec<FunctionId>,
    pub budgets: Budgets,
    /// The residual entry keeps all parameters, and runs the generic code unless they have their static values.
    pub is_guarded: bool,
    pub world: World,
    /// Keep a record of the contexts that are explored.
    pub is_traced: bool,
}

/// What is static outside a program whose entry is `main`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct World {
    /// At least the program's name.
    pub command_line: Option<Vec<Vec<u8>>>,
    /// The residual's own arguments follow those words.
    pub has_more_words: bool,
    /// `None` is for a variable that is not set.
    pub environment: Vec<(Vec<u8>, Option<Vec<u8>>)>,
    pub files: Vec<StaticFile>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StaticFile {
    /// As the program names it.
    pub path: Vec<u8>,
    pub contents: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Parameter {
    Dynamic,
    /// A struct, or a pointer to one, with some static members. It stays a parameter.
    PartlyStatic,
    Static,
}

impl Request {
    /// With every parameter dynamic, and for a residual that links beside the program.
    pub fn new(entry: FunctionId, name: Name, parameter_count: usize) -> Request {
        Request {
            entry,
            name,
            parameters: vec![Parameter::Dynamic; parameter_count],
            static_globals: Vec::new(),
            is_whole_program: false,
            dynamic_globals: Vec::new(),
            dynamic_variables: Vec::new(),
            key_variables: Vec::new(),
            generic_functions: Vec::new(),
            budgets: Budgets::default(),
            is_guarded: false,
            world: World::default(),
            is_traced: false,
        }
    }
}

/// The limits that make specialization end. Past one, the evaluator leaves more to the residual.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Budgets {
    /// Copies of a loop's body, for one run of the loop.
    pub loop_copies: usize,
    /// Residual instructions in all those copies.
    pub loop_size: usize,
    /// Activations of one function that are unfolded within each other.
    pub unfolding_depth: u32,
    /// Source instructions evaluated while making residual code.
    pub steps: u64,
    /// Source instructions run in stretches that make no code. The static expressions get as many again.
    pub static_steps: u64,
}

impl Default for Budgets {
    fn default() -> Budgets {
        Budgets {
            loop_copies: 4096,
            loop_size: 40_000,
            unfolding_depth: 512,
            steps: 6_000_000,
            static_steps: 60_000_000,
        }
    }
}
