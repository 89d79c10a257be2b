//! One figure for each axis of a sweep. They show dev, since they are for choosing.

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::Figure;
use super::chart::{Axis, COLOURS, Chart, Mark, colour};
use super::results::named_dev_sets;
use crate::analysis::{Arm, Run, Spread};
use crate::data::Split;
use crate::search::label;

/// Up to this many numbers are spaced evenly and named one by one.
const MOST_NAMED_NUMBERS: usize = 8;
/// Numbers that span more than this factor get a logarithmic axis.
const WIDE_SPAN: f64 = 20.0;

pub(super) fn figures(run: &Run) -> Vec<Figure> {
    let keys: IndexSet<_> = run.arms.iter().flat_map(|arm| arm.point.keys()).collect();
    keys.into_iter().filter_map(|key| figure(run, key)).collect()
}

fn figure(run: &Run, key: &str) -> Option<Figure> {
    let arms: Vec<_> = run.arms.iter().filter(|arm| arm.point.contains_key(key)).collect();
    let sets = run.choosing_sets(&arms);
    let rated: Vec<_> = arms.into_iter().filter_map(|arm| Some((arm, arm.spread(Split::Dev, &sets)?))).collect();
    let (x, places) = axis(key, rated.iter().map(|(arm, _)| &arm.point[key]).collect());

    // A line joins arms that differ in this key alone. Where that gives too many, or none, dots go by variant.
    let is_one_variant = rated.iter().all(|(arm, _)| arm.variant == rated[0].0.variant);
    let others = |arm: &Arm| {
        let settings = arm
            .point
            .iter()
            .filter(|(other, _)| *other != key)
            .map(|(other, value)| format!("{other}={}", label(value)));
        (!is_one_variant).then(|| arm.variant.clone()).into_iter().chain(settings).collect::<Vec<_>>().join(", ")
    };
    let grouped = |name: &dyn Fn(&Arm) -> String| {
        let mut series = IndexMap::<_, Vec<_>>::new();
        rated
            .iter()
            .for_each(|(arm, spread)| series.entry(name(arm)).or_default().push((places[&arm.point[key]], *spread)));
        series
    };
    let lines = grouped(&others);
    let has_lines = lines.len() <= COLOURS && lines.len() < rated.len();
    let series = if has_lines { lines } else { grouped(&|arm| arm.variant.clone()) };

    let ends = |spread: &Spread| [-1.0, 1.0].map(|sign| 100.0 * (spread.mean + sign * spread.sd.unwrap_or(0.0)));
    let (mut marks, count) = (Vec::new(), series.len() as f64);
    for (index, points) in series.values().enumerate() {
        // Side by side, so that error bars don't hide each other.
        let nudge = (index as f64 - (count - 1.0) / 2.0) * (x.range.end - x.range.start) * (0.08 / count).min(0.015);
        let mut points: Vec<_> = points.iter().map(|(place, spread)| (place + nudge, spread)).collect();
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        let centres = points.iter().map(|(place, spread)| (*place, 100.0 * spread.mean));
        let bars = points.iter().map(|(place, spread)| Mark::Line(ends(spread).map(|end| (*place, end)).into()));
        let line = has_lines.then(|| Mark::Line(centres.clone().collect()));
        marks.extend(bars.chain(line).chain(centres.map(Mark::Dot)).map(|mark| (colour(index), mark)));
    }
    let legend = series
        .keys()
        .enumerate()
        .filter(|_| (2..=COLOURS).contains(&series.len()))
        .map(|(index, name)| (colour(index), name.clone()))
        .collect();
    let y = Axis::around("Dev accuracy (%)", rated.iter().flat_map(|(_, spread)| ends(spread)));
    let spread = if rated.iter().any(|(_, spread)| spread.sd.is_some()) {
        "mean ± standard deviation over seeds"
    } else {
        "one seed"
    };
    let others = if has_lines || rated.iter().all(|(arm, _)| arm.point.len() == 1) {
        ""
    } else {
        " Each dot is an arm; other axes vary too."
    };
    let sets = named_dev_sets(rated.iter().map(|(arm, _)| *arm), &sets);
    let caption = format!("Dev accuracy on {sets} by {key}: {spread}.{others}");
    (!rated.is_empty()).then(|| Figure::new(&format!("sweep-{key}"), caption, &Chart { x, y, marks, legend }))
}

/// The axis, and where each value stands on it.
fn axis<'a>(key: &str, mut values: IndexSet<&'a Value>) -> (Axis, IndexMap<&'a Value, f64>) {
    let numbers: Option<Vec<_>> = values.iter().map(|value| value.as_f64()).collect();
    match numbers {
        Some(numbers) if numbers.len() > MOST_NAMED_NUMBERS => {
            let (low, high) =
                numbers.iter().fold((f64::MAX, f64::MIN), |(low, high), &number| (low.min(number), high.max(number)));
            let is_wide = low > 0.0 && high / low > WIDE_SPAN;
            let places: Vec<_> =
                numbers.into_iter().map(|number| if is_wide { number.log10() } else { number }).collect();
            let axis = if is_wide { Axis::logarithmic(key, places.clone()) } else { Axis::around(key, places.clone()) };
            (axis, values.into_iter().zip(places).collect())
        }
        numbers => {
            if numbers.is_some() {
                values.sort_by(|a, b| a.as_f64().unwrap_or_default().total_cmp(&b.as_f64().unwrap_or_default()));
            }
            let axis = Axis::named(key, values.iter().map(|value| label(value)));
            (axis, values.into_iter().enumerate().map(|(index, value)| (value, index as f64)).collect())
        }
    }
}
