//! Puts back the comments that stood among tokens which a pass has dropped.

use imara_diff::{Algorithm, Diff, InternedInput};
use rustc_hash::FxHashMap;

use crate::text::{self, Bytes};

/// `new` with each comment of `old` that it lacks, before the code that has taken that comment's place.
pub(super) fn restore(old: &[u8], new: Vec<u8>) -> Vec<u8> {
    let mut missing: FxHashMap<&[u8], isize> = FxHashMap::default();
    for (text, step) in [(old, 1), (&new[..], -1)] {
        text::comments(text, 0..text.len()).into_iter().for_each(|it| *missing.entry(&text[it]).or_default() += step);
    }
    if missing.values().all(|&count| count <= 0) {
        return new;
    }
    let (before, after, mut input) = (tokens_and_comments(old), tokens_and_comments(&new), InternedInput::default());
    input.update_before(before.iter().map(|it| &old[it.clone()]));
    input.update_after(after.iter().map(|it| &new[it.clone()]));
    let (mut result, mut copied) = (Vec::new(), 0);
    for hunk in Diff::compute(Algorithm::Myers, &input).hunks() {
        let place = after.get(hunk.after.start as usize).map_or(new.len(), |it| it.start);
        for comment in hunk.before.map(|index| &old[before[index as usize].clone()]) {
            let Some(count) = missing.get_mut(comment).filter(|count| **count > 0) else { continue };
            *count -= 1;
            result.extend_from_slice(&new[std::mem::replace(&mut copied, place)..place]);
            result.extend(result.ends_with(b"/").then_some(b' '));
            result.extend_from_slice(comment);
            match comment.starts_with(b"//") {
                true => result.extend([text::line_end(old, 0), text::indentation(&new, place)].concat()),
                false => result.push(b' '),
            }
        }
    }
    result.extend_from_slice(&new[copied..]);
    result
}

fn tokens_and_comments(text: &[u8]) -> Vec<Bytes> {
    let mut all = text::comments(text, 0..text.len());
    all.extend(text::tokens(text, 0..text.len()).map(|token| token.range()));
    all.sort_by_key(|it| it.start);
    all
}
