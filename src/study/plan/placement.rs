//! Finds what a store already holds of a trial, and so what is left to do.

use std::cell::OnceCell;
use std::collections::HashMap;

use super::evaluation::Evaluation;
use super::task::Task;
use crate::store::{Part, Scan, Store, TrialFolder, TrialRecord};
use crate::train::Recipe;
use crate::{Registry, Result};

pub(crate) struct Placement {
    /// Where the predictions are, or will be.
    pub folder: TrialFolder,
    pub task: Task,
    pub is_finished: bool,
    /// Whether the model was trained before, and its weights were not kept.
    pub trains_again: bool,
    /// Finished trials of this model that have lost predictions or weights.
    pub damaged: Vec<TrialFolder>,
}

pub(crate) struct TrialFinder<'a> {
    registry: &'a Registry,
    store: &'a Store,
    /// By the trial that holds their model. Reading every record takes a while, and a study that is stored whole
    /// doesn't need it.
    evaluations: OnceCell<HashMap<String, Vec<String>>>,
}

impl Placement {
    pub fn training(folder: TrialFolder) -> Self {
        Self {
            folder,
            task: Task::default(),
            is_finished: false,
            trains_again: false,
            damaged: Vec::new(),
        }
    }

    /// One line for the user, if any of these arms lacks the weights that it needs.
    pub fn warning<'a>(arms: impl IntoIterator<Item = &'a str>) -> Option<String> {
        let arms = indexmap::IndexSet::<_>::from_iter(arms);
        let more = if arms.len() > 1 {
            format!(" and {} more arms", arms.len() - 1)
        } else {
            String::new()
        };
        let arm = arms.first()?;
        Some(format!(
            "the weights of {arm}{more} were not kept, so they are trained again to answer the new questions; `keep_weights = \"all\"` spares that"
        ))
    }
}

impl<'a> TrialFinder<'a> {
    pub fn new(registry: &'a Registry, store: &'a Store) -> Self {
        Self {
            registry,
            store,
            evaluations: OnceCell::new(),
        }
    }

    /// How many of the arm's trials with these confirmation seeds are finished.
    pub fn count_confirmed(&self, recipe: &Recipe, seeds: &[u64]) -> Result<usize> {
        let seeds = seeds.iter().filter(|_| recipe.is_random());
        seeds
            .map(|&seed| Ok(usize::from(self.place(recipe, seed)?.is_finished)))
            .sum()
    }

    pub fn place(&self, recipe: &Recipe, seed: u64) -> Result<Placement> {
        let attempts = self.store.attempts(&recipe.model_hash(seed));
        let latest = attempts[0].record()?;
        let has_begun = latest.is_some() || attempts.len() > 1;
        let is_alike = |record: &TrialRecord| recipe.is_as_stored(self.registry, &record.settings);
        if has_begun
            && latest
                .as_ref()
                .is_none_or(|record| !record.outcome.status.is_finished())
        {
            let mut placement = self.training(recipe, seed, false)?;
            placement.task.fresh = latest.is_some_and(|record| !is_alike(&record));
            return Ok(placement);
        }
        let finished = |folder: TrialFolder| {
            folder
                .finished()
                .ok()?
                .filter(is_alike)
                .map(|record| (folder, record))
        };
        let mut models: Vec<_> = attempts.into_iter().filter_map(finished).collect();
        let mut damaged = set_damaged_aside(&mut models, Scan::Changed);
        let mut placement = self.place_with(recipe, seed, &models)?;
        if placement.task.evaluation.is_some() && !placement.is_finished {
            damaged.extend(set_damaged_aside(&mut models, Scan::All));
            placement = self.place_with(recipe, seed, &models)?;
        }
        Ok(Placement {
            trains_again: placement.trains_again && damaged.is_empty(),
            damaged,
            ..placement
        })
    }

    /// As [`place`](Self::place), but only these finished trials count.
    pub fn place_with(
        &self,
        recipe: &Recipe,
        seed: u64,
        models: &[(TrialFolder, TrialRecord)],
    ) -> Result<Placement> {
        if let Some(placement) = self.stored(recipe, models)? {
            return Ok(placement);
        }
        let mut evaluations = models
            .iter()
            .map(|(model, _)| self.evaluation(model, recipe.abilities.ignores_names));
        match evaluations.find(|evaluation| evaluation.is_possible(self.store, &recipe.sets)) {
            Some(evaluation) => Ok(self.evaluating(recipe, evaluation, false)),
            None => self.training(recipe, seed, !models.is_empty() && recipe.steps() > 0),
        }
    }

    pub fn evaluation(&self, model: &TrialFolder, ignores_names: bool) -> Evaluation {
        let earlier = self
            .evaluations()
            .get(&model.name())
            .cloned()
            .unwrap_or_default();
        Evaluation {
            model: model.name(),
            earlier,
            ignores_names,
        }
    }

    /// Where one of the models has answered the recipe's questions.
    fn stored(
        &self,
        recipe: &Recipe,
        models: &[(TrialFolder, TrialRecord)],
    ) -> Result<Option<Placement>> {
        let questions = recipe.questions_files();
        for (model, record) in models {
            if record.questions == questions && !model.is_damaged(record, Part::Predictions) {
                return Ok(Some(Placement {
                    is_finished: true,
                    ..Placement::training(model.clone())
                }));
            } else if self.store.evaluation(model, &questions).intact()?.is_some() {
                let evaluation = Evaluation {
                    model: model.name(),
                    earlier: Vec::new(),
                    ignores_names: false,
                };
                return Ok(Some(self.evaluating(recipe, evaluation, true)));
            }
        }
        Ok(None)
    }

    fn evaluating(&self, recipe: &Recipe, evaluation: Evaluation, is_finished: bool) -> Placement {
        let folder = self.store.evaluation(
            &self.store.trial_named(&evaluation.model),
            &recipe.questions_files(),
        );
        Placement {
            task: Task {
                evaluation: Some(evaluation),
                ..Task::default()
            },
            is_finished,
            ..Placement::training(folder)
        }
    }

    fn training(&self, recipe: &Recipe, seed: u64, trains_again: bool) -> Result<Placement> {
        Ok(Placement {
            trains_again,
            ..Placement::training(self.store.open_attempt(&recipe.model_hash(seed))?)
        })
    }

    fn evaluations(&self) -> &HashMap<String, Vec<String>> {
        self.evaluations.get_or_init(|| {
            let mut evaluations = HashMap::<_, Vec<_>>::new();
            let mut trials = self.store.trials();
            trials.sort_by_key(|(_, record)| std::cmp::Reverse(record.started));
            for (folder, record) in trials {
                if let Some(model) = record.model {
                    evaluations.entry(model).or_default().push(folder.name());
                }
            }
            evaluations
        })
    }
}

/// Returns those that have lost a result, and takes out those whose weights are damaged.
fn set_damaged_aside(models: &mut Vec<(TrialFolder, TrialRecord)>, scan: Scan) -> Vec<TrialFolder> {
    let mut damaged = Vec::new();
    models.retain(|(folder, record)| {
        let lost: Vec<_> = folder
            .all_damage(record, scan)
            .map(|damage| damage.part)
            .collect();
        damaged.extend(
            lost.iter()
                .any(|&part| part != Part::Metrics)
                .then(|| folder.clone()),
        );
        !lost.contains(&Part::Model)
    });
    damaged
}
