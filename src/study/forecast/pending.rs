//! What is left of a trial, given the store and the trials before it.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::json;

use super::units::Units;
use crate::base::fingerprint;
use crate::data::Split;
use crate::learner::LearnerSettings;
use crate::store::{Store, TrialFolder};
use crate::study::plan::Task;
use crate::train::Recipe;

#[derive(Clone)]
pub(crate) struct PendingTrial {
    pub recipe: Arc<Recipe>,
    /// The steps that are stored already, or that another trial will take.
    pub steps_done: usize,
    /// The place in the round of that other trial.
    pub follows: Option<usize>,
    /// The questions that it answers when training is over.
    pub final_answers: usize,
    /// How many states it leaves for other trials to start from.
    pub shared_stages: usize,
}

impl PendingTrial {
    pub fn new(recipe: &Arc<Recipe>) -> Self {
        // The kept checkpoint's answers on dev are at hand.
        let dev = if recipe.stages.is_empty() {
            recipe.count(Split::Dev)
        } else {
            0
        };
        let final_answers = dev + recipe.count(Split::Test);
        Self {
            recipe: recipe.clone(),
            steps_done: 0,
            follows: None,
            final_answers,
            shared_stages: 0,
        }
    }

    /// For a trained model that has answered these sets.
    pub fn evaluation(recipe: &Arc<Recipe>, answered: &IndexMap<String, String>) -> Self {
        let new = recipe
            .sets
            .values()
            .filter(|set| !answered.values().any(|hash| *hash == set.evaluated));
        let final_answers = new
            .map(|set| set.split(Split::Dev).len() + set.split(Split::Test).len())
            .sum();
        Self {
            steps_done: recipe.steps(),
            final_answers,
            ..Self::new(recipe)
        }
    }

    pub fn trains(&self) -> bool {
        self.steps_done < self.recipe.steps()
    }

    /// What follows this step and its evaluation.
    pub(super) fn units_after(&self, mut step: usize) -> Units {
        let mut units = Units {
            starts: 0.0,
            lessons: 0.0,
            answers: self.final_answers as f64,
        };
        for stage in &self.recipe.stages {
            if step < stage.steps {
                let gap = stage.eval_interval(self.recipe.settings.train.eval_every);
                units.lessons +=
                    stage.questions as f64 * (stage.steps - step) as f64 / stage.steps as f64;
                units.answers += ((stage.steps.div_ceil(gap) - step / gap)
                    * self.recipe.count(Split::Dev)) as f64;
            }
            step = step.saturating_sub(stage.steps);
        }
        units
    }

    /// The same for trials that take the same time and memory for a question, however many they see.
    pub fn kind(&self) -> String {
        let Recipe {
            identity,
            inputs,
            stages,
            ..
        } = &*self.recipe;
        let settings = &identity.settings;
        let mut applied = settings.applied.clone();
        applied.retain(|key, _| !LearnerSettings::is_optimizer_key(key));
        if let Some(dropout) = applied.get_mut("model.dropout") {
            *dropout = (dropout.as_f64() != Some(0.0)).into();
        }
        let stages = stages.iter().map(|stage| {
            let counts = stage.by_set.iter().chain([&stage.questions]);
            let percent =
                Vec::from_iter(counts.map(|questions| 100 * questions / self.recipe.questions()));
            json!([stage.sets, percent, stage.size(0)])
        });
        let training = self.trains().then(|| {
            json!([
                settings.curriculum,
                settings.augment,
                self.recipe.settings.train.batch_by,
                Vec::from_iter(stages)
            ])
        });
        fingerprint::hash(&(
            &settings.learner,
            &identity.files,
            applied,
            &inputs.checkpoint,
            &inputs.sets,
            training,
        ))
    }
}

/// Is given one round's trials, in the order in which they start.
#[derive(Default)]
pub(crate) struct RoundBuilder {
    count: usize,
    /// By its hash, the trial that will train a shared stage.
    stage_trainers: HashMap<String, usize>,
}

impl RoundBuilder {
    pub fn add(
        &mut self,
        store: &Store,
        recipe: &Arc<Recipe>,
        seed: u64,
        folder: &TrialFolder,
        task: &Task,
    ) -> PendingTrial {
        let place = self.count;
        self.count += 1;
        let record = |folder: &TrialFolder| folder.record().ok().flatten();
        if let Some(evaluation) = &task.evaluation {
            let answered =
                record(&store.trial_named(&evaluation.model)).map(|record| record.questions);
            return PendingTrial::evaluation(recipe, &answered.unwrap_or_default());
        }
        let mut trial = PendingTrial::new(recipe);
        if !task.fresh && folder.resume_state().exists() {
            trial.steps_done = record(folder)
                .map_or(0, |record| record.outcome.work.steps)
                .min(recipe.steps());
        }
        for (count, hash) in recipe.stage_hashes(seed) {
            let steps = recipe.stages[..count].iter().map(|stage| stage.steps).sum();
            let trainer = self.stage_trainers.get(&hash).copied();
            if steps <= trial.steps_done {
                continue;
            } else if !task.fresh && (trainer.is_some() || store.shared_stage(&hash).exists()) {
                trial.steps_done = steps;
                trial.follows = trainer;
            } else {
                trial.shared_stages += 1;
                self.stage_trainers.insert(hash, place);
            }
        }
        trial
    }
}
