//! Tables of results, and their forms for papers and spreadsheets. Names stay text in all of them.

use std::ops::Range;

use indexmap::IndexMap;
use serde::Serialize;

use super::{ALL_SETS, ArmSummary, Run, Spread};
use crate::data::Split;
use crate::{Problem, Result};

#[derive(Clone, Debug, Default)]
pub(crate) struct Table {
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// The columns that hold our own numbers, and are set to the right.
    pub figures: Range<usize>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Format {
    #[value(alias = "md")]
    Markdown,
    Csv,
    Latex,
}

/// Accuracy over seeds, for some sets and splits.
#[derive(Serialize)]
pub(crate) struct Results {
    pub columns: Vec<String>,
    pub rows: Vec<ResultRow>,
}

#[derive(Serialize)]
pub(crate) struct ResultRow {
    pub run: String,
    pub arm: String,
    pub seeds: usize,
    pub collapsed_seeds: Vec<u64>,
    pub failed_seeds: Vec<u64>,
    pub cells: IndexMap<String, Option<Spread>>,
}

impl Results {
    pub fn of(runs: &[Run], sets: &[String], splits: &[Split], only_best: bool) -> Result<Self> {
        let summaries = runs.iter().flat_map(|run| run.summaries().into_iter().zip(std::iter::repeat(run.title())));
        let arms: Vec<_> = summaries.filter(|(arm, _)| arm.chosen || !only_best).collect();
        let present = |split| ArmSummary::sets(arms.iter().map(|(arm, _)| arm), split);
        let known: indexmap::IndexSet<_> =
            splits.iter().flat_map(|&split| present(split)).chain([ALL_SETS.to_owned()]).collect();
        if let Some(stranger) = sets.iter().find(|&set| !known.contains(set)) {
            return Err(Problem::new(format!("no arm has results on `{stranger}`"))
                .suggest(stranger, known.iter().map(String::as_str))
                .into());
        }
        let of_split = |&split: &Split| {
            if sets.is_empty() { present(split) } else { sets.to_vec() }
                .into_iter()
                .map(move |set| (format!("{set} {split}"), (split, set)))
        };
        let columns: IndexMap<_, _> = splits.iter().flat_map(of_split).collect();
        let row = |(arm, run): (ArmSummary, String)| ResultRow {
            cells: columns
                .iter()
                .map(|(name, (split, set))| (name.clone(), arm.on(*split).get(set).copied()))
                .collect(),
            run,
            arm: arm.name,
            seeds: arm.finished,
            collapsed_seeds: arm.collapsed_seeds,
            failed_seeds: arm.failed_seeds,
        };
        Ok(Self { rows: arms.into_iter().map(row).collect(), columns: columns.into_keys().collect() })
    }

    pub fn render(&self, format: Format) -> String {
        match format {
            Format::Markdown => self.table(false).markdown(),
            Format::Csv => self.table(true).csv(),
            Format::Latex => self.table(false).latex(),
        }
    }

    /// A spreadsheet wants the mean and the spread as two plain numbers.
    fn table(&self, as_numbers: bool) -> Table {
        let names_runs = self.rows.iter().any(|row| row.run != self.rows[0].run);
        let mut header: Vec<_> =
            ["run", "arm", "seeds"].into_iter().skip(usize::from(!names_runs)).map(String::from).collect();
        let first_figure = header.len() - 1;
        header.extend(self.columns.iter().flat_map(|name| {
            if as_numbers { vec![format!("{name} mean"), format!("{name} sd")] } else { vec![name.clone()] }
        }));
        let percent = |share: Option<f64>| share.map_or(String::new(), |share| format!("{:.2}", 100.0 * share));
        let cell = |cell: &Option<Spread>| match cell {
            _ if as_numbers => {
                vec![percent(cell.map(|spread| spread.mean)), percent(cell.and_then(|spread| spread.sd))]
            }
            Some(spread) => vec![spread.to_string()],
            None => vec!["-".to_owned()],
        };
        let row = |row: &ResultRow| {
            let first =
                [row.run.clone(), row.arm.clone(), row.seeds.to_string()].into_iter().skip(usize::from(!names_runs));
            first.chain(row.cells.values().flat_map(cell)).collect()
        };
        Table { figures: first_figure..header.len(), header, rows: self.rows.iter().map(row).collect() }
    }
}

impl Table {
    pub fn is_figure(&self, column: usize) -> bool {
        self.figures.contains(&column)
    }

    fn lines(&self, escape: fn(&str) -> String) -> impl Iterator<Item = Vec<String>> {
        std::iter::once(&self.header).chain(&self.rows).map(move |row| row.iter().map(|cell| escape(cell)).collect())
    }

    fn markdown(&self) -> String {
        let mut lines: Vec<_> = self.lines(markdown_text).collect();
        lines.insert(
            1,
            (0..self.header.len())
                .map(|column| if self.is_figure(column) { "---:" } else { "---" }.to_owned())
                .collect(),
        );
        lines.iter().map(|cells| format!("| {} |\n", cells.join(" | "))).collect()
    }

    fn csv(&self) -> String {
        let mut writer = csv::Writer::from_writer(Vec::new());
        self.lines(spreadsheet_text)
            .for_each(|cells| writer.write_record(cells).expect("all rows are as long as the header"));
        String::from_utf8_lossy(&writer.into_inner().expect("it writes to memory")).into_owned()
    }

    fn latex(&self) -> String {
        let columns: String =
            (0..self.header.len()).map(|column| if self.is_figure(column) { 'r' } else { 'l' }).collect();
        let mut lines = self.lines(latex_text).map(|cells| format!("{} \\\\\n", cells.join(" & ")));
        let (header, body) = (lines.next().unwrap_or_default(), lines.collect::<String>());
        format!("\\begin{{tabular}}{{{columns}}}\n\\hline\n{header}\\hline\n{body}\\hline\n\\end{{tabular}}\n")
    }
}

fn markdown_text(text: &str) -> String {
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
    let guarded =
        |part: &str| format!("{}{part}", if part.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" });
    text.split_inclusive([';', '\t', '\r', '\n']).map(guarded).collect()
}

fn latex_text(text: &str) -> String {
    let escaped = |c: char| match c {
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{c}"),
        '\\' => "\\textbackslash{}".to_owned(),
        '~' => "\\textasciitilde{}".to_owned(),
        '^' => "\\textasciicircum{}".to_owned(),
        '<' => "\\textless{}".to_owned(),
        '>' => "\\textgreater{}".to_owned(),
        '|' => "\\textbar{}".to_owned(),
        '±' => "$\\pm$".to_owned(),
        // After the `\\` that ends a row, these would be read as its options.
        '[' | ']' | '*' => format!("{{{c}}}"),
        _ if c.is_control() => " ".to_owned(),
        _ => c.to_string(),
    };
    text.chars().map(escaped).collect()
}
