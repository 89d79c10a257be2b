//! The trials that a study will add once it has results: a search's later rounds, and the confirmations.

use indexmap::IndexMap;

use crate::search::Finished;
use crate::study::{Plan, TrialWork};
use crate::{Registry, Result};

/// Each trial is the index of a known arm that stands in for its own.
pub(super) struct Outlook {
    pub search_rounds: Vec<Vec<usize>>,
    /// Each takes every confirmation seed.
    pub confirmed_arms: Vec<usize>,
}

impl Plan<'_> {
    /// The most that can come.
    pub(super) fn outlook(&self, registry: &Registry) -> Result<Outlook> {
        let mut by_variant = IndexMap::<_, Vec<_>>::new();
        for (index, (arm, _)) in self.arms.iter().enumerate() {
            by_variant.entry(arm.variant.as_str()).or_default().push(index);
        }
        let undrawn = self.undrawn_arms(registry)?;
        let mut search_rounds = Vec::<Vec<_>>::new();
        for variant in &self.spec.variants {
            let name = variant.name.as_str();
            let Some((undrawn, known)) = undrawn.get(name).zip(by_variant.get(name)) else { continue };
            let first = variant.propose(registry, &[])?.into_iter().map(|point| Finished { point, dev: None });
            let first: Vec<_> = first.collect();
            let size = variant.propose(registry, &first)?.len();
            let stand_ins = known.iter().cycle().take((first.len() + undrawn).saturating_sub(known.len()));
            for (nth, &arm) in stand_ins.enumerate() {
                search_rounds.resize_with(search_rounds.len().max(nth / size + 1), Vec::new);
                search_rounds[nth / size].extend(self.spec.seeds.iter().map(|_| arm));
            }
        }

        let confirms = !self.spec.compare.confirm_seeds.is_empty();
        let count = if confirms { self.design(registry)?.most_confirmed_arms() } else { 0 };
        // Which will win is not known, so each variant's middle arm stands in.
        let middles = by_variant.values().map(|arms| arms[arms.len() / 2]);
        let middles = middles.filter(|&arm| self.arms[arm].1.is_random());
        Ok(Outlook { search_rounds, confirmed_arms: middles.cycle().take(count).collect() })
    }

    /// Round by round.
    pub(super) fn later_work(&self, registry: &Registry) -> Result<Vec<Vec<TrialWork>>> {
        let Outlook { mut search_rounds, confirmed_arms } = self.outlook(registry)?;
        let seeds = self.spec.compare.confirm_seeds.len();
        search_rounds.push(confirmed_arms.into_iter().flat_map(|arm| vec![arm; seeds]).collect());
        let work = |round: Vec<usize>| round.into_iter().map(|arm| TrialWork::whole(&self.arms[arm].1)).collect();
        Ok(search_rounds.into_iter().map(work).collect())
    }
}
