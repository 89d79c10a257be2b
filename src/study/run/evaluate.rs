//! A stored run's models on one more set, as a new version of the run. It needs neither the spec nor its data.

use std::collections::HashMap;

use chrono::Utc;

use super::{Effort, NewSet, RunResult, TrialResult};
use crate::analysis::Run;
use crate::base::warnings::{Cause, Warnings};
use crate::learner::{AnswerLog, Context, terminal_watcher};
use crate::spec::StoredSet;
use crate::store::{
    ArmRecord, Claim, Store, StoredModel, TrialFolder, TrialLink, TrialRecord, model_of_trial,
};
use crate::study::launch::provenance;
use crate::study::plan::TrialFinder;
use crate::{Problem, Result};

/// An arm's finished trials, which all have their weights unless they diverged.
pub(super) fn models_of(run: &Run, arm: &str) -> Result<Vec<(u64, TrialFolder)>> {
    let store = run.folder.store();
    let trials = run.arm(arm).into_iter().flat_map(|arm| arm.all_trials());
    let finished = trials
        .filter(|trial| trial.outcome.status.is_finished())
        .filter_map(|trial| Some((trial.seed, trial.folder()?)));
    let model = |(seed, folder): (u64, &TrialFolder)| {
        if let Some(record) = folder
            .finished()?
            .filter(|record| record.outcome.diverged.is_some())
        {
            return Ok((seed, folder.trainer(&record)));
        }
        let model = model_of_trial(&folder.path)?.and_then(|model| store.trial_with_model(&model));
        Ok((
            seed,
            store.trial_named(&model.unwrap_or_else(|| folder.name())),
        ))
    };
    match finished.map(model).collect::<Result<Vec<_>>>()? {
        models if models.is_empty() => Err(Problem::new(format!("{arm} has no finished trial"))
            .hint("run its spec again")
            .into()),
        models => Ok(models),
    }
}

/// The one arm that is named, or else all that have their models. The others are warned of.
pub(super) fn arms_with_models(
    run: &Run,
    name: Option<&str>,
    warnings: &mut Warnings,
) -> Result<Vec<String>> {
    let names = match name.map(|name| run.chosen(name)).transpose()? {
        Some(arm)
            if run
                .ensemble
                .iter()
                .any(|(ensemble, _)| ensemble.name == arm.name) =>
        {
            let problem = Problem::new("an ensemble has no model of its own");
            return Err(problem.hint("name the run, or one of its members").into());
        }
        Some(arm) => vec![arm.name],
        None => run.arms.iter().map(|arm| arm.name.clone()).collect(),
    };
    let mut usable = Vec::new();
    let mut lacking = Vec::new();
    for name in names {
        match models_of(run, &name) {
            Ok(_) => usable.push(name),
            Err(error) => lacking.push((name, error)),
        }
    }
    for (name, error) in lacking {
        if usable.is_empty() {
            return Err(error);
        }
        warnings.add(Cause::NO_MODEL, name);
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
    run.require_intact()?;
    let store = &run.folder.store();
    let mut record = run.record.clone();
    let mut warnings = Warnings::default();
    warnings.extend(record.warnings.iter());
    let names = arms_with_models(run, arm, &mut warnings)?;
    let (new, left_out) = &new.filtered(context.registry, run, &names, &mut warnings)?;
    left_out
        .iter()
        .for_each(|left_out| tracing::info!("{left_out}"));
    for arm in record
        .arms
        .iter_mut()
        .filter(|arm| names.contains(&arm.name))
    {
        add_set(arm, new)?;
        arm.left_out.extend(
            left_out
                .clone()
                .filter(|left_out| !arm.left_out.contains(left_out)),
        );
        for (seed, model) in models_of(run, &arm.name)? {
            let link = arm
                .trials
                .iter_mut()
                .find(|link| link.seed == seed)
                .expect("its trials come from these links");
            if finished_record(&model)?.questions != arm.questions {
                *link = TrialLink {
                    seed,
                    trial: store.evaluation(&model, &arm.questions).name(),
                    model: Some(model.name()),
                    stages: Vec::new(),
                };
            }
        }
    }

    if !record.compare.on.is_empty()
        && !record.compare.on.contains(&new.name)
        && names.len() == run.arms.len()
    {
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
    let finder = TrialFinder::new(context.registry, store);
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
        for (trial, folder) in arm
            .all_trials()
            .filter_map(|trial| Some((trial, trial.folder()?)))
        {
            let effort = efforts.remove(&folder.name()).unwrap_or(Effort::None);
            trials.push(TrialResult::new(&arm.name, trial, folder, effort));
        }
    }
    RunResult::conclude(context.registry, run, trials, record.finished.is_some())
}

fn finished_record(trial: &TrialFolder) -> Result<TrialRecord> {
    Ok(trial
        .finished()?
        .ok_or_else(|| Problem::unreadable(&trial.path, "it has been removed"))?)
}

fn add_set(arm: &mut ArmRecord, new: &NewSet) -> Result<(), Problem> {
    match arm
        .questions
        .insert(new.name.clone(), new.set.evaluated.clone())
    {
        Some(other) if other != new.set.evaluated => Err(Problem::new(format!(
            "the run has other questions under the name `{}`",
            new.name
        ))
        .hint("choose another with `--name`")),
        Some(_) => Ok(()),
        None => {
            arm.settings
                .data
                .insert(new.name.clone(), StoredSet::for_test(&new.path));
            Ok(())
        }
    }
}

/// Returns whether there was anything to do.
fn evaluate_trial(
    context: Context<'_>,
    finder: &TrialFinder<'_>,
    store: &Store,
    arm: &ArmRecord,
    link: &TrialLink,
) -> Result<bool> {
    let folder = store.trial_named(&link.trial);
    let trainer = store.trial_named(link.model());
    let log = folder.lock()?;
    folder.reopen()?;
    if folder.finished()?.is_some() {
        return Ok(false);
    }
    let trained = finished_record(&trainer)?;
    log.note("evaluating");
    let started = Utc::now();
    let stored = trained
        .outcome
        .diverged
        .is_none()
        .then(|| StoredModel::find(context, &trainer.path))
        .transpose()?;
    let evaluation = finder.evaluation(
        &trainer,
        stored
            .as_ref()
            .is_some_and(|stored| stored.learner.saves_checkpoints()),
    );
    let omit = stored
        .as_ref()
        .map(|stored| stored.settings.input.omit.clone())
        .unwrap_or_default();
    let load = |_: &_| {
        let model = stored
            .as_ref()
            .expect("a trial that diverged only guesses")
            .load(context)?;
        Ok(AnswerLog::wrap(model, folder.answer_log()))
    };
    let record = TrialRecord {
        hash: folder.name(),
        model: link.model.clone(),
        outcome: evaluation.perform(
            store,
            &store.sets(&arm.questions)?,
            &omit,
            load,
            &folder,
            &terminal_watcher(),
        )?,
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
