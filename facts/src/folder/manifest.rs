//! `schema.json`: the version of the format, and each relation's columns, types and meaning.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{ColumnInfo, ColumnType, RelationInfo};

pub const FILE_NAME: &str = "schema.json";
pub const FORMAT_NAME: &str = "pefacts";
pub const FORMAT_VERSION: u32 = 1;

/// What we need of one that we read.
#[derive(Deserialize)]
pub struct Manifest {
    pub format: String,
    pub version: u32,
    #[serde(default)]
    pub relations: Vec<Named>,
}

#[derive(Deserialize)]
pub struct Named {
    pub name: String,
}

impl Manifest {
    pub fn parse(text: &[u8]) -> serde_json::Result<Manifest> {
        serde_json::from_slice(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text))
    }
}

pub fn text<'a>(relations: impl Iterator<Item = &'a RelationInfo>) -> String {
    let relations = relations.map(|relation| {
        let columns: Value = relation.columns.iter().map(describe_column).collect();
        json!({"name": relation.name, "meaning": relation.meaning.trim(), "columns": columns})
    });
    format!(
        "{:#}\n",
        json!({"format": FORMAT_NAME, "version": FORMAT_VERSION, "relations": Value::from_iter(relations)})
    )
}

fn describe_column(column: &ColumnInfo) -> Value {
    let mut description = match column.ty {
        ColumnType::Integer => json!({"type": "integer"}),
        ColumnType::Boolean => json!({"type": "boolean"}),
        ColumnType::Text => json!({"type": "text"}),
        ColumnType::Id(relation) => json!({"type": "id", "references": relation}),
        ColumnType::Choice(words) => {
            let words = words.iter().map(|(word, meaning)| json!({"word": word, "meaning": meaning.trim()}));
            json!({"type": "choice", "choices": Value::from_iter(words)})
        }
    };
    description["name"] = column.name().into();
    description["meaning"] = column.description().into();
    if column.is_optional {
        description["none"] = json!(-1);
    }
    description
}
