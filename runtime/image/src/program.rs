//! A [`Program`] as bytes, for `#[serde(with = "...")]`.

use std::sync::Arc;

use pefacts_ir::{Function, Global, Name, Program, RecordDefinition, SourceFile, Target, TypeKind, Types};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

type Record = (Option<Name>, bool, Option<RecordDefinition>);
type Parts = (Target, Vec<Record>, Vec<TypeKind>, Vec<SourceFile>, Vec<Function>, Vec<Global>);

pub fn serialize<S: Serializer>(program: &Program, serializer: S) -> Result<S::Ok, S::Error> {
    let types = &program.types;
    let records = types.records().map(|id| types.record(id));
    let records: Vec<_> = records.map(|record| (&record.tag, record.is_union, record.definition.get())).collect();
    let spellings: Vec<&TypeKind> = types.spellings().collect();
    let (functions, globals) = (program.functions.values().as_slice(), program.globals.values().as_slice());
    (&types.target, records, spellings, program.sources.values().as_slice(), functions, globals).serialize(serializer)
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Program, D::Error> {
    let (target, records, spellings, sources, functions, globals) = Parts::deserialize(deserializer)?;
    let types = Types::new(target);
    for (tag, is_union, definition) in records {
        let record = types.record(types.declare_record(tag, is_union));
        definition.map(|definition| record.definition.get_or_init(|| definition));
    }
    spellings.into_iter().for_each(|spelling| _ = types.intern(spelling));
    Ok(Program {
        sources: Arc::new(sources.into()),
        functions: functions.into(),
        globals: globals.into(),
        ..Program::empty(Arc::new(types))
    })
}
