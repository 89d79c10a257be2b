//! A spec, checked against its data, its checkpoints and the machine. Nothing is trained.

mod changes;
mod design;
mod evaluation;
mod inputs;
mod inspection;
mod ladder;
mod leak_filter;
mod lineage;
mod placement;
mod planner;
mod prompt_sweep;
mod questions;
mod requests;
mod shot_pool;
mod stage_plan;
mod study_checks;
mod task;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use crate::base::error::Problems;
use crate::base::fingerprint;
use crate::base::stop::Stop;
use crate::base::warnings::{Cause, Warnings};
use crate::data::leakage::Leak;
use crate::data::{Cache, Split};
use crate::learner::{Context, Memo};
use crate::methods::search::{Finished, short_names};
use crate::nn::Compute;
use crate::spec::{Arm, Variant};
use crate::train::Recipe;
use crate::train::outcome::{LeftOut, describe_changes};
use crate::{Machine, Problem, Registry, Result, Spec};
pub(crate) use changes::Changes;
use inputs::InputCache;
pub(crate) use ladder::Ladder;
pub(crate) use leak_filter::LeakFilter;
pub(crate) use lineage::Lineage;
pub(crate) use placement::{Placement, TrialFinder};
use planner::Planner;
pub(crate) use requests::Requests;
pub(crate) use task::{Probe, Task};

pub(crate) struct Plan<'a> {
    pub spec: &'a Spec,
    pub compute: Compute,
    pub cache: Cache,
    pub memo: Arc<Memo>,
    /// Those of the first round, and then those that searches have added.
    pub arms: Vec<(Arm, Arc<Recipe>)>,
    /// By variant.
    pub ladders: IndexMap<String, Ladder>,
    pub warnings: Warnings,
    /// Hashes of what has been inspected, so that arms which read alike are inspected once.
    inspected: HashSet<String>,
    inputs: InputCache,
}

impl<'a> Plan<'a> {
    pub fn new(
        registry: &Registry,
        spec: &'a Spec,
        machine: &Machine,
        cache: Cache,
    ) -> Result<Self> {
        let mut plan = Self {
            spec,
            compute: Compute::for_trials(machine)?,
            inputs: InputCache::new(cache.clone()),
            cache,
            memo: Arc::default(),
            arms: Vec::new(),
            ladders: IndexMap::new(),
            warnings: Warnings::default(),
            inspected: HashSet::new(),
        };
        let stop = Stop::default();
        let mut planner = plan.planner(registry, &stop);
        let mut arms = planner.recipes(spec.arms.clone());
        planner.check_axes();
        planner.check_ignored_keys(&arms);
        planner.check_conclusions(&arms);
        planner.problems.check()?;
        let ladders = planner.ladders(&mut arms)?;
        planner.problems.check()?;
        Ok(Self {
            arms,
            ladders,
            ..plan
        })
    }

    fn planner<'b>(&'b mut self, registry: &'b Registry, stop: &'b Stop) -> Planner<'b> {
        Planner {
            context: Context {
                registry,
                compute: &self.compute,
                cache: &self.cache,
                memo: &self.memo,
                stop,
                reply_log: None,
            },
            spec: self.spec,
            inputs: &mut self.inputs,
            problems: Problems::default(),
            warnings: &mut self.warnings,
        }
    }

    pub fn context<'b>(&'b self, registry: &'b Registry, stop: &'b Stop) -> Context<'b> {
        Context {
            registry,
            compute: &self.compute,
            cache: &self.cache,
            memo: &self.memo,
            stop,
            reply_log: None,
        }
    }

    /// Adds the arms of a later round.
    pub fn extend(&mut self, registry: &Registry, arms: Vec<Arm>) -> Result<()> {
        let stop = Stop::default();
        let mut planner = self.planner(registry, &stop);
        let arms = planner.recipes(arms);
        planner.problems.check()?;
        self.arms.extend(arms);
        Ok(())
    }

    /// Refuses, or warns of, what takes a closer look at the questions and the models. Returns what the arms train on
    /// and are also evaluated on.
    pub fn inspect(&mut self, registry: &Registry) -> Result<Vec<Leak>> {
        let leaks = self.find_leaks();
        let mut problems = Problems::default();
        let checkpoints = self
            .arms
            .iter()
            .map(|(_, recipe)| &recipe.inputs.checkpoint);
        let has_several_models = HashSet::<_>::from_iter(checkpoints).len() > 1;
        for (arm, recipe) in &self.arms {
            let place = arm.place(&["model", "pretrained"]);
            if let Some(part) = recipe
                .abilities
                .random_part
                .filter(|_| recipe.stages.is_empty())
            {
                let problem = Problem::new(format!(
                    "the model has no trained {part}, so untrained it could only guess"
                ));
                let hint = "raise `train.epochs`, or name a trial, a multiple-choice model or a language model";
                problems.push(problem.at(&place).hint(hint));
            }
            let pretrained = recipe.applied.model.pretrained.as_deref();
            let drops_leaked = recipe.settings.train.drop_leaked;
            let model = pretrained.map(|path| path.to_string_lossy());
            let reading = (
                &recipe.inputs.sets,
                model,
                recipe.settings.learner.name(),
                drops_leaked,
            );
            if let Some(folder) =
                pretrained.filter(|_| self.inspected.insert(fingerprint::hash(&reading)))
            {
                let sources: Vec<_> = recipe
                    .settings
                    .data
                    .values()
                    .map(|set| set.source.clone())
                    .collect();
                let lineage = Lineage {
                    registry,
                    sets: &recipe.sets,
                    sources: &sources,
                    places: Default::default(),
                };
                for case in lineage.leaks(folder, &mut self.inputs.leak_filter, &mut self.warnings)
                {
                    if drops_leaked {
                        let problem = Problem::new(format!(
                            "the model was trained on what is evaluated here: {case}"
                        ));
                        let hint = "evaluate on other questions; `train.drop_leaked = false` goes on, with too high an accuracy";
                        problems.push(problem.at(&place).hint(hint));
                    } else {
                        self.warnings.add(Cause::INHERITED_LEAKAGE, case);
                    }
                }
            }
            if problems.is_empty()
                && self
                    .inspected
                    .insert(fingerprint::hash(&(reading, &recipe.settings.input)))
            {
                let name = pretrained.and_then(|path| path.file_name());
                let name = name
                    .filter(|_| has_several_models)
                    .map(|name| name.to_string_lossy());
                inspection::inspect(
                    registry,
                    recipe,
                    name.as_deref(),
                    &self.cache,
                    &mut self.warnings,
                )?;
            }
        }
        problems.check()?;
        self.inputs.leak_filter.save();
        Ok(leaks)
    }

    fn find_leaks(&mut self) -> Vec<Leak> {
        let mut found = IndexMap::new();
        let mut paired = HashSet::new();
        for (arm, recipe) in &self.arms {
            for leak in &recipe.leaks {
                found.entry(leak.to_string()).or_insert_with_key(|count| {
                    // A second count for the same sets would read as a contradiction, so it names its arm.
                    let is_first = paired.insert((&leak.train_set, &leak.set, leak.split));
                    (
                        if is_first {
                            count.clone()
                        } else {
                            format!("in {}, {count}", arm.name)
                        },
                        leak.clone(),
                    )
                });
            }
        }
        // Test first, since a long line is cut short.
        for split in [Split::Test, Split::Dev] {
            let cases = found.values().filter(|(_, leak)| leak.split == split);
            cases.for_each(|(case, _)| self.warnings.add(Cause::LEAKAGE, case.clone()));
        }
        found.into_values().map(|(_, leak)| leak).collect()
    }

    /// What any arm leaves out.
    pub fn left_out(&self) -> IndexSet<LeftOut> {
        self.arms
            .iter()
            .flat_map(|(_, recipe)| recipe.left_out.clone())
            .collect()
    }

    /// How the questions that the arms meet differ from those of their sources.
    pub fn changes_to_questions(&self) -> IndexSet<String> {
        let sets = self
            .arms
            .iter()
            .flat_map(|(_, recipe)| &recipe.settings.data);
        let shuffled = sets.filter(|(_, set)| set.sampling.shuffle_options == Some(true));
        describe_changes(&self.left_out(), shuffled.map(|(name, _)| name))
    }

    /// The arms, where those on a rung give way to as many full trainings as will come of them.
    pub fn full_arms(&self) -> Vec<&(Arm, Arc<Recipe>)> {
        let mut seen = HashSet::new();
        let variants = self.arms.chunk_by(|a, b| a.0.variant == b.0.variant);
        variants
            .flat_map(|arms| match self.ladders.get(&arms[0].0.variant) {
                Some(ladder) if seen.insert(&arms[0].0.variant) => {
                    &ladder.full_arms[..ladder.finalists()]
                }
                Some(_) => &[],
                None => arms,
            })
            .collect()
    }

    /// By variant, how many arms its search may still add.
    pub fn undrawn_arms(&self, registry: &Registry) -> Result<HashMap<&str, usize>> {
        let mut undrawn = HashMap::new();
        for variant in &self.spec.variants {
            let [first, second] = first_round_sizes(registry, variant)?;
            if let Some(sweep) = variant.sweep.as_ref().filter(|_| second > 0) {
                undrawn.insert(variant.name.as_str(), sweep.most_points - first);
            }
        }
        Ok(undrawn)
    }

    /// How many trials share this machine.
    pub fn jobs(&self, machine: &Machine) -> usize {
        let most_seeds = self
            .spec
            .seeds
            .len()
            .max(self.spec.compare.confirm_seeds.len());
        machine
            .jobs
            .map_or(1, usize::from)
            .min(self.arms.len() * most_seeds)
    }

    /// One for each arm.
    pub fn short_names(&self) -> Vec<String> {
        short_names(
            &self
                .arms
                .iter()
                .map(|(arm, _)| arm.naming())
                .collect::<Vec<_>>(),
        )
    }

    /// The arm of that name, the first of that variant, or the first of all.
    pub fn arm(&self, name: Option<&str>) -> Result<(&Arm, &Recipe), Problem> {
        let is_named = |arm: &Arm, short: &String, name: &str| {
            [&arm.name, &arm.variant, short]
                .iter()
                .any(|own| *own == name)
                || arm.naming().label == Some(name)
        };
        let mut arms = self.arms.iter().zip(self.short_names());
        let found =
            arms.find(|((arm, _), short)| name.is_none_or(|name| is_named(arm, short, name)));
        found
            .map(|((arm, recipe), _)| (arm, &**recipe))
            .ok_or_else(|| {
                let name = name.unwrap_or_default();
                Problem::new(format!("the spec has no arm `{name}`"))
                    .suggest(name, self.arms.iter().map(|(arm, _)| arm.name.as_str()))
            })
    }
}

/// How many points the variant's search proposes in its first round, and in its second.
pub(super) fn first_round_sizes(registry: &Registry, variant: &Variant) -> Result<[usize; 2]> {
    let first = Vec::from_iter(
        variant
            .propose(registry, &[])?
            .into_iter()
            .map(|point| Finished { point, dev: None }),
    );
    Ok([first.len(), variant.propose(registry, &first)?.len()])
}
