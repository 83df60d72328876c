//! The version of last resort: a function that calls the original with the static arguments.

use pefacts_image::Image;
use pefacts_ir::{
    Access, BlockData, Body, Call, Data, Function, FunctionTraits, Global, GlobalKind, Linkage, Op, Program, Span,
    Terminator, TypeId, TypeKind, ValueData,
};
use pefacts_specializer::{Parameter, Residual, Symbol};

/// `values` are the bytes of the static arguments.
pub fn residual(image: &Image, values: &[&[u8]]) -> Residual {
    let (types, request) = (&image.program.types, &image.request);
    let mut program = Program::empty(types.clone());
    let declare = |symbol, body| Function { symbol, body, traits: FunctionTraits::default(), extent: Span::NONE };
    let original = program.functions.push(declare(image.program.functions[request.entry].symbol.clone(), None));

    let (mut body, mut block) = (Body::default(), BlockData::default());
    let mut add = |op, ty| body.values.push(ValueData { op, ty, span: Span::NONE, variable: None });
    let mut arguments = Vec::new();
    for (position, ty) in image.parameters(Parameter::Dynamic) {
        block.parameters.push(add(Op::Parameter, ty));
        arguments.extend(block.parameters.last().map(|&parameter| (position, parameter)));
    }
    for ((position, ty), bytes) in image.parameters(Parameter::Static).zip(values) {
        let global = program.globals.push(Global {
            symbol: pefacts_ir::Symbol::new("argument".into(), ty, Linkage::Internal, Span::NONE),
            kind: GlobalKind::Variable,
            data: Some(Data { bytes: bytes.to_vec(), relocations: Vec::new() }),
            is_thread_local: false,
        });
        let address = add(Op::GlobalAddress(global), TypeId::VOID_POINTER);
        block.instructions.push(add(Op::Load { address, access: Access::default() }, ty));
        arguments.extend(block.instructions.last().map(|&load| (position, load)));
    }
    arguments.sort_unstable();

    let signature = image.signature();
    let call = Call {
        callee: add(Op::FunctionAddress(original), TypeId::VOID_POINTER),
        signature: program.functions[original].symbol.ty,
        arguments: arguments.into_iter().map(|(_, argument)| argument).collect(),
    };
    let result = add(Op::Call(Box::new(call)), signature.result);
    block.instructions.push(result);
    block.terminator = Terminator::Return(Some(result).filter(|_| !types.is_void(signature.result)));
    body.blocks.push(block);

    let ty = types.intern(TypeKind::Function(signature));
    let symbol = pefacts_ir::Symbol::new(request.name.clone(), ty, Linkage::External, Span::NONE);
    let entry = program.functions.push(declare(symbol, Some(body)));
    let origins = [(Symbol::Function(original), Symbol::Function(request.entry))].into();
    Residual { program, entry, origins, assumptions: Vec::new(), notes: Vec::new(), exploration: Vec::new() }
}
