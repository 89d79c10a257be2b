//! What an argument of `compare`, `ensemble` or `show` names.

use std::path::Path;

use super::arm::{ArmResults, TrialResults};
use super::origin::Origin;
use super::run::{Run, can_choose};
use crate::Result;
use crate::base::names::ENSEMBLE;
use crate::data::Split;
use crate::data::answers::{Columns, PredictionFile, files_in};
use crate::store::{EnsembleFolder, Store, TrialFolder, TrialRecord, check_predictions};

pub(crate) enum Target {
    Run(Box<Run>),
    Arm(Box<ArmResults>),
}

impl Target {
    /// A file or a folder of predictions, a trial's or an ensemble's folder, a run, or `RUN:ARM`.
    /// A run must be whole.
    pub fn find(store: &Store, argument: &str, columns: &Columns) -> Result<Self> {
        Self::find_with(store, argument, columns, Run::require_intact)
    }

    /// As [`find`](Self::find), where only one split's answers are wanted.
    pub fn find_on(store: &Store, argument: &str, columns: &Columns, split: Split) -> Result<Self> {
        Self::read(store, argument, columns, Some(split), Run::require_intact)
    }

    /// As [`find`](Self::find), with another check of a run.
    pub fn find_with(
        store: &Store,
        argument: &str,
        columns: &Columns,
        check: fn(&Run) -> Result<()>,
    ) -> Result<Self> {
        Self::read(store, argument, columns, None, check)
    }

    fn read(
        store: &Store,
        argument: &str,
        columns: &Columns,
        only: Option<Split>,
        check: fn(&Run) -> Result<()>,
    ) -> Result<Self> {
        let path = Path::new(argument);
        // `sources` are the stored trials whose answers these are.
        let alone = |trials, sources: Vec<(TrialFolder, TrialRecord)>| {
            let origins = sources
                .iter()
                .map(|(folder, record)| Origin::from_trial(folder, record));
            Self::Arm(Box::new(ArmResults {
                origin: origins.reduce(Origin::merge).unwrap_or_default(),
                questions: sources
                    .first()
                    .map(|(_, record)| record.questions.clone())
                    .unwrap_or_default(),
                ..ArmResults::new(argument.to_owned(), trials)
            }))
        };
        if path.exists() && !path.is_dir() {
            check_predictions(path)?;
            let seeds = PredictionFile::read_seeds(path, Split::Test, columns)?;
            let answers = match only {
                None => [seeds.clone(), seeds],
                Some(Split::Dev) => [seeds, Vec::new()],
                Some(_) => [Vec::new(), seeds],
            };
            let arm = ArmResults::from_external(argument.to_owned(), path, answers, false)?;
            return Ok(alone(
                arm.trials,
                TrialFolder::containing(path).into_iter().collect(),
            ));
        }
        for folder in [
            TrialFolder { path: path.into() },
            store.trial_named(argument),
        ] {
            if let Some(record) = folder.named_record()? {
                let trial =
                    TrialResults::in_folder(record.seed, record.outcome.clone(), folder.clone());
                return Ok(alone(vec![trial], vec![(folder, record)]));
            }
        }
        let folder = EnsembleFolder { path: path.into() };
        if let Some(record) = folder.record()? {
            let members = record
                .seeds
                .iter()
                .take(1)
                .flat_map(|seed| seed.trials.iter().flatten());
            let sources = members
                .filter_map(|trial| TrialFolder::containing(&path.join(trial)))
                .collect();
            return Ok(alone(
                ArmResults::from_ensemble(&folder, &record).trials,
                sources,
            ));
        }
        if path.is_dir() && store.find_run(argument).is_err() {
            let [dev, test] =
                [Split::Dev, Split::Test].map(|split| match only.filter(|&only| only != split) {
                    // Unless the wanted split has no files, which the arm will then say.
                    Some(only) if !files_in(path, only)?.is_empty() => Ok(Vec::new()),
                    _ => PredictionFile::read_seeds(path, split, columns),
                });
            let answers = [dev?, test?];
            answers
                .iter()
                .flatten()
                .try_for_each(|file| check_predictions(&file.path))?;
            let arm = ArmResults::from_external(argument.to_owned(), path, answers, false)?;
            if !arm.trials.is_empty() {
                return Ok(alone(arm.trials, Vec::new()));
            }
        }
        let (run, name) = Run::find(store, argument)?;
        check(&run)?;
        Ok(match name {
            Some(name) => Self::Arm(run.chosen(name)?.into()),
            None => Self::Run(run.into()),
        })
    }

    /// Whether [`find`](Self::find) would give a run. No answers are read.
    pub fn is_run(store: &Store, argument: &str) -> bool {
        let path = Path::new(argument);
        (path.is_dir() || !path.exists()) && store.find_run(argument).is_ok()
    }

    /// The name of one of its arms, for where another target has an arm of that name.
    pub fn qualified(&self, argument: &str, name: &str) -> String {
        match self {
            Self::Run(run) => format!("{}:{name}", run.title()),
            Self::Arm(_) => argument.to_owned(),
        }
    }

    /// A run stands for each variant's best arm on dev or, without dev, for them all. Its ensemble is left out.
    pub fn arms(&self) -> Vec<ArmResults> {
        match self {
            Self::Run(run) => {
                let variants = run
                    .by_variant()
                    .into_iter()
                    .filter(|(variant, _)| *variant != ENSEMBLE);
                let standing = |(_, arms): (_, Vec<&ArmResults>)| match can_choose(&arms) {
                    true => vec![run.pick(&arms)],
                    false => arms.into_iter().cloned().collect(),
                };
                variants.flat_map(standing).collect()
            }
            Self::Arm(arm) => vec![(**arm).clone()],
        }
    }
}

impl Run {
    /// Opens `RUN` or `RUN:ARM`, and gives what follows the colon.
    pub fn find<'a>(store: &Store, argument: &'a str) -> Result<(Self, Option<&'a str>)> {
        let (folder, arm) = store.find_run_and_arm(argument)?;
        Ok((Self::open(folder)?, arm))
    }
}
