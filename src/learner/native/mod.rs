//! Tripos's own tokenizer, layout, encoder, head and optimiser.

pub(super) mod export;
mod log_probs;
mod model;
mod tokens;

use std::path::Path;
use std::sync::Arc;

pub(crate) use model::NativeModel;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Abilities, ExportRequest, ExportedModel, Learner, Model, Setup};
use crate::base::error::Problems;
use crate::base::fingerprint;
use crate::encode::{Prompt, Shot, ShotPool};
use crate::nn::{Checkpoint, Lora, ModelSettings, Reader, check_memory};
use crate::{Component, Error, Problem, Result};

const PRETRAINED: &str = "model.pretrained";

/// Encoders and language models that Tripos trains itself, with every head and layout.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Native {}

impl Component for Native {}

impl Learner for Native {
    /// Runs every check that it can before it gives up, so that the user sees all problems at once.
    fn check(&self, setup: &Setup<'_>) -> Result<Abilities> {
        let context = setup.context;
        let settings = setup.settings;
        let mut problems = Problems::default();
        context
            .compute
            .faults
            .iter()
            .for_each(|fault| problems.push(fault.clone()));
        context.compute.mention_an_idle_card();
        let precision = context
            .compute
            .faults
            .is_empty()
            .then(|| context.compute.settle(settings.train.precision));
        let precision = precision.and_then(|settled| {
            keep(
                &mut problems,
                "train.precision",
                settled.map_err(Error::from),
            )
        });
        let Some(checkpoint) = keep(&mut problems, PRETRAINED, open_checkpoint(setup)) else {
            return Err(problems.take());
        };
        let reading = keep(
            &mut problems,
            "input.layout",
            resolve_reader(setup, &checkpoint),
        );
        let Some((reader, shots)) = reading else {
            return Err(problems.take());
        };
        let model = ModelSettings {
            head: reader.head.clone(),
            ..settings.model.clone()
        };
        let head = keep(
            &mut problems,
            "model.head",
            checkpoint
                .head(context.registry, &model.head)
                .map_err(Error::from),
        );
        check_model(setup, &checkpoint)
            .into_iter()
            .for_each(|problem| problems.push(problem));
        let encoding = head.and_then(|_| {
            problems.keep(
                checkpoint
                    .encoding(context.registry, &reader)
                    .map_err(Error::from),
            )
        });
        if let Some(precision) = precision.filter(|_| problems.is_empty()) {
            let fits = check_memory(
                context.registry,
                context.compute,
                &checkpoint,
                &model,
                precision,
                setup.trains,
            );
            keep(&mut problems, PRETRAINED, fits);
        }
        problems.check()?;
        let may_see_order = encoding
            .as_ref()
            .is_some_and(|it| it.layout.shows_option_order(&it.context));
        let shares_passages = encoding
            .as_ref()
            .is_some_and(|it| it.layout.shares_passages());
        let random_part = random_part(&checkpoint, &model);
        let settled = [
            ("model.head", json!(reader.head)),
            ("input.layout", json!(reader.input.layout)),
            (
                "input.max_length",
                json!(encoding.map(|encoding| encoding.context.max_length)),
            ),
            ("train.precision", json!(precision)),
        ];
        let prompt = Prompt::from_choice(&reader.input.layout);
        let mut warnings = warnings(setup, &checkpoint);
        warnings.extend(prompt.as_ref().and_then(|prompt| {
            let name = model.pretrained.as_deref().unwrap_or(&checkpoint.folder);
            Some(format!(
                "{} {}",
                name.display(),
                prompt.notice(&checkpoint.tokenizer)?
            ))
        }));
        let mut checkpoint_hash = context
            .memo
            .get_or_try_init(checkpoint.weight_files(), || {
                Ok(fingerprint::hash(&checkpoint.identity(context.registry)))
            })?;
        // The first release tokenised each text between two special tokens as if it stood alone.
        if prompt.is_some_and(|prompt| prompt.has_altered_text(&checkpoint.tokenizer)) {
            checkpoint_hash = fingerprint::hash(&(checkpoint_hash, "text among special tokens"));
        }
        // A prompt always keeps its end.
        let is_read =
            |key: &&String| !checkpoint.is_language_model() || *key != "input.keep_question_end";
        Ok(Abilities {
            reads: settings.by_key().keys().filter(is_read).cloned().collect(),
            settled: settled
                .into_iter()
                .map(|(key, value)| (key.to_owned(), value))
                .collect(),
            files: checkpoint.weight_files(),
            starts_at_random: random_part.is_some(),
            random_part,
            may_see_order,
            shares_passages,
            warnings,
            shots,
            ignores_names: true,
            uses_backend: true,
            checkpoint_hash: Some(checkpoint_hash),
            pinned_name: checkpoint
                .pinned()
                .map(|(name, commit)| format!("{name}@{commit}")),
            base_model: Some(checkpoint.folder.clone()),
            checkpoint: Some(checkpoint),
            ..Abilities::default()
        })
    }

    fn start(&self, setup: &Setup<'_>) -> Result<Box<dyn Model>> {
        Ok(Box::new(NativeModel::new(setup)?))
    }

    fn saves_checkpoints(&self) -> bool {
        true
    }

    fn export(
        &self,
        setup: &Setup<'_>,
        request: &ExportRequest<'_>,
    ) -> Result<Option<ExportedModel>> {
        export::export(setup, request).map(Some)
    }

    fn load(&self, setup: &Setup<'_>, folder: &Path) -> Result<Box<dyn Model>> {
        self.start(&Setup {
            settings: &setup.settings.with_pretrained(folder.to_owned()),
            ..*setup
        })
    }
}

pub(super) fn random_part(checkpoint: &Checkpoint, model: &ModelSettings) -> Option<&'static str> {
    if checkpoint.has_head(&model.head) {
        checkpoint.lacks_pooler().then_some("pooler")
    } else {
        Some("multiple-choice head")
    }
}

fn keep<T>(problems: &mut Problems, key: &str, result: Result<T>) -> Option<T> {
    problems.keep_with(result, |problem| problem.about(key))
}

pub(super) fn open_checkpoint(setup: &Setup<'_>) -> Result<Arc<Checkpoint>> {
    let location = setup.pretrained().ok_or_else(|| {
        Problem::new("[model] needs the key `pretrained`")
            .hint("add `pretrained = \"google-bert/bert-base-uncased\"`")
    })?;
    let open = || Checkpoint::open(setup.context.registry, location).map(Arc::new);
    setup
        .context
        .memo
        .get_or_try_init(location.to_owned(), open)
}

/// The head and input with what the spec leaves to the model settled, and the shots that they show.
fn resolve_reader(setup: &Setup<'_>, checkpoint: &Checkpoint) -> Result<(Reader, Vec<Shot>)> {
    let mut reader = setup.settings.reader();
    if checkpoint.is_language_model() {
        let default = Reader::for_language_models();
        let [is_default_head, is_default_layout] = setup.data.is_default;
        reader.head = if is_default_head {
            default.head
        } else {
            reader.head
        };
        if is_default_layout {
            let fills_blank = json!(reader.input.layout)["fill_blank"] == true;
            reader.input.layout = default.input.layout;
            reader.input.layout.set("fill_blank", fills_blank.into());
        }
    }
    let layout = setup.context.registry.build(&reader.input.layout)?;
    let shots = setup
        .data
        .sealed
        .map_or(Ok(Vec::new()), |sets| layout.shots(ShotPool(sets)))?;
    if !shots.is_empty() {
        reader.input.layout.set("examples", json!(shots));
    }
    if let Some(prompt) = Prompt::from_choice(&reader.input.layout)
        && checkpoint.is_language_model()
        && let Some(template) = prompt.whole_chat_template(&checkpoint.tokenizer)?
    {
        // As a setting it is hashed, and goes wherever the model goes.
        reader.input.layout.set("chat", true.into());
        reader.input.layout.set("chat_template", template.into());
    }
    Ok((reader, shots))
}

fn check_model(setup: &Setup<'_>, checkpoint: &Checkpoint) -> Vec<Problem> {
    let model = &setup.settings.model;
    let layers = checkpoint.transformer.layers;
    let mut problems = Vec::new();
    if model.freeze_layers > layers {
        let problem = Problem::new(format!(
            "cannot freeze {} layers: the model has {layers}",
            model.freeze_layers
        ));
        problems.push(
            problem
                .about("model.freeze_layers")
                .hint(format!("choose from 0 to {layers}")),
        );
    }
    let Ok(Some(lora)) = model.lora(setup.context.registry) else {
        return problems;
    };
    let saved = checkpoint.adapter.as_ref().map(|saved| saved.lora);
    let problem = match saved.filter(|saved| (saved.rank, saved.alpha) != (lora.rank, lora.alpha)) {
        _ if model.freeze_layers == layers => {
            Problem::new("every layer is frozen, so there is nothing to adapt")
                .hint("lower `model.freeze_layers`")
        }
        Some(Lora { rank, alpha, .. }) => Problem::new(format!(
            "the model has an adapter already, of rank {rank} and alpha {}",
            alpha.get()
        ))
        .hint("give the same two to train it further, or start from `tripos export --merge`"),
        None => return problems,
    };
    problems.push(problem.about("model.adapter"));
    problems
}

fn warnings(setup: &Setup<'_>, checkpoint: &Checkpoint) -> Vec<String> {
    let model = &setup.settings.model;
    let encoder = model
        .pretrained
        .as_deref()
        .unwrap_or(&checkpoint.folder)
        .display();
    let mut warnings = Vec::new();
    if checkpoint.spare_rows() > 0 {
        let spare = checkpoint.spare_rows();
        let rows = checkpoint.transformer.vocabulary;
        warnings.push(format!(
            "the tokenizer of {encoder} reaches {} of its {rows} words; a few spare ones are usual, and many mean that it is cut off or another model's",
            rows - spare
        ));
    }
    if checkpoint.lacks_pooler() {
        warnings.push(format!(
            "the encoder {encoder} has no pooler, so that layer starts at random, as the head does"
        ));
    }
    if checkpoint.reader.is_some() && !checkpoint.has_head(&model.head) {
        let head = model.head.name();
        warnings.push(format!(
            "the encoder {encoder} was trained with another head, so `{head}` starts at random"
        ));
    }
    warnings
}
