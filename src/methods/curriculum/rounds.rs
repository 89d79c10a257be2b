//! What the curricula that choose their pool anew in each round have in common.

use serde::{Deserialize, Serialize};

use super::sampler::Deck;
use super::{Lesson, Request, Turn, scaled};

/// The lessons of the current round.
#[derive(Default, Serialize, Deserialize)]
pub struct Round {
    number: Option<usize>,
    lessons: Vec<Lesson>,
    deck: Deck,
}

impl Round {
    pub fn is(&self, number: usize) -> bool {
        self.number == Some(number)
    }

    pub fn begin(&mut self, number: usize, lessons: Vec<Lesson>) {
        *self = Self {
            number: Some(number),
            lessons,
            deck: Deck::default(),
        };
    }

    pub fn deal(&mut self, turn: &Turn<'_>) -> Request {
        let seed = turn.seed.of("round").nth(self.number.unwrap_or(0));
        Request::Train(self.deck.deal(turn, seed, |_| self.lessons.clone()))
    }
}

/// Which of `rounds` equal parts of `steps` holds this step.
pub fn round_of(step: usize, steps: usize, rounds: usize) -> usize {
    (step as u128 * rounds as u128 / steps as u128) as usize
}

/// Splits the stage's questions, augmented copies aside, into a random share and the rest.
pub fn labelled_and_hidden(turn: &Turn<'_>, share: f64) -> (Vec<usize>, Vec<usize>) {
    let originals = turn
        .questions
        .iter()
        .copied()
        .filter(|&question| turn.pool.original(question) == question);
    let mut labelled = turn.seed.of("labelled").shuffled(originals);
    let mut hidden = labelled.split_off(scaled(labelled.len(), share).max(1));
    hidden.sort_unstable();
    (labelled, hidden)
}

/// The lessons, and the same for each augmented copy of their questions, whose own label is never read.
pub fn with_copies(turn: &Turn<'_>, lessons: impl IntoIterator<Item = Lesson>) -> Vec<Lesson> {
    let by_original: std::collections::HashMap<_, _> = lessons
        .into_iter()
        .map(|lesson| (lesson.question, lesson))
        .collect();
    let lesson = |&question: &usize| {
        Some(Lesson {
            question,
            ..*by_original.get(&turn.pool.original(question))?
        })
    };
    turn.questions.iter().filter_map(lesson).collect()
}
