//! Figures of what the arms scored.

use indexmap::IndexSet;

use super::axis::Axis;
use super::chart::{Chart, Mark, STYLES, Style, YAxis};
use super::figure::Figure;
use super::selection::{Selection, ShownArm};
use crate::analysis::compare::{Comparison, Contrast, Decision, EnsembleSummary};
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
    pub sets: Vec<String>,
    pub value: f64,
    pub interval: Option<[f64; 2]>,
}

impl IntervalRow {
    /// In percent.
    fn ends(&self) -> [f64; 2] {
        self.interval
            .unwrap_or([self.value; 2])
            .map(|end| 100.0 * end)
    }
}

/// Without `shared_sets`, each row names its own.
pub(super) fn interval_chart(
    x_title: &str,
    rows: &[IntervalRow],
    shared_sets: Option<&[String]>,
    shows_zero: bool,
) -> Chart {
    let mut marks = Vec::new();
    let mut names = Vec::new();
    for (index, row) in rows.iter().enumerate() {
        let y = index as f64;
        if shows_zero {
            // One for each row, since a single line would cross their names.
            marks.push((
                Style::plain(0, 0, 0),
                Mark::Bar([(0.0, y - 0.2), (0.0, y + 0.27)]),
            ));
        }
        marks.push((row.style, Mark::Bar(row.ends().map(|end| (end, y)))));
        marks.push((row.style, Mark::Dot((100.0 * row.value, y))));
        names.push(match shared_sets {
            Some(_) => row.name.clone(),
            None => format!("{}, on {}", row.name, joined_names(&row.sets)),
        });
    }
    let x = Axis::around(
        x_title,
        rows.iter()
            .flat_map(IntervalRow::ends)
            .chain(shows_zero.then_some(0.0)),
    );
    Chart {
        x,
        y: YAxis::Rows(names),
        marks,
        legend: Vec::new(),
    }
}

/// The sets, if all rows are on the same ones.
fn shared_sets<'a>(mut rows: impl Iterator<Item = &'a [String]>) -> Option<&'a [String]> {
    rows.next().filter(|&first| rows.all(|sets| sets == first))
}

fn subject(shared_sets: Option<&[String]>, split: Split) -> String {
    shared_sets.map_or(split.to_string(), |sets| {
        format!("{} {split}", joined_names(sets))
    })
}

pub(super) fn differences(comparisons: &[Comparison]) -> Option<Figure> {
    let first = comparisons.first()?;
    let mut rows: Vec<_> = comparisons.iter().collect();
    let mut note = format!(
        "Bars are {}. Blue is clearly better and orange clearly worse; grey is not clear after Holm's correction, or is only a lead.",
        intervals_over(
            rows.iter()
                .map(|row| row.arm_accuracy.seeds.max(row.baseline_accuracy.seeds))
        )
    );
    if rows.len() > MAX_ROWS {
        rows.retain(|row| row.headline);
        rows.truncate(MAX_ROWS);
        note += &format!(
            " Of {} comparisons, the first {} with a verdict are shown.",
            comparisons.len(),
            rows.len()
        );
    }
    let sets = shared_sets(comparisons.iter().map(|row| &row.sets[..]));
    let drawn = |row: &Comparison| {
        let style = match row.contrast.outcome {
            Decision::Better => Style::nth(0),
            Decision::Worse => Style::nth(1),
            _ => Style::GREY,
        };
        let name = format!("{} − {}", row.arm_label, row.baseline_label);
        IntervalRow {
            style,
            name,
            sets: row.sets.clone(),
            value: row.contrast.difference,
            interval: Some(row.contrast.interval),
        }
    };
    let rows: Vec<_> = rows.into_iter().map(drawn).collect();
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
        note: format!("{note} The black tick is zero."),
        chart: interval_chart("Difference (points)", &rows, sets, true),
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
    for (index, ShownArm { arm, answers, .. }) in selection.arms.iter().enumerate() {
        let pooled = arm.labelled(&answers.files, &selection.texts).on(sets);
        if !pooled.passages.is_empty() {
            let tally = pooled.tally(&answers.files);
            let interval = Some(accuracy_interval(&tally, &pooled.sizes()));
            let value = pooled.spread(&tally)?.mean;
            if identities.insert(pooled.identity()) {
                references = References::new(&pooled);
            }
            rows.push(IntervalRow {
                style: Style::nth(index),
                name: arm.label.clone(),
                sets: pooled.sets,
                value,
                interval,
            });
        }
    }
    let first_sets = rows.first()?.sets.clone();
    let bars = intervals_over(selection.arms.iter().map(|shown| shown.answers.files.len()));
    let note = if identities.len() == 1 {
        for (name, value) in references.0 {
            rows.push(IntervalRow {
                style: Style::GREY,
                name: name.to_owned(),
                sets: first_sets.clone(),
                value,
                interval: None,
            });
        }
        format!(
            "Bars are {bars}. Arms answer the same questions, so two bars can overlap where the difference is clear."
        )
    } else {
        format!("Bars are {bars}. The arms answer different questions.")
    };

    let point = |row: &IntervalRow| {
        let [low, high] = row
            .interval
            .map(|ends| ends.map(precise_percent))
            .unwrap_or_default();
        cells![
            row.name,
            row.sets.join(" + "),
            split,
            precise_percent(row.value),
            low,
            high
        ]
    };
    let sets = shared_sets(rows.iter().map(|row| &row.sets[..]));
    Some(Figure {
        name: format!("accuracy-{split}"),
        title: format!("Accuracy on {}", subject(sets, split)),
        note: selection.full_note(&note),
        chart: interval_chart("Accuracy (%)", &rows, sets, false),
        points: Table::new(
            &["arm", "set", "split"],
            &["accuracy", "low", "high"],
            rows.iter().map(point).collect(),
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
        let top = row as f64 - 0.15;
        let bottom = row as f64 + 0.15;
        let style = shown
            .iter()
            .position(|arm| arm.arm.name == *name)
            .map_or(Style::GREY, Style::nth);
        marks.push((
            style,
            Mark::Area(vec![
                (0.0, top),
                (weight, top),
                (weight, bottom),
                (0.0, bottom),
            ]),
        ));
    }
    let y = YAxis::Rows(ensemble.labels.iter().take(MAX_ROWS).cloned().collect());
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
        chart: Chart {
            x: Axis::between("Weight", 0.0..1.0),
            y,
            marks,
            legend: Vec::new(),
        },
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
    let [x, y] = ["Confidence (%)", "Accuracy (%)"].map(|title| Axis::between(title, 0.0..102.0));
    (!legend.is_empty()).then(|| Figure {
        name: format!("calibration-{}", selection.split),
        title: format!("Calibration on {} {}", joined_names(&Vec::from_iter(sets)), selection.split),
        note: selection.full_note(&format!(
            "Ten bins over all seeds; those with under {MIN_ANSWERS} answers are not drawn. Below the diagonal, a model is overconfident. ECE is the mean gap, in points."
        )),
        chart: Chart { x, y: YAxis::Scale(y), marks, legend },
        points: Table::new(&["arm"], &["confidence", "accuracy", "answers"], rows),
    })
}
