//! Andersen's rules as the textbooks give them, with a row for each pair. The solver is held against them.

use std::collections::BTreeSet;

use crepe::crepe;
use pefacts_facts::{Place, Step};

use super::graph::{Graph, Node};
use super::memory::Mode;
use super::targets::Steps;
use crate::sets::Object;

const WORD: u32 = 8;
/// The rules stop at this many fields. Below it the solver keeps every place apart.
const FIELDS: u32 = 8;

/// An object, and the index of one of its words.
type Field = (Object, u32);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Constraint {
    /// `to = &object`.
    Address { to: Node, object: Object },
    /// `to = &from->field`; field 0 makes it a copy.
    Shift { to: Node, from: Node, field: u32 },
    /// `to = from->field`.
    Load { to: Node, from: Node, field: u32 },
    /// `to->field = from`.
    Store { to: Node, from: Node, field: u32 },
}

crepe! {
    @input
    struct Given(Constraint);
    @output
    struct PointsTo(Node, Field);
    struct Holds(Field, Field);

    PointsTo(to, (object, 0)) <- Given(constraint), let Constraint::Address { to, object } = constraint;
    PointsTo(to, (target.0, target.1 + field)) <-
        Given(constraint), let Constraint::Shift { to, from, field } = constraint,
        PointsTo(from, target), (target.1 < FIELDS);
    PointsTo(to, target) <-
        Given(constraint), let Constraint::Load { to, from, field } = constraint,
        PointsTo(from, base), let cell = (base.0, base.1 + field), Holds(cell, target);
    Holds((base.0, base.1 + field), target) <-
        Given(constraint), let Constraint::Store { to, from, field } = constraint,
        PointsTo(to, base), PointsTo(from, target);
}

struct Solved {
    graph: Graph,
    nodes: Vec<Node>,
    expected: BTreeSet<(Node, Field)>,
}

/// The first node points to `crowd` further objects. Rounds run between the constraints, as when calls add them.
fn solve(seed: u64, crowd: usize) -> Solved {
    let (mut random, mut graph) = (fastrand::Rng::with_seed(seed), Graph::new(WORD));
    let nodes: Vec<Node> = (0..random.usize(3..16)).map(|_| graph.new_nodes(1)).collect();
    let objects: Vec<Object> = (0..crowd + 4).map(|_| graph.new_object(None, true)).collect();
    let mut constraints: Vec<_> =
        objects[4..].iter().map(|&object| Constraint::Address { to: nodes[0], object }).collect();
    for _ in 0..random.usize(..3 * nodes.len()) {
        let [to, from] = [(); 2].map(|()| nodes[random.usize(..nodes.len())]);
        let field = random.u32(..3);
        constraints.push(match random.u32(..9) {
            0 | 1 => Constraint::Address { to, object: objects[random.usize(..4)] },
            2 | 3 => Constraint::Shift { to, from, field: 0 },
            4 => Constraint::Shift { to, from, field },
            5 | 6 => Constraint::Load { to, from, field },
            _ => Constraint::Store { to, from, field },
        });
    }
    for &constraint in &constraints {
        add(&mut graph, constraint);
        if random.u32(..6) == 0 {
            graph.advance();
        }
    }
    while graph.advance() {}

    let mut rules = Crepe::new();
    rules.extend(constraints.into_iter().map(Given));
    let expected = rules.run().0.into_iter().map(|PointsTo(node, field)| (node, field)).collect();
    Solved { graph, nodes, expected }
}

fn add(graph: &mut Graph, constraint: Constraint) {
    let path = |graph: &mut Graph, field| {
        graph.sets.get_mut().paths.intern(Steps::from_iter((field > 0).then_some(Step::Member(field * WORD))))
    };
    match constraint {
        Constraint::Address { to, object } => graph.address(to, object, Place::START),
        Constraint::Shift { to, from, field } => {
            let path = path(graph, field);
            graph.flow(to, from, path);
        }
        Constraint::Load { to, from, field } => {
            let path = path(graph, field);
            graph.access(Mode::Read, from, path, WORD, to);
        }
        Constraint::Store { to, from, field } => {
            let path = path(graph, field);
            graph.access(Mode::Write, to, path, WORD, from);
        }
    }
}

impl Solved {
    fn found(&self) -> BTreeSet<(Node, Field)> {
        let (sets, mut found) = (self.graph.sets.borrow(), BTreeSet::new());
        for &node in &self.nodes {
            for &(place, objects) in sets.parts(self.graph.targets(node)) {
                let fields = (0..2 * FIELDS).filter(|field| place.overlaps(1, Place::at(field * WORD), 1));
                found.extend(fields.flat_map(|field| sets.objects.members(objects).map(move |it| (node, (it, field)))));
            }
        }
        found
    }
}

#[test]
fn the_solver_finds_just_what_the_rules_do() {
    let mut exact_count = 0;
    for seed in 0..3500 {
        let solved = solve(seed, 0);
        if solved.expected.iter().all(|(_, field)| field.1 < FIELDS) {
            assert_eq!(solved.found(), solved.expected, "seed {seed}");
            exact_count += usize::from(solved.expected.len() > 10);
        } else {
            assert!(solved.found().is_superset(&solved.expected), "seed {seed}");
        }
    }
    assert!(exact_count > 300, "only {exact_count} graphs were worth comparing");
}

#[test]
fn merging_saturated_nodes_loses_nothing() {
    for seed in 0..25 {
        let solved = solve(seed, 130);
        assert!(solved.found().is_superset(&solved.expected), "seed {seed}");
    }
}
