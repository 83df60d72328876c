//! Copies blocks and runs of the workloads into other functions, and counts how many are found.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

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

/// The end of the block that starts on a line, or of the shortest run from there that is large enough.
fn extent(lines: &[String], start: usize, is_block: bool) -> Option<usize> {
    let opens = ["for (", "while (", "if ("].iter().any(|it| lines[start].trim_start().starts_with(it))
        && lines[start].ends_with('{');
    if !(if is_block { opens } else { is_plain_statement(lines, start) }) {
        return None;
    }
    let depth = indent(&lines[start]);
    let is_large = |end: usize| {
        let text = lines[start..end].concat();
        let words = text.split(|it: char| !it.is_alphanumeric() && it != '_').filter(|it| !it.is_empty());
        words.count() >= 35 && lines[start..end].iter().filter(|it| it.ends_with(';')).count() >= 4
    };
    let inside = (start..lines.len() - 1).take_while(|&it| lines[it].is_empty() || indent(&lines[it]) >= depth);
    let closes = |&it: &usize| {
        indent(&lines[it]) == depth && lines[it].ends_with([';', '}']) && !lines[it + 1].trim().starts_with("else")
    };
    let end = inside.filter(closes).find(|it| is_block || is_large(it + 1))? + 1;
    let text = lines[start..end].concat();
    (is_large(end) && !["#", "\\", "/*", "//", "case "].iter().any(|it| text.contains(it))).then_some(end)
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

/// A file with a copy of `original` in another function, and where the original and the copy then are.
fn inject(files: &[Vec<String>], original: Place, round: usize, random: &mut Rng) -> Option<(String, [Place; 2])> {
    let (from, first, last) = original;
    let to = if random.u8(..5) == 0 { from } else { random.usize(..files.len()) };
    let site = random.choice(0..files[to].len())?;
    let is_in_other_function = from != to || files[to][first.min(site)..first.max(site)].iter().any(|it| it == "}");
    if !is_plain_statement(&files[to], site) || !is_in_other_function {
        return None;
    }
    let mut copy = files[from][first - 1..last].to_vec();
    if round / 2 % 2 == 1 {
        copy = copy.iter().map(|line| rename(line)).collect();
    }
    if round / 4 % 2 == 1 {
        edit(&mut copy, random);
    }
    let shift = if from == to && site < first { copy.len() } else { 0 };
    let places = [(from, first + shift, last + shift), (to, site + 1, site + copy.len())];
    Some(([&files[to][..site], &copy, &files[to][site..]].concat().join("\n"), places))
}

/// The workloads and the cases of keys, or else the C files of the folder that `PEFACTS_INJECT_INTO` names.
fn sources() -> Vec<Vec<String>> {
    let paths = match std::env::var("PEFACTS_INJECT_INTO") {
        Ok(folder) => fs::read_dir(folder).unwrap().map(|it| it.unwrap().path().display().to_string()).collect(),
        Err(_) => {
            let files = |folder: String| ["subject.c", "driver.c"].map(|name| format!("{folder}/{name}"));
            Vec::from_iter(
                entries("bench-suite/workloads").into_iter().flat_map(files).chain(entries("tests/cases/keys")),
            )
        }
    };
    let paths = BTreeSet::from_iter(paths.into_iter().filter(|path| path.ends_with(".c") && Path::new(path).is_file()));
    let read = |path| String::from_utf8_lossy(&fs::read(path).unwrap()).lines().map(str::to_owned).collect();
    paths.into_iter().map(read).collect()
}

fn fragments(files: &[Vec<String>], is_block: bool) -> Vec<Place> {
    let starts = files.iter().enumerate().flat_map(|(file, lines)| (0..lines.len()).map(move |start| (file, start)));
    starts.filter_map(|(file, start)| Some((file, start + 1, extent(&files[file], start, is_block)?))).collect()
}

#[test]
fn exact_renamed_and_edited_copies_of_blocks_and_runs_are_found() {
    const ROUNDS: usize = 200;
    let (files, scratch, mut random) = (sources(), Scratch::new(), Rng::with_seed(9));
    let kinds = [true, false].map(|is_block| fragments(&files, is_block));
    assert!(kinds.iter().all(|fragments| fragments.len() >= 10), "too few blocks or runs: {kinds:?}");
    let restore = |index: usize| scratch.write(&format!("{index}.c"), files[index].join("\n"));
    (0..files.len()).for_each(restore);
    let mut missed = String::new();
    for round in 0..ROUNDS {
        let fragment = *random.choice(&kinds[round % 2]).unwrap();
        let (text, [original, copy]) = (0..100_000).find_map(|_| inject(&files, fragment, round, &mut random)).unwrap();
        scratch.write(&format!("{}.c", copy.0), &text);
        scratch.pefacts(&["analyze", ".", "--clones", "-o", "out"]).success();
        restore(copy.0);
        let is_found = table(&scratch, "out/clone_pairs.tsv").iter().any(|row| {
            let covers = |side: &str, (file, first, last): Place| {
                let [start, end] = ["start_", "end_"].map(|it| row[&format!("{it}{side}")].parse::<usize>().unwrap());
                let (shared, size) = ((end.min(last) + 1).saturating_sub(start.max(first)), last - first + 1);
                row[&format!("file_{side}")] == format!("{file}.c") && shared * 10 >= size * 7 && end - start < 2 * size
            };
            covers("a", original) && covers("b", copy) || covers("a", copy) && covers("b", original)
        });
        if !is_found {
            let lines = Vec::from_iter(text.lines().take(copy.2).skip(copy.1 - 1));
            missed += &format!("missed in round {round}, from {original:?} to {copy:?}:\n{}\n", lines.join("\n"));
        }
    }
    let found = ROUNDS - missed.matches("missed in round").count();
    println!("{missed}found {found} of {ROUNDS}, made from {} blocks and {} runs", kinds[0].len(), kinds[1].len());
    assert!(found * 10 >= ROUNDS * 9);
}
