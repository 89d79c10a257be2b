//! Writes a checkpoint like this one, with other weights. Under an adapter, only that is written.

use std::path::Path;

use burn::tensor::Device;
use serde_json::{Map, Value};

use super::saved_adapter::{ADAPTER_WEIGHTS, AdapterWeights};
use super::{CONFIG, Checkpoint, Reader, TensorFile, WEIGHTS, names};
use crate::base::files;
use crate::nn::heads::TRANSFORMERS_HEAD;
use crate::nn::weights::Weight;
use crate::nn::{AnyHead, Lora, Weights};
use crate::{Choice, Problem, Result};

impl Checkpoint {
    pub(in crate::nn) fn save(
        &self,
        folder: &Path,
        weights: &Weights,
        lora: Option<Lora>,
        reader: &Reader,
    ) -> Result<()> {
        reader.save(folder)?;
        match lora {
            Some(lora) if self.is_exportable(&reader.head) => {
                self.write_adapter(folder, &self.renamed(weights), lora)
            }
            Some(lora) => self.write_adapter(folder, weights, lora),
            None => self.write(folder, weights, self.config.clone()),
        }
    }

    /// For a model that is used as it comes.
    pub fn save_reference(&self, folder: &Path, reader: &Reader) -> Result<()> {
        self.write_base(folder).and_then(|_| reader.save(folder))
    }

    /// What [`save`](Self::save) wrote, given weights of the same names and shapes.
    pub(in crate::nn) fn saved_weights(
        &self,
        folder: &Path,
        like: &Weights,
        device: &Device,
    ) -> Result<Weights> {
        let path = folder.join(ADAPTER_WEIGHTS);
        if !path.exists() {
            return TensorFile::open(&folder.join(WEIGHTS))?.group("", device);
        }
        let file = AdapterWeights::open(&path, self.transformer.names.prefix)?;
        let read = |(name, weight): (&String, &Weight)| {
            let missing = || Problem::in_file(&path, format!("the weight `{name}` is missing"));
            Ok((
                name.clone(),
                file.weight(name, &weight.shape, device)
                    .ok_or_else(missing)??,
            ))
        };
        like.0.iter().map(read).collect::<Result<_>>().map(Weights)
    }

    pub(in crate::nn) fn export(
        &self,
        folder: &Path,
        weights: &Weights,
        lora: Option<Lora>,
        reader: &Reader,
    ) -> Result<()> {
        let class = self.transformer.names.class;
        let head = &reader.head;
        if !self.is_exportable(head) {
            let problem = Problem::in_file(
                &self.folder,
                format!("{class} has no `{}` head", head.name()),
            );
            return Err(problem.hint("choose the `linear` head").into());
        }
        reader.save(folder)?;
        if let Some(lora) = lora {
            self.tokenizer.save(folder)?;
            return self.write_adapter(folder, &self.renamed(weights), lora);
        }
        let mut config = self.config.clone();
        config.insert("architectures".into(), vec![class].into());
        config.entry("model_type").or_insert("bert".into());
        self.write(folder, &self.renamed(weights), config)
    }

    fn is_exportable(&self, head: &Choice<dyn AnyHead>) -> bool {
        self.is_language_model() || head.name() == TRANSFORMERS_HEAD
    }

    fn renamed(&self, weights: &Weights) -> Weights {
        let name = |name| names::in_transformers(self.transformer.names.prefix, name).to_owned();
        Weights(
            weights
                .0
                .iter()
                .map(|(own, weight)| (name(own), weight.clone()))
                .collect(),
        )
    }

    fn write(
        &self,
        folder: &Path,
        weights: &Weights,
        mut config: Map<String, Value>,
    ) -> Result<()> {
        config.retain(|key, _| !matches!(key.as_str(), "_name_or_path" | "torch_dtype"));
        config.insert("dtype".into(), "float32".into());
        self.tokenizer.save(folder)?;
        TensorFile::write(&folder.join(WEIGHTS), &[("", weights)], None)?;
        // Last: a folder without it is no checkpoint.
        files::write_json(&folder.join(CONFIG), &config)
    }
}
