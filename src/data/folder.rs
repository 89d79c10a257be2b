//! The files of a folder that are read. Any other that might hold questions is warned of.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::column_names;
use super::data_file::DataFile;
use super::{Remarks, Split, rows};
use crate::base::files;
use crate::{Problem, Result};

/// Documentation, code, pictures and sound, and MCTest's answers.
const NO_QUESTIONS: &str =
    "md rst pdf html bib cff py pyc ipynb sh toml lock png jpg jpeg gif svg webp mp3 wav ans";
/// What `save_to_disk` and the hub write beside the data.
const METADATA: [&str; 4] = [
    "dataset_info.json",
    "dataset_infos.json",
    "dataset_dict.json",
    "state.json",
];
const MAX_NAMED: usize = 3;

pub(super) fn files_under(
    root: &Path,
    extensions: &[&str],
    remarks: &mut Remarks,
) -> Result<Vec<DataFile>> {
    let mut files = walk(root, extensions, remarks)?;
    files.retain(|entry| entry.is_file);
    let homes: HashSet<_> = files.iter().filter_map(|file| file.home.clone()).collect();
    let is_stray = |file: &DataFile| {
        file.split.is_none()
            && file
                .path
                .parent()
                .is_some_and(|parent| homes.contains(parent))
    };
    skip_files(&mut files, is_stray, NO_SPLIT, remarks);
    if files.iter().any(|file| !is_text(file)) {
        skip_files(
            &mut files,
            |file| is_text(file) && !holds_table(&file.path),
            "since it holds no table",
            remarks,
        );
    }
    if files.is_empty() {
        let hint = format!("expected files that end in .{}", extensions.join(", ."));
        let problem = Problem::in_file(
            root,
            format!("the folder holds no passages{}", unread_in(remarks)),
        );
        return Err(problem.hint(hint).into());
    }
    remarks
        .files
        .extend(files.iter().map(|file| file.path.clone()));
    Ok(files)
}

pub(super) const NO_SPLIT: &str = "since its name tells no split";

fn is_text(file: &DataFile) -> bool {
    rows::format_of(&file.path) == "txt"
}

/// Warnings are not shown after an error, so the error must tell them.
fn unread_in(remarks: &Remarks) -> String {
    remarks
        .warnings
        .last()
        .map_or(": it is empty".to_owned(), |warning| {
            format!("; Tripos {warning}")
        })
}

/// Takes files out, and says so.
pub(super) fn skip_files(
    found: &mut Vec<DataFile>,
    is_unread: impl Fn(&DataFile) -> bool,
    reason: &str,
    remarks: &mut Remarks,
) {
    let unread: Vec<_> = found
        .extract_if(.., |entry| {
            entry.is_file && !entry.was_named() && is_unread(entry)
        })
        .collect();
    for file in unread.iter().take(MAX_NAMED) {
        remarks.warn(format!("passed over {}, {reason}", file.path.display()));
    }
    if let Some(next) = unread.get(MAX_NAMED) {
        let count = unread.len() - MAX_NAMED;
        remarks.warn(format!(
            "passed over {count} more for that reason, starting at {}",
            next.path.display()
        ));
    }
}

/// Folders, and the files with these extensions, in an order that is the same on every machine.
pub(super) fn walk(
    root: &Path,
    extensions: &[&str],
    remarks: &mut Remarks,
) -> Result<Vec<DataFile>> {
    let mut found = list_entries(root)?;
    let is_read = |entry: &DataFile| {
        let format = rows::format_of(&entry.path);
        // As in `questions.v1.dev`.
        let is_split_table = || Split::named(&format).is_some() && holds_table(&entry.path);
        extensions.contains(&format.as_str()) || (extensions.contains(&"jsonl") && is_split_table())
    };
    if let Some(arrow) = found
        .iter()
        .find(|entry| files::extension(&entry.path) == "arrow")
        && !found.iter().any(|entry| entry.is_file && is_read(entry))
    {
        let is_saved_set = METADATA.iter().any(|name| root.join(name).exists());
        return Err(rows::arrow_problem(if is_saved_set { root } else { &arrow.path }).into());
    }
    // RACE has 28,000 files, so they are not asked for labels one by one.
    let may_be_labels =
        |entry: &DataFile| !is_read(entry) || entry.within.to_string_lossy().contains("label");
    let tables = found
        .iter()
        .filter(|entry| entry.is_file && is_read(entry) && !is_text(entry));
    let labels: HashSet<_> = match found
        .iter()
        .any(|entry| entry.is_file && may_be_labels(entry))
    {
        true => tables
            .filter_map(|table| labels_beside(&table.path))
            .collect(),
        false => HashSet::new(),
    };
    found.retain(|entry| !labels.contains(&entry.path));
    skip_files(
        &mut found,
        |entry| !is_read(entry),
        "which is in no format that is read here",
        remarks,
    );

    // `gunzip --keep` and a spreadsheet's "save as" leave the same questions twice.
    let is_source =
        |entry: &DataFile| files::is_gzip(&entry.path) || files::extension(&entry.path) == "xlsx";
    if found.iter().any(is_source) {
        let stem =
            |entry: &DataFile| -> PathBuf { files::unpacked(&entry.path).with_extension("") };
        let plain: HashSet<_> = found
            .iter()
            .filter(|entry| entry.is_file && !is_source(entry))
            .map(stem)
            .collect();
        let has_twin = |entry: &DataFile| is_source(entry) && plain.contains(&stem(entry));
        skip_files(
            &mut found,
            has_twin,
            "since a plain file of the same name is read",
            remarks,
        );
    }
    Ok(found)
}

fn list_entries(root: &Path) -> Result<Vec<DataFile>> {
    let is_shown = |entry: &walkdir::DirEntry| entry.depth() == 0 || !is_ignored(entry);
    let mut entries = Vec::new();
    for entry in walkdir::WalkDir::new(root)
        .follow_links(true)
        .into_iter()
        .filter_entry(is_shown)
    {
        entries.push(entry.map_err(|error| {
            let cause = error
                .io_error()
                .map_or_else(|| error.to_string(), ToString::to_string);
            Problem::unreadable(error.path().unwrap_or(root), cause)
        })?);
    }
    let at = |entry: walkdir::DirEntry| {
        let is_file = !entry.file_type().is_dir();
        DataFile::new(root, entry.into_path(), is_file)
    };
    let mut found: Vec<_> = entries.into_par_iter().map(at).collect();
    found.par_sort_by_cached_key(|DataFile { path, split, .. }| {
        // Bytes compare several times faster than paths, and in the same order once the separator is the least.
        let bytes: Vec<_> = path
            .as_os_str()
            .as_encoded_bytes()
            .iter()
            .map(|&byte| if byte == b'/' { 0 } else { byte })
            .collect();
        let folder = bytes[..bytes.iter().rposition(|&byte| byte == 0).unwrap_or(0)].to_vec();
        // By length first, so that 2.txt comes before 10.txt.
        (*split, folder, bytes.len(), bytes)
    });
    Ok(found)
}

fn is_ignored(entry: &walkdir::DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy().to_lowercase();
    let extension = files::extension(entry.path());
    let starts_with = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    // `license_exam.csv` is no licence.
    let is_notice =
        starts_with(&["readme", "license", "licence"]) && matches!(extension.as_str(), "" | "txt");
    let is_other = is_notice
        || METADATA.contains(&name.as_str())
        || NO_QUESTIONS.split(' ').any(|known| known == extension);
    starts_with(&[".", "~$", "__macosx"]) || (is_other && !entry.file_type().is_dir())
}

/// The file that holds a table's answers, one on each line, as `train-labels.lst` does those of `train.jsonl`.
pub(crate) fn labels_beside(table: &Path) -> Option<PathBuf> {
    let stem = files::unpacked(table).file_stem()?.to_owned();
    let endings = [
        "-labels.lst",
        "_labels.lst",
        "-labels.txt",
        "_labels.txt",
        ".labels",
        ".lst",
    ];
    let named = |ending| {
        table.with_file_name([stem.as_os_str(), std::ffi::OsStr::new(ending)].join("".as_ref()))
    };
    endings
        .into_iter()
        .map(named)
        .find(|path| path.is_file() && path != table)
}

/// Whether a text file starts as JSON, or has a header that is known.
pub(crate) fn holds_table(path: &Path) -> bool {
    let start = files::start_of(path, START_BYTES);
    let known = |line: &str| {
        line.split([',', '\t', ';', '|'])
            .filter(|cell| column_names::is_known(cell))
            .count()
    };
    rows::starts_like_json(&start) || start.split(['\n', '\r']).any(|line| known(line) >= 3)
}

/// Enough for a title and a header.
pub(super) const START_BYTES: u64 = 4 << 10;
