//! What a learner is asked to export, and what it hands back.
use crate::nn::{ExportNotes, Reader};
use std::path::{Path, PathBuf};

/// A saved model to hand over.
pub struct ExportRequest<'a> {
    pub(crate) from: &'a Path,
    pub(crate) to: &'a Path,
    /// Whether all of `from` was saved by the learner. Any other folder may hold other things too.
    pub(crate) is_trials: bool,
    /// Whether its adapter is added into the weights.
    pub(crate) merges: bool,
}

pub struct ExportedModel {
    /// Where the model lies, which may be one folder down.
    pub(crate) folder: PathBuf,
    pub(crate) reader: Reader,
    pub(crate) notes: ExportNotes,
    /// Why Transformers cannot give its answers, if it cannot.
    pub(crate) obstacle: Option<String>,
}
