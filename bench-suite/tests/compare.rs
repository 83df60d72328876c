//! `bench-suite compare`, on results that are written by hand so that no test depends on a clock.

use std::fs;
use std::process::Command;

const BASELINE: &str = "subject\tfeature\tmeasure\tvalue\tnoise
lua\tpoints-to\tcpu_s\t1.0\t0.04
lua\tpoints-to\tpeak_mb\t50\t0
lua\tpoints-to\tindirect_edges\t544\t0
lua\tsvf\tcpu_s\t12.0\t0
bpf\tmixline\twall_s\t0.010\t0
bpf\tmixline\tspeed_up\t6.5\t0.05
";

/// Whether the baseline with one replacement holds against the baseline, and what was said.
fn compare(from: &str, to: &str) -> (bool, String) {
    assert!(BASELINE.contains(from));
    let folder = tempfile::tempdir().unwrap();
    let paths = ["old.tsv", "new.tsv"].map(|name| folder.path().join(name));
    fs::write(&paths[0], BASELINE).unwrap();
    fs::write(&paths[1], BASELINE.replace(from, to)).unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_bench-suite")).arg("compare").args(paths).output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn a_regression_fails_and_is_named() {
    for (from, to, message) in [
        ("1.0\t0.04", "1.3\t0.04", "points-to on lua: cpu_s was 1 and is 1.30 (+30%, where noise explains 14%)"),
        ("\t50\t", "\t65\t", "peak_mb was 50 and is 65"),
        ("6.5", "5.0", "speed_up was 6.50 and is 5"),
        ("544", "545", "indirect_edges was 544 and is 545"),
        ("544", "543", "indirect_edges was 544 and is 543"),
        ("indirect_edges", "edges", "indirect_edges is no longer counted"),
        ("mixline\tspeed_up", "mixline\tfailed", "mixline on bpf failed"),
        ("6.5", "fast", "line: 7"),
    ] {
        let (holds, said) = compare(from, to);
        assert!(!holds && said.contains(message), "{said}");
    }
}

#[test]
fn noise_gains_and_peers_do_not_fail() {
    for (from, to) in [
        ("1.0\t0.04", "1.1\t0.04"),
        ("1.0\t0.04", "1.3\t0.25"),
        ("1.0\t0.04", "0.5\t0.04"),
        ("0.010", "0.014"),
        ("12.0", "24.0"),
        ("bpf", "fft"),
    ] {
        let (holds, said) = compare(from, to);
        assert!(holds, "{said}");
    }
}

#[test]
fn results_with_nothing_to_compare_fail() {
    let (holds, said) = compare(BASELINE.split_once('\n').unwrap().1, "");
    assert!(!holds && said.contains("no measurement in common"), "{said}");
}
