//! What is to be done for a trial.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::evaluation::Evaluation;
use crate::store::{Store, TrialFolder};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Task {
    /// With this, nothing is trained.
    pub evaluation: Option<Evaluation>,
    /// Start from nothing that was stored before.
    pub fresh: bool,
    pub writes_model: bool,
    /// With this, the trial is only timed.
    pub probe: Option<Probe>,
}

impl Task {
    /// That of the trial which holds its model. `folder` is its own.
    pub fn reply_log(&self, store: &Store, folder: &TrialFolder) -> PathBuf {
        match &self.evaluation {
            Some(evaluation) => store.trial_named(&evaluation.model).reply_log(),
            None => folder.reply_log(),
        }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Probe {
    pub trains: bool,
}
