//! How a table shows an accuracy's uncertainty, and what it says of its origin.

use super::latex::{Cell, PaperTable};
use super::table::{Field, Format, Table, markdown_text, percent, precise_percent};
use crate::analysis::compare::Revision;
use crate::analysis::stats::Spread;
use crate::store::Version;

/// What stands beside a mean over seeds.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Uncertainty {
    /// The standard deviation over seeds
    Sd,
    /// The 95% interval, over passages and seeds
    Interval,
    Both,
    None,
}

#[derive(Clone, Copy)]
pub(crate) struct Style {
    pub format: Format,
    pub uncertainty: Uncertainty,
}

/// What decides a table's default uncertainty, beside its format.
#[derive(Clone, Copy)]
pub(crate) enum TableKind {
    List,
    Ranking,
    Grid,
}

impl Style {
    /// That of the terminal and the report.
    pub(super) const TEXT: Self = Self {
        format: Format::Markdown,
        uncertainty: Uncertainty::Sd,
    };

    pub fn new(format: Format, kind: TableKind, uncertainty: Option<Uncertainty>) -> Self {
        let default = match (format, kind) {
            // Most sides of a ranking have one seed, and so no standard deviation.
            (Format::Latex, _) | (Format::Markdown, TableKind::Ranking) => Uncertainty::Interval,
            (Format::Csv, TableKind::Ranking) => Uncertainty::Both,
            (Format::Csv, TableKind::Grid) => Uncertainty::None,
            _ => Uncertainty::Sd,
        };
        Self {
            format,
            uncertainty: uncertainty.unwrap_or(default),
        }
    }

    pub(super) fn render(
        self,
        table: impl FnOnce() -> Table,
        paper_table: impl FnOnce() -> PaperTable,
    ) -> String {
        match self.format {
            Format::Markdown => table().markdown(),
            Format::Csv => table().csv(),
            Format::Latex => paper_table().latex(),
        }
    }

    /// A spreadsheet wants one plain number in each cell.
    pub(super) fn is_numeric(self) -> bool {
        self.format == Format::Csv
    }

    fn has_sd(self) -> bool {
        matches!(self.uncertainty, Uncertainty::Sd | Uncertainty::Both)
    }

    fn has_interval(self) -> bool {
        matches!(self.uncertainty, Uncertainty::Interval | Uncertainty::Both)
    }

    fn figure(self, spread: Spread) -> String {
        match self.has_sd() {
            true => spread.to_string(),
            false => percent(spread.mean),
        }
    }

    /// `41.5 ± 1.1 (39.0 to 44.0)`.
    pub(super) fn text(self, spread: Spread, interval: Option<[f64; 2]>) -> String {
        let figure = self.figure(spread);
        match interval.filter(|_| self.has_interval()) {
            Some(ends) => format!("{figure} ({})", ends.map(percent).join(" to ")),
            None => figure,
        }
    }

    /// One accuracy under `header`. In a spreadsheet, `NAME sd`, `NAME low` and `NAME high` follow it.
    pub(super) fn fields(
        self,
        header: String,
        name: &str,
        spread: Option<Spread>,
        interval: Option<[f64; 2]>,
    ) -> Vec<Field> {
        if !self.is_numeric() {
            let text = spread.map(|spread| self.text(spread, interval));
            return vec![(header, text.unwrap_or_default())];
        }
        let mut numbers = vec![(header, spread.map(|spread| spread.mean))];
        if self.has_sd() {
            numbers.push((format!("{name} sd"), spread.and_then(|spread| spread.sd)));
        }
        if self.has_interval() {
            numbers.push((format!("{name} low"), interval.map(|ends| ends[0])));
            numbers.push((format!("{name} high"), interval.map(|ends| ends[1])));
        }
        let field = |(header, share): (_, Option<f64>)| {
            (header, share.map(precise_percent).unwrap_or_default())
        };
        numbers.into_iter().map(field).collect()
    }

    /// It is bold if its mean prints as `best` does.
    pub(super) fn paper_cell(
        self,
        spread: Spread,
        interval: Option<[f64; 2]>,
        best: Option<&String>,
    ) -> Cell {
        let interval = interval.filter(|_| self.has_interval());
        Cell {
            interval: interval.map_or(String::new(), |ends| ends.map(percent).join("–")),
            is_bold: best == Some(&percent(spread.mean)),
            ..Cell::plain(self.figure(spread).replace(' ', ""))
        }
    }

    /// What the cells of a paper's table mean.
    pub(super) fn legend(self, seeds: usize) -> String {
        let (mean, over) = match (seeds, self.has_sd()) {
            (0 | 1, _) => (" of one seed".to_owned(), "passages only"),
            (_, false) => (format!(", mean of {seeds} seeds"), "passages and seeds"),
            (_, true) => (
                format!(", mean ± standard deviation of {seeds} seeds"),
                "passages and seeds",
            ),
        };
        match self.has_interval() {
            true => format!("Accuracy (%){mean}, with 95% intervals over {over}."),
            false => format!("Accuracy (%){mean}."),
        }
    }

    /// A table travels without the terminal's notes, so it takes its origin along. CSV has no room for that, and
    /// LaTeX's own note tells of corrections.
    pub fn with_origin<'a>(
        self,
        table: String,
        versions: impl IntoIterator<Item = &'a Version>,
        corrections: Option<&Revision>,
    ) -> String {
        let versions = versions.into_iter();
        match self.format {
            Format::Csv => table,
            Format::Latex => {
                String::from_iter(versions.map(|version| format!("% From {version}.\n"))) + &table
            }
            Format::Markdown => {
                let what_ifs = versions.filter(|version| !version.set.is_empty());
                let notes = what_ifs
                    .map(|version| format!("From {version}."))
                    .chain(corrections.map(Revision::headline));
                table
                    + &String::from_iter(notes.map(|note| format!("\n{}\n", markdown_text(&note))))
            }
        }
    }
}
