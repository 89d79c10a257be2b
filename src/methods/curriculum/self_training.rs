//! Learning from the model's own confident answers.

use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rounds::{Round, labelled_and_hidden, round_of, with_copies};
use super::{Curriculum, Lesson, Outline, Request, Stage, Turn};
use crate::data::prediction::likeliest;
use crate::{Component, Fraction, Problem, Result};

/// Starts from a labelled share, then adds confident predictions on the rest as labels.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct SelfTraining {
    /// The sets to train on. By default, all that have a train split.
    #[schemars(extend("hashed" = false))]
    sets: Option<Vec<String>>,
    /// Share of the questions whose labels may be read.
    #[schemars(extend("baseline" = 0.2))]
    labelled: Fraction,
    /// Equal parts of the steps. Each but the first starts by predicting the unlabelled questions afresh.
    #[schemars(extend("baseline" = 4))]
    rounds: NonZeroUsize,
    /// The least probability at which a prediction becomes a label.
    #[schemars(extend("baseline" = 0.9))]
    confidence: Fraction,
}

impl Default for SelfTraining {
    fn default() -> Self {
        Self {
            sets: None,
            labelled: Fraction::new(0.2),
            rounds: const { NonZeroUsize::new(4).unwrap() },
            confidence: Fraction::new(0.9),
        }
    }
}

impl Component for SelfTraining {}

impl Curriculum for SelfTraining {
    type State = Round;

    fn stages(&self, outline: &Outline) -> Result<Vec<Stage>, Problem> {
        Ok(vec![outline.stage(self.sets.as_deref(), None)?])
    }

    fn next(&self, round: &mut Round, turn: &Turn<'_>) -> Result<Request> {
        let number = round_of(turn.step, turn.steps, self.rounds.get());
        if !round.is(number) {
            let (labelled, hidden) = labelled_and_hidden(turn, self.labelled.get());
            if number > 0 && !hidden.is_empty() && turn.scores.is_none() {
                return Ok(Request::Score(hidden));
            }
            let confident = hidden
                .iter()
                .zip(turn.scores.unwrap_or_default())
                .filter_map(|(&question, row)| {
                    let guess = likeliest(row, &turn.pool.example(question).question().id);
                    (f64::from(row[guess]) >= self.confidence.get())
                        .then(|| Lesson::new(question, guess))
                });
            let known = labelled
                .into_iter()
                .map(|question| turn.pool.lesson(question));
            round.begin(number, with_copies(turn, known.chain(confident)));
        }
        Ok(round.deal(turn))
    }
}
