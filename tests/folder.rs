//! Folders of tables: what is written, what is refused, and what is never lost.

use std::collections::BTreeMap;
use std::fs;
use std::process::{Command, Stdio};

use pefacts_analyses::{points_to, side_effects};
use pefacts_facts::{Facts, Lookup, Tables, folder};

use crate::support::{Scratch, repository};

/// Its `facts` folder is that of `shapes.c`.
fn extracted() -> Scratch {
    let scratch = Scratch::new();
    fs::copy(repository("examples/shapes.c"), scratch.path("shapes.c")).unwrap();
    scratch.pefacts(&["extract", "shapes.c", "-o", "facts"]).success();
    scratch
}

/// Each file's name and text.
fn contents(scratch: &Scratch, folder: &str) -> BTreeMap<String, String> {
    let files = fs::read_dir(scratch.path(folder)).unwrap().map(Result::unwrap).filter(|entry| entry.path().is_file());
    files.map(|entry| (entry.file_name().into_string().unwrap(), fs::read_to_string(entry.path()).unwrap())).collect()
}

fn analyzed(scratch: &Scratch, input: &str, jobs: &str) -> BTreeMap<String, String> {
    scratch.pefacts(&["analyze", input, "--points-to", "--side-effects", "-o", "results", jobs]).success();
    contents(scratch, "results")
}

#[test]
fn a_folder_gives_the_same_tables_as_its_source_even_after_a_spreadsheet_saved_it() {
    let scratch = extracted();
    let expected = analyzed(&scratch, "shapes.c", "-j1");
    assert!(expected["effects.tsv"].contains("add\tmust_write\tshapes\n"));
    assert_eq!(analyzed(&scratch, "shapes.c", "-j3"), expected);
    fs::remove_file(scratch.path("shapes.c")).unwrap();
    assert_eq!(analyzed(&scratch, "facts", "-j2"), expected);

    for (name, text) in contents(&scratch, "facts").into_iter().filter(|(name, _)| name.ends_with(".tsv")) {
        let (heading, rows) = text.split_once('\n').unwrap();
        let rows: String = rows.lines().rev().map(|row| format!("\"{}\"\t\r\n", row.replace('\t', "\"\t\""))).collect();
        scratch.write(&format!("facts/{name}"), format!("\u{feff}{heading}\r\n{rows}\t\t\r\n\r\n"));
    }
    assert_eq!(analyzed(&scratch, "facts", "-j2"), expected);
}

#[test]
fn a_damaged_folder_is_refused_with_the_file_and_row() {
    let scratch = extracted();
    let damages = [
        ("operands.tsv", "position", "place", "operands.tsv:1: expected `position` as the heading of column 2"),
        ("edges.tsv", "target\n", "target\n0\t0\t99999\n", "edges.tsv:2: column `target` refers to 99999"),
        ("edges.tsv", "target\n", "target\n\n0\t0\n", "edges.tsv:3: expected 3 cells, found 2"),
        ("target.tsv", "\tno", "\tFALSE", "target.tsv:2: expected `yes` or `no`"),
        ("schema.json", "\"version\": 1", "\"version\": 99", "schema.json: the format has version 99"),
    ];
    for (name, from, to, message) in damages {
        let path = format!("facts/{name}");
        let text = scratch.read(&path);
        scratch.write(&path, text.replacen(from, to, 1));
        let refusal = scratch.pefacts(&["analyze", "facts", "-o", "results"]).refusal();
        assert!(refusal.contains(message) && !scratch.path("results").exists(), "{refusal}");
        scratch.write(&path, text);
    }
    fs::remove_file(scratch.path("facts/slots.tsv")).unwrap();
    assert!(scratch.pefacts(&["analyze", "facts"]).refusal().contains("slots.tsv: cannot read the table"));
}

/// Changes one byte, cell or row.
fn damage(table: &str, random: &mut fastrand::Rng) -> Vec<u8> {
    let mut rows: Vec<Vec<String>> = table.lines().map(|row| row.split('\t').map(str::to_owned).collect()).collect();
    let [row, other] = [(); 2].map(|()| random.usize(..rows.len()));
    let column = random.usize(..rows[0].len());
    match random.u32(..12) {
        0 => drop(rows.remove(row)),
        1 => rows.push(rows[row].clone()),
        2 => {
            let mut bytes = table.as_bytes().to_vec();
            bytes[random.usize(..table.len())] = *random.choice(b"\t\n\r\"\\\0\xff-9").unwrap();
            return bytes;
        }
        3..6 => {
            let edges = ["-1", "0", "1", "2147483648", "4294967295", "9223372036854775807", "18446744073709551615"];
            rows[row][column] = random.choice(edges).unwrap().to_owned();
        }
        _ => rows[row][column] = rows[other][column].clone(),
    }
    rows.into_iter().flat_map(|row| (row.join("\t") + "\n").into_bytes()).collect()
}

/// `PEFACTS_FUZZ_ROUNDS` makes it search for longer.
#[test]
fn whatever_is_read_from_a_damaged_folder_can_be_analyzed() {
    let rounds = std::env::var("PEFACTS_FUZZ_ROUNDS").map_or(150, |rounds| rounds.parse().unwrap());
    let mut accepted = 0;
    for case in
        ["va_list_passed", "cast_functions", "atomics", "static_initializers", "sorted_records", "split_pointer"]
    {
        let scratch = Scratch::new();
        scratch.pefacts(&["extract", &repository(&format!("tests/cases/aliases/{case}.c")), "-o", "facts"]).success();
        let facts = Facts::default();
        let names: Vec<String> = facts.relations().iter().map(|it| format!("facts/{}.tsv", it.info().name)).collect();
        for seed in 0..rounds {
            let mut random = fastrand::Rng::with_seed(seed);
            let name = random.choice(&names).unwrap();
            let table = scratch.read(name);
            scratch.write(name, damage(&table, &mut random));
            let outcome = std::panic::catch_unwind(|| {
                let facts = folder::read_facts(&scratch.path("facts")).ok()?;
                let lookup = Lookup::new(&facts);
                let solution = points_to::solve(&lookup, None);
                Some((solution.tables(), side_effects::analyze(&solution)))
            });
            accepted += usize::from(outcome.unwrap_or_else(|_| panic!("{case}, {name}, seed {seed}")).is_some());
            scratch.write(name, table);
        }
    }
    assert!(accepted > 100, "only {accepted} folders got as far as the analyses");
}

#[test]
fn a_failed_or_killed_extract_leaves_the_output_whole() {
    let scratch = extracted();
    let before = contents(&scratch, "facts");
    scratch.write("broken.c", "#include \"missing.h\"\n");
    assert_eq!(scratch.pefacts(&["extract", "broken.c", "-o", "facts"]).status, Some(1));
    assert_eq!(contents(&scratch, "facts"), before);

    // Past the limit on a file's size, the system kills the process in the middle of a table.
    scratch.write("other.c", "int next(int number) { return number + 1; }\n");
    for has_notes in [false, true] {
        if has_notes {
            scratch.write("facts/notes.txt", "mine");
        }
        let before = contents(&scratch, "facts");
        let mut shell = Command::new("sh");
        shell.args([
            "-c",
            "ulimit -c 0; ulimit -f 4; exec \"$0\" extract other.c -o facts",
            env!("CARGO_BIN_EXE_pefacts"),
        ]);
        assert!(!shell.current_dir(scratch.path("")).stderr(Stdio::null()).status().unwrap().success());
        assert_eq!(contents(&scratch, "facts"), before);
    }
    scratch.pefacts(&["extract", "other.c", "-o", "facts"]).success();
    assert!(fs::read_dir(scratch.path("facts")).unwrap().all(|entry| entry.unwrap().path().is_file()));
}

#[test]
fn only_files_that_pefacts_wrote_are_replaced_or_removed() {
    let scratch = extracted();
    scratch.pefacts(&["analyze", "facts", "--points-to", "-o", "facts"]).success();
    scratch.write("facts/mine.tsv", "mine");
    scratch.write("facts/plots/calls.tsv", "mine");
    scratch.pefacts(&["extract", "shapes.c", "-o", "facts"]).success();
    assert!(!scratch.path("facts/calls.tsv").exists(), "a result of the old facts was left");
    assert_eq!([scratch.read("facts/mine.tsv"), scratch.read("facts/plots/calls.tsv")], ["mine"; 2]);

    scratch.write("facts/calls.tsv", "mine");
    let before = contents(&scratch, "facts");
    assert!(scratch.pefacts(&["analyze", "shapes.c", "-o", "facts"]).refusal().contains("`calls.tsv`"));
    scratch.pefacts(&["extract", "shapes.c", "-o", "facts/mine.tsv"]).refusal();
    assert_eq!(contents(&scratch, "facts"), before);
}

#[test]
fn each_table_is_declared_for_souffle() {
    let files = contents(&extracted(), "facts");
    let declarations = &files["schema.dl"];
    assert!(
        declarations.contains(
            ".decl labels(block: number, name: symbol)\n.input labels(filename=\"labels.tsv\", headers=true)\n"
        )
    );
    for name in files.keys().filter(|name| name.ends_with(".tsv")) {
        assert!(declarations.contains(&format!("filename=\"{name}\"")), "{name}");
    }
}

/// With `PEFACTS_UPDATE=1` it writes the page.
#[test]
fn the_reference_page_is_current() {
    const MARK: &str =
        "<!-- The rest comes from facts/src/schema. To update it: PEFACTS_UPDATE=1 cargo test reference_page -->\n";
    let path = repository("docs/relations.md");
    let page = fs::read_to_string(&path).unwrap();
    let current = format!("{}{MARK}{}", page.split_once(MARK).unwrap().0, pefacts_facts::reference());
    if std::env::var_os("PEFACTS_UPDATE").is_some() {
        fs::write(&path, current).unwrap();
    } else {
        assert!(page == current, "docs/relations.md is out of date; run this test with PEFACTS_UPDATE=1");
    }
}
