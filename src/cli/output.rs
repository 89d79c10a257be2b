//! Results on stdout, for people or as JSON, and warnings on stderr.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::path::Path;

use clap::Args;
use comfy_table::{CellAlignment, Table, presets};
use serde::Serialize;

use crate::base::terminal::{Escaping, on_one_line};
use crate::base::warnings::Warnings;
use crate::{Error, Result, analysis};

#[derive(Args)]
pub(super) struct Output {
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

impl Output {
    pub fn print<T: Serialize>(
        &self,
        result: &T,
        for_people: impl FnOnce(&T) -> String,
    ) -> Result<()> {
        to_stdout(|stdout| {
            if self.json {
                serde_json::to_writer_pretty(&mut *stdout, result)?;
            } else {
                stdout.write_all(for_people(result).trim_end().as_bytes())?;
            }
            writeln!(stdout)
        })
    }
}

pub(super) fn to_stdout(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut stdout = Escaping(BufWriter::new(io::stdout().lock()));
    write(&mut stdout)
        .and_then(|()| stdout.flush())
        .map_err(Error::writing(Path::new("standard output")))
}

/// Aligned columns, or nothing if there are no rows.
pub(super) fn table(content: &analysis::Table) -> String {
    let mut table = Table::new();
    let cells = |row: &Vec<String>| {
        row.iter()
            .map(|cell| on_one_line(cell).into_owned())
            .collect::<Vec<_>>()
    };
    table
        .load_style(presets::NOTHING)
        .set_header(cells(&content.header))
        .add_rows(content.rows.iter().map(cells));
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        column.set_cell_alignment(if content.is_numeric(index) {
            CellAlignment::Right
        } else {
            CellAlignment::Left
        });
    }
    if content.rows.is_empty() {
        String::new()
    } else {
        table.trim_fmt()
    }
}

/// A [`table`] of fixed columns, of which `figures` are set to the right.
pub(super) fn tabulate<const N: usize>(
    header: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
    figures: Range<usize>,
) -> String {
    table(&analysis::Table {
        header: header.map(String::from).into(),
        rows: rows.map(Vec::from).collect(),
        figures,
    })
}

/// With a blank line between each two, and without the empty ones.
pub(super) fn paragraphs(mut parts: Vec<String>) -> String {
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n")
}

pub(super) fn warn(warnings: impl IntoIterator<Item = impl Display>) {
    warnings
        .into_iter()
        .for_each(|warning| tracing::warn!("warning: {warning}"));
}

/// For below a result, where they are part of it.
pub(super) fn warning_lines(warnings: &Warnings) -> impl Iterator<Item = String> {
    let sentences = warnings.sentences().into_iter();
    sentences.map(|warning| format!("warning: {warning}"))
}

/// Without the sign.
pub(super) fn percent(share: f64) -> String {
    format!("{:.1}", 100.0 * share)
}

/// `1 trial`, `2 trials`.
pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
