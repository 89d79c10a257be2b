//! Figures of a ranking: each side's accuracy, and which pairs differ.

use super::axis::Axis;
use super::chart::{Chart, Mark, YAxis, rectangle};
use super::figure::{CORRECTED, Figure, UNFINISHED};
use super::results::{IntervalRow, MAX_ROWS, accuracy_axis, interval_chart, intervals_over};
use super::style::{Colour, RULE, Style};
use crate::analysis::compare::{Decision, Pair, Ranking, Standing};
use crate::analysis::render::table::{Table, cells, precise_percent};
use crate::base::warnings::Cause;

/// Of a ranking's report, and so the start of its files' names.
pub(super) const TITLE: &str = "ranking";

pub(super) fn figures(ranking: &Ranking) -> Vec<Figure> {
    let mut figures = vec![accuracies(ranking)];
    figures.extend((!ranking.comparisons.is_empty()).then(|| pairs(ranking)));
    let count = ranking.overall.ranking.len();
    for figure in &mut figures {
        if count > MAX_ROWS {
            figure.note += &format!(" The first {MAX_ROWS} of {count} are shown.");
        }
        if let Some(revision) = &ranking.corrections {
            figure.qualify(CORRECTED, &revision.headline());
        }
        if ranking.warnings.has(Cause::PENDING) {
            figure.qualify(
                UNFINISHED,
                "Some trials have not ended, so this may change.",
            );
        }
    }
    figures
}

fn numbered(index: usize, standing: &Standing) -> String {
    format!("{}. {}", index + 1, standing.label)
}

fn accuracies(ranking: &Ranking) -> Figure {
    let standings = &ranking.overall.ranking;
    let row = |(index, standing): (usize, &Standing)| IntervalRow {
        style: if standing.best_rank == 1 {
            Style::nth(0)
        } else {
            Style::GREY
        },
        name: format!("{} ({})", numbered(index, standing), standing.ranks()),
        value: standing.accuracy,
        interval: Some(standing.interval),
    };
    let rows: Vec<_> = ranking
        .first(MAX_ROWS)
        .iter()
        .enumerate()
        .map(row)
        .collect();
    let point = |own: &Standing| {
        let [accuracy, low, high] =
            [own.accuracy, own.interval[0], own.interval[1]].map(precise_percent);
        cells![
            own.label,
            accuracy,
            low,
            high,
            own.best_rank,
            own.worst_rank
        ]
    };
    Figure {
        name: format!("accuracy-{}", ranking.split),
        title: format!("Accuracy on {}, and the range of ranks", ranking.title()),
        note: format!(
            "Bars are {}; two can overlap where the difference is clear. In brackets are the ranks that each could have.",
            intervals_over(standings.iter().map(|standing| standing.seeds))
        ),
        chart: interval_chart(accuracy_axis(&rows, ranking.split), &rows).with_legend([
            (Style::nth(0), "could be first"),
            (Style::GREY, "clearly not first"),
        ]),
        points: Table::new(
            &["arm"],
            &["accuracy", "low", "high", "best rank", "worst rank"],
            standings.iter().map(point).collect(),
        ),
    }
}

fn pairs(ranking: &Ranking) -> Figure {
    let shown = ranking.first(MAX_ROWS);
    let count = shown.len();
    // Dark, middling and light, for print without colour.
    let better = Style::nth(0);
    let worse = Style::plain(Colour(0xe69f00));
    let unclear = Style::plain(RULE);
    let mut marks = Vec::new();
    for row in 0..count {
        for column in 0..count {
            let style = match ranking.outcome(row, column) {
                None => continue,
                Some(Decision::Better) => better,
                Some(Decision::Worse) => worse,
                Some(_) => unclear,
            };
            let [left, right] = [0.56, 1.44].map(|offset| column as f64 + offset);
            let [top, bottom] = [-0.4, 0.4].map(|offset| row as f64 + offset);
            marks.push((style, Mark::Area(rectangle((left, top), (right, bottom)))));
        }
    }
    let ticks = (1..=count).map(|place| (place as f64, place.to_string()));
    let x = Axis::between("Against the one in this place", 0.5..count as f64 + 0.5);
    let names = shown
        .iter()
        .enumerate()
        .map(|(index, own)| numbered(index, own));
    let point = |pair: &Pair| {
        let contrast = &pair.contrast;
        let [difference, low, high] = [
            contrast.difference,
            contrast.interval[0],
            contrast.interval[1],
        ]
        .map(precise_percent);
        cells![
            pair.arm,
            pair.baseline,
            contrast.outcome,
            difference,
            low,
            high,
            contrast.p
        ]
    };
    let legend = [
        (better, "clearly better"),
        (worse, "clearly worse"),
        (unclear, "not clear"),
    ];
    Figure {
        name: format!("pairs-{}", ranking.split),
        title: format!("Which pairs differ on {}", ranking.title()),
        note: format!(
            "Each row against the others, with Holm's correction for all {} pairs. A mere lead is not clear.",
            ranking.comparisons.len()
        ),
        chart: Chart::new(x.with_ticks(ticks.collect()), YAxis::rows(names), marks)
            .with_legend(legend),
        points: Table::new(
            &["arm", "baseline", "verdict"],
            &["difference", "low", "high", "p"],
            ranking.comparisons.iter().map(point).collect(),
        ),
    }
}
