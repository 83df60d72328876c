//! The rule language.

use std::fs;

use fastrand::Rng;

use super::{IN_PLACE, case, project, rewrite_and_run};
use crate::support::{Scratch, repository};

/// A line with `// => TEXT` must come to contain that, and no other may change. One with `// skipped: TEXT` must be
/// listed with that reason.
fn check_case(name: &str) {
    let (source, rules) = (case(&format!("{name}.c")), repository(&format!("tests/cases/rewrite/{name}.rules")));
    let result = rewrite_and_run(&source, &["--rules", &rules]);
    assert_eq!(source.lines().count(), result.text.lines().count(), "{}", result.text);
    let squeezed = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    for ((old, new), number) in source.lines().zip(result.text.lines()).zip(1..) {
        match new.split_once("// => ") {
            Some((code, wanted)) => assert!(squeezed(code).contains(wanted), "{new}\n{}", result.messages),
            None => assert_eq!(old, new),
        }
        let listed: Vec<&str> =
            result.messages.lines().filter(|it| it.starts_with(&format!("new.c:{number}:"))).collect();
        match old.split_once("// skipped: ") {
            Some((_, reason)) => assert!(listed.iter().any(|line| line.contains(reason)), "{old}\n{listed:?}"),
            None => assert!(listed.is_empty(), "{listed:?}"),
        }
    }
}

#[test]
fn the_traps_of_other_rewriters_are_avoided() {
    check_case("traps");
}

#[test]
fn macros_are_matched_by_name_and_edited_in_their_arguments() {
    check_case("macros");
}

#[test]
fn conditions_use_types_and_the_analyses() {
    check_case("conditions");
}

#[test]
fn statements_get_the_braces_and_names_that_they_need() {
    check_case("statements");
}

#[test]
fn captured_code_keeps_its_meaning_in_its_new_place() {
    check_case("surroundings");
}

#[test]
fn conversions_and_inactive_neighbours_keep_their_meaning() {
    check_case("context");
}

#[track_caller]
fn rewritten(source: &str, rules: &str) -> String {
    let scratch = project(source, rules);
    scratch.pefacts(&IN_PLACE).success();
    scratch.read("a.c")
}

#[test]
fn layout_and_comments_survive() {
    let head = "void f(int, int), g(int, int), h(void);\nvoid t(int a) {\n";
    for (rule, old, new) in [
        ("f($a:expr, $b:expr)\n by g($a, $b)", "  f( a, // one\n     2 );\n", "  g( a, // one\n     2 );\n"),
        ("f($a:expr, $b:expr)\n by g($b, $a)", "  f(/* x */ a, 2 // two\n  );\n", "  g(2 // two\n  , /* x */ a);\n"),
        ("h();\n by", "  a++;\n  h();\n  h(); // last\n", "  a++;\n   // last\n"),
        ("h();\n by if (a) {\n      g(1, 2);\n    }", "\th();\n", "\tif (a) {\n\t  g(1, 2);\n\t}\n"),
        (
            "f(0, 0); $s:stmt* h();\n by g(0, 0); $s h();",
            "  f(0, 0);\n  a++;\n#if 0\n  a + +;\n#endif\n  a--;\n  h();\n",
            "  g(0, 0);\n  a++;\n#if 0\n  a + +;\n#endif\n  a--;\n  h();\n",
        ),
    ] {
        assert_eq!(
            rewritten(&format!("{head}{old}}}\n"), &format!("rule r\n replace {rule}\n")),
            format!("{head}{new}}}\n")
        );
    }
}

#[test]
fn rules_apply_once_or_in_order() {
    let source = "int f(int, int), g(int, int), x;\nint t(void) { return f(f(1, 2), x); }\n";
    let swap = "rule swap\n replace f($a:expr, $b:expr)\n by f($b, $a)\n once\n allow effects\n";
    assert!(rewritten(source, swap).contains("f(x, f(2, 1))"));
    let rename = |from, to| format!("rule {from}\n replace {from}($a:expr*)\n by {to}($a)\n");
    assert_eq!(rewritten(source, &format!("{}then\n{}", rename("f", "g"), rename("g", "f"))), source);
    assert!(rewritten(source, &format!("{}then\n{}", rename("g", "f"), rename("f", "g"))).contains("g(g(1, 2), x)"));
}

#[test]
fn rules_that_never_settle_are_named() {
    let source = "int f(int), a, b;\nint t(void) { return f(a + b * 1); }\n";
    for (rule, why) in [
        ("$a:expr + $b:expr\n by $b + $a", "returns to an earlier form"),
        ("f($a:expr)\n by f(-$a)", "after 40 rounds"),
        ("f($a:expr)\n by f($a ^ $a ^ $a ^ $a ^ $a ^ $a ^ $a ^ $a)", "grows past"),
    ] {
        let scratch = project(source, &format!("rule tame\n replace b * 1\n by b\nrule wild\n replace {rule}\n"));
        let message = scratch.pefacts(&IN_PLACE).refusal();
        assert!(message.contains(why) && message.contains("`wild`") && !message.contains("`tame`"), "{message}");
        assert_eq!(scratch.read("a.c"), source);
    }
}

#[test]
fn a_faulty_rule_is_refused_with_its_line() {
    for (rules, place, cause) in [
        ("rule r\n replace $x:expr + 0\n by $y\n", "3:5", "`$y` is not bound"),
        ("rule r\n replace $x:expr + 0\n by $x\n where intger($x)\n", "4:8", "did you mean `integer`"),
        ("rule r\n replace $x:expr + 0\n by $x\n wher pure($x)\n", "4:2", "did you mean `where`"),
        ("rule r\n replace $x:expr + 0\n where pure($z)\n", "3:13", "`$z` is not bound"),
        ("rule r\n replace $x:expr + 0\n where pure($x) integer($x)\n", "3:13", "one variable"),
        ("rule r\n replace $x:expr + 0\n where may_alias($x)\n", "3:8", "two arguments"),
        ("rule r\n\n replace $x:exp + 0\n", "3:10", "`exp` is not a kind"),
        ("rule r\n replace $x + 0\n", "2:10", "needs a kind"),
        ("rule r\n replace f($x:expr\n by $x\n", "2:12", "expected `,` or `)`"),
        ("rule r\n replace $x:expr + 0\n by $x +\n", "3:8", "expected an expression"),
        ("rule r\n replace $x:expr + 0\n by $x;\n", "3:2", "must be one"),
        ("rule r\n replace $s:stmt\n where integer($s)\n", "3:16", "kind `stmt`"),
        ("rule r\n find $s:stmt\n where contains($s, f($n:expr)), pure($n)\n", "3:39", "`$n` is not bound"),
        ("rule r\n replace f() /* why\n by 0\n", "2:14", "never closed"),
        ("rule r\n by 0\n", "1:6", "no pattern"),
        ("replace 0\n", "1:1", "in no rule"),
        ("rule r\n find 0\nrule r\n find 1\n", "3:6", "already a rule"),
    ] {
        let message = project("int x;", rules).pefacts(&IN_PLACE).refusal();
        assert!(message.starts_with(&format!("rules:{place}: ")) && message.contains(cause), "{rules}\n{message}");
    }
}

#[test]
fn a_type_that_no_input_declares_is_named_once() {
    let source = "#include <stdbool.h>\n#include <stdio.h>\nstruct node; enum unused { A };
        long f(size_t n, unsigned long u, bool b, int i) { typedef int local; return n + u + b + i; }\n";
    let run = |types: &[&str]| {
        let rule = |(ty, index)| format!("rule r{index}\n find $x:id\n where type($x, {ty})\n");
        let outcome = project(source, &String::from_iter(types.iter().zip(0..).map(rule))).pefacts(&IN_PLACE);
        assert_eq!(outcome.status, Some(0), "{}", outcome.stderr);
        outcome
    };
    let faulty = run(&["size_tt", "const size_tt *", "struct nod *", "unsigned lnog", "n"]).stderr;
    assert_eq!(faulty.matches("no input declares the type").count(), 4, "{faulty}");
    for part in ["rules:3:17", "`size_tt`", "`size_t`", "`struct nod`", "`struct node`", "`lnog`", "`long`"] {
        assert!(faulty.contains(part), "{part} is not in {faulty}");
    }
    let unused = run(&["fpos_t", "struct node *", "enum unused", "local", "int (*)(FILE *)", "char [3]"]).stderr;
    assert!(!unused.contains("warning"), "{unused}");
    for (ty, found) in [("int long unsigned", "r0: u"), ("bool", "r0: b"), ("signed", "r0: i")] {
        assert!(run(&[ty]).stdout.contains(found), "{ty}");
    }
}

#[test]
fn damaged_rules_never_crash() {
    let rules = ["statements", "conditions", "macros"].map(|name| case(&format!("{name}.rules"))).concat();
    let (rules, mut random) = (rules.split("\n\n").collect::<Vec<_>>(), Rng::with_seed(1));
    for _ in 0..2_000 {
        let mut rule = random.choice(&rules).unwrap().as_bytes().to_vec();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..rule.len());
            match random.bool() {
                true => drop(rule.drain(at..rule.len().min(at + random.usize(1..6)))),
                false => rule.insert(at, *random.choice(b"(){}[],;:*$#\"'\n =").unwrap()),
            }
        }
        if let Err(failure) = pefacts_rewriter::Rules::parse("rules", &rule) {
            assert!(!failure.diagnostic.span.is_none() || failure.diagnostic.message.contains("has no rule"));
        }
    }
}

#[test]
fn searches_and_traces_give_original_places() {
    let source = "void f(int), g(int);\nvoid t(int x) {\n  f(x + 0);\n  f(x + 0 + 0);\n}\n";
    let rules = "rule grow\n replace f($x:expr);\n by g(0);\n    g($x);\nthen\nrule sum\n find $x:id + 0\n";
    let outcome = project(source, rules).pefacts(&[&IN_PLACE[..], &["--trace"]].concat());
    assert_eq!(outcome.stdout, "a.c:3:5: sum: x + 0\na.c:4:5: sum: x + 0\n");
    assert!(outcome.stderr.starts_with("a.c:3:3: applied grow: f(x + 0); => g(0); g(x + 0);\na.c:4:3: applied"));
}

fn expression(random: &mut Rng, depth: u32) -> String {
    if depth == 0 {
        return random.choice(["a", "b", "c", "7u"]).unwrap().to_owned();
    }
    let choice = random.usize(..9);
    let operator = random.choice(["+", "-", "*", "&", "|", "^"]).unwrap();
    let [one, two, three] = [(); 3].map(|()| {
        let depth = depth - random.u32(1..=depth.min(2));
        expression(random, depth)
    });
    match choice {
        0 => format!("({one})"),
        1 => format!("-({one})"),
        2 => format!("({one} < {two} ? {two} : {three})"),
        3 => format!("minus({one}, {two})"),
        4 => format!("pick({one}, {two}, {three})"),
        5 => format!("same({one})"),
        6 => format!("TWICE({one})"),
        _ => format!("{one} {operator} {two}"),
    }
}

#[test]
fn random_expressions_keep_their_values_without_calls_and_brackets() {
    let mut random = Rng::with_seed(7);
    let lines: String = (0..300).map(|_| format!("printf(\"%u\\n\", {});\n", expression(&mut random, 4))).collect();
    let source = format!(
        "#include <stdio.h>\n#define TWICE(x) ((x) + (x))\nunsigned a = 3, b = 11, c = 29;\n\
         unsigned minus(unsigned x, unsigned y) {{ return x - y; }}\nunsigned same(unsigned x) {{ return x; }}\n\
         unsigned pick(unsigned x, unsigned y, unsigned z) {{ return x ? y : z; }}\nint main(void) {{\n{lines}}}\n"
    );
    let scratch = Scratch::new();
    scratch.write(
        "rules",
        "rule minus\n replace minus($x:expr, $y:expr)\n by $x-$y\nrule same\n replace same($x:expr)\n by $x\n\
         rule pick\n replace pick($x:expr, $y:expr, $z:expr)\n by $x ? $y : $z\n allow effects\n\
         rule brackets\n replace ($x:expr)\n by $x\n",
    );
    let result = rewrite_and_run(&source, &["--rules", scratch.path("rules").to_str().unwrap()]);
    assert!(!result.messages.contains("skipped brackets: part of it"), "{}", result.messages);
    for name in ["minus(", "same(", "pick("] {
        assert_eq!(result.text.matches(name).count(), 1, "{name}");
    }
}

#[test]
fn the_example_rules_do_what_they_say() {
    let source = fs::read_to_string(repository("examples/legacy.c")).unwrap();
    let apply =
        |name: &str| rewrite_and_run(&source, &["--rules", &repository(&format!("examples/rules/{name}.rules"))]).text;
    let (algebra, migration) = (apply("algebra"), apply("migration"));
    assert!(algebra.contains("table->rows = rows;") && algebra.contains("next_serial() * 0"), "{algebra}");
    for new in ["memset(table->cells, 0,", "memcpy(table->cells + 4, primes,", "memmove(primes + 1,", "sizeof(line)"] {
        assert!(migration.contains(new), "{migration}");
    }
    let faulty = "#include <stdlib.h>\nstruct n { int v; };\nint f(struct n *p, struct n *q) {\n\
                  q = realloc(q, 8);\nfree(p);\np = q;\nfree(q);\nrand();\nreturn p->v + q->v;\n}\n";
    let found = project(faulty, &fs::read_to_string(repository("examples/rules/bugs.rules")).unwrap())
        .pefacts(&IN_PLACE)
        .success();
    assert_eq!(
        found,
        "a.c:4:1: realloc_leak: q = realloc(q, 8)\na.c:7:1: use_after_free: free(q); rand(); return p->v + q->v;\n"
    );
}
