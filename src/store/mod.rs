//! Run and trial folders. No other module knows their layout.

mod log;
mod questions;
mod records;
mod run;
mod trial;
mod versioned;

use std::path::{Path, PathBuf};

pub(crate) use log::Log;
pub use records::Status;
pub(crate) use records::{
    ArmRecord, Commit, Inputs, MachineRecord, Metric, Outcome, RunRecord, StageRecord, SummaryRow, TrialLink,
    TrialRecord, Work,
};
pub(crate) use trial::{TrialFolder, model_of_trial};
pub(crate) use versioned::{read_versioned, write_versioned};

const TRIALS: &str = "trials";
const QUESTIONS: &str = "questions";
const STAGES: &str = "stages";

/// What lies in a runs folder beside the specs' own folders.
pub(crate) const RESERVED_NAMES: [&str; 4] = [TRIALS, QUESTIONS, STAGES, "README.md"];

/// A runs folder. Nothing in it refers to the folder's own path, so it can be moved.
#[derive(Clone, Debug)]
pub(crate) struct Store {
    root: PathBuf,
}

impl Store {
    pub fn at(root: &Path) -> Self {
        Self { root: root.to_owned() }
    }

    /// Where the state after some first stages is kept, for every trial that begins with them.
    pub fn shared_stage(&self, hash: &str) -> PathBuf {
        self.root.join(STAGES).join(format!("{hash}.safetensors"))
    }
}
