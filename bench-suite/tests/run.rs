//! `bench-suite run`, as far as it goes without measuring.

use std::fs;
use std::process::Command;

#[test]
fn a_run_that_can_give_no_results_is_refused_and_keeps_the_old_ones() {
    let folder = tempfile::tempdir().unwrap();
    for (arguments, output, message) in [
        ("lua --feature mixline", "old.tsv", "name a workload"),
        ("bpf --feature extract", "old.tsv", "name a project"),
        ("bpf", "old.html", "the page goes beside it"),
        ("bpf", "old.tsv", "cannot run `./missing`"),
    ] {
        fs::write(folder.path().join(output), "old").unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_bench-suite"));
        command.args(["run", "--pefacts", "./missing", "-o", output]).args(arguments.split(' '));
        let outcome = command.current_dir(&folder).output().unwrap();
        let said = String::from_utf8(outcome.stderr).unwrap();
        assert!(!outcome.status.success() && said.lines().count() == 1 && said.contains(message), "{said}");
        assert_eq!(fs::read_to_string(folder.path().join(output)).unwrap(), "old");
    }
}
