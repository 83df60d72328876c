//! What instructions and functions may do to memory and to the outside.

use super::points_to::ObjectId;
use super::program::*;
use super::rows_of;
use crate::Name;
use crate::column::{choices, ids};
use crate::relation::relations;

ids! {
    EffectPartId in effect_parts;
    EffectSetId in effect_sets;
}

choices! {
    pub enum Effect {
        Reads = "reads",
        Writes = "writes",
        /// Every call that returns has written some of the object.
        MustWrite = "must_write",
    }

    pub enum Purity {
        /// The result depends on the arguments and on constant memory alone.
        Const = "const",
        /// It may read memory, but changes nothing that its caller can see.
        Pure = "pure",
        Impure = "impure",
    }
}

relations! {
    /// Side effects. `analyze --side-effects` writes these, and the points-to tables that they refer to. The effects of
    /// a call include those of callbacks, exit handlers, other threads that it synchronizes with, and whatever follows
    /// a `longjmp`. A set that holds the world also lists the objects that have escaped to it.
    pub struct SideEffects {
        /// A member of a part of a set. Many sets have the same large parts, such as all that has escaped.
        effect_parts: EffectPartRow {
            part: EffectPartId,
            object: ObjectId,
        }

        /// A part of a set of objects. The set holds the members of all its parts.
        effect_sets: EffectSetRow {
            set: EffectSetId,
            part: EffectPartId,
        }

        /// What a load, store, copy, clear, `va_` or opaque instruction or a call may touch. None is the empty set.
        instruction_effects: InstructionEffectRow {
            value: ValueId,
            reads: Option<EffectSetId>,
            writes: Option<EffectSetId>,
        }

        /// What else a call may do.
        call_effects: CallEffectRow {
            site: ValueId,
            /// Whether it may allocate or free heap memory.
            allocates: bool,
            does_input: bool,
            does_output: bool,
            /// Whether it may end the program or leave by `longjmp`.
            may_leave: bool,
            purity: Purity,
        }

        /// What a call of a defined function may do, leaving out the slots of that call itself. None is the empty set.
        function_effects: FunctionEffectRow {
            function: FunctionId,
            reads: Option<EffectSetId>,
            writes: Option<EffectSetId>,
            /// The objects of which every call that returns has written some.
            must_write: Option<EffectSetId>,
            /// Whether it may allocate or free heap memory.
            allocates: bool,
            does_input: bool,
            does_output: bool,
            /// Whether it may end the program or leave by `longjmp`.
            may_leave: bool,
            purity: Purity,
        }

        /// A defined global that nothing can write, in the program or outside it.
        constant_globals: ConstantGlobalRow {
            global: GlobalId,
        }

        /// An object that may outlive the call that made it, or be reached without being passed: a global, the world or
        /// another thread can reach it.
        shared_objects: SharedObjectRow {
            object: ObjectId,
        }

        /// `function_effects` with names. Where the world is listed, it stands for the stack and heap objects that have
        /// escaped to it.
        effects: EffectRow {
            function: Name,
            effect: Effect,
            object: Name,
        }
    }
}

impl SideEffects {
    pub fn parts(&self, set: Option<EffectSetId>) -> impl Iterator<Item = EffectPartId> + Clone {
        rows_of(&self.effect_sets, set, |row| Some(row.set)).iter().map(|row| row.part)
    }

    /// In increasing order.
    pub fn part_members(&self, part: EffectPartId) -> impl ExactSizeIterator<Item = ObjectId> + Clone {
        rows_of(&self.effect_parts, part, |row| row.part).iter().map(|row| row.object)
    }

    /// In increasing order. This takes time for each member, and a set may hold most objects of the program.
    pub fn members(&self, set: Option<EffectSetId>) -> impl ExactSizeIterator<Item = ObjectId> + Clone {
        let mut members: Vec<ObjectId> = self.parts(set).flat_map(|part| self.part_members(part)).collect();
        members.sort();
        members.dedup();
        members.into_iter()
    }

    pub fn part_contains(&self, part: EffectPartId, object: ObjectId) -> bool {
        self.effect_parts.binary_search(&EffectPartRow { part, object }).is_ok()
    }

    pub fn contains(&self, set: Option<EffectSetId>, object: ObjectId) -> bool {
        self.parts(set).any(|part| self.part_contains(part, object))
    }

    /// `None` for an instruction that cannot touch memory.
    pub fn of_instruction(&self, value: ValueId) -> Option<&InstructionEffectRow> {
        rows_of(&self.instruction_effects, value, |row| row.value).first()
    }

    pub fn of_call(&self, site: ValueId) -> Option<&CallEffectRow> {
        rows_of(&self.call_effects, site, |row| row.site).first()
    }

    pub fn of_function(&self, function: FunctionId) -> Option<&FunctionEffectRow> {
        rows_of(&self.function_effects, function, |row| row.function).first()
    }

    pub fn is_constant(&self, global: GlobalId) -> bool {
        self.constant_globals.binary_search(&ConstantGlobalRow { global }).is_ok()
    }
}
