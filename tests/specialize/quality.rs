//! What a good residual looks like, beyond being right.

use std::fs;

use super::{assert_no_warnings, residual, specialize, subject};
use crate::support::repository;

#[test]
fn a_guest_that_recurses_keeps_its_program_counter() {
    let scratch = subject(&fs::read_to_string(repository("tests/cases/specialize/guest_recursion.c")).unwrap());
    let text = residual(&scratch, "--entry run --static code=fibonacci");
    assert!(text.contains("switch (pc)") && text.contains("case 18:") && text.contains("case 24:"), "{text}");
}

#[test]
fn the_inner_loop_gives_way_when_a_nest_is_too_large() {
    let scratch = subject(
        "struct layer { int size; float (*finish)(float); const struct layer *next; };
         static float clamp(float x) { return x > 0 ? x : 0; }
         static const float weights[100][100] = { { 1, 2 } };
         const struct layer third = { 90, clamp }, second = { 100, clamp, &third }, first = { 80, clamp, &second };
         void infer(const struct layer *layer, float *x) {
             for (; layer; layer = layer->next)
                 for (int row = 0; row < layer->size; row++) {
                     float sum = 0;
                     for (int i = 0; i < layer->size; i++)
                         sum += weights[row][i] * x[i];
                     x[100 + row] = layer->finish(sum);
                 }
         }",
    );
    let outcome = specialize(&scratch, "subject.c", "--entry infer --static layer=&first --gone finish --gone next");
    assert!(outcome.status == Some(0) && outcome.stderr.contains("`row`"), "{}", outcome.stderr);
}

#[test]
fn a_search_that_strays_on_an_impossible_path_is_still_unrolled() {
    let scratch = subject(
        "const int bounds[] = { 10, 20, 30 };
         int find(const int *table, int x) {
             if (x < table[0])
                 return -1;
             for (unsigned low = 0, high = 2; low <= high;) {
                 unsigned middle = (low + high) / 2;
                 if (x < table[middle]) high = middle - 1; else if (x > table[middle]) low = middle + 1; else return middle;
             }
             return -1;
         }",
    );
    let outcome = specialize(&scratch, "subject.c", "--entry find --static table=bounds");
    assert_eq!(outcome.stderr, "");
    assert!(scratch.read("residual.c").contains("x > 30"));
}

#[test]
fn a_machine_in_a_static_global_runs_in_variables() {
    let scratch = subject(
        "static struct { const char *pc; long total; } machine;
         long run(const char *code, long n) {
             machine.total = 0;
             for (machine.pc = code; *machine.pc; machine.pc++)
                 if (*machine.pc == '+') machine.total += n; else if (--n > 0) machine.pc -= 2;
             return machine.total;
         }",
    );
    let text = residual(&scratch, "--entry run --static 'code=\"+<\"' --whole-program");
    assert!(!text.contains("machine"), "{text}");
}

#[test]
fn a_null_on_a_path_that_never_runs_draws_no_warning() {
    let scratch =
        subject("#include <string.h>\nint f(const char *name, int has_name) { return has_name ? strlen(name) : 0; }");
    residual(&scratch, "--entry f --static name=0");
    scratch.run("cc", &["-Wall", "-Werror", "-c", "residual.c"]).success();
}

#[test]
fn byte_swaps_need_no_call_and_members_no_null_test() {
    let scratch = subject(
        "#include <arpa/inet.h>
         struct packet { int kind; uint32_t length; };
         static uint32_t get(uint32_t *word) { return word ? ntohl(*word) : 0; }
         uint32_t f(struct packet *packet, int scale) { return get(&packet->length) * scale + (&packet->length == 0); }",
    );
    assert!(residual(&scratch, "--entry f --static scale=2").contains("__builtin_bswap32"));
    assert_no_warnings(&scratch);
}

#[test]
fn a_program_counter_behind_a_dynamic_pointer_is_found() {
    let scratch = subject(
        "struct cpu { int pc; long total; };
         long run(const char *code, struct cpu *cpu) {
             for (cpu->pc = 0;;)
                 switch (code[cpu->pc++]) {
                 case '-': cpu->total--; break;
                 case '<': if (cpu->total > 0) cpu->pc = 0; break;
                 default: return cpu->total;
                 }
         }",
    );
    let text = residual(&scratch, "--entry run --static 'code=\"--<.\"'");
    assert!(!text.contains("switch"), "{text}");
}

#[test]
fn a_string_that_was_built_early_becomes_a_literal() {
    let scratch = subject(
        "#include <string.h>
         size_t f(char stop, const char *text) { char stops[] = { stop, stop - 32, 0 }; return strcspn(text, stops); }",
    );
    assert!(residual(&scratch, "--entry f --static \"stop='q'\"").contains("strcspn(text, \"qQ\")"));
}

#[test]
fn a_program_counter_in_a_call_frame_gets_a_copy_for_each_instruction() {
    let scratch = subject(&fs::read_to_string(repository("bench-suite/workloads/framevm/subject.c")).unwrap());
    let text = residual(&scratch, "--entry interpret --static 'program=&script' --whole-program");
    // One place in each guest function: the return from the second call, and the start of the loop.
    for place in ["&fibonacci_code[28]", "&script_code[8]"] {
        assert!(text.contains(&format!("= {place}")), "{place}:\n{text}");
    }
}
