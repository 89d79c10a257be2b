use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::Args;

use super::data_input::DataInput;
use super::flags::MachineFlags;
use super::output::to_stdout;
use crate::data::Passage;
use crate::store::{EnsembleFolder, EnsembleRecord, RunFolder};
use crate::{Accuracy, Prediction, Predictor, Problem, Registry, Result, analysis, files};

const PASSAGES_AT_ONCE: usize = 64;

/// Answer questions with a trained model, as JSON Lines in the order of the input
#[derive(Args)]
pub(super) struct Predict {
    /// A trial's folder, an ensemble's folder, or a Transformers multiple-choice model
    #[arg(long, value_name = "DIR")]
    model: PathBuf,
    /// A file or folder of questions
    path: PathBuf,
    /// The most tokens in a sequence [default: as in training, or else 380]
    #[arg(long, value_name = "N")]
    max_length: Option<NonZeroUsize>,
    /// Which seed's members an ensemble uses [default: its first]
    #[arg(long)]
    seed: Option<u64>,
    /// Changes nothing: predictions are always JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    input: DataInput,
    #[command(flatten)]
    machine: MachineFlags,
}

impl Predict {
    pub fn execute(self, registry: &Registry) -> Result<()> {
        self.machine.load()?.start_threads();
        let (passages, run) = (Passage::in_input_order(self.input.read(&self.path)?), RunFolder::at(&self.model));
        let folder = run.as_ref().map_or_else(|| EnsembleFolder { path: self.model.clone() }, RunFolder::ensemble);
        let print = |predictions: &[Prediction]| to_stdout(|stdout| files::json_lines(stdout, predictions));
        let predictions = match folder.record()? {
            Some(record) => self
                .with_ensemble(registry, &folder, &record, &passages)
                .and_then(|mixed| print(&mixed).map(|()| mixed))?,
            None if run.is_some() => {
                let problem =
                    Problem::in_file(&self.model, "this is a run without an ensemble, so it names no one model");
                return Err(problem.hint("name a trial's folder; `tripos show RUN` lists them").into());
            }
            None if self.seed.is_some() => {
                return Err(Problem::new("only an ensemble has seeds to choose from").at("--seed").into());
            }
            None => self.with_model(registry, &self.model, &passages, print)?,
        };
        let accuracy = Accuracy::of(&predictions);
        if accuracy.accuracy.is_some() {
            tracing::info!("accuracy {accuracy}%");
        }
        Ok(())
    }

    /// Works in parts, so that a long input shows its first answers early.
    fn with_model(
        &self,
        registry: &Registry,
        model: &Path,
        passages: &[Passage],
        part_done: impl Fn(&[Prediction]) -> Result<()>,
    ) -> Result<Vec<Prediction>> {
        let mut predictor = Predictor::open(registry, model, &self.machine.load()?)?;
        if let Some(max_length) = self.max_length {
            predictor.set_max_length(registry, max_length).map_err(|problem| problem.at("--max-length"))?;
        }
        let (set, mut all) = (self.path.file_stem().map_or("input".into(), |name| name.to_string_lossy()), Vec::new());
        for part in passages.chunks(PASSAGES_AT_ONCE) {
            let predictions = predictor.predict(&set, part.to_vec())?;
            part_done(&predictions)?;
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
        let Some(seed) = record.seeds.iter().find(|seed| self.seed.is_none_or(|wanted| wanted == seed.seed)) else {
            let seeds: Vec<_> = record.seeds.iter().map(|seed| seed.seed).collect();
            return Err(Problem::in_file(&folder.path, "the ensemble has no such seed")
                .hint(format!("choose from {seeds:?}"))
                .into());
        };
        let mut answers = Vec::new();
        for (member, trial) in record.members.iter().zip(&seed.trials).filter(|(member, _)| member.weight > 0.0) {
            let Some(trial) = trial else {
                let problem = Problem::in_file(
                    &folder.path,
                    format!("the member {} is a file of predictions, and has no model", member.name),
                );
                return Err(problem.hint("make the ensemble from a run, or from trials").into());
            };
            answers.push((self.with_model(registry, &folder.path.join(trial), passages, |_| Ok(()))?, member.weight));
        }
        let questions = answers.first().map_or(&[][..], |(rows, _)| rows).iter().enumerate();
        Ok(questions
            .map(|(row, question)| analysis::mix(question, answers.iter().map(|(rows, weight)| (&rows[row], *weight))))
            .collect())
    }
}
