//! Files of predictions, ours or another tool's, and how their rows are matched.

mod choice;
mod columns;
mod content;
mod document;
mod file;
mod folder;
mod harness;
mod helm;
mod inspect;
mod joined;
mod numbering;
mod record;
mod requests;
mod scoring;
mod seeds;
mod table;
mod wording;

use std::cmp::Ordering;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use columns::Columns;
use content::Content;
use file::AnswerFile;
pub(crate) use folder::files_in;
pub(crate) use joined::{Joined, describe_ids};
use record::Record;
use wording::QuestionText;
pub(crate) use wording::Reference;

use super::Split;
use crate::base::files;
use crate::base::warnings::{Cause, Warnings};
use crate::{Prediction, Result};

/// One seed's answers. Where a file leaves out `set`, `passage` or `probabilities`, they are empty.
#[derive(Clone, Debug, Default)]
pub(crate) struct PredictionFile {
    pub path: PathBuf,
    /// By id, and then by set.
    pub rows: Vec<Prediction>,
    /// Whether its options counted from 1. Its rows count from 0 all the same.
    pub was_from_1: bool,
    /// What a reader of its figures must know, such as its log's metric. Each is a clause and the file that it is about.
    notes: Vec<(String, String)>,
    /// Whether reading it took a choice that a hash of its bytes does not show, such as a metric other than `acc`.
    pub is_interpreted: bool,
    /// Whether a question that it lacks counts as unanswered. Our own trials answer all that they are asked.
    pub may_skip: bool,
    /// Whether another tool wrote its options as numbers, which may count from 1.
    has_numbers: bool,
    /// By set and id, what it says of the questions, until they are matched by that.
    contents: Arc<HashMap<[String; 2], Content>>,
}

impl PredictionFile {
    pub fn new(path: PathBuf, mut rows: Vec<Prediction>) -> Self {
        rows.sort_by(|a, b| order(a, b, true));
        Self {
            path,
            rows,
            ..Self::default()
        }
    }

    /// A file that Tripos wrote. Its form is known, which makes it several times quicker to read.
    pub fn stored(path: &Path) -> Result<Self> {
        let records = files::read_json_lines(path)?.into_iter();
        let records = records.map(|(line, prediction)| Record::new(line, prediction));
        Self::checked(path, records.collect(), None)
    }

    /// One for each seed that a file or a folder names, or else one in all. A folder's tasks are its sets.
    pub fn read_seeds(path: &Path, split: Split, columns: &Columns) -> Result<Vec<Self>> {
        if path.is_dir() {
            return seeds::read_folder(path, split, columns);
        }
        let seeds = AnswerFile::read(path, split, columns)?.seeds;
        Ok(seeds.into_iter().map(|(_, file)| file).collect())
    }

    /// Says how it was read. Whatever shows its figures must call this.
    pub fn warn(&self, warnings: &mut Warnings) {
        for (clause, file) in &self.notes {
            warnings.add_under(clause, file.clone());
        }
        if self.was_from_1 {
            warnings.add(Cause::FROM_1, self.path.display().to_string());
        }
    }

    pub fn unanswered(&self) -> usize {
        self.rows.iter().filter(|row| !row.is_answered()).count()
    }

    fn wording(&self, row: &Prediction) -> Option<&QuestionText> {
        self.content(row)?.text.as_ref()
    }
}

fn order(a: &Prediction, b: &Prediction, by_set: bool) -> Ordering {
    a.id.cmp(&b.id).then_with(|| {
        if by_set {
            a.set.cmp(&b.set)
        } else {
            Ordering::Equal
        }
    })
}
