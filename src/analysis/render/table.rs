//! Rows of text, as Markdown and for spreadsheets. Names stay text in both.

use std::ops::Range;

use crate::base::names::joined_names;

/// A row of whatever can be displayed.
macro_rules! cells {
    ($($cell:expr),* $(,)?) => {
        vec![$($cell.to_string()),*]
    };
}
pub(super) use cells;

/// A row's headers, each with its cell.
macro_rules! fields {
    ($($header:expr => $cell:expr),* $(,)?) => {
        vec![$(($header.to_string(), $cell.to_string())),*]
    };
}
pub(super) use fields;

#[derive(Clone, Debug, Default)]
pub(crate) struct Table {
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// The columns that hold our own numbers, and are set to the right.
    pub figures: Range<usize>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Format {
    #[value(alias = "md")]
    Markdown,
    Csv,
    Latex,
}

pub(super) fn percent(share: f64) -> String {
    format!("{:.1}", 100.0 * share)
}

/// For a spreadsheet.
pub(super) fn precise_percent(share: f64) -> String {
    format!("{:.2}", 100.0 * share)
}

/// `2 failed`, for each count above zero.
pub(super) fn nonzero(counts: &[(usize, &str)]) -> Vec<String> {
    counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("{count} {what}"))
        .collect()
}

/// A header and one cell.
pub(super) type Field = (String, String);

/// A header and its cells.
pub(super) type Column = (String, Vec<String>);

/// Each cell is an accuracy and the sets that it pools. They are named in the header or, if they differ, in each cell.
pub(crate) fn pooled_column(
    cells: Vec<Option<(String, Vec<String>)>>,
    header: impl Fn(&str) -> String,
) -> Column {
    let kinds: indexmap::IndexSet<_> = cells
        .iter()
        .flatten()
        .map(|(_, sets)| joined_names(sets))
        .collect();
    let shared = kinds.first().filter(|_| kinds.len() == 1);
    let text = |cell: &Option<(String, Vec<String>)>| match (cell, shared) {
        (None, _) => "-".to_owned(),
        (Some((accuracy, _)), Some(_)) => accuracy.clone(),
        (Some((accuracy, sets)), None) => format!("{accuracy} ({})", joined_names(sets)),
    };
    (
        header(shared.map_or("", String::as_str)).trim().to_owned(),
        cells.iter().map(text).collect(),
    )
}

impl Table {
    /// Columns of names, and then of numbers.
    pub(super) fn new(names: &[&str], numbers: &[&str], rows: Vec<Vec<String>>) -> Self {
        let header: Vec<_> = names
            .iter()
            .chain(numbers)
            .map(ToString::to_string)
            .collect();
        Self {
            figures: names.len()..header.len(),
            header,
            rows,
        }
    }

    /// All rows have the same headers. The first `names` of them and the last `remarks` are not numbers.
    pub(super) fn from_fields(rows: Vec<Vec<Field>>, names: usize, remarks: usize) -> Self {
        let first = rows.first().into_iter().flatten();
        let header: Vec<_> = first.map(|(header, _)| header.clone()).collect();
        let cells = |row: Vec<Field>| row.into_iter().map(|(_, cell)| cell).collect();
        Self {
            figures: names..header.len().saturating_sub(remarks),
            header,
            rows: rows.into_iter().map(cells).collect(),
        }
    }

    pub fn from_columns(columns: Vec<Column>, figures: Range<usize>) -> Self {
        let length = columns.first().map_or(0, |(_, cells)| cells.len());
        let rows = (0..length)
            .map(|row| {
                columns
                    .iter()
                    .map(|(_, cells)| cells[row].clone())
                    .collect()
            })
            .collect();
        Self {
            header: columns.into_iter().map(|(header, _)| header).collect(),
            rows,
            figures,
        }
    }

    pub(super) fn columns(self) -> impl Iterator<Item = Column> {
        let column = move |(index, header): (usize, String)| {
            let cells = self.rows.iter().map(|row| row[index].clone());
            (header, cells.collect())
        };
        self.header.into_iter().enumerate().map(column)
    }

    pub fn is_numeric(&self, column: usize) -> bool {
        self.figures.contains(&column)
    }

    /// The first column becomes the header.
    pub fn transposed(self) -> Self {
        let column = |mut cells: Vec<String>| (cells.remove(0), cells);
        Self::from_columns(
            [self.header]
                .into_iter()
                .chain(self.rows)
                .map(column)
                .collect(),
            0..0,
        )
    }

    pub fn markdown(&self) -> String {
        let escaped = |row: &Vec<String>| {
            row.iter()
                .map(|cell| markdown_text(cell))
                .collect::<Vec<_>>()
        };
        let mut lines: Vec<_> = std::iter::once(&self.header)
            .chain(&self.rows)
            .map(escaped)
            .collect();
        lines.insert(
            1,
            (0..self.header.len())
                .map(|column| {
                    if self.is_numeric(column) {
                        "---:"
                    } else {
                        "---"
                    }
                    .to_owned()
                })
                .collect(),
        );
        lines
            .iter()
            .map(|cells| format!("| {} |\n", cells.join(" | ")))
            .collect()
    }

    pub fn csv(&self) -> String {
        // Our own negative numbers must stay numbers.
        let guarded = |(column, cell): (usize, &String)| match self.is_numeric(column)
            && cell.parse::<f64>().is_ok()
        {
            true => cell.clone(),
            false => spreadsheet_text(cell),
        };
        let mut writer = csv::Writer::from_writer(Vec::new());
        for row in std::iter::once(&self.header).chain(&self.rows) {
            writer
                .write_record(row.iter().enumerate().map(guarded))
                .expect("all rows are as long as the header");
        }
        String::from_utf8_lossy(&writer.into_inner().expect("it writes to memory")).into_owned()
    }
}

pub(super) fn markdown_text(text: &str) -> String {
    let escaped = |c: char| match c {
        '<' => "&lt;".to_owned(),
        '>' => "&gt;".to_owned(),
        '&' => "&amp;".to_owned(),
        '\\' | '|' | '*' | '_' | '`' | '[' | ']' | '~' | '$' => format!("\\{c}"),
        _ if c.is_control() => " ".to_owned(),
        _ => c.to_string(),
    };
    text.chars().map(escaped).collect()
}

/// A spreadsheet takes a cell with a leading apostrophe as text, and not as a formula.
fn spreadsheet_text(text: &str) -> String {
    // Where the list separator is a semicolon or a tab, a cell starts after those too.
    let guarded = |part: &str| {
        format!(
            "{}{part}",
            if part.trim_start().starts_with(['=', '+', '-', '@']) {
                "'"
            } else {
                ""
            }
        )
    };
    text.split_inclusive([';', '\t', '\r', '\n'])
        .map(guarded)
        .collect()
}
