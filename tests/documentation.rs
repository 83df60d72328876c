//! Every `sh` block of the README and of `docs/` is run, so that the manual cannot go stale.
//!
//! A page's blocks run in order, as one script, in a folder that holds a copy of `examples/`. A block that builds or
//! installs with cargo or pip, or that starts CI, cannot run within a test.

use std::fs;
use std::path::Path;
use std::thread;

use crate::support::{Scratch, entries, repository};

const BUILDERS: [&str; 6] = ["cargo", "pip", "python3", "git", ".ci/run", ".ci/python"];

fn blocks(page: &str) -> Vec<String> {
    let mut lines = page.lines();
    let mut blocks = Vec::new();
    while let Some(opening) = lines.find(|line| line.trim() == "```sh") {
        let indent = &opening[..opening.len() - opening.trim_start().len()];
        let block = lines.by_ref().take_while(|line| line.trim() != "```");
        blocks.push(block.flat_map(|line| [line.strip_prefix(indent).unwrap_or(line), "\n"]).collect());
    }
    blocks
}

fn builds(block: &str) -> bool {
    block.lines().any(|line| line.split(' ').next().is_some_and(|command| BUILDERS.contains(&command)))
}

/// How many blocks it ran.
fn run_page(path: &str) -> usize {
    let blocks = Vec::from_iter(blocks(&fs::read_to_string(path).unwrap()).into_iter().filter(|it| !builds(it)));
    let scratch = Scratch::new();
    scratch.run("cp", &["-R", &repository("examples"), "."]).success();
    scratch.write(".page.sh", format!("PATH=$1:$PATH; shift\n{}", blocks.concat()));
    let binaries = Path::new(env!("CARGO_BIN_EXE_pefacts")).parent().unwrap().to_str().unwrap();
    let outcome = scratch.run("bash", &["-eux", "-o", "pipefail", ".page.sh", binaries]);
    assert_eq!(outcome.status, Some(0), "{path}:\n{}", outcome.stderr);
    blocks.len()
}

fn pages() -> Vec<String> {
    let pages = entries("").into_iter().chain(entries("docs"));
    pages.filter(|path| path.ends_with(".md")).collect()
}

#[test]
fn every_command_in_the_manual_succeeds() {
    let count: usize = thread::scope(|scope| {
        let runs = Vec::from_iter(pages().into_iter().map(|page| scope.spawn(move || run_page(&page))));
        runs.into_iter().map(|run| run.join().unwrap()).sum()
    });
    assert!(count > 0);
}

#[test]
fn no_pefacts_command_hides_in_a_block_that_is_not_run() {
    for page in pages() {
        for block in blocks(&fs::read_to_string(&page).unwrap()).iter().filter(|it| builds(it)) {
            assert!(!block.lines().any(|line| line.starts_with("pefacts ")), "{page}: split this block:\n{block}");
        }
    }
}

#[test]
fn every_link_between_pages_leads_to_a_file() {
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        // Code has brackets before parentheses too.
        let targets = text.split('`').step_by(2).flat_map(|prose| prose.split("](").skip(1));
        for target in targets.filter_map(|rest| rest.split([')', '#']).next()).filter(|it| !it.contains("://")) {
            assert!(Path::new(&page).parent().unwrap().join(target).exists(), "{page} links to {target}");
        }
    }
}
