//! The passes over the entry, and the making of one residual function.

use std::collections::BTreeSet;

use pefacts_ir::libc::{Action, FLOAT_ENVIRONMENT};
use pefacts_ir::{
    Block, Call, Diagnostic, Function, FunctionId, FunctionTraits, Linkage, Name, Op, Signature, Symbol, Terminator,
    TypeKind, Value,
};

use super::Evaluator;
use super::aggregate::Snapshot;
use super::frame::{Arrival, extend_name};
use super::setup::Given;
use crate::datum::{Address, Datum};
use crate::memory::{EVERYTHING, ObjectId};
use crate::residual::{Additions, Builder, Evaluation};
use crate::{Context, Job, Parameter};

/// After this many passes, one that is right is good enough, and allocations are no longer guessed away.
const MOST_AMBITIOUS_PASSES: usize = 6;
/// Those that find frozen objects to thaw are counted apart. After this many, nothing is frozen.
const MOST_THAWING_PASSES: usize = 3;
/// After this many passes, or after this many budgets of steps, nothing more is guessed.
const MOST_PASSES: usize = 64;
const MOST_BUDGETS: u64 = 4;

pub fn evaluate(job: &Job) -> Result<Evaluation, Diagnostic> {
    let (evaluator, entry, given) = run_passes(job, true)?;
    let has_guessed = !evaluator.lessons.guessed.is_empty();
    match evaluator.finish(entry, &given) {
        // A known program counter may be compared with one from memory, so that a guard cannot accept a copy of the code.
        Err(_) if has_guessed => {
            let (evaluator, entry, given) = run_passes(job, false)?;
            evaluator.finish(entry, &given)
        }
        outcome => outcome,
    }
}

/// Returns the evaluator after its last pass, the residual entry, and the static arguments.
fn run_passes<'a>(job: &'a Job, may_guess: bool) -> Result<(Evaluator<'a>, FunctionId, Vec<Given>), Diagnostic> {
    let mut evaluator = Evaluator::new(job);
    evaluator.lessons.guesses_nothing = !may_guess;
    let given = match job.process {
        Some(process) => evaluator.set_up_live(process)?,
        None => evaluator.set_up()?,
    };
    let (mut steps, mut thawing_passes) = (0, 0);
    for pass in 1.. {
        evaluator.begin_pass();
        let (real_allocations, thawed) = (evaluator.lessons.real_allocations.len(), evaluator.lessons.thawed.len());
        let entry = evaluator.make_entry(&given)?;
        evaluator.check_promises();
        evaluator.check_live()?;
        steps += evaluator.steps;

        let lessons = &mut evaluator.lessons;
        thawing_passes += usize::from(lessons.thawed.len() > thawed);
        lessons.freezes_nothing = thawing_passes >= MOST_THAWING_PASSES;
        let is_early = pass - thawing_passes < MOST_AMBITIOUS_PASSES;
        let is_ambitious = is_early && steps < job.request.budgets.steps;
        if !(lessons.is_pass_void || lessons.is_pass_stale && is_ambitious) {
            return Ok((evaluator, entry, given));
        }
        lessons.are_all_allocations_real |= !is_early && lessons.real_allocations.len() > real_allocations;
        evaluator.is_cautious = pass >= MOST_PASSES || steps > MOST_BUDGETS * job.request.budgets.steps;
    }
    unreachable!("the passes are not counted")
}

impl<'a> Evaluator<'a> {
    fn new(job: &'a Job) -> Evaluator<'a> {
        let Job { program, library, effects, request, strategy, .. } = *job;
        let mut evaluator = Evaluator {
            program,
            types: &program.types,
            library,
            request,
            strategy,
            effects,
            keeps_c_locale: false,
            changes_rounding: false,
            ends_unobserved: false,
            objects: Default::default(),
            statics: Default::default(),
            lessons: Default::default(),
            live: None,
            shapes: Default::default(),
            plans: Default::default(),
            spare_values: Default::default(),
            evaluated: Default::default(),
            static_steps: 0,
            is_cautious: false,
            out: Builder::new(),
            memory: Default::default(),
            stack: Vec::new(),
            depths: Default::default(),
            silent: None,
            is_setting_up: false,
            is_keyless: false,
            has_strayed: false,
            splits_left: 0,
            largest_unrolled: None,
            trace: Default::default(),
            clues: Default::default(),
            traces: Default::default(),
            additions: Additions::new(program),
            variants: Default::default(),
            snapshots: Vec::new(),
            unfoldings: Default::default(),
            lifted: Default::default(),
            frozen: None,
            frozen_copies: Default::default(),
            frozen_sets: Vec::new(),
            tables: Default::default(),
            carried: Vec::new(),
            unknown_writes: Default::default(),
            generic_uses: Default::default(),
            computed_gotos: Default::default(),
            compared: Default::default(),
            told_apart: Default::default(),
            files_read: Default::default(),
            saved: Default::default(),
            static_members: Default::default(),
            reads: Vec::new(),
            most_reads: 0,
            silent_writers: Default::default(),
            assumptions: Default::default(),
            allocations: 0,
            dynamic_branches: 0,
            folds: 0,
            steps: 0,
            is_abandoned: false,
        };
        let any_function = |holds: fn(&Function) -> bool| program.functions.values().any(holds);
        let is_main = program.functions[request.entry].symbol.name == "main" && request.is_whole_program;
        evaluator.statics.is_program_start = is_main && !any_function(|function| function.traits.constructor.is_some());
        evaluator.keeps_c_locale =
            is_main && !evaluator.uses_library(|name, _| ["setlocale", "uselocale"].contains(&name));
        evaluator.changes_rounding = evaluator.uses_library(|name, _| FLOAT_ENVIRONMENT.contains(&name));
        let may_run_later = [Action::Defers, Action::Spawns, Action::Exports];
        evaluator.ends_unobserved = is_main
            && !any_function(|function| function.traits.destructor.is_some())
            && !evaluator.uses_library(|name, behaviour| {
                behaviour.is_none_or(|it| may_run_later.iter().any(|&action| it.has(action))) || name.ends_with("buf")
            });
        evaluator
    }

    fn begin_pass(&mut self) {
        self.fix_statics();
        if std::mem::take(&mut self.lessons.has_new_keys) {
            self.plans.clear();
            self.lessons.widenings.clear();
            // The lost key may have been all that needed their addresses.
            self.lessons.real_allocations.clear();
            self.lessons.thawed.clear();
        }
        self.assumptions.clear();
        self.saved.clear();
        self.traces.clear();
        self.frozen_sets.clear();
        (self.out, self.memory) = (Builder::new(), Default::default());
        (self.additions, self.variants, self.snapshots, self.unfoldings) =
            (Additions::new(self.program), Default::default(), Vec::new(), Default::default());
        (
            self.lifted,
            self.frozen_copies,
            self.tables,
            self.carried,
            self.unknown_writes,
            self.generic_uses,
            self.computed_gotos,
            self.compared,
            self.told_apart,
            self.files_read,
            self.silent_writers,
        ) = Default::default();
        (self.allocations, self.steps, self.static_steps) = (self.statics.allocations, 0, self.static_steps / 2);
        (self.is_abandoned, self.lessons.is_pass_void, self.lessons.is_pass_stale) = (false, false, false);
    }

    /// Ends the pass at once.
    pub(super) fn abandon(&mut self) {
        (self.is_abandoned, self.lessons.is_pass_void) = (true, true);
    }

    fn make_entry(&mut self, given: &[Given]) -> Result<FunctionId, Diagnostic> {
        let (entry, request) = (self.request.entry, self.request);
        if self.statics.is_program_start {
            for object in self.program.globals.keys().map(ObjectId::of_global) {
                if self.statics.initial[object] != self.statics.fixed[object] {
                    self.memory.create(object, self.statics.initial[object].clone());
                }
            }
        }
        let received: Vec<Option<Value>> = (request.parameters.iter().enumerate())
            .map(|(position, &it)| (it != Parameter::Static).then(|| self.receive_argument(entry, position)))
            .collect();
        let function = self.declare(entry, request.name.clone(), Linkage::External);
        let mut arguments = self.entry_arguments(given, &received, false);
        self.extend_command_line(&mut arguments);
        self.start_with_unchanged_files();

        let is_variadic = self.is_variadic(entry);
        if is_variadic && (self.out.body.parameters().is_empty() || self.must_stay_generic(entry)) {
            return Err(Diagnostic::error("the arguments in place of `...` cannot be passed on to the residual")
                .at(self.program.functions[entry].symbol.span)
                .help("keep a named parameter dynamic, or specialize a function that calls this one"));
        }
        self.make_function(function, entry, Context::default(), arguments, &[]);
        Ok(function)
    }

    /// What the entry's parameters hold. For its generic code, nothing is known of one that is received.
    pub(super) fn entry_arguments(
        &mut self,
        given: &[Given],
        received: &[Option<Value>],
        is_generic: bool,
    ) -> Vec<Datum> {
        let arguments =
            given.iter().zip(received).zip(0..).map(|((given, &received), position)| match (given, received) {
                (_, Some(value)) if is_generic => Datum::Residual(value),
                (Given::Nothing, _) => received.map_or(Datum::Undefined, |it| self.dynamic_argument(position, it)),
                (&Given::Scalar(datum), _) => datum,
                (Given::Record(cells), _) => self.record(Snapshot { cells: cells.clone(), whole: received }),
                (&Given::Pointee(object), _) => {
                    self.objects[object].home = received;
                    self.memory.create(object, self.statics.fixed[object].clone());
                    Datum::Address(Address::of(object))
                }
            });
        arguments.collect()
    }

    pub(super) fn is_variadic(&self, function: FunctionId) -> bool {
        self.types.signature(self.program.functions[function].symbol.ty).is_some_and(|signature| signature.is_variadic)
    }

    /// Adds a parameter for the source's at this position to the residual function.
    pub(super) fn receive_argument(&mut self, function: FunctionId, position: usize) -> Value {
        let body = self.body(function);
        let parameter = self.out.parameter(Block::ENTRY, body.ty(body.parameters()[position]));
        if let Some(source) = body.variables.keys().nth(position) {
            let variable = self.out.variable(function, body, source);
            self.out.name(parameter, variable);
        }
        parameter
    }

    /// Declares the function that is being built, once it has its parameters.
    pub(super) fn declare(&mut self, source: FunctionId, name: Name, linkage: Linkage) -> FunctionId {
        let body = &self.out.body;
        let parameters = body.parameters().iter().map(|&parameter| body.ty(parameter)).collect();
        let signature = Signature {
            result: self.result_type(source),
            parameters,
            is_variadic: self.is_variadic(source),
            has_prototype: true,
        };
        let original = &self.program.functions[source];
        let symbol = Symbol::new(name, self.types.intern(TypeKind::Function(signature)), linkage, original.symbol.span);
        self.additions.add_function(Function {
            symbol,
            body: None,
            traits: FunctionTraits::default(),
            extent: original.extent,
        })
    }

    /// Builds the body of `function` from that of `source`. Returns its result, if that is always the same.
    pub(super) fn make_function(
        &mut self,
        function: FunctionId,
        source: FunctionId,
        context: Context,
        arguments: Vec<Datum>,
        borrowed: &[ObjectId],
    ) -> Option<Datum> {
        let is_entry = self.additions.function(function).symbol.linkage == Linkage::External;
        let outer_trace = std::mem::take(&mut self.trace);
        self.open_call(crate::ContextKind::Function, source, self.program.functions[source].symbol.span, &arguments);
        self.start_guesses();
        if is_entry {
            self.save_entry_points();
        }
        let mut frame = self.enter(source, context);
        (frame.chain, frame.place) = (extend_name(0, source), extend_name(0, (source, &arguments)));
        let returns = match self.reason_to_stay_generic(source) {
            Some(reason) => self.forward_to_generic(source, arguments, reason),
            None => self.run_function(&mut frame, arguments),
        };

        let (ty, mut results) = (self.result_type(source), BTreeSet::new());
        for arrival in returns {
            let result = self.resume(arrival).first().copied().filter(|_| !self.types.is_void(ty));
            let value = result.map(|result| self.lift(result, ty));
            results.extend(result);
            self.destroy_locals(&frame);
            if !(is_entry && self.ends_unobserved) {
                borrowed.iter().for_each(|&object| self.flush(object, EVERYTHING));
                self.flush_shared();
            }
            self.out.terminate(Terminator::Return(value));
        }
        self.leave(frame);
        let clues = std::mem::take(&mut self.clues);
        self.find_missed_keys(&clues);
        self.close_context();
        self.file_trace(function, outer_trace);
        self.additions.define(function, std::mem::take(&mut self.out.body));
        results.first().copied().filter(|&result| results.len() == 1 && self.is_portable(result))
    }

    /// For an entry that can only run as it is.
    fn forward_to_generic(&mut self, source: FunctionId, arguments: Vec<Datum>, reason: &str) -> Vec<Arrival> {
        let symbol = &self.program.functions[source].symbol;
        let message = format!("`{}` is called as it is, since {reason}", symbol.name);
        self.lessons.note(Diagnostic::warning(message).at(symbol.span));
        self.statics.distrusts_effects = true;
        self.unknown_writes.insert(
            crate::effects::Site { function: source, instruction: Value::from_u32(0) },
            super::barrier::Callee::Generic,
        );
        let result = self.call_generic_entry(arguments);
        vec![self.suspend(vec![Datum::Residual(result)])]
    }

    pub(super) fn call_generic_entry(&mut self, arguments: Vec<Datum>) -> Value {
        let (entry, body) = (self.request.entry, self.body(self.request.entry));
        let arguments = arguments.into_iter().zip(body.parameters());
        let arguments = arguments.map(|(datum, &parameter)| self.lift(datum, body.ty(parameter))).collect();
        self.flush_shared();
        let (callee, signature) = (self.function_value(entry), self.program.functions[entry].symbol.ty);
        self.out.emit(Op::Call(Box::new(Call { callee, signature, arguments })), self.result_type(entry))
    }
}
