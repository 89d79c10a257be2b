//! A sweep's results with one axis across, and all else that differs down.

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::latex::{Block, Cell, PaperTable};
use super::paper::{Marks, reference_rows};
use super::style::Style;
use super::table::{Table, fields};
use crate::Problem;
use crate::analysis::compare::{ResultColumn, ResultRow, Results};
use crate::methods::search::{Naming, label, short_axis, short_names};

pub(crate) struct Grid<'a> {
    results: &'a Results,
    rows: Vec<&'a ResultRow>,
    /// The short name of the axis that runs across.
    across: &'a str,
    values: IndexSet<&'a Value>,
    /// Each line's name, and its arm at each value.
    lines: Vec<(String, Vec<Option<&'a ResultRow>>)>,
    /// Each gets a grid.
    columns: Vec<&'a ResultColumn>,
}

impl<'a> Grid<'a> {
    /// The last axis runs across, unless another is named. Without `each_set`, a split's sets are shown only together.
    pub fn new(
        results: &'a Results,
        across: Option<&str>,
        each_set: bool,
    ) -> Result<Self, Problem> {
        let rows: Vec<_> = results
            .rows
            .iter()
            .filter(|row| !row.is_confirmation)
            .collect();
        let values_of = |axis: &str| -> IndexSet<_> {
            rows.iter().filter_map(|row| row.point.get(axis)).collect()
        };
        let mut axes: IndexSet<_> = rows
            .iter()
            .flat_map(|row| row.point.keys())
            .map(String::as_str)
            .collect();
        axes.retain(|axis| values_of(axis).len() > 1);
        let is_named = |axis: &&str| {
            across.is_none_or(|name| name == *axis || name == short_axis(axis, &axes))
        };
        let Some(axis) = axes.iter().copied().rfind(is_named) else {
            return Err(match across.filter(|_| !axes.is_empty()) {
                Some(name) => Problem::new(format!("no axis `{name}` varies here"))
                    .suggest(name, axes.iter().copied()),
                None => Problem::new("a grid needs a sweep, and no axis varies here")
                    .hint("leave out `--grid`"),
            });
        };
        let mut values = values_of(axis);
        if values.iter().all(|value| value.is_number()) {
            values.sort_by(|a, b| {
                a.as_f64()
                    .unwrap_or_default()
                    .total_cmp(&b.as_f64().unwrap_or_default())
            });
        }

        let mut lines = IndexMap::new();
        for &row in &rows {
            let mut others = row.point.clone();
            let value = others.shift_remove(axis);
            let key = (
                results.qualified(row, &row.variant_label),
                others.values().map(label).collect::<Vec<_>>(),
            );
            let (_, _, cells) = lines
                .entry(key)
                .or_insert_with(|| (row, others, vec![None; values.len()]));
            match value.and_then(|value| values.get_index_of(&value)) {
                Some(index) => cells[index] = Some(row),
                // An arm without the axis is the same at each of its values.
                None => cells.fill(Some(row)),
            }
        }
        let namings = lines.iter().map(|((variant, _), (row, point, _))| Naming {
            name: &row.arm,
            variant,
            label: None,
            point,
        });
        let names = short_names(&namings.collect::<Vec<_>>());
        let mut splits = IndexSet::new();
        Ok(Self {
            results,
            rows,
            across: short_axis(axis, &axes),
            values,
            lines: names
                .into_iter()
                .zip(lines.into_values().map(|(.., cells)| cells))
                .collect(),
            columns: results
                .columns
                .iter()
                .filter(|column| each_set || splits.insert(column.split))
                .collect(),
        })
    }

    pub fn render(&self, style: Style) -> String {
        style.render(|| self.table(style), || self.paper_table(style))
    }

    fn table(&self, style: Style) -> Table {
        let mut rows = Vec::new();
        for &column in &self.columns {
            for (name, arms) in &self.lines {
                let mut row = fields!["arm" => name, "on" => self.results.title(column)];
                for (value, arm) in self.values.iter().zip(arms) {
                    let header = format!("{}={}", self.across, label(value));
                    let cell = arm.and_then(|arm| arm.cell(column));
                    let spread = cell.map(|cell| cell.spread);
                    let interval = cell.and_then(|cell| cell.interval);
                    row.extend(style.fields(header.clone(), &header, spread, interval));
                }
                rows.push(row);
            }
        }
        Table::from_fields(rows, 2, 0)
    }

    fn paper_table(&self, style: Style) -> PaperTable {
        let marks = Marks::new(self.results, &self.rows, &self.columns, style);
        let block = |column: &&ResultColumn| {
            let cell = |row: &Option<&ResultRow>| {
                row.map_or_else(Cell::missing, |row| marks.cell(row, column))
            };
            let references = self.results.references.get(&column.name);
            Block {
                corner: format!("{}, by {}", self.results.title(column), self.across),
                header: self.values.iter().map(|value| label(value)).collect(),
                rows: self
                    .lines
                    .iter()
                    .map(|(name, arms)| (name.clone(), arms.iter().map(cell).collect()))
                    .collect(),
                references: reference_rows(vec![references; self.values.len()]),
            }
        };
        let mut note = marks.note();
        let incomplete = self
            .rows
            .iter()
            .map(|row| (&row.label, marks.seeds_note(row)))
            .filter(|(_, seeds)| !seeds.is_empty());
        note.extend(incomplete.map(|(label, seeds)| format!("{label}{seeds}.")));
        PaperTable {
            blocks: self.columns.iter().map(block).collect(),
            note,
        }
    }
}
