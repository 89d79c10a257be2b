//! Flat tokens plus lengths: nothing is padded.

use std::ops::Range;

use serde::Serialize;

/// A part of the input that a head can read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Part {
    /// What stands for the whole sequence: `[CLS]` in the `paired` layout, and the option in `single_pass`.
    Summary,
    /// The passage.
    Passage,
    /// The question.
    Question,
    /// The option being scored.
    Option,
    /// The option once more, after no context. A prompt has it only if the head reads it.
    Unconditional,
}

/// Where the parts that concern one option lie among the tokens. Any may be empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ranges {
    /// See [`Part::Summary`].
    pub summary: Range<usize>,
    /// The passage.
    pub passage: Range<usize>,
    /// The question. It holds the option, if that fills its blank.
    pub question: Range<usize>,
    /// The option.
    pub option: Range<usize>,
    /// See [`Part::Unconditional`].
    pub unconditional: Range<usize>,
    /// The length of the text in `option`. Where a layout leaves it out, it is that of the option's own text.
    pub characters: Option<usize>,
}

impl Ranges {
    pub(crate) fn get(&self, part: Part) -> Range<usize> {
        match part {
            Part::Summary => self.summary.clone(),
            Part::Passage => self.passage.clone(),
            Part::Question => self.question.clone(),
            Part::Option => self.option.clone(),
            Part::Unconditional => self.unconditional.clone(),
        }
    }

    pub(super) fn map(&self, mut change: impl FnMut(Part, Range<usize>) -> Range<usize>) -> Self {
        let parts = [
            Part::Summary,
            Part::Passage,
            Part::Question,
            Part::Option,
            Part::Unconditional,
        ];
        let [summary, passage, question, option, unconditional] =
            parts.map(|part| change(part, self.get(part)));
        Self {
            summary,
            passage,
            question,
            option,
            unconditional,
            characters: self.characters,
        }
    }
}

/// One or more questions, laid out as one or more sequences.
#[derive(Clone, Debug, Default)]
pub struct Input {
    pub(crate) batch: Batch,
    /// Has a language model read each sequence whole, whatever it has in common with others.
    pub unshared: bool,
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
        let next = self
            .batch
            .positions
            .last()
            .filter(|_| is_open)
            .map_or(0, |last| last + 1);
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
        self.batch
            .lengths
            .push(self.batch.tokens.len() - self.batch.lengths.iter().sum::<usize>());
    }

    /// Lets these tokens see only those. Calls go from the first tokens to the last.
    pub fn restrict(&mut self, queries: Range<usize>, keys: Vec<Range<usize>>) {
        self.batch.segments.push(Segment { queries, keys });
    }

    /// Says where the next option's parts lie.
    pub fn add_option(&mut self, ranges: Ranges) {
        self.batch.options.push(ranges);
    }

    /// Ends the question whose options were just added, and says what did not fit.
    pub fn end_question(&mut self, cut: Cut) {
        self.batch
            .questions
            .push(self.batch.options.len() - self.batch.questions.iter().sum::<usize>());
        self.batch.cuts.push(cut);
    }
}

/// The sequences of several questions, end to end.
#[derive(Clone, Debug, Default)]
pub(crate) struct Batch {
    pub tokens: Vec<u32>,
    pub types: Vec<u32>,
    pub positions: Vec<u32>,
    /// The length of each sequence.
    pub lengths: Vec<usize>,
    /// In ascending order. A token that is in none sees its whole sequence.
    pub segments: Vec<Segment>,
    /// What a language model predicts.
    pub targets: Vec<Target>,
    /// Where each option's parts lie among the tokens or, for a language model, among the targets.
    pub options: Vec<Ranges>,
    /// For each option, the first of its question that reads the same.
    pub first_copies: Vec<usize>,
    /// The number of options of each question.
    pub questions: Vec<usize>,
    /// For each question.
    pub cuts: Vec<Cut>,
}

/// Consecutive tokens, and the parts of their sequence that they see.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Segment {
    pub queries: Range<usize>,
    pub keys: Vec<Range<usize>>,
}

/// A token that is predicted from the state in `row`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Target {
    pub row: usize,
    pub token: u32,
}

impl Batch {
    pub(super) fn concat(inputs: Vec<Input>) -> Self {
        let mut all = Self::default();
        for Input { batch, .. } in inputs {
            let start = all.tokens.len();
            let moved = |range: Range<usize>| start + range.start..start + range.end;
            let segment = |segment: Segment| Segment {
                queries: moved(segment.queries),
                keys: segment.keys.into_iter().map(moved).collect(),
            };
            all.tokens.extend(batch.tokens);
            all.types.extend(batch.types);
            all.positions.extend(batch.positions);
            all.lengths.extend(batch.lengths);
            all.segments.extend(batch.segments.into_iter().map(segment));
            all.options.extend(
                batch
                    .options
                    .iter()
                    .map(|ranges| ranges.map(|_, range| moved(range))),
            );
            all.first_copies.extend(batch.first_copies);
            all.questions.extend(batch.questions);
            all.cuts.extend(batch.cuts);
        }
        all
    }

    /// With each summary that is a sequence's opening token standing for all of that sequence.
    pub(crate) fn with_wide_summaries(&self) -> Self {
        let mut widened = self.clone();
        let sequences = self.sequences().collect::<Vec<_>>();
        for Ranges { summary, .. } in widened
            .options
            .iter_mut()
            .filter(|ranges| ranges.summary.len() == 1)
        {
            if let Ok(index) = sequences.binary_search_by_key(&summary.start, |span| span.start) {
                *summary = sequences[index].clone();
            }
        }
        widened
    }

    /// The tokens in these parts, and the first of every sequence; and where the options' parts lie among them.
    pub(crate) fn rows_in(&self, parts: &[Part]) -> (Vec<usize>, Vec<Ranges>) {
        let read = self
            .options
            .iter()
            .flat_map(|ranges| parts.iter().flat_map(|&part| ranges.get(part)));
        let mut rows: Vec<_> = read
            .chain(self.sequences().map(|span| span.start))
            .collect();
        rows.sort_unstable();
        rows.dedup();
        let before = |end| rows.partition_point(|&row| row < end);
        let options = self
            .options
            .iter()
            .map(|ranges| ranges.map(|_, range| before(range.start)..before(range.end)))
            .collect();
        (rows, options)
    }

    pub(crate) fn sequences(&self) -> impl Iterator<Item = Range<usize>> {
        spans(&self.lengths)
    }
}

/// For each item, the first that equals it.
pub(crate) fn first_copies<T: PartialEq>(items: &[T]) -> Vec<usize> {
    items
        .iter()
        .filter_map(|item| items.iter().position(|other| other == item))
        .collect()
}

/// Where runs of these lengths lie when they are put end to end.
pub(crate) fn spans(lengths: &[usize]) -> impl Iterator<Item = Range<usize>> {
    lengths.iter().scan(0, |end, length| {
        Some(std::mem::replace(end, *end + length)..*end)
    })
}
