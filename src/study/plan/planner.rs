//! Turns arms into recipes, and gathers every problem on the way.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::json;

use super::inputs::InputCache;
use super::questions::Questions;
use super::shot_pool::PoolPlanner;
use super::stage_plan::StagePlan;
use crate::base::error::Problems;
use crate::base::warnings::{Cause, Warnings};
use crate::base::{files, fingerprint};
use crate::data::{Sets, Split};
use crate::learner::{Abilities, ArmData, Context, LearnerSettings, Setup};
use crate::methods::curriculum::BatchBy;
use crate::nn::Reader;
use crate::spec::{Arm, Budget, Keep};
use crate::store::{model_of_trial, verify_model};
use crate::train::outcome::Inputs;
use crate::train::{CanonicalSettings, Identity, Recipe, schedule};
use crate::{Error, NonNegative, Problem, Registry, Result, Spec};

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
        arms.into_iter()
            .filter_map(|arm| self.recipe(&arm).map(|recipe| (arm, Arc::new(recipe))))
            .collect()
    }

    /// Runs every check that it can before it gives up, so that the user sees all problems at once.
    pub fn recipe(&mut self, arm: &Arm) -> Option<Recipe> {
        let registry = self.context.registry;
        let mut arm = self.problems.keep_at(
            arm.place(&["model", "pretrained"]),
            as_pretrained(registry, arm),
        )?;
        let mut pools = PoolPlanner {
            registry,
            spec: self.spec,
            inputs: self.inputs,
            problems: &mut self.problems,
            warnings: self.warnings,
        };
        pools.settle(&mut arm);
        let mut data = self.data(&arm);
        let mut learner = self.learner(&arm, data.as_ref());
        if learner
            .as_ref()
            .is_some_and(|(abilities, _)| !abilities.trains)
        {
            arm.settings.train.epochs = NonNegative::new(0.0);
        }
        if let Some((data, (abilities, _))) = data.as_mut().zip(learner.as_ref())
            && data.shuffle(&mut arm.settings, abilities, &mut self.inputs.leak_filter)
        {
            // Shots are shown as the other questions are.
            learner = self.learner(&arm, Some(data));
        }
        let file_hashes = self.file_hashes(&arm.uses.files());

        let mut data = data?;
        if let Some((Abilities { shots, .. }, _)) = &learner {
            let set_aside =
                data.set_shots_aside(shots, arm.settings.trains(), &mut self.inputs.leak_filter);
            self.keep(&arm, &["input", "layout"], set_aside)?;
        }
        if !arm.states("train.keep") && !data.may_choose_on_dev() {
            arm.settings.train.keep = Keep::Last;
        }
        let shares_passages = learner
            .as_ref()
            .is_some_and(|(abilities, _)| abilities.shares_passages);
        if !arm.states("train.batch_by") && shares_passages {
            arm.settings.train.batch_by = BatchBy::Passage;
        }
        let arm = &arm;
        let sets = data.sets.clone();
        let mut stage_plan =
            self.stage_plan(arm, &sets, learner.as_ref().map(|(abilities, _)| abilities))?;
        let select_on = self.keep(arm, &[], stage_plan.select_on(arm, &sets));
        let divisor = arm.divisor();
        if (arm.settings.budget.is_some() || divisor > 1) && !stage_plan.stages.is_empty() {
            let questions = self.budget(arm)? / divisor;
            self.keep(arm, &["budget"], stage_plan.scale_to(questions))?;
        }
        let (abilities, applied) = learner?;
        let mut settings = arm.settings.clone();
        settings.set_learner_settings(applied.clone());
        let select_on = select_on?;
        let selecting = select_on
            .iter()
            .map(|name| (name.clone(), sets[name].clone()))
            .collect();
        let dev_repeats = self.inputs.leak_filter.dev_repeats(&selecting);
        settings.train.select_on = Some(select_on);
        // A trial's folder is recorded as it was written, and not as its model's.
        if applied.model.pretrained.is_some() && !abilities.settled.contains_key(PRETRAINED) {
            settings
                .model
                .pretrained
                .clone_from(&arm.settings.model.pretrained);
        }
        if stage_plan.stages.is_empty() {
            settings.train.epochs = NonNegative::new(0.0);
            settings.augment.clear();
            settings.budget = None;
        }

        let is_applied = |key: &str| {
            key == "learner"
                || abilities.applies(key)
                || (settings.trains() && matches!(key, "curriculum" | "augment"))
        };
        let used = arm.uses.within(is_applied);
        let identity = Identity {
            settings: CanonicalSettings::from_stored(
                registry,
                &Recipe::recorded(&settings, &abilities),
            )
            .expect("settings read back what they write"),
            files: self.file_hashes(&used.files())?,
            versions: used.versions(),
            learner_files: self.file_hashes(&abilities.files)?,
        };
        // A model on the hub that the learner fetches by itself is known by its name.
        let name = applied
            .model
            .pretrained
            .as_ref()
            .filter(|_| abilities.files.is_empty());
        let checkpoint = abilities
            .checkpoint_hash
            .clone()
            .or(name.map(|name| name.display().to_string()));
        let used = arm.uses.within(|key| key == "data" || is_applied(key));
        let inputs = Inputs {
            sets: sets
                .iter()
                .map(|(name, set)| (name.clone(), set.fingerprint.clone()))
                .collect(),
            as_read: data.hashes_as_read(),
            checkpoint: fingerprint::hash(&(checkpoint, &identity.learner_files)),
            files: file_hashes.and(self.file_hashes(&used.files()))?,
            versions: used.versions(),
            learner: self.file_hashes(&arm.uses.within(|key| key == "learner").files())?,
        };
        let stages = schedule(&stage_plan.stages, &settings.train);
        if !stages.is_empty()
            && stages
                .iter()
                .all(|stage| stage.steps == 1 && stage.learning_rate(0) == 0.0)
        {
            self.warnings.add(Cause::ONLY_WARMUP, arm.variant.clone());
        }
        let mut ignored = arm.settings.learner_settings().by_key();
        ignored.retain(|key, _| !abilities.applies(key));
        Some(Recipe {
            left_out: data.left_out(&stage_plan.copies),
            leaks: data.leaks(&stage_plan.copies),
            dev_repeats,
            ignored,
            stages,
            seeds: self.seeds(abilities.seeds),
            copies: stage_plan.copies,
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
    fn learner(
        &mut self,
        arm: &Arm,
        data: Option<&Questions>,
    ) -> Option<(Abilities, LearnerSettings)> {
        let place = |problem: Problem| {
            let place = place_of_key(arm, problem.key.as_deref().unwrap_or("learner"));
            problem.or_at(place)
        };
        let (abilities, applied, unread_keys) = self
            .problems
            .keep_with(check_learner(self.context, arm, data), place)?;
        self.warnings.extend(abilities.warnings.iter());
        if abilities.uses_backend && self.context.compute.emulates(applied.train.precision) {
            self.warnings.add(Cause::SLOW_BF16, arm.variant.clone());
        }
        // Nobody expects a file of answers to read them.
        if !unread_keys.is_empty() && abilities.reads_questions {
            self.warnings.add(
                Cause::UNREAD_KEYS,
                format!("`{}` in {}", unread_keys.join("`, `"), arm.variant),
            );
        }
        Some((abilities, applied))
    }

    fn stage_plan(
        &mut self,
        arm: &Arm,
        sets: &Sets,
        abilities: Option<&Abilities>,
    ) -> Option<StagePlan> {
        // A learner that could not be checked may be one that needs no training questions.
        let has_training = || sets.values().any(|set| !set.split(Split::Train).is_empty());
        match abilities.map_or_else(has_training, |abilities| abilities.trains) {
            true => self.keep(arm, &[], StagePlan::new(self.context.registry, arm, sets)),
            false => Some(StagePlan::default()),
        }
    }

    /// An arm of files has as many seeds as it has files. Repeating one would hide its seed noise.
    fn seeds(&self, replayed: Option<usize>) -> Vec<u64> {
        let seeds = &self.spec.seeds;
        let confirm_seeds = &self.spec.compare.confirm_seeds;
        let unused = (1..).filter(|seed| !seeds.contains(seed) && !confirm_seeds.contains(seed));
        seeds
            .iter()
            .copied()
            .chain(unused)
            .take(replayed.unwrap_or(seeds.len()))
            .collect()
    }

    fn data(&mut self, arm: &Arm) -> Option<Questions> {
        let read = |name: &String| {
            Some((
                name.clone(),
                self.inputs.set(
                    self.context.registry,
                    arm,
                    name,
                    &mut self.problems,
                    self.warnings,
                )?,
            ))
        };
        let sets: Option<Sets> = arm
            .settings
            .data
            .keys()
            .map(read)
            .collect::<Vec<_>>()
            .into_iter()
            .collect();
        let questions = Questions::filtered(arm, sets?, &mut self.inputs.leak_filter);
        self.keep(arm, &["data"], questions)
    }

    fn file_hashes(&mut self, files: &[PathBuf]) -> Option<Vec<String>> {
        let cached = self.inputs.file_hashes.entry(files.to_vec());
        cached
            .or_insert_with(|| self.problems.keep(fingerprint::hash_files(files)))
            .clone()
    }

    /// The questions that the arm's budget comes to. It matches the other variant at the same point of the sweep.
    fn budget(&mut self, arm: &Arm) -> Option<usize> {
        let variants = &self.spec.variants;
        let mut at = arm.clone();
        for _ in variants {
            match at.settings.budget.clone() {
                Some(Budget::Questions(questions)) => return Some(questions.get()),
                // A budget in the base settings also reaches the variant that it names.
                Some(Budget::Match(name)) if name != at.variant => {
                    let found = variants
                        .iter()
                        .find(|variant| variant.name == name)
                        .ok_or_else(|| {
                            let problem = Problem::new(format!(
                                "the budget matches `{name}`, which is no variant"
                            ));
                            problem.suggest(
                                &name,
                                variants.iter().map(|variant| variant.name.as_str()),
                            )
                        });
                    let other = self
                        .keep(&at, &["budget"], found)?
                        .arm(self.context.registry, &arm.point);
                    at = self.problems.keep(other)?;
                }
                _ => {
                    let sets = self.data(&at)?.sets;
                    return Some(
                        self.keep(&at, &[], StagePlan::new(self.context.registry, &at, &sets))?
                            .questions(),
                    );
                }
            }
        }
        self.keep(
            arm,
            &["budget"],
            Err(Problem::new("budgets match each other in a circle").hint("remove one `budget`")),
        )
    }

    fn keep<T>(&mut self, arm: &Arm, keys: &[&str], result: Result<T, Problem>) -> Option<T> {
        self.problems
            .keep_at(arm.place(keys), result.map_err(Into::into))
    }
}

/// For a key with dots.
pub(super) fn place_of_key(arm: &Arm, key: &str) -> String {
    arm.place(&Vec::from_iter(key.split('.')))
}

/// A trial or an export that is named as `pretrained` brings how it was trained to read and score.
fn as_pretrained(registry: &Registry, arm: &Arm) -> Result<Arm> {
    let is_ours = registry.build(&arm.settings.learner)?.saves_checkpoints();
    let Some(path) = arm.settings.model.pretrained.as_deref().filter(|_| is_ours) else {
        return Ok(arm.clone());
    };
    match Reader::from_model(&model_of_trial(path)?.unwrap_or_else(|| path.to_owned()))? {
        Some(Reader { head, input }) => arm.filled(
            registry,
            json!({ "model": { "head": head }, "input": input }),
        ),
        None => Ok(arm.clone()),
    }
}

/// Also returns the keys that were set in vain.
fn check_learner(
    context: Context<'_>,
    arm: &Arm,
    questions: Option<&Questions>,
) -> Result<(Abilities, LearnerSettings, Vec<String>)> {
    let mut settings = arm.settings.learner_settings();
    if let Some(path) = &mut settings.model.pretrained {
        let blamed = |error: Error| {
            Error::Input(
                error
                    .into_problems()
                    .into_iter()
                    .map(|problem| problem.about(PRETRAINED))
                    .collect(),
            )
        };
        model_of_trial(path)
            .map_err(blamed)?
            .into_iter()
            .for_each(|model| *path = model.into());
        context
            .memo
            .get_or_try_init(&*path, || verify_model(path))
            .map_err(blamed)?;
    }
    let is_default = arm.leaves_to_model();
    let (sets, sealed) = questions
        .map(|questions| (&questions.sets, &questions.sealed))
        .unzip();
    let data = ArmData {
        sets,
        sealed,
        is_default,
        states_style: arm.states_style(),
        ..ArmData::default()
    };
    let setup = Setup {
        context,
        settings: &settings,
        data,
        trains: arm.settings.trains(),
        seed: 0,
    };
    let mut abilities = context
        .registry
        .build(&arm.settings.learner)?
        .check(&setup)?;
    let (applied, unread_keys) = abilities.applied_to(&settings)?;
    // A learner that reads a folder and names none of its files may depend on any.
    if let Some(folder) = applied
        .model
        .pretrained
        .as_deref()
        .filter(|path| path.is_dir() && abilities.files.is_empty())
    {
        abilities.files = files::list_files(folder)?
            .into_iter()
            .map(|name| folder.join(name))
            .collect();
    }
    Ok((abilities, applied, unread_keys))
}
