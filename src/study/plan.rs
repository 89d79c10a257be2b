//! A spec, checked against its data, its checkpoints and the machine. Nothing is trained.

use std::collections::{HashMap, HashSet};
use std::num::NonZeroUsize;
use std::sync::Arc;

use indexmap::IndexMap;

use super::inputs::InputCache;
use super::workload::Workload;
use super::{inspection, lineage};
use crate::data::Cache;
use crate::data::leakage::Leak;
use crate::data::{Sets, Split};
use crate::error::Problems;
use crate::nn::{Checkpoint, Compute};
use crate::spec::{Arm, Budget};
use crate::stop::Stop;
use crate::store::Inputs;
use crate::train::{Context, Recipe, schedule};
use crate::warnings::{Cause, Warnings};
use crate::{Machine, Problem, Registry, Result, Spec, fingerprint};

pub(crate) struct Plan<'a> {
    pub spec: &'a Spec,
    pub compute: Compute,
    pub cache: Cache,
    /// Those of the first round, and then those that searches have added.
    pub arms: Vec<(Arm, Arc<Recipe>)>,
    pub warnings: Warnings,
    /// Hashes of what has been inspected, so that arms which read alike are inspected once.
    inspected: HashSet<String>,
    inputs: InputCache,
}

struct Planner<'a> {
    registry: &'a Registry,
    spec: &'a Spec,
    /// None if the machine's settings are wrong. The other checks still run.
    compute: Option<&'a Compute>,
    inputs: &'a mut InputCache,
    problems: Problems,
    warnings: &'a mut Warnings,
}

impl<'a> Plan<'a> {
    pub fn new(registry: &Registry, spec: &'a Spec, machine: &Machine, cache: Cache) -> Result<Self> {
        let mut problems = Problems::default();
        let mut inputs = InputCache::new(cache.clone());
        let mut warnings = Warnings::default();
        let compute = problems.keep(Compute::of_trials(machine));
        let mut planner = Planner {
            registry,
            spec,
            compute: compute.as_ref(),
            inputs: &mut inputs,
            problems,
            warnings: &mut warnings,
        };
        let arms = planner.recipes(spec.arms.clone());
        planner.check_axes();
        planner.check_conclusions(&arms);
        planner.problems.check()?;
        let compute = compute.expect("its problem was reported");
        Ok(Self { spec, compute, cache, arms, warnings, inspected: HashSet::new(), inputs })
    }

    pub fn context<'b>(&'b self, registry: &'b Registry, stop: &'b Stop) -> Context<'b> {
        Context { registry, compute: &self.compute, cache: &self.cache, stop }
    }

    /// Adds the arms of a later round.
    pub fn extend(&mut self, registry: &Registry, arms: Vec<Arm>) -> Result<()> {
        let (inputs, warnings, problems) = (&mut self.inputs, &mut self.warnings, Problems::default());
        let mut planner =
            Planner { registry, spec: self.spec, compute: Some(&self.compute), inputs, problems, warnings };
        self.arms.extend(planner.recipes(arms));
        planner.problems.check()
    }

    /// Warns of what takes a closer look at the questions. Returns what the arms train on and are also evaluated on.
    pub fn inspect(&mut self, registry: &Registry) -> Result<Vec<Leak>> {
        let leaks = self.find_leaks();
        for (_, recipe) in &self.arms {
            let reading = (&recipe.inputs.sets, &recipe.checkpoint.folder.to_string_lossy());
            if self.inspected.insert(fingerprint::of(&reading)) {
                lineage::inspect(registry, recipe, &mut self.inputs.leaks, &mut self.warnings);
            }
            if self.inspected.insert(fingerprint::of(&(reading, &recipe.settings.input))) {
                inspection::inspect(registry, recipe, &self.cache, &mut self.warnings)?;
            }
        }
        Ok(leaks)
    }

    fn find_leaks(&mut self) -> Vec<Leak> {
        let mut leaks = IndexMap::new();
        for (_, recipe) in self.arms.iter().filter(|(arm, _)| !arm.settings.train.drop_leaked) {
            for name in recipe.copies.keys() {
                for leak in self.inputs.leaks.from(name, &recipe.sets) {
                    leaks.entry(leak.to_string()).or_insert_with(|| leak.clone());
                }
            }
        }
        // Test first, since a long line is cut short.
        for split in [Split::Test, Split::Dev] {
            let cases = leaks.iter().filter(|(_, leak)| leak.split == split);
            cases.for_each(|(case, _)| self.warnings.add(Cause::LEAKAGE, case.clone()));
        }
        leaks.into_values().collect()
    }

    /// By variant, how many arms its search may still add.
    pub fn undrawn_arms(&self, registry: &Registry) -> Result<HashMap<&str, usize>> {
        let mut undrawn = HashMap::new();
        for variant in &self.spec.variants {
            let first = variant.propose(registry, &[])?.into_iter();
            let first: Vec<_> = first.map(|point| crate::search::Finished { point, dev: None }).collect();
            if let (Some(sweep), false) = (&variant.sweep, variant.propose(registry, &first)?.is_empty()) {
                undrawn.insert(variant.name.as_str(), sweep.most_points - first.len());
            }
        }
        Ok(undrawn)
    }

    /// The arm of that name, the first of that variant, or the first of all.
    pub fn arm(&self, name: Option<&str>) -> Result<(&Arm, &Recipe), Problem> {
        let found = self.arms.iter().find(|(arm, _)| name.is_none_or(|name| arm.name == name || arm.variant == name));
        found.map(|(arm, recipe)| (arm, &**recipe)).ok_or_else(|| {
            let name = name.unwrap_or_default();
            Problem::new(format!("the spec has no arm `{name}`"))
                .suggest(name, self.arms.iter().map(|(arm, _)| arm.name.as_str()))
        })
    }
}

impl Planner<'_> {
    fn recipes(&mut self, arms: Vec<Arm>) -> Vec<(Arm, Arc<Recipe>)> {
        arms.into_iter().filter_map(|arm| self.recipe(&arm).map(|recipe| (arm, Arc::new(recipe)))).collect()
    }

    /// Runs every check that it can before it gives up, so that the user sees all problems at once.
    fn recipe(&mut self, arm: &Arm) -> Option<Recipe> {
        let (registry, mut settings, sets) = (self.registry, arm.settings.clone(), self.sets(arm));
        let checkpoint = self.inputs.checkpoint(registry, arm, &mut self.problems);
        let max_length = checkpoint.as_ref().and_then(|(checkpoint, _)| self.check_model(arm, checkpoint));
        let precision = self.compute.map(|compute| compute.settle(settings.train.precision));
        let precision = precision.and_then(|settled| self.keep(arm, &["train", "precision"], settled));
        let file_hashes = self.inputs.file_hashes(&arm.uses.files, &mut self.problems);

        let sets = sets?;
        let mut workload = self.keep(arm, &[], Workload::of(registry, arm, &sets))?;
        let select_on = self.keep(arm, &[], workload.select_on(arm, &sets));
        if arm.settings.budget.is_some() {
            let questions = self.budget(arm)?;
            self.keep(arm, &["budget"], workload.scale_to(questions))?;
        }
        (settings.train.select_on, settings.train.precision) = (Some(select_on?), precision?);
        settings.input.max_length = NonZeroUsize::new(max_length?);
        let (checkpoint, checkpoint_hash) = checkpoint?;
        let inputs = Inputs {
            sets: sets.iter().map(|(name, set)| (name.clone(), set.fingerprint.clone())).collect(),
            checkpoint: checkpoint_hash,
            files: file_hashes?,
            versions: arm.uses.versions.clone(),
        };
        let (stages, files) = (schedule(&workload.stages, &settings.train), arm.uses.files.clone());
        Some(Recipe { settings, sets, checkpoint, copies: workload.copies, stages, files, inputs })
    }

    fn sets(&mut self, arm: &Arm) -> Option<Sets> {
        let read = |name: &String| Some((name.clone(), self.inputs.set(self.registry, arm, name, &mut self.problems)?));
        let sets: Option<Sets> = arm.settings.data.keys().map(read).collect::<Vec<_>>().into_iter().collect();
        self.warnings.extend(self.inputs.warnings.drain(..));
        sets.map(|sets| if arm.settings.train.drop_leaked { self.inputs.leaks.sealed(&sets) } else { sets })
    }

    /// The questions that the arm's budget comes to. It matches the other variant at the same point of the sweep.
    fn budget(&mut self, arm: &Arm) -> Option<usize> {
        let (variants, mut at) = (&self.spec.variants, arm.clone());
        for _ in variants {
            match at.settings.budget.clone() {
                Some(Budget::Questions(questions)) => return Some(questions.get()),
                // A budget in the base settings also reaches the variant that it names.
                Some(Budget::Match(name)) if name != at.variant => {
                    let found = variants.iter().find(|variant| variant.name == name).ok_or_else(|| {
                        let problem = Problem::new(format!("the budget matches `{name}`, which is no variant"));
                        problem.suggest(&name, variants.iter().map(|variant| variant.name.as_str()))
                    });
                    let other = self.keep(&at, &["budget"], found)?.arm(self.registry, &arm.point);
                    at = self.problems.keep(other)?;
                }
                _ => {
                    let sets = self.sets(&at)?;
                    return Some(self.keep(&at, &[], Workload::of(self.registry, &at, &sets))?.questions());
                }
            }
        }
        self.keep(
            arm,
            &["budget"],
            Err(Problem::new("budgets match each other in a circle").hint("remove one `budget`")),
        )
    }

    fn check_axes(&mut self) {
        let mut changes = IndexMap::<_, bool>::new();
        for probe in &self.spec.probes {
            let hashes: Vec<_> = probe.arms.iter().map(|arm| self.recipe(arm).map(|recipe| recipe.hash())).collect();
            let is_idle =
                hashes.len() > 1 && !hashes.contains(&None) && hashes.iter().collect::<HashSet<_>>().len() == 1;
            *changes.entry((&probe.axis, &probe.place)).or_default() |= !is_idle;
        }
        for ((axis, place), _) in changes.into_iter().filter(|(_, changes)| !changes) {
            let hint = "every stage, a budget or a `--set` flag may override this key; remove the axis, or sweep what overrides it";
            self.problems.push(Problem::new(format!("the axis `{axis}` changes no arm")).at(place).hint(hint));
        }
    }

    /// Choosing among a sweep's arms, and weighting an ensemble, both need dev questions.
    fn check_conclusions(&mut self, arms: &[(Arm, Arc<Recipe>)]) {
        let on = &self.spec.compare.on;
        let ensemble_on = self
            .spec
            .ensemble
            .as_ref()
            .map(|ensemble| if ensemble.scope.on.is_empty() { on } else { &ensemble.scope.on });
        let has_dev = |recipe: &Recipe, sets| {
            recipe.sets.iter().any(|(name, set)| crate::names::covers(sets, name) && !set.split(Split::Dev).is_empty())
        };
        for (arm, recipe) in arms {
            let fault = match ensemble_on {
                Some(sets) if !has_dev(recipe, sets) => "there are no dev questions to fit the ensemble on",
                _ if !arm.point.is_empty() && !has_dev(recipe, &[]) => {
                    "there are no dev questions to choose among the sweep's arms"
                }
                _ => continue,
            };
            self.problems.push(
                Problem::new(fault)
                    .at(arm.place(&["data"]))
                    .hint("add `split = { dev = 0.1 }` to a set, or name another in `on`"),
            );
        }
    }

    /// Returns the settled `max_length`.
    fn check_model(&mut self, arm: &Arm, checkpoint: &Checkpoint) -> Option<usize> {
        let (model, layers) = (&arm.settings.model, checkpoint.architecture.layers);
        if model.freeze_layers > layers {
            let problem = Problem::new(format!("cannot freeze {} layers: the model has {layers}", model.freeze_layers));
            self.problems
                .push(problem.at(arm.place(&["model", "freeze_layers"])).hint(format!("choose from 0 to {layers}")));
        }
        if model.dropout.is_some_and(|rate| rate.get() == 1.0) {
            let problem = Problem::new("a dropout of 1 drops everything").hint("choose a rate below 1, such as 0.1");
            self.problems.push(problem.at(arm.place(&["model", "dropout"])));
        }
        let encoder = model.encoder.display();
        if checkpoint.lacks_pooler() {
            self.warnings
                .note(format!("the encoder {encoder} has no pooler, so that layer starts at random, as the head does"));
        }
        if checkpoint.reader.is_some() && !checkpoint.has_head(&model.head) {
            let head = model.head.name();
            self.warnings
                .note(format!("the encoder {encoder} was trained with another head, so `{head}` starts at random"));
        }
        let encoding = checkpoint.encoding(self.registry, &arm.settings.input);
        Some(self.keep(arm, &["input", "max_length"], encoding)?.max_length)
    }

    fn keep<T>(&mut self, arm: &Arm, keys: &[&str], result: Result<T, Problem>) -> Option<T> {
        self.problems.keep_at(arm.place(keys), result.map_err(Into::into))
    }
}
