//! Figures of a ranking: each side's accuracy, and which pairs differ.

use super::axis::Axis;
use super::chart::{Chart, Mark, Style, YAxis};
use super::figure::Figure;
use super::results::{IntervalRow, MAX_ROWS, interval_chart, intervals_over};
use crate::analysis::compare::{Decision, Pair, Ranking, Standing};
use crate::analysis::render::table::{Table, cells, precise_percent};

/// Of a ranking's report, and so the start of its files' names.
pub(super) const TITLE: &str = "ranking";
/// More labels than this would touch.
const MAX_TICKS: usize = 16;

pub(super) fn figures(ranking: &Ranking) -> Vec<Figure> {
    let mut figures = vec![accuracies(ranking)];
    figures.extend((!ranking.comparisons.is_empty()).then(|| pairs(ranking)));
    let count = ranking.overall.ranking.len();
    for figure in &mut figures {
        if count > MAX_ROWS {
            figure.note += &format!(" The first {MAX_ROWS} of {count} are shown.");
        }
        if let Some(revision) = &ranking.corrections {
            figure.note += &format!(" {}", revision.headline());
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
        sets: Vec::new(),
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
            "Bars are {}; two can overlap where the difference is clear. Blue could be first.",
            intervals_over(standings.iter().map(|standing| standing.seeds))
        ),
        chart: interval_chart("Accuracy (%)", &rows, Some(&[]), false),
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
    let better = Style::nth(0);
    let worse = Style::nth(1);
    let unclear = Style::plain(215, 215, 215);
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
            let [top, bottom] = [-0.14, 0.18].map(|offset| row as f64 + offset);
            marks.push((
                style,
                Mark::Area(vec![
                    (left, top),
                    (right, top),
                    (right, bottom),
                    (left, bottom),
                ]),
            ));
        }
    }
    let ticks = (1..=count).step_by(count.div_ceil(MAX_TICKS));
    let ticks = ticks
        .map(|place| (place as f64, place.to_string()))
        .collect();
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
        chart: Chart {
            x: Axis::between("Against number", 0.5..count as f64 + 0.5).with_ticks(ticks),
            y: YAxis::Rows(
                shown
                    .iter()
                    .enumerate()
                    .map(|(index, own)| numbered(index, own))
                    .collect(),
            ),
            marks,
            legend: legend
                .map(|(style, meaning)| (style, meaning.to_owned()))
                .into(),
        },
        points: Table::new(
            &["arm", "baseline", "verdict"],
            &["difference", "low", "high", "p"],
            ranking.comparisons.iter().map(point).collect(),
        ),
    }
}
