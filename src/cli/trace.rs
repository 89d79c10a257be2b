use std::path::PathBuf;

use clap::Args;

use super::flags::SpecFlags;
use crate::train::trace;
use crate::{Registry, Result};

/// For the scripts in tests/oracle, and no stable interface: writes how the first trial begins
#[derive(Args)]
pub(super) struct Trace {
    /// The folder to write into
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    spec: SpecFlags,
}

impl Trace {
    pub fn execute(self, registry: &Registry) -> Result<()> {
        self.spec
            .with_first_trial(registry, None, |context, recipe, seed| {
                trace::write(context, recipe, seed, &self.out)
            })
    }
}
