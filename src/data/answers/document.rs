//! A log that is one JSON document, as Python writes it.

use std::path::Path;

use regex::{Regex, regex};
use serde::de::DeserializeOwned;

use crate::base::files;
use crate::data::rows::{self, MAX_FILE_BYTES};
use crate::{Problem, Result};

const START_BYTES: u64 = 1024;

pub(super) fn starts_with(path: &Path, start: &Regex) -> bool {
    rows::format_of(path) == "json" && start.is_match(&files::start_of(path, START_BYTES))
}

/// Only what `T` names is kept, and that is a small part of a log.
pub(super) fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    Ok(parse(path, &files::read_text(path, MAX_FILE_BYTES)?)?)
}

pub(super) fn parse<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T, Problem> {
    serde_json::from_str(text)
        .or_else(|_| serde_json::from_str(&with_nulls(text)))
        .map_err(|error| files::json_problem(path, 0, &error))
}

/// Python writes `NaN` and `Infinity`, which JSON lacks.
fn with_nulls(text: &str) -> String {
    let tokens = regex!(r#""(?:[^"\\]|\\.)*"|NaN|-?Infinity"#).find_iter(text);
    let mut json = String::with_capacity(text.len());
    let mut copied = 0;
    for token in tokens.filter(|token| !token.as_str().starts_with('"')) {
        json.push_str(&text[copied..token.start()]);
        json.push_str("null");
        copied = token.end();
    }
    json + &text[copied..]
}
