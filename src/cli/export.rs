use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::flags::RunsFlag;
use super::model::NamedModel;
use super::new_folder::fill_new;
use super::output::Output;
use crate::analysis::share::{Exported, Exporter};
use crate::learner::Resources;
use crate::store::Store;
use crate::{Backend, Device, Machine, Registry, Result};

/// Write a model or an ensemble as a folder that stands alone, for `predict` and, where they can, Transformers or PEFT
#[derive(Args)]
pub(super) struct Export {
    /// RUN:ARM, a trial's folder, a run with an ensemble, or an ensemble's folder
    model: PathBuf,
    /// A new or empty folder
    out: PathBuf,
    /// Which seed of an arm or an ensemble to take [default: its first]
    #[arg(long)]
    seed: Option<u64>,
    /// Add an adapter into the weights, and write the whole model
    #[arg(long)]
    merge: bool,
    /// The Python that merges a model which only the `transformers` learner reads [default: python3]
    #[arg(long, value_name = "PROGRAM")]
    python: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    runs: RunsFlag,
}

impl Export {
    pub fn execute(self, registry: &Registry) -> Result<()> {
        let Machine { runs, python, .. } = Machine::load(&self.runs)?;
        let python = self.python.or(python);
        let machine = Machine {
            backend: Some(Backend::Flex),
            device: Some(Device::Cpu),
            python,
            ..Machine::default()
        };
        let resources = Resources::new(&machine)?;
        let exporter = Exporter {
            context: resources.context(registry),
            merges: self.merge,
        };
        let named = NamedModel::find(&Store::new(&runs), &self.model, self.seed)?;
        let Exported { input, obstacle } = fill_new(&self.out, |out| match &named {
            NamedModel::One(path) => exporter.model(path, out),
            NamedModel::Ensemble(folder, record) => {
                exporter.ensemble(folder, record, self.seed, out)
            }
        })?;
        let folder = self.out.to_string_lossy();
        let result = json!({ "folder": folder, "input": input, "transformers": obstacle.is_none(), "reason": obstacle });
        let elsewhere = match &obstacle {
            Some(obstacle) => format!("Transformers cannot: {obstacle}."),
            None => "So does Transformers, by the snippet in its README.md.".to_owned(),
        };
        self.output.print(&result, |_| {
            let quoted = shlex::try_quote(&folder).unwrap_or_default();
            format!("exported to {folder}\n`tripos predict --model {quoted}` gives the same answers.\n{elsewhere}")
        })
    }
}
