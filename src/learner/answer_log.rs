//! A fixed model's answers, written down as they come, so that a long evaluation goes on where it stopped.

use std::collections::HashMap;
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};

use super::{Answer, Contents, Description, Model, Query};
use crate::base::fingerprint;
use crate::{Error, Result};

const DEFAULT_BATCH_SIZE: usize = 64;

/// Each line is a checksum, and then a batch's answers by the hashes of their questions.
pub(crate) struct AnswerLog {
    model: Box<dyn Model>,
    path: PathBuf,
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

fn whole_line(line: &str) -> Option<Vec<(String, Answer)>> {
    let (checksum, json) = line.split_once(' ')?;
    serde_json::from_str(json)
        .ok()
        .filter(|_| checksum.parse() == Ok(crc32c::crc32c(json.as_bytes())))
}

impl AnswerLog {
    /// What cannot be read is asked again.
    pub fn wrap(model: Box<dyn Model>, path: PathBuf) -> Box<dyn Model> {
        let bytes = fs::read(&path).unwrap_or_default();
        let known = String::from_utf8_lossy(&bytes)
            .lines()
            .filter_map(whole_line)
            .flatten()
            .collect();
        Box::new(Self { model, path, known })
    }

    fn append(&self, answers: &[(String, Answer)]) -> std::io::Result<()> {
        let json = serde_json::to_string(answers)?;
        // The line before may have been cut short.
        let line = format!("\n{} {json}", crc32c::crc32c(json.as_bytes()));
        OpenOptions::new()
            .create(true)
            .append(true)
            .open(&self.path)?
            .write_all(line.as_bytes())
    }
}

impl Model for AnswerLog {
    fn probabilities(&mut self, questions: &[Query<'_>]) -> Result<Vec<Answer>> {
        let mut all = Vec::with_capacity(questions.len());
        // The same batches every time, since they decide the last bits.
        for batch in questions.chunks(
            self.model
                .describe()
                .batch_size
                .map_or(DEFAULT_BATCH_SIZE, usize::from),
        ) {
            let keys: Vec<_> = batch.iter().map(key).collect();
            if !keys.iter().all(|key| self.known.contains_key(key)) {
                let answers: Vec<_> = keys
                    .iter()
                    .cloned()
                    .zip(self.model.answers(batch)?)
                    .collect();
                self.append(&answers).map_err(Error::writing(&self.path))?;
                self.known.extend(answers);
            }
            all.extend(keys.iter().map(|key| self.known[key].clone()));
        }
        Ok(all)
    }

    fn save(&mut self, folder: &Path, contents: Contents) -> Result<()> {
        self.model.save(folder, contents)
    }

    fn describe(&self) -> Description {
        self.model.describe()
    }
}
