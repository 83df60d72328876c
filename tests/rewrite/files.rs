//! Which files are edited, and how they are written.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use super::{IN_PLACE, project};

const PLUS_ZERO: &str = "rule plus_zero\n  replace $x:expr + 0\n  by $x\n  where integer($x)\n";

#[test]
fn a_diff_is_the_default() {
    let source = "int a;\n\n\n\n\nint f(void) {\n  return a + 0;\n}";
    let scratch = project(source, PLUS_ZERO);
    let hunk =
        "@@ -4,5 +4,5 @@\n \n \n int f(void) {\n-  return a + 0;\n+  return a;\n }\n\\ No newline at end of file\n";
    assert_eq!(scratch.pefacts(&IN_PLACE[..4]).success(), format!("--- a.c\n+++ a.c\n{hunk}"));
    assert_eq!(scratch.read("a.c"), source);
}

#[test]
fn mode_line_ends_and_other_bytes_are_kept() {
    let rules = "\u{FEFF}rule r\r\n  replace f();\r\n  by      g();\r\n          g();\r\n";
    let text =
        |body: &[u8]| [b"\xEF\xBB\xBFvoid f(void), g(void); /* \xE9 */\r\nvoid t(void) {\r\n", body, b"}\r\n"].concat();
    let scratch = project(text(b"\tf();\r\n"), rules);
    fs::rename(scratch.path("a.c"), scratch.path("real.c")).unwrap();
    symlink("real.c", scratch.path("a.c")).unwrap();
    fs::set_permissions(scratch.path("real.c"), Permissions::from_mode(0o666)).unwrap();
    scratch.pefacts(&IN_PLACE).success();
    assert_eq!(fs::read(scratch.path("real.c")).unwrap(), text(b"\tg();\r\n\tg();\r\n"));
    assert_eq!(fs::metadata(scratch.path("real.c")).unwrap().permissions().mode() & 0o777, 0o666);
    assert!(scratch.path("a.c").is_symlink());
    assert_eq!(fs::read_dir(scratch.path("")).unwrap().count(), 3);
}

#[test]
fn nothing_is_written_if_any_result_does_not_compile() {
    let (good, bad) = ("int x, y;\nint f(void) { return x; }\n", "int x;\nint g(void) { return x; }\n");
    let scratch = project(good, "rule rename\n replace x\n by y\n");
    scratch.write("b.c", bad);
    let message = scratch.pefacts(&["rewrite", "a.c", "b.c", "--rules", "rules", "--in-place"]).refusal();
    assert!(message.starts_with("b.c:2:") && message.contains("`rename` does not compile"), "{message}");
    assert_eq!([scratch.read("a.c"), scratch.read("b.c")], [good, bad]);
}

#[test]
fn a_header_is_edited_where_all_units_agree() {
    let header = "static int same(int x) { return x + 0 + 0; }\nstatic T differs(T x) { return x + 0; }\n";
    let system = "static int theirs(int x) { return x + 0; }\n";
    let scratch = project(
        "typedef int T;\n#include <own.h>\n#include <theirs.h>\nint f(void) { return theirs(1); }\n",
        PLUS_ZERO,
    );
    scratch.write("other/b.c", "typedef double T;\n#include \"../include/own.h\"\n");
    scratch.write("include/own.h", header);
    scratch.write("system/theirs.h", system);
    let include = format!("-I{}", scratch.path("include").display());
    let outcome = scratch.pefacts(&[&IN_PLACE[..], &["other/b.c", "--", &include, "-isystem", "system"]].concat());
    assert!(outcome.stderr.starts_with("include/own.h:2:32: skipped plus_zero: "), "{}", outcome.stderr);
    assert_eq!(scratch.read("include/own.h"), header.replace(" + 0 + 0", ""));
    assert_eq!(scratch.read("system/theirs.h"), system);
}

#[test]
fn line_directives_do_not_mislead() {
    let source = "#line 1 \"grammar.y\"\nint f(int x) { return x + 0; }\n";
    let scratch = project(source, PLUS_ZERO);
    scratch.write("grammar.y", &source[20..]);
    scratch.pefacts(&IN_PLACE).success();
    assert_eq!((scratch.read("a.c"), &*scratch.read("grammar.y")), (source.replace(" + 0", ""), &source[20..]));
}

#[test]
fn a_system_header_within_a_preprocessed_file_stays() {
    let theirs = "# 1 \"a.c\"\n# 1 \"/usr/include/theirs.h\" 1 3 4\nint theirs[2 + 0];\n# 2 \"a.c\" 2\n";
    let scratch = project("", PLUS_ZERO);
    scratch.write("a.i", format!("{theirs}int own[2 + 0];\n"));
    scratch.pefacts(&["rewrite", "a.i", "--rules", "rules", "--in-place"]).success();
    assert_eq!(scratch.read("a.i"), format!("{theirs}int own[2];\n"));
}

#[test]
fn a_line_directive_in_a_header_does_not_lead_to_another_file() {
    let function = "static int f(int x) { return x + 0; }\n";
    let scratch = project("#include \"parser.h\"\n", PLUS_ZERO);
    scratch.write("parser.h", format!("#line 1 \"grammar.y\"\n{function}"));
    scratch.write("grammar.y", function);
    scratch.pefacts(&IN_PLACE).success();
    assert!(scratch.read("parser.h").ends_with("y\"\nstatic int f(int x) { return x; }\n"));
    assert_eq!(scratch.read("grammar.y"), function);
}

#[test]
fn a_carriage_return_alone_ends_a_line() {
    for source in [
        "int g; // one\rint f(int x) {\r  return x + 0 + 0;\r}\r",
        "/* one\r two */\r\r\nint f(int x) {\n  return x + 0 + 0;\n}\n",
    ] {
        let scratch = project(source, PLUS_ZERO);
        scratch.pefacts(&IN_PLACE).success();
        assert_eq!(scratch.read("a.c"), source.replace(" + 0", ""));
    }
}

#[test]
fn an_argument_that_another_unit_quotes_stays() {
    let scratch = project("#define ITEM(x) x\nint value =\n#include \"item.h\"\n;\n", PLUS_ZERO);
    scratch.write("b.c", "#define ITEM(x) #x\nchar *name =\n#include \"item.h\"\n;\n");
    scratch.write("item.h", "ITEM(1 + 0)\n");
    let outcome = scratch.pefacts(&[&IN_PLACE[..], &["b.c"]].concat());
    assert!(outcome.stderr.contains("`#` or `##`"), "{}", outcome.stderr);
    assert_eq!(scratch.read("item.h"), "ITEM(1 + 0)\n");
}

#[test]
fn a_diff_names_the_target_of_a_link() {
    let scratch = project("int x = 1 + 0;\n", PLUS_ZERO);
    symlink("a.c", scratch.path("link.c")).unwrap();
    let diff = scratch.pefacts(&["rewrite", "link.c", "--rules", "rules"]).success();
    assert!(diff.starts_with("--- a.c\n+++ a.c\n"), "{diff}");
}
