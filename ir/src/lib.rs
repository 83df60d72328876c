//! The typed SSA form of a C program, and all that can be said about it without an analysis.
//!
//! A [`Program`] holds linked [`Function`]s and [`Global`]s. A function's [`Body`] is a control-flow graph whose
//! blocks take parameters in place of phi nodes. Every instruction is a [`Value`].

mod body;
pub mod c;
mod declarator;
pub mod diagnostic;
pub mod flow;
pub mod fold;
pub mod graphviz;
mod instruction;
mod layout;
pub mod libc;
mod program;
pub mod serial;
mod source;
mod target;
pub mod text;
mod types;
mod verify;

pub use body::*;
pub use diagnostic::{Diagnostic, Failure, Severity};
pub use instruction::*;
pub use layout::RecordStyle;
pub use program::*;
pub use source::*;
pub use target::*;
pub use types::*;
pub use verify::verify;

/// An identifier of the source program.
pub type Name = smol_str::SmolStr;

/// Declares a `u32` index that prints as `prefix7`.
#[macro_export]
macro_rules! entity {
    ($(#[$doc:meta])* $visibility:vis $name:ident, $prefix:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $visibility struct $name(u32);
        cranelift_entity::entity_impl!($name, $prefix);

        impl $crate::serial::Serialize for $name {
            fn serialize<S: $crate::serial::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_u32(self.0)
            }
        }

        impl<'de> $crate::serial::Deserialize<'de> for $name {
            fn deserialize<D: $crate::serial::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                <u32 as $crate::serial::Deserialize>::deserialize(deserializer).map($name)
            }
        }
    };
}
