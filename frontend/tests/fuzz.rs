//! Damaged C never makes the front end panic, and what it makes of the rest is sound IR.
//!
//! `PEFACTS_FUZZ_ROUNDS` asks for a longer run, and `PEFACTS_FUZZ_CASES` names another folder of programs to damage.

use std::os::unix::fs::PermissionsExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;
use std::{env, fs};

use fastrand::Rng;
use pefacts_frontend::{Kind, Options, STACK_SIZE, Scanner};

const WORDS: &str = "* & - ~ ! ++ . -> , ; : ? = += ... && 0 -1 1e999 0x 18446744073709551615 '' L'\\777' \"\" u8\"\\u\" 1.0i \
    int void long unsigned _Bool _Complex double struct union enum typedef static extern const volatile _Atomic register \
    auto inline constexpr typeof sizeof _Alignof _Alignas(0) _BitInt(1) __real__ __extension__ __label__ __auto_type \
    _Generic _Static_assert asm goto case default return break if else for do while switch main nullptr __int128 \
    () [] {} [[]] ({}) [0] [-1] [*] (void) (...) __attribute__(()) __attribute__((vector_size(16))) \
    __attribute__((aligned)) __attribute__((packed)) __attribute__((mode(QI))) __attribute__((cleanup(main))) \
    __attribute__((alias(\"main\"))) __attribute__((overloadable)) __builtin_va_list __builtin_unknown(1) __builtin_tgmath";

fn rounds() -> u64 {
    env::var("PEFACTS_FUZZ_ROUNDS").map_or(1_000, |rounds| rounds.parse().unwrap())
}

fn cases() -> Vec<Vec<u8>> {
    let own = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/cases/dialect");
    let folder = fs::read_dir(env::var_os("PEFACTS_FUZZ_CASES").unwrap_or(own.into())).unwrap();
    let mut cases: Vec<Vec<u8>> = folder.map(|entry| fs::read(entry.unwrap().path()).unwrap()).collect();
    cases.sort();
    cases
}

#[test]
fn the_scanner_covers_any_bytes_in_order() {
    let mut random = Rng::with_seed(0);
    const BYTES: &[u8] = b"\"\"''\\\\//**##\n\n\r \0RLu8U()e+.1%:<\xEF\xBB\xBF";
    for _ in 0..rounds() * 50 {
        let text: Vec<u8> = (0..random.usize(..24)).map(|_| BYTES[random.usize(..BYTES.len())]).collect();
        let mut end = 0;
        for lexeme in Scanner::new(&text) {
            assert!(end <= lexeme.start && lexeme.start < lexeme.end, "{}", text.escape_ascii());
            end = lexeme.end;
        }
        assert!(end as usize <= text.len(), "{}", text.escape_ascii());
    }
}

/// Keeps the brackets paired, since nothing is read of a file in which they are not.
fn damage(text: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut tokens: Vec<(Kind, &[u8])> = Scanner::new(text).map(|it| (it.kind, &text[it.range()])).collect();
    let words: Vec<&str> = WORDS.split(' ').collect();
    let group = |tokens: &[(Kind, &[u8])], start: usize| {
        let mut depth = 0;
        let last = tokens[start..].iter().position(|(kind, _)| {
            depth += i32::from(kind.opens()) - i32::from(kind.closes());
            depth <= 0
        });
        start..start + if tokens[start].0.closes() { 0 } else { last.map_or(0, |last| last + 1) }
    };
    for _ in 0..random.usize(1..3) {
        let [place, other] = [(); 2].map(|()| group(&tokens, random.usize(..tokens.len())));
        // A word or a group in place of its like often leaves a program that can be read to the end.
        let alike = |at: &usize| {
            tokens[*at].0 == tokens[place.start].0 || tokens[*at].0.is_word() && tokens[place.start].0.is_word()
        };
        if let Some(start) = (other.start..tokens.len()).find(alike).filter(|_| random.bool()) {
            let replacement = tokens[group(&tokens, start)].to_vec();
            tokens.splice(place, replacement);
            continue;
        }
        let replaced = if random.bool() { place } else { place.start..place.start };
        let replacement = match random.u32(..5) {
            0 if replaced.len() < tokens.len() => Vec::new(),
            1 | 2 => tokens[other].to_vec(),
            _ => vec![(Kind::Stray, words[random.usize(..words.len())].as_bytes())],
        };
        tokens.splice(replaced, replacement);
    }
    let spaced = |&(kind, text): &(Kind, &[u8])| {
        let margin: &[u8] = if kind == Kind::Directive { b"\n" } else { b" " };
        [margin, text, margin].concat()
    };
    tokens.iter().flat_map(spaced).collect()
}

#[test]
fn damaged_programs_are_read_or_refused() {
    let folder = tempfile::tempdir().unwrap();
    let (compiler, input) = (folder.path().join("cc"), folder.path().join("a.i"));
    // A compiler that accepts everything, so that we go on as far as we can.
    let macros = Command::new("cc").args(["-std=gnu2x", "-E", "-dM", "-x", "c", "/dev/null"]).output().unwrap().stdout;
    let macros = String::from_utf8(macros).unwrap();
    let macros: Vec<&str> = macros.lines().filter(|line| line.contains("SIZEOF") || line.contains("STDC")).collect();
    fs::write(&compiler, format!("#!/bin/sh\necho '{}'\n", macros.join("\n"))).unwrap();
    fs::set_permissions(&compiler, fs::Permissions::from_mode(0o755)).unwrap();

    let options = Options { inputs: vec![input.clone()], cc: compiler.to_str().map(Into::into), ..Options::default() };
    let is_read_whole = || {
        let Ok(program) = pefacts_frontend::load(&options) else { return false };
        pefacts_ir::verify(&program).unwrap();
        pefacts_ir::c::print(&program, &Default::default());
        program.diagnostics.is_empty()
    };
    let mut read_whole = 0;
    let (cases, mut random) = (cases(), Rng::with_seed(0));
    let damaged = (0..rounds()).map(|_| damage(&cases[random.usize(..cases.len())], &mut random));
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).stack_size(STACK_SIZE).build().unwrap();
    let breaks = |text: &Vec<u8>| {
        fs::write(&input, text).unwrap();
        let outcome = catch_unwind(AssertUnwindSafe(|| pool.install(is_read_whole)));
        read_whole += u64::from(matches!(outcome, Ok(true)));
        let is_broken = outcome.is_err();
        if is_broken {
            eprintln!("on: {}", text.escape_ascii());
        }
        is_broken
    };
    assert_eq!(damaged.filter(breaks).count(), 0);
    assert!(read_whole > rounds() / 50, "only {read_whole} reached the later stages");
}
