use std::path::Path;

use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::output::to_stdout;
use crate::Result;

/// Print a shell's script that completes commands and flags
#[derive(Args)]
pub(super) struct Completions {
    shell: Shell,
}

impl Completions {
    pub fn execute(self) -> Result<()> {
        // A plugin's binary has a name of its own.
        let called = std::env::args_os().next().unwrap_or_default();
        let name = Path::new(&called)
            .file_name()
            .and_then(|name| name.to_str())
            .unwrap_or("tripos");
        let all = super::Command::command();
        let listed = all
            .get_subcommands()
            .filter(|command| !command.is_hide_set())
            .cloned();
        let mut command = clap::Command::new("tripos")
            .version(env!("CARGO_PKG_VERSION"))
            .subcommands(listed);
        // The generator panics if it cannot write, as into a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, name, &mut script);
        to_stdout(|stdout| stdout.write_all(&script))
    }
}
