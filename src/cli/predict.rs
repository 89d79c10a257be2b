use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;

use super::flags::MachineFlags;
use super::output::to_stdout;
use crate::{Accuracy, Predictor, Registry, Result, data};

const PASSAGES_AT_ONCE: usize = 64;

/// Answer questions with a trained model, as JSON Lines in the order of the input
#[derive(Args)]
pub(super) struct Predict {
    /// A trial's folder, or a Transformers multiple-choice model
    #[arg(long, value_name = "DIR")]
    model: PathBuf,
    /// A file or folder of questions
    path: PathBuf,
    /// The most tokens in a sequence [default: as in training, or else 380]
    #[arg(long, value_name = "N")]
    max_length: Option<NonZeroUsize>,
    /// Changes nothing: predictions are always JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    machine: MachineFlags,
}

impl Predict {
    pub fn execute(self, registry: &Registry) -> Result<()> {
        let mut predictor = Predictor::open(registry, &self.model, &self.machine.load()?)?;
        if let Some(max_length) = self.max_length {
            predictor.set_max_length(registry, max_length).map_err(|problem| problem.at("--max-length"))?;
        }
        let set = self.path.file_stem().map_or("input".into(), |name| name.to_string_lossy());
        let (mut passages, mut all) = (data::read_path(&self.path)?.into_iter().peekable(), Vec::new());
        // In parts, so that a long input shows its first answers early.
        while passages.peek().is_some() {
            let predictions = predictor.predict(&set, passages.by_ref().take(PASSAGES_AT_ONCE).collect())?;
            to_stdout(|stdout| crate::files::json_lines(stdout, &predictions))?;
            all.extend(predictions);
        }
        let accuracy = Accuracy::of(&all);
        if accuracy.accuracy.is_some() {
            tracing::info!("accuracy {accuracy}%");
        }
        Ok(())
    }
}
