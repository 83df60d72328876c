//! Data that the entry builds counts as static for as long as it is only read.

use rayon::prelude::*;

use super::{STRATEGIES, residual, specialize, subject};
use crate::support::repository;

const TEXT: &str = "\"?<x2x+f-x1f-x2\"";
const HOMES: [&str; 2] = ["malloc(sizeof *n)", "&pool[(*used)++]"];

/// What the walk does on each node, and what its caller does after it.
const HARMLESS: [(&str, &str); 3] =
    [("", ""), ("m->visits++", ""), ("m->visits += n->name[x & 1] + (strchr(n->name, '1' + x) != 0)", "")];
const TWISTS: [(&str, &str); 17] = [
    ("", "root->kid[2]->value++"),
    ("if (n->kind == '+') n->value += x", ""),
    ("m->visits += n->name[0]++", ""),
    ("m->weights[x & 7] ^= x > 3", ""),
    ("if (x == 3) m->last = n", ""),
    ("if (x == 4) seen = n", "if (seen) seen->value++, result += seen == root; seen = NULL"),
    ("if (x == 2) poke(n->name); m->visits += *n->name", ""),
    ("if (x == 3 && n->name) free(n->name), n->name = NULL; m->visits += !n->name", ""),
    ("if (x == 1) n->name = realloc(n->name, 64); m->visits += n->name[x & 1]", ""),
    ("m->visits += m->root->kid[x & 1]->kind", ""),
    ("m->visits += strpbrk(n->name, x & 1 ? \"x2\" : \"-\") == n->name", ""),
    ("", "steps[x & 3]++, weights[x & 3]++"),
    ("", "steps[1] = turn, weights[2] = x"),
    ("", "if (x > 4) steps[0] = 1, weights[5] = 1"),
    ("", "kept = x & 1 ? steps : weights; poke(kept)"),
    ("", "memcpy(steps, &result, x & 4), memset(weights + 1, 0, x & 4)"),
    ("", "if (x > 2) m.weights = weights = realloc(weights, 128)"),
];

/// Returns the residual, which has been checked against the original.
fn checked_residual(home: &str, (in_walk, after_walk): (&str, &str), strategy: &str) -> String {
    let case = repository("tests/cases/built_data.c");
    let macros = format!("#define NEW_NODE {home}\n#define IN_WALK {in_walk}\n#define AFTER_WALK {after_walk}\n");
    let scratch = subject(&format!("{macros}#include \"{case}\"\n"));
    let text = residual(&scratch, &format!("--entry run --static 'text={TEXT}' --strategy {strategy}"));
    scratch.write(
        "main.c",
        format!(
            "#include \"subject.c\"
             long run_spec(long);
             void poke(void *cell) {{ *(char *)cell ^= 1; }}
             int main(void) {{ for (long x = 0; x < 9; x++) if (run({TEXT}, x) != run_spec(x)) return 1 + x; }}"
        ),
    );
    let outcome = scratch.compile_and_run(&["-w", "main.c", "residual.c"], &[]);
    assert_eq!(outcome.status, Some(0), "{strategy}:\n{macros}");
    text
}

#[test]
fn a_tree_that_is_only_read_leaves_no_trace() {
    HARMLESS.into_par_iter().for_each(|twist| {
        for home in HOMES {
            let text = checked_residual(home, twist, "mixline");
            assert!(!["alloc", "strndup", "kind"].iter().any(|it| text.contains(it)), "{home}, {twist:?}:\n{text}");
        }
    });
}

#[test]
fn data_that_changes_or_escapes_is_made_at_run_time() {
    TWISTS.into_par_iter().enumerate().for_each(|(index, twist)| {
        checked_residual(HOMES[index % 2], twist, STRATEGIES[1 + index / 2 % 2]);
        HOMES.iter().for_each(|home| _ = checked_residual(home, twist, "mixline"));
    });
}

#[test]
fn a_tree_that_changes_on_each_turn_does_not_use_up_the_budget() {
    let case = repository("tests/cases/built_data.c");
    let macros = format!("#define NEW_NODE {}\n#define IN_WALK\n#define AFTER_WALK root->value = turn\n", HOMES[0]);
    let scratch = subject(&format!("{macros}#include \"{case}\"\n"));
    let outcome = specialize(&scratch, "subject.c", &format!("--entry run --static 'text={TEXT}' --key run:turn"));
    assert!(outcome.status == Some(0) && !outcome.stderr.contains("goes on too long"), "{}", outcome.stderr);
}

#[test]
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
fn the_source_of_a_version_carries_a_string_that_it_duplicates() {
    let scratch = subject("#include <string.h>\nchar *copy(const char *text) { return strdup(text); }\n");
    specialize(&scratch, "subject.c", "--entry copy --static text --runtime").success();
    scratch.write(
        "main.c",
        "#include \"residual.c\"\n#include <stdio.h>\nint main(void) { puts(rts_copy_source((char[]){ \"hello\" })); }",
    );
    let library = shlex::split(&scratch.pefacts(&["link-flags"]).success()).unwrap();
    let arguments = Vec::from_iter(["main.c"].into_iter().chain(library.iter().map(String::as_str)));
    let source = scratch.compile_and_run(&arguments, &[]).success();
    assert!(source.contains("strdup(\"hello\")"), "{source}");
}
