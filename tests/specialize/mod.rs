//! `pefacts specialize`. A residual is right if it does what the original does when both are compiled and run.

mod built_data;
mod limits;
mod options;
mod quality;
mod report;
mod verify;
mod world;

use std::fs;

use rayon::prelude::*;

use crate::generator;
use crate::support::{Outcome, Scratch, entries, repository};

const STRATEGIES: [&str; 3] = ["mixline", "offline", "online"];

/// A folder with `text` as `subject.c`.
fn subject(text: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("subject.c", text);
    scratch
}

/// `options` are split as a shell would.
fn specialize(scratch: &Scratch, file: &str, options: &str) -> Outcome {
    let words = shlex::split(options).unwrap();
    let words = words.iter().map(String::as_str);
    scratch.pefacts(&Vec::from_iter(["specialize", file, "-o", "residual.c"].into_iter().chain(words)))
}

/// The residual of `subject.c`, without the comment at its head.
#[track_caller]
fn residual(scratch: &Scratch, options: &str) -> String {
    specialize(scratch, "subject.c", options).success();
    scratch.read("residual.c").split_once("*/").unwrap().1.to_owned()
}

#[track_caller]
fn assert_no_warnings(scratch: &Scratch) {
    scratch.run("cc", &["-Wall", "-Werror", "-O1", "-c", "residual.c"]).success();
}

fn with_strategies(items: Vec<String>) -> impl ParallelIterator<Item = (String, &'static str)> {
    items.into_par_iter().flat_map_iter(|item| STRATEGIES.map(|strategy| (item.clone(), strategy)))
}

#[test]
fn miniprintf_becomes_its_output_calls() {
    let scratch = subject(&fs::read_to_string(repository("examples/miniprintf.c")).unwrap());
    for strategy in STRATEGIES {
        let text = residual(&scratch, &format!("--entry miniprintf --static 'fmt=\"<%d,%d>\"' --strategy {strategy}"));
        let body = text.split_once("miniprintf_spec(const int *val)\n").unwrap().1;
        assert_eq!(
            Vec::from_iter(body.split_whitespace()).join(" "),
            "{ putchar('<'); putint(val[0]); putchar(','); putint(val[1]); putchar('>'); }"
        );
    }
}

/// A case's first line has its options. Only mixline is held to its `--gone` names.
#[test]
fn cases_behave_as_their_originals() {
    let driver = repository("tests/cases/specialize/driver.h");
    let cases = entries("tests/cases/specialize").into_iter().filter(|path| path.ends_with(".c")).collect();
    with_strategies(cases).for_each(|(case, strategy)| {
        let (scratch, text) = (Scratch::new(), fs::read_to_string(&case).unwrap());
        let options = text.lines().next().unwrap().strip_prefix("// options: ").unwrap();
        let options = if strategy == "mixline" { options } else { options.split(" --gone").next().unwrap() };
        let outcome = specialize(&scratch, &case, &format!("{options} --strategy {strategy}"));
        assert_eq!(outcome.status, Some(0), "{case}, {strategy}: {}", outcome.stderr);
        assert_no_warnings(&scratch);
        let expected = scratch.compile_and_run(&["-w", "-DGENERIC", "-include", &driver, &case], &[]).success();
        let actual = scratch.compile_and_run(&["-w", "-include", &driver, &case, "residual.o"], &[]).success();
        assert_eq!(actual, expected, "{case}, {strategy}");
    });
}

/// Those that need a downloaded project are left to `bench-suite`.
#[test]
fn workloads_are_right_and_lose_their_gone_names() {
    entries("bench-suite/workloads").into_par_iter().filter(|path| !path.ends_with(".h")).for_each(|folder| {
        let mut case: toml::Table = fs::read_to_string(format!("{folder}/case.toml")).unwrap().parse().unwrap();
        if case.contains_key("project") {
            return;
        }
        let (scratch, driver) = (Scratch::new(), format!("{folder}/driver.c"));
        scratch.run("cc", &["-w", "-c", &driver]).success();
        let run = |file: &str| scratch.compile_and_run(&["-w", "driver.o", file], &["42", "2"]).success();
        let expected = run(&format!("{folder}/generic.c"));
        for strategy in STRATEGIES {
            scratch.write("case.toml", case.to_string());
            let options = format!("--case case.toml --whole-program --strategy {strategy}");
            let outcome = specialize(&scratch, &format!("{folder}/subject.c"), &options);
            assert_eq!(outcome.status, Some(0), "{folder}, {strategy}: {}", outcome.stderr);
            if case.remove("gone").is_some() {
                assert_no_warnings(&scratch);
            }
            assert_eq!(run("residual.c"), expected, "{folder}, {strategy}");
        }
    });
}

/// Left alone, such a program is all static. With some globals dynamic, the two kinds of value mix everywhere.
#[test]
fn random_programs_behave_as_their_originals() {
    (0..12).into_par_iter().for_each(|seed| {
        let program = generator::program(seed);
        let scratch = subject(&program.source);
        let expected = scratch.compile_and_run(&["-w", "subject.c"], &[]);
        let mut random = fastrand::Rng::with_seed(seed);
        for strategy in STRATEGIES {
            let dynamic = program.globals.iter().filter(|_| seed > 0 && random.u8(..3) == 0);
            let dynamic: String = dynamic.map(|global| format!(" --dynamic {global}")).collect();
            residual(&scratch, &format!("--entry main --strategy {strategy}{dynamic}"));
            let actual = scratch.compile_and_run(&["-w", "residual.c"], &[]);
            assert_eq!(actual, expected, "seed {seed}, {strategy}{dynamic}");
        }
    });
}

#[test]
fn whole_programs_in_every_dialect_behave_as_their_originals() {
    let programs = entries("tests/cases/dialect").into_iter().filter(|path| !path.contains("/c23_"));
    Vec::from_iter(programs.zip(STRATEGIES.into_iter().cycle())).into_par_iter().for_each(|(program, strategy)| {
        let scratch = Scratch::new();
        let outcome = specialize(&scratch, &program, &format!("--entry main --strategy {strategy}"));
        if outcome.status != Some(0) {
            return assert!(outcome.refusal().contains("left out"), "{program}");
        }
        let actual = scratch.compile_and_run(&["-w", "residual.c", "-pthread", "-latomic"], &[]);
        assert_eq!(actual.status, Some(0), "{program}, {strategy}: {}", actual.stderr);
    });
}

#[test]
fn a_static_main_becomes_its_result() {
    let scratch = subject("int main(void) { int sum = 0; for (int i = 0; i < 100; i++) sum += i; return sum; }");
    assert!(residual(&scratch, "--entry main --strategy online").contains("{\n    return 4950;\n}"));
}

#[test]
fn a_residual_can_be_specialized_again() {
    let scratch = subject(
        "const int weights[] = { 2, 0, 5 };
         int dot(int n, const int *u, const int *v) { int s = 0; for (int i = 0; i < n; i++) s += u[i] * v[i]; return s; }",
    );
    let first = residual(&scratch, "--entry dot --static n=3 --name dot3");
    assert!(first.contains("u[2] * v[2]") && !first.contains("for"), "{first}");
    scratch.write("subject.c", first);
    let second = residual(&scratch, "--entry dot3 --static 'u=(const int[]){ 2, 0, 5 }'");
    assert!(second.contains("v[2]") && !second.contains("v[1]") && !second.contains("u["), "{second}");
    scratch.write("main.c", "int dot3_spec(const int *); int main(void) { return dot3_spec((int[]){ 1, 7, 3 }); }");
    assert_eq!(scratch.compile_and_run(&["main.c", "residual.c"], &[]).status, Some(17));
}

#[test]
fn the_bytes_are_the_same_on_every_run() {
    let (scratch, folder) = (Scratch::new(), repository("bench-suite/workloads/regex"));
    let run = |jobs: u8| {
        let options = format!("--case '{folder}/case.toml' --whole-program -j {jobs}");
        specialize(&scratch, &format!("{folder}/subject.c"), &options).success();
        scratch.read("residual.c")
    };
    assert_eq!(run(1), run(4));
}

/// C leaves these undefined, but programs rely on what their compiler and machine do.
#[test]
fn what_is_undefined_is_left_to_the_machine() {
    for source in [
        "int minus(int x, int y) { return x - y; } int main(void) { return minus(0, -2147483647 - 1) != -2147483647 - 1; }",
        "static int zero, nothing; int kept __attribute__((used)); int main(void) { kept = zero / nothing; }",
        "long labs(long); long minus = -1; int main(void) { return labs(minus); } long labs(long x) { return 9; }",
    ] {
        let scratch = subject(source);
        residual(&scratch, "--entry main");
        let run = |file| scratch.compile_and_run(&["-w", file], &[]);
        assert_eq!(run("residual.c"), run("subject.c"), "{source}");
    }
}
