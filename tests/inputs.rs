//! Compilation databases as build tools write them, files as editors save them, and input that must be refused.

use std::collections::BTreeMap;
use std::fs;

use serde_json::json;

use crate::dialect::columns;
use crate::support::Scratch;

fn function_names(scratch: &Scratch) -> Vec<String> {
    columns(scratch, "functions", &["name"]).concat()
}

fn listing(scratch: &Scratch, folder: &str) -> Vec<String> {
    let mut names: Vec<String> = (fs::read_dir(scratch.path(folder)).unwrap())
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

#[test]
fn databases_are_read_in_every_form_and_leave_no_stray_file() {
    let scratch = Scratch::new();
    for name in ["cmake", "meson", "bear", "with space"] {
        scratch.write(&format!("src/{name}.c"), "#include \"config.h\"\nint NAME(void) { return sizeof TEXT; }");
    }
    scratch.write("src/other.cpp", "class A {};");
    scratch.write("src/start.S", "nop");
    scratch.write("include/config.h", "#ifndef TEXT\n#define TEXT \"\"\n#endif");
    scratch.write("build/flags.rsp", "-I../include\r\n\"-DNAME=from_meson\"\r\n");
    let (build, cmake) = (scratch.path("build"), scratch.path("src/cmake.c"));
    let database = json!([
        {"directory": build, "file": cmake, "output": "cmake.o",
         "command": format!(r#"cc -DNAME=from_cmake -DTEXT="\"a b\"" -I../include -Werror -o cmake.o -c {}"#, cmake.display())},
        {"directory": build, "file": "../src/meson.c",
         "command": "ccache cc @flags.rsp -fdiagnostics-color=always -MD -MQ meson.o -MF meson.o.d -o meson.o -c ../src/meson.c"},
        {"directory": ".", "file": "../src/bear.c",
         "arguments": ["env", "A=1", "cc", "-c", "-I", "../include", "-D", "NAME=from_bear", "-Wp,-MMD,bear.d", "--coverage",
                       "-save-temps", "-obear.o", "../src/start.S", "../src/bear.c"]},
        {"directory": build, "file": "../src/with space.c", "command": "cc -I../include -DNAME=spaced -c '../src/with space.c'"},
        {"directory": build, "file": "../src/bear.c", "command": "cc -I../include -DNAME=again -fPIC -c ../src/bear.c"},
        {"directory": build, "file": "../src/other.cpp", "command": "c++ -c ../src/other.cpp"},
        {"directory": build, "file": "../src/start.S", "command": "cc -c ../src/start.S"},
    ]);
    scratch.write("build/compile_commands.json", database.to_string());
    let outcome = scratch.pefacts(&["extract", "build/compile_commands.json", "-o", "facts"]);
    for said in ["not C: `../src/other.cpp`, `../src/start.S`", "more than once"] {
        assert!(outcome.stderr.contains(said), "{}", outcome.stderr);
    }
    outcome.success();
    assert_eq!(function_names(&scratch), ["from_cmake", "from_meson", "from_bear", "spaced"]);
    assert_eq!(listing(&scratch, "build"), ["compile_commands.json", "flags.rsp"]);
}

#[test]
fn two_programs_are_refused_until_one_is_chosen() {
    let scratch = Scratch::new();
    scratch.write("src/tool.c", "int tool; int main(void) { return 0; }");
    scratch.write("src/test/check.c", "int check; int main(void) { return 1; }");
    let message = scratch.pefacts(&["extract", "src", "-o", "facts"]).refusal();
    assert!(message.contains("`src/test/check.c`, `src/tool.c`") && message.contains("--main FILE"), "{message}");
    for choice in [["--main", "src/tool.c"], ["--exclude", "src/test"]] {
        scratch.pefacts(&[&["extract", "src", "-o", "facts"], &choice[..]].concat()).success();
        assert_eq!(columns(&scratch, "globals", &["name"]), [["tool"]]);
    }
}

const CLEAN: &str = "#include <stdio.h>
#define SHOW(x) \\
    printf(\"%d\\n\", x)
/* cafe */
int main(void) {
\tfor (int i = 0; i < 3; i++) SHOW(i
\t\t* 2); // done
\treturn 0;
}
";

#[test]
fn files_give_the_same_facts_however_they_were_saved() {
    let facts = |name: &str, contents: &[u8]| {
        let scratch = Scratch::new();
        scratch.write(name, contents);
        scratch.pefacts(&["extract", name, "-o", "facts"]).success();
        let tables = listing(&scratch, "facts").into_iter().filter(|table| table.ends_with(".tsv"));
        let read = |table: &str| scratch.read(&format!("facts/{table}")).replace(name, "FILE");
        tables.map(|table| (table.clone(), read(&table))).collect::<BTreeMap<_, _>>()
    };
    let clean = facts("clean.c", CLEAN.as_bytes());
    assert_eq!(facts("crlf.c", CLEAN.replace('\n', "\r\n").as_bytes()), clean);
    assert_eq!(facts("cr.c", CLEAN.replace('\n', "\r").as_bytes()), clean);
    assert_eq!(facts("mark.c", format!("\u{FEFF}{CLEAN}").as_bytes()), clean);
    assert_eq!(facts("unended.c", CLEAN.trim_end().as_bytes()), clean);
    assert_eq!(facts("mes données/été 2.c", CLEAN.as_bytes()), clean);
    let latin_1: Vec<u8> = CLEAN.replace("cafe", "café").chars().map(|character| character as u8).collect();
    let mut found = facts("latin.c", &latin_1);
    found.values_mut().for_each(|table| *table = table.replace("caf\\xE9", "cafe").replace("caf\\xe9", "cafe"));
    assert_eq!(found, clean);
}

#[test]
fn bad_input_gets_one_message_with_its_place_and_no_output() {
    let cases: &[(&str, &[&str])] = &[
        ("int f(void) {\n    return 1 +;\n}", &["a.c:2:15: error:", "    2 |     return 1 +;"]),
        ("int f(void) {\n    g(1;\n}", &["a.c:2:6: error: this `(` is never closed"]),
        ("int total;\nint f(void) { return totl; }", &["a.c:2:22: error:", "did you mean `total`?"]),
        ("struct s { int size; } v;\nint *p = &v.siez;", &["a.c:2:13: error:", "did you mean `size`?"]),
        (
            "\n#include \"absent.h\"\n",
            &["a.c:2:10: error: cannot find the header `absent.h`", "    2 | #include", "-I"],
        ),
        ("#include \"broken.h\"\nstruct s v;", &["broken.h:1:", "    1 | struct s { int; x };"]),
        ("#error not for this machine\n", &["a.c:1:2: error:", "not for this machine"]),
        ("int x = 1;\nint x = 2;", &["a.c:2:5: error:"]),
        ("int x", &["a.c:1:"]),
        ("char *text = \"unended;\n", &["a.c:1:14: error:"]),
    ];
    for (source, expected) in cases {
        let scratch = Scratch::new();
        scratch.write("a.c", source);
        scratch.write("fine.c", "int fine;");
        scratch.write("broken.h", "struct s { int; x };");
        let message = scratch.pefacts(&["extract", "fine.c", "a.c", "-o", "facts"]).refusal();
        assert!(expected.iter().all(|part| message.contains(part)), "{message}");
        assert_eq!(listing(&scratch, "."), ["a.c", "broken.h", "fine.c"]);
    }
}

#[test]
fn what_is_missing_is_named() {
    let scratch = Scratch::new();
    scratch.write("a.c", "int x;");
    scratch.write("notes.txt", "");
    scratch.write("broken.json", "[{\"file\": 3}]");
    scratch.write("stale.json", r#"[{"directory": ".", "file": "gone.c", "command": "cc -c gone.c"}]"#);
    let cases: &[(&[&str], &str)] = &[
        (&["a.c", "--cc", "no-such-compiler"], "cannot run the C compiler `no-such-compiler`"),
        (&["a.c", "--", "--no-such-flag"], "--no-such-flag"),
        (&["b.c"], "cannot read `b.c`"),
        (&["notes.txt"], "`notes.txt` is not a C file"),
        (&["broken.json"], "`broken.json` is not a compilation database"),
        (&["stale.json"], "is the database out of date?"),
    ];
    for (arguments, expected) in cases {
        let message = scratch.pefacts(&[&["print", "--as", "c"], *arguments].concat()).refusal();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn deep_nesting_is_read_up_to_the_limit_and_refused_past_it() {
    // What comes before, what opens and closes each level, what is innermost, and what comes after.
    let shapes = [
        ("int f(int x) { return ", "(", ")", "x", "; }"),
        ("int f(int x) { return ", "f(", ")", "x", "; }"),
        ("int f(int x) { return ", "!", "", "x", "; }"),
        ("int f(int x) { return ", "x = ", "", "x", "; }"),
        ("int f(int x) { return ", "", " + x", "x", "; }"),
        ("int f(int x) { return ", "(int)", "", "x", "; }"),
        ("int f(int x) { ", "if (x) return 1; else ", "", "return 0;", " }"),
        ("void f(void) ", "{", "}", "", ""),
        ("int x = ", "{", "}", "1", ";"),
        ("", "typeof(", ")", "int", " x;"),
    ];
    let scratch = Scratch::new();
    for (before, open, close, innermost, after) in shapes {
        let read = |depth: usize| {
            scratch.write("a.i", [before, &open.repeat(depth), innermost, &close.repeat(depth), after].concat());
            scratch.pefacts(&["print", "a.i", "--as", "calls"])
        };
        assert_eq!(read(pefacts_frontend::MAX_NESTING - 10).stderr, "", "{open}{close}");
        for depth in [pefacts_frontend::MAX_NESTING + 1, pefacts_frontend::MAX_PHRASE + 1] {
            let message = read(depth).refusal();
            assert!(message.starts_with("a.i:1:") && message.contains("more than"), "{message}");
        }
    }
}

#[test]
fn a_type_that_doubles_with_each_typedef_is_refused() {
    let scratch = Scratch::new();
    let typedefs: String = (0..60).map(|n| format!("typedef void t{}(t{n} *, t{n} *);\n", n + 1)).collect();
    scratch.write("a.c", format!("typedef int t0;\n{typedefs}t60 *pointer;"));
    assert!(scratch.pefacts(&["extract", "a.c", "-o", "facts"]).refusal().contains("parts"));
}

#[test]
fn precompiled_headers_are_read_from_their_sources() {
    let scratch = Scratch::new();
    scratch.write("common.h", "typedef int common;");
    let unit = |name: &str, flags: &str| {
        scratch.write(&format!("{name}.c"), format!("common {name}(void) {{ return 1; }}"));
        json!({"directory": ".", "file": format!("{name}.c"), "command": format!("cc {flags} -c {name}.c")})
    };
    let header =
        |output| json!({"directory": ".", "file": "common.h", "command": format!("cc -o {output} -c common.h")});
    let database = json!([
        unit("as_gcc", "-Iapp.p -fpch-preprocess -include pch.h"),
        header("app.p/pch.h.gch"),
        header("lib.p/pch.h.pch"),
        unit("as_clang", "-include-pch lib.p/pch.h.pch"),
    ]);
    scratch.write("compile_commands.json", database.to_string());
    let outcome = scratch.pefacts(&["extract", "compile_commands.json", "-o", "facts"]);
    assert_eq!((outcome.status, outcome.stderr.contains("warning")), (Some(0), false), "{}", outcome.stderr);
    assert_eq!(function_names(&scratch), ["as_gcc", "as_clang"]);
    assert!(
        scratch.pefacts(&["extract", ".", "-o", "facts", "--", "-include", "common.h"]).stderr.contains("database")
    );
}

#[test]
fn each_unit_keeps_its_own_flags_in_the_printed_program() {
    let scratch = Scratch::new();
    scratch.write("a.c", "int widened(int x) { char c = x; return c + EXTRA; }");
    scratch.write(
        "b.c",
        "int widened(int);\nint main(void) { char c = -5; return widened(-1) / 2 + c / 5 + sizeof TEXT; }",
    );
    let database = json!([
        {"directory": ".", "file": "a.c", "command": "cc -funsigned-char -Wp,-DEXTRA=1,-MD,a.d -c a.c"},
        {"directory": ".", "file": "b.c", "command": r#"cc -DTEXT="\"\$$x\"" -c b.c"#},
    ]);
    scratch.write("compile_commands.json", database.to_string());
    scratch.pefacts(&["print", "compile_commands.json", "--as", "c", "-o", "printed.c"]).success();
    assert_eq!(listing(&scratch, "."), ["a.c", "b.c", "compile_commands.json", "printed.c"]);
    assert_eq!(scratch.compile_and_run(&["printed.c"], &[]).status, Some(128 - 1 + 3));
}

#[test]
fn text_in_another_encoding_is_never_misread() {
    let scratch = Scratch::new();
    scratch.write("a.c", "char plain[] = \"a\\xe9\";\nchar accented[] = \"\\u00e9\";");
    let extract = |flag| scratch.pefacts(&["extract", "a.c", "-o", "facts", "--", flag]);
    assert!(!extract("-fexec-charset=UTF-8").stderr.contains("warning"));
    let recoded = extract("-fexec-charset=latin1").stderr;
    assert!(recoded.contains("skipped `accented`") && !recoded.contains("skipped `plain`"), "{recoded}");
    assert!(extract("-fexec-charset=IBM1047").refusal().contains("extend ASCII"));
    assert!(extract("-fwide-exec-charset=UTF-32BE").refusal().contains("-fwide-exec-charset"));
}

#[test]
fn flags_count_also_as_words_of_the_compiler() {
    let scratch = Scratch::new();
    scratch.write("a.c", "struct pair { char first; int second; };\nint main(void) { return sizeof(struct pair); }");
    let print = |cc| scratch.pefacts(&["print", "a.c", "--as", "c", "--cc", cc]);
    assert!(print("cc -fpack-struct=2").success().contains("return 6;"));
    assert!(print("cc -fexec-charset=IBM1047").refusal().contains("extend ASCII"));
}
