//! A folder of tables: one `NAME.tsv` for each relation, `schema.json` and `schema.dl`.

mod consistency;
mod manifest;
mod read;
mod souffle;
pub(crate) mod tsv;
mod write;

use std::path::{Path, PathBuf};

pub use manifest::FORMAT_VERSION;
pub use read::{holds_facts, read, read_facts};
pub use tsv::write as write_rows;
pub use write::{write, write_with};

fn table_path(folder: &Path, relation: &str) -> PathBuf {
    folder.join(format!("{relation}.tsv"))
}
