//! What pointers may point to, and what calls may call.

use super::program::*;
use super::rows_of;
use crate::Name;
use crate::column::{choices, ids};
use crate::relation::relations;

ids! {
    ObjectId in objects;
    ObjectSetId in object_sets;
    TargetSetId in target_sets;
}

choices! {
    pub enum ObjectKind {
        /// All memory and code outside the program.
        World = "world",
        /// Every string literal, since the compiler may let them share bytes, and every label.
        Strings = "strings",
        /// The object of `global`.
        Global = "global",
        /// The code of `function`.
        Function = "function",
        /// The memory of `slot`, in every activation.
        Slot = "slot",
        /// What the `stack_allocate` at `site` makes.
        Stack = "stack",
        /// What the library call at `site` allocates.
        Heap = "heap",
        /// The arguments that `function` takes in place of `...`.
        Varargs = "varargs",
        /// Memory of the C library's own, such as `errno`.
        Library = "library",
        /// What the static parameter `site`, or the static `global`, reaches through pointers to `type`.
        StaticData = "static_data",
    }

    pub enum CallKind {
        Direct = "direct",
        Indirect = "indirect",
        /// Made by a library function such as `qsort`.
        Callback = "callback",
    }
}

relations! {
    /// Points-to. `analyze --points-to` writes these. A set that holds the world also lists the objects that have
    /// escaped to it.
    pub struct PointsTo {
        /// A piece of memory that the analysis tells apart. Object 0 is the world.
        objects: ObjectRow by ObjectId {
            id: ObjectId,
            kind: ObjectKind,
            /// For people: `counter`, `main:buffer`, `malloc@list.c:12`.
            name: Name,
            global: Option<GlobalId>,
            /// The function that it is, or that makes it.
            function: Option<FunctionId>,
            slot: Option<SlotId>,
            site: Option<ValueId>,
            /// If `site` is in an allocation wrapper, the outermost call that leads to it.
            wrapper_call: Option<ValueId>,
            ty: Option<TypeId>,
            /// In bytes, if it is known.
            size: Option<u64>,
            /// Whether it is stack or heap memory that the program makes outside the calls of the entry. Never set if
            /// the analysis has no entry, or if that is `main`.
            is_outside_entry: bool,
            /// Whether code outside the program may hold its address.
            has_escaped: bool,
        }

        /// A member of a set of objects.
        object_sets: ObjectSetRow {
            set: ObjectSetId,
            object: ObjectId,
        }

        /// A part of a set of addresses: in each of the objects, the byte offsets from `first` to `last` in steps of
        /// `stride`.
        target_sets: TargetSetRow {
            set: TargetSetId,
            first: u32,
            /// 0 if there is one offset.
            stride: u32,
            /// None if they run to the object's end.
            last: Option<u32>,
            objects: ObjectSetId,
        }

        /// The addresses that a value at least as wide as a pointer may hold, if there are any.
        points_to: PointsToRow {
            value: ValueId,
            targets: TargetSetId,
        }

        /// The addresses that may be stored anywhere in an object, if there are any.
        object_contents: ObjectContentRow {
            object: ObjectId,
            targets: TargetSetId,
        }

        /// The objects that static data may really be, going by what the program passes to the entry or keeps in the
        /// static global. Empty if the analysis has no entry.
        static_origins: StaticOriginRow {
            data: ObjectId,
            objects: ObjectSetId,
        }

        /// A function that a call may run.
        call_edges: CallEdgeRow {
            site: ValueId,
            callee: FunctionId,
            kind: CallKind,
        }

        /// A call or opaque instruction that may run code of which nothing is known. That code may in turn call any
        /// function that has escaped.
        unknown_calls: UnknownCallRow {
            site: ValueId,
        }

        /// `call_edges` with names and places.
        calls: CallRow {
            file: Name,
            line: u32,
            column: u32,
            caller: Name,
            callee: Name,
            kind: CallKind,
        }

        /// A call of `MAYALIAS`, `MUSTALIAS` or `NOALIAS`. These calls have no effect on any analysis.
        alias_checks: AliasCheckRow {
            file: Name,
            line: u32,
            /// The function that is called.
            check: Name,
            /// Whether its two arguments may be the same address.
            may_alias: bool,
        }
    }
}

impl ObjectId {
    pub const WORLD: ObjectId = ObjectId(0);
    pub const STRINGS: ObjectId = ObjectId(1);
}

impl PointsTo {
    pub fn members(&self, set: ObjectSetId) -> impl ExactSizeIterator<Item = ObjectId> + Clone {
        rows_of(&self.object_sets, set, |row| row.set).iter().map(|row| row.object)
    }

    pub fn parts(&self, set: TargetSetId) -> &[TargetSetRow] {
        rows_of(&self.target_sets, set, |row| row.set)
    }

    /// `None` if the value holds no address.
    pub fn targets_of(&self, value: ValueId) -> Option<TargetSetId> {
        rows_of(&self.points_to, value, |row| row.value).first().map(|row| row.targets)
    }

    /// `None` if the object holds no address.
    pub fn contents_of(&self, object: ObjectId) -> Option<TargetSetId> {
        rows_of(&self.object_contents, object, |row| row.object).first().map(|row| row.targets)
    }

    pub fn callees(&self, site: ValueId) -> &[CallEdgeRow] {
        rows_of(&self.call_edges, site, |row| row.site)
    }

    pub fn calls_unknown_code(&self, site: ValueId) -> bool {
        self.unknown_calls.binary_search(&UnknownCallRow { site }).is_ok()
    }
}
