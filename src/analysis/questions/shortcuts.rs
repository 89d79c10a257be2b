//! Guessing and the shortcuts of `data stats`: what they score, and whether an arm does clearly better.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::Serialize;

use super::pooling::{Item, PooledQuestions};
use crate::analysis::stats::{ALPHA, estimate_difference};
use crate::base::warnings::{Cause, Warnings};
use crate::data::answers::PredictionFile;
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

pub(crate) fn warn_of_shortcuts(
    arm: &str,
    files: &[PredictionFile],
    pooled: &PooledQuestions<'_>,
    split: Split,
    warnings: &mut Warnings,
) {
    let tally = pooled.tally(files);
    let sizes = pooled.sizes();
    let accuracy = pooled.spread(&tally).map_or(f64::NAN, |spread| spread.mean);
    let own = format!(
        "{arm} has {:.1}% on {}",
        100.0 * accuracy,
        pooled.title(split)
    );
    let case = |name: &str, right: &[f64]| {
        format!("{own}, and {name} {:.1}%", 100.0 * pooled.accuracy(right))
    };

    let mut unbeaten = scores(pooled);
    unbeaten.retain(|_, right| {
        let estimate = estimate_difference(&vec![right.clone()], &tally, &sizes);
        estimate.p >= ALPHA || estimate.difference < 0.0
    });
    if let Some(right) = unbeaten.get(CHANCE) {
        return warnings.add(Cause::AT_CHANCE, case("guessing", right));
    }
    if let Some((&name, right)) = unbeaten
        .iter()
        .max_by(|a, b| pooled.accuracy(a.1).total_cmp(&pooled.accuracy(b.1)))
    {
        let name = match name {
            COMMONEST => format!("always taking {}", option_name(commonest_label(pooled))),
            LONGEST => format!("the {LONGEST}"),
            _ => name.to_owned(),
        };
        warnings.add(Cause::AT_SHORTCUT, case(&name, right));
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
        (LONGEST, sums(&|item| Some(item.text?.shortcuts()[1]))),
        (OVERLAP, sums(&|item| Some(item.text?.shortcuts()[2]))),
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
