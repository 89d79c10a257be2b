//! What is stored of a submitted trial.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::study::launch::request::JobRequest;

/// Lies in a trial's folder. It tells a task what to do, and a later run where to look for the task.
#[derive(Serialize, Deserialize)]
pub(super) struct ArrayTask {
    /// The array's name, which no other job has. Slurm reuses ids.
    pub array: String,
    pub index: usize,
    /// Where it is not the local one.
    #[serde(default)]
    pub cluster: Option<String>,
    pub output: PathBuf,
    #[serde(rename = "order")]
    pub request: JobRequest,
}
