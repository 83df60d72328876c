//! Checks that a program keeps the promises that the documentation of the IR makes.

use cranelift_entity::{EntityRef, SecondaryMap};
use rayon::prelude::*;

use crate::flow::{Dominators, predecessors, reverse_postorder};
use crate::{
    Access, Address, BinaryOp, Block, Body, Call, Diagnostic, Function, FunctionId, Global, Op, Piece, Program,
    Qualifiers, Terminator, TypeId, TypeKind, Types, UnaryOp, Value, text,
};

type Check = Result<(), String>;

macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(format!($($message)+));
        }
    };
}

/// The first broken rule, with the function and the entity that break it. A failure is a fault of pefacts.
pub fn verify(program: &Program) -> Result<(), Diagnostic> {
    let invalid = |name: &str, why: String| Diagnostic::error(format!("invalid IR in `{name}`: {why}"));
    for global in program.globals.values() {
        verify_global(program, global).map_err(|why| invalid(&global.symbol.name, why).at(global.symbol.span))?;
    }
    let failure = program.functions.values().as_slice().par_iter().find_map_first(|function| {
        let why = verify_function(program, function, function.body.as_ref()?).err()?;
        Some(invalid(&function.symbol.name, why).at(function.symbol.span))
    });
    failure.map_or(Ok(()), Err)
}

fn verify_global(program: &Program, global: &Global) -> Check {
    let Some(data) = &global.data else { return Ok(()) };
    let has_block = |function: FunctionId, block| {
        program.functions.get(function).and_then(|it| it.body.as_ref()).is_some_and(|it| it.blocks.is_valid(block))
    };
    let mut end = 0;
    for relocation in &data.relocations {
        let offset = relocation.offset;
        require!(offset >= end, "the relocation at {offset} overlaps another or is out of order");
        end = offset + u64::from(relocation.size);
        let mut under = data.bytes.iter().skip(offset as usize).take(relocation.size.into());
        require!(under.all(|&byte| byte == 0), "the bytes under the relocation at {offset} are not zero");
        let exists = match relocation.target {
            Address::Global(global) => program.globals.is_valid(global),
            Address::Function(function) => program.functions.is_valid(function),
            Address::Label(function, block) => has_block(function, block),
            Address::LabelDifference(function, first, second) => {
                has_block(function, first) && has_block(function, second)
            }
        };
        require!(exists, "the target of the relocation at {offset} does not exist");
    }
    Ok(())
}

fn verify_function(program: &Program, function: &Function, body: &Body) -> Check {
    let types = &*program.types;
    let signature = types.signature(function.symbol.ty).ok_or("its type is not a function type")?;
    require!(!body.blocks.is_empty(), "it has no blocks");
    for block in body.blocks.keys() {
        for target in body.successors(block) {
            require!(body.blocks.is_valid(target) && target != Block::ENTRY, "{block} cannot jump to {target}");
        }
    }
    require!(reverse_postorder(body).len() == body.blocks.len(), "some block cannot be reached");

    let mut homes = SecondaryMap::new();
    for (block, data) in body.blocks.iter() {
        for (position, &value) in data.parameters.iter().chain(&data.instructions).enumerate() {
            require!(body.values.is_valid(value), "{block} lists {value}, which does not exist");
            require!(Option::replace(&mut homes[value], (block, position)).is_none(), "{value} is listed twice");
            require!(!body.op(value).is_floating(), "{block} lists the floating {value}");
            let is_parameter = *body.op(value) == Op::Parameter;
            require!(is_parameter == (position < data.parameters.len()), "{value} is in the wrong list of {block}");
        }
    }
    let dominators = Dominators::new(body, &predecessors(body));
    let verifier = Verifier { program, types, body, homes, dominators, result: signature.result };
    verifier.all_match(body.parameters(), &signature.parameters).map_err(|why| format!("its parameters: {why}"))?;
    body.blocks.keys().try_for_each(|block| verifier.block(block))
}

struct Verifier<'a> {
    program: &'a Program,
    types: &'a Types,
    body: &'a Body,
    /// Where each value is listed.
    homes: SecondaryMap<Value, Option<(Block, usize)>>,
    dominators: Dominators,
    result: TypeId,
}

impl Verifier<'_> {
    fn block(&self, block: Block) -> Check {
        let data = &self.body.blocks[block];
        for (position, &value) in data.parameters.iter().chain(&data.instructions).enumerate() {
            let mut operands = self.body.op(value).operands();
            operands.try_for_each(|it| self.available(it, block, position)).map_err(|why| format!("{value}: {why}"))?;
            self.value(value).map_err(|why| format!("`{}`: {why}", text::value(self.program, self.body, value)))?;
        }
        let uses = data.terminator.uses().try_for_each(|it| self.available(it, block, usize::MAX));
        uses.and_then(|()| self.terminator(block)).map_err(|why| format!("the end of {block}: {why}"))
    }

    fn available(&self, value: Value, block: Block, position: usize) -> Check {
        require!(self.body.values.is_valid(value), "{value} does not exist");
        require!(!self.types.is_void(self.body.ty(value)), "{value} has no result to use");
        if self.body.op(value).is_floating() {
            require!(self.body.values[value].variable.is_none(), "the floating {value} has a variable");
            return self.value(value).map_err(|why| format!("{value}: {why}"));
        }
        let (home, defined_at) = self.homes[value].ok_or_else(|| format!("{value} is in no block"))?;
        let dominates = if home == block { defined_at < position } else { self.dominators.dominates(home, block) };
        require!(dominates, "the definition of {value} in {home} does not dominate this use");
        Ok(())
    }

    fn same(&self, found: TypeId, expected: TypeId) -> Check {
        let types = self.types;
        require!(
            types.canonical(found) == types.canonical(expected)
                || types.is_pointer(found) && types.is_pointer(expected),
            "found `{}` where `{}` is expected",
            types.display(found),
            types.display(expected)
        );
        Ok(())
    }

    fn has_type(&self, value: Value, expected: TypeId) -> Check {
        self.same(self.body.ty(value), expected)
    }

    fn pointers(&self, values: &[Value]) -> Check {
        values.iter().try_for_each(|&value| self.has_type(value, TypeId::VOID_POINTER))
    }

    fn integer(&self, value: Value) -> Check {
        require!(self.types.is_integer(self.body.ty(value)), "{value} is not an integer");
        Ok(())
    }

    fn not_aggregate(&self, value: Value) -> Check {
        require!(!self.types.is_aggregate(self.body.ty(value)), "{value} is an aggregate");
        Ok(())
    }

    fn all_match(&self, values: &[Value], expected: &[TypeId]) -> Check {
        require!(values.len() == expected.len(), "found {} values where {} are expected", values.len(), expected.len());
        values.iter().zip(expected).try_for_each(|(&value, &ty)| self.has_type(value, ty))
    }

    fn value(&self, value: Value) -> Check {
        let (types, body, data) = (self.types, self.body, &self.body.values[value]);
        let ty = data.ty;
        require!(types.qualifiers(ty) == Qualifiers::NONE, "its type is qualified");
        require!(!matches!(types.kind(ty), TypeKind::Array { .. } | TypeKind::Function(_)), "no value has such a type");
        require!(data.variable.is_none_or(|it| body.variables.is_valid(it)), "its variable does not exist");
        let address = |exists: bool| if exists { self.pointers(&[value]) } else { Err("no such object".to_owned()) };
        match data.op {
            Op::Constant(bits) => {
                require!(types.scalar(ty).is_some_and(|it| it.truncate(bits) == bits), "{bits} does not fit its type");
                Ok(())
            }
            Op::Undefined | Op::Parameter => Ok(()),
            Op::SlotAddress(slot) => address(body.slots.is_valid(slot)),
            Op::GlobalAddress(global) => address(self.program.globals.is_valid(global)),
            Op::FunctionAddress(function) => address(self.program.functions.is_valid(function)),
            Op::LabelAddress(block) => address(body.blocks.is_valid(block)),
            Op::Unary(UnaryOp::Not, operand) => self.not_aggregate(operand).and(self.same(ty, TypeId::INT)),
            Op::Move(operand) | Op::Unary(_, operand) => self.has_type(operand, ty),
            Op::Binary(op, left, right) => {
                require!(!types.is_pointer(ty) && !types.is_aggregate(ty), "its type is not arithmetic");
                require!(types.promoted(ty) == types.canonical(ty), "its type is not promoted");
                let is_shift = matches!(op, BinaryOp::ShiftLeft | BinaryOp::ShiftRight);
                self.has_type(left, ty).and(if is_shift { self.not_aggregate(right) } else { self.has_type(right, ty) })
            }
            Op::Compare(_, left, right) => {
                let is_vector = matches!(types.kind(ty), TypeKind::Vector { .. });
                require!(is_vector || types.canonical(ty) == TypeId::INT, "its type is not `int`");
                self.not_aggregate(left).and(self.has_type(right, body.ty(left)))
            }
            Op::Convert(operand) => self.not_aggregate(operand).and(self.not_aggregate(value)),
            Op::Member { base, record, field } => {
                let field = types.fields(record).get(field as usize);
                require!(field.is_some_and(|it| it.bit_width.is_none()), "no such field, or a bit-field");
                self.pointers(&[value, base])
            }
            Op::Element { base, array, index } => {
                require!(matches!(types.kind(array), TypeKind::Array { .. }), "not an array type");
                self.pointers(&[value, base]).and(self.integer(index))
            }
            Op::Offset { base, element, index } => {
                require!(types.size(element).is_some(), "its element type is incomplete");
                self.pointers(&[value, base]).and(self.integer(index))
            }
            Op::Difference { left, right, .. } => self.pointers(&[left, right]).and(self.integer(value)),
            Op::Load { address, access } => self.access(address, ty, access),
            Op::Store { address, value, access } => self.access(address, body.ty(value), access),
            Op::Copy { to, from, ty, .. } => self.sized(ty).and(self.pointers(&[to, from])),
            Op::Clear { to, ty } => self.sized(ty).and(self.pointers(&[to])),
            Op::StackAllocate { size, .. } => self.integer(size).and(self.pointers(&[value])),
            Op::Call(ref call) => self.call(call, ty),
            Op::VaStart { list } | Op::VaArg { list } | Op::VaEnd { list } => self.pointers(&[list]),
            Op::VaCopy { to, from } => self.pointers(&[to, from]),
            Op::Opaque(ref opaque) => {
                for piece in &opaque.pieces {
                    if let Piece::Operand(index, _) | Piece::Place(index, _) = *piece {
                        require!((index as usize) < opaque.operands.len(), "it has no operand {index}");
                    }
                }
                Ok(())
            }
        }
    }

    fn sized(&self, ty: TypeId) -> Check {
        require!(self.types.size(ty).is_some(), "`{}` is incomplete", self.types.display(ty));
        Ok(())
    }

    fn access(&self, address: Value, ty: TypeId, access: Access) -> Check {
        if let Some(bit_field) = access.bit_field {
            let field = self.types.fields(bit_field.record).get(bit_field.field as usize);
            self.same(ty, field.filter(|it| it.bit_width.is_some()).ok_or("no such bit-field")?.ty)?;
        }
        self.sized(ty).and(self.pointers(&[address]))
    }

    fn call(&self, call: &Call, result: TypeId) -> Check {
        let signature = self.types.signature(call.signature).ok_or("its signature is not a function type")?;
        let takes_more = signature.is_variadic || !signature.has_prototype;
        let fixed =
            if takes_more { call.arguments.len().min(signature.parameters.len()) } else { call.arguments.len() };
        self.pointers(&[call.callee])?;
        self.all_match(&call.arguments[..fixed], &signature.parameters)?;
        self.same(result, signature.result)
    }

    fn terminator(&self, block: Block) -> Check {
        let terminator = &self.body.blocks[block].terminator;
        for edge in terminator.edges() {
            let parameters: Vec<_> =
                self.body.blocks[edge.target].parameters.iter().map(|&it| self.body.ty(it)).collect();
            self.all_match(&edge.arguments, &parameters)
                .map_err(|why| format!("the edge to {}: {why}", edge.target))?;
        }
        if let Terminator::IndirectJump { edges, .. } | Terminator::AssemblyJump { edges } = terminator {
            let edge = edges.iter().find(|edge| !edge.arguments.is_empty());
            require!(edge.is_none(), "the edge to block{} has arguments", edge.map_or(0, |it| it.target.index()));
        }
        match *terminator {
            Terminator::Branch { condition, .. } => self.not_aggregate(condition),
            Terminator::Switch { value, ref cases, ref edges } => {
                require!(!edges.is_empty(), "the switch has no default");
                require!(cases.iter().all(|case| (case.edge as usize) < edges.len()), "a case has no edge");
                self.integer(value)
            }
            Terminator::IndirectJump { address, .. } => self.pointers(&[address]),
            Terminator::Return(value) => self.same(value.map_or(TypeId::VOID, |it| self.body.ty(it)), self.result),
            Terminator::Jump(_) | Terminator::AssemblyJump { .. } | Terminator::Unreachable => Ok(()),
        }
    }
}
