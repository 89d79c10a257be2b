//! The stored text of the questions that predictions answer.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::OnceLock;

use indexmap::{IndexMap, IndexSet};

use crate::data::answers::{PredictionFile, Reference};
use crate::data::copies::{Copies, question_signatures};
use crate::data::stats::shortcut_scores;
use crate::data::{AnswerKey, Example, Split};
use crate::store::Store;
use crate::{Prediction, Result};

/// Set -> the hash of its dev and test questions.
pub(crate) type QuestionFiles = IndexMap<String, String>;

/// The questions of one split.
#[derive(Default)]
pub(crate) struct Texts {
    /// By the hash of their file, and their id.
    files: IndexMap<String, IndexMap<String, Text>>,
    /// By a text's `index`.
    families: OnceLock<Vec<usize>>,
}

pub(crate) struct Text {
    pub example: Example,
    /// The same for exact copies.
    pub signature: u64,
    /// Its place among the questions of all the files.
    index: usize,
    shortcuts: OnceLock<[f64; 3]>,
}

pub(crate) fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

impl Text {
    /// The probability that chance, the longest option and word overlap are right, by a key that may be corrected.
    pub fn shortcuts(&self, label: usize) -> [f64; 3] {
        let passage = &self.example.passage().text;
        let question = self.example.question();
        if question.label == Some(label) {
            return *self
                .shortcuts
                .get_or_init(|| shortcut_scores(passage, question));
        }
        let mut corrected = question.clone();
        corrected.label = Some(label);
        shortcut_scores(passage, &corrected)
    }

    /// An option's text, without case or spacing.
    pub fn answer(&self, option: usize) -> Option<String> {
        let text = self.example.question().options.get(option)?;
        Some(text.to_lowercase().split_whitespace().collect())
    }
}

impl Texts {
    pub fn read(&mut self, store: &Store, sets: &QuestionFiles, split: Split) -> Result<()> {
        for hash in sets.values() {
            if !self.files.contains_key(hash) {
                let passages = store
                    .questions(hash)?
                    .into_iter()
                    .filter(|passage| passage.split == Some(split));
                self.insert(hash, &Example::from_passages(passages));
            }
        }
        Ok(())
    }

    /// The data's questions, in place of any that a store has for these sets.
    pub fn insert_data(&mut self, data: &AnswerKey, sets: &QuestionFiles) {
        for (name, hash) in sets {
            if !self.files.contains_key(hash) {
                let own = data
                    .examples
                    .iter()
                    .filter(|(set, _)| set == name || set.is_empty());
                self.insert(
                    hash,
                    &Vec::from_iter(own.map(|(_, example)| example.clone())),
                );
            }
        }
    }

    pub fn insert(&mut self, hash: &str, examples: &[Example]) {
        if self.files.contains_key(hash) {
            return;
        }
        let first: usize = self.files.values().map(IndexMap::len).sum();
        let mut by_id = IndexMap::with_capacity(examples.len());
        for ((example, signature), index) in examples
            .iter()
            .zip(question_signatures(examples))
            .zip(first..)
        {
            let text = Text {
                example: example.clone(),
                signature,
                index,
                shortcuts: OnceLock::new(),
            };
            by_id.insert(example.question().id.clone(), text);
        }
        self.files.insert(hash.to_owned(), by_id);
        self.families.take();
    }

    /// The same for questions whose passages are copies, exact or near.
    pub fn family(&self, text: &Text) -> usize {
        let find = || {
            let examples: Vec<_> = self
                .files
                .values()
                .flat_map(IndexMap::values)
                .map(|text| text.example.clone())
                .collect();
            let units: Vec<_> = Example::by_passage(&examples)
                .flat_map(|on_one| on_one[0].passage().units())
                .collect();
            let families = units.iter().zip(Copies::find(&units).families());
            families
                .flat_map(|(unit, family)| std::iter::repeat_n(family, unit.questions.len()))
                .collect()
        };
        // A lock that is held across parallel work could wait for itself.
        if self.families.get().is_none() {
            let _ = self.families.set(find());
        }
        self.families.get().expect("it was just set")[text.index]
    }

    /// With repeats.
    pub fn tags(&self) -> impl Iterator<Item = &str> {
        let texts = self.files.values().flat_map(IndexMap::values);
        texts
            .flat_map(|text| text.example.question().tags.keys())
            .map(String::as_str)
    }

    /// Whether two of the sets hold the same question.
    pub fn has_repeats(&self, sets: &QuestionFiles) -> bool {
        let mut first_sets = HashMap::new();
        self.in_sets(sets)
            .any(|(set, text)| *first_sets.entry(text.signature).or_insert(set) != set)
    }

    /// Whether answers are stored in a shuffled order, with no way back to the source's.
    pub fn lacks_source_order(&self, sets: &QuestionFiles, shuffled: &IndexSet<String>) -> bool {
        self.in_sets(sets).any(|(set, text)| {
            let question = text.example.question();
            shuffled.contains(set) && question.order.is_empty() && !question.has_fixed_order()
        })
    }

    /// Data that names no set serves for any.
    pub fn get(&self, sets: &QuestionFiles, row: &Prediction) -> Option<&Text> {
        let hash = sets.get(&row.set).or_else(|| sets.get(""))?;
        self.files.get(hash)?.get(&row.id)
    }

    /// Whether two sides have different questions under the id of any of these rows.
    pub fn differ(&self, a: &QuestionFiles, b: &QuestionFiles, rows: &[Prediction]) -> bool {
        let mut texts = rows
            .iter()
            .filter_map(|row| self.get(a, row).zip(self.get(b, row)));
        texts.any(|(a, b)| a.signature != b.signature)
    }

    /// Renumbers the options in a file of answers to `own` as `other` has them, where their sources order them differently.
    pub fn align(&self, file: &mut PredictionFile, own: &QuestionFiles, other: &QuestionFiles) {
        for row in &mut file.rows {
            let options = |sets| {
                self.get(sets, row)
                    .map(|text| &text.example.question().options)
            };
            if let Some((own, wanted)) = options(own).zip(options(other)) {
                row.reorder(own, wanted);
            }
        }
    }

    /// Each with the name of its set.
    fn in_sets<'a>(&'a self, sets: &'a QuestionFiles) -> impl Iterator<Item = (&'a str, &'a Text)> {
        let sets = sets
            .iter()
            .filter_map(|(set, hash)| Some((set.as_str(), self.files.get(hash)?)));
        sets.flat_map(|(set, texts)| texts.values().map(move |text| (set, text)))
    }

    /// Finds the questions of other tools' files among those of the first side that has any.
    pub fn identify(&self, files: &mut [PredictionFile], sides: &[&QuestionFiles]) {
        let sets = sides
            .iter()
            .find(|sets| self.in_sets(sets).next().is_some());
        if let Some(sets) = sets.filter(|_| files.iter().any(PredictionFile::has_text)) {
            let reference = Reference::from_examples(
                self.in_sets(sets).map(|(set, text)| (set, &text.example)),
            );
            files
                .iter_mut()
                .filter(|file| file.has_text())
                .for_each(|file| file.identify(&reference));
        }
    }
}
