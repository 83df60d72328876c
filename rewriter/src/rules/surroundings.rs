//! Whether captured statements mean the same in their new place: their jumps, their labels and their names.

use pefacts_frontend::Kind;

use super::matcher::{Capture, Match};
use super::pattern::{Pattern, Variable};
use crate::code::Code;
use crate::syntax::{Form, NodeId};

/// `patterns` are the old and the new. The error says what the replacement would do to the variable.
pub(super) fn check(
    code: &Code,
    found: &Match,
    capture: &Capture,
    variable: Variable,
    patterns: [&Pattern; 2],
) -> Result<(), &'static str> {
    let [old, new] =
        patterns.map(|pattern| pattern.holes(variable).map(|it| Place::of(pattern, it)).collect::<Vec<_>>());
    let changes = |differs: fn(&Place, &Place) -> bool| new.iter().any(|new| old.iter().all(|old| differs(old, new)));
    let jumps = code.jumps(capture.nodes.clone());
    if jumps.breaks && changes(|old, new| old.takes_break != new.takes_break)
        || jumps.continues && changes(|old, new| old.loop_has_step != new.loop_has_step)
    {
        return Err("redirect a `break` or `continue` in");
    }
    if old.len() != new.len() && code.siblings(capture.nodes.clone()).any(|item| code.has_entrance(item)) {
        return Err("drop or repeat a label in");
    }
    let leaves_scope = new.is_empty() && old.iter().any(|old| old.is_outermost);
    let changes_scope = leaves_scope || changes(|old, new| old.is_outermost != new.is_outermost);
    if changes_scope && declares_shared_name(code, found, capture) {
        return Err("change the scope of a declaration in");
    }
    Ok(())
}

/// What a pattern puts around a variable.
struct Place {
    is_outermost: bool,
    takes_break: bool,
    /// None outside loops.
    loop_has_step: Option<bool>,
}

impl Place {
    fn of(pattern: &Pattern, hole: NodeId) -> Place {
        let innermost_loop = pattern.ancestors(hole).find(|&outer| pattern[outer].form.is_loop());
        let has_step = |node: NodeId| {
            let before_body = pattern.children(node).last().map(|body| pattern.kind(pattern[body].run.start - 2));
            pattern[node].form == Form::Statement(Kind::For) && before_body != Some(Kind::Semicolon)
        };
        let is_in_switch = pattern.ancestors(hole).any(|outer| pattern[outer].form == Form::Statement(Kind::Switch));
        Place {
            is_outermost: pattern[hole].parent == 0,
            takes_break: innermost_loop.is_some() || is_in_switch,
            loop_has_step: innermost_loop.map(has_step),
        }
    }
}

/// Whether the statements declare a name that the block around the match also has.
fn declares_shared_name(code: &Code, found: &Match, capture: &Capture) -> bool {
    let block = code[code[found.node].parent].run;
    let outside = || (block.start..found.run.start).chain(found.run.end..block.end);
    let declarations = code.siblings(capture.nodes.clone()).filter(|&item| code[item].form == Form::Declaration);
    let mut names = declarations.flat_map(|item| code.declared_names(item));
    names.any(|name| outside().any(|token| code.spelling(token) == name))
}
