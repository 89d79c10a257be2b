//! Active learning by uncertainty sampling.

use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rounds::{Round, labelled_and_hidden, round_of, with_copies};
use super::{Curriculum, Outline, Request, Stage, Turn, ranked, scaled};
use crate::{Component, Fraction, Problem, Result};

/// Starts from a labelled share, then reveals the labels of the questions that the model is least sure of.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Active {
    /// The sets to train on. By default, all that have a train split.
    #[schemars(extend("hashed" = false))]
    sets: Option<Vec<String>>,
    /// Share of the questions whose labels are known at the start.
    #[schemars(extend("baseline" = 0.1))]
    labelled: Fraction,
    /// Equal parts of the steps. Each but the first starts by revealing labels.
    #[schemars(extend("baseline" = 4))]
    rounds: NonZeroUsize,
    /// Share of all questions revealed in a round.
    #[schemars(extend("baseline" = 0.1))]
    reveal: Fraction,
    /// How the questions to reveal are chosen. `random` is the control, and scores nothing.
    #[schemars(extend("baseline" = "least_confident"))]
    uncertainty: Uncertainty,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Uncertainty {
    LeastConfident,
    Margin,
    Entropy,
    Random,
}

impl Default for Active {
    fn default() -> Self {
        Self {
            sets: None,
            labelled: Fraction::new(0.1),
            rounds: const { NonZeroUsize::new(4).unwrap() },
            reveal: Fraction::new(0.1),
            uncertainty: Uncertainty::LeastConfident,
        }
    }
}

impl Component for Active {}

#[derive(Default, Serialize, Deserialize)]
pub struct State {
    round: Round,
    labelled: Vec<usize>,
    hidden: Vec<usize>,
}

impl Curriculum for Active {
    type State = State;

    fn stages(&self, outline: &Outline) -> Result<Vec<Stage>, Problem> {
        Ok(vec![outline.stage(self.sets.as_deref(), None)?])
    }

    fn next(&self, state: &mut State, turn: &Turn<'_>) -> Result<Request> {
        let number = round_of(turn.step, turn.steps, self.rounds.get());
        if !state.round.is(number) {
            if number == 0 {
                (state.labelled, state.hidden) = labelled_and_hidden(turn, self.labelled.get());
            } else if turn.scores.is_none()
                && self.uncertainty != Uncertainty::Random
                && !state.hidden.is_empty()
            {
                return Ok(Request::Score(state.hidden.clone()));
            } else {
                self.reveal(state, turn, number);
            }
            let lessons = state
                .labelled
                .iter()
                .map(|&question| turn.pool.lesson(question));
            state.round.begin(number, with_copies(turn, lessons));
        }
        Ok(state.round.deal(turn))
    }
}

impl Active {
    fn reveal(&self, state: &mut State, turn: &Turn<'_>, round: usize) {
        let count = scaled(state.labelled.len() + state.hidden.len(), self.reveal.get());
        let certainty = |index: usize| {
            turn.scores
                .map_or(0.0, |scores| self.uncertainty.certainty(&scores[index]))
        };
        let rated = state
            .hidden
            .iter()
            .enumerate()
            .map(|(index, &question)| (question, certainty(index).into()));
        let mut ranked = ranked(turn.seed.of("ties").nth(round), rated)
            .into_iter()
            .map(|(question, _)| question);
        state.labelled.extend(ranked.by_ref().take(count));
        state.hidden = ranked.collect();
        state.hidden.sort_unstable();
    }
}

impl Uncertainty {
    fn certainty(self, probabilities: &[f32]) -> f32 {
        let mut sorted = probabilities.to_vec();
        sorted.sort_by(|a, b| b.total_cmp(a));
        match self {
            Self::LeastConfident => sorted[0],
            Self::Margin => sorted[0] - sorted[1],
            Self::Entropy => sorted
                .iter()
                .filter(|&&p| p > 0.0)
                .map(|p| p * p.ln())
                .sum(),
            Self::Random => 0.0,
        }
    }
}
