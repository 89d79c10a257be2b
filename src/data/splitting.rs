//! A seeded split that parts no passage from its copies, and no group.

use std::collections::HashSet;

use super::copies::{Copies, connected};
use super::{Passage, Shares, Split};
use crate::{Problem, Seed};

/// Moves shares of the training passages, and of those without a split, to test and dev.
pub(super) fn take_shares(
    name: &str,
    passages: &mut [Passage],
    shares: &Shares,
    seed: Seed,
) -> Result<(), (Split, Problem)> {
    let present: HashSet<_> = passages.iter().map(|passage| passage.split).collect();
    passages
        .iter_mut()
        .for_each(|passage| passage.split = passage.split.or(Some(Split::Train)));
    let mut clusters = clusters(passages);
    clusters.sort_by_cached_key(|members| {
        members
            .iter()
            .map(|&index| seed.of(&passages[index].id).value())
            .min()
    });
    let count: usize = clusters.iter().map(Vec::len).sum();
    let mut clusters = clusters.into_iter();
    let mut share_taken = 0.0;
    let mut taken = 0;
    // Test first, so that changing the dev share leaves the test questions as they are.
    for (split, share) in [(Split::Test, shares.test), (Split::Dev, shares.dev)] {
        let Some(share) = share.map(|share| share.get()).filter(|&share| share > 0.0) else {
            continue;
        };
        share_taken += share;
        let start = taken;
        let end = (share_taken * count as f64).round() as usize;
        while taken < end
            && let Some(members) = clusters.next()
        {
            members
                .iter()
                .for_each(|&index| passages[index].split = Some(split));
            taken += members.len();
        }
        let fault = if present.contains(&Some(split)) {
            format!("the set `{name}` has a {split} split of its own")
        } else if share_taken > 1.0 + 1e-9 {
            format!("the shares of the set `{name}` add up to more than 1")
        } else if taken == start {
            format!("a {split} share of {share} of the {count} passages of `{name}` is empty")
        } else if taken == count && end < count {
            format!(
                "the groups and copies of `{name}` are so large that a {split} share of {share} leaves nothing else"
            )
        } else {
            continue;
        };
        return Err((split, Problem::new(fault)));
    }
    Ok(())
}

/// The training passages that must stay together, by their indices.
fn clusters(passages: &[Passage]) -> Vec<Vec<usize>> {
    #[derive(PartialEq, Eq, Hash)]
    enum Link<'a> {
        Family(usize),
        Group(&'a str),
    }
    let training: Vec<_> = (0..passages.len())
        .filter(|&index| passages[index].split == Some(Split::Train))
        .collect();
    let units: Vec<_> = training
        .iter()
        .map(|&index| passages[index].units())
        .collect();
    let mut families = Copies::find(&units.concat()).families().into_iter();
    let families: Vec<Vec<_>> = units
        .iter()
        .map(|own| families.by_ref().take(own.len()).collect())
        .collect();
    let bonds = |at: usize| {
        let groups = passages[training[at]]
            .groups
            .iter()
            .map(|group| Link::Group(group));
        groups.chain(families[at].iter().copied().map(Link::Family))
    };
    let clusters = connected(training.len(), bonds).into_iter();
    clusters
        .map(|members| members.into_iter().map(|at| training[at]).collect())
        .collect()
}
