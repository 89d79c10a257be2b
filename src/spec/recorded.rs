//! What a stored run's spec leaves unstated, it takes from the run's record, and not from today's defaults.

use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{StoredSettings, first_default_seeds, migrated_settings};
use crate::base::names::RUN_RECORD;
use crate::base::versioned::read_versioned;
use crate::component::node::{Node, Origin};
use crate::methods::search::Point;
use crate::{Registry, Result};

#[derive(Deserialize)]
struct RunRecord {
    #[serde(default = "first_default_seeds")]
    seeds: Vec<u64>,
    compare: Value,
    ensemble: Value,
    arms: Vec<ArmRecord>,
}

#[derive(Deserialize)]
struct ArmRecord {
    variant: String,
    point: Point,
    #[serde(deserialize_with = "migrated_settings")]
    settings: StoredSettings,
}

#[derive(Debug)]
pub(super) struct Recorded {
    study: Value,
    /// By variant and point. A variant's first arm also stands under no point, for those that are new.
    arms: HashMap<(String, String), Value>,
    origin: Origin,
}

impl Recorded {
    /// `is_other_model` leaves out what was settled for the run's own models.
    pub fn read(registry: &Registry, folder: &Path, is_other_model: bool) -> Result<Self> {
        let path = folder.join(RUN_RECORD);
        let RunRecord {
            seeds,
            mut compare,
            ensemble,
            arms: records,
        } = read_versioned(&path)?;
        or_baseline(&mut compare, "confirm_seeds", json!([]));
        let mut arms = HashMap::new();
        for ArmRecord {
            variant,
            point,
            settings,
        } in records
        {
            let mut settings = completed(registry, json!(settings));
            // These follow from other keys, or from the machine.
            let mut derived = vec![["train", "select_on"], ["train", "precision"]];
            if is_other_model {
                derived.extend([
                    ["model", "head"],
                    ["input", "layout"],
                    ["input", "max_length"],
                    ["train", "batch_by"],
                ]);
            }
            derived
                .into_iter()
                .for_each(|[section, key]| settings[section][key] = Value::Null);
            settings["budget"] = Value::Null;
            arms.entry(key(&variant, &Point::new()))
                .or_insert_with(|| settings.clone());
            arms.insert(key(&variant, &point), settings);
        }
        Ok(Self {
            study: json!({ "seeds": seeds, "compare": compare, "ensemble": ensemble }),
            arms,
            origin: Origin::new(path.display()),
        })
    }

    pub fn fill_study(&self, root: &mut Node) {
        root.fill(&self.study, &self.origin);
    }

    pub fn fill_arm(&self, variant: &str, point: &Point, tree: &mut Node) {
        let recorded = [point, &Point::new()]
            .into_iter()
            .find_map(|point| self.arms.get(&key(variant, point)));
        let Some(mut settings) = recorded.cloned() else {
            return;
        };
        // `evaluate` adds sets to a record, and not to its spec.
        if let Some(sets) = settings["data"].as_object_mut() {
            sets.retain(|name, _| {
                tree.get("data")
                    .is_some_and(|data| data.get(name).is_some())
            });
        }
        super::fill_arm(tree, settings, &self.origin);
    }
}

/// By its values alone, since an axis may have been renamed.
fn key(variant: &str, point: &Point) -> (String, String) {
    (
        variant.to_owned(),
        json!(point.values().collect::<Vec<_>>()).to_string(),
    )
}

/// With the baseline of each key that the record is too old to have.
fn completed(registry: &Registry, mut settings: Value) -> Value {
    let kinds = [
        ("/learner", "learner"),
        ("/model/head", "head"),
        ("/model/adapter", "adapter"),
        ("/input/layout", "layout"),
        ("/curriculum", "curriculum"),
    ];
    for (pointer, kind) in kinds {
        settings
            .pointer_mut(pointer)
            .into_iter()
            .for_each(|choice| *choice = registry.with_baselines(kind, choice));
    }
    for choice in settings["augment"].as_array_mut().into_iter().flatten() {
        *choice = registry.with_baselines("augmenter", choice);
    }
    for set in settings["data"]
        .as_object_mut()
        .into_iter()
        .flat_map(|sets| sets.values_mut())
    {
        *set = registry.with_baselines("source", set);
        or_baseline(set, "shuffle_options", false.into());
    }
    or_baseline(&mut settings["input"], "keep_question_end", false.into());
    or_baseline(&mut settings["train"], "batch_by", "question".into());
    settings
}

fn or_baseline(table: &mut Value, key: &str, baseline: Value) {
    if let Some(table) = table.as_object_mut() {
        table.entry(key).or_insert(baseline);
    }
}
