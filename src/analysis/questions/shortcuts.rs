//! Guessing and the shortcuts of `data stats`: what they score, and whether an arm does clearly better.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::Serialize;

use super::pooling::{Item, PooledQuestions};
use crate::analysis::stats::{ALPHA, Profile, Tally};
use crate::base::warnings::{Cause, Warnings};
use crate::data::{Split, favoured_position, option_name};

const CHANCE: &str = "chance";
const COMMONEST: &str = "commonest answer";
const LONGEST: &str = "longest option";
const OVERLAP: &str = "word overlap";

/// By name, the accuracy of each that can be known. Another tool's file may have no text.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub(crate) struct References(pub IndexMap<&'static str, f64>);

impl References {
    pub fn new(pooled: &PooledQuestions<'_>) -> Self {
        Self(
            scores(pooled)
                .into_iter()
                .map(|(name, right)| (name, pooled.accuracy(&right)))
                .collect(),
        )
    }
}

/// Each arm is a name and its right answers.
pub(crate) fn warn_of_shortcuts<'a>(
    arms: impl IntoIterator<Item = (&'a str, &'a Tally)>,
    pooled: &PooledQuestions<'_>,
    split: Split,
    warnings: &mut Warnings,
) {
    let sizes = pooled.sizes();
    let tallies: Vec<_> = scores(pooled)
        .into_iter()
        .map(|(name, right)| (name, vec![right]))
        .collect();
    let shortcuts: Vec<_> = tallies
        .iter()
        .map(|(name, tally)| (*name, Profile::new(tally, &sizes)))
        .collect();
    for (arm, tally) in arms {
        let own = Profile::new(tally, &sizes);
        let unbeaten = shortcuts.iter().filter(|(_, shortcut)| {
            let test = own.minus(shortcut);
            test.p() >= ALPHA || test.difference < 0.0
        });
        let gravity = |(name, shortcut): &(&str, Profile<'_>)| match *name {
            CHANCE => f64::INFINITY,
            _ => shortcut.accuracy.mean,
        };
        let Some((name, shortcut)) = unbeaten.max_by(|a, b| gravity(a).total_cmp(&gravity(b)))
        else {
            continue;
        };
        let (cause, name) = match *name {
            CHANCE => (Cause::AT_CHANCE, "guessing".to_owned()),
            COMMONEST => (
                Cause::AT_SHORTCUT,
                format!("always taking {}", option_name(commonest_label(pooled))),
            ),
            LONGEST => (Cause::AT_SHORTCUT, format!("the {LONGEST}")),
            _ => (Cause::AT_SHORTCUT, (*name).to_owned()),
        };
        let [own, theirs] = [&own, shortcut].map(|profile| 100.0 * profile.accuracy.mean);
        let title = pooled.title(split);
        warnings.add(
            cause,
            format!("{arm} has {own:.1}% on {title}, and {name} {theirs:.1}%"),
        );
    }
}

/// The right answers of each, by passage. One is left out unless it has a score for every question.
fn scores(pooled: &PooledQuestions<'_>) -> IndexMap<&'static str, Vec<f64>> {
    let sums = |score: &dyn Fn(&Item<'_>) -> Option<f64>| -> Option<Vec<f64>> {
        pooled
            .passages
            .iter()
            .map(|items| items.iter().map(score).sum())
            .collect()
    };
    let commonest = commonest_label(pooled);
    // Tripos shuffles such a set for any model that could see position.
    let is_position_hidden = favoured_position(
        pooled
            .items()
            .filter_map(|item| Some(item.text?.example.question())),
    )
    .is_some();
    let all = [
        (
            CHANCE,
            sums(&|item| (item.options > 0).then(|| 1.0 / item.options as f64)),
        ),
        (
            COMMONEST,
            sums(&|item| (!is_position_hidden).then(|| f64::from(item.label == commonest))),
        ),
        (
            LONGEST,
            sums(&|item| Some(item.text?.shortcuts(item.label)[1])),
        ),
        (
            OVERLAP,
            sums(&|item| Some(item.text?.shortcuts(item.label)[2])),
        ),
    ];
    all.into_iter()
        .filter_map(|(name, right)| Some((name, right.filter(|right| !right.is_empty())?)))
        .collect()
}

fn commonest_label(pooled: &PooledQuestions<'_>) -> usize {
    let mut counts = BTreeMap::<usize, usize>::new();
    pooled
        .items()
        .for_each(|item| *counts.entry(item.label).or_default() += 1);
    counts
        .into_iter()
        .max_by_key(|&(_, count)| count)
        .map_or(0, |(label, _)| label)
}
