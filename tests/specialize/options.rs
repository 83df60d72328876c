//! The options that steer the evaluator, and the forms of the residual.

use super::{assert_no_warnings, residual, specialize, subject};

const POWER: &str = "int times(int a, int b) { return a * b; }
int power(int base, int n) { int result = 1; for (int i = 0; i < n; i++) result = times(result, base); return result; }";

#[test]
fn overrides_keep_code_generic() {
    let scratch = subject(POWER);
    let loops = |text: &str| text.contains("for (") || text.contains("while (");
    let unrolled = residual(&scratch, "--entry power --static n=3");
    assert!(!loops(&unrolled), "{unrolled}");
    assert!(loops(&residual(&scratch, "--entry power --static n=3 --dynamic power:i")));
    assert!(residual(&scratch, "--entry power --static n=1 --generic times").contains("times(1, base)"));
    let message =
        specialize(&scratch, "subject.c", "--entry power --static n=3 --generic times --gone times").refusal();
    assert!(message.contains("still uses `times`"), "{message}");
    assert!(specialize(&scratch, "subject.c", "--entry power --gone tmies").stderr.contains("`tmies`"));
}

#[test]
fn a_forced_key_keeps_paths_apart() {
    let scratch = subject(
        "int mode;
         int f(int x) { int scale = x > 0 ? 1000 : 7; mode = x & 1 ? 10 : 3; return x / scale + x / mode; }",
    );
    assert!(!residual(&scratch, "--entry f").contains("/ 1000"));
    let text = residual(&scratch, "--entry f --key f:scale");
    assert!(text.contains("x / 1000") && text.contains("x / 7"), "{text}");
    let text = residual(&scratch, "--entry f --key mode");
    assert!(text.contains("x / 10") && text.contains("x / 3"), "{text}");
}

#[test]
fn a_case_file_gives_the_same_residual_as_the_command_line() {
    let scratch = subject(POWER);
    scratch.write("case.toml", "\u{feff}entry = \"power\"\r\nname = \"cube\"\r\n[static]\r\nn = 3\r\n");
    assert_eq!(residual(&scratch, "--case case.toml"), residual(&scratch, "--entry power --name cube --static n=3"));
    scratch.write("case.toml", "entry = \"power\"\nstratgy = \"online\"\n");
    assert!(specialize(&scratch, "subject.c", "--case case.toml").refusal().contains("case.toml:2"));
}

#[test]
fn exported_annotations_serve_many_values() {
    let scratch = subject(POWER);
    scratch.pefacts(&["analyze", "subject.c", "--bta", "--entry", "power", "--static", "n", "-o", "times"]).success();
    for n in [2, 5] {
        let options = format!("--entry power --static n={n} --strategy offline");
        assert_eq!(residual(&scratch, &format!("{options} --annotations times")), residual(&scratch, &options));
    }
    specialize(&scratch, "subject.c", "--entry power --static base=2 --annotations times").refusal();
    scratch.write("subject.c", POWER.replace("a * b", "a * b + times(b, 0)"));
    specialize(&scratch, "subject.c", "--entry power --static n=2 --annotations times").refusal();
}

#[test]
fn the_header_lists_the_static_values_as_text() {
    let scratch = subject("int f(const char *s, int i) { return s[i]; }");
    specialize(&scratch, "subject.c", "--entry f --static 's=\"*/ /* ??/\"'").success();
    assert_no_warnings(&scratch);
    let text = scratch.read("residual.c");
    assert!(text.split_once("*/").unwrap().0.contains("Assumptions:"), "{text}");
}

#[test]
fn a_guard_runs_the_generic_code_for_other_values() {
    let scratch = subject(
        "struct step { int add; const struct step *next; };
         const struct step last = { 4, 0 }, first = { 1, &last };
         int bias;
         double f(const struct step *step, const char *signs, double scale, double x) {
             for (; step; step = step->next)
                 x += *signs++ == '-' ? -step->add : step->add;
             return (x + bias) * scale;
         }",
    );
    let options = "--entry f --guard --static step=&first --static 'signs=\"+-\"' --static scale=0.0 --static bias=2";
    assert!(residual(&scratch, options).contains("f_spec_body"));
    assert_no_warnings(&scratch);
    scratch.write(
        "main.c",
        "#include <stdio.h>
         #include \"subject.c\"
         double f_spec(const struct step *, const char *, double, double);
         int main(void) {
             struct step copy = { 1, &last }, other = { 9, &last };
             const struct step *steps[] = { &first, &copy, &other, &last, 0 };
             const char *signs[] = { \"+-\", \"++\", \"+-+\" };
             double scales[] = { 0.0, -0.0, 3 };
             for (int i = 0; i < 90; i++) {
                 bias = 2 + i % 2;
                 printf(\"%g\\n\", ENTRY(steps[i / 2 % 5], signs[i / 10 % 3], scales[i / 30], i));
             }
         }",
    );
    let run = |entry| scratch.compile_and_run(&[entry, "main.c", "residual.o"], &[]).success();
    assert_eq!(run("-DENTRY=f_spec"), run("-DENTRY=f"));
}

#[test]
fn a_guard_notices_a_call_that_works_in_place() {
    let scratch = subject("void f(const int *k, int *out) { out[0] *= k[0]; out[1] *= k[0]; }");
    residual(&scratch, "--entry f --guard --static 'k=(int[]){ 2, 3 }'");
    scratch.write(
        "main.c",
        "void f_spec(const int *, int *); int main(void) { int a[] = { 2, 3 }; f_spec(a, a); return a[1]; }",
    );
    assert_eq!(scratch.compile_and_run(&["main.c", "subject.c", "residual.c"], &[]).status, Some(12));
}

#[test]
fn a_guard_accepts_an_interpreter_that_compares_its_program_counters() {
    let scratch = subject(
        "typedef struct { const char *ip; } frame;
         long f(const char *code, int depth) {
             frame frames[4] = { { code } }, *current = frames + (depth > 100);
             long total = 0;
             current->ip = code;
             for (;;)
                 switch (*current->ip++) {
                 case '=': total = total * 3 + (current->ip == frames[depth & 1].ip); break;
                 case 'c': if (current - frames < (depth & 3)) (++current)->ip = code; break;
                 default: if (current-- == frames || depth > 100) return total;
                 }
         }",
    );
    let outcome = specialize(&scratch, "subject.c", "--entry f --static 'code=\"=c=\"' --guard --verify");
    assert!(outcome.stderr.contains("the residual agrees"), "{}", outcome.stderr);
}
