//! Spaced repetition with Leitner's boxes (Amiri, Miller and Savova 2017).

use std::collections::BTreeMap;
use std::num::NonZeroU8;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tripos::curriculum::{Curriculum, Outline, Request, Stage, Turn};
use tripos::{Component, Problem, Result};

const MOST_BOXES: u8 = 10;

/// Repeats the questions that the model gets wrong in every session, and those that it gets right ever more rarely.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Leitner {
    /// The sets to train on. By default, all that have a train split.
    sets: Option<Vec<String>>,
    /// Box k, counted from 0, comes up in every 2ᵏth session.
    #[schemars(extend("baseline" = 5))]
    boxes: NonZeroU8,
}

impl Default for Leitner {
    fn default() -> Self {
        Self {
            sets: None,
            boxes: const { NonZeroU8::new(5).unwrap() },
        }
    }
}

impl Component for Leitner {
    fn check(&self) -> Result<(), Problem> {
        if self.boxes.get() > MOST_BOXES {
            return Err(
                Problem::new("there are too many boxes").hint(format!("the limit is {MOST_BOXES}"))
            );
        }
        Ok(())
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct State {
    /// Question -> its box, unless that is the first.
    boxes: BTreeMap<usize, u8>,
    sessions: usize,
    /// This session's questions, and how many of them have been trained on.
    due: Vec<usize>,
    done: usize,
}

impl Curriculum for Leitner {
    type State = State;

    fn stages(&self, outline: &Outline) -> Result<Vec<Stage>, Problem> {
        Ok(vec![outline.stage(self.sets.as_deref(), None)?])
    }

    fn next(&self, state: &mut State, turn: &Turn<'_>) -> Result<Request> {
        if state.done >= state.due.len() {
            match turn.scores {
                None if !state.due.is_empty() => return Ok(Request::Score(state.due.clone())),
                scores => self.sort(state, turn, scores.unwrap_or_default()),
            }
            state.start_session(turn);
        }
        // A session's last step is filled up from its start.
        let questions = state.due.iter().cycle().skip(state.done).take(turn.size);
        let lessons = questions
            .map(|&question| turn.pool.lesson(question))
            .collect();
        state.done += turn.size;
        Ok(Request::Train(lessons))
    }
}

impl Leitner {
    /// A right answer moves a question one box on, and a wrong one back to the first.
    fn sort(&self, state: &mut State, turn: &Turn<'_>, scores: &[Vec<f32>]) {
        for (&question, probabilities) in state.due.iter().zip(scores) {
            let right = probabilities[turn.pool.lesson(question).target];
            let is_known = probabilities
                .iter()
                .filter(|&&probability| probability >= right)
                .count()
                == 1;
            let place = state.boxes.entry(question).or_default();
            *place = if is_known {
                (*place + 1).min(self.boxes.get() - 1)
            } else {
                0
            };
        }
    }
}

impl State {
    /// Passes over sessions in which nothing is due.
    fn start_session(&mut self, turn: &Turn<'_>) {
        self.due = Vec::new();
        self.done = 0;
        while self.due.is_empty() {
            self.sessions += 1;
            let is_due = |question: &usize| {
                self.sessions
                    .is_multiple_of(1 << self.boxes.get(question).unwrap_or(&0))
            };
            self.due = turn
                .seed
                .nth(self.sessions)
                .shuffled(turn.questions.iter().copied().filter(is_due));
        }
    }
}
