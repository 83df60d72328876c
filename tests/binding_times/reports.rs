//! The listing, `--why`, the export and the refusals.

use std::fs;

use crate::support::{Scratch, repository};

const SCALE: &str = "static int twice(int v)
{
    return v * 2;
}

int scale(int factor, int input)
{
    int mode = 1, early = twice(factor);

    if (twice(input) > 9)
        mode = 2;
    return early * mode;
}

int unused(int v) { return v + 1; }
";

fn analyze(options: &[&str]) -> crate::support::Outcome {
    let scratch = Scratch::new();
    scratch.write("scale.c", SCALE);
    scratch.pefacts(&[&["analyze", "scale.c", "--bta"], options].concat())
}

fn why(place: &str) -> crate::support::Outcome {
    analyze(&["--entry", "scale", "--static", "factor", "--why", place])
}

#[test]
fn the_listing_marks_each_context_in_plain_text() {
    let listing = analyze(&["--entry", "scale", "--static", "factor"]).success();
    assert!(!listing.contains('\x1b'), "{listing}");
    for part in [
        "twice(static v), 100% static\n    1 | static int twice(int v)\n    2 | {\n    3 |     return v * 2;\n      |            -----\n",
        "twice(dynamic v), 0% static",
        "   12 |     return early * mode;\n      |            -----^^^^^^^\n",
    ] {
        assert!(listing.contains(part), "{listing}");
    }
}

#[test]
fn why_leads_from_the_input_through_calls_and_control() {
    let answer = why("scale.c:12:20").success();
    let steps: Vec<&str> = answer.lines().filter(|line| line.contains("scale.c:")).collect();
    assert_eq!(
        steps,
        [
            "scale.c:12:20: `mode` is dynamic in context 0, scale(static factor, dynamic input)",
            "1. scale.c:6:27: `input` is a dynamic parameter of `scale`",
            "2. scale.c:1:22: it is passed to `twice` as `v`",
            "3. scale.c:10:9: the result of `twice(input)` depends on it",
            "4. scale.c:10:9: this test depends on it",
            "5. scale.c:12:5: so `mode` depends on the path that is taken to here",
        ]
    );
    assert!(answer.contains("   10 |     if (twice(input) > 9)\n      |         ^\n"), "{answer}");
}

#[test]
fn why_says_when_there_is_nothing_to_explain() {
    assert_eq!(why("scale.c:12:12").success(), "scale.c:12:12: `early` is static in every context\n");
    assert!(why("scale.c:15").refusal().contains("`unused` is never called under `scale`"));
    assert!(why("scale.c:5").refusal().contains("no expression is evaluated here"));
    assert!(why("scale.c:4000000000:4000000000").refusal().contains("no expression is evaluated here"));
    assert!(why("scales.c:3").refusal().contains("`scale.c`"));
    assert_eq!(why("scale.c").status, Some(2));
}

#[test]
fn unknown_names_are_refused_with_the_near_ones() {
    assert!(analyze(&["--entry", "scael"]).refusal().contains("`scale`"));
    let message = analyze(&["--entry", "scale", "--static", "factr"]).refusal();
    assert!(message.contains("scale.c:6:5") && message.contains("`factor`"), "{message}");
    assert!(analyze(&["--entry", "scale", "--key", "scale:mod"]).refusal().contains("`mode`"));
}

#[test]
fn the_tables_are_the_same_from_a_folder_and_for_any_number_of_threads() {
    let (scratch, source) = (Scratch::new(), repository("examples/machine.c"));
    let options = ["--bta", "--entry", "run", "--static", "code"];
    scratch.pefacts(&["extract", &source, "-o", "facts"]).success();
    for (input, threads, out) in [(source.as_str(), "1", "one"), ("facts", "3", "other")] {
        scratch.pefacts(&[&["analyze", input, "-j", threads, "-o", out], &options[..]].concat()).success();
    }
    assert!(scratch.read("one/key_stores.tsv").contains("selector"));
    for entry in fs::read_dir(scratch.path("one")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        assert_eq!(scratch.read(&format!("one/{name}")), scratch.read(&format!("other/{name}")), "{name}");
    }
}

#[test]
fn a_tree_of_calls_that_doubles_at_each_level_meets_the_bound() {
    let mut source = String::from("static int f0(int s, int d) { return s * d; }\n");
    for level in 1..=40 {
        source +=
            &format!("static int f{level}(int s, int d) {{ return f{0}(s + 1, d) + f{0}(s * 2, d); }}\n", level - 1);
    }
    let scratch = Scratch::new();
    scratch.write("tree.c", source);
    let listing = scratch.pefacts(&["analyze", "tree.c", "--bta", "--entry", "f40", "--static", "s"]).success();
    let note = listing.split_once("Calls that met the bound on contexts").expect(&listing).1;
    assert!(note.contains("tree.c:") && note.contains("` calls `f"), "{note}");
}

#[test]
fn handlers_that_call_each_other_do_not_meet_the_bound() {
    let mut source = String::from("struct node { int (*run)(const struct node *, int); const struct node *kid; };\n");
    for number in 0..60 {
        source +=
            &format!("int h{number}(const struct node *n, int x) {{ return n->kid->run(n->kid, x + {number}); }}\n");
        source += &format!("const struct node n{number} = {{ h{number} }};\n");
    }
    source += "void run(const struct node *n, int x) { n->run(n, x); }\n";
    let scratch = Scratch::new();
    scratch.write("nodes.c", source);
    let listing = scratch.pefacts(&["analyze", "nodes.c", "--bta", "--entry", "run", "--static", "n"]).success();
    assert_eq!(listing.matches("(static n, dynamic x)").count(), 61, "{listing}");
    assert_eq!(listing.matches(": context ").count(), 61);
}
