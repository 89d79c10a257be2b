//! Keeps work that grows with a study, and is done again and again, to a small share of the time.

use std::time::{Duration, Instant};

/// A pause is at least this many times as long as the work before it.
const PAUSE_FACTOR: u32 = 20;

pub(crate) struct Throttle {
    min_pause: Duration,
    next: Instant,
}

impl Throttle {
    /// It begins with a pause.
    pub fn new(min_pause: Duration) -> Self {
        Self {
            min_pause,
            next: Instant::now() + min_pause,
        }
    }

    /// None during a pause.
    pub fn run<T>(&mut self, work: impl FnOnce() -> T) -> Option<T> {
        let started = Instant::now();
        let result = (started >= self.next).then(work)?;
        self.next = Instant::now() + self.min_pause.max(PAUSE_FACTOR * started.elapsed());
        Some(result)
    }
}
