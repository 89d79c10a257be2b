//! Text as hashes of its words, whatever their case.

use std::hash::{DefaultHasher, Hash, Hasher};

use unicode_segmentation::UnicodeSegmentation;

pub(super) fn hash(value: &(impl Hash + ?Sized)) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

pub(super) fn from_text(text: &str) -> Vec<u64> {
    let lower = text.to_lowercase();
    let mut words = Vec::new();
    for run in lower
        .split(|c: char| !c.is_alphanumeric())
        .filter(|run| !run.is_empty())
    {
        // Some scripts put no spaces between words.
        if run.is_ascii() {
            words.push(hash(run))
        } else {
            words.extend(run.unicode_words().map(hash))
        }
    }
    words
}
