//! What an argument of `compare`, `ensemble` or `show` names.

use std::path::Path;

use super::{Arm, Run, Trial};
use crate::Result;
use crate::store::{EnsembleFolder, Store, TrialFolder};

pub(crate) enum Target {
    Run(Box<Run>),
    /// With the store that holds its questions, if there is one.
    Arm(Box<Arm>, Option<Store>),
}

impl Target {
    /// A file of predictions, a trial's or an ensemble's folder, a run, or `RUN:ARM`.
    pub fn find(store: &Store, argument: &str) -> Result<Self> {
        let (path, alone) = (Path::new(argument), |trials| Arm::alone(argument.to_owned(), trials));
        if path.exists() && !path.is_dir() {
            return Ok(Self::Arm(alone(vec![Trial::in_files(0, path.into(), path.into())]).into(), None));
        }
        for folder in [TrialFolder { path: path.into() }, store.trial_named(argument)] {
            if let Some(record) = folder.record()? {
                let store = Store::around(&folder.path);
                let arm = Arm {
                    questions: record.questions,
                    ..alone(vec![Trial::in_folder(record.seed, record.outcome, folder)])
                };
                return Ok(Self::Arm(arm.into(), Some(store)));
            }
        }
        let folder = EnsembleFolder { path: path.into() };
        if let Some(record) = folder.record()? {
            return Ok(Self::Arm(alone(Arm::of_ensemble(&folder, &record).trials).into(), None));
        }
        // An arm's name may hold a colon, and so may a path.
        let splits = argument.match_indices(':').map(|(at, _)| (&argument[..at], &argument[at + 1..]));
        match splits.filter_map(|(run, arm)| Some((store.find_run(run).ok()?, arm))).next() {
            Some((folder, name)) if !path.exists() => {
                let (store, run) = (Store::around(&folder.path), Run::open(folder)?);
                Ok(Self::Arm(run.chosen(name)?.clone().into(), Some(store)))
            }
            _ => Ok(Self::Run(Run::open(store.find_run(argument)?)?.into())),
        }
    }

    /// A run stands for each variant's best arm on dev. Its ensemble is left out.
    pub fn arms(&self) -> Vec<Arm> {
        match self {
            Self::Run(run) => {
                run.chosen_arms().into_iter().filter(|arm| arm.name != super::ENSEMBLE).cloned().collect()
            }
            Self::Arm(arm, _) => vec![(**arm).clone()],
        }
    }
}
