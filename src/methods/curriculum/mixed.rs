//! No curriculum: the baseline.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::sampler::Deck;
use super::{Curriculum, Lesson, Outline, Request, Stage, Turn, scaled};
use crate::{Component, Positive, Problem, Result, Seed};

const MAX_REPEATS: f64 = 1000.0;

/// Shuffles the sets together.
#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Mixed {
    /// The sets to train on. By default, all that have a train split.
    #[schemars(extend("hashed" = false))]
    sets: Option<Vec<String>>,
    /// Epochs for single sets, in place of `train.epochs`, to match a staged arm set by set.
    #[schemars(extend("hashed" = false))]
    repeats: IndexMap<String, Positive>,
}

impl Component for Mixed {}

impl Curriculum for Mixed {
    type State = Deck;

    fn stages(&self, outline: &Outline) -> Result<Vec<Stage>, Problem> {
        let mut stage = outline.stage(self.sets.as_deref(), None)?;
        if let Some(unknown) = self.repeats.keys().find(|set| !stage.sets.contains(set)) {
            let problem = Problem::new(format!(
                "`repeats` names `{unknown}`, which is not trained on"
            ));
            return Err(problem.suggest(unknown, stage.sets.iter().map(String::as_str)));
        }
        if !self.repeats.is_empty() {
            let epochs = |set: &String| {
                self.repeats
                    .get(set)
                    .map_or(outline.epochs, |repeats| repeats.get())
            };
            if stage.sets.iter().any(|set| epochs(set) > MAX_REPEATS) {
                return Err(Problem::new("a set is repeated too often")
                    .hint(format!("the limit is {MAX_REPEATS}")));
            }
            let of_set = |set: &String| Ok(scaled(outline.size(set)?, epochs(set)).max(1));
            stage.by_set = stage
                .sets
                .iter()
                .map(of_set)
                .collect::<Result<_, Problem>>()?;
            stage.questions = stage.by_set.iter().sum();
        }
        Ok(vec![stage])
    }

    fn next(&self, deck: &mut Deck, turn: &Turn<'_>) -> Result<Request> {
        Ok(Request::Train(deck.deal(
            turn,
            turn.seed.nth(turn.stage),
            |seed| self.full_deck(turn, seed),
        )))
    }
}

impl Mixed {
    /// One epoch or, with `repeats`, the whole of training.
    fn full_deck(&self, turn: &Turn<'_>, seed: Seed) -> Vec<Lesson> {
        if self.repeats.is_empty() {
            return turn.lessons();
        }
        let lesson = |&question: &usize| turn.pool.lesson(question);
        let of_set = |(questions, &count): (&[usize], &usize)| {
            let set = turn.pool.set_of(questions[0]);
            seed.of(set)
                .shuffled(questions.iter().map(lesson))
                .into_iter()
                .cycle()
                .take(count)
        };
        turn.questions_by_set()
            .zip(turn.by_set)
            .flat_map(of_set)
            .collect()
    }
}
