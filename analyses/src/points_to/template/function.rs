//! The constraints of a function's body.

use pefacts_facts::{FunctionId, GlobalKind, Lookup, Op, OpaqueEffect, Step, Terminator, TypeKind, ValueId};

use super::{Argument, Builder, Call, Callee, Mode, Referent, Source, Template, Timing, is_fixed_address, saturated};
use crate::points_to::is_alias_check;

pub(super) struct Translator<'a> {
    pub lookup: &'a Lookup<'a>,
    function: FunctionId,
    pub builder: Builder,
    /// By a value's index in the function. None if it holds no address.
    sources: Vec<Option<Source>>,
}

pub fn of_function(lookup: &Lookup, function: FunctionId) -> Template {
    let facts = lookup.facts;
    let sources = vec![None; facts.values_of(function).len()];
    let mut translator = Translator { lookup, function, builder: Builder::new(facts.pointer_size()), sources };
    for value in facts.values_of(function).filter(|&value| facts[value].op <= Op::Parameter) {
        translator.define(value);
    }
    for block in lookup.ordered_blocks(function) {
        lookup.instructions(block).iter().for_each(|&value| translator.define(value));
        let merges = lookup.edge_arguments.of(block).iter().map(|row| (translator.source(row.parameter), row.argument));
        let returned = facts[block].operand.filter(|_| facts[block].terminator == Terminator::Return);
        let result = Some(translator.builder.template.result.into());
        for (to, from) in merges.chain(returned.map(|value| (result, value))).collect::<Vec<_>>() {
            if let (Some(to), Some(from)) = (to, translator.source(from)) {
                translator.builder.flow(to.node, from);
            }
        }
    }
    let parameters = lookup.parameters(function).iter().filter_map(|&parameter| translator.source(parameter));
    translator.builder.template.parameters = parameters.map(|source| source.node).collect();
    translator.builder.finish()
}

impl Translator<'_> {
    fn index(&self, value: ValueId) -> usize {
        (value.as_u32() - self.lookup.facts[self.function].first_value) as usize
    }

    pub fn source(&self, value: ValueId) -> Option<Source> {
        self.sources[self.index(value)]
    }

    pub fn operand(&self, value: ValueId, position: usize) -> Option<Source> {
        self.source(self.lookup.operand(value, position))
    }

    pub fn is_wide(&self, value: ValueId) -> bool {
        self.lookup.facts.type_of(value).size >= Some(self.builder.word_size.into())
    }

    fn is_record(&self, value: ValueId) -> bool {
        is_aggregate(self.lookup.facts.type_of(value).kind)
    }

    fn define(&mut self, value: ValueId) {
        let (index, source) = (self.index(value), self.translate(value));
        self.sources[index] = source;
        if let Some(source) = source.filter(|_| self.is_wide(value) && !self.is_record(value)) {
            self.builder.template.values.push((value, source));
        }
    }

    fn translate(&mut self, value: ValueId) -> Option<Source> {
        let facts = self.lookup.facts;
        match facts[value].op {
            Op::Constant | Op::SlotAddress | Op::GlobalAddress | Op::FunctionAddress | Op::StackAllocate => {
                self.referent(value).map(|referent| self.builder.address(referent))
            }
            Op::LabelAddress => Some(self.builder.address(Referent::Strings)),
            Op::Parameter => Some(self.builder.new_node().into()),
            Op::Move => self.operand(value, 0),
            Op::Convert => self.convert(value),
            Op::Member | Op::Element | Op::Offset => self.pointer_arithmetic(value),
            Op::Difference => self.difference(value, None),
            Op::Add | Op::Subtract if let Some(step) = self.constant_step(value) => {
                self.operand(value, 0).map(|address| self.builder.step(address, step))
            }
            Op::Subtract if self.is_wide(value) => {
                let mixed = self.mix(value);
                self.difference(value, mixed)
            }
            Op::Negate | Op::Complement | Op::Add | Op::Subtract | Op::Multiply | Op::Divide | Op::Remainder => {
                self.mix(value)
            }
            Op::And | Op::Or | Op::Xor | Op::ShiftLeft | Op::ShiftRight => self.mix(value),
            Op::Load | Op::Store | Op::Copy | Op::Clear => self.access(value),
            Op::VaStart | Op::VaArg | Op::VaCopy | Op::VaEnd => self.variadic(value),
            Op::Call => self.call(value),
            Op::Opaque => self.opaque(value),
            _ => None,
        }
    }

    fn referent(&self, value: ValueId) -> Option<Referent> {
        let (lookup, facts) = (self.lookup, self.lookup.facts);
        Some(match facts[value].op {
            Op::SlotAddress => Referent::Slot(lookup.slot_addresses.get(value)?.slot),
            Op::FunctionAddress => Referent::Function(lookup.function_addresses.get(value)?.function),
            Op::StackAllocate => Referent::Stack(value),
            Op::GlobalAddress => match &facts[lookup.global_addresses.get(value)?.global] {
                global if global.kind == GlobalKind::StringLiteral => Referent::Strings,
                global => Referent::Global(global.id),
            },
            _ if facts.type_of(value).kind != TypeKind::Pointer => return None,
            _ => is_fixed_address(lookup.constants.get(value)?.number).then_some(Referent::World)?,
        })
    }

    fn access(&mut self, value: ValueId) -> Option<Source> {
        let (lookup, facts) = (self.lookup, self.lookup.facts);
        let (op, access) = (facts[value].op, lookup.accesses.get(value)?);
        let bit_field = lookup.members.get(value).map_or(0, |member| saturated(facts[member.field].offset));
        let address = self.operand(value, 0).map(|address| self.builder.step(address, Step::Member(bit_field)));
        let other = matches!(op, Op::Store | Op::Copy).then(|| self.operand(value, 1)).flatten();
        if let Some(from) = other.filter(|_| op == Op::Copy) {
            self.builder.touch(value, Mode::Read, from);
        }
        let (address, size, ty) = (address?, saturated(access.size), &facts[access.ty]);
        self.builder.touch(value, if op == Op::Load { Mode::Read } else { Mode::Write }, address);
        match op {
            Op::Load if is_aggregate(ty.kind) => return Some(address),
            Op::Load => {
                let loaded = self.builder.load(address, size, Some(ty.id));
                let key = self.table_key(value);
                return self.builder.union([loaded].into_iter().chain(key));
            }
            Op::Store if self.is_bit_field_of_union(value) => {
                let old = self.builder.load(address, size, None);
                let bits = self.builder.union([old].into_iter().chain(other))?;
                let bits = self.builder.step(bits, Step::Anywhere);
                self.builder.store(address, size, bits, Some(ty.id));
            }
            Op::Store if !is_aggregate(ty.kind) => self.builder.store(address, size, other?, Some(ty.id)),
            _ => {
                let element_size = ty.inner.and_then(|element| facts[element].size).map_or(0, saturated);
                self.builder.copy(address, other?, Some(size), element_size);
            }
        }
        None
    }

    /// Such a store may replace some bits of an address, and so move it.
    fn is_bit_field_of_union(&self, store: ValueId) -> bool {
        let (lookup, facts) = (self.lookup, self.lookup.facts);
        let is_of_union =
            |value| lookup.members.get(value).is_some_and(|it| facts[facts[it.field].record].kind == TypeKind::Union);
        let path = lookup.derivation(lookup.operand(store, 0), |op| op == Op::Member);
        lookup.members.get(store).is_some()
            && path.filter(|&it| facts[it].op == Op::Member).chain([store]).any(is_of_union)
    }

    /// A list holds, in its first word, the address of an object whose one word holds all the further arguments.
    fn variadic(&mut self, value: ValueId) -> Option<Source> {
        let (list, word) = (self.operand(value, 0)?, self.builder.word_size);
        self.builder.touch(value, Mode::Write, list);
        match self.lookup.facts[value].op {
            Op::VaStart => {
                let arguments = self.builder.address(Referent::Varargs(self.function));
                if self.builder.template.further_parameters.is_none() {
                    let further = self.builder.new_node();
                    self.builder.store(arguments, word, further.into(), None);
                    self.builder.template.further_parameters = Some(further);
                }
                self.builder.store(list, word, arguments, None);
            }
            Op::VaCopy => {
                let old = self.operand(value, 1)?;
                self.builder.touch(value, Mode::Read, old);
                self.builder.copy(list, old, Some(word), word);
            }
            Op::VaArg => {
                let arguments = self.builder.load(list, word, None);
                self.builder.touch(value, Mode::Read, list);
                self.builder.touch(value, Mode::Read, arguments);
                // A record was passed as its address, which is also what stands for its value.
                return Some(self.builder.load(arguments, word, None));
            }
            _ => {}
        }
        None
    }

    fn call(&mut self, site: ValueId) -> Option<Source> {
        let row = self.lookup.call_sites.get(site)?;
        let callee = match row.callee {
            Some(callee) if is_alias_check(&self.lookup.facts[callee].name) => return None,
            Some(callee) => Callee::Direct(callee),
            None => Callee::Indirect(self.operand(site, 0)?.node, Some(row.signature)),
        };
        self.add_call(site, callee, 1)
    }

    fn add_call(&mut self, site: ValueId, callee: Callee, first_argument: usize) -> Option<Source> {
        let operands = self.lookup.operands_of(site).skip(first_argument);
        let argument =
            |value| Argument { node: self.source(value).map(|source| self.builder.node(source)), value: Some(value) };
        let arguments = operands.map(argument).collect();
        let result = (self.lookup.facts.type_of(site).kind != TypeKind::Void).then(|| self.builder.new_node());
        self.builder.template.calls.push(Call { site, callee, timing: Timing::Own, arguments, result });
        result.map(Source::from)
    }

    fn opaque(&mut self, value: ValueId) -> Option<Source> {
        let opaque = self.lookup.opaques.get(value)?;
        let has_record = self.is_record(value) || self.lookup.operands_of(value).any(|operand| self.is_record(operand));
        if opaque.effect == OpaqueEffect::Unknown || has_record {
            return self.add_call(value, Callee::Unknown, 0);
        } else if opaque.effect == OpaqueEffect::None {
            return self.mix(value);
        }
        let atomic = AtomicBuiltin::named_in(&opaque.text);
        let (all, word) = (self.builder.new_node(), self.builder.word_size);
        let moved = self
            .builder
            .step(all.into(), if atomic.is_some_and(|it| !it.computes) { Step::Member(0) } else { Step::Anywhere });
        for (position, operand) in self.lookup.operands_of(value).enumerate() {
            let Some(source) = self.source(operand) else { continue };
            let ty = self.lookup.facts.type_of(operand);
            let pointee_size = ty.inner.and_then(|pointee| self.lookup.facts[pointee].size).map(saturated);
            let (address, size) = match atomic {
                Some(atomic) if position < atomic.address_count => (Some(source), pointee_size.unwrap_or(2 * word)),
                Some(_) => (None, 0),
                None => (Some(self.builder.step(source, Step::Anywhere)), 1),
            };
            if address.is_none() || atomic.is_none() {
                self.builder.flow(all, source);
            }
            if let Some(address) = address {
                let loaded = self.builder.load(address, size, None);
                self.builder.flow(all, loaded);
                self.builder.store(address, size, moved, None);
                [Mode::Read, Mode::Write].into_iter().for_each(|mode| self.builder.touch(value, mode, address));
            }
        }
        Some(moved)
    }
}

/// An operation of the `__atomic`, `__c11_atomic` or `__sync` families.
#[derive(Clone, Copy)]
struct AtomicBuiltin {
    /// How many of the first operands are addresses that it goes through. The others are values.
    address_count: usize,
    /// Whether it does arithmetic.
    computes: bool,
}

impl AtomicBuiltin {
    fn named_in(text: &str) -> Option<AtomicBuiltin> {
        let (name, operands) = text.split_once('(')?;
        let is_in_order =
            operands.split('$').skip(1).zip(b'0'..).all(|(rest, digit)| rest.as_bytes().first() == Some(&digit));
        let is_atomic = ["__atomic_", "__c11_atomic_", "__sync_"].iter().any(|family| name.starts_with(family));
        let address_count = match name {
            "__atomic_load" | "__atomic_store" | "__atomic_exchange" | "__atomic_compare_exchange" => 3,
            _ if name.contains("compare_exchange") => 2,
            _ => 1,
        };
        (is_atomic && is_in_order).then_some(AtomicBuiltin { address_count, computes: name.contains("fetch") })
    }
}

pub fn is_aggregate(kind: TypeKind) -> bool {
    matches!(kind, TypeKind::Struct | TypeKind::Union | TypeKind::Array | TypeKind::VaList)
}
