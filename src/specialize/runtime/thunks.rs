//! The thunks that a program's versions may need, and their C. [`pefacts_image::Thunk`] tells how they are called.

use cranelift_entity::EntityRef;
use indexmap::IndexSet;
use pefacts_image::{Class, Operation, Thunk, is_plain};
use pefacts_ir::libc::Library;
use pefacts_ir::{
    Access, BlockData, Body, Call, Function, FunctionId, FunctionTraits, Linkage, Op, Program, Signature, Span, Symbol,
    Terminator, TypeId, TypeKind, Value, ValueData, c,
};
use pefacts_specializer::must_stay_generic;

use super::importer::Importer;

pub fn collect(program: &Program, library: &Library, entry: FunctionId) -> Vec<Thunk> {
    let (types, mut thunks) = (&*program.types, IndexSet::new());
    let general = |operation: Operation| Thunk { constants: vec![None; operation.operands.len()], operation };
    let functions = program.functions.iter().filter(|&(id, _)| !must_stay_generic(program, id));
    for body in functions.filter_map(|(_, function)| function.body.as_ref()) {
        for instruction in body.instructions() {
            let Some(operation) = Operation::of(program, body, instruction) else { continue };
            let is_library =
                |name| library.get(name).is_some_and(|it| !it.clauses().is_empty() && operation.result != TypeId::VOID);
            let needs_constants =
                matches!(operation.op, Op::Opaque(_)) || operation.builtin.as_ref().is_some_and(|it| !is_library(it));
            let constant = |operand| match *body.op(operand) {
                Op::Constant(bits) if needs_constants => Some(bits),
                _ => None,
            };
            thunks.insert(Thunk { constants: body.op(instruction).operands().map(constant).collect(), operation });
        }
        let conditions = body.blocks.values().filter(|it| matches!(it.terminator, Terminator::Branch { .. }));
        let tested = conditions.filter_map(|block| block.terminator.operand()).map(|condition| body.ty(condition));
        thunks.extend(
            tested.filter(|&ty| Class::of(types, ty) == Class::Memory).map(|ty| general(Operation::test(types, ty))),
        );
    }

    // A version that falls back calls the entry.
    let ty = program.functions[entry].symbol.ty;
    if let Some(signature) = types.signature(ty).filter(|signature| !is_plain(types, signature)) {
        let call =
            Call { callee: Value::new(0), signature: ty, arguments: vec![Value::new(0); signature.parameters.len()] };
        let operands = [TypeId::VOID_POINTER].into_iter().chain(signature.parameters.iter().copied());
        thunks.insert(general(Operation::new(types, Op::Call(Box::new(call)), operands, signature.result)));
    }
    thunks.into_iter().collect()
}

pub fn name(prefix: &str, index: usize) -> String {
    format!("{prefix}thunk_{index}")
}

/// Their definitions, with types of their own. Every name at file scope starts with `prefix`.
pub fn text(source: &Program, thunks: &[Thunk], prefix: &str) -> String {
    let mut importer = Importer::new(&source.types, Some(prefix));
    let mut program = Program::empty(importer.to.clone());
    for (index, thunk) in thunks.iter().enumerate() {
        let mut thunk = thunk.clone();
        let Operation { op, operands, result, .. } = &mut thunk.operation;
        op.types_mut().into_iter().chain(operands).chain([result]).for_each(|ty| importer.update(ty));
        let (ty, body) = define(&mut program, &thunk);
        let symbol = Symbol::new(name(prefix, index).into(), ty, Linkage::Internal, Span::NONE);
        program.functions.push(Function {
            symbol,
            body: Some(body),
            traits: FunctionTraits::default(),
            extent: Span::NONE,
        });
    }
    c::print(&program, &c::Options::default())
}

fn define(program: &mut Program, Thunk { operation, constants }: &Thunk) -> (TypeId, Body) {
    let types = program.types.clone();
    let is_by_address = |ty| Class::of(&types, ty).is_passed_by_address();
    let (mut body, mut block) = (Body::default(), BlockData::default());
    let mut add = |op: Op, ty| {
        let list = match op {
            Op::Parameter => Some(&mut block.parameters),
            _ => (!op.is_floating()).then_some(&mut block.instructions),
        };
        let value = body.values.push(ValueData { op, ty, span: Span::NONE, variable: None });
        list.into_iter().for_each(|list| list.push(value));
        value
    };

    let place = is_by_address(operation.result).then(|| add(Op::Parameter, types.pointer_to(operation.result)));
    let mut op = operation.op.clone();
    for (index, operand) in op.operands_mut().into_iter().enumerate() {
        let ty = operation.operands[index];
        *operand = match (constants[index], &operation.builtin, &operation.op) {
            (Some(bits), ..) => add(Op::Constant(bits), ty),
            (_, Some(name), Op::Call(call)) if index == 0 => {
                let declared = program.functions.iter().find(|(_, it)| it.symbol.name == *name).map(|(id, _)| id);
                let builtin = declared.unwrap_or_else(|| {
                    let symbol = Symbol::new(name.clone(), call.signature, Linkage::External, Span::NONE);
                    let traits = FunctionTraits { is_builtin: true, ..FunctionTraits::default() };
                    program.functions.push(Function { symbol, body: None, traits, extent: Span::NONE })
                });
                add(Op::FunctionAddress(builtin), types.pointer_to(call.signature))
            }
            _ if is_by_address(ty) => {
                let address = add(Op::Parameter, types.pointer_to(ty));
                add(Op::Load { address, access: Access::default() }, ty)
            }
            _ => add(Op::Parameter, ty),
        };
    }
    let value = add(op, operation.result);
    if let Some(address) = place {
        add(Op::Store { address, value, access: Access::default() }, TypeId::VOID);
    }

    let result = if place.is_some() { TypeId::VOID } else { operation.result };
    let parameters = block.parameters.iter().map(|&parameter| body.ty(parameter)).collect();
    block.terminator = Terminator::Return(Some(value).filter(|_| !types.is_void(result)));
    body.blocks.push(block);
    (types.intern(TypeKind::Function(Signature { result, parameters, is_variadic: false, has_prototype: true })), body)
}
