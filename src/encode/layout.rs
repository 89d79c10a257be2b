//! What a layout does, and what it is given.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Frame, Input, Part, Ranges, Shot, ShotPool, Tokenizer};
use crate::{Problem, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Arranges questions into the sequences that a model reads.
pub trait Layout: Send + Sync {
    /// The least `max_length` that leaves room for any text.
    fn shortest(&self, frame: &Frame) -> usize;

    /// The questions are on one passage, and the inputs hold them all, in order. Every position must be below
    /// `max_length`, apart from that of the last token of a prompt, which is only predicted.
    fn arrange(&self, questions: &[Question<'_>], context: &Context) -> Result<Vec<Input>>;

    /// Whether it writes prompts. A language model reads each sequence from its start, whatever its types, positions
    /// and mask, and what sequences start with in common is read once.
    fn is_for_language_models(&self) -> bool {
        false
    }

    /// Whether a passage's questions cost less together, so that training keeps them together by default.
    fn shares_passages(&self) -> bool {
        self.is_for_language_models()
    }

    /// Called once before it arranges anything, to check it against the model and to do what all questions share.
    fn prepare(&mut self, _context: &Context) -> Result<(), Problem> {
        Ok(())
    }

    /// The solved questions that it shows, which are then not trained on. They are stored as its setting `examples`,
    /// which it must have, and which is all that it gets of them when it arranges.
    fn shots(&self, _pool: ShotPool<'_>) -> Result<Vec<Shot>, Problem> {
        Ok(Vec::new())
    }

    /// Whether a model can tell where an option stands. By default, whether two options of one length get other
    /// positions or types.
    fn shows_option_order(&self, context: &Context) -> bool {
        let tokens = Tokens {
            options: vec![vec![0]; 2],
            ..Tokens::default()
        };
        let question = Question {
            passage: "",
            text: "",
            options: &["a".into(), "a".into()],
            tokens: &tokens,
        };
        self.arrange(&[question], context)
            .iter()
            .flatten()
            .any(|Input { batch, .. }| {
                let place = |at: &Ranges| {
                    (
                        batch.positions.get(at.option.clone()),
                        batch.types.get(at.option.clone()),
                    )
                };
                batch
                    .options
                    .windows(2)
                    .any(|pair| place(&pair[0]) != place(&pair[1]))
            })
    }
}

/// A question without its answer. What `input.omit` names is empty.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Question<'a> {
    /// The passage's text.
    pub passage: &'a str,
    /// The question's text.
    pub text: &'a str,
    /// Each option's text.
    pub options: &'a [String],
    /// The same as token ids.
    pub tokens: &'a Tokens,
}

/// A question as token ids, with no special tokens and nothing cut.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Tokens {
    /// Shared by every question on the passage.
    pub passage: Arc<[u32]>,
    /// The question as it is written.
    pub question: Vec<u32>,
    /// The text before and after the blank, if the question has exactly one.
    pub around_blank: Option<[Vec<u32>; 2]>,
    /// Each option.
    pub options: Vec<Vec<u32>>,
}

/// What a layout must know of the model and its head.
pub struct Context {
    /// The longest sequence.
    pub max_length: usize,
    /// The tokens that fit in a batch. An input is never split, so one of several questions should have no more.
    pub token_budget: usize,
    /// The parts that the head reads.
    pub reads: Vec<Part>,
    pub(crate) tokenizer: Arc<Tokenizer>,
    pub(crate) omit: BTreeSet<Omitted>,
}

impl Context {
    /// The special tokens around a pair of texts.
    pub fn frame(&self) -> &Frame {
        &self.tokenizer.frame
    }

    /// The special tokens before a single text.
    pub fn opening(&self) -> &[u32] {
        &self.tokenizer.opening
    }

    /// A text's token ids. A special token that is typed in it stays text.
    pub fn tokenize(&self, text: &str) -> Result<Vec<u32>> {
        self.tokenizer.ids(text)
    }

    pub(super) fn unless_omitted<'a>(&self, part: Omitted, text: &'a str) -> &'a str {
        if self.omit.contains(&part) { "" } else { text }
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Omitted {
    Passage,
    Question,
}

/// What the layouts' tests share.
#[cfg(test)]
pub(super) mod tests {
    use proptest::test_runner::{Config, RngSeed};

    use super::Frame;

    pub fn frame() -> Frame {
        Frame {
            open: vec![101],
            between: vec![102],
            close: vec![102],
            second_type: 1,
        }
    }

    pub fn seeded() -> Config {
        Config {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        }
    }
}
