//! A folder in Transformers' format: configuration, tokenizer and weights. PEFT's adapter may lie on top of it.

mod base;
mod exported;
mod faults;
mod hub;
mod loader;
mod names;
mod portable;
mod published;
mod saved_adapter;
mod saving;
mod tensor_file;
mod tensors;
mod tying;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub(crate) use base::{BaseModel, copy_tokenizer};
use burn::tensor::Device;
pub(crate) use exported::ExportNotes;
pub(crate) use hub::is_hub_name;
pub(crate) use portable::{CheckpointFiles, strip_local_paths};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
pub(crate) use tensor_file::TensorFile;

use self::faults::{check_config, check_family, check_files, family_of};
use self::published::PublishedWeights;
use self::saved_adapter::SavedAdapter;
use super::heads::TRANSFORMERS_HEAD;
use super::{AnyHead, Family, Init, LIKELIHOOD, Likelihood, Role, Transformer, WeightSpec};
use crate::base::files::{self, MIB};
use crate::base::versioned;
use crate::component::Kind;
use crate::encode::{Context, Encoding, InputSettings, PROMPT, Prompt, Tokenizer};
use crate::{Choice, Problem, Registry, Result, Seed};

const DEFAULT_LENGTH: usize = 512;
const CONFIG: &str = "config.json";
const WEIGHTS: &str = "model.safetensors";
const READER: &str = "tripos.json";

/// How a trained model reads and scores a question.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Reader {
    pub head: Choice<dyn AnyHead>,
    #[serde(deserialize_with = "InputSettings::stored")]
    pub input: InputSettings,
}

impl Reader {
    /// Transformers' format has no place for it, so it lies in a file of ours.
    pub fn save(&self, folder: &Path) -> Result<()> {
        versioned::write_versioned(&folder.join(READER), self)
    }

    pub fn saved_in(folder: &Path) -> Result<Option<Self>> {
        folder
            .join(READER)
            .exists()
            .then(|| versioned::read_versioned(&folder.join(READER)))
            .transpose()
    }

    /// That of a trial's model or of an export.
    pub fn from_model(location: &Path) -> Result<Option<Self>> {
        Self::saved_in(&exported::model_in(location))
    }

    fn linear() -> Self {
        Self {
            head: Choice::named(TRANSFORMERS_HEAD),
            input: InputSettings::default(),
        }
    }

    pub fn for_language_models() -> Self {
        let input = InputSettings {
            layout: Choice::from_component(PROMPT, &Prompt::default()),
            ..InputSettings::default()
        };
        Self {
            head: Choice::from_component(LIKELIHOOD, &Likelihood::default()),
            input,
        }
    }
}

/// A checkpoint whose files were found to fit each other. Its weights are not loaded yet.
pub(crate) struct Checkpoint {
    pub folder: PathBuf,
    /// The name and commit of a model from the hub.
    pub snapshot: Option<(String, String)>,
    config: Map<String, Value>,
    pub transformer: Transformer,
    pub(super) weights: Vec<WeightSpec>,
    pub tokenizer: Arc<Tokenizer>,
    pub adapter: Option<SavedAdapter>,
    /// None for an encoder that was never trained on multiple choice.
    pub reader: Option<Reader>,
    weight_files: Vec<PathBuf>,
    weights_hash: OnceLock<String>,
    /// For each of `weights`, its name in the files. None for a pooler that they lack.
    stored_names: Vec<Option<String>>,
    encoder_identity: String,
    encoder_version: u32,
}

impl Checkpoint {
    /// `location` is a checkpoint's or an adapter's folder, an export, or a hub name.
    pub fn open(registry: &Registry, location: &Path) -> Result<Self> {
        let location = &exported::model_in(location);
        Self::open_on_base(registry, location)?
            .map_or_else(|| Self::open_whole(registry, location), Ok)
    }

    fn open_whole(registry: &Registry, location: &Path) -> Result<Self> {
        let (folder, snapshot) = locate(registry, location)?;
        // First, since a family that we lack may also have weights in a form that we don't read.
        check_family(registry, &folder.join(CONFIG))?;
        check_files(&folder)?;
        let config_path = folder.join(CONFIG);
        let in_config = |problem: Problem| problem.at(config_path.display());
        let config: Map<String, Value> = files::read_json(&config_path, 16 * MIB)?;
        check_config(&config).map_err(in_config)?;
        let model_type = family_of(&config);
        let entry = registry.entry("encoder", model_type).map_err(in_config)?;
        let encoder_identity = entry.identity.clone();
        let encoder_version = entry.version;
        let transformer = describe(registry, &config).map_err(in_config)?;
        let files = PublishedWeights::open(&folder)?;
        let mut checkpoint = Self {
            stored_names: names::find(&transformer, &files)?,
            weights: transformer.weights(),
            weight_files: files.files(),
            weights_hash: OnceLock::new(),
            tokenizer: Arc::new(Tokenizer::load(&folder, &config)?),
            reader: Reader::saved_in(&folder)?,
            adapter: None,
            folder,
            snapshot,
            config,
            transformer,
            encoder_identity,
            encoder_version,
        };
        checkpoint.take_stored_output(registry, &files)?;
        checkpoint.check_tokenizer()?;
        checkpoint.reader = checkpoint
            .reader
            .take()
            .or_else(|| checkpoint.published_reader());
        Ok(checkpoint)
    }

    fn published_reader(&self) -> Option<Reader> {
        if self.is_language_model() {
            return Some(Reader::for_language_models());
        }
        let class = self
            .config
            .get("architectures")
            .and_then(|classes| classes[0].as_str());
        (class == Some(self.transformer.names.class)).then(Reader::linear)
    }

    /// Whether a folder holds a model of a family that has no encoder here.
    pub fn is_foreign(registry: &Registry, folder: &Path) -> bool {
        check_family(registry, &folder.join(CONFIG)).is_err()
    }

    pub fn is_language_model(&self) -> bool {
        self.transformer.names.output.is_some()
    }

    /// The name and commit, if all of it comes from the hub.
    pub fn pinned(&self) -> Option<&(String, String)> {
        self.snapshot.as_ref().filter(|_| self.adapter.is_none())
    }

    pub fn weight_files(&self) -> Vec<PathBuf> {
        self.weight_files
            .iter()
            .chain(self.adapter.iter().map(|adapter| &adapter.file))
            .cloned()
            .collect()
    }

    /// Everything in it that can change a result, besides its weights.
    pub fn identity(&self, registry: &Registry) -> Value {
        // A language model's head has no weights to pass on.
        let reader = self.reader.as_ref().filter(|_| !self.is_language_model());
        let head = reader.map(|reader| registry.canonical("head", &json!(reader.head)));
        let tokenizer = &self.tokenizer;
        let base = json!([
            self.hashed_config(),
            self.encoder_identity,
            self.encoder_version,
            tokenizer.fingerprint,
            head
        ]);
        let scale = self.adapter.as_ref().map(|adapter| adapter.lora.scale());
        if scale.is_none() && !self.is_language_model() {
            base
        } else {
            json!([base, scale, tokenizer.first_token])
        }
    }

    fn hashed_config(&self) -> Map<String, Value> {
        let mut config = self.config.clone();
        config.retain(|key, _| !matches!(key.as_str(), "_name_or_path" | "transformers_version"));
        config.sort_keys();
        config
    }

    /// The head, if this model can have it.
    pub fn head(
        &self,
        registry: &Registry,
        choice: &Choice<dyn AnyHead>,
    ) -> Result<Box<dyn AnyHead>, Problem> {
        let head = registry.build(choice)?;
        self.check_fit(choice, head.is_for_language_models(), LIKELIHOOD)?;
        if self.is_language_model()
            && !head
                .build(&mut Init::new(1, 1, &Device::flex(), Seed::new(0)))
                .1
                .0
                .is_empty()
        {
            return Err(Problem::new(
                "a language model's head cannot have parameters",
            ));
        }
        Ok(head)
    }

    /// How to feed this checkpoint, if it can take such input. A problem names the key that it is about.
    pub fn encoding(&self, registry: &Registry, reader: &Reader) -> Result<Encoding, Problem> {
        let input = &reader.input;
        let about_layout = |problem: Problem| problem.about("input.layout");
        let mut layout = registry.build(&input.layout).map_err(about_layout)?;
        self.check_fit(&input.layout, layout.is_for_language_models(), PROMPT)
            .map_err(about_layout)?;
        let default_length = if self.is_language_model() {
            usize::MAX
        } else {
            DEFAULT_LENGTH
        };
        let context = Context {
            reads: self
                .head(registry, &reader.head)
                .map_err(|problem| problem.about("model.head"))?
                .reads(),
            max_length: self.max_length(
                input,
                default_length,
                layout.shortest(&self.tokenizer.frame),
            )?,
            token_budget: usize::MAX,
            tokenizer: self.tokenizer.clone(),
            omit: input.omit.clone(),
        };
        layout.prepare(&context).map_err(about_layout)?;
        // A prompt always keeps its end.
        let keeps_question_end = input.keep_question_end || self.is_language_model();
        Ok(Encoding {
            layout,
            context,
            keeps_question_end,
            copies_prefixes: false,
        })
    }

    /// `built_in` is a choice of that kind for language models.
    fn check_fit<K: Kind + ?Sized>(
        &self,
        choice: &Choice<K>,
        is_for_language_models: bool,
        built_in: &str,
    ) -> Result<(), Problem> {
        let chosen = format!("the {} `{}`", K::NAME, choice.name());
        match (is_for_language_models, self.is_language_model()) {
            (true, false) => Err(Problem::new(format!(
                "{chosen} is only for language models"
            ))),
            (false, true) => Err(Problem::new(format!(
                "{chosen} is for encoders, and this is a language model"
            ))
            .hint(format!("choose `{built_in}`, or leave the key out"))),
            _ => Ok(()),
        }
    }

    fn max_length(
        &self,
        input: &InputSettings,
        default: usize,
        shortest: usize,
    ) -> Result<usize, Problem> {
        let positions = self
            .transformer
            .position_rows
            .saturating_sub(self.transformer.first_position);
        let max_length = input.max_length.map_or(default.min(positions), Into::into);
        let fault = if max_length > positions {
            format!("is past the model's {positions} positions")
        } else if max_length < shortest {
            "leaves no room for text".to_owned()
        } else {
            return Ok(max_length);
        };
        let problem = Problem::new(format!("a `max_length` of {max_length} {fault}"))
            .about("input.max_length");
        Err(problem.hint(format!("choose from {shortest} to {positions}")))
    }

    pub fn lacks_pooler(&self) -> bool {
        let is_adapted = |spec: &WeightSpec| {
            self.adapter
                .as_ref()
                .is_some_and(|adapter| adapter.holds(&spec.name))
        };
        self.weights
            .iter()
            .zip(&self.stored_names)
            .any(|(spec, stored)| stored.is_none() && !is_adapted(spec))
    }

    pub fn has_head(&self, head: &Choice<dyn AnyHead>) -> bool {
        self.is_language_model()
            || self
                .reader
                .as_ref()
                .is_some_and(|reader| reader.head == *head)
    }

    /// Whether only the fused kernels read this weight, and always in the precision of activations.
    pub(super) fn is_multiplied_as_it_is(&self, weight: &WeightSpec) -> bool {
        let is_words = weight.role == Role::Embedding
            && weight.shape.first() == Some(&self.transformer.vocabulary);
        let is_saved = self
            .adapter
            .as_ref()
            .is_some_and(|adapter| adapter.holds(&weight.name));
        weight.shape.len() == 2
            && !is_saved
            && (is_words || matches!(weight.role, Role::Layer(_) | Role::Top))
    }
}

fn describe(registry: &Registry, config: &Map<String, Value>) -> Result<Transformer, Problem> {
    let choice = Choice::<dyn Family>::with_settings(family_of(config), config.clone());
    let transformer = registry.build(&choice)?.transformer()?;
    transformer.check().map(|()| transformer)
}

/// The folder and, for a model from the hub, its name and commit.
fn locate(registry: &Registry, location: &Path) -> Result<(PathBuf, Option<(String, String)>)> {
    match location.to_str() {
        _ if location.is_dir() => Ok((location.to_owned(), None)),
        _ if location.exists() => {
            let problem = Problem::new(format!(
                "{} is a file, and a checkpoint is a folder",
                location.display()
            ));
            Err(problem
                .hint(format!("name the folder that holds {CONFIG} and {WEIGHTS}"))
                .into())
        }
        Some(text) if is_hub_name(text) => {
            let (name, revision) = hub::name_and_revision(text);
            let snapshot = hub::fetch(registry, name, revision)?;
            Ok((snapshot.folder, Some((name.to_owned(), snapshot.commit))))
        }
        _ => Err(Problem::unreadable(location, "there is no such folder").into()),
    }
}
