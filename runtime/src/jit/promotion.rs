//! Finds the stack slots that can live in registers: those that are only accessed at constant offsets.
//!
//! The evaluator leaves a struct in memory once it is copied from a place that is not known, and a scalar once it is
//! the source of a `memcpy`. A record that is loaded only to be stored, as an argument is, counts as a slot too.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_codegen::ir;
use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use pefacts_image::Class;
use pefacts_ir::{Access, Block, Body, Op, Slot, TypeKind, Value};

use super::access::pieces;
use super::intrinsics::Bulk;
use super::lowering::{Lowering, machine_type};

const LARGEST_PROMOTED: u64 = 128;

/// The offsets and types of the variables that a slot is split into.
pub type Cells = Vec<(i64, ir::Type)>;

pub struct Promotable {
    pub slots: SecondaryMap<Slot, Option<Cells>>,
    /// By the instruction that loads each.
    pub records: Vec<(Value, Cells)>,
}

#[derive(Clone, Default)]
struct Usage {
    scalars: BTreeMap<i64, ir::Type>,
    /// No cell may span one of these offsets.
    cuts: BTreeSet<i64>,
    is_in_memory: bool,
}

#[derive(Default)]
struct Survey {
    usages: SecondaryMap<Slot, Usage>,
    /// The places and the size of each copy from a slot to a slot.
    copies: Vec<([(Slot, i64); 2], i64)>,
    /// The loads of records, each with the slot that stands for its result.
    records: Vec<(Value, Slot)>,
}

impl Usage {
    /// These return whether they have learned anything.
    fn block(&mut self, offset: i64, size: i64) -> bool {
        self.cuts.insert(offset) | self.cuts.insert(offset.saturating_add(size))
    }

    fn scalar(&mut self, offset: i64, ty: ir::Type) -> bool {
        let is_new = !self.scalars.contains_key(&offset);
        self.is_in_memory |= self.scalars.entry(offset).or_insert(ty).bits() != ty.bits();
        self.block(offset, ty.bytes().into()) || is_new
    }

    fn cells(&self, size: u64) -> Option<Cells> {
        let cuts: Vec<i64> = self.cuts.iter().copied().collect();
        if self.is_in_memory || cuts.iter().any(|&cut| !(0..=size as i64).contains(&cut)) {
            return None;
        }
        let mut cells = Cells::new();
        for &[start, end] in cuts.array_windows() {
            match self.scalars.get(&start) {
                Some(ty) if i64::from(ty.bytes()) != end - start => return None,
                Some(&ty) => cells.push((start, ty)),
                None => cells.extend(pieces((end - start) as u64, 16).map(|(offset, ty)| (start + offset, ty))),
            }
        }
        Some(cells)
    }
}

impl Survey {
    fn copy(&mut self, touched: Vec<(Slot, i64)>, size: u64) {
        touched.iter().for_each(|&(slot, offset)| _ = self.usages[slot].block(offset, size as i64));
        self.copies.extend(<[_; 2]>::try_from(touched).ok().map(|pair| (pair, size as i64)));
    }

    /// Splits the two sides of each copy alike.
    fn propagate(&mut self) {
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for &([first, second], size) in &self.copies {
                for ((from, start), (to, target)) in [(first, second), (second, first)] {
                    let Usage { scalars, cuts, is_in_memory } = self.usages[from].clone();
                    let usage = &mut self.usages[to];
                    if is_in_memory || usage.is_in_memory {
                        continue;
                    }
                    for (offset, &ty) in scalars
                        .range(start..start + size)
                        .filter(|(at, ty)| **at + i64::from(ty.bytes()) <= start + size)
                    {
                        has_changed |= usage.scalar(offset - start + target, ty);
                    }
                    cuts.range(start..start + size)
                        .for_each(|cut| has_changed |= usage.cuts.insert(cut - start + target));
                }
            }
        }
    }
}

impl Lowering<'_, '_> {
    /// `order` has each definition before its uses.
    pub fn promotable(&self, body: &Body, order: &[Block]) -> Promotable {
        let mut survey = Survey::default();
        let mut derived = SecondaryMap::<Value, Option<(Slot, i64)>>::new();
        let size_of = |slot: Slot| self.size(body.slots[slot].ty);
        let mut small = EntitySet::new();
        small.extend(body.slots.keys().filter(|&slot| size_of(slot) <= LARGEST_PROMOTED));
        for data in order.iter().map(|&block| &body.blocks[block]).filter(|_| !small.is_empty()) {
            let place = |derived: &SecondaryMap<_, _>, value| match *body.op(value) {
                Op::SlotAddress(slot) => small.contains(slot).then_some((slot, 0)),
                _ => derived[value],
            };
            for &instruction in &data.instructions {
                let places: Vec<Option<(Slot, i64)>> =
                    body.op(instruction).operands().map(|it| place(&derived, it)).collect();
                if places.iter().any(Option::is_some) || self.class(body.ty(instruction)) == Class::Memory {
                    derived[instruction] = self.survey(&mut survey, body, instruction, &places);
                }
            }
            let passed = data.terminator.uses().filter_map(|value| place(&derived, value));
            passed.for_each(|(slot, _)| survey.usages[slot].is_in_memory = true);
        }
        survey.copies.sort_unstable();
        survey.copies.dedup();
        survey.propagate();
        let slots = small.iter().map(|slot| (slot, survey.usages[slot].cells(size_of(slot)))).collect();
        let record = |&(load, slot): &(Value, Slot)| {
            let size = Some(self.size(body.ty(load))).filter(|&size| size <= LARGEST_PROMOTED)?;
            Some((load, survey.usages[slot].cells(size)?))
        };
        Promotable { slots, records: survey.records.iter().filter_map(record).collect() }
    }

    /// Notes what an instruction does with the `places` among its operands. Returns the place that it results in.
    fn survey(
        &self,
        survey: &mut Survey,
        body: &Body,
        instruction: Value,
        places: &[Option<(Slot, i64)>],
    ) -> Option<(Slot, i64)> {
        let is_plain = |access: Access| !access.is_volatile && !access.is_atomic && access.bit_field.is_none();
        let step = |element, index| Some(self.known_integer(body, index)?.wrapping_mul(self.size(element) as i64));
        let distance = match *body.op(instruction) {
            Op::Move(_) | Op::Convert(_) if self.types.is_pointer(body.ty(instruction)) => Some(0),
            Op::Member { record, field, .. } => Some(self.types.fields(record)[field as usize].offset() as i64),
            Op::Offset { element, index, .. } => step(element, index),
            Op::Element { array, index, .. } if let TypeKind::Array { element, .. } = *self.types.kind(array) => {
                step(element, index)
            }
            _ => None,
        };
        let is_record = |value| self.class(body.ty(value)) == Class::Memory;
        let touched = || places.iter().flatten().copied();
        match *body.op(instruction) {
            Op::Load { access, .. } if is_plain(access) && is_record(instruction) => {
                let own = Slot::new(body.slots.len() + survey.records.len());
                survey.records.push((instruction, own));
                survey.copy(touched().chain([(own, 0)]).collect(), self.size(body.ty(instruction)));
                return Some((own, 0));
            }
            Op::Store { value, access, .. } if is_plain(access) && is_record(value) => {
                survey.copy(touched().collect(), self.size(body.ty(value)));
                return None;
            }
            _ => {}
        }
        let accessed = match *body.op(instruction) {
            Op::Load { access, .. } if is_plain(access) => Some(body.ty(instruction)),
            Op::Store { value, access, .. } if is_plain(access) && places[1].is_none() => Some(body.ty(value)),
            _ => None,
        };

        if let (Some(distance), Some((slot, offset))) =
            (distance.filter(|it| it.unsigned_abs() <= LARGEST_PROMOTED), places[0])
        {
            return Some((slot, offset + distance));
        } else if let (Some(ty), Some((slot, offset))) = (accessed, places[0]) {
            match self.class(ty) {
                Class::Int { bits: 128, .. } => survey.usages[slot].is_in_memory = true,
                class => _ = survey.usages[slot].scalar(offset, machine_type(class)),
            }
        } else if let Some(Bulk { size, .. }) =
            self.bulk(body, instruction).filter(|bulk| bulk.size <= LARGEST_PROMOTED)
        {
            survey.copy(touched().collect(), size);
            // The library's functions return their first argument.
            return places.get(1).copied().flatten().filter(|_| matches!(body.op(instruction), Op::Call(_)));
        } else {
            touched().for_each(|(slot, _)| survey.usages[slot].is_in_memory = true);
        }
        None
    }
}
