//! `schema.dl`: the tables as input relations of Soufflé.

use crate::{ColumnInfo, ColumnType, RelationInfo};

pub const FILE_NAME: &str = "schema.dl";

const HEADING: &str = "\
// The tables of this folder. Include this file, and name the folder with `souffle -F`.
// -1 stands for none, and text is escaped as it is in the tables. Constants need a Soufflé with 64-bit words.
";

/// The words of Soufflé that are no identifiers.
const KEYWORDS: &str = "as autoinc band bnot bor brie bshl bshr bshru btree btree_delete bxor cat contains count eqrel \
    false fold inline input land lnot lor lxor magic match max mean min nil no_inline no_magic ord output overridable \
    printsize range stateful strlen substr sum to_float to_number to_string to_unsigned true";

pub fn text<'a>(relations: impl Iterator<Item = &'a RelationInfo>) -> String {
    let declarations = relations.map(|RelationInfo { name: table, meaning, columns, .. }| {
        let (name, columns) = (identifier(table), columns.iter().map(attribute).collect::<Vec<_>>().join(", "));
        format!("\n//{meaning}\n.decl {name}({columns})\n.input {name}(filename=\"{table}.tsv\", headers=true)\n")
    });
    std::iter::once(HEADING.to_owned()).chain(declarations).collect()
}

fn attribute(column: &ColumnInfo) -> String {
    let is_number = matches!(column.ty, ColumnType::Integer | ColumnType::Id(_));
    format!("{}: {}", identifier(column.name()), if is_number { "number" } else { "symbol" })
}

fn identifier(name: &str) -> String {
    if KEYWORDS.split(' ').any(|keyword| keyword == name) { format!("{name}_") } else { name.to_owned() }
}
