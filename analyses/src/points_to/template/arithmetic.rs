//! The constraints of casts and arithmetic.
//!
//! Any number may carry an address or a piece of one, so integers, bytes and floats are followed as pointers are.

use pefacts_facts::{Distance, Op, Step, TypeKind, TypeRow, ValueId};

use super::function::Translator;
use super::{Disguise, Source};

impl Translator<'_> {
    fn pointee(&self, value: ValueId) -> Option<&TypeRow> {
        let (facts, ty) = (self.lookup.facts, self.lookup.facts.type_of(value));
        ty.inner.filter(|_| ty.kind == TypeKind::Pointer).map(|pointee| &facts[pointee])
    }

    pub fn convert(&mut self, value: ValueId) -> Option<Source> {
        let (facts, operand) = (self.lookup.facts, self.lookup.operand(value, 0));
        let source = self.source(operand);
        match [operand, value].map(|value| facts.type_of(value).kind) {
            [_, TypeKind::Bool] => None,
            [TypeKind::Pointer, TypeKind::Pointer] => {
                let next = self
                    .element_size_before_cast(value)
                    .map(|size| Step::Offset { stride: 1, by: Distance::Exactly(size) });
                let next = source.zip(next).map(|(source, next)| self.builder.step(source, next));
                self.builder.union(source.into_iter().chain(next))
            }
            [TypeKind::Pointer, _] => source.inspect(|source| self.builder.disguise(Disguise::Reveal(source.node))),
            // `(void *)(intptr_t)count` only carries a number.
            [_, TypeKind::Pointer]
                if self.is_wide(self.lookup.uncast(operand)) && facts[operand].op != Op::Constant =>
            {
                let to = self.builder.new_node();
                source.into_iter().for_each(|source| self.builder.flow(to, source));
                self.builder.disguise(Disguise::Conjure(to));
                Some(to.into())
            }
            _ => source,
        }
    }

    /// `(struct trailer *)&items[count]` may mean what lies after the array.
    fn element_size_before_cast(&self, cast: ValueId) -> Option<i32> {
        let operand = self.lookup.operand(cast, 0);
        let is_first =
            matches!(Step::of(self.lookup, operand)?, Step::Member(_) | Step::Element { index: Some(_), .. });
        let (from, to) = (self.pointee(operand)?, self.pointee(cast)?);
        let is_recast = !is_first && from.id != to.id && to.kind != TypeKind::Void;
        from.size?.try_into().ok().filter(|&size| is_recast && size > 1)
    }

    /// `(uintptr_t)pointer - offsetof(...)`.
    pub fn constant_step(&self, sum: ValueId) -> Option<Step> {
        let (lookup, facts) = (self.lookup, self.lookup.facts);
        let left = Some(lookup.operand(sum, 0)).filter(|&left| facts[left].op == Op::Convert && self.is_wide(left))?;
        let bytes = i32::try_from(lookup.constants.get(lookup.operand(sum, 1))?.number).ok()?;
        let bytes = if facts[sum].op == Op::Add { bytes } else { bytes.checked_neg()? };
        let is_address = facts.type_of(lookup.operand(left, 0)).kind == TypeKind::Pointer;
        is_address.then_some(Step::Offset { stride: 1, by: Distance::Exactly(bytes) })
    }

    pub fn pointer_arithmetic(&mut self, value: ValueId) -> Option<Source> {
        let step = Step::of(self.lookup, value)?;
        let moved = self.operand(value, 0).map(|base| self.builder.step(base, step));
        let Some(indexing) = self.lookup.indexings.get(value) else { return moved };
        let Some(index) = self.operand(value, 1) else { return moved };
        // `(char *)0 + number`.
        let Some(moved) = moved else { return Some(self.builder.step(index, Step::Anywhere)) };
        let (facts, count) = (self.lookup.facts, self.lookup.operand(value, 1));
        let (counts_bytes, is_wide) = (indexing.stride == 1, self.is_wide(count));
        let may_be_distance =
            if facts[value].op == Op::Offset { counts_bytes || is_wide } else { counts_bytes && is_wide };
        if !may_be_distance && facts[count].op != Op::Difference {
            return Some(moved);
        }
        let to = self.builder.new_node();
        self.builder.flow(to, moved);
        self.builder.disguise(Disguise::Displace { to, index: index.node, stride: indexing.stride });
        Some(to.into())
    }

    /// `mixed` is what a difference of integers carries anyway.
    pub fn difference(&mut self, value: ValueId, mixed: Option<Source>) -> Option<Source> {
        let Some(left) = self.operand(value, 0) else { return mixed };
        // `pointer - (char *)0`.
        let Some(right) = self.operand(value, 1) else { return Some(self.builder.step(left, Step::Anywhere)) };
        let to = self.builder.new_node();
        mixed.into_iter().for_each(|mixed| self.builder.flow(to, mixed));
        let stride = self.lookup.indexings.get(value).map_or(1, |indexing| indexing.stride);
        // `(char *)target - (char *)link`.
        let start = self.pointee(self.lookup.uncast(self.lookup.operand(value, 1)));
        let is_link = stride == 1 && start.is_some_and(|start| start.size > Some(1));
        self.builder.disguise(Disguise::Difference { to, left: left.node, right: right.node, stride, is_link });
        Some(to.into())
    }

    /// Anywhere in the objects of any operand.
    pub fn mix(&mut self, value: ValueId) -> Option<Source> {
        let is_shift = matches!(self.lookup.facts[value].op, Op::ShiftLeft | Op::ShiftRight);
        let operands = self.lookup.operands_of(value).take(if is_shift { 1 } else { usize::MAX });
        let mut nodes: Vec<_> = operands.filter_map(|operand| Some(self.source(operand)?.node)).collect();
        nodes.dedup();
        let mixed = self.builder.union(nodes.into_iter().map(Source::from))?;
        Some(self.builder.step(mixed, Step::Anywhere))
    }

    /// `digits[byte & 15]` spells its index, and so a piece of any address that this is a piece of.
    pub fn table_key(&mut self, load: ValueId) -> Option<Source> {
        let (lookup, facts) = (self.lookup, self.lookup.facts);
        let address = lookup.operand(load, 0);
        let path = lookup.derivation(address, |op| matches!(op, Op::Element | Op::Offset | Op::Move | Op::Convert));
        let is_table = lookup.global_addresses.get(path.last()?).is_some_and(|it| facts[it.global].is_read_only);
        lookup.indexings.get(address).filter(|_| is_table && !self.is_wide(load))?;
        let key = self.operand(address, 1)?;
        Some(self.builder.step(key, Step::Anywhere))
    }
}
