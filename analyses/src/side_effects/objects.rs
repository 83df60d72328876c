//! The classes of objects that the rules for side effects speak of.

use crate::points_to::{Mode, Phase, Referent, Solution, sorted};
use crate::sets::{Object, ObjectSet, ObjectSets, Sets};

pub struct Classes {
    /// All but functions.
    pub readable: ObjectSet,
    /// All that anything may write, in the program or outside it.
    pub changing: ObjectSet,
    /// What a global, the world or another thread can reach.
    pub shared: ObjectSet,
    /// The stack memory that is not shared.
    pub private: ObjectSet,
    /// The stack and heap memory of [`Phase::Outside`].
    pub outside: ObjectSet,
    pub library: ObjectSet,
    /// The buffers that streams were given.
    pub buffers: ObjectSet,
    escaped: ObjectSet,
    static_objects: ObjectSet,
    writable: ObjectSet,
}

impl Classes {
    pub fn new(solution: &Solution, sets: &mut ObjectSets) -> Classes {
        let facts = solution.lookup.facts;
        let mut class = |holds: &dyn Fn(&Referent, Phase) -> bool| {
            sets.of(solution
                .objects()
                .filter(|&(_, referent, phase)| holds(referent, phase))
                .map(|(object, ..)| object))
        };
        let readable = class(&|referent, _| !matches!(referent, Referent::Function(_)));
        let lasting = class(&|referent, _| !referent.is_made_by_calls());
        let streams = class(&|referent, _| matches!(referent, Referent::Library(name) if name == "streams"));
        // The library's own memory changes unseen, and so may what is volatile.
        let restless = class(&|referent, _| match *referent {
            Referent::Global(global) => facts[global].is_volatile,
            Referent::Library(ref name) => name != "ctype",
            _ => referent.is_made_by_calls() || matches!(referent, Referent::StaticData(..)),
        });
        let mut classes = Classes {
            readable,
            changing: ObjectSet::EMPTY,
            shared: ObjectSet::EMPTY,
            private: class(&|referent, _| referent.is_on_stack()),
            outside: class(&|_, phase| phase == Phase::Outside),
            library: class(&|referent, _| matches!(referent, Referent::Library(_))),
            writable: class(&|referent, _| referent.is_writable(facts)),
            buffers: ObjectSet::EMPTY,
            escaped: solution.escaped,
            static_objects: solution.static_objects,
        };
        let buffers: Vec<ObjectSet> = sets.members(streams).flat_map(|streams| solution.held_by(streams)).collect();
        classes.buffers = sets.union_of(buffers);
        let written = solution.touched.iter().filter(|touched| touched.mode == Mode::Write);
        let written = sets.union_of(sorted(written.map(|touched| touched.objects).collect()));
        let changing = sets.union_of([written, restless, solution.escaped]);
        classes.changing = sets.intersection(changing, classes.writable);
        let roots = sets.union_of([lasting, solution.escaped, solution.given_for_later]);
        let reachable = solution.reachable(sets, roots, ObjectSet::EMPTY);
        classes.shared = sets.intersection(reachable, readable);
        classes.private = sets.difference(classes.private, classes.shared);
        classes
    }

    /// What an access through a pointer to these objects may touch.
    pub fn touched(&self, sets: &mut ObjectSets, mode: Mode, mut objects: ObjectSet) -> ObjectSet {
        if sets.contains(objects, Object::WORLD) {
            // The user promises that nothing writes static data through a dynamic pointer, but it may be read so.
            let escaped = sets.difference(self.escaped, self.static_objects);
            objects = sets.union(objects, escaped);
        }
        let is_dynamic = sets.contains(objects, Object::WORLD) || !sets.intersection(objects, self.outside).is_empty();
        if mode == Mode::Read && is_dynamic {
            objects = sets.union(objects, self.static_objects);
        }
        sets.intersection(objects, if mode == Mode::Read { self.readable } else { self.writable })
    }
}
