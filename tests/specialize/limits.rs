//! Specialization always ends, and either makes right code or says why it cannot.

use super::{STRATEGIES, residual, specialize, subject};

/// Specializes `f`, and returns the messages and the status of a `main` that returns `call`.
fn messages_and_result(source: &str, options: &str, call: &str) -> (String, Option<i32>) {
    let scratch = subject(source);
    let outcome = specialize(&scratch, "subject.c", &format!("--entry f --whole-program {options}"));
    assert_eq!(outcome.status, Some(0), "{}", outcome.stderr);
    scratch.write("main.c", format!("#include \"residual.c\"\nint main(void) {{ return {call}; }}"));
    (outcome.stderr, scratch.compile_and_run(&["-w", "main.c"], &[]).status)
}

#[test]
fn an_endless_static_loop_is_left_to_run_time() {
    let source = "int f(unsigned long step, int x) {
        if (x < 0)
            for (unsigned long count = 0; count != 1; count += step) {}
        return x + 1;
    }";
    let (messages, result) = messages_and_result(source, "--static step=2", "f_spec(6)");
    assert!(messages.contains("subject.c:3") && messages.contains("`count`"), "{messages}");
    assert_eq!(result, Some(7));
}

#[test]
fn an_endless_recursion_becomes_a_residual_function() {
    let source = "int f(int depth, int x) { return x == 0 ? depth : f(depth + 1, x - 1); }";
    for strategy in STRATEGIES {
        let options = format!("--static depth=0 --key f:depth --strategy {strategy}");
        let (messages, result) = messages_and_result(source, &options, "f_spec(1000) == 1000");
        assert!(messages.contains("recursion of `f`") && messages.contains("`depth`"), "{strategy}: {messages}");
        assert_eq!(result, Some(1));
    }
}

#[test]
fn an_exploding_key_is_dropped() {
    let source = "int f(unsigned state, const char *text) {
        while (*text)
            state = *text++ == 'a' ? state * 2 + 1 : state * 3;
        return state % 251;
    }";
    let (messages, result) = messages_and_result(source, "--static state=1 --key f:state", "f_spec(\"abba\")");
    assert!(messages.contains("subject.c:2") && messages.contains("`state`"), "{messages}");
    assert_eq!(result, Some(55));
}

#[test]
fn a_bad_static_expression_is_refused_with_its_place() {
    let scratch = subject(
        "#include <stdio.h>
         #include <stdlib.h>
         int null(void) { return *(int *)0; }
         int ratio(int by) { return 1 / by; }
         int deep(int n) { return deep(n + 1) + 1; }
         int create(void) { return fopen(\"made\", \"w\") != 0; }
         int shell(void) { return system(\"touch made\"); }
         int f(int n, int x) { return n + x; }",
    );
    for (expression, cause, place) in [
        ("null()", "accesses memory", "subject.c:3"),
        ("ratio(0)", "divides by zero", "subject.c:4"),
        ("deep(0)", "recurses without end", "subject.c:5"),
        ("create()", "calls `fopen`", "subject.c:6"),
        ("shell()", "calls `system`", "subject.c:7"),
        ("(struct { int a; }){ 1 }", "struct", "--static"),
        ("5000000000", "does not fit in the 32 bits of `n`", "--static"),
        ("1 +", "more must follow", "--static"),
    ] {
        let message = specialize(&scratch, "subject.c", &format!("--entry f --static 'n={expression}'")).refusal();
        assert!(message.contains(cause) && message.contains(place), "{expression}: {message}");
        assert!(!scratch.path("residual.c").exists() && !scratch.path("made").exists());
    }
}

#[test]
fn input_and_output_stay_in_the_residual() {
    let scratch = subject("#include <stdio.h>\nint main(void) { return fputs(\"x\", fopen(\"made\", \"w\")) < 0; }");
    assert!(residual(&scratch, "--entry main --strategy online").contains("fopen"));
    assert!(!scratch.path("made").exists());
}

#[test]
fn a_second_copy_of_a_writable_static_is_refused() {
    let scratch = subject("static int calls; int f(int n) { return calls += n; }");
    let message = specialize(&scratch, "subject.c", "--entry f --static n=1").refusal();
    assert!(message.contains("`calls`") && message.contains("--whole-program"), "{message}");
}

#[test]
fn unknown_names_are_refused_with_the_near_ones() {
    let scratch =
        subject("int power(int base, int exponent) { return exponent ? base * power(base, exponent - 1) : 1; }");
    for (options, suggestion) in [
        ("--entry powr", "`power`"),
        ("--entry power --static exponnt=3", "`exponent`"),
        ("--entry power --generic powe", "`power`"),
        ("--entry power --dynamic power:bse", "base`"),
    ] {
        let message = specialize(&scratch, "subject.c", options).refusal();
        assert!(message.contains(suggestion), "{options}: {message}");
        assert!(!scratch.path("residual.c").exists());
    }
}

#[test]
fn what_would_be_wrong_or_lose_a_file_is_refused() {
    let source = "struct flags { int low : 3, high : 5; };
        static int scale = 1;
        void set(int value) { scale = value; }
        int f(struct flags flags, int x) { return flags.low * x + flags.high * scale; }";
    let scratch = subject(source);
    for (options, cause) in [
        ("--whole-program --static flags.low=2", "bit-field"),
        ("--static scale=1 --guard", "second copy"),
        ("--name int", "`int`"),
        ("--static scale=1 --name set", "name of the residual entry"),
    ] {
        let message = specialize(&scratch, "subject.c", &format!("--entry f {options}")).refusal();
        assert!(message.contains(cause), "{options}: {message}");
    }
    let onto_input = ["specialize", "subject.c", "--entry", "f", "--whole-program", "-o", "./subject.c"];
    assert!(scratch.pefacts(&onto_input).refusal().contains("one of the inputs"));
    assert_eq!(scratch.read("subject.c"), source);
}

#[test]
fn long_static_lists_and_deep_static_calls_are_left_to_run_time() {
    let source = "#include <stdlib.h>
        struct list { struct list *next; };
        static int depth(int n) { return n ? 1 + depth(n - 1) : 0; }
        int f(int n, int skipped) {
            struct list *list = 0;
            for (int i = 0; i < n; i++) {
                struct list *head = malloc(sizeof *head);
                head->next = list, list = head;
            }
            while (skipped--)
                list = list->next;
            return (depth(n) == n) + 2 * !list;
        }";
    assert_eq!(messages_and_result(source, "--static n=30000", "f_spec(30000)").1, Some(3));
}
