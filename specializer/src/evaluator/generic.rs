//! Functions whose code depends on having a frame and a copy of its own, so that they are only ever called as they are.

use pefacts_ir::{Body, FunctionId, Linkage, Op, Piece, Program, Value};

use super::Evaluator;
use super::landing::is_setjmp;

/// Whether a specializer that runs within the program only ever calls it as it is.
pub fn must_stay_generic(program: &Program, function: FunctionId) -> bool {
    let calls_setjmp = |body: &Body| body.instructions().any(|it| is_setjmp(program, body, it));
    reason_to_stay_generic(program, function).is_some()
        || program.functions[function].body.as_ref().is_some_and(calls_setjmp)
}

pub fn reason_to_stay_generic(program: &Program, function: FunctionId) -> Option<&'static str> {
    let (symbol, body) = (&program.functions[function].symbol, program.functions[function].body.as_ref());
    let is_special = |attribute: &String| {
        ["target", "naked", "optimize", "interrupt"].iter().any(|it| attribute.trim_start_matches('_').starts_with(it))
    };
    let is_built_in = ["abs", "labs", "llabs", "imaxabs", "fabs", "fabsf", "fabsl"].contains(&symbol.name.as_str());
    if is_built_in && symbol.linkage != Linkage::Internal {
        Some("a compiler may put its own code in the place of a call")
    } else if symbol.attributes.iter().any(is_special) {
        Some("an attribute says how to compile it")
    } else if body?.lists_cleanups() {
        Some("it has cleanups to run if the stack is unwound")
    } else {
        body?.instructions().find_map(|instruction| reason_in(program, body?, instruction))
    }
}

fn reason_in(program: &Program, body: &Body, instruction: Value) -> Option<&'static str> {
    let inspects_frame = |text: &str| {
        let does = text.contains("__builtin_return_address") || text.contains("__builtin_frame_address");
        does.then_some("it looks at its stack frame")
    };
    match body.op(instruction) {
        Op::Call(call) if let Op::FunctionAddress(callee) = *body.op(call.callee) => {
            let callee = &program.functions[callee];
            let returns_twice = callee.traits.returns_twice && !is_setjmp(program, body, instruction);
            inspects_frame(&callee.symbol.name).or(returns_twice.then_some("it calls a function that returns twice"))
        }
        // Assembly may define a symbol, or want an operand to be a constant of its own choosing.
        Op::Opaque(opaque) if opaque.is_assembly && !is_empty_assembly(&opaque.pieces) => Some("it has assembly"),
        Op::Opaque(opaque) => opaque.pieces.iter().find_map(|piece| match piece {
            Piece::Text(text) => inspects_frame(text),
            _ => None,
        }),
        _ => None,
    }
}

/// Such as the barrier `asm volatile("" ::: "memory")`.
fn is_empty_assembly(pieces: &[Piece]) -> bool {
    let Some(Piece::Text(text)) = pieces.first() else { return false };
    let template = text.split_once('(').map_or("", |(_, template)| template).trim_start();
    let is_empty = template.strip_prefix("\"\"").is_some_and(|rest| !rest.trim_start().starts_with('"'));
    is_empty && !text.contains("goto")
}

impl Evaluator<'_> {
    pub(super) fn reason_to_stay_generic(&mut self, function: FunctionId) -> Option<&'static str> {
        let shape = self.shape(function);
        if shape.landing.is_some() && self.live.is_some() {
            Some("it calls `setjmp`")
        } else if self.lessons.keeps_entry_generic && function == self.request.entry {
            Some("the program looks at where its functions are called from")
        } else {
            let is_asked = self.request.generic_functions.contains(&function);
            shape.reason_to_stay_generic.or(is_asked.then_some("it is kept generic"))
        }
    }

    pub(super) fn must_stay_generic(&mut self, function: FunctionId) -> bool {
        self.reason_to_stay_generic(function).is_some()
    }
}
