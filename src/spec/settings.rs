//! Everything that decides what one arm trains.

use std::num::NonZeroUsize;
use std::path::Path;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::check_set_name;
use super::sets::SetSettings;
use crate::base::error::Problems;
use crate::component::node::{Node, Origin, Value};
use crate::component::{SettingsReader, Uses, values};
use crate::encode::{InputSettings, PROMPT};
use crate::learner::{Learner, LearnerSettings, NATIVE};
use crate::methods::augment::Augmenter;
use crate::methods::curriculum::{AnyCurriculum, BatchBy};
use crate::nn::{LIKELIHOOD, ModelSettings, StepSettings};
use crate::{Choice, Fraction, NonNegative, Positive, Problem, Registry, Result};

pub(super) const SECTIONS: [&str; 8] = [
    "data",
    "learner",
    "model",
    "input",
    "train",
    "curriculum",
    "augment",
    "budget",
];

/// An adapter starts at zero, and barely moves at the rate that suits a whole model.
const ADAPTER_LEARNING_RATE: f64 = 5e-4;

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Settings {
    pub data: IndexMap<String, SetSettings>,
    pub learner: Choice<dyn Learner>,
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
    /// May be fractional. An epoch counts augmented copies too. With 0, the model is evaluated as it comes.
    pub epochs: NonNegative,
    /// Questions in an optimiser step, however memory splits it.
    pub batch_size: NonZeroUsize,
    /// With `passage`, a passage's questions come in a row, so that a step reads it once and holds fewer passages. By default
    /// that under `shared_passage` or a prompt, and else `question`.
    pub batch_by: BatchBy,
    /// AdamW's peak rate. With an adapter, the default is 5e-4.
    pub learning_rate: Positive,
    /// Not applied to biases and norms.
    pub weight_decay: NonNegative,
    /// Share of the steps.
    pub warmup: Fraction,
    /// Of the learning rate.
    pub decay: Decay,
    // Read apart from the rest, since serde would lose the place of a problem under `flatten`.
    #[serde(skip)]
    pub step: StepSettings,
    /// The dev sets that choose the checkpoint. By default, the last stage's sets.
    pub select_on: Option<Vec<String>>,
    /// Which checkpoint is kept. By default the `best` on dev in the last stage, or the `last` where no test question has a label.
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
            epochs: NonNegative::new(3.0),
            batch_size: const { NonZeroUsize::new(32).unwrap() },
            batch_by: BatchBy::Question,
            learning_rate: Positive::new(5e-5),
            weight_decay: NonNegative::new(0.01),
            warmup: Fraction::new(0.1),
            decay: Decay::Linear,
            step: StepSettings::default(),
            select_on: None,
            keep: Keep::Best,
            patience: None,
            eval_every: None,
            checkpoint_every: None,
            drop_leaked: true,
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

/// How many questions an arm trains on: `{ match = "VARIANT" }` or `{ questions = N }`. All its stages are scaled alike.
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
        Self::read_once(
            registry,
            &Node::from_json(&settings.json(), &Origin::new(&arm.origin)),
        )
    }

    fn read_once(registry: &Registry, arm: &Node) -> Result<(Self, Uses)> {
        let reader = &mut SettingsReader::new(registry);
        let nothing = Node::empty_table(&arm.origin);
        let section = |key| arm.get(key).unwrap_or(&nothing);
        let model = with_fitting_type(registry, section("model"), "head", "linear", LIKELIHOOD);
        let input = with_fitting_type(registry, section("input"), "layout", "paired", PROMPT);

        let mut problems = Problems::default();
        let data = problems.keep(read_sets(reader, section("data")));
        let learner =
            problems.keep(reader.read(&with_default_type(section("learner"), NATIVE), "learner"));
        let model = problems.keep(read_model(reader, model));
        let input = problems.keep(reader.read(&input, "input"));
        let has_adapter = model.as_ref().is_some_and(|model| model.adapter.is_some());
        let train = problems.keep(read_train(reader, section("train"), has_adapter));
        let curriculum = problems.keep(reader.read(
            &with_default_type(section("curriculum"), "mixed"),
            "curriculum",
        ));
        let augment = arm
            .get("augment")
            .and_then(|node| problems.keep(reader.read(node, "augment")))
            .unwrap_or_default();
        let budget = arm
            .get("budget")
            .and_then(|node| problems.keep(reader.read(node, "budget")));
        let settings = || {
            Some(Self {
                data: data?,
                learner: learner?,
                model: model?,
                input: input?,
                train: train?,
                curriculum: curriculum?,
                augment,
                budget,
            })
        };
        let settings = settings()
            .filter(|_| problems.is_empty())
            .ok_or_else(|| problems.take())?;
        Ok((settings, std::mem::take(&mut reader.uses)))
    }

    /// In the form that a spec can hold, with paths marked as such.
    pub fn json(&self) -> serde_json::Value {
        let mut json = serde_json::json!(self);
        for (key, value) in serde_json::json!(self.train.step)
            .as_object()
            .into_iter()
            .flatten()
        {
            json["train"][key] = value.clone();
        }
        json
    }

    /// As a person would write them.
    pub fn with_paths(&self) -> serde_json::Value {
        let mut json = self.json();
        values::unmark_paths(&mut json);
        json
    }

    pub fn learner_settings(&self) -> LearnerSettings {
        LearnerSettings {
            model: self.model.clone(),
            input: self.input.clone(),
            train: self.train.step,
        }
    }

    pub fn set_learner_settings(&mut self, settings: LearnerSettings) {
        self.model = settings.model;
        self.input = settings.input;
        self.train.step = settings.train;
    }

    pub fn trains(&self) -> bool {
        self.train.epochs.get() > 0.0
    }
}

fn read_train(
    reader: &mut SettingsReader<'_>,
    node: &Node,
    has_adapter: bool,
) -> Result<TrainSettings> {
    let (step, mut train): (StepSettings, TrainSettings) =
        reader.read_flattened(node, "train", StepSettings::KEYS)?;
    if step.betas.iter().any(|beta| beta.get() == 1.0) {
        let problem = Problem::new("a beta of 1 never learns").hint("choose numbers below 1");
        return Err(problem.at(node.origin_of(&["betas"])).into());
    }
    if has_adapter && node.get("learning_rate").is_none() {
        train.learning_rate = Positive::new(ADAPTER_LEARNING_RATE);
    }
    Ok(TrainSettings { step, ..train })
}

fn read_model(reader: &mut SettingsReader<'_>, mut node: Node) -> Result<ModelSettings> {
    if let Some(adapter) = node.remove("adapter") {
        node.set(&["adapter"], with_default_type(&adapter, "lora"))?;
    }
    let mut model: ModelSettings = reader.read(&node, "model")?;
    if let Some((path, written)) = model
        .pretrained
        .as_mut()
        .zip(node.get("pretrained").and_then(Node::text))
    {
        // A hub name looks like a relative path, and is one only if that folder exists.
        if !path.exists() && crate::nn::is_hub_name(written) {
            *path = Path::new(written).to_owned().into();
        }
    }
    if model.dropout.is_some_and(|rate| rate.get() == 1.0) {
        let problem = Problem::new("a dropout of 1 drops everything")
            .hint("choose a rate below 1, such as 0.1");
        return Err(problem.at(node.origin_of(&["dropout"])).into());
    }
    Ok(model)
}

/// Encoders and language models each have a default of this kind. The settings that are given tell which is meant.
fn with_fitting_type(
    registry: &Registry,
    section: &Node,
    kind: &str,
    default: &str,
    other: &str,
) -> Node {
    let mut section = section.clone();
    let nothing = Node::empty_table(&section.origin);
    if let Value::Table(table) = &mut section.value {
        let choice = table.entry(kind.to_owned()).or_insert(nothing);
        let mut keys = choice
            .table()
            .into_iter()
            .flat_map(|settings| settings.keys());
        let name = if keys.any(|key| {
            registry.has_setting(kind, other, key) && !registry.has_setting(kind, default, key)
        }) {
            other
        } else {
            default
        };
        *choice = with_default_type(choice, name);
    }
    section
}

/// Lets a spec give settings for the default component without naming it.
pub(super) fn with_default_type(choice: &Node, name: &str) -> Node {
    let mut typed = choice.clone();
    if let Value::Table(settings) = &mut typed.value {
        let name = Node::new(Value::Text(name.to_owned()), &choice.origin);
        settings.entry("type".to_owned()).or_insert(name);
    }
    typed
}

fn read_sets(
    reader: &mut SettingsReader<'_>,
    data: &Node,
) -> Result<IndexMap<String, SetSettings>> {
    let Some(nodes) = data
        .table()
        .filter(|sets| !sets.is_empty() && !sets.contains_key("type"))
    else {
        let hint = "add a table such as [data.middle], with `type = \"race\"` and a `path`";
        return Err(Problem::new("the spec names no set of questions")
            .at(&data.origin)
            .hint(hint)
            .into());
    };
    let mut problems = Problems::default();
    let mut sets = IndexMap::new();
    for (name, node) in nodes {
        problems.keep_at(&node.origin, check_set_name(name).map_err(Into::into));
        sets.extend(
            problems
                .keep(SetSettings::read(reader, node, name))
                .map(|set| (name.clone(), set)),
        );
    }
    problems.check().map(|()| sets)
}
