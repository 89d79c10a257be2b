//! A trainer's whole state as one file, so that it is saved whole or not at all.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::progress::Progress;
use super::trainer::Trainer;
use crate::nn::{Optimizer, TensorFile, Weights};
use crate::{Problem, Result};

#[derive(Serialize, Deserialize)]
struct Note<P> {
    progress: P,
    optimizer_steps: usize,
    curriculum: Value,
}

impl Trainer<'_> {
    pub fn save(&self, path: &Path) -> Result<()> {
        let unsaveable = |cause| self.broken_curriculum(format_args!("has a state that cannot be saved: {cause}"));
        let curriculum = self.curriculum.save().map_err(unsaveable)?;
        let note = Note { progress: &self.progress, optimizer_steps: self.optimizer.steps, curriculum };
        let none = Weights::default();
        let groups = [
            ("model/", &self.model.weights),
            ("first/", &self.optimizer.first),
            ("second/", &self.optimizer.second),
            ("kept/", self.kept_weights.as_ref().unwrap_or(&none)),
        ];
        TensorFile::write(path, &groups, Some(&serde_json::to_vec(&note).map_err(unsaveable)?))
    }

    pub fn restore(&mut self, path: &Path) -> Result<()> {
        let damaged = |cause: &dyn std::fmt::Display| {
            Problem::in_file(path, format!("the saved state is damaged: {cause}"))
                .hint("delete the file, and run again")
        };
        let file = TensorFile::open(path).map_err(|_| damaged(&"it is cut off, or cannot be read"))?;
        let note: Note<Progress> = serde_json::from_slice(file.note()).map_err(|cause| damaged(&cause))?;
        let group = |prefix| file.group(prefix, &self.context.compute.tensors);
        self.curriculum.restore(note.curriculum).map_err(|cause| damaged(&cause))?;
        self.model.weights = group("model/")?;
        self.optimizer = Optimizer { first: group("first/")?, second: group("second/")?, steps: note.optimizer_steps };
        self.kept_weights = Some(group("kept/")?).filter(|weights| !weights.0.is_empty());
        self.progress = note.progress;
        Ok(())
    }
}
