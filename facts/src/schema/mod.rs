//! Every relation, given or derived. Each file declares one group of them.

mod binding_times;
mod clones;
mod exploration;
mod points_to;
mod program;
mod side_effects;
mod words;

pub use binding_times::*;
pub use clones::*;
pub use exploration::*;
pub use points_to::*;
pub use program::*;
pub use side_effects::*;
pub use words::*;

use crate::Tables;

/// An empty instance of every group, in the order of the reference page.
pub fn all_groups() -> Vec<Box<dyn Tables>> {
    vec![
        Box::new(Facts::default()),
        Box::new(Statements::default()),
        Box::new(PointsTo::default()),
        Box::new(SideEffects::default()),
        Box::new(BindingTimes::default()),
        Box::new(SourceTimes::default()),
        Box::new(Clones::default()),
        Box::new(Exploration::default()),
    ]
}

/// The rows with this key, of a relation that is sorted by it.
pub fn rows_of<Row, Key: Ord>(rows: &[Row], key: Key, key_of: impl Fn(&Row) -> Key) -> &[Row] {
    let rest = &rows[rows.partition_point(|row| key_of(row) < key)..];
    &rest[..rest.partition_point(|row| key_of(row) == key)]
}
