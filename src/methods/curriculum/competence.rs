//! Competence-based curriculum learning (Platanios et al. 2019).

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::sampler::Deck;
use super::{Curriculum, Difficulty, Outline, Request, Stage, Turn, ranked, scaled};
use crate::{Choice, Component, Fraction, Problem, Result};

/// Trains on the easiest questions first, widening the pool until it holds them all.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Competence {
    /// The sets to train on. By default, all that have a train split.
    #[schemars(extend("hashed" = false))]
    sets: Option<Vec<String>>,
    /// What makes a question hard.
    #[schemars(extend("baseline" = "passage_length"))]
    difficulty: Choice<dyn Difficulty>,
    /// Start from the hardest questions, as a control.
    #[schemars(extend("baseline" = false))]
    reverse: bool,
    /// Share of the questions available at the first step.
    #[schemars(extend("baseline" = 0.01))]
    initial: Fraction,
    /// Share of the steps after which all questions are available.
    #[schemars(extend("baseline" = 0.9))]
    ramp: Fraction,
}

impl Default for Competence {
    fn default() -> Self {
        Self {
            sets: None,
            difficulty: Choice::named("passage_length"),
            reverse: false,
            initial: Fraction::new(0.01),
            ramp: Fraction::new(0.9),
        }
    }
}

impl Component for Competence {}

#[derive(Default, Serialize, Deserialize)]
pub struct State {
    /// Deals the steps before a measure that needs a trained model can be taken.
    opening: Deck,
    /// Easiest first.
    ranking: Vec<usize>,
    ranked_at: usize,
}

impl Curriculum for Competence {
    type State = State;

    fn stages(&self, outline: &Outline) -> Result<Vec<Stage>, Problem> {
        Ok(vec![outline.stage(self.sets.as_deref(), None)?])
    }

    fn next(&self, state: &mut State, turn: &Turn<'_>) -> Result<Request> {
        if state.ranking.is_empty() {
            let difficulty = turn.difficulty(&self.difficulty)?;
            match difficulty.needs_scores_after() {
                Some(share) if turn.step < scaled(turn.steps, share) => {
                    let lessons = state
                        .opening
                        .deal(turn, turn.seed.of("opening"), |_| turn.lessons());
                    return Ok(Request::Train(lessons));
                }
                Some(_) if turn.scores.is_none() => {
                    return Ok(Request::Score(turn.questions.to_vec()));
                }
                _ => {
                    *state = State {
                        ranking: self.rank(&*difficulty, turn)?,
                        ranked_at: turn.step,
                        ..State::default()
                    }
                }
            }
        }
        let competence = self.competence(turn.step - state.ranked_at, turn.steps - state.ranked_at);
        let available = ((competence * state.ranking.len() as f64).ceil() as usize)
            .clamp(1, state.ranking.len());
        let seed = turn.seed.of("draw").nth(turn.step);
        Ok(Request::Train(turn.draw(seed, &state.ranking[..available])))
    }
}

impl Competence {
    fn competence(&self, step: usize, steps: usize) -> f64 {
        let start = self.initial.get().powi(2);
        let ramp = self.ramp.get() * steps as f64;
        if step as f64 >= ramp {
            1.0
        } else {
            (step as f64 * (1.0 - start) / ramp + start).sqrt()
        }
    }

    fn rank(&self, difficulty: &dyn Difficulty, turn: &Turn<'_>) -> Result<Vec<usize>> {
        let measures = difficulty.measure(turn)?;
        if measures.len() != turn.questions.len() || measures.iter().any(|measure| measure.is_nan())
        {
            let name = self.difficulty.name();
            return Err(Problem::new(format!(
                "the difficulty `{name}` must give one number for each question"
            ))
            .into());
        }
        let sign = if self.reverse { -1.0 } else { 1.0 };
        let rated = turn
            .questions
            .iter()
            .zip(measures)
            .map(|(&question, measure)| (question, sign * measure));
        Ok(ranked(turn.seed.of("ties"), rated)
            .into_iter()
            .map(|(question, _)| question)
            .collect())
    }
}
