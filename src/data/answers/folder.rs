//! The files of answers in a folder, without what their tools write beside them.

use std::path::{Path, PathBuf};

use regex::regex;
use walkdir::WalkDir;

use super::{helm, inspect};
use crate::data::{Split, rows};
use crate::{Problem, Result};

const EXTENSIONS: [&str; 8] = [
    "jsonl", "ndjson", "json", "csv", "tsv", "parquet", "xlsx", "eval",
];
/// Inspect's lists of its logs.
const MANIFESTS: [&str; 3] = ["logs.json", "listing.json", "eval-set.json"];
/// Enough for `seed-1/MODEL/samples.jsonl`, as the harness lays it out.
const DEPTH: usize = 3;
const MAX_FILES: usize = 2000;

/// In the order of their names. A file whose path names another split is left out.
pub(crate) fn files_in(folder: &Path, split: Split) -> Result<Vec<PathBuf>, Problem> {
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
        if path.is_file()
            && EXTENSIONS.contains(&&*rows::format_of(&path))
            && named_split(&within, is_log(&path)).is_none_or(|named| named == split)
        {
            paths.push(path);
        }
        if paths.len() > MAX_FILES {
            let problem = Problem::in_file(
                folder,
                format!("the folder has more than the limit of {MAX_FILES} files"),
            );
            return Err(problem.hint("name a folder that holds only one model's answers"));
        }
    }
    // The harness and HELM write their scores and settings beside their answers.
    let has_logs = paths.iter().any(|path| is_log(path));
    let is_beside = |path: &Path| {
        let is_summary = rows::format_of(path) == "json" || name(path).starts_with("results");
        has_logs && is_summary && !is_log(path) && !inspect::is_log(path) && !helm::is_log(path)
    };
    paths.retain(|path| !is_beside(path) && !MANIFESTS.contains(&name(path).as_str()));
    paths.sort_by_cached_key(|path| (path.as_os_str().len(), path.clone()));
    Ok(paths)
}

fn name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// Of the harness or of HELM.
fn is_log(path: &Path) -> bool {
    name(path).starts_with("samples_") || name(path).starts_with(helm::STATE_FILE)
}

fn named_split(path: &str, is_log: bool) -> Option<Split> {
    // Those tools name a folder after the model, which may be `out__train__step100`.
    let path = match is_log {
        true => regex!(r"[^/]*__[^/]*/|model(?:_deployment)?=[^,/]*").replace_all(path, ""),
        false => path.into(),
    };
    let words = path.split(|letter: char| !letter.is_alphabetic());
    words.filter_map(Split::named).next_back()
}
