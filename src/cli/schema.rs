use clap::Args;

use super::output::to_stdout;
use crate::{Registry, Result, spec};

/// Print the JSON Schema of a spec, with which an editor completes and checks its keys
#[derive(Args)]
pub(super) struct Schema {
    /// The schema is JSON with or without this
    #[arg(long, hide = true)]
    json: bool,
}

impl Schema {
    pub fn execute(self, registry: &Registry) -> Result<()> {
        to_stdout(|stdout| writeln!(stdout, "{:#}", spec::schema(registry)))
    }
}
