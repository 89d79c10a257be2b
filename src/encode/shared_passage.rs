//! One sequence for all of a passage's questions, which a mask makes a tree.

use std::num::NonZeroUsize;
use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Context, Cut, Frame, Input, Layout, Question, Ranges, Tokens};
use crate::{Component, Problem, Result};

/// In multiples of `max_length`. Attention that is padded takes memory as the square of a sequence's length.
const MAX_SEQUENCE: usize = 4;

/// One sequence for all of a passage's questions: `[CLS] passage [SEP]`, then each `question [SEP]` with each
/// `option [SEP]`. The passage sees only itself, a question sees the passage and its options, and an option sees the
/// passage and its question. An option's summary is the mean of its tokens and its `[SEP]`. It is a different model from
/// `paired`, and the fastest where passages have several questions.
#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct SharedPassage {
    /// The most tokens of a passage; by default three quarters of `max_length`. What it leaves is for a question and
    /// one option.
    passage_length: Option<NonZeroUsize>,
}

impl Component for SharedPassage {}

impl Layout for SharedPassage {
    fn shortest(&self, frame: &Frame) -> usize {
        special_tokens(frame) + 5
    }

    fn prepare(&mut self, context: &Context) -> Result<(), Problem> {
        let most = context.max_length - special_tokens(context.frame()) - 2;
        match self.passage_length {
            Some(length) if length.get() > most => Err(Problem::new(format!(
                "a `passage_length` of {length} leaves no room for a question and an option"
            ))
            .hint(format!(
                "the limit is {most} where `input.max_length` is {}",
                context.max_length
            ))),
            _ => Ok(()),
        }
    }

    fn shares_passages(&self) -> bool {
        true
    }

    fn arrange(&self, questions: &[Question<'_>], context: &Context) -> Result<Vec<Input>> {
        let questions: Vec<_> = questions.iter().map(|question| question.tokens).collect();
        let longest = context
            .token_budget
            .min(context.max_length.saturating_mul(MAX_SEQUENCE));
        Ok(self.arrange_tokens(&questions, context.frame(), context.max_length, longest))
    }
}

impl SharedPassage {
    /// The passage comes again wherever a further question would make a sequence longer than `longest`.
    fn arrange_tokens(
        &self,
        questions: &[&Tokens],
        frame: &Frame,
        max_length: usize,
        longest: usize,
    ) -> Vec<Input> {
        let room = max_length - special_tokens(frame);
        let passage_length = self.passage_length.map_or(room * 3 / 4, NonZeroUsize::get);
        let mut inputs = Vec::new();
        let mut questions = questions
            .iter()
            .map(|tokens| Fitted::new(tokens, passage_length, room))
            .peekable();
        while let Some(first) = questions.next() {
            let mut input = Input::default();
            input.push(&frame.open, 0);
            let passage = input.push(first.passage, 0);
            let root = 0..input.push(&frame.between, 0).end;
            input.restrict(root.clone(), vec![root.clone()]);
            let mut length = first.push(&mut input, frame, &root, &passage);
            while let Some(next) = questions.next_if(|next| length + next.length(frame) <= longest)
            {
                length = next.push(&mut input, frame, &root, &passage);
            }
            input.end_sequence();
            inputs.push(input);
        }
        inputs
    }
}

/// Around a passage, a question and one option.
fn special_tokens(frame: &Frame) -> usize {
    frame.open.len() + frame.between.len() + 2 * frame.separator().len()
}

/// A question, cut in a way that depends neither on other questions nor on the order of its options.
struct Fitted<'a> {
    passage: &'a [u32],
    question: &'a [u32],
    options: Vec<&'a [u32]>,
    cut: Cut,
}

impl<'a> Fitted<'a> {
    fn new(tokens: &'a Tokens, passage_length: usize, room: usize) -> Self {
        let (passage, passage_cut) = tokens
            .passage
            .split_at(tokens.passage.len().min(passage_length));
        let room = room - passage.len();
        let longest_option = tokens.options.iter().map(Vec::len).max().unwrap_or(0);
        // When they don't both fit, neither is cut below half of the room.
        let question_room = room.saturating_sub(longest_option).max(room / 2);
        let (question, question_cut) = tokens
            .question
            .split_at(tokens.question.len().min(question_room));
        let fit = |option: &'a Vec<u32>| {
            let (kept, cut) = option.split_at(option.len().min(room - question.len()));
            (kept, cut.len())
        };
        let (options, options_cut) = tokens.options.iter().map(fit).unzip();
        let cut = Cut {
            passage: passage_cut.len(),
            question: question_cut.len(),
            options: options_cut,
        };
        Self {
            passage,
            question,
            options,
            cut,
        }
    }

    fn length(&self, frame: &Frame) -> usize {
        let texts = self.options.iter().chain([&self.question]);
        texts.map(|text| text.len() + frame.separator().len()).sum()
    }

    /// Adds it below `root`, the passage with its special tokens. Returns the sequence's new length.
    fn push(
        self,
        input: &mut Input,
        frame: &Frame,
        root: &Range<usize>,
        passage: &Range<usize>,
    ) -> usize {
        let push = |input: &mut Input, text, position: usize| {
            let text = input.push_at(text, frame.second_type, position as u32);
            let closed = text.start..input.batch.tokens.len() + frame.separator().len();
            input.push_at(
                frame.separator(),
                frame.second_type,
                (position + text.len()) as u32,
            );
            (text, closed)
        };
        let (question, stem) = push(input, self.question, root.len());
        let end = stem.start + self.length(frame);
        input.restrict(stem.clone(), vec![root.clone(), stem.start..end]);
        for text in self.options {
            let (option, summary) = push(input, text, root.len() + stem.len());
            input.restrict(
                summary.clone(),
                vec![root.clone(), stem.clone(), summary.clone()],
            );
            input.add_option(Ranges {
                summary,
                passage: passage.clone(),
                question: question.clone(),
                option,
                ..Ranges::default()
            });
        }
        input.end_question(self.cut);
        end
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::encode::Batch;
    use crate::encode::layout::tests::{frame, seeded};

    fn arrange(questions: &[Tokens], max_length: usize, longest: usize) -> Vec<Batch> {
        let inputs = SharedPassage::default().arrange_tokens(
            &Vec::from_iter(questions),
            &frame(),
            max_length,
            longest,
        );
        inputs.into_iter().map(|input| input.batch).collect()
    }

    fn question(passage: &[u32], question: Vec<u32>, options: Vec<Vec<u32>>) -> Tokens {
        Tokens {
            passage: passage.into(),
            question,
            around_blank: None,
            options,
        }
    }

    #[test]
    fn questions_and_options_branch_from_one_passage() {
        let questions = [
            question(&[1, 2], vec![10], vec![vec![20, 21], vec![30]]),
            question(&[1, 2], vec![], vec![vec![40]]),
        ];
        let [batch] = &arrange(&questions, 20, 99)[..] else {
            panic!("the passage is read twice")
        };
        assert_eq!(
            batch.tokens,
            [101, 1, 2, 102, 10, 102, 20, 21, 102, 30, 102, 102, 40, 102]
        );
        assert_eq!(batch.positions, [0, 1, 2, 3, 4, 5, 6, 7, 8, 6, 7, 4, 5, 6]);
        assert_eq!(batch.types, [0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1]);
        let seen: Vec<_> = batch
            .segments
            .iter()
            .map(|it| format!("{:?} sees {:?}", it.queries, it.keys))
            .collect();
        let tree = [
            "0..4 sees [0..4]",
            "4..6 sees [0..4, 4..11]",
            "6..9 sees [0..4, 4..6, 6..9]",
            "9..11 sees [0..4, 4..6, 9..11]",
            "11..12 sees [0..4, 11..14]",
            "12..14 sees [0..4, 11..12, 12..14]",
        ];
        assert_eq!(seen, tree);
        let lengths = |longest| {
            arrange(&questions, 20, longest)
                .into_iter()
                .flat_map(|batch| batch.lengths)
        };
        assert!(lengths(14).eq([14]) && lengths(13).eq([11, 7]));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn every_position_fits_and_every_text_keeps_a_token(
            lengths in prop::collection::vec(0..30_usize, 4..9),
            max_length in 9..120_usize,
        ) {
            let options = lengths[2..].iter().map(|&length| vec![3; length]).collect();
            let tokens = question(&vec![1; lengths[0]], vec![2; lengths[1]], options);
            let batch = arrange(&[tokens], max_length, 0).remove(0);
            prop_assert!(batch.positions.iter().all(|&position| (position as usize) < max_length));
            let cut = &batch.cuts[0];
            for (index, at) in batch.options.iter().enumerate() {
                let kept = [at.passage.len(), at.question.len(), at.option.len()];
                let whole = [lengths[0], lengths[1], lengths[2 + index]];
                let lost = [cut.passage, cut.question, cut.options[index]];
                for part in 0..3 {
                    prop_assert_eq!(kept[part] + lost[part], whole[part]);
                    prop_assert_eq!(kept[part] == 0, whole[part] == 0);
                }
            }
        }
    }
}
