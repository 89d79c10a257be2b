//! The `tripos` command.

mod audit;
mod bench;
mod builtin;
mod changes;
mod check;
mod claimed;
mod compare;
mod completions;
mod components;
mod data_clean;
mod data_fetch;
mod data_input;
mod data_show;
mod data_stats;
mod ensemble;
mod estimate;
mod evaluate;
mod export;
mod figures;
mod flags;
mod gc;
mod init;
mod ls;
mod model;
mod new_folder;
mod output;
mod pack;
mod predict;
mod questions;
mod reference;
mod report;
mod run;
mod run_summary;
mod schema;
mod show;
mod sides;
mod table;
mod trace;
mod versions;
mod worker;

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::base::stop::INTERRUPTED;
use crate::base::terminal::Escaping;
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
    Init(init::Init),
    Run(run::Run),
    Check(check::Check),
    Ls(ls::Ls),
    Show(show::Show),
    Table(table::Table),
    Compare(compare::Compare),
    Questions(questions::Questions),
    Ensemble(ensemble::Ensemble),
    Report(report::Report),
    Figures(figures::Figures),
    Evaluate(evaluate::Evaluate),
    Audit(audit::Audit),
    Predict(predict::Predict),
    Export(export::Export),
    Pack(pack::Pack),
    /// Describe, clean and download questions
    #[command(subcommand)]
    Data(Data),
    Bench(bench::Bench),
    Components(components::Components),
    Schema(schema::Schema),
    Completions(completions::Completions),
    Gc(gc::Gc),
    #[command(hide = true)]
    Worker(worker::Worker),
    #[command(hide = true)]
    Trace(trace::Trace),
}

#[derive(Subcommand)]
enum Data {
    Stats(data_stats::DataStats),
    Show(data_show::DataShow),
    Clean(data_clean::DataClean),
    Fetch(data_fetch::DataFetch),
}

/// Runs the command line of this process, with the registry's components.
pub fn main(registry: Registry) -> ExitCode {
    let command = Command::parse();
    log_to_stderr();
    reuse_freed_memory();
    ExitCode::from(execute(command, &registry).unwrap_or_else(|error| {
        let status = match &error {
            // Whoever reads our output, such as `head`, has had enough.
            Error::Write { source, .. } if source.kind() == ErrorKind::BrokenPipe => return 0,
            _ if error.is_disk_full() => FAILED,
            Error::Input(_) | Error::Write { .. } => WRONG_INPUT,
            Error::Training(_) | Error::Diverged(_) => FAILED,
            Error::Interrupted => INTERRUPTED,
        };
        let _ = writeln!(Escaping(io::stderr()), "{error}");
        status
    }))
}

fn execute(command: Command, registry: &Registry) -> Result<u8> {
    match command {
        Command::Run(run) => return run.execute(registry),
        Command::Check(check) => check.execute(registry),
        Command::Ls(ls) => ls.execute(),
        Command::Show(show) => show.execute(),
        Command::Table(table) => table.execute(),
        Command::Compare(compare) => compare.execute(),
        Command::Questions(questions) => questions.execute(),
        Command::Ensemble(ensemble) => ensemble.execute(registry),
        Command::Report(report) => report.execute(),
        Command::Figures(figures) => figures.execute(),
        Command::Gc(gc) => gc.execute(),
        Command::Init(init) => init.execute(),
        Command::Schema(schema) => schema.execute(registry),
        Command::Completions(completions) => completions.execute(),
        Command::Worker(worker) => return worker.execute(registry),
        Command::Evaluate(evaluate) => evaluate.execute(registry),
        Command::Audit(audit) => audit.execute(registry),
        Command::Predict(predict) => predict.execute(registry),
        Command::Export(export) => export.execute(registry),
        Command::Pack(pack) => pack.execute(registry),
        Command::Data(Data::Stats(stats)) => stats.execute(registry),
        Command::Data(Data::Clean(clean)) => clean.execute(),
        Command::Data(Data::Fetch(fetch)) => fetch.execute(),
        Command::Data(Data::Show(show)) => show.execute(registry),
        Command::Bench(bench) => bench.execute(registry),
        Command::Components(components) => components.execute(registry),
        Command::Trace(trace) => trace.execute(registry),
    }
    .map(|()| 0)
}

/// glibc would hand each step's activations back to the system, and then fault every page of them in again.
fn reuse_freed_memory() {
    // SAFETY: these calls only set the allocator's thresholds.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, libc::c_int::MAX);
    }
}

fn log_to_stderr() {
    let lines = tracing_subscriber::fmt::layer().with_writer(|| Escaping(io::stderr()));
    let lines = lines.without_time().with_level(false).with_target(false);
    let ours = Targets::new().with_target("tripos", LevelFilter::INFO);
    // Fails only where a plugin has set up its own logging.
    let _ = tracing_subscriber::registry()
        .with(lines.log_internal_errors(false))
        .with(ours)
        .try_init();
}
