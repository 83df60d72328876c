//! The state of lowering one function, and how values are held.

use cranelift_codegen::ir::{self, InstBuilder, StackSlotData, StackSlotKind, types};
use cranelift_codegen::isa::TargetFrontendConfig;
use cranelift_entity::{EntityRef, SecondaryMap};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Variable};
use pefacts_image::{Class, Operation};
use pefacts_ir::flow::{LoopNest, Predecessors, predecessors};
use pefacts_ir::{Block, Body, FunctionId, Layout, Op, Program, Slot, TypeId, Types, Value};
use pefacts_specializer::{Residual, Symbol};
use rustc_hash::FxHashMap;

use super::Jit;
use super::caching::Cached;
use super::promotion::{Cells, Promotable};
use crate::Result;
use crate::bindings::Bindings;

pub const WORD: ir::Type = types::I64;
const STACK_ALIGN: u64 = 16;

/// What holds for all functions of a residual.
pub struct Unit<'a> {
    pub jit: &'a Jit<'a>,
    pub program: &'a Program,
    pub origins: &'a std::collections::BTreeMap<Symbol, Symbol>,
    pub bindings: Bindings,
    pub is_inlined: SecondaryMap<FunctionId, bool>,
}

pub struct Lowering<'a, 'b> {
    pub unit: &'a Unit<'a>,
    pub types: &'a Types,
    pub builder: FunctionBuilder<'b>,
    pub callees: FxHashMap<FunctionId, ir::FuncRef>,
    /// The variables, by their offsets, that stand for the slot at this address.
    pub promoted: FxHashMap<ir::Value, Vec<(i64, ir::Type, Variable)>>,
    /// Where the function keeps its [`super::scratch`] memory, if it has any.
    pub scratch: Option<ir::Value>,
}

/// A value, in a form that lets its uses fold it in.
#[derive(Clone, Copy)]
pub enum Held {
    /// For [`Class::Memory`], the address of bytes that do not change while the value is live.
    Plain(ir::Value),
    /// A pointer or an integer, plus a constant.
    Displaced(ir::Value, i64),
    /// A number that is 0 or 1, as a byte.
    Truth(ir::Value),
    /// An integer, extended to a word as its type says.
    Extended(ir::Value),
    /// Each copy of its block assigns it.
    Variable(Variable),
}

/// One copy of a body: the function itself, or a call that is inlined.
pub struct Frame<'a> {
    pub body: &'a Body,
    pub predecessors: Predecessors,
    pub nest: LoopNest,
    pub values: SecondaryMap<Value, Option<Held>>,
    /// For the values of blocks that are copied.
    pub variables: SecondaryMap<Value, Option<Variable>>,
    pub blocks: SecondaryMap<Block, Option<ir::Block>>,
    /// For a block that is copied, where its edges lead.
    pub landings: SecondaryMap<Block, Vec<ir::Block>>,
    slots: SecondaryMap<Slot, Option<ir::Value>>,
    cached: SecondaryMap<Value, Option<Cached>>,
    /// Where a result that is passed by address goes.
    pub result: Option<ir::Value>,
    /// Where an inlined call continues.
    pub exit: Option<ir::Block>,
}

impl<'a> Unit<'a> {
    pub fn new(jit: &'a Jit, residual: &'a Residual, bindings: Bindings) -> Unit<'a> {
        let (program, origins) = (&residual.program, &residual.origins);
        Unit { jit, program, origins, bindings, is_inlined: super::calls::choose_inlined(program, residual.entry) }
    }

    pub fn lower(
        &self,
        function: FunctionId,
        into: &mut ir::Function,
        context: &mut FunctionBuilderContext,
        target: TargetFrontendConfig,
    ) -> Result<()> {
        let builder = FunctionBuilder::new(into, context);
        let mut lowering = Lowering {
            unit: self,
            types: &self.program.types,
            builder,
            callees: FxHashMap::default(),
            promoted: FxHashMap::default(),
            scratch: None,
        };
        lowering.function(function)?;
        lowering.builder.seal_all_blocks();
        lowering.builder.finalize(target);
        Ok(())
    }
}

/// A value in memory is held as its address.
pub fn machine_type(class: Class) -> ir::Type {
    match class {
        Class::Int { bits, .. } => ir::Type::int(bits).unwrap_or(WORD),
        Class::Float { bits: 32 } => types::F32,
        Class::Float { .. } => types::F64,
        Class::Void | Class::Memory => WORD,
    }
}

impl<'a> Lowering<'a, '_> {
    pub fn class(&self, ty: TypeId) -> Class {
        Class::of(self.types, ty)
    }

    pub fn size(&self, ty: TypeId) -> u64 {
        self.types.size(ty).unwrap_or(0)
    }

    pub fn frame(&mut self, body: &'a Body, result: Option<ir::Value>, exit: Option<ir::Block>) -> Frame<'a> {
        let predecessors = predecessors(body);
        let nest = LoopNest::new(body, &predecessors);
        let (mut slots, mut values) = (SecondaryMap::new(), SecondaryMap::with_capacity(body.values.len()));
        let Promotable { slots: mut promotable, records } = self.promotable(body, &nest.order);
        let cached = self.cached(body, (&nest, &predecessors), |slot| promotable[slot].is_some());
        for (slot, data) in body.slots.iter() {
            let layout = self.types.layout(data.ty).unwrap_or(Layout::natural(1));
            slots[slot] = Some(match promotable[slot].take() {
                Some(cells) => self.promote(cells),
                None => self.reserve(Layout { align: layout.align.max(data.align.unwrap_or(1)), ..layout }),
            });
        }
        records.into_iter().for_each(|(load, cells)| values[load] = Some(Held::Plain(self.promote(cells))));
        Frame {
            body,
            predecessors,
            nest,
            values,
            variables: SecondaryMap::new(),
            blocks: SecondaryMap::new(),
            landings: SecondaryMap::new(),
            slots,
            cached,
            result,
            exit,
        }
    }

    /// Makes variables for the cells. The address that is returned only names them.
    fn promote(&mut self, cells: Cells) -> ir::Value {
        let name = self.word(0);
        let variables = cells.into_iter().map(|(offset, ty)| (offset, ty, self.builder.declare_var(ty))).collect();
        self.promoted.insert(name, variables);
        name
    }

    /// The address of new stack memory.
    pub fn reserve(&mut self, Layout { size, align }: Layout) -> ir::Value {
        let slack = align.saturating_sub(STACK_ALIGN);
        // Cranelift refuses a frame that is too large.
        let size = u32::try_from(size + slack).unwrap_or(u32::MAX);
        let data = StackSlotData::new(StackSlotKind::ExplicitSlot, size, align.min(STACK_ALIGN).ilog2() as u8);
        let slot = self.builder.create_sized_stack_slot(data);
        let address = self.builder.ins().stack_addr(WORD, slot, slack as i32);
        if slack == 0 { address } else { self.builder.ins().band_imm_s(address, -(align as i64)) }
    }

    /// A stack address is cheaper to compute again than to keep in a register.
    fn recomputed(&mut self, address: ir::Value) -> ir::Value {
        let graph = &self.builder.func.dfg;
        match graph.insts[graph.value_def(address).unwrap_inst()] {
            ir::InstructionData::StackAddr { stack_slot, offset, .. } => {
                self.builder.ins().stack_addr(WORD, stack_slot, offset)
            }
            _ => address,
        }
    }

    pub fn temporary(&mut self, ty: TypeId) -> ir::Value {
        self.reserve(self.types.layout(ty).unwrap_or(Layout::natural(1)))
    }

    pub fn integer(&mut self, ty: ir::Type, bits: u128) -> ir::Value {
        if ty != types::I128 {
            return self.builder.ins().iconst(ty, (bits as u64 & u64::MAX >> (64 - ty.bits())) as i64);
        }
        let [low, high] = [bits, bits >> 64].map(|half| self.builder.ins().iconst(WORD, half as i64));
        self.builder.ins().iconcat(low, high)
    }

    pub fn word(&mut self, bits: u64) -> ir::Value {
        self.integer(WORD, bits.into())
    }

    fn constant(&mut self, bits: u128, ty: TypeId) -> ir::Value {
        match self.class(ty) {
            Class::Float { bits: 32 } => self.builder.ins().f32const(ir::immediates::Ieee32::with_bits(bits as u32)),
            Class::Float { .. } => self.builder.ins().f64const(ir::immediates::Ieee64::with_bits(bits as u64)),
            Class::Memory => {
                let (address, value) = (self.reserve(Layout::natural(16)), self.integer(types::I128, bits));
                self.store((address, 0), value);
                address
            }
            class => self.integer(machine_type(class), bits),
        }
    }

    pub fn held(&mut self, frame: &Frame, value: Value) -> Held {
        match frame.values[value] {
            Some(Held::Variable(variable)) => return Held::Plain(self.builder.use_var(variable)),
            Some(held) => return held,
            None => {}
        }
        let ty = frame.body.ty(value);
        Held::Plain(match *frame.body.op(value) {
            Op::Constant(bits) => self.constant(bits, ty),
            Op::SlotAddress(slot) if let Some(address) = frame.slots[slot] => self.recomputed(address),
            Op::LabelAddress(block) => self.word(block.index() as u64 + 1),
            Op::FunctionAddress(function) => self.function_address(function),
            Op::GlobalAddress(global) => {
                let address = self.unit.bindings[&Symbol::Global(global)];
                match self.unit.program.globals[global].is_thread_local {
                    true => self.call_helper(address, &[]),
                    false => self.word(address),
                }
            }
            Op::Undefined if self.class(ty) == Class::Memory => self.temporary(ty),
            Op::Undefined => self.constant(0, ty),
            _ => unreachable!("a definition dominates its uses"),
        })
    }

    pub fn value(&mut self, frame: &Frame, value: Value) -> ir::Value {
        let held = self.held(frame, value);
        self.plain(held, frame.body.ty(value))
    }

    pub fn plain(&mut self, held: Held, ty: TypeId) -> ir::Value {
        match held {
            Held::Plain(plain) => plain,
            Held::Displaced(base, offset) => self.displace(base, offset),
            Held::Variable(variable) => self.builder.use_var(variable),
            Held::Truth(bits) | Held::Extended(bits) => match machine_type(self.class(ty)) {
                float if float.is_float() => {
                    let integer = self.resize(bits, types::I32, false);
                    self.builder.ins().fcvt_from_sint(float, integer)
                }
                integer => self.resize(bits, integer, false),
            },
        }
    }

    pub fn displace(&mut self, base: ir::Value, offset: i64) -> ir::Value {
        if offset == 0 {
            return base;
        }
        let offset = self.integer(self.type_of(base), offset as u128);
        self.builder.ins().iadd(base, offset)
    }

    pub fn type_of(&self, value: ir::Value) -> ir::Type {
        self.builder.func.dfg.value_type(value)
    }

    pub fn resize(&mut self, value: ir::Value, to: ir::Type, is_signed: bool) -> ir::Value {
        match self.type_of(value).bits().cmp(&to.bits()) {
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.builder.ins().ireduce(to, value),
            std::cmp::Ordering::Less if is_signed => self.builder.ins().sextend(to, value),
            std::cmp::Ordering::Less => self.builder.ins().uextend(to, value),
        }
    }

    pub fn instruction(&mut self, frame: &mut Frame<'a>, instruction: Value) -> Result<()> {
        let (body, ty) = (frame.body, frame.body.ty(instruction));
        if let Some(bulk) = self.bulk(body, instruction) {
            frame.values[instruction] = Some(self.expand(frame, bulk));
            return Ok(());
        } else if let Some(result) = self.intrinsic(frame, instruction) {
            frame.values[instruction] = Some(Held::Plain(result));
            return Ok(());
        }
        let operation = Operation::of(self.unit.program, body, instruction);
        frame.values[instruction] = match *body.op(instruction) {
            Op::Call(ref call) if let Some(callee) = self.own_callee(body, call) => {
                self.call_own(frame, call, callee)?.map(Held::Plain)
            }
            ref op if let Some(operation) = operation => {
                self.call_thunk(frame, &operation, &op.operands().collect::<Vec<_>>())?.map(Held::Plain)
            }
            Op::Call(ref call) => self.call_plain(frame, call, ty)?.map(Held::Plain),
            Op::Move(operand) => Some(self.held(frame, operand)),
            Op::Unary(op, operand) => Some(self.unary(frame, op, operand)?),
            Op::Binary(op, left, right) => Some(self.binary(frame, op, left, right)),
            Op::Compare(op, left, right) => Some(Held::Truth(self.compare(frame, op, left, right))),
            Op::Convert(_) if self.types.is_void(ty) => None,
            Op::Convert(operand) => Some(self.convert(frame, operand, ty)?),
            Op::Member { base, record, field } => {
                let (base, offset) = self.address(frame, base);
                Some(Held::Displaced(
                    base,
                    offset.wrapping_add(self.types.fields(record)[field as usize].offset() as i64),
                ))
            }
            Op::Element { base, array, index } => match *self.types.kind(array) {
                pefacts_ir::TypeKind::Array { element, .. } => Some(self.offset(frame, base, element, index)),
                _ => unreachable!("the verifier checks that it is an array"),
            },
            Op::Offset { base, element, index } => Some(self.offset(frame, base, element, index)),
            Op::Difference { left, right, element } => {
                Some(Held::Plain(self.difference(frame, [left, right], element, ty)))
            }
            Op::Load { .. } if let Some(Cached::Reads(variable)) = frame.cached[instruction] => {
                Some(Held::Plain(self.builder.use_var(variable)))
            }
            Op::Load { address, .. }
                if let (Class::Memory, Some(Held::Plain(promoted))) = (self.class(ty), frame.values[instruction]) =>
            {
                let from = self.address(frame, address);
                self.copy((promoted, 0), from, self.size(ty));
                Some(Held::Plain(promoted))
            }
            Op::Load { address, access } => {
                let loaded = self.load_value(frame, address, access, ty);
                if let Held::Plain(loaded) = loaded {
                    self.remember(frame.cached[instruction], loaded);
                }
                Some(loaded)
            }
            Op::Store { address, value, access } => {
                let stored = self.store_value(frame, address, value, access);
                self.remember(frame.cached[instruction], stored);
                None
            }
            Op::StackAllocate { size, align, is_scoped } => {
                Some(Held::Plain(self.allocate_scratch(frame, size, align, is_scoped.then_some(instruction))))
            }
            Op::VaEnd { .. } => None,
            _ => return Err("the jit back end cannot define a variadic function".to_owned()),
        };
        Ok(())
    }
}
