//! Objects: where they are, and how they are read, written and initialized.

use pefacts_ir::{Access, BinaryOp, BitField, Op, SlotData, Span, TypeId, TypeKind, Value};

use super::{Lowerer, stored_type};
use crate::tree::{ExprId, ExprKind, Initializer, LocalId};

#[derive(Clone, Copy)]
pub(super) enum Place {
    /// A local that lives in SSA values.
    Local(LocalId),
    /// For a bit-field the address is that of its record.
    Memory { address: Value, ty: TypeId, access: Access },
}

impl Lowerer<'_> {
    /// The object of type `ty` at `address`, reached in the way that `outer` describes.
    fn memory(&self, address: Value, ty: TypeId, outer: Access) -> Place {
        let types = self.types;
        let qualifiers = types.qualifiers(ty);
        let mut access =
            Access { is_volatile: qualifiers.is_volatile, is_atomic: qualifiers.is_atomic, bit_field: None, ..outer };
        for layer in std::iter::successors(Some(ty), |&ty| types.spelling(ty).sugared()) {
            if let TypeKind::Typedef { align, may_alias, .. } = *types.spelling(layer) {
                access.may_alias |= may_alias;
                access.is_unaligned |= align.is_some_and(|align| align < self.natural_align(ty));
            }
        }
        Place::Memory { address, ty, access }
    }

    fn natural_align(&self, ty: TypeId) -> u64 {
        match *self.types.kind(ty) {
            TypeKind::Array { element, .. } => self.natural_align(element),
            _ => self.types.layout(self.types.bare(ty)).map_or(1, |layout| layout.align),
        }
    }

    pub(super) fn whole(&self, address: Value, ty: TypeId) -> Place {
        self.memory(address, ty, Access::default())
    }

    /// Where the local itself is, even if it only holds the address of an array.
    pub(super) fn local_place(&mut self, local: LocalId) -> Place {
        let (data, ty) = (&self.tree.locals[local], stored_type(self.tree, self.types, local));
        let qualifiers = self.types.qualifiers(ty);
        let needs_slot =
            data.is_addressed && !data.is_dynamic || self.function.is_reentered || self.types.is_aggregate(ty);
        if !needs_slot && !qualifiers.is_volatile && !qualifiers.is_atomic {
            return Place::Local(local);
        }
        let info = &mut self.locals[local];
        let slot = *info.slot.get_or_insert_with(|| {
            let align = data
                .align
                .filter(|&align| !data.is_dynamic && self.types.layout(ty).is_some_and(|layout| layout.align < align));
            self.builder.body.slots.push(SlotData { align, variable: info.variable, ..SlotData::temporary(ty) })
        });
        let address = self.slot_address(slot);
        self.whole(address, ty)
    }

    /// The place of an expression. One that is only a value is put into a temporary.
    pub(super) fn place(&mut self, expr: ExprId) -> Place {
        let opened = self.open(expr);
        let place = self.unrecorded_place(expr, opened.span);
        self.close(opened, if let Place::Memory { address, .. } = place { Some(address) } else { None });
        place
    }

    pub(super) fn unrecorded_place(&mut self, expr: ExprId, span: Span) -> Place {
        let ty = self.tree[expr].ty;
        let address = match self.tree[expr].kind {
            ExprKind::Local(local) => match self.local_place(local) {
                holder if self.tree.locals[local].is_dynamic => self.load(holder, span),
                place => return place,
            },
            ExprKind::Global(global) => self.address_constant(Op::GlobalAddress(global), ty),
            ExprKind::Function(function) => self.address_constant(Op::FunctionAddress(function), ty),
            ExprKind::Dereference(pointer) => self.value(pointer),
            ExprKind::Member { record, field } => {
                let record = self.place(record);
                return self.member(record, field, ty, span);
            }
            ExprKind::Element { array: whole, index } | ExprKind::Lane { whole, index } => {
                let (whole, index) = (self.place(whole), self.value(index));
                return self.element(whole, index, ty, span);
            }
            ExprKind::Literal { object, ref initializer } => {
                let place = self.place(object);
                self.initialize(place, initializer, span);
                return place;
            }
            _ if self.types.is_aggregate(ty) => return self.aggregate_place(expr, span),
            _ => {
                let value =
                    self.unrecorded_value(expr, span).unwrap_or_else(|| self.builder.floating(Op::Undefined, ty));
                return self.spill(value, span);
            }
        };
        self.whole(address, ty)
    }

    fn address_constant(&mut self, op: Op, pointee: TypeId) -> Value {
        let pointer = self.pointer_to(pointee);
        self.builder.floating(op, pointer)
    }

    fn spill(&mut self, value: Value, span: Span) -> Place {
        let ty = self.builder.body.ty(value);
        let address = self.temporary(ty);
        let place = self.whole(address, ty);
        self.store(place, value, span);
        place
    }

    /// Where the value of a record is, for as long as its full expression lasts.
    fn aggregate_place(&mut self, expr: ExprId, span: Span) -> Place {
        let ty = self.tree[expr].ty;
        match self.tree[expr].kind {
            ExprKind::Load(object) if !self.types.qualifiers(self.tree[object].ty).is_atomic => self.place(object),
            ExprKind::Saved(saved) => self.whole(self.saved[&saved], ty),
            ExprKind::Assign { target, value } => self.assign_aggregate(target, value, span).0,
            ExprKind::Comma(first, second) => {
                self.discard(first);
                self.place(second)
            }
            ExprKind::Conditional { condition, then, otherwise } => {
                let address = self.temporary(ty);
                let place = self.whole(address, ty);
                self.choose(condition, [then, otherwise], None, span, |this, arm| {
                    this.initialize(place, &Initializer::Value(arm), span);
                    None
                });
                place
            }
            ExprKind::Block { ref statements, value: Some(value) } => {
                let address = self.temporary(ty);
                let place = self.whole(address, ty);
                self.block(statements, |this| this.initialize(place, &Initializer::Value(value), span));
                place
            }
            _ => {
                let value =
                    self.unrecorded_value(expr, span).unwrap_or_else(|| self.builder.floating(Op::Undefined, ty));
                self.spill(value, span)
            }
        }
    }

    /// The address, the type and the access of a place that has parts.
    pub(super) fn in_memory(&mut self, place: Place, span: Span) -> (Value, TypeId, Access) {
        match place {
            Place::Memory { address, ty, access } => (address, ty, access),
            Place::Local(_) => {
                let value = self.load(place, span);
                let place = self.spill(value, span);
                self.in_memory(place, span)
            }
        }
    }

    fn member(&mut self, record: Place, field: u32, ty: TypeId, span: Span) -> Place {
        let (base, record, mut access) = self.in_memory(record, span);
        let record = self.types.unqualified(record);
        let data = &self.types.fields(record)[field as usize];
        let align = self.natural_align(ty);
        access.is_unaligned |=
            data.bit_width.is_none() && (!data.offset().is_multiple_of(align) || self.natural_align(record) < align);
        access.may_alias |= matches!(*self.types.kind(record), TypeKind::Record(id) if self.types.record(id).is_union);
        if data.bit_width.is_some() {
            let is_volatile = self.types.qualifiers(ty).is_volatile || access.is_volatile;
            return Place::Memory {
                address: base,
                ty,
                access: Access { bit_field: Some(BitField { record, field }), is_volatile, is_atomic: false, ..access },
            };
        }
        let pointer = self.pointer_to(ty);
        let address = self.builder.instruction(Op::Member { base, record, field }, pointer, span);
        self.memory(address, ty, access)
    }

    /// An element of an array, a lane of a vector, or a part of a complex number.
    pub(super) fn element(&mut self, whole: Place, index: Value, ty: TypeId, span: Span) -> Place {
        let (base, whole, mut access) = self.in_memory(whole, span);
        let op = match self.types.kind(whole) {
            TypeKind::Array { .. } => Op::Element { base, array: whole, index },
            _ => {
                access.may_alias = true;
                Op::Offset { base, element: ty, index }
            }
        };
        let pointer = self.pointer_to(ty);
        let address = self.builder.instruction(op, pointer, span);
        self.memory(address, ty, access)
    }

    pub(super) fn load(&mut self, place: Place, span: Span) -> Value {
        match place {
            Place::Local(local) => {
                self.builder.read(local, self.types.unqualified(stored_type(self.tree, self.types, local)))
            }
            Place::Memory { address, ty, access } => {
                self.builder.instruction(Op::Load { address, access }, self.types.unqualified(ty), span)
            }
        }
    }

    /// Returns the store, or the local's new value.
    pub(super) fn store(&mut self, place: Place, mut value: Value, span: Span) -> Value {
        let local = match place {
            Place::Memory { address, access, .. } => {
                return self.builder.instruction(Op::Store { address, value, access }, TypeId::VOID, span);
            }
            Place::Local(local) => local,
        };
        if let Some(variable) = self.locals[local].variable {
            let (data, ty) =
                (&self.builder.body.values[value], self.types.unqualified(stored_type(self.tree, self.types, local)));
            if data.op.is_floating() || data.variable.is_some() {
                value = self.builder.instruction(Op::Move(value), ty, span);
            }
            let data = &mut self.builder.body.values[value];
            (data.variable, data.ty) = (Some(variable), ty);
        }
        self.builder.write(local, value);
        value
    }

    /// The value of an assignment of `value`, which a bit-field cuts to its width.
    pub(super) fn as_stored(&mut self, place: Place, value: Value, span: Span) -> Value {
        let Place::Memory { access: Access { bit_field: Some(BitField { record, field }), .. }, .. } = place else {
            return value;
        };
        let (ty, width) =
            (self.builder.body.ty(value), self.types.fields(record)[field as usize].bit_width.unwrap_or(0));
        let Some(scalar) = self.types.scalar(ty).filter(|scalar| width < scalar.bits()) else { return value };
        let wide_type = match scalar.bits() {
            ..32 => TypeId::INT,
            _ => ty,
        };
        let bits = scalar.bits().max(32);
        let mut wide = self.convert(value, wide_type, span);
        let mut apply = |op, operand: u128, operand_type| {
            let operand = self.builder.floating(Op::Constant(operand), operand_type);
            wide = self.builder.instruction(Op::Binary(op, wide, operand), wide_type, span);
        };
        if scalar.is_signed() {
            apply(BinaryOp::ShiftLeft, (bits - width).into(), TypeId::INT);
            apply(BinaryOp::ShiftRight, (bits - width).into(), TypeId::INT);
        } else {
            apply(BinaryOp::And, (1 << width) - 1, wide_type);
        }
        self.convert(wide, ty, span)
    }

    /// Returns the target's place and the instruction that writes it.
    pub(super) fn assign_aggregate(&mut self, target: ExprId, value: ExprId, span: Span) -> (Place, Value) {
        if self.is_returned_whole(value) || self.types.qualifiers(self.tree[target].ty).is_atomic {
            let (value, target) = (self.value(value), self.place(target));
            return (target, self.store(target, value, span));
        }
        let (source, target) = (self.place(value), self.place(target));
        (target, self.copy(target, source, self.tree[value].ty, span))
    }

    fn is_returned_whole(&self, expr: ExprId) -> bool {
        matches!(self.tree[expr].kind, ExprKind::Call(_) | ExprKind::VaArg(_) | ExprKind::Opaque(_))
    }

    fn copy(&mut self, to: Place, from: Place, ty: TypeId, span: Span) -> Value {
        let ((to, _, written), (from, _, read)) = (self.in_memory(to, span), self.in_memory(from, span));
        self.builder.instruction(
            Op::Copy { to, from, ty, is_volatile: written.is_volatile || read.is_volatile },
            TypeId::VOID,
            span,
        )
    }

    pub(super) fn initialize(&mut self, place: Place, initializer: &Initializer, span: Span) {
        let mut is_cleared = false;
        if let Place::Memory { address, ty, .. } = place
            && !self.covers(initializer, ty)
        {
            self.builder.instruction(Op::Clear { to: address, ty: self.types.unqualified(ty) }, TypeId::VOID, span);
            is_cleared = true;
        }
        self.initialize_part(place, initializer, is_cleared, span);
        self.forget_values(initializer);
    }

    /// Whether the initializer sets every part of the object.
    fn covers(&self, initializer: &Initializer, ty: TypeId) -> bool {
        let parts = match initializer {
            Initializer::Value(_) => return true,
            &Initializer::Text(text) => return self.types.size(self.tree[text].ty) >= self.types.size(ty),
            Initializer::List(parts) => parts,
        };
        let all =
            |element, length| parts.len() as u64 == length && parts.iter().all(|(_, part)| self.covers(part, element));
        match *self.types.kind(ty) {
            TypeKind::Array { element, length } => all(element, length.unwrap_or(u64::MAX)),
            TypeKind::Vector { element, length } => all(element, length),
            TypeKind::Complex(part) => all(part, 2),
            _ => {
                let fields = self.types.fields(ty);
                parts.len() == fields.len()
                    && parts
                        .iter()
                        .zip(fields)
                        .all(|((_, part), field)| field.bit_width.is_none() && self.covers(part, field.ty))
            }
        }
    }

    fn initialize_part(&mut self, place: Place, initializer: &Initializer, is_cleared: bool, span: Span) {
        let parts = match *initializer {
            Initializer::Value(value) => return self.initialize_with(place, value, span),
            Initializer::Text(text) => {
                let (source, (_, ty, _)) = (self.place(text), self.in_memory(place, span));
                let shorter =
                    [self.tree[text].ty, ty].into_iter().min_by_key(|&ty| self.types.size(ty).unwrap_or(u64::MAX));
                self.copy(place, source, self.types.unqualified(shorter.unwrap_or(ty)), span);
                return;
            }
            Initializer::List(ref parts) => parts,
        };
        let (_, ty, _) = self.in_memory(place, span);
        for (index, part) in parts {
            let span = if let &Initializer::Value(value) = part { self.span(self.tree[value].run) } else { span };
            if is_cleared && matches!(*part, Initializer::Value(value) if self.tree.constant(value) == Some(0)) {
                continue;
            }
            let inner = match *self.types.kind(ty) {
                TypeKind::Array { element, .. } | TypeKind::Vector { element, .. } | TypeKind::Complex(element) => {
                    let index_type = if *index <= i32::MAX as u64 { TypeId::INT } else { TypeId::LONG_LONG };
                    let index = self.builder.floating(Op::Constant((*index).into()), index_type);
                    self.element(place, index, element, span)
                }
                _ => self.member(place, *index as u32, self.types.fields(ty)[*index as usize].ty, span),
            };
            self.initialize_part(inner, part, is_cleared, span);
        }
    }

    /// A range of elements shares one expression, which is evaluated once.
    fn initialize_with(&mut self, place: Place, expr: ExprId, span: Span) {
        let ty = self.tree[expr].ty;
        let is_copied = self.types.is_aggregate(ty) && !self.is_returned_whole(expr);
        let value = self.saved.get(&expr).copied().unwrap_or_else(|| match is_copied {
            true => {
                let source = self.place(expr);
                self.in_memory(source, span).0
            }
            false => self.value(expr),
        });
        self.saved.insert(expr, value);
        if is_copied {
            let source_type = self.types.pointee(self.builder.body.ty(value)).unwrap_or(ty);
            self.copy(place, self.whole(value, source_type), ty, span);
        } else {
            self.store(place, value, span);
        }
    }

    fn forget_values(&mut self, initializer: &Initializer) {
        match initializer {
            Initializer::Value(value) => _ = self.saved.remove(value),
            Initializer::Text(_) => {}
            Initializer::List(parts) => parts.iter().for_each(|(_, part)| self.forget_values(part)),
        }
    }
}
