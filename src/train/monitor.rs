//! What a trial tells whoever watches it.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::progress::Progress;
use crate::Accuracy;

const SMOOTHED_STEPS: usize = 20;
const STATUS_EVERY: Duration = Duration::from_millis(100);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum News {
    Progress { step: usize, status: String },
    Line(String),
}

pub(super) struct Monitor<'a> {
    tell: &'a dyn Fn(News),
    steps: usize,
    last_status: Option<Instant>,
}

impl<'a> Monitor<'a> {
    pub fn new(tell: &'a dyn Fn(News), steps: usize) -> Self {
        Self { tell, steps, last_status: None }
    }

    pub fn stepped(&mut self, progress: &Progress) {
        if self.last_status.is_some_and(|last| last.elapsed() < STATUS_EVERY) {
            return;
        }
        self.last_status = Some(Instant::now());
        let losses: Vec<_> = progress.latest_losses().take(SMOOTHED_STEPS).map(|(loss, _)| loss).collect();
        let (loss, work) = (losses.iter().sum::<f64>() / losses.len() as f64, &progress.work);
        let status = format!("loss {loss:.3}, {:.1} questions/s", work.questions_seen as f64 / work.seconds);
        (self.tell)(News::Progress { step: work.steps, status });
    }

    pub fn evaluated(&self, dev: &Accuracy, step: usize) {
        if dev.accuracy.is_some() {
            self.say(format!("step {step}/{}, dev {}", self.steps, dev.with_set_names()));
        }
    }

    pub fn say(&self, line: String) {
        (self.tell)(News::Line(line));
    }
}
