//! Self-paced learning (Kumar et al. 2010).

use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rounds::{Round, round_of};
use super::{Curriculum, Lesson, Outline, Request, Stage, Turn, ranked, scaled};
use crate::{Component, Fraction, Positive, Problem, Result};

/// After a warm-up, trains on the questions whose loss is under a threshold that grows each round.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct SelfPaced {
    /// The sets to train on. By default, all that have a train split.
    #[schemars(extend("hashed" = false))]
    sets: Option<Vec<String>>,
    /// Share of the steps trained on all questions before the first scoring.
    #[schemars(extend("baseline" = 0.2))]
    warmup: Fraction,
    /// Rounds after the warm-up. Each starts by scoring every question.
    #[schemars(extend("baseline" = 4))]
    rounds: NonZeroUsize,
    /// Share of the questions kept in the first round. It grows evenly to all of them in the last.
    #[schemars(extend("baseline" = 0.5))]
    quantile: Fraction,
    /// A loss to use as the first threshold, in place of `quantile`.
    lambda: Option<Positive>,
    /// What `lambda` is multiplied by in each round.
    #[schemars(extend("baseline" = 1.3))]
    growth: Positive,
    /// `hard` weighs kept questions alike; `linear` weighs them by 1 - loss / threshold.
    #[schemars(extend("baseline" = "hard"))]
    weights: Weights,
}

#[derive(Clone, Copy, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Weights {
    Hard,
    Linear,
}

impl Default for SelfPaced {
    fn default() -> Self {
        Self {
            sets: None,
            warmup: Fraction::new(0.2),
            rounds: const { NonZeroUsize::new(4).unwrap() },
            quantile: Fraction::new(0.5),
            lambda: None,
            growth: Positive::new(1.3),
            weights: Weights::Hard,
        }
    }
}

impl Component for SelfPaced {}

impl Curriculum for SelfPaced {
    type State = Round;

    fn stages(&self, outline: &Outline) -> Result<Vec<Stage>, Problem> {
        Ok(vec![outline.stage(self.sets.as_deref(), None)?])
    }

    fn next(&self, round: &mut Round, turn: &Turn<'_>) -> Result<Request> {
        let warmup = scaled(turn.steps, self.warmup.get());
        let paced = turn
            .step
            .checked_sub(warmup)
            .map(|step| round_of(step, turn.steps - warmup, self.rounds.get()));
        let number = paced.map_or(0, |paced| paced + 1);
        if !round.is(number) {
            let lessons = match (paced, turn.scores) {
                (None, _) => turn.lessons(),
                (Some(_), None) => return Ok(Request::Score(turn.questions.to_vec())),
                (Some(paced), Some(scores)) => self.easiest(turn, scores, paced),
            };
            round.begin(number, lessons);
        }
        Ok(round.deal(turn))
    }
}

impl SelfPaced {
    fn easiest(&self, turn: &Turn<'_>, scores: &[Vec<f32>], round: usize) -> Vec<Lesson> {
        let losses = turn
            .questions
            .iter()
            .zip(scores)
            .map(|(&question, row)| (question, turn.pool.loss(question, row)));
        let mut ranked = ranked(turn.seed.of("ties").nth(round), losses);

        let lambda = self
            .lambda
            .map(|lambda| lambda.get() * self.growth.get().powf(round as f64));
        let grown = round as f64 / (self.rounds.get() - 1).max(1) as f64;
        let share = self.quantile.get() + (1.0 - self.quantile.get()) * grown;
        let under = match lambda {
            Some(lambda) => ranked.partition_point(|&(_, loss)| loss < lambda),
            None => scaled(ranked.len(), share),
        };
        // The steps are fixed, so a threshold under every loss still keeps one step's worth.
        ranked.truncate(under.max(turn.size));
        let threshold = ranked[ranked.len() - 1]
            .1
            .max(lambda.unwrap_or(0.0))
            .max(f64::MIN_POSITIVE);
        let weight = |loss: f64| match self.weights {
            Weights::Hard => 1.0,
            Weights::Linear => (1.0 - loss / threshold) as f32,
        };
        ranked
            .into_iter()
            .map(|(question, loss)| Lesson {
                weight: weight(loss),
                ..turn.pool.lesson(question)
            })
            .collect()
    }
}
