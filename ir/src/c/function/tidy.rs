//! Dropping the labels that nothing refers to, and turning endless loops with `break`s into `while`, `for` and `do`.

use cranelift_entity::EntitySet;

use super::code::Choice;
use super::statement::{Loop, Statement, falls_through};
use crate::Block;

/// The longest condition that two tests are joined into.
const LONGEST_TEST: usize = 100;

pub fn run(statements: Vec<Statement>, labelled: &EntitySet<Block>) -> Vec<Statement> {
    let mut targets = labelled.clone();
    collect_targets(&statements, &mut targets);
    tidy(statements, &targets)
}

fn collect_targets(statements: &[Statement], targets: &mut EntitySet<Block>) {
    for statement in statements {
        if let Statement::Goto(target) = *statement {
            targets.insert(target);
        }
        statement.lists().into_iter().for_each(|list| collect_targets(list, targets));
    }
}

fn tidy(statements: Vec<Statement>, targets: &EntitySet<Block>) -> Vec<Statement> {
    let mut tidied: Vec<Statement> = Vec::with_capacity(statements.len());
    for statement in statements {
        let statement = match statement {
            Statement::Label(block) if !targets.contains(block) => continue,
            // Every jump to this return became a return itself.
            Statement::Leave(_) if matches!(tidied.last(), Some(Statement::Leave(_) | Statement::Goto(_))) => continue,
            Statement::If { choice, then, otherwise } => {
                conditional(choice, tidy(then, targets), tidy(otherwise, targets))
            }
            Statement::Loop(endless) => {
                Statement::Loop(with_test(Loop { body: tidy(endless.body, targets), ..endless }))
            }
            Statement::Switch { operand, mut arms } => {
                arms.iter_mut().for_each(|arm| arm.body = tidy(std::mem::take(&mut arm.body), targets));
                Statement::Switch { operand, arms }
            }
            other => other,
        };
        tidied.push(statement);
    }
    tidied
}

fn both(mut first: Choice, second: &Choice) -> Option<Choice> {
    first.condition = first.condition.and(&second.condition);
    first.mentions.extend(&second.mentions);
    (first.condition.holds.text.len() <= LONGEST_TEST).then_some(first)
}

fn conditional(choice: Choice, mut then: Vec<Statement>, otherwise: Vec<Statement>) -> Statement {
    let is_one_if = |list: &[Statement]| matches!(list, [Statement::If { .. }]);
    let is_chain = matches!(&then[..], [Statement::If { otherwise, .. }] if !otherwise.is_empty());
    if !otherwise.is_empty() && (then.is_empty() || is_chain && !is_one_if(&otherwise)) {
        return conditional(choice.negated_if(true), otherwise, then);
    }
    if let ([Statement::If { choice: inner, then: body, otherwise: none }], []) = (&mut then[..], &otherwise[..])
        && none.is_empty()
        && let Some(choice) = both(choice.clone(), inner)
    {
        return Statement::If { choice, then: std::mem::take(body), otherwise };
    }
    Statement::If { choice, then, otherwise }
}

/// The condition to go on under, if the statement only leaves the loop otherwise.
fn stays(statement: &Statement) -> Option<Choice> {
    let Statement::If { choice, then, otherwise } = statement else { return None };
    matches!((&then[..], &otherwise[..]), ([Statement::Break], [])).then(|| choice.clone().negated_if(true))
}

fn continues(statements: &[Statement]) -> bool {
    statements.iter().any(|statement| match statement {
        Statement::Continue => true,
        Statement::Loop(_) => false,
        _ => statement.lists().into_iter().any(continues),
    })
}

fn with_test(mut it: Loop) -> Loop {
    let mut leading = 0;
    while let Some(next) = it.body.get(leading).and_then(stays)
        && let Some(test) = it.before.clone().map_or(Some(next.clone()), |first| both(first, &next))
    {
        it.before = Some(test);
        leading += 1;
    }
    it.body.drain(..leading);
    if continues(&it.body) || !falls_through(&it.body) {
        return it;
    }
    if let Some(test) = &it.before {
        // Steps that have nothing to do with the test read better in the body.
        let first = it.steps.iter().position(|step| step.target.is_some_and(|it| test.mentions.contains(&it)));
        it.body.extend(it.steps.drain(..first.unwrap_or(it.steps.len())).map(Statement::Line));
    }
    if !it.steps.is_empty() {
        return it;
    }
    if let Some(test) = &it.before {
        let is_step = |last: &mut Statement| matches!(last, Statement::Line(line) if line.target.is_some_and(|it| test.mentions.contains(&it)));
        if it.body.len() > 1
            && let Some(Statement::Line(step)) = it.body.pop_if(is_step)
        {
            it.steps.push(step);
        }
        return it;
    }
    while let Some(previous) = it.body.last().and_then(stays)
        && let Some(test) = it.after.as_ref().map_or(Some(previous.clone()), |last| both(previous, last))
    {
        it.after = Some(test);
        it.body.pop();
    }
    it
}
