//! The objects that the evaluator tells apart.

use cranelift_entity::PrimaryMap;
use pefacts_ir::{FunctionId, GlobalId, Slot, Span, TypeId, Value};
use rustc_hash::FxHashMap;

pefacts_ir::entity!(pub ObjectId, "object");

impl ObjectId {
    /// The globals are the first objects to be defined.
    pub fn of_global(global: GlobalId) -> ObjectId {
        ObjectId(global.as_u32())
    }
}

/// Offsets within an object must fit an [`crate::datum::Extent`], and what is lifted must fit a C file.
pub const LARGEST_TRACKED_SIZE: u64 = 1 << 26;

/// An object has the same id whenever the same code is evaluated again, so that what was learned of it still applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Identity {
    Global(GlobalId),
    /// The nth allocation on the way to the current point.
    Heap(u32),
    /// `depth` counts the activations of the function below this one.
    Slot {
        function: FunctionId,
        slot: Slot,
        depth: u32,
    },
    /// A variable-length array whose size is known.
    Array {
        function: FunctionId,
        allocation: Value,
        depth: u32,
        size: u64,
    },
    /// Holds a struct while it is merged or built.
    Temporary {
        ty: TypeId,
        purpose: u32,
    },
    /// The unnamed arguments of an unfolded call. It cannot exist in the residual.
    Arguments {
        function: FunctionId,
        depth: u32,
    },
    /// The nth object that the callers of a residual function lend to it.
    Borrowed {
        variant: u32,
        index: u32,
    },
    /// What the entry's nth parameter, a dynamic pointer, points to.
    Pointee(u32),
    /// The guess at what the nth guessed member holds.
    Guess(u32),
    /// Holds a cell for as long as the program cannot have changed a static file.
    Files,
    /// The nth window on the memory of a running program.
    Live(u32),
    /// One of the C library's character tables, or the cell that points to it, with the function that finds that cell.
    Locale {
        finder: FunctionId,
        is_table: bool,
    },
}

#[derive(Clone, Debug)]
pub struct Object {
    pub identity: Identity,
    pub size: u64,
    /// Declared, or for heap memory as first used.
    pub ty: Option<TypeId>,
    pub align: Option<u64>,
    /// Heap memory that was also used as a type other than `ty`.
    pub is_punned: bool,
    /// Its address in the residual, where that is not a slot's or a global's. A heap object without one is virtual.
    pub home: Option<Value>,
    /// It exists before the entry is called and outlives the call.
    pub is_persistent: bool,
    /// It can change behind the evaluator's back, so every store to it is made at once and none is remembered.
    pub is_untracked: bool,
    /// Its address may be null, or that of another object.
    pub may_be_null: bool,
    /// Names the chain of calls that allocated it.
    pub site: u64,
    pub span: Span,
    /// For a stream, the number of the static file that it reads.
    pub static_file: Option<usize>,
}

impl Object {
    pub fn new(identity: Identity, size: u64, ty: Option<TypeId>) -> Object {
        Object {
            identity,
            size,
            ty,
            align: None,
            is_punned: false,
            home: None,
            is_persistent: false,
            is_untracked: size > LARGEST_TRACKED_SIZE,
            may_be_null: false,
            site: 0,
            span: Span::NONE,
            static_file: None,
        }
    }

    pub fn is_heap(&self) -> bool {
        matches!(self.identity, Identity::Heap(_))
    }

    /// Whether the `size` bytes at `offset` lie within it.
    pub fn holds(&self, offset: i64, size: u64) -> bool {
        u64::try_from(offset).is_ok_and(|offset| offset.saturating_add(size) <= self.size)
    }
}

#[derive(Default)]
pub struct Objects {
    objects: PrimaryMap<ObjectId, Object>,
    ids: FxHashMap<Identity, ObjectId>,
}

impl Objects {
    /// Replaces any earlier object of the same identity.
    pub fn define(&mut self, object: Object) -> ObjectId {
        let id = *self.ids.entry(object.identity).or_insert(self.objects.next_key());
        match self.objects.get_mut(id) {
            Some(earlier) => *earlier = object,
            None => _ = self.objects.push(object),
        }
        id
    }

    pub fn find(&self, identity: Identity) -> Option<ObjectId> {
        self.ids.get(&identity).copied()
    }
}

impl std::ops::Index<ObjectId> for Objects {
    type Output = Object;

    fn index(&self, id: ObjectId) -> &Object {
        &self.objects[id]
    }
}

impl std::ops::IndexMut<ObjectId> for Objects {
    fn index_mut(&mut self, id: ObjectId) -> &mut Object {
        &mut self.objects[id]
    }
}
