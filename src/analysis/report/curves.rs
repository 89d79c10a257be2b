//! Figures of how training went.

use std::collections::BTreeMap;

use indexmap::IndexSet;

use super::chart::{Axis, Chart, GREY, Mark, Place, colour};
use super::results::named_dev_sets;
use super::{Figure, Shown};
use crate::analysis::{Run, Spread};
use crate::outcome::Metric;

const LOSS_POINTS: usize = 60;
const MIX_POINTS: usize = 40;

/// The steps after which a new stage began.
fn boundaries(run: &Run, arm: &Shown<'_>) -> Vec<usize> {
    let stages =
        run.record.arms.iter().find(|record| record.name == arm.arm.name).map_or(&[][..], |record| &record.stages);
    stages.iter().scan(0, |end, stage| Some(std::mem::replace(end, *end + stage.steps))).skip(1).collect()
}

/// Cuts the steps into about `count` spans, none of which crosses a stage's end. Gives the last step of each.
fn span_ends(run: &Run, arm: &Shown<'_>, count: usize) -> Vec<usize> {
    let steps =
        arm.metrics.iter().filter(|metric| matches!(metric, Metric::Step { .. })).map(Metric::step).max().unwrap_or(0);
    let edges: Vec<_> =
        [0].into_iter().chain(boundaries(run, arm).into_iter().filter(|&end| end < steps)).chain([steps]).collect();
    let of_stage = |edge: &[usize]| {
        let (start, length) = (edge[0], edge[1] - edge[0]);
        let spans = (length * count).div_ceil(steps.max(1)).min(length);
        (1..=spans).map(move |span| start + length * span / spans)
    };
    edges.windows(2).flat_map(of_stage).collect()
}

fn means(values: impl Iterator<Item = (usize, f64)>) -> Vec<Place> {
    let mut by_step = BTreeMap::<_, Vec<_>>::new();
    values.for_each(|(step, value)| by_step.entry(step).or_default().push(value));
    by_step.into_iter().filter_map(|(step, values)| Some((step as f64, Spread::of(values)?.mean))).collect()
}

pub(super) fn loss(run: &Run, shown: &[Shown<'_>]) -> Option<Figure> {
    let curve = |arm: &Shown<'_>| {
        let ends = span_ends(run, arm, LOSS_POINTS);
        means(arm.metrics.iter().filter_map(|metric| match *metric {
            Metric::Step { step, loss, .. } => Some((*ends.get(ends.partition_point(|&end| end < step))?, loss)),
            _ => None,
        }))
    };
    let caption =
        "Training loss, averaged over seeds and over short spans of steps. Dashed lines are the ends of stages.";
    Some(Figure::new("loss", caption.into(), &over_steps(run, shown, "Training loss", curve)?))
}

pub(super) fn dev(run: &Run, shown: &[Shown<'_>], sets: &[String]) -> Option<Figure> {
    let curve = |arm: &Shown<'_>| {
        means(arm.metrics.iter().filter_map(|metric| match metric {
            Metric::Evaluation { step, dev, .. } => Some((*step, 100.0 * dev.on(sets)?)),
            _ => None,
        }))
    };
    let caption = format!(
        "Dev accuracy on {} during training, averaged over seeds. Dashed lines are the ends of stages.",
        named_dev_sets(shown.iter().map(|shown| shown.arm), sets)
    );
    Some(Figure::new("dev", caption, &over_steps(run, shown, "Dev accuracy (%)", curve)?))
}

fn over_steps(run: &Run, shown: &[Shown<'_>], title: &str, curve: impl Fn(&Shown<'_>) -> Vec<Place>) -> Option<Chart> {
    /// Up to this many points are drawn as dots too.
    const FEW_POINTS: usize = 15;
    let curves: Vec<_> = shown
        .iter()
        .enumerate()
        .map(|(index, arm)| (colour(index), arm, curve(arm)))
        .filter(|(.., curve)| !curve.is_empty())
        .collect();
    let places = || curves.iter().flat_map(|(.., curve)| curve);
    let last_step = places().map(|place| place.0).reduce(f64::max)?;
    let (x, y) = (Axis::between("Step", 0.0..1.02 * last_step), Axis::around(title, places().map(|place| place.1)));
    let (mut marks, mut legend) = (Vec::new(), Vec::new());
    for (tint, arm, curve) in curves {
        let ends = boundaries(run, arm).into_iter().map(|end| end as f64).filter(|&end| end <= last_step);
        marks.extend(ends.map(|end| (tint, Mark::Dashes(vec![(end, y.range.start), (end, y.range.end)]))));
        marks.extend(curve.iter().filter(|_| curve.len() <= FEW_POINTS).map(|&place| (tint, Mark::Dot(place))));
        marks.push((tint, Mark::Line(curve)));
        legend.push((tint, arm.arm.name.clone()));
    }
    Some(Chart { x, y, marks, legend })
}

/// One figure for each arm, if more than one set was trained on.
pub(super) fn mixes(run: &Run, shown: &[Shown<'_>]) -> Vec<Figure> {
    let drawn = |arm: &'_ Shown<'_>| {
        arm.arm.trials.iter().flat_map(|trial| trial.outcome.work.questions_by_set.keys().cloned()).collect::<Vec<_>>()
    };
    let trained: IndexSet<_> = shown.iter().flat_map(drawn).collect();
    let sets: IndexSet<_> =
        shown.iter().flat_map(|arm| arm.arm.questions.keys()).filter(|&set| trained.contains(set)).collect();
    // From light to dark, so that sets are not taken for arms.
    let tint = |set: usize| {
        let between = |light: f64, dark: f64| (light + (dark - light) * set as f64 / (sets.len() - 1) as f64) as u8;
        plotters::style::RGBColor(between(205.0, 40.0), between(215.0, 55.0), between(228.0, 90.0))
    };
    let figure = |(number, arm): (usize, &Shown<'_>)| {
        let ends = span_ends(run, arm, MIX_POINTS);
        let mut counts = vec![vec![0.0; sets.len()]; ends.len()];
        for metric in &arm.metrics {
            let Metric::Step { step, sets: drawn, .. } = metric else { continue };
            let span = ends.partition_point(|end| end < step);
            drawn
                .iter()
                .filter_map(|(set, &count)| Some((sets.get_index_of(set)?, count)))
                .for_each(|(set, count)| counts[span][set] += count as f64);
        }
        let last_step = *ends.last()? as f64;
        // The tallest first, so that each lower band covers part of it.
        let band = |set: usize| {
            let top = |(span, counts): (usize, &Vec<f64>)| {
                let share = 100.0 * counts[..=set].iter().sum::<f64>() / counts.iter().sum::<f64>().max(1.0);
                [(span.checked_sub(1).map_or(0, |before| ends[before]) as f64, share), (ends[span] as f64, share)]
            };
            (
                tint(set),
                Mark::Area(counts.iter().enumerate().flat_map(top).chain([(last_step, 0.0), (0.0, 0.0)]).collect()),
            )
        };
        let stage_ends = boundaries(run, arm).into_iter().map(|end| end as f64).filter(|&end| end < last_step);
        let chart = Chart {
            x: Axis::between(&format!("Step of {}", arm.arm.name), 0.0..last_step),
            y: Axis::between("Share of questions (%)", 0.0..100.0),
            marks: (0..sets.len())
                .rev()
                .map(band)
                .chain(stage_ends.map(|end| (GREY, Mark::Dashes(vec![(end, 0.0), (end, 100.0)]))))
                .collect(),
            legend: sets.iter().enumerate().map(|(index, &set)| (tint(index), set.clone())).collect(),
        };
        Some(Figure::new(
            &format!("mix-{}", number + 1),
            format!("The sets that {} drew from, over all seeds.", arm.arm.name),
            &chart,
        ))
    };
    shown.iter().enumerate().filter(|_| sets.len() > 1).filter_map(figure).collect()
}
