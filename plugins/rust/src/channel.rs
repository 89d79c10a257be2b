//! A noisy channel for language models: an option is scored by how likely it makes the question.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tripos::burn::module::Module;
use tripos::burn::tensor::Tensor;
use tripos::encode::{Context, Cut, Frame, Input, Layout, Part, Question, Ranges};
use tripos::nn::{Head, Init, Pass, Score, States};
use tripos::{Component, Result, burn};

/// For language models: the passage, then an option as the answer, and then the question.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AnswerFirst {}

impl Component for AnswerFirst {}

impl Layout for AnswerFirst {
    fn is_for_language_models(&self) -> bool {
        true
    }

    fn shortest(&self, _: &Frame) -> usize {
        64
    }

    fn arrange(&self, questions: &[Question<'_>], context: &Context) -> Result<Vec<Input>> {
        let answer_cue = context.tokenize("\nAnswer:")?;
        let question_cue = context.tokenize("\nQuestion:")?;
        // Passage, option and question each keep up to a third of the room.
        let most =
            (context.max_length - context.opening().len() - answer_cue.len() - question_cue.len())
                / 3;
        let arrange = |asked: &Question<'_>| {
            let text = context.tokenize(&format!(" {}", asked.text))?;
            let mut input = Input::default();
            let mut cut = Cut::default();
            for option in &asked.tokens.options {
                let mut push = |ids: &[u32]| input.push(&ids[..ids.len().min(most)], 0);
                push(context.opening());
                let passage = push(&asked.tokens.passage);
                push(&answer_cue);
                cut.options.push(option.len().saturating_sub(most));
                let option = push(option);
                push(&question_cue);
                let question = push(&text);
                input.end_sequence();
                input.add_option(Ranges {
                    passage,
                    question,
                    option,
                    ..Ranges::default()
                });
            }
            cut.passage = asked.tokens.passage.len().saturating_sub(most);
            cut.question = text.len().saturating_sub(most);
            input.end_question(cut);
            Ok(input)
        };
        questions.iter().map(arrange).collect()
    }
}

/// For language models: the mean log-probability of the question's tokens, plus that of the option's.
#[derive(Module, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Channel {}

impl Component for Channel {}

impl Head for Channel {
    type Module = Self;

    fn is_for_language_models(&self) -> bool {
        true
    }

    fn reads(&self) -> Vec<Part> {
        vec![Part::Question, Part::Option]
    }

    fn build(&self, _: &mut Init) -> Self {
        Self {}
    }
}

impl Score for Channel {
    fn score(&self, states: &States<'_>, _: Pass) -> Tensor<1> {
        let [question, option] = [Part::Question, Part::Option].map(|part| {
            let log_probs = states.padded(&[part]); // [options, tokens, 1]
            log_probs.mean(log_probs.values.clone())
        });
        (question + option).flatten(0, 2)
    }
}

#[test]
fn the_head_passes_the_conformance_kit() {
    tripos::nn::check_head(&Channel {}).unwrap();
}
