//! Who does things, and what each instruction does by itself.

use cranelift_entity::EntityRef;
use pefacts_facts::libc::{Action, Behaviour};
use pefacts_facts::{FunctionId, OpaqueEffect, ValueId};

use crate::points_to::{Activation, Phase, Runs, Solution, Timing};
use crate::sets::handle;

handle!(
    /// An activation of a function, or one of the three parties that are no function.
    Actor
);

impl Actor {
    /// All unknown code.
    pub const WORLD: Actor = Actor(0);
    /// The exit handlers and destructors.
    pub const EXIT: Actor = Actor(1);
    /// Other threads and signal handlers.
    pub const OTHERS: Actor = Actor(2);
    pub const FIRST_FUNCTION: usize = 3;

    pub fn of(solution: &Solution, activation: Activation) -> Option<Actor> {
        solution.activations.binary_search(&activation).ok().map(|index| Actor::new(Actor::FIRST_FUNCTION + index))
    }

    pub fn phase(self, solution: &Solution) -> Phase {
        self.index()
            .checked_sub(Actor::FIRST_FUNCTION)
            .map_or(solution.world_phase, |index| solution.activations[index].phase)
    }
}

/// What code may do besides reading and writing.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Deed {
    Allocates,
    Input,
    Output,
    /// A volatile access, or an instruction that must run for reasons that we cannot see.
    Unseen,
    Exits,
    Aborts,
    Jumps,
}

impl Deed {
    pub const ALL: [Deed; 7] =
        [Deed::Allocates, Deed::Input, Deed::Output, Deed::Unseen, Deed::Exits, Deed::Aborts, Deed::Jumps];
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Act {
    Calls(Actor),
    Does(Deed),
    /// Returns again after a `longjmp`.
    Resumes,
}

/// `(site, actor, act)`. An act of a party that is no function has no site.
pub type SiteAct = (Option<ValueId>, Actor, Act);

pub fn acts(solution: &Solution) -> Vec<SiteAct> {
    let mut acts = Vec::new();
    add_calls(solution, &mut acts);
    add_instructions(solution, &mut acts);
    add_parties(solution, &mut acts);
    crate::points_to::sorted(acts)
}

fn add_calls(solution: &Solution, acts: &mut Vec<SiteAct>) {
    let lookup = solution.lookup;
    for edge in &solution.edges {
        let Some(caller) = Actor::of(solution, edge.caller) else { continue };
        let mut own = Vec::new();
        match edge.runs {
            Runs::Body(function) => {
                own.extend(Actor::of(solution, Activation { function, ..edge.caller }).map(Act::Calls))
            }
            Runs::Library(function) => own.extend(lookup.behaviour(function).into_iter().flat_map(library_acts)),
            Runs::Unknown(callee) => {
                own.push(Act::Calls(Actor::WORLD));
                own.extend(callee.filter(|&callee| lookup.facts[callee].returns_twice).map(|_| Act::Resumes));
            }
        }
        for act in own {
            if edge.timing != Timing::AtExit {
                acts.push((Some(edge.site), caller, act));
            }
            match edge.timing {
                Timing::AtExit => acts.push((None, Actor::EXIT, act)),
                Timing::Concurrent => acts.push((None, Actor::OTHERS, act)),
                Timing::Own | Timing::Callback => {}
            }
        }
    }
}

fn library_acts(behaviour: &Behaviour) -> impl Iterator<Item = Act> {
    const ACTS: [(Action, Act); 9] = [
        (Action::Frees, Act::Does(Deed::Allocates)),
        (Action::Input, Act::Does(Deed::Input)),
        (Action::Output, Act::Does(Deed::Output)),
        (Action::Exits, Act::Does(Deed::Exits)),
        (Action::Exits, Act::Calls(Actor::EXIT)),
        (Action::Aborts, Act::Does(Deed::Aborts)),
        (Action::Jumps, Act::Does(Deed::Jumps)),
        (Action::Resumes, Act::Resumes),
        (Action::Synchronizes, Act::Calls(Actor::OTHERS)),
    ];
    let listed = ACTS.into_iter().filter(|(action, _)| behaviour.has(*action)).map(|(_, act)| act);
    listed.chain(behaviour.allocates().then_some(Act::Does(Deed::Allocates)))
}

fn add_instructions(solution: &Solution, acts: &mut Vec<SiteAct>) {
    let facts = solution.lookup.facts;
    let accesses =
        facts.accesses.iter().filter(|row| row.is_volatile || row.is_atomic).map(|row| (row.value, row.is_atomic));
    let opaques = facts.opaques.iter().filter(|row| row.effect != OpaqueEffect::None).map(|row| (row.value, true));
    for (site, synchronizes) in accesses.chain(opaques) {
        for actor in actors_of(solution, facts.function_of(site)) {
            acts.push((Some(site), actor, Act::Does(Deed::Unseen)));
            acts.extend(synchronizes.then_some((Some(site), actor, Act::Calls(Actor::OTHERS))));
        }
    }
}

fn actors_of(solution: &Solution, function: FunctionId) -> impl Iterator<Item = Actor> {
    [Phase::Inside, Phase::Outside]
        .into_iter()
        .filter_map(move |phase| Actor::of(solution, Activation { function, phase }))
}

fn add_parties(solution: &Solution, acts: &mut Vec<SiteAct>) {
    let destructors = solution.lookup.facts.functions.iter().filter(|function| function.is_destructor);
    let destructors =
        destructors.filter_map(|row| Actor::of(solution, Activation { function: row.id, phase: solution.world_phase }));
    acts.extend(destructors.map(|destructor| (None, Actor::EXIT, Act::Calls(destructor))));

    let escaped = solution.called_by_world.iter().filter_map(|&activation| Actor::of(solution, activation));
    acts.extend(escaped.chain([Actor::EXIT, Actor::OTHERS]).map(|callee| (None, Actor::WORLD, Act::Calls(callee))));
    acts.extend(Deed::ALL.map(|deed| (None, Actor::WORLD, Act::Does(deed))));
    // Unknown code may have threads and signal handlers of its own.
    acts.extend(has_unknown_code(solution).then_some((None, Actor::OTHERS, Act::Calls(Actor::WORLD))));
}

pub fn has_unknown_code(solution: &Solution) -> bool {
    solution.is_open || solution.edges.iter().any(|edge| matches!(edge.runs, Runs::Unknown(_)))
}
