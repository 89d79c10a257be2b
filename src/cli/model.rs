//! What an argument that names a model may be.

use std::path::{Path, PathBuf};

use super::versions::announce_versions;
use crate::analysis::Run;
use crate::base::names::ENSEMBLE;
use crate::nn::ExportNotes;
use crate::store::{EnsembleFolder, EnsembleRecord, Store};
use crate::{Problem, Result};

pub(super) enum NamedModel {
    /// A trial's folder, a checkpoint's, or a hub name.
    One(PathBuf),
    Ensemble(EnsembleFolder, Box<EnsembleRecord>),
}

impl NamedModel {
    /// `seed` chooses among the trials of `RUN:ARM`.
    pub fn find(store: &Store, argument: &Path, seed: Option<u64>) -> Result<Self> {
        let text = argument.to_string_lossy();
        let (is_run, is_arm) = match store.find_run_and_arm(&text) {
            Ok((_, arm)) => (true, arm.is_some()),
            Err(_) => (false, false),
        };
        let own_folder = EnsembleFolder {
            path: argument.to_owned(),
        };
        // An export may have been named after its run.
        let is_model = ExportNotes::holds_model(argument) || own_folder.record()?.is_some();
        let (folder, run) = if is_arm || (is_run && !is_model) {
            announce_versions(store, [&text]);
            match Run::find(store, &text)? {
                (run, Some(arm)) if arm != ENSEMBLE => {
                    return trial_of(&run, arm, seed).map(Self::One);
                }
                (run, _) => (run.folder.ensemble(), Some(run)),
            }
        } else {
            (own_folder, None)
        };
        match (folder.record()?, run) {
            (Some(record), _) => Ok(Self::Ensemble(folder, record.into())),
            (None, Some(run)) => {
                let problem = Problem::in_file(
                    argument,
                    "this is a run without an ensemble, so it names no one model",
                );
                Err(problem
                    .hint(format!(
                        "name an arm, as in `{}:{}`",
                        run.record.name,
                        run.variants().swap_remove(0)
                    ))
                    .into())
            }
            (None, None) if seed.is_some() => Err(Problem::new(
                "only an ensemble or RUN:ARM has seeds to choose from",
            )
            .at("--seed")
            .into()),
            (None, None) => Ok(Self::One(argument.to_owned())),
        }
    }

    pub fn one(self) -> Result<PathBuf> {
        match self {
            Self::One(path) => Ok(path),
            Self::Ensemble(folder, _) => Err(Problem::in_file(
                &folder.path,
                "an ensemble is no one model",
            )
            .hint("name one of its members")
            .into()),
        }
    }
}

fn trial_of(run: &Run, name: &str, seed: Option<u64>) -> Result<PathBuf> {
    // With a trial lost, another arm or seed would pass for the best or the first.
    if run
        .named(name)?
        .iter()
        .any(|arm| arm.finished().count() < arm.trials.len())
    {
        run.require_intact()?;
    }
    let arm = run.chosen(name)?;
    let finished: Vec<_> = arm
        .all_trials()
        .filter(|trial| trial.outcome.status.is_finished())
        .collect();
    let Some(trial) = finished
        .iter()
        .find(|trial| seed.is_none_or(|seed| seed == trial.seed))
    else {
        let seeds: Vec<_> = finished.iter().map(|trial| trial.seed).collect();
        let problem = Problem::new(format!("{} has no such finished trial", arm.name));
        return Err(problem
            .hint(if seeds.is_empty() {
                "run its spec again".to_owned()
            } else {
                format!("choose a seed from {seeds:?}")
            })
            .into());
    };
    if seed.is_none() && (finished.len() > 1 || arm.name != name) {
        tracing::info!("taking {}, seed {}", arm.label, trial.seed);
    }
    Ok(trial.model().map(PathBuf::from).unwrap_or_default())
}
