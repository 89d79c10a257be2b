//! What is to be done for a trial.

use serde::{Deserialize, Serialize};

use super::evaluation::Evaluation;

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

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Probe {
    pub trains: bool,
}
