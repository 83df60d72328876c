//! Numbering the types in order of first use, since their ids in the IR depend on timing.

use pefacts_ir as ir;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::name_or_anonymous;
use crate::schema::*;

pub struct TypeNumbers<'a> {
    types: &'a ir::Types,
    /// Has every type that is used, as it is spelled.
    ids: FxHashMap<ir::TypeId, TypeId>,
    /// The canonical types, by id.
    order: Vec<ir::TypeId>,
    /// By id.
    first_fields: Vec<u32>,
}

impl<'a> TypeNumbers<'a> {
    /// Also adds the rows that describe the types.
    pub fn new(program: &'a ir::Program, functions: &[super::Function], facts: &mut Facts) -> TypeNumbers<'a> {
        let mut numbers = TypeNumbers {
            types: &program.types,
            ids: FxHashMap::default(),
            order: Vec::new(),
            first_fields: Vec::new(),
        };
        let used: Vec<Vec<ir::TypeId>> = functions.par_iter().map(used_by).collect();
        // Globals come last, since a `--static` expression adds some.
        for types in [used.concat(), program.globals.values().map(|global| global.symbol.ty).collect()] {
            for ty in types {
                numbers.number(ty);
            }
            while let Some(&ty) = numbers.order.get(facts.types.len()) {
                numbers.describe(ty, facts);
            }
        }
        numbers
    }

    pub fn id(&self, ty: ir::TypeId) -> TypeId {
        self.ids[&ty]
    }

    pub fn field(&self, record: ir::TypeId, field: u32) -> FieldId {
        FieldId::from_u32(self.first_fields[self.id(record).as_u32() as usize] + field)
    }

    fn number(&mut self, ty: ir::TypeId) -> TypeId {
        let canonical = self.types.canonical(ty);
        let id = *self.ids.entry(canonical).or_insert_with(|| {
            self.order.push(canonical);
            TypeId::from_u32(self.order.len() as u32 - 1)
        });
        self.ids.insert(ty, id);
        id
    }

    fn describe(&mut self, ty: ir::TypeId, facts: &mut Facts) {
        let (types, id) = (self.types, self.id(ty));
        let (kind, inner, length) = shape(types, ty);
        let has_size = kind != TypeKind::Void && !kind.is_function();
        let (size, inner) = (types.size(ty).filter(|_| has_size), inner.map(|inner| self.number(inner)));
        facts.types.push(TypeRow { id, kind, name: types.display(ty).into(), size, inner, length });

        for (&parameter, position) in types.signature(ty).into_iter().flat_map(|it| &it.parameters).zip(0..) {
            facts.type_parameters.push(TypeParameterRow { function_type: id, position, ty: self.number(parameter) });
        }
        self.first_fields.push(facts.fields.len() as u32);
        for field in types.fields(ty) {
            facts.fields.push(FieldRow {
                id: FieldId::from_u32(facts.fields.len() as u32),
                record: id,
                name: name_or_anonymous(field.name.as_ref()),
                ty: self.number(field.ty),
                offset: field.offset(),
                size: field_size(types, field),
                bit_width: field.bit_width,
            });
        }
    }
}

pub fn field_size(types: &ir::Types, field: &ir::Field) -> u64 {
    match field.bit_width {
        Some(width) => (field.first_bit() + width).div_ceil(8).into(),
        None => types.size(field.ty).unwrap_or(0),
    }
}

/// A type's kind, inner type and length.
fn shape(types: &ir::Types, ty: ir::TypeId) -> (TypeKind, Option<ir::TypeId>, Option<u64>) {
    let plain = |kind| (kind, None, None);
    match *types.kind(ty) {
        ir::TypeKind::Int(_) => plain(match types.scalar(ty) {
            Some(ir::fold::Scalar::Int { signed: true, .. }) => TypeKind::Signed,
            Some(ir::fold::Scalar::Bool) => TypeKind::Bool,
            _ => TypeKind::Unsigned,
        }),
        ir::TypeKind::Float(_) => plain(TypeKind::Float),
        ir::TypeKind::Complex(part) => (TypeKind::Complex, Some(part), None),
        ir::TypeKind::Vector { element, length } => (TypeKind::Vector, Some(element), Some(length)),
        ir::TypeKind::Pointer(pointee) => (TypeKind::Pointer, Some(pointee), None),
        ir::TypeKind::Array { element, length } => (TypeKind::Array, Some(element), length),
        ir::TypeKind::Function(ref signature) => {
            let kind = match (signature.has_prototype, signature.is_variadic) {
                (false, _) => TypeKind::UnprototypedFunction,
                (true, true) => TypeKind::VariadicFunction,
                (true, false) => TypeKind::Function,
            };
            (kind, Some(signature.result), None)
        }
        ir::TypeKind::Record(record) if types.record(record).is_union => plain(TypeKind::Union),
        ir::TypeKind::Record(_) => plain(TypeKind::Struct),
        ir::TypeKind::VaListState => plain(TypeKind::VaList),
        _ => plain(TypeKind::Void),
    }
}

fn used_by(function: &super::Function) -> Vec<ir::TypeId> {
    let mut used = vec![ir::TypeId::VOID, function.data.symbol.ty];
    let Some(body) = function.body else { return used };
    let mut seen = FxHashSet::default();
    let mut add = |ty| used.extend(seen.insert(ty).then_some(ty));
    body.variables.values().for_each(|variable| add(variable.ty));
    body.slots.values().for_each(|slot| add(slot.ty));
    for value in body.values.values() {
        add(value.ty);
        match value.op {
            ir::Op::Member { record: ty, .. }
            | ir::Op::Element { array: ty, .. }
            | ir::Op::Offset { element: ty, .. }
            | ir::Op::Difference { element: ty, .. }
            | ir::Op::Copy { ty, .. }
            | ir::Op::Clear { ty, .. } => add(ty),
            ir::Op::Load { access, .. } | ir::Op::Store { access, .. } => {
                access.bit_field.into_iter().for_each(|bit_field| add(bit_field.record));
            }
            ir::Op::Call(ref call) => add(call.signature),
            _ => {}
        }
    }
    used
}
