//! Probabilities and predictions, with dropout off.

use crate::data::Example;
use crate::encode::{Batch, Encoding, Tokens};
use crate::nn::Model;
use crate::prediction::likeliest;
use crate::stop::Stop;
use crate::{Error, Prediction, Problem, Result};

/// A model, and how to feed it.
#[derive(Clone, Copy)]
pub(super) struct Scorer<'a> {
    pub model: &'a Model,
    pub encoding: &'a Encoding,
    pub token_budget: usize,
    pub stop: &'a Stop,
}

impl Scorer<'_> {
    pub fn probabilities(self, questions: &[&Tokens]) -> Result<Vec<Vec<f32>>> {
        let mut rows = Vec::with_capacity(questions.len());
        for batch in Batch::pack(questions.iter().map(|tokens| self.encoding.arrange(tokens)), self.token_budget) {
            self.stop.check()?;
            let scores = self.model.scores(&batch);
            if scores.iter().any(|score| !score.is_finite()) {
                return Err(diverged("the model's scores"));
            }
            for span in batch.option_spans() {
                rows.push(softmax(&tie_identical(&scores[span], &questions[rows.len()].options)));
            }
        }
        Ok(rows)
    }

    pub fn predictions(self, set: &str, examples: &[Example], tokens: &[Tokens]) -> Result<Vec<Prediction>> {
        let rows = self.probabilities(&tokens.iter().collect::<Vec<_>>())?;
        let predict = |((example, tokens), probabilities): ((&Example, &Tokens), Vec<f32>)| Prediction {
            id: example.question().id.clone(),
            set: set.to_owned(),
            passage: example.passage().id.clone(),
            prediction: likeliest(&probabilities),
            probabilities,
            label: example.question().label,
            truncated: self.encoding.arrange(tokens).cut.any(),
        };
        Ok(examples.iter().zip(tokens).zip(rows).map(predict).collect())
    }
}

pub(super) fn diverged(what: &str) -> Error {
    Error::Training(Problem::new(format!("{what} turned NaN or infinite")).hint("lower `train.learning_rate`"))
}

/// Rounding depends on a row's place in the batch, and must not choose between identical options.
fn tie_identical(scores: &[f32], options: &[Vec<u32>]) -> Vec<f32> {
    let first_like = |option| options.iter().position(|other| other == option).unwrap_or_default();
    options.iter().map(|option| scores[first_like(option)]).collect()
}

fn softmax(scores: &[f32]) -> Vec<f32> {
    let top = f64::from(scores[likeliest(scores)]);
    let odds: Vec<_> = scores.iter().map(|&score| (f64::from(score) - top).exp()).collect();
    let sum: f64 = odds.iter().sum();
    odds.into_iter().map(|odds| (odds / sum) as f32).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identical_options_tie_whatever_the_rounding() {
        let tied = tie_identical(&[0.1, 0.5, 0.500_001], &[vec![7], vec![8, 9], vec![8, 9]]);
        assert_eq!(tied, [0.1, 0.5, 0.5]);
    }
}
