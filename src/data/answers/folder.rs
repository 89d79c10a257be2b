//! A folder that holds a file of predictions for each seed.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::data::{Split, rows};
use crate::{Problem, Result};

const EXTENSIONS: [&str; 7] = ["jsonl", "ndjson", "json", "csv", "tsv", "parquet", "xlsx"];
/// Enough for `seed-1/MODEL/samples.jsonl`, as the harness lays it out.
const DEPTH: usize = 3;
const MAX_SEEDS: usize = 100;

/// In the order of their names. A file whose path names another split is left out.
pub(crate) fn files_in(folder: &Path, split: Split) -> Result<Vec<PathBuf>, Problem> {
    let name = |path: &Path| {
        path.file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    };
    let entries = WalkDir::new(folder)
        .min_depth(1)
        .max_depth(DEPTH)
        .follow_links(true)
        .into_iter();
    let mut paths = Vec::new();
    for entry in entries.filter_entry(|entry| !name(entry.path()).starts_with('.')) {
        let path = entry
            .map_err(|cause| Problem::unreadable(folder, cause))?
            .into_path();
        let within = path.strip_prefix(folder).unwrap_or(&path).to_string_lossy();
        let named = within
            .split(|letter: char| !letter.is_alphabetic())
            .filter_map(Split::named)
            .next_back();
        if path.is_file()
            && EXTENSIONS.contains(&&*rows::format_of(&path))
            && named.is_none_or(|named| named == split)
        {
            paths.push(path);
        }
        if paths.len() > MAX_SEEDS {
            let problem = Problem::in_file(
                folder,
                format!("the folder has more than the limit of {MAX_SEEDS} files"),
            );
            return Err(
                problem.hint("name a folder that holds only predictions, a file for each seed")
            );
        }
    }
    // The harness writes its scores beside its samples.
    if paths.iter().any(|path| name(path).starts_with("samples_")) {
        paths.retain(|path| !name(path).starts_with("results"));
    }
    paths.sort_by_cached_key(|path| (path.as_os_str().len(), path.clone()));
    Ok(paths)
}
