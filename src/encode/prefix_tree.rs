//! A causal model's states don't depend on what follows, so sequences that start alike are read once, as a tree.

use std::ops::Range;

use super::batch::Target;
use super::{Batch, Input, Part, Segment, first_copies};

/// No fewer tokens than its tree has.
pub(super) fn size(input: &Input) -> usize {
    let all: Vec<_> = input
        .batch
        .sequences()
        .map(|span| read(&input.batch, &span))
        .collect();
    let shared: usize = all
        .windows(2)
        .map(|pair| common_prefix(pair[0], pair[1], input.unshared))
        .sum();
    all.iter().map(|tokens| tokens.len()).sum::<usize>() - shared
}

/// The tokens that an input adds no more to a tree that has the one before it.
pub(super) fn overlap(before: &Input, input: &Input) -> usize {
    let [a, b] = [&before.batch, &input.batch]
        .map(|batch| read(batch, &batch.sequences().next().unwrap_or_default()));
    common_prefix(a, b, input.unshared)
}

/// For each of these options, the first that is scored on the same text.
pub(super) fn copies(batch: &Batch, options: Range<usize>) -> Vec<usize> {
    let texts = batch.options[options].iter().map(|ranges| {
        let sequence = batch
            .sequences()
            .find(|span| span.contains(&ranges.option.start));
        (
            sequence.map(|span| (ranges.option.start - span.start, &batch.tokens[span])),
            ranges.characters,
        )
    });
    first_copies(&texts.collect::<Vec<_>>())
}

/// The targets are the tokens of the parts in `reads`, but for one that starts its sequence.
pub(super) fn merge(inputs: Vec<Input>, reads: &[Part]) -> Batch {
    let unshared = inputs.iter().any(|input| input.unshared);
    let flat = Batch::concat(inputs);
    let mut is_target = vec![false; flat.tokens.len()];
    for ranges in &flat.options {
        reads
            .iter()
            .for_each(|&part| is_target[ranges.get(part)].fill(true));
    }
    let mut sequences: Vec<_> = flat
        .sequences()
        .filter(|span| span.clone().skip(1).any(|at| is_target[at]))
        .collect();
    // In this order, no earlier sequence has more in common with a sequence than the one before it.
    sequences.sort_by_key(|span| read(&flat, span));

    let mut tree = Batch::default();
    let mut predicted_from = vec![None; flat.tokens.len()];
    let mut before = &[][..];
    let mut path = Vec::new();
    for span in sequences {
        let tokens = read(&flat, &span);
        let shared = common_prefix(std::mem::replace(&mut before, tokens), tokens, unshared);
        let queries = tree.tokens.len()..tree.tokens.len() + tokens.len() - shared;
        tree.tokens.extend(&tokens[shared..]);
        tree.positions.extend(shared as u32..tokens.len() as u32);
        match tree.lengths.last_mut().filter(|_| shared > 0) {
            Some(length) => *length += queries.len(),
            None => tree.lengths.push(queries.len()),
        }
        path.truncate(shared);
        path.extend(queries.clone());
        let keys = path
            .chunk_by(|a, b| a + 1 == *b)
            .map(|rows| rows[0]..rows[0] + rows.len())
            .collect();
        tree.segments
            .extend((!queries.is_empty()).then_some(Segment { queries, keys }));
        span.skip(1)
            .zip(&path)
            .for_each(|(at, &row)| predicted_from[at] = Some(row));
    }
    for ranges in &flat.options {
        tree.options.push(ranges.map(|part, range| {
            let start = tree.targets.len();
            let target = |at: usize| {
                Some(Target {
                    row: predicted_from[at]?,
                    token: flat.tokens[at],
                })
            };
            tree.targets.extend(
                range
                    .take_while(|_| reads.contains(&part))
                    .filter_map(target),
            );
            start..tree.targets.len()
        }));
    }
    tree.types = vec![0; tree.tokens.len()];
    Batch {
        first_copies: flat.first_copies,
        questions: flat.questions,
        cuts: flat.cuts,
        ..tree
    }
}

/// A sequence's last token is only predicted, and never read.
fn read<'a>(batch: &'a Batch, sequence: &Range<usize>) -> &'a [u32] {
    batch.tokens[sequence.clone()]
        .split_last()
        .map_or(&[], |(_, rest)| rest)
}

fn common_prefix(a: &[u32], b: &[u32], unshared: bool) -> usize {
    a.iter()
        .zip(b)
        .take_while(|(a, b)| a == b && !unshared)
        .count()
}
