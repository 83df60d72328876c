//! Points-to and the call graph, held against what programs do when they run.

mod generator;

use rayon::prelude::*;

use crate::support::{Scratch, entries, repository};

const CHECKS: &str = "#include <stdlib.h>
void MAYALIAS(void *left, void *right) { if (left != right) abort(); }
void NOALIAS(void *left, void *right) { if (left == right) abort(); }
";

/// The rows of `alias_checks` whose answer is not the one that the call expects.
fn wrong_answers(scratch: &Scratch, path: &str) -> Vec<String> {
    scratch.pefacts(&["analyze", path, "--points-to", "-o", "out", "--", "-w"]).success();
    let table = scratch.read("out/alias_checks.tsv");
    assert!(table.lines().count() > 1, "{path} asks nothing");
    let is_wrong = |row: &&str| row.ends_with("MAYALIAS\tno") || row.ends_with("NOALIAS\tyes");
    table.lines().filter(is_wrong).map(str::to_owned).collect()
}

/// Running the program shows that its expectations are true.
fn check(scratch: &Scratch, path: &str) -> Vec<String> {
    scratch.write("checks.c", CHECKS);
    assert_eq!(scratch.compile_and_run(&[path, "checks.c", "-w", "-pthread"], &[]).status, Some(0), "{path}");
    wrong_answers(scratch, path)
}

#[test]
fn every_idiom_is_followed() {
    let cases = entries("tests/cases/aliases").into_par_iter().filter(|path| path.ends_with(".c"));
    let wrong: Vec<String> = cases.flat_map(|path| check(&Scratch::new(), &path)).collect();
    assert_eq!(wrong, [""; 0]);
}

/// `PEFACTS_FUZZ_ROUNDS` makes it search for longer.
#[test]
fn no_alias_of_a_generated_program_is_missed() {
    let rounds = std::env::var("PEFACTS_FUZZ_ROUNDS").map_or(300, |rounds| rounds.parse().unwrap());
    let (scratch, program) = (Scratch::new(), generator::program(0..rounds));
    scratch.write("generated.c", &program);
    let lines: Vec<&str> = program.lines().collect();
    if let Some(row) = check(&scratch, "generated.c").first() {
        let line: usize = row.split('\t').nth(1).unwrap().parse().unwrap();
        let start = lines[..line].iter().rposition(|line| line.starts_with("void trial")).unwrap();
        panic!("the last alias is missed:\n{}", lines[start..line].join("\n"));
    }
}

#[test]
fn the_users_of_a_library_may_pass_anything_that_has_escaped() {
    let scratch = Scratch::new();
    scratch.write(
        "library.c",
        "void MAYALIAS(void *, void *), NOALIAS(void *, void *);
        int exported, *slot;
        static int returned, stored, hidden;
        int *give(int **to) { *to = &stored; return &returned; }
        static void callback(int *given) { MAYALIAS(given, &returned); }
        void (*hook)(int *) = callback;
        void take(int *left, int *right, int **deep) {
            MAYALIAS(left, right); MAYALIAS(left, &exported); MAYALIAS(slot, &stored); MAYALIAS(*deep, &returned);
            NOALIAS(left, &hidden);
        }",
    );
    assert_eq!(wrong_answers(&scratch, "library.c"), [""; 0]);
}

#[test]
fn a_table_describes_further_library_functions() {
    let scratch = Scratch::new();
    scratch.write(
        "user.c",
        "void MAYALIAS(void *, void *), NOALIAS(void *, void *), *pool_get(void), put(int **, int *);
        int main(void) {
            int a, **first = pool_get(), **second = pool_get();
            put(first, &a);
            MAYALIAS(*first, &a);
            NOALIAS(first, second);
        }",
    );
    assert_eq!(wrong_answers(&scratch, "user.c"), ["user.c\t6\tNOALIAS\tyes"]);
    scratch.write("pool.txt", "\u{feff}pool_get: returns new\r\nput: writes 0; stores 0 1 # a comment\r\n");
    for input in ["user.c", "out"] {
        let summary = scratch.pefacts(&["analyze", input, "--library", "pool.txt"]).success();
        assert!(summary.contains("5: MAYALIAS: may alias\n  user.c:6: NOALIAS: no alias"), "{summary}");
    }
    scratch.write("pool.txt", "\nput: eats 0\n");
    assert!(scratch.pefacts(&["analyze", "user.c", "--library", "pool.txt"]).refusal().contains("pool.txt:2: `eats`"));
}

#[test]
fn calls_are_direct_indirect_or_callbacks() {
    let scratch = Scratch::new();
    scratch.write(
        "calls.c",
        "#include <stdlib.h>
static int compare(const void *left, const void *right) { return 0; }
static void one(int number) {}
static void other(double number) {}
int main(int count, char **words) {
    void *table[] = { one, other };
    ((void (*)(int))table[count - 1])(0);
    qsort(words, 1, sizeof *words, compare);
}",
    );
    scratch.pefacts(&["analyze", "calls.c", "--points-to", "-o", "out"]).success();
    let table = scratch.read("out/calls.tsv");
    let rows: Vec<&str> = table.lines().skip(1).map(|row| row.splitn(4, '\t').last().unwrap()).collect();
    assert_eq!(rows, ["main\tone\tindirect", "main\tcompare\tcallback", "main\tqsort\tdirect"]);
}

#[test]
fn the_summary_names_pointers_and_lets_the_world_stand_for_what_escaped() {
    let scratch = Scratch::new();
    scratch.write("library.c", "int shared; static int own; void set(int *to, long n) { *to = own = n; }");
    let summary = scratch.pefacts(&["analyze", "library.c"]).success();
    assert!(summary.contains("\nPointers\n  set:to -> <world>\n\n"), "{summary}");
    assert!(summary.contains("may write <world>, own\n"), "{summary}");
    assert!(summary.contains("included in <world>\n  set, shared"), "{summary}");
    assert!(scratch.pefacts(&["analyze", "library.c", "--targets-of", "set:to"]).success().contains("shared"));
}

#[test]
fn tables_do_not_hide_c_files() {
    let scratch = Scratch::new();
    scratch.write("one.c", "int one(void) { return 1; }");
    scratch.pefacts(&["extract", "one.c", "-o", "out"]).success();
    assert!(scratch.pefacts(&["analyze", "out", "one.c"]).refusal().contains("`out` holds tables"));
    assert!(scratch.pefacts(&["analyze", "out", "--bta"]).refusal().contains("`--entry`"));

    scratch.write("out/two.c", "int two(void) { return 2; }");
    let manifest = std::fs::File::options().write(true).open(scratch.path("out/schema.json")).unwrap();
    manifest.set_modified(std::time::UNIX_EPOCH).unwrap();
    assert!(scratch.pefacts(&["analyze", "out"]).refusal().contains("two.c` is newer than the tables"));
}

#[test]
fn questions_use_the_names_of_the_source() {
    let scratch = Scratch::new();
    std::fs::copy(repository("examples/shapes.c"), scratch.path("shapes.c")).unwrap();
    let ask = |option, name| scratch.pefacts(&["analyze", "shapes.c", option, name]);
    assert_eq!(ask("--targets-of", "main:square").success(), "main:square -> allocate@shapes.c:37\n");
    assert_eq!(ask("--targets-of", "shapes").success(), "shapes -> allocate@shapes.c:37, allocate@shapes.c:38\n");
    assert_eq!(ask("--targets-of", "main:side").success(), "main:side -> nothing\n");
    assert_eq!(
        ask("--callers-of", "circle_area").success(),
        "circle_area may be called by\n  shapes.c:31:83: total_area (indirect)\n"
    );
    assert!(ask("--callees-of", "shapes.c:total_area").success().ends_with(": circle_area, square_area\n"));
    assert!(ask("--effects-of", "add").success().ends_with("\n  must write shapes\n"));

    assert!(ask("--targets-of", "square").refusal().contains("`square_area:square`"));
    assert!(ask("--targets-of", "main:sqare").refusal().contains("`square`"));
    assert!(ask("--effects-of", "totalarea").refusal().contains("`total_area`"));
    let summary = scratch.pefacts(&["analyze", "shapes.c"]).success();
    assert!(summary.contains("main -> square_area\n") && summary.contains("total_area: pure\n"), "{summary}");
}
