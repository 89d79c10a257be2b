//! Where the tokens of ragged sequences lie once those are padded.
use crate::encode::spans;

pub(crate) fn longest(lengths: &[usize]) -> usize {
    lengths.iter().copied().max().unwrap_or(0)
}

/// For each place of the padded sequences, its token. Padding repeats a sequence's last token, and so costs no extra row.
pub(crate) fn padded_rows(lengths: &[usize]) -> Vec<usize> {
    let longest = longest(lengths);
    spans(lengths)
        .flat_map(|span| (0..longest).map(move |at| (span.start + at).min(span.end - 1)))
        .collect()
}

/// For each token, its place among the padded sequences.
pub(crate) fn unpadded_rows(lengths: &[usize]) -> impl Iterator<Item = usize> {
    let longest = longest(lengths);
    lengths
        .iter()
        .enumerate()
        .flat_map(move |(index, &length)| index * longest..index * longest + length)
}
