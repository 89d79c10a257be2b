//! `<name>/v0001/`.

use std::collections::HashMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::lock::StoreLock;
use super::{
    ArmAudit, CLAIMS, EnsembleFolder, Log, RESERVED_NAMES, RunRecord, Store, create_dir, entries,
    name_of, read_versioned, write_versioned,
};
use crate::base::files;
use crate::base::names::{RUN_RECORD as RECORD, STORED_SPEC};
use crate::component::Places;
use crate::spec::Sources;
use crate::{Error, Problem, Result, Spec};

const SUMMARY: &str = "summary.json";
const AUDIT: &str = "audit.json";

#[derive(Serialize, Deserialize)]
struct Audits {
    arms: Vec<ArmAudit>,
}

#[derive(Clone, Debug)]
pub(crate) struct RunFolder {
    pub path: PathBuf,
}

impl Store {
    /// Claims the next version, and holds its lock. Only one of two runs can create a folder, so they never share one.
    pub fn new_run(&self, name: &str) -> Result<(RunFolder, Log)> {
        let parent = self.root.join(name);
        create_dir(&parent)?;
        let version_of = |path: &PathBuf| name_of(path).strip_prefix('v')?.parse::<u32>().ok();
        let mut version = u64::from(
            entries(&parent)?
                .iter()
                .filter_map(version_of)
                .max()
                .unwrap_or(0),
        );
        loop {
            version += 1;
            let path = parent.join(format!("v{version:04}"));
            match fs::create_dir(&path) {
                Ok(()) => {}
                Err(cause) if cause.kind() == ErrorKind::AlreadyExists => continue,
                Err(cause) => return Err(Error::writing(&path)(cause)),
            }
            if let Some(log) = Log::try_lock(&path)? {
                return Ok((RunFolder { path }, log));
            }
        }
    }

    /// Every run, renamed ones included.
    pub fn runs(&self) -> Result<Vec<RunFolder>> {
        let names = entries(&self.root)?.into_iter().filter(|path| {
            !RESERVED_NAMES.contains(&name_of(path).as_str()) && !path.ends_with(CLAIMS)
        });
        let versions = names
            .map(|name| entries(&name))
            .collect::<Result<Vec<_>>>()?;
        Ok(versions
            .concat()
            .iter()
            .filter_map(|path| RunFolder::at(path))
            .collect())
    }

    /// A run's folder, or a folder of versions for the latest; either as a path, or within this store.
    pub fn find_run(&self, name: &str) -> Result<RunFolder> {
        for path in [PathBuf::from(name), self.root.join(name)]
            .iter()
            .filter(|_| !name.is_empty())
        {
            if let Some(run) = RunFolder::at(path) {
                return Ok(run);
            } else if let Some(latest) = RunFolder::latest_in(path)? {
                return Ok(latest);
            }
        }
        let names: indexmap::IndexSet<_> = self
            .runs()?
            .iter()
            .filter_map(|run| run.path.parent().map(name_of))
            .collect();
        let problem = Problem::new(format!(
            "`{name}` is no file, trial or run, here or in {}",
            self.root.display()
        ));
        Err(if names.is_empty() {
            problem.hint("name a run's folder, or pass `--runs DIR`")
        } else {
            problem.suggest(name, names.iter().map(String::as_str))
        }
        .into())
    }

    /// `RUN` or `RUN:ARM`: the run's folder, and what follows the colon.
    pub fn find_run_and_arm<'a>(&self, argument: &'a str) -> Result<(RunFolder, Option<&'a str>)> {
        // An arm's name may hold a colon, and so may a path.
        let split_at = |(at, _)| Some((self.find_run(&argument[..at]).ok()?, &argument[at + 1..]));
        match argument.match_indices(':').find_map(split_at) {
            Some((folder, arm)) if !Path::new(argument).exists() => Ok((folder, Some(arm))),
            _ => Ok((self.find_run(argument)?, None)),
        }
    }
}

impl RunFolder {
    pub fn at(path: &Path) -> Option<Self> {
        path.join(RECORD).is_file().then(|| Self {
            path: path.to_owned(),
        })
    }

    pub fn store(&self) -> Store {
        Store::containing(&self.path)
    }

    pub fn is_live(&self) -> bool {
        Log::is_locked(&self.path)
    }

    pub fn record(&self) -> Result<RunRecord> {
        read_versioned(&self.path.join(RECORD))
    }

    pub fn write_record(&self, record: &RunRecord, _: &StoreLock) -> Result<()> {
        write_versioned(&self.path.join(RECORD), record)
    }

    pub fn spec(&self) -> Option<String> {
        fs::read_to_string(self.path.join(STORED_SPEC)).ok()
    }

    /// The text as it was written, and what it needs to be read again from here.
    pub fn write_spec(&self, spec: &Spec) -> Result<()> {
        let Some(((_, text), sources)) = spec.file.as_ref().zip(spec.sources.as_ref()) else {
            return Ok(());
        };
        sources.write(&self.path, sources.paths.stored_in(&self.path))?;
        self.write_spec_text(text)
    }

    /// Where the paths of its spec lead, as far as that is known.
    pub fn places(&self) -> Places {
        Sources::stored_in(&self.path)
            .ok()
            .flatten()
            .unwrap_or_default()
            .paths
    }

    /// Takes over the spec of another version.
    pub fn copy_spec(&self, other: &Self) -> Result<()> {
        let Some(text) = other.spec() else {
            return Ok(());
        };
        Sources::copy(&other.path, &self.path)?;
        self.write_spec_text(&text)
    }

    fn write_spec_text(&self, text: &str) -> Result<()> {
        files::write_whole(&self.path.join(STORED_SPEC), |writer| {
            writer.write_all(text.as_bytes())
        })
    }

    /// Null if it cannot be read.
    fn summary(&self) -> serde_json::Value {
        read_versioned(&self.path.join(SUMMARY)).unwrap_or_default()
    }

    pub fn write_summary(&self, summary: &impl Serialize) -> Result<()> {
        write_versioned(&self.path.join(SUMMARY), summary)
    }

    /// By arm, how many seeds had finished when the summary was written.
    pub fn finished_seeds(&self) -> HashMap<String, usize> {
        let summary = self.summary();
        let arms = summary["arms"].as_array().into_iter().flatten();
        arms.filter_map(|arm| {
            Some((
                arm["name"].as_str()?.to_owned(),
                arm["finished"].as_u64()? as usize,
            ))
        })
        .collect()
    }

    /// Whether it had one when the summary was written.
    pub(super) fn had_ensemble(&self) -> bool {
        !self.summary()["ensemble"].is_null()
    }

    pub fn audits(&self) -> Result<Vec<ArmAudit>> {
        let path = self.path.join(AUDIT);
        Ok(if path.exists() {
            read_versioned::<Audits>(&path)?.arms
        } else {
            Vec::new()
        })
    }

    pub fn write_audits(&self, arms: &[ArmAudit]) -> Result<()> {
        write_versioned(
            &self.path.join(AUDIT),
            &Audits {
                arms: arms.to_vec(),
            },
        )
    }

    pub fn report(&self) -> PathBuf {
        self.path.join("report.html")
    }

    pub fn tensorboard(&self) -> PathBuf {
        self.path.join("tensorboard")
    }

    /// For batch scripts, and what their tasks print.
    pub fn slurm(&self) -> PathBuf {
        self.path.join("slurm")
    }

    pub fn ensemble(&self) -> EnsembleFolder {
        EnsembleFolder {
            path: self.path.join("ensemble"),
        }
    }
}
