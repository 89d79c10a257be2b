//! From work to time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use crate::train::Rates;

/// A backward pass costs about two forward ones.
const ANSWERS_IN_A_LESSON: f64 = 3.0;

/// An amount of work. Each has its rate in [`Rates`].
#[derive(Clone, Copy)]
pub(super) struct Units {
    pub starts: f64,
    pub lessons: f64,
    pub answers: f64,
}

impl Units {
    /// None if some of the work has not been timed.
    pub fn seconds(self, rates: &Rates) -> Option<f64> {
        // A trial may train for hours before its first evaluation.
        let as_lessons = rates.lesson.seconds_for(self.answers / ANSWERS_IN_A_LESSON);
        let answering = rates.answer.seconds_for(self.answers).or(as_lessons)?;
        Some(
            rates.start.seconds_for(self.starts)?
                + rates.lesson.seconds_for(self.lessons)?
                + answering,
        )
    }
}

/// Hands each trial of a round in turn to the slot that is free first.
pub(super) struct Timeline {
    slots: usize,
    ends: BinaryHeap<Reverse<Duration>>,
    /// In seconds, when the last trial ends.
    pub end: f64,
}

impl Timeline {
    pub fn new(slots: usize) -> Self {
        Self {
            slots,
            ends: BinaryHeap::new(),
            end: 0.0,
        }
    }

    /// Returns when the trial starts.
    pub fn add(&mut self, seconds: f64, not_before: f64) -> f64 {
        let freed = if self.ends.len() < self.slots {
            None
        } else {
            self.ends.pop()
        };
        let start = freed.unwrap_or_default().0.as_secs_f64().max(not_before);
        self.ends
            .push(Reverse(Duration::from_secs_f64(start + seconds)));
        self.end = self.end.max(start + seconds);
        start
    }
}

/// Rounded as far as a forecast deserves.
pub(crate) fn format_duration(seconds: f64) -> String {
    match seconds {
        ..100.0 => format!("{:.0} s", seconds.max(1.0)),
        ..600.0 => format!("{:.1} min", seconds / 60.0),
        ..6000.0 => format!("{:.0} min", seconds / 60.0),
        ..172_800.0 => format!("{:.1} h", seconds / 3600.0),
        _ => format!("{:.1} days", seconds / 86_400.0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trials_take_the_first_free_slot_and_wait_for_a_shared_stage() {
        let mut timeline = Timeline::new(2);
        assert_eq!(
            [4.0, 1.0, 1.0].map(|seconds| timeline.add(seconds, 0.0)),
            [0.0, 0.0, 1.0]
        );
        assert_eq!(timeline.end, 4.0);
        timeline.add(2.0, 3.0);
        assert_eq!(timeline.end, 5.0);
    }

    #[test]
    fn a_time_takes_the_unit_that_suits_it() {
        let times = [0.2, 150.0, 1500.0, 9000.0, 259_200.0].map(format_duration);
        assert_eq!(times, ["1 s", "2.5 min", "25 min", "2.5 h", "3.0 days"]);
    }
}
