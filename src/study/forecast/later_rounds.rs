//! The trials that a study will add once it has results.

use std::sync::Arc;

use super::pending::PendingTrial;
use crate::study::plan::{Plan, first_round_sizes};
use crate::train::Recipe;
use crate::{Registry, Result};

/// The index of a known arm that stands in for a trial's own, and what it would train.
pub(super) type Placeholder<'a> = (usize, &'a Arc<Recipe>);

impl Plan<'_> {
    /// The most that can come: the searches' rounds, and last the confirmations.
    pub(super) fn placeholders(&self, registry: &Registry) -> Result<Vec<Vec<Placeholder<'_>>>> {
        let mut rounds = Vec::<Vec<_>>::new();
        let mut add = |round: usize, arms: usize, placeholder| {
            rounds.resize_with(rounds.len().max(round + 1), Vec::new);
            rounds[round].extend(vec![placeholder; arms * self.spec.seeds.len()]);
        };
        let mut winners = Vec::new();
        for variant in &self.spec.variants {
            let known = self.arms.iter().enumerate();
            let known = known.filter(|(_, (arm, _))| arm.variant == variant.name);
            let known = Vec::from_iter(known.map(|(index, (_, recipe))| (index, recipe)));
            // Which will win is not known, so the middle arm stands in.
            let Some(mut winner) = known.get(known.len() / 2).copied() else {
                continue;
            };
            if let Some(ladder) = self.ladders.get(&variant.name) {
                let reached = self.arms[known[known.len() - 1].0].0.divisor();
                let left = ladder.rungs.iter().zip(&ladder.stand_ins);
                for (round, (rung, next)) in
                    left.filter(|(rung, _)| rung.divisor <= reached).enumerate()
                {
                    add(round, rung.keep, (winner.0, next));
                }
                winner.1 = ladder.stand_ins.last().unwrap_or(winner.1);
            }
            winners.extend(winner.1.is_random().then_some(winner));
            let [_, size] = first_round_sizes(registry, variant)?;
            let Some(sweep) = variant.sweep.as_ref().filter(|_| size > 0) else {
                continue;
            };
            let undrawn = sweep.most_points.saturating_sub(known.len());
            for (nth, &placeholder) in known.iter().cycle().take(undrawn).enumerate() {
                add(nth / size, 1, placeholder);
            }
        }
        let seeds = self.spec.compare.confirm_seeds.len();
        let confirmed = if seeds > 0 {
            self.design(registry)?.max_confirmed_arms()
        } else {
            0
        };
        let winners = winners.into_iter().cycle().take(confirmed);
        rounds.push(winners.flat_map(|winner| vec![winner; seeds]).collect());
        Ok(rounds)
    }

    pub fn later_rounds(&self, registry: &Registry) -> Result<Vec<Vec<PendingTrial>>> {
        let trials = |round: Vec<Placeholder<'_>>| {
            Vec::from_iter(
                round
                    .into_iter()
                    .map(|(_, recipe)| PendingTrial::new(recipe)),
            )
        };
        Ok(self
            .placeholders(registry)?
            .into_iter()
            .map(trials)
            .collect())
    }
}
