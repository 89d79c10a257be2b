//! What a trial tells whoever watches it.

use serde::{Deserialize, Serialize};

use super::Training;
use super::progress::Progress;
use crate::Accuracy;
use crate::learner::Update;

const SMOOTHED_STEPS: usize = 20;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ProgressEvent {
    Step {
        step: usize,
        status: String,
    },
    /// The evaluation on dev after this step is over.
    Evaluated {
        step: usize,
    },
    /// Of one split of one set, by a model that is not in training.
    Answered {
        done: usize,
        of: usize,
    },
    Message(String),
}

impl From<Update> for ProgressEvent {
    fn from(update: Update) -> Self {
        match update {
            Update::Answered { done, of } => Self::Answered { done, of },
            Update::Message(line) => Self::Message(line),
        }
    }
}

impl Training<'_> {
    pub(super) fn report_step(&self, progress: &Progress) {
        let losses: Vec<_> = progress
            .latest_losses()
            .take(SMOOTHED_STEPS)
            .map(|(loss, _)| loss)
            .collect();
        let loss = losses.iter().sum::<f64>() / losses.len() as f64;
        let work = &progress.work;
        let status = format!(
            "loss {loss:.3}, {:.1} questions/s",
            work.questions_seen as f64 / work.seconds
        );
        (self.emit)(ProgressEvent::Step {
            step: work.steps,
            status,
        });
    }

    pub(super) fn report_evaluation(&self, dev: &Accuracy, step: usize) {
        (self.emit)(ProgressEvent::Evaluated { step });
        if dev.accuracy.is_some() {
            self.say(format!(
                "step {step}/{}, dev {}",
                self.recipe.steps(),
                dev.with_set_names()
            ));
        }
    }

    pub(super) fn say(&self, line: String) {
        (self.emit)(ProgressEvent::Message(line));
    }
}
