//! An adapter in PEFT's format.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use burn::tensor::Device;
use serde_json::{Map, Value, json};

use super::base::ADAPTER_CONFIG;
use super::base::Base;
use super::tensors::Tensors;
use super::tying::OUTPUT;
use super::{BaseModel, Reader};
use super::{Checkpoint, READER, TensorFile, names};
use crate::Error;
use crate::base::files::{self, MIB};
use crate::encode::{SavedChat, Tokenizer};
use crate::nn::adapter::{SUFFIXES, is_adapter};
use crate::nn::weights::Weight;
use crate::nn::{Lora, Weights, heads};
use crate::{Component, Problem, Registry, Result};

pub(super) const ADAPTER_WEIGHTS: &str = "adapter_model.safetensors";
const WRAPPER: &str = "base_model.model.";
const KEEPS_TIE: &str = "ensure_weight_tying";
/// PEFT's settings that make an adapter something else than two matrices and one scale.
const UNSUPPORTED_KEYS: [&str; 9] = [
    "use_dora",
    "use_rslora",
    "use_qalora",
    "lora_bias",
    "fan_in_fan_out",
    "rank_pattern",
    "alpha_pattern",
    "layer_replication",
    "alora_invocation_tokens",
];

pub(crate) struct SavedAdapter {
    pub lora: Lora,
    pub(super) file: PathBuf,
    names: HashSet<String>,
    prefix: &'static str,
}

pub(super) struct AdapterWeights {
    file: TensorFile,
    prefix: &'static str,
}

impl Checkpoint {
    /// None if the folder holds a whole model.
    pub(super) fn open_on_base(registry: &Registry, folder: &Path) -> Result<Option<Self>> {
        let Some(base) = BaseModel::named_in(folder)? else {
            return Ok(None);
        };
        if base.candidates().is_empty() {
            // Unless it is on the hub, this says that it is missing, and what to do.
            base.local()?;
        }
        let blamed = |mut problem: Problem| {
            problem.message += &format!(" (it is the model that {} names)", base.naming.display());
            problem
        };
        let mut checkpoint = Self::open_whole(registry, &base.location()).map_err(|error| {
            Error::Input(error.into_problems().into_iter().map(blamed).collect())
        })?;
        base.check_weights(&checkpoint.folder, || checkpoint.weights_hash())?;
        if base.naming.ends_with(ADAPTER_CONFIG) {
            checkpoint.adapter = Some(SavedAdapter::open(registry, folder, &mut checkpoint)?);
        }
        // An adapter may have taught a base model to chat.
        let chat = SavedChat::read(folder, &mut Tokenizer::read_config(folder)?)?;
        if chat.template.is_some() {
            Arc::get_mut(&mut checkpoint.tokenizer)
                .expect("it was just loaded")
                .chat = chat;
        }
        let has_classifier = checkpoint
            .adapter
            .as_ref()
            .is_some_and(|adapter| adapter.holds("classifier.weight"));
        checkpoint.reader = Reader::saved_in(folder)?
            .or(has_classifier.then(Reader::linear))
            .or(checkpoint.reader);
        Ok(Some(checkpoint))
    }
}

impl SavedAdapter {
    pub(super) fn open(registry: &Registry, folder: &Path, base: &mut Checkpoint) -> Result<Self> {
        let path = folder.join(ADAPTER_CONFIG);
        let file = folder.join(ADAPTER_WEIGHTS);
        let config: Map<String, Value> = files::read_json(&path, MIB)?;
        let lora = read_lora(&config).map_err(|problem| problem.at(path.display()))?;
        let weights = AdapterWeights::open(&file, base.transformer.names.prefix)?;
        if let Some((table, stored)) = base.tied_table() {
            // PEFT replaces a module that it saves by a copy, so the other of the two keeps the base's matrix.
            let stays_tied = config.get(KEEPS_TIE) == Some(&true.into());
            if weights.stored_name(OUTPUT).is_some()
                || (weights.stored_name(&table).is_some() && !stays_tied)
            {
                base.untie(registry, &stored)?;
            }
        }
        let mut unclaimed: BTreeSet<_> = weights.file.names().into_iter().collect();
        for own in &base.weights {
            let is_there = |name: &str| weights.stored_name(name).is_some();
            let matrices = lora
                .matrices(own)
                .filter(|pair| pair.iter().any(|matrix| is_there(&matrix.name)));
            for wanted in matrices
                .iter()
                .flatten()
                .chain(is_there(&own.name).then_some(own))
            {
                let stored = weights
                    .stored_name(&wanted.name)
                    .unwrap_or_else(|| format!("{WRAPPER}{}", wanted.name));
                weights.file.expect(&stored, &wanted.shape)?;
                unclaimed.remove(&stored);
            }
        }
        let head = format!(
            "{WRAPPER}{}.",
            if folder.join(READER).exists() {
                heads::PREFIX
            } else {
                "classifier"
            }
        );
        let is_head = |name: &&String| {
            name.starts_with(&head) || name.starts_with(&format!("{WRAPPER}classifier."))
        };
        if let Some(stranger) = unclaimed
            .iter()
            .find(|name| is_adapter(name) || !is_head(name))
        {
            let problem = Problem::in_file(
                &file,
                format!("`{stranger}` adapts nothing in the model's layers"),
            );
            return Err(problem
                .hint("merge the adapter with PEFT's `merge_and_unload`, and name that model")
                .into());
        }
        Ok(Self {
            lora,
            names: weights.file.names().into_iter().collect(),
            prefix: weights.prefix,
            file,
        })
    }

    pub fn holds(&self, name: &str) -> bool {
        candidates(self.prefix, name)
            .iter()
            .any(|stored| self.names.contains(stored))
    }
}

fn read_lora(config: &Map<String, Value>) -> Result<Lora, Problem> {
    let value = |key: &str| config.get(key).filter(|value| !value.is_null());
    let is_set =
        |key: &&str| value(key).is_some_and(|value| *value != false && *value != json!({}));
    // Some ways to start an adapter also change the weights beneath it.
    let start = value("init_lora_weights")
        .and_then(Value::as_str)
        .filter(|&start| start != "gaussian");
    let kind = value("peft_type")
        .filter(|kind| *kind != "LORA")
        .map(|_| "peft_type");
    if let Some(key) = kind
        .or(UNSUPPORTED_KEYS.into_iter().find(is_set))
        .or(start.map(|_| "init_lora_weights"))
    {
        let problem = Problem::new(format!(
            "`{key}` is {}, and the native learner has only plain LoRA",
            config[key]
        ));
        return Err(
            problem.hint("merge the adapter with PEFT's `merge_and_unload`, and name that model")
        );
    }
    let dropout = value("lora_dropout").cloned().unwrap_or(0.into());
    let settings = json!({ "rank": value("r"), "alpha": value("lora_alpha"), "dropout": dropout });
    let lora: Lora = serde_json::from_value(settings).map_err(|cause| {
        Problem::new(format!(
            "`r`, `lora_alpha` or `lora_dropout` is wrong: {cause}"
        ))
    })?;
    lora.check().map(|()| lora)
}

/// A head that Transformers lacks is stored under our names, and all else under its.
fn candidates(prefix: &str, name: &str) -> [String; 2] {
    [name, names::in_transformers(prefix, name)].map(|name| format!("{WRAPPER}{name}"))
}

impl AdapterWeights {
    pub fn open(path: &Path, prefix: &'static str) -> Result<Self> {
        Ok(Self {
            file: TensorFile::open(path)?,
            prefix,
        })
    }

    pub fn weight(&self, name: &str, shape: &[usize], device: &Device) -> Option<Result<Weight>> {
        self.stored_name(name)
            .map(|stored| self.file.weight(&stored, shape, device))
    }

    fn stored_name(&self, name: &str) -> Option<String> {
        candidates(self.prefix, name)
            .into_iter()
            .find(|stored| self.file.form(stored).is_some())
    }
}

impl Checkpoint {
    pub(super) fn write_adapter(&self, folder: &Path, weights: &Weights, lora: Lora) -> Result<()> {
        let names = || weights.0.keys();
        let adapted: Vec<_> = names()
            .filter_map(|name| name.strip_suffix(SUFFIXES[0]))
            .collect();
        let whole = names()
            .filter(|name| !is_adapter(name))
            .filter_map(|name| Some(name.rsplit_once('.')?.0));
        let Base {
            base_model_name_or_path,
            revision,
            ..
        } = self.write_base(folder)?;
        let mut config = json!({
            "peft_type": "LORA", "task_type": self.is_language_model().then_some("CAUSAL_LM"),
            "base_model_name_or_path": base_model_name_or_path, "revision": revision,
            "r": lora.rank, "lora_alpha": lora.alpha, "lora_dropout": lora.dropout, "bias": "none",
            "target_modules": adapted, "modules_to_save": Some(whole.collect::<BTreeSet<_>>()).filter(|all| !all.is_empty()),
        });
        if self
            .tied_table()
            .is_some_and(|(table, _)| weights.0.contains_key(&table))
        {
            config[KEEPS_TIE] = true.into();
        }
        TensorFile::write(&folder.join(ADAPTER_WEIGHTS), &[(WRAPPER, weights)], None)?;
        // Last: a folder without it holds no adapter.
        files::write_json(&folder.join(ADAPTER_CONFIG), &config)
    }
}
