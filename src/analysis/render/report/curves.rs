//! Figures of how training went.

use std::collections::BTreeMap;

use indexmap::{IndexMap, IndexSet};

use super::axis::Axis;
use super::chart::{Chart, Coord, Mark, Style, YAxis};
use super::figure::Figure;
use super::selection::{Selection, ShownArm};
use crate::analysis::render::table::{Table, cells, precise_percent};
use crate::analysis::stats::Spread;
use crate::base::names::joined_names;
use crate::train::outcome::Metric;

const LOSS_POINTS: usize = 60;
const MIX_POINTS: usize = 40;

/// Cuts the steps into about `count` spans, none of which crosses a stage's end. Gives the last step of each.
fn span_ends(arm: &ShownArm, count: usize) -> Vec<usize> {
    let steps = arm
        .metrics
        .iter()
        .filter(|metric| matches!(metric, Metric::Step { .. }))
        .map(Metric::step)
        .max()
        .unwrap_or(0);
    let edges: Vec<_> = [0]
        .into_iter()
        .chain(arm.stage_ends.iter().copied().filter(|&end| end < steps))
        .chain([steps])
        .collect();
    let stage_spans = |edge: &[usize]| {
        let start = edge[0];
        let length = edge[1] - edge[0];
        let spans = (length * count).div_ceil(steps.max(1)).min(length);
        (1..=spans).map(move |span| start + length * span / spans)
    };
    edges.windows(2).flat_map(stage_spans).collect()
}

fn means(values: impl Iterator<Item = (usize, f64)>) -> Vec<Coord> {
    let mut by_step = BTreeMap::<_, Vec<_>>::new();
    values.for_each(|(step, value)| by_step.entry(step).or_default().push(value));
    by_step
        .into_iter()
        .filter_map(|(step, values)| Some((step as f64, Spread::from_values(values)?.mean)))
        .collect()
}

pub(super) fn loss(selection: &Selection) -> Option<Figure> {
    let curve = |arm: &ShownArm| {
        let ends = span_ends(arm, LOSS_POINTS);
        means(arm.metrics.iter().filter_map(|metric| match *metric {
            Metric::Step { step, loss, .. } => {
                Some((*ends.get(ends.partition_point(|&end| end < step))?, loss))
            }
            _ => None,
        }))
    };
    let (chart, points) = over_steps(&selection.arms, "Training loss", "loss", curve)?;
    let sets: Vec<_> = trained_sets(&selection.arms).into_iter().cloned().collect();
    Some(Figure {
        name: "loss-train".to_owned(),
        title: format!("Loss on {} train", joined_names(&sets)),
        note: selection.full_note(&format!(
            "Means over seeds and over short spans of steps.{}",
            stages_note(&chart)
        )),
        chart,
        points,
    })
}

pub(super) fn dev(selection: &Selection, sets: &[String]) -> Option<Figure> {
    let curve = |arm: &ShownArm| {
        means(arm.metrics.iter().filter_map(|metric| match metric {
            Metric::Evaluation { step, dev, .. } => Some((*step, 100.0 * dev.on(sets)?)),
            _ => None,
        }))
    };
    let (chart, points) = over_steps(&selection.arms, "Accuracy (%)", "accuracy", curve)?;
    let sets: IndexSet<_> = selection
        .arms
        .iter()
        .flat_map(|shown| shown.arm.dev_sets(sets))
        .collect();
    Some(Figure {
        name: "accuracy-by-step-dev".to_owned(),
        title: format!(
            "Accuracy on {} dev, during training",
            joined_names(&Vec::from_iter(sets))
        ),
        note: selection.full_note(&format!("Means over seeds.{}", stages_note(&chart))),
        chart,
        points,
    })
}

fn stages_note(chart: &Chart) -> &'static str {
    let has_stages = chart
        .marks
        .iter()
        .any(|(_, mark)| matches!(mark, Mark::Guide(_)));
    if has_stages {
        " Upright dashes are the ends of stages."
    } else {
        ""
    }
}

/// `column` names the values among the points.
fn over_steps(
    shown: &[ShownArm],
    y_title: &str,
    column: &str,
    curve: impl Fn(&ShownArm) -> Vec<Coord>,
) -> Option<(Chart, Table)> {
    /// Up to this many points are drawn as dots too.
    const FEW_POINTS: usize = 15;
    let curves = shown
        .iter()
        .enumerate()
        .map(|(index, arm)| (Style::nth(index), arm, curve(arm)));
    let curves: Vec<_> = curves.filter(|(.., curve)| !curve.is_empty()).collect();
    let places = || curves.iter().flat_map(|(.., curve)| curve);
    let last_step = places().map(|place| place.0).reduce(f64::max)?.max(1.0);
    let x = Axis::between("Step", 0.0..1.02 * last_step);
    let y = Axis::around(y_title, places().map(|place| place.1));
    let mut marks = Vec::new();
    let mut legend = Vec::new();
    let mut rows = Vec::new();
    for (style, shown, curve) in curves {
        let label = &shown.arm.label;
        let ends = shown
            .stage_ends
            .iter()
            .map(|&end| end as f64)
            .filter(|&end| end <= last_step);
        marks.extend(ends.map(|end| {
            (
                style,
                Mark::Guide([(end, y.range.start), (end, y.range.end)]),
            )
        }));
        marks.extend(
            curve
                .iter()
                .filter(|_| curve.len() <= FEW_POINTS)
                .map(|&place| (style, Mark::Dot(place))),
        );
        rows.extend(
            curve
                .iter()
                .map(|(step, value)| cells![label, step, format!("{value:.4}")]),
        );
        marks.push((style, Mark::Line(curve)));
        legend.push((style, label.clone()));
    }
    Some((
        Chart {
            x,
            y: YAxis::Scale(y),
            marks,
            legend,
        },
        Table::new(&["arm"], &["step", column], rows),
    ))
}

/// In the order of the spec.
fn trained_sets(shown: &[ShownArm]) -> IndexSet<&String> {
    let trials = shown.iter().flat_map(|shown| &shown.arm.trials);
    let trained: IndexSet<_> = trials
        .flat_map(|trial| trial.outcome.work.questions_by_set.keys())
        .collect();
    shown
        .iter()
        .flat_map(|shown| shown.arm.questions.keys())
        .filter(|&set| trained.contains(set))
        .collect()
}

/// One figure for all the arms that drew alike, if more than one set was trained on.
pub(super) fn mixes(shown: &[ShownArm]) -> Vec<Figure> {
    let sets = trained_sets(shown);
    // From light to dark, so that sets are not taken for arms.
    let tint = |set: usize| {
        let between = |light: f64, dark: f64| {
            (light + (dark - light) * set as f64 / (sets.len() - 1) as f64) as u8
        };
        Style::plain(
            between(205.0, 40.0),
            between(215.0, 55.0),
            between(228.0, 90.0),
        )
    };
    let mix = |arm: &ShownArm| {
        let ends = span_ends(arm, MIX_POINTS);
        let mut counts = vec![vec![0.0; sets.len()]; ends.len()];
        for metric in &arm.metrics {
            let Metric::Step {
                step, sets: drawn, ..
            } = metric
            else {
                continue;
            };
            let span = ends.partition_point(|end| end < step);
            for (set, &count) in drawn {
                if let Some(set) = sets.get_index_of(set) {
                    counts[span][set] += count as f64;
                }
            }
        }
        let last_step = *ends.last()? as f64;
        // The tallest first, so that each lower band covers part of it.
        let band = |set: usize| {
            let top = |(span, counts): (usize, &Vec<f64>)| {
                let share = 100.0 * counts[..=set].iter().sum::<f64>()
                    / counts.iter().sum::<f64>().max(1.0);
                [
                    (
                        span.checked_sub(1).map_or(0, |before| ends[before]) as f64,
                        share,
                    ),
                    (ends[span] as f64, share),
                ]
            };
            (
                tint(set),
                Mark::Area(
                    counts
                        .iter()
                        .enumerate()
                        .flat_map(top)
                        .chain([(last_step, 0.0), (0.0, 0.0)])
                        .collect(),
                ),
            )
        };
        let stage_ends = arm
            .stage_ends
            .iter()
            .map(|&end| end as f64)
            .filter(|&end| end < last_step);
        let stage_ends =
            stage_ends.map(|end| (Style::GREY, Mark::Guide([(end, 0.0), (end, 100.0)])));
        let chart = Chart {
            x: Axis::between("Step", 0.0..last_step),
            y: YAxis::Scale(Axis::between("Share of questions (%)", 0.0..100.0)),
            marks: (0..sets.len()).rev().map(band).chain(stage_ends).collect(),
            legend: sets
                .iter()
                .enumerate()
                .map(|(index, &set)| (tint(index), set.clone()))
                .collect(),
        };
        let mut rows = Vec::new();
        for (end, counts) in ends.iter().zip(&counts) {
            let share = |count: f64| precise_percent(count / counts.iter().sum::<f64>().max(1.0));
            rows.extend(
                sets.iter()
                    .zip(counts)
                    .map(|(&set, &count)| cells![set, end, share(count)]),
            );
        }
        Some((chart, rows))
    };
    let mut mixes = IndexMap::new();
    for arm in shown.iter().filter(|_| sets.len() > 1) {
        if let Some((chart, rows)) = mix(arm) {
            mixes
                .entry(rows)
                .or_insert((chart, Vec::new()))
                .1
                .push(arm.arm.label.as_str());
        }
    }
    let mut figures = Vec::new();
    for (rows, (chart, arms)) in mixes {
        let others = match arms[1..] {
            [] => String::new(),
            [other] => format!(" {other} drew alike."),
            _ => format!(" {} other arms drew alike.", arms.len() - 1),
        };
        figures.push(Figure {
            name: format!("mix-{}-train", arms[0]),
            title: format!("The training sets that {} drew from", arms[0]),
            note: format!(
                "Shares over all seeds and over short spans of steps.{}{others}",
                stages_note(&chart)
            ),
            chart,
            points: Table::new(&["set"], &["step", "share"], rows),
        });
    }
    figures
}
