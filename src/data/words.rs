//! Text as hashes of its words, so that copies match whatever their case, spacing and punctuation.

use std::hash::{DefaultHasher, Hash, Hasher};

use unicode_segmentation::UnicodeSegmentation;

use super::Passage;

pub(super) fn hash(value: &(impl Hash + ?Sized)) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

pub(super) fn of_text(text: &str) -> Vec<u64> {
    let (lower, mut words) = (text.to_lowercase(), Vec::new());
    for run in lower.split(|c: char| !c.is_alphanumeric()).filter(|run| !run.is_empty()) {
        // Some scripts put no spaces between words.
        if run.is_ascii() { words.push(hash(run)) } else { words.extend(run.unicode_words().map(hash)) }
    }
    words
}

/// Questions that stand alone are their own passage.
pub(super) fn of_passage(passage: &Passage) -> Vec<u64> {
    let words = of_text(&passage.text);
    if !words.is_empty() {
        return words;
    }
    // Signs count here, or "2 + 2" would be a copy of "2 - 2".
    let texts = passage.questions.iter().flat_map(|question| std::iter::once(&question.text).chain(&question.options));
    texts.flat_map(|text| text.split_whitespace()).map(|word| hash(&word.to_lowercase())).collect()
}

/// The same for exact copies.
pub(super) fn signature(words: &[u64]) -> u64 {
    hash(words)
}
