//! Another tool's answers, as an arm.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::calls::Stated;
use super::{Abilities, Answer, Learner, Model, Query, Setup};
use crate::base::error::Problems;
use crate::base::fingerprint;
use crate::base::warnings::Warnings;
use crate::data::answers::{Columns, Joined, PredictionFile, Reference, describe_ids, files_in};
use crate::data::{Example, Sets, Split};
use crate::{Component, Prediction, Problem, Result, SpecPath};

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
    /// Each seed's answers, by split, set and id.
    seeds: Vec<HashMap<(Split, String, String), Prediction>>,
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
        let questions: Vec<_> = sets
            .iter()
            .map(|(name, set)| (name, &set.evaluated))
            .collect();
        setup
            .context
            .memo
            .get_or_try_init(fingerprint::hash(&(self, questions)), || {
                let mut warnings = Vec::new();
                let mut readings = Vec::new();
                let dev = self.read(sets, Split::Dev, &mut warnings, &mut readings)?;
                let test = self.read(sets, Split::Test, &mut warnings, &mut readings)?;
                let count = dev.len().max(test.len());
                if count == 0 || (dev.len() != test.len() && dev.len().min(test.len()) > 0) {
                    let problem = Problem::new(format!(
                        "there are {} seeds in `dev`, and {} in `test`",
                        dev.len(),
                        test.len()
                    ));
                    return Err(problem
                        .hint("give each seed one file of each, in the same order")
                        .into());
                }
                let mut seeds = vec![HashMap::new(); count];
                for (split, files) in SPLITS.into_iter().zip([dev, test]) {
                    for (seed, rows) in seeds.iter_mut().zip(files) {
                        seed.extend(
                            rows.into_iter()
                                .map(|row| ((split, row.set.clone(), row.id.clone()), row)),
                        );
                    }
                }
                Ok(Arc::new(Replays {
                    seeds,
                    warnings,
                    readings,
                }))
            })
    }

    /// Each seed's answers to the questions of a split.
    fn read(
        &self,
        sets: &Sets,
        split: Split,
        warnings: &mut Vec<String>,
        readings: &mut Vec<String>,
    ) -> Result<Vec<Vec<Prediction>>> {
        let mut problems = Problems::default();
        let columns = self
            .columns
            .scored_by(self.metric.as_deref(), self.filter.as_deref());
        let files = self
            .paths(split)
            .iter()
            .filter_map(|path| problems.keep(PredictionFile::read_seeds(path, split, &columns)));
        let files: Vec<_> = files.flatten().collect();
        for file in files.iter().filter(|file| file.is_interpreted) {
            readings.push(fingerprint::hash(&file.rows));
        }
        let reference = Reference::from_examples(examples(sets, split));
        let answers = files.into_iter().filter_map(|mut file| {
            file.identify(&reference);
            file.may_skip = true;
            problems.keep(answers_to(sets, split, file, warnings))
        });
        let answers = answers.collect();
        problems.check().map(|()| answers)
    }
}

fn examples(sets: &Sets, split: Split) -> impl Iterator<Item = (&str, &Example)> + Clone {
    sets.iter().flat_map(move |(name, set)| {
        set.split(split)
            .iter()
            .map(move |example| (name.as_str(), example))
    })
}

/// Within a set that the file answers, a question that it lacks is unanswered.
fn answers_to(
    sets: &Sets,
    split: Split,
    file: PredictionFile,
    warnings: &mut Vec<String>,
) -> Result<Vec<Prediction>> {
    let path = file.path.clone();
    let looks = file.looks();
    // Their probabilities only tell the number of options.
    let asked = examples(sets, split).map(|(set, example)| {
        Prediction::new(
            set,
            example,
            vec![0.0; example.question().options.len()],
            false,
        )
    });
    let asked = PredictionFile::new(
        format!("the spec's {split} questions").into(),
        asked.collect(),
    );
    let joined = Joined::new(vec![asked, file])?;
    if joined.questions().is_empty() {
        let ours = describe_ids(
            examples(sets, split).map(|(set, example)| (set, example.question().id.as_str())),
        );
        let problem = Problem::in_file(
            &path,
            format!("the file answers none of the spec's {split} questions"),
        );
        let rule =
            "questions are matched by their `question` and `options`, or else by `set` and `id`";
        return Err(problem
            .hint(format!("{rule}: {looks}, and the spec has {ours}"))
            .into());
    }
    let file = &joined.files[1];
    for (name, _) in sets.iter().filter(|(_, set)| !set.split(split).is_empty()) {
        if joined.questions().iter().all(|row| row.set != *name) {
            warnings.push(format!(
                "{} answers no {split} question of {name}",
                path.display()
            ));
        }
    }
    if file.unanswered() > 0 {
        let unanswered = file.unanswered();
        let all = file.rows.len();
        warnings.push(format!(
            "{} has no answer to {unanswered} of {all} {split} questions, and those count as wrong",
            path.display()
        ));
    }
    let mut notes = Warnings::default();
    file.warn(&mut notes);
    warnings.extend(notes.clauses());
    let answer = |(asked, given): (&Prediction, &Prediction)| Prediction {
        set: asked.set.clone(),
        ..given.clone()
    };
    Ok(joined
        .questions()
        .iter()
        .zip(&file.rows)
        .map(answer)
        .collect())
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
            seeds: Some(replays.as_ref().map_or(1, |replays| replays.seeds.len())),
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
            let key = query
                .example
                .passage()
                .split
                .map(|split| (split, query.set().to_owned(), query.id().to_owned()));
            match key.and_then(|key| self.all.seeds[self.seed_index].get(&key)) {
                Some(row) => Answer {
                    probabilities: row.probabilities.clone(),
                    truncated: row.truncated,
                    stated: Stated::Option(row.prediction),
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
