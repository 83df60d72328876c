//! Hash-consed sets of objects. Equal sets have one handle, and operations on handles are memoised.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

pub type Interner<T> = IndexSet<T, FxBuildHasher>;

/// Declares a `u32` index.
macro_rules! handle {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);
        cranelift_entity::entity_impl!($name, stringify!($name));
    };
}

pub(crate) use handle;

handle!(
    /// A piece of memory that the solver tells apart. Several may be exported as one.
    Object
);
handle!(ObjectSet);

impl Object {
    pub const WORLD: Object = Object(0);
}

impl ObjectSet {
    pub const EMPTY: ObjectSet = ObjectSet(0);

    pub fn is_empty(self) -> bool {
        self == ObjectSet::EMPTY
    }
}

/// The members from `64 * index` on, of which there is at least one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Block {
    index: u32,
    bits: u64,
}

#[derive(Clone)]
pub struct ObjectSets {
    sets: Interner<Box<[Block]>>,
    unions: FxHashMap<(ObjectSet, ObjectSet), ObjectSet>,
    differences: FxHashMap<(ObjectSet, ObjectSet), ObjectSet>,
    scratch: Vec<Block>,
}

impl Default for ObjectSets {
    fn default() -> ObjectSets {
        let sets = Interner::from_iter([Box::default()]);
        ObjectSets { sets, unions: FxHashMap::default(), differences: FxHashMap::default(), scratch: Vec::new() }
    }
}

impl ObjectSets {
    fn blocks(&self, set: ObjectSet) -> &[Block] {
        &self.sets[set.0 as usize]
    }

    fn intern_scratch(&mut self) -> ObjectSet {
        let known = self.sets.get_index_of(&self.scratch[..]);
        ObjectSet(known.unwrap_or_else(|| self.sets.insert_full(self.scratch[..].into()).0) as u32)
    }

    pub fn of(&mut self, objects: impl IntoIterator<Item = Object>) -> ObjectSet {
        self.scratch.clear();
        self.scratch
            .extend(objects.into_iter().map(|object| Block { index: object.0 / 64, bits: 1 << (object.0 % 64) }));
        self.scratch.sort_unstable_by_key(|block| block.index);
        self.scratch.dedup_by(|next, kept| {
            kept.bits |= if next.index == kept.index { next.bits } else { 0 };
            next.index == kept.index
        });
        self.intern_scratch()
    }

    /// In increasing order.
    pub fn members(&self, set: ObjectSet) -> impl Iterator<Item = Object> {
        self.blocks(set).iter().flat_map(|block| {
            let rests =
                std::iter::successors(Some(block.bits), |bits| Some(bits & (bits - 1)).filter(|&rest| rest != 0));
            rests.map(|bits| Object(block.index * 64 + bits.trailing_zeros()))
        })
    }

    pub fn len(&self, set: ObjectSet) -> usize {
        self.blocks(set).iter().map(|block| block.bits.count_ones() as usize).sum()
    }

    pub fn contains(&self, set: ObjectSet, object: Object) -> bool {
        let blocks = self.blocks(set);
        let found = blocks.binary_search_by_key(&(object.0 / 64), |block| block.index);
        found.is_ok_and(|at| blocks[at].bits >> (object.0 % 64) & 1 == 1)
    }

    pub fn intersection(&mut self, left: ObjectSet, right: ObjectSet) -> ObjectSet {
        let only_left = self.difference(left, right);
        self.difference(left, only_left)
    }

    pub fn union_of(&mut self, sets: impl IntoIterator<Item = ObjectSet>) -> ObjectSet {
        sets.into_iter().fold(ObjectSet::EMPTY, |all, set| self.union(all, set))
    }

    /// `combine` must map two zeros to zero.
    fn merge(&mut self, left: ObjectSet, right: ObjectSet, combine: impl Fn(u64, u64) -> u64) -> ObjectSet {
        let operands = [left, right].map(|set| &*self.sets[set.0 as usize]);
        let [mut lefts, mut rights] = operands;
        self.scratch.clear();
        while let Some(index) = lefts.first().into_iter().chain(rights.first()).map(|block| block.index).min() {
            let take = |blocks: &mut &[Block]| match **blocks {
                [first, ref rest @ ..] if first.index == index => {
                    *blocks = rest;
                    first.bits
                }
                _ => 0,
            };
            let bits = combine(take(&mut lefts), take(&mut rights));
            if bits != 0 {
                self.scratch.push(Block { index, bits });
            }
        }
        match operands.map(|operand| *operand == self.scratch) {
            [true, _] => left,
            [_, true] => right,
            _ => self.intern_scratch(),
        }
    }
}

/// A table of sets whose handles can be combined.
pub trait Sets {
    type Handle: Copy + Eq + Hash;

    fn union(&mut self, left: Self::Handle, right: Self::Handle) -> Self::Handle;

    fn difference(&mut self, left: Self::Handle, right: Self::Handle) -> Self::Handle;
}

impl Sets for ObjectSets {
    type Handle = ObjectSet;

    fn union(&mut self, left: ObjectSet, right: ObjectSet) -> ObjectSet {
        let (low, high) = (left.min(right), left.max(right));
        if low == high || low.is_empty() {
            return high;
        }
        if let Some(&union) = self.unions.get(&(low, high)) {
            return union;
        }
        let union = self.merge(low, high, |low, high| low | high);
        self.unions.insert((low, high), union);
        union
    }

    fn difference(&mut self, left: ObjectSet, right: ObjectSet) -> ObjectSet {
        if left == right || left.is_empty() {
            return ObjectSet::EMPTY;
        } else if right.is_empty() {
            return left;
        }
        if let Some(&difference) = self.differences.get(&(left, right)) {
            return difference;
        }
        let difference = self.merge(left, right, |left, right| left & !right);
        self.differences.insert((left, right), difference);
        difference
    }
}

/// A set as a value of one of ascent's lattices, which have no other way to reach its table.
pub struct Set<'a, S: Sets>(pub S::Handle, pub &'a RefCell<S>);

impl<S: Sets> Clone for Set<'_, S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S: Sets> Copy for Set<'_, S> {}

impl<S: Sets> PartialEq for Set<'_, S> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<S: Sets> Eq for Set<'_, S> {}

impl<S: Sets> Hash for Set<'_, S> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl<S: Sets> PartialOrd for Set<'_, S> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        let union = self.1.borrow_mut().union(self.0, other.0);
        (union == self.0 || union == other.0).then(|| (union == self.0).cmp(&(union == other.0)))
    }
}

impl<S: Sets> Set<'_, S> {
    pub fn without(self, other: S::Handle) -> Self {
        Set(self.1.borrow_mut().difference(self.0, other), self.1)
    }
}

impl<S: Sets> ascent::Lattice for Set<'_, S> {
    fn join_mut(&mut self, other: Self) -> bool {
        let union = self.1.borrow_mut().union(self.0, other.0);
        std::mem::replace(&mut self.0, union) != union
    }

    fn meet_mut(&mut self, other: Self) -> bool {
        let common = self.without(self.without(other.0).0);
        std::mem::replace(self, common) != common
    }
}
