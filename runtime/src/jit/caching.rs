//! Keeps in registers what a loop loads again and again from one place, such as the cursor in static data.
//!
//! Each store still goes to memory, so nothing has to be written back. A load is left out if on every path to it the
//! place was loaded or stored, and nothing since can have written it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use cranelift_codegen::ir;
use cranelift_entity::SecondaryMap;
use cranelift_frontend::Variable;
use pefacts_image::Class;
use pefacts_ir::flow::{LoopNest, Predecessors};
use pefacts_ir::{BinaryOp, Block, Body, Op, Slot, TypeId, TypeKind, Value};
use pefacts_specializer::Symbol;

use super::lowering::{Lowering, machine_type};

/// A set of cells. More than these would not find registers.
type Mask = u8;

/// What a load or store has to do with the variable for its place.
#[derive(Clone, Copy)]
pub enum Cached {
    Reads(Variable),
    Sets(Variable),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Root {
    /// Address zero.
    Absolute,
    Slot(Slot),
    Parameter(Value),
}

/// A root, and the least and greatest offset from it.
type Reach = (Root, i128, i128);

/// A root, an offset, a size, and whether it holds a floating value.
type Cell = (Root, i128, u32, bool);

#[derive(Clone, Copy)]
enum Effect {
    Loads(Cell),
    Stores(Cell),
    /// None if it may be anywhere.
    Writes(Option<Reach>),
}

fn may_change(written: Option<Reach>, (root, offset, size, _): Cell) -> bool {
    match written {
        Some((same, first, last)) if same == root => first < offset + i128::from(size) && offset <= last,
        Some((other, ..)) => !matches!(root, Root::Slot(_)) && !matches!(other, Root::Slot(_)),
        None => true,
    }
}

impl Lowering<'_, '_> {
    /// `is_promoted` tells the slots that are in registers anyway.
    pub fn cached(
        &mut self,
        body: &Body,
        (nest, predecessors): (&LoopNest, &Predecessors),
        is_promoted: impl Fn(Slot) -> bool,
    ) -> SecondaryMap<Value, Option<Cached>> {
        let mut cached = SecondaryMap::new();
        if nest.order.iter().all(|&block| nest.innermost[block].is_none()) {
            return cached;
        }
        let (effects, mut loads) = (self.effects(body, &nest.order), BTreeMap::<Cell, usize>::new());
        for &block in nest.order.iter().filter(|&&block| nest.innermost[block].is_some()) {
            for &(_, effect) in &effects[block] {
                match effect {
                    Effect::Loads((Root::Slot(slot), ..)) if is_promoted(slot) => {}
                    Effect::Loads(cell) => *loads.entry(cell).or_default() += 1,
                    _ => {}
                }
            }
        }
        let mut cells = Vec::from_iter(loads.keys().copied());
        cells.sort_by_key(|cell| Reverse(loads[cell]));
        cells.truncate(Mask::BITS as usize);
        if cells.is_empty() {
            return cached;
        }

        let cells_where = |test: &dyn Fn(Cell) -> bool| -> Mask {
            cells.iter().enumerate().filter(|&(_, &cell)| test(cell)).map(|(index, _)| 1 << index).sum()
        };
        let after = |known: Mask, &(_, effect): &(Value, Effect)| match effect {
            Effect::Loads(cell) => known | cells_where(&|it| it == cell),
            Effect::Stores(cell @ (root, offset, size, _)) => {
                let written = Some((root, offset, offset + i128::from(size) - 1));
                known & !cells_where(&|it| may_change(written, it)) | cells_where(&|it| it == cell)
            }
            Effect::Writes(written) => known & !cells_where(&|it| may_change(written, it)),
        };
        let (mut at_end, mut has_changed) = (SecondaryMap::with_default(Mask::MAX), true);
        let at_start = |at_end: &SecondaryMap<Block, Mask>, block: Block| match block {
            Block::ENTRY => 0,
            _ => predecessors[block].iter().fold(Mask::MAX, |known, &from| known & at_end[from]),
        };
        while std::mem::take(&mut has_changed) {
            for &block in &nest.order {
                let known = effects[block].iter().fold(at_start(&at_end, block), after);
                has_changed |= std::mem::replace(&mut at_end[block], known) != known;
            }
        }

        let declare = |&(.., size, is_float): &Cell| {
            let bits = 8 * size as u16;
            let class = if is_float { Class::Float { bits } } else { Class::Int { bits, is_signed: false } };
            self.builder.declare_var(machine_type(class))
        };
        let variables: Vec<Variable> = cells.iter().map(declare).collect();
        for &block in &nest.order {
            let mut known = at_start(&at_end, block);
            for row @ &(instruction, effect) in &effects[block] {
                if let Effect::Loads(cell) | Effect::Stores(cell) = effect
                    && let Some(index) = cells.iter().position(|&it| it == cell)
                {
                    let is_read = matches!(effect, Effect::Loads(_)) && known >> index & 1 == 1;
                    cached[instruction] = Some(if is_read { Cached::Reads } else { Cached::Sets }(variables[index]));
                }
                known = after(known, row);
            }
        }
        cached
    }

    /// Gives a cell's variable what was just loaded or stored.
    pub fn remember(&mut self, cached: Option<Cached>, value: ir::Value) {
        if let Some(Cached::Sets(variable)) = cached {
            self.builder.def_var(variable, value);
        }
    }

    fn effects(&self, body: &Body, order: &[Block]) -> SecondaryMap<Block, Vec<(Value, Effect)>> {
        let (mut effects, mut derived) = (SecondaryMap::<Block, Vec<_>>::new(), SecondaryMap::new());
        body.parameters().iter().for_each(|&it| derived[it] = Some((Root::Parameter(it), 0, 0)));
        for &block in order {
            for &instruction in &body.blocks[block].instructions {
                let reach = |pointer| self.fixed_reach(body, pointer).or(derived[pointer]);
                effects[block].extend(self.effect(body, instruction, reach).map(|effect| (instruction, effect)));
                derived[instruction] = self.step(body, instruction, reach);
            }
        }
        effects
    }

    fn effect(&self, body: &Body, instruction: Value, reach: impl Fn(Value) -> Option<Reach>) -> Option<Effect> {
        let cell = |address, ty: TypeId| {
            let (root, offset, _) = reach(address).filter(|(_, first, last)| first == last)?;
            match self.class(ty) {
                Class::Int { bits: bits @ (32 | 64), .. } => Some((root, offset, u32::from(bits) / 8, false)),
                Class::Float { bits } => Some((root, offset, u32::from(bits) / 8, true)),
                _ => None,
            }
        };
        let writes = |address, size: u64| {
            Effect::Writes(reach(address).map(|(root, first, last)| (root, first, last + i128::from(size) - 1)))
        };
        if let Some(bulk) = self.bulk(body, instruction) {
            return Some(writes(bulk.to, bulk.size));
        }
        match *body.op(instruction) {
            Op::Load { access, .. } | Op::Store { access, .. } if access.is_volatile || access.is_atomic => {
                Some(Effect::Writes(None))
            }
            Op::Load { address, access } => {
                cell(address, body.ty(instruction)).filter(|_| access.bit_field.is_none()).map(Effect::Loads)
            }
            Op::Store { address, value, access } => Some(match access.bit_field {
                Some(field) => writes(address, self.size(field.record)),
                None => {
                    cell(address, body.ty(value)).map_or(writes(address, self.size(body.ty(value))), Effect::Stores)
                }
            }),
            Op::Move(_) | Op::Unary(..) | Op::Binary(..) | Op::Compare(..) | Op::Convert(_) => None,
            Op::Member { .. } | Op::Element { .. } | Op::Offset { .. } | Op::Difference { .. } => None,
            _ => Some(Effect::Writes(None)),
        }
    }

    fn fixed_reach(&self, body: &Body, pointer: Value) -> Option<Reach> {
        let address = match *body.op(pointer) {
            Op::SlotAddress(slot) => return Some((Root::Slot(slot), 0, 0)),
            Op::Constant(address) => address as u64,
            Op::GlobalAddress(global) if !self.unit.program.globals[global].is_thread_local => {
                self.unit.bindings[&Symbol::Global(global)]
            }
            _ => return None,
        };
        Some((Root::Absolute, address.into(), address.into()))
    }

    /// Where the address that an instruction computes may lead.
    fn step(&self, body: &Body, instruction: Value, reach: impl Fn(Value) -> Option<Reach>) -> Option<Reach> {
        /// Beyond any slot. Larger steps may also wrap round.
        const FAR: i128 = 1 << 48;
        let (base, stride, indices) = match *body.op(instruction) {
            Op::Move(base) | Op::Convert(base) => {
                return reach(base)
                    .filter(|_| [base, instruction].iter().all(|&it| self.types.is_pointer(body.ty(it))));
            }
            Op::Member { base, record, field } => {
                (base, self.types.fields(record)[field as usize].offset(), Some(1..=1))
            }
            Op::Offset { base, element, index } => (base, self.size(element), self.bounds(body, index)),
            Op::Element { base, array, index } if let TypeKind::Array { element, .. } = *self.types.kind(array) => {
                (base, self.size(element), self.bounds(body, index))
            }
            _ => return None,
        };
        let (root, first, last) = reach(base)?;
        let distances = indices.map(|it| [it.start(), it.end()].map(|&index| i128::from(index) * i128::from(stride)));
        match distances.filter(|distances| distances.iter().all(|distance| distance.abs() < FAR)) {
            Some([least, most]) => Some((root, first + least, last + most)),
            None => matches!(root, Root::Slot(_)).then_some((root, -FAR, FAR)),
        }
    }

    /// The values of an index, if its last operations show them.
    fn bounds(&self, body: &Body, index: Value) -> Option<RangeInclusive<i64>> {
        let Class::Int { bits, is_signed } = self.class(body.ty(index)) else { return None };
        let largest = i64::MAX >> 64u16.saturating_sub(bits + u16::from(!is_signed));
        let positive = |operand| self.known_integer(body, operand).filter(|&it| it > 0);
        let shown = match *body.op(index) {
            Op::Constant(_) => self.known_integer(body, index).map(|it| it..=it),
            Op::Binary(BinaryOp::And, _, mask) => positive(mask).map(|mask| 0..=mask),
            Op::Binary(BinaryOp::Remainder, _, divisor) => {
                positive(divisor).map(|divisor| (if is_signed { 1 - divisor } else { 0 })..=divisor - 1)
            }
            Op::Convert(operand) if !matches!(body.op(operand), Op::Convert(_)) => {
                self.bounds(body, operand).filter(|it| *it.start() >= 0 && *it.end() <= largest)
            }
            _ => None,
        };
        shown.or((bits == 8 && !is_signed).then_some(0..=largest))
    }
}
