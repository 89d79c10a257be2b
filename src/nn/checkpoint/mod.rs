//! A folder in Transformers' format: configuration, tokenizer and weights.

mod hub;
mod names;
mod tensor_file;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use burn::tensor::Device;
pub(crate) use hub::is_hub_name;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
pub(crate) use tensor_file::TensorFile;

use super::heads::{self, TRANSFORMERS_HEAD};
use super::layers::{USUAL_SPREAD, normal};
use super::weights::Weight;
use super::{AnyHead, Architecture, Encoder, Weights};
use crate::component::REPLACED_BY;
use crate::encode::{Encoding, InputSettings, Tokenizer};
use crate::files::{self, MIB};
use crate::{Choice, Problem, Registry, Result, Seed, fingerprint, versioned};

const USUAL_LENGTH: usize = 380;
const CONFIG: &str = "config.json";
const WEIGHTS: &str = "model.safetensors";
const READER: &str = "tripos.json";
const CONVERT: &str =
    "load the model in Transformers and call `save_pretrained(folder)`, which writes model.safetensors";

/// How a trained model reads and scores a question.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Reader {
    pub head: Choice<dyn AnyHead>,
    pub input: InputSettings,
}

/// A checkpoint whose files were found to fit each other. Its weights are not loaded yet.
pub(crate) struct Checkpoint {
    pub folder: PathBuf,
    config: Map<String, Value>,
    pub encoder: Box<dyn Encoder>,
    pub architecture: Architecture,
    pub tokenizer: Arc<Tokenizer>,
    /// None for a model that was never trained on multiple choice.
    pub reader: Option<Reader>,
    /// Whether Tripos wrote it, with the head's weights under their prefix.
    is_ours: bool,
    /// For each of the architecture's weights, its name in the file. None for a pooler that it lacks.
    stored_names: Vec<Option<String>>,
    encoder_identity: String,
    encoder_version: u32,
}

impl Checkpoint {
    /// `location` is a checkpoint's folder or a hub name.
    pub fn open(registry: &Registry, location: &Path) -> Result<Self> {
        let folder = locate(registry, location)?;
        // First, since a family that we lack may also have weights in a form that we don't read.
        check_family(registry, &folder.join(CONFIG))?;
        check_files(&folder)?;
        let config_path = folder.join(CONFIG);
        let in_config = |problem: Problem| problem.at(config_path.display());
        let config: Map<String, Value> = files::read_json(&config_path, 16 * MIB)?;
        let model_type = family_of(&config);
        let entry = registry.entry("encoder", model_type).map_err(in_config)?;
        let (encoder_identity, encoder_version) = (entry.identity.clone(), entry.version);
        let encoder: Box<dyn Encoder> =
            registry.build(&Choice::with_settings(model_type, config.clone())).map_err(in_config)?;
        let architecture = encoder.architecture().map_err(in_config)?;
        let stored_names = names::find(&architecture, &TensorFile::open(&folder.join(WEIGHTS))?)?;
        let tokenizer = Arc::new(Tokenizer::load(&folder)?);
        check_vocabulary(&folder, tokenizer.size(), architecture.vocabulary)?;

        let is_ours = folder.join(READER).exists();
        let reader = if is_ours {
            Some(versioned::read_versioned(&folder.join(READER))?)
        } else {
            let class = config.get("architectures").and_then(|classes| classes[0].as_str());
            (class == Some(architecture.multiple_choice_class))
                .then(|| Reader { head: Choice::named(TRANSFORMERS_HEAD), input: InputSettings::default() })
        };
        Ok(Self {
            folder,
            config,
            encoder,
            architecture,
            tokenizer,
            reader,
            is_ours,
            stored_names,
            encoder_identity,
            encoder_version,
        })
    }

    /// Whether a folder holds a model of a family that has no encoder here.
    pub fn is_foreign(registry: &Registry, folder: &Path) -> bool {
        check_family(registry, &folder.join(CONFIG)).is_err()
    }

    pub fn weights_file(&self) -> PathBuf {
        self.folder.join(WEIGHTS)
    }

    /// Everything in it that can change a result, besides its weights.
    pub fn identity(&self, registry: &Registry) -> Value {
        let head = self.reader.as_ref().map(|reader| registry.canonical("head", &json!(reader.head)));
        json!([self.hashed_config(), self.encoder_identity, self.encoder_version, self.tokenizer.fingerprint, head])
    }

    /// What format 1 called it, given the hash of its weights. None if a plugin's encoder stands in for ours.
    pub fn format_1_hash(&self, weights: &str) -> Option<String> {
        let head = self.reader.as_ref().map(|reader| &reader.head);
        let parts = (self.hashed_config(), self.encoder_version, self.tokenizer.format_1_hash(), weights, head);
        (!self.encoder_identity.contains(REPLACED_BY)).then(|| fingerprint::of(&parts))
    }

    fn hashed_config(&self) -> Map<String, Value> {
        let mut config = self.config.clone();
        config.retain(|key, _| !matches!(key.as_str(), "_name_or_path" | "transformers_version"));
        config.sort_keys();
        config
    }

    /// How to feed this checkpoint, if it can take such input.
    pub fn encoding(&self, registry: &Registry, input: &InputSettings) -> Result<Encoding, Problem> {
        let (layout, positions) = (registry.build(&input.layout)?, self.architecture.positions);
        let max_length = input.max_length.map_or(USUAL_LENGTH.min(positions), Into::into);
        let shortest = layout.shortest(&self.tokenizer.frame);
        let fault = if max_length > positions {
            format!("is past the model's {positions} positions")
        } else if max_length < shortest {
            "leaves no room for text".to_owned()
        } else {
            return Ok(Encoding::new(self.tokenizer.clone(), layout, max_length, input));
        };
        Err(Problem::new(format!("a `max_length` of {max_length} {fault}"))
            .hint(format!("choose from {shortest} to {positions}")))
    }

    pub fn lacks_pooler(&self) -> bool {
        self.stored_names.contains(&None)
    }

    pub fn has_head(&self, head: &Choice<dyn AnyHead>) -> bool {
        self.reader.as_ref().is_some_and(|reader| reader.head == *head)
    }

    /// The encoder's weights, followed by the head's: the checkpoint's own if it has that head, or else `new`.
    pub(super) fn load(
        &self,
        head: &Choice<dyn AnyHead>,
        new: Weights,
        device: &Device,
        seed: Seed,
    ) -> Result<Weights> {
        let file = TensorFile::open(&self.folder.join(WEIGHTS))?;
        let mut weights = Weights::default();
        for (wanted, stored) in self.architecture.weights.iter().zip(&self.stored_names) {
            let weight = if let Some(stored) = stored {
                file.weight(stored, &wanted.shape, device)?
            } else {
                let spread = if wanted.shape.len() > 1 { USUAL_SPREAD } else { 0.0 };
                Weight::new(
                    normal(wanted.shape.iter().product(), spread, seed.of(&wanted.name)),
                    wanted.shape.clone(),
                    device,
                )
            };
            weights.0.insert(wanted.name.clone(), weight);
        }
        for (name, mut weight) in new.0 {
            if self.has_head(head) {
                weight =
                    file.weight(if self.is_ours { &name } else { transformers_name(&name) }, &weight.shape, device)?;
            }
            weights.0.insert(name, weight);
        }
        Ok(weights)
    }

    /// The weights that [`save`](Self::save) wrote.
    pub fn saved_weights(folder: &Path, device: &Device) -> Result<Weights> {
        TensorFile::open(&folder.join(WEIGHTS))?.group("", device)
    }

    /// Writes a checkpoint like this one, with other weights.
    pub fn save(&self, folder: &Path, weights: &Weights, reader: &Reader) -> Result<()> {
        versioned::write_versioned(&folder.join(READER), reader)?;
        self.write(folder, weights, self.config.clone())
    }

    /// Writes a folder that Transformers loads as a multiple-choice model.
    pub fn export(&self, folder: &Path, weights: &Weights, head: &Choice<dyn AnyHead>) -> Result<()> {
        let class = self.architecture.multiple_choice_class;
        if head.name() != TRANSFORMERS_HEAD {
            let problem = Problem::in_file(&self.folder, format!("{class} has no `{}` head", head.name()));
            return Err(problem.hint("only the `linear` head exports; `tripos predict` works with every head").into());
        }
        let mut config = self.config.clone();
        config.insert("architectures".into(), vec![class].into());
        config.entry("model_type").or_insert("bert".into());
        let renamed = weights.0.iter().map(|(name, weight)| (transformers_name(name).to_owned(), weight.clone()));
        self.write(folder, &Weights(renamed.collect()), config)
    }

    fn write(&self, folder: &Path, weights: &Weights, mut config: Map<String, Value>) -> Result<()> {
        config.retain(|key, _| !matches!(key.as_str(), "_name_or_path" | "torch_dtype"));
        config.insert("dtype".into(), "float32".into());
        self.tokenizer.save(folder)?;
        TensorFile::write(&folder.join(WEIGHTS), &[("", weights)], None)?;
        // Last: a folder without it is no checkpoint.
        files::write_json(&folder.join(CONFIG), &config)
    }
}

fn transformers_name(name: &str) -> &str {
    name.strip_prefix(heads::PREFIX).and_then(|rest| rest.strip_prefix('.')).unwrap_or(name)
}

/// The first BERT releases don't state their type.
fn family_of(config: &Map<String, Value>) -> &str {
    config.get("model_type").and_then(Value::as_str).unwrap_or("bert")
}

/// A file that cannot be read is left for the other checks to explain.
fn check_family(registry: &Registry, config_path: &Path) -> Result<(), Problem> {
    let Ok(config) = files::read_json(config_path, 16 * MIB) else { return Ok(()) };
    let family = family_of(&config);
    registry.entry("encoder", family).map(drop).map_err(|_| {
        let known: Vec<_> =
            registry.entries().filter(|(kind, ..)| *kind == "encoder").map(|(_, name, _)| name).collect();
        let known = known.join("`, `");
        Problem::new(format!(
            "the native learner has no encoder of the family `{}`, only `{known}`",
            family.escape_debug()
        ))
        .hint("add `learner = \"transformers\"` to the variant, or to the top of the spec")
    })
}

fn locate(registry: &Registry, location: &Path) -> Result<PathBuf> {
    match location.to_str() {
        _ if location.is_dir() => Ok(location.to_owned()),
        _ if location.exists() => {
            let problem = Problem::new(format!("{} is a file, and a checkpoint is a folder", location.display()));
            Err(problem.hint(format!("name the folder that holds {CONFIG} and {WEIGHTS}")).into())
        }
        Some(name) if is_hub_name(name) => hub::fetch(registry, name),
        _ => Err(Problem::unreadable(location, "there is no such folder").into()),
    }
}

/// Names the usual ways in which a copied or cloned checkpoint is incomplete.
fn check_files(folder: &Path) -> Result<(), Problem> {
    for name in [CONFIG, WEIGHTS].into_iter().chain(Tokenizer::FILES) {
        let (path, mut start) = (folder.join(name), [0; 23]);
        if File::open(&path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
            && &start == b"version https://git-lfs"
        {
            let problem = Problem::in_file(&path, "this is a Git LFS pointer, and not the file itself");
            return Err(problem.hint("run `git lfs pull` in that folder"));
        }
    }
    let has = |name| folder.join(name).exists();
    let (message, hint) = if !has(CONFIG) {
        (format!("the folder has no {CONFIG}"), "name a trial's folder, or one that `save_pretrained` wrote")
    } else if has(WEIGHTS) {
        return Ok(());
    } else if has("pytorch_model.bin") {
        (format!("the checkpoint has only pytorch_model.bin, a pickle, and no {WEIGHTS}"), CONVERT)
    } else if has("model.safetensors.index.json") {
        (
            "the weights are split into shards".to_owned(),
            "save them as one file: `save_pretrained(folder, max_shard_size=\"50GB\")`",
        )
    } else {
        (format!("the checkpoint has no {WEIGHTS}"), CONVERT)
    };
    Err(Problem::in_file(folder, message).hint(hint))
}

fn check_vocabulary(folder: &Path, tokens: usize, rows: usize) -> Result<(), Problem> {
    // Some models round their table up, which leaves a few rows unused.
    if tokens > rows || rows - tokens > 128 {
        let problem = Problem::in_file(folder, format!("the tokenizer has {tokens} tokens, and the model has {rows}"));
        return Err(problem.hint("the tokenizer is cut off, or belongs to another model"));
    }
    Ok(())
}
