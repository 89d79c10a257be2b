//! The time, memory and disk that a run of a plan would take, from a few steps of each kind of trial.

use std::collections::HashMap;

use serde::Serialize;

use super::cost::{Cost, sum_of_largest};
use super::units::Timeline;
use super::work_queue::{Phase, WorkQueue};
use crate::nn::peak_host_memory;
use crate::store::Store;
use crate::train::Timing;
use crate::{Device, Registry, Result};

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

impl WorkQueue<'_> {
    /// `timings` has one for each kind of trial, which was timed in `scratch`.
    pub fn estimate(
        &self,
        registry: &Registry,
        timings: &HashMap<String, Timing>,
        scratch: &Store,
    ) -> Result<Estimate> {
        let mut costs = Vec::<Cost<'_>>::new();
        let mut starts = Vec::new();
        let mut seconds = 0.0;
        for round in &self.rounds {
            let mut timeline = Timeline::new(self.jobs);
            for entry in round {
                let cost = Cost::new(entry, &timings[&entry.trial.kind()]);
                // Only the first round has trials that follow others, so a place in it is also one among all.
                let ready = |other: usize| {
                    starts[other] + costs[other].seconds_until(entry.trial.steps_done)
                };
                starts.push(timeline.add(cost.seconds, entry.trial.follows.map_or(0.0, ready)));
                costs.push(cost);
            }
            seconds += timeline.end;
        }
        let (disk_bytes, peak_disk_bytes) = self.disk_bytes(registry, &costs, seconds, scratch)?;
        let compute = &self.plan.compute;
        let own_memory = if compute.is_remote {
            0
        } else {
            peak_host_memory()
        };
        let jobs_per_card = self.jobs_per_node.div_ceil(compute.devices.len());
        let gpu_memory = sum_of_largest(&costs, jobs_per_card, |cost| cost.timing.gpu_memory);
        Ok(Estimate {
            seconds,
            trials: costs.len(),
            kinds_timed: timings.len(),
            jobs: self.jobs,
            memory_bytes: own_memory
                + sum_of_largest(&costs, self.jobs_per_node, |cost| cost.memory),
            gpu_memory_bytes: (gpu_memory > 0).then_some(gpu_memory),
            disk_bytes,
            peak_disk_bytes,
            caveats: self.caveats(&costs),
            arms: self.arm_estimates(costs),
        })
    }

    fn arm_estimates(&self, mut costs: Vec<Cost<'_>>) -> Vec<ArmEstimate> {
        costs.retain(|cost| cost.entry.phase == Phase::Planned);
        costs.sort_by_key(|cost| cost.entry.arm);
        let labels = self.plan.short_names();
        let estimate = |costs: &[Cost<'_>]| ArmEstimate {
            name: self.plan.arms[costs[0].entry.arm].0.name.clone(),
            label: labels[costs[0].entry.arm].clone(),
            trials: costs.len(),
            steps: costs
                .iter()
                .map(|cost| cost.entry.trial.recipe.steps() - cost.entry.trial.steps_done)
                .sum(),
            trial_seconds: costs.iter().map(|cost| cost.seconds).sum::<f64>() / costs.len() as f64,
            trial_memory_bytes: sum_of_largest(costs, 1, |cost| cost.memory),
        };
        costs
            .chunk_by(|a, b| a.entry.arm == b.entry.arm)
            .map(estimate)
            .collect()
    }

    fn caveats(&self, costs: &[Cost<'_>]) -> Vec<&'static str> {
        let compute = &self.plan.compute;
        let may_stop_early = |cost: &Cost<'_>| {
            cost.entry.trial.trains() && cost.entry.trial.recipe.settings.train.patience.is_some()
        };
        let caveats = [
            costs.iter().any(may_stop_early).then_some("`train.patience` may end trials sooner"),
            costs.iter().any(|cost| cost.entry.phase != Phase::Planned).then_some(
                "trials that depend on results are taken to be like the known ones, and none of a search's to be stored",
            ),
            (compute.wanted_device != Some(Device::Cpu) && costs.iter().any(|cost| cost.timing.child_memory > 0))
                .then_some("what a learner's own program holds on a GPU is not counted"),
            (compute.is_remote && !costs.is_empty())
                .then_some("the trials were timed on this machine, and the wait in Slurm's queue is not counted"),
        ];
        caveats.into_iter().flatten().collect()
    }
}
