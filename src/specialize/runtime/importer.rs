//! Copies types to another table. There they are numbered in order of first use, so the output is reproducible.

use std::collections::HashMap;
use std::sync::Arc;

use pefacts_ir::{Field, Name, RecordDefinition, RecordId, TypeId, TypeKind, Types};

pub struct Importer<'a> {
    from: &'a Types,
    pub to: Arc<Types>,
    /// If set, every type gets a new name that starts with this, so that it can be defined beside the original.
    prefix: Option<&'a str>,
    types: HashMap<TypeId, TypeId>,
    records: HashMap<RecordId, RecordId>,
}

impl<'a> Importer<'a> {
    pub fn new(from: &'a Types, prefix: Option<&'a str>) -> Importer<'a> {
        let to = Arc::new(Types::new(from.target.clone()));
        Importer { from, to, prefix, types: HashMap::default(), records: HashMap::default() }
    }

    pub fn update(&mut self, ty: &mut TypeId) {
        *ty = self.import(*ty);
    }

    pub fn import(&mut self, ty: TypeId) -> TypeId {
        if let Some(&known) = self.types.get(&ty) {
            return known;
        }
        let kind = match (self.from.spelling(ty), self.prefix) {
            (&TypeKind::Record(record), _) => TypeKind::Record(self.record(record)),
            (&TypeKind::Enum { underlying, .. }, Some(_)) => return self.import(underlying),
            (&TypeKind::Typedef { ref name, of, align, may_alias }, Some(prefix))
                if !name.starts_with("__builtin_") =>
            {
                TypeKind::Typedef { name: format!("{prefix}{name}").into(), of: self.import(of), align, may_alias }
            }
            (kind, _) => kind.map_parts(|part| self.import(part)),
        };
        *self.types.entry(ty).or_insert(self.to.intern(kind))
    }

    fn record(&mut self, id: RecordId) -> RecordId {
        if let Some(&known) = self.records.get(&id) {
            return known;
        }
        let (record, prefix) = (self.from.record(id), self.prefix);
        let rename = |number: usize| prefix.map(|prefix| Name::from(format!("{prefix}{number}")));
        let copy = self.to.declare_record(rename(self.records.len()).or(record.tag.clone()), record.is_union);
        self.records.insert(id, copy);
        if let Some(definition) = record.definition.get() {
            let fields = definition.fields.iter().enumerate().map(|(index, field)| {
                // A member whose type has a tag cannot be anonymous.
                let name = field.name.clone().or_else(|| rename(index).filter(|_| field.bit_width.is_none()));
                Field { name, ty: self.import(field.ty), ..field.clone() }
            });
            let fields = fields.collect();
            self.to.record(copy).definition.get_or_init(|| RecordDefinition { fields, ..*definition });
        }
        copy
    }
}
