//! The clones as plain text.

use std::collections::HashMap;
use std::fmt::Write;

use pefacts_facts::{CloneClassRow, CloneType};

use super::excerpt::Excerpt;
use super::{Report, adjective, counted, describe_class, describe_member, generic};

pub fn summary(report: Report) -> String {
    const CLASSES_SHOWN: usize = 10;
    const MEMBERS_SHOWN: usize = 5;
    let classes = &report.clones.clone_classes;
    if classes.is_empty() {
        return format!("no clones in {}\n", counted(report.statements.statements.len(), "statement", "statements"));
    }
    let mut text = format!("{}\n", report.totals());
    for ty in [CloneType::Exact, CloneType::Renamed, CloneType::Edited] {
        let pairs = report.clones.clone_pairs.iter().filter(|pair| pair.ty == ty).count();
        let _ = writeln!(text, "  type {} ({}): {}", ty.word(), adjective(ty), counted(pairs, "pair", "pairs"));
    }
    for class in classes.iter().take(CLASSES_SHOWN) {
        let _ = write!(text, "\n{}", listing(report, class, MEMBERS_SHOWN));
    }
    if classes.len() > CLASSES_SHOWN {
        let more = counted(classes.len() - CLASSES_SHOWN, "more class", "more classes");
        let _ = writeln!(text, "\n{more}: see them with `--class N`, `--html FILE` or `-o DIR`");
    }
    harmless(&text)
}

/// One class with its generic functions, or else with the text of its members.
pub fn class(report: Report, class: &CloneClassRow) -> String {
    const TEXTS_SHOWN: usize = 10;
    let mut text = listing(report, class, usize::MAX);
    let definitions: Vec<_> =
        report.generics(class.id).iter().filter_map(|it| generic::definition(report, it)).collect();
    for pieces in &definitions {
        text.push('\n');
        text.extend(pieces.iter().map(|piece| piece.text.as_str()));
    }
    for member in report.members(class.id).iter().take(if definitions.is_empty() { TEXTS_SHOWN } else { 0 }) {
        let source = Excerpt::new(report, member).text;
        let _ = write!(text, "\n{}:\n{}", report.place(member), String::from_utf8_lossy(&source));
    }
    harmless(&text)
}

fn listing(report: Report, class: &CloneClassRow, most: usize) -> String {
    let specializations = report.generics(class.id).iter().flat_map(|it| generic::specializations(report, it));
    let calls: HashMap<_, _> = specializations.map(|(member, call)| (member.id, format!(" = {call}"))).collect();
    let members = report.members(class.id);
    let mut text = format!("class {}: {}\n", class.id.as_u32(), describe_class(class));
    for member in members.iter().take(most) {
        let call = calls.get(&member.id).map_or("", String::as_str);
        let _ = writeln!(text, "  {}: {}{call}", report.place(member), describe_member(member));
    }
    if members.len() > most {
        let _ = writeln!(text, "  and {} more", members.len() - most);
    }
    text
}

/// Without the characters that a terminal would act on.
fn harmless(text: &str) -> String {
    text.replace(|character: char| character.is_control() && !matches!(character, '\n' | '\t'), " ")
}
