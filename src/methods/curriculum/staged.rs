//! One group of sets after another.

use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::sampler::Deck;
use super::{Curriculum, Outline, Request, Stage, Turn};
use crate::{Component, Fraction, NonNegative, Positive, Problem, Result};

/// Trains on stages in order, such as middle, then high, then college.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Staged {
    /// Each has `sets`, and may have its own `epochs`, `learning_rate`, `batch_size`, `warmup` and `weight_decay`.
    #[schemars(extend("hashed" = false))]
    stages: Vec<StageSettings>,
    /// Each stage keeps the sets of those before it, and doesn't replace them.
    #[serde(default)]
    #[schemars(extend("hashed" = false))]
    cumulative: bool,
    /// Each stage starts a new optimiser and schedule, as a separate fine-tuning would.
    #[serde(default = "default_reset")]
    #[schemars(extend("hashed" = false))]
    reset: bool,
}

fn default_reset() -> bool {
    true
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct StageSettings {
    sets: Vec<String>,
    epochs: Option<Positive>,
    learning_rate: Option<Positive>,
    batch_size: Option<NonZeroUsize>,
    warmup: Option<Fraction>,
    weight_decay: Option<NonNegative>,
}

impl Component for Staged {
    fn check(&self) -> Result<(), Problem> {
        if self.stages.is_empty() {
            Err(Problem::new("there are no stages")
                .hint("write `stages = [{ sets = [\"middle\"], epochs = 2 }]`"))
        } else if !self.reset && self.stages[1..].iter().any(|stage| stage.warmup.is_some()) {
            Err(Problem::new("a later stage sets `warmup`")
                .hint("with `reset = false`, only the first stage warms up"))
        } else {
            Ok(())
        }
    }
}

impl Curriculum for Staged {
    type State = Deck;

    fn stages(&self, outline: &Outline) -> Result<Vec<Stage>, Problem> {
        let mut stages: Vec<Stage> = Vec::new();
        for settings in &self.stages {
            let earlier = stages
                .last()
                .filter(|_| self.cumulative)
                .map_or(&[][..], |stage| &stage.sets);
            let new = settings.sets.iter().filter(|set| !earlier.contains(set));
            let sets: Vec<_> = earlier.iter().chain(new).cloned().collect();
            stages.push(Stage {
                reset: self.reset,
                shareable: true,
                learning_rate: settings.learning_rate,
                batch_size: settings.batch_size,
                warmup: settings.warmup,
                weight_decay: settings.weight_decay,
                ..outline.stage(Some(&sets), settings.epochs.map(Positive::get))?
            });
        }
        Ok(stages)
    }

    fn next(&self, deck: &mut Deck, turn: &Turn<'_>) -> Result<Request> {
        if turn.step == 0 {
            *deck = Deck::default();
        }
        Ok(Request::Train(deck.deal(
            turn,
            turn.seed.nth(turn.stage),
            |_| turn.lessons(),
        )))
    }
}
