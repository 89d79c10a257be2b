//! Figures of accuracy along each axis of a sweep: on dev, for choosing, and on test.

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::axis::Axis;
use super::chart::{Chart, Mark, YAxis};
use super::figure::Figure;
use super::results::accuracy_title;
use super::style::{STYLES, Style};
use crate::analysis::compare::{ArmResults, Run};
use crate::analysis::render::table::{Table, cells, precise_percent};
use crate::analysis::stats::{Spread, group_by};
use crate::base::names::{covers, joined_names};
use crate::data::Split;
use crate::methods::search::{Naming, Point, label, short_names};

/// Numbers that span more than this factor get a logarithmic axis.
const WIDE_SPAN: f64 = 20.0;
/// About the length of an axis in print, in ems.
const AXIS_LENGTH: f64 = 23.0;
/// The share of an axis that a dot needs.
const DOT_WIDTH: f64 = 0.028;

pub(super) fn figures(run: &Run) -> Vec<Figure> {
    let keys: IndexSet<_> = run.arms.iter().flat_map(|arm| arm.point.keys()).collect();
    let chosen = chosen(run);
    keys.into_iter()
        .flat_map(|key| [Split::Dev, Split::Test].map(|split| figure(run, key, split, &chosen)))
        .flatten()
        .collect()
}

/// Of each variant that has several arms, the best on dev.
pub(super) fn chosen(run: &Run) -> Vec<&ArmResults> {
    let swept = run.by_variant().into_values().filter(|arms| arms.len() > 1);
    let best = swept.filter_map(|arms| run.best(arms));
    best.filter(|arm| arm.spread(Split::Dev, &[]).is_some())
        .collect()
}

fn figure(run: &Run, key: &str, split: Split, chosen: &[&ArmResults]) -> Option<Figure> {
    let arms: Vec<_> = run
        .arms
        .iter()
        .filter(|arm| arm.point.contains_key(key))
        .collect();
    let on = &run.record.compare.on;
    let sets = if split == Split::Dev || on.is_empty() {
        run.choosing_sets(&arms)
    } else {
        on.clone()
    };
    let rated: Vec<_> = arms
        .iter()
        .filter_map(|&arm| Some((arm, arm.spread(split, &sets)?)))
        .collect();
    let values: IndexSet<_> = rated.iter().map(|(arm, _)| &arm.point[key]).collect();
    if values.len() < 2 {
        return None;
    }
    let (series, are_alike) = series(key, rated.iter().map(|&(arm, _)| arm).collect());
    let scale = numeric_axis(key, &values);

    let ends = |spread: &Spread| {
        [-1.0, 1.0].map(|sign| 100.0 * (spread.mean + sign * spread.sd.unwrap_or(0.0)))
    };
    // Arms with the same value stand side by side, each in a lane of its own.
    let value_of = |member: usize| {
        values
            .get_index_of(&rated[member].0.point[key])
            .unwrap_or_default()
    };
    let neighbours = group_by(series.values().flatten().copied(), |&member| {
        value_of(member)
    });
    let lanes = neighbours.values().map(Vec::len).max().unwrap_or(1);
    let lane_width = scale.as_ref().map_or(0.8 / lanes as f64, |(axis, places)| {
        lane_width(axis, places, lanes)
    });
    let along = |member: usize| {
        let value = value_of(member);
        let neighbours = &neighbours[&value];
        let lane = neighbours
            .iter()
            .position(|&other| other == member)
            .unwrap_or_default();
        let centre = scale
            .as_ref()
            .map_or(value as f64, |(_, places)| places[value]);
        centre + lane_width * (lane as f64 - (neighbours.len() - 1) as f64 / 2.0)
    };
    // Names have no order, so they are rows.
    let place = |member: usize, accuracy: f64| match scale {
        Some(_) => (along(member), accuracy),
        None => (accuracy, along(member)),
    };
    let mut marks = Vec::new();
    for (index, members) in series.values().enumerate() {
        let style = Style::nth(index);
        let mut centres = Vec::new();
        for &member in members {
            let (arm, spread) = &rated[member];
            let centre = place(member, 100.0 * spread.mean);
            marks.push((style, Mark::Bar(ends(spread).map(|end| place(member, end)))));
            marks.push((style, Mark::Dot(centre)));
            if chosen.iter().any(|chosen| chosen.name == arm.name) {
                marks.push((Style::CHOSEN, Mark::Dot(centre)));
            }
            centres.push(centre);
        }
        centres.sort_by(|a, b| a.0.total_cmp(&b.0));
        marks.extend((are_alike && scale.is_some()).then_some((style, Mark::Line(centres))));
    }
    let all_ends = || rated.iter().flat_map(|(_, spread)| ends(spread));
    let mut accuracy = Axis::percent(&accuracy_title(split), all_ends());
    let chart = match &scale {
        Some((axis, _)) => {
            let wide = Axis::around(&axis.title, (0..rated.len()).map(along));
            Chart::new(
                wide.with_ticks(axis.ticks.clone()),
                YAxis::Scale(accuracy),
                marks,
            )
        }
        None => {
            accuracy.title += &format!(", by {key}");
            let names = values.iter().map(|value| label(value)).collect();
            Chart::new(accuracy, YAxis::Rows { names, lanes }, marks)
        }
    };
    let names = series.keys().enumerate().filter(|_| series.len() > 1);
    let ring = if split == Split::Dev {
        "best on dev"
    } else {
        "chosen on dev"
    };
    let legend = names.map(|(index, name)| (Style::nth(index), name.as_str()));
    let chart = chart.with_legend(legend.chain([(Style::CHOSEN, ring)]));

    let mut note = vec![match rated.iter().any(|(_, spread)| spread.sd.is_some()) {
        true => "Dots are means over seeds, and bars are ± one standard deviation.",
        false => "Each dot is one seed, so there are no bars.",
    }];
    let remarks = [
        (
            all_ends().any(|end| !(0.0..=100.0).contains(&end)),
            "Bars are cut at 0 and 100.",
        ),
        (!are_alike, "Each dot is an arm; other settings vary too."),
        (
            lanes > 1 && scale.is_some(),
            "Dots at one value are set side by side.",
        ),
        (chosen.len() > 1, "Each variant's best on dev has a ring."),
        (
            rated.len() < arms.len(),
            "Arms without a result are not shown.",
        ),
        (
            !run.early_arms.is_empty(),
            "Points that were dropped on an early rung are not shown.",
        ),
        (
            split == Split::Test,
            "Settings are chosen on dev, and not from this figure.",
        ),
    ];
    note.extend(
        remarks
            .into_iter()
            .filter_map(|(holds, remark)| holds.then_some(remark)),
    );
    let answered = rated
        .iter()
        .flat_map(|(arm, _)| arm.finished().take(1))
        .flat_map(|trial| trial.accuracy(split).sets.keys());
    let answered = Vec::from_iter(
        answered
            .filter(|set| covers(&sets, set))
            .cloned()
            .collect::<IndexSet<_>>(),
    );
    let point = |(arm, spread): &(&ArmResults, Spread)| {
        let sd = spread.sd.map(precise_percent).unwrap_or_default();
        cells![
            arm.label,
            answered.join(" + "),
            split,
            label(&arm.point[key]),
            precise_percent(spread.mean),
            sd,
            spread.seeds
        ]
    };
    Some(Figure {
        name: format!("sweep-{key}-{split}"),
        title: format!("Accuracy on {} {split}, by {key}", joined_names(&answered)),
        note: note.join(" "),
        chart,
        points: Table::new(
            &["arm", "set", "split"],
            &[key, "accuracy", "sd", "seeds"],
            rated.iter().map(point).collect(),
        ),
    })
}

/// Indices of arms by the name of their series, and whether those of one series differ in `key` alone. Where that gives
/// too many series, or no two arms meet, they go by variant.
fn series(key: &str, arms: Vec<&ArmResults>) -> (IndexMap<String, Vec<usize>>, bool) {
    let grouped = |others: &dyn Fn(&ArmResults) -> Point| {
        let mut groups = IndexMap::new();
        for (index, &arm) in arms.iter().enumerate() {
            let point = others(arm);
            let key = (&arm.variant, point.values().map(label).collect::<Vec<_>>());
            groups
                .entry(key)
                .or_insert_with(|| (arm, point, Vec::new()))
                .2
                .push(index);
        }
        let namings = groups.values().map(|(arm, point, _)| Naming {
            name: &arm.name,
            variant: &arm.variant,
            label: Some(&arm.variant_label),
            point,
        });
        let names = short_names(&namings.collect::<Vec<_>>());
        names
            .into_iter()
            .zip(groups.into_values().map(|(.., members)| members))
            .collect::<IndexMap<_, _>>()
    };
    let alike = grouped(&|arm| {
        arm.point
            .clone()
            .into_iter()
            .filter(|(other, _)| other != key)
            .collect()
    });
    if alike.len() <= STYLES && alike.len() < arms.len() {
        return (alike, true);
    }
    let variants = grouped(&|_| Point::new());
    (
        if variants.len() <= STYLES {
            variants
        } else {
            [(String::new(), (0..arms.len()).collect())].into()
        },
        false,
    )
}

/// The axis and where each value stands on it, if all are numbers and it can tell them apart.
fn numeric_axis(key: &str, values: &IndexSet<&Value>) -> Option<(Axis, Vec<f64>)> {
    let numbers: Vec<_> = values
        .iter()
        .map(|value| value.as_f64())
        .collect::<Option<_>>()?;
    let low = numbers.iter().copied().fold(f64::MAX, f64::min);
    let is_wide = low > 0.0 && numbers.iter().any(|number| number / low > WIDE_SPAN);
    let places: Vec<_> = numbers
        .into_iter()
        .map(|number| if is_wide { number.log10() } else { number })
        .collect();
    let axis = if is_wide {
        Axis::logarithmic(key, places.clone())
    } else {
        Axis::around(key, places.clone())
    };
    // The values are the ticks, unless their labels would touch.
    let mut ticks: Vec<_> = places
        .iter()
        .copied()
        .zip(values.iter().map(|value| label(value)))
        .collect();
    ticks.sort_by(|a, b| a.0.total_cmp(&b.0));
    if axis.share(ticks.last()?.0) - axis.share(ticks.first()?.0) < 0.5 {
        return None;
    }
    // Lanes may widen the axis.
    match axis.has_room_for(ticks.iter(), 0.9 * AXIS_LENGTH) {
        true => Some((axis.with_ticks(ticks), places)),
        false => Some((axis, places)),
    }
}

/// As wide as a dot, or less where the lanes of one value would run into those of the next.
fn lane_width(axis: &Axis, places: &[f64], lanes: usize) -> f64 {
    let mut shares = Vec::from_iter(places.iter().map(|&place| axis.share(place)));
    shares.sort_by(f64::total_cmp);
    let gaps = shares.windows(2).map(|pair| pair[1] - pair[0]);
    // Values that were drawn at random may all but coincide.
    let room = 0.7 * gaps.fold(1.0, f64::min).max(2.0 * DOT_WIDTH);
    let share = DOT_WIDTH.min(room / lanes as f64);
    share * axis.range.end - share * axis.range.start
}
