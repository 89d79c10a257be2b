//! Flat tokens plus lengths: nothing is padded.

use std::ops::Range;

use serde::Serialize;

use super::{Part, Ranges};

/// One question, laid out as one or more sequences.
#[derive(Clone, Debug, Default)]
pub struct Input {
    pub(crate) batch: Batch,
    /// What did not fit.
    pub cut: Cut,
}

/// How many tokens were cut from the end of each text.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Cut {
    /// From the passage.
    pub passage: usize,
    /// From the question; from its start, under `input.keep_question_end`.
    pub question: usize,
    /// From each option.
    pub options: Vec<usize>,
}

impl Cut {
    pub(crate) fn any(&self) -> bool {
        self.passage + self.question + self.options.iter().sum::<usize>() > 0
    }
}

impl Input {
    /// Adds tokens to the open sequence at its next positions, and returns where they lie.
    pub fn push(&mut self, tokens: &[u32], token_type: u32) -> Range<usize> {
        let is_open = self.batch.lengths.iter().sum::<usize>() < self.batch.tokens.len();
        let next = self.batch.positions.last().filter(|_| is_open).map_or(0, |last| last + 1);
        self.push_at(tokens, token_type, next)
    }

    /// As [`push`](Self::push), counting positions from `position`.
    pub fn push_at(&mut self, tokens: &[u32], token_type: u32, position: u32) -> Range<usize> {
        let start = self.batch.tokens.len();
        self.batch.tokens.extend(tokens);
        self.batch.types.extend(tokens.iter().map(|_| token_type));
        self.batch.positions.extend((position..).take(tokens.len()));
        start..self.batch.tokens.len()
    }

    /// Ends the open sequence. Tokens attend only within their sequence.
    pub fn end_sequence(&mut self) {
        self.batch.lengths.push(self.batch.tokens.len() - self.batch.lengths.iter().sum::<usize>());
    }

    /// Lets these tokens see only those. Calls go from the first tokens to the last.
    pub(super) fn restrict(&mut self, queries: Range<usize>, keys: Vec<Range<usize>>) {
        self.batch.runs.push(Run { queries, keys });
    }

    /// Says where the next option's parts lie.
    pub fn add_option(&mut self, ranges: Ranges) {
        self.batch.options.push(ranges);
    }
}

/// The sequences of several questions, end to end.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Batch {
    /// Token ids.
    pub tokens: Vec<u32>,
    /// Token type ids.
    pub types: Vec<u32>,
    /// Position ids, from 0.
    pub positions: Vec<u32>,
    /// The length of each sequence.
    pub lengths: Vec<usize>,
    pub(crate) options: Vec<Ranges>,
    /// The number of options of each question.
    pub(crate) questions: Vec<usize>,
    /// In ascending order. A token that is in none sees its whole sequence.
    pub(crate) runs: Vec<Run>,
    /// For each option of a prompt, the terms of its score.
    pub(crate) terms: Vec<Vec<Term>>,
    /// For each option, the first of its question that reads the same.
    pub(crate) first_copies: Vec<usize>,
    /// For each question, whether anything was cut.
    pub(crate) truncated: Vec<bool>,
}

/// Consecutive tokens, and the parts of their sequence that they see.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Run {
    pub queries: Range<usize>,
    pub keys: Vec<Range<usize>>,
}

/// The log-probability of `token` after the token at `row`, times `weight`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Term {
    pub row: usize,
    pub token: u32,
    pub weight: f32,
}

impl Batch {
    /// Packs inputs in order into batches of at most `budget` tokens. A question is never split.
    pub(crate) fn pack(inputs: impl IntoIterator<Item = Input>, budget: usize) -> impl Iterator<Item = Self> {
        let mut inputs = inputs.into_iter().peekable();
        std::iter::from_fn(move || {
            let mut batch = Self::default();
            batch.add(inputs.next()?);
            while let Some(input) = inputs.next_if(|input| batch.tokens.len() + input.batch.tokens.len() <= budget) {
                batch.add(input);
            }
            Some(batch)
        })
    }

    fn add(&mut self, Input { batch: question, cut }: Input) {
        let start = self.tokens.len();
        let moved = |range: &Range<usize>| start + range.start..start + range.end;
        let run = |run: &Run| Run { queries: moved(&run.queries), keys: run.keys.iter().map(moved).collect() };
        self.runs.extend(question.runs.iter().map(run));
        self.first_copies.extend(question.first_copies);
        self.truncated.push(cut.any());
        self.questions.push(question.options.len());
        self.options.extend(question.options.iter().map(|ranges| ranges.moved(|token| start + token)));
        self.tokens.extend(question.tokens);
        self.types.extend(question.types);
        self.positions.extend(question.positions);
        self.lengths.extend(question.lengths);
    }

    /// With each summary that is a sequence's opening token standing for all of that sequence.
    pub(crate) fn with_wide_summaries(&self) -> Self {
        let (mut widened, sequences) = (self.clone(), self.sequences().collect::<Vec<_>>());
        for Ranges { summary, .. } in widened.options.iter_mut().filter(|ranges| ranges.summary.len() == 1) {
            if let Ok(index) = sequences.binary_search_by_key(&summary.start, |span| span.start) {
                *summary = sequences[index].clone();
            }
        }
        widened
    }

    /// The tokens in these parts, and the first of every sequence; and where the options' parts lie among them.
    pub(crate) fn rows_of(&self, parts: &[Part]) -> (Vec<usize>, Vec<Ranges>) {
        let read = self.options.iter().flat_map(|ranges| parts.iter().flat_map(|&part| ranges.of(part)));
        let mut rows: Vec<_> = read.chain(self.sequences().map(|span| span.start)).collect();
        rows.sort_unstable();
        rows.dedup();
        let before = |end| rows.partition_point(|&row| row < end);
        let options = self.options.iter().map(|ranges| ranges.moved(before)).collect();
        (rows, options)
    }

    pub(crate) fn sequences(&self) -> impl Iterator<Item = Range<usize>> {
        spans(&self.lengths)
    }

    /// For each question, where its options lie among all options.
    pub(crate) fn option_spans(&self) -> impl Iterator<Item = Range<usize>> {
        spans(&self.questions)
    }
}

/// For each item, the first that equals it.
pub(crate) fn first_copies<T: PartialEq>(items: &[T]) -> Vec<usize> {
    items.iter().filter_map(|item| items.iter().position(|other| other == item)).collect()
}

/// Where runs of these lengths lie when they are put end to end.
pub(crate) fn spans(lengths: &[usize]) -> impl Iterator<Item = Range<usize>> {
    lengths.iter().scan(0, |end, length| Some(std::mem::replace(end, *end + length)..*end))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn input(length: usize) -> Input {
        let mut input = Input::default();
        let option = input.push(&vec![length as u32; length], 0);
        input.end_sequence();
        input.add_option(Ranges { option, ..Ranges::default() });
        input
    }

    #[test]
    fn batches_fill_the_budget_and_an_oversized_question_goes_alone() {
        let batches: Vec<_> = Batch::pack([4, 6, 1, 30, 2].map(input), 10).collect();
        let lengths: Vec<_> = batches.iter().map(|batch| batch.lengths.clone()).collect();
        assert_eq!(lengths, [vec![4, 6], vec![1], vec![30], vec![2]]);
        assert_eq!(batches[0].options[1].option, 4..10);
        assert_eq!(batches[0].positions, [0, 1, 2, 3, 0, 1, 2, 3, 4, 5]);
    }
}
