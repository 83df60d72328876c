//! Which nodes are dynamic, given the keys.

use ascent::{Lattice, ascent_run};
use cranelift_entity::EntitySet;

use super::explain::Cause;
use super::graph::{ADDRESS, BOUND, CHOICE, DOUBT, EXIT, Graph, Kind, Loop, Node, OVERLAP, Roles, VALUE};
use super::keys::Keys;
use super::prospects::Prospects;
use super::set_of;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outlook {
    /// What is known on every run.
    Certain,
    /// What is known if points-to's doubts are groundless, and each selector is known wherever it can be.
    Likely,
}

pub struct Times {
    pub dynamic: EntitySet<Node>,
    /// Static, but dynamic control chose among several values.
    pub split: EntitySet<Node>,
    /// `(node, culprit, cause)`: why a node is dynamic other than by the data that flows into it. One that is its own
    /// culprit starts a chain.
    pub causes: Vec<(Node, Node, Cause)>,
}

/// The dynamic decision that chose a key, and how many loops deep. Of equally deep ones the first stands for all, so
/// that a node is not visited again for each.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Hash)]
struct Chosen(u32, Node);

impl Lattice for Chosen {
    fn meet_mut(&mut self, other: Chosen) -> bool {
        (other.0 < self.0).then(|| *self = other).is_some()
    }

    fn join_mut(&mut self, other: Chosen) -> bool {
        (other.0 > self.0).then(|| *self = other).is_some()
    }
}

pub fn times(graph: &Graph, prospects: &Prospects, keys: &Keys, outlook: Outlook) -> Times {
    let is_selector = |node| keys.selectors.contains(node);
    let flows = |from, to, role: Roles| match outlook {
        Outlook::Certain => role.meets(VALUE | ADDRESS | DOUBT | OVERLAP),
        Outlook::Likely => role.meets(VALUE | ADDRESS) && (!is_selector(to) || prospects.hopeful.contains(from)),
    };
    let is_kept_apart = |merge| match graph.kind(merge) {
        Kind::Leave => graph.inputs(merge, VALUE).all(is_selector),
        Kind::Returned => false,
        _ => is_selector(merge) || keys.paying_steps.contains(merge),
    };
    // Data flow has settled most nodes. Of those, the rules are given only the ones that they can learn from.
    let is_settled = |node| match outlook {
        Outlook::Certain => prospects.tainted.contains(node),
        Outlook::Likely => !prospects.hopeful.contains(node),
    };
    let settled = || graph.nodes.keys().filter(|&node| is_settled(node));
    let is_telling = |node| {
        graph.kind(node) == Kind::Header || graph.uses(node).any(|(user, role)| !is_settled(user) || role.meets(CHOICE))
    };
    let exit_of = |nest: Loop| graph.loops[nest].exit;

    let result = ascent_run! {
        relation dynamic(Node);
        /// `(node, culprit, cause)`.
        relation cause(Node, Node, Cause);
        /// The node has several static values at once.
        lattice split(Node, Chosen);
        /// `(loop, header)`: the loop is unrolled by this key.
        relation unrolled_by(Loop, Node);
        /// `(loop, header)`: this value varies round the loop, and is not in the key.
        relation follower(Loop, Node);
        /// No two iterations have the same key.
        relation advances(Loop);
        /// `(loop, culprit)`: its iterations do not each get a copy.
        relation spoiled(Loop, Node);
        relation advancing(Node) = keys.advancing.iter().map(|&header| (header,)).collect();
        relation counter(Node, Node) = keys.counters.iter().map(|&(header, test, _)| (header, test)).collect();

        // BT1, a dynamic parameter, a `volatile` read, the result of an unknown function.
        dynamic(node) <-- for node in settled(), if is_telling(node);
        // BT2, `y = x + dynamic`, `y = table[dynamic]`, `*cell = dynamic`, `f(dynamic)`.
        dynamic(user) <--
            dynamic(node), for (user, role) in graph.uses(*node), if !is_settled(user) && flows(*node, user, role);
        dynamic(node) <-- cause(node, _, _), if !is_settled(*node);

        // BT3, `x = dynamic ? 1 : 2`.
        cause(merge, decision, Cause::Choice) <--
            dynamic(decision), for merge in graph.users(*decision, CHOICE), if !is_kept_apart(merge);
        // BT4, `pc = dynamic ? target : pc + 1`. Paths with different keys are not merged.
        split(merge, Chosen(graph.depth(merge).min(graph.depth(*decision)), *decision)) <--
            dynamic(decision), for merge in graph.users(*decision, CHOICE), if is_kept_apart(merge);
        split(user, Chosen(graph.depth(user).min(*depth), *decision)) <--
            split(node, ?Chosen(depth, decision)), for (user, role) in graph.uses(*node), if !is_settled(user),
            if role != OVERLAP || outlook == Outlook::Certain;

        // BT5, `while (dynamic)`. A test on a key that was chosen inside the loop is no better.
        cause(exit, decision, Cause::Exit) <-- dynamic(decision), for exit in graph.users(*decision, EXIT | BOUND);
        cause(exit, decision, Cause::Exit) <--
            split(exit, ?Chosen(depth, decision)), if graph.kind(*exit) == Kind::Exit && *depth == graph.depth(*exit);

        // BT6. A counter is a key only while its bound is static.
        unrolled_by(graph.nest(*header), header) <-- counter(header, _);
        unrolled_by(graph.nest(header), header) <--
            for header in graph.with_kind(|kind| kind == Kind::Header), if is_selector(header);
        cause(header, test, Cause::Carried) <-- dynamic(test), counter(header, test), if !is_selector(*header);

        // BT7, `total += 2`. A value outside the key is static only if each iteration gets a copy of its own. That
        // fails if the loop is not unrolled, if paths with one key meet at its header, or if a key may come round
        // again before a dynamic exit.
        follower(graph.nest(header), header) <--
            for header in graph.with_kind(|kind| kind == Kind::Header), !unrolled_by(_, header);
        advances(nest) <-- advancing(header), unrolled_by(nest, header);
        cause(header, header, Cause::NotUnrolled) <-- follower(nest, header), !unrolled_by(nest, _);
        spoiled(nest, key) <-- dynamic(key), unrolled_by(nest, key);
        spoiled(nest, decision) <--
            split(key, ?Chosen(depth, decision)), unrolled_by(nest, key), if *depth == graph.depth(*key);
        cause(header, decision, Cause::Carried) <--
            split(header, ?Chosen(depth, decision)), follower(_, header), if *depth == graph.depth(*header);
        spoiled(nest, exit) <--
            dynamic(exit), let nest = graph.nest(*exit), if *exit == exit_of(nest), !advances(nest);
        cause(header, culprit, Cause::Carried) <-- spoiled(nest, culprit), follower(nest, header);
    };
    let dynamic = set_of(settled().chain(result.dynamic.into_iter().map(|(node,)| node)));
    let split = set_of(result.split.into_iter().map(|(node, _)| node).filter(|&node| !dynamic.contains(node)));
    Times { dynamic, split, causes: result.cause }
}
