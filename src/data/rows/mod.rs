//! Files of records, however they were saved: CSV, TSV, JSON, JSON Lines, Parquet and Excel.

mod cell;
mod delimited;
mod header;
mod json;
mod panics;
mod parquet;
mod unread;
mod workbook;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

pub(crate) use cell::{parse_integer, parse_list, string_of, strings_of, text_of};
use encoding_rs::Encoding;
pub(crate) use json::array_items;
use serde_json::{Map, Value};
pub(crate) use unread::arrow_problem;

use crate::base::files::{self, MAX_RECORD_BYTES, MIB};
use crate::{Problem, Result};

/// All of RACE, with its passage in every row, is 200 MiB.
pub(crate) const MAX_FILE_BYTES: u64 = 4096 * MIB;

/// Where a record starts: its line, or its row in a file without lines.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Place {
    pub file: Arc<Path>,
    pub line: usize,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.display(), self.line)
    }
}

pub(crate) struct Row {
    pub place: Place,
    pub fields: Map<String, Value>,
}

type CheckStart = fn(&[Vec<&str>]) -> Result<(), Problem>;

/// What the caller knows of a file.
#[derive(Clone, Copy)]
pub(crate) struct ReadOptions<'a> {
    /// Whether a cell is one of the column names that the caller looks for. That tells a header from a title.
    pub is_wanted: &'a dyn Fn(&str) -> bool,
    /// The column names, if the file has none of its own.
    pub header: &'a [String],
    /// Is shown the first rows where none of them is clearly a header, and may refuse the file.
    pub check_start: CheckStart,
    /// None where the user has no way to name one.
    pub encoding: Option<&'static Encoding>,
    /// The field that gets a record's key, where records are the values of one JSON object.
    pub key_field: Option<&'static str>,
}

impl<'a> ReadOptions<'a> {
    pub fn names(is_wanted: &'a dyn Fn(&str) -> bool) -> Self {
        Self {
            is_wanted,
            header: &[],
            check_start: |_| Ok(()),
            encoding: None,
            key_field: None,
        }
    }
}

/// Each record, or what is wrong with it. Empty ones are passed over.
pub(crate) type Records<T = Row> = Vec<Result<T, Problem>>;

type Convert<'a, T> = &'a (dyn Fn(Row) -> Result<T, Problem> + Sync);

/// `warnings` is told of any part of the file that is not read.
pub(crate) fn read(
    path: &Path,
    expected: ReadOptions<'_>,
    warnings: &mut Vec<String>,
) -> Result<Records> {
    read_as(path, expected, warnings, &Ok)
}

/// As [`read`], but a text file's rows are converted as they come, and so are never all held.
pub(crate) fn read_as<T: Send>(
    path: &Path,
    expected: ReadOptions<'_>,
    warnings: &mut Vec<String>,
    convert: Convert<'_, T>,
) -> Result<Records<T>> {
    let converted = |rows: Records| rows.into_iter().map(|row| convert(row?)).collect();
    let file = Arc::from(path);
    let extension = format_of(path);
    unread::check(path)?;
    match extension.as_str() {
        "parquet" => return parquet::read(&file).map(converted),
        "xlsx" => return workbook::read(path, expected, warnings).map(converted),
        _ => {}
    }
    let bytes = files::read_bytes(path, MAX_FILE_BYTES)?;
    let decoded = files::decode(
        path,
        &bytes,
        expected.encoding.unwrap_or(encoding_rs::UTF_8),
    );
    let hint = "save it as UTF-8, or name its encoding with `encoding` in a spec or with `--encoding`; Excel's plain \
        CSV is `windows-1252` in Western Europe and the Americas";
    let mut text = decoded.map_err(|problem| {
        if expected.encoding.is_some() {
            problem.hint(hint)
        } else {
            problem
        }
    })?;
    drop(bytes);
    if text.starts_with("version https://git-lfs") {
        let problem = Problem::in_file(path, "the file is a Git LFS pointer, and not the data");
        return Err(problem.hint("run `git lfs pull`").into());
    }
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").replace('\r', "\n");
    }
    match matches!(extension.as_str(), "json" | "jsonl" | "ndjson") || starts_like_json(&text) {
        true => json::read(&file, &text, extension == "json", expected, convert),
        false => delimited::read(&file, &text, expected, convert),
    }
}

/// The extension beneath any `.gz`.
pub(crate) fn format_of(path: &Path) -> String {
    files::extension(&files::unpacked(path))
}

/// A title above a header may start with a bracket too, but hardly with one of these.
pub(crate) fn starts_like_json(text: &str) -> bool {
    let start: String = text
        .chars()
        .filter(|c| !c.is_whitespace())
        .take(2)
        .collect();
    matches!(start.as_str(), "{\"" | "[{")
}

/// A column's name without case, spaces or punctuation, so that `Option A` is `option_a`.
pub(crate) fn normalize_name(name: &str) -> String {
    if name.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return name.to_owned();
    }
    name.chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

pub(crate) fn check_size(bytes: usize, place: &Place) -> Result<(), Problem> {
    if bytes as u64 > MAX_RECORD_BYTES {
        let problem = Problem::new(format!(
            "the record is larger than the limit of {} MiB",
            MAX_RECORD_BYTES / MIB
        ));
        return Err(problem
            .at(place)
            .hint("check that this is the right file, and that every quote is closed"));
    }
    Ok(())
}
