//! A folder that rests on another model, and holds no copy of it: an adapter, or a language model as it comes.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::saved_adapter::{ADAPTER_CONFIG, SavedAdapter};
use super::{CONFIG, Checkpoint, Reader};
use crate::files::{self, MIB};
use crate::{Error, Problem, Registry, Result, fingerprint};

const BASE: &str = "base_model.json";

/// The first two keys are PEFT's, so that its configuration reads as this too.
#[derive(Serialize, Deserialize)]
pub(super) struct Base {
    pub base_model_name_or_path: PathBuf,
    pub revision: Option<String>,
    weights_hash: Option<String>,
}

impl Checkpoint {
    /// None if the folder holds a whole model.
    pub(super) fn open_on_base(registry: &Registry, folder: &Path) -> Result<Option<Self>> {
        let naming = [ADAPTER_CONFIG, BASE].map(|name| folder.join(name)).into_iter().find(|path| path.exists());
        let Some(naming) = naming.filter(|_| !folder.join(CONFIG).exists()) else { return Ok(None) };
        let Base { base_model_name_or_path: name, revision, .. } = files::read_json(&naming, MIB)?;
        let at_revision =
            revision.filter(|_| !name.exists()).map(|revision| format!("{}@{revision}", name.display()).into());
        let blamed = |mut problem: Problem| {
            problem.message += &format!(" (it is the model that {} names)", naming.display());
            problem
        };
        let mut checkpoint = Self::open_whole(registry, &at_revision.unwrap_or(name))
            .map_err(|error| Error::Input(error.into_problems().into_iter().map(blamed).collect()))?;

        let ours = folder.join(BASE).exists().then(|| files::read_json::<Base>(&folder.join(BASE), MIB)).transpose()?;
        if let Some(hash) = ours.and_then(|base| base.weights_hash)
            && hash != checkpoint.weights_hash()?
        {
            let message = format!("these weights have changed since {} was made", folder.display());
            return Err(Problem::in_file(&checkpoint.folder, message)
                .hint("restore them, or run the spec again")
                .into());
        }
        checkpoint.adapter =
            naming.ends_with(ADAPTER_CONFIG).then(|| SavedAdapter::open(folder, &checkpoint)).transpose()?;
        let has_classifier = checkpoint.adapter.as_ref().is_some_and(|adapter| adapter.holds("classifier.weight"));
        checkpoint.reader = Reader::saved_in(folder)?.or(has_classifier.then(Reader::linear)).or(checkpoint.reader);
        Ok(Some(checkpoint))
    }

    /// Says in a folder that it rests on this model.
    pub(super) fn write_base(&self, folder: &Path) -> Result<Base> {
        let (name, revision) = match self.snapshot.clone() {
            Some((name, commit)) => (name.into(), Some(commit)),
            None => (std::path::absolute(&self.folder).map_err(Error::writing(folder))?, None),
        };
        let base = Base { base_model_name_or_path: name, revision, weights_hash: Some(self.weights_hash()?) };
        files::write_json(&folder.join(BASE), &base).map(|()| base)
    }

    fn weights_hash(&self) -> Result<String> {
        if let Some(hash) = self.weights_hash.get() {
            return Ok(hash.clone());
        }
        let hash = fingerprint::of(&fingerprint::of_files(&self.weight_files)?);
        Ok(self.weights_hash.get_or_init(|| hash).clone())
    }
}
