//! The C variables of a function. Values share one where their lifetimes and their names allow.

use cranelift_entity::{EntityRef, EntitySet, PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;

use super::liveness::{Lifetime, Liveness};
use super::tree::{Form, Trees};
use crate::c::speller::Speller;
use crate::c::typing::{is_compatible, writable};
use crate::flow::reverse_postorder;
use crate::{Block, Name, Op, Signature, Slot, TypeId, Value, Variable};

/// How many of the first and of the latest variables of its name a value tries before it gets a new one.
const TRIES: usize = 4;

crate::entity!(pub Local, "local");

#[derive(Clone, Debug)]
pub struct LocalData {
    /// Empty for a temporary, until names are given.
    pub name: Name,
    pub ty: TypeId,
    pub align: Option<u64>,
    pub lifetime: Lifetime,
    pub is_parameter: bool,
    /// Its address may outlast any block.
    pub is_slot: bool,
    /// Some path reads or copies it before any assignment.
    pub needs_zero: bool,
    /// A slot that is only ever stored to.
    pub is_never_read: bool,
    /// A `restrict` parameter may hold no other variable's values.
    owner: Option<Variable>,
    merged_into: Option<Local>,
}

impl LocalData {
    pub fn new(name: Name, ty: TypeId) -> LocalData {
        LocalData {
            name,
            ty,
            align: None,
            lifetime: Lifetime::default(),
            is_parameter: false,
            is_slot: false,
            needs_zero: false,
            is_never_read: false,
            owner: None,
            merged_into: None,
        }
    }
}

#[derive(Default)]
pub struct Locals {
    pub all: PrimaryMap<Local, LocalData>,
    pub of_value: SecondaryMap<Value, Option<Local>>,
    pub of_slot: SecondaryMap<Slot, Option<Local>>,
    pub parameters: Vec<Local>,
    /// The stores that only put a parameter into the slot that it is declared as.
    pub implied_stores: EntitySet<Value>,
    /// The slot that lists the pending cleanups.
    pub cleanup_list: Option<Local>,
    /// Each block's first and last point in the lifetimes.
    pub extents: SecondaryMap<Block, (u32, u32)>,
    /// The buffer and the capacity of each variable-length array that is made again and again.
    pub buffers: FxHashMap<Value, (Local, Local)>,
}

impl Locals {
    pub fn new(speller: &Speller, trees: &Trees, signature: &Signature) -> Locals {
        let order = reverse_postorder(&trees.body);
        let Liveness { extents, lifetimes } = Liveness::new(trees, &order);
        let mut locals = Locals { extents, ..Locals::default() };
        let values: Vec<Value> = lifetimes.iter().map(|it| it.0).collect();
        for (value, lifetime) in lifetimes {
            locals.of_value[value] =
                Some(locals.all.push(LocalData { lifetime, ..declaration(trees, signature, value) }));
        }
        // After a second return a variable has its latest value, which must be the only one that it ever had.
        let is_shared = !calls_twice_returning(trees);
        if is_shared {
            locals.coalesce(trees, &order, &values);
        }
        for &value in &values {
            locals.of_value[value] = locals.of_value[value].map(|it| locals.find(it));
        }
        locals.parameters = trees.body.parameters().iter().filter_map(|&it| locals.of_value[it]).collect();
        locals.add_slots(trees);
        locals.give_names(speller);
        locals
    }

    pub fn add_temporary(&mut self, speller: &Speller, ty: TypeId) -> Local {
        self.all.push(LocalData::new(speller.names.borrow_mut().numbered("t", 1), ty))
    }

    fn find(&mut self, local: Local) -> Local {
        let root = std::iter::successors(Some(local), |&it| self.all[it].merged_into).last().unwrap_or(local);
        let mut step = local;
        while step != root {
            step = self.all[step].merged_into.replace(root).unwrap_or(root);
        }
        root
    }

    /// Gives `from` the variable of `into`, unless both are in use at some point.
    fn merge(&mut self, into: Local, from: Local) -> bool {
        if self.all[into].lifetime.overlaps(&self.all[from].lifetime) {
            return false;
        }
        let lifetime = std::mem::take(&mut self.all[from].lifetime);
        self.all[into].lifetime.absorb(lifetime);
        self.all[into].is_parameter |= self.all[from].is_parameter;
        self.all[from].merged_into = Some(into);
        true
    }

    fn key(&self, local: Local) -> (Name, TypeId, Option<Variable>) {
        let data = &self.all[local];
        (data.name.clone(), data.ty, data.owner)
    }

    fn coalesce(&mut self, trees: &Trees, order: &[Block], values: &[Value]) {
        let (body, types) = (&trees.body, trees.types);
        let edges = order.iter().rev().flat_map(|&block| body.blocks[block].terminator.edges());
        let copies = edges.flat_map(|edge| body.blocks[edge.target].parameters.iter().zip(&edge.arguments));
        let steps =
            values.iter().filter(|&&it| !trees.is_anonymous(it)).filter_map(|&it| Some((trees.operation(it)?.1, it)));
        let pairs: Vec<(Value, Value)> = copies.map(|(&to, &from)| (to, from)).chain(steps).collect();
        for takes_temporaries in [false, true] {
            for &(into, from) in &pairs {
                let (Some(into), Some(from)) = (self.of_value[into], self.of_value[from]) else { continue };
                let (into, from) = (self.find(into), self.find(from));
                let (kept, lost) = (&self.all[into], &self.all[from]);
                let fits = if lost.name.is_empty() {
                    let is_alike = types.canonical(kept.ty) == types.canonical(lost.ty)
                        || types.is_pointer(kept.ty) && types.is_pointer(lost.ty);
                    takes_temporaries && is_alike && !lost.is_parameter
                } else {
                    self.key(into) == self.key(from)
                };
                if into != from && fits {
                    self.merge(into, from);
                }
            }
        }
        let mut namesakes = FxHashMap::<_, Vec<Local>>::default();
        for local in self.all.keys() {
            if self.all[local].merged_into.is_none() && !self.all[local].name.is_empty() {
                let others = namesakes.entry(self.key(local)).or_default();
                let latest = others.iter().skip(TRIES).rev().take(TRIES);
                if !others.iter().take(TRIES).chain(latest).any(|&other| self.merge(other, local)) {
                    others.push(local);
                }
            }
        }
    }

    fn add_slots(&mut self, trees: &Trees) {
        let (body, types) = (&trees.body, trees.types);
        let (read, mentioned) = slot_uses(trees);
        for &store in &body.blocks[Block::ENTRY].instructions {
            if let Op::Store { address, value, .. } = *body.op(store)
                && trees.forms[store].is_none()
                && let Op::SlotAddress(slot) = *body.op(address)
                && let Some(index) = body.slots[slot].variable.map(Variable::index)
                && body.parameters().get(index) == Some(&value)
                && trees.uses[value] == 1
                && body.slots[slot].align.is_none()
                && is_compatible(types, body.slots[slot].ty, self.all[self.parameters[index]].ty)
                && !types.qualifiers(body.slots[slot].ty).is_atomic
            {
                let ty = writable(types, body.slots[slot].ty);
                let own = LocalData {
                    is_parameter: true,
                    ..LocalData::new(self.all[self.parameters[index]].name.clone(), ty)
                };
                self.all[self.parameters[index]].is_parameter = false;
                self.parameters[index] = self.all.push(own);
                self.of_slot[slot] = Some(self.parameters[index]);
                self.implied_stores.insert(store);
            }
        }
        for (slot, data) in body.slots.iter() {
            if mentioned.contains(slot) && self.of_slot[slot].is_none() {
                let name = data.variable.map_or(Name::default(), |it| body.variables[it].name.clone());
                let local = LocalData::new(name, writable(types, data.ty));
                let local =
                    LocalData { align: data.align, is_slot: true, is_never_read: !read.contains(slot), ..local };
                let local = self.all.push(local);
                self.of_slot[slot] = Some(local);
                if data.lists_cleanups {
                    (self.all[local].name, self.cleanup_list) = ("pending_cleanups".into(), Some(local));
                }
            }
        }
    }

    /// Parameters choose first, and temporaries last.
    fn give_names(&mut self, speller: &Speller) {
        let mut names = speller.names.borrow_mut();
        let mut order: Vec<&mut LocalData> = self.all.values_mut().filter(|it| it.merged_into.is_none()).collect();
        order.sort_by_key(|it| (it.name.is_empty(), !it.is_parameter, !it.is_slot));
        for local in order {
            local.name = if local.name.is_empty() { names.numbered("t", 1) } else { names.claim(&local.name, "t") };
        }
    }
}

/// A value is declared as its variable is, if that can hold it.
fn declaration(trees: &Trees, signature: &Signature, value: Value) -> LocalData {
    let (body, types) = (&trees.body, trees.types);
    let position =
        (*body.op(value) == Op::Parameter).then(|| body.parameters().iter().position(|&it| it == value)).flatten();
    let variable =
        body.values[value].variable.or(position.map(Variable::new)).filter(|&it| body.variables.is_valid(it));
    let own = position.map_or(body.ty(value), |index| signature.parameters[index]);
    let Some(variable) = variable else {
        return LocalData {
            is_parameter: position.is_some(),
            ..LocalData::new(Name::default(), types.unqualified(own))
        };
    };
    let declared = body.variables[variable].ty;
    let fits = match position {
        Some(_) => is_compatible(types, declared, own),
        None => {
            types.canonical(declared) == types.canonical(own) || types.is_pointer(declared) && types.is_pointer(own)
        }
    };
    let is_restricted = fits && variable.index() < body.parameters().len() && types.qualifiers(declared).is_restrict;
    let ty = types.unqualified(if fits { declared } else { own });
    let ty = types.qualified(ty, crate::Qualifiers { is_restrict: is_restricted, ..crate::Qualifiers::NONE });
    let local = LocalData::new(body.variables[variable].name.clone(), ty);
    LocalData { is_parameter: position.is_some(), owner: is_restricted.then_some(variable), ..local }
}

fn calls_twice_returning(trees: &Trees) -> bool {
    let returns_twice = |op: &Op| matches!(*op, Op::FunctionAddress(id) if trees.program.functions.get(id).is_some_and(|it| it.traits.returns_twice));
    trees.body.values.values().any(|it| returns_twice(&it.op))
}

/// The slots whose address goes anywhere but to a store, and all that are mentioned.
fn slot_uses(trees: &Trees) -> (EntitySet<Slot>, EntitySet<Slot>) {
    let (mut read, mut mentioned) = (EntitySet::new(), EntitySet::new());
    let mut pending: Vec<(Value, bool)> = Vec::new();
    for block in trees.body.blocks.values() {
        pending.extend(block.instructions.iter().map(|&it| (it, false)));
        pending.extend(block.terminator.uses().filter(|&it| trees.is_inline(it)).map(|it| (it, false)));
    }
    while let Some((value, is_target)) = pending.pop() {
        let first_is_target = match (trees.forms[value], trees.body.op(value)) {
            (None, &Op::SlotAddress(slot)) => {
                mentioned.insert(slot);
                read.extend((!is_target).then_some(slot));
                false
            }
            (Some(Form::Update(_)), _) | (None, Op::Store { .. } | Op::Copy { .. }) => true,
            (None, Op::Member { .. } | Op::Element { .. } | Op::Offset { .. } | Op::Convert(_) | Op::Move(_)) => {
                is_target
            }
            _ => false,
        };
        let operands = trees.operands(value).into_iter().enumerate().filter(|&(_, it)| trees.is_inline(it));
        pending.extend(operands.map(|(index, it)| (it, index == 0 && first_is_target)));
    }
    (read, mentioned)
}
