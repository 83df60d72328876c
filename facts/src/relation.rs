//! The macro that declares relations, and what generic code can do with one.

use std::io;

use crate::ColumnType;
use crate::folder::tsv::{self, Fault};

#[derive(Debug)]
pub struct ColumnInfo {
    /// The Rust field.
    pub field: &'static str,
    pub meaning: &'static str,
    pub ty: ColumnType,
    pub is_optional: bool,
}

impl ColumnInfo {
    /// Its heading. `type` is a keyword in Rust, so rows call it `ty`.
    pub fn name(&self) -> &'static str {
        if self.field == "ty" { "type" } else { self.field }
    }

    /// What it means. A column without a comment means what its name says.
    pub fn description(&self) -> String {
        match (self.meaning.trim(), self.name().replace('_', " ")) {
            ("", words) if self.ty == ColumnType::Boolean => format!("Whether it {words}."),
            ("", words) => format!("The {words}."),
            (meaning, _) => meaning.to_owned(),
        }
    }
}

#[derive(Debug)]
pub struct RelationInfo {
    pub name: &'static str,
    pub meaning: &'static str,
    pub columns: &'static [ColumnInfo],
    /// Whether the first column numbers the rows from 0.
    pub is_numbered: bool,
}

pub trait Row: Ord + Send + Sync + Sized {
    const INFO: &'static RelationInfo;

    /// Hands each cell to `emit`. `cell` is scratch space.
    fn write(&self, cell: &mut Vec<u8>, emit: impl FnMut(&[u8]));

    /// Fails with the index of the first cell that does not fit its column.
    fn parse<'a>(cells: impl Iterator<Item = &'a [u8]>) -> Result<Self, usize>;

    /// Hands each id to `visit`, after the index of its column.
    fn referents(&self, visit: impl FnMut(usize, usize));
}

/// A relation as far as writing it goes.
pub trait Sheet: Send + Sync {
    fn info(&self) -> &'static RelationInfo;

    fn row_count(&self) -> usize;

    /// Writes the heading and the rows, sorted.
    fn write_tsv(&self, out: &mut dyn io::Write) -> io::Result<()>;
}

/// The rows of any relation.
pub trait Relation: Sheet {
    /// Replaces the rows with those of a file, in the file's order.
    fn read_tsv(&mut self, file: &[u8]) -> Result<(), Fault>;

    /// Adds the row of a line that [`Sheet::write_tsv`] wrote, if it is one. Unlike a reader this needs no setting up.
    fn push_line(&mut self, line: &[u8]) -> Option<()>;

    /// Hands each id to `visit`, after the indices of its row and column.
    fn referents(&self, visit: &mut dyn FnMut(usize, usize, usize));

    fn sort_rows(&mut self);
}

impl<R: Row> Sheet for Vec<R> {
    fn info(&self) -> &'static RelationInfo {
        R::INFO
    }

    fn row_count(&self) -> usize {
        self.len()
    }

    fn write_tsv(&self, out: &mut dyn io::Write) -> io::Result<()> {
        if self.is_sorted() {
            return tsv::write::<R>(self.iter(), out);
        }
        let mut sorted: Vec<&R> = self.iter().collect();
        sorted.sort_unstable();
        tsv::write::<R>(sorted.into_iter(), out)
    }
}

impl<R: Row> Relation for Vec<R> {
    fn read_tsv(&mut self, file: &[u8]) -> Result<(), Fault> {
        *self = tsv::read(file)?;
        Ok(())
    }

    fn push_line(&mut self, line: &[u8]) -> Option<()> {
        R::parse(line.split(|&byte| byte == b'\t')).ok().map(|row| self.push(row))
    }

    fn referents(&self, visit: &mut dyn FnMut(usize, usize, usize)) {
        for (index, row) in self.iter().enumerate() {
            row.referents(|column, referent| visit(index, column, referent));
        }
    }

    fn sort_rows(&mut self) {
        self.sort_unstable();
    }
}

/// Relations that are made, written and read together.
pub trait Tables: Sync {
    /// A heading and an introduction for the reference page.
    fn description(&self) -> &'static str;

    fn relations(&self) -> Vec<&dyn Relation>;

    fn relations_mut(&mut self) -> Vec<&mut dyn Relation>;

    /// Moves the rows of `other` to the end of these.
    fn append(&mut self, other: &mut Self)
    where
        Self: Sized;
}

/// Declares a struct with a `Vec` of rows for each relation, and the row types.
///
/// ```text
/// relations! {
///     /// Heading. An introduction.
///     pub struct Things {
///         /// What a row means.
///         boxes: BoxRow by BoxId {
///             id: BoxId,
///             /// What the column means.
///             weight: u32,
///         }
///     }
/// }
/// ```
///
/// With `by`, the first column numbers the rows from 0 and `things[id]` is a row.
macro_rules! relations {
    (
        $(#[doc = $description:literal])*
        pub struct $tables:ident {$(
            $(#[doc = $meaning:literal])*
            $relation:ident: $row:ident $(by $id:ty)? {
                $($(#[doc = $column_meaning:literal])* $column:ident: $column_type:ty,)*
            }
        )*}
    ) => {
        $(#[doc = $description])*
        #[derive(Clone, Debug, Default, PartialEq, Eq)]
        pub struct $tables {
            $($(#[doc = $meaning])* pub $relation: Vec<$row>,)*
        }

        impl $crate::Tables for $tables {
            fn description(&self) -> &'static str {
                concat!($($description),*)
            }

            fn relations(&self) -> Vec<&dyn $crate::Relation> {
                vec![$(&self.$relation),*]
            }

            fn relations_mut(&mut self) -> Vec<&mut dyn $crate::Relation> {
                vec![$(&mut self.$relation),*]
            }

            fn append(&mut self, other: &mut Self) {
                $(self.$relation.append(&mut other.$relation);)*
            }
        }

        $(
            $(#[doc = $meaning])*
            #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
            pub struct $row {
                $($(#[doc = $column_meaning])* pub $column: $column_type,)*
            }

            impl $crate::Row for $row {
                const INFO: &'static $crate::RelationInfo = &$crate::RelationInfo {
                    name: stringify!($relation),
                    meaning: concat!($($meaning),*),
                    columns: &[$($crate::ColumnInfo {
                        field: stringify!($column),
                        meaning: concat!($($column_meaning),*),
                        ty: <$column_type as $crate::Column>::TYPE,
                        is_optional: <$column_type as $crate::Column>::IS_OPTIONAL,
                    }),*],
                    is_numbered: !stringify!($($id)?).is_empty(),
                };

                fn write(&self, cell: &mut Vec<u8>, mut emit: impl FnMut(&[u8])) {
                    $(
                        cell.clear();
                        $crate::Column::write(&self.$column, cell);
                        emit(cell);
                    )*
                }

                fn parse<'a>(cells: impl Iterator<Item = &'a [u8]>) -> Result<Self, usize> {
                    let mut cells = cells.chain(std::iter::repeat(&[][..])).enumerate();
                    Ok($row {$($column: {
                        let (index, cell) = cells.next().unwrap_or_default();
                        $crate::Column::parse(cell).ok_or(index)?
                    }),*})
                }

                fn referents(&self, mut visit: impl FnMut(usize, usize)) {
                    let referents = [$($crate::Column::referent(&self.$column)),*];
                    for (column, referent) in referents.into_iter().enumerate() {
                        if let Some(referent) = referent {
                            visit(column, referent);
                        }
                    }
                }
            }

            $(impl std::ops::Index<$id> for $tables {
                type Output = $row;

                fn index(&self, id: $id) -> &$row {
                    &self.$relation[id.as_u32() as usize]
                }
            })?
        )*
    };
}

pub(crate) use relations;
