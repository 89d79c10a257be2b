//! Ways to answer without understanding anything.

use std::collections::HashSet;

use serde::Serialize;

use crate::data::{Question, words};

/// Accuracies. Where a shortcut leaves several options, it guesses among them.
#[derive(Serialize)]
pub(crate) struct Shortcuts {
    pub chance: f64,
    pub commonest_label: f64,
    /// The option with the most characters.
    pub longest_option: f64,
    /// The option with the largest share of its words in the passage or, without one, in the question.
    pub word_overlap: f64,
}

/// For chance, length and overlap: the probability of a right answer.
pub(crate) fn scores(passage: &str, question: &Question) -> [f64; 3] {
    let passage_words = words::from_text(passage).into_iter().collect();
    guesses(question, &passage_words).map(|among| among.map_or(0.0, |among| 1.0 / among as f64))
}

/// For chance, length and overlap: how many options tie for first, if the right one is among them.
pub(super) fn guesses(question: &Question, passage_words: &HashSet<u64>) -> [Option<usize>; 3] {
    let question_words;
    let known = if passage_words.is_empty() {
        question_words = words::from_text(&question.text).into_iter().collect();
        &question_words
    } else {
        passage_words
    };
    let overlap = |option: &str| {
        let words = words::from_text(option);
        words.iter().filter(|word| known.contains(word)).count() as f64 / words.len().max(1) as f64
    };
    let merits: [&dyn Fn(&str) -> f64; 3] = [
        &|_| 0.0,
        &|option| option.trim().chars().count() as f64,
        &overlap,
    ];
    merits.map(|merit| {
        let merits: Vec<_> = question
            .options
            .iter()
            .map(|option| merit(option))
            .collect();
        let right = *merits.get(question.label?)?;
        merits
            .iter()
            .all(|&merit| merit <= right)
            .then(|| merits.iter().filter(|&&merit| merit == right).count())
    })
}
