//! A trained model, loaded again.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;

use super::scoring::Scorer;
use crate::data::{Example, Passage};
use crate::encode::Encoding;
use crate::encode::InputSettings;
use crate::nn::{Arithmetic, Checkpoint, Compute, Model, Reader};
use crate::nn::{ModelSettings, Precision};
use crate::stop::Stop;
use crate::{Machine, Prediction, Problem, Registry, Result, Seed};

/// Answers questions with a trained model.
pub struct Predictor {
    checkpoint: Arc<Checkpoint>,
    reader: Reader,
    model: Model,
    encoding: Encoding,
    token_budget: usize,
}

impl Predictor {
    /// Loads a trial's folder, or a Transformers multiple-choice model.
    pub fn open(registry: &Registry, folder: &Path, machine: &Machine) -> Result<Self> {
        let (compute, checkpoint) = (Compute::open(machine)?, Arc::new(Checkpoint::open(registry, folder)?));
        let Some(reader) = checkpoint.reader.clone().filter(|_| !checkpoint.lacks_pooler()) else {
            let lacking = if checkpoint.reader.is_some() { "pooler" } else { "multiple-choice head" };
            let class = checkpoint.architecture.multiple_choice_class;
            let problem =
                Problem::in_file(folder, format!("the model has no trained {lacking}, so it could only guess"));
            return Err(problem.hint(format!("name a trial's folder, or a saved {class}")).into());
        };
        let settings = ModelSettings {
            encoder: folder.to_owned().into(),
            head: reader.head.clone(),
            freeze_layers: 0,
            freeze_embeddings: false,
            dropout: None,
        };
        let precision = compute.settle(Precision::Auto)?;
        let arithmetic = Arithmetic::new(registry, &compute, &checkpoint.architecture, &settings, precision)?.warned();
        Ok(Self {
            model: Model::new(registry, checkpoint.clone(), &settings, &arithmetic, Seed::new(0))?,
            encoding: checkpoint.encoding(registry, &reader.input)?,
            token_budget: arithmetic.token_budget,
            checkpoint,
            reader,
        })
    }

    /// One prediction for each question, in order. `set` is the name that they carry.
    pub fn predict(&self, set: &str, passages: Vec<Passage>) -> Result<Vec<Prediction>> {
        let examples = Example::all_of(passages);
        if let Some((question, fault)) =
            examples.iter().map(Example::question).find_map(|question| Some((question, question.fault()?)))
        {
            let place = question.place.as_ref().map(ToString::to_string);
            return Err(Problem { place, ..Problem::new(format!("the question `{}` {fault}", question.id)) }.into());
        }
        let stop = &Stop::default();
        Scorer { model: &self.model, encoding: &self.encoding, token_budget: self.token_budget, stop }.predictions(
            set,
            &examples,
            &self.encoding.tokenize(&examples)?,
        )
    }

    pub(crate) fn set_max_length(&mut self, registry: &Registry, max_length: NonZeroUsize) -> Result<(), Problem> {
        self.reader.input.max_length = Some(max_length);
        self.encoding = self.checkpoint.encoding(registry, &self.reader.input)?;
        Ok(())
    }

    /// Returns the input settings, which Transformers' format has no place for.
    pub(crate) fn export(&self, folder: &Path) -> Result<&InputSettings> {
        self.checkpoint.export(folder, &self.model.weights, &self.reader.head)?;
        Ok(&self.reader.input)
    }
}
