//! The trials that a run would train or evaluate, round by round. Nothing is booked, and so nothing written.

use std::collections::{HashMap, HashSet};

use crate::experiment::outlook::Outlook;
use crate::spec::KeepWeights;
use crate::store::Store;
use crate::study::{Backlog, Finder, Plan, TrialWork};
use crate::{Registry, Result};

pub(super) struct Entry {
    /// Its index in the plan, or that of the arm that stands in for it.
    pub arm: usize,
    pub origin: Origin,
    pub work: TrialWork,
    pub writes_model: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    Planned,
    Undrawn,
    Confirmation,
}

pub(super) fn rounds(registry: &Registry, plan: &Plan<'_>, store: &Store) -> Result<Vec<Vec<Entry>>> {
    let finder = Finder::new(registry, store);
    let keeps_weights = plan.spec.keep_weights != KeepWeights::None;
    let mut rounds = Vec::from(first_rounds(plan, &finder, store, keeps_weights)?);

    let Outlook { search_rounds, confirmed_arms } = plan.outlook(registry)?;
    let entry = |arm: usize, origin| Entry {
        arm,
        origin,
        work: TrialWork::whole(&plan.arms[arm].1),
        writes_model: keeps_weights,
    };
    for round in search_rounds {
        rounds.push(round.into_iter().map(|arm| entry(arm, Origin::Undrawn)).collect());
    }
    let confirm_seeds = &plan.spec.compare.confirm_seeds;
    let mut confirmed = 0;
    for (_, recipe) in plan.arms.iter().filter(|(_, recipe)| recipe.is_random()) {
        for &seed in confirm_seeds {
            confirmed += usize::from(finder.place(recipe, seed)?.is_finished);
        }
    }
    let confirmations = confirmed_arms.into_iter().flat_map(|arm| vec![arm; confirm_seeds.len()]).skip(confirmed);
    rounds.push(confirmations.map(|arm| entry(arm, Origin::Confirmation)).collect());
    Ok(rounds)
}

/// The plan's own trials, and then those that take a model of the first to other questions.
fn first_rounds(plan: &Plan<'_>, finder: &Finder<'_>, store: &Store, keeps_weights: bool) -> Result<[Vec<Entry>; 2]> {
    let mut backlog = Backlog::new(store);
    let mut first = Vec::<Entry>::new();
    let mut second = Vec::new();
    let mut seen = HashSet::new();
    // By the model's hash, its place in the first round.
    let mut trainers = HashMap::<_, usize>::new();
    for (arm, (_, recipe)) in plan.arms.iter().enumerate() {
        for &seed in recipe.seeds.iter().filter(|&&seed| seen.insert(recipe.hash(seed))) {
            if let Some(&trainer) = trainers.get(&recipe.model_hash(seed)) {
                first[trainer].writes_model = true;
                let work = TrialWork::evaluation(recipe, &first[trainer].work.recipe.questions_files());
                second.push(Entry { arm, origin: Origin::Planned, work, writes_model: false });
                continue;
            }
            let placement = finder.place(recipe, seed)?;
            if placement.is_finished {
                continue;
            }
            let makes_model = placement.task.evaluation.is_none();
            trainers.extend(makes_model.then(|| (recipe.model_hash(seed), first.len())));
            let work = backlog.add(recipe, seed, &placement.folder, &placement.task);
            first.push(Entry { arm, origin: Origin::Planned, work, writes_model: makes_model && keeps_weights });
        }
    }
    Ok([first, second])
}
