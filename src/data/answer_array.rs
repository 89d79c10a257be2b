//! One seed's answers without their ids, for holding many seeds at once.

use super::prediction::NO_ANSWER;
use crate::Prediction;

/// By the index of a question in some list. It takes a tenth of the room of the predictions.
#[derive(Debug, Default)]
pub(crate) struct AnswerArray {
    entries: Vec<Option<Entry>>,
    probabilities: Vec<f32>,
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    choice: Option<u16>,
    truncated: bool,
    /// Where its probabilities lie.
    start: u32,
    options: u16,
}

/// What a [`Prediction`] says of the model.
#[derive(Clone, Copy)]
pub(crate) struct GivenAnswer<'a> {
    pub prediction: usize,
    pub probabilities: &'a [f32],
    pub truncated: bool,
}

impl AnswerArray {
    /// Each row comes with the index of its question.
    pub fn new<'a>(rows: impl IntoIterator<Item = (usize, &'a Prediction)>) -> Self {
        let mut array = Self::default();
        for (question, row) in rows {
            if array.entries.len() <= question {
                array.entries.resize(question + 1, None);
            }
            array.entries[question] = Some(Entry {
                choice: row.prediction.try_into().ok(),
                truncated: row.truncated,
                start: array.probabilities.len() as u32,
                options: row.probabilities.len() as u16,
            });
            array.probabilities.extend(&row.probabilities);
        }
        array.entries.shrink_to_fit();
        array.probabilities.shrink_to_fit();
        array
    }

    /// For another list of questions, each of which has this index in the present one.
    pub fn reorder(&mut self, questions: &[usize]) {
        let entry = |&question: &usize| self.entries.get(question).copied().flatten();
        self.entries = questions.iter().map(entry).collect();
    }

    /// None if the seed had no row for it.
    pub fn get(&self, question: usize) -> Option<GivenAnswer<'_>> {
        let entry = (*self.entries.get(question)?)?;
        Some(GivenAnswer {
            prediction: entry.choice.map_or(NO_ANSWER, usize::from),
            probabilities: &self.probabilities[entry.start as usize..][..entry.options.into()],
            truncated: entry.truncated,
        })
    }

    /// None if it named no option.
    pub fn choice(&self, question: usize) -> Option<usize> {
        (*self.entries.get(question)?)?.choice.map(usize::from)
    }

    /// Its answers as rows again. A question that it lacks is unanswered.
    pub fn predictions(&self, questions: &[Prediction]) -> Vec<Prediction> {
        let row = |(index, asked): (usize, &Prediction)| {
            let given = self.get(index);
            Prediction {
                prediction: given.map_or(NO_ANSWER, |given| given.prediction),
                probabilities: given.map_or(Vec::new(), |given| given.probabilities.to_vec()),
                truncated: given.is_some_and(|given| given.truncated),
                ..asked.clone()
            }
        };
        questions.iter().enumerate().map(row).collect()
    }
}
