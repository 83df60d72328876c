//! Which text is searched, and how it is cut.

use std::fs;

use super::{checksum, pairs, pairs_of, table};
use crate::support::{Scratch, repository};

#[test]
fn a_header_and_a_macro_count_once_however_often_they_are_used() {
    let scratch = Scratch::new();
    scratch.write(
        "include/sum.h",
        format!("static {}#define DEFINE(NAME) {}\n", checksum("shared"), checksum("NAME").replace('\n', " ")),
    );
    for name in ["a", "b"] {
        scratch.write(&format!("{name}.c"), format!("#include <sum.h>\nDEFINE({name}1)\nDEFINE({name}2)\n"));
        scratch.run("cc", &["-Iinclude", "-E", &format!("{name}.c"), "-o", &format!("{name}.i")]).success();
    }
    assert_eq!(pairs(&scratch, &["a.c", "b.c", "--", "-Iinclude"]), [""; 0]);
    assert_eq!(pairs(&scratch, &["a.i", "b.i"]), [""; 0]);

    scratch.write("c.c", format!("#include \"include/../include/sum.h\"\n{}", checksum("copy")));
    let expected = ["c.c:2-12 include/sum.h:1-11 3"];
    assert_eq!(pairs(&scratch, &["a.c", "b.c", "c.c", "--", "-I", "include"]), expected);
    assert_eq!(pairs(&scratch, &["."]), expected);
    assert_eq!(pairs(&scratch, &[".", "--exclude", "include"]), [""; 0]);
}

#[test]
fn functions_are_found_in_code_that_no_parser_would_take() {
    let copy = checksum("two");
    let branches =
        "#ifdef WIDE\nfor (int i = 0; i < length; i++) {\n#else\nfor (char i = 0; i < length; i++) {\n#endif";
    for (text, expected) in [
        (format!("#ifdef NEVER\n{copy}#endif\n"), "2-12 1"),
        (format!("#if 0\nit's {{ prose\n#else\n{copy}#endif\n"), "4-14 1"),
        (format!("#ifdef __cplusplus\nextern \"C\" {{\n#endif\n{copy}"), "4-14 1"),
        (format!("DECLARE(a)\nDECLARE(b)\n\n{copy}"), "4-14 1"),
        (format!("struct __attribute__((packed)) s {{ int x; }};\n{copy}"), "2-12 1"),
        (format!("void broken(void) {{\n  if (x) {{ f((1);\n}}\n{copy}"), "4-14 1"),
        (copy.replace("for (int i = 0; i < length; i++) {", branches), "1-15 1"),
        (
            copy.replace(
                "(const unsigned char *data, int length)",
                "(data, length)\nconst unsigned char *data;\nint length;",
            ),
            "1-13 3",
        ),
        (format!("\u{FEFF}{}", copy.replace('\n', "\r\n")), "1-11 1"),
    ] {
        assert_eq!(pairs_of(&checksum("one"), &text, &[]), [format!("a.c:1-11 b.c:{expected}")], "{text}");
    }
    assert_eq!(pairs_of(&checksum("one"), &format!("#if 0\n{copy}#endif\n"), &[]), [""; 0]);
}

#[test]
fn any_tokens_in_any_order_are_searched_without_a_crash() {
    let words: Vec<&str> = "{ } ( ) [ ] ; ; , = : x y f( 1 \"s\" ' \" if( else do while( case default return struct int \n \n} \n#if\n \n#else\n \n#endif\n f(){".split(' ').collect();
    let mut random = fastrand::Rng::with_seed(3);
    let scratch = Scratch::new();
    for index in 0..300 {
        let text: String =
            (0..random.usize(..200)).map(|_| format!("{} ", words[random.usize(..words.len())])).collect();
        scratch.write(&format!("{index}.c"), &text);
        scratch.write(&format!("{index}-copy.c"), text.replace('1', "2"));
    }
    scratch.write("deep.c", format!("void f(void) {}{}", "{ x++;".repeat(30_000), "}".repeat(30_000)));
    assert!(pairs(&scratch, &[".", "--min-tokens", "10", "--html", "page.html", "--sarif", "log.sarif"]).len() > 100);
}

#[test]
fn the_facts_give_the_same_clones_without_source_or_compiler() {
    let scratch = Scratch::new();
    let source = fs::read_to_string(repository("examples/statistics.c")).unwrap();
    scratch.write("a.c", format!("{source}#ifdef NEVER\n#include \"unused.h\"\n{}#endif\n", checksum("one")));
    scratch.write("unused.h", checksum("two"));
    scratch.pefacts(&["extract", "a.c", "-o", "facts"]).success();
    let from_source = pairs(&scratch, &["a.c", "--cc", "no-such-compiler", "-j", "1", "--html", "source.html"]);
    assert_eq!(from_source.len(), 3);
    assert_eq!(pairs(&scratch, &["a.c", "--points-to", "-j", "3"]), from_source);
    ["a.c", "unused.h"].iter().for_each(|name| fs::remove_file(scratch.path(name)).unwrap());
    assert_eq!(pairs(&scratch, &["facts", "--html", "facts.html"]), from_source);
    assert_eq!(scratch.read("facts.html"), scratch.read("source.html"));

    // Writing the results into the folder keeps the other facts.
    scratch.pefacts(&["analyze", "facts", "--clones", "-o", "facts"]).success();
    scratch.pefacts(&["analyze", "facts", "--bta", "--clones", "-o", "facts", "--html", "both.html"]).success();
    assert_eq!(table(&scratch, "facts/clone_pairs.tsv").len(), 3);
    assert_eq!(scratch.read("both.clones.html"), scratch.read("source.html"));
}

#[test]
fn a_folder_of_clones_says_that_it_lacks_the_other_facts() {
    let scratch = Scratch::new();
    let found = pairs(&scratch, &[&repository("examples/statistics.c")]);
    assert_eq!(pairs(&scratch, &["out"]), found);
    assert!(
        scratch.pefacts(&["analyze", "out", "--points-to"]).refusal().contains("only the facts that `--clones` needs")
    );
}

#[test]
fn a_file_in_utf16_is_not_taken_for_one_without_clones() {
    let scratch = Scratch::new();
    let wide: Vec<u8> = format!("\u{FEFF}{}", checksum("one")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    scratch.write("resource.h", &wide);
    scratch.write("a.c", checksum("two"));
    let outcome = scratch.pefacts(&["analyze", ".", "--clones"]);
    assert!(outcome.status == Some(0) && outcome.stderr.contains("left out: `resource.h` is in UTF-16"), "{outcome:?}");
    scratch.write("a.c", &wide);
    assert!(scratch.pefacts(&["analyze", "a.c", "--clones"]).refusal().contains("`a.c` is in UTF-16"));
}
