//! The time, memory and disk that a run of a plan would take, from a few steps of each kind of trial.

mod agenda;
mod cost;
mod disk;

use std::num::NonZeroUsize;

use agenda::{Entry, Origin};
use cost::{Cost, training_seconds};
use disk::Disk;
use indexmap::IndexMap;
use serde::Serialize;

use crate::nn::peak_host_memory;
use crate::stop::Stop;
use crate::store::Store;
use crate::study::{Plan, Prober, Span, makespan};
use crate::{Device, Error, Machine, Registry, Result};

/// `estimate` in `check --json`.
#[derive(Serialize)]
pub(crate) struct Estimate {
    pub seconds: f64,
    /// Those that are left to train or evaluate. Arms that share a trial count it once.
    pub trials: usize,
    pub kinds_timed: usize,
    /// The most trials at a time.
    pub jobs: usize,
    /// Of this machine: the largest trials at once, and the run itself. On a cluster, the largest trial.
    pub memory_bytes: u64,
    /// Of one card.
    pub gpu_memory_bytes: Option<u64>,
    /// What the runs folder has gained in the end.
    pub disk_bytes: u64,
    pub peak_disk_bytes: u64,
    /// Those of the plan's arms that have work left.
    pub arms: Vec<ArmEstimate>,
    /// What the figures do not cover, as far as it concerns this study.
    pub caveats: Vec<&'static str>,
}

#[derive(Serialize)]
pub(crate) struct ArmEstimate {
    pub name: String,
    pub label: String,
    pub trials: usize,
    /// The steps left in all of those.
    pub steps: usize,
    /// The mean for a trial.
    pub trial_seconds: f64,
    pub trial_memory_bytes: u64,
}

impl Plan<'_> {
    /// Writes only into a temporary folder.
    pub fn estimate(&self, registry: &Registry, machine: &Machine, stop: &Stop) -> Result<Estimate> {
        self.memo.close_sessions();
        let store = &Store::at(&machine.runs);
        let rounds = agenda::rounds(registry, self, store)?;
        let entries: Vec<_> = rounds.iter().flatten().collect();
        let labels = self.short_names();
        let mut kinds = IndexMap::new();
        let mut kind_of = Vec::new();
        for entry in &entries {
            let kind = kinds.entry(entry.work.kind());
            kind_of.push(kind.index());
            kind.or_insert((labels[entry.arm].as_str(), &entry.work));
        }

        let is_remote = self.compute.is_remote;
        let slots = match is_remote {
            true => machine.slurm.concurrency.map_or(usize::MAX, NonZeroUsize::get),
            false => self.jobs(machine),
        };
        let jobs = slots.min(rounds.iter().map(Vec::len).max().unwrap_or(0));
        let at_once_here = if is_remote { jobs.min(1) } else { jobs };
        let temporary = tempfile::TempDir::with_prefix("tripos-").map_err(Error::writing(&std::env::temp_dir()))?;
        let scratch = &Store::at(temporary.path());
        let context = self.context(registry, stop);
        let prober = Prober { context, scratch, jobs: if is_remote { 1 } else { slots }, at_once: at_once_here };
        let measurements = prober.measure(&kinds.values().copied().collect::<Vec<_>>())?;
        let measured: Vec<_> = kind_of.iter().map(|&kind| &measurements[kind]).collect();
        let cost = |(entry, measurement): (&&Entry, &&_)| Cost::of(&entry.work, measurement, entry.writes_model);
        let costs: Vec<_> = entries.iter().zip(&measured).map(cost).collect();
        let trials: Vec<_> = entries.iter().copied().zip(&costs).collect();

        // Only the first round has trials that follow others, so a place in it is also one among all.
        let mut spans = trials.iter().map(|(entry, cost)| Span {
            seconds: cost.seconds,
            waits_for: entry.work.follows.map(|other| {
                let after = |step| training_seconds(&entries[other].work, measured[other], step);
                let shared = after(entries[other].work.steps_done) - after(entry.work.steps_done);
                (other, measured[other].start_seconds + shared)
            }),
        });
        let of_round = |round: &Vec<Entry>| makespan(&spans.by_ref().take(round.len()).collect::<Vec<_>>(), jobs);
        let seconds = rounds.iter().map(of_round).fold(0.0, |sum, round| sum + round);

        let disk = Disk { plan: self, trials: &trials, at_once: jobs, seconds };
        let (disk_bytes, peak_disk_bytes) = disk.bytes(registry, store, scratch)?;
        let own_memory = if is_remote { 0 } else { peak_host_memory() };
        let on_cards: Vec<_> = costs.iter().filter_map(|cost| cost.gpu_memory).collect();
        let on_a_card = at_once_here.div_ceil(self.compute.devices.len());
        Ok(Estimate {
            seconds,
            trials: trials.len(),
            kinds_timed: kinds.len(),
            jobs,
            memory_bytes: own_memory + sum_of_largest(costs.iter().map(|cost| cost.memory), at_once_here),
            gpu_memory_bytes: (!on_cards.is_empty()).then(|| sum_of_largest(on_cards.into_iter(), on_a_card)),
            disk_bytes,
            peak_disk_bytes,
            arms: self.arm_estimates(&trials, &labels),
            caveats: self.caveats(&entries),
        })
    }

    fn arm_estimates(&self, trials: &[(&Entry, &Cost)], labels: &[String]) -> Vec<ArmEstimate> {
        let mut planned: Vec<_> = trials.iter().filter(|(entry, _)| entry.origin == Origin::Planned).collect();
        planned.sort_by_key(|(entry, _)| entry.arm);
        let of_arm = |trials: &[&(&Entry, &Cost)]| ArmEstimate {
            name: self.arms[trials[0].0.arm].0.name.clone(),
            label: labels[trials[0].0.arm].clone(),
            trials: trials.len(),
            steps: trials.iter().map(|(entry, _)| entry.work.recipe.steps() - entry.work.steps_done).sum(),
            trial_seconds: trials.iter().map(|(_, cost)| cost.seconds).sum::<f64>() / trials.len() as f64,
            trial_memory_bytes: sum_of_largest(trials.iter().map(|(_, cost)| cost.memory), 1),
        };
        planned.chunk_by(|a, b| a.0.arm == b.0.arm).map(of_arm).collect()
    }

    fn caveats(&self, entries: &[&Entry]) -> Vec<&'static str> {
        let any = |holds: fn(&Entry) -> bool| entries.iter().any(|entry| holds(entry));
        let may_use_a_card = self.compute.wanted_device != Some(Device::Cpu);
        let caveats = [
            (
                any(|entry| entry.work.trains() && entry.work.recipe.settings.train.patience.is_some()),
                "`train.patience` may end trials sooner",
            ),
            (
                any(|entry| entry.origin != Origin::Planned),
                "trials that depend on results are taken to be like the known ones, and none of a search's to be stored",
            ),
            (
                may_use_a_card
                    && any(|entry| {
                        !entry.work.recipe.is_native() && entry.work.recipe.abilities.replayed_seeds.is_none()
                    }),
                "what a learner other than `native` holds on a GPU is not counted",
            ),
            (
                self.compute.is_remote && !entries.is_empty(),
                "the trials were timed on this machine, and the wait in Slurm's queue is not counted",
            ),
        ];
        caveats.into_iter().filter_map(|(applies, caveat)| applies.then_some(caveat)).collect()
    }
}

fn sum_of_largest(values: impl Iterator<Item = u64>, count: usize) -> u64 {
    let mut values: Vec<_> = values.collect();
    values.sort_unstable();
    values.into_iter().rev().take(count).sum()
}
