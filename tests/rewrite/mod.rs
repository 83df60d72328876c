//! `pefacts rewrite`.

mod files;
mod jumps;
mod passes;
mod rules;

use std::fs;

use crate::support::{Scratch, repository};

fn case(name: &str) -> String {
    fs::read_to_string(repository(&format!("tests/cases/rewrite/{name}"))).unwrap()
}

struct Rewritten {
    text: String,
    /// The standard error.
    messages: String,
}

/// Rewrites a program, and checks that it prints and returns what it did.
#[track_caller]
fn rewrite_and_run(source: &str, how: &[&str]) -> Rewritten {
    let scratch = Scratch::new();
    scratch.write("old.c", source);
    scratch.write("new.c", source);
    let outcome = scratch.pefacts(&[&["rewrite", "new.c", "--in-place"], how].concat());
    assert_eq!(outcome.status, Some(0), "{}", outcome.stderr);
    let (text, expected) = (scratch.read("new.c"), scratch.compile_and_run(&["-w", "old.c", "-lm"], &[]).success());
    let found = scratch.compile_and_run(&["-w", "new.c", "-lm"], &[]);
    assert_eq!((found.status, found.stdout), (Some(0), expected), "{text}");
    Rewritten { text, messages: outcome.stderr }
}

/// A folder with `a.c` and `rules`.
fn project(source: impl AsRef<[u8]>, rules: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("a.c", source);
    scratch.write("rules", rules);
    scratch
}

const IN_PLACE: [&str; 5] = ["rewrite", "a.c", "--rules", "rules", "--in-place"];
