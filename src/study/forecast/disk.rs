//! What a run would add to the runs folder.

use std::collections::HashMap;

use super::agenda::{Entry, Origin};
use super::cost::Cost;
use super::sum_of_largest;
use crate::data::Split;
use crate::experiment::runner::PRUNE_EVERY;
use crate::spec::KeepWeights;
use crate::store::Store;
use crate::study::Plan;
use crate::{Registry, Result};

/// A report's style, script and figures, and a run's records, with one arm.
const RUN_BYTES: u64 = 100_000;
/// What each further arm adds to those.
const ARM_BYTES: u64 = 10_000;
/// What a report holds of a question, besides its text.
const REPORTED_QUESTION_BYTES: usize = 250;
/// No report holds more.
const MOST_REPORTED_QUESTIONS: usize = 5000;

pub(super) struct Disk<'a> {
    pub plan: &'a Plan<'a>,
    pub trials: &'a [(&'a Entry, &'a Cost)],
    pub at_once: usize,
    /// The whole run's.
    pub seconds: f64,
}

impl Disk<'_> {
    /// The bytes that stay, and the most that there are on the way. `scratch` is where the trials were timed.
    pub fn bytes(&self, registry: &Registry, store: &Store, scratch: &Store) -> Result<(u64, u64)> {
        let costs = || self.trials.iter().map(|(_, cost)| cost);
        for (_, recipe) in &self.plan.arms {
            let mut new = recipe.sets.values().filter(|set| !scratch.has_questions(set));
            new.try_for_each(|set| scratch.keep_questions(set))?;
        }
        let results: u64 = costs().map(|cost| cost.result_bytes).sum();
        let ensemble = self.plan.spec.ensemble.as_ref().and(costs().map(|cost| cost.prediction_bytes).max());
        let ensemble = ensemble.unwrap_or(0) * self.plan.spec.seeds.len() as u64;
        let kept_weights = self.kept_weights(registry)?;
        let lasting = scratch.shared_bytes_beyond(store) + self.run_bytes() + results + ensemble + kept_weights;

        let all_weights: u64 = costs().map(|cost| cost.weight_bytes).sum();
        // Weights that have lost stay until their arm has ended and the run next prunes.
        let between_prunings = self.trials.len() as f64 * PRUNE_EVERY.as_secs_f64() / self.seconds.max(1.0);
        let unpruned = self.plan.spec.seeds.len() + between_prunings as usize;
        let unpruned = sum_of_largest(costs().map(|cost| cost.weight_bytes), unpruned).min(all_weights - kept_weights);
        let stages: u64 = costs().map(|cost| cost.stage_bytes).sum();
        let working = sum_of_largest(costs().map(|cost| cost.working_bytes), self.at_once);
        Ok((lasting, lasting + unpruned + stages + working))
    }

    fn kept_weights(&self, registry: &Registry) -> Result<u64> {
        let spec = self.plan.spec;
        let members = spec.ensemble.as_ref().map(|ensemble| {
            ensemble.member_names(registry, spec.variants.iter().map(|variant| variant.name.clone()).collect())
        });
        let members = members.transpose()?.unwrap_or_default();
        let mut certain = 0;
        let mut by_arm = HashMap::<_, u64>::new();
        for (entry, cost) in self.trials {
            let is_member = members.contains(&self.plan.arms[entry.arm].0.name);
            match (spec.keep_weights, entry.origin) {
                (KeepWeights::All, _) | (KeepWeights::Best, Origin::Confirmation) => certain += cost.weight_bytes,
                (KeepWeights::Best, Origin::Planned) if is_member => certain += cost.weight_bytes,
                (KeepWeights::Best, Origin::Planned) => *by_arm.entry(entry.arm).or_default() += cost.weight_bytes,
                (KeepWeights::Best, Origin::Undrawn) | (KeepWeights::None, _) => {}
            }
        }
        // Each variant's largest arm may be its best.
        let mut by_variant = HashMap::<_, u64>::new();
        for (arm, bytes) in by_arm {
            let largest = by_variant.entry(&self.plan.arms[arm].0.variant).or_default();
            *largest = bytes.max(*largest);
        }
        Ok(certain + by_variant.values().sum::<u64>())
    }

    /// Most of a report is the questions that some arm gets wrong, and those may be all.
    fn run_bytes(&self) -> u64 {
        let Some((_, recipe)) = self.plan.arms.first() else { return RUN_BYTES };
        let split = if recipe.count(Split::Test) > 0 { Split::Test } else { Split::Dev };
        let passages = recipe.sets.values().flat_map(|set| set.passages(split));
        let mut bytes = 0;
        for passage in passages {
            let questions = passage.questions.iter().map(|question| {
                REPORTED_QUESTION_BYTES + question.text.len() + question.options.iter().map(String::len).sum::<usize>()
            });
            bytes += passage.text.len() + questions.sum::<usize>();
        }
        let share = (MOST_REPORTED_QUESTIONS as f64 / recipe.count(split).max(1) as f64).min(1.0);
        RUN_BYTES + ARM_BYTES * (self.plan.arms.len() as u64 - 1) + (share * bytes as f64) as u64
    }
}
