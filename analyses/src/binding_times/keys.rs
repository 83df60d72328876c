//! Which values keep paths apart: the rules that find a program counter, and the loops that are worth unrolling.
//!
//! These rules are optimistic. The specializer often knows more than an analysis can, and a key that it does not
//! know costs nothing, whereas a missing one loses the specialization.

use ascent::ascent_run;
use cranelift_entity::EntitySet;
use pefacts_facts::KeyReason;

use super::graph::{ADDRESS, BOUND, CHOICE, DOUBT, EXIT, Graph, Kind, Loop, Node, Roles, Storage, VALUE};

/// What data flow alone says of each node, with no regard to control.
pub struct Prospects {
    /// It may depend on dynamic data.
    pub tainted: EntitySet<Node>,
    /// Some path leaves it known.
    pub hopeful: EntitySet<Node>,
    /// It is hopeful, and by more than a stray constant.
    promising: EntitySet<Node>,
    from_input: EntitySet<Node>,
    /// The loads that read static data.
    lookups: EntitySet<Node>,
}

pub fn members(rows: Vec<(Node,)>) -> EntitySet<Node> {
    super::set_of(rows.into_iter().map(|(node,)| node))
}

pub fn prospects(graph: &Graph) -> Prospects {
    let is_source = |kind| matches!(kind, Kind::Source(_));
    // An operation on more than two values is known only if it is untainted.
    let other_operand = |user: Node, operand: Node| {
        let mut others = graph.inputs(user, VALUE | ADDRESS).filter(|&input| input != operand);
        Some(others.next().unwrap_or(operand)).filter(|_| others.next().is_none())
    };
    let is_bit = |node| graph.kind(node) == Kind::Bit;
    let result = ascent_run! {
        relation tainted(Node);
        /// It is hopeful because of its inputs.
        relation follows(Node);
        relation hopeful(Node);
        relation lookup(Node);
        relation from_input(Node);
        /// It depends on static input or on a table.
        relation informed(Node);
        relation promising(Node);

        // P1, `y = f(dynamic)`.
        tainted(source) <-- for source in graph.with_kind(is_source);
        tainted(user) <-- tainted(node), for user in graph.users(*node, VALUE | ADDRESS);

        // P2. What no dynamic data reaches is known on each path by itself, and a bit can be split into its two cases.
        hopeful(node) <-- for node in graph.nodes.keys(), !tainted(node);
        hopeful(bit) <-- for bit in graph.with_kind(|kind| kind == Kind::Bit);
        // P3, `pc = op == RETURN ? pop() : pc + 1`. One known input is enough: the others may never run.
        hopeful(merge) <-- hopeful(node), for merge in graph.users(*node, VALUE), if graph.kind(merge).is_merge();
        // P4, `code + pc`. An operation needs all its operands.
        hopeful(user) <--
            hopeful(node), for user in graph.users(*node, VALUE | ADDRESS),
            if !is_source(graph.kind(user)) && !graph.kind(user).is_array_load(),
            if let Some(other) = other_operand(user, *node), hopeful(other);
        // P5, `calls[top]`. An array that holds any dynamic value holds the guest's data, and gives no hope.
        hopeful(load), lookup(load) <--
            hopeful(address), for load in graph.users(*address, ADDRESS), if graph.kind(load).is_array_load(),
            for contents in graph.inputs(load, VALUE), !tainted(contents);
        // P6, `code[pc]`.
        lookup(load) <-- hopeful(load), if graph.kind(*load) == Kind::Load(Storage::Table);

        // P7. What the user made static, and all that it may make known.
        follows(node) <-- hopeful(node), if !is_bit(*node);
        follows(bit) <-- for bit in graph.with_kind(|kind| kind == Kind::Bit), !tainted(bit);
        from_input(input) <-- for input in graph.with_kind(|kind| kind == Kind::StaticInput);
        from_input(user) <-- from_input(node), for user in graph.users(*node, VALUE | ADDRESS), follows(user);
        informed(node) <-- (from_input(node) | lookup(node));
        informed(user) <-- informed(node), for user in graph.users(*node, VALUE | ADDRESS), follows(user);
        // P8, `c = at_end ? 0 : *text`. A constant among dynamic values is not worth a key.
        promising(node) <-- hopeful(node), (!tainted(node) | informed(node));
    };
    Prospects {
        tainted: members(result.tainted),
        hopeful: members(result.hopeful),
        promising: members(result.promising),
        from_input: members(result.from_input),
        lookups: members(result.lookup),
    }
}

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
    /// Header values that never come back to a value that they had.
    pub advancing: Vec<Node>,
    /// Loops that a selector steers.
    pub steered: Vec<Loop>,
}

/// `forced` are the nodes that the user put in the key.
pub fn keys(graph: &Graph, prospects: &Prospects, forced: &[Node]) -> Keys {
    let Prospects { tainted, hopeful, promising, from_input, lookups } = prospects;
    let is_dynamic_bit = |node| graph.kind(node) == Kind::Bit && tainted.contains(node);
    let hopeful_inputs = |node| {
        graph
            .inputs(node, VALUE | ADDRESS | DOUBT)
            .filter(move |&input| hopeful.contains(input) && !is_dynamic_bit(node))
    };
    let uses_in_loop = |node, header| {
        let uses = graph.uses(node).filter(|&(user, _)| hopeful.contains(user) && !is_dynamic_bit(user));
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
        /// A header value that may be known on the way in and on the way round.
        relation carried(Node);
        /// `(header, node, is_changed)`: within the loop, the header's value flows into the node.
        relation carries(Node, Node, bool);
        /// Arithmetic may give it a new value each time round, without end.
        relation grows(Node);
        /// `(header, node, link)`, within one iteration.
        relation influences(Node, Node, Link);
        /// It flows into a decision that may be static.
        relation informs(Node);
        /// The static data that it selects says how its loop goes on.
        relation steers(Node);
        relation selects(Node);
        relation selector(Node);
        relation steered(Loop);
        /// It may keep its value for another iteration.
        relation recirculates(Node);
        /// A dynamic value on its way into a selector.
        relation spoils(Node);
        relation recovered(Node);
        relation jumps(Node);
        relation advancing(Node);
        /// `(header, test)`: the test compares a counter with its bound.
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

        // K1, `for (...; ...; i++)`. A lookup or a test has few results, so growth stops there.
        carried(header) <--
            for header in graph.with_kind(|kind| kind == Kind::Header), if promising.contains(header),
            if hopeful_inputs(header).any(|input| graph.is_in_loop_of(input, header));
        carries(header, header, false) <-- carried(header);
        carries(header, user, *is_changed || matches!(graph.kind(user), Kind::Arithmetic | Kind::EarlyCall)) <--
            carries(header, node, is_changed), for (user, role) in uses_in_loop(*node, *header),
            if role.meets(VALUE | DOUBT) && !matches!(graph.kind(user), Kind::Test | Kind::Bit);
        grows(header) <-- carries(header, node, true), if header == node;

        // K2. An influence ends at a value that grows round the same loop. Threaded code fetches its next handler
        // before the header, so it passes the others.
        influences(header, header, Link::Computed) <-- carried(header);
        influences(header, user, next) <--
            influences(header, node, link), !grows(node),
            for (user, role) in uses_in_loop(*node, *header), if let Some(next) = extend(*link, user, role);
        influences(header, user, next) <--
            influences(header, node, link),
            if node == header && *link == Link::Computed || !is_header_of(*node, graph.nest(*header)),
            for (user, role) in uses_in_loop(*node, *header), if let Some(next) = extend(*link, user, role);

        // K3, `switch (code[pc])`, `node->run(node)`, `goto *next`.
        informs(decision) <-- for decision in graph.with_kind(Kind::is_decision), if hopeful.contains(decision);
        informs(input) <-- informs(node), for input in hopeful_inputs(*node);
        selects(address) <-- informs(load), if lookups.contains(*load), for address in graph.inputs(*load, ADDRESS);
        selects(dispatch) <-- for dispatch in graph.with_kind(|kind| kind == Kind::Dispatch);

        // K4, `pc = code[pc + 1]`, `while (*format)`, `pc = calls[--top]`. An index that just counts round a dynamic
        // loop does none of these.
        steers(header) <--
            influences(header, node, link), if *link != Link::Computed, if node == header || *node == exit_of(*header);
        steers(header) <--
            influences(header, other, Link::LookedUp), if is_header_of(*other, graph.nest(*header)),
            grows(other), selects(other);

        // K5. The slice takes in all that flows into a selector, but for what grows and does not steer.
        selector(node) <-- selects(node), if promising.contains(*node) && graph.kind(*node) != Kind::Header;
        selector(header) <-- selects(header), carried(header), (!grows(header) | steers(header));
        selector(node) <-- for &node in forced;
        selects(input) <-- selector(node), for input in hopeful_inputs(*node);
        steered(graph.nest(*header)) <-- selector(header), steers(header);

        // K6, `instruction = *ip++; goto *handlers[instruction & 255]`. What is fetched afresh in each iteration and
        // then decoded goes with the program counter.
        selector(fetched) <--
            selector(header), influences(header, fetched, Link::LookedUp),
            if is_header_of(*fetched, graph.nest(*header)) && !tainted.contains(*fetched),
            !grows(fetched), influences(fetched, node, Link::Computed),
            if graph.kind(*node).is_decision() || graph.users(*node, ADDRESS).next().is_some(),
            !recirculates(fetched);
        recirculates(header) <-- carries(header, node, _), if graph.users(*node, VALUE).any(|user| user == *header);

        // K7, `pc = stack[--top]`, `node = node->kid[x < limit]`. The slice stops at a dynamic load and at a bit.
        spoils(input) <--
            selector(merge), if graph.kind(*merge).is_merge() || matches!(graph.kind(*merge), Kind::Store(_)),
            for input in graph.inputs(*merge, VALUE), if !hopeful.contains(input);
        spoils(input) <--
            spoils(node), if !matches!(graph.kind(*node), Kind::Load(_) | Kind::Source(_) | Kind::Header),
            for input in graph.inputs(*node, VALUE), if !hopeful.contains(input);
        recovered(load) <-- spoils(load), if matches!(graph.kind(*load), Kind::Load(_));
        recovered(bit) <-- selects(bit), if is_dynamic_bit(*bit);

        // K8, `format++` against `pc = code[pc]`.
        jumps(header) <-- influences(header, node, Link::LookedUp), if header == node;
        advancing(header) <-- grows(header), !jumps(header);

        // K9, `i < n`. In a loop that a selector steers, such a value is a stack pointer or a limit on depth.
        bounded(header, test) <--
            grows(header), !steered(graph.nest(*header)), influences(header, test, Link::Computed),
            if promising.contains(*test) && graph.users(*test, BOUND).any(|exit| exit == exit_of(*header));

        // K10, `weights[i]`, `cos(step * i)`, `if (i < j)`, `row[i]`.
        gains(graph.nest(*header), node) <--
            influences(header, node, _),
            if lookups.contains(*node) || graph.kind(*node) == Kind::EarlyCall
                || graph.kind(*node).is_decision() && graph.users(*node, BOUND).all(|exit| exit != exit_of(*header));
        scalarizes(graph.nest(*header)) <--
            influences(header, address, _), for access in graph.users(*address, ADDRESS),
            if matches!(graph.kind(access), Kind::Load(Storage::LocalArray) | Kind::Store(Storage::LocalArray));
        works(graph.nest(node)) <-- for node in graph.nodes.keys(), if tainted.contains(node);
        works(graph.loops[*inner].parent) <-- works(inner);

        // K11. Unrolling pays if it makes something known and static input has a part in that. With only one of the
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

        // K12, `i + 1`. The key must stay live all the way round.
        step(header, header) <-- counter(header, _, _);
        step(header, input) <--
            step(header, node), for input in graph.inputs(*node, VALUE | DOUBT), carries(header, input, _);
    };
    Keys {
        selectors: members(result.selector),
        recovered: result.recovered.into_iter().map(|(node,)| node).collect(),
        counters: result.counter,
        steps: result.step,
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
