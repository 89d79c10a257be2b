//! CSV and TSV. Every cell is text.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::cmp::Reverse;
use std::path::Path;
use std::sync::Arc;

use regex::Regex;

use super::header::{FIRST_ROWS, Header, HeaderCandidate};
use super::{Convert, Place, ReadOptions, Records, check_size};
use crate::base::files::MAX_RECORD_BYTES;
use crate::{Problem, Result};

const SEPARATORS: [u8; 4] = *b",\t;|";
const QUOTED: &str = r#""(?:[^"]|"")*""#;

struct Record<'a> {
    line: usize,
    written: &'a str,
    cells: csv::StringRecord,
}

pub(super) fn read<T>(
    file: &Arc<Path>,
    text: &str,
    expected: ReadOptions<'_>,
    convert: Convert<'_, T>,
) -> Result<Records<T>> {
    let Some((separator, first_rows, top)) = find_top(text, expected) else {
        return Ok(Vec::new());
    };
    let place = |line| Place {
        file: file.clone(),
        line,
    };
    let header = Header::new(&cells_of(&first_rows), top, expected);
    let top = &first_rows[top.index];
    let header = header.map_err(|problem| problem.at(place(top.line)))?;
    let text = without_spaces_before_quotes(text, separator, top);

    let sign = regex::escape(&char::from(separator).to_string());
    let first_line = top.line;
    let cell = format!(r#"(?:{QUOTED} *|[^"{sign}][^{sign}]*)?"#);
    let well_quoted = LazyCell::new(|| {
        Regex::new(&format!(r"\A{cell}(?:{sign}{cell})*\z")).expect("it is valid")
    });
    let is_sound =
        |record: &Record<'_>| !record.written.contains('"') || well_quoted.is_match(record.written);
    let body =
        |quoting| records(&text, separator, quoting).filter(|record| record.line >= first_line);
    // Many TSV files know no quoting, and their quotes are part of the text.
    let quoting = separator != b'\t' || body(true).all(|record| is_sound(&record));

    let row = |record: Record<'_>| {
        let place = place(record.line);
        check_size(record.written.len(), &place)?;
        if quoting && !is_sound(&record) {
            let problem =
                Problem::new("a quote is not closed, or stands alone within a quoted cell")
                    .at(place);
            return Err(
                problem.hint("put the whole cell in quotes, and double each quote inside it")
            );
        }
        let hint = "put quotes around a cell that holds the separator or a line break";
        header
            .row(&record.cells, place)
            .map_err(|problem| problem.hint(hint))
            .and_then(convert)
    };
    Ok(body(quoting)
        .filter(|record| !header.is(&record.cells))
        .map(row)
        .collect())
}

/// The separator that gives the best header, with the first rows and the header's place among them.
fn find_top<'a>(
    text: &'a str,
    expected: ReadOptions<'_>,
) -> Option<(u8, Vec<Record<'a>>, HeaderCandidate)> {
    let start = &text[..text.floor_char_boundary(MAX_RECORD_BYTES as usize)];
    let with_separator = |separator| {
        let rows: Vec<_> = records(start, separator, true).take(FIRST_ROWS).collect();
        HeaderCandidate::find(&cells_of(&rows), expected).map(|top| (separator, rows, top))
    };
    SEPARATORS
        .into_iter()
        .filter_map(with_separator)
        .min_by_key(|(_, rows, top)| (Reverse(top.fit), rows[top.index].line))
}

fn cells_of<'a>(records: &'a [Record<'_>]) -> Vec<&'a csv::StringRecord> {
    records.iter().map(|record| &record.cells).collect()
}

/// The rows that hold anything.
fn records(text: &str, separator: u8, quoting: bool) -> impl Iterator<Item = Record<'_>> {
    let mut builder = csv::ReaderBuilder::new();
    builder
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .quoting(quoting)
        .trim(csv::Trim::All);
    let mut reader = builder.from_reader(text.as_bytes());
    let next = move || {
        let before = reader.position().clone();
        let mut cells = csv::StringRecord::new();
        // Reading valid text from memory, with any number of cells, cannot fail.
        reader
            .read_record(&mut cells)
            .ok()
            .filter(|&has_read| has_read)?;
        let span = &text[before.byte() as usize..reader.position().byte() as usize];
        let empty_lines = span.len() - span.trim_start_matches('\n').len();
        Some(Record {
            line: before.line() as usize + empty_lines,
            written: span.trim_matches('\n'),
            cells,
        })
    };
    std::iter::from_fn(next).filter(|record| record.cells.iter().any(|cell| !cell.is_empty()))
}

/// Where the header has a space after each separator, so have the rows, and a quote after it opens a cell.
fn without_spaces_before_quotes<'a>(
    text: &'a str,
    separator: u8,
    top: &Record<'_>,
) -> Cow<'a, str> {
    let sign = char::from(separator).to_string();
    if !top
        .written
        .split(&sign)
        .skip(1)
        .all(|cell| cell.starts_with(' '))
    {
        return text.into();
    }
    let spaced =
        Regex::new(&format!("(?m)(^|{}) *({QUOTED})", regex::escape(&sign))).expect("it is valid");
    spaced.replace_all(text, "$1$2")
}
