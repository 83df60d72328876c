//! `pefacts specialize --runtime`. A version must do what the generic code does, under both back ends.
#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

use std::fs;

use crate::generator;
use crate::support::{Scratch, entries, repository};

const BACKENDS: [&str; 2] = ["jit", "cc"];

/// Writes `specializer.c` and `specializer.h`.
#[track_caller]
fn generate(scratch: &Scratch, inputs_and_options: &[&str], backend: &str) {
    let command = ["specialize", "--runtime", "--backend", backend, "-o", "specializer.c", "--header", "specializer.h"];
    scratch.pefacts(&[&command, inputs_and_options].concat()).success();
}

/// Makes `program`.
#[track_caller]
fn link(scratch: &Scratch, files_and_flags: &[&str]) {
    let library = shlex::split(&scratch.pefacts(&["link-flags"]).success()).unwrap();
    let library = Vec::from_iter(library.iter().map(String::as_str));
    scratch.run("cc", &[files_and_flags, &["-I.", "-pthread", "-o", "program"], &library].concat()).success();
}

fn options_of(case: &str) -> Vec<String> {
    let source = fs::read_to_string(case).unwrap();
    shlex::split(source.lines().next().unwrap().strip_prefix("// options:").unwrap()).unwrap()
}

/// A program of `tests/cases/runtime/lifetime`, linked with a specializer of one function of the subject there.
fn lifetime(driver: &str, options: &[&str], backend: &str, flags: &[&str]) -> Scratch {
    let (scratch, path) = (Scratch::new(), |name| repository(&format!("tests/cases/runtime/lifetime/{name}")));
    generate(&scratch, &[&[path("subject.c").as_str()], options].concat(), backend);
    link(&scratch, &[&["specializer.c", &path(driver), "-Wall", "-Wextra", "-Werror"], flags].concat());
    scratch
}

const HASH: [&str; 2] = ["--entry=hash", "--static=key"];

#[test]
fn versions_agree_with_the_generic_code() {
    for case in entries("tests/cases/runtime").iter().filter(|path| path.ends_with(".c")) {
        for backend in BACKENDS {
            let (scratch, options) = (Scratch::new(), options_of(case));
            generate(&scratch, &Vec::from_iter(options.iter().chain([case]).map(String::as_str)), backend);
            link(
                &scratch,
                &[
                    "specializer.c",
                    "-DDRIVER",
                    "-O2",
                    "-Wall",
                    "-Werror",
                    &format!("-DIS_JIT={}", u8::from(backend == "jit")),
                ],
            );
            let outcome = scratch.run("./program", &[]);
            assert_eq!(outcome.status, Some(0), "{case} with {backend}: {}", outcome.stderr);
        }
    }
}

#[test]
fn random_programs_behave_the_same_as_machine_code() {
    const DRIVER: &str = "#include \"driver.h\"\nint main(void) { return SPECIALIZE(start, 0)(); }";
    let (scratch, cases) = (Scratch::new(), format!("-I{}", repository("tests/cases/runtime")));
    scratch.write("driver.c", DRIVER);
    for seed in 0..12 {
        let source = generator::program(seed).source;
        scratch.write("original.c", &source);
        scratch.write("subject.c", source.replace("int main(void)", "int start(int unused)"));
        let expected = scratch.compile_and_run(&["original.c", "-w"], &[]).success();
        generate(&scratch, &["subject.c", "--entry=start", "--static=unused"], "jit");
        link(&scratch, &["specializer.c", "driver.c", "-w", &cases]);
        assert_eq!(scratch.run("./program", &[]).success(), expected, "seed {seed}");
    }
}

#[test]
fn memory_stays_flat_and_threads_get_right_results() {
    let scratch = lifetime("rounds.c", &HASH, "jit", &[]);
    scratch.run("./program", &["4000", "1"]).success();
    scratch.run("./program", &["300", "4"]).success();
    lifetime("rounds.c", &HASH, "cc", &[]).run("./program", &["2", "4"]).success();
}

#[test]
fn versions_are_released_cached_and_never_writable() {
    for backend in BACKENDS {
        lifetime("cache.c", &HASH, backend, &[]).run("./program", &[]).success();
    }
}

#[test]
fn the_compiler_leaves_no_files_and_its_failure_gives_the_generic_code() {
    let scratch = lifetime("why.c", &HASH, "cc", &["-DENTRY=hash", "-DVALUE=\"a\""]);
    fs::create_dir(scratch.path("temporary")).unwrap();
    let run = |setting| scratch.run("env", &["TMPDIR=temporary", setting, "./program"]).success();
    assert_eq!(run("PEFACTS_CC="), "134 specialized\n");
    assert!(run("PEFACTS_CC=false").starts_with("134 generic: `false` failed"));
    assert!(run("PEFACTS_CC=./absent").starts_with("134 generic: cannot run `./absent`"));
    assert!(run("TMPDIR=absent").starts_with("134 generic: cannot write a temporary file"));
    assert_eq!(fs::read_dir(scratch.path("temporary")).unwrap().count(), 0);
}

#[test]
fn the_jit_needs_no_compiler() {
    let scratch = lifetime("why.c", &HASH, "jit", &["-DENTRY=hash", "-DVALUE=\"a\""]);
    assert_eq!(scratch.run("env", &["PATH=", "./program"]).success(), "134 specialized\n");
}

#[test]
fn an_entry_that_cannot_be_specialized_still_runs_and_says_why() {
    let scratch = lifetime("why.c", &["--entry=leap", "--static=n"], "jit", &["-DENTRY=leap", "-DVALUE=6"]);
    let printed = scratch.run("./program", &[]).success();
    assert!(printed.starts_with("42 ") && printed.contains("generic") && printed.contains("setjmp"), "{printed}");
}

#[test]
fn the_source_of_a_version_is_a_program_of_its_own() {
    let (scratch, path) = (Scratch::new(), repository("tests/cases/runtime/lifetime/subject.c"));
    generate(&scratch, &[&[path.as_str()], &HASH[..]].concat(), "jit");
    scratch.write("compiler.c", "#include \"specializer.h\"\n#include <stdio.h>\nint main(int n, char **words) { puts(rts_hash_source(words[1])); }");
    link(&scratch, &["specializer.c", "compiler.c"]);
    scratch.write("residual.c", scratch.run("./program", &["a"]).success());
    scratch.write("main.c", "unsigned hash_spec(unsigned);\nint main(void) { return hash_spec(7); }");
    assert_eq!(scratch.compile_and_run(&["residual.c", "main.c", "-Wall", "-Werror"], &[]).status, Some(134));
}

#[test]
fn statics_of_other_files_are_shared_with_the_program() {
    let scratch = Scratch::new();
    scratch.write("one.c", "int next(int);\nint f(int n, int x) { while (n--) x += next(n); return x; }");
    scratch.write(
        "two.c",
        "static int count;\nint next(int step) { static int calls; return (count += step) + ++calls; }",
    );
    scratch.write(
        "main.c",
        "#include \"specializer.h\"\nint next(int);
         int main(void) { rts_f_fn version = rts_f(2); next(10); int x = version(1); return x + next(0); }",
    );
    for backend in BACKENDS {
        generate(&scratch, &["one.c", "two.c", "--entry=f", "--static=n"], backend);
        link(&scratch, &["specializer.c", "two.c", "main.c"]);
        assert_eq!(scratch.run("./program", &[]).status, Some(1 + 13 + 14 + 15));
    }
}

#[test]
fn what_has_no_meaning_at_run_time_is_refused() {
    let scratch = Scratch::new();
    scratch.write("a.c", "int f(int n, int x) { return n * x; }\nint g(int n, ...) { return n; }");
    let refuse = |options: &[&str]| scratch.pefacts(&[&["specialize", "a.c", "--runtime"], options].concat()).refusal();
    assert!(refuse(&["--entry=f", "--static=n=3"]).contains("write `--static n`"));
    assert!(refuse(&["--entry=f"]).contains("nothing is static"));
    assert!(refuse(&["--entry=g", "--static=n"]).contains("variadic"));
    assert!(refuse(&["--entry=f", "--static=n", "-o", "a.c"]).contains("is an input"));
}

#[test]
fn link_flags_says_how_to_get_a_missing_library() {
    let message =
        Scratch::new().run("env", &["PEFACTS_RUNTIME=.", env!("CARGO_BIN_EXE_pefacts"), "link-flags"]).refusal();
    assert!(message.contains("cargo build --release --locked -p pefacts-runtime"), "{message}");
}

#[test]
fn a_static_pointer_may_lead_to_a_variable_that_the_entry_uses_by_name() {
    const DRIVER: &str = "#include \"driver.h\"\nint unsized[3], *target(void), f(int *const *, int);
        int main(void) {
            int *pointer = target(), *heap = calloc(1, sizeof *heap);
            *pointer = 1;
            rts_f_fn version = rts_f(&pointer);
            CHECK(version(3) == 13 && version(4) == 34 && SPECIALIZE(f, &heap)(5) == 0);
        }";
    for (declaration, variable) in [
        ("static __thread int own;", "own"),
        ("static int *find(void) { static int own; return &own; }", "*find()"),
        ("int *elsewhere(void);", "*elsewhere()"),
        ("__attribute__((weak)) int weak;", "weak"),
        ("extern int unsized[];", "unsized[1]"),
        ("#include <errno.h>", "errno"),
    ] {
        let scratch = Scratch::new();
        let entry = format!("int f(int *const *p, int x) {{ int old = **p; {variable} = x; return old * 10 + **p; }}");
        scratch.write("one.c", format!("{declaration}\nint *target(void) {{ return &{variable}; }}\n{entry}"));
        scratch.write("two.c", "static int other;\nint *elsewhere(void) { return &other; }");
        scratch.write("main.c", DRIVER);
        generate(&scratch, &["one.c", "two.c", "--entry=f", "--static=p"], "jit");
        link(&scratch, &["specializer.c", "two.c", "main.c", &format!("-I{}", repository("tests/cases/runtime"))]);
        let outcome = scratch.run("./program", &[]);
        assert_eq!(outcome.status, Some(0), "{variable}: {}", outcome.stderr);
    }
}

#[test]
fn units_with_different_flags_keep_their_meaning() {
    let scratch = Scratch::new();
    scratch.write("one.c", "int half(int);\nint f(int n, int x) { char c = x; return c / n + half(x); }");
    scratch.write("two.c", "int half(int x) { char c = x; return c / 2; }");
    scratch.write("main.c", "#include \"specializer.h\"\nint main(void) { return rts_f(5)(-6); }");
    let database = serde_json::json!([
        {"directory": ".", "file": "one.c", "command": "cc -funsigned-char -c one.c"},
        {"directory": ".", "file": "two.c", "command": "cc -c two.c"},
    ]);
    scratch.write("compile_commands.json", database.to_string());
    scratch.run("cc", &["-c", "two.c"]).success();
    for backend in BACKENDS {
        generate(&scratch, &["compile_commands.json", "--entry=f", "--static=n"], backend);
        link(&scratch, &["-funsigned-char", "specializer.c", "two.o", "main.c"]);
        assert_eq!(scratch.run("./program", &[]).status, Some(250 / 5 - 3), "{backend}");
    }
}

#[test]
fn the_header_declares_its_tags_and_mistakes_are_explained() {
    let scratch = Scratch::new();
    scratch.write("a.c", "struct s { int n; };\nint f(const struct s *s, _Complex float z) { return s->n * z; }");
    scratch.write("caller.c", "#include \"specializer.h\"\nstruct s { int n; } s;\nvoid g(void) { rts_f(&s); }");
    let command = ["specialize", "a.c", "--runtime", "--entry=f", "--static=s", "--header=specializer.h"];
    let run = |more| scratch.pefacts(&[&command[..], &[more]].concat());
    assert!(run("caller.c").refusal().contains("makes that header from the inputs"));
    assert!(run("--static=z").stderr.contains("cannot be static"));
    run("--backend=jit").success();
    scratch.run("cc", &["-Werror", "-c", "caller.c"]).success();
}

#[test]
fn the_source_carries_the_strings_and_arrays_that_it_reads() {
    const SUBJECT: &str = r#"#include <stdio.h>
        #include <string.h>
        struct step { char *text; short map[4]; const short *table; struct step *next; };
        static const short primes[] = { 2, 3, 5, 7 };
        const short *table(void) { return primes; }
        int f(struct step *step, int x) {
            for (; step; step = step->next) {
                char *found = strchr(step->text, 'a' + x);
                printf("%s %s %d %d\n", step->text, found ? "in" : "out", step->map[x & 3], step->table[x & 3]);
                fwrite(step->text, 1, 2, stdout);
                if (found && WRITES) *found = 0;
            }
            return x;
        }"#;
    const DRIVER: &str = r#"#include "driver.h"
        int main(int count, char **words) {
            struct step last = { strdup("b\xff*/\"%d"), { 1, 2, 3, 4 }, table() };
            struct step first = { strdup("ac"), { 9, 8, 7, 6 }, table(), &last };
            char *source = rts_f_source(&first);
            if (count > 1) return !source || fputs(source, stdout) < 0;
            for (int x = 0; x < 4; x++) f(&first, x);
        }"#;
    let (scratch, cases) = (Scratch::new(), format!("-I{}", repository("tests/cases/runtime")));
    let source = |writes: &str| {
        scratch.write("subject.c", SUBJECT.replace("WRITES", writes));
        generate(&scratch, &["subject.c", "--entry=f", "--static=step"], "jit");
        link(&scratch, &["-include", "specializer.c", "driver.c", &cases]);
        scratch.run("./program", &["source"])
    };
    scratch.write("driver.c", DRIVER);
    assert_eq!(source("1").status, Some(1));
    scratch.write("residual.c", source("0").success());
    let expected = scratch.run("./program", &[]).success();
    scratch.write("main.c", "int f_spec(int);\nint main(void) { for (int x = 0; x < 4; x++) f_spec(x); }");
    assert_eq!(scratch.compile_and_run(&["residual.c", "main.c", "-Wall", "-Werror"], &[]).success(), expected);
}
