//! What every command does with wrong usage and bad input.

use crate::support::Scratch;

#[test]
fn wrong_usage_has_status_2() {
    let scratch = Scratch::new();
    for arguments in [&["print"][..], &["transmogrify", "a.c"], &["print", "a.c", "--as", "c", "-j0"]] {
        assert_eq!(scratch.pefacts(arguments).status, Some(2), "{arguments:?}");
    }
}
