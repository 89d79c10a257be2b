//! Whether an arm does clearly better than guessing, and than the shortcuts of `data stats`.

use std::collections::BTreeMap;

use super::interval::{self, ALPHA};
use super::pooling::{Item, PooledQuestions};
use crate::answers::PredictionFile;
use crate::data::{Split, option_name};
use crate::warnings::{Cause, Warnings};

pub(super) fn warn(
    arm: &str,
    files: &[PredictionFile],
    pooled: &PooledQuestions<'_>,
    split: Split,
    warnings: &mut Warnings,
) {
    let tally = pooled.tally(files);
    let sizes = pooled.sizes();
    let is_unbeaten = |right: &Vec<f64>| {
        let estimate = interval::estimate(&vec![right.clone()], &tally, &sizes);
        estimate.p >= ALPHA || estimate.difference < 0.0
    };
    let accuracy = tally.iter().map(|right| pooled.accuracy(right)).sum::<f64>() / tally.len() as f64;
    let own = format!("{arm} has {:.1}% on {}", 100.0 * accuracy, pooled.title(split));
    let case = |name: &str, right: &[f64]| format!("{own}, and {name} {:.1}%", 100.0 * pooled.accuracy(right));

    if let Some(right) = sums(pooled, |item| (item.options > 0).then(|| 1.0 / item.options as f64)).filter(is_unbeaten)
    {
        return warnings.add(Cause::AT_CHANCE, case("guessing", &right));
    }
    let mut counts = BTreeMap::<usize, usize>::new();
    pooled.items().for_each(|item| *counts.entry(item.label).or_default() += 1);
    let commonest = counts.into_iter().max_by_key(|&(_, count)| count).map_or(0, |(label, _)| label);
    let shortcuts = [
        (
            format!("always taking {}", option_name(commonest)),
            sums(pooled, |item| Some(f64::from(item.label == commonest))),
        ),
        ("the longest option".to_owned(), sums(pooled, |item| Some(item.text?.shortcuts()[1]))),
        ("word overlap".to_owned(), sums(pooled, |item| Some(item.text?.shortcuts()[2]))),
    ];
    let unbeaten = shortcuts.into_iter().filter_map(|(name, right)| Some((name, right.filter(is_unbeaten)?)));
    if let Some((name, right)) = unbeaten.max_by(|a, b| pooled.accuracy(&a.1).total_cmp(&pooled.accuracy(&b.1))) {
        warnings.add(Cause::AT_SHORTCUT, case(&name, &right));
    }
}

/// None unless every question has a score.
fn sums(pooled: &PooledQuestions<'_>, score: impl Fn(&Item<'_>) -> Option<f64>) -> Option<Vec<f64>> {
    pooled.passages.iter().map(|items| items.iter().map(&score).sum()).collect()
}
