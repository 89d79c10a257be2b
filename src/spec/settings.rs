//! Everything that decides what one arm trains.

use std::num::NonZeroUsize;
use std::path::Path;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::check_name;
use super::sets::SetSettings;
use crate::augment::Augmenter;
use crate::component::node::{Node, Value};
use crate::component::values;
use crate::component::{Reading, Uses};
use crate::curriculum::AnyCurriculum;
use crate::encode::InputSettings;
use crate::nn::{ModelSettings, Precision};
use crate::{Choice, Fraction, NonNegative, Positive, Problem, Registry, Result};

pub(super) const SECTIONS: [&str; 7] = ["data", "model", "input", "train", "curriculum", "augment", "budget"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Settings {
    pub data: IndexMap<String, SetSettings>,
    pub model: ModelSettings,
    pub input: InputSettings,
    pub train: TrainSettings,
    pub curriculum: Choice<dyn AnyCurriculum>,
    pub augment: Vec<Choice<dyn Augmenter>>,
    pub budget: Option<Budget>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct TrainSettings {
    /// May be fractional.
    pub epochs: Positive,
    /// Questions in an optimiser step, however memory splits it.
    pub batch_size: NonZeroUsize,
    /// AdamW's peak rate.
    pub learning_rate: Positive,
    pub weight_decay: NonNegative,
    /// Share of the steps.
    pub warmup: Fraction,
    pub decay: Decay,
    /// The largest norm of all gradients together; 0 turns clipping off.
    pub clip: NonNegative,
    pub precision: Precision,
    /// The dev sets that choose the checkpoint. By default, the last stage's sets.
    pub select_on: Option<Vec<String>>,
    /// Which checkpoint is kept.
    pub keep: Keep,
    /// Stop after this many evaluations in a row without a better dev accuracy.
    pub patience: Option<NonZeroUsize>,
    /// Steps between evaluations. By default, an epoch.
    pub eval_every: Option<NonZeroUsize>,
    /// Steps between saves of the state. By default, five minutes.
    pub checkpoint_every: Option<NonZeroUsize>,
    /// Leave out training passages that copy a dev or test passage of any set.
    pub drop_leaked: bool,
}

impl Default for TrainSettings {
    fn default() -> Self {
        Self {
            epochs: Positive::new(3.0),
            batch_size: const { NonZeroUsize::new(32).unwrap() },
            learning_rate: Positive::new(5e-5),
            weight_decay: NonNegative::new(0.01),
            warmup: Fraction::new(0.1),
            decay: Decay::Linear,
            clip: NonNegative::new(1.0),
            precision: Precision::Auto,
            select_on: None,
            keep: Keep::Best,
            patience: None,
            eval_every: None,
            checkpoint_every: None,
            drop_leaked: false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Decay {
    Linear,
    Cosine,
    Constant,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Keep {
    Best,
    Last,
}

/// How many questions an arm trains on, in place of what its epochs come to.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Budget {
    /// As many as this variant.
    Match(String),
    Questions(NonZeroUsize),
}

impl Settings {
    pub(super) fn read(registry: &Registry, arm: &Node) -> Result<(Self, Uses)> {
        let (settings, _) = Self::read_once(registry, arm)?;
        // Components that were left to their defaults are only settled by a second reading.
        Self::read_once(registry, &Node::from_json(&settings.json(), &arm.origin.at_working_directory()))
    }

    fn read_once(registry: &Registry, arm: &Node) -> Result<(Self, Uses)> {
        let reading = Reading::new(registry);
        let nothing = Node::empty_table(&arm.origin);
        let section = |key| arm.get(key).unwrap_or(&nothing);

        let data = read_sets(&reading, section("data"));
        let mut model: Option<ModelSettings> =
            reading.read(&with_default_type(section("model"), "head", "linear"), "model", &[]);
        if let (Some(model), Some(written)) = (&mut model, section("model").get("encoder").and_then(Node::text)) {
            // A hub name looks like a relative path, and is one only if that folder exists.
            if !model.encoder.exists() && crate::nn::is_hub_name(written) {
                model.encoder = Path::new(written).to_owned().into();
            }
        }
        let input = reading.read(&with_default_type(section("input"), "layout", "paired"), "input", &[]);
        let train = reading.read(section("train"), "train", &[]);
        let curriculum = with_default_type(arm, "curriculum", "mixed");
        let curriculum = curriculum.get("curriculum").and_then(|node| reading.read(node, "curriculum", &[]));
        let augment = arm.get("augment").map_or(Some(Vec::new()), |node| reading.read(node, "augment", &[]));
        let budget = arm.get("budget").and_then(|node| reading.read(node, "budget", &[]));

        let uses = reading.finish()?;
        let (Some(model), Some(input), Some(train), Some(curriculum), Some(augment)) =
            (model, input, train, curriculum, augment)
        else {
            unreachable!("a section that cannot be read reports a problem");
        };
        Ok((Self { data, model, input, train, curriculum, augment, budget }, uses))
    }

    /// In the form that a spec can hold, with paths marked as such.
    pub fn json(&self) -> serde_json::Value {
        serde_json::to_value(self).expect("settings came from text")
    }

    /// As a person would write them.
    pub fn with_paths(&self) -> serde_json::Value {
        let mut json = self.json();
        values::map_paths(&mut json, &|path| path);
        json
    }

    /// As they are hashed.
    pub fn without_paths(&self) -> serde_json::Value {
        let mut json = self.json();
        values::map_paths(&mut json, &|_| serde_json::Value::Null);
        json
    }
}

/// Lets a spec give settings for the default component without naming it.
pub(super) fn with_default_type(section: &Node, key: &str, name: &str) -> Node {
    let mut section = section.clone();
    let origin = section.origin.clone();
    if let Value::Table(table) = &mut section.value {
        let choice = table.entry(key.to_owned()).or_insert_with(|| Node::empty_table(&origin));
        if let Value::Table(settings) = &mut choice.value {
            settings.entry("type".to_owned()).or_insert(Node { value: Value::Text(name.to_owned()), origin });
        }
    }
    section
}

fn read_sets(reading: &Reading<'_>, data: &Node) -> IndexMap<String, SetSettings> {
    let Some(sets) = data.table().filter(|sets| !sets.is_empty() && !sets.contains_key("type")) else {
        let hint = "add a table such as [data.middle], with `type = \"race\"` and a `path`";
        reading.report(Problem::new("the spec names no set of questions").at(&data.origin).hint(hint));
        return IndexMap::new();
    };
    let read = |(name, node): (&String, &Node)| {
        if let Err(problem) = check_name("set", name, &[crate::names::ALL_SETS]) {
            reading.report(problem.at(&node.origin));
        }
        Some((name.clone(), SetSettings::read(reading, node, name)?))
    };
    sets.iter().filter_map(read).collect()
}
