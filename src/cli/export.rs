use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::flags::refuse_to_overwrite;
use super::output::Output;
use crate::{Backend, Machine, Predictor, Registry, Result};

/// Write a trained model as a folder that Transformers loads with `AutoModelForMultipleChoice`
#[derive(Args)]
pub(super) struct Export {
    /// A trial's folder
    trial: PathBuf,
    /// A new or empty folder
    out: PathBuf,
    #[command(flatten)]
    output: Output,
}

impl Export {
    pub fn execute(self, registry: &Registry) -> Result<()> {
        refuse_to_overwrite(&self.out)?;
        let machine = Machine { backend: Some(Backend::Flex), ..Machine::default() };
        let predictor = Predictor::open(registry, &self.trial, &machine)?;
        let input = json!(predictor.export(&self.out)?);
        let folder = self.out.to_string_lossy();
        self.output.print(&json!({ "folder": folder, "input": input }), |_| {
            format!("exported to {folder}\nIt scores as in training if it is given the same input: {input}")
        })
    }
}
