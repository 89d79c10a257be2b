//! Times a trial of each kind as a run would train it: in a worker, with its share of the machine, beside others.

use std::time::Instant;

use super::backlog::TrialWork;
use super::local::{Slot, share_out};
use super::order::Order;
use super::{Job, Task, provenance, worker};
use crate::error::quoted;
use crate::files::{self, MIB};
use crate::learner::Context;
use crate::nn::Compute;
use crate::store::Store;
use crate::train::{News, Timing};
use crate::{Error, Problem, Result};

const LOG_LINES_SHOWN: usize = 5;

/// Has a worker time a trial in place of training it.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub(crate) struct Probe {
    pub trains: bool,
}

pub(crate) struct Measurement {
    pub timing: Timing,
    /// What a trial takes to start and to end.
    pub start_seconds: f64,
    /// Its record and its log.
    pub record_bytes: u64,
}

pub(crate) struct Prober<'a> {
    pub context: Context<'a>,
    /// A runs folder that will be thrown away.
    pub scratch: &'a Store,
    /// The trials that the threads are shared among.
    pub jobs: usize,
    /// How many of those there will really be at a time.
    pub at_once: usize,
}

impl Prober<'_> {
    /// Each kind has a label.
    pub fn measure(&self, kinds: &[(&str, &TrialWork)]) -> Result<Vec<Measurement>> {
        let Compute { devices, threads, .. } = self.context.compute;
        let slots = &share_out(self.jobs, devices, *threads)[..self.at_once];
        let mut measurements = Vec::new();
        for wave in kinds.chunks(self.at_once.max(1)) {
            for (number, (label, _)) in (measurements.len() + 1..).zip(wave) {
                tracing::info!("[{number}/{}] timing {}", kinds.len(), crate::terminal::on_one_line(label));
            }
            // Trials slow each other down, so no slot is left empty.
            let filled = wave.iter().cycle().zip(slots).enumerate();
            let first = measurements.len();
            let measured: Vec<_> = std::thread::scope(|scope| {
                let spawn = |(place, (&(label, work), &slot))| {
                    scope.spawn(move || self.measure_one(label, work, first + place, place, slot))
                };
                let threads: Vec<_> = filled.map(spawn).collect();
                threads.into_iter().map(|thread| thread.join().expect("a worker's crash is its ending")).collect()
            });
            self.context.stop.check()?;
            for measurement in measured.into_iter().take(wave.len()) {
                measurements.push(measurement?);
            }
        }
        Ok(measurements)
    }

    fn measure_one(
        &self,
        label: &str,
        work: &TrialWork,
        number: usize,
        place: usize,
        slot: Slot,
    ) -> Result<Measurement> {
        let compute = &self.context.compute.shared(place, slot.device, slot.threads, slot.jobs);
        let job = Job {
            label: label.to_owned(),
            recipe: work.recipe.clone(),
            seed: work.recipe.seeds[0],
            folder: self.scratch.trial_named(&number.to_string()),
            task: Task { probe: Some(Probe { trains: work.trains() }), ..Task::default() },
            is_stored: false,
        };
        let started = Instant::now();
        let log = job.folder.join_log()?;
        let show = |news| {
            if let News::Line(line) = news {
                tracing::info!("{label}: {line}");
            }
        };
        let order = Order::of(&job, compute, self.scratch);
        let launch = || worker::launch(&job, &order, &log, self.context.stop, show);
        let ending = job.conduct(&log, provenance::machine(compute), launch);
        match (ending.timing, ending.outcome.error) {
            (Some(timing), _) => Ok(Measurement {
                start_seconds: (started.elapsed().as_secs_f64() - timing.measuring_seconds).max(0.0),
                record_bytes: files::size(&job.folder.path),
                timing,
            }),
            (None, Some(error)) => Err(self.explain(&job, &error)),
            (None, None) => Err(Error::Interrupted),
        }
    }

    /// The log is about to go, so an error that points at it quotes it.
    fn explain(&self, job: &Job, error: &str) -> Error {
        let path = job.folder.log().display().to_string();
        let log = error.contains(&path).then(|| files::read_text(&job.folder.log(), 16 * MIB).unwrap_or_default());
        let mut lines: Vec<_> = log.iter().flat_map(|log| log.lines()).filter(|line| !line.contains(&path)).collect();
        lines.drain(..lines.len().saturating_sub(LOG_LINES_SHOWN));
        let lines = if lines.is_empty() { error.lines().collect() } else { lines };
        let problem = Problem::new(format!("{} failed while it was timed:{}", job.label, quoted(lines)));
        Error::Training(problem.hint(match self.context.compute.is_remote {
            true => "it is timed on this machine; call this on a node of the cluster, or pass `--launcher local`",
            false => "`tripos run` would most likely fail there too, and would keep the trial's log",
        }))
    }
}
