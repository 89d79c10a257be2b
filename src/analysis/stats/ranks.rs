//! The ranks that each of many arms may hold, from tests of all their pairs.

use rayon::prelude::*;

use super::holm::holm;
use super::interval::{ALPHA, Profile};

/// Each pair of indices once, with the lower first.
pub(crate) fn all_pairs(count: usize) -> impl Iterator<Item = [usize; 2]> {
    (0..count).flat_map(move |first| (first + 1..count).map(move |second| [first, second]))
}

/// Each arm's best and worst rank, from 1, within each group of passages. The pairs of all groups are corrected
/// together. A clear difference narrows a range only if `counts` says so of that pair.
pub(crate) fn rank_ranges(
    groups: &[Vec<Profile<'_>>],
    counts: impl Fn([usize; 2]) -> bool,
) -> Vec<Vec<[usize; 2]>> {
    let uncorrected = |arms: &Vec<Profile<'_>>| -> Vec<_> {
        let pairs: Vec<_> = all_pairs(arms.len()).collect();
        let p = |[first, second]: [usize; 2]| arms[first].minus(&arms[second]).p();
        pairs.into_par_iter().map(p).collect()
    };
    let uncorrected: Vec<_> = groups.iter().flat_map(uncorrected).collect();
    let mut corrected = holm(&uncorrected).into_iter();
    let ranges = |arms: &Vec<Profile<'_>>| {
        let mut ranges = vec![[1, arms.len()]; arms.len()];
        for (mut pair, p) in all_pairs(arms.len()).zip(&mut corrected) {
            if p < ALPHA && counts(pair) {
                pair.sort_by(|&a, &b| arms[a].accuracy.mean.total_cmp(&arms[b].accuracy.mean));
                let [worse, better] = pair;
                ranges[worse][0] += 1;
                ranges[better][1] -= 1;
            }
        }
        ranges
    };
    groups.iter().map(ranges).collect()
}
