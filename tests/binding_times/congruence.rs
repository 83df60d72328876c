//! The checker must reject each way in which annotations can call a dynamic value static.

use pefacts_facts::*;

use super::Export;
use crate::support::Scratch;

const SOURCE: &str = "int getchar(void);
static int same(int passed) { return passed; }

int f(int s, int d, int *cell, volatile int *port)
{
    int sum = d + s;
    int chosen = d > 0 ? 1 : 2;
    int returned = same(d);
    int typed = getchar();
    int polled = *port;

    for (int i = 0; i < d; i++)
        cell[i] = chosen;
    return sum + returned + typed + polled;
}
";
const OPTIONS: [&str; 4] = ["--entry", "f", "--static", "s"];

fn export() -> Export {
    let scratch = Scratch::new();
    scratch.write("f.c", SOURCE);
    let export = Export::new(&scratch, "f.c", &OPTIONS);
    assert!(export.check(&OPTIONS).is_ok());
    export
}

#[test]
fn each_dynamic_value_that_is_called_static_is_found() {
    let mut export = export();
    let mut messages = String::new();
    for index in 0..export.tables.actions.len() {
        let row = export.tables.actions[index].clone();
        if row.time == Time::Dynamic {
            export.tables.actions[index] = ActionRow { action: Action::Evaluate, time: Time::Static, ..row };
            let error = export.check(&OPTIONS).expect_err(&format!("{:?}", export.facts[row.value]));
            assert!(error.span.start.line > 0, "{}", error.message);
            messages += &error.message;
            export.tables.actions[index] = row;
        }
    }
    for reason in ["dynamic parameter", "an operand", "passed to it", "callee returns", "at run time", "chooses it"] {
        assert!(messages.contains(reason), "{reason}");
    }
}

#[test]
fn a_static_counter_needs_a_key() {
    let mut export = export();
    let facts = &export.facts;
    let is_counter = |value: ValueId| facts[value].variable.is_some_and(|variable| facts[variable].name == "i");
    let is_step = |value: ValueId| facts[value].op == Op::Add && facts[value].line == 12;
    for row in export.tables.actions.iter_mut().filter(|row| is_counter(row.value) || is_step(row.value)) {
        (row.action, row.time) = (Action::Evaluate, Time::Static);
    }
    let error = export.check(&OPTIONS).unwrap_err();
    assert!(error.message.contains("(`i`) is static in context 0, but it varies round a loop"), "{}", error.message);
}

#[test]
fn tables_that_are_incomplete_or_for_another_request_are_refused() {
    let mut export = export();
    let mut message = |change: fn(&mut BindingTimes), options: &[&str]| {
        change(&mut export.tables);
        export.check(options).unwrap_err().message
    };
    assert!(message(|_| (), &["--entry", "f", "--static", "d"]).contains("`--static s`, not with `--static d`"));
    assert!(message(|tables| tables.context_calls.clear(), &OPTIONS).contains("has no context for its callee"));
    assert!(message(|tables| _ = tables.actions.remove(0), &OPTIONS).contains("has no action"));
    assert!(message(|tables| tables.contexts.clear(), &OPTIONS).contains("is not the entry"));
    assert!(message(|tables| tables.premises[0].name = "h0".into(), &OPTIONS).contains("another program"));
}
