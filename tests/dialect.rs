//! The front end reads C as the compiler does. The compiler is the oracle.

use std::fmt::Write;

use fastrand::Rng;
use rayon::prelude::*;

use crate::support::{Scratch, entries, repository};

/// Each case runs under the first of these that accepts it; some need a later one than may be installed.
const COMPILERS: &[&str] = &["cc", "clang", "clang-16"];

#[test]
fn cases_behave_the_same_when_printed() {
    let cases = entries("tests/cases/dialect");
    let is_tried = |case: &&String| {
        let scratch = Scratch::new();
        let standard = if case.contains("/c23_") { "-std=gnu2x" } else { "-std=gnu17" };
        let compile = |cc: &str, file: &str| scratch.run("env", &[cc, "-w", standard, file, "-lm", "-o", "program"]);
        let Some(cc) = COMPILERS.iter().find(|cc| compile(cc, case).status == Some(0)) else { return false };
        let expected = scratch.run(scratch.path("program"), &[]);
        assert_eq!(expected.status, Some(0), "{case}");
        let printed = scratch.pefacts(&["print", case, "--as", "c", "-o", "printed.c", "--cc", cc, "--", standard]);
        assert_eq!(printed.stderr, "", "{case}");
        compile(cc, "printed.c").success();
        assert_eq!(scratch.run(scratch.path("program"), &[]), expected, "{case}");
        true
    };
    let tried = cases.par_iter().filter(is_tried).count();
    assert!(tried * 4 > cases.len() * 3, "only {tried} cases compile");
}

/// Checks that pefacts gives the constant expressions the values that the compiler does, without running anything.
fn check_constants(declarations: &str, expressions: &[String], flags: &[&str]) {
    let scratch = Scratch::new();
    scratch.write("a.c", format!("{declarations}\nunsigned long long values[] = {{\n{}\n}};", expressions.join(",\n")));
    scratch.pefacts(&[&["print", "a.c", "--as", "c", "-o", "printed.c", "--"], flags].concat()).success();
    let data = |file| {
        let assembly = scratch.run("cc", &[&["-w", "-S", "-o", "-", file], flags].concat()).success();
        let is_datum = |line: &&str| [".quad", ".long", ".xword"].iter().any(|word| line.trim().starts_with(word));
        assembly.lines().filter(is_datum).map(str::to_owned).collect::<Vec<_>>()
    };
    let (expected, found) = (data("a.c"), data("printed.c"));
    assert!(expected.len() >= expressions.len() && expected.len() == found.len());
    let per_value = expected.len() / expressions.len();
    for (index, (expected, found)) in expected.iter().zip(&found).enumerate() {
        assert_eq!(found, expected, "{flags:?}: {}\n{declarations}", expressions[index / per_value]);
    }
}

const INTEGERS: &[(&str, u32)] = &[
    ("char", 8),
    ("unsigned char", 8),
    ("short", 16),
    ("unsigned short", 16),
    ("int", 32),
    ("unsigned", 32),
    ("long", 32),
    ("unsigned long", 32),
    ("long long", 64),
    ("unsigned long long", 64),
    ("_Bool", 1),
    ("enum small", 8),
];

const SMALL_ENUM: &str = "enum small { FEW = 100 };\n";

fn flag_sets() -> Vec<&'static [&'static str]> {
    let mut sets: Vec<&[&str]> =
        vec![&[], &["-funsigned-char", "-fshort-enums"], &["-fpack-struct=2"], &["-fpack-struct"]];
    if cfg!(target_arch = "x86_64") {
        sets.push(&["-m32"]);
    }
    sets
}

fn random_member(random: &mut Rng, record: usize, name: usize) -> (String, bool) {
    let (integer, bits) = INTEGERS[random.usize(..INTEGERS.len())];
    let attribute = match random.u32(..12) {
        0 => " __attribute__((packed))".to_owned(),
        1 => format!(" __attribute__((aligned({})))", 1 << random.u32(..5)),
        _ => String::new(),
    };
    let other = ["float", "double", "long double", "void *", "_Complex float"][random.usize(..5)];
    match random.u32(..9) {
        0..3 => (format!("{integer} m{name} : {}{attribute};", random.u32(1..=bits)), false),
        3 => (format!("{integer} : {};", random.u32(..=bits) * random.u32(..2)), false),
        4 => (format!("{other} m{name}{attribute};"), true),
        5 if record > 0 => (format!("t{} m{name}{attribute};", random.usize(..record)), true),
        6 => (format!("{integer} m{name}[{}]{attribute};", random.u32(1..4)), true),
        _ => (format!("{integer} m{name}{attribute};"), true),
    }
}

#[test]
fn random_records_are_laid_out_as_the_compiler_does() {
    for (seed, flags) in (0..).zip(flag_sets()) {
        let mut random = Rng::with_seed(seed);
        let (mut declarations, mut expressions) = (SMALL_ENUM.to_owned(), Vec::new());
        for record in 0..300 {
            let pack = if random.u32(..5) == 0 { (1 << random.u32(..4)).to_string() } else { String::new() };
            let keyword = if random.u32(..6) == 0 { "union" } else { "struct" };
            let packed = if random.u32(..6) == 0 { "__attribute__((packed))" } else { "" };
            let _ = write!(declarations, "#pragma pack({pack})\ntypedef {keyword} {packed} {{ char first;");
            for name in 0..random.usize(1..7) {
                let (member, has_offset) = random_member(&mut random, record, name);
                declarations += &member;
                expressions.extend(has_offset.then(|| format!("1 + __builtin_offsetof(t{record}, m{name})")));
            }
            let _ = writeln!(declarations, "}} t{record};");
            expressions.extend(["sizeof", "_Alignof"].map(|operator| format!("{operator}(t{record})")));
        }
        check_constants(&declarations, &expressions, flags);
    }
}

/// It has no undefined operation under `-fwrapv`.
fn random_constant(random: &mut Rng, depth: u32) -> String {
    const LEAVES: &[&str] = &[
        "0",
        "1",
        "7u",
        "100l",
        "0x7fffffff",
        "0x80000000",
        "2147483648",
        "4294967295u",
        "0xffffffffffffffff",
        "'\\377'",
        "L'x'",
        "FEW",
        "sizeof(long)",
        "017",
        "3ll",
        "(int)2.9",
        "(0.1f < 0.1)",
    ];
    const OPERATORS: &[&str] = &["+", "-", "*", "&", "|", "^", "<", ">=", "==", "&&", "||"];
    if depth == 0 {
        return LEAVES[random.usize(..LEAVES.len())].to_owned();
    }
    let [first, second, third] = [depth - 1, random.u32(..depth), 0].map(|depth| random_constant(random, depth));
    match random.u32(..9) {
        0 | 1 => format!("({})({first})", INTEGERS[random.usize(..INTEGERS.len())].0),
        2 => format!("{} {first}", ["-", "~", "!", "+"][random.usize(..4)]),
        3 => format!("({third} ? {first} : {second})"),
        4 => format!("(({first}) >> {})", random.u32(..31)),
        5 => format!("(({first}) {} (({second}) & 255 | 1))", ["/", "%"][random.usize(..2)]),
        _ => format!("{first} {} {second}", OPERATORS[random.usize(..OPERATORS.len())]),
    }
}

#[test]
fn random_constant_expressions_have_the_compilers_values() {
    for (seed, flags) in (0..).zip(flag_sets()) {
        let mut random = Rng::with_seed(seed);
        let constants = (0..400).map(|_| random_constant(&mut random, 4));
        // No value is zero, which an assembler listing may leave out.
        let expressions: Vec<String> = constants.map(|it| format!("({it}) * 16ull + sizeof({it})")).collect();
        check_constants(SMALL_ENUM, &expressions, &[flags, &["-fwrapv"]].concat());
    }
}

fn random_decimal(random: &mut Rng, depth: u32) -> String {
    if depth > 0 {
        let [left, right] = [depth - 1, random.u32(..depth)].map(|depth| random_decimal(random, depth));
        return match random.u32(..8) {
            0 => format!("(_Decimal{})-({left})", 32 << random.u32(..3)),
            1 => format!("(({left}) < ({right}) ? 7.DF : 8.0DF)"),
            _ => format!("({left}) {} ({right})", ["+", "-", "*", "/"][random.usize(..4)]),
        };
    }
    let (suffix, precision, range) = [("DF", 7, 101), ("DD", 16, 398), ("DL", 34, 6176)][random.usize(..3)];
    let alphabet = ["0123456789", "09", "05", "9"][random.usize(..4)];
    let mut digits = |most| (0..random.usize(1..=most)).filter_map(|_| random.choice(alphabet.as_bytes())).collect();
    let [whole, fraction]: [Vec<&u8>; 2] = [digits(3), digits(precision + 2)];
    let [whole, fraction] = [whole, fraction].map(|it| String::from_iter(it.into_iter().map(|&it| char::from(it))));
    match random.u32(..8) {
        0 => format!("{whole}.{fraction}e{}{suffix}", range * random.i32(-1..2) + random.i32(-10..10)),
        1 => format!("(_Decimal64){}LL", random.i64(..) >> random.u32(..64)),
        2 => format!("(_Decimal{}){whole}.{}", 32 << random.u32(..3), &fraction[..1]),
        3 => format!("{whole}.{suffix}"),
        _ => format!("{whole}.{fraction}{suffix}"),
    }
}

#[test]
fn random_decimal_constants_have_the_compilers_bits() {
    let (scratch, mut random) = (Scratch::new(), Rng::with_seed(1));
    let mut expressions = Vec::new();
    while expressions.len() < 3000 {
        let (decimal, small) = (random_decimal(&mut random, expressions.len() as u32 % 3), random.u32(..100_000));
        expressions.push(format!("{{ {decimal}, (double)({decimal}), (long)({small}.75DD / 7) }}"));
    }
    let table =
        format!("struct {{ _Decimal128 exact; double near; long whole; }} rows[] = {{{}}};", expressions.join(","));
    let main = r#"int printf(const char *, ...);
        int main(void) {
            for (unsigned long *at = (void *)rows; at < (unsigned long *)(&rows + 1); at += 4)
                at[1] << 1 >> 59 == 31 ? printf("NaN\n") : printf("%lx %lx %lx %lx\n", at[1], at[0], at[2], at[3]);
        }"#;
    scratch.write("a.c", table + main);
    let printed = scratch.pefacts(&["print", "a.c", "--as", "c", "-o", "printed.c", "--", "-w"]);
    assert_eq!(printed.stderr, "");
    let [expected, found] = ["a.c", "printed.c"].map(|file| scratch.compile_and_run(&["-w", file], &[]).success());
    assert_eq!([expected.lines().count(), found.lines().count()], [expressions.len(); 2]);
    for ((expected, found), expression) in expected.lines().zip(found.lines()).zip(&expressions) {
        assert_eq!(found, expected, "{expression}");
    }
}

#[test]
fn unwinding_runs_cleanups() {
    let (scratch, case) = (Scratch::new(), repository("tests/cases/unwinding.c"));
    let run = |file| scratch.compile_and_run(&[file, "-O2", "-Wall", "-Werror", "-fexceptions", "-pthread"], &[]);
    let expected = run(&case);
    assert!(expected.stdout.contains("cancelled waiter\n24 1\n"), "{expected:?}");
    for command in [["print", "--as", "c"], ["specialize", "--entry", "main"]] {
        scratch.pefacts(&[&command[..], &[&case, "-o", "out.c", "--", "-fexceptions"]].concat()).success();
        assert_eq!(run("out.c"), expected, "{command:?}");
    }
    scratch.pefacts(&["analyze", &case, "--points-to", "-o", "facts", "--", "-fexceptions"]).success();
    let calls = columns(&scratch, "calls", &["caller", "callee"]);
    assert!(calls.iter().any(|call| call[0] == "waiting" && call[1].contains("cleanup")), "{calls:?}");
}

#[test]
fn cleanups_that_unwinding_would_get_wrong_are_skipped() {
    let scratch = Scratch::new();
    let source = r#"struct report { long lines[8]; } sum_up(int *); void done(int *);
        void with_result(void) { int x __attribute__((cleanup(sum_up))); }
        void with_jump(void) { { int x __attribute__((cleanup(done))); asm goto("" :::: out); } out:; }"#;
    scratch.write("a.c", source);
    let warnings = |flag| scratch.pefacts(&["extract", "a.c", "-o", "facts", "--", flag]).stderr;
    assert!(!warnings("-fno-exceptions").contains("skipped"));
    let found = warnings("-fexceptions");
    assert!(found.contains("skipped `with_result`") && found.contains("skipped `with_jump`"), "{found}");
}

#[test]
fn a_large_integer_is_rounded_to_a_decimal_as_at_run_time() {
    let scratch = Scratch::new();
    scratch.write("a.c", "int main(void) { long n = 1234567499999999999; _Decimal32 d = n; return (long)d % 251; }");
    scratch.pefacts(&["specialize", "a.c", "--entry", "main", "-o", "out.c"]).success();
    assert_eq!(scratch.compile_and_run(&["out.c"], &[]), scratch.compile_and_run(&["-O0", "a.c"], &[]));
}

#[test]
fn aliases_keep_their_names_and_their_own_units_targets() {
    let scratch = Scratch::new();
    let first = r#"
        __attribute__((weak)) int hook(int turn) {
            static void *const labels[] = { &&even, &&odd };
            static int calls;
            goto *labels[turn & 1];
            even: return ++calls;
            odd: return 0;
        }
        int default_hook(int) __attribute__((alias("hook")));
        static int dummy(void) { return 3; }
        int kept(void) __attribute__((weak, alias("dummy"))), lost(void) __attribute__((weak, alias("dummy")));
        int renamed(void) __asm__("other.name") __attribute__((alias("kept")));
        __thread int total = 5;
        extern __thread int sum __attribute__((alias("total")));"#;
    let second = r#"int printf(const char *, ...), default_hook(int), outside(void);
        int hook(int turn) { return 10 + turn; }
        __attribute__((used)) int lost(void) { return 20; }
        static int kept(void) { return 30; }
        int main(void) { printf("%d %d %d ", hook(0), default_hook(0), kept()); printf("%d\n", outside()); }"#;
    let outside = r#"int kept(void), lost(void), default_hook(int), renamed(void) __asm__("other.name");
        extern __thread int sum;
        int outside(void) { return kept() + lost() + renamed() + 100 * sum + 1000 * default_hook(0); }"#;
    for (name, source) in [("a.c", first), ("b.c", second), ("outside.c", outside)] {
        scratch.write(name, source);
    }
    let expected = scratch.compile_and_run(&["a.c", "b.c", "outside.c"], &[]).success();
    assert_eq!(expected, "10 1 30 2526\n");
    for command in [["print", "--as", "c"], ["specialize", "--entry", "main"]] {
        scratch.pefacts(&[&command[..], &["a.c", "b.c", "-o", "out.c"]].concat()).success();
        let found = scratch.compile_and_run(&["-Wall", "-Werror", "out.c", "outside.c"], &[]);
        assert_eq!(found.success(), expected, "{command:?}");
    }
}

/// The rows of a table that `extract` wrote, each with the cells of these columns.
pub fn columns(scratch: &Scratch, table: &str, names: &[&str]) -> Vec<Vec<String>> {
    let text = scratch.read(&format!("facts/{table}.tsv"));
    let rows: Vec<Vec<&str>> = text.lines().map(|line| line.split('\t').collect()).collect();
    let indices: Vec<usize> = names.iter().map(|name| rows[0].iter().position(|it| it == name).unwrap()).collect();
    rows[1..].iter().map(|row| indices.iter().map(|&index| row[index].to_owned()).collect()).collect()
}

/// The names in the rows of which that column holds.
fn marked(scratch: &Scratch, table: &str, column: &str) -> Vec<String> {
    columns(scratch, table, &["name", column])
        .into_iter()
        .filter(|row| row[1] == "yes")
        .map(|row| row[0].clone())
        .collect()
}

#[test]
fn expressions_lie_where_they_were_written_on_lines_with_macros() {
    let source = "#include <assert.h>
#define TWICE(x) ((x) + (x))
#define LIMIT 10
#define CALL(f, ...) f(__VA_ARGS__)
int g(int, int);
int f(int a, int b) {
\tassert(a /* why */ < LIMIT);
    return TWICE(a * b) - CALL(g, b | 1,
        TWICE(-a)) + __LINE__ % b;
}";
    let scratch = Scratch::new();
    scratch.write("a.c", source);
    scratch.pefacts(&["extract", "a.c", "-o", "facts"]).success();
    let offset = |line: &str, column: &str| {
        let before = source.split_inclusive('\n').take(line.parse::<usize>().unwrap() - 1);
        before.map(str::len).sum::<usize>() + column.parse::<usize>().unwrap() - 1
    };
    let rows = columns(&scratch, "expressions", &["line", "column", "end_line", "end_column"]);
    let texts: Vec<&str> = rows.iter().map(|row| &source[offset(&row[0], &row[1])..offset(&row[2], &row[3])]).collect();
    for text in ["a /* why */ < LIMIT", "LIMIT", "TWICE(a * b)", "a * b", "b | 1", "-a", "TWICE(-a)", "__LINE__ % b"] {
        assert!(texts.contains(&text), "`{text}` is not among {texts:?}");
    }
    assert!(texts.iter().all(|text| text.matches('(').count() == text.matches(')').count()), "{texts:?}");
}

#[test]
fn a_declaration_that_cannot_be_read_costs_only_itself() {
    let scratch = Scratch::new();
    let source = "static int hidden;\nint odd(void) { void *to[5]; hidden++; return __builtin_setjmp(to); }
                  int fine(void) { return odd(); }";
    scratch.write("a.c", source);
    let outcome = scratch.pefacts(&["extract", "a.c", "-o", "facts"]);
    assert!(outcome.stderr.starts_with("a.c:2:47: warning: skipped `odd`: `__builtin_setjmp`"), "{}", outcome.stderr);
    outcome.success();
    assert_eq!(columns(&scratch, "diagnostics", &["line", "column"]), [["2", "47"]]);
    assert_eq!(marked(&scratch, "functions", "is_skipped"), ["odd"]);
    assert_eq!(marked(&scratch, "functions", "is_defined"), ["fine"]);
    assert_eq!(marked(&scratch, "globals", "is_retained"), ["hidden"]);
    let printed = scratch.pefacts(&["print", "a.c", "--as", "c"]);
    assert_eq!((printed.status, printed.stdout.as_str()), (Some(1), ""));
}

#[test]
fn functions_that_use_a_skipped_definition_are_read() {
    let scratch = Scratch::new();
    let source = "double pow(double, double); static double cube = pow(1.1, 3), next = 2;
                  static int real(void) { return 1; }
                  static void *resolve(void) { return real; }
                  int chosen(void) __attribute__((ifunc(\"resolve\")));
                  int user(void) { return cube + next + chosen(); }";
    scratch.write("a.i", source);
    // Clang would refuse the first line.
    scratch.write("lenient", "case $* in *-fsyntax-only*) ;; *) exec cc \"$@\";; esac");
    scratch.pefacts(&["extract", "a.i", "-o", "facts", "--cc", "sh lenient"]).success();
    assert_eq!(marked(&scratch, "globals", "is_defined"), ["next"]);
    assert_eq!(marked(&scratch, "functions", "is_skipped"), ["chosen"]);
    assert!(marked(&scratch, "functions", "is_retained").contains(&"resolve".into()));
}

#[test]
fn units_link_as_a_linker_would() {
    let scratch = Scratch::new();
    scratch.write("shared.h", "inline int next(int x) { return x + 1; }\nint common;");
    scratch.write(
        "one.c",
        "#include \"shared.h\"
         __attribute__((weak)) int chosen(void) { return 1; }
         int set(void) { return common = next(chosen()); }",
    );
    scratch.write(
        "two.c",
        "#include \"shared.h\"
         extern inline int next(int);
         int set(void), chosen(void) __attribute__((noinline));
         int chosen(void) { return 40; }
         int main(void) { set(); return next(common); }",
    );
    scratch.pefacts(&["print", "one.c", "two.c", "--as", "c", "-o", "printed.c", "--", "-fcommon"]).success();
    assert_eq!(scratch.compile_and_run(&["printed.c"], &[]).status, Some(42));
}
