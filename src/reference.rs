//! Keeps `docs/commands.md` in step with the command line.

use std::{env, fs};

use clap::{Arg, Command, CommandFactory};

use crate::CommandLine;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/commands.md");
const MARK: &str = "<!-- The rest comes from src/. To update it: PEFACTS_UPDATE=1 cargo test reference_page -->\n";

fn meaning(argument: &Arg) -> String {
    let mut sentences = Vec::from_iter(argument.get_help().map(ToString::to_string));
    if argument.get_action().takes_values() {
        sentences.extend(argument.get_possible_values().iter().map(|value| match value.get_help() {
            Some(help) => format!("`{}`: {help}", value.get_name()),
            None => format!("`{}`", value.get_name()),
        }));
        sentences.extend(argument.get_default_values().iter().map(|value| format!("[default: {}]", value.display())));
    }
    sentences.join("<br>")
}

fn table<'a>(arguments: impl Iterator<Item = &'a Arg>) -> String {
    let row = |argument: &Arg| {
        let before = if argument.is_last_set() { "-- ".to_owned() } else { String::new() };
        let before = argument.get_short().map_or(before, |short| format!("-{short}, "));
        let cells = [format!("`{before}{argument}`"), meaning(argument)];
        format!("| {} |\n", cells.map(|cell| cell.replace('|', "\\|")).join(" | "))
    };
    let rows = String::from_iter(arguments.filter(|it| !it.is_hide_set()).map(row));
    if rows.is_empty() { rows } else { format!("\n| Argument | Meaning |\n|---|---|\n{rows}") }
}

fn reference() -> String {
    let mut input = <crate::input::Input as clap::Args>::augment_args(Command::new("input")).disable_help_flag(true);
    let mut root = CommandLine::command().disable_help_subcommand(true);
    input.build();
    root.build();
    let mut page = format!("\n## Options\n{}", table(root.get_arguments()));
    page += &format!("\nEvery command that takes `INPUT` also takes these.\n{}", table(input.get_arguments()));
    let is_own = |argument: &&Arg| !root.get_arguments().chain(input.get_arguments()).any(|it| it == *argument);
    for command in root.get_subcommands() {
        let usage = command.clone().render_usage().to_string();
        let (name, about) = (command.get_name(), command.get_about().unwrap());
        page += &format!("\n## {name}\n\n{about}.\n\n```text\n{}\n```\n", usage.trim_start_matches("Usage: "));
        for heading in indexmap::IndexSet::<_>::from_iter(command.get_arguments().map(Arg::get_help_heading)) {
            page.extend(heading.map(|heading| format!("\n### {heading}\n")));
            page += &table(command.get_arguments().filter(is_own).filter(|it| it.get_help_heading() == heading));
        }
    }
    page
}

#[test]
fn the_reference_page_of_commands_is_current() {
    let page = fs::read_to_string(PAGE).unwrap();
    let current = format!("{}{MARK}{}", page.split_once(MARK).unwrap().0, reference());
    if env::var_os("PEFACTS_UPDATE").is_some() {
        fs::write(PAGE, current).unwrap();
    } else {
        assert!(page == current, "docs/commands.md is out of date; run this test with PEFACTS_UPDATE=1");
    }
}
