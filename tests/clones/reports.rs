//! The generic functions, the page and the SARIF log.

use std::fs;

use super::{checksum, pairs, table};
use crate::support::{Scratch, repository};

#[test]
fn each_member_computes_what_its_specialization_does() {
    let example = fs::read_to_string(repository("examples/statistics.c")).unwrap().replace("int main(", "int unused(");
    let old_style = |name: &str, format: &str, bound: &str| {
        format!(
            "int {name}(x)\n    int x;\n{{\n    char text[32];\n    sprintf(text, {format}, x);\n    return text[0] + (x < {bound} ? text[1] : {bound});\n}}\n"
        )
    };
    let recursive = |name: &str, step: u32| {
        format!(
            "long {name}(int n) {{ long rest; if (n < {step}) return 1; rest = {name}(n - {step}); return n * rest; }}\n"
        )
    };
    let without_parameters = |name: &str, seed: u32| {
        format!(
            "int {name}(void) {{ int state = {seed}; for (int i = 0; i < 9; i++) state = state * 7 % 101; return state; }}\n"
        )
    };
    for (source, members, arguments) in [
        (example, ["quadratic_mean", "cubic_mean"], "(double[]){1, -2, 5}, 3"),
        (
            format!(
                "#include <stdio.h>\nenum {{ LOW = 5, HIGH = 500 }};\n{}{}",
                old_style("a", "\"%d \\\"\"", "LOW"),
                old_style("b", "\"%x\"", "HIGH")
            ),
            ["a", "b"],
            "77",
        ),
        (recursive("single", 1) + &recursive("twice", 2), ["single", "twice"], "9"),
        (without_parameters("first", 3) + &without_parameters("second", 4), ["first", "second"], ""),
    ] {
        let scratch = Scratch::new();
        scratch.write("a.c", &source);
        pairs(&scratch, &["a.c"]);
        let class = table(&scratch, "out/clone_generics.tsv").remove(0)["class"].clone();
        let printed = scratch.pefacts(&["analyze", "a.c", "--clones", "--class", &class]).success();
        let (listing, definition) = printed.split_once("\n\n").unwrap();
        let checks = members.map(|member| {
            let call = listing.lines().find_map(|line| line.split_once(&format!("function {member} = "))).unwrap().1;
            let call =
                call.replace(", ...", &if arguments.is_empty() { String::new() } else { format!(", {arguments}") });
            format!("{member}({arguments}) != {call}")
        });
        scratch.write("b.c", format!("{source}{definition}int main(void) {{ return {}; }}\n", checks.join(" || ")));
        scratch.compile_and_run(&["b.c", "-std=gnu17"], &[]).success();
    }
}

#[test]
fn members_that_differ_in_more_than_values_have_no_generic_function() {
    let function =
        |name: &str, statement: &str| checksum(name).replace("    return", &format!("    {statement}\n    return"));
    for (statements, generics) in [
        (["sum += 1;", "sum += 2;"], 1),
        (["sum += one_global;", "sum += another_global;"], 0),
        (["sum += p->width;", "sum += p->height;"], 0),
        (["sum += 1;", "sum += 1.5;"], 0),
        (["sum += 1;", "sum += 5000000000;"], 0),
        (["sum += sizeof(\"a\");", "sum += sizeof(\"ab\");"], 0),
        (["char buffer[4] = {0};", "char buffer[8] = {0};"], 0),
        (["static int calls; sum += calls++ + 1;", "static int calls; sum += calls++ + 2;"], 0),
        (["switch (sum) { case 1: sum++; }", "switch (sum) { case 2: sum++; }"], 0),
        (["puts(\"a\" \"b\");", "puts(\"a\" \"c\");"], 0),
    ] {
        let scratch = Scratch::new();
        scratch.write("a.c", function("one", statements[0]) + &function("two", statements[1]));
        assert_eq!(pairs(&scratch, &["a.c"]), ["a.c:1-12 a.c:13-24 2"]);
        assert_eq!(table(&scratch, "out/clone_generics.tsv").len(), generics, "{statements:?}");
    }
}

#[test]
fn the_reports_mark_differences_and_keep_text_as_text() {
    let scratch = Scratch::new();
    let function =
        |name: &str, text: &str| checksum(name).replace("    return", &format!("    puts(\"{text}\");\n    return"));
    scratch.write("<i> #1.c", function("one", "</pre><script>&amp;"));
    scratch.write("b.c", function("two", "\x1b[2J"));
    scratch.write("c.c", checksum("three").replace("sum + carry", "sum"));
    let printed =
        scratch.pefacts(&["analyze", ".", "--clones", "--html", "page.html", "--sarif", "log.sarif"]).success();
    assert!(printed.contains("b.c:1-12: function two = one_generic(\" [2J\", ...)"), "{printed}");

    let page = scratch.read("page.html");
    assert!(!page.contains("<script") && !page.contains("<i>"));
    assert!(page.contains("<mark class=name>\"&lt;/pre>&lt;script>&amp;amp;\"</mark>"), "{page}");
    assert!(page.contains("puts(<mark class=parameter>constant_0</mark>)"), "{page}");

    let log: serde_json::Value = serde_json::from_str(&scratch.read("log.sarif")).unwrap();
    let results = log["runs"][0]["results"].as_array().unwrap();
    assert_eq!((results.len(), results[0]["relatedLocations"].as_array().unwrap().len()), (3, 2));
    let place = &results[0]["locations"][0]["physicalLocation"];
    assert_eq!(
        (&place["artifactLocation"]["uri"], &place["region"]["endLine"]),
        (&"%3Ci%3E%20%231.c".into(), &12.into())
    );

    assert!(scratch.pefacts(&["analyze", ".", "--clones", "--class", "1"]).refusal().contains("there is no class 1"));
}

#[test]
fn an_added_statement_is_marked_apart_from_the_renaming_after_it() {
    let scratch = Scratch::new();
    scratch.write("a.c", checksum("one"));
    scratch.write("b.c", checksum("two").replace("sum", "hash").replace("hash ^=", "calls++; hash ^="));
    scratch.pefacts(&["analyze", ".", "--clones", "--html", "page.html"]).success();
    let page = scratch.read("page.html");
    assert!(page.contains("<mark class=edit>calls++;</mark> <mark class=name>hash</mark>"), "{page}");
}
