use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::Args;
use serde::Serialize;

use super::data_input::DataInput;
use super::flags::MachineFlags;
use super::model::NamedModel;
use super::output::to_stdout;
use crate::base::files;
use crate::data::Passage;
use crate::store::{EnsembleFolder, EnsembleRecord, Store};
use crate::{Accuracy, Prediction, Predictor, Registry, Result, analysis};

const PASSAGES_AT_ONCE: usize = 64;

/// Answer questions with a trained model, as JSON Lines in the order of the input
#[derive(Args)]
pub(super) struct Predict {
    /// RUN:ARM, a trial's folder, an ensemble's folder, an export, or a Transformers multiple-choice model
    #[arg(long)]
    model: PathBuf,
    /// A file or folder of questions
    path: PathBuf,
    /// The most tokens in a sequence [default: as in training, or else 512]
    #[arg(long, value_name = "N")]
    max_length: Option<NonZeroUsize>,
    /// Which seed of an arm or an ensemble to use [default: its first]
    #[arg(long)]
    seed: Option<u64>,
    #[command(flatten)]
    input: DataInput,
    #[command(flatten)]
    machine: MachineFlags,
}

/// With its text, the line can be matched to a run that knows the question by another id.
#[derive(Serialize)]
struct Line<'a> {
    #[serde(flatten)]
    prediction: &'a Prediction,
    question: &'a str,
    options: &'a [String],
}

fn print(passages: &[Passage], predictions: &[Prediction]) -> Result<()> {
    let questions = passages.iter().flat_map(|passage| &passage.questions);
    let lines = predictions
        .iter()
        .zip(questions)
        .map(|(prediction, asked)| Line {
            prediction,
            question: &asked.text,
            options: &asked.options,
        });
    to_stdout(|stdout| files::json_lines(stdout, lines))
}

impl Predict {
    pub fn execute(self, registry: &Registry) -> Result<()> {
        let machine = self.machine.load()?;
        machine.start_threads();
        let passages = Passage::in_input_order(self.input.read(&self.path)?);
        let predictions =
            match NamedModel::find(&Store::new(&machine.runs), &self.model, self.seed)? {
                NamedModel::Ensemble(folder, record) => {
                    let mixed = self.with_ensemble(registry, &folder, &record, &passages)?;
                    print(&passages, &mixed)?;
                    mixed
                }
                NamedModel::One(model) => self.with_model(registry, &model, &passages, print)?,
            };
        let accuracy = Accuracy::from_predictions(&predictions);
        if accuracy.accuracy.is_some() {
            tracing::info!("accuracy {}", accuracy.with_percent_sign());
        }
        Ok(())
    }

    /// Works in parts, so that a long input shows its first answers early.
    fn with_model(
        &self,
        registry: &Registry,
        model: &Path,
        passages: &[Passage],
        part_done: impl Fn(&[Passage], &[Prediction]) -> Result<()>,
    ) -> Result<Vec<Prediction>> {
        let predictor =
            Predictor::with_max_length(registry, model, &self.machine.load()?, self.max_length)?;
        let set = super::data_input::title_of(&self.path);
        let mut all = Vec::new();
        for part in passages.chunks(PASSAGES_AT_ONCE) {
            let predictions = predictor.predict(&set, part.to_vec())?;
            part_done(part, &predictions)?;
            all.extend(predictions);
        }
        Ok(all)
    }

    /// One member is in memory at a time.
    fn with_ensemble(
        &self,
        registry: &Registry,
        folder: &EnsembleFolder,
        record: &EnsembleRecord,
        passages: &[Passage],
    ) -> Result<Vec<Prediction>> {
        let mut answers = Vec::new();
        for (index, model) in folder.models(record, folder.seed(record, self.seed)?)? {
            let rows = self.with_model(registry, &model, passages, |_, _| Ok(()))?;
            answers.push((rows, record.members[index].weight));
        }
        let questions = answers
            .first()
            .map_or(&[][..], |(rows, _)| rows)
            .iter()
            .enumerate();
        Ok(questions
            .map(|(row, question)| {
                analysis::mix(
                    question,
                    answers.iter().map(|(rows, weight)| (&rows[row], *weight)),
                )
            })
            .collect())
    }
}
