//! Sets of addresses, held as a set of objects for each place. Moving such a set costs nothing per object.

use pefacts_facts::{Place, Step};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::sets::{Interner, Object, ObjectSet, ObjectSets, Sets, handle};

handle!(TargetSet);
handle!(
    /// A sequence of steps.
    Path
);

impl TargetSet {
    pub const EMPTY: TargetSet = TargetSet(0);
}

impl Path {
    pub const EMPTY: Path = Path(0);
}

pub type Steps = SmallVec<[Step; 2]>;

pub struct Paths(Interner<Steps>);

impl Default for Paths {
    fn default() -> Paths {
        Paths(Interner::from_iter([Steps::new()]))
    }
}

impl Paths {
    pub fn intern(&mut self, steps: Steps) -> Path {
        Path(self.0.insert_full(steps).0 as u32)
    }

    pub fn steps(&self, path: Path) -> &Steps {
        &self.0[path.0 as usize]
    }

    /// Adds the paths of `other`, and gives what each is called here.
    pub fn import(&mut self, other: &Paths) -> Vec<Path> {
        other.0.iter().map(|steps| self.intern(steps.clone())).collect()
    }
}

/// In a set with more places than this, an object that is at several is taken to be at any. That ends the cycles in
/// which an address moves on each time round.
const MOST_PLACES: usize = 8;

type Part = (Place, ObjectSet);
type Parts = SmallVec<[Part; 2 * MOST_PLACES]>;

pub struct TargetSets {
    pub objects: ObjectSets,
    pub paths: Paths,
    /// Sorted by place. An object that may be anywhere is at no other place.
    sets: Interner<Box<[Part]>>,
    unions: FxHashMap<(TargetSet, TargetSet), TargetSet>,
    differences: FxHashMap<(TargetSet, TargetSet), TargetSet>,
    moves: FxHashMap<(TargetSet, Path), TargetSet>,
}

impl Default for TargetSets {
    fn default() -> TargetSets {
        TargetSets {
            objects: ObjectSets::default(),
            paths: Paths::default(),
            sets: Interner::from_iter([Box::default()]),
            unions: FxHashMap::default(),
            differences: FxHashMap::default(),
            moves: FxHashMap::default(),
        }
    }
}

impl TargetSets {
    pub fn parts(&self, set: TargetSet) -> &[Part] {
        &self.sets[set.0 as usize]
    }

    pub fn single(&mut self, object: Object, place: Place) -> TargetSet {
        let objects = self.objects.of([object]);
        self.at(objects, place)
    }

    pub fn at(&mut self, objects: ObjectSet, place: Place) -> TargetSet {
        self.intern(Parts::from_slice(&[(place, objects)]))
    }

    /// The objects that the addresses lie in.
    pub fn objects_of(&mut self, set: TargetSet) -> ObjectSet {
        self.objects.union_of(self.sets[set.0 as usize].iter().map(|part| part.1))
    }

    pub fn after(&mut self, set: TargetSet, path: Path) -> TargetSet {
        if path == Path::EMPTY || self.parts(set).iter().all(|part| part.0 == Place::ANYWHERE) {
            return set;
        }
        if let Some(&moved) = self.moves.get(&(set, path)) {
            return moved;
        }
        let parts = self.moved_parts(set, path).collect();
        let moved = self.normalized(parts);
        self.moves.insert((set, path), moved);
        moved
    }

    pub fn moved_parts(&self, set: TargetSet, path: Path) -> impl Iterator<Item = Part> {
        let steps = self.paths.steps(path);
        self.parts(set).iter().map(|&(place, objects)| (steps.iter().copied().fold(place, Place::after), objects))
    }

    fn intern(&mut self, mut parts: Parts) -> TargetSet {
        parts.retain(|part| !part.1.is_empty());
        let known = self.sets.get_index_of(&parts[..]);
        TargetSet(known.unwrap_or_else(|| self.sets.insert_full(parts[..].into()).0) as u32)
    }

    fn normalized(&mut self, mut parts: Parts) -> TargetSet {
        let sets = &mut self.objects;
        parts.push((Place::ANYWHERE, ObjectSet::EMPTY));
        parts.sort_unstable();
        parts.dedup_by(|next, kept| {
            kept.1 = if next.0 == kept.0 { sets.union(kept.1, next.1) } else { kept.1 };
            next.0 == kept.0
        });
        let mut anywhere = objects_at(&parts, Place::ANYWHERE);
        parts.iter_mut().for_each(|part| part.1 = sets.difference(part.1, anywhere));
        if parts.iter().filter(|part| !part.1.is_empty()).count() > MOST_PLACES {
            let repeated = repeated(sets, &parts);
            parts.iter_mut().for_each(|part| part.1 = sets.difference(part.1, repeated));
            anywhere = sets.union(anywhere, repeated);
        }
        parts.iter_mut().filter(|part| part.0 == Place::ANYWHERE).for_each(|part| part.1 = anywhere);
        self.intern(parts)
    }
}

fn objects_at(parts: &[Part], place: Place) -> ObjectSet {
    parts.binary_search_by_key(&place, |part| part.0).map_or(ObjectSet::EMPTY, |at| parts[at].1)
}

/// The objects that are in more than one part.
fn repeated(sets: &mut ObjectSets, parts: &[Part]) -> ObjectSet {
    let mut members: Vec<Object> = parts.iter().flat_map(|part| sets.members(part.1)).collect();
    members.sort();
    sets.of(members.chunk_by(|left, right| left == right).filter(|run| run.len() > 1).map(|run| run[0]))
}

impl Sets for TargetSets {
    type Handle = TargetSet;

    fn union(&mut self, left: TargetSet, right: TargetSet) -> TargetSet {
        let (low, high) = (left.min(right), left.max(right));
        if low == high || low == TargetSet::EMPTY {
            return high;
        }
        if let Some(&union) = self.unions.get(&(low, high)) {
            return union;
        }
        let union = self.normalized(self.parts(low).iter().chain(self.parts(high)).copied().collect());
        self.unions.insert((low, high), union);
        union
    }

    fn difference(&mut self, left: TargetSet, right: TargetSet) -> TargetSet {
        if left == right {
            return TargetSet::EMPTY;
        } else if right == TargetSet::EMPTY {
            return left;
        }
        if let Some(&difference) = self.differences.get(&(left, right)) {
            return difference;
        }
        let mut parts = Parts::from_slice(self.parts(left));
        for (place, objects) in &mut parts {
            let others = [*place, Place::ANYWHERE].map(|place| objects_at(self.parts(right), place));
            *objects = others.into_iter().fold(*objects, |rest, others| self.objects.difference(rest, others));
        }
        let difference = self.intern(parts);
        self.differences.insert((left, right), difference);
        difference
    }
}
