//! Functions and calls.
//!
//! Generated functions take their arguments as thunks do. For a plain signature that is also how C passes them.

use cranelift_codegen::ir::{self, AbiParam, ExtFuncData, ExternalName, InstBuilder, UserExternalName, types};
use cranelift_codegen::isa::CallConv;
use cranelift_entity::SecondaryMap;
use pefacts_image::{Class, Operation};
use pefacts_ir::{Body, Call, FunctionId, Op, Program, TypeId, Value};
use pefacts_specializer::Symbol;

use super::lowering::{Frame, Held, Lowering, WORD, machine_type};
use crate::Result;

/// A function of at most this many instructions is inlined however often it is called.
const SMALL: usize = 24;
/// A function with one call is inlined if, with all that is inlined in it, it has at most this many.
const LARGEST_INLINED: usize = 2000;

pub fn choose_inlined(program: &Program, entry: FunctionId) -> SecondaryMap<FunctionId, bool> {
    let mut callees = SecondaryMap::<FunctionId, Vec<FunctionId>>::new();
    let mut calls = SecondaryMap::<FunctionId, usize>::new();
    let bodies = || program.functions.iter().filter_map(|(id, function)| Some((id, function.body.as_ref()?)));
    for (caller, body) in bodies() {
        callees[caller] = body.instructions().filter_map(|it| direct_callee(body, it)).collect();
        callees[caller].iter().for_each(|&callee| calls[callee] += 1);
    }

    // In post-order a function that is still open is recursive. Keeping those breaks every cycle.
    let (mut is_inlined, mut is_recursive) = (SecondaryMap::new(), SecondaryMap::<FunctionId, bool>::new());
    let (mut sizes, mut is_seen) =
        (SecondaryMap::<FunctionId, Option<usize>>::new(), SecondaryMap::<FunctionId, bool>::new());
    let mut open = vec![(entry, callees[entry].iter())];
    is_seen[entry] = true;
    while let Some((function, rest)) = open.last_mut() {
        let function = *function;
        match rest.next() {
            Some(&callee) if std::mem::replace(&mut is_seen[callee], true) => {
                is_recursive[callee] |= sizes[callee].is_none()
            }
            Some(&callee) => open.push((callee, callees[callee].iter())),
            None => {
                let body = program.functions[function].body.as_ref();
                let inlined = callees[function].iter().filter(|&&it| is_inlined[it]).filter_map(|&it| sizes[it]);
                let size = body.map_or(0, |body| body.instructions().count()) + inlined.sum::<usize>();
                let is_worth = size <= if calls[function] == 1 { LARGEST_INLINED } else { SMALL };
                sizes[function] = Some(size);
                is_inlined[function] =
                    is_worth && !is_recursive[function] && body.is_some_and(|it| !super::scratch::is_used(it));
                open.pop();
            }
        }
    }
    is_inlined
}

pub fn direct_callee(body: &Body, instruction: Value) -> Option<FunctionId> {
    let Op::Call(call) = body.op(instruction) else { return None };
    if let Op::FunctionAddress(callee) = *body.op(call.callee) { Some(callee) } else { None }
}

fn parameter(class: Class) -> AbiParam {
    match class {
        _ if class.is_passed_by_address() => AbiParam::new(WORD),
        Class::Int { bits: ..32, is_signed: true } => AbiParam::new(machine_type(class)).sext(),
        Class::Int { bits: ..32, .. } => AbiParam::new(machine_type(class)).uext(),
        _ => AbiParam::new(machine_type(class)),
    }
}

impl<'a> Lowering<'a, '_> {
    fn signature(&self, parameters: impl IntoIterator<Item = TypeId>, result: TypeId) -> ir::Signature {
        let mut signature = ir::Signature::new(CallConv::SystemV);
        match self.class(result) {
            Class::Void => {}
            class if class.is_passed_by_address() => signature.params.push(parameter(class)),
            class => signature.returns.push(parameter(class)),
        }
        signature.params.extend(parameters.into_iter().map(|ty| parameter(self.class(ty))));
        signature
    }

    /// A function's body, and the type of its result.
    fn definition(&self, function: FunctionId) -> (&'a Body, TypeId) {
        let function = &self.unit.program.functions[function];
        let body = function.body.as_ref().expect("a function without a body has a binding");
        (body, self.types.signature(function.symbol.ty).map_or(TypeId::VOID, |signature| signature.result))
    }

    fn own_signature(&self, function: FunctionId) -> ir::Signature {
        let (body, result) = self.definition(function);
        self.signature(body.parameters().iter().map(|&it| body.ty(it)), result)
    }

    pub fn function(&mut self, function: FunctionId) -> Result<()> {
        let (body, result) = self.definition(function);
        self.builder.func.signature = self.own_signature(function);
        let entry = self.builder.create_block();
        self.builder.append_block_params_for_function_params(entry);
        self.builder.switch_to_block(entry);
        let mut given = self.builder.block_params(entry).to_vec().into_iter();
        let result = self.class(result).is_passed_by_address().then(|| given.next()).flatten();
        let mut frame = self.frame(body, result, None);
        for (&parameter, given) in body.parameters().iter().zip(given) {
            frame.values[parameter] = Some(Held::Plain(self.received(given, body.ty(parameter))));
        }
        self.open_scratch(body);
        self.blocks(&mut frame)
    }

    /// The value behind an argument or a result.
    fn received(&mut self, given: ir::Value, ty: TypeId) -> ir::Value {
        if machine_type(self.class(ty)) == types::I128 { self.load((given, 0), types::I128) } else { given }
    }

    fn reference(&mut self, function: FunctionId) -> ir::FuncRef {
        if let Some(&known) = self.callees.get(&function) {
            return known;
        }
        let name = self.builder.func.declare_imported_user_function(UserExternalName::new(0, function.as_u32()));
        let signature = self.builder.import_signature(self.own_signature(function));
        let data = ExtFuncData { name: ExternalName::User(name), signature, colocated: true, patchable: false };
        *self.callees.entry(function).or_insert(self.builder.import_function(data))
    }

    pub fn function_address(&mut self, function: FunctionId) -> ir::Value {
        match self.unit.bindings.get(&Symbol::Function(function)) {
            Some(&address) => self.word(address),
            None => {
                let reference = self.reference(function);
                self.builder.ins().func_addr(WORD, reference)
            }
        }
    }

    /// Passes `operands` to the call that `emit` makes, and returns its result.
    fn call(
        &mut self,
        frame: &Frame,
        operands: &[Value],
        result: TypeId,
        emit: impl FnOnce(&mut Self, &[ir::Value]) -> ir::Inst,
    ) -> Option<ir::Value> {
        let place = self.class(result).is_passed_by_address().then(|| self.temporary(result));
        let mut arguments: Vec<ir::Value> = place.into_iter().collect();
        for &operand in operands {
            let mut argument = self.value(frame, operand);
            if self.type_of(argument) == types::I128 {
                let value = std::mem::replace(&mut argument, self.temporary(TypeId::INT128));
                self.store((argument, 0), value);
            }
            arguments.push(argument);
        }
        let call = emit(self, &arguments);
        match place {
            Some(place) => Some(self.received(place, result)),
            None => self.builder.inst_results(call).first().copied(),
        }
    }

    fn call_at(&mut self, frame: &Frame, callee: ir::Value, operands: &[Value], result: TypeId) -> Option<ir::Value> {
        let signature = self.signature(operands.iter().map(|&it| frame.body.ty(it)), result);
        let signature = self.builder.import_signature(signature);
        self.call(frame, operands, result, |this, arguments| {
            this.builder.ins().call_indirect(signature, callee, arguments)
        })
    }

    pub fn call_plain(&mut self, frame: &Frame, call: &Call, result: TypeId) -> Result<Option<ir::Value>> {
        if matches!(*frame.body.op(call.callee), Op::FunctionAddress(it) if self.unit.program.functions[it].traits.returns_twice)
        {
            return Err("the jit back end cannot compile a function that calls `setjmp`".to_owned());
        }
        let callee = self.value(frame, call.callee);
        Ok(self.call_at(frame, callee, &call.arguments, result))
    }

    /// Calls a function of words that returns one.
    pub fn call_helper(&mut self, address: u64, arguments: &[ir::Value]) -> ir::Value {
        let signature = self.signature(arguments.iter().map(|_| TypeId::VOID_POINTER), TypeId::VOID_POINTER);
        let (signature, callee) = (self.builder.import_signature(signature), self.word(address));
        let call = self.builder.ins().call_indirect(signature, callee, arguments);
        self.builder.inst_results(call)[0]
    }

    pub fn call_thunk(
        &mut self,
        frame: &Frame,
        operation: &Operation,
        operands: &[Value],
    ) -> Result<Option<ir::Value>> {
        let constant =
            |&operand: &Value| if let Op::Constant(bits) = *frame.body.op(operand) { Some(bits) } else { None };
        let given: Vec<Option<u128>> = operands.iter().map(constant).collect();
        let Some((built_in, address)) = self.unit.jit.thunks.find(operation, &given) else {
            return Err(format!("the generated file has no thunk for {:?}", operation.op));
        };
        let taken = operands.iter().enumerate().filter(|&(index, _)| operation.takes(built_in, index));
        let (taken, callee): (Vec<Value>, _) = (taken.map(|(_, &operand)| operand).collect(), self.word(*address));
        Ok(self.call_at(frame, callee, &taken, operation.result))
    }

    /// The callee, if the residual defines it.
    pub fn own_callee(&self, body: &Body, call: &Call) -> Option<FunctionId> {
        let Op::FunctionAddress(callee) = *body.op(call.callee) else { return None };
        self.unit.program.functions[callee].body.is_some().then_some(callee)
    }

    pub fn call_own(&mut self, frame: &Frame, call: &Call, callee: FunctionId) -> Result<Option<ir::Value>> {
        let (body, result) = self.definition(callee);
        let expected = self.types.signature(call.signature).map_or(TypeId::VOID, |signature| signature.result);
        let fits = |(&argument, &parameter)| self.types.have_same_bits(frame.body.ty(argument), body.ty(parameter));
        if call.arguments.len() != body.parameters().len()
            || !call.arguments.iter().zip(body.parameters()).all(fits)
            || !(self.types.is_void(expected) || self.types.have_same_bits(expected, result))
        {
            let name = &self.unit.program.functions[callee].symbol.name;
            return Err(format!(
                "the jit back end cannot compile a call of `{name}` with other types than it is defined with"
            ));
        }
        if !self.unit.is_inlined[callee] {
            let reference = self.reference(callee);
            return Ok(self.call(frame, &call.arguments, result, |this, arguments| {
                this.builder.ins().call(reference, arguments)
            }));
        }

        let (class, exit) = (self.class(result), self.builder.create_block());
        let place = (class == Class::Memory).then(|| self.temporary(result));
        let returned = (class != Class::Void && place.is_none())
            .then(|| self.builder.append_block_param(exit, machine_type(class)));
        let mut inner = self.frame(body, place, Some(exit));
        for (&parameter, &argument) in body.parameters().iter().zip(&call.arguments) {
            inner.values[parameter] = Some(self.held(frame, argument));
        }
        self.blocks(&mut inner)?;
        self.builder.switch_to_block(exit);
        Ok(place.or(returned))
    }
}
