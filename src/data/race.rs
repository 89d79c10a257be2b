//! RACE's format: a folder of JSON files, one for each passage.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Passage, Source, Split};
use crate::error::Problems;
use crate::files::{self, MIB};
use crate::{Component, Problem, Result, SpecPath};

/// RACE's largest file is about 10 KiB.
const LARGEST_FILE: u64 = 16 * MIB;

/// RACE's folders (`train/middle/N.txt`) or RACE-C's (`train/N.txt`).
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Race {
    /// The folder that holds `train`, `dev` and `test`.
    pub path: SpecPath,
    /// Read only this folder of each split, such as `middle` or `high`.
    pub level: Option<String>,
}

impl Component for Race {}

/// A file or folder, and what the folders above it say.
struct Found {
    path: PathBuf,
    is_file: bool,
    split: Option<Split>,
    level: Option<String>,
}

#[derive(Deserialize)]
#[serde(expecting = "one passage in RACE's format: `article`, `questions`, `options` and `answers`")]
struct Record {
    id: Option<Value>,
    article: String,
    questions: Vec<String>,
    options: Vec<Vec<Value>>,
    answers: Option<Vec<Value>>,
}

impl Source for Race {
    fn read(&self) -> Result<Vec<Passage>> {
        let found = self.find()?;
        let results: Vec<_> = found.par_iter().map(read_file).collect();
        let mut problems = Problems::default();
        let mut first_with_id = HashMap::new();
        let mut passages = Vec::new();
        for (file, result) in found.iter().zip(results) {
            let Some(passage) = problems.keep(result) else { continue };
            if let Some(other) = first_with_id.insert((passage.split, passage.id.clone()), &file.path) {
                let message = format!("the id `{}` is also that of {}", passage.id, other.display());
                problems.push(Problem::in_file(&file.path, message).hint("remove the copy, or give it another `id`"));
            }
            passages.push(passage);
        }
        problems.check()?;
        Ok(passages)
    }
}

impl Race {
    fn find(&self) -> Result<Vec<Found>> {
        let mut found = walk(&self.path)?;
        // Beside split folders, a README.txt is no passage.
        if found.iter().any(|entry| entry.split.is_some()) {
            found.retain(|entry| entry.split.is_some());
        }
        if let Some(level) = &self.level {
            let levels: BTreeSet<_> = found.iter().filter_map(|entry| entry.level.as_deref()).collect();
            if !levels.contains(level.as_str()) {
                let problem = Problem::new(format!("{} has no level `{level}`", self.path.display()));
                return Err(problem.suggest(level, levels).into());
            }
            found.retain(|entry| entry.level.as_ref() == Some(level));
        }
        let (files, folders): (Vec<_>, Vec<_>) = found.into_iter().partition(|entry| entry.is_file);
        let empty = folders.iter().find(|folder| !files.iter().any(|file| file.split == folder.split));
        let (place, what) = match empty {
            Some(Found { path, split: Some(split), .. }) => (path.as_path(), format!("the {split} split")),
            _ if files.is_empty() => (&*self.path, "the folder".to_owned()),
            _ => return Ok(files),
        };
        let problem = Problem::in_file(place, format!("{what} is empty: it holds no passages"));
        Err(problem.hint("expected files such as train/middle/1.txt, dev/middle/2.txt and test/middle/3.txt").into())
    }
}

fn walk(root: &Path) -> Result<Vec<Found>> {
    let is_stray = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() > 0 && (name.starts_with('.') || name == "__MACOSX")
    };
    let mut found = Vec::new();
    for entry in walkdir::WalkDir::new(root).follow_links(true).into_iter().filter_entry(|entry| !is_stray(entry)) {
        let entry = entry.map_err(|error| {
            let cause = error.io_error().map_or_else(|| error.to_string(), ToString::to_string);
            Problem::unreadable(error.path().unwrap_or(root), cause)
        })?;
        let (path, is_file) = (entry.path(), entry.file_type().is_file());
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        if is_file && entry.depth() > 0 && extension != "txt" && extension != "json" {
            continue;
        }
        let below_root = path.strip_prefix(root).unwrap_or(path);
        let folders = below_root.iter().take(entry.depth().saturating_sub(usize::from(is_file)));
        let folders: Vec<_> = folders.map(|name| name.to_string_lossy()).collect();
        let split = folders.iter().find_map(|name| Split::named(name));
        let level = folders.iter().rev().find(|name| Split::named(name).is_none()).map(ToString::to_string);
        found.push(Found { path: path.to_owned(), is_file, split, level });
    }
    // By length first, so that 2.txt comes before 10.txt.
    found.sort_by_cached_key(|Found { path, split, .. }| {
        (*split, path.parent().map(Path::to_owned), path.as_os_str().len(), path.clone())
    });
    Ok(found)
}

fn read_file(file: &Found) -> Result<Passage> {
    let record: Record = files::read_json(&file.path, LARGEST_FILE)?;
    let wrong = |message: String| Problem::in_file(&file.path, message);
    let count = record.questions.len();
    let answers = record.answers.unwrap_or_else(|| vec![Value::Null; count]);
    if record.options.len() != count || answers.len() != count {
        let (options, answers) = (record.options.len(), answers.len());
        let problem = wrong(format!("there are {count} questions, {options} lists of options and {answers} answers"));
        return Err(problem.hint("each question needs one list of options and one answer").into());
    }
    let file_name = || {
        let name = file.path.file_name().unwrap_or_default().to_string_lossy();
        format!("{}{name}", file.level.as_deref().unwrap_or_default())
    };
    let id = record.id.as_ref().and_then(text_of).unwrap_or_else(file_name);
    let mut passage = Passage::new(id, record.article, file.split);
    let mut problems = Problems::default();
    for (number, ((text, options), answer)) in (1..).zip(record.questions.into_iter().zip(record.options).zip(answers))
    {
        let options = options.iter().map(text_of).collect::<Option<Vec<_>>>().filter(|options| options.len() >= 2);
        let Some(options) = options else {
            problems.push(wrong(format!("question {number} needs two or more options, each of them text")));
            continue;
        };
        let label = answer.as_str().and_then(letter_index).filter(|&label| label < options.len());
        if label.is_none() && !answer.is_null() {
            let count = options.len();
            let problem = wrong(format!("the answer {answer} to question {number} is outside its {count} options"));
            problems.push(problem.hint("an answer is an option's letter, starting from \"A\""));
        }
        passage.ask(text, options, label);
    }
    problems.check()?;
    Ok(passage)
}

fn text_of(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

fn letter_index(answer: &str) -> Option<usize> {
    match answer.trim().as_bytes() {
        [letter] if letter.is_ascii_alphabetic() => Some(usize::from(letter.to_ascii_uppercase() - b'A')),
        _ => None,
    }
}
