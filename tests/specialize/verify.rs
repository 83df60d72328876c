//! `--verify` and `--driver`.

use super::{specialize, subject};

const SMOOTH: &str = "int calls;
void smooth(int width, const double *in, double *out, int n) {
    calls++;
    for (int i = 0; i + width <= n; i++) {
        out[i] = 0;
        for (int j = 0; j < width; j++)
            out[i] += in[i + j] / width;
    }
}";

#[test]
fn a_right_residual_is_reported_with_its_speed_and_size() {
    let scratch = subject(SMOOTH);
    for form in ["", "--whole-program"] {
        let outcome = specialize(&scratch, "subject.c", &format!("--entry smooth --static width=3 --verify {form}"));
        assert_eq!(outcome.status, Some(0), "{}", outcome.stderr);
        for part in ["agrees with the original", "generated inputs", "times as fast", "bytes"] {
            assert!(outcome.stderr.contains(part), "{}", outcome.stderr);
        }
    }
}

#[test]
fn a_broken_promise_is_found_through_a_driver() {
    let scratch = subject("int limit = 3; int clamp(int x) { return x < limit ? x : limit; }");
    let driver = |change: &str| {
        let main = format!("int main(void) {{ {change} printf(\"%d\", clamp_spec(9)); }}");
        scratch.write("my driver.c", format!("#include <stdio.h>\nextern int limit; int clamp_spec(int);\n{main}"));
        specialize(&scratch, "subject.c", "--entry clamp --static limit --driver \"'my driver.c'\"")
    };
    assert!(driver("limit = 5;").refusal().contains("differ"));
    assert!(!scratch.path("residual.c").exists());
    assert!(driver("").stderr.contains("agrees with the original"));
}

#[test]
fn inputs_that_cannot_be_guessed_ask_for_a_driver() {
    let scratch = subject("struct list { struct list *next; }; int f(struct list *l) { return l && l->next; }");
    assert!(specialize(&scratch, "subject.c", "--entry f --verify").refusal().contains("--driver"));
}

#[test]
fn a_whole_program_is_verified_on_its_static_command_line() {
    let scratch = subject("#include <stdio.h>\nint main(int argc, char **argv) { return puts(argv[argc - 1]) < 0; }");
    let outcome = specialize(&scratch, "subject.c", "--entry main --argv 'echo one two' --verify");
    assert!(outcome.stderr.contains("agrees with the original in its output"), "{}", outcome.stderr);
}

#[test]
fn a_driver_that_crashes_verifies_nothing() {
    let scratch = subject("int f(int n, int x) { return n * x; }");
    scratch.write("driver.c", "int main(void) { __builtin_trap(); }");
    assert!(specialize(&scratch, "subject.c", "--entry f --static n=2 --driver driver.c").refusal().contains("signal"));
}

#[test]
fn both_sides_of_a_guard_are_verified() {
    let scratch =
        subject("const char table[99] = { 1, 2 }; void dup(void) {} int f(const char *t, int i) { return t[i & 63]; }");
    let outcome = specialize(&scratch, "subject.c", "--entry f --static t=table --guard --verify");
    assert!(outcome.stderr.contains("behind its guard, the residual agrees"), "{}", outcome.stderr);
    assert!(scratch.read("residual.c").contains("= table") || scratch.read("residual.c").contains("*)table"));
}
