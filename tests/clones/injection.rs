//! Copies blocks and runs of the workloads into other functions, and counts how many are found.

use std::fs;

use fastrand::Rng;

use super::table;
use crate::support::{Scratch, entries};

/// A file's index, and a first and a last line, counted from 1.
type Place = (usize, usize, usize);

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// Whether a statement that holds no other starts and ends on this line, directly in a block of a function.
fn is_plain_statement(lines: &[String], index: usize) -> bool {
    let line = &lines[index];
    let is_control = ["if", "else", "for", "while", "do", "case", "default", "return"]
        .iter()
        .any(|it| line.trim_start().starts_with(it));
    index > 0
        && indent(line) > 0
        && line.ends_with(';')
        && line.contains(" = ")
        && !line.contains(['{', '}'])
        && !is_control
        && lines[index - 1].ends_with([';', '{'])
}

/// The end of the block that starts on a line, or of the run of at least 7 lines.
fn extent(lines: &[String], start: usize, is_block: bool) -> Option<usize> {
    let opens = ["for (", "while (", "if ("].iter().any(|it| lines[start].trim_start().starts_with(it))
        && lines[start].ends_with('{');
    if !(if is_block { opens } else { is_plain_statement(lines, start) }) {
        return None;
    }
    let mut inside = (start..lines.len() - 1).take_while(|&it| indent(&lines[it]) >= indent(&lines[start]));
    let closes = |&it: &usize| indent(&lines[it]) == indent(&lines[start]) && lines[it].ends_with([';', '}']);
    let end = inside.find(|it| closes(it) && (is_block || it - start >= 6))? + 1;
    let text = lines[start..end].concat();
    let words = text.split(|it: char| !it.is_alphanumeric() && it != '_').filter(|it| !it.is_empty()).count();
    (end - start >= 6 && words >= 35 && !text.contains(['#', '\\']) && !text.contains("/*") && !text.contains("case "))
        .then_some(end)
}

/// Renames all that is not a keyword, a callee or a member.
fn rename(line: &str) -> String {
    const KEYWORDS: &str = "if else for while do switch goto break continue return sizeof const static struct unsigned int char long double float void";
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let parts: Vec<&[u8]> = line.as_bytes().chunk_by(|a, b| is_word(a) == is_word(b)).collect();
    let renamed = parts.iter().enumerate().map(|(index, part)| {
        let text = String::from_utf8_lossy(part);
        let is_kept = !part[0].is_ascii_lowercase()
            || KEYWORDS.split(' ').any(|it| it == text)
            || parts.get(index + 1).is_some_and(|after| after[0] == b'(')
            || index > 0 && (parts[index - 1].ends_with(b".") || parts[index - 1].ends_with(b"->"));
        if is_kept { text.into_owned() } else { format!("other_{text}") }
    });
    renamed.collect()
}

fn edit(lines: &mut Vec<String>, random: &mut Rng) {
    let sites: Vec<usize> = (1..lines.len() - 1).filter(|&it| is_plain_statement(lines, it)).collect();
    let Some(site) = random.choice(sites) else { return };
    match random.u32(0..3) {
        0 => lines.insert(site, "trace(\"step\", 3);".to_owned()),
        1 => drop(lines.remove(site)),
        _ => lines[site] = lines[site].replace(" = ", " = bias + "),
    }
}

/// The files with a copy in one of them, and the places of the original and the copy.
fn inject(files: &[Vec<String>], round: usize, random: &mut Rng) -> Option<(Vec<Vec<String>>, [Place; 2])> {
    let from = random.usize(..files.len());
    let to = if round.is_multiple_of(5) { from } else { random.usize(..files.len()) };
    let (start, site) = (random.usize(..files[from].len()), random.usize(..files[to].len()));
    let end = extent(&files[from], start, round.is_multiple_of(2))?;
    let is_in_other_function = from != to || files[to][start.min(site)..start.max(site)].iter().any(|it| it == "}");
    if !is_plain_statement(&files[to], site) || !is_in_other_function {
        return None;
    }
    let mut copy = files[from][start..end].to_vec();
    if round / 2 % 2 == 1 {
        copy = copy.iter().map(|line| rename(line)).collect();
    }
    if round / 4 % 2 == 1 {
        edit(&mut copy, random);
    }
    let shift = if from == to && site < start { copy.len() } else { 0 };
    let places = [(from, start + 1 + shift, end + shift), (to, site + 1, site + copy.len())];
    let mut files = files.to_vec();
    files[to].splice(site..site, copy);
    Some((files, places))
}

#[test]
fn exact_renamed_and_edited_copies_of_blocks_and_runs_are_found() {
    const ROUNDS: usize = 120;
    let read = |folder: &String| {
        fs::read_to_string(format!("{folder}/subject.c")).unwrap().lines().map(str::to_owned).collect()
    };
    let originals: Vec<Vec<String>> = entries("bench-suite/workloads").iter().map(read).collect();
    let mut random = Rng::with_seed(9);
    let mut missed = Vec::new();
    for round in 0..ROUNDS {
        let (files, [original, copy]) = (0..1_000_000).find_map(|_| inject(&originals, round, &mut random)).unwrap();
        let scratch = Scratch::new();
        files.iter().enumerate().for_each(|(index, lines)| scratch.write(&format!("{index}.c"), lines.join("\n")));
        scratch.pefacts(&["analyze", ".", "--clones", "-o", "out"]).success();
        let is_found = table(&scratch, "out/clone_pairs.tsv").iter().any(|row| {
            let covers = |side: &str, (file, first, last): Place| {
                let [start, end] = ["start_", "end_"].map(|it| row[&format!("{it}{side}")].parse::<usize>().unwrap());
                let shared = (end.min(last) + 1).saturating_sub(start.max(first));
                row[&format!("file_{side}")] == format!("{file}.c") && shared * 10 >= (last - first + 1) * 7
            };
            covers("a", original) && covers("b", copy) || covers("a", copy) && covers("b", original)
        });
        if !is_found {
            missed.push((round, original, copy));
        }
    }
    println!("found {} of {ROUNDS}", ROUNDS - missed.len());
    assert!(missed.len() * 10 <= ROUNDS, "missed {missed:?}");
}
