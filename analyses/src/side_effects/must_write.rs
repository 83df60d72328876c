//! The objects that every returning call of a function has written.

use std::cell::RefCell;

use ascent::{Dual, Lattice};
use cranelift_entity::SecondaryMap;
use pefacts_facts::libc::Action;
use pefacts_facts::{BlockId, FunctionId, Op, Terminator, ValueId};

use crate::points_to::{Mode, Phase, Referent, Runs, Solution, Timing};
use crate::sets::{Object, ObjectSet, ObjectSets, Set};

/// What happens at an instruction, as far as it bears on what must be written.
#[derive(Clone)]
enum Event {
    /// Writes this set's one object.
    Write(ObjectSet),
    /// Runs one of these bodies.
    Call(Vec<FunctionId>),
}

pub fn find(solution: &Solution) -> SecondaryMap<FunctionId, Vec<Object>> {
    let mut sets = ObjectSets::default();
    let events = events(solution, &mut sets);
    let sets = RefCell::new(sets);
    let mut written = SecondaryMap::new();
    for (function, objects) in run_rules(solution, &events, &sets) {
        written[function] = sets.borrow().members(objects).collect();
    }
    written
}

fn run_rules<'a>(
    solution: &Solution,
    events: &SecondaryMap<BlockId, Vec<Event>>,
    sets: &'a RefCell<ObjectSets>,
) -> Vec<(FunctionId, ObjectSet)> {
    let (lookup, facts) = (solution.lookup, solution.lookup.facts);
    let inside = solution.activations.iter().filter(|activation| activation.phase == Phase::Inside);
    let found = ascent::ascent_run! {
        struct Rules<'a>;
        /// `(block, count, objects)`: every path to just after this many of the block's events has written these.
        lattice written(BlockId, usize, Dual<Set<'a, ObjectSets>>);
        /// `(function, objects)`: so has every path through the function.
        lattice returns(FunctionId, Dual<Set<'a, ObjectSets>>);
        /// `(block, count, callee)`: the next event may be this call.
        relation calls(BlockId, usize, FunctionId);

        calls(block, count, callee) <--
            for (block, own) in events.iter(), for (count, event) in own.iter().enumerate(),
            if let Event::Call(callees) = event, for callee in callees;

        // MW1, the entry.
        written(entry, 0, Dual(Set(ObjectSet::EMPTY, sets))) <--
            for activation in inside.clone(), if let Some(entry) = facts.entry_block(activation.function);
        // MW2, a store to the one object that its address can lie in.
        written(block, count + 1, Dual(before.0.join(Set(*object, sets)))) <--
            written(block, count, before), if let Some(Event::Write(object)) = events[*block].get(*count);
        // MW3, a call. No path leads on from one that never returns.
        written(block, count + 1, Dual(before.0.join(within.0))) <--
            written(block, count, before), calls(block, count, callee), returns(callee, within);
        // MW4, an edge.
        written(edge.target, 0, objects) <--
            written(block, count, objects), if *count == events[*block].len(), for edge in lookup.edges.of(*block);
        // MW5, a return.
        returns(facts[*block].function, objects) <--
            written(block, count, objects), if *count == events[*block].len() && facts[*block].terminator == Terminator::Return;
    };
    found.returns.into_iter().map(|(function, objects)| (function, objects.0.0)).collect()
}

fn events(solution: &Solution, sets: &mut ObjectSets) -> SecondaryMap<BlockId, Vec<Event>> {
    let facts = solution.lookup.facts;
    let mut placed: Vec<(ValueId, Event)> = Vec::new();

    let writes = solution.touched.iter().filter(|it| it.mode == Mode::Write && it.activation.phase == Phase::Inside);
    let mut writes: Vec<_> =
        writes.filter(|touched| !touched.is_own_frame && always_writes(solution, touched.site)).collect();
    writes.sort_by_key(|touched| touched.site);
    for at_site in writes.chunk_by(|left, right| left.site == right.site) {
        let mut objects = at_site.iter().flat_map(|touched| solution.object_sets().members(touched.objects));
        let is_vague =
            |it| matches!(solution.referent(solution.id(it)), Referent::World | Referent::StaticData(_, None));
        let only = objects.next().filter(|&first| !is_vague(first) && objects.all(|other| other == first));
        placed.extend(only.map(|object| (at_site[0].site, Event::Write(sets.of([object])))));
    }

    let calls: Vec<_> =
        solution.edges.iter().filter(|edge| edge.timing == Timing::Own && edge.caller.phase == Phase::Inside).collect();
    for at_site in calls.chunk_by(|left, right| left.site == right.site) {
        let bodies =
            at_site.iter().map(|edge| if let Runs::Body(function) = edge.runs { Some(function) } else { None });
        placed.extend(bodies.collect::<Option<_>>().map(|bodies| (at_site[0].site, Event::Call(bodies))));
    }

    let mut events = SecondaryMap::<BlockId, Vec<Event>>::new();
    for (site, event) in placed {
        facts[site].block.into_iter().for_each(|block| events[block].push(event.clone()));
    }
    events
}

/// A store, or a call such as `memset` with a constant size.
fn always_writes(solution: &Solution, site: ValueId) -> bool {
    let lookup = solution.lookup;
    let constant_size = || {
        let behaviour = lookup.behaviour(lookup.call_sites.get(site)?.callee?).filter(|it| !it.has(Action::Input))?;
        Some(lookup.constants.get(lookup.operands_of(site).nth(1 + behaviour.position(Action::Size)?)?)?.number)
    };
    matches!(lookup.facts[site].op, Op::Store | Op::Copy | Op::Clear) || constant_size().is_some_and(|size| size > 0)
}
