//! Figures that describe sets of passages.

mod shortcuts;
mod tally;

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use rayon::prelude::*;
use serde::Serialize;
pub(crate) use shortcuts::scores as shortcut_scores;
use tally::Tally;
pub(crate) use tally::{Counts, Extent, LengthLimits, TokenCounter};

use super::leakage::{Leak, Leakage};
use super::{Passage, Split};
use crate::Result;

#[derive(Serialize)]
pub(crate) struct Stats {
    #[serde(flatten)]
    pub all: BySplit,
    pub sets: IndexMap<String, BySplit>,
    /// For each set and each other, the share of the first's vocabulary that the other lacks.
    pub non_repetition: IndexMap<String, IndexMap<String, f64>>,
    /// Whether a tokenizer measured the cuts. Without one they are the least that any would cut.
    pub tokenized: bool,
    pub leaks: Vec<Leak>,
}

#[derive(Serialize)]
pub(crate) struct BySplit {
    #[serde(flatten)]
    pub total: Counts,
    pub splits: BTreeMap<Split, Counts>,
}

type Sets<'a> = IndexMap<String, Vec<&'a Passage>>;
type Tallies = BTreeMap<Option<Split>, Tally>;

impl Stats {
    pub fn compute(sets: &Sets<'_>, limits: &LengthLimits<'_>) -> Result<Self> {
        let mut tallies = IndexMap::<_, Tallies>::new();
        for (name, passages) in sets {
            for split in passages
                .iter()
                .map(|passage| passage.split)
                .collect::<BTreeSet<_>>()
            {
                let parts = within(passages, split)
                    .into_par_iter()
                    .try_fold(Tally::default, |tally, passage| tally.with(passage, limits));
                let tally = parts.try_reduce(Tally::default, |a, b| Ok(a.merged(&b)))?;
                tallies
                    .entry(name.clone())
                    .or_default()
                    .insert(split, tally);
            }
        }
        let totals: IndexMap<_, _> = tallies
            .iter()
            .map(|(name, tallies)| (name, total(tallies.values())))
            .collect();
        let rates = |(name, own): (&&String, &Tally)| {
            let others = totals.iter().filter(|(other, _)| *other != name);
            (
                name.to_string(),
                others
                    .map(|(other, tally)| (other.to_string(), own.non_repetition_rate(tally)))
                    .collect(),
            )
        };
        Ok(Self {
            all: BySplit::new(tallies.values(), limits),
            sets: tallies
                .iter()
                .map(|(name, tallies)| (name.clone(), BySplit::new([tallies], limits)))
                .collect(),
            non_repetition: totals.iter().map(rates).collect(),
            tokenized: limits.tokenizer.is_some(),
            leaks: leaks(sets),
        })
    }
}

impl BySplit {
    fn new<'a>(
        sets: impl IntoIterator<Item = &'a Tallies> + Clone,
        limits: &LengthLimits<'_>,
    ) -> Self {
        let of_split = |split| {
            let tallies: Vec<_> = sets
                .clone()
                .into_iter()
                .filter_map(|tallies| tallies.get(&Some(split)))
                .collect();
            (!tallies.is_empty()).then(|| (split, total(tallies).counts(limits)))
        };
        Self {
            total: total(sets.clone().into_iter().flat_map(BTreeMap::values)).counts(limits),
            splits: Split::ALL.into_iter().filter_map(of_split).collect(),
        }
    }
}

fn total<'a>(tallies: impl IntoIterator<Item = &'a Tally>) -> Tally {
    tallies.into_iter().fold(Tally::default(), Tally::merged)
}

fn within<'a>(passages: &[&'a Passage], split: Option<Split>) -> Vec<&'a Passage> {
    passages
        .iter()
        .copied()
        .filter(|passage| passage.split == split)
        .collect()
}

/// A set without splits is searched for as a test split, since any of it may become one.
fn leaks<'a>(sets: &'a Sets<'a>) -> Vec<Leak> {
    let splits = |passages: &[&'a Passage]| {
        let test = [Some(Split::Test), None]
            .map(|split| within(passages, split))
            .concat();
        [
            within(passages, Some(Split::Train)),
            within(passages, Some(Split::Dev)),
            test,
        ]
    };
    Leakage::find(
        sets.iter()
            .map(|(name, passages)| (name.as_str(), splits(passages))),
    )
    .leaks
}
