//! Side effects, of whole programs and within calls of an entry.

use pefacts_analyses::points_to::{self, Root};
use pefacts_analyses::side_effects;
use pefacts_facts::libc::Library;
use pefacts_facts::*;

use crate::support::Scratch;

struct Analyzed {
    facts: Facts,
    points_to: PointsTo,
    effects: SideEffects,
}

/// A function called `entry` is the root, and its parameters that are called `known` are static.
fn analyze(source: &str) -> Analyzed {
    let scratch = Scratch::new();
    let headers = ["pthread", "setjmp", "signal", "stdio", "stdlib", "string"].map(|it| format!("#include <{it}.h>\n"));
    scratch.write("case.c", headers.concat() + source);
    let options = pefacts_frontend::Options { inputs: vec![scratch.path("case.c")], ..Default::default() };
    let program = pefacts_frontend::load(&options).unwrap_or_else(|failure| panic!("{}", failure.diagnostic.message));
    let facts = extract(&program, Library::standard());
    let root = facts.functions.iter().find(|row| row.name == "entry").map(|entry| {
        let known = facts.variables_of(entry.id).position(|variable| facts[variable].name == "known");
        Root { entry: entry.id, static_parameters: known.into_iter().collect(), static_globals: Vec::new() }
    });
    let lookup = Lookup::new(&facts);
    let solution = points_to::solve(&lookup, root.as_ref());
    let (points_to, effects) = (solution.tables(), side_effects::analyze(&solution));
    Analyzed { facts, points_to, effects }
}

impl Analyzed {
    fn row(&self, function: &str) -> Option<&FunctionEffectRow> {
        self.effects.of_function(self.facts.functions.iter().find(|row| row.name == function).unwrap().id)
    }

    /// The names of the globals, slots and static data in a set, sorted.
    fn names(&self, set: Option<EffectSetId>) -> String {
        let objects = self.effects.members(set).map(|object| &self.points_to[object]);
        let named =
            objects.filter(|row| matches!(row.kind, ObjectKind::Global | ObjectKind::Slot | ObjectKind::StaticData));
        let mut names: Vec<&str> = named.map(|row| row.name.as_str()).collect();
        names.sort_unstable();
        names.join(" ")
    }

    fn writes(&self, function: &str) -> String {
        self.names(self.row(function).unwrap().writes)
    }

    /// Of the first call of this function.
    fn call(&self, callee: &str) -> &InstructionEffectRow {
        let is_call = |row: &&CallSiteRow| row.callee.is_some_and(|function| self.facts[function].name == callee);
        self.effects.of_instruction(self.facts.call_sites.iter().find(is_call).unwrap().value).unwrap()
    }

    fn constants(&self) -> Vec<&str> {
        let globals = self.effects.constant_globals.iter().map(|row| &self.facts[row.global]);
        let mut names: Vec<&str> =
            globals.filter(|row| row.kind == GlobalKind::Variable).map(|row| &*row.name).collect();
        names.sort_unstable();
        names
    }
}

#[test]
fn effects_pass_from_callees_to_callers() {
    let analyzed = analyze(
        "static int always, sometimes, source;
        static const int table[] = { 1, 2 };
        static void set(int *to) { *to = source; }
        static void update(int test) { int local; set(&local); if (test) sometimes = 1; memset(&always, 0, 4); }
        static void update_or_die(int test) { if (test) exit(1); else update(test); }
        static int look_up(int index) { return table[index]; }
        static int peek(void) { return always; }
        static void *make(void) { return malloc(1); }
        static int echo(void) { return putchar(getchar()); }
        int main(int count, char **words) { update_or_die(look_up(count) + peek() + echo() + !make()); }",
    );
    assert_eq!(analyzed.writes("set"), "update:local");
    assert_eq!(analyzed.writes("update_or_die"), "always sometimes");
    let row = |function| analyzed.row(function).unwrap();
    assert_eq!(analyzed.names(row("update_or_die").reads), "source");
    assert_eq!(analyzed.names(row("update_or_die").must_write), "always");
    assert_eq!(["look_up", "peek", "make"].map(|it| row(it).purity), [Purity::Const, Purity::Pure, Purity::Impure]);
    assert!(row("make").allocates && row("echo").does_input && row("echo").does_output && !row("echo").allocates);
    assert!(row("update_or_die").may_leave && !row("update").may_leave);
    assert_eq!(analyzed.constants(), ["source", "table"]);
}

#[test]
fn a_store_to_a_fixed_address_is_a_write() {
    let analyzed = analyze(
        "static short *screen = (short *)0xb8000;
        static void put(void) { *screen = 1; }
        static void poke(unsigned long address) { *(short *)address = 1; }
        int main(void) { put(); poke(0xb8000); }",
    );
    assert_eq!(["put", "poke"].map(|it| analyzed.row(it).unwrap().purity), [Purity::Impure; 2]);
}

#[test]
fn a_recursive_call_writes_only_the_locals_that_it_can_reach() {
    let analyzed = analyze(
        "static int *published;
        static void set(int *to) { *to = 1; }
        static void walk(int depth, int **outer) {
            int own, lent, shown, *link = &lent;
            set(&own);
            if (outer) **outer = *published = 1;
            published = &shown;
            if (depth) walk(depth - 1, &link);
        }
        int main(void) { walk(3, 0); }",
    );
    assert_eq!(analyzed.names(analyzed.call("walk").writes), "published walk:lent walk:shown");
    assert_eq!(analyzed.writes("main"), "published");
}

#[test]
fn a_synchronizing_call_has_the_writes_of_threads_and_signal_handlers() {
    let analyzed = analyze(
        "static int by_thread, by_handler, never;
        static pthread_mutex_t lock;
        static void *work(void *given) { by_thread = *(int *)given = never; return 0; }
        static void handle(int number) { by_handler = 1; }
        static void wait_for_lock(void) { pthread_mutex_lock(&lock); }
        static int measure(const char *text) { return strlen(text); }
        int main(void) {
            int lent;
            pthread_t thread;
            signal(SIGINT, handle);
            pthread_create(&thread, 0, work, &lent);
            wait_for_lock();
            return raise(measure(\"\"));
        }",
    );
    assert_eq!(analyzed.writes("wait_for_lock"), "by_handler by_thread lock main:lent");
    assert_eq!(analyzed.names(analyzed.call("raise").writes), "by_handler by_thread lock main:lent");
    assert_eq!(analyzed.writes("measure"), "");
}

#[test]
fn callbacks_exit_handlers_and_long_jumps_count() {
    let analyzed = analyze(
        "static int compared, at_exit, before_jump, row[2];
        static jmp_buf landing;
        static int compare(const void *left, const void *right) { return compared++; }
        static void finish(void) { at_exit = 1; }
        static void sort(void) { qsort(row, 2, sizeof *row, compare); }
        static void leave(void) { exit(0); }
        int main(void) { atexit(finish); sort(); if (_setjmp(landing)) leave(); before_jump = 1; longjmp(landing, 1); }",
    );
    assert_eq!((analyzed.writes("sort"), analyzed.writes("leave")), ("compared row".into(), "at_exit".into()));
    assert!(analyzed.names(analyzed.call("_setjmp").writes).contains("before_jump"));
}

#[test]
fn output_runs_the_functions_of_a_custom_stream() {
    let scratch = Scratch::new();
    scratch.write(
        "stream.c",
        "#define _GNU_SOURCE
        #include <stdio.h>
        static int count;
        static ssize_t put(void *cookie, const char *bytes, size_t size) { return count += size, size; }
        static void send(FILE *stream) { fputs(\"ab\", stream), fflush(stream); }
        int main(void) {
            FILE *stream = fopencookie(0, \"w\", (cookie_io_functions_t){ .write = put });
            return count = 1, send(stream), count;
        }",
    );
    scratch.pefacts(&["analyze", "stream.c", "-o", "out"]).success();
    assert!(scratch.read("out/effects.tsv").contains("send\twrites\tcount\n"));
    scratch.pefacts(&["specialize", "stream.c", "--entry", "main", "-o", "residual.c"]).success();
    assert_eq!(scratch.compile_and_run(&["residual.c"], &[]).status, Some(3));
}

#[test]
fn unknown_code_writes_what_has_escaped_and_what_its_callbacks_write() {
    let analyzed = analyze(
        "void unknown(void *);
        int exported;
        static int passed, by_callback, hidden, *holder = &passed;
        static void callback(void) { by_callback = 1; }
        static void later(void) { unknown(0); }
        int main(void) { unknown(&holder); unknown(callback); later(); return hidden; }",
    );
    assert_eq!(analyzed.writes("later"), "by_callback exported holder passed");
    assert_eq!(analyzed.constants(), ["hidden"]);
}

#[test]
fn static_data_stays_apart_from_what_dynamic_pointers_reach() {
    let analyzed = analyze(
        "struct node { struct node *next; long *counter; int (*step)(int); };
        static int by_step, by_other, returned;
        static int step(int number) { return by_step = number; }
        static double other(double number) { return by_other = number; }
        static void count(struct node *node) { ++*node->next->counter; }
        static void fill(long *to) { *to = 1; }
        static int nothing(int unused, int also) { return 0; }
        void outside(void) { other(1); }
        int *entry(struct node *known, long *unknown) {
            count(known);
            fill(unknown);
            known->step(nothing(0, 0));
            return &returned;
        }",
    );
    assert_eq!(analyzed.writes("count"), "<long behind known>");
    assert_eq!(analyzed.writes("fill"), "returned");
    assert_eq!(analyzed.writes("entry"), "<long behind known> by_step returned");
    assert!(analyzed.row("other").is_none() && analyzed.row("outside").is_none());
    assert_eq!((analyzed.call("nothing").reads, analyzed.call("nothing").writes), (None, None));
    assert!(analyzed.points_to.objects.iter().any(|row| row.name == "returned" && row.has_escaped));
}

#[test]
fn an_entry_sees_what_the_rest_of_the_program_passes_and_stores() {
    let analyzed = analyze(
        "static int passed, stored, untouched, *link, setting, fixed = 1;
        static void entry(int *unknown) { *unknown = *link = setting + fixed; }
        int main(void) { link = &stored; setting = untouched = 2; entry(&passed); }",
    );
    assert_eq!(analyzed.writes("entry"), "passed stored");
    assert_eq!(analyzed.constants(), ["fixed"]);
}

/// A library whose functions each store through their parameter, and to a `static` global of their own.
fn library(size: usize) -> String {
    let function = |index| {
        format!("int open{index}; static int own{index}; void set{index}(int *to) {{ *to = own{index} = 1; }}\n")
    };
    (0..size).map(function).collect()
}

#[test]
fn a_library_shares_what_has_escaped_by_id_and_spells_it_out_by_name() {
    const SIZE: usize = 200;
    let scratch = Scratch::new();
    scratch.write("large.c", library(SIZE));
    scratch.pefacts(&["analyze", "large.c", "-o", "out"]).success();
    for table in ["effect_sets", "effect_parts"] {
        assert!(scratch.read(&format!("out/{table}.tsv")).lines().count() < 5 * SIZE, "{table}");
    }
    let effects = scratch.read("out/effects.tsv");
    let writes = Vec::from_iter(effects.lines().filter_map(|line| line.strip_prefix("set7\twrites\t")));
    assert_eq!(writes.len(), SIZE + 2);
    assert!(["<world>", "open199", "own7"].iter().all(|name| writes.contains(name)));
}
