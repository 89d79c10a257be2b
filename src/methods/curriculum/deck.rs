//! Dealing without replacement.

use serde::{Deserialize, Serialize};

use super::Lesson;
use crate::Seed;

/// Deals every lesson once before it deals any again.
#[derive(Default, Serialize, Deserialize)]
pub struct Deck {
    rest: Vec<Lesson>,
    shuffles: usize,
}

impl Deck {
    /// `fill` gives a full deck, which must not be empty, whenever this one runs out.
    pub fn deal(
        &mut self,
        count: usize,
        seed: Seed,
        fill: impl Fn(Seed) -> Vec<Lesson>,
    ) -> Vec<Lesson> {
        let draw = |_| {
            if self.rest.is_empty() {
                let seed = seed.nth(self.shuffles);
                self.rest = seed.shuffled(fill(seed.of("fill")));
                self.shuffles += 1;
            }
            self.rest.pop()
        };
        (0..count).filter_map(draw).collect()
    }
}
