//! `--tables` and `--html`.

use super::{residual, subject};

const SOURCE: &str = "void look(int *);
static int twice(int x) { return x + x; }
int f(int n, int x) {
    int kept = 5; /* </script><b>bold</b> */
    for (int i = 0; i < n; i++)
        x = x * x + twice(i);
    if (n > 9)
        x = -x;
    look(&kept);
    return x + kept;
}";

#[test]
fn the_tables_hold_the_contexts_and_their_barriers() {
    let scratch = subject(SOURCE);
    let text = residual(&scratch, "--entry f --static n=2 --tables tables");
    assert_eq!(text, residual(&scratch, "--entry f --static n=2"));
    let contexts = scratch.read("tables/explored_contexts.tsv");
    for row in ["function\tf\tsubject.c\t3\tn = 2", "loop_copy\tf\tsubject.c\t5\ti = 1", "static_run\ttwice"] {
        assert!(contexts.contains(row), "{contexts}");
    }
    let barriers = scratch.read("tables/barriers.tsv");
    assert!(barriers.contains("subject.c\t9\tkept") && barriers.contains("look(&kept);"), "{barriers}");
}

#[cfg(feature = "browser-tests")]
#[test]
fn the_page_shows_a_context_and_the_option_that_keeps_it_generic() {
    let scratch = subject(SOURCE);
    residual(&scratch, "--entry f --static n=2 --html page.html");
    let steps = r##"
        seen.labels = texts("#tree .label");
        seen.dead = texts("#source .dead").map(it => it.trim());
        seen.barriers = texts("#barriers li");
        seen.isEscaped = all("#source b").length === 0 && texts("#source")[0].includes("<b>bold</b>");
        seen.residual = texts("#residual .current");
        all("#tree .label")[2].click();
        seen.known = texts("#source .known");
        seen.blocks = all("#graph rect").length;
        all("#tree input")[2].click();
        seen.options = texts("#options")[0];"##;
    let seen = crate::browser::drive(&scratch, "page.html", steps);
    assert_eq!(seen["labels"][2], "loop 5: i = 1");
    assert_eq!(seen["dead"], serde_json::json!(["x = -x;"]));
    assert_eq!(seen["barriers"][0], "subject.c:9 forgets kept: look(&kept);");
    assert_eq!(seen["isEscaped"], true);
    assert_eq!(seen["residual"][0], "int f_spec(int x)");
    assert!(seen["known"].as_array().unwrap().contains(&"twice(i) → 2".into()), "{seen}");
    assert!(seen["blocks"].as_u64() > Some(1));
    let text = residual(&scratch, &format!("--entry f --static n=2 {}", seen["options"].as_str().unwrap()));
    assert!(text.contains("for (") || text.contains("while ("), "{text}");
}
