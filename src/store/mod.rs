//! Run and trial folders. No other module knows their layout.

mod claim;
mod damage;
mod ensemble;
mod garbage;
mod lock;
mod log;
mod pack;
mod predictions;
mod predictor;
mod publish;
mod questions;
mod records;
mod run;
mod trial;
mod version;

use std::fs::{self, File};
use std::path::{Component, Path, PathBuf};

pub(crate) use claim::Claim;
pub(crate) use damage::{Part, Scan, verify_model};
pub(crate) use ensemble::EnsembleFolder;
pub(crate) use garbage::Garbage;
pub(crate) use log::Log;
pub(crate) use pack::RunContents;
pub(crate) use predictions::{check_predictions, read_predictions};
pub use predictor::Predictor;
pub(crate) use predictor::StoredModel;
pub(crate) use records::{
    ArmAudit, ArmRecord, Commit, EnsembleRecord, MachineRecord, MemberRecord, RunRecord,
    SeedRecord, TrialLink, TrialRecord,
};
pub(crate) use run::RunFolder;
pub(crate) use trial::{TrialFolder, model_of_trial};
pub(crate) use version::Version;

use crate::base::files;
use crate::base::names::{QUESTIONS, RESERVED_NAMES, STAGES, TRIALS};
use crate::base::versioned::{read_if_whole, read_versioned, write_versioned};
use crate::data::Cache;
use crate::{Error, Problem, Result};

const CACHE: &str = ".cache";
const CLAIMS: &str = ".claims";
const REPLIES: &str = ".replies";

/// A runs folder. Nothing in it refers to the folder's own path, so it can be moved.
#[derive(Clone, Debug)]
pub(crate) struct Store {
    pub root: PathBuf,
}

impl Store {
    pub fn new(root: &Path) -> Self {
        Self {
            root: root.to_owned(),
        }
    }

    /// The store that holds a run's or a trial's folder.
    pub fn containing(folder: &Path) -> Self {
        let is_plain = !folder.is_symlink()
            && folder
                .components()
                .rev()
                .take(2)
                .filter(|part| matches!(part, Component::Normal(_)))
                .count()
                == 2;
        Self {
            root: folder
                .ancestors()
                .nth(2)
                .filter(|_| is_plain)
                .map_or_else(|| folder.join("../.."), Path::to_owned),
        }
    }

    /// For commands that store nothing.
    pub fn read_only_cache(&self) -> Cache {
        Cache {
            folder: self.root.join(CACHE),
            writes: false,
        }
    }

    pub fn cache(&self) -> Cache {
        Cache {
            writes: true,
            ..self.read_only_cache()
        }
    }

    /// Where the state after some first stages is kept, for every trial that begins with them.
    pub fn shared_stage(&self, hash: &str) -> PathBuf {
        self.root.join(STAGES).join(format!("{hash}.safetensors"))
    }

    /// The bytes of the questions and cached tokens that this store holds, and the other lacks.
    pub fn shared_bytes_beyond(&self, other: &Self) -> u64 {
        let beyond = |folder: &str| {
            let paths = entries(&self.root.join(folder)).unwrap_or_default();
            let lacking = paths
                .iter()
                .filter(|path| !other.root.join(folder).join(name_of(path)).exists());
            lacking.map(|path| files::size(path)).sum::<u64>()
        };
        beyond(QUESTIONS) + beyond(CACHE)
    }
}

/// A folder's entries, sorted. None if it is missing.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let folder = if folder.as_os_str().is_empty() {
        Path::new(".")
    } else {
        folder
    };
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let found = fs::read_dir(folder).and_then(|entries| {
        entries
            .map(|entry| Ok(entry?.path()))
            .collect::<std::io::Result<Vec<_>>>()
    });
    let mut paths = found.map_err(|cause| Problem::unreadable(folder, cause))?;
    paths.sort_by_cached_key(|path| (path.as_os_str().len(), path.clone()));
    Ok(paths)
}

fn create_dir(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).map_err(Error::writing(folder))
}

/// Creates the file and its folder, if they are missing.
fn open_to_append(folder: &Path, name: &str) -> Result<File> {
    let path = folder.join(name);
    let opened = fs::create_dir_all(folder)
        .and_then(|()| File::options().create(true).append(true).open(&path));
    opened.map_err(Error::writing(&path))
}

fn name_of(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}
