//! Which structs and unions of different units are one type, and each unit's types in the program's table.
//!
//! Two records are one if they have the same name and their fields lie alike. What a field points to counts by its
//! tag alone, since a unit need not know more of it. An incomplete record is the complete one of its tag, if the
//! program has exactly one.

use std::hash::{DefaultHasher, Hash, Hasher};

use pefacts_ir::{Field, Name, RecordDefinition, RecordId, Span, TypeId, TypeKind, Types};
use rustc_hash::FxHashMap;

use crate::check::is_mark;
use crate::unit::Unit;

/// Equal for records that are one type.
type Fingerprint = u64;

pub(super) fn fingerprints(unit: &Unit) -> FxHashMap<RecordId, Fingerprint> {
    let mut printer = Fingerprinter { unit, known: FxHashMap::default() };
    for record in unit.types.records() {
        printer.record(record);
    }
    printer.known
}

struct Fingerprinter<'a> {
    unit: &'a Unit,
    known: FxHashMap<RecordId, Fingerprint>,
}

impl Fingerprinter<'_> {
    fn record(&mut self, id: RecordId) -> Fingerprint {
        if let Some(&known) = self.known.get(&id) {
            return known;
        }
        let (record, mut hasher) = (self.unit.types.record(id), DefaultHasher::new());
        (record.is_union, record.tag.is_some(), record.tag.as_ref().or(self.unit.record_names.get(&id)))
            .hash(&mut hasher);
        if let Some(definition) = record.definition.get() {
            (definition.layout, definition.fields.len()).hash(&mut hasher);
            for field in &definition.fields {
                (&field.name, field.bit_offset, field.bit_width).hash(&mut hasher);
                self.ty(self.unit.types.canonical(field.ty), true, &mut hasher);
            }
        }
        *self.known.entry(id).or_insert(hasher.finish())
    }

    fn ty(&mut self, ty: TypeId, is_embedded: bool, hasher: &mut DefaultHasher) {
        let types = &self.unit.types;
        let kind = types.kind(ty);
        match *kind {
            TypeKind::Record(id) if is_embedded || types.record(id).tag.is_none() => self.record(id).hash(hasher),
            TypeKind::Record(id) => types.record(id).tag.hash(hasher),
            // The parameters of a member that points to a function are too often spelled differently.
            TypeKind::Function(_) => 0u8.hash(hasher),
            _ => {
                let is_embedded = is_embedded && !matches!(kind, TypeKind::Pointer(_));
                let outline = kind.map_parts(|part| {
                    self.ty(part, is_embedded, hasher);
                    TypeId::VOID
                });
                outline.hash(hasher);
            }
        }
    }
}

/// The program's records.
pub(super) struct Records {
    /// For each unit, what each of its records is in the program.
    pub ids: Vec<FxHashMap<RecordId, RecordId>>,
    /// For each unit, those of its records that give the program's their definitions.
    pub defining: Vec<Vec<RecordId>>,
}

pub(super) fn unify(types: &Types, units: &[Unit], fingerprints: &[FxHashMap<RecordId, Fingerprint>]) -> Records {
    let mut records = Records { ids: vec![FxHashMap::default(); units.len()], defining: vec![Vec::new(); units.len()] };
    let mut classes = FxHashMap::<Fingerprint, RecordId>::default();
    let mut by_tag = FxHashMap::<(&Option<Name>, bool), Vec<RecordId>>::default();
    for wants_complete in [true, false] {
        for (index, unit) in units.iter().enumerate() {
            for id in
                unit.types.records().filter(|&id| unit.types.record(id).definition.get().is_some() == wants_complete)
            {
                let record = unit.types.record(id);
                let class = *classes.entry(fingerprints[index][&id]).or_insert_with(|| {
                    let namesakes = by_tag.entry((&record.tag, record.is_union)).or_default();
                    if let (false, Some(_), &[only]) = (wants_complete, &record.tag, &namesakes[..]) {
                        return only;
                    }
                    let class = types.declare_record(record.tag.clone(), record.is_union);
                    if wants_complete {
                        namesakes.push(class);
                        records.defining[index].push(id);
                    }
                    class
                });
                records.ids[index].insert(id, class);
            }
        }
    }
    records
}

/// Carries one unit's types over to the program's table.
pub(super) struct Importer<'a> {
    from: &'a Types,
    to: &'a Types,
    records: &'a FxHashMap<RecordId, RecordId>,
    imported: FxHashMap<TypeId, TypeId>,
}

impl<'a> Importer<'a> {
    pub fn new(from: &'a Types, to: &'a Types, records: &'a FxHashMap<RecordId, RecordId>) -> Self {
        Importer { from, to, records, imported: FxHashMap::default() }
    }

    #[inline]
    pub fn import(&mut self, ty: TypeId) -> TypeId {
        self.imported.get(&ty).copied().unwrap_or_else(|| self.import_new(ty))
    }

    fn import_new(&mut self, ty: TypeId) -> TypeId {
        let (from, to) = (self.from, self.to);
        let imported = match *from.spelling(ty) {
            TypeKind::Typedef { ref name, of, .. } if is_mark(name) => self.import(of),
            TypeKind::Record(record) => to.intern(TypeKind::Record(self.records[&record])),
            TypeKind::Qualified(inner, qualifiers) => to.qualified(self.import(inner), qualifiers),
            // C cannot spell an array of arrays of unknown length, and the arithmetic on one is already spelled out.
            TypeKind::Array { element, .. }
                if matches!(from.kind(element), TypeKind::Array { .. }) && from.layout(element).is_none() =>
            {
                self.import(element)
            }
            TypeKind::Int(pefacts_ir::IntKind::Char) if from.target.char_is_signed != to.target.char_is_signed => {
                if from.target.char_is_signed {
                    TypeId::SIGNED_CHAR
                } else {
                    TypeId::UNSIGNED_CHAR
                }
            }
            ref kind => to.intern(kind.map_parts(|part| self.import(part))),
        };
        self.imported.insert(ty, imported);
        imported
    }

    pub fn define(&mut self, record: RecordId, span: impl Fn(Span) -> Span) {
        if let Some(definition) = self.from.record(record).definition.get() {
            let fields =
                definition.fields.iter().map(|field| Field { ty: self.import(field.ty), ..field.clone() }).collect();
            self.to.record(self.records[&record]).definition.get_or_init(|| RecordDefinition {
                fields,
                span: span(definition.span),
                ..*definition
            });
        }
    }
}
