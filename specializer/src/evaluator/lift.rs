//! Turning what the evaluator knows into residual values.

use pefacts_ir::{Access, Call, FunctionId, Linkage, Op, SlotData, TypeId, TypeKind, Value};

use super::Evaluator;
use crate::datum::{Address, Datum};
use crate::memory::{Identity, ObjectId};
use crate::residual::{Path, byte_offset};

impl Evaluator<'_> {
    /// For a use that the evaluator does not follow, so what it points to escapes.
    pub(super) fn lift(&mut self, datum: Datum, ty: TypeId) -> Value {
        self.escape(datum);
        self.peek(datum, ty)
    }

    /// For a store, where a pointer's type matters.
    pub(super) fn lift_exactly(&mut self, datum: Datum, ty: TypeId) -> Value {
        let value = self.lift(datum, ty);
        self.convert_residual(value, ty)
    }

    pub(super) fn escape(&mut self, datum: Datum) {
        let Some((object, _)) = datum.provenance() else { return };
        if self.objects[object].is_persistent {
            return self.escape_persistent(vec![datum]);
        }
        // A loop's header may have marked it as escaped on the strength of an earlier pass.
        self.thaw(object);
        self.rule_out_table(object);
        if !self.memory.has_escaped(object) {
            self.memory.escape(object);
            self.variants.note_escape(object);
        }
    }

    /// For a use that keeps no pointer. The result has type `ty`, or is some pointer if that is one.
    pub(super) fn peek(&mut self, datum: Datum, ty: TypeId) -> Value {
        let value = match datum {
            Datum::Undefined => return self.out.emit(Op::Undefined, ty),
            Datum::Bits(bits) => return self.out.constant(bits, ty),
            Datum::Record(snapshot) => return self.lift_record(snapshot, ty),
            Datum::Address(address) => self.address_value(address, self.types.pointee(ty)),
            Datum::Function(function) => self.function_value(function),
            Datum::Residual(value) | Datum::Inside { value, .. } => value,
        };
        let is_pointer = |ty| self.types.is_pointer(ty);
        if is_pointer(ty) && is_pointer(self.out.body.ty(value)) { value } else { self.convert_residual(value, ty) }
    }

    pub(super) fn peek_pointer(&mut self, pointer: Datum, pointee: TypeId) -> Value {
        self.peek(pointer, self.types.pointer_to(pointee))
    }

    pub(super) fn convert_residual(&mut self, value: Value, ty: TypeId) -> Value {
        let is_same = self.types.canonical(self.out.body.ty(value)) == self.types.canonical(ty);
        if is_same { value } else { self.out.emit(Op::Convert(value), ty) }
    }

    /// Forgets a known value, but not which object it points into.
    pub(super) fn blur(&mut self, datum: Datum, ty: TypeId) -> Datum {
        let value = self.peek(datum, ty);
        derived(value, datum)
    }

    pub(super) fn function_value(&mut self, function: FunctionId) -> Value {
        self.generic_uses.insert(function);
        self.out.emit(Op::FunctionAddress(function), self.types.pointer_to(self.program.functions[function].symbol.ty))
    }

    pub(super) fn has_own_address(&self, function: FunctionId) -> bool {
        self.program.functions[function].symbol.linkage != Linkage::Weak
    }

    fn address_value(&mut self, address: Address, pointee: Option<TypeId>) -> Value {
        let (types, home) = (self.types, self.home(address.object));
        let object = &self.objects[address.object];
        let whole = object.ty.filter(|_| object.holds(address.offset, 0) && !object.is_punned);
        let find = |fits: &dyn Fn(TypeId) -> bool| {
            Path::find(types, whole?, address.offset as u64, fits).filter(|it| !it.is_unaligned)
        };
        let exact = pointee.and_then(|pointee| find(&|ty| types.canonical(ty) == types.canonical(pointee)));
        // The compiler takes a pointer to a member to stay within it, so another type gets a pointer into the whole.
        let element = || match *types.kind(whole?) {
            TypeKind::Array { element, .. } => find(&|ty| ty == element),
            _ => None,
        };
        match exact.filter(|path| !path.crosses_union).or_else(element) {
            Some(path) => path.emit(types, &mut self.out, home),
            None => byte_offset(types, &mut self.out, home, address.offset),
        }
    }

    /// How to access a scalar in an object: its address, the like type that the object has there, and the kind of access.
    pub(super) fn place(&mut self, object: ObjectId, offset: u64, ty: TypeId) -> (Value, TypeId, Access) {
        let (types, home) = (self.types, self.home(object));
        let data = &self.objects[object];
        match self.path_to(object, offset, ty).filter(|_| !data.is_punned) {
            Some(path) => {
                let access =
                    Access { may_alias: path.crosses_union, is_unaligned: path.is_unaligned, ..Access::default() };
                (path.emit(types, &mut self.out, home), types.unqualified(path.ty), access)
            }
            None => {
                let natural = if data.is_heap() {
                    types.target.biggest_align
                } else {
                    data.ty.and_then(|it| types.layout(it)).map_or(1, |it| it.align)
                };
                let align = types.layout(ty).map_or(1, |layout| layout.align);
                let is_unaligned = !offset.is_multiple_of(align) || natural < align;
                let access = Access { may_alias: types.size(ty) != Some(1), is_unaligned, ..Access::default() };
                (byte_offset(types, &mut self.out, home, offset as i64), ty, access)
            }
        }
    }

    fn path_to(&self, object: ObjectId, offset: u64, ty: TypeId) -> Option<Path> {
        let (types, whole) = (self.types, self.objects[object].ty?);
        let is_like = |part| types.have_same_bits(part, ty) && types.is_pointer(part) == types.is_pointer(ty);
        Path::find(types, whole, offset, &|part| types.canonical(part) == types.canonical(ty))
            .or_else(|| Path::find(types, whole, offset, &is_like))
    }

    /// The object's address in the residual, where it now has to exist.
    pub(super) fn home(&mut self, id: ObjectId) -> Value {
        let object = self.objects[id].clone();
        if let Some(home) = self.frozen_home(id).or(object.home).or_else(|| self.table_home(id)) {
            return home;
        }
        let ty = object.ty.unwrap_or_else(|| self.types.array_of(TypeId::UNSIGNED_CHAR, Some(object.size)));
        let op = match object.identity {
            Identity::Global(global) => Op::GlobalAddress(global),
            Identity::Heap(_) if object.is_persistent => return self.lifted_home(id),
            Identity::Live(window) => return self.live_home(window),
            Identity::Locale { finder, is_table } => return self.locale_home(finder, is_table),
            Identity::Slot { function, slot, .. } => {
                let source = self.body(function);
                Op::SlotAddress(self.out.slot(id, |out| {
                    let variable = source.slots[slot].variable.map(|variable| out.variable(function, source, variable));
                    SlotData { variable, ..source.slots[slot].clone() }
                }))
            }
            Identity::Array { .. } | Identity::Temporary { .. } | Identity::Guess(_) => {
                Op::SlotAddress(self.out.slot(id, |_| SlotData { align: object.align, ..SlotData::temporary(ty) }))
            }
            // It was a wrong guess that these need not exist. A silent stretch is given up for making code anyway.
            Identity::Heap(_)
            | Identity::Files
            | Identity::Arguments { .. }
            | Identity::Borrowed { .. }
            | Identity::Pointee(_) => {
                if self.silent.is_none() {
                    let sites = if object.is_heap() {
                        &mut self.lessons.real_allocations
                    } else {
                        &mut self.lessons.real_variadic_calls
                    };
                    sites.insert(object.site);
                    self.lessons.is_pass_void = true;
                }
                Op::Move(self.out.emit(Op::Undefined, self.types.pointer_to(ty)))
            }
        };
        self.out.emit(op, self.types.pointer_to(ty))
    }

    fn lifted_home(&mut self, object: ObjectId) -> Value {
        let global = self.lifted_global(object);
        self.added_global_address(global)
    }

    fn locale_home(&mut self, finder: FunctionId, is_table: bool) -> Value {
        let (callee, ty) = (self.function_value(finder), self.result_type(finder));
        let call = Call { callee, signature: self.program.functions[finder].symbol.ty, arguments: Vec::new() };
        let address = self.out.emit(Op::Call(Box::new(call)), ty);
        match self.types.pointee(ty).filter(|_| is_table) {
            Some(table) => {
                self.out.emit(Op::Load { address, access: Access::default() }, self.types.unqualified(table))
            }
            None => address,
        }
    }

    pub(super) fn object_name(&self, object: ObjectId) -> String {
        if let Some(&name) = self.statics.provided.get(&object) {
            return name.to_owned();
        }
        let object = &self.objects[object];
        let declared = match object.identity {
            Identity::Global(global) => Some(&self.program.globals[global].symbol.name),
            Identity::Guess(index) => {
                let (record, field) = self.lessons.guessed[index as usize];
                self.types.fields(record)[field as usize].name.as_ref()
            }
            Identity::Slot { function, slot, .. } => {
                let body = self.body(function);
                body.slots[slot].variable.map(|variable| &body.variables[variable].name)
            }
            _ => None,
        };
        let tag = || {
            let element = |&ty: &TypeId| match *self.types.kind(ty) {
                TypeKind::Array { element, .. } => Some(element),
                _ => None,
            };
            match *self.types.kind(std::iter::successors(object.ty, element).last()?) {
                TypeKind::Record(record) => self.types.record(record).tag.as_ref(),
                _ => None,
            }
        };
        declared.or_else(tag).map_or("data".to_owned(), ToString::to_string)
    }

    pub(super) fn cell_name(&self, object: ObjectId, offset: u64) -> String {
        let name = self.object_name(object);
        let path = self.objects[object]
            .ty
            .and_then(|whole| Path::find(self.types, whole, offset, &|ty| !self.types.is_aggregate(ty)));
        path.map_or(name.clone(), |path| path.name(self.types, &name))
    }

    /// Names a residual value after the cell that it stands for.
    pub(super) fn name_cell(&mut self, value: Value, object: ObjectId, offset: u64) {
        let variable = self.out.new_variable(self.cell_name(object, offset).into(), self.out.body.ty(value));
        self.out.name(value, variable);
    }
}

/// A residual pointer that was computed from `source`.
pub fn derived(value: Value, source: Datum) -> Datum {
    match source.provenance() {
        Some((object, extent)) => Datum::Inside { value, object, extent },
        None => Datum::Residual(value),
    }
}
