//! The `tripos` command.

mod bench;
mod check;
mod components;
mod data_show;
mod data_stats;
mod export;
mod flags;
mod output;
mod predict;
mod run;
mod trace;

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::stop::INTERRUPTED;
use crate::{Error, Registry, Result};

const FAILED: u8 = 1;
const WRONG_INPUT: u8 = 2;

/// Experiments on multiple-choice reading comprehension, from one TOML spec.
#[derive(Parser)]
#[command(
    name = "tripos",
    version,
    after_help = "Exit status: 0; 1 for a failed trial; 2 for a wrong spec, file or call; 130 when interrupted."
)]
enum Command {
    Run(run::Run),
    Check(check::Check),
    Predict(predict::Predict),
    Export(export::Export),
    /// Look at questions
    #[command(subcommand)]
    Data(Data),
    Bench(bench::Bench),
    Components(components::Components),
    #[command(hide = true)]
    Trace(trace::Trace),
}

#[derive(Subcommand)]
enum Data {
    Stats(data_stats::DataStats),
    Show(data_show::DataShow),
}

/// Runs the command line of this process, with the registry's components.
pub fn main(registry: Registry) -> ExitCode {
    let command = Command::parse();
    log_to_stderr();
    ExitCode::from(execute(command, &registry).unwrap_or_else(|error| {
        let status = match &error {
            // Whoever reads our output, such as `head`, has had enough.
            Error::Write { source, .. } if source.kind() == ErrorKind::BrokenPipe => return 0,
            Error::Write { source, .. } if is_out_of_room(source) => FAILED,
            Error::Input(_) | Error::Write { .. } => WRONG_INPUT,
            Error::Training(_) => FAILED,
            Error::Interrupted => INTERRUPTED,
        };
        let _ = writeln!(io::stderr(), "{error}");
        status
    }))
}

fn execute(command: Command, registry: &Registry) -> Result<u8> {
    match command {
        Command::Run(run) => return run.execute(registry),
        Command::Check(check) => check.execute(registry),
        Command::Predict(predict) => predict.execute(registry),
        Command::Export(export) => export.execute(registry),
        Command::Data(Data::Stats(stats)) => stats.execute(),
        Command::Data(Data::Show(show)) => show.execute(registry),
        Command::Bench(bench) => bench.execute(registry),
        Command::Components(components) => components.execute(registry),
        Command::Trace(trace) => trace.execute(registry),
    }
    .map(|()| 0)
}

fn is_out_of_room(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge)
}

fn log_to_stderr() {
    let lines =
        tracing_subscriber::fmt::layer().with_writer(io::stderr).without_time().with_level(false).with_target(false);
    let ours = Targets::new().with_target("tripos", LevelFilter::INFO);
    // Fails only where a plugin has set up its own logging.
    let _ = tracing_subscriber::registry().with(lines.log_internal_errors(false)).with(ours).try_init();
}
