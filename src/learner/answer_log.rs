//! A fixed model's answers, written down as they come, so that a long evaluation goes on where it stopped.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::journal::Journal;
use super::{Answer, Contents, Description, Model, Query, Update, Watcher};
use crate::Result;
use crate::base::fingerprint;

const DEFAULT_BATCH_SIZE: usize = 64;

/// Each entry is a batch's answers, by the hashes of their questions.
pub(crate) struct AnswerLog {
    model: Box<dyn Model>,
    journal: Journal,
    known: HashMap<String, Answer>,
}

fn key(query: &Query<'_>) -> String {
    fingerprint::hash(&(
        query.set(),
        query.id(),
        query.passage_id(),
        query.passage(),
        query.question(),
        query.options(),
    ))
}

impl AnswerLog {
    /// What cannot be read is asked again.
    pub fn wrap(model: Box<dyn Model>, path: PathBuf) -> Box<dyn Model> {
        if model.describe().stores_replies {
            return model;
        }
        let journal = Journal(path);
        let batches: Vec<Vec<_>> = journal.read();
        Box::new(Self {
            model,
            journal,
            known: batches.into_iter().flatten().collect(),
        })
    }
}

impl Model for AnswerLog {
    fn probabilities(&mut self, questions: &[Query<'_>]) -> Result<Vec<Answer>> {
        self.answer_watched(questions, &drop)
    }

    fn answer_watched(
        &mut self,
        questions: &[Query<'_>],
        watch: Watcher<'_>,
    ) -> Result<Vec<Answer>> {
        let keys: Vec<_> = questions.iter().map(key).collect();
        let size = self.model.describe().batch_size;
        let size = size.map_or(DEFAULT_BATCH_SIZE, usize::from);
        // The same batches every time, since they decide the last bits.
        let mut batches: Vec<_> = questions.chunks(size).zip(keys.chunks(size)).collect();
        batches.retain(|(_, keys)| !keys.iter().all(|key| self.known.contains_key(key)));
        let of = batches.iter().map(|(batch, _)| batch.len()).sum();
        let mut done = 0;
        watch(Update::Answered { done, of });
        for (batch, keys) in batches {
            let answers = self.model.answers(batch)?;
            let answers: Vec<_> = keys.iter().cloned().zip(answers).collect();
            self.journal.append(&answers)?;
            self.known.extend(answers);
            done += batch.len();
            watch(Update::Answered { done, of });
        }
        Ok(keys.iter().map(|key| self.known[key].clone()).collect())
    }

    fn save(&mut self, folder: &Path, contents: Contents) -> Result<()> {
        self.model.save(folder, contents)
    }

    fn describe(&self) -> Description {
        self.model.describe()
    }
}
