//! Saving and restoring a trainer's whole state.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::archive::Archive;
use super::progress::Progress;
use super::trainer::Trainer;
use crate::base::{files, fingerprint};
use crate::learner::Contents;
use crate::{Problem, Result};

const MODEL: &str = "model/";
const KEPT: &str = "kept/";

#[derive(Serialize, Deserialize)]
struct Note<P> {
    progress: P,
    curriculum: Value,
    /// The hash of the questions that `progress` has answers to.
    questions: String,
}

impl Trainer<'_> {
    pub fn save(&mut self, path: &Path, contents: Contents) -> Result<()> {
        let model = files::scratch_in(self.scratch)?;
        self.model.save(model.path(), contents)?;
        let unsaveable = |cause| {
            self.curriculum_error(format_args!("has a state that cannot be saved: {cause}"))
        };
        let curriculum = self.curriculum.save().map_err(unsaveable)?;
        let note = Note {
            progress: &self.progress,
            curriculum,
            questions: self.questions_hash(),
        };
        let kept = self.kept_weights.as_ref().map(|kept| (KEPT, kept.path()));
        let folders: Vec<_> = [(MODEL, model.path())].into_iter().chain(kept).collect();
        Archive::write(
            path,
            &folders,
            &serde_json::to_vec(&note).map_err(unsaveable)?,
        )
    }

    /// Returns false, and changes nothing, if the file is damaged.
    pub fn restore(&mut self, path: &Path) -> Result<bool> {
        let damaged = |cause: &dyn std::fmt::Display| {
            Problem::in_file(path, format!("the saved state is damaged: {cause}"))
                .hint("delete the file, and run again")
        };
        let Some(archive) = Archive::open(path) else {
            return Ok(false);
        };
        let Ok(note) = serde_json::from_slice::<Note<Progress>>(archive.note()) else {
            return Ok(false);
        };
        self.curriculum
            .restore(note.curriculum)
            .map_err(|cause| damaged(&cause))?;

        let model = files::scratch_in(self.scratch)?;
        let kept = files::scratch_in(self.scratch)?;
        archive.unpack(MODEL, model.path())?;
        let has_kept = archive.unpack(KEPT, kept.path())?;
        self.model.restore(model.path())?;
        self.kept_weights = has_kept.then_some(kept);
        self.progress = note.progress;
        if note.questions != self.questions_hash() {
            self.progress.kept_dev.clear();
        }
        Ok(true)
    }

    fn questions_hash(&self) -> String {
        fingerprint::hash(&self.recipe.questions_files())
    }
}
