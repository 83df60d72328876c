//! Keys: the known values that keep paths apart.

use std::collections::{BTreeMap, BTreeSet};

use pefacts_ir::{Block, Body, Diagnostic, FunctionId, Span, Value, Variable};

use super::Evaluator;
use super::frame::{Arrival, Frame};
use crate::datum::{Address, Datum};
use crate::memory::{Memory, ObjectId};
use crate::{Context, Keying};

/// Something whose value can be in a key. Dropping a variable from the key drops all of its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum KeyPart {
    Variable(FunctionId, Variable),
    Temporary(FunctionId, Value),
    Cell(ObjectId, u64),
}

/// Keys are ordered by value, which for a program counter is close to the order of the guest's own blocks.
pub type Key = Vec<(KeyPart, Datum)>;

/// Beyond this many, an object's key cells are data, not control.
const MOST_KEY_CELLS: usize = 64;

impl KeyPart {
    pub fn of(function: FunctionId, body: &Body, value: Value) -> KeyPart {
        match body.values[value].variable {
            Some(variable) => KeyPart::Variable(function, variable),
            None => KeyPart::Temporary(function, value),
        }
    }
}

impl Evaluator<'_> {
    /// The known ones among `values` that the plan keys on, or that are about to be tested.
    pub(super) fn value_key(&self, frame: &Frame, block: Block, values: &[Value], data: &[Datum]) -> Key {
        let parts = values.iter().zip(data).filter_map(|(&value, &datum)| {
            let is_key = match frame.plan.keys[value] {
                Keying::Never => false,
                Keying::InShortLoop | Keying::InLoop => {
                    frame.shape.loop_of[value].is_none_or(|it| frame.shape.nest.contains(it, block))
                }
                Keying::Always => true,
            };
            let is_key = is_key
                || frame.is_tested(value)
                    && (values.len() == 1 || frame.body.blocks[block].parameters.contains(&value));
            (is_key && self.can_be_key(datum)).then(|| (KeyPart::of(frame.function, frame.body, value), datum))
        });
        parts.filter(|&(part, _)| self.may_key_on(part)).collect()
    }

    /// The known key cells that are still live at the start of any of `blocks`.
    pub(super) fn cell_key(&self, context: Context, function: FunctionId, blocks: &[Block], memory: &Memory) -> Key {
        let parts = memory.key_cells.iter().filter_map(|(&(object, offset), &(ty, _))| {
            let datum = memory.objects.get(&object)?.cells.read(offset, self.types.size(ty)?, ty, self.types)?;
            let is_live = |&block| self.strategy.has_live_key(context, function, block, self.origin(object));
            let part = KeyPart::Cell(object, offset);
            let is_key = self.can_be_key(datum)
                && self.may_key_on(part)
                && (self.is_argument_cursor(datum)
                    || self.lessons.found_keys.contains(&part)
                    || blocks.iter().any(is_live));
            is_key.then_some((part, datum))
        });
        parts.collect()
    }

    /// The known members of a struct that is being returned, as cells of `holder`.
    pub(super) fn record_key(&self, holder: ObjectId, result: &[Datum]) -> Key {
        let &[Datum::Record(snapshot)] = result else { return Key::new() };
        let cells = self.snapshots[snapshot as usize].cells.iter();
        let parts = cells.filter_map(|(offset, cell)| Some((KeyPart::Cell(holder, *offset), cell.datum()?)));
        parts.filter(|&(part, datum)| self.can_be_key(datum) && self.may_key_on(part)).collect()
    }

    pub(super) fn key_at(&self, frame: &Frame, block: Block, arrival: &Arrival) -> Key {
        let mut key = self.value_key(frame, block, &frame.shape.carried[block], &arrival.values);
        key.extend(self.cell_key(frame.context, frame.function, &[block], &arrival.memory));
        key
    }

    /// The key of a call on the current path, at the start of the callee.
    pub(super) fn entry_key(&mut self, context: Context, function: FunctionId, arguments: &[Datum]) -> Key {
        let (plan, body) = (self.plan(context, function), self.body(function));
        let keyed = body
            .parameters()
            .iter()
            .zip(arguments)
            .filter(|&(&parameter, datum)| plan.is_key(parameter) && self.can_be_key(*datum));
        let mut key: Key = keyed.map(|(&parameter, &datum)| (KeyPart::of(function, body, parameter), datum)).collect();
        key.extend(self.cell_key(context, function, &[Block::ENTRY], &self.memory));
        key
    }

    /// A pointer that has left its object is on a path that never runs, and would go on for ever there.
    fn can_be_key(&self, datum: Datum) -> bool {
        datum.is_known() && datum.address().is_none_or(|it| self.objects[it.object].holds(it.offset, 0))
    }

    pub(super) fn may_key_on(&self, part: KeyPart) -> bool {
        !self.is_exhausted() && !self.is_keyless && !self.lessons.dropped_keys.contains(&part)
    }

    pub(super) fn store_keying(&self, frame: &Frame, store: Value, pointer: Datum) -> Keying {
        let is_found = |it: Address| self.lessons.found_keys.contains(&KeyPart::Cell(it.object, it.offset as u64));
        if pointer.address().is_some_and(is_found) { Keying::Always } else { frame.plan.keys[store] }
    }

    pub(super) fn make_key_cell(&mut self, object: ObjectId, offset: u64, ty: pefacts_ir::TypeId, keying: Keying) {
        let cells = &mut self.memory.key_cells;
        if cells.get(&(object, offset)).map_or(cells.len() < MOST_KEY_CELLS, |&held| held != (ty, keying)) {
            cells.insert((object, offset), (ty, keying));
        }
    }

    /// The parts of the key at a loop's header that are keyed in this way.
    pub(super) fn parts_keyed(&self, how: Keying, frame: &Frame, header: Block, memory: &Memory) -> Vec<KeyPart> {
        let values = frame.body.blocks[header].parameters.iter().filter(|&&value| frame.plan.keys[value] == how);
        let cells = memory.key_cells.iter().filter(|(_, (_, keying))| *keying == how);
        let cells = cells.map(|(&(object, offset), _)| KeyPart::Cell(object, offset));
        values.map(|&value| KeyPart::of(frame.function, frame.body, value)).chain(cells).collect()
    }

    pub(super) fn group_at_block(&mut self, frame: &Frame, block: Block, arrivals: Vec<Arrival>) -> Vec<Vec<Arrival>> {
        let span = frame.body.blocks[block].span;
        self.group(arrivals, span, |evaluator, arrival| evaluator.key_at(frame, block, arrival))
    }

    /// Sorts paths by key, after dropping from the key whatever makes too many of them.
    pub(super) fn group(
        &mut self,
        arrivals: Vec<Arrival>,
        span: Span,
        key: impl Fn(&Self, &Arrival) -> Key,
    ) -> Vec<Vec<Arrival>> {
        if arrivals.len() == 1 {
            return vec![arrivals];
        }
        loop {
            let keys: Vec<Key> = arrivals.iter().map(|arrival| key(self, arrival)).collect();
            let distinct: BTreeSet<&Key> = keys.iter().collect();
            if distinct.len() > self.strategy.most_paths() {
                let (count, names) = (distinct.len(), self.drop_most_varied(distinct));
                let message = format!("{count} paths meet here with different values of {names}; they are merged");
                self.lessons.note(Diagnostic::note(message).at(span));
                continue;
            }
            let mut groups: BTreeMap<Key, Vec<Arrival>> = BTreeMap::new();
            for (key, arrival) in keys.into_iter().zip(arrivals) {
                groups.entry(key).or_default().push(arrival);
            }
            return groups.into_values().collect();
        }
    }

    /// Drops for good the parts that take the most values among `keys`, and names them.
    pub(super) fn drop_most_varied<'k>(&mut self, keys: impl IntoIterator<Item = &'k Key>) -> String {
        let dropped = most_varied(&varieties(keys));
        self.lessons.dropped_keys.extend(&dropped);
        self.describe_parts(dropped)
    }

    pub(super) fn describe_parts(&self, parts: impl IntoIterator<Item = KeyPart>) -> String {
        const MOST_NAMES: usize = 4;
        let name = |part| match part {
            KeyPart::Variable(function, variable) => Some(self.body(function).variables[variable].name.to_string()),
            KeyPart::Cell(object, offset) => Some(self.cell_name(object, offset)),
            KeyPart::Temporary(..) => None,
        };
        let names: BTreeSet<String> = parts.into_iter().filter_map(name).map(|name| format!("`{name}`")).collect();
        let names: Vec<String> = names.into_iter().take(MOST_NAMES).collect();
        if names.is_empty() { "an intermediate result".to_owned() } else { names.join(", ") }
    }
}

/// How many values each part takes among `keys`. To be unknown is a value too.
pub fn varieties<'k>(keys: impl IntoIterator<Item = &'k Key>) -> BTreeMap<KeyPart, usize> {
    let mut seen: BTreeMap<KeyPart, (BTreeSet<Datum>, usize)> = BTreeMap::new();
    let mut key_count = 0;
    for key in keys {
        key_count += 1;
        for &(part, datum) in key {
            let (values, uses) = seen.entry(part).or_default();
            values.insert(datum);
            *uses += 1;
        }
    }
    seen.into_iter().map(|(part, (values, uses))| (part, values.len() + usize::from(uses < key_count))).collect()
}

pub fn most_varied(varieties: &BTreeMap<KeyPart, usize>) -> Vec<KeyPart> {
    let most = varieties.values().copied().max().unwrap_or(0);
    varieties.iter().filter(|&(_, variety)| variety * 4 > most * 3).map(|(&part, _)| part).collect()
}
