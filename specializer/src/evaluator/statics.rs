//! The objects that exist before the entry is called, and which parts of them never change.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;

use cranelift_entity::SecondaryMap;
use pefacts_ir::{Address as Target, Body, Data, Diagnostic, GlobalId, Linkage, Op, TypeId};
use rangemap::RangeSet;

use super::Evaluator;
use super::barrier::Callee;
use super::join::insert;
use crate::Origin;
use crate::datum::{Address, Datum};
use crate::effects::Site;
use crate::memory::{Cell, Cells, Content, EVERYTHING, Identity, Object, ObjectId};
use crate::residual::{Symbol, numbered, reachable};

#[derive(Default)]
pub struct Statics {
    /// Contents before the first call of the entry.
    pub initial: SecondaryMap<ObjectId, Cells>,
    /// The part of that which this pass takes to hold at all times.
    pub fixed: SecondaryMap<ObjectId, Cells>,
    /// What the user promises that nothing but the entry writes.
    pub promised: BTreeMap<ObjectId, RangeSet<u64>>,
    /// The globals that were assigned with `--static`.
    pub assigned: BTreeMap<ObjectId, RangeSet<u64>>,
    /// The globals that the static expressions changed on the way.
    pub changed: BTreeSet<ObjectId>,
    /// Those, and all others whose initial data is no longer what the source says.
    pub rewritten: BTreeSet<GlobalId>,
    /// How many heap objects the static expressions made.
    pub allocations: u32,
    /// The command line's and the environment's objects, with a name for each.
    pub provided: BTreeMap<ObjectId, &'static str>,
    /// What `getenv` returns for each static variable.
    pub environment: BTreeMap<Vec<u8>, Datum>,
    /// The entry is `main`, and nothing runs before it.
    pub is_program_start: bool,
    /// The analyses were not told of an alias or a pointer that the static expressions made.
    pub distrusts_effects: bool,
    /// The parts of objects whose pointers are known to have escaped.
    read: BTreeMap<ObjectId, RangeSet<u64>>,
}

impl Evaluator<'_> {
    pub(super) fn define_globals(&mut self) {
        for (id, global) in self.program.globals.iter() {
            let symbol = &global.symbol;
            let data = global.data.as_ref().filter(|_| symbol.linkage != Linkage::Weak);
            let size = self.types.size(symbol.ty).unwrap_or(0).max(data.map_or(0, extent));
            let mut object = Object::new(Identity::Global(id), size, Some(symbol.ty));
            object.is_persistent = true;
            object.may_be_null = symbol.linkage == Linkage::Weak;
            object.is_untracked |= data.is_none() || self.request.dynamic_globals.contains(&id);
            object.span = symbol.span;
            let is_tracked = !object.is_untracked;
            let object = self.objects.define(object);
            if let Some(data) = data.filter(|_| is_tracked) {
                self.statics.initial[object] = self.cells_of(data, size);
            }
        }
    }

    fn cells_of(&self, data: &Data, size: u64) -> Cells {
        let mut cells = Cells::of(Cell::stored(size, Content::Fill(0)));
        let blob: Rc<[u8]> = data.bytes.as_slice().into();
        cells.set(0, Cell::stored(blob.len() as u64, Content::Bytes { blob, start: 0 }));
        for relocation in &data.relocations {
            let size = u64::from(relocation.size);
            let pointer = |datum| Content::Scalar(datum, TypeId::VOID_POINTER);
            let content = match (relocation.target, numbered(relocation)) {
                (_, Some((_, number))) => Content::Bytes { blob: number.to_le_bytes().into(), start: 0 },
                (Target::Global(global), _) => {
                    pointer(Datum::Address(Address::of(ObjectId::of_global(global)).plus(relocation.addend)))
                }
                (Target::Function(function), _) if relocation.addend == 0 => pointer(Datum::Function(function)),
                _ => {
                    cells.remove(relocation.offset..relocation.offset + size);
                    continue;
                }
            };
            cells.set(relocation.offset, Cell::stored(size, content));
        }
        cells
    }

    /// Makes static all that these values reach.
    pub(super) fn promise_reachable(&mut self, mut unvisited: Vec<Datum>) {
        while let Some(datum) = unvisited.pop() {
            let Some((object, _)) = datum.provenance().filter(|&(object, _)| !self.objects[object].is_untracked) else {
                continue;
            };
            if insert(self.statics.promised.entry(object).or_default(), EVERYTHING) {
                unvisited.extend(self.statics.initial[object].iter().filter_map(|(_, cell)| cell.datum()));
            }
        }
    }

    /// Works out what the coming pass may take as fixed.
    pub(super) fn fix_statics(&mut self) {
        let constant = self.program.globals.keys().filter(|&global| self.is_constant(global));
        let whole = RangeSet::from([EVERYTHING]);
        let constant: Vec<ObjectId> = constant.map(ObjectId::of_global).collect();
        let statics = &mut self.statics;
        statics.fixed.clear();
        for (object, ranges) in statics
            .promised
            .iter()
            .map(|(&object, ranges)| (object, ranges))
            .chain(constant.into_iter().map(|it| (it, &whole)))
        {
            let mut cells = statics.initial[object].clone();
            let written = self.lessons.written.get(&object).into_iter().flat_map(|ranges| ranges.iter().cloned());
            ranges.gaps(&EVERYTHING).chain(written).for_each(|range| cells.remove(range));
            statics.fixed[object] = cells;
        }
    }

    fn is_constant(&self, global: GlobalId) -> bool {
        let is_unwritten = self.effects.is_constant(global) && !self.statics.distrusts_effects;
        self.program.is_read_only(global)
            || is_unwritten && !self.statics.changed.contains(&ObjectId::of_global(global))
    }

    pub(super) fn is_read_only(&self, object: ObjectId) -> bool {
        matches!(self.objects[object].identity, Identity::Global(global) if self.program.is_read_only(global))
    }

    /// A static cell that the entry writes is dynamic on entry, so all that was made of its value is void.
    pub(super) fn note_static_write(&mut self, object: ObjectId, range: Range<u64>) {
        if self.is_setting_up || self.statics.fixed[object].overlapping(range.clone()).next().is_none() {
            return;
        }
        let range = if self.is_cautious { EVERYTHING } else { range };
        insert(self.lessons.written.entry(object).or_default(), range);
        self.lessons.is_pass_void = true;
        if self.request.is_traced {
            let barrier =
                crate::Barrier { span: self.out.span, forgotten: self.object_name(object), is_static_data: true };
            self.lessons.static_writes.insert(barrier);
        }
        // The analyses see a static pointer's target and this global as two objects.
        let is_global = matches!(self.objects[object].identity, Identity::Global(_));
        let is_aliased =
            is_global && self.statics.promised.contains_key(&object) && !self.statics.assigned.contains_key(&object);
        self.statics.distrusts_effects |= is_aliased && !self.is_read_only(object);
    }

    /// The residual reads this part of a persistent object, and so gets hold of the pointers in it.
    pub(super) fn note_static_read(&mut self, object: ObjectId, range: Range<u64>) {
        if !self.is_setting_up && insert(self.statics.read.entry(object).or_default(), range.clone()) {
            let data = self.statics.initial[object].overlapping(range).filter_map(|(_, cell)| cell.datum());
            self.escape_persistent(data.collect());
        }
    }

    pub(super) fn escape_persistent(&mut self, mut unvisited: Vec<Datum>) {
        while let Some(datum) = unvisited.pop() {
            if let Datum::Function(function) = datum {
                self.lessons.escaped_functions.insert(function);
            }
            let Some((object, _)) = datum.provenance().filter(|&(object, _)| self.lessons.escaped.insert(object))
            else {
                continue;
            };
            // Until now its pending cells were kept across unknown accesses.
            self.lessons.is_pass_void |= self.objects[object].is_heap() && self.lessons.written.contains_key(&object);
            unvisited.extend(self.statics.initial[object].iter().filter_map(|(_, cell)| cell.datum()));
        }
    }

    /// Finds the static data that a store through an unknown pointer, or generic code, may have written.
    pub(super) fn check_promises(&mut self) {
        let generic =
            self.generic_uses.iter().chain(&self.lessons.escaped_functions).map(|&function| Symbol::Function(function));
        let reached = reachable(generic, |symbol| symbol.references(self.program));
        if self.request.is_whole_program
            && !self.lessons.keeps_entry_generic
            && reached.iter().any(|&it| self.reads_return_address(it))
        {
            (self.lessons.keeps_entry_generic, self.lessons.is_pass_void) = (true, true);
        }
        let named = reached.into_iter().filter_map(Symbol::global);
        self.escape_persistent(named.map(|global| Datum::Address(Address::of(ObjectId::of_global(global)))).collect());

        let exposed =
            self.statics.promised.keys().filter(|&&it| self.lessons.escaped.contains(&it) && !self.is_read_only(it));
        let exposed: Vec<ObjectId> = exposed.copied().collect();
        let writers = self
            .unknown_writes
            .iter()
            .filter(|&(&site, &callee)| callee != Callee::External && self.may_write_origin(site, Origin::StaticData));
        let writers: Vec<_> = writers.map(|(&site, _)| site).collect();
        for object in exposed {
            let is_written_by_name = match self.objects[object].identity {
                Identity::Global(global) => self.unknown_writes.iter().any(|(&site, &callee)| {
                    // An external function can only write it by calling back into the program.
                    let is_internal = self.program.globals[global].symbol.linkage == Linkage::Internal;
                    (callee != Callee::External || is_internal) && self.may_write_origin(site, Origin::Global(global))
                }),
                _ => false,
            };
            if is_written_by_name || !writers.is_empty() {
                let span = |site: &Site| self.body(site.function).values.get(site.instruction).map(|it| it.span);
                self.out.span = writers.first().and_then(span).unwrap_or(self.objects[object].span);
                self.note_static_write(object, EVERYTHING);
            }
        }
    }

    fn reads_return_address(&self, symbol: Symbol) -> bool {
        const NAME: &str = "__builtin_return_address";
        let Symbol::Function(function) = symbol else { return false };
        let function = &self.program.functions[function];
        let mentions = |op: &Op| matches!(op, Op::Opaque(it) if matches!(it.pieces.first(), Some(pefacts_ir::Piece::Text(text)) if text.contains(NAME)));
        function.symbol.name == NAME
            || function.body.iter().any(|body| body.instructions().any(|it| mentions(body.op(it))))
    }

    /// Static heap data becomes a global of the residual, which must then never reach `free` or `realloc`.
    pub(super) fn refuse_freeing_static_data(&self, generic: &BTreeSet<Symbol>) -> Result<(), Diagnostic> {
        let Some(&object) =
            self.lessons.escaped.iter().find(|&&it| self.objects[it].is_heap() && !self.is_provided(it))
        else {
            return Ok(());
        };
        let bodies = self.program.functions.iter().filter(|&(id, _)| generic.contains(&Symbol::Function(id)));
        let generic_sites = bodies.flat_map(|(function, data)| {
            data.body.iter().flat_map(Body::instructions).map(move |instruction| Site { function, instruction })
        });
        let is_release = |site: &Site| {
            let body = self.body(site.function);
            matches!(body.op(site.instruction), Op::Call(call) if matches!(*body.op(call.callee), Op::FunctionAddress(it) if self.is_release(it)))
        };
        let mut releases = self.unknown_writes.keys().copied().chain(generic_sites).filter(is_release);
        let Some(site) = releases.find(|&site| self.may_write_origin(site, self.origin(object))) else { return Ok(()) };
        Err(Diagnostic::error("this may free or resize memory that a static expression allocated")
            .at(self.body(site.function).values[site.instruction].span)
            .related(self.objects[object].span, "allocated here")
            .help("the residual holds such memory as static data; let the entry allocate it, or leave it dynamic"))
    }
}

/// How many bytes the data fills.
fn extent(data: &Data) -> u64 {
    let relocated = data.relocations.last().map_or(0, |last| last.offset + u64::from(last.size));
    relocated.max(data.bytes.len() as u64)
}
