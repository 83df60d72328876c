//! `pefacts analyze --clones`.

#[cfg(feature = "browser-tests")]
mod browser;
mod injection;
mod reports;
mod sources;

use std::collections::HashMap;

use crate::support::Scratch;

type Row = HashMap<String, String>;

/// A function on lines 1 to 11 that is large enough to be a clone, and whose loop is too.
const CHECKSUM: &str = "\
unsigned NAME(const unsigned char *data, int length)
{
    unsigned sum = 17, carry = 0;
    for (int i = 0; i < length; i++) {
        sum = sum * 31 + data[i];
        if (sum > 65521 && data[i] != 0)
            carry += sum % 65521;
        sum ^= carry << (i & 3);
    }
    return sum + carry;
}
";

fn checksum(name: &str) -> String {
    CHECKSUM.replace("NAME", name)
}

fn table(scratch: &Scratch, path: &str) -> Vec<Row> {
    let text = scratch.read(path);
    let mut lines = text.lines().map(|line| line.split('\t').map(str::to_owned));
    let heading: Vec<String> = lines.next().unwrap().collect();
    lines.map(|cells| heading.iter().cloned().zip(cells).collect()).collect()
}

/// Each pair as `a.c:1-11 b.c:1-11 type`. The tables are left in `out`.
#[track_caller]
fn pairs(scratch: &Scratch, arguments: &[&str]) -> Vec<String> {
    scratch.pefacts(&[&["analyze", "--clones", "-o", "out"], arguments].concat()).success();
    let describe = |row: Row| {
        let side = |it| ["file_", "start_", "end_"].map(|column| row[&format!("{column}{it}")].clone());
        let [a, b] = ["a", "b"].map(side).map(|[file, start, end]| format!("{file}:{start}-{end}"));
        format!("{a} {b} {}", row["type"])
    };
    table(scratch, "out/clone_pairs.tsv").into_iter().map(describe).collect()
}

#[track_caller]
fn pairs_of(a: &str, b: &str, options: &[&str]) -> Vec<String> {
    let scratch = Scratch::new();
    scratch.write("a.c", a);
    scratch.write("b.c", b);
    pairs(&scratch, &[&["a.c", "b.c"], options].concat())
}

#[test]
fn each_kind_of_copy_has_its_type_and_only_the_largest_pair_is_reported() {
    let (original, copy) = (checksum("one"), checksum("two"));
    let swapped = copy
        .replace("        sum ^= carry << (i & 3);\n", "")
        .replace("i++) {\n", "i++) {\nsum ^= carry << (i & 3);\n");
    for (copy, expected) in [
        (copy.replace('\n', " /* checked */ "), "b.c:1-1 1"),
        (copy.replace("sum", "hash").replace("31", "33").replace("int i", "long i"), "b.c:1-11 2"),
        (copy.replace("    return", "    report(\"done\");\n    return"), "b.c:1-12 3"),
        (copy.replace("sum", "hash").replace("data[i] != 0", "data[i] != 0 && i > 2"), "b.c:1-11 3"),
        (swapped, "b.c:1-11 3"),
    ] {
        assert_eq!(pairs_of(&original, &copy, &[]), [format!("a.c:1-11 {expected}")], "{copy}");
    }
}

#[test]
fn the_options_set_the_least_size_and_similarity() {
    let original = checksum("one");
    let edited = checksum("two").replace("sum ^= carry << (i & 3);", "rotate(&sum);");
    let count = |options: &[&str]| pairs_of(&original, &edited, options).len();
    assert_eq!([count(&[]), count(&["--min-lines", "11"]), count(&["--min-tokens", "120"])], [1, 1, 1]);
    assert_eq!(
        [count(&["--min-lines", "12"]), count(&["--min-tokens", "200"]), count(&["--min-similarity", "100"])],
        [0; 3]
    );
    assert_eq!(Scratch::new().pefacts(&["analyze", ".", "--clones", "--min-similarity", "0.8"]).status, Some(2));
}

#[test]
fn tables_and_lists_of_like_statements_are_not_clones() {
    let file = |seed: u32| {
        let list = |item: &dyn Fn(u32) -> String| (0..60).map(|index| item(index * seed)).collect::<String>();
        let numbers = list(&|it| format!("{it},\n"));
        format!(
            "const int global{seed}[] = {{{numbers}}};\n\
             static unsigned local{seed}(unsigned char i) {{ static const short table[] = {{{numbers}}}; return table[i % 60] + 1; }}\n\
             void fill{seed}(int *to) {{ {} }}\n\
             const char *name{seed}(int code) {{ switch (code) {{ {} }} }}\n",
            list(&|it| format!("to[{}] = {it};\n", it / seed)),
            list(&|it| format!("case CODE_{seed}_{it}: return \"code {it}\";\n")),
        )
    };
    assert_eq!(pairs_of(&file(3), &file(11), &[]), [""; 0]);
    let copied = pairs_of(&file(3), &file(3), &[]);
    assert_eq!(copied.len(), 3, "a function is a clone of its copy, whatever it holds: {copied:?}");
}

#[test]
fn a_block_that_fills_most_of_an_unrelated_function_is_reported_by_itself() {
    let block = Vec::from_iter(CHECKSUM.lines().skip(3).take(6)).join("\n");
    let original = format!("unsigned one(const char *data, int length)\n{{\n{block}\n}}\n");
    let host = format!(
        "void flush(struct file *file)\n{{\n{block}\nwrite(file->handle, file->next, file->size);\nclose(file->handle);\n\
         free(file->next);\n}}\n"
    );
    assert_eq!(pairs_of(&original, &host, &[]), ["a.c:3-8 b.c:3-8 1"]);
}

#[test]
fn a_pair_ends_before_the_line_on_which_the_next_arm_starts() {
    let arm = CHECKSUM.replace("for (int i = 0; i < length; i++)", "if (i >= 0 && i < length)");
    let arm = Vec::from_iter(arm.lines().skip(3).take(5)).join("\n");
    let rest = "open(file->path, file->mode);\nseek(file, file->size - 1);\n".repeat(3);
    let host = format!("void two(struct file *file) {{\n{arm}\n}} else if (file->size) {{\n{rest}}}\n}}\n");
    assert_eq!(pairs_of(&format!("void one(void) {{\n{arm}\n}}\n}}\n"), &host, &[]), ["a.c:2-7 b.c:2-6 1"]);
}

#[test]
fn short_wrappers_and_runs_of_assertions_are_idiom() {
    let wrapper = |name, result| format!("int {name}(state *s) {{ push(s, {result}); s->top++; return 1; }}\n");
    let (root, radians) = (wrapper("root", "sqrt(number(s, 1))"), wrapper("radians", "number(s, 1) * (PI / 180)"));
    assert_eq!(pairs_of(&root, &radians, &[]), [""; 0]);
    assert_eq!(pairs_of(&root, &wrapper("sine", "sin(number(s, 1))"), &[]), ["a.c:1-1 b.c:1-1 2"]);

    let checks = "assert(op->slot >= 0 && op->slot < vm->count); cursor = vm->cursors[op->slot];\n\
                  assert(cursor != 0); assert(cursor->kind == TREE || is_null(cursor)); assert(cursor->page != 0);\n";
    let (a, b) =
        (format!("void a(void) {{ {checks}}}\n"), checksum("b").replace("    return", &format!("{checks}return")));
    assert_eq!(pairs_of(&a, &b, &[]), [""; 0]);
}

#[test]
fn a_list_of_the_same_members_is_a_clone_under_another_name() {
    let members = ["code", "size", "lines", "names", "parent", "flags", "depth", "source", "first", "last"];
    let clears = |variable| members.map(|member| format!("{variable}->{member} = 0;\n")).concat();
    let host = checksum("two").replace("    return", &format!("{}return", clears("copy")));
    assert_eq!(pairs_of(&format!("void one(void) {{\n{}}}\n", clears("fresh")), &host, &[]), ["a.c:2-11 b.c:10-19 2"]);
}

#[test]
fn a_run_that_is_repeated_in_a_row_is_one_class() {
    let step = |it| {
        format!(
            "{it} = read_field(input, &offset, limit - 4);\nif ({it} < 0 || offset >= limit) return fail(input, \"bad\");\n\
                 total += {it} * scale[offset % 3];\nstore(output, total, offset++);\n"
        )
    };
    let scratch = Scratch::new();
    scratch
        .write("a.c", format!("int parse(void) {{\n{}}}\n", ["width", "height", "depth", "mass"].map(step).concat()));
    pairs(&scratch, &["a.c"]);
    let members = table(&scratch, "out/clone_members.tsv");
    let lines: Vec<_> = members.iter().map(|it| format!("{}-{}", it["line"], it["end_line"])).collect();
    assert_eq!(lines, ["2-5", "6-9", "10-13", "14-17"]);
    assert_eq!(table(&scratch, "out/clone_classes.tsv").len(), 1);
}

#[test]
fn what_the_first_of_many_copies_shares_with_other_code_all_share() {
    let family =
        |body: &str, name: &str| String::from_iter((0..6).map(|it| body.replace("NAME", &format!("{name}{it}"))));
    let edited = CHECKSUM.replace("return sum + carry", "return sum > carry ? sum : 0");
    let found = pairs_of(&family(CHECKSUM, "plain"), &family(&edited, "edited"), &[]);
    let count = |ty| found.iter().filter(|pair| pair.ends_with(ty)).count();
    assert_eq!([count(" 1"), count(" 3")], [2 * 15, 6 * 6], "{found:?}");

    let repeated: Vec<&str> = CHECKSUM.lines().skip(3).take(6).collect();
    let rest =
        "    while (length--) emit(data++, &sum, 2, \"%d\"); switch (mode) { case 1: flush(out, 0); default: stop(); }
        if (!ready(out) || failed) return report(errno, data[-1]); do wait(&lock); while (busy(lock) > limit);";
    let host = format!("void host(void)\n{{\n{}\n{rest}\n}}\n", repeated.join("\n"));
    let found = pairs_of(&family(CHECKSUM, "plain"), &host, &[]);
    assert_eq!(found.iter().filter(|pair| pair.ends_with("b.c:3-8 1")).count(), 6, "{found:?}");
}

#[test]
fn ten_thousand_copies_are_one_class_with_few_pairs() {
    const COPIES: usize = 10_000;
    let exact = |index: usize| checksum(&format!("copy{index}"));
    let renamed = |index: usize| exact(index).replace("17", &index.to_string());
    // Each has a statement of another shape than all others.
    let edited = |index: usize| {
        let operators = format!("{index:04}")
            .bytes()
            .map(|digit| format!("{} 1", &"+-*/%&|^<>"[usize::from(digit - b'0')..][..1]))
            .collect::<String>();
        exact(index).replace("return sum + carry", &format!("return sum {operators}"))
    };
    for (copy, ty) in [(&exact as &dyn Fn(usize) -> String, "1"), (&renamed, "2"), (&edited, "3")] {
        let scratch = Scratch::new();
        scratch.write("a.c", (0..COPIES).map(copy).collect::<String>());
        let outcome = scratch.pefacts(&["analyze", "a.c", "--clones", "-o", "out"]);
        assert!(outcome.stderr.contains("the pairs are abridged in 1 class"), "{}", outcome.stderr);
        let classes = table(&scratch, "out/clone_classes.tsv");
        let summary: Vec<_> =
            classes.iter().map(|it| ["members", "type", "is_abridged"].map(|column| &*it[column])).collect();
        assert_eq!(summary, [["10000", ty, "yes"]]);
        assert!(scratch.read("out/clone_pairs.tsv").lines().count() <= 4 * COPIES + 1);
    }
}
