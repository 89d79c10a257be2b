//! Files of predictions, ours or another tool's, and how their rows are matched.

mod columns;
mod folder;
mod harness;
mod joined;
mod numbering;
mod record;
mod wording;

use std::cmp::Ordering;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use columns::Columns;
pub(crate) use folder::files_in;
use indexmap::IndexMap;
pub(crate) use joined::{Joined, describe_ids};
use record::Record;
use wording::QuestionText;
pub(crate) use wording::Reference;

use super::Split;
use super::rows::{self, ReadOptions};
use crate::base::error::Problems;
use crate::base::files;
use crate::base::warnings::{Cause, Warnings};
use crate::{Prediction, Problem, Result};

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
    /// By set and id, the text of the questions, until they are matched by it.
    wordings: Arc<HashMap<[String; 2], QuestionText>>,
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
        let record = |(line, prediction)| Record {
            line,
            prediction,
            has_numbers: false,
            wording: None,
            seed: None,
        };
        Self::checked(
            path,
            files::read_json_lines(path)?
                .into_iter()
                .map(record)
                .collect(),
        )
    }

    /// One for each seed: those of a file's `seed` column, or of each file in a folder that may hold this split.
    pub fn read_seeds(path: &Path, split: Split, columns: &Columns) -> Result<Vec<Self>> {
        let paths = if path.is_dir() {
            files_in(path, split)?
        } else {
            vec![path.to_owned()]
        };
        let mut problems = Problems::default();
        let seeds = paths
            .iter()
            .filter_map(|path| problems.keep(Self::read(path, columns)))
            .flatten()
            .collect();
        problems.check().map(|()| seeds)
    }

    fn read(path: &Path, columns: &Columns) -> Result<Vec<Self>> {
        let mut problems = Problems::default();
        let mut seeds = IndexMap::<_, Vec<_>>::new();
        let mut warnings = Vec::new();
        let rows = rows::read(
            path,
            ReadOptions::names(&|name| columns.knows(name)),
            &mut warnings,
        )?;
        warnings
            .iter()
            .for_each(|warning| tracing::warn!("warning: {warning}"));
        for row in rows {
            let read = |row: &_| {
                if harness::is_sample(row) {
                    harness::record(row)
                } else {
                    Record::read(row, columns)
                }
            };
            let record = row.and_then(|row| read(&row).map_err(|problem| problem.at(&row.place)));
            if let Some(record) = problems.keep(record.map_err(Into::into)) {
                seeds.entry(record.seed.clone()).or_default().push(record);
            }
        }
        if seeds.is_empty() {
            seeds.insert(None, Vec::new());
        }
        let files = seeds
            .into_values()
            .filter_map(|records| problems.keep(Self::checked(path, records)));
        let files = files
            .map(|file| Self {
                may_skip: true,
                ..file
            })
            .collect();
        problems.check().map(|()| files)
    }

    fn checked(path: &Path, mut records: Vec<Record>) -> Result<Self> {
        let mut problems = Problems::default();
        let place = |line: usize| format!("{}:{line}", path.display());
        records.sort_by(|a, b| order(&a.prediction, &b.prediction, true));
        for pair in records
            .windows(2)
            .filter(|pair| order(&pair[0].prediction, &pair[1].prediction, true).is_eq())
        {
            let problem = Problem::new(format!(
                "the id `{}` is also on line {}",
                pair[1].prediction.id, pair[0].line
            ));
            let hint = "give each question one line, with a `set` or a `seed` where ids repeat between those";
            problems.push(problem.at(place(pair[1].line)).hint(hint));
        }
        let key = |row: &Prediction| [row.set.clone(), row.id.clone()];
        let wordings = records
            .iter_mut()
            .filter_map(|record| Some((key(&record.prediction), record.wording.take()?)));
        let wordings = Arc::new(wordings.collect());
        let has_numbers = records.iter().all(|record| record.has_numbers);
        let (lines, rows): (Vec<_>, _) = records
            .into_iter()
            .map(|record| (record.line, record.prediction))
            .unzip();
        let mut file = Self {
            path: path.to_owned(),
            rows,
            has_numbers,
            wordings,
            ..Self::default()
        };
        problems.keep(file.infer_numbering().map_err(Into::into));
        for (line, row) in lines.into_iter().zip(&file.rows) {
            if let Some(problem) = numbering::outside(row, row.probabilities.len()) {
                problems.push(problem.at(place(line)));
            }
        }
        if !file.rows.is_empty() && file.unanswered() == file.rows.len() {
            let hint = "name the column that holds the answers, as in `--column prediction=NAME`";
            problems.push(Problem::in_file(path, "no record has an answer").hint(hint));
        }
        problems.check().map(|()| file)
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
        self.wordings.get(&[row.set.clone(), row.id.clone()])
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
