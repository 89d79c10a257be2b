//! Questions from a bare path, in whatever formats it holds.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use indexmap::IndexMap;

use super::location::{Found, files_under};
use super::table::{self, Shape};
use super::{Passage, Remarks, dream, mctest, race};
use crate::{Problem, Result, files};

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
    for file in files_of(path, remarks)? {
        let format = format_of(&file.path, file.path == path);
        kinds.entry((format, file.level.clone().filter(|_| format == Format::Table))).or_default().push(file);
    }
    let (mut passages, mut earlier) = (Vec::new(), 0);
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

pub(super) fn files_of(path: &Path, remarks: &mut Remarks) -> Result<Vec<Found>> {
    files_under(path, &[table::EXTENSIONS, &["txt"]].concat(), remarks)
}

pub(super) fn format_of(path: &Path, was_named: bool) -> Format {
    let extension = files::extension(path);
    if extension == "txt" && !was_named {
        return Format::Race;
    }
    // A pipe can be read only once. Whatever cannot be read here is reported by the reader.
    let mut bytes = Vec::new();
    if path.is_file() {
        let _ = File::open(path).and_then(|file| file.take(START_BYTES).read_to_end(&mut bytes));
    }
    let start = encoding_rs::UTF_8.decode(&bytes).0;
    let signs: String = start.chars().filter(|c| !c.is_whitespace()).take(2).collect();
    let is_one_object = signs.starts_with('{') && start.lines().filter(|line| line.starts_with('{')).count() == 1;
    let has_keys = ["\"article\"", "\"questions\"", "\"answers\""].iter().all(|key| start.contains(key));
    match extension.as_str() {
        "json" if signs == "[[" => Format::Dream,
        "tsv" if start.lines().any(mctest::is_story) => Format::McTest,
        "txt" if is_one_object => Format::Race,
        "json" if is_one_object && has_keys && !start.contains("\"data\"") => Format::Race,
        _ => Format::Table,
    }
}
