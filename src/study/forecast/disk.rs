//! What a run would add to the runs folder.

use std::collections::HashMap;
use std::time::Duration;

use super::cost::{Cost, sum_of_largest};
use super::work_queue::{Phase, WorkQueue};
use crate::data::Split;
use crate::spec::KeepWeights;
use crate::store::Store;
use crate::{Registry, Result};

/// How long unwanted weights may stay. Pruning reads every run of the store, so it is not done after each trial.
pub(crate) const PRUNE_EVERY: Duration = Duration::from_secs(60);
/// A report's style, script and figures, and a run's records.
const RUN_BYTES: u64 = 90_000;
/// What each arm adds to those.
const ARM_BYTES: u64 = 10_000;
/// What a report holds of a question, besides its text.
const REPORTED_QUESTION_BYTES: usize = 250;
/// No report holds more.
const MAX_REPORTED_QUESTIONS: usize = 5000;

impl WorkQueue<'_> {
    /// The bytes that stay, and the most that there are in a run of `seconds`. `scratch` is where the trials were timed.
    pub(super) fn disk_bytes(
        &self,
        registry: &Registry,
        costs: &[Cost<'_>],
        seconds: f64,
        scratch: &Store,
    ) -> Result<(u64, u64)> {
        let spec = self.plan.spec;
        for set in self
            .plan
            .arms
            .iter()
            .flat_map(|(_, recipe)| recipe.sets.values())
        {
            if !scratch.has_questions(set) {
                scratch.keep_questions(set)?;
            }
        }
        let total = |figure| sum_of_largest(costs, usize::MAX, figure);
        let ensemble = spec.ensemble.as_ref().map_or(0, |_| {
            sum_of_largest(costs, 1, |cost| cost.prediction_bytes)
        });
        let results = total(|cost| cost.record_bytes + cost.prediction_bytes)
            + ensemble * spec.seeds.len() as u64;
        let kept_weights = self.kept_weights(registry, costs)?;
        let run = RUN_BYTES + ARM_BYTES * self.plan.arms.len() as u64 + self.reported_bytes();
        let lasting = scratch.shared_bytes_beyond(&self.store) + run + results + kept_weights;

        // Weights that have lost stay until their arm has ended and the run next prunes.
        let unpruned = spec.seeds.len()
            + (costs.len() as f64 * PRUNE_EVERY.as_secs_f64() / seconds.max(1.0)) as usize;
        let unpruned = sum_of_largest(costs, unpruned, |cost| cost.weight_bytes);
        let unpruned = unpruned.min(total(|cost| cost.weight_bytes) - kept_weights);
        let stages =
            total(|cost| cost.entry.trial.shared_stages as u64 * cost.timing.weights.bytes);
        Ok((
            lasting,
            lasting
                + unpruned
                + stages
                + sum_of_largest(costs, self.jobs, |cost| cost.working_bytes),
        ))
    }

    fn kept_weights(&self, registry: &Registry, costs: &[Cost<'_>]) -> Result<u64> {
        let spec = self.plan.spec;
        let variants = spec
            .variants
            .iter()
            .map(|variant| variant.name.clone())
            .collect();
        let members = spec.ensemble.as_ref().map_or(Ok(Vec::new()), |ensemble| {
            ensemble.member_names(registry, variants)
        })?;
        let mut certain = 0;
        let mut by_variant = HashMap::<_, HashMap<_, u64>>::new();
        for Cost {
            entry,
            weight_bytes,
            ..
        } in costs
        {
            let (arm, _) = &self.plan.arms[entry.arm];
            match (spec.keep_weights, entry.phase) {
                (KeepWeights::Best, Phase::Search) | (KeepWeights::None, _) => {}
                (KeepWeights::Best, Phase::Planned) if !members.contains(&arm.name) => {
                    *by_variant
                        .entry(&arm.variant)
                        .or_default()
                        .entry(entry.arm)
                        .or_default() += weight_bytes;
                }
                _ => certain += weight_bytes,
            }
        }
        // Each variant's largest arm may be its best.
        Ok(certain
            + by_variant
                .values()
                .filter_map(|arms| arms.values().max())
                .sum::<u64>())
    }

    /// Most of a report is the questions that some arm gets wrong, and those may be all.
    fn reported_bytes(&self) -> u64 {
        let Some((_, recipe)) = self.plan.arms.first() else {
            return 0;
        };
        let split = if recipe.count(Split::Test) > 0 {
            Split::Test
        } else {
            Split::Dev
        };
        let mut bytes = 0;
        for passage in recipe.sets.values().flat_map(|set| set.passages(split)) {
            bytes += passage.text.len();
            for question in &passage.questions {
                bytes +=
                    REPORTED_QUESTION_BYTES + question.text.len() + question.options.concat().len();
            }
        }
        (bytes * MAX_REPORTED_QUESTIONS / recipe.count(split).max(MAX_REPORTED_QUESTIONS)) as u64
    }
}
