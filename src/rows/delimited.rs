//! CSV and TSV. Every cell is text.

use std::borrow::Cow;
use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use regex::Regex;

use super::{Header, LARGEST_RECORD, Place, Row, check_size, plain_name};
use crate::{Problem, Result};

const SEPARATORS: [u8; 4] = *b",\t;|";
/// How many rows may stand above the header.
const MOST_TITLE_ROWS: usize = 30;
const MOST_COLUMNS: usize = 1000;
const QUOTED: &str = r#""(?:[^"]|"")*""#;

struct Record<'a> {
    line: usize,
    written: &'a str,
    cells: csv::StringRecord,
}

pub(super) fn read(file: &Arc<Path>, text: &str, header: Header<'_>) -> Result<Vec<Result<Row, Problem>>> {
    if text.trim().is_empty() {
        return Ok(Vec::new());
    }
    let (separator, top) = find_top(text, header);
    let place = |line| Place { file: file.clone(), line };
    let text = without_spaces_before_quotes(text, separator, &top);
    let names =
        if header.given.is_empty() { top.cells.iter().map(String::from).collect() } else { header.given.to_vec() };
    check_names(&names).map_err(|problem| problem.at(place(top.line)))?;

    let (sign, first_line) = (regex::escape(&char::from(separator).to_string()), top.line);
    let cell = format!(r#"(?:{QUOTED} *|[^"{sign}][^{sign}]*)?"#);
    let well_quoted = Regex::new(&format!(r"\A{cell}(?:{sign}{cell})*\z")).expect("it is valid");
    let is_sound = |record: &Record<'_>| !record.written.contains('"') || well_quoted.is_match(record.written);
    let body = |quoting| records(&text, separator, quoting).filter(|record| record.line >= first_line);
    // Many TSV files know no quoting, and their quotes are part of the text.
    let quoting = separator != b'\t' || body(true).all(|record| is_sound(&record));
    let width = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);

    let row = |record: Record<'_>| {
        let (place, cells) = (place(record.line), record.cells.len());
        check_size(record.written.len(), &place)?;
        if quoting && !is_sound(&record) {
            let problem = Problem::new("a quote is not closed, or stands alone within a quoted cell").at(place);
            return Err(problem.hint("put the whole cell in quotes, and double each quote inside it"));
        }
        if cells < width || record.cells.iter().skip(width).any(|cell| !cell.is_empty()) {
            let problem = Problem::new(format!("the row has {cells} cells, and the header has {width}")).at(place);
            return Err(problem.hint("put quotes around a cell that holds the separator or a line break"));
        }
        let named = names.iter().zip(&record.cells).filter(|(name, _)| !name.is_empty());
        Ok(Row { place, fields: named.map(|(name, cell)| (name.clone(), cell.into())).collect() })
    };
    // Files that were joined end to end repeat their header.
    let is_header = |record: &Record<'_>| record.cells.iter().take(width).eq(names[..width].iter().map(String::as_str));
    Ok(body(quoting).filter(|record| !is_header(record)).map(row).collect())
}

/// The separator and the row that give the most wanted names or, without a header, the right number of cells.
fn find_top<'a>(text: &'a str, header: Header<'_>) -> (u8, Record<'a>) {
    let start = &text[..text.floor_char_boundary(LARGEST_RECORD as usize)];
    let rows = if header.given.is_empty() { MOST_TITLE_ROWS + 1 } else { 1 };
    let candidates = SEPARATORS
        .into_iter()
        .flat_map(|separator| records(start, separator, true).take(rows).map(move |record| (separator, record)));
    let fit = |record: &Record<'_>| match header.given.len() {
        0 => {
            let wanted: HashSet<_> =
                record.cells.iter().take(MOST_COLUMNS).filter(|cell| (header.is_wanted)(cell)).collect();
            // A cell that was not split may spell a name, but the true header has more.
            wanted.len() + usize::from(record.cells.len() > 1)
        }
        count => usize::from(record.cells.len() == count),
    };
    let best = candidates.min_by_key(|(_, record)| (std::cmp::Reverse(fit(record)), record.line));
    best.unwrap_or((b',', Record { line: 1, written: "", cells: csv::StringRecord::new() }))
}

/// The rows that hold anything.
fn records(text: &str, separator: u8, quoting: bool) -> impl Iterator<Item = Record<'_>> {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(separator).quoting(quoting).trim(csv::Trim::All);
    let mut reader = builder.from_reader(text.as_bytes());
    let next = move || {
        let (before, mut cells) = (reader.position().clone(), csv::StringRecord::new());
        // Reading valid text from memory, with any number of cells, cannot fail.
        reader.read_record(&mut cells).ok().filter(|&has_read| has_read)?;
        let span = &text[before.byte() as usize..reader.position().byte() as usize];
        let empty_lines = span.len() - span.trim_start_matches('\n').len();
        Some(Record { line: before.line() as usize + empty_lines, written: span.trim_matches('\n'), cells })
    };
    std::iter::from_fn(next).filter(|record| record.cells.iter().any(|cell| !cell.is_empty()))
}

/// Where the header has a space after each separator, so have the rows, and a quote after it opens a cell.
fn without_spaces_before_quotes<'a>(text: &'a str, separator: u8, top: &Record<'_>) -> Cow<'a, str> {
    let sign = char::from(separator).to_string();
    if !top.written.split(&sign).skip(1).all(|cell| cell.starts_with(' ')) {
        return text.into();
    }
    let spaced = Regex::new(&format!("(?m)(^|{}) *({QUOTED})", regex::escape(&sign))).expect("it is valid");
    spaced.replace_all(text, "$1$2")
}

fn check_names(names: &[String]) -> Result<(), Problem> {
    if names.len() > MOST_COLUMNS {
        return Err(Problem::new(format!("the header has more than the limit of {MOST_COLUMNS} columns")));
    }
    let mut seen = HashSet::new();
    match names.iter().find(|name| !plain_name(name).is_empty() && !seen.insert(*name)) {
        Some(name) => Err(Problem::new(format!("two columns are named `{name}`")).hint("rename one")),
        None => Ok(()),
    }
}
