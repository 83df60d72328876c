//! The version of last resort: a function that calls the original with the static arguments.

use pefacts_image::{Class, Image, is_plain};
use pefacts_ir::{
    Access, BlockData, Body, Call, Data, Function, FunctionTraits, Global, GlobalKind, Linkage, Name, Op, Piece,
    Program, Span, Terminator, TypeId, TypeKind, ValueData,
};
use pefacts_specializer::{Parameter, Residual, Symbol, reachable};

/// `rdi`, `rsi`, `rdx`, `rcx`, `r8` and `r9`, which carry the integer arguments.
const INTEGER_REGISTERS: [u8; 6] = [7, 6, 2, 1, 8, 9];
const FLOAT_REGISTERS: usize = 8;
const RAX: u8 = 0;

/// A function that the residual may run as it is, and that looks at the calls above it.
pub fn caller_inspector<'a>(source: &'a Program, residual: &Residual) -> Option<&'a Name> {
    let inspects = |body: &Body, instruction| {
        let Op::Opaque(opaque) = body.op(instruction) else { return false };
        let calls = |name| matches!(opaque.pieces.first(), Some(Piece::Text(text)) if text.starts_with(name));
        let is_own = opaque.operands.iter().all(|&level| *body.op(level) == Op::Constant(0));
        calls("__builtin_return_address") || calls("__builtin_frame_address") && !is_own
    };
    let is_borrowed =
        |own: Symbol| !matches!(own, Symbol::Function(it) if residual.program.functions[it].body.is_some());
    let borrowed = residual.origins.iter().filter(|(own, _)| is_borrowed(**own)).map(|(_, &origin)| origin);
    reachable(borrowed, |symbol| symbol.references(source)).into_iter().find_map(|symbol| {
        let Symbol::Function(function) = symbol else { return None };
        let (function, body) = (&source.functions[function], source.functions[function].body.as_ref()?);
        body.instructions().any(|it| inspects(body, it)).then_some(&function.symbol.name)
    })
}

/// Machine code that puts the static arguments among the others and jumps to `original`, which so finds the caller
/// that it would have had. `None` unless all arguments go in registers.
pub fn jump(image: &Image, values: &[&[u8]], original: u64) -> Option<Vec<u8>> {
    let types = &image.program.types;
    let signature = types.signature(image.program.functions[image.request.entry].symbol.ty);
    let signature = signature.filter(|signature| is_plain(types, signature))?;
    let load = |to: u8, bits: u64| [&[0x48 | to >> 3, 0xb8 | to & 7][..], &bits.to_le_bytes()].concat(); // mov to, bits
    let (mut values, mut moves) = (values.iter(), Vec::new());
    // The next integer and floating register of the version, and of the original.
    let (mut given, mut taken) = ([0; 2], [0; 2]);
    for (&ty, &parameter) in signature.parameters.iter().zip(&image.request.parameters) {
        let is_float = matches!(Class::of(types, ty), Class::Float { .. });
        let register = |next: &mut [usize; 2]| {
            let index = next[usize::from(is_float)];
            next[usize::from(is_float)] += 1;
            if is_float {
                (index < FLOAT_REGISTERS).then_some(index as u8)
            } else {
                INTEGER_REGISTERS.get(index).copied()
            }
        };
        let to = register(&mut taken)?;
        moves.push(if parameter == Parameter::Dynamic {
            match register(&mut given)? {
                from if is_float => vec![0x0f, 0x28, 0xc0 | to << 3 | from], // movaps to, from
                from => vec![0x48 | from >> 3 << 2 | to >> 3, 0x89, 0xc0 | (from & 7) << 3 | to & 7], // mov to, from
            }
        } else {
            let bits = values.next()?.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte));
            match types.scalar(ty)? {
                _ if is_float => [load(RAX, bits as u64), vec![0x66, 0x48, 0x0f, 0x6e, 0xc0 | to << 3]].concat(), // movq to, rax
                scalar => load(to, scalar.extend(bits) as u64),
            }
        });
    }
    // An argument only ever moves to a later register, so the last goes first.
    moves.reverse();
    moves.extend([load(RAX, original), vec![0xff, 0xe0]]); // jmp rax
    Some(moves.concat())
}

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
