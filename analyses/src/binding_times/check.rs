//! Rejects annotations that are not congruent: something is called static that depends on something dynamic.
//!
//! It shares nothing with the analysis, and reads only the facts and the tables, so these may come from elsewhere.
//! Of memory and control it checks what is plain without points-to; the specializer never trusts the rest.

use pefacts_facts::*;

use super::request::{Request, span};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Fault {
    Input,
    Inherent,
    Operand,
    Assigned,
    Passed,
    Returned,
    Stored,
    Chosen,
    Carried,
}

/// What a value surely is, if it is not a merge.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Making {
    Number(i64),
    Result(ValueId),
}

mod rules {
    use super::*;

    crepe::crepe! {
        @input pub struct Known(pub ContextId, pub ValueId);
        @input pub struct Dynamic(pub ContextId, pub ValueId);
        @input pub struct Key(pub ContextId, pub ValueId);
        // `(context, header)`: a value or a cell is in the key at the start of this block.
        @input pub struct Keyed(pub ContextId, pub BlockId);
        @input pub struct Calls(pub ContextId, pub ValueId, pub ContextId);
        // `(value, fault)`: it is dynamic by its nature.
        @input pub struct Unknowable(pub ValueId, pub Fault);
        // `(value, other, fault)`: the value cannot be known unless the other is.
        @input pub struct Needs(pub ValueId, pub ValueId, pub Fault);
        @input pub struct Argument(pub ValueId, pub usize, pub ValueId);
        @input pub struct Parameter(pub ContextId, pub usize, pub ValueId);
        @input pub struct Returns(pub ContextId, pub ValueId);
        // `(block, edge, condition)`: the block ends in a test of the condition.
        @input pub struct Tests(pub BlockId, pub u32, pub ValueId);
        // `(block, edge, next block, next edge)`: the second edge is reached only straight from the first.
        @input pub struct Leads(pub BlockId, pub u32, pub BlockId, pub u32);
        // `(block, edge, parameter, making)`.
        @input pub struct Gives(pub BlockId, pub u32, pub ValueId, pub Making);
        // `(parameter, header, value)`: a loop gives its parameter a value that it computes.
        @input pub struct Advances(pub ValueId, pub BlockId, pub ValueId);

        // `(block, edge, parameter, making)`: taking the edge gives the parameter this.
        struct Yields(BlockId, u32, ValueId, Making);
        struct Chooses(ValueId, ValueId);
        // `(context, value, fault, culprit)`.
        @output pub struct Violation(pub ContextId, pub ValueId, pub Fault, pub ValueId);

        // C1, a dynamic parameter of the entry, a `volatile` access, `getchar()`.
        Violation(context, value, fault, value) <- Unknowable(value, fault), Known(context, value),
            (fault != Fault::Input || context == ContextId::ENTRY);
        // C2, `x + dynamic`, `x = dynamic` before a merge, `*p = dynamic; x = *p`.
        Violation(context, value, fault, other) <-
            Known(context, value), Needs(value, other, fault), Dynamic(context, other);
        // C3, `f(dynamic)`.
        Violation(callee, parameter, Fault::Passed, argument) <-
            Calls(context, call, callee), Argument(call, position, argument), Dynamic(context, argument),
            Parameter(callee, position, parameter), Known(callee, parameter);
        // C4, `return dynamic`.
        Violation(context, call, Fault::Returned, result) <-
            Calls(context, call, callee), Known(context, call), Returns(callee, result), Dynamic(callee, result);
        // C5, `x = dynamic ? 1 : 2`, outside the key.
        Yields(block, edge, parameter, making) <- Gives(block, edge, parameter, making);
        Yields(block, edge, parameter, making) <-
            Yields(next, onward, parameter, making), Leads(block, edge, next, onward);
        Chooses(condition, parameter) <-
            Tests(block, edge, condition), Yields(block, edge, parameter, making),
            Yields(block, other_edge, parameter, other), (edge != other_edge && making != other);
        Violation(context, parameter, Fault::Chosen, condition) <-
            Chooses(condition, parameter), Dynamic(context, condition), Known(context, parameter),
            !Key(context, parameter);
        // C6, `i++` round a loop that no key unrolls.
        Violation(context, parameter, Fault::Carried, value) <-
            Advances(parameter, header, value), Known(context, parameter), !Keyed(context, header);
    }

    pub fn violations(
        lookup: &Lookup,
        tables: &BindingTimes,
        request: &Request,
    ) -> Vec<(ContextId, ValueId, Fault, ValueId)> {
        let (facts, mut rules) = (lookup.facts, Crepe::new());
        for &ActionRow { context, value, time, .. } in &tables.actions {
            match time {
                Time::Dynamic => rules.extend([Dynamic(context, value)]),
                Time::Static | Time::Both => rules.extend([Known(context, value)]),
            }
        }
        for row in &tables.key_values {
            rules.extend([Key(row.context, row.value)]);
            let block = facts[row.value].block.filter(|_| facts[row.value].op == Op::Parameter);
            rules.extend(block.map(|block| Keyed(row.context, block)));
        }
        rules.extend(tables.key_objects.iter().map(|row| Keyed(row.context, row.block)));
        rules.extend(tables.context_calls.iter().map(|row| Calls(row.context, row.call, row.callee)));
        for context in &tables.contexts {
            let parameters = lookup.parameters(context.function).iter().enumerate();
            rules.extend(parameters.map(|(position, &parameter)| Parameter(context.id, position, parameter)));
            let blocks = facts.blocks_of(context.function).map(|block| &facts[block]);
            let results = blocks.filter(|block| block.terminator == Terminator::Return).filter_map(|it| it.operand);
            rules.extend(results.map(|result| Returns(context.id, result)));
        }
        let parameters = lookup.parameters(request.root.entry).iter().enumerate();
        let inputs = parameters.filter(|(position, _)| !request.root.static_parameters.contains(position));
        rules.extend(inputs.map(|(_, &parameter)| Unknowable(parameter, Fault::Input)));

        let mut functions: Vec<FunctionId> = tables.contexts.iter().map(|context| context.function).collect();
        functions.sort_unstable();
        functions.dedup();
        // A static member may be read through a dynamic pointer.
        let checks_addresses = request.static_members.iter().all(|member| member.pointers.is_empty());
        for block in functions.into_iter().flat_map(|function| facts.blocks_of(function)) {
            describe_instructions(&mut rules, lookup, block, checks_addresses);
            describe_edges(&mut rules, lookup, block);
        }
        let (violations,) = rules.run();
        violations
            .into_iter()
            .map(|Violation(context, value, fault, culprit)| (context, value, fault, culprit))
            .collect()
    }

    fn describe_instructions(rules: &mut Crepe, lookup: &Lookup, block: BlockId, checks_addresses: bool) {
        let facts = lookup.facts;
        let mut last_store = None;
        for &value in lookup.instructions(block) {
            let op = facts[value].op;
            let callee = lookup.call_sites.get(value).map(|row| row.callee);
            let is_library_call = callee.flatten().is_some_and(|callee| !facts[callee].is_defined);
            let is_late = || callee.flatten().and_then(|it| lookup.behaviour(it)).is_none_or(|it| !it.runs_early());
            if matches!(op, Op::Opaque | Op::VaArg)
                || is_library_call && is_late()
                || lookup.accesses.get(value).is_some_and(|access| access.is_volatile || access.is_atomic)
            {
                rules.extend([Unknowable(value, Fault::Inherent)]);
            }
            let is_address = |operand| facts.type_of(operand).kind == TypeKind::Pointer;
            let is_checked =
                |operand| checks_addresses || !matches!(op, Op::Load | Op::Copy | Op::Call) || !is_address(operand);
            let count = if op == Op::Call && !is_library_call { 1 } else { usize::MAX };
            let operands = lookup.operands_of(value).take(count).filter(|&operand| is_checked(operand));
            rules.extend(operands.map(|operand| Needs(value, operand, Fault::Operand)));
            let arguments = lookup.operands_of(value).skip(count).enumerate();
            rules.extend(arguments.map(|(position, argument)| Argument(value, position, argument)));

            let place = |access| (lookup.operand(access, 0), lookup.members.get(access).map(|row| row.field));
            match op {
                Op::Store => last_store = Some(value),
                Op::Load => {
                    let store = last_store.filter(|&store| place(store) == place(value) && checks_addresses);
                    let is_whole = |&store: &ValueId| facts[lookup.operand(store, 1)].ty == facts[value].ty;
                    rules.extend(store.filter(is_whole).map(|store| Needs(value, store, Fault::Stored)));
                }
                Op::Copy | Op::Clear | Op::Call | Op::Opaque => last_store = None,
                _ => {}
            }
        }
    }

    fn describe_edges(rules: &mut Crepe, lookup: &Lookup, block: BlockId) {
        let (facts, edges) = (lookup.facts, lookup.edges.of(block));
        for edge in edges {
            rules.extend(facts[block].operand.map(|condition| Tests(block, edge.position, condition)));
            let is_straight = facts[edge.target].dominator == Some(block)
                && facts[edge.target].terminator == Terminator::Jump
                && lookup.block_parameters(edge.target).is_empty();
            rules.extend(is_straight.then_some(Leads(block, edge.position, edge.target, 0)));
        }
        for row in lookup.edge_arguments.of(block) {
            rules.extend([Needs(row.parameter, row.argument, Fault::Assigned)]);
            let Some(making) = making(lookup, row.argument) else { continue };
            rules.extend([Gives(block, row.edge, row.parameter, making)]);
            let header = facts[row.parameter].block.filter(|&header| facts[header].order <= facts[block].order);
            if let (Some(header), Making::Result(value)) = (header, making)
                && lookup.operands_of(value).any(|operand| operand == row.parameter)
            {
                rules.extend([Advances(row.parameter, header, value)]);
            }
        }
    }
}

fn making(lookup: &Lookup, mut value: ValueId) -> Option<Making> {
    while lookup.facts[value].op == Op::Move {
        value = lookup.operand(value, 0);
    }
    match lookup.facts[value].op {
        Op::Constant => lookup.constants.get(value).map(|row| Making::Number(row.number)),
        Op::Add | Op::Subtract | Op::Multiply | Op::Offset => Some(Making::Result(value)),
        _ => None,
    }
}

/// Whether the tables were made for this program and request, cover all that they must, and are congruent.
pub fn check(lookup: &Lookup, tables: &BindingTimes, request: &Request) -> Result<(), Diagnostic> {
    let facts = lookup.facts;
    check_premises(tables, request)?;
    check_coverage(lookup, tables, request)?;
    let Some((context, value, fault, culprit)) = rules::violations(lookup, tables, request).into_iter().min() else {
        return Ok(());
    };
    let (reason, label) = match fault {
        Fault::Input => ("it is a dynamic parameter of the entry", None),
        Fault::Inherent => ("it can only be computed at run time", None),
        Fault::Operand => ("an operand is dynamic", Some("this operand is dynamic")),
        Fault::Assigned => ("a dynamic value is merged into it", Some("this value is dynamic")),
        Fault::Passed => ("a dynamic argument is passed to it", Some("this argument is dynamic")),
        Fault::Returned => ("the callee returns a dynamic value", Some("this result is dynamic")),
        Fault::Stored => ("it reads what a dynamic store wrote", Some("this store is dynamic")),
        Fault::Chosen => ("a dynamic test chooses it, and it is not in the key", Some("this test is dynamic")),
        Fault::Carried => ("it varies round a loop that has no key", Some("it changes here")),
    };
    let error = Diagnostic::error(format!(
        "the annotations are not congruent: {} is static in context {}, but {reason}",
        describe(facts, value),
        context.as_u32()
    ));
    let error = error.at(span_of(facts, value));
    Err(label.into_iter().fold(error, |error, label| error.related(span_of(facts, culprit), label)))
}

fn describe(facts: &Facts, value: ValueId) -> String {
    let name = facts[value].variable.map_or(facts[value].op.word().into(), |it| format!("`{}`", facts[it].name));
    format!("value {} ({name})", value.as_u32())
}

fn span_of(facts: &Facts, value: ValueId) -> Span {
    let (row, function) = (&facts[value], &facts[facts.function_of(value)]);
    match row.variable.map(|variable| &facts[variable]) {
        _ if row.line > 0 => span(row.file, row.line, row.column, 1),
        Some(variable) => span(variable.file, variable.line, variable.column, variable.name.len()),
        None => span(function.file, function.line, function.column, function.name.len()),
    }
}

fn check_premises(tables: &BindingTimes, request: &Request) -> Result<(), Diagnostic> {
    let names = |rows: &[PremiseRow], premise| {
        let names: Vec<&str> = rows.iter().filter(|row| row.premise == premise).map(|row| row.name.as_str()).collect();
        let options: Vec<String> = names.iter().map(|name| format!("--{} {name}", premise.word())).collect();
        if options.is_empty() { format!("no `--{}`", premise.word()) } else { format!("`{}`", options.join(" ")) }
    };
    // Keys and dynamic names are already worked into the tables, so they need not be given again.
    for premise in [Premise::Program, Premise::Entry, Premise::Static, Premise::Dynamic, Premise::Key] {
        let (made_for, wanted) = (names(&tables.premises, premise), names(&request.premises, premise));
        let is_optional = premise > Premise::Static && request.premises.iter().all(|row| row.premise != premise);
        if made_for != wanted && !is_optional {
            let message = match premise {
                Premise::Program => "the annotations were made for another program, or for other compiler flags".into(),
                _ => format!("the annotations were made with {made_for}, not with {wanted}"),
            };
            return Err(Diagnostic::error(message).help("run `pefacts analyze --bta -o` again"));
        }
    }
    Ok(())
}

fn check_coverage(lookup: &Lookup, tables: &BindingTimes, request: &Request) -> Result<(), Diagnostic> {
    let facts = lookup.facts;
    if tables.contexts.first().is_none_or(|first| first.function != request.root.entry) {
        let entry = &facts[request.root.entry].name;
        return Err(Diagnostic::error(format!("context 0 of the annotations is not the entry, `{entry}`")));
    }
    let complain = |context: ContextId, value, problem: &str| {
        let (value_name, context) = (describe(facts, value), context.as_u32());
        Err(Diagnostic::error(format!("in context {context} of the annotations, {value_name} {problem}"))
            .at(span_of(facts, value)))
    };
    let mentions = (tables.actions.iter().map(|row| (row.context, row.value)))
        .chain(tables.context_calls.iter().map(|row| (row.context, row.call)))
        .chain(tables.key_values.iter().map(|row| (row.context, row.value)))
        .chain(tables.key_stores.iter().map(|row| (row.context, row.store)));
    for (context, value) in mentions {
        if facts.function_of(value) != tables[context].function {
            return complain(context, value, &format!("is not in `{}`", facts[tables[context].function].name));
        }
    }
    for &ContextRow { id: context, function, .. } in &tables.contexts {
        for value in facts.values_of(function).filter(|&value| facts[value].block.is_some()) {
            let callee = lookup.call_sites.get(value).and_then(|row| row.callee).filter(|&it| facts[it].is_defined);
            let lacks = |callee| !tables.callees(context, value).any(|it| tables[it].function == callee);
            match rows_of(&tables.actions, (context, value), |row| (row.context, row.value)) {
                [] => return complain(context, value, "has no action"),
                [_, _, ..] => return complain(context, value, "has several actions"),
                [row]
                    if (row.action == Action::Evaluate) != (row.time == Time::Static)
                        && row.action != Action::Reduce =>
                {
                    return complain(
                        context,
                        value,
                        &format!("is {}, so it cannot {}", row.time.word(), row.action.word()),
                    );
                }
                _ if callee.is_some_and(lacks) => return complain(context, value, "has no context for its callee"),
                _ => {}
            }
        }
    }
    Ok(())
}
