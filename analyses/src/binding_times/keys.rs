//! Which values keep paths apart: the rules that find a program counter, and the loops that are worth unrolling.
//!
//! These rules are optimistic. The specializer often knows more than an analysis can, and a key that it does not
//! know costs nothing, whereas a missing one loses the specialization.

use std::cell::RefCell;

use ascent::ascent_run;
use cranelift_entity::{EntitySet, SecondaryMap};
use pefacts_facts::KeyReason;

use super::graph::{ADDRESS, BOUND, CHOICE, DOUBT, EXIT, Graph, Kind, Loop, Node, OVERLAP, Roles, Storage, VALUE};
use super::members;
use super::prospects::Prospects;

/// How many nodes the rules may visit from all header values together, and from each at least.
const MOST_VISITS: usize = 1_500_000;
const FEWEST_VISITS: usize = 1000;

/// How a value that is carried round a loop bears on another node of that loop.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Link {
    Computed,
    /// Through the static data that it selects.
    LookedUp,
    /// Through a decision on that data.
    Chosen,
}

#[derive(Default)]
pub struct Keys {
    /// The values that select static data which decides control, with all that flows into them.
    pub selectors: EntitySet<Node>,
    /// Dynamic values at which the selectors' slice stops.
    pub recovered: Vec<Node>,
    /// `(header, test, reason)`: unroll by this counter, if this exit test is static.
    pub counters: Vec<(Node, Node, KeyReason)>,
    /// `(header, node)`: the node is on the counter's way round its loop.
    pub steps: Vec<(Node, Node)>,
    /// Those of these nodes whose counter is worth a copy for each of its values.
    pub paying_steps: EntitySet<Node>,
    /// Header values that never come back to a value that they had.
    pub advancing: Vec<Node>,
    /// Loops that a selector steers.
    pub steered: Vec<Loop>,
}

impl Prospects {
    fn is_dynamic_bit(&self, graph: &Graph, node: Node) -> bool {
        graph.kind(node) == Kind::Bit && self.tainted.contains(node)
    }

    fn hopeful_inputs(&self, graph: &Graph, node: Node) -> impl Iterator<Item = Node> {
        let is_end = self.is_dynamic_bit(graph, node);
        graph.inputs(node, VALUE | ADDRESS | DOUBT).filter(move |&input| self.hopeful.contains(input) && !is_end)
    }
}

/// What the decisions ask for, found from them backwards.
struct Demand {
    /// The addresses of static data that decides control, and the dispatches.
    selects: Vec<(Node,)>,
    /// The header values that may be known on the way in and on the way round, and may be of use if they are.
    carried: Vec<(Node,)>,
}

fn demand(graph: &Graph, prospects: &Prospects) -> Demand {
    let Prospects { tainted, hopeful, promising, lookups, .. } = prospects;
    let hopeful_inputs = |node| prospects.hopeful_inputs(graph, node);
    let is_carried = |node| {
        graph.kind(node) == Kind::Header
            && promising.contains(node)
            && hopeful_inputs(node).any(|input| graph.is_in_loop_of(input, node))
    };
    let result = ascent_run! {
        /// It flows into a decision that may be static.
        relation informs(Node);
        relation selects(Node);
        relation may_reach_selector(Node);
        /// `(loop, node)`: it flows into a test that leaves this loop.
        relation ends(Loop, Node);
        relation carried(Node);

        // D1, `switch (code[pc])`, `node->run(node)`, `goto *next`.
        informs(decision) <-- for decision in graph.with_kind(Kind::is_decision), if hopeful.contains(decision);
        informs(input) <-- informs(node), for input in hopeful_inputs(*node);
        selects(address) <-- informs(load), if lookups.contains(*load), for address in graph.inputs(*load, ADDRESS);
        selects(dispatch) <-- for dispatch in graph.with_kind(|kind| kind == Kind::Dispatch);
        may_reach_selector(node) <-- selects(node);
        may_reach_selector(input) <--
            may_reach_selector(node), if promising.contains(*node), for input in hopeful_inputs(*node);

        // D2, `i < n`.
        ends(nest, test) <--
            for (nest, data) in graph.loops.iter(), for test in graph.inputs(data.exit, BOUND),
            if promising.contains(test);
        ends(nest, input) <--
            ends(nest, node), if graph.kind(*node) != Kind::Header || graph.nest(*node) != *nest,
            for input in hopeful_inputs(*node), if promising.contains(input) && graph.is_within(input, *nest);

        carried(header) <-- may_reach_selector(header), if is_carried(*header);
        carried(header) <-- ends(nest, header), if graph.nest(*header) == *nest && is_carried(*header);
        carried(header) <-- informs(header), if !tainted.contains(*header) && is_carried(*header);
    };
    Demand { selects: result.selects, carried: result.carried }
}

/// `forced` are the nodes that the user put in the key.
pub fn keys(graph: &Graph, prospects: &Prospects, forced: &[Node]) -> Keys {
    let Prospects { tainted, hopeful, promising, from_input, lookups } = prospects;
    let demand = demand(graph, prospects);
    let is_dynamic_bit = |node| prospects.is_dynamic_bit(graph, node);
    let hopeful_inputs = |node| prospects.hopeful_inputs(graph, node);
    // Each search goes breadth first, so one that is cut short has seen what is near its header.
    let allowance = FEWEST_VISITS.max(MOST_VISITS / demand.carried.len().max(1)) / 2;
    let visits = RefCell::new(SecondaryMap::<Node, [usize; 2]>::new());
    let may_visit = |header: Node, search: usize| {
        let count = &mut visits.borrow_mut()[header][search];
        *count += 1;
        *count <= allowance
    };
    let uses_in_loop = |node, header| {
        let uses =
            graph.uses(node).filter(|&(user, role)| role != OVERLAP && hopeful.contains(user) && !is_dynamic_bit(user));
        uses.filter(move |&(user, _)| graph.is_in_loop_of(user, header))
    };
    let is_header_of = |node, nest| graph.kind(node) == Kind::Header && graph.nest(node) == nest;
    let exit_of = |header| graph.loops[graph.nest(header)].exit;
    let extend = |link, user, role: Roles| match link {
        Link::Computed if role.meets(CHOICE | EXIT | BOUND) => None,
        _ if role.meets(CHOICE | EXIT | BOUND) => Some(Link::Chosen),
        Link::Computed if role == ADDRESS && lookups.contains(user) => Some(Link::LookedUp),
        _ => Some(link),
    };

    let result = ascent_run! {
        relation carried(Node) = demand.carried;
        /// `(header, node, is_changed, is_alone)`: within the loop, the header's value flows into the node, if it is
        /// alone without passing through another value of that header.
        relation carries(Node, Node, bool, bool);
        /// Arithmetic may give it a new value each time round, without end.
        relation grows(Node);
        relation grows_alone(Node);
        /// `(header, node, link)`, within one iteration.
        relation influences(Node, Node, Link);
        /// An influence passes this value of its own loop's header.
        relation passable(Node);
        /// The static data that it selects says how its loop goes on.
        relation steers(Node);
        /// `(other, header)`: the header picks the static data that the other, which grows, is set from.
        relation indexes(Node, Node);
        /// `(other, header)`: the header keeps a value for the other.
        relation saves(Node, Node);
        /// `(header, test)`: the test compares a counter with its bound.
        relation tested(Node, Node);
        /// `(leave, header)`: the counter is used after its loop.
        relation outlives(Node, Node);
        /// A header value that has few enough values to be a selector.
        relation may_select(Node);
        relation selects(Node) = demand.selects;
        relation selector(Node);
        relation steered(Loop);
        /// It may keep its value for another iteration.
        relation recirculates(Node);
        relation decoded(Node);
        relation fetches(Node, Node);
        /// A dynamic value on its way into a selector.
        relation spoils(Node);
        relation recovered(Node);
        relation jumps(Node);
        relation advancing(Node);
        relation bounded(Node, Node);
        /// `(loop, node)`: unrolling makes the node known.
        relation gains(Loop, Node);
        /// Unrolling lets an array's elements become variables.
        relation scalarizes(Loop);
        relation works(Loop);
        relation pays(Node, Node);
        relation worthwhile(Node, Node);
        relation counter(Node, Node, KeyReason);
        relation step(Node, Node);
        relation paying_step(Node);

        // K1, `for (...; ...; i++)`. A lookup or a test has few results, so growth stops there.
        carries(header, header, false, true) <-- carried(header);
        carries(header, user, is_changed, is_alone) <--
            carries(header, node, was_changed, was_alone), if may_visit(*header, 0),
            for (user, role) in uses_in_loop(*node, *header),
            if role.meets(VALUE | DOUBT) && !matches!(graph.kind(user), Kind::Test | Kind::Bit),
            let is_changed = *was_changed || matches!(graph.kind(user), Kind::Arithmetic | Kind::EarlyCall),
            let is_alone = *was_alone && (user == *header || !is_header_of(user, graph.nest(*header)));
        grows(header) <-- carried(header), carries(header, header, true, _);
        grows_alone(header) <-- carried(header), carries(header, header, true, true);

        // K2. An influence ends at a value that grows round the same loop. Threaded code fetches its next handler
        // before the header, so it passes the others.
        passable(header) <-- carried(header), !grows(header);
        influences(header, header, Link::Computed) <-- carried(header);
        influences(header, user, next) <--
            influences(header, node, link), passable(node),
            for (user, role) in uses_in_loop(*node, *header), if let Some(next) = extend(*link, user, role);
        influences(header, user, next) <--
            influences(header, node, link), if may_visit(*header, 1),
            if node == header && *link == Link::Computed || !is_header_of(*node, graph.nest(*header)),
            for (user, role) in uses_in_loop(*node, *header), if let Some(next) = extend(*link, user, role);

        // K3, `pc = code[pc + 1]`, `while (*format)`, `pc = calls[--top]`. An index that just counts round a dynamic
        // loop does none of these.
        steers(header) <--
            influences(header, node, link), if *link != Link::Computed, if node == header || *node == exit_of(*header);
        indexes(other, header) <--
            influences(header, other, Link::LookedUp), if is_header_of(*other, graph.nest(*header)), grows(other);
        steers(header) <-- selects(other), indexes(other, header);
        // `resume = pc + 1`, and later `pc = resume`.
        saves(other, header) <--
            influences(header, other, Link::Computed), if is_header_of(*other, graph.nest(*header)),
            !grows_alone(header);
        steers(header) <-- steers(other), saves(other, header);

        // K4. The slice takes in all that flows into a selector, but for what grows and does not steer.
        may_select(header) <-- passable(header);
        may_select(header) <-- steers(header);
        // `for (i = 0; i < n && names[i] != wanted; i++)`, and then `switch (kinds[i])`.
        tested(header, test) <--
            grows(header), influences(header, test, Link::Computed),
            if promising.contains(*test) && graph.users(*test, BOUND).any(|exit| exit == exit_of(*header));
        outlives(leave, header) <--
            tested(header, test), if from_input.contains(*test),
            carries(header, node, _, true), for leave in graph.users(*node, VALUE),
            if graph.kind(leave) == Kind::Leave && !graph.is_in_loop_of(leave, *header);
        may_select(header) <-- selects(leave), outlives(leave, header);
        selector(header) <-- selects(header), may_select(header);
        selector(node) <-- selects(node), if promising.contains(*node) && graph.kind(*node) != Kind::Header;
        selector(node) <-- for &node in forced;
        // `child->next(child)`. A callee that selects nothing by its argument still gets a copy for each.
        selector(parameter) <--
            selector(argument), for parameter in graph.users(*argument, VALUE),
            if graph.kind(parameter) == Kind::Header && graph.loops[graph.nest(parameter)].is_recursion,
            if promising.contains(parameter), !carried(parameter);
        selects(input) <-- selector(node), for input in hopeful_inputs(*node);
        steered(graph.nest(*header)) <-- selector(header), steers(header);

        // K5, `instruction = *ip++; goto *handlers[instruction & 255]`. What is fetched afresh in each iteration and
        // then decoded goes with the program counter.
        recirculates(header) <--
            carries(header, node, _, _), if graph.users(*node, VALUE).any(|user| user == *header);
        decoded(fetched) <--
            influences(fetched, node, Link::Computed),
            if graph.kind(*node).is_decision() || graph.users(*node, ADDRESS).next().is_some();
        fetches(header, fetched) <--
            influences(header, fetched, Link::LookedUp),
            if is_header_of(*fetched, graph.nest(*header)) && !tainted.contains(*fetched),
            decoded(fetched), !grows(fetched), !recirculates(fetched);
        selector(fetched) <-- selector(header), fetches(header, fetched);

        // K6, `pc = stack[--top]`, `node = node->kid[x < limit]`. The slice stops at a dynamic load and at a bit.
        spoils(input) <--
            selector(merge), if graph.kind(*merge).is_merge() || matches!(graph.kind(*merge), Kind::Store(_)),
            for input in graph.inputs(*merge, VALUE), if !hopeful.contains(input);
        spoils(input) <--
            spoils(node), if !matches!(graph.kind(*node), Kind::Load(_) | Kind::Source(_) | Kind::Header),
            for input in graph.inputs(*node, VALUE), if !hopeful.contains(input);
        recovered(load) <-- spoils(load), if matches!(graph.kind(*load), Kind::Load(_));
        recovered(bit) <-- selects(bit), if is_dynamic_bit(*bit);

        // K7, `format++` against `pc = code[pc]`.
        jumps(header) <-- influences(header, node, Link::LookedUp), if header == node;
        advancing(header) <-- grows(header), !jumps(header);

        // K8, `i < n`. In a loop that a selector steers, such a value is a stack pointer or a limit on depth.
        bounded(header, test) <-- tested(header, test), !steered(graph.nest(*header));

        // K9, `weights[i]`, `cos(step * i)`, `if (i < j)`, `row[i]`.
        gains(graph.nest(*header), node) <--
            influences(header, node, _),
            if lookups.contains(*node) || graph.kind(*node) == Kind::EarlyCall
                || graph.kind(*node).is_decision() && graph.users(*node, BOUND).all(|exit| exit != exit_of(*header));
        scalarizes(graph.nest(*header)) <--
            influences(header, address, _), for access in graph.users(*address, ADDRESS),
            if matches!(graph.kind(access), Kind::Load(Storage::LocalArray) | Kind::Store(Storage::LocalArray));
        works(graph.nest(node)) <-- for node in graph.nodes.keys(), if tainted.contains(node);
        works(graph.loops[*inner].parent) <-- works(inner);

        // K10. Unrolling pays if it makes something known and static input has a part in that. With only one of the
        // two it is worth a few copies, and so is a loop that leaves nothing to run.
        pays(header, test) <--
            bounded(header, test), gains(graph.nest(*header), node),
            if from_input.contains(*test) || from_input.contains(*node);
        pays(header, test) <-- bounded(header, test), if from_input.contains(*test), scalarizes(graph.nest(*header));
        worthwhile(header, test) <-- bounded(header, test), if from_input.contains(*test);
        worthwhile(header, test) <--
            bounded(header, test), let nest = graph.nest(*header), (gains(nest, _) | scalarizes(nest) | !works(nest));
        counter(header, test, KeyReason::Counter) <-- pays(header, test);
        counter(header, test, KeyReason::Bound) <-- worthwhile(header, test), !pays(header, test);

        // K11, `i + 1`. The key must stay live all the way round.
        step(header, header) <-- counter(header, _, _);
        step(header, input) <--
            step(header, node), for input in graph.inputs(*node, VALUE | DOUBT), carries(header, input, _, _);
        paying_step(node) <-- counter(header, _, KeyReason::Counter), step(header, node);
    };
    Keys {
        selectors: members(result.selector),
        recovered: result.recovered.into_iter().map(|(node,)| node).collect(),
        counters: result.counter,
        steps: result.step,
        paying_steps: members(result.paying_step),
        advancing: result.advancing.into_iter().map(|(node,)| node).collect(),
        steered: result.steered.into_iter().map(|(nest,)| nest).collect(),
    }
}

/// Choices among constants that an unrolled loop tests: `while (step(vm))`. If the paths were merged first, the one
/// that stops would spoil the state of the one that goes on. `tests_call` says whether a decision tests the result of
/// a call in its own block.
pub fn flags(graph: &Graph, prospects: &Prospects, unrolled: &[Loop], tests_call: impl Fn(Node) -> bool) -> Vec<Node> {
    let passes_on = |node| {
        use Kind::{Convert, Copy, Decision, Load, Store, Test};
        let kind = graph.kind(node);
        kind.is_merge() || matches!(kind, Copy | Convert | Test | Decision | Load(Storage::Scalar) | Store(_))
    };
    let result = ascent_run! {
        relation unrolled(Loop) = unrolled.iter().map(|&nest| (nest,)).collect();
        /// `(decision, loop)`: it is worth deciding early.
        relation matters(Node, Loop);
        relation feeds(Node, Node);
        relation computed(Node);
        relation flag(Node);

        // F1. The tests that leave the loop, and those on a status that was just returned.
        matters(decision, nest) <-- unrolled(nest), for decision in graph.inputs(graph.loops[*nest].exit, BOUND);
        matters(decision, nest) <--
            for decision in graph.with_kind(|kind| kind == Kind::Decision), if !prospects.tainted.contains(decision),
            for nest in graph.enclosing(graph.nest(decision)), unrolled(nest), if tests_call(decision);
        // F2. Only constants may reach the test.
        feeds(decision, decision) <-- matters(decision, _), if !prospects.tainted.contains(*decision);
        feeds(decision, input) <-- feeds(decision, node), if passes_on(*node), for input in graph.inputs(*node, VALUE);
        computed(decision) <--
            feeds(decision, node),
            if !passes_on(*node) && !matches!(graph.kind(*node), Kind::Constant | Kind::Undefined);
        flag(node) <--
            matters(decision, nest), !computed(decision), feeds(decision, node),
            if passes_on(*node) && graph.is_within(*node, *nest);
    };
    result.flag.into_iter().map(|(node,)| node).collect()
}
