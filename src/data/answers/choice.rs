//! The option that a written answer names.

use regex::regex;

use crate::data::letter_index;
use crate::data::rows::normalize_name;
use crate::data::stated_choice::stated_choice;

pub(super) fn by_text(written: &str, options: &[String]) -> Option<usize> {
    options
        .iter()
        .position(|option| option.trim() == written.trim())
}

/// Also without case and punctuation, if that leaves one option.
fn by_words(written: &str, options: &[String]) -> Option<usize> {
    by_text(written, options).or_else(|| {
        let words = normalize_name(written);
        let mut alike = (0..options.len()).filter(|&at| normalize_name(&options[at]) == words);
        alike
            .next()
            .filter(|_| !words.is_empty() && alike.next().is_none())
    })
}

/// `B`, `**B**`, or `B. a kite` unless that is another option's text. `options` is empty if they are unknown.
pub(super) fn by_letter(written: &str, options: &[String]) -> Option<usize> {
    let bare = written.trim_matches(|sign: char| !sign.is_alphanumeric());
    letter_index(bare).or_else(|| {
        let parts = regex!(r"(?s)\A\s*\(?([A-Za-z])[.):]\s+(.*)").captures(written)?;
        let option = letter_index(&parts[1])?;
        by_words(&parts[2], options)
            .is_none_or(|named| options.get(option) == Some(&options[named]))
            .then_some(option)
    })
}

/// Also `The answer is B`. None if the letter that it starts with is not the one that it states.
pub(super) fn in_reply(written: &str, options: &[String]) -> Option<usize> {
    let stated = stated_choice(written, options);
    let first = by_letter(written, options).or(stated);
    first.filter(|_| stated.is_none() || stated == first)
}

/// What a model generated, where its tool compares that with `target`. The tool's score must be ours, so no more is
/// read into it.
pub(super) fn generated(text: &str, target: &str, options: &[String]) -> Option<usize> {
    let option = match letter_index(target) {
        Some(_) => by_letter(text, options),
        None => by_words(text, options).or_else(|| by_letter(text, options)),
    };
    option.filter(|&option| options.is_empty() || option < options.len())
}
