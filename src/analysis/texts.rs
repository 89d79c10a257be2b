//! The stored text of the questions that predictions answer.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::OnceLock;

use super::Arm;
use super::sheet::Sheet;
use crate::data::stats::shortcut_scores;
use crate::data::{Example, Split};
use crate::{Prediction, Result};

/// The questions of one split, by the hash of their file and their id.
#[derive(Default)]
pub(super) struct Texts(HashMap<String, HashMap<String, Text>>);

pub(super) struct Text {
    pub example: Example,
    /// The same for copies, whatever their ids, case and spacing, and the order of their options.
    pub content: u64,
    /// A hash of the passage, if there is one.
    pub passage: Option<u64>,
    shortcuts: OnceLock<[f64; 3]>,
}

pub(super) fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// The same whatever the case and spacing. Signs count, or "2 + 2" would be a copy of "2 - 2".
fn signature(text: &str) -> u64 {
    let mut plain = text.to_lowercase();
    plain.retain(|letter| !letter.is_whitespace());
    hash(plain)
}

impl Text {
    fn of(example: &Example) -> Self {
        let passage = Some(example.passage().text.trim()).filter(|text| !text.is_empty()).map(signature);
        let mut options: Vec<_> = example.question().options.iter().map(|option| signature(option)).collect();
        options.sort_unstable();
        let content = hash((passage, signature(&example.question().text), options));
        Self { example: example.clone(), content, passage, shortcuts: OnceLock::new() }
    }

    /// The probability that chance, the longest option and word overlap are right.
    pub fn shortcuts(&self) -> [f64; 3] {
        *self.shortcuts.get_or_init(|| shortcut_scores(&self.example))
    }
}

impl Texts {
    pub fn read<'a>(arms: impl IntoIterator<Item = &'a Arm>, split: Split) -> Result<Self> {
        let mut texts = Self::default();
        for arm in arms {
            let Some(store) = &arm.origin.store else { continue };
            for hash in arm.questions.values() {
                if !texts.0.contains_key(hash) {
                    let passages = store.questions(hash)?.into_iter().filter(|passage| passage.split == Some(split));
                    texts.insert(hash, &Example::all_of(passages));
                }
            }
        }
        Ok(texts)
    }

    pub fn insert(&mut self, hash: &str, examples: &[Example]) {
        let by_id = examples.iter().map(|example| (example.question().id.clone(), Text::of(example)));
        self.0.insert(hash.to_owned(), by_id.collect());
    }

    pub fn of(&self, arm: &Arm, row: &Prediction) -> Option<&Text> {
        self.0.get(arm.questions.get(&row.set)?)?.get(&row.id)
    }

    /// Renumbers the options in `arm`'s sheet as `other` has them, where one of the two has shuffled them.
    pub fn align(&self, sheet: &mut Sheet, arm: &Arm, other: &Arm) {
        for row in &mut sheet.rows {
            let options = |arm| self.of(arm, row).map(|text| &text.example.question().options);
            let Some(order) = options(arm).zip(options(other)).and_then(|(own, wanted)| places(own, wanted)) else {
                continue;
            };
            if order.len() == row.probabilities.len() {
                let moved = |option: usize| order.iter().position(|&old| old == option).unwrap_or(option);
                row.probabilities = order.iter().map(|&old| row.probabilities[old]).collect();
                row.prediction = moved(row.prediction);
                row.label = row.label.map(moved);
            }
        }
    }
}

/// For each wanted option, where it is among our own. None unless they are the same options.
fn places(own: &[String], wanted: &[String]) -> Option<Vec<usize>> {
    let mut order = Vec::new();
    for option in wanted {
        order.push((0..own.len()).find(|at| own[*at] == *option && !order.contains(at))?);
    }
    Some(order).filter(|order| order.len() == own.len())
}
