//! Times a trial of each kind as a run would train it: in a worker, with its share of the machine, beside others.

use std::collections::HashMap;
use std::time::Instant;

use indexmap::IndexMap;

use super::job::Job;
use super::local::allocate_slots;
use super::request::JobRequest;
use super::worker;
use crate::base::error::quoted;
use crate::base::files::{self, MIB};
use crate::base::stop::Stop;
use crate::base::terminal::on_one_line;
use crate::nn::Compute;
use crate::store::Store;
use crate::study::forecast::{Estimate, WorkQueue};
use crate::study::plan::{Plan, Probe, Task};
use crate::train::{ProgressEvent, Timing};
use crate::{Error, Machine, Problem, Registry, Result};

const LOG_LINES_SHOWN: usize = 5;

impl Plan<'_> {
    /// Writes only into a temporary folder.
    pub fn estimate(
        &self,
        registry: &Registry,
        machine: &Machine,
        stop: &Stop,
    ) -> Result<Estimate> {
        self.memo.close_sessions();
        let queue = WorkQueue::new(registry, self, machine)?;
        let temporary = tempfile::TempDir::with_prefix("tripos-")
            .map_err(Error::writing(&std::env::temp_dir()))?;
        let scratch = &Store::new(temporary.path());
        let labels = self.short_names();
        let mut kinds = IndexMap::new();
        for entry in queue.rounds.iter().flatten() {
            kinds.entry(entry.trial.kind()).or_insert(entry);
        }
        let slots = allocate_slots(
            &self.compute,
            if self.compute.is_remote {
                1
            } else {
                self.jobs(machine)
            },
        );
        let mut timings = HashMap::new();
        for wave in Vec::from_iter(&kinds).chunks(queue.jobs_per_node.max(1)) {
            let done = timings.len();
            let probed = std::thread::scope(|scope| {
                let mut threads = Vec::new();
                // Trials slow each other down, so no slot is left empty.
                for ((_, entry), compute) in wave.iter().cycle().zip(&slots[..queue.jobs_per_node])
                {
                    let number = done + threads.len() + 1;
                    let job = Job {
                        label: labels[entry.arm].clone(),
                        recipe: entry.trial.recipe.clone(),
                        seed: entry.trial.recipe.seeds[0],
                        folder: scratch.trial_named(&number.to_string()),
                        task: Task {
                            probe: Some(Probe {
                                trains: entry.trial.trains(),
                            }),
                            ..Task::default()
                        },
                        is_stored: false,
                    };
                    if number <= kinds.len() {
                        tracing::info!(
                            "[{number}/{}] timing {}",
                            kinds.len(),
                            on_one_line(&job.label)
                        );
                    }
                    threads.push(scope.spawn(move || probe(&job, compute, scratch, stop)));
                }
                Vec::from_iter(
                    threads
                        .into_iter()
                        .map(|thread| thread.join().expect("a worker's crash is its result")),
                )
            });
            stop.check()?;
            for (&(kind, _), timing) in wave.iter().zip(probed) {
                timings.insert(kind.clone(), timing?);
            }
        }
        queue.estimate(registry, &timings, scratch)
    }
}

fn probe(job: &Job, compute: &Compute, scratch: &Store, stop: &Stop) -> Result<Timing> {
    let started = Instant::now();
    let log = job.folder.join_log()?;
    let emit = &|event| {
        if let ProgressEvent::Message(line) = event {
            tracing::info!("{}: {line}", job.label);
        }
    };
    let request = JobRequest::new(job, compute, scratch);
    let result = job.run(&log, compute, || {
        worker::launch(job, &request, &log, stop, emit)
    });
    let Some(mut timing) = result.timing else {
        return Err(result
            .outcome
            .error
            .map_or(Error::Interrupted, |error| explain(job, compute, &error)));
    };
    timing.rates.start.add(
        1.0,
        (started.elapsed().as_secs_f64() - timing.measuring_seconds).max(0.0),
    );
    timing.record_bytes = files::size(&job.folder.path);
    Ok(timing)
}

/// The log is about to go, so an error that points at it quotes it.
fn explain(job: &Job, compute: &Compute, error: &str) -> Error {
    let path = job.folder.log().display().to_string();
    let log = error
        .contains(&path)
        .then(|| files::read_text(&job.folder.log(), 16 * MIB).unwrap_or_default());
    let mut lines: Vec<_> = log
        .iter()
        .flat_map(|log| log.lines())
        .filter(|line| !line.contains(&path))
        .collect();
    lines.drain(..lines.len().saturating_sub(LOG_LINES_SHOWN));
    let lines = if lines.is_empty() {
        error.lines().collect()
    } else {
        lines
    };
    let problem = Problem::new(format!(
        "{} failed while it was timed:{}",
        job.label,
        quoted(lines)
    ));
    Error::Training(problem.hint(match compute.is_remote {
        true => "it is timed on this machine; call this on a node of the cluster, or pass `--launcher local`",
        false => "`tripos run` would most likely fail there too, and would keep the trial's log",
    }))
}
