//! Files of records, however they were saved: CSV, TSV, JSON, JSON Lines and Parquet.

mod cell;
mod delimited;
mod json;
mod parquet;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

pub(crate) use cell::{list_in, text_of, whole_number};
pub(crate) use json::array_items;
use serde_json::{Map, Value};

use crate::files::{self, MIB};
use crate::{Problem, Result};

/// All of RACE, with its passage in every row, is 200 MiB.
pub(crate) const LARGEST_FILE: u64 = 4096 * MIB;
/// RACE's largest passage, with its questions, is about 10 KiB.
pub(crate) const LARGEST_RECORD: u64 = 4 * MIB;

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

/// What tells the header of a CSV or TSV file from a title above it.
#[derive(Clone, Copy)]
pub(crate) struct Header<'a> {
    /// Whether a cell is one of the column names that the caller looks for.
    pub is_wanted: &'a dyn Fn(&str) -> bool,
    /// The column names, if the file has none of its own.
    pub given: &'a [String],
}

/// Each record, or what is wrong with it. Empty ones are passed over.
pub(crate) fn read(path: &Path, header: Header<'_>) -> Result<Vec<Result<Row, Problem>>> {
    let (file, extension) = (Arc::from(path), files::extension(path));
    let refuse = |what: &str, hint: &str| Err(Problem::in_file(path, format!("the file is {what}")).hint(hint).into());
    match extension.as_str() {
        "parquet" => return parquet::read(&file),
        "xlsx" | "xls" | "ods" | "numbers" => return refuse("a spreadsheet", "save it as CSV (UTF-8)"),
        "gz" | "xz" | "zip" | "zst" | "bz2" | "tar" | "tgz" => return refuse("an archive", "unpack it first"),
        _ => {}
    }
    let mut text = files::read_text(path, LARGEST_FILE)?;
    if text.starts_with("version https://git-lfs") {
        return refuse("a Git LFS pointer, and not the data", "run `git lfs pull`");
    }
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").replace('\r', "\n");
    }
    let is_json = matches!(extension.as_str(), "json" | "jsonl" | "ndjson") || starts_like_json(&text);
    if is_json { json::read(&file, &text, extension == "json") } else { delimited::read(&file, &text, header) }
}

/// A title above a header may start with a bracket too, but hardly with one of these.
fn starts_like_json(text: &str) -> bool {
    let start: String = text.chars().filter(|c| !c.is_whitespace()).take(2).collect();
    matches!(start.as_str(), "{\"" | "[{")
}

/// A column's name without case, spaces or punctuation, so that `Option A` is `option_a`.
pub(crate) fn plain_name(name: &str) -> String {
    if name.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return name.to_owned();
    }
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

pub(crate) fn check_size(bytes: usize, place: &Place) -> Result<(), Problem> {
    if bytes as u64 > LARGEST_RECORD {
        let problem = Problem::new(format!("the record is larger than the limit of {} MiB", LARGEST_RECORD / MIB));
        return Err(problem.at(place).hint("check that this is the right file, and that every quote is closed"));
    }
    Ok(())
}
