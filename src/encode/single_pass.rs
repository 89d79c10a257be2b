//! One sequence for all options, so that the passage is read once.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Context, Cut, Frame, Input, Layout, Question, Ranges, Tokens};
use crate::{Component, Result};

/// One sequence for all options: `[CLS] passage [SEP] question [SEP] option [SEP] option ... [SEP]`. An option's summary
/// is the mean of its tokens and the `[SEP]` before them. It is a different model from `paired`, and several times faster.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct SinglePass {
    /// Options start at one position and don't see each other, so that their order cannot matter.
    #[schemars(extend("baseline" = false))]
    isolated: bool,
}

impl Default for SinglePass {
    fn default() -> Self {
        Self { isolated: true }
    }
}

impl Component for SinglePass {}

impl Layout for SinglePass {
    fn shortest(&self, frame: &Frame) -> usize {
        frame.tokens() + 2 * (frame.separator().len() + 1)
    }

    fn arrange(&self, questions: &[Question<'_>], context: &Context) -> Result<Vec<Input>> {
        Ok(questions
            .iter()
            .map(|one| self.arrange_one(one.tokens, context.frame(), context.max_length))
            .collect())
    }
}

impl SinglePass {
    fn arrange_one(&self, tokens: &Tokens, frame: &Frame, max_length: usize) -> Input {
        let marker = frame.separator();
        let room = max_length - frame.tokens();
        // Options that would not keep a token each, in half of the room, go on in further sequences.
        let groups = || {
            tokens
                .options
                .chunks((room / 2 / (marker.len() + 1)).max(1))
        };
        let length_of = |group: &[Vec<u32>], most: usize| -> usize {
            group
                .iter()
                .map(|option| marker.len() + option.len().min(most))
                .sum()
        };
        let options_length = |most| {
            groups()
                .map(|group| length_of(group, most))
                .max()
                .unwrap_or(0)
        };
        // When they alone don't fit, neither the question nor the options are cut below half of the room.
        let question_kept = tokens
            .question
            .len()
            .min(room.saturating_sub(options_length(room)).max(room / 2));
        let option_room = room - question_kept;
        let longest = tokens
            .options
            .iter()
            .map(Vec::len)
            .max()
            .unwrap_or(0)
            .min(room);
        let option_kept = (0..=longest)
            .rev()
            .find(|&most| options_length(most) <= option_room)
            .unwrap_or(0);
        let passage_kept = tokens
            .passage
            .len()
            .min(option_room.saturating_sub(options_length(room + 1)));

        let mut input = Input::default();
        for group in groups() {
            let first = input.push(&frame.open, 0).start;
            let passage = input.push(&tokens.passage[..passage_kept], 0);
            input.push(&frame.between, 0);
            let question = input.push(&tokens.question[..question_kept], frame.second_type);
            let after_question = (question.end - first) as u32;
            let mut end = after_question;
            for option in group {
                let position = if self.isolated { after_question } else { end };
                let start = input.push_at(marker, frame.second_type, position).start;
                let option =
                    input.push(&option[..option.len().min(option_kept)], frame.second_type);
                let summary = start..option.end;
                let passage = passage.clone();
                let question = question.clone();
                end = end.max(position + summary.len() as u32);
                if self.isolated {
                    input.restrict(summary.clone(), vec![first..question.end, summary.clone()]);
                }
                input.add_option(Ranges {
                    summary,
                    passage,
                    question,
                    option,
                    ..Ranges::default()
                });
            }
            input.push_at(&frame.close, frame.second_type, end);
            input.end_sequence();
        }
        input.end_question(Cut {
            passage: tokens.passage.len() - passage_kept,
            question: tokens.question.len() - question_kept,
            options: tokens
                .options
                .iter()
                .map(|option| option.len().saturating_sub(option_kept))
                .collect(),
        });
        input
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::encode::layout::tests::{frame, seeded};

    #[test]
    fn the_passage_is_read_once_and_each_option_has_its_marker() {
        let options = vec![vec![20], vec![30, 31]];
        let tokens = Tokens {
            passage: [1, 2, 3, 4].into(),
            question: vec![10],
            around_blank: None,
            options,
        };
        let batch = SinglePass::default()
            .arrange_one(&tokens, &frame(), 12)
            .batch;
        let cut = batch.cuts[0].clone();
        assert_eq!(
            batch.tokens,
            [101, 1, 2, 3, 102, 10, 102, 20, 102, 30, 31, 102]
        );
        assert_eq!(batch.types, [0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1]);
        assert_eq!(
            batch.options[1],
            Ranges {
                summary: 8..11,
                passage: 1..4,
                question: 5..6,
                option: 9..11,
                ..Ranges::default()
            }
        );
        assert_eq!((batch.lengths, cut.passage), (vec![12], 1));
    }

    #[test]
    fn isolated_options_start_together_and_see_what_came_before_and_themselves() {
        let options = vec![vec![20, 21], vec![30]];
        let tokens = Tokens {
            passage: [1].into(),
            question: vec![10],
            around_blank: None,
            options,
        };
        let batch = SinglePass { isolated: true }
            .arrange_one(&tokens, &frame(), 12)
            .batch;
        assert_eq!(batch.positions, [0, 1, 2, 3, 4, 5, 6, 4, 5, 7]);
        let seen: Vec<_> = batch
            .segments
            .into_iter()
            .map(|segment| (segment.queries, segment.keys))
            .collect();
        assert_eq!(seen, [(4..7, vec![0..4, 4..7]), (7..9, vec![0..4, 7..9])]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn everything_fits_and_every_option_keeps_a_token(
            lengths in prop::collection::vec(0..30_usize, 4..14),
            spare in 0..200_usize,
        ) {
            let tokens = Tokens {
                passage: vec![1; lengths[0]].into(),
                question: vec![2; lengths[1]],
                around_blank: None,
                options: lengths[2..].iter().map(|&length| vec![3; length]).collect(),
            };
            let max_length = SinglePass::default().shortest(&frame()) + spare;
            let batch = SinglePass::default().arrange_one(&tokens, &frame(), max_length).batch;
            let cut = batch.cuts[0].clone();
            prop_assert!(batch.lengths.iter().all(|&length| length <= max_length));
            prop_assert!(cut.passage == lengths[0] || cut.question + cut.options.iter().sum::<usize>() == 0);
            prop_assert_eq!(batch.options.len(), tokens.options.len());
            for ((ranges, cut), option) in batch.options.iter().zip(cut.options).zip(&tokens.options) {
                prop_assert_eq!(ranges.option.len() + cut, option.len());
                prop_assert_eq!(ranges.option.is_empty(), option.is_empty());
            }
        }
    }
}
