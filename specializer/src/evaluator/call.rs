//! Calls: which to unfold, which to share as residual functions, and which to leave as they are.

use pefacts_ir::{Block, Call, Diagnostic, FunctionId, Linkage, Op, Signature, TypeId, Value};
use rustc_hash::FxHashMap;

use super::Evaluator;
use super::barrier::{Callee, Reach};
use super::frame::{Arrival, Frame, extend_name};
use super::join::Carried;
use super::key::{Key, KeyPart};
use super::landing::is_setjmp;
use super::step::Step;
use crate::datum::{Address, Datum};
use crate::effects::Site;
use crate::memory::{Identity, ObjectId};
use crate::{ContextKind, Origin};

/// An unfolding of at most this many residual instructions is no larger than a few calls.
const SMALL: usize = 24;
/// How much code a function may be unfolded into for the same known arguments, before further calls share a copy.
const MOST_FOR_SAME_ARGUMENTS: usize = 300;
/// How much code a function may be unfolded into in all.
const MOST_FOR_FUNCTION: usize = 20_000;
/// Specializing a function to its arguments pays if it decides a branch for this many instructions that it copies.
const SIZE_PER_FOLD: usize = 24;

/// An unfolded call that is under way.
pub struct Activation {
    pub function: FunctionId,
    pub arguments: Vec<Datum>,
    pub key: Key,
    /// How many dynamic branches and how much code there were when it began.
    pub dynamic_branches: u64,
    pub size: usize,
}

/// How much code the unfolded calls have made.
#[derive(Default)]
pub struct Unfoldings {
    /// The names of a function and of it with its known arguments, and the size.
    log: Vec<([u64; 2], usize)>,
    /// The count and total size for each name.
    totals: FxHashMap<u64, (usize, usize)>,
}

impl Unfoldings {
    pub fn len(&self) -> usize {
        self.log.len()
    }

    fn push(&mut self, names: [u64; 2], size: usize) {
        self.log.push((names, size));
        for name in names {
            let total = self.totals.entry(name).or_default();
            *total = (total.0 + 1, total.1 + size);
        }
    }

    pub fn truncate(&mut self, length: usize) {
        for (names, size) in self.log.drain(length..) {
            for name in names {
                self.totals.entry(name).and_modify(|total| *total = (total.0 - 1, total.1 - size));
            }
        }
    }

    fn total(&self, name: u64) -> (usize, usize) {
        self.totals.get(&name).copied().unwrap_or_default()
    }
}

enum Treatment {
    Unfold,
    Share,
    Generic,
}

/// A call of a function with a body.
pub struct Invocation<'c> {
    pub site: Site,
    pub callee: FunctionId,
    pub arguments: &'c [Datum],
    pub key: Key,
}

impl<'a> Evaluator<'a> {
    pub(super) fn start_call(&mut self, frame: &mut Frame<'a>, instruction: Value, call: &Call) -> Step {
        let callee = self.get(frame, call.callee);
        let arguments: Vec<Datum> = call.arguments.iter().map(|&argument| self.get(frame, argument)).collect();
        let result = match callee {
            Datum::Function(callee) if self.fits(frame, instruction, call, callee) => {
                return Step::Call(callee, arguments);
            }
            // A `longjmp` ends a static expression as any call of the system does.
            _ if self.is_setting_up && is_setjmp(self.program, frame.body, instruction) => Datum::Bits(0),
            Datum::Function(callee) if self.program.functions[callee].body.is_none() => {
                if let Some(landing) = &frame.shape.landing
                    && is_setjmp(self.program, frame.body, instruction)
                {
                    self.prepare_landing(frame, instruction, landing, arguments.first().copied());
                }
                self.call_external(frame, instruction, callee, &arguments)
            }
            _ => self.call_as_it_is(frame, instruction, callee, &arguments, Callee::Generic),
        };
        self.assign(frame, instruction, result);
        let never_returns =
            matches!(callee, Datum::Function(callee) if self.program.functions[callee].traits.never_returns);
        if never_returns { Step::Stop } else { Step::Continue }
    }

    /// Whether the callee has a body that is sure to be the one that runs, and that takes what the call passes.
    fn fits(&self, frame: &Frame, instruction: Value, call: &Call, callee: FunctionId) -> bool {
        let function = &self.program.functions[callee];
        let is_final = function.body.is_some() && function.symbol.linkage != Linkage::Weak;
        is_final
            && self
                .types
                .signature(function.symbol.ty)
                .is_some_and(|signature| self.matches(frame, instruction, call, signature))
    }

    pub(super) fn matches(&self, frame: &Frame, instruction: Value, call: &Call, signature: &Signature) -> bool {
        let (types, result) = (self.types, frame.body.ty(instruction));
        let (given, wanted) = (call.arguments.len(), signature.parameters.len());
        (given == wanted || given > wanted && signature.is_variadic)
            && call
                .arguments
                .iter()
                .zip(&signature.parameters)
                .all(|(&argument, &ty)| types.have_same_bits(frame.body.ty(argument), ty))
            && (types.is_void(result) || types.have_same_bits(result, signature.result))
    }

    pub(super) fn call_as_it_is(
        &mut self,
        frame: &Frame,
        instruction: Value,
        callee: Datum,
        arguments: &[Datum],
        kind: Callee,
    ) -> Datum {
        self.note_call_on_files(callee, arguments);
        let call = source_call(frame, instruction);
        let arguments = arguments
            .iter()
            .zip(&call.arguments)
            .map(|(&datum, &source)| self.lift(datum, frame.body.ty(source)))
            .collect();
        self.synchronize(Site { function: frame.function, instruction }, Reach::Writes(kind));
        self.emit_call(frame, instruction, callee, arguments)
    }

    pub(super) fn emit_call(
        &mut self,
        frame: &Frame,
        instruction: Value,
        callee: Datum,
        arguments: Vec<Value>,
    ) -> Datum {
        let source = source_call(frame, instruction);
        let callee = self.peek(callee, frame.body.ty(source.callee));
        let call = Call { callee, signature: source.signature, arguments };
        Datum::Residual(self.out.emit(Op::Call(Box::new(call)), frame.body.ty(instruction)))
    }

    /// Makes a call from `block`, and returns the paths that come back.
    pub(super) fn call(
        &mut self,
        frame: &Frame<'a>,
        block: Block,
        instruction: Value,
        callee: FunctionId,
        arguments: Vec<Datum>,
    ) -> Vec<Arrival> {
        let is_static = !arguments.iter().any(|datum| matches!(datum, Datum::Residual(_) | Datum::Inside { .. }));
        if is_static && let Some(result) = self.run_static_call(frame, instruction, callee, &arguments) {
            return vec![self.suspend(vec![result])];
        }
        self.out.span = frame.body.values[instruction].span;
        let (site, key) =
            (Site { function: frame.function, instruction }, self.call_key(frame, instruction, callee, &arguments));
        let invocation = Invocation { site, callee, arguments: &arguments, key };
        let result = match self.choose(frame, &invocation) {
            _ if self.is_abandoned => return Vec::new(),
            Treatment::Unfold => return self.unfold(frame, block, invocation),
            Treatment::Share => self.call_variant(frame, invocation),
            Treatment::Generic => {
                self.call_as_it_is(frame, instruction, Datum::Function(callee), &arguments, Callee::Generic)
            }
        };
        if self.program.functions[callee].traits.never_returns { Vec::new() } else { vec![self.suspend(vec![result])] }
    }

    fn call_key(&mut self, caller: &Frame, call: Value, callee: FunctionId, arguments: &[Datum]) -> Key {
        let context = self.callee_context(caller, call, callee);
        let mut key = self.entry_key(context, callee, arguments);
        for (part, datum) in &mut key {
            if let Datum::Address(Address { object, .. }) = datum {
                *object = self.same_in_every_activation(*object);
            }
            if let KeyPart::Cell(object, _) = part {
                *object = self.same_in_every_activation(*object);
            }
        }
        key.retain(|&(part, _)| self.may_key_on(part));
        // The same cell of several activations counts once.
        key.sort();
        key.dedup();
        key
    }

    /// A pointer into the caller's frame is the same key at every level of a recursion.
    pub(super) fn same_in_every_activation(&self, object: ObjectId) -> ObjectId {
        let first = match self.objects[object].identity {
            Identity::Slot { function, slot, .. } => self.objects.find(Identity::Slot { function, slot, depth: 0 }),
            _ => self.variants.lender(object),
        };
        first.unwrap_or(object)
    }

    fn choose(&mut self, caller: &Frame, call: &Invocation) -> Treatment {
        let (callee, instruction) = (call.callee, call.site.instruction);
        let function = &self.program.functions[callee];
        let is_variadic = self.is_variadic(callee);
        let needs_list =
            is_variadic && self.lessons.real_variadic_calls.contains(&extend_name(caller.chain, instruction));
        if self.must_stay_generic(callee)
            || self.is_exhausted()
            || needs_list
            || caller.plan.kept_calls.contains(instruction)
        {
            return Treatment::Generic;
        }
        let apart = if is_variadic { Treatment::Generic } else { Treatment::Share };
        if self.lessons.shared.contains(&(callee, call.key.clone()))
            || self.shape(callee).grows_stack
            || self.is_endless(call)
        {
            return apart;
        }
        if !self.knows_anything(caller, call) {
            let is_linked = !self.request.is_whole_program
                && function.symbol.linkage == Linkage::External
                && !function.traits.is_inline;
            return if is_linked { Treatment::Generic } else { apart };
        }

        if self.shape(callee).landing.is_some() {
            return apart;
        }

        let [function_name, call_name] = unfolding_names(call);
        let ((count, total), (_, same)) = (self.unfoldings.total(function_name), self.unfoldings.total(call_name));
        // A call would force these into memory, or merge them.
        let is_entangled = caller.plan.is_key(instruction)
            || !self.memory.key_cells.is_empty()
            || call.arguments.iter().any(|&datum| matches!(datum, Datum::Record(_)) || self.lendable(datum).is_some());
        let is_too_much = self.lessons.unprofitable.contains(&callee)
            || total > count * SMALL && (total > MOST_FOR_FUNCTION || same > MOST_FOR_SAME_ARGUMENTS && !is_entangled);
        if is_too_much { apart } else { Treatment::Unfold }
    }

    /// Whether unfolding could show the callee, or the caller, anything that a call would not.
    fn knows_anything(&self, caller: &Frame, call: &Invocation) -> bool {
        let (instruction, result) = (call.site.instruction, self.result_type(call.callee));
        let known_globals = self.memory.objects.keys().filter(|&&object| self.objects[object].is_persistent);
        let static_globals = self.statics.assigned.keys();
        call.arguments.is_empty()
            || call.arguments.iter().any(|datum| !matches!(datum, Datum::Residual(_)))
            || self.types.is_pointer(result) && self.effects.may_write(call.site, Origin::Allocated)
            || self.types.is_aggregate(result)
            || caller.plan.is_key(instruction) && !self.types.is_void(result)
            || known_globals.chain(static_globals).any(|&object| self.may_touch(call.site, object))
    }

    /// Whether this is a recursion that unfolding would not end. If so, such calls are shared from now on.
    fn is_endless(&mut self, call: &Invocation) -> bool {
        if self.variants.open_keys(call.callee).any(|key| *key == call.key) {
            self.lessons.is_pass_stale |= self.lessons.shared.insert((call.callee, call.key.clone()));
            return true;
        }
        let mut earlier = self.stack.iter().filter(|activation| activation.function == call.callee).peekable();
        let Some(outermost) = earlier.peek() else { return false };
        let budgets = self.request.budgets;
        let is_too_large = self.out.size - outermost.size > budgets.loop_size;
        let earlier: Vec<&Activation> = earlier.collect();
        let is_repeated = |it: &&Activation| it.key == call.key && it.dynamic_branches < self.dynamic_branches;
        if !earlier.iter().any(is_repeated) {
            if !is_too_large && earlier.len() < budgets.unfolding_depth as usize {
                return false;
            }
            let keys: Vec<Key> = earlier.iter().map(|it| it.key.clone()).chain([call.key.clone()]).collect();
            let is_keyed = keys.iter().any(|key| *key != call.key);
            self.stop_recursion(call, is_keyed.then_some(&keys));
            if is_keyed {
                return true;
            }
        }
        if !self.find_walked_structures(call) {
            self.lessons.is_pass_stale |= self.lessons.shared.insert((call.callee, call.key.clone()));
        }
        true
    }

    /// Gives up on the pass, and on whatever varies most in `keys`.
    pub(super) fn stop_recursion(&mut self, call: &Invocation, keys: Option<&[Key]>) {
        let (name, body) = (&self.program.functions[call.callee].symbol.name, self.body(call.callee));
        let names = match keys {
            Some(keys) => self.drop_most_varied(keys),
            None => {
                let known = body.parameters().iter().zip(call.arguments).filter(|(_, datum)| datum.is_known());
                self.describe_parts(known.map(|(&parameter, _)| KeyPart::of(call.callee, body, parameter)))
            }
        };
        let message = format!("this recursion of `{name}` is not unfolded for {names}, since it goes on too long");
        self.lessons.note(Diagnostic::note(message).at(self.out.span));
        self.abandon();
    }

    pub(super) fn callee_context(&self, caller: &Frame, call: Value, callee: FunctionId) -> crate::Context {
        if self.is_setting_up {
            caller.context
        } else {
            self.strategy.callee_context(caller.context, caller.function, call, callee)
        }
    }

    /// Starts the callee's activation, and returns it with the arguments for its named parameters.
    pub(super) fn enter_call<'d>(
        &mut self,
        caller: &Frame,
        call: Value,
        callee: FunctionId,
        arguments: &'d [Datum],
    ) -> (Frame<'a>, &'d [Datum]) {
        let mut frame = self.enter(callee, self.callee_context(caller, call, callee));
        frame.chain = extend_name(caller.chain, call);
        frame.place = extend_name(caller.place, call);
        frame.is_result_tested = caller.is_tested(call);
        let (named, unnamed) = arguments.split_at(frame.body.parameters().len());
        if self.is_variadic(callee) {
            let types =
                source_call(caller, call).arguments[named.len()..].iter().map(|&argument| caller.body.ty(argument));
            self.pass_unnamed_arguments(&mut frame, unnamed.iter().copied().zip(types));
        }
        (frame, named)
    }

    fn unfold(&mut self, caller: &Frame<'a>, block: Block, call: Invocation) -> Vec<Arrival> {
        let (size, folds, span) = (self.out.size, self.folds, self.out.span);
        let names = unfolding_names(&call);
        let Invocation { site, callee, arguments, key } = call;
        self.stack.push(Activation {
            function: callee,
            arguments: arguments.to_vec(),
            key,
            dynamic_branches: self.dynamic_branches,
            size,
        });
        self.open_call(ContextKind::UnfoldedCall, callee, span, arguments);
        let (mut frame, named) = self.enter_call(caller, site.instruction, callee, arguments);
        let mut returns = self.run_function(&mut frame, named.to_vec());
        for arrival in &mut returns {
            frame.slots.iter().chain(&frame.locals).for_each(|&object| arrival.memory.destroy(object));
        }
        self.leave(frame);
        self.stack.pop();
        self.close_context();

        let size = self.out.size - size;
        self.unfoldings.push(names, size);
        let is_repeated = self.unfoldings.total(names[0]).0 > 1;
        if is_repeated && size > 4 * SMALL && size > SIZE_PER_FOLD * (self.folds - folds) as usize {
            self.lessons.is_pass_stale |= self.lessons.unprofitable.insert(callee);
        }

        self.out.span = span;
        let blocks: Vec<Block> = std::iter::once(block).chain(caller.body.successors(block)).collect();
        let ty = self.result_type(callee);
        let stores_key = |&store: &Value| {
            matches!(*caller.body.op(store), Op::Store { value, .. } if value == site.instruction)
                && caller.plan.is_key(store)
        };
        let is_key_record =
            self.types.is_aggregate(ty) && caller.body.blocks[block].instructions.iter().any(stores_key);
        let record = is_key_record.then(|| self.temporary(ty, 1));
        let groups = self.group(returns, span, |this, arrival| {
            let mut key = this.value_key(caller, block, &[site.instruction], &arrival.values);
            key.extend(record.into_iter().flat_map(|holder| this.record_key(holder, &arrival.values)));
            key.extend(this.cell_key(caller.context, caller.function, &blocks, &arrival.memory));
            key
        });
        groups.into_iter().map(|group| self.merge_returns(site, group, ty)).collect()
    }

    fn merge_returns(&mut self, site: Site, returns: Vec<Arrival>, ty: TypeId) -> Arrival {
        if returns.len() == 1 || !self.types.is_aggregate(ty) {
            return self.merge(returns, &Carried::Result(ty));
        }
        // Through memory, so that the paths are compared member by member.
        let mut result = Datum::Undefined;
        let stored = returns.into_iter().map(|arrival| {
            let record = self.resume(arrival)[0];
            result = Datum::Address(Address::of(self.temporary(ty, 1)));
            self.store_record(site, result, record, ty, Default::default());
            self.suspend(Vec::new())
        });
        let stored = stored.collect();
        let merged = self.merge(stored, &Carried::Result(ty));
        self.resume(merged);
        let record = self.load_record(site, result, ty, Default::default());
        result.provenance().into_iter().for_each(|(object, _)| self.memory.destroy(object));
        self.suspend(vec![record])
    }
}

pub fn source_call<'a>(frame: &Frame<'a>, instruction: Value) -> &'a Call {
    match frame.body.op(instruction) {
        Op::Call(call) => call,
        op => unreachable!("{op:?} is evaluated as a call"),
    }
}

fn unfolding_names(call: &Invocation) -> [u64; 2] {
    let function = extend_name(0, call.callee);
    let known: Vec<Option<Datum>> = call.arguments.iter().map(|datum| datum.is_known().then_some(*datum)).collect();
    [function, extend_name(function, known)]
}
