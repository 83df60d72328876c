//! Calls of functions without a body.
//!
//! The library table says which may run early. They run here, on the evaluator's own memory: no code of the subject
//! program ever reaches the real C library, so it cannot make the specializer do input or output.

mod characters;
mod math;
mod numbers;
mod streams;
mod strings;

use pefacts_ir::libc::{Action, Behaviour, Clause, has_conversion, plain_name};
use pefacts_ir::{FunctionId, TypeId, Value};

use super::Evaluator;
use super::address::with_extent;
use super::barrier::{Callee, Reach};
use super::call::source_call;
use super::frame::Frame;
use super::lift::derived;
use crate::Assumption;
use crate::datum::{Datum, Extent};
use crate::effects::Site;

/// A call of a library function.
pub struct LibraryCall<'c> {
    pub site: Site,
    pub function: FunctionId,
    /// Without any prefix of the compiler's.
    pub name: &'c str,
    pub arguments: &'c [Datum],
    pub types: Vec<TypeId>,
    pub result: TypeId,
}

impl LibraryCall<'_> {
    pub fn argument(&self, position: usize) -> Option<Datum> {
        self.arguments.get(position).copied()
    }

    pub fn size(&self, position: usize) -> Option<u64> {
        self.argument(position)?.bits()?.try_into().ok()
    }
}

impl<'a> Evaluator<'a> {
    fn behaviour(&self, function: FunctionId) -> Option<&'a Behaviour> {
        self.library.of(&self.program.functions[function])
    }

    pub(super) fn is_release(&self, function: FunctionId) -> bool {
        self.behaviour(function).is_some_and(|behaviour| behaviour.has(Action::Frees))
    }

    /// Whether the program refers to a function without a body of which `holds` is true. `None` is unknown code.
    pub(super) fn uses_library(&self, holds: impl Fn(&str, Option<&Behaviour>) -> bool) -> bool {
        let mut externals = self.program.functions.iter().filter(|(_, function)| function.body.is_none());
        externals.any(|(id, function)| holds(plain_name(&function.symbol.name), self.behaviour(id)))
    }

    pub(super) fn call_external(
        &mut self,
        frame: &Frame,
        instruction: Value,
        function: FunctionId,
        arguments: &[Datum],
    ) -> Datum {
        let symbol = &self.program.functions[function].symbol;
        let Some(behaviour) = self.behaviour(function) else {
            let kind = if symbol.is_skipped { Callee::Generic } else { Callee::External };
            return self.call_as_it_is(frame, instruction, Datum::Function(function), arguments, kind);
        };
        let call = LibraryCall {
            site: Site { function: frame.function, instruction },
            function,
            name: plain_name(symbol.assembly_name.as_ref().unwrap_or(&symbol.name)),
            arguments,
            types: source_call(frame, instruction).arguments.iter().map(|&argument| frame.body.ty(argument)).collect(),
            result: frame.body.ty(instruction),
        };
        let early = match behaviour.runs_early() {
            _ if self.request.generic_functions.contains(&function) => None,
            true => self.run_early(frame, &call),
            false => self.run_getenv(&call).or_else(|| self.run_on_streams(frame, &call)),
        };
        if let Some(result) = early {
            self.folds += 1;
            arguments.iter().for_each(|&argument| self.note_folded_read(argument));
            return result;
        }
        if let Some(swapped) = self.swap_bytes(&call) {
            return swapped;
        }
        let ends_unobserved = behaviour.has(Action::Exits)
            && self.ends_unobserved
            && self.program.functions[function].traits.never_returns;
        if behaviour.reaches_further() && !(ends_unobserved && arguments.len() == 1) {
            return self.call_as_it_is(frame, instruction, Datum::Function(function), arguments, Callee::Generic);
        }
        self.leave_library_call(frame, &call, behaviour)
    }

    fn run_early(&mut self, frame: &Frame, call: &LibraryCall) -> Option<Datum> {
        let result = self.run_allocation(frame, call);
        let result = result.or_else(|| self.run_on_memory(call)).or_else(|| self.run_on_strings(call));
        let result = result.or_else(|| self.run_on_numbers(call));
        let result = result.or_else(|| {
            self.run_on_characters(call).inspect(|_| _ = self.assumptions.insert(Assumption::AsciiClasses))
        });
        result.or_else(|| self.run_math(call).inspect(|_| _ = self.assumptions.insert(Assumption::SameMathLibrary)))
    }

    pub(super) fn is_narrow_text(&self, call: &LibraryCall, position: usize) -> bool {
        call.types.get(position).and_then(|&ty| self.types.size(self.types.pointee(ty)?)) == Some(1)
    }

    /// A string that the program has built, if the call only reads it, so that a literal can take its place.
    fn known_text(&self, call: &LibraryCall, behaviour: &Behaviour, position: usize) -> Option<Vec<u8>> {
        let is_string = matches!(call.name, "strcmp" | "strcasecmp" | "strspn" | "strcspn" | "puts")
            || position == 1 && matches!(call.name, "strpbrk" | "strstr" | "strcpy" | "strcat")
            || behaviour.position(Action::Prints) == Some(position);
        let pointer = call
            .argument(position)
            .filter(|_| is_string && self.silent.is_none() && self.is_narrow_text(call, position))?;
        pointer.address().filter(|it| !self.objects[it.object].is_persistent).and_then(|_| self.string_at(pointer))
    }

    /// Emits a call that touches no more of the program's memory than its arguments point to.
    fn leave_library_call(&mut self, frame: &Frame, call: &LibraryCall, behaviour: &Behaviour) -> Datum {
        let format = behaviour.position(Action::Prints).filter(|&position| self.is_narrow_text(call, position));
        let format = format.and_then(|position| self.string_at(call.argument(position)?));
        let prints_address =
            behaviour.has(Action::Prints) && format.as_ref().is_none_or(|format| has_conversion(format, b'p'));
        let size = behaviour.position(Action::Size).and_then(|position| call.size(position));
        let returned = returned_argument(behaviour).filter(|_| self.types.is_pointer(call.result));

        self.note_call_on_files(Datum::Function(call.function), call.arguments);
        let mut values = Vec::new();
        let mut has_unknown_pointer = false;
        for (position, (&datum, &ty)) in call.arguments.iter().zip(&call.types).enumerate() {
            if let Some(text) = self.known_text(call, behaviour, position) {
                values.push(self.literal(&text));
                continue;
            }
            let is_kept = behaviour.captures(position) && returned != Some(position);
            if is_kept || prints_address || behaviour.has(Action::Frees) || !self.types.is_pointer(ty) {
                self.escape(datum);
            }
            let writes = behaviour.writes(position, format.as_deref());
            if !(writes || is_kept || prints_address)
                && let Some(copy) = self.carry_argument(call, behaviour, position, returned == Some(position))
            {
                values.push(copy);
                continue;
            }
            match datum {
                Datum::Address(_) if writes || behaviour.reads(position) => {
                    self.prepare_access(call.site, datum, size, writes)
                }
                Datum::Inside { .. } if writes || behaviour.reads(position) => {
                    self.prepare_access(call.site, datum, None, writes)
                }
                Datum::Residual(_) | Datum::Bits(1..) => has_unknown_pointer |= writes || behaviour.reads(position),
                _ => {}
            }
            let value = self.peek(datum, ty);
            // Compilers warn of a null argument, even on a path that never runs.
            let is_made_null = datum == Datum::NULL
                && self.types.is_pointer(ty)
                && (writes || behaviour.reads(position))
                && !frame.body.op(source_call(frame, call.site.instruction).arguments[position]).is_floating();
            values.push(if is_made_null && self.live.is_none() { self.hide(value, ty) } else { value });
        }
        // A stream may have been given one of the program's buffers, and what is freed must not be stored to later.
        if has_unknown_pointer
            || [Action::Input, Action::Output, Action::Frees].into_iter().any(|action| behaviour.has(action))
        {
            self.synchronize(call.site, if behaviour.is_pure() { Reach::Reads } else { Reach::Writes(Callee::None) });
        }
        match (
            self.emit_call(frame, call.site.instruction, Datum::Function(call.function), values),
            returned.and_then(|it| call.argument(it)),
        ) {
            (Datum::Residual(result), Some(source)) => derived(result, with_extent(source, |_| Extent::WHOLE)),
            (result, _) => result,
        }
    }
}

/// The argument that the result points into, if the function has no other way to keep any.
fn returned_argument(behaviour: &Behaviour) -> Option<usize> {
    let is_plain = |action| {
        matches!(
            action,
            Action::Reads | Action::Writes | Action::Size | Action::Copies | Action::Returns | Action::Early
        )
    };
    let returned = behaviour.position(Action::Returns);
    let stores_others = |clause: &Clause| {
        clause.action == Action::Stores && clause.terms[1..].iter().all(|it| it.position() != returned)
    };
    let is_simple = behaviour.clauses().iter().all(|clause| is_plain(clause.action) || stores_others(clause))
        && behaviour.terms(Action::Returns).count() == 1;
    returned.filter(|_| is_simple)
}
