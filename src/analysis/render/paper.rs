//! A paper's table of accuracies: their spread, marks, and a note that explains them.

use indexmap::{IndexMap, IndexSet};

use super::latex::{Block, Cell, PaperTable, Row};
use super::style::Style;
use super::table::{nonzero, percent};
use crate::analysis::compare::{
    Comparison, Contrast, Decision, Ranking, ResultColumn, ResultRow, Results, Revision,
};
use crate::analysis::questions::References;
use crate::analysis::stats::group_by;
use crate::base::names::{ALL_SETS, joined_names};

pub(super) const CORRECTED: &str = "p<0.05 after Holm's correction";
/// More names than this are counted in a note, and not listed.
const MAX_NAMED: usize = 4;

impl Results {
    pub fn render(&self, style: Style) -> String {
        style.render(|| self.table(style), || self.paper_table(style))
    }

    fn paper_table(&self, style: Style) -> PaperTable {
        let rows: Vec<_> = self.rows.iter().collect();
        let columns: Vec<_> = self.columns.iter().collect();
        let marks = Marks::new(self, &rows, &columns, style);
        let block = |columns: Vec<&ResultColumn>| {
            let row = |row: &ResultRow| {
                let name = self.qualified(row, &row.label) + &marks.seeds_note(row);
                (
                    name,
                    columns
                        .iter()
                        .map(|column| marks.cell(row, column))
                        .collect(),
                )
            };
            Block {
                corner: columns[0].split.to_string(),
                header: columns.iter().map(|column| column.set.clone()).collect(),
                rows: self.rows.iter().map(row).collect(),
                references: reference_rows(
                    columns
                        .iter()
                        .map(|column| self.references.get(&column.name))
                        .collect(),
                ),
            }
        };
        let mut note = marks.note();
        let pooled = self
            .columns
            .iter()
            .find(|column| column.set == ALL_SETS && self.title(column) != column.name);
        let pool = pooled.and_then(|column| self.rows.iter().find_map(|row| row.cell(column)));
        note.extend(
            pool.filter(|cell| cell.sets.len() > 1)
                .map(|cell| format!("All: {}.", joined_names(&cell.sets))),
        );
        let splits = group_by(&self.columns, |column| column.split);
        let mut blocks: Vec<_> = splits.into_values().map(block).collect();
        if !self.ranking.is_empty() {
            self.add_ranks(&mut blocks[0]);
        }
        note.extend(self.corrections.iter().map(Revision::headline));
        PaperTable { blocks, note }
    }

    /// After the first column, which they are on.
    fn add_ranks(&self, block: &mut Block) {
        block.header.insert(1, "ranks".to_owned());
        for ((_, cells), standing) in block.rows.iter_mut().zip(&self.ranking) {
            cells.insert(1, Cell::plain(standing.ranks().replace('-', "–")));
        }
        for (_, cells) in &mut block.references {
            cells.insert(1, Cell::default());
        }
    }
}

impl ResultRow {
    fn comparisons_in(&self, column: &ResultColumn) -> impl Iterator<Item = &Comparison> {
        let sets = self.cell(column).map(|cell| &cell.sets);
        self.comparisons
            .iter()
            .filter(move |row| row.split == column.split && Some(&row.sets) == sets)
    }
}

/// What is bold and what has an arrow, among the rows and columns that a table shows.
pub(super) struct Marks<'a> {
    results: &'a Results,
    rows: &'a [&'a ResultRow],
    columns: &'a [&'a ResultColumn],
    /// By column, as printed. A column has none if its rows answer different questions.
    best: IndexMap<&'a ResultColumn, String>,
    baselines: IndexSet<String>,
    max_seeds: usize,
    style: Style,
}

impl<'a> Marks<'a> {
    pub fn new(
        results: &'a Results,
        rows: &'a [&'a ResultRow],
        columns: &'a [&'a ResultColumn],
        style: Style,
    ) -> Self {
        let best = |&column: &&'a ResultColumn| {
            let means: Vec<_> = rows
                .iter()
                .filter_map(|row| Some(row.cell(column)?.spread.mean))
                .collect();
            let is_contest = means.len() > 1 && results.references.contains_key(&column.name);
            Some((
                column,
                percent(means.into_iter().reduce(f64::max).filter(|_| is_contest)?),
            ))
        };
        let max_seeds = rows.iter().map(|row| row.seeds).max().unwrap_or(0);
        let mut marks = Self {
            results,
            rows,
            columns,
            best: columns.iter().filter_map(best).collect(),
            baselines: IndexSet::new(),
            max_seeds,
            style,
        };
        marks.baselines = marks
            .tested()
            .map(|(row, _, comparison)| marks.baseline(row, comparison))
            .collect();
        marks
    }

    fn tested(&self) -> impl Iterator<Item = (&ResultRow, &ResultColumn, &Comparison)> {
        let cells = self
            .rows
            .iter()
            .flat_map(|&row| self.columns.iter().map(move |&column| (row, column)));
        cells.flat_map(|(row, column)| {
            row.comparisons_in(column)
                .map(move |comparison| (row, column, comparison))
        })
    }

    fn baseline(&self, row: &ResultRow, comparison: &Comparison) -> String {
        let label = &comparison.baseline_label;
        if self.results.has_several_runs() {
            format!("{label} of {}", row.run)
        } else {
            label.clone()
        }
    }

    pub fn cell(&self, row: &ResultRow, column: &ResultColumn) -> Cell {
        let Some(accuracy) = row.cell(column) else {
            return Cell::missing();
        };
        let mark = |comparison: &Comparison| {
            let number = self
                .baselines
                .get_index_of(&self.baseline(row, comparison))
                .filter(|_| self.baselines.len() > 1);
            let number = number.map_or(String::new(), |index| (index + 1).to_string());
            Some(arrow(&comparison.contrast))
                .filter(|arrow| !arrow.is_empty())
                .map(|arrow| format!("{arrow}{number}"))
        };
        let marks: IndexSet<_> = row.comparisons_in(column).filter_map(mark).collect();
        Cell {
            mark: marks.into_iter().collect(),
            ..self
                .style
                .paper_cell(accuracy.spread, accuracy.interval, self.best.get(column))
        }
    }

    /// Empty for a row that has the most seeds, all of them healthy.
    pub fn seeds_note(&self, row: &ResultRow) -> String {
        let mut parts = Vec::from_iter((row.seeds != self.max_seeds).then(|| seeds(row.seeds)));
        parts.extend(nonzero(&[
            (row.failed_seeds.len(), "failed"),
            (row.collapsed_seeds.len(), "collapsed"),
        ]));
        if parts.is_empty() {
            String::new()
        } else {
            format!(" ({})", parts.join(", "))
        }
    }

    pub fn note(&self) -> Vec<String> {
        let mut note = vec![self.style.legend(self.max_seeds)];
        note.extend(
            (!self.best.is_empty()).then(|| "Bold: the highest, clearly so or not.".to_owned()),
        );
        let unlike = self.columns.iter().map(|column| &column.name);
        let unlike: IndexSet<_> = unlike
            .filter(|&name| !self.results.references.contains_key(name))
            .cloned()
            .collect();
        note.extend((!unlike.is_empty()).then(|| {
            format!(
                "The rows answer different questions in {}.",
                listed(&unlike, "columns")
            )
        }));
        if !self.results.ranking.is_empty() {
            note.push(Ranking::RANKS_NOTE.to_owned());
            return note;
        } else if self.baselines.is_empty() {
            note.extend((self.rows.len() > 1).then(|| "No difference is tested here.".to_owned()));
            return note;
        }
        let numbered = self
            .baselines
            .iter()
            .zip(1..)
            .map(|(name, number)| format!("({number}) {name}"));
        let baselines = if self.baselines.len() == 1 {
            self.baselines[0].clone()
        } else {
            numbered.collect::<Vec<_>>().join(", ")
        };
        note.push(format!(
            "↑↓: clearly above or below {baselines}; {CORRECTED}."
        ));
        note.extend(unmarked(
            self.tested().map(|(.., comparison)| &comparison.contrast),
        ));
        // A cell that was never tested must not pass for one with no clear difference.
        let rows: IndexSet<_> = self
            .tested()
            .map(|(row, ..)| (&row.run, &row.label))
            .collect();
        let columns: IndexSet<_> = self
            .tested()
            .map(|(_, column, _)| column.name.clone())
            .collect();
        if rows.len() + self.baselines.len() < self.rows.len() || columns.len() < self.columns.len()
        {
            let rows = rows.into_iter().map(|(_, label)| label.clone()).collect();
            note.push(format!(
                "Tested: only {} on {}.",
                listed(&rows, "rows"),
                listed(&columns, "columns")
            ));
        }
        note
    }
}

/// Why a small p may have no arrow.
pub(super) fn unmarked<'a>(mut contrasts: impl Iterator<Item = &'a Contrast>) -> Option<String> {
    let caveat = contrasts.find_map(|contrast| contrast.caveat.filter(|_| contrast.is_clear()))?;
    Some(format!("A mere lead has no arrow: {}.", caveat.describe()))
}

pub(super) fn arrow(contrast: &Contrast) -> &'static str {
    match contrast.outcome {
        Decision::Better => "↑",
        Decision::Worse => "↓",
        _ => "",
    }
}

pub(super) fn reference_rows(columns: Vec<Option<&References>>) -> Vec<Row> {
    let names: IndexSet<_> = columns
        .iter()
        .flatten()
        .flat_map(|references| references.0.keys())
        .collect();
    let cell = |name, column: &Option<&References>| {
        column
            .and_then(|references| references.0.get(name))
            .map_or_else(Cell::missing, |&share| Cell::plain(percent(share)))
    };
    names
        .into_iter()
        .map(|&name| {
            (
                name.to_owned(),
                columns.iter().map(|column| cell(name, column)).collect(),
            )
        })
        .collect()
}

pub(super) fn seeds(count: usize) -> String {
    format!("{count} seed{}", if count == 1 { "" } else { "s" })
}

fn listed(names: &IndexSet<String>, plural: &str) -> String {
    if names.len() > MAX_NAMED {
        format!("{} {plural}", names.len())
    } else {
        Vec::from_iter(names.clone()).join("; ")
    }
}
