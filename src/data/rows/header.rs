//! The header of a grid of cells: which row it is, and the records that it makes of the others.

use std::collections::HashSet;

use csv::StringRecord;

use super::{Place, ReadOptions, Row, normalize_name};
use crate::Problem;

/// The header is among this many rows, so thirty may stand above it.
pub(super) const FIRST_ROWS: usize = 31;
pub(super) const MAX_COLUMNS: usize = 1000;

/// The row that is most like a header.
#[derive(Clone, Copy, Default)]
pub(super) struct HeaderCandidate {
    pub index: usize,
    /// The wanted names in it, and then the rows that are as wide as it is.
    pub fit: (usize, usize),
    /// Whether it holds a wanted name that is no mere letter or number, as an answer would be.
    pub is_clear: bool,
}

impl HeaderCandidate {
    pub fn find(rows: &[&StringRecord], expected: ReadOptions<'_>) -> Option<Self> {
        if !expected.header.is_empty() {
            let fit = (usize::from(rows.first()?.len() == expected.header.len()), 0);
            return Some(Self {
                index: 0,
                fit,
                is_clear: true,
            });
        }
        let filled = |row: &StringRecord| row.iter().filter(|cell| !cell.is_empty()).count();
        let candidate = |(index, row): (usize, &&StringRecord)| {
            let wanted: HashSet<_> = row
                .iter()
                .take(MAX_COLUMNS)
                .filter(|cell| (expected.is_wanted)(cell))
                .collect();
            let is_word =
                |cell: &&&str| cell.chars().filter(|letter| letter.is_alphabetic()).count() > 1;
            let words = wanted.iter().filter(is_word).count();
            // A title is narrower than its header. Below a row that is as wide, a stray name is only data.
            let is_widest = rows[..index]
                .iter()
                .all(|above| filled(above) < filled(row));
            let alike = rows.iter().filter(|other| other.len() == row.len()).count();
            // A cell that was not split may spell a name, but the true header has more.
            let fit = if row.len() > 1 {
                (wanted.len() + 1, alike)
            } else {
                (wanted.len(), 0)
            };
            (is_widest || (words > 0 && words + wanted.len() >= 4)).then_some(Self {
                index,
                fit,
                is_clear: words > 0,
            })
        };
        rows.iter()
            .enumerate()
            .filter_map(candidate)
            .min_by_key(|top| std::cmp::Reverse(top.fit))
    }
}

pub(super) struct Header {
    names: Vec<String>,
    /// Without the nameless columns at its end.
    width: usize,
}

impl Header {
    /// `rows` are the first of the grid, and are not empty.
    pub fn new(
        rows: &[&StringRecord],
        top: HeaderCandidate,
        expected: ReadOptions<'_>,
    ) -> Result<Self, Problem> {
        if !top.is_clear {
            (expected.check_start)(
                &rows[top.index..]
                    .iter()
                    .map(|row| row.iter().collect())
                    .collect::<Vec<_>>(),
            )?;
        }
        let names: Vec<_> = match expected.header {
            [] => rows[top.index].iter().map(String::from).collect(),
            given => given.to_vec(),
        };
        if names.len() > MAX_COLUMNS {
            return Err(too_wide());
        }
        let mut seen = HashSet::new();
        if let Some(name) = names
            .iter()
            .find(|name| !normalize_name(name).is_empty() && !seen.insert(*name))
        {
            return Err(Problem::new(format!("two columns are named `{name}`")).hint("rename one"));
        }
        Ok(Self {
            width: names
                .iter()
                .rposition(|name| !name.is_empty())
                .map_or(0, |last| last + 1),
            names,
        })
    }

    /// Files that were joined end to end repeat their header.
    pub fn is(&self, cells: &StringRecord) -> bool {
        cells
            .iter()
            .take(self.width)
            .eq(self.names[..self.width].iter().map(String::as_str))
    }

    pub fn row(&self, cells: &StringRecord, place: Place) -> Result<Row, Problem> {
        if cells.len() < self.width || cells.iter().skip(self.width).any(|cell| !cell.is_empty()) {
            let message = format!(
                "the row has {} cells, and the header has {}",
                cells.len(),
                self.width
            );
            return Err(Problem::new(message).at(place));
        }
        let named = self
            .names
            .iter()
            .zip(cells)
            .filter(|(name, _)| !name.is_empty());
        Ok(Row {
            place,
            fields: named
                .map(|(name, cell)| (name.clone(), cell.into()))
                .collect(),
        })
    }
}

pub(super) fn too_wide() -> Problem {
    Problem::new(format!(
        "the table has more than the limit of {MAX_COLUMNS} columns"
    ))
}
