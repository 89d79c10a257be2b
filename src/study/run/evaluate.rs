//! A stored run's models on one more set, as a new version of the run. It needs neither the spec nor its data.

use std::collections::HashMap;

use chrono::Utc;

use super::{Effort, NewSet, RunResult, TrialResult};
use crate::analysis::Run;
use crate::base::warnings::Warnings;
use crate::learner::{AnswerLog, Context};
use crate::spec::StoredSet;
use crate::store::{ArmRecord, Claim, Store, StoredModel, TrialFolder, TrialLink, TrialRecord, model_of_trial};
use crate::study::launch::provenance;
use crate::study::plan::Finder;
use crate::{Problem, Result};

/// An arm's finished trials, which all have their weights unless they diverged.
pub(super) fn models_of(store: &Store, run: &Run, arm: &str) -> Result<Vec<(u64, TrialFolder)>> {
    let trials = run.arm(arm).into_iter().flat_map(|arm| arm.all_trials());
    let finished = trials
        .filter(|trial| trial.outcome.status.is_finished())
        .filter_map(|trial| Some((trial.seed, trial.folder()?)));
    let model = |(seed, folder): (u64, &TrialFolder)| {
        if let Some(record) = folder.finished()?.filter(|record| record.outcome.diverged.is_some()) {
            return Ok((seed, folder.trainer(&record)));
        }
        let model = model_of_trial(&folder.path)?.and_then(|model| store.trial_with_model(&model));
        Ok((seed, store.trial_named(&model.unwrap_or_else(|| folder.name()))))
    };
    match finished.map(model).collect::<Result<Vec<_>>>()? {
        models if models.is_empty() => {
            Err(Problem::new(format!("{arm} has no finished trial")).hint("run its spec again").into())
        }
        models => Ok(models),
    }
}

/// The one arm that is named, or else all that have their models. The others are warned of.
pub(super) fn arms_with_models(run: &Run, name: Option<&str>, warnings: &mut Warnings) -> Result<Vec<String>> {
    let store = run.folder.store();
    let names = match name.map(|name| run.chosen(name)).transpose()? {
        Some(arm) => match run.ensemble.as_ref().filter(|(ensemble, _)| ensemble.name == arm.name) {
            Some(_) => {
                return Err(Problem::new("an ensemble has no model of its own")
                    .hint("name the run, or one of its members")
                    .into());
            }
            None => vec![arm.name],
        },
        None => run.arms.iter().map(|arm| arm.name.clone()).collect(),
    };
    let (mut usable, mut lacking, mut first_error) = (Vec::new(), Vec::new(), None);
    for name in names {
        match models_of(&store, run, &name) {
            Ok(_) => usable.push(name),
            Err(error) => {
                lacking.push(name);
                first_error.get_or_insert(error);
            }
        }
    }
    match first_error {
        Some(error) if usable.is_empty() => return Err(error),
        Some(_) => lacking.into_iter().for_each(|name| warnings.add(crate::base::warnings::Cause::NO_MODEL, name)),
        None => {}
    }
    Ok(usable)
}

/// Arms that are not evaluated stay as they are, so that the new version holds all that the old one did.
pub(crate) fn evaluate(
    context: Context<'_>,
    run: &Run,
    claim: &Claim,
    arm: Option<&str>,
    new: &NewSet,
) -> Result<RunResult> {
    run.require_whole()?;
    let store = &run.folder.store();
    let mut record = run.record.clone();
    let mut warnings = Warnings::default();
    warnings.extend(record.warnings.iter());
    let names = arms_with_models(run, arm, &mut warnings)?;
    let (new, left_out) = &new.screened(context.registry, run, &names, &mut warnings)?;
    left_out.iter().for_each(|left_out| tracing::info!("{left_out}"));
    for arm in record.arms.iter_mut().filter(|arm| names.contains(&arm.name)) {
        add_set(arm, new)?;
        arm.left_out.extend(left_out.clone().filter(|left_out| !arm.left_out.contains(left_out)));
        for (seed, model) in models_of(store, run, &arm.name)? {
            let link = arm.trials.iter_mut().find(|link| link.seed == seed).expect("its trials come from these links");
            let trained = model.finished()?.ok_or_else(|| Problem::unreadable(&model.path, "it has been removed"))?;
            if trained.questions != arm.questions {
                *link = TrialLink {
                    seed,
                    trial: store.evaluation(&model, &arm.questions).name(),
                    model: Some(model.name()),
                    stages: Vec::new(),
                };
            }
        }
    }

    if !record.compare.on.is_empty() && !record.compare.on.contains(&new.name) && names.len() == record.arms.len() {
        record.compare.on.push(new.name.clone());
    }
    record.id = uuid::Uuid::now_v7();
    record.started = Utc::now();
    record.command = provenance::command();
    record.machine = provenance::machine(context.compute);
    record.warnings = warnings.clauses();

    // The models first: a version that cannot be finished would only hide the last good one.
    claim.keep(&record)?;
    store.keep_questions(&new.set)?;
    let finder = Finder::new(context.registry, store);
    let mut efforts = HashMap::new();
    for arm in record.arms.iter().filter(|arm| names.contains(&arm.name)) {
        for link in arm.trials.iter().filter(|link| link.model.is_some()) {
            if evaluate_trial(context, &finder, store, arm, link)? {
                tracing::info!("{}, seed {}: evaluated", arm.name, link.seed);
                efforts.insert(link.trial.clone(), Effort::NoStep);
            }
        }
    }
    let (folder, _log) = store.new_run(&record.name)?;
    folder.copy_spec(&run.folder)?;
    record.finished = record.finished.map(|_| Utc::now());
    folder.write_record(&record, &store.lock()?)?;

    let run = Run::open(folder)?;
    let mut trials = Vec::new();
    for arm in run.arms.iter().filter(|arm| names.contains(&arm.name)) {
        for (trial, folder) in arm.all_trials().filter_map(|trial| Some((trial, trial.folder()?))) {
            trials.push(TrialResult::of(
                &arm.name,
                trial,
                folder,
                efforts.remove(&folder.name()).unwrap_or(Effort::None),
            ));
        }
    }
    RunResult::conclude(context.registry, run, trials, record.finished.is_some())
}

fn add_set(arm: &mut ArmRecord, new: &NewSet) -> Result<(), Problem> {
    match arm.questions.insert(new.name.clone(), new.set.evaluated.clone()) {
        Some(other) if other != new.set.evaluated => {
            Err(Problem::new(format!("the run has other questions under the name `{}`", new.name))
                .hint("choose another with `--name`"))
        }
        Some(_) => Ok(()),
        None => {
            arm.settings.data.insert(new.name.clone(), StoredSet::for_test(&new.path));
            Ok(())
        }
    }
}

/// Returns whether there was anything to do.
fn evaluate_trial(
    context: Context<'_>,
    finder: &Finder<'_>,
    store: &Store,
    arm: &ArmRecord,
    link: &TrialLink,
) -> Result<bool> {
    let (folder, trainer) = (store.trial_named(&link.trial), store.trial_named(link.model()));
    let log = folder.lock()?;
    folder.reopen()?;
    if folder.finished()?.is_some() {
        return Ok(false);
    }
    let trained = trainer.finished()?.ok_or_else(|| Problem::unreadable(&trainer.path, "it has been removed"))?;
    log.note("evaluating");
    let started = Utc::now();
    let stored = trained.outcome.diverged.is_none().then(|| StoredModel::find(context, &trainer.path)).transpose()?;
    let evaluation =
        finder.evaluation(&trainer, stored.as_ref().is_some_and(|stored| stored.learner.saves_checkpoints()));
    let omit = stored.as_ref().map(|stored| stored.settings.input.omit.clone()).unwrap_or_default();
    let load = |_: &_| {
        let model = stored.as_ref().expect("a trial that diverged only guesses").load(context)?;
        Ok(AnswerLog::around(model, folder.answer_log()))
    };
    let record = TrialRecord {
        hash: folder.name(),
        model: link.model.clone(),
        outcome: evaluation.perform(store, &store.sets(&arm.questions)?, &omit, load, &folder)?,
        settings: arm.settings.clone(),
        questions: arm.questions.clone(),
        machine: provenance::machine(context.compute),
        started,
        finished: Some(Utc::now()),
        ..trained
    };
    folder.write_record(&record)?;
    folder.remove_progress().map(|()| true)
}
