//! `pefacts print`. A program printed as C must do what the original does.

use std::fmt::Write;
use std::fs;

use crate::generator;
use crate::support::{Scratch, entries, repository};

/// Prints `inputs` as C, checks that the result behaves the same when compiled with `flags`, and returns it.
#[track_caller]
fn round_trip(scratch: &Scratch, inputs: &[&str], flags: &[&str]) -> String {
    let expected = scratch.compile_and_run(&[inputs, &["-w"]].concat(), &[]).success();
    scratch.pefacts(&[&["print", "--as", "c", "-o", "printed.c"], inputs].concat()).success();
    let printed = scratch.read("printed.c");
    assert!(!printed.contains("#include"));
    assert_eq!(scratch.compile_and_run(&[&["printed.c"], flags].concat(), &[]).success(), expected, "{inputs:?}");
    printed
}

#[test]
fn cases_behave_the_same_when_optimized_and_draw_no_warnings() {
    for case in entries("tests/cases/print") {
        round_trip(&Scratch::new(), &[&case], &["-O2", "-Wall", "-Werror"]);
    }
}

#[test]
fn random_programs_behave_the_same() {
    let scratch = Scratch::new();
    for seed in 0..16 {
        let name = format!("seed_{seed}.c");
        scratch.write(&name, generator::program(seed).source);
        round_trip(&scratch, &[&name], &["-w", if seed % 4 == 0 { "-O2" } else { "-O0" }]);
    }
}

#[test]
fn plain_c_comes_back_as_it_was_written() {
    let path = repository("tests/cases/readable.c");
    assert_eq!(Scratch::new().pefacts(&["print", &path, "--as", "c"]).success(), fs::read_to_string(path).unwrap());
}

#[test]
fn names_that_clash_across_units_are_kept_apart() {
    let scratch = Scratch::new();
    let unit = |ty: &str, number: u32| {
        format!(
            "typedef {ty} cell; struct box {{ cell item; }};
             static struct box box = {{ {number} }};
             static int get(void) {{ return box.item + sizeof box; }}\n"
        )
    };
    scratch.write("one.c", unit("char", 1) + "static int shared = 5; int one(void) { return get() + shared; }");
    let main = "int printf(const char *, ...), one(void), shared = 7;
                int main(void) { printf(\"%d %d %d\", one(), get(), shared); }";
    scratch.write("two.c", unit("long", 20) + main);
    let printed = round_trip(&scratch, &["one.c", "two.c"], &["-Wall", "-Werror"]);
    assert!(printed.contains("\nint shared = 7;"), "{printed}");
    for jobs in ["-j1", "-j3"] {
        assert_eq!(scratch.pefacts(&["print", "one.c", "two.c", "--as", "c", jobs]).success(), printed);
    }
}

#[test]
fn nesting_stays_within_what_compilers_accept() {
    const LEVELS: usize = 400;
    let mut source = "int printf(const char *, ...);\nunsigned deep(unsigned x) {\n".to_owned();
    for level in 0..LEVELS {
        let _ = writeln!(source, "if (x % {} == 7) goto out{level}; x = x * 3 + 1;", level + 2);
    }
    source.extend((0..LEVELS).rev().map(|level| format!("x ^= x >> 3; out{level}: x += {level};\n")));
    let _ = writeln!(source, "return x{};\n}}", " * 3 + x / 5 ^ x".repeat(LEVELS));
    source.push_str("int main(void) { for (int i = 0; i < 50; i++) printf(\"%u \", deep(i)); }\n");
    let scratch = Scratch::new();
    scratch.write("deep.c", source);
    let mut depth = 0;
    for character in round_trip(&scratch, &["deep.c"], &["-Wall", "-Werror"]).chars() {
        depth += i32::from(matches!(character, '{' | '(')) - i32::from(matches!(character, '}' | ')'));
        assert!(depth < 127);
    }
}

#[test]
fn the_tree_the_ir_and_the_graphs_show_the_program() {
    let scratch = Scratch::new();
    scratch.write("a.c", "int puts(const char *);\nvoid greet(int times) { while (times--) puts(\"\\\"hi\"); }");
    let print = |form| scratch.pefacts(&["print", "a.c", "--as", form]).success();
    let tree = print("tree");
    assert!(
        tree.contains("function greet: void (int)  @a.c:2:1") && tree.contains("local times: int  @2:32"),
        "{tree}"
    );
    let ir = print("ir");
    assert!(ir.contains("greet: void (int) {") && ir.contains(":puts("), "{ir}");
    let flow = print("cfg");
    assert!(flow.contains("label=\"greet\"") && flow.contains("[label=false]"), "{flow}");
    let calls = print("calls");
    assert!(calls.contains("[label=\"puts\", style=dashed]") && calls.matches(" -> ").count() == 1, "{calls}");
}

#[test]
fn a_long_chain_of_failures_is_not_a_staircase() {
    let step =
        |inner: String, level| format!("n = n * 5 + 1; if (n % 64 == {level}) found = {level}; else {{ {inner} }}");
    let chain = (0..40).fold("found = -1;".to_owned(), step);
    let scratch = Scratch::new();
    let main = "int main(void) { for (int i = 0; i < 50; i++) printf(\"%d \", find(i)); }";
    let find = format!("int find(unsigned n) {{ int found; {chain} return found * 2; }}");
    scratch.write("chain.c", ["int printf(const char *, ...);", &find, main].join("\n"));
    let printed = round_trip(&scratch, &["chain.c"], &["-Wall", "-Werror"]);
    assert!(!printed.contains(&"    ".repeat(12)), "{printed}");
}
