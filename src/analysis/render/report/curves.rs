//! Figures of how training went.

use std::collections::BTreeMap;

use indexmap::{IndexMap, IndexSet};

use super::axis::Axis;
use super::chart::{Chart, Coord, Mark, YAxis, stage_steps};
use super::figure::Figure;
use super::results::accuracy_title;
use super::selection::{Selection, ShownArm};
use super::style::{Colour, Style};
use crate::analysis::render::table::{Table, cells, precise_percent};
use crate::analysis::stats::Spread;
use crate::base::names::joined_names;
use crate::data::Split;
use crate::train::outcome::Metric;

const LOSS_POINTS: usize = 60;
const MIX_POINTS: usize = 40;

/// The steps that bound its stages, from 0 to the last.
fn stage_edges(arm: &ShownArm) -> Vec<usize> {
    let steps = arm
        .metrics
        .iter()
        .filter(|metric| matches!(metric, Metric::Step { .. }))
        .map(Metric::step)
        .max()
        .unwrap_or(0);
    let ends = arm.stage_ends.iter().copied().filter(|&end| end < steps);
    [0].into_iter().chain(ends).chain([steps]).collect()
}

/// Cuts the steps into about `count` spans, none of which crosses a stage's end. Gives the last step of each.
fn span_ends(arm: &ShownArm, count: usize) -> Vec<usize> {
    let edges = stage_edges(arm);
    let steps = edges[edges.len() - 1];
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
    let axis = |values| Axis::bounded("Training loss", values, 0.0..f64::MAX);
    let (chart, points) = over_steps(&selection.arms, axis, "loss", curve)?;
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
    let axis = |values| Axis::percent(&accuracy_title(Split::Dev), values);
    let (chart, points) = over_steps(&selection.arms, axis, "accuracy", curve)?;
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

/// A short stage has no room for its label, so a few are spelled out.
fn stages_note(chart: &Chart) -> String {
    const MAX_EDGES: usize = 9;
    match &chart.stages[..] {
        [] => String::new(),
        [(edges, _)] if edges.len() <= MAX_EDGES => {
            let steps = Vec::from_iter(edges.windows(2).map(stage_steps));
            format!(
                " The band on top shows the stages: steps {}.",
                steps.join(", ")
            )
        }
        _ => " The bands on top show the stages, with their steps.".to_owned(),
    }
}

/// `column` names the values among the points.
fn over_steps(
    shown: &[ShownArm],
    y_axis: impl Fn(Vec<f64>) -> Axis,
    column: &str,
    curve: impl Fn(&ShownArm) -> Vec<Coord>,
) -> Option<(Chart, Table)> {
    /// Of more points than this, only every so many have a dot.
    const FEW_POINTS: usize = 15;
    let mut places = Vec::new();
    let mut marks = Vec::new();
    let mut legend = Vec::new();
    let mut stages = IndexMap::<_, Vec<_>>::new();
    let mut rows = Vec::new();
    for (index, shown) in shown.iter().enumerate() {
        let curve = curve(shown);
        if curve.is_empty() {
            continue;
        }
        let style = Style::nth(index);
        let label = &shown.arm.label;
        let stride = if curve.len() <= FEW_POINTS {
            1
        } else {
            FEW_POINTS
        };
        // Each series has them at other steps, since curves often coincide.
        let dotted = curve.iter().skip(4 * index % stride).step_by(stride);
        marks.extend(dotted.map(|&place| (style, Mark::Dot(place))));
        rows.extend(
            curve
                .iter()
                .map(|(step, value)| cells![label, step, format!("{value:.4}")]),
        );
        places.extend_from_slice(&curve);
        marks.push((style, Mark::Line(curve)));
        legend.push((style, label));
        stages.entry(stage_edges(shown)).or_default().push(style);
    }
    stages.retain(|edges, _| edges.len() > 2);
    let last_step = places.iter().map(|place| place.0).reduce(f64::max)?;
    let x = Axis::between("Step", 0.0..last_step.max(1.0));
    let y = y_axis(places.iter().map(|place| place.1).collect());
    let mut chart = Chart::new(x, YAxis::Scale(y), marks).with_legend(legend);
    chart.stages.extend(stages);
    Some((chart, Table::new(&["arm"], &["step", column], rows)))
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
        let channels = [
            0,
            between(205.0, 62.0),
            between(215.0, 80.0),
            between(228.0, 122.0),
        ];
        Style::plain(Colour(u32::from_be_bytes(channels)))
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
        let x = Axis::between("Step", 0.0..last_step);
        let y = YAxis::Scale(Axis::between("Share of questions (%)", 0.0..100.0));
        let legend = sets
            .iter()
            .enumerate()
            .map(|(index, set)| (tint(index), set));
        let mut chart =
            Chart::new(x, y, (0..sets.len()).rev().map(band).collect()).with_legend(legend);
        let edges = stage_edges(arm);
        chart
            .stages
            .extend((edges.len() > 2).then(|| (edges, Vec::new())));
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
