//! The facts of one function's body.

use std::fmt::Write;

use cranelift_entity::{EntityRef, SecondaryMap};
use pefacts_ir as ir;
use pefacts_ir::flow::{self, Dominators, LoopNest};
use pefacts_ir::fold::Scalar;

use super::types::{TypeNumbers, field_size};
use super::{name_or_anonymous, start_of};
use crate::schema::*;

struct Extractor<'a> {
    types: &'a ir::Types,
    numbers: &'a TypeNumbers<'a>,
    function: &'a FunctionRow,
    body: &'a ir::Body,
}

pub fn add(types: &ir::Types, numbers: &TypeNumbers, function: &FunctionRow, body: &ir::Body, facts: &mut Facts) {
    let extractor = Extractor { types, numbers, function, body };
    extractor.add_storage(facts);
    extractor.add_blocks(facts);
    extractor.add_values(facts);
    extractor.add_expressions(facts);
}

impl Extractor<'_> {
    fn value(&self, value: ir::Value) -> ValueId {
        ValueId::from_u32(self.function.first_value + value.as_u32())
    }

    fn block(&self, block: ir::Block) -> BlockId {
        BlockId::from_u32(self.function.first_block + block.as_u32())
    }

    fn slot(&self, slot: ir::Slot) -> SlotId {
        SlotId::from_u32(self.function.first_slot + slot.as_u32())
    }

    fn variable(&self, variable: ir::Variable) -> VariableId {
        VariableId::from_u32(self.function.first_variable + variable.as_u32())
    }

    fn expression(&self, expression: ir::Expression) -> ExpressionId {
        ExpressionId::from_u32(self.function.first_expression + expression.as_u32())
    }

    fn add_storage(&self, facts: &mut Facts) {
        let function = self.function.id;
        for (variable, data) in &self.body.variables {
            let (file, line, column) = start_of(data.span);
            facts.variables.push(VariableRow {
                id: self.variable(variable),
                function,
                name: name_or_anonymous(Some(&data.name)),
                ty: self.numbers.id(data.ty),
                declared_type: self.types.display(data.ty).into(),
                is_parameter: variable.index() < self.body.parameters().len(),
                file,
                line,
                column,
            });
        }
        for (slot, data) in &self.body.slots {
            let variable = data.variable.map(|variable| self.variable(variable));
            facts.slots.push(SlotRow { id: self.slot(slot), function, ty: self.numbers.id(data.ty), variable });
        }
    }

    fn add_blocks(&self, facts: &mut Facts) {
        let predecessors = flow::predecessors(self.body);
        let dominators = Dominators::new(self.body, &predecessors);
        let nest = LoopNest::new(self.body, &predecessors);
        for (block, data) in &self.body.blocks {
            let id = self.block(block);
            let (file, line, column) = start_of(data.terminator_span);
            facts.blocks.push(BlockRow {
                id,
                function: self.function.id,
                order: nest.position[block] as u32,
                terminator: terminator(&data.terminator),
                operand: data.terminator.operand().map(|operand| self.value(operand)),
                dominator: dominators.immediate(block).map(|dominator| self.block(dominator)),
                innermost_loop: nest.innermost[block].map(|header| self.block(header)),
                file,
                line,
                column,
            });
            facts.labels.extend(data.label.clone().map(|name| LabelRow { block: id, name }));
            if let Some(flow::Loop { positions, parent }) = &nest.loops[block] {
                let (file, line, column) = start_of(data.span);
                let parent = parent.map(|parent| self.block(parent));
                facts.loops.push(LoopRow { header: id, parent, end_order: positions.end as u32, file, line, column });
            }
            self.add_edges(id, &data.terminator, facts);
        }
    }

    fn add_edges(&self, block: BlockId, terminator: &ir::Terminator, facts: &mut Facts) {
        for (edge, position) in terminator.edges().iter().zip(0..) {
            facts.edges.push(EdgeRow { block, position, target: self.block(edge.target) });
            let start = facts.edge_arguments.len();
            for (&parameter, &argument) in self.body.blocks[edge.target].parameters.iter().zip(&edge.arguments) {
                let (parameter, argument) = (self.value(parameter), self.value(argument));
                facts.edge_arguments.push(EdgeArgumentRow { block, edge: position, parameter, argument });
            }
            facts.edge_arguments[start..].sort_unstable();
        }
        if let ir::Terminator::Switch { value, cases, .. } = terminator {
            let number = |bits| self.number(bits, self.body.ty(*value));
            let start = facts.switch_cases.len();
            for case in cases {
                facts.switch_cases.push(SwitchCaseRow {
                    block,
                    low: number(case.low),
                    high: number(case.high),
                    edge: case.edge,
                });
            }
            facts.switch_cases[start..].sort_unstable();
        }
    }

    /// The low 64 bits of a constant, sign-extended if its type is signed.
    fn number(&self, bits: u128, ty: ir::TypeId) -> i64 {
        match self.types.scalar(ty) {
            Some(Scalar::Int { bits: width @ 1..64, signed: true }) => (bits as i64) << (64 - width) >> (64 - width),
            _ => bits as i64,
        }
    }

    fn add_values(&self, facts: &mut Facts) {
        let mut places = SecondaryMap::<ir::Value, (Option<BlockId>, u32)>::with_capacity(self.body.values.len());
        for (block, data) in &self.body.blocks {
            for (&value, position) in data.parameters.iter().chain(&data.instructions).zip(0..) {
                places[value] = (Some(self.block(block)), position);
            }
        }
        for (value, data) in &self.body.values {
            let (id, (block, position)) = (self.value(value), places[value]);
            let is_used = block.is_some() || data.op.is_floating();
            let (file, line, column) = start_of(data.span);
            facts.values.push(ValueRow {
                id,
                op: if is_used { op(&data.op) } else { Op::Unused },
                ty: self.numbers.id(data.ty),
                block,
                position,
                variable: data.variable.map(|variable| self.variable(variable)),
                file,
                line,
                column,
            });
            if is_used {
                let operands = data.op.operands().zip(0..);
                let row = |(operand, position)| OperandRow { value: id, position, operand: self.value(operand) };
                facts.operands.extend(operands.map(row));
                self.add_details(id, data, facts);
            }
        }
    }

    fn add_details(&self, value: ValueId, data: &ir::ValueData, facts: &mut Facts) {
        let size = |ty| self.types.size(ty).unwrap_or(0);
        let indexing = |ty, element| IndexingRow { value, ty: self.numbers.id(ty), stride: size(element) };
        match data.op {
            ir::Op::Constant(bits) => {
                facts.constants.push(ConstantRow {
                    value,
                    number: self.number(bits, data.ty),
                    upper_bits: (bits >> 64) as i64,
                });
            }
            ir::Op::SlotAddress(slot) => facts.slot_addresses.push(SlotAddressRow { value, slot: self.slot(slot) }),
            ir::Op::GlobalAddress(global) => facts.global_addresses.push(GlobalAddressRow { value, global }),
            ir::Op::FunctionAddress(function) => facts.function_addresses.push(FunctionAddressRow { value, function }),
            ir::Op::LabelAddress(block) => {
                facts.label_addresses.push(LabelAddressRow { value, block: self.block(block) })
            }
            ir::Op::Member { record, field, .. } => {
                facts.members.push(MemberRow { value, field: self.numbers.field(record, field) });
            }
            ir::Op::Element { array, .. } => facts.indexings.push(match *self.types.kind(array) {
                ir::TypeKind::Array { element, .. } | ir::TypeKind::Vector { element, .. } => indexing(array, element),
                _ => indexing(array, array),
            }),
            ir::Op::Offset { element, .. } | ir::Op::Difference { element, .. } => {
                facts.indexings.push(indexing(element, element));
            }
            ir::Op::Load { access, .. } => self.add_access(value, data.ty, access, facts),
            ir::Op::Store { value: stored, access, .. } => self.add_access(value, self.body.ty(stored), access, facts),
            ir::Op::Copy { ty, is_volatile, .. } => {
                self.add_access(value, ty, ir::Access { is_volatile, ..ir::Access::default() }, facts);
            }
            ir::Op::Clear { ty, .. } => self.add_access(value, ty, ir::Access::default(), facts),
            ir::Op::Call(ref call) => {
                let callee =
                    if let ir::Op::FunctionAddress(callee) = self.body.op(call.callee) { Some(*callee) } else { None };
                facts.call_sites.push(CallSiteRow { value, signature: self.numbers.id(call.signature), callee });
            }
            ir::Op::Opaque(ref opaque) => facts.opaques.push(self.opaque(value, opaque)),
            _ => {}
        }
    }

    fn add_access(&self, value: ValueId, ty: ir::TypeId, access: ir::Access, facts: &mut Facts) {
        let ir::Access { is_volatile, is_atomic, may_alias, bit_field, .. } = access;
        let mut size = self.types.size(ty).unwrap_or(0);
        if let Some(ir::BitField { record, field }) = bit_field {
            size = field_size(self.types, &self.types.fields(record)[field as usize]);
            facts.members.push(MemberRow { value, field: self.numbers.field(record, field) });
        }
        facts.accesses.push(AccessRow { value, ty: self.numbers.id(ty), size, is_volatile, is_atomic, may_alias });
    }

    fn opaque(&self, value: ValueId, opaque: &ir::Opaque) -> OpaqueRow {
        let mut text = String::new();
        for piece in &opaque.pieces {
            let _ = match piece {
                ir::Piece::Text(piece) => write!(text, "{piece}"),
                ir::Piece::Type(ty) => write!(text, "{}", self.types.display(*ty)),
                ir::Piece::Operand(index, _) => write!(text, "${index}"),
                ir::Piece::Place(index, _) => write!(text, "*${index}"),
                ir::Piece::Label(index) => write!(text, "label{index}"),
            };
        }
        let effect = match opaque.effect {
            ir::OpaqueEffect::None => OpaqueEffect::None,
            ir::OpaqueEffect::Operands => OpaqueEffect::Operands,
            ir::OpaqueEffect::Unknown => OpaqueEffect::Unknown,
        };
        OpaqueRow { value, effect, is_assembly: opaque.is_assembly, text: name_or_anonymous(Some(&text.into())) }
    }

    fn add_expressions(&self, facts: &mut Facts) {
        facts.expressions.extend(self.body.expressions.iter().map(|(expression, data)| ExpressionRow {
            id: self.expression(expression),
            value: data.value.map(|value| self.value(value)),
            block: self.block(data.block),
            parent: data.parent.map(|parent| self.expression(parent)),
            file: data.span.file,
            line: data.span.start.line,
            column: data.span.start.column,
            end_line: data.span.end.line,
            end_column: data.span.end.column,
        }));
    }
}

fn terminator(terminator: &ir::Terminator) -> Terminator {
    match terminator {
        ir::Terminator::Jump(_) => Terminator::Jump,
        ir::Terminator::Branch { .. } => Terminator::Branch,
        ir::Terminator::Switch { .. } => Terminator::Switch,
        ir::Terminator::IndirectJump { .. } => Terminator::IndirectJump,
        ir::Terminator::AssemblyJump { .. } => Terminator::AssemblyJump,
        ir::Terminator::Return(_) => Terminator::Return,
        ir::Terminator::Unreachable => Terminator::Unreachable,
    }
}

/// Maps variants of the IR to the ops of the same name.
macro_rules! same_name {
    ($value:expr, $kind:ident: $($variant:ident)* $(; $($pattern:pat => $other:expr,)*)?) => {
        match $value {
            $(ir::$kind::$variant { .. } => Op::$variant,)*
            $($($pattern => $other,)*)?
        }
    };
}

fn op(op: &ir::Op) -> Op {
    same_name!(op, Op: Constant Undefined SlotAddress GlobalAddress FunctionAddress LabelAddress Parameter Move Convert
        Member Element Offset Difference Load Store Copy Clear StackAllocate Call VaStart VaArg VaCopy VaEnd Opaque;
        ir::Op::Unary(op, _) => same_name!(op, UnaryOp: Negate Complement Not),
        ir::Op::Binary(op, ..) => {
            same_name!(op, BinaryOp: Add Subtract Multiply Divide Remainder And Or Xor ShiftLeft ShiftRight)
        },
        ir::Op::Compare(op, ..) => same_name!(op, CompareOp: Equal NotEqual Less LessOrEqual Greater GreaterOrEqual),
    )
}
