//! Keeps a self-join linear, and shares it among the threads.

use rayon::prelude::*;

use super::LARGE_CLASS;

/// A set of items that a join compares with each other.
pub type Page = u32;

/// Turns `(key, order, item)` into `(page, item)`. The items with one key share a page. If they are too many, they are
/// spread in their order over small pages that overlap, so that each still meets those that are most like it.
pub fn paginate(mut rows: Vec<(u64, [u64; 2], u32)>) -> Vec<(Page, u32)> {
    const SMALL_PAGE: usize = 12;
    const STRIDE: usize = 8;
    rows.par_sort_unstable();
    let lists = rows.chunk_by(|a, b| a.0 == b.0).filter(|list| list.len() > 1);
    let pages = lists.flat_map(|list| {
        let (length, stride) = if list.len() <= LARGE_CLASS { (list.len(), list.len()) } else { (SMALL_PAGE, STRIDE) };
        (0..list.len()).step_by(stride).map(move |start| &list[start..list.len().min(start + length)])
    });
    (0..).zip(pages).flat_map(|(page, rows)| rows.iter().map(move |row| (page, row.2))).collect()
}

/// Runs `join(probes)` on each thread's share of the rows. Items with the same `group` are in the same share.
pub fn in_shares<T: Send>(
    rows: &[(Page, u32)],
    group: impl Fn(u32) -> u64 + Sync,
    join: impl Fn(Vec<(Page, u32)>) -> Vec<T> + Sync,
) -> Vec<T> {
    /// Each share indexes all rows, so more would cost more than they save.
    const MOST_SHARES: usize = 8;
    let shares = rayon::current_num_threads().min(MOST_SHARES) as u64;
    let probes = |share| rows.iter().copied().filter(|&(_, item)| group(item) % shares == share).collect();
    (0..shares).into_par_iter().flat_map_iter(|share| join(probes(share))).collect()
}
