//! What data flow alone says of each node, with no regard to control.

use ascent::ascent_run;
use cranelift_entity::EntitySet;

use super::graph::{ADDRESS, Graph, Kind, Node, Storage, VALUE};
use super::{members, set_of};

pub struct Prospects {
    /// It may depend on dynamic data.
    pub tainted: EntitySet<Node>,
    /// Some path leaves it known.
    pub hopeful: EntitySet<Node>,
    /// It is hopeful, and by more than a stray constant.
    pub promising: EntitySet<Node>,
    pub from_input: EntitySet<Node>,
    /// The loads that read static data.
    pub lookups: EntitySet<Node>,
}

pub fn prospects(graph: &Graph) -> Prospects {
    let tainted = tainted(graph);
    let hopeful = hopeful(graph, &tainted);
    let is_lookup = |node| match graph.kind(node) {
        Kind::Load(storage) => storage != Storage::Scalar,
        _ => false,
    };
    let lookups = set_of(hopeful.iter().filter(|&node| is_lookup(node)));
    let followers = |node| {
        let is_split = |user| graph.kind(user) == Kind::Bit && tainted.contains(user);
        let hopeful = &hopeful;
        graph.users(node, VALUE | ADDRESS).filter(move |&user| hopeful.contains(user) && !is_split(user))
    };
    let result = ascent_run! {
        relation from_input(Node);
        /// It depends on static input or on a table.
        relation informed(Node);

        // P6. What the user made static, and all that it may make known.
        from_input(input) <-- for input in graph.with_kind(|kind| kind == Kind::StaticInput);
        from_input(user) <-- from_input(node), for user in followers(*node);
        informed(node) <-- from_input(node);
        informed(lookup) <-- for lookup in lookups.iter();
        informed(user) <-- informed(node), for user in followers(*node);
    };
    // P7, `c = at_end ? 0 : *text`. A constant among dynamic values is not worth a key.
    let informed = members(result.informed);
    let promising = set_of(hopeful.iter().filter(|&node| !tainted.contains(node) || informed.contains(node)));
    Prospects { from_input: members(result.from_input), tainted, hopeful, promising, lookups }
}

/// P1, `y = f(dynamic)`.
fn tainted(graph: &Graph) -> EntitySet<Node> {
    let mut tainted = EntitySet::new();
    for source in graph.with_kind(|kind| matches!(kind, Kind::Source(_))) {
        graph.flood(source, &mut tainted, |_, _, role| role.meets(VALUE | ADDRESS));
    }
    tainted
}

/// What no dynamic data reaches is known on each path by itself. The rules find the others.
fn hopeful(graph: &Graph, tainted: &EntitySet<Node>) -> EntitySet<Node> {
    let untainted = || graph.nodes.keys().filter(|&node| !tainted.contains(node));
    let tainted_users = |node| graph.users(node, VALUE | ADDRESS).filter(|&user| tainted.contains(user));
    // An operation on more than two values is known only if it is untainted.
    let other_operand = |user: Node, operand: Node| {
        let mut others = graph.inputs(user, VALUE | ADDRESS).filter(|&input| input != operand);
        Some(others.next().unwrap_or(operand)).filter(|_| others.next().is_none())
    };
    let result = ascent_run! {
        relation hopeful(Node);
        /// `(operand, user)`: the user is hopeful if this operand is.
        relation awaited(Node, Node);

        hopeful(node) <-- for node in untainted(), if tainted_users(node).next().is_some();
        // P2, `kid[x < limit]`. A bit can be split into its two cases.
        hopeful(bit) <-- for bit in graph.with_kind(|kind| kind == Kind::Bit);
        // P3, `pc = op == RETURN ? pop() : pc + 1`. One known input is enough, since the others may never run. At a
        // header it must be the first.
        hopeful(merge) <--
            hopeful(node), for merge in graph.users(*node, VALUE), if graph.kind(merge).is_merge(),
            if graph.kind(merge) != Kind::Header || !graph.is_in_loop_of(*node, merge);
        // P4, `code + pc`. An operation needs all its operands.
        awaited(other, user) <--
            hopeful(node), for user in tainted_users(*node), let kind = graph.kind(user),
            if !matches!(kind, Kind::Source(_)) && !kind.is_merge(), if let Some(other) = other_operand(user, *node),
            // P5, `calls[top]`. An array that holds any dynamic value holds the guest's data, and gives no hope.
            if !kind.is_array_load() || graph.inputs(user, VALUE).all(|contents| !tainted.contains(contents));
        hopeful(user) <-- hopeful(operand), awaited(operand, user);
    };
    set_of(untainted().chain(result.hopeful.into_iter().map(|(node,)| node)))
}
