//! One arm, ready to train, and the hashes that name its results.

use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{Context, ScheduledStage};
use crate::curriculum::Pool;
use crate::data::{Sets, Split};
use crate::nn::{Arithmetic, Checkpoint};
use crate::spec::Settings;
use crate::store::{Inputs, StageRecord};
use crate::{Problem, Registry, Result, Seed, augment, fingerprint};

/// Raise this when the same settings start to give other results, so that trials train again.
const TRAINER_VERSION: u32 = 2;

pub(crate) struct Recipe {
    /// With precision, length and `select_on` settled.
    pub settings: Settings,
    pub sets: Sets,
    pub checkpoint: Arc<Checkpoint>,
    /// The sets that are trained on, and how many copies each augmenter adds to each.
    pub copies: IndexMap<String, Vec<usize>>,
    pub stages: Vec<ScheduledStage>,
    /// What components read, besides the sets.
    pub files: Vec<PathBuf>,
    pub inputs: Inputs,
}

impl Recipe {
    pub fn steps(&self) -> usize {
        self.stages.iter().map(|stage| stage.steps).sum()
    }

    pub fn questions(&self) -> usize {
        self.stages.iter().map(|stage| stage.questions).sum()
    }

    pub fn stage_records(&self) -> Vec<StageRecord> {
        let record = |stage: &ScheduledStage| StageRecord {
            sets: stage.sets.clone(),
            steps: stage.steps,
            questions: stage.questions,
        };
        self.stages.iter().map(record).collect()
    }

    /// Set -> the hash of its dev and test questions.
    pub fn questions_files(&self) -> IndexMap<String, String> {
        self.sets.iter().map(|(name, set)| (name.clone(), set.evaluated.clone())).collect()
    }

    pub fn arithmetic(&self, context: Context<'_>) -> Result<Arithmetic> {
        let Settings { model, train, .. } = &self.settings;
        Arithmetic::new(context.registry, context.compute, &self.checkpoint.architecture, model, train.precision)
    }

    /// The training questions, with the copies that this seed makes.
    pub fn pool(&self, registry: &Registry, seed: Seed) -> Result<Pool> {
        let mut pool = Pool::default();
        for (name, counts) in &self.copies {
            let (originals, mut copies) = (self.sets[name].split(Split::Train), Vec::new());
            for (index, (choice, &count)) in self.settings.augment.iter().zip(counts).enumerate() {
                let (suffix, seed) = (format!("{}{index}.", choice.name()), seed.of("augment").nth(index).of(name));
                copies.extend(augment::copies(&*registry.build(choice)?, originals, count, &suffix, seed)?);
            }
            pool.add_set(name, originals, copies);
        }
        Ok(pool)
    }

    pub fn trial_hash(&self, seed: u64) -> String {
        fingerprint::of(&(self.hash(), seed))
    }

    /// The same for all recipes that train alike.
    pub fn hash(&self) -> String {
        let train = &self.settings.train;
        let selection = (&train.select_on, train.keep, train.patience);
        fingerprint::of(&(
            self.hashed_settings(),
            &self.settings.without_paths()["curriculum"],
            selection,
            &self.stages,
        ))
    }

    /// Names the state after the first `count` stages, if other trials can start from it.
    pub fn stage_hash(&self, seed: u64, count: usize) -> Option<String> {
        let (first, next) = (&self.stages[..count], self.stages.get(count)?);
        if first.is_empty() || !next.reset || !first.iter().all(|stage| stage.shareable) {
            return None;
        }
        let copies: Vec<_> = first.iter().flat_map(|stage| &stage.sets).map(|set| &self.copies[set]).collect();
        Some(fingerprint::of(&(self.hashed_settings(), self.settings.curriculum.name(), first, copies, seed)))
    }

    pub fn stage_hashes(&self, seed: u64) -> Vec<String> {
        (1..self.stages.len()).filter_map(|count| self.stage_hash(seed, count)).collect()
    }

    /// What every step depends on. Budgets, epochs and rates count as what they come to in the stages, so a key
    /// that every stage overrides changes no hash.
    fn hashed_settings(&self) -> Value {
        let (all, train) = (self.settings.without_paths(), &self.settings.train);
        let sections = ["data", "model", "input", "augment"].map(|section| &all[section]);
        json!([TRAINER_VERSION, sections, train.clip, train.precision, train.eval_every, self.inputs])
    }

    /// The sets are held in memory, but these files are read when a trial starts, which may be days after planning.
    pub fn check_inputs(&self) -> Result<()> {
        let changed = if self.checkpoint.fingerprint()? != self.inputs.checkpoint {
            format!("the checkpoint {}", self.checkpoint.folder.display())
        } else if fingerprint::of_files(&self.files)? != self.inputs.files {
            "a file that a component reads".to_owned()
        } else {
            return Ok(());
        };
        Err(Problem::new(format!("{changed} has changed since the run was planned")).hint("run the spec again").into())
    }
}
