//! The built-in passes.

use super::{Rewritten, case, jumps, rewrite_and_run};
use crate::generator;
use crate::support::Scratch;

const PASSES: [&str; 3] = ["goto-elimination", "code-motion", "normalize"];

#[test]
fn gotos_go_and_flags_come_only_where_needed() {
    let source = case("gotos.c");
    let Rewritten { text, messages } = rewrite_and_run(&source, &["--pass", "goto-elimination"]);
    assert!(
        !text.contains("goto ") && !messages.contains("skipped") && text.contains("// too many"),
        "{text}{messages}"
    );
    let plain: Vec<&str> = text.split("\nstatic ").filter(|function| function.starts_with("void plain")).collect();
    assert!(plain.len() == 5 && plain.iter().all(|function| !function.contains("int to_")), "{text}");

    let scratch = Scratch::new();
    let [old, new] = [source, text].map(|text| {
        scratch.write("a.c", text);
        scratch.compile_and_run(&["-DUNSET", "a.c"], &[])
    });
    assert_eq!(old, new);
}

#[test]
fn a_goto_that_must_stay_is_listed_and_keeps_its_label() {
    let source = "#define FAIL goto end\nint main(int n, char **v) {\n  if (n > 5) FAIL;\n  if (n > 4) goto end;\n  n = 0;\nend:\n  return n;\n}\n";
    let Rewritten { text, messages } = rewrite_and_run(source, &["--pass", "goto-elimination"]);
    assert!(messages.starts_with("new.c:3:14: skipped goto-elimination: it is in a macro"), "{messages}");
    assert!(!text.contains("goto end;") && text.contains("\nend:\n"), "{text}");
}

#[test]
fn random_jumps_become_structured() {
    for seed in 0..4 {
        let Rewritten { text, messages } = rewrite_and_run(&jumps::program(seed), &["--pass", "goto-elimination"]);
        assert!(!text.contains("goto "), "seed {seed}: {messages}");
    }
}

#[test]
fn what_must_move_moves_and_nothing_else() {
    let Rewritten { text, .. } = rewrite_and_run(&case("motion.c"), &["--pass", "code-motion"]);
    let mut checked = 0;
    for (code, note) in text.lines().filter_map(|line| line.split_once("// ")) {
        let (verdict, expression) = note.split_once(": ").unwrap();
        assert_eq!(code.contains(expression), verdict == "stays", "{note}\n{text}");
        checked += 1;
    }
    assert_eq!(checked, 35);
}

#[test]
fn normal_form_is_in_the_core_and_stays_as_it_is() {
    let Rewritten { text, messages } = rewrite_and_run(&case("normalize.c"), &["--pass", "normalize"]);
    assert!(!messages.contains("skipped"), "{messages}");
    for outside in ["for (", "do ", "++", "--", "+=", "-=", "*=", "^=", "<<=", " ? "] {
        assert!(!text.contains(outside), "{outside}\n{text}");
    }
    assert_eq!(text.matches("while (").count(), text.matches("while (1)").count());
    for line in text.lines().filter(|line| line.contains("if (") || line.contains("switch (")) {
        assert!(line.contains(") {") && !line.contains(" = "), "{line}");
    }
    for comment in ["/* odd ones only */", "// both", "/* kept */"] {
        assert!(text.contains(comment), "{comment}\n{text}");
    }
    assert_eq!(rewrite_and_run(&text, &["--pass", "normalize"]).text, text);
}

#[test]
fn every_pass_keeps_the_behaviour_of_random_programs() {
    for (pass, seed) in PASSES.into_iter().zip(10..) {
        rewrite_and_run(&jumps::program(seed), &["--pass", pass]);
        (0..3).for_each(|more| drop(rewrite_and_run(&generator::program(3 * seed + more).source, &["--pass", pass])));
    }
}

#[test]
fn code_that_two_programs_share_suits_both() {
    let scratch = Scratch::new();
    let shared = "void fill(int *to, int *from) { for (int i = 0; i < 2; i++) to[i] = *from + 1; }\n";
    scratch.write("shared.c", shared);
    for (name, from) in [("apart.c", "b"), ("aliased.c", "a")] {
        scratch.write(
            name,
            format!(
                "void fill(int *, int *);\nint main(void) {{ int a[2] = {{0}}, b[2] = {{0}}; fill(a, {from}); }}\n"
            ),
        );
    }
    let diff = |more: &[&str]| {
        scratch.pefacts(&[&["rewrite", "--pass", "code-motion", "shared.c", "apart.c"], more].concat()).success()
    };
    assert!(diff(&[]).contains("invariant"));
    assert_eq!(diff(&["aliased.c", "--main", "apart.c"]), "");
}

#[test]
fn every_comment_and_line_end_survives() {
    let code = "int main ( int n , char * * v ) { int s = 0 ; if ( n > 3 ) goto out ; int k = 2 , m = n ; again : \
        for ( int i = 0 ; i < 3 ; i ++ ) s += ( n * k ) ; if ( -- m > 0 ) { goto again ; } out : return s != 6 ; }";
    for (open, close) in [("/* ", " */"), ("// ", "\r\n")] {
        let comments: Vec<String> = (0..code.split(' ').count()).map(|it| format!("{open}{it}.{close}")).collect();
        let source: String = code.split(' ').zip(&comments).flat_map(|(word, it)| [word, " ", it]).collect();
        for pass in PASSES {
            let Rewritten { text, .. } = rewrite_and_run(&source, &["--pass", pass]);
            assert!(text != source && comments.iter().all(|comment| text.contains(comment)), "{pass}\n{text}");
        }
    }
    let source = "int main(int n, char **v) {\n  if (n) goto out;\n#if 1\n  n++;\n#endif\nout:\n  return 0;\n}\n";
    let [plain, windows] = ["\n", "\r\n"].map(|it| rewrite_and_run(&source.replace('\n', it), &["--pass", PASSES[0]]));
    assert_eq!(plain.text.replace('\n', "\r\n"), windows.text);
}
