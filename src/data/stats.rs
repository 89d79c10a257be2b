//! Counts that describe a collection of passages.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Passage, Split};

#[derive(Serialize)]
pub(crate) struct Stats {
    #[serde(flatten)]
    pub total: Counts,
    pub splits: BTreeMap<Split, Counts>,
}

#[derive(Default, Serialize)]
pub(crate) struct Counts {
    pub passages: usize,
    pub questions: usize,
    /// Questions whose answer is known.
    pub labelled: usize,
    /// Number of options -> questions with that many.
    pub options: BTreeMap<usize, usize>,
}

impl Stats {
    pub fn of(passages: &[Passage]) -> Self {
        let mut stats = Self { total: Counts::default(), splits: BTreeMap::new() };
        for passage in passages {
            stats.total.add(passage);
            if let Some(split) = passage.split {
                stats.splits.entry(split).or_default().add(passage);
            }
        }
        stats
    }
}

impl Counts {
    fn add(&mut self, passage: &Passage) {
        self.passages += 1;
        for question in &passage.questions {
            self.questions += 1;
            self.labelled += usize::from(question.label.is_some());
            *self.options.entry(question.options.len()).or_default() += 1;
        }
    }
}
