//! Figures of what the arms scored.

use indexmap::IndexSet;

use super::axis::Axis;
use super::chart::{Chart, Mark, STYLES, Style, Vertical};
use super::figure::Figure;
use super::selection::{Selection, Shown};
use crate::analysis::compare::{Comparison, Contrast, Decision, EnsembleSummary};
use crate::analysis::questions::References;
use crate::analysis::render::table::{Table, cells, precise_percent};
use crate::analysis::stats::accuracy_interval;
use crate::base::names::joined_names;

/// A figure's points are all in its CSV, and in the report's table, however many it draws.
const MOST_ROWS: usize = 2 * STYLES;

/// An estimate with its interval, as shares.
struct IntervalRow {
    style: Style,
    name: String,
    value: f64,
    interval: [f64; 2],
}

/// In percent.
fn interval_chart(x_title: &str, rows: Vec<IntervalRow>, shows_zero: bool) -> Chart {
    let ends = rows.iter().flat_map(|row| row.interval).chain(shows_zero.then_some(0.0));
    let x = Axis::around(x_title, ends.map(|end| 100.0 * end));
    let mut marks = Vec::new();
    for (index, row) in rows.iter().enumerate() {
        let y = index as f64;
        if shows_zero {
            // One for each row, since a single line would cross their names.
            marks.push((Style::plain(0, 0, 0), Mark::Bar([(0.0, y - 0.2), (0.0, y + 0.27)])));
        }
        marks.push((row.style, Mark::Bar(row.interval.map(|end| (100.0 * end, y)))));
        marks.push((row.style, Mark::Dot((100.0 * row.value, y))));
    }
    Chart { x, y: Vertical::Rows(rows.into_iter().map(|row| row.name).collect()), marks, legend: Vec::new() }
}

pub(super) fn differences(comparisons: &[Comparison]) -> Option<Figure> {
    let first = comparisons.first()?;
    let mut rows: Vec<_> = comparisons.iter().collect();
    let mut note = format!(
        "Bars are {}. Blue is clearly better and orange clearly worse; grey is not clear after Holm's correction, or is only a lead.",
        intervals_over(rows.iter().map(|row| row.arm_accuracy.seeds.max(row.baseline_accuracy.seeds)))
    );
    if rows.len() > MOST_ROWS {
        rows.retain(|row| row.headline);
        rows.truncate(MOST_ROWS);
        note += &format!(" Of {} comparisons, the first {} with a verdict are shown.", comparisons.len(), rows.len());
    }
    let is_one_set = comparisons.iter().all(|row| row.sets == first.sets);
    let drawn = |row: &Comparison| {
        let style = match row.contrast.outcome {
            Decision::Better => Style::nth(0),
            Decision::Worse => Style::nth(1),
            _ => Style::GREY,
        };
        let on = if is_one_set { String::new() } else { format!(", on {}", joined_names(&row.sets)) };
        let name = format!("{} − {}{on}", row.arm_label, row.baseline_label);
        IntervalRow { style, name, value: row.contrast.difference, interval: row.contrast.interval }
    };
    let point = |row: &Comparison| {
        let Contrast { difference, interval: [low, high], p, .. } = row.contrast;
        let [difference, low, high] = [difference, low, high].map(precise_percent);
        cells![
            row.arm_label,
            row.baseline_label,
            row.sets.join(" + "),
            row.split,
            row.contrast.outcome_in_words(),
            difference,
            low,
            high,
            p
        ]
    };
    let on =
        if is_one_set { format!("{} {}", joined_names(&first.sets), first.split) } else { first.split.to_string() };
    Some(Figure {
        name: format!("differences-{}", first.split),
        title: format!("Differences in accuracy on {on}"),
        note: format!("{note} The black tick is zero."),
        chart: interval_chart("Difference (points)", rows.into_iter().map(drawn).collect(), true),
        points: Table::new(
            &["arm", "baseline", "set", "split", "verdict"],
            &["difference", "low", "high", "p"],
            comparisons.iter().map(point).collect(),
        ),
    })
}

pub(super) fn accuracies(selection: &Selection, sets: &[String]) -> Option<Figure> {
    let split = selection.split;
    let mut rows = Vec::new();
    let mut identities = IndexSet::new();
    let mut references = References::default();
    for (index, Shown { arm, answers, .. }) in selection.arms.iter().enumerate() {
        let pooled = arm.labelled(&answers.files, &selection.texts).on(sets);
        if !pooled.passages.is_empty() {
            let tally = pooled.tally(&answers.files);
            let interval = accuracy_interval(&tally, &pooled.sizes());
            let accuracy = pooled.spread(&tally)?.mean;
            if identities.insert(pooled.identity()) {
                references = References::new(&pooled);
            }
            rows.push((Style::nth(index), arm.label.clone(), pooled.sets, accuracy, Some(interval)));
        }
    }
    let first_sets = rows.first()?.2.clone();
    let is_one_pool = rows.iter().all(|row| row.2 == first_sets);
    let bars = intervals_over(selection.arms.iter().map(|shown| shown.answers.files.len()));
    let note = if identities.len() == 1 {
        rows.extend(
            references.0.iter().map(|(&name, &share)| (Style::GREY, name.to_owned(), first_sets.clone(), share, None)),
        );
        format!(
            "Bars are {bars}. Arms answer the same questions, so two bars can overlap where the difference is clear."
        )
    } else {
        format!("Bars are {bars}. The arms answer different questions.")
    };

    let mut drawn = Vec::new();
    let mut table = Vec::new();
    for (style, name, sets, accuracy, interval) in rows {
        let on = if is_one_pool { String::new() } else { format!(", on {}", joined_names(&sets)) };
        drawn.push(IntervalRow {
            style,
            name: format!("{name}{on}"),
            value: accuracy,
            interval: interval.unwrap_or([accuracy; 2]),
        });
        let [low, high] = interval.map(|ends| ends.map(precise_percent)).unwrap_or_default();
        table.push(vec![name, sets.join(" + "), split.to_string(), precise_percent(accuracy), low, high]);
    }
    let on = if is_one_pool { format!("{} {split}", joined_names(&first_sets)) } else { split.to_string() };
    Some(Figure {
        name: format!("accuracy-{split}"),
        title: format!("Accuracy on {on}"),
        note: selection.noting(&note),
        chart: interval_chart("Accuracy (%)", drawn, false),
        points: Table::new(&["arm", "set", "split"], &["accuracy", "low", "high"], table),
    })
}

fn intervals_over(mut seeds: impl Iterator<Item = usize>) -> &'static str {
    match seeds.any(|seeds| seeds > 1) {
        true => "95% intervals over passages and seeds",
        false => "95% intervals over passages, of one seed",
    }
}

pub(super) fn weights(ensemble: &EnsembleSummary, shown: &[Shown]) -> Figure {
    let mut marks = Vec::new();
    for (row, (name, &weight)) in ensemble.members.iter().zip(&ensemble.weights).enumerate().take(MOST_ROWS) {
        let top = row as f64 - 0.15;
        let bottom = row as f64 + 0.15;
        let style = shown.iter().position(|arm| arm.arm.name == *name).map_or(Style::GREY, Style::nth);
        marks.push((style, Mark::Area(vec![(0.0, top), (weight, top), (weight, bottom), (0.0, bottom)])));
    }
    let y = Vertical::Rows(ensemble.labels.iter().take(MOST_ROWS).cloned().collect());
    let mut note = "A bar is a member's weight. Test questions had no part in choosing them.".to_owned();
    if ensemble.members.len() > MOST_ROWS {
        note += &format!(" The first {MOST_ROWS} of {} members are shown.", ensemble.members.len());
    }
    let rows = ensemble.labels.iter().zip(&ensemble.weights).map(|(name, weight)| cells![name, weight]);
    Figure {
        name: "ensemble-weights".to_owned(),
        title: format!("The ensemble's weights ({}), on {} dev", ensemble.method, joined_names(&ensemble.fitted_on)),
        note,
        chart: Chart { x: Axis::between("Weight", 0.0..1.0), y, marks, legend: Vec::new() },
        points: Table::new(&["arm"], &["weight"], rows.collect()),
    }
}

pub(super) fn calibration(selection: &Selection) -> Option<Figure> {
    /// The accuracy of fewer answers than this is mostly noise.
    const FEWEST_ANSWERS: usize = 10;
    let mut marks = vec![(Style::GREY, Mark::Guide([(0.0, 0.0), (100.0, 100.0)]))];
    let mut legend = Vec::new();
    let mut rows = Vec::new();
    for (index, Shown { arm, breakdown, .. }) in selection.arms.iter().enumerate() {
        let Some(calibration) = &breakdown.calibration else { continue };
        let bins = calibration.bins.iter().filter(|bin| bin.answers >= FEWEST_ANSWERS);
        let places: Vec<_> = bins.clone().map(|bin| (100.0 * bin.confidence, 100.0 * bin.accuracy)).collect();
        marks.extend(places.iter().map(|&place| (Style::nth(index), Mark::Dot(place))));
        marks.push((Style::nth(index), Mark::Line(places)));
        legend.push((Style::nth(index), format!("{} (ECE {:.1})", arm.label, 100.0 * calibration.error)));
        rows.extend(
            bins.map(|bin| {
                cells![arm.label, precise_percent(bin.confidence), precise_percent(bin.accuracy), bin.answers]
            }),
        );
    }
    let answered = selection.arms.iter().flat_map(|shown| shown.breakdown.slices.get("set")).flatten();
    let sets: IndexSet<_> = answered.map(|group| group.name.clone()).collect();
    let [x, y] = ["Confidence (%)", "Accuracy (%)"].map(|title| Axis::between(title, 0.0..102.0));
    (!legend.is_empty()).then(|| Figure {
        name: format!("calibration-{}", selection.split),
        title: format!("Calibration on {} {}", joined_names(&Vec::from_iter(sets)), selection.split),
        note: selection.noting(&format!(
            "Ten bins over all seeds; those with under {FEWEST_ANSWERS} answers are not drawn. Below the diagonal, a model is overconfident. ECE is the mean gap, in points."
        )),
        chart: Chart { x, y: Vertical::Scale(y), marks, legend },
        points: Table::new(&["arm"], &["confidence", "accuracy", "answers"], rows),
    })
}
