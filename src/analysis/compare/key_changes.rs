//! How the key that an arm is judged by differs from the one in its files.

use std::sync::Arc;

use crate::Prediction;
use crate::base::warnings::{Cause, Warnings};
use crate::data::answers::PredictionFile;
use crate::data::corrections::Corrections;
use crate::data::{AnswerKey, Split};

/// Among fewer rows, some option may never be named.
const MIN_ROWS_TO_COUNT_OPTIONS: usize = 50;

#[derive(Clone, Default)]
pub(crate) struct KeyChanges {
    pub data: Option<Arc<AnswerKey>>,
    /// The most rows, in any seed, that had another label than the data.
    pub old_labels: usize,
    /// Likewise, that answer questions which the data lacks.
    pub unknown_rows: usize,
    pub corrections: Option<Arc<Corrections>>,
}

impl KeyChanges {
    pub fn data_on(&self, split: Split) -> Option<&AnswerKey> {
        self.data.as_deref().filter(|data| data.split == split)
    }

    /// The files are joined. It comes after that, since a correction names a question as the first file does.
    pub fn correct(&self, files: &mut [PredictionFile], split: Split) {
        if self.corrections.is_some() {
            let answered = files
                .iter()
                .flat_map(|file| &file.rows)
                .filter(|row| row.is_answered());
            let last_chosen = answered.map(|row| row.prediction).max();
            if let Some(first) = files.first_mut() {
                self.correct_rows(&mut first.rows, last_chosen, split);
            }
        }
    }

    /// `last_chosen` is the highest option that any answer names.
    pub fn correct_rows(&self, rows: &mut [Prediction], last_chosen: Option<usize>, split: Split) {
        let Some(corrections) = &self.corrections else {
            return;
        };
        let named = rows.iter().filter_map(|row| row.label).chain(last_chosen);
        let last_named = named
            .max()
            .filter(|_| rows.len() >= MIN_ROWS_TO_COUNT_OPTIONS);
        let options = |row: &Prediction| {
            let listed = self
                .data_on(split)
                .and_then(|data| data.options(&row.set, &row.id));
            let scored = Some(row.probabilities.len()).filter(|&count| count > 0);
            listed
                .or(scored)
                .or(last_named.map(|last| last + 1))
                .unwrap_or(0)
        };
        corrections.apply(rows, split, options);
    }

    pub fn warn(&self, arm: &str, warnings: &mut Warnings) {
        for (cause, count) in [
            (Cause::OLD_KEY, self.old_labels),
            (Cause::NOT_IN_DATA, self.unknown_rows),
        ] {
            if count > 0 {
                warnings.add(cause, format!("{count} in {arm}"));
            }
        }
    }

    /// `judged` is how many questions the sides have in common.
    pub fn warn_of_unasked(&self, judged: usize, split: Split, warnings: &mut Warnings) {
        if let Some(held) = self
            .data_on(split)
            .map(|data| data.examples.len())
            .filter(|&held| held > judged)
        {
            warnings.add(
                Cause::OTHER_QUESTIONS,
                format!("the data has {held}, and the sides answer {judged} of them"),
            );
        }
    }
}
