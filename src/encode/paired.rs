//! One sequence for each option, as `BertForMultipleChoice` reads them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Context, Cut, Frame, Input, Layout, Question, Ranges, Tokens};
use crate::{Component, Result};

/// One sequence for each option: `[CLS] passage [SEP] question option [SEP]`.
#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Paired {
    /// Put a `[SEP]` between the question and an option that follows it.
    #[schemars(extend("baseline" = false))]
    separate_question: bool,
    /// Where the question has exactly one blank (`_`), put the option there.
    #[schemars(extend("baseline" = false))]
    fill_blank: bool,
}

impl Component for Paired {}

impl Layout for Paired {
    fn shortest(&self, frame: &Frame) -> usize {
        frame.tokens() + self.separator(frame).len() + 2
    }

    fn arrange(&self, questions: &[Question<'_>], context: &Context) -> Result<Vec<Input>> {
        Ok(questions
            .iter()
            .map(|one| self.arrange_one(one.tokens, context.frame(), context.max_length))
            .collect())
    }
}

impl Paired {
    fn arrange_one(&self, tokens: &Tokens, frame: &Frame, max_length: usize) -> Input {
        let blank = tokens.around_blank.as_ref().filter(|_| self.fill_blank);
        let (before, after, separator): (&[u32], &[u32], &[u32]) = match blank {
            Some([before, after]) => (before, after, &[]),
            None => (&tokens.question, &[], self.separator(frame)),
        };
        let room = max_length - frame.tokens() - separator.len();
        let longest_option = tokens.options.iter().map(Vec::len).max().unwrap_or(0);
        let question_length = before.len() + after.len();
        // When they alone don't fit, neither question nor option is cut below half of the room.
        let question_kept = question_length.min(room.saturating_sub(longest_option).max(room / 2));
        let option_room = room - question_kept;
        // Cut every option's passage alike, or a short option would see more of the evidence.
        let passage_kept = tokens
            .passage
            .len()
            .min(option_room.saturating_sub(longest_option));
        let before = &before[..before.len().min(question_kept)];
        let after = &after[..question_kept - before.len()];

        let mut input = Input::default();
        for option in &tokens.options {
            let summary = input.push(&frame.open, 0);
            let passage = input.push(&tokens.passage[..passage_kept], 0);
            input.push(&frame.between, 0);
            let mut question = input.push(before, frame.second_type);
            input.push(separator, frame.second_type);
            let option = input.push(&option[..option.len().min(option_room)], frame.second_type);
            if blank.is_some() {
                question.end = input.push(after, frame.second_type).end;
            }
            input.push(&frame.close, frame.second_type);
            input.end_sequence();
            input.add_option(Ranges {
                summary,
                passage,
                question,
                option,
                ..Ranges::default()
            });
        }
        input.end_question(Cut {
            passage: tokens.passage.len() - passage_kept,
            question: question_length - question_kept,
            options: tokens
                .options
                .iter()
                .map(|option| option.len().saturating_sub(option_room))
                .collect(),
        });
        input
    }

    fn separator<'a>(&self, frame: &'a Frame) -> &'a [u32] {
        if self.separate_question {
            &frame.between
        } else {
            &[]
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::encode::layout::tests::{frame, seeded};

    fn question() -> Tokens {
        Tokens {
            passage: [1, 2, 3, 4].into(),
            question: vec![10, 99, 11],
            around_blank: Some([vec![10], vec![11]]),
            options: vec![vec![20], vec![30, 31]],
        }
    }

    #[test]
    fn every_option_sees_the_same_passage() {
        let input = Paired::default().arrange_one(&question(), &frame(), 10);
        assert_eq!(
            input.batch.tokens,
            [
                101, 1, 2, 102, 10, 99, 11, 20, 102, 101, 1, 2, 102, 10, 99, 11, 30, 31, 102
            ]
        );
        assert_eq!(input.batch.types[..9], [0, 0, 0, 0, 1, 1, 1, 1, 1]);
        assert_eq!(
            input.batch.options[1],
            Ranges {
                summary: 9..10,
                passage: 10..12,
                question: 13..16,
                option: 16..18,
                ..Ranges::default()
            }
        );
        assert_eq!(
            input.batch.cuts[0],
            Cut {
                passage: 2,
                question: 0,
                options: vec![0, 0]
            }
        );
    }

    #[test]
    fn the_option_can_be_set_apart_or_fill_the_blank() {
        let first = |layout: Paired| {
            let batch = layout.arrange_one(&question(), &frame(), 99).batch;
            (
                batch.tokens[6..batch.lengths[0]].to_vec(),
                batch.options[0].question.clone(),
            )
        };
        assert_eq!(
            first(Paired {
                separate_question: true,
                fill_blank: false
            }),
            (vec![10, 99, 11, 102, 20, 102], 6..9)
        );
        assert_eq!(
            first(Paired {
                separate_question: true,
                fill_blank: true
            }),
            (vec![10, 20, 11, 102], 6..9)
        );
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn everything_fits_and_the_passage_is_cut_first(
            lengths in prop::collection::vec(0..30_usize, 5..9),
            spare in 0..60_usize,
            separate_question: bool,
            fill_blank: bool,
        ) {
            let tokens = Tokens {
                passage: vec![1; lengths[0]].into(),
                question: vec![2; lengths[1] + lengths[2] + 1],
                around_blank: Some([vec![2; lengths[1]], vec![2; lengths[2]]]),
                options: lengths[3..].iter().map(|&length| vec![3; length]).collect(),
            };
            let layout = Paired { separate_question, fill_blank };
            let max_length = layout.shortest(&frame()) + spare;
            let batch = layout.arrange_one(&tokens, &frame(), max_length).batch;
            let cut = batch.cuts[0].clone();
            let longest = *batch.lengths.iter().max().unwrap();
            let fills_the_room_if_cut = if cut.any() { longest == max_length } else { longest <= max_length };
            prop_assert!(fills_the_room_if_cut);
            prop_assert!(cut.passage == lengths[0] || cut.question + cut.options.iter().sum::<usize>() == 0);
            for (index, ranges) in batch.options.iter().enumerate() {
                prop_assert_eq!(ranges.passage.len() + cut.passage, lengths[0]);
                prop_assert_eq!(ranges.option.len() + cut.options[index], lengths[3 + index]);
            }
        }
    }
}
