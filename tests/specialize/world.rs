//! Whole programs with a static command line, environment and files.

use super::{assert_no_warnings, residual, specialize, subject};
use crate::support::Scratch;

const TOOL: &str = r#"#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
static void usage(void) { puts("how to use it"); }
static int total(const char *path) {
    char line[32];
    int sum = 0;
    FILE *file = fopen(path, "r");
    if (!file)
        return -1;
    while (fgets(line, sizeof line, file))
        sum += atoi(line);
    fclose(file);
    return sum;
}
int main(int argc, char **argv) {
    const char *unit = getenv("TOOL_UNIT");
    int scale = 1;
    for (int i = 1; i < argc; i++)
        if (!strcmp(argv[i], "-h"))
            usage();
        else if (!strcmp(argv[i], "-x"))
            scale = atoi(argv[++i]);
        else
            printf("%d %s\n", scale * total(argv[i]), unit ? unit : "items");
    return time(0) < 0;
}
"#;

fn tool() -> Scratch {
    let scratch = subject(TOOL);
    scratch.write("numbers", "3\n4");
    scratch
}

fn run(scratch: &Scratch, arguments: &[&str]) -> String {
    assert_no_warnings(scratch);
    scratch.compile_and_run(&["residual.o"], arguments).success()
}

#[test]
fn a_static_command_line_removes_the_other_options() {
    let scratch = tool();
    let text = residual(&scratch, "--entry main --argv 'tool -x 2 numbers' --env TOOL_UNIT=kg");
    assert!(!text.contains("how to use") && !text.contains("getenv") && text.contains("time("), "{text}");
    scratch.write("numbers", "10");
    assert_eq!(run(&scratch, &[]), "20 kg\n");
}

#[test]
fn the_residuals_own_arguments_follow_the_static_ones() {
    let scratch = tool();
    residual(&scratch, "--entry main --argv 'tool -x 2 ...' --env TOOL_UNIT");
    assert_eq!(run(&scratch, &["numbers", "-x", "3", "numbers", "-h"]), "14 items\n21 items\nhow to use it\n");
    assert_eq!(run(&scratch, &[]), "");
}

#[test]
fn a_static_file_is_read_early_and_checked_at_the_start() {
    let scratch = tool();
    let text = residual(&scratch, "--entry main --argv 'tool -x 111 numbers' --env TOOL_UNIT --static-file numbers");
    assert!(text.contains("777"), "{text}");
    assert_eq!(run(&scratch, &[]), "777 items\n");
    for (contents, expected) in [("3\n5", "888 items\n"), ("3\n40", "4773 items\n"), ("3", "333 items\n")] {
        scratch.write("numbers", contents);
        assert_eq!(scratch.run(scratch.path("program"), &[]).success(), expected);
    }
    std::fs::remove_file(scratch.path("numbers")).unwrap();
    assert_eq!(scratch.run(scratch.path("program"), &[]).success(), "-111 items\n");
}

#[test]
fn a_guard_lets_any_command_line_in() {
    let scratch = tool();
    residual(&scratch, "--entry main --argv './program -x 2 numbers' --guard");
    assert_eq!(run(&scratch, &["-x", "5", "numbers"]), "35 items\n");
    assert_eq!(scratch.run("sh", &["-c", "./program -x 2 numbers"]).success(), "14 items\n");
}

#[test]
fn the_world_is_static_only_for_main() {
    let scratch = tool();
    assert!(specialize(&scratch, "subject.c", "--entry total --env A").refusal().contains("--entry main"));
    assert!(specialize(&scratch, "subject.c", "--entry main --static-file absent").refusal().contains("`absent`"));
}

#[test]
fn a_static_file_that_the_program_rewrites_is_read_again() {
    let scratch = subject(
        r#"#include <stdio.h>
        static void show(void) { FILE *file = fopen("state", "r"); printf("%c", file ? getc(file) : '-'); }
        int main(void) {
            show();
            FILE *file = fopen("./state", "w");
            fputs("new", file), fclose(file), show();
            remove("state"), show();
        }"#,
    );
    scratch.write("state", "old");
    residual(&scratch, "--entry main --static-file state");
    assert_eq!(run(&scratch, &[]), "on-");
}
