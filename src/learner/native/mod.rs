//! Tripos's own tokenizer, layout, encoder, head and optimiser.

mod model;
mod tokens;

use std::path::Path;
use std::sync::Arc;

pub(crate) use model::NativeModel;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Abilities, KEYS, Learner, LearnerSettings, Model, Setup};
use crate::error::Problems;
use crate::nn::{Checkpoint, ModelSettings};
use crate::{Component, Error, Problem, Result};

const PRETRAINED: &str = "model.pretrained";

/// BERT, RoBERTa and DistilBERT, trained by Tripos itself, with every head and layout.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Native {}

impl Component for Native {}

impl Learner for Native {
    /// Runs every check that it can before it gives up, so that the user sees all problems at once.
    fn check(&self, setup: &Setup<'_>) -> Result<Abilities> {
        let (context, settings) = (setup.context, setup.settings);
        let mut problems = Problems::default();
        context.compute.faults.iter().for_each(|fault| problems.push(fault.clone()));
        context.compute.mention_an_idle_card();
        let precision = context.compute.faults.is_empty().then(|| context.compute.settle(settings.train.precision));
        let precision =
            precision.and_then(|settled| keep(&mut problems, "train.precision", settled.map_err(Error::from)));
        if settings.model.adapter.is_some() {
            let problem = Problem::new("the native learner has no adapters").about("model.adapter");
            problems.push(problem.hint("add `learner = \"transformers\"` to the variant"));
        }
        let Some(checkpoint) = keep(&mut problems, PRETRAINED, checkpoint_of(setup)) else {
            return Err(problems.take());
        };
        check_model(&settings.model, &checkpoint, &mut problems);
        let encoding = checkpoint.encoding(context.registry, &settings.input).map_err(Error::from);
        let max_length = keep(&mut problems, "input.max_length", encoding).map(|encoding| encoding.max_length);
        problems.check()?;
        let settled = [("input.max_length", json!(max_length)), ("train.precision", json!(precision))];
        Ok(Abilities {
            reads: KEYS.map(String::from).into(),
            settled: settled.into_iter().map(|(key, value)| (key.to_owned(), value)).collect(),
            files: vec![checkpoint.weights_file()],
            starts_at_random: checkpoint.lacks_pooler() || !checkpoint.has_head(&settings.model.head),
            warnings: warnings(&settings.model, &checkpoint),
            ignores_names: true,
            checkpoint: Some(checkpoint),
            ..Abilities::default()
        })
    }

    fn start(&self, setup: &Setup<'_>) -> Result<Box<dyn Model>> {
        Ok(Box::new(NativeModel::new(setup)?))
    }

    /// What it saves is a checkpoint, so the one that it started from is not needed.
    fn load(&self, setup: &Setup<'_>, folder: &Path) -> Result<Box<dyn Model>> {
        let model = ModelSettings { pretrained: Some(folder.to_owned().into()), ..setup.settings.model.clone() };
        self.start(&Setup { settings: &LearnerSettings { model, ..setup.settings.clone() }, ..*setup })
    }
}

fn keep<T>(problems: &mut Problems, key: &str, result: Result<T>) -> Option<T> {
    problems.keep_with(result, |problem| problem.about(key))
}

pub(crate) fn checkpoint_of(setup: &Setup<'_>) -> Result<Arc<Checkpoint>> {
    let location = setup.pretrained().ok_or_else(|| {
        Problem::new("[model] needs the key `pretrained`").hint("add `pretrained = \"google-bert/bert-base-uncased\"`")
    })?;
    let open = || Checkpoint::open(setup.context.registry, location).map(Arc::new);
    setup.context.memo.checkpoints.get_or_find(location.to_owned(), open)
}

fn check_model(model: &ModelSettings, checkpoint: &Checkpoint, problems: &mut Problems) {
    let layers = checkpoint.architecture.layers;
    if model.freeze_layers > layers {
        let problem = Problem::new(format!("cannot freeze {} layers: the model has {layers}", model.freeze_layers));
        problems.push(problem.about("model.freeze_layers").hint(format!("choose from 0 to {layers}")));
    }
}

fn warnings(model: &ModelSettings, checkpoint: &Checkpoint) -> Vec<String> {
    let encoder = model.pretrained.as_deref().unwrap_or(&checkpoint.folder).display();
    let mut warnings = Vec::new();
    if checkpoint.lacks_pooler() {
        warnings.push(format!("the encoder {encoder} has no pooler, so that layer starts at random, as the head does"));
    }
    if checkpoint.reader.is_some() && !checkpoint.has_head(&model.head) {
        let head = model.head.name();
        warnings.push(format!("the encoder {encoder} was trained with another head, so `{head}` starts at random"));
    }
    warnings
}
