//! Tables in disguise: lists of statements that all look the same. They are alike only by their entries.

use super::Settings;
use super::code::{Code, Fragment, Wording};

/// The least number of tokens that must not be repeats.
fn least_variety(settings: Settings) -> usize {
    settings.min_tokens as usize * 3 / 5
}

pub fn is_list(code: &Code, fragment: Fragment, settings: Settings) -> bool {
    let variety: usize = code.distinct(fragment, |wording| wording.shape).iter().map(|&(_, size)| size).sum();
    let is_mostly_repeats = variety * 5 < code.size(fragment) as usize && variety < 4 * least_variety(settings);
    is_mostly_repeats || variety < least_variety(settings) && !code.is_function(fragment.start)
}

/// Whether a good part of their statements are the same, word for word or at least in their literals and members.
pub fn share_entries(code: &Code, a: Fragment, b: Fragment, settings: Settings) -> bool {
    let needed = least_variety(settings).max(code.size(a).min(code.size(b)) as usize / 4);
    let keys: [fn(&Wording) -> u64; 2] = [|wording| wording.text, Wording::entry];
    keys.into_iter().any(|key| {
        let others = code.distinct(b, key);
        let shared = code.distinct(a, key).into_iter().filter(|entry| others.binary_search(entry).is_ok());
        shared.map(|(_, size)| size).sum::<usize>() >= needed
    })
}
