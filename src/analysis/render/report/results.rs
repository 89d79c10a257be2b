//! Figures of what the arms scored.

use indexmap::IndexSet;

use super::axis::Axis;
use super::chart::{Chart, Mark, YAxis, rectangle};
use super::figure::Figure;
use super::selection::{Selection, ShownArm};
use super::style::{INK, STYLES, Style};
use crate::analysis::compare::{ArmResults, Comparison, Contrast, Decision, EnsembleSummary};
use crate::analysis::questions::References;
use crate::analysis::render::table::{Table, cells, precise_percent};
use crate::analysis::stats::accuracy_interval;
use crate::base::names::joined_names;
use crate::data::Split;

/// A figure's points are all in its CSV, and in the report's table, however many it draws.
pub(super) const MAX_ROWS: usize = 2 * STYLES;

/// An accuracy or a difference, as a share.
pub(super) struct IntervalRow {
    pub style: Style,
    pub name: String,
    pub value: f64,
    pub interval: Option<[f64; 2]>,
}

impl IntervalRow {
    /// In percent. It has none without an interval.
    fn ends(&self) -> impl Iterator<Item = f64> {
        self.interval.into_iter().flatten().map(|end| 100.0 * end)
    }
}

/// In print, nothing else tells a figure of dev from one of test.
pub(super) fn accuracy_title(split: Split) -> String {
    format!("Accuracy on {split} (%)")
}

/// A row without an interval is a reference. It is on the axis only if the others keep half of it.
pub(super) fn accuracy_axis(rows: &[IntervalRow], split: Split) -> Axis {
    let ends = || rows.iter().flat_map(IntervalRow::ends);
    let close = Axis::percent("", ends());
    let values = rows.iter().map(|row| 100.0 * row.value);
    let near = values.filter(|&value| (-0.4..=1.4).contains(&close.share(value)));
    Axis::percent(&accuracy_title(split), ends().chain(near))
}

pub(super) fn interval_chart(x: Axis, rows: &[IntervalRow]) -> Chart {
    let mut marks = Vec::new();
    for (index, row) in rows.iter().enumerate() {
        let y = index as f64;
        let centre = (100.0 * row.value, y);
        let bar = row
            .interval
            .map(|ends| Mark::Bar(ends.map(|end| (100.0 * end, y))));
        let dot = match (x.range.start..=x.range.end).contains(&centre.0) {
            true => Mark::Dot(centre),
            false => Mark::Beyond(centre),
        };
        marks.extend(bar.into_iter().chain([dot]).map(|mark| (row.style, mark)));
    }
    Chart::new(
        x,
        YAxis::rows(rows.iter().map(|row| row.name.clone())),
        marks,
    )
}

/// The value, if all rows have the same.
fn shared<T: PartialEq>(mut values: impl Iterator<Item = T>) -> Option<T> {
    values
        .next()
        .filter(|first| values.all(|value| value == *first))
}

fn subject(shared_sets: Option<&Vec<String>>, split: Split) -> String {
    shared_sets.map_or(split.to_string(), |sets| {
        format!("{} {split}", joined_names(sets))
    })
}

/// A row names its sets where the title can't.
fn row_name(name: &str, sets: &[String], shared_sets: Option<&Vec<String>>) -> String {
    match shared_sets {
        Some(_) => name.to_owned(),
        None => format!("{name}, on {}", joined_names(sets)),
    }
}

pub(super) fn differences(comparisons: &[Comparison]) -> Option<Figure> {
    let first = comparisons.first()?;
    let mut rows: Vec<_> = comparisons.iter().collect();
    let mut note = format!(
        "Bars are {}. A difference is clear only if it holds after Holm's correction.",
        intervals_over(
            rows.iter()
                .map(|row| row.arm_accuracy.seeds.max(row.baseline_accuracy.seeds))
        )
    );
    let is_lead =
        |row: &&Comparison| matches!(row.contrast.outcome, Decision::Ahead | Decision::Behind);
    if rows.iter().any(is_lead) {
        note +=
            " A lead may come from a single or failed seed, or from a choice on the same results.";
    }
    if rows.len() > MAX_ROWS {
        rows.retain(|row| row.headline);
        rows.truncate(MAX_ROWS);
        note += &format!(
            " Of {} comparisons, the first {} with a verdict are shown.",
            comparisons.len(),
            rows.len()
        );
    }
    let sets = shared(comparisons.iter().map(|row| &row.sets));
    let baseline = shared(rows.iter().map(|row| &row.baseline_label));
    let drawn = |row: &Comparison| {
        let style = match row.contrast.outcome {
            Decision::Better => Style::BETTER,
            Decision::Worse => Style::WORSE,
            Decision::Ahead | Decision::Behind => Style::LEAD,
            Decision::Unclear | Decision::Tie => Style::GREY,
        };
        let name = match baseline {
            Some(_) => row.arm_label.clone(),
            None => format!("{} − {}", row.arm_label, row.baseline_label),
        };
        IntervalRow {
            style,
            name: row_name(&name, &row.sets, sets),
            value: row.contrast.difference,
            interval: Some(row.contrast.interval),
        }
    };
    let rows: Vec<_> = rows.into_iter().map(drawn).collect();
    let x_title = match baseline {
        Some(baseline) => format!("Difference from {baseline} (points)"),
        None => "Difference (points)".to_owned(),
    };
    let ends = rows.iter().flat_map(IntervalRow::ends).chain([0.0]);
    let mut chart = interval_chart(Axis::bounded(&x_title, ends, -100.0..100.0), &rows);
    let zero = Mark::Guide([(0.0, -0.5), (0.0, rows.len() as f64 - 0.5)]);
    chart.marks.push((Style::plain(INK), zero));
    let legend = [
        (Style::BETTER, "clearly better"),
        (Style::WORSE, "clearly worse"),
        (Style::LEAD, "only a lead"),
        (Style::GREY, "not clear"),
    ];
    let point = |row: &Comparison| {
        let Contrast {
            difference,
            interval: [low, high],
            p,
            ..
        } = row.contrast;
        let [difference, low, high] = [difference, low, high].map(precise_percent);
        cells![
            row.arm_label,
            row.baseline_label,
            row.sets.join(" + "),
            row.split,
            row.contrast.outcome,
            difference,
            low,
            high,
            p
        ]
    };
    Some(Figure {
        name: format!("differences-{}", first.split),
        title: format!("Differences in accuracy on {}", subject(sets, first.split)),
        note,
        chart: chart.with_legend(legend),
        points: Table::new(
            &["arm", "baseline", "set", "split", "verdict"],
            &["difference", "low", "high", "p"],
            comparisons.iter().map(point).collect(),
        ),
    })
}

/// `chosen` are those that stand for a sweep.
pub(super) fn accuracies(
    selection: &Selection,
    sets: &[String],
    chosen: &[&ArmResults],
) -> Option<Figure> {
    let split = selection.split;
    let mut rows = Vec::new();
    let mut rings = Vec::new();
    let mut identities = IndexSet::new();
    let mut references = References::default();
    for (index, ShownArm { arm, answers, .. }) in selection.arms.iter().enumerate() {
        let pooled = arm.labelled(&answers.files, &selection.texts).on(sets);
        if !pooled.passages.is_empty() {
            let tally = pooled.tally(&answers.files);
            let value = pooled.spread(&tally)?.mean;
            if identities.insert(pooled.identity()) {
                references = References::new(&pooled);
            }
            if chosen.iter().any(|chosen| chosen.name == arm.name) {
                rings.push((Style::CHOSEN, Mark::Dot((100.0 * value, rows.len() as f64))));
            }
            let row = IntervalRow {
                style: Style::nth(index),
                name: arm.label.clone(),
                value,
                interval: Some(accuracy_interval(&tally, &pooled.sizes())),
            };
            rows.push((row, pooled.sets));
        }
    }
    let first_sets = rows.first()?.1.clone();
    let bars = intervals_over(selection.arms.iter().map(|shown| shown.answers.files.len()));
    let note = if identities.len() == 1 {
        for (name, value) in references.0 {
            let row = IntervalRow {
                style: Style::GREY,
                name: name.to_owned(),
                value,
                interval: None,
            };
            rows.push((row, first_sets.clone()));
        }
        format!(
            "Bars are {bars}. Arms answer the same questions, so two bars can overlap where the difference is clear."
        )
    } else {
        format!("Bars are {bars}. The arms answer different questions.")
    };

    let (mut rows, row_sets): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
    let sets = shared(row_sets.iter());
    let mut points = Vec::new();
    for (row, own_sets) in rows.iter_mut().zip(&row_sets) {
        let [low, high] = row
            .interval
            .map(|ends| ends.map(precise_percent))
            .unwrap_or_default();
        let accuracy = precise_percent(row.value);
        points.push(cells![
            row.name,
            own_sets.join(" + "),
            split,
            accuracy,
            low,
            high
        ]);
        row.name = row_name(&row.name, own_sets, sets);
    }
    let mut chart = interval_chart(accuracy_axis(&rows, split), &rows);
    chart.marks.extend(rings);
    Some(Figure {
        name: format!("accuracy-{split}"),
        title: format!("Accuracy on {}", subject(sets, split)),
        note: selection.full_note(&note),
        chart: chart.with_legend([(Style::CHOSEN, "chosen on dev")]),
        points: Table::new(
            &["arm", "set", "split"],
            &["accuracy", "low", "high"],
            points,
        ),
    })
}

pub(super) fn intervals_over(mut seeds: impl Iterator<Item = usize>) -> &'static str {
    match seeds.any(|seeds| seeds > 1) {
        true => "95% intervals over passages and seeds",
        false => "95% intervals over passages, of one seed",
    }
}

pub(super) fn weights(ensemble: &EnsembleSummary, shown: &[ShownArm]) -> Figure {
    let mut marks = Vec::new();
    for (row, (name, &weight)) in ensemble
        .members
        .iter()
        .zip(&ensemble.weights)
        .enumerate()
        .take(MAX_ROWS)
    {
        let style = shown
            .iter()
            .position(|arm| arm.arm.name == *name)
            .map_or(Style::GREY, Style::nth);
        let bar = rectangle((0.0, row as f64 - 0.25), (weight, row as f64 + 0.25));
        marks.push((style, Mark::Area(bar)));
    }
    let y = YAxis::rows(ensemble.labels.iter().take(MAX_ROWS).cloned());
    let mut note =
        "A bar is a member's weight. Test questions had no part in choosing them.".to_owned();
    if ensemble.members.len() > MAX_ROWS {
        note += &format!(
            " The first {MAX_ROWS} of {} members are shown.",
            ensemble.members.len()
        );
    }
    let rows = ensemble
        .labels
        .iter()
        .zip(&ensemble.weights)
        .map(|(name, weight)| cells![name, weight]);
    Figure {
        name: "ensemble-weights".to_owned(),
        title: format!(
            "The ensemble's weights ({}), on {} dev",
            ensemble.method,
            joined_names(&ensemble.fitted_on)
        ),
        note,
        chart: Chart::new(Axis::between("Weight", 0.0..1.0), y, marks),
        points: Table::new(&["arm"], &["weight"], rows.collect()),
    }
}

pub(super) fn calibration(selection: &Selection) -> Option<Figure> {
    /// The accuracy of fewer answers than this is mostly noise.
    const MIN_ANSWERS: usize = 10;
    let mut marks = vec![(Style::GREY, Mark::Guide([(0.0, 0.0), (100.0, 100.0)]))];
    let mut legend = Vec::new();
    let mut rows = Vec::new();
    for (index, ShownArm { arm, breakdown, .. }) in selection.arms.iter().enumerate() {
        let Some(calibration) = &breakdown.calibration else {
            continue;
        };
        let bins = calibration
            .bins
            .iter()
            .filter(|bin| bin.answers >= MIN_ANSWERS);
        let places: Vec<_> = bins
            .clone()
            .map(|bin| (100.0 * bin.confidence, 100.0 * bin.accuracy))
            .collect();
        marks.extend(
            places
                .iter()
                .map(|&place| (Style::nth(index), Mark::Dot(place))),
        );
        marks.push((Style::nth(index), Mark::Line(places)));
        legend.push((
            Style::nth(index),
            format!("{} (ECE {:.1})", arm.label, 100.0 * calibration.error),
        ));
        rows.extend(bins.map(|bin| {
            cells![
                arm.label,
                precise_percent(bin.confidence),
                precise_percent(bin.accuracy),
                bin.answers
            ]
        }));
    }
    let answered = selection
        .arms
        .iter()
        .flat_map(|shown| shown.breakdown.slices.get("set"))
        .flatten();
    let sets: IndexSet<_> = answered.map(|group| group.name.clone()).collect();
    let x = Axis::between("Confidence (%)", 0.0..100.0);
    let y = Axis::between(&accuracy_title(selection.split), 0.0..100.0);
    (!legend.is_empty()).then(|| Figure {
        name: format!("calibration-{}", selection.split),
        title: format!("Calibration on {} {}", joined_names(&Vec::from_iter(sets)), selection.split),
        note: selection.full_note(&format!(
            "Ten bins over all seeds; those with under {MIN_ANSWERS} answers are not drawn. Below the diagonal, a model is overconfident. ECE is the mean gap, in points."
        )),
        chart: Chart::new(x, YAxis::Scale(y), marks).with_legend(legend),
        points: Table::new(&["arm"], &["confidence", "accuracy", "answers"], rows),
    })
}
