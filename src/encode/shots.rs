//! Solved questions that a layout shows before the one that it asks.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::data::{Example, Passage, Sets, Split};
use crate::{Problem, Seed};

/// A solved question.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Shot {
    /// The passage, if it has one.
    #[serde(default)]
    pub passage: String,
    /// The question.
    pub question: String,
    /// Its options.
    pub options: Vec<String>,
    /// The right option, counted from 0.
    pub label: usize,
}

/// The training questions that copy no dev or test passage.
#[derive(Clone, Copy)]
pub struct ShotPool<'a>(pub(crate) &'a Sets);

impl ShotPool<'_> {
    /// Fewer shots are the first of more.
    pub fn draw(self, count: usize, seed: Seed) -> Result<Vec<Shot>, Problem> {
        let seed = seed.of("shots");
        let training = self
            .0
            .iter()
            .flat_map(|(name, set)| set.split(Split::Train).iter().map(move |one| (name, one)));
        let mut all: Vec<_> = training.collect();
        if all.len() < count {
            let problem = Problem::new(format!(
                "{count} shots need as many training questions that copy no dev or test passage, and there are {}",
                all.len()
            ));
            return Err(
                problem.hint("add a set with a training split, or write the shots as `examples`")
            );
        }
        all.sort_by_cached_key(|(set, example)| seed.of(set).of(&example.question().id).value());
        let shots = all.into_iter().filter_map(|(_, example)| {
            let asked = example.question();
            Some(Shot {
                passage: example.passage().text.clone(),
                question: asked.text.clone(),
                options: asked.options.clone(),
                label: asked.label?,
            })
        });
        Ok(shots.take(count).collect())
    }
}

impl Shot {
    /// Its id is the number.
    pub(crate) fn as_passage(&self, number: usize) -> Passage {
        let mut passage = Passage::new(number.to_string(), &self.passage, None);
        passage.ask(&self.question, self.options.clone(), Some(self.label));
        passage
    }

    pub(crate) fn is(&self, example: &Example) -> bool {
        let asked = example.question();
        (&self.question, &self.options, &self.passage)
            == (&asked.text, &asked.options, &example.passage().text)
    }
}
