use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::output::Output;
use crate::{Backend, Machine, Predictor, Problem, Registry, Result};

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
        if self.out.read_dir().map_or(self.out.exists(), |mut entries| entries.next().is_some()) {
            let problem = Problem::in_file(&self.out, "this exists already, and an export never overwrites");
            return Err(problem.hint("name a new or empty folder").into());
        }
        let machine = Machine { backend: Some(Backend::Flex), ..Machine::default() };
        let predictor = Predictor::open(registry, &self.trial, &machine)?;
        let input = json!(predictor.export(&self.out)?);
        let folder = self.out.to_string_lossy();
        self.output.print(&json!({ "folder": folder, "input": input }), |_| {
            format!("exported to {folder}\nIt scores as in training if it is given the same input: {input}")
        })
    }
}
