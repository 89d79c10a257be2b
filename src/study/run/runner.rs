//! One run: rounds of trials, recorded as they are planned, and then the conclusions.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::time::Instant;

use chrono::Utc;

use super::allocator::TrialAllocator;
use super::live::LiveOutputs;
use super::rounds::Rounds;
use super::{Effort, RunResult, TrialResult};
use crate::analysis::{ArmResults, Run};
use crate::base::stop::Stop;
use crate::data::Inventory;
use crate::learner::Context;
use crate::spec::KeepWeights;
use crate::store::{ArmRecord, Log, RunFolder, RunRecord, Store, TrialLink};
use crate::study::forecast::{PRUNE_EVERY, PendingTrial};
use crate::study::launch::{
    Callbacks, Job, LaunchMode, Launcher, LocalLauncher, SlurmLauncher, provenance,
};
use crate::study::plan::Plan;
use crate::train::outcome::Outcome;
use crate::{Machine, Registry, Result, Status};

pub(crate) struct Options<'a> {
    pub mode: LaunchMode,
    /// Train finished trials again.
    pub fresh: bool,
    pub stop: &'a Stop,
}

struct Runner<'a, 'spec> {
    registry: &'a Registry,
    plan: &'a mut Plan<'spec>,
    store: &'a Store,
    launcher: &'a dyn Launcher,
    allocator: TrialAllocator<'a>,
    folder: RunFolder,
    log: Log,
    live: &'a RefCell<LiveOutputs<'a>>,
    record: RunRecord,
    /// By trial folder.
    outcomes: HashMap<String, (Outcome, Effort)>,
}

impl Plan<'_> {
    pub fn run(
        &mut self,
        registry: &Registry,
        machine: &Machine,
        options: &Options<'_>,
    ) -> Result<RunResult> {
        let store = &Store::new(&machine.runs);
        let compute = self.compute.clone();
        let spec = self.spec;
        let cache = self.cache.clone();
        let memo = self.memo.clone();
        // A record that cannot be read must stop the run before it claims a version.
        self.arms.iter().try_for_each(|(_, recipe)| {
            recipe.seeds.iter().try_for_each(|&seed| {
                store.attempts(&recipe.model_hash(seed))[0]
                    .record()
                    .map(drop)
            })
        })?;
        let (folder, log) = store.new_run(&spec.name)?;
        folder.write_spec(spec)?;
        let record = RunRecord {
            id: uuid::Uuid::now_v7(),
            name: spec.name.clone(),
            started: Utc::now(),
            finished: None,
            command: provenance::command(),
            git: spec
                .file
                .as_ref()
                .and_then(|(path, _)| provenance::commit(path)),
            machine: provenance::machine(&compute),
            seeds: spec.seeds.clone(),
            compare: spec.compare.clone(),
            ensemble: spec.ensemble.clone(),
            warnings: Vec::new(),
            arms: Vec::new(),
        };
        let jobs = self.jobs(machine);
        let context = Context {
            registry,
            compute: &compute,
            cache: &cache,
            memo: &memo,
            stop: options.stop,
            reply_log: None,
        };
        let launcher: Box<dyn Launcher> = match options.mode {
            LaunchMode::Slurm { detaches } => Box::new(SlurmLauncher {
                context,
                store,
                settings: &machine.slurm,
                run: folder.clone(),
                detaches,
            }),
            mode => Box::new(LocalLauncher::new(context, store, mode, jobs)),
        };
        let allocator = TrialAllocator::new(
            registry,
            store,
            options.fresh,
            spec.keep_weights != KeepWeights::None,
        );
        let launcher = &*launcher;
        let live = &RefCell::new(LiveOutputs::new(
            folder.clone(),
            machine.tensorboard,
            launcher,
        ));
        let mut runner = Runner {
            registry,
            plan: self,
            store,
            launcher,
            allocator,
            folder,
            log,
            live,
            record,
            outcomes: HashMap::new(),
        };
        let is_complete = runner.train_rounds()? && runner.confirm()?;
        runner.conclude(is_complete)
    }
}

impl Runner<'_, '_> {
    /// Returns whether every search came to its end.
    fn train_rounds(&mut self) -> Result<bool> {
        let registry = self.registry;
        let ladders = &self.plan.ladders;
        let variants = self.plan.spec.variants.iter();
        let mut searches = variants
            .map(|variant| Rounds::new(registry, variant, ladders.get(&variant.name)))
            .collect::<Result<Vec<_>>>()?;
        while !searches.iter().all(Rounds::is_over) {
            self.record_new_arms()?;
            if !self.run_allocated(&self.plan.later_rounds(registry)?)? {
                return Ok(false);
            }
            let run = self.snapshot();
            let mut new_arms = indexmap::IndexMap::new();
            for search in &mut searches {
                let arms = search.advance(registry, &run.dev_accuracies(&search.variant.name))?;
                let arms = arms
                    .into_iter()
                    .filter(|arm| run.arm_record(&arm.name).is_none());
                new_arms.extend(arms.map(|arm| (arm.name.clone(), arm)));
            }
            self.plan
                .extend(registry, new_arms.into_values().collect())?;
        }
        Ok(true)
    }

    /// Trains the winners of sweeps and their baselines with fresh seeds. Returns whether every trial came to an end.
    fn confirm(&mut self) -> Result<bool> {
        let seeds = &self.plan.spec.compare.confirm_seeds;
        let names = self.snapshot().arms_to_confirm();
        if seeds.is_empty() || names.is_empty() {
            return Ok(true);
        }
        let lock = self.store.lock()?;
        for (record, (arm, recipe)) in self.record.arms.iter_mut().zip(&self.plan.arms) {
            if names.contains(&arm.name) && recipe.is_random() {
                for &seed in seeds {
                    record
                        .trials
                        .push(self.allocator.allocate(arm, recipe, seed)?);
                }
            }
        }
        self.folder.write_record(&self.record, &lock)?;
        drop(lock);
        self.run_allocated(&[])
    }

    /// Trains what is allocated, and then evaluates those models for the arms that have other questions. Returns whether
    /// every trial came to an end.
    fn run_allocated(&mut self, later: &[Vec<PendingTrial>]) -> Result<bool> {
        self.plan.memo.close_sessions();
        loop {
            let (jobs, warnings) = self.allocator.take_jobs();
            if jobs.is_empty() {
                return Ok(true);
            }
            for warning in warnings {
                let line = format!("warning: {warning}");
                self.log.note(&line);
                self.launcher.say(&line);
            }
            let has_ended = self.run_jobs(&jobs, later)?;
            let lock = self.store.lock()?;
            for (record, (arm, recipe)) in self.record.arms.iter_mut().zip(&self.plan.arms) {
                for link in &mut record.trials {
                    if self.allocator.is_misplaced(link, recipe)? {
                        *link = self.allocator.allocate(arm, recipe, link.seed)?;
                    } else if let Some(whole) = self.allocator.repair(link, &record.questions)? {
                        let outcome = self
                            .outcomes
                            .get(&link.trial)
                            .cloned()
                            .unwrap_or((Outcome::default(), Effort::NoStep));
                        self.outcomes.insert(whole.trial.clone(), outcome);
                        *link = whole;
                    }
                }
            }
            self.folder.write_record(&self.record, &lock)?;
            if !has_ended {
                return Ok(false);
            }
        }
    }

    /// Returns whether every job came to an end.
    fn run_jobs(&mut self, jobs: &[Job], later: &[Vec<PendingTrial>]) -> Result<bool> {
        let interrupted = |job: &Job| {
            job.folder
                .record()
                .ok()?
                .filter(|record| record.outcome.status == Status::Pending && !job.task.fresh)
        };
        let steps_before: Vec<_> = jobs
            .iter()
            .map(|job| interrupted(job).map_or(0, |record| record.outcome.work.steps))
            .collect();
        let mut ended = 0;
        let mut last_pruned = Instant::now();
        let Self { live, launcher, .. } = *self;
        live.borrow_mut()
            .follow(&self.record, || self.plan.short_names());
        live.borrow_mut().is_report_stale |= jobs.iter().any(|job| job.is_stored);
        let mut on_end = |index: usize, outcome: Outcome, cached| {
            let job = &jobs[index];
            live.borrow_mut().is_report_stale = true;
            ended += usize::from(outcome.status != Status::Pending);
            let line = format!(
                "[{ended}/{}] {}: {}",
                jobs.len(),
                job.label,
                describe(&outcome, cached)
            );
            self.log.note(&line);
            if !cached && outcome.status != Status::Pending {
                launcher.say(&line);
            }
            let steps_done = steps_before[index].max(outcome.work.shared_steps);
            let effort = if cached {
                Effort::None
            } else if job.steps() > 0 && outcome.work.steps > steps_done {
                Effort::Trained
            } else {
                Effort::NoStep
            };
            self.outcomes.insert(job.folder.name(), (outcome, effort));
            if last_pruned.elapsed() >= PRUNE_EVERY {
                self.prune()?;
                last_pruned = Instant::now();
            }
            Ok(())
        };
        launcher.launch(
            jobs,
            later,
            Callbacks {
                on_end: &mut on_end,
                on_idle: &mut || live.borrow_mut().refresh(),
            },
        )?;
        Ok(ended == jobs.len())
    }

    /// Writes down what the new arms need before any of it is made, so that `gc` leaves it alone.
    fn record_new_arms(&mut self) -> Result<()> {
        self.plan.inspect(self.registry)?;
        let known = std::mem::replace(&mut self.record.warnings, self.plan.warnings.clauses());
        for warning in self
            .record
            .warnings
            .iter()
            .filter(|warning| !known.contains(warning))
        {
            self.log.note(&format!("warning: {warning}"));
        }
        let lock = self.store.lock()?;
        let spec = self.plan.spec;
        let mut checked = HashSet::new();
        self.allocator.short_names = self
            .plan
            .arms
            .iter()
            .map(|(arm, _)| arm.name.clone())
            .zip(self.plan.short_names())
            .collect();
        for (arm, recipe) in &self.plan.arms[self.record.arms.len()..] {
            for set in recipe.sets.values() {
                if checked.insert(&set.evaluated) {
                    self.store.keep_questions(set)?;
                }
                if checked.insert(&set.fingerprint) {
                    Inventory::remember(set, &self.plan.cache);
                }
            }
            self.record.arms.push(ArmRecord {
                name: arm.name.clone(),
                variant: arm.variant.clone(),
                label: arm.label.clone(),
                point: arm.point.clone(),
                steps: recipe.steps(),
                questions_seen: recipe.questions(),
                settings: recipe.recorded_settings(),
                stages: recipe.stage_records(),
                select_on: recipe.settings.train.select_on.clone().unwrap_or_default(),
                questions: recipe.questions_files(),
                left_out: recipe.left_out.clone(),
                ignores_seed: !recipe.is_random(),
                keeps_weights: spec.keep_weights != KeepWeights::None
                    || recipe.abilities.is_weightless(),
                starts_from: recipe
                    .applied
                    .model
                    .pretrained
                    .as_deref()
                    .and_then(|folder| self.store.trial_with_model(folder)),
                trials: recipe
                    .seeds
                    .iter()
                    .map(|&seed| self.allocator.allocate(arm, recipe, seed))
                    .collect::<Result<_>>()?,
            });
        }
        self.folder.write_record(&self.record, &lock)
    }

    /// The run as it stands. A trial whose failure could not be stored still shows as failed.
    fn snapshot(&self) -> Run {
        let outcome = |arm: &ArmRecord, link: &TrialLink| {
            let outcome = self.outcomes.get(&link.trial).map(|(outcome, _)| outcome);
            let is_its_own = |outcome: &&Outcome| {
                !outcome.status.is_finished() || self.allocator.answers(link, &arm.questions)
            };
            Ok(outcome.filter(is_its_own).cloned().unwrap_or_default())
        };
        Run::with_outcomes(self.folder.clone(), self.record.clone(), outcome)
            .expect("nothing is read")
    }

    /// Gives up the weights of arms that another arm of their variant has beaten on dev.
    fn prune(&mut self) -> Result<()> {
        if self.plan.spec.keep_weights == KeepWeights::All {
            return Ok(());
        }
        let run = self.snapshot();
        let mut unwanted = HashSet::new();
        let ensemble = self.record.ensemble.as_ref();
        let members = ensemble.map_or(Ok(Vec::new()), |ensemble| {
            ensemble.member_names(self.registry, run.variants())
        })?;
        let best = run.variants().into_iter().filter_map(|variant| {
            run.best(
                run.arms
                    .iter()
                    .filter(|arm| arm.variant == variant && arm.has_ended()),
            )
        });
        let weightless = self
            .plan
            .arms
            .iter()
            .filter(|(_, recipe)| recipe.abilities.is_weightless());
        let wanted: HashSet<_> = best
            .chain(run.unchosen_arms())
            .map(|arm: &ArmResults| &arm.name)
            .chain(&members)
            .chain(weightless.map(|(arm, _)| &arm.name))
            .collect();
        for (record, arm) in self.record.arms.iter_mut().zip(run.recorded_arms()) {
            record.keeps_weights &= !arm.has_ended() || wanted.contains(&arm.name);
            for link in &record.trials {
                unwanted.extend(link.stages.iter().map(|hash| self.store.shared_stage(hash)));
                unwanted.extend(
                    (!record.keeps_weights).then(|| self.store.trial_named(link.model()).model()),
                );
            }
        }
        // An arm that shares a model may not have been evaluated yet.
        for (record, _) in self
            .record
            .arms
            .iter()
            .zip(run.recorded_arms())
            .filter(|(_, arm)| !arm.has_ended())
        {
            let waiting = record.trials.iter().filter(|link| {
                link.model.is_some() || !self.allocator.answers(link, &record.questions)
            });
            for link in waiting {
                unwanted.remove(&self.store.trial_named(link.model()).model());
            }
        }
        self.folder
            .write_record(&self.record, &self.store.lock()?)?;
        // Saving room is no reason to fail a run.
        if let Err(error) = self.store.remove_garbage(&unwanted) {
            tracing::warn!("warning: unwanted weights were not removed\n{error}");
        }
        Ok(())
    }

    fn conclude(mut self, is_complete: bool) -> Result<RunResult> {
        self.record.finished = is_complete.then(Utc::now);
        self.folder
            .write_record(&self.record, &self.store.lock()?)?;
        self.live
            .borrow_mut()
            .follow(&self.record, || self.plan.short_names());
        self.live.borrow_mut().finish();
        self.prune()?;
        let run = self.snapshot();
        let mut seen = HashSet::new();
        let mut trials = Vec::new();
        for (arm, trial) in run
            .recorded_arms()
            .flat_map(|arm| arm.all_trials().map(move |trial| (arm, trial)))
        {
            let folder = trial.folder().expect("a run's arms are trials");
            let is_repeat = !seen.insert(folder.name()) && trial.outcome.status.is_finished();
            let effort = self
                .outcomes
                .get(&folder.name())
                .map_or(Effort::NoStep, |(_, effort)| *effort);
            trials.push(TrialResult::new(
                &arm.name,
                trial,
                folder,
                if is_repeat { Effort::None } else { effort },
            ));
        }
        RunResult::conclude(self.registry, run, trials, is_complete)
    }
}

fn describe(outcome: &Outcome, cached: bool) -> String {
    match (&outcome.error, &outcome.diverged) {
        (Some(error), _) => format!("failed\n{error}"),
        (_, Some(cause)) => format!("diverged: {cause}"),
        _ => {
            let when = if cached { " before" } else { "" };
            format!(
                "{}{when}, dev {}",
                outcome.status,
                outcome.dev.with_set_names()
            )
        }
    }
}
