//! Turns arms into recipes, and gathers every problem on the way.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexMap;

use super::inputs::InputCache;
use super::workload::Workload;
use crate::data::{Sets, Split};
use crate::error::Problems;
use crate::learner::{Abilities, ArmData, Context, LearnerSettings, Setup};
use crate::outcome::Inputs;
use crate::spec::{Arm, Budget};
use crate::store::model_of_trial;
use crate::train::{CanonicalSettings, Identity, Recipe, schedule};
use crate::warnings::{Cause, Warnings};
use crate::{Error, NonNegative, Problem, Result, Spec, files, fingerprint};

const PRETRAINED: &str = "model.pretrained";

pub(super) struct Planner<'a> {
    pub context: Context<'a>,
    pub spec: &'a Spec,
    pub inputs: &'a mut InputCache,
    pub problems: Problems,
    pub warnings: &'a mut Warnings,
}

impl Planner<'_> {
    pub fn recipes(&mut self, arms: Vec<Arm>) -> Vec<(Arm, Arc<Recipe>)> {
        arms.into_iter().filter_map(|arm| self.recipe(&arm).map(|recipe| (arm, Arc::new(recipe)))).collect()
    }

    /// Runs every check that it can before it gives up, so that the user sees all problems at once.
    fn recipe(&mut self, arm: &Arm) -> Option<Recipe> {
        let registry = self.context.registry;
        let sets = self.sets(arm);
        let learning = self.learning(arm, sets.as_ref());
        let file_hashes = self.inputs.file_hashes(&arm.uses.files(), &mut self.problems);

        let mut sets = sets?;
        if let Some((Abilities { shots, .. }, _)) = learning.as_ref().filter(|_| arm.settings.trains()) {
            sets.values_mut().for_each(|set| *set = set.without(|example| shots.iter().any(|shot| shot.is(example))));
        }
        let mut workload = self.workload(arm, &sets, learning.as_ref().map(|(abilities, _)| abilities))?;
        let select_on = self.keep(arm, &[], workload.select_on(arm, &sets));
        if arm.settings.budget.is_some() && !workload.stages.is_empty() {
            let questions = self.budget(arm)?;
            self.keep(arm, &["budget"], workload.scale_to(questions))?;
        }
        let (abilities, applied) = learning?;
        let mut settings = arm.settings.clone();
        settings.set_of_learner(applied.clone());
        settings.train.select_on = Some(select_on?);
        // A trial's folder is recorded as it was written, and not as its model's.
        if applied.model.pretrained.is_some() && !abilities.settled.contains_key(PRETRAINED) {
            settings.model.pretrained.clone_from(&arm.settings.model.pretrained);
        }
        if workload.stages.is_empty() {
            settings.train.epochs = NonNegative::new(0.0);
            settings.augment.clear();
            settings.budget = None;
        }

        let is_applied = |key: &str| {
            key == "learner" || abilities.applies(key) || (settings.trains() && matches!(key, "curriculum" | "augment"))
        };
        let used = arm.uses.within(is_applied);
        let identity = Identity {
            settings: CanonicalSettings::of(registry, &Recipe::recorded(&settings, &abilities))
                .expect("settings read back what they write"),
            files: self.inputs.file_hashes(&used.files(), &mut self.problems)?,
            versions: used.versions(),
            learner_files: self.inputs.file_hashes(&abilities.files, &mut self.problems)?,
        };
        let checkpoint = match (&abilities.checkpoint, &applied.model.pretrained) {
            (Some(checkpoint), _) => Some(self.inputs.checkpoint_hash(registry, checkpoint).to_owned()),
            // A model on the hub that the learner fetches by itself.
            (None, name) => name.as_ref().filter(|_| abilities.files.is_empty()).map(|name| name.display().to_string()),
        };
        let used = arm.uses.within(|key| key == "data" || is_applied(key));
        let inputs = Inputs {
            sets: sets.iter().map(|(name, set)| (name.clone(), set.fingerprint.clone())).collect(),
            checkpoint: fingerprint::of(&(checkpoint, &identity.learner_files)),
            files: file_hashes.and(self.inputs.file_hashes(&used.files(), &mut self.problems))?,
            versions: used.versions(),
            learner: self.inputs.file_hashes(&arm.uses.within(|key| key == "learner").files(), &mut self.problems)?,
        };
        let stages = schedule(&workload.stages, &settings.train);
        if !stages.is_empty() && stages.iter().all(|stage| stage.steps == 1 && stage.learning_rate(0) == 0.0) {
            self.warnings.add(Cause::ONLY_WARMUP, arm.variant.clone());
        }
        Some(Recipe {
            stages,
            seeds: self.seeds(abilities.replayed_seeds),
            copies: workload.copies,
            files: used.files(),
            settings,
            applied,
            abilities,
            sets,
            inputs,
            identity,
        })
    }

    /// What the arm's learner can do, and the settings that it will be given.
    fn learning(&mut self, arm: &Arm, sets: Option<&Sets>) -> Option<(Abilities, LearnerSettings)> {
        let place = |problem: Problem| {
            let key = problem.key.clone().unwrap_or_else(|| "learner".into());
            problem.or_at(arm.place(&key.split('.').collect::<Vec<_>>()))
        };
        let (abilities, applied, in_vain) = self.problems.keep_with(check_learner(self.context, arm, sets), place)?;
        self.warnings.extend(abilities.warnings.iter());
        // Nobody expects a file of answers to read them.
        if !in_vain.is_empty() && abilities.replayed_seeds.is_none() {
            self.warnings.add(Cause::UNREAD_KEYS, format!("`{}` in {}", in_vain.join("`, `"), arm.variant));
        }
        Some((abilities, applied))
    }

    fn workload(&mut self, arm: &Arm, sets: &Sets, abilities: Option<&Abilities>) -> Option<Workload> {
        // A learner that could not be checked may be one that needs no training questions.
        match abilities
            .map_or(arm.settings.learner.name() != "predictions", |abilities| abilities.replayed_seeds.is_none())
        {
            true => self.keep(arm, &[], Workload::of(self.context.registry, arm, sets)),
            false => Some(Workload::default()),
        }
    }

    /// An arm of files has as many seeds as it has files. Repeating one would hide its seed noise.
    fn seeds(&self, replayed: Option<usize>) -> Vec<u64> {
        let (seeds, confirm_seeds) = (&self.spec.seeds, &self.spec.compare.confirm_seeds);
        let unused = (1..).filter(|seed| !seeds.contains(seed) && !confirm_seeds.contains(seed));
        seeds.iter().copied().chain(unused).take(replayed.unwrap_or(seeds.len())).collect()
    }

    fn sets(&mut self, arm: &Arm) -> Option<Sets> {
        let read = |name: &String| {
            Some((name.clone(), self.inputs.set(self.context.registry, arm, name, &mut self.problems)?))
        };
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
                    let other = self.keep(&at, &["budget"], found)?.arm(self.context.registry, &arm.point);
                    at = self.problems.keep(other)?;
                }
                _ => {
                    let sets = self.sets(&at)?;
                    return Some(self.keep(&at, &[], Workload::of(self.context.registry, &at, &sets))?.questions());
                }
            }
        }
        self.keep(
            arm,
            &["budget"],
            Err(Problem::new("budgets match each other in a circle").hint("remove one `budget`")),
        )
    }

    pub fn check_axes(&mut self) {
        let mut changes = IndexMap::<_, bool>::new();
        for probe in &self.spec.probes {
            let hashes: Vec<_> = probe.arms.iter().map(|arm| self.recipe(arm).map(|recipe| recipe.hash(0))).collect();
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
    pub fn check_conclusions(&mut self, arms: &[(Arm, Arc<Recipe>)]) {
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

    fn keep<T>(&mut self, arm: &Arm, keys: &[&str], result: Result<T, Problem>) -> Option<T> {
        self.problems.keep_at(arm.place(keys), result.map_err(Into::into))
    }
}

/// Also returns the keys that were set in vain.
fn check_learner(
    context: Context<'_>,
    arm: &Arm,
    sets: Option<&Sets>,
) -> Result<(Abilities, LearnerSettings, Vec<String>)> {
    let mut settings = arm.settings.of_learner();
    if let Some(path) = &mut settings.model.pretrained {
        let blamed = |error: Error| {
            Error::Input(error.into_problems().into_iter().map(|problem| problem.about(PRETRAINED)).collect())
        };
        model_of_trial(path).map_err(blamed)?.into_iter().for_each(|model| *path = model.into());
    }
    let is_default = [("model", "head"), ("input", "layout")].map(|(section, key)| !arm.is_written(section, key));
    let data = ArmData { sets, is_default, ..ArmData::default() };
    let setup = Setup { context, settings: &settings, data, trains: arm.settings.trains(), seed: 0 };
    let mut abilities = context.registry.build(&arm.settings.learner)?.check(&setup)?;
    let (applied, in_vain) = abilities.applied_to(&settings)?;
    // A learner that reads a folder and names none of its files may depend on any.
    if let Some(folder) = applied.model.pretrained.as_deref().filter(|path| path.is_dir() && abilities.files.is_empty())
    {
        abilities.files = files::within(folder)?.into_iter().map(|name| folder.join(name)).collect();
    }
    Ok((abilities, applied, in_vain))
}
