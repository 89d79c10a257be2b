//! Which folder each of a run's trials gets. Arms that train the same model share its training.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use crate::nn::BaseModel;
use crate::spec::Arm;
use crate::store::{Part, Scan, Store, TrialFolder, TrialLink};
use crate::study::launch::Job;
use crate::study::plan::{Placement, TrialFinder};
use crate::train::Recipe;
use crate::{Registry, Result};

pub(super) struct TrialAllocator<'a> {
    /// By arm.
    pub short_names: HashMap<String, String>,
    store: &'a Store,
    finder: TrialFinder<'a>,
    /// Train finished trials again.
    fresh: bool,
    keeps_weights: bool,
    /// By the model's hash, where this run trains it.
    trainers: HashMap<String, TrialFolder>,
    /// By folder, the questions that its job answers.
    questions: HashMap<String, IndexMap<String, String>>,
    /// By folder, those that have not been handed out yet.
    jobs: IndexMap<String, Job>,
    /// The arms whose models are trained again for want of weights.
    retrained: Vec<String>,
    /// By folder, the damaged trials that its results may repair.
    damaged: HashMap<String, Vec<TrialFolder>>,
    /// Why stored work is done again.
    repairs: IndexSet<String>,
}

impl<'a> TrialAllocator<'a> {
    pub fn new(registry: &'a Registry, store: &'a Store, fresh: bool, keeps_weights: bool) -> Self {
        Self {
            short_names: HashMap::new(),
            store,
            finder: TrialFinder::new(registry, store),
            fresh,
            keeps_weights,
            trainers: HashMap::new(),
            questions: HashMap::new(),
            jobs: IndexMap::new(),
            retrained: Vec::new(),
            damaged: HashMap::new(),
            repairs: IndexSet::new(),
        }
    }

    /// Where a model is yet to be trained, the link may lead to other questions. It must then be allocated again.
    pub fn allocate(&mut self, arm: &Arm, recipe: &Arc<Recipe>, seed: u64) -> Result<TrialLink> {
        let hash = recipe.model_hash(seed);
        let placement = match self.trainers.get(&hash) {
            Some(trainer) => match trainer.finished()? {
                Some(record) => {
                    self.finder
                        .place_with(recipe, seed, &[(trainer.clone(), record)])?
                }
                None => Placement::training(trainer.clone()),
            },
            None if self.fresh => Placement::training(self.store.open_attempt(&hash)?),
            None => {
                self.store.attempts(&hash)[0].settled()?;
                self.finder.place(recipe, seed)?
            }
        };
        if !placement.is_finished && !self.questions.contains_key(&placement.folder.name()) {
            self.prepare_repair(&placement)?;
        }
        let Placement {
            folder,
            mut task,
            is_finished,
            trains_again,
            damaged,
        } = placement;
        let name = &self.short_names[&arm.name];
        self.retrained.extend(trains_again.then(|| name.clone()));
        task.fresh |= self.fresh;
        task.writes_model = (self.keeps_weights && recipe.abilities.reads_questions)
            || recipe.abilities.is_weightless();
        let label = format!("{name}, seed {seed}");
        let job = Job {
            label,
            recipe: recipe.clone(),
            seed,
            folder,
            task,
            is_stored: is_finished,
        };
        let link = TrialLink {
            seed,
            trial: job.folder.name(),
            model: job.model(),
            stages: job.stage_hashes(),
        };
        self.damaged
            .entry(link.trial.clone())
            .or_default()
            .extend(damaged);
        if is_finished || link.model.is_some() {
            follow_base(&self.store.trial_named(link.model()), recipe)?;
        } else {
            self.trainers.insert(hash, job.folder.clone());
        }

        let questions = recipe.questions_files();
        if let Some(answered) = self.questions.get(&link.trial) {
            // The other questions will need the weights.
            self.jobs
                .entry(link.trial.clone())
                .and_modify(|job| job.task.writes_model |= *answered != questions);
        } else {
            self.jobs.insert(link.trial.clone(), job);
            self.questions.insert(link.trial.clone(), questions);
        }
        Ok(link)
    }

    fn prepare_repair(&mut self, placement: &Placement) -> Result<()> {
        let Placement {
            folder,
            task,
            damaged,
            ..
        } = placement;
        let work = if task.evaluation.is_some() {
            "evaluated"
        } else {
            "trained"
        };
        for trial in damaged.iter().chain([folder]) {
            let mut found = trial
                .finished()?
                .into_iter()
                .flat_map(|record| trial.all_damage(&record, Scan::Changed));
            let cause = found
                .find(|damage| damage.part != Part::Metrics)
                .map(|damage| damage.to_string());
            let cause = cause.or(trial
                .has_damaged_record()
                .then(|| format!("the record of {} is damaged", trial.path.display())));
            self.repairs
                .extend(cause.map(|cause| format!("{cause}, so that trial is {work} again")));
        }
        folder.reopen()
    }

    /// Puts back what the link's job has made again. Returns the link to the model's own folder, if that is whole now.
    pub fn repair(
        &mut self,
        link: &TrialLink,
        questions: &IndexMap<String, String>,
    ) -> Result<Option<TrialLink>> {
        let damaged = self.damaged.get(&link.trial).map_or(&[][..], Vec::as_slice);
        damaged
            .iter()
            .try_for_each(|trial| trial.restore_from(&self.store.trial_named(&link.trial)))?;
        let Some(trainer) = damaged
            .iter()
            .find(|trial| link.model == Some(trial.name()))
        else {
            return Ok(None);
        };
        if trainer
            .intact()?
            .is_none_or(|own| own.questions != *questions)
        {
            return Ok(None);
        }
        self.questions.insert(trainer.name(), questions.clone());
        Ok(Some(TrialLink {
            trial: trainer.name(),
            model: None,
            ..link.clone()
        }))
    }

    /// Whether the link's job answers these questions.
    pub fn answers(&self, link: &TrialLink, questions: &IndexMap<String, String>) -> bool {
        self.questions.get(&link.trial) == Some(questions)
    }

    /// Whether the link has led to a model that is finished now, but with answers to other questions.
    pub fn is_misplaced(&mut self, link: &TrialLink, recipe: &Recipe) -> Result<bool> {
        let Some(trainer) = self
            .trainers
            .get(&recipe.model_hash(link.seed))
            .filter(|trainer| trainer.name() == link.trial)
        else {
            return Ok(false);
        };
        // Another run may have finished it first.
        let Some(record) = trainer.finished()? else {
            return Ok(false);
        };
        self.questions.insert(link.trial.clone(), record.questions);
        Ok(!self.answers(link, &recipe.questions_files()))
    }

    /// The new jobs, and warnings of those that do stored work again.
    pub fn take_jobs(&mut self) -> (Vec<Job>, Vec<String>) {
        let warning = Placement::warning(
            std::mem::take(&mut self.retrained)
                .iter()
                .map(String::as_str),
        );
        (
            self.jobs.drain(..).map(|(_, job)| job).collect(),
            self.repairs.drain(..).chain(warning).collect(),
        )
    }
}

/// A trial's name covers its checkpoint's content, so the recipe's checkpoint is the one that its model rests on.
fn follow_base(trial: &TrialFolder, recipe: &Recipe) -> Result<()> {
    let base = BaseModel::named_in(&trial.model()).ok().flatten();
    base.zip(recipe.abilities.base_model.as_deref())
        .map_or(Ok(()), |(base, checkpoint)| base.follow(checkpoint))
}
