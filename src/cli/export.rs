use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::flags::{RunsFlag, refuse_to_overwrite};
use super::model::NamedModel;
use super::output::Output;
use crate::learner::Resources;
use crate::study::StoredModel;
use crate::{Backend, Machine, Registry, Result};

/// Write a trained model as a folder that Transformers loads, or its adapter as one that PEFT loads
#[derive(Args)]
pub(super) struct Export {
    /// RUN:ARM, or a trial's folder
    trial: PathBuf,
    /// A new or empty folder
    out: PathBuf,
    /// Which seed of an arm to take [default: its first]
    #[arg(long)]
    seed: Option<u64>,
    /// Add an adapter into the weights, and write the whole model
    #[arg(long)]
    merge: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    runs: RunsFlag,
}

impl Export {
    pub fn execute(self, registry: &Registry) -> Result<()> {
        refuse_to_overwrite(&self.out)?;
        let machine = Machine { backend: Some(Backend::Flex), ..Machine::default() };
        let resources = Resources::of(&machine)?;
        let context = resources.context(registry);
        let trial = NamedModel::find(&self.runs.store()?, &self.trial, self.seed)?.one()?;
        let input = json!(StoredModel::find(context, &trial)?.export(context, &self.out, self.merge)?);
        let folder = self.out.to_string_lossy();
        self.output.print(&json!({ "folder": folder, "input": input }), |_| {
            format!("exported to {folder}\nIt scores as in training if it is given the same input: {input}")
        })
    }
}
