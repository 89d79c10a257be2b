//! Measures of how hard a question is.

use std::collections::HashMap;

use rand::RngExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use unicode_segmentation::UnicodeSegmentation;

use super::Turn;
use crate::{Component, Fraction, Registry, Result};

crate::component::kind!(
    /// Adds a `type` for a curriculum's `difficulty`.
    add_difficulty: Difficulty as Difficulty, "difficulty"
);

pub(super) fn register(registry: &mut Registry) {
    registry
        .add_difficulty::<SetOrder>("set_order")
        .add_difficulty::<PassageLength>("passage_length")
        .add_difficulty::<SentenceLength>("sentence_length")
        .add_difficulty::<WordRarity>("word_rarity")
        .add_difficulty::<ModelLoss>("model_loss")
        .add_difficulty::<Random>("random");
}

/// Orders questions from easy to hard.
pub trait Difficulty {
    /// For a measure that reads [`Turn::scores`]: the share of the steps to train on everything first.
    fn needs_scores_after(&self) -> Option<f64> {
        None
    }

    /// One number for each of [`Turn::questions`]. Larger is harder.
    fn measure(&self, turn: &Turn<'_>) -> Result<Vec<f64>>;
}

/// The order in which the sets are listed: the first is the easiest.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SetOrder {}

impl Component for SetOrder {}

impl Difficulty for SetOrder {
    fn measure(&self, turn: &Turn<'_>) -> Result<Vec<f64>> {
        let sets = turn.questions_by_set();
        Ok(sets
            .enumerate()
            .flat_map(|(rank, set)| std::iter::repeat_n(rank as f64, set.len()))
            .collect())
    }
}

/// Words in the passage.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PassageLength {}

impl Component for PassageLength {}

impl Difficulty for PassageLength {
    fn measure(&self, turn: &Turn<'_>) -> Result<Vec<f64>> {
        Ok(by_passage(turn, |text| text.unicode_words().count() as f64))
    }
}

/// Mean words in a sentence of the passage.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SentenceLength {}

impl Component for SentenceLength {}

impl Difficulty for SentenceLength {
    fn measure(&self, turn: &Turn<'_>) -> Result<Vec<f64>> {
        // In capitals, since Unicode's rules end no sentence before a lower-case word.
        let sentences = |text: &str| text.to_uppercase().unicode_sentences().count().max(1);
        Ok(by_passage(turn, |text| {
            text.unicode_words().count() as f64 / sentences(text) as f64
        }))
    }
}

/// Mean of -ln(frequency) over the passage's words, with frequencies from the training passages.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WordRarity {}

impl Component for WordRarity {}

impl Difficulty for WordRarity {
    fn measure(&self, turn: &Turn<'_>) -> Result<Vec<f64>> {
        let mut counts = HashMap::<String, f64>::new();
        for word in passages(turn).flat_map(|(text, _)| text.unicode_words()) {
            *counts.entry(word.to_lowercase()).or_default() += 1.0;
        }
        let total: f64 = counts.values().sum();
        Ok(by_passage(turn, |text| {
            let rarities: Vec<_> = text
                .unicode_words()
                .map(|word| (total / counts[&word.to_lowercase()]).ln())
                .collect();
            rarities.iter().sum::<f64>() / rarities.len().max(1) as f64
        }))
    }
}

/// The model's own loss on the question, measured once.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
struct ModelLoss {
    /// Share of the steps trained on all questions before measuring. 0 suits a model that is trained already.
    #[schemars(extend("baseline" = 0.2))]
    after: Fraction,
}

impl Default for ModelLoss {
    fn default() -> Self {
        Self {
            after: Fraction::new(0.2),
        }
    }
}

impl Component for ModelLoss {}

impl Difficulty for ModelLoss {
    fn needs_scores_after(&self) -> Option<f64> {
        Some(self.after.get())
    }

    fn measure(&self, turn: &Turn<'_>) -> Result<Vec<f64>> {
        let scored = turn.questions.iter().zip(turn.scores.unwrap_or_default());
        Ok(scored
            .map(|(&question, probabilities)| turn.pool.loss(question, probabilities))
            .collect())
    }
}

/// A random order: the control that shows what a widening pool does by itself.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Random {}

impl Component for Random {}

impl Difficulty for Random {
    fn measure(&self, turn: &Turn<'_>) -> Result<Vec<f64>> {
        let mut random = turn.seed.of("difficulty").generator();
        Ok(turn.questions.iter().map(|_| random.random()).collect())
    }
}

/// Each passage's text, with the number of questions on it.
fn passages<'a>(turn: &Turn<'a>) -> impl Iterator<Item = (&'a str, usize)> {
    let pool = turn.pool;
    let passage = move |question: usize| pool.example(question).passage();
    let runs = turn
        .questions
        .chunk_by(move |&a, &b| std::ptr::eq(passage(a), passage(b)));
    runs.map(move |questions| (passage(questions[0]).text.as_str(), questions.len()))
}

fn by_passage(turn: &Turn<'_>, measure: impl Fn(&str) -> f64) -> Vec<f64> {
    passages(turn)
        .flat_map(|(text, questions)| std::iter::repeat_n(measure(text), questions))
        .collect()
}
