//! A finished trial's model on other questions. The trial itself never changes.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use crate::base::fingerprint;
use crate::data::answers::PredictionFile;
use crate::data::{Example, Sets, Split};
use crate::encode::Omitted;
use crate::learner::{Model, Watcher};
use crate::store::{Part, Store, TrialFolder};
use crate::train::outcome::Outcome;
use crate::{Prediction, Problem, Result};

const SPLITS: [Split; 2] = [Split::Dev, Split::Test];

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Evaluation {
    /// The name of the trial that holds the model.
    pub model: String,
    /// The names of its earlier evaluations.
    pub earlier: Vec<String>,
    /// Whether the model's answers depend on a question's text alone.
    pub ignores_names: bool,
}

/// What a model has answered before, by the hash of the text. Taking that over keeps old predictions to the last bit,
/// and needs no weights.
struct KnownAnswers {
    /// With their probabilities in the order that was shown.
    by_text: HashMap<String, Vec<Prediction>>,
    ignores_names: bool,
}

fn text_hash(example: &Example) -> String {
    fingerprint::hash(&(
        &example.passage().text,
        &example.question().text,
        &example.question().options,
    ))
}

impl KnownAnswers {
    fn add(&mut self, store: &Store, folder: &TrialFolder) -> Result<()> {
        let Some(record) = folder.intact()? else {
            return Ok(());
        };
        let sets = store.sets(&record.questions)?;
        for split in SPLITS {
            let examples = sets.iter().flat_map(|(name, set)| {
                set.split(split).iter().map(move |example| (name, example))
            });
            let examples: HashMap<_, _> = examples
                .map(|(set, example)| ((set, &example.question().id), example))
                .collect();
            for mut row in PredictionFile::stored(&folder.predictions(split))?.rows {
                if let Some(example) = examples.get(&(&row.set, &row.id)).copied() {
                    row.probabilities = example.question().in_shown_order(&row.probabilities);
                    self.by_text
                        .entry(text_hash(example))
                        .or_default()
                        .push(row);
                }
            }
        }
        Ok(())
    }

    fn get(&self, set: &str, example: &Example) -> Option<Prediction> {
        let answers = self.by_text.get(&text_hash(example))?;
        let mut same_ids = answers
            .iter()
            .filter(|row| row.id == example.question().id && row.passage == example.passage().id);
        let own = same_ids.clone().find(|row| row.set == set);
        let answer = own.or_else(|| {
            same_ids
                .next()
                .or(answers.first())
                .filter(|_| self.ignores_names)
        })?;
        Some(Prediction {
            reply: answer.reply.clone(),
            ..Prediction::new(set, example, answer.probabilities.clone(), answer.truncated)
        })
    }
}

impl Evaluation {
    fn known_answers(&self, store: &Store) -> KnownAnswers {
        let mut known = KnownAnswers {
            by_text: HashMap::new(),
            ignores_names: self.ignores_names,
        };
        let trainer = store.trial_named(&self.model);
        let has_lost_answers = matches!(trainer.finished(), Ok(Some(record)) if trainer.is_damaged(&record, Part::Predictions));
        // Lost answers come out the same to the last bit only in the same batches, so all are given again.
        if has_lost_answers && trainer.model().exists() {
            return known;
        }
        for name in [&self.model].into_iter().chain(&self.earlier) {
            // What cannot be read is answered again.
            let _ = known.add(store, &store.trial_named(name));
        }
        known
    }

    /// Whether the weights are there, or are not needed.
    pub fn is_possible(&self, store: &Store, sets: &Sets) -> bool {
        let trainer = store.trial_named(&self.model);
        let only_guesses =
            || matches!(trainer.finished(), Ok(Some(record)) if record.outcome.diverged.is_some());
        trainer.model().exists() || only_guesses() || {
            let known = self.known_answers(store);
            let is_known = |name, examples: &[Example]| {
                examples
                    .iter()
                    .all(|example| known.get(name, example).is_some())
            };
            sets.iter()
                .all(|(name, set)| SPLITS.iter().all(|&split| is_known(name, set.split(split))))
        }
    }

    /// Writes everything but the record into `results`. The model is loaded only if some question is new to it.
    pub fn perform(
        &self,
        store: &Store,
        sets: &Sets,
        omit: &BTreeSet<Omitted>,
        load: impl Fn(&TrialFolder) -> Result<Box<dyn Model>>,
        results: &TrialFolder,
        watch: Watcher<'_>,
    ) -> Result<Outcome> {
        let trainer = store.trial_named(&self.model);
        let gone = || {
            Problem::in_file(&trainer.path, "this trial has been removed")
                .hint("run the spec again")
        };
        let mut outcome = trainer.finished()?.ok_or_else(gone)?.outcome;
        let known = self.known_answers(store);
        let mut model = None;
        let only_guesses = outcome.diverged.is_some();
        let mut answers = SPLITS.map(|_| Vec::new());
        for (split, predictions) in SPLITS.into_iter().zip(&mut answers) {
            if only_guesses {
                *predictions = Prediction::guesses(sets, split);
            }
            for (name, set) in sets.iter().filter(|_| !only_guesses) {
                let examples = set.split(split);
                let old: Vec<_> = examples
                    .iter()
                    .map(|example| known.get(name, example))
                    .collect();
                let new = examples.iter().zip(&old).filter(|(_, old)| old.is_none());
                let new: Vec<_> = new.map(|(example, _)| example.clone()).collect();
                if model.is_none() && !new.is_empty() {
                    model = Some(load(&trainer)?);
                }
                let answered = model
                    .as_mut()
                    .map(|model| model.predictions(name, &new, omit, watch))
                    .transpose()?;
                let mut answered = answered.into_iter().flatten();
                predictions.extend(
                    old.into_iter()
                        .filter_map(|old| old.or_else(|| answered.next())),
                );
            }
            results.write_predictions(split, predictions)?;
        }
        outcome.score(&answers[0], &answers[1]);
        results.write_metrics(&trainer.metrics()).map(|()| outcome)
    }
}
