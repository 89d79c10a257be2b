//! One arm, ready to train.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::outcome::{Inputs, LeftOut, StageRecord};
use super::{Identity, ScheduledStage};
use crate::base::fingerprint;
use crate::data::leakage::Leak;
use crate::data::{Sets, Split};
use crate::learner::{Abilities, ArmData, Context, LearnerSettings, Setup};
use crate::methods::augment;
use crate::methods::curriculum::Pool;
use crate::spec::{Settings, StoredSettings};
use crate::{Problem, Registry, Result, Seed};

/// Each is a set, and the id of a question that an earlier set has too.
pub(crate) type Repeats = HashSet<(String, String)>;

pub(crate) struct Recipe {
    /// With `select_on` and the learner's choices settled, and the keys that it does not read at their baselines.
    pub settings: Settings,
    /// As the learner is given them.
    pub applied: LearnerSettings,
    pub abilities: Abilities,
    pub seeds: Vec<u64>,
    pub sets: Sets,
    /// By set and split, how many questions were left out as copies of what is evaluated.
    pub left_out: Vec<LeftOut>,
    /// What its training questions still copy.
    pub leaks: Vec<Leak>,
    /// Among the dev questions that choose its checkpoint.
    pub dev_repeats: Arc<Repeats>,
    /// The values that the spec gives to keys that its learner does not read.
    pub ignored: Map<String, Value>,
    /// The sets that are trained on, and how many copies each augmenter adds to each.
    pub copies: IndexMap<String, Vec<usize>>,
    /// Empty where nothing is trained.
    pub stages: Vec<ScheduledStage>,
    /// What components read, besides the sets.
    pub files: Vec<PathBuf>,
    pub inputs: Inputs,
    pub identity: Identity,
}

impl Recipe {
    pub fn steps(&self) -> usize {
        self.stages.iter().map(|stage| stage.steps).sum()
    }

    pub fn questions(&self) -> usize {
        self.stages.iter().map(|stage| stage.questions).sum()
    }

    /// The questions of a split, in all sets together.
    pub fn count(&self, split: Split) -> usize {
        self.sets.values().map(|set| set.split(split).len()).sum()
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
        self.sets
            .iter()
            .map(|(name, set)| (name.clone(), set.evaluated.clone()))
            .collect()
    }

    pub fn recorded_settings(&self) -> StoredSettings {
        Self::recorded(&self.settings, &self.abilities)
    }

    /// Without the keys that have no effect.
    pub fn recorded(settings: &Settings, abilities: &Abilities) -> StoredSettings {
        let mut recorded = settings.with_paths();
        let keys = settings.learner_settings().by_key();
        let unread = keys.keys().filter(|key| !abilities.applies(key));
        for (section, key) in unread.filter_map(|key| key.split_once('.')) {
            recorded[section]
                .as_object_mut()
                .map(|section| section.shift_remove(key));
        }
        if !settings.trains() {
            let is_applied = |key: &str| matches!(key, "epochs" | "precision" | "drop_leaked");
            recorded["train"]
                .as_object_mut()
                .into_iter()
                .for_each(|train| train.retain(|key, _| is_applied(key)));
            recorded["curriculum"] = Value::Null;
        }
        serde_json::from_value(recorded).expect("settings read back what they write")
    }

    /// Whether anything in it depends on the seed.
    pub fn is_random(&self) -> bool {
        self.abilities.starts_at_random || !self.stages.is_empty()
    }

    pub fn seed_index(&self, seed: u64) -> usize {
        self.seeds.iter().position(|&own| own == seed).unwrap_or(0)
    }

    /// For a model that only answers, `trained` is empty.
    pub fn setup<'a>(
        &'a self,
        context: Context<'a>,
        seed: u64,
        trained: &'a [String],
    ) -> Setup<'a> {
        let data = ArmData {
            sets: Some(&self.sets),
            trained,
            seed_index: self.seed_index(seed),
            ..ArmData::default()
        };
        Setup {
            context,
            settings: &self.applied,
            data,
            trains: !trained.is_empty(),
            seed,
        }
    }

    /// The training questions, with the copies that this seed makes.
    pub fn pool(&self, registry: &Registry, seed: Seed) -> Result<Pool> {
        let mut pool = Pool::default();
        for (name, counts) in &self.copies {
            let originals = self.sets[name].split(Split::Train);
            let mut copies = Vec::new();
            for (index, (choice, &count)) in self.settings.augment.iter().zip(counts).enumerate() {
                let suffix = format!("{}{index}.", choice.name());
                let seed = seed.of("augment").nth(index).of(name);
                copies.extend(augment::copies(
                    &*registry.build(choice)?,
                    originals,
                    count,
                    &suffix,
                    seed,
                )?);
            }
            pool.add_set(name, originals, copies);
        }
        Ok(pool)
    }

    /// The sets are held in memory, but these files are read when a trial starts, which may be days after planning.
    pub fn check_inputs(&self) -> Result<()> {
        let changed =
            if fingerprint::hash_files(&self.abilities.files)? != self.identity.learner_files {
                let folder = self.abilities.files[0]
                    .parent()
                    .unwrap_or(&self.abilities.files[0]);
                format!("the checkpoint {}", folder.display())
            } else if fingerprint::hash_files(&self.files)? != self.inputs.files {
                "a file that a component reads".to_owned()
            } else {
                return Ok(());
            };
        Err(
            Problem::new(format!("{changed} has changed since the run was planned"))
                .hint("run the spec again")
                .into(),
        )
    }
}
