//! How long the units of a trial's work take.

use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Rates {
    /// What a trial takes however little it does.
    pub start: Rate,
    /// A question trained on, with its share of the curriculum's work.
    pub lesson: Rate,
    /// A question of dev or test.
    pub answer: Rate,
}

/// All that has been timed of one unit.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Rate {
    pub count: f64,
    pub seconds: f64,
}

impl Rate {
    pub fn add(&mut self, count: f64, seconds: f64) {
        self.count += count;
        self.seconds += seconds;
    }

    /// None if there are some, and none has been timed.
    pub fn seconds_for(&self, count: f64) -> Option<f64> {
        if count == 0.0 {
            Some(0.0)
        } else {
            (self.count > 0.0).then(|| count * self.seconds / self.count)
        }
    }
}
