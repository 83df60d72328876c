//! What every command does with wrong usage and bad input.

use crate::support::Scratch;

#[test]
fn wrong_usage_has_status_2() {
    let scratch = Scratch::new();
    for arguments in [&["print"][..], &["transmogrify", "a.c"], &["print", "a.c", "--as", "c", "-j0"]] {
        assert_eq!(scratch.pefacts(arguments).status, Some(2), "{arguments:?}");
    }
}

#[test]
fn bash_completes_options_and_their_values() {
    let scratch = Scratch::new();
    scratch.write("script", scratch.pefacts(&["completions", "bash"]).success());
    let complete = |words: &str| {
        let call =
            "COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _pefacts pefacts \"${COMP_WORDS[-1]}\" \"${COMP_WORDS[-2]}\"";
        let script = format!("source ./script; COMP_WORDS=({words}); {call}; echo ${{COMPREPLY[@]}}");
        scratch.run("bash", &["-c", &script]).success()
    };
    assert_eq!(complete("pefacts analyze --poi"), "--points-to\n");
    assert_eq!(complete("pefacts specialize --strategy o"), "offline online\n");
}
