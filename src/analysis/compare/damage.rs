//! What a stored run had, and has no longer.

use indexmap::IndexSet;
use rayon::prelude::*;

use super::arm::ArmResults;
use super::run::{Run, describe_error};
use crate::data::Split;
use crate::store::{Part, Store, TrialFolder};
use crate::{Problem, Result};

const MAX_NAMED: usize = 10;

impl Run {
    /// Each in a few words. With `counts_curves`, lost metrics are among them, which only a report shows.
    pub fn damage(&self, counts_curves: bool) -> Vec<String> {
        let mut damage: IndexSet<_> = self.unread.iter().cloned().collect();
        let once_finished = self.folder.finished_seeds();
        let arm_damage = |arm: &ArmResults| {
            let had_more = once_finished
                .get(&arm.name)
                .is_some_and(|&seeds| seeds > arm.finished().count());
            let mut damage = Vec::new();
            for (trial, folder) in arm
                .all_trials()
                .filter_map(|trial| Some((trial, trial.folder()?)))
            {
                let is_finished = trial.outcome.status.is_finished();
                let lost = self.trial_damage(folder, had_more && !is_finished, counts_curves);
                if is_finished && lost.is_empty() {
                    trial.mark_verified();
                }
                damage.extend(
                    lost.into_iter()
                        .map(|what| format!("{}, seed {}: {what}", arm.label, trial.seed)),
                );
            }
            damage
        };
        damage.extend(
            Vec::from_iter(self.recorded_arms())
                .into_par_iter()
                .flat_map_iter(arm_damage)
                .collect::<Vec<_>>(),
        );
        let store = Store::containing(&self.folder.path);
        let hashes: IndexSet<_> = self
            .arms
            .iter()
            .flat_map(|arm| arm.questions.values())
            .collect();
        damage.extend(
            hashes
                .into_iter()
                .filter_map(|hash| store.questions(hash).err())
                .map(|error| describe_error(&error)),
        );
        damage.extend(
            self.ensemble
                .iter()
                .filter_map(|(arm, _)| ensemble_damage(arm)),
        );
        damage.into_iter().collect()
    }

    fn trial_damage(
        &self,
        folder: &TrialFolder,
        was_finished: bool,
        counts_curves: bool,
    ) -> Vec<String> {
        let counts = |part| part == Part::Predictions || (counts_curves && part == Part::Metrics);
        let fault = match folder.record().ok().flatten() {
            Some(record) if record.outcome.status.is_finished() => {
                let parts = folder
                    .result_damage(&record)
                    .into_iter()
                    .filter(|damage| counts(damage.part));
                return parts.map(|damage| damage.to_string()).collect();
            }
            _ if folder.has_damaged_record() => "has a damaged record",
            Some(_) if was_finished => "is being made again",
            None if was_finished || self.record.finished.is_some() => "is missing",
            _ => return Vec::new(),
        };
        vec![format!("{} {fault}", folder.path.display())]
    }

    /// For whatever would otherwise pass for the run's result.
    pub fn require_intact(&self) -> Result<()> {
        self.damage_problem(&self.damage(false))
            .map_or(Ok(()), |problem| Err(problem.into()))
    }

    pub fn damage_problem(&self, damage: &[String]) -> Option<Problem> {
        let mut lines: Vec<_> = damage.iter().take(MAX_NAMED).cloned().collect();
        lines.extend(
            (damage.len() > MAX_NAMED).then(|| format!("and {} more", damage.len() - MAX_NAMED)),
        );
        let problem = Problem::new(format!(
            "{} is not whole:\n  {}",
            self.title(),
            lines.join("\n  ")
        ));
        (!damage.is_empty()).then(|| {
            problem.hint(format!(
                "copy the whole runs folder, or use `tripos pack`; {}",
                self.repair_hint()
            ))
        })
    }

    /// For a run that has lost something.
    pub fn repair_hint(&self) -> &'static str {
        match self.damage(false).is_empty() {
            true => "only curves are lost, and running the spec with `--fresh` makes those anew",
            false => "running the spec again makes anew what is lost",
        }
    }
}

fn ensemble_damage(ensemble: &ArmResults) -> Option<String> {
    let is_whole = |split| {
        ensemble
            .trials
            .iter()
            .all(|trial| trial.file(split).is_ok())
    };
    (![Split::Dev, Split::Test].into_iter().all(is_whole))
        .then(|| "the ensemble's predictions are missing, edited or damaged".to_owned())
}
