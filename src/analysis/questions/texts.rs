//! The stored text of the questions that predictions answer.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::OnceLock;

use indexmap::IndexMap;

use super::ArmResults;
use crate::answers::{PredictionFile, Reference};
use crate::data::copies::{Copies, question_signatures};
use crate::data::stats::shortcut_scores;
use crate::data::{Example, Split};
use crate::{Prediction, Result};

/// The questions of one split.
#[derive(Default)]
pub(super) struct Texts {
    /// By the hash of their file, and their id.
    files: IndexMap<String, IndexMap<String, Text>>,
    /// By a text's `index`.
    families: OnceLock<Vec<usize>>,
}

pub(super) struct Text {
    pub example: Example,
    /// The same for exact copies.
    pub signature: u64,
    /// Its place among the questions of all the files.
    index: usize,
    shortcuts: OnceLock<[f64; 3]>,
}

pub(super) fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

impl Text {
    /// The probability that chance, the longest option and word overlap are right.
    pub fn shortcuts(&self) -> [f64; 3] {
        *self.shortcuts.get_or_init(|| shortcut_scores(&self.example))
    }
}

impl Texts {
    pub fn read<'a>(arms: impl IntoIterator<Item = &'a ArmResults>, split: Split) -> Result<Self> {
        let mut texts = Self::default();
        for arm in arms {
            let Some(store) = &arm.origin.store else { continue };
            for hash in arm.questions.values() {
                if !texts.files.contains_key(hash) {
                    let passages = store.questions(hash)?.into_iter().filter(|passage| passage.split == Some(split));
                    texts.insert(hash, &Example::all_of(passages));
                }
            }
        }
        Ok(texts)
    }

    pub fn insert(&mut self, hash: &str, examples: &[Example]) {
        if self.files.contains_key(hash) {
            return;
        }
        let first: usize = self.files.values().map(IndexMap::len).sum();
        let text = |((example, signature), index): ((&Example, u64), usize)| {
            let text = Text { example: example.clone(), signature, index, shortcuts: OnceLock::new() };
            (example.question().id.clone(), text)
        };
        let by_id = examples.iter().zip(question_signatures(examples)).zip(first..).map(text);
        self.files.insert(hash.to_owned(), by_id.collect());
    }

    /// The same for questions whose passages are copies, exact or near.
    pub fn family(&self, text: &Text) -> usize {
        let find = || {
            let examples: Vec<_> =
                self.files.values().flat_map(IndexMap::values).map(|text| text.example.clone()).collect();
            let units: Vec<_> = Example::by_passage(&examples).flat_map(|on_one| on_one[0].passage().units()).collect();
            let families = units.iter().zip(Copies::among(&units).families());
            families.flat_map(|(unit, family)| std::iter::repeat_n(family, unit.questions.len())).collect()
        };
        // A lock that is held across parallel work could wait for itself.
        if self.families.get().is_none() {
            let _ = self.families.set(find());
        }
        self.families.get().expect("it was just set")[text.index]
    }

    /// Whether two of the arm's sets hold the same question.
    pub fn has_repeats(&self, arm: &ArmResults) -> bool {
        let mut first_sets = HashMap::new();
        let mut sets = arm.questions.iter().filter_map(|(set, hash)| Some((set, self.files.get(hash)?)));
        sets.any(|(set, texts)| texts.values().any(|text| *first_sets.entry(text.signature).or_insert(set) != set))
    }

    /// Whether the arm's answers are stored in a shuffled order, with no way back to the source's.
    pub fn lacks_source_order(&self, arm: &ArmResults) -> bool {
        self.examples(arm).any(|(set, example)| {
            let question = example.question();
            arm.origin.shuffled_sets.contains(set) && question.order.is_empty() && !question.has_fixed_order()
        })
    }

    pub fn of(&self, arm: &ArmResults, row: &Prediction) -> Option<&Text> {
        self.files.get(arm.questions.get(&row.set)?)?.get(&row.id)
    }

    /// Renumbers the options in `arm`'s file as `other` has them, where their sources order them differently.
    pub fn align(&self, file: &mut PredictionFile, arm: &ArmResults, other: &ArmResults) {
        for row in &mut file.rows {
            let options = |arm| self.of(arm, row).map(|text| &text.example.question().options);
            if let Some((own, wanted)) = options(arm).zip(options(other)) {
                row.reorder(own, wanted);
            }
        }
    }

    /// The arm's questions, each with the name of its set.
    pub fn examples<'a>(&'a self, arm: &'a ArmResults) -> impl Iterator<Item = (&'a str, &'a Example)> {
        let sets = arm.questions.iter().filter_map(|(set, hash)| Some((set.as_str(), self.files.get(hash)?)));
        sets.flat_map(|(set, texts)| texts.values().map(move |text| (set, &text.example)))
    }

    /// Finds the questions of other tools' files among those of the first arm that has any.
    pub fn identify(&self, files: &mut [PredictionFile], arms: &[&ArmResults]) {
        let arm = arms.iter().find(|arm| self.examples(arm).next().is_some());
        if let Some(arm) = arm.filter(|_| files.iter().any(PredictionFile::has_text)) {
            let reference = Reference::of(self.examples(arm));
            files.iter_mut().filter(|file| file.has_text()).for_each(|file| file.identify(&reference));
        }
    }
}
