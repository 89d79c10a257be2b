//! Text as hashes of its words and signs, whatever its case, spacing and punctuation.

use unicode_segmentation::UnicodeSegmentation;

use crate::data::Question;
use crate::data::words::hash;

/// Without these, "2 + 2" would be a copy of "2 * 2".
const SIGNS: &str = "+*/=<>^%×÷−±√≤≥≠≈∧∨¬→↔⊃∪∩";
const APOSTROPHES: [char; 3] = ['\'', '’', '`'];

/// A token's lowest bit tells.
pub(super) fn is_number(token: u64) -> bool {
    token & 1 == 1
}

fn token(word: &str) -> u64 {
    hash(word) << 1 | u64::from(word.contains(char::is_numeric))
}

pub(super) fn from_text(text: &str) -> Vec<u64> {
    let text = text.to_lowercase().replace(APOSTROPHES, "");
    let mut tokens = Vec::with_capacity(text.len() / 4);
    let mut end = 0;
    for piece in text.split_inclusive(|letter: char| !letter.is_alphanumeric()) {
        end += piece.len();
        let word = piece.trim_end_matches(|letter: char| !letter.is_alphanumeric());
        if !word.is_ascii() {
            // Some scripts put no spaces between words.
            tokens.extend(word.unicode_words().map(token));
        } else if !word.is_empty() {
            tokens.push(token(word));
        }
        let mark = &piece[word.len()..];
        let is_minus = mark == "-" && text[end..].trim_start().starts_with(char::is_numeric);
        if is_minus || (!mark.is_empty() && SIGNS.contains(mark)) {
            tokens.push(token(mark));
        }
    }
    tokens
}

/// In an order that does not depend on their own, and with a token between them.
pub(super) fn from_options(question: &Question) -> Vec<u64> {
    let mut options: Vec<_> = question
        .options
        .iter()
        .map(|option| from_text(option))
        .collect();
    options.sort_unstable();
    options.join(&0)
}

pub(super) fn from_question(question: &Question) -> Vec<u64> {
    [from_text(&question.text), from_options(question)].join(&0)
}

pub(super) fn from_answer(question: &Question) -> Option<Vec<u64>> {
    Some(from_text(question.options.get(question.label?)?))
}
