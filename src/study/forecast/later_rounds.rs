//! The trials that a study will add once it has results.

use super::pending::PendingTrial;
use crate::study::plan::{Plan, first_round_sizes};
use crate::{Registry, Result};

impl Plan<'_> {
    /// The most that can come: the searches' rounds, and last the confirmations. Each trial is the index of a known arm
    /// that stands in for its own.
    pub(super) fn placeholders(&self, registry: &Registry) -> Result<Vec<Vec<usize>>> {
        let mut rounds = Vec::<Vec<_>>::new();
        let mut winners = Vec::new();
        for variant in &self.spec.variants {
            let known = Vec::from_iter(
                (0..self.arms.len()).filter(|&arm| self.arms[arm].0.variant == variant.name),
            );
            // Which will win is not known, so the middle arm stands in.
            winners.extend(
                known
                    .get(known.len() / 2)
                    .copied()
                    .filter(|&arm| self.arms[arm].1.is_random()),
            );
            let [_, size] = first_round_sizes(registry, variant)?;
            let Some(sweep) = variant.sweep.as_ref().filter(|_| size > 0) else {
                continue;
            };
            let placeholders = known
                .iter()
                .cycle()
                .take(sweep.most_points.saturating_sub(known.len()));
            for (nth, &arm) in placeholders.enumerate() {
                rounds.resize_with(rounds.len().max(nth / size + 1), Vec::new);
                rounds[nth / size].extend(vec![arm; self.spec.seeds.len()]);
            }
        }
        let seeds = self.spec.compare.confirm_seeds.len();
        let confirmed = if seeds > 0 {
            self.design(registry)?.max_confirmed_arms()
        } else {
            0
        };
        rounds.push(
            winners
                .into_iter()
                .cycle()
                .take(confirmed)
                .flat_map(|arm| vec![arm; seeds])
                .collect(),
        );
        Ok(rounds)
    }

    pub fn later_rounds(&self, registry: &Registry) -> Result<Vec<Vec<PendingTrial>>> {
        let trials = |round: Vec<usize>| {
            round
                .into_iter()
                .map(|arm| PendingTrial::new(&self.arms[arm].1))
                .collect()
        };
        Ok(self
            .placeholders(registry)?
            .into_iter()
            .map(trials)
            .collect())
    }
}
