//! Another tool's answers, as an arm.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::calls::Stated;
use super::{Abilities, Answer, Learner, Model, Query, Setup};
use crate::base::error::Problems;
use crate::base::fingerprint;
use crate::base::warnings::Warnings;
use crate::data::answers::{Columns, PredictionFile, files_in};
use crate::data::{AnswerArray, AnswerKey, KeyedFile, Sets, Split};
use crate::{Component, Problem, Result, SpecPath};

const SPLITS: [Split; 2] = [Split::Dev, Split::Test];

/// Answers that were made elsewhere. It trains nothing.
#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Predictions {
    /// Answers to the dev questions, which an ensemble needs: a file for each seed, a folder of them, or a file with a
    /// `seed` column.
    dev: Vec<SpecPath>,
    /// Answers to the test questions, likewise.
    test: Vec<SpecPath>,
    /// Columns that are not recognised, such as `{ prediction = "guess" }`.
    columns: Columns,
    /// Which of a log's scores counts, such as `acc_norm`. By default `acc`, or else its first.
    metric: Option<String>,
    /// Which of a harness log's filters counts. By default its first.
    filter: Option<String>,
}

struct Replays {
    /// For each split that has files: its questions, and each seed's answers to them.
    splits: Vec<(Arc<AnswerKey>, Vec<AnswerArray>)>,
    seeds: usize,
    warnings: Vec<String>,
    /// A hash of the rows of each file whose bytes alone don't tell them.
    readings: Vec<String>,
}

struct Replay {
    all: Arc<Replays>,
    seed_index: usize,
}

impl Predictions {
    fn paths(&self, split: Split) -> &[SpecPath] {
        if split == Split::Dev {
            &self.dev
        } else {
            &self.test
        }
    }

    /// Each file is read once, for all of the arm's trials.
    fn replays(&self, setup: &Setup<'_>, sets: &Sets) -> Result<Arc<Replays>> {
        let memo = setup.context.memo;
        let questions: Vec<_> = sets
            .iter()
            .map(|(name, set)| (name, &set.evaluated))
            .collect();
        memo.get_or_try_init(fingerprint::hash(&(self, &questions)), || {
            let mut warnings = Vec::new();
            let mut readings = Vec::new();
            let mut splits = Vec::new();
            let mut counts = [0; 2];
            for (split, count) in SPLITS.into_iter().zip(&mut counts) {
                if !self.paths(split).is_empty() {
                    let key =
                        memo.get_or_try_init((split, &questions), || answer_key(sets, split))?;
                    let seeds = self.read(&key, sets, &mut warnings, &mut readings)?;
                    *count = seeds.len();
                    splits.push((key, seeds));
                }
            }
            let [dev, test] = counts;
            let seeds = dev.max(test);
            if seeds == 0 || (dev != test && dev.min(test) > 0) {
                let problem = Problem::new(format!(
                    "there are {dev} seeds in `dev`, and {test} in `test`"
                ));
                return Err(problem
                    .hint("give each seed one file of each, in the same order")
                    .into());
            }
            Ok(Arc::new(Replays {
                splits,
                seeds,
                warnings,
                readings,
            }))
        })
    }

    /// Each seed's answers to the questions of a split. Within a set that a file answers, a question that it lacks is
    /// unanswered.
    fn read(
        &self,
        key: &AnswerKey,
        sets: &Sets,
        warnings: &mut Vec<String>,
        readings: &mut Vec<String>,
    ) -> Result<Vec<AnswerArray>> {
        let split = key.split;
        let mut problems = Problems::default();
        let columns = self
            .columns
            .scored_by(self.metric.as_deref(), self.filter.as_deref());
        let files = self
            .paths(split)
            .iter()
            .filter_map(|path| problems.keep(PredictionFile::read_seeds(path, split, &columns)));
        let files: Vec<_> = files.flatten().collect();
        let mut seeds = Vec::new();
        for mut file in files {
            readings.extend(file.is_interpreted.then(|| fingerprint::hash(&file.rows)));
            file.may_skip = true;
            let Some(keyed) = problems.keep(key.apply(file)) else {
                continue;
            };
            warnings.extend(warnings_of(&keyed, sets, split));
            let rows = keyed.file.rows.iter();
            seeds.push(AnswerArray::new(
                rows.filter_map(|row| Some((key.index_of(&row.set, &row.id)?, row))),
            ));
        }
        problems.check().map(|()| seeds)
    }
}

fn answer_key(sets: &Sets, split: Split) -> Result<Arc<AnswerKey>> {
    let examples = sets.iter().flat_map(|(name, set)| {
        set.split(split)
            .iter()
            .map(|example| (name.clone(), example.clone()))
    });
    let title = format!("the spec's {split} questions");
    AnswerKey::new(title.into(), split, examples.collect()).map(Arc::new)
}

fn warnings_of(keyed: &KeyedFile, sets: &Sets, split: Split) -> Vec<String> {
    let file = &keyed.file;
    let path = file.path.display();
    let mut warnings = Vec::new();
    let answered: HashSet<_> = file.rows.iter().map(|row| &row.set).collect();
    for (name, set) in sets {
        if !set.split(split).is_empty() && !answered.contains(name) {
            warnings.push(format!("{path} answers no {split} question of {name}"));
        }
    }
    if let unanswered @ 1.. = file.unanswered() {
        let all = file.rows.len();
        warnings.push(format!(
            "{path} has no answer to {unanswered} of {all} {split} questions, and those count as wrong"
        ));
    }
    let mut notes = Warnings::default();
    file.warn(&mut notes);
    warnings.extend(notes.clauses());
    // It names no file, so that many with the same old key share one line.
    if let Some(id) = keyed.old_labels.first() {
        warnings.push(format!(
            "files of answers have another key than the data for {} of the {split} questions, such as `{id}`; the data's counts",
            keyed.old_labels.len()
        ));
    }
    warnings
}

impl Component for Predictions {
    fn check(&self) -> Result<(), Problem> {
        if self.dev.is_empty() && self.test.is_empty() {
            return Err(Problem::new("there are no files")
                .hint("write `test = [\"seed1.jsonl\", \"seed2.jsonl\"]`"));
        }
        self.columns.check()
    }

    fn files(&self) -> Result<Vec<PathBuf>, Problem> {
        let mut files = Vec::new();
        for split in SPLITS {
            for path in self.paths(split) {
                files.extend(if path.is_dir() {
                    files_in(path, split)?
                } else {
                    vec![path.to_path_buf()]
                });
            }
        }
        Ok(files)
    }
}

impl Learner for Predictions {
    fn check(&self, setup: &Setup<'_>) -> Result<Abilities> {
        let replays = setup
            .data
            .sets
            .map(|sets| self.replays(setup, sets))
            .transpose()?;
        Ok(Abilities {
            seeds: Some(replays.as_ref().map_or(1, |replays| replays.seeds)),
            checkpoint_hash: replays
                .as_ref()
                .filter(|replays| !replays.readings.is_empty())
                .map(|replays| fingerprint::hash(&replays.readings)),
            warnings: replays
                .map(|replays| replays.warnings.clone())
                .unwrap_or_default(),
            reads_questions: false,
            may_see_order: false,
            ..Abilities::answering()
        })
    }

    fn start(&self, setup: &Setup<'_>) -> Result<Box<dyn Model>> {
        let sets = setup
            .data
            .sets
            .ok_or_else(|| Problem::new("files of predictions cannot answer other questions"))?;
        Ok(Box::new(Replay {
            all: self.replays(setup, sets)?,
            seed_index: setup.data.seed_index,
        }))
    }
}

impl Model for Replay {
    fn probabilities(&mut self, questions: &[Query<'_>]) -> Result<Vec<Answer>> {
        let answer = |query: &Query<'_>| {
            let split = query.example.passage().split;
            let files = self
                .all
                .splits
                .iter()
                .find(|(key, _)| Some(key.split) == split);
            let given = files.and_then(|(key, seeds)| {
                seeds
                    .get(self.seed_index)?
                    .get(key.index_of(query.set(), query.id())?)
            });
            match given {
                Some(given) => Answer {
                    truncated: given.truncated,
                    stated: Stated::Option(given.prediction),
                    ..Answer::new(given.probabilities.to_vec())
                },
                None => Answer {
                    stated: Stated::Nothing,
                    ..Answer::new(Vec::new())
                },
            }
        };
        Ok(questions.iter().map(answer).collect())
    }
}
