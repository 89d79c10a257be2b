//! Figures of what the arms scored.

use indexmap::IndexSet;

use super::chart::{Axis, Chart, GREY, Mark, colour};
use super::{Figure, Shown};
use crate::analysis::comparison::{Comparison, Outcome};
use crate::analysis::pooling::Questions;
use crate::analysis::texts::Texts;
use crate::analysis::{Arm, EnsembleSummary, interval};
use crate::names::joined_names;

/// More rows than this make no figure; the table has them all.
const MOST_ROWS: usize = 24;

pub(super) fn differences(comparisons: &[Comparison]) -> Option<Figure> {
    let (rows, first) = (&comparisons[..comparisons.len().min(MOST_ROWS)], comparisons.first()?);
    let name = |row: &Comparison| match rows.iter().all(|other| other.set == row.set) {
        true => format!("{} − {}", row.arm, row.baseline),
        false => format!("{} − {}, {}", row.arm, row.baseline, row.set),
    };
    let y = Axis::named("", rows.iter().map(name)).downwards();
    let mut marks = vec![(GREY, Mark::Dashes(vec![(0.0, y.range.start), (0.0, y.range.end)]))];
    for (index, row) in rows.iter().enumerate() {
        let tint = match row.contrast.outcome {
            Outcome::Better => colour(0),
            Outcome::Worse => colour(1),
            Outcome::Unclear | Outcome::Tie => GREY,
        };
        marks.extend(dot_with_interval(index, row.contrast.difference, row.contrast.interval).map(|mark| (tint, mark)));
    }
    let ends = rows.iter().flat_map(|row| row.contrast.interval).chain([0.0]).map(|end| 100.0 * end);
    let sets = if rows.iter().all(|row| row.set == first.set) { joined_names(&first.sets) } else { String::new() };
    let x = Axis::around(&format!("Difference in {} accuracy (points)", first.split), ends);
    let on = if sets.is_empty() { sets } else { format!(" on {sets}") };
    let more =
        if rows.len() < comparisons.len() { format!(" The first {MOST_ROWS} are shown.") } else { String::new() };
    let caption = format!(
        "Differences{on} with 95% intervals over passages and seeds. Grey ones are not clear after Holm's correction.{more}"
    );
    Some(Figure::new("differences", caption, &Chart { x, y, marks, legend: Vec::new() }))
}

pub(super) fn accuracies(shown: &[Shown<'_>], texts: &Texts, sets: &[String]) -> Option<Figure> {
    let (mut marks, mut names, mut ends) = (Vec::new(), Vec::new(), Vec::new());
    let mut set_names = IndexSet::new();
    for (index, Shown { arm, answers, .. }) in shown.iter().enumerate() {
        let pooled = Questions::of(&answers.files, &[arm], texts).on(sets);
        if !pooled.passages.is_empty() {
            let tally = pooled.tally(&answers.files);
            let interval = interval::of_accuracy(&tally, &pooled.sizes());
            let accuracy = tally.iter().map(|right| pooled.accuracy(right)).sum::<f64>() / tally.len() as f64;
            marks.extend(dot_with_interval(names.len(), accuracy, interval).map(|mark| (colour(index), mark)));
            ends.extend(interval.map(|end| 100.0 * end));
            names.push(arm.name.clone());
            set_names.extend(pooled.sets);
        }
    }
    let split = shown.first().filter(|_| !names.is_empty())?.breakdown.split;
    let chart = Chart {
        x: Axis::around(&format!("Accuracy on {split} (%)"), ends),
        y: Axis::named("", names).downwards(),
        marks,
        legend: Vec::new(),
    };
    let caption = format!(
        "Mean accuracy on {}, with 95% intervals over passages and seeds. Arms answer the same questions, so two intervals can overlap where the difference is clear.",
        joined_names(&Vec::from_iter(set_names))
    );
    Some(Figure::new("accuracy", caption, &chart))
}

pub(super) fn named_dev_sets<'a>(arms: impl IntoIterator<Item = &'a Arm>, sets: &[String]) -> String {
    let names: IndexSet<_> = arms.into_iter().flat_map(|arm| arm.dev_sets(sets)).collect();
    joined_names(&Vec::from_iter(names))
}

fn dot_with_interval(row: usize, share: f64, interval: [f64; 2]) -> [Mark; 2] {
    [Mark::Line(interval.map(|end| (100.0 * end, row as f64)).into()), Mark::Dot((100.0 * share, row as f64))]
}

pub(super) fn weights(ensemble: &EnsembleSummary, shown: &[Shown<'_>]) -> Figure {
    let bar = |(row, (name, &weight)): (usize, (&String, &f64))| {
        let (top, bottom) = (row as f64 - 0.3, row as f64 + 0.3);
        let tint = shown.iter().position(|arm| arm.arm.name == *name).map_or(GREY, colour);
        (tint, Mark::Area(vec![(0.0, top), (weight, top), (weight, bottom), (0.0, bottom)]))
    };
    let marks = ensemble.members.iter().zip(&ensemble.weights).enumerate().take(MOST_ROWS).map(bar).collect();
    let y = Axis::named("", ensemble.members.iter().take(MOST_ROWS).cloned()).downwards();
    let caption = format!("The ensemble's weights ({}). Test questions had no part in choosing them.", ensemble.method);
    Figure::new(
        "ensemble-weights",
        caption,
        &Chart { x: Axis::between("Weight", 0.0..1.0), y, marks, legend: Vec::new() },
    )
}

pub(super) fn calibration(shown: &[Shown<'_>]) -> Option<Figure> {
    /// The accuracy of fewer answers than this is mostly noise.
    const FEWEST_ANSWERS: usize = 10;
    let (mut marks, mut legend) = (vec![(GREY, Mark::Dashes(vec![(0.0, 0.0), (100.0, 100.0)]))], Vec::new());
    for (index, arm) in shown.iter().enumerate() {
        let Some(calibration) = &arm.breakdown.calibration else { continue };
        let bins = calibration.bins.iter().filter(|bin| bin.answers >= FEWEST_ANSWERS);
        let places: Vec<_> = bins.map(|bin| (100.0 * bin.confidence, 100.0 * bin.accuracy)).collect();
        marks.extend(places.iter().map(|&place| (colour(index), Mark::Dot(place))));
        marks.push((colour(index), Mark::Line(places)));
        legend.push((colour(index), format!("{} (ECE {:.1})", arm.arm.name, 100.0 * calibration.error)));
    }
    let [x, y] = ["Confidence (%)", "Accuracy (%)"].map(|title| Axis::between(title, 0.0..102.0));
    let caption = format!(
        "Calibration, in ten bins over all seeds; bins with under {FEWEST_ANSWERS} answers are not drawn. Below the diagonal, a model is overconfident. ECE is the mean gap, in points."
    );
    (!legend.is_empty()).then(|| Figure::new("calibration", caption, &Chart { x, y, marks, legend }))
}
