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
