//! Loading a folder, and refusing one that the analyses could not trust.

use std::fs;
use std::path::Path;

use pefacts_ir::Diagnostic;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::manifest::{self, FORMAT_VERSION, Manifest};
use super::tsv::{self, Fault};
use super::{consistency, table_path};
use crate::{ColumnType, Facts, Relation, Tables};

/// Whether `path` is a folder of tables, even a damaged one, and not one of C files.
pub fn holds_facts(path: &Path) -> bool {
    let has_table = |relation: &&dyn Relation| table_path(path, relation.info().name).is_file();
    let relations_present = Facts::default().relations().into_iter().filter(has_table).count();
    relations_present > 3 || read_manifest(path).is_ok()
}

pub fn read_facts(folder: &Path) -> Result<Facts, Diagnostic> {
    let facts = read(folder, &[])?;
    consistency::check(&facts).map_err(|(relation, fault)| locate(folder, relation, &fault))?;
    Ok(facts)
}

/// Reads one group of relations, whose ids may also refer to the `known` groups.
pub fn read<T: Tables + Default>(folder: &Path, known: &[&dyn Tables]) -> Result<T, Diagnostic> {
    read_manifest(folder)?;
    let mut tables = T::default();
    let results: Vec<_> = tables.relations_mut().into_par_iter().map(|relation| read_table(folder, relation)).collect();
    results.into_iter().collect::<Result<(), _>>()?;

    let all = known.iter().flat_map(|group| group.relations()).chain(tables.relations());
    let id_counts: FxHashMap<&str, usize> = all.map(|relation| (relation.info().name, id_count(relation))).collect();
    let fault = tables.relations_mut().into_par_iter().find_map_first(|relation| {
        let fault = faulty_id(relation, &id_counts);
        relation.sort_rows();
        Some((relation.info().name, fault?))
    });
    fault.map_or(Ok(tables), |(relation, fault)| Err(locate(folder, relation, &fault)))
}

fn read_manifest(folder: &Path) -> Result<(), Diagnostic> {
    let path = folder.join(manifest::FILE_NAME);
    let refusal = |message: String| Diagnostic::error(format!("{}: {message}", path.display()));
    let text = fs::read(&path).map_err(|error| refusal(format!("cannot read the schema: {error}")))?;
    let manifest = Manifest::parse(&text).map_err(|error| refusal(format!("not a schema of pefacts: {error}")))?;
    match manifest.version {
        _ if manifest.format != manifest::FORMAT_NAME => Err(refusal("not a schema of pefacts".to_owned())),
        FORMAT_VERSION => Ok(()),
        version => {
            Err(refusal(format!("the format has version {version}, but this pefacts reads version {FORMAT_VERSION}"))
                .help("run `pefacts extract` again, or use the pefacts that wrote the folder"))
        }
    }
}

fn read_table(folder: &Path, relation: &mut dyn Relation) -> Result<(), Diagnostic> {
    let name = relation.info().name;
    let path = table_path(folder, name);
    let file = fs::read(&path)
        .map_err(|error| Diagnostic::error(format!("{}: cannot read the table: {error}", path.display())))?;
    relation.read_tsv(&file).map_err(|fault| locate(folder, name, &fault))
}

/// How many ids a relation defines in its first column.
fn id_count(relation: &dyn Relation) -> usize {
    let info = relation.info();
    let mut count = if info.is_numbered { relation.row_count() } else { 0 };
    if !info.is_numbered && info.columns[0].ty == ColumnType::Id(info.name) {
        relation.referents(&mut |_, column, id| count = if column == 0 { count.max(id + 1) } else { count });
    }
    count
}

fn faulty_id(relation: &dyn Relation, id_counts: &FxHashMap<&str, usize>) -> Option<Fault> {
    let info = relation.info();
    let owner = |column: usize| if let ColumnType::Id(owner) = info.columns[column].ty { owner } else { info.name };
    let counts: Vec<Option<usize>> =
        (0..info.columns.len()).map(|column| id_counts.get(owner(column)).copied()).collect();
    let mut is_taken = vec![false; relation.row_count()];
    let mut fault = None;
    relation.referents(&mut |row, column, id| {
        let is_dangling = counts[column].is_some_and(|count| id >= count);
        let message = match info.is_numbered && column == 0 {
            _ if fault.is_some() => return,
            true if is_dangling => format!("id {id} is too high: the {} rows must be numbered from 0", is_taken.len()),
            true if std::mem::replace(&mut is_taken[id], true) => format!("id {id} is used twice"),
            false if is_dangling => {
                format!(
                    "column `{}` refers to {id}, which is not in {}.tsv",
                    info.columns[column].name(),
                    owner(column)
                )
            }
            _ => return,
        };
        fault = Some(Fault { row: Some(row), message });
    });
    fault
}

fn locate(folder: &Path, relation: &str, fault: &Fault) -> Diagnostic {
    let path = table_path(folder, relation);
    let line = tsv::line_of(&fs::read(&path).unwrap_or_default(), fault.row);
    Diagnostic::error(format!("{}:{line}: {}", path.display(), fault.message))
}
