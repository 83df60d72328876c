//! Merging paths: what they agree on stays known, and the rest becomes a block parameter or is left to memory.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;

use imbl::ordmap::DiffItem;
use pefacts_ir::{Block, Body, FunctionId, TypeId};
use rangemap::RangeSet;

use super::Evaluator;
use super::frame::{Arrival, Frame, Shape};
use super::key::KeyPart;
use crate::datum::{Datum, Extent};
use crate::memory::{Cell, Cells, Content, EVERYTHING, Memory, ObjectId};

/// An object in which paths disagree on more cells than this is cheaper in memory.
const MOST_CELL_PARAMETERS: usize = 64;

/// What the values of the merged paths are in the source.
pub enum Carried<'a> {
    Block { function: FunctionId, body: &'a Body, shape: Rc<Shape>, block: Block },
    Result(TypeId),
}

impl<'a> Carried<'a> {
    pub fn at(frame: &Frame<'a>, block: Block) -> Carried<'a> {
        Carried::Block { function: frame.function, body: frame.body, shape: frame.shape.clone(), block }
    }
}

/// What is still known of a block parameter.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Blur {
    /// Only undefined values reach it so far.
    Unset,
    Within(ObjectId, Extent),
    Any,
}

impl Blur {
    fn or(self, datum: Datum) -> Blur {
        match (self, datum.provenance()) {
            _ if datum == Datum::Undefined => self,
            (Blur::Unset, Some((object, extent))) => Blur::Within(object, extent),
            (Blur::Within(object, extent), Some((same, other))) if object == same => {
                Blur::Within(object, if extent == other { extent } else { Extent::WHOLE })
            }
            _ => Blur::Any,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Location {
    Value(usize),
    Cell(ObjectId, u64),
}

/// What a merge gives up of the knowledge of its first path. It only grows.
#[derive(Clone, Default)]
pub struct Widening {
    values: BTreeMap<usize, Blur>,
    cells: BTreeMap<(ObjectId, u64), (TypeId, Blur)>,
    /// Left to the residual's memory.
    forgotten: BTreeMap<ObjectId, RangeSet<u64>>,
    /// Still known, but not pending on every path. Storing it before the merge saves doing so on each turn of a loop.
    stored: BTreeMap<ObjectId, RangeSet<u64>>,
    escaped: BTreeSet<ObjectId>,
    /// Objects that not every path has, so that the join cannot compute their addresses.
    partial: BTreeSet<ObjectId>,
    has_grown: bool,
}

impl Widening {
    fn blur_value(&mut self, index: usize, data: [Datum; 2]) {
        let old = self.values.get(&index).copied();
        let new = data.into_iter().fold(old.unwrap_or(Blur::Unset), Blur::or);
        self.has_grown |= self.values.insert(index, new) != Some(new);
    }

    fn blur_cell(&mut self, cell: (ObjectId, u64), ty: TypeId, data: [Datum; 2]) {
        let old = self.cells.get(&cell).map(|&(_, blur)| blur);
        let new = (ty, data.into_iter().fold(old.unwrap_or(Blur::Unset), Blur::or));
        self.has_grown |= self.cells.insert(cell, new) != Some(new);
    }

    fn forget(&mut self, object: ObjectId, range: Range<u64>) {
        self.has_grown |= insert(self.forgotten.entry(object).or_default(), range);
    }

    fn store(&mut self, object: ObjectId, range: Range<u64>) {
        self.has_grown |= insert(self.stored.entry(object).or_default(), range);
    }
}

/// Whether the set grew.
pub fn insert(set: &mut RangeSet<u64>, range: Range<u64>) -> bool {
    let is_new = !range.is_empty() && set.gaps(&range).next().is_some();
    if is_new {
        set.insert(range);
    }
    is_new
}

/// A residual block at which paths meet.
pub struct Join {
    pub start: Arrival,
    pub widening: Widening,
    parameters: Vec<(Location, TypeId, Blur)>,
}

impl Evaluator<'_> {
    /// Makes a block for `arrivals` to jump to, that knows what they agree on and `widening` does not give up.
    pub(super) fn join(&mut self, arrivals: Vec<Arrival>, carried: &Carried, mut widening: Widening) -> Join {
        for other in &arrivals[1..] {
            self.compare_paths(&arrivals[0], other, &mut widening);
        }
        self.complete(&arrivals, &mut widening);
        let mut join = self.widen(&arrivals, carried, widening);
        for arrival in arrivals {
            self.enter_join(&join, arrival);
            for object in self.escaped_since(&join.start.memory) {
                join.start.memory.escape(object);
            }
        }
        join
    }

    /// Adds a path to a join that has been evaluated already. If the join assumed more than this path knows, its
    /// widening grows instead, and the result is false.
    pub(super) fn join_late(&mut self, join: &mut Join, arrival: Arrival) -> bool {
        join.widening.has_grown = false;
        if self.compare_paths(&join.start, &arrival, &mut join.widening) && !join.widening.has_grown {
            self.enter_join(join, arrival);
            let escaped = self.escaped_since(&join.start.memory);
            join.widening.escaped.extend(&escaped);
            return escaped.is_empty();
        }
        false
    }

    /// Widens so as to cover `other` too. Returns whether `target` covers it as it is.
    fn compare_paths(&self, target: &Arrival, other: &Arrival, widening: &mut Widening) -> bool {
        let mut covers = true;
        for (index, (&expected, &given)) in target.values.iter().zip(&other.values).enumerate() {
            if !self.agrees(expected, given) {
                covers &= self.is_parameter_of(target, expected) && admits(expected, given);
                widening.blur_value(index, [expected, given]);
            }
        }
        for object in differing_objects(&target.memory, &other.memory) {
            match (self.cells_in(&target.memory, object), self.cells_in(&other.memory, object)) {
                (Some(expected), Some(given)) => {
                    for range in expected.differences(given) {
                        let mut offset = range.start;
                        while offset < range.end {
                            let (end, is_covered) =
                                self.compare_piece(target, object, [expected, given], offset..range.end, widening);
                            (offset, covers) = (end, covers && is_covered);
                        }
                    }
                }
                (Some(_), None) => {
                    widening.has_grown |= widening.partial.insert(object);
                    if target.memory.has_escaped(object) {
                        widening.forget(object, EVERYTHING);
                    }
                }
                (None, _) => {}
            }
        }
        covers
    }

    /// Compares the first cell or stretch of `range`. Returns where it ends, and whether the target covers it.
    fn compare_piece(
        &self,
        target: &Arrival,
        object: ObjectId,
        [expected, given]: [&Cells; 2],
        range: Range<u64>,
        widening: &mut Widening,
    ) -> (u64, bool) {
        let offset = range.start;
        let Some((target_start, target_cell)) = expected.at(offset) else {
            return (expected.end_of_piece(offset), true);
        };
        let scalar = [expected, given].into_iter().find_map(|cells| match cells.at(offset)? {
            (start, &Cell { size, content: Content::Scalar(_, ty), .. }) if start == offset => Some((size, ty)),
            _ => None,
        });
        let end = match scalar {
            Some((size, _)) => offset + size,
            None => expected.end_of_piece(offset).min(given.end_of_piece(offset)).min(range.end),
        };
        let piece = offset..end;
        let is_undefined = |(_, cell): (u64, &Cell)| cell.content == Content::Undefined;
        // A store must not be moved to a path that did not make it, unless no one else can see the object.
        let is_private = self.is_private(&target.memory, object) && !self.objects[object].may_be_null;
        // A store that both paths still owe can be made after they meet.
        let is_movable = is_private
            || self.objects[object].is_persistent
                && self.defers_stores(&target.memory, object)
                && [expected, given].iter().all(|cells| cells.has_pending(piece.clone()));

        let is_same = match scalar
            .map(|(size, ty)| (ty, [expected, given].map(|it| it.read(offset, size, ty, self.types))))
        {
            Some((ty, [Some(left), Some(right)])) => {
                let is_partly_undefined =
                    left != Datum::Undefined && expected.overlapping(piece.clone()).any(is_undefined);
                let is_same = !is_partly_undefined && (left == right || is_private && self.agrees(left, right));
                if !is_same && is_movable {
                    widening.blur_cell((object, offset), ty, [left, right]);
                    let is_covered = self.is_parameter_of(target, left) && admits(left, right);
                    if is_covered && target_cell.is_pending && self.is_stored(given, piece.clone()) {
                        widening.store(object, piece);
                    }
                    return (end, is_covered);
                }
                is_same
            }
            Some(_) => false,
            None => given.at(offset).is_some_and(|(start, cell)| match (&target_cell.content, &cell.content) {
                (left, Content::Undefined) => *left == Content::Undefined || is_private && target_cell.is_divisible(),
                (Content::Undefined, _) => false,
                (Content::Fill(left), Content::Fill(right)) => left == right,
                (Content::Live(left), Content::Live(right))
                    if left.skip(offset - target_start) == right.skip(offset - start) =>
                {
                    true
                }
                _ => {
                    let (mut left, mut right) = (Vec::new(), Vec::new());
                    let read = expected.append_bytes(piece.clone(), &mut left);
                    read.and(cell.append_bytes(offset - start..end - start, &mut right)).is_some() && left == right
                }
            }),
        };
        if !is_same {
            widening.forget(object, piece);
        } else if expected.has_pending(piece.clone()) && self.is_stored(given, piece.clone()) {
            widening.store(object, piece);
        }
        (end, is_same)
    }

    fn is_stored(&self, cells: &Cells, range: Range<u64>) -> bool {
        cells.overlapping(range).any(|(_, cell)| !cell.is_pending && cell.content != Content::Undefined)
    }

    /// An undefined value agrees with a constant, but not with what is only defined on the other path.
    fn agrees(&self, expected: Datum, given: Datum) -> bool {
        expected == given
            || given == Datum::Undefined
                && match expected {
                    Datum::Bits(_) | Datum::Function(_) => true,
                    Datum::Address(address) => self.objects[address.object].is_persistent,
                    _ => false,
                }
    }

    fn is_parameter_of(&self, target: &Arrival, datum: Datum) -> bool {
        let (Datum::Residual(value) | Datum::Inside { value, .. }) = datum else { return false };
        self.out.body.blocks[target.block].parameters.binary_search(&value).is_ok()
    }

    /// Makes `widening` consistent with itself and with every path. What an earlier attempt learned may not be.
    fn complete(&self, arrivals: &[Arrival], widening: &mut Widening) {
        let is_everywhere = |object| arrivals.iter().all(|arrival| self.cells_in(&arrival.memory, object).is_some());
        let partial = widening.partial.clone();
        let settle = |blur: Blur| match blur {
            Blur::Within(object, _) if is_everywhere(object) && !partial.contains(&object) => blur,
            _ => Blur::Any,
        };
        for (&index, blur) in &mut widening.values {
            *blur = settle(arrivals.iter().filter_map(|it| it.values.get(index).copied()).fold(*blur, Blur::or));
        }

        let mut counts: BTreeMap<ObjectId, usize> = BTreeMap::new();
        widening.cells.keys().for_each(|&(object, _)| *counts.entry(object).or_default() += 1);
        let cells = std::mem::take(&mut widening.cells);
        let ranges: Vec<(ObjectId, Range<u64>)> = cells
            .iter()
            .map(|(&(object, offset), &(ty, _))| (object, offset..offset + self.types.size(ty).unwrap_or(0)))
            .collect();
        let mut overlapped: Vec<bool> = vec![false; ranges.len()];
        for (index, (object, range)) in ranges.iter().enumerate() {
            let count =
                ranges[index + 1..].iter().take_while(|next| next.0 == *object && next.1.start < range.end).count();
            overlapped[index..=index + count].iter_mut().for_each(|it| *it |= count > 0);
        }
        for (((cell, (ty, blur)), (object, range)), is_overlapped) in cells.into_iter().zip(ranges).zip(overlapped) {
            let read = |arrival: &Arrival| {
                self.cells_in(&arrival.memory, object)?.read(range.start, range.end - range.start, ty, self.types)
            };
            let blur = arrivals.iter().try_fold(blur, |blur, arrival| Some(blur.or(read(arrival)?)));
            let is_forgotten = widening.forgotten.get(&object).is_some_and(|it| it.overlaps(&range));
            match blur {
                _ if !is_everywhere(object) => {}
                Some(blur) if !is_forgotten && !is_overlapped && counts[&object] <= MOST_CELL_PARAMETERS => {
                    widening.cells.insert(cell, (ty, settle(blur)));
                    let is_stored = |it: &Arrival| {
                        self.cells_in(&it.memory, object).is_some_and(|it| self.is_stored(it, range.clone()))
                    };
                    if arrivals.iter().any(is_stored) {
                        widening.store(object, range);
                    }
                }
                _ => widening.forget(object, range),
            }
        }
    }

    /// The join that knows what the first path does, less what `widening` gives up.
    fn widen(&mut self, arrivals: &[Arrival], carried: &Carried, widening: Widening) -> Join {
        let first = &arrivals[0];
        let block = self.out.new_block();
        let mut values = first.values.clone();
        self.memory = first.memory.clone();
        let mut parameters = Vec::new();

        for (&index, &blur) in widening.values.range(..values.len()) {
            let (ty, variable) = match carried {
                Carried::Result(ty) => (*ty, None),
                Carried::Block { function, body, shape, block } => {
                    let source = &body.values[shape.carried[*block][index]];
                    (source.ty, source.variable.map(|variable| self.out.variable(*function, body, variable)))
                }
            };
            let parameter = self.out.parameter(block, ty);
            self.out.body.values[parameter].variable = variable;
            if let Carried::Block { function, body, shape, block } = carried
                && arrivals.iter().any(|arrival| arrival.values[index].is_known())
            {
                self.note_lost(parameter, KeyPart::of(*function, body, shape.carried[*block][index]));
            }
            values[index] = blurred(parameter, blur);
            parameters.push((Location::Value(index), ty, blur));
        }
        for (&(object, offset), &(ty, blur)) in &widening.cells {
            let parameter = self.out.parameter(block, ty);
            self.name_cell(parameter, object, offset);
            self.note_lost(parameter, KeyPart::Cell(object, offset));
            let cell = Cell::pending(self.types.size(ty).unwrap_or(0), Content::Scalar(blurred(parameter, blur), ty));
            self.edit_cells(object, |cells| cells.set(offset, cell));
            parameters.push((Location::Cell(object, offset), ty, blur));
        }
        for (&object, ranges) in &widening.stored {
            self.edit_cells(object, |cells| ranges.iter().for_each(|range| _ = cells.take_pending(range.clone())));
        }
        for (&object, ranges) in &widening.forgotten {
            self.edit_cells(object, |cells| ranges.iter().for_each(|range| cells.remove(range.clone())));
        }
        for &object in &widening.escaped {
            self.memory.escape(object);
        }
        for &object in &widening.partial {
            if arrivals.iter().any(|arrival| self.cells_in(&arrival.memory, object).is_none()) {
                self.memory.destroy(object);
            }
        }
        self.steps += parameters.len() as u64;
        Join { start: Arrival { block, memory: std::mem::take(&mut self.memory), values }, widening, parameters }
    }

    /// Ends a path with a jump to `join`, after storing whatever the join takes to be in memory.
    fn enter_join(&mut self, join: &Join, arrival: Arrival) {
        let values = self.resume(arrival);
        let arguments = join.parameters.iter().map(|&(location, ty, blur)| {
            let datum = match location {
                Location::Value(index) => Some(values[index]),
                Location::Cell(object, offset) => self.read(object, offset, ty),
            };
            let datum = datum.expect("a cell becomes a parameter only if every path knows it");
            if blur == Blur::Any { self.lift(datum, ty) } else { self.peek(datum, ty) }
        });
        let arguments = arguments.collect();

        let target = &join.start.memory;
        let (shared, mut dying): (Vec<_>, Vec<_>) =
            differing_objects(target, &self.memory).into_iter().partition(|&it| self.cells_in(target, it).is_some());
        for object in shared {
            let (Some(expected), Some(given)) = (self.cells_in(target, object), self.cells(object)) else { continue };
            let mut due = if given.may_be_pending() { expected.differences(given) } else { RangeSet::new() };
            for range in due.clone() {
                let still_pending = expected.overlapping(range).filter(|(_, cell)| cell.is_pending);
                still_pending.for_each(|(start, cell)| due.remove(start..start + cell.size));
            }
            due.into_iter().for_each(|range| self.flush(object, range));
        }
        // Storing one object can let the next escape.
        let count = dying.len();
        while !self.gives_up_on_chain(count - dying.len())
            && let Some(index) = dying.iter().position(|&object| self.memory.has_escaped(object))
        {
            self.flush(dying.swap_remove(index), EVERYTHING);
        }
        self.out.jump(join.start.block, arguments);
    }

    /// The objects of `target` that have escaped on the current path but not there.
    fn escaped_since(&self, target: &Memory) -> Vec<ObjectId> {
        let mut objects = differing_objects(target, &self.memory);
        objects.retain(|object| {
            self.memory.has_escaped(*object) && target.objects.get(object).is_some_and(|it| !it.has_escaped)
        });
        objects
    }
}

fn blurred(value: pefacts_ir::Value, blur: Blur) -> Datum {
    match blur {
        Blur::Within(object, extent) => Datum::Inside { value, object, extent },
        Blur::Unset | Blur::Any => Datum::Residual(value),
    }
}

/// Whether `given` can be passed for a block parameter.
fn admits(parameter: Datum, given: Datum) -> bool {
    let blur = Blur::Unset.or(parameter);
    blur.or(given) == blur
}

fn differing_objects(left: &Memory, right: &Memory) -> Vec<ObjectId> {
    let object = |item| match item {
        DiffItem::Add(&object, _) | DiffItem::Remove(&object, _) | DiffItem::Update { old: (&object, _), .. } => object,
    };
    left.objects.diff(&right.objects).map(object).collect()
}
