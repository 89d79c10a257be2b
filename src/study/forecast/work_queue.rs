//! The trials that a run would train or evaluate. Nothing is allocated, and so nothing written.

use std::collections::{HashMap, HashSet};
use std::num::NonZeroUsize;

use super::later_rounds::Placeholder;
use super::pending::{PendingTrial, RoundBuilder};
use crate::spec::KeepWeights;
use crate::store::Store;
use crate::study::plan::{Plan, TrialFinder};
use crate::{Machine, Registry, Result};

pub(crate) struct WorkQueue<'a> {
    pub plan: &'a Plan<'a>,
    pub store: Store,
    pub rounds: Vec<Vec<QueuedTrial>>,
    /// The most trials at a time.
    pub jobs: usize,
    /// How many of those share a machine.
    pub jobs_per_node: usize,
}

pub(crate) struct QueuedTrial {
    /// Its index in the plan, or that of the arm that stands in for it.
    pub arm: usize,
    pub phase: Phase,
    pub trial: PendingTrial,
    pub writes_model: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Phase {
    Planned,
    Search,
    Confirmation,
}

impl<'a> WorkQueue<'a> {
    pub fn new(registry: &Registry, plan: &'a Plan<'a>, machine: &Machine) -> Result<Self> {
        let store = Store::new(&machine.runs);
        let finder = TrialFinder::new(registry, &store);
        let writes_model = plan.spec.keep_weights != KeepWeights::None;
        let mut builder = RoundBuilder::default();
        let mut first = Vec::<QueuedTrial>::new();
        // These take a model of the first round to other questions.
        let mut second = Vec::new();
        let mut seen = HashSet::new();
        // By the model's hash, its place in the first round.
        let mut trainers = HashMap::<_, usize>::new();
        let mut confirmed = 0;
        for (arm, (_, recipe)) in plan.arms.iter().enumerate() {
            let entry = |trial, writes_model| QueuedTrial {
                arm,
                phase: Phase::Planned,
                trial,
                writes_model,
            };
            for &seed in recipe
                .seeds
                .iter()
                .filter(|&&seed| seen.insert(recipe.hash(seed)))
            {
                if let Some(&trainer) = trainers.get(&recipe.model_hash(seed)) {
                    first[trainer].writes_model = true;
                    second.push(entry(
                        PendingTrial::evaluation(
                            recipe,
                            &first[trainer].trial.recipe.questions_files(),
                        ),
                        false,
                    ));
                    continue;
                }
                let placement = finder.place(recipe, seed)?;
                if !placement.is_finished {
                    let makes_model = placement.task.evaluation.is_none();
                    trainers.extend(makes_model.then(|| (recipe.model_hash(seed), first.len())));
                    let trial =
                        builder.add(&store, recipe, seed, &placement.folder, &placement.task);
                    first.push(entry(trial, makes_model && writes_model));
                }
            }
            confirmed += finder.count_confirmed(recipe, &plan.spec.compare.confirm_seeds)?;
        }

        let entries = |arms: &[Placeholder<'_>], phase| {
            let entry = |&(arm, recipe): &Placeholder<'_>| QueuedTrial {
                arm,
                phase,
                trial: PendingTrial::new(recipe),
                writes_model,
            };
            arms.iter().map(entry).collect()
        };
        let mut searches = plan.placeholders(registry)?;
        let confirmations = searches.pop().unwrap_or_default();
        let mut rounds = vec![first, second];
        rounds.extend(searches.iter().map(|arms| entries(arms, Phase::Search)));
        rounds.push(entries(
            confirmations.get(confirmed..).unwrap_or_default(),
            Phase::Confirmation,
        ));

        let is_remote = plan.compute.is_remote;
        let slots = if is_remote {
            machine
                .slurm
                .concurrency
                .map_or(usize::MAX, NonZeroUsize::get)
        } else {
            plan.jobs(machine)
        };
        let jobs = slots.min(rounds.iter().map(Vec::len).fold(0, usize::max));
        Ok(Self {
            plan,
            store,
            rounds,
            jobs,
            jobs_per_node: if is_remote { jobs.min(1) } else { jobs },
        })
    }
}
