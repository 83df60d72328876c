//! The reasons why a match is left alone although it meets its rule's conditions.

use std::collections::BTreeSet;

use pefacts_frontend::tree::{Local, TopLevel};
use pefacts_frontend::{Constant, Kind};
use pefacts_ir::GlobalKind;

use super::matcher::{Capture, Match, capture};
use super::pattern::{Pattern, Sort, Variable};
use super::{Rule, surroundings, typing};
use crate::code::Code;
use crate::syntax::{Element, Form, NodeId};

/// How often code may run: at least, and at most.
type Count = (u32, u32);
const ONCE: Count = (1, 1);
const MANY: u32 = u32::MAX;

impl Rule {
    pub(super) fn guard(&self, code: &Code, found: &Match, replacement: &Pattern) -> Result<(), String> {
        if let Some(name) = declared_names(replacement).find(|name| self.would_hide(code, name)) {
            let name = String::from_utf8_lossy(name);
            return Err(format!("it would declare `{name}`, which is in use here; `fresh` makes a new name"));
        }
        if !self.allows_types && replacement.is_expression() && code[found.node].form.is_expression() {
            typing::check(code, found, replacement)?;
        }
        if self.allows_effects { Ok(()) } else { self.check_effects(code, found, replacement) }
    }

    fn check_effects(&self, code: &Code, found: &Match, replacement: &Pattern) -> Result<(), String> {
        let [old, new] = [&self.pattern, replacement].map(free_names);
        if let Some(name) = old.symmetric_difference(&new).find(|name| is_hidden(code, found.node, name)) {
            let name = String::from_utf8_lossy(name);
            return Err(format!("a local `{name}` hides the global one here"));
        }
        // Those that run once in both, in the order of the pattern.
        let mut operands = Vec::new();
        for variable in 0..self.variables.len() {
            let Some(capture) = capture(found.steps, variable) else { continue };
            surroundings::check(code, found, capture, variable, [&self.pattern, replacement])
                .map_err(|what| format!("it would {what} `{}`", self.variables.name(variable)))?;
            let count = |pattern| Counter { code, pattern, variable, position: found.run.start }.count(0);
            let (before, after) = (count(&self.pattern), count(replacement));
            let is_operand = self.variables.sort(variable) == Sort::Expression && replacement.is_expression();
            if is_operand && (before, after) == (ONCE, ONCE) {
                operands.push((variable, capture));
            }
            if before != after && !capture.is_pure(code) {
                let verb = if after.1 > before.1 || after.0 > before.0 { "repeat" } else { "drop" };
                return Err(format!("it would {verb} a side effect of `{}`", self.variables.name(variable)));
            }
        }
        let place = |variable| replacement.holes(variable).next();
        let disturbs = |one: &Capture, other: &Capture| {
            !one.is_pure(code) && (!other.is_pure(code) || one.may_change(other, code))
        };
        for (index, &(first, one)) in operands.iter().enumerate() {
            for &(second, other) in operands[index + 1..].iter().filter(|later| place(later.0) < place(first)) {
                if disturbs(one, other) || disturbs(other, one) {
                    let [first, second] = [first, second].map(|variable| self.variables.name(variable));
                    return Err(format!("it would swap `{first}` and `{second}`, of which one has a side effect"));
                }
            }
        }
        Ok(())
    }

    fn would_hide(&self, code: &Code, name: &[u8]) -> bool {
        let run = code.declaration.run();
        !declared_names(&self.pattern).any(|own| own == name)
            && (run.start..run.end).any(|it| code.spelling(it) == name)
    }
}

/// The variables and functions that a pattern spells.
fn free_names(pattern: &Pattern) -> BTreeSet<&[u8]> {
    (1..pattern.len()).filter_map(|node| pattern.leading_name(node)).collect()
}

/// Whether the name is that of a function or global variable, but means a local one at the node.
fn is_hidden(code: &Code, node: NodeId, name: &[u8]) -> bool {
    let TopLevel::Function(function) = code.declaration else { return false };
    let is_named = |local: &Local| local.name.as_ref().is_some_and(|it| it.as_bytes() == name);
    let is_in_scope = || {
        let mut earlier = code.ancestors(node).flat_map(|outer| code.children(outer).take_while(|&it| it < node));
        function.parameters.iter().any(|it| is_named(&code.tree.locals[it.0]))
            || earlier.any(|item| code.declared_names(item).contains(&name))
    };
    let unit = &code.unit.reading.unit;
    let variables = unit.globals.values().filter(|it| it.kind == GlobalKind::Variable).map(|it| &it.symbol);
    let mut symbols = variables.chain(unit.functions.values().map(|it| &it.symbol));
    code.tree.locals.values().any(is_named) && is_in_scope() && symbols.any(|it| it.name.as_bytes() == name)
}

fn declared_names(pattern: &Pattern) -> impl Iterator<Item = &[u8]> {
    let declarations = (0..pattern.len()).filter(|&node| pattern[node].form == Form::Declaration);
    declarations.flat_map(|node| pattern.elements(node)).filter_map(|element| {
        let Element::Token(token) = element else { return None };
        let is_declared = pattern.kind(token) == Kind::Identifier
            && pattern.variable(token).is_none()
            && matches!(pattern.kind(token + 1), Kind::Assign | Kind::Semicolon | Kind::Comma | Kind::LeftBracket);
        is_declared.then(|| pattern.spelling(token))
    })
}

/// Counts how often a pattern runs the code of one variable.
struct Counter<'a> {
    code: &'a Code<'a>,
    pattern: &'a Pattern,
    variable: Variable,
    /// The token at which macros are looked up.
    position: u32,
}

impl Counter<'_> {
    fn sum(&self, nodes: &[NodeId]) -> Count {
        nodes.iter().map(|&node| self.count(node)).fold((0, 0), add)
    }

    fn truth(&self, node: NodeId) -> Option<bool> {
        let Constant::Integer { value, .. } = self.pattern.constant(node)? else { return None };
        Some(*value != 0)
    }

    fn count(&self, node: NodeId) -> Count {
        let pattern = self.pattern;
        let children: Vec<NodeId> = pattern.children(node).collect();
        let any_number = |nodes: &[NodeId]| (0, if self.sum(nodes).1 > 0 { MANY } else { 0 });
        let either = |test: NodeId, then: &[NodeId], otherwise: &[NodeId]| {
            let (then, otherwise) = (self.sum(then), self.sum(otherwise));
            let unknown = (then.0.min(otherwise.0), then.1.max(otherwise.1));
            add(self.count(test), self.truth(test).map_or(unknown, |truth| if truth { then } else { otherwise }))
        };
        let is_macro = |name| self.code.unit.reading.is_macro(name, self.position);
        match (pattern[node].form, &children[..]) {
            (Form::Sizeof, _) => (0, 0),
            (_, []) => [(0, 0), ONCE][usize::from(node > 0 && pattern.hole(node) == Some(self.variable))],
            (Form::Binary(Kind::BarBar), &[test, right]) | (Form::Conditional, &[test, right]) => {
                either(test, &[], &[right])
            }
            (
                Form::Binary(Kind::AndAnd) | Form::Conditional | Form::Statement(Kind::If),
                &[test, then, ref otherwise @ ..],
            ) => either(test, &[then], otherwise),
            (Form::Statement(Kind::Switch), &[value, body]) => add(self.count(value), (0, self.count(body).1)),
            (Form::Statement(Kind::Do), &[body, test]) if self.truth(test) == Some(false) => self.count(body),
            (Form::Statement(Kind::While), &[test, _]) if self.truth(test) == Some(false) => (0, 0),
            (Form::Statement(Kind::For), &[first, ref rest @ ..]) => add(self.count(first), any_number(rest)),
            (form, all) if form.is_loop() => any_number(all),
            (Form::Call, all) if pattern.leading_name(node).is_some_and(is_macro) => any_number(all),
            (Form::Declaration, all) => {
                let is_evaluated = |&child: &NodeId| pattern.kind(pattern[child].run.start - 1) != Kind::LeftParen;
                self.sum(&all.iter().copied().filter(is_evaluated).collect::<Vec<_>>())
            }
            (_, all) => self.sum(all),
        }
    }
}

fn add(one: Count, other: Count) -> Count {
    (one.0.saturating_add(other.0), one.1.saturating_add(other.1))
}
