//! Questions from a bare path, in whatever formats it holds.

use std::path::Path;

use indexmap::IndexMap;
use rayon::prelude::*;
use serde::de::IgnoredAny;

use super::data_file::DataFile;
use super::folder::files_under;
use super::table::{self, Shape};
use super::{Passage, Remarks, dream, mctest, race, rows};
use crate::base::files;
use crate::{Problem, Result};

/// Enough for an MCTest story and its first question.
const START_BYTES: u64 = 16 << 10;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Format {
    Race,
    Dream,
    McTest,
    Table,
}

/// Everything that a file or folder holds. `shape` is for its tables.
pub(crate) fn read_path(path: &Path, shape: &Shape, remarks: &mut Remarks) -> Result<Vec<Passage>> {
    let mut kinds = IndexMap::<_, Vec<_>>::new();
    for (format, file) in files_of(path, remarks)? {
        kinds
            .entry((
                format,
                file.level.clone().filter(|_| format == Format::Table),
            ))
            .or_default()
            .push(file);
    }
    let mut passages = Vec::new();
    let mut earlier = 0;
    for ((format, _), files) in kinds {
        let mut read = match format {
            Format::Race => race::read_files(&files, remarks),
            Format::Dream => dream::read_files(&files, remarks)?,
            Format::McTest => mctest::read_files(&files, remarks)?,
            Format::Table => table::read_files(&files, shape, remarks)?,
        };
        let mut next = earlier;
        for question in read.iter_mut().flat_map(|passage| &mut passage.questions) {
            question.position += earlier;
            next = next.max(question.position + 1);
        }
        earlier = next;
        passages.extend(read);
    }
    if passages.is_empty() && remarks.rejected.is_empty() {
        return Err(Problem::in_file(path, "it holds no questions").into());
    }
    Ok(passages)
}

pub(super) fn files_of(path: &Path, remarks: &mut Remarks) -> Result<Vec<(Format, DataFile)>> {
    let files = files_under(path, table::EXTENSIONS, remarks)?;
    let formats: Vec<_> = files.par_iter().map(|file| format_of(&file.path)).collect();
    // Among RACE's files, one that is empty or garbled is a bad record.
    let default = if formats.contains(&Some(Format::Race)) {
        Format::Race
    } else {
        Format::Table
    };
    Ok(formats
        .into_iter()
        .map(|format| format.unwrap_or(default))
        .zip(files)
        .collect())
}

/// None for a text file whose start tells nothing.
fn format_of(path: &Path) -> Option<Format> {
    let start = files::start_of(path, START_BYTES);
    let signs: String = start
        .chars()
        .filter(|c| !c.is_whitespace())
        .take(2)
        .collect();
    let is_one_object =
        signs.starts_with('{') && start.lines().filter(|line| line.starts_with('{')).count() == 1;
    let has = |key: &str| start.contains(&format!("\"{key}\""));
    let is_cut = || serde_json::from_str::<IgnoredAny>(&start).is_err();
    Some(match rows::format_of(path).as_str() {
        "json" if signs == "[[" => Format::Dream,
        "tsv" if start.lines().any(mctest::is_story) => Format::McTest,
        "txt" if is_one_object && ((has("article") && has("questions")) || is_cut()) => {
            Format::Race
        }
        "txt" if is_one_object || signs == "[[" || !super::folder::holds_table(path) => {
            return None;
        }
        "json"
            if is_one_object
                && ["article", "questions", "answers"].into_iter().all(has)
                && !has("data") =>
        {
            Format::Race
        }
        _ => Format::Table,
    })
}
