//! The reference page of all relations, in Markdown.

use crate::schema::all_groups;
use crate::{ColumnInfo, ColumnType, RelationInfo};

/// A section for each group of relations.
pub fn reference() -> String {
    let sections = all_groups().into_iter().map(|group| {
        let description = group.description().trim();
        let (heading, introduction) = description.split_once(". ").unwrap_or((description, ""));
        let relations: String = group.relations().iter().map(|relation| describe(relation.info())).collect();
        format!("\n## {heading}\n\n{introduction}\n{relations}")
    });
    sections.collect()
}

fn describe(relation: &RelationInfo) -> String {
    let rows: String = relation.columns.iter().map(row).collect();
    format!(
        "\n### {}\n\n{}\n\n| Column | Type | Meaning |\n|---|---|---|\n{rows}",
        relation.name,
        relation.meaning.trim()
    )
}

fn row(column: &ColumnInfo) -> String {
    let mut meaning = column.meaning.trim().to_owned();
    let ty = match column.ty {
        ColumnType::Integer => "integer".to_owned(),
        ColumnType::Boolean => "boolean".to_owned(),
        ColumnType::Text => "text".to_owned(),
        ColumnType::Id(relation) => format!("[{relation}](#{relation})"),
        ColumnType::Choice(words) => {
            let words = words.iter().map(|(word, meaning)| format!("`{word}`{meaning}"));
            meaning = words.fold(meaning, |all, word| if all.is_empty() { word } else { format!("{all}<br>{word}") });
            "choice".to_owned()
        }
    };
    let none = if column.is_optional { ", or -1" } else { "" };
    format!("| `{}` | {ty}{none} | {} |\n", column.name(), meaning.replace('|', "\\|"))
}
