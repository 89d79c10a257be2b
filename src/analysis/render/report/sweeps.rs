//! Figures of accuracy along each axis of a sweep: on dev, for choosing, and on test.

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::axis::Axis;
use super::chart::{Chart, Coord, Mark, STYLES, Style, YAxis};
use super::figure::Figure;
use crate::analysis::compare::{ArmResults, Run};
use crate::analysis::render::table::{Table, cells, precise_percent};
use crate::analysis::render::text_width::text_width;
use crate::analysis::stats::Spread;
use crate::base::names::{covers, joined_names};
use crate::data::Split;
use crate::methods::search::{Naming, Point, label, short_names};

/// Numbers that span more than this factor get a logarithmic axis.
const WIDE_SPAN: f64 = 20.0;
/// About the length of an axis, in ems.
const AXIS_LENGTH: f64 = 26.0;

pub(super) fn figures(run: &Run) -> Vec<Figure> {
    let keys: IndexSet<_> = run.arms.iter().flat_map(|arm| arm.point.keys()).collect();
    keys.into_iter()
        .flat_map(|key| [Split::Dev, Split::Test].map(|split| figure(run, key, split)))
        .flatten()
        .collect()
}

fn figure(run: &Run, key: &str, split: Split) -> Option<Figure> {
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
        .into_iter()
        .filter_map(|arm| Some((arm, arm.spread(split, &sets)?)))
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
    let mut marks = Vec::new();
    for (index, members) in series.values().enumerate() {
        // Names have no order, so they are rows, and their series lie side by side.
        let nudge = 0.4 * ((index as f64 + 0.5) / series.len() as f64 - 0.5);
        let place = |arm: &ArmResults, accuracy: f64| -> Coord {
            let value = values.get_index_of(&arm.point[key]).unwrap_or_default();
            scale
                .as_ref()
                .map_or((accuracy, value as f64 + nudge), |(_, places)| {
                    (places[value], accuracy)
                })
        };
        let members = members.iter().map(|&member| &rated[member]);
        let mut centres: Vec<_> = members
            .clone()
            .map(|(arm, spread)| place(arm, 100.0 * spread.mean))
            .collect();
        centres.sort_by(|a, b| a.0.total_cmp(&b.0));
        let bars = members.map(|(arm, spread)| Mark::Bar(ends(spread).map(|end| place(arm, end))));
        let line = (are_alike && scale.is_some()).then(|| Mark::Line(centres.clone()));
        marks.extend(
            bars.chain(line)
                .chain(centres.into_iter().map(Mark::Dot))
                .map(|mark| (Style::nth(index), mark)),
        );
    }
    let names = series.keys().enumerate().filter(|_| series.len() > 1);
    let legend = names
        .map(|(index, name)| (Style::nth(index), name.clone()))
        .collect();
    let accuracy = Axis::around(
        "Accuracy (%)",
        rated.iter().flat_map(|(_, spread)| ends(spread)),
    );
    let chart = match scale {
        Some((x, _)) => Chart {
            x,
            y: YAxis::Scale(accuracy),
            marks,
            legend,
        },
        None => Chart {
            x: accuracy,
            y: YAxis::Rows(values.iter().map(|value| label(value)).collect()),
            marks,
            legend,
        },
    };

    let mut note = vec![match rated.iter().any(|(_, spread)| spread.sd.is_some()) {
        true => "Dots are means over seeds, and bars are ± one standard deviation.",
        false => "Each dot is one seed, so there are no bars.",
    }];
    note.extend((!are_alike).then_some("Each dot is an arm; other settings vary too."));
    note.extend(
        (split == Split::Test).then_some("Choose a setting on dev, and not from this figure."),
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
    let gap = |from: f64, to: f64| AXIS_LENGTH * (axis.share(to) - axis.share(from));
    if gap(ticks.first()?.0, ticks.last()?.0) < AXIS_LENGTH / 2.0 {
        return None;
    }
    let are_apart = ticks.windows(2).all(|pair| {
        gap(pair[0].0, pair[1].0) > (text_width(&pair[0].1) + text_width(&pair[1].1)) / 2.0 + 0.2
    });
    Some((
        if are_apart {
            axis.with_ticks(ticks)
        } else {
            axis
        },
        places,
    ))
}
