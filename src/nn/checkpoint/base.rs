//! A folder that rests on another model, and holds no copy of it: an adapter, or a language model as it comes.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::faults::family_of;
use super::published::{form_in, shards_of};
use super::{CONFIG, Checkpoint, is_hub_name};
use crate::base::files::{self, MIB};
use crate::base::fingerprint;
use crate::base::hub::Repository;
use crate::encode::{SavedChat, Tokenizer};
use crate::{Error, Problem, Result};

pub(super) const BASE: &str = "base_model.json";
/// A file of its own, since a trial's record vouches for the others.
const COPY: &str = "base_copy.json";
/// All that Transformers makes a tokenizer from.
pub(super) const TOKENIZER_FILES: [&str; 13] = [
    SavedChat::FILE,
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "vocab.txt",
    "vocab.json",
    "merges.txt",
    "bpe.codes",
    "spm.model",
    "spiece.model",
    "sentencepiece.bpe.model",
    "tokenizer.model",
];

/// The first two keys are PEFT's, so that its configuration reads as this too.
#[derive(Serialize, Deserialize)]
pub(super) struct Base {
    pub base_model_name_or_path: PathBuf,
    pub revision: Option<String>,
    weights_hash: Option<String>,
}

/// Where the model lies, if that is not where its name says. It is preferred while it is there.
#[derive(Serialize, Deserialize)]
struct BaseCopy {
    /// Relative to the folder.
    path: PathBuf,
}

/// What a folder says of the model that it rests on.
pub(crate) struct BaseModel {
    folder: PathBuf,
    /// The file that names the model.
    pub(super) naming: PathBuf,
    base: Base,
    copy: Option<PathBuf>,
}

impl BaseModel {
    /// Where an export keeps its copy.
    pub const CARRIED: &str = "base";

    /// None if the folder holds a whole model.
    pub fn named_in(folder: &Path) -> Result<Option<Self>> {
        let naming = [ADAPTER_CONFIG, BASE]
            .map(|name| folder.join(name))
            .into_iter()
            .find(|path| path.exists());
        let Some(naming) = naming.filter(|_| !folder.join(CONFIG).exists()) else {
            return Ok(None);
        };
        let mut base: Base = files::read_json(&naming, MIB)?;
        if folder.join(BASE).exists() {
            base.weights_hash = files::read_json::<Base>(&folder.join(BASE), MIB)?.weights_hash;
        }
        let copy = files::read_json::<BaseCopy>(&folder.join(COPY), MIB)
            .ok()
            .map(|copy| folder.join(copy.path));
        Ok(Some(Self {
            folder: folder.to_owned(),
            naming,
            base,
            copy,
        }))
    }

    /// The folders that may hold it, the likeliest first.
    pub fn candidates(&self) -> Vec<PathBuf> {
        let name = &self.base.base_model_name_or_path;
        let mut folders: Vec<_> = self.copy.iter().chain([name]).cloned().collect();
        // Only the hash tells the model from a namesake.
        if name.is_absolute() && self.base.weights_hash.is_some() {
            folders.extend(
                rerooted(name, &self.folder)
                    .into_iter()
                    .filter(|path| path.join(CONFIG).exists()),
            );
        }
        let mut seen = HashSet::new();
        folders.retain(|path| {
            path.is_dir() && path.canonicalize().is_ok_and(|real| seen.insert(real))
        });
        folders
    }

    /// A folder, or a hub name with its revision.
    pub fn location(&self) -> PathBuf {
        let Base {
            base_model_name_or_path: name,
            revision,
            ..
        } = &self.base;
        let candidates = self.candidates();
        // Hashing takes a while, and whoever reads the weights checks them anyway.
        let is_it = |path: &&PathBuf| {
            candidates.len() == 1 || self.check_weights(path, || hash_in(path)).is_ok()
        };
        match (
            candidates.iter().find(is_it).or(candidates.first()),
            revision,
        ) {
            (Some(folder), _) => folder.clone(),
            (None, Some(revision)) => format!("{}@{revision}", name.display()).into(),
            (None, None) => name.clone(),
        }
    }

    /// Notes that its model now lies in `moved`, unless it would be found there anyway.
    pub fn follow(&self, moved: &Path) -> Result<()> {
        let real = moved.canonicalize().ok();
        let is_known = self
            .candidates()
            .iter()
            .any(|path| path.canonicalize().ok() == real);
        if is_known || real.is_none() || !self.base.base_model_name_or_path.is_absolute() {
            return Ok(());
        }
        Self::point_to(&self.folder, moved)
    }

    /// Adds the hash of the local model to an adapter that PEFT has saved.
    pub fn record_hash(mut self) -> Result<()> {
        let Some(local) = self.local()? else {
            return Ok(());
        };
        self.base.weights_hash = Some(hash_in(&local)?);
        files::write_json(&self.folder.join(BASE), &self.base)
    }

    /// Its folder, with the weights that it had. None for a model from the hub.
    pub fn local(&self) -> Result<Option<PathBuf>> {
        let location = self.location();
        if location.is_dir() {
            self.check_weights(&location, || hash_in(&location))?;
            return Ok(Some(location));
        } else if location.to_str().is_some_and(is_hub_name) {
            return Ok(None);
        }
        let problem = Problem::in_file(
            &location,
            format!("the model that {} names is missing", self.naming.display()),
        );
        Err(problem
            .hint("put it back there, or name its new place in the spec and run that again")
            .into())
    }

    /// Tells a folder where a copy of the model that it rests on lies.
    pub fn point_to(folder: &Path, copy: &Path) -> Result<()> {
        files::write_json(
            &folder.join(COPY),
            &BaseCopy {
                path: files::relative_path(folder, copy)?,
            },
        )
    }

    /// Copies the model into `folder`, which holds the same as this one, and then needs nothing outside itself.
    pub fn carry_into(&self, folder: &Path) -> Result<()> {
        let from = self.local()?.map_or_else(|| self.cached(), Ok)?;
        let to = folder.join(Self::CARRIED);
        let form = form_in(&from);
        let mut names = shards_of(&from, form)?;
        names.insert(form.to_owned());
        names
            .iter()
            .try_for_each(|name| files::copy_file(&from.join(name), &to.join(name)))?;
        // Transformers may have made another tokenizer of the model's files than the native learner would.
        copy_tokenizer(
            if folder.join(Tokenizer::CONFIG_FILE).exists() {
                folder
            } else {
                &from
            },
            &to,
        )?;
        let mut config: Map<String, Value> = files::read_json(&from.join(CONFIG), 16 * MIB)?;
        // Transformers needs it stated.
        config.insert("model_type".into(), family_of(&config).into());
        files::write_json(&to.join(CONFIG), &config)?;
        Self::point_to(folder, &to)
    }

    fn cached(&self) -> Result<PathBuf> {
        let name = self.base.base_model_name_or_path.to_string_lossy();
        let snapshot = Repository::model(&name, self.base.revision.as_deref()).cached();
        let lacking = || {
            Problem::new(format!(
                "the adapter rests on `{name}`, which is not in the cache"
            ))
            .hint("run `tripos predict` with this model once, which downloads it")
        };
        Ok(snapshot
            .filter(|snapshot| snapshot.has(CONFIG))
            .ok_or_else(lacking)?
            .folder)
    }

    pub(super) fn check_weights(
        &self,
        location: &Path,
        hash: impl FnOnce() -> Result<String>,
    ) -> Result<()> {
        if let Some(recorded) = &self.base.weights_hash
            && *recorded != hash()?
        {
            let message = format!(
                "these weights have changed since {} was made",
                self.folder.display()
            );
            return Err(Problem::in_file(location, message)
                .hint("restore them, or run the spec again")
                .into());
        }
        Ok(())
    }
}

/// Replaces the tokenizer that `to` has, if it has one.
pub(crate) fn copy_tokenizer(from: &Path, to: &Path) -> Result<()> {
    TOKENIZER_FILES
        .iter()
        .try_for_each(|name| match from.join(name).exists() {
            true => files::copy_file(&from.join(name), &to.join(name)),
            false => files::remove(&to.join(name)),
        })
}

/// Where `path` would be if a folder above it had moved, to one above `folder` or above the working directory.
fn rerooted(path: &Path, folder: &Path) -> Vec<PathBuf> {
    let mut endings: Vec<_> = path
        .ancestors()
        .skip(1)
        .filter_map(|above| path.strip_prefix(above).ok())
        .collect();
    endings.reverse();
    let starts: Vec<_> = [folder, Path::new(".")]
        .into_iter()
        .filter_map(|start| start.canonicalize().ok())
        .collect();
    let roots = starts.iter().flat_map(|start| start.ancestors());
    roots
        .flat_map(|root| endings.iter().map(move |ending| root.join(ending)))
        .collect()
}

fn hash_in(folder: &Path) -> Result<String> {
    weights_hash(&Vec::from_iter(
        shards_of(folder, form_in(folder))?
            .iter()
            .map(|name| folder.join(name)),
    ))
}

fn weights_hash(files: &[PathBuf]) -> Result<String> {
    Ok(fingerprint::hash(&fingerprint::hash_files(files)?))
}

impl Checkpoint {
    /// Says in a folder that it rests on this model.
    pub(super) fn write_base(&self, folder: &Path) -> Result<Base> {
        let (name, revision) = match self.snapshot.clone() {
            Some((name, commit)) => (name.into(), Some(commit)),
            None => (
                std::path::absolute(&self.folder).map_err(Error::writing(folder))?,
                None,
            ),
        };
        let base = Base {
            base_model_name_or_path: name,
            revision,
            weights_hash: Some(self.weights_hash()?),
        };
        files::write_json(&folder.join(BASE), &base).map(|()| base)
    }

    pub(super) fn weights_hash(&self) -> Result<String> {
        if let Some(hash) = self.weights_hash.get() {
            return Ok(hash.clone());
        }
        let hash = weights_hash(&self.weight_files)?;
        Ok(self.weights_hash.get_or_init(|| hash).clone())
    }
}

pub(super) const ADAPTER_CONFIG: &str = "adapter_config.json";
