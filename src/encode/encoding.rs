//! Everything between a question's text and a batch: tokenizing, the layout, and packing.

use std::borrow::Borrow;
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::{
    Batch, Context, Input, Layout, Omitted, Question, Tokens, first_copies, prefix_tree, spans,
};
use crate::data::{self, Example};
use crate::{Problem, Result};

/// Enough for every thread, and few enough that a large split's sequences are never all held.
const PASSAGES_AT_ONCE: usize = 64;

pub(crate) struct Encoding {
    pub layout: Box<dyn Layout>,
    pub context: Context,
    pub keeps_question_end: bool,
    /// Whether attention copies a shared prefix for each option, so that it counts against the budget for each question.
    pub copies_prefixes: bool,
}

impl Encoding {
    pub fn tokenize(&self, examples: &[Example]) -> Result<Vec<Tokens>> {
        for_each_passage(examples, |span| {
            let text = self
                .context
                .unless_omitted(Omitted::Passage, &examples[span.start].passage().text);
            let passage: Arc<[u32]> = self.context.tokenize(text)?.into();
            examples[span]
                .iter()
                .map(|example| self.tokenize_question(example.question(), &passage))
                .collect()
        })
    }

    /// `tokens` are those of the examples.
    pub fn arrange(
        &self,
        examples: &[Example],
        tokens: &[impl Borrow<Tokens> + Sync],
    ) -> Result<Vec<Input>> {
        for_each_passage(examples, |span| {
            let question = |at: usize| Question {
                passage: self
                    .context
                    .unless_omitted(Omitted::Passage, &examples[at].passage().text),
                text: self
                    .context
                    .unless_omitted(Omitted::Question, &examples[at].question().text),
                options: &examples[at].question().options,
                tokens: tokens[at].borrow(),
            };
            self.arrange_passage(&span.map(question).collect::<Vec<_>>())
        })
    }

    /// Hands `take` the questions in order, in batches that fill the token budget. An input is never split.
    pub fn for_each_batch(
        &self,
        examples: &[Example],
        tokens: &[impl Borrow<Tokens> + Sync],
        mut take: impl FnMut(Batch) -> Result<()>,
    ) -> Result<()> {
        let is_tree = self.layout.is_for_language_models();
        let join = |inputs| {
            if is_tree {
                prefix_tree::merge(inputs, &self.context.reads)
            } else {
                Batch::concat(inputs)
            }
        };
        let mut open = Vec::<Input>::new();
        let mut used = 0;
        // Where the last passage's questions start in `open`.
        let mut last_passage = 0;
        for passages in passage_spans(examples).chunks(PASSAGES_AT_ONCE) {
            let span = passages[0].start..passages[passages.len() - 1].end;
            let mut next = span.start;
            for input in self.arrange(&examples[span.clone()], &tokens[span])? {
                if passages.iter().any(|passage| passage.start == next) {
                    last_passage = open.len();
                }
                next += input.batch.questions.len();
                open.push(input);
                used += self.added_tokens(&open);
                while used > self.context.token_budget && open.len() > 1 {
                    // A tree would read a split passage twice, so all its questions wait for the next batch.
                    let end = match std::mem::take(&mut last_passage) {
                        start if is_tree && start > 0 => start,
                        _ => open.len() - 1,
                    };
                    take(join(open.drain(..end).collect()))?;
                    used = (1..=open.len())
                        .map(|end| self.added_tokens(&open[..end]))
                        .sum();
                }
            }
        }
        if open.is_empty() {
            Ok(())
        } else {
            take(join(open))
        }
    }

    /// What the last of a batch's inputs adds to it.
    fn added_tokens(&self, inputs: &[Input]) -> usize {
        let is_tree = self.layout.is_for_language_models();
        match inputs {
            [] => 0,
            [.., before, input] if is_tree && !self.copies_prefixes => {
                prefix_tree::size(input) - prefix_tree::overlap(before, input)
            }
            [.., input] if is_tree => prefix_tree::size(input),
            [.., Input { batch, .. }] => {
                // Where attention copies the passage, it counts again for each question after the first.
                let copied = batch.options.first().filter(|_| self.copies_prefixes);
                batch.tokens.len()
                    + copied.map_or(0, |ranges| {
                        ranges.passage.len() * (batch.questions.len() - 1)
                    })
            }
        }
    }

    fn arrange_passage(&self, questions: &[Question<'_>]) -> Result<Vec<Input>> {
        let is_prompt = self.layout.is_for_language_models();
        let mut inputs = self.call_layout(questions)?;
        let cuts: Vec<_> = inputs
            .iter()
            .flat_map(|input| input.batch.cuts.clone())
            .collect();
        if self.keeps_question_end && !is_prompt && cuts.iter().any(|cut| cut.question > 0) {
            // Layouts cut from the end, so they are given questions that fit.
            let ends: Vec<_> = questions
                .iter()
                .zip(&cuts)
                .map(|(one, cut)| without_question_start(one.tokens, cut.question))
                .collect();
            let fitting = questions
                .iter()
                .zip(&ends)
                .map(|(&question, tokens)| Question { tokens, ..question });
            inputs = self.call_layout(&fitting.collect::<Vec<_>>())?;
        }
        let mut originals = questions.iter().zip(cuts);
        for Input { batch, .. } in &mut inputs {
            batch.cuts.clear();
            for (span, (question, cut)) in spans(&batch.questions).zip(&mut originals) {
                for (ranges, text) in batch.options[span.clone()].iter_mut().zip(question.options) {
                    ranges
                        .characters
                        .get_or_insert_with(|| text.chars().count());
                }
                let copies = if is_prompt {
                    prefix_tree::copies(batch, span)
                } else {
                    first_copies(&question.tokens.options)
                };
                batch.first_copies.extend(copies);
                batch.cuts.push(cut);
            }
        }
        Ok(inputs)
    }

    fn call_layout(&self, questions: &[Question<'_>]) -> Result<Vec<Input>> {
        let inputs = self.layout.arrange(questions, &self.context)?;
        let option_counts = inputs
            .iter()
            .flat_map(|input| input.batch.questions.iter().copied());
        if option_counts.eq(questions.iter().map(|question| question.options.len())) {
            return Ok(inputs);
        }
        let problem =
            Problem::new("the layout did not arrange the questions and options that it was given");
        Err(problem
            .hint(
                "it must call `add_option` for each option, and `end_question` after each question",
            )
            .into())
    }

    fn tokenize_question(&self, question: &data::Question, passage: &Arc<[u32]>) -> Result<Tokens> {
        let ids = |text: &str| self.context.tokenize(text);
        let text = self
            .context
            .unless_omitted(Omitted::Question, question.text.trim());
        let around_blank = match only_blank(text) {
            Some(blank) => Some([
                ids(text[..blank.start].trim_end())?,
                ids(&text[blank.end..])?,
            ]),
            None => None,
        };
        // An option follows other text, and byte-level tokenizers make the space part of its first word.
        let options = question
            .options
            .iter()
            .map(|option| ids(format!(" {}", option.trim()).trim_end()));
        Ok(Tokens {
            passage: passage.clone(),
            question: ids(text)?,
            around_blank,
            options: options.collect::<Result<_>>()?,
        })
    }
}

fn passage_spans(examples: &[Example]) -> Vec<Range<usize>> {
    spans(
        &Example::by_passage(examples)
            .map(<[Example]>::len)
            .collect::<Vec<_>>(),
    )
    .collect()
}

fn for_each_passage<T: Send>(
    examples: &[Example],
    work: impl Fn(Range<usize>) -> Result<Vec<T>> + Send + Sync,
) -> Result<Vec<T>> {
    let by_passage: Vec<_> = passage_spans(examples)
        .into_par_iter()
        .map(work)
        .collect::<Result<_>>()?;
    Ok(by_passage.into_iter().flatten().collect())
}

fn without_question_start(tokens: &Tokens, count: usize) -> Tokens {
    let rest = |ids: &[u32], count: usize| ids[count.min(ids.len())..].to_vec();
    let around_blank = tokens.around_blank.as_ref();
    Tokens {
        question: rest(&tokens.question, count),
        around_blank: around_blank.map(|[before, after]| {
            [
                rest(before, count),
                rest(after, count.saturating_sub(before.len())),
            ]
        }),
        ..tokens.clone()
    }
}

/// A blank is a run of underscores, unless it is inside a word.
pub(super) fn only_blank(text: &str) -> Option<Range<usize>> {
    let starts = text
        .match_indices('_')
        .map(|(at, _)| at)
        .filter(|&at| !text[..at].ends_with('_'));
    let mut blanks = starts
        .map(|start| start..text.len() - text[start..].trim_start_matches('_').len())
        .filter(|run| {
            !(text[..run.start].ends_with(char::is_alphanumeric)
                && text[run.end..].starts_with(char::is_alphanumeric))
        });
    blanks.next().filter(|_| blanks.next().is_none())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Passage;
    use crate::encode::Tokenizer;
    use crate::encode::single_pass::SinglePass;

    #[test]
    fn batches_fill_the_budget_and_an_oversized_question_goes_alone() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("vocab.txt"), "[UNK]\n[CLS]\n[SEP]").unwrap();
        let tokenizer = Tokenizer::load(folder.path(), &Default::default())
            .unwrap()
            .into();
        let context = Context {
            max_length: 99,
            token_budget: 20,
            reads: vec![],
            tokenizer,
            omit: [].into(),
        };
        let layout = Box::new(SinglePass::default());
        let encoding = Encoding {
            layout,
            context,
            keeps_question_end: true,
            copies_prefixes: false,
        };
        let mut passage = Passage::new("", "", None);
        for words in [4, 6, 1, 30, 2] {
            passage.ask("a ".repeat(words), vec!["a".into()], None);
        }
        let examples = Example::from_passages([passage]);
        let mut lengths = Vec::new();
        let take = |batch: Batch| {
            lengths.push(batch.lengths);
            Ok(())
        };
        encoding
            .for_each_batch(&examples, &encoding.tokenize(&examples).unwrap(), take)
            .unwrap();
        assert_eq!(lengths, [vec![9, 11], vec![6], vec![35], vec![7]]);
    }

    #[test]
    fn only_a_single_blank_can_be_filled() {
        assert_eq!(only_blank("He is  _  ."), Some(7..8));
        assert_eq!(only_blank("snake_case is____."), Some(13..17));
        assert_eq!(only_blank("_ and _"), None);
        assert_eq!(only_blank("Why?"), None);
    }
}
