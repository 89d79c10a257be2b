//! A learner that only answers.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tripos::learner::{Abilities, Answer, Learner, Model, Query, Setup};
use tripos::{Component, Result};

/// Prefers an option by its length, as a control that understands nothing.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Longest {}

impl Component for Longest {}

impl Learner for Longest {
    fn check(&self, _: &Setup<'_>) -> Result<Abilities> {
        Ok(Abilities::answering())
    }

    fn start(&self, _: &Setup<'_>) -> Result<Box<dyn Model>> {
        Ok(Box::new(Self {}))
    }
}

impl Model for Longest {
    fn probabilities(&mut self, questions: &[Query<'_>]) -> Result<Vec<Answer>> {
        let answer = |question: &Query<'_>| {
            let lengths = question
                .options()
                .iter()
                .map(|option| 1.0 + option.chars().count() as f32);
            let sum: f32 = lengths.clone().sum();
            Answer::new(lengths.map(|length| length / sum).collect())
        };
        Ok(questions.iter().map(answer).collect())
    }
}
