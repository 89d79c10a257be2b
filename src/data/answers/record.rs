//! What the reader of each kind of file gives.

use super::content::Content;
use crate::Prediction;
use crate::data::prediction::NO_ANSWER;

/// One answer.
pub(super) struct Record {
    /// 0 in a file whose records have no lines of their own.
    pub line: usize,
    pub prediction: Prediction,
    /// Whether it names options by numbers alone. Those are as written, and may lie outside the options.
    pub has_numbers: bool,
    pub content: Option<Box<Content>>,
    pub seed: Option<String>,
    /// The file's own verdict on it.
    pub is_right: Option<bool>,
}

/// One file's answers, and what it says of them all.
#[derive(Default)]
pub(super) struct Log {
    pub records: Vec<Record>,
    pub task: Option<String>,
    pub model: Option<String>,
    /// The name of the score that gave the records' `is_right`. None for a plain table.
    pub metric: Option<String>,
    /// What a reader of its figures must know, each a clause.
    pub notes: Vec<String>,
    pub is_interpreted: bool,
    /// Whether its task leaves out some of a set's questions by design.
    pub is_partial: bool,
}

impl Record {
    pub fn new(line: usize, prediction: Prediction) -> Self {
        Self {
            line,
            prediction,
            has_numbers: false,
            content: None,
            seed: None,
            is_right: None,
        }
    }

    /// A log's record, whose label is yet to be set.
    pub fn logged(id: String, choice: Option<usize>, content: Content) -> Self {
        let prediction = Prediction {
            id,
            set: String::new(),
            passage: content.passage.clone(),
            probabilities: Vec::new(),
            prediction: choice.unwrap_or(NO_ANSWER),
            label: None,
            truncated: false,
            reply: None,
        };
        Self {
            content: Some(Box::new(content)),
            ..Self::new(0, prediction)
        }
    }

    /// A question has one label, so where several options are right, the first stands for them all.
    pub fn set_keys(&mut self, keys: &[usize]) {
        let row = &mut self.prediction;
        row.label = keys.first().copied();
        if keys.contains(&row.prediction) {
            row.prediction = keys[0];
        }
    }

    /// For a score that compares texts, the right option in another form than the target's is no answer.
    pub fn reject_other_form(&mut self) {
        if self.is_right == Some(false) && self.prediction.label == Some(self.prediction.prediction)
        {
            self.prediction.prediction = NO_ANSWER;
        }
    }
}
