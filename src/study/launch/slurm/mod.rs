//! Sees jobs through as Slurm job arrays, one task for each trial.

mod array_task;
mod client;
mod script;
mod submission;
pub(crate) mod task;

use std::collections::HashSet;
use std::path::Path;
use std::time::{Duration, Instant};

use array_task::ArrayTask;
pub(crate) use client::JobState;
use client::{ErrorKind, Queue};
use indexmap::IndexSet;

use super::executor::JobResult;
use super::job::Job;
use super::launcher::{Callbacks, Launcher, OnEnd};
use crate::base::error::quoted;
use crate::base::files::{self, MIB};
use crate::base::machine::SlurmSettings;
use crate::learner::Context;
use crate::store::{RunFolder, Store};
use crate::study::forecast::PendingTrial;
use crate::{Error, Problem, Result, Status};

/// The queue is asked ever more rarely: after a tenth of the time waited so far, within these bounds.
const POLL: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(30)];
const STOP_POLL: Duration = Duration::from_millis(50);
/// How often a run that is to return at once tries a controller that does not answer.
const DETACHED_TRIES: usize = 5;
const OUTPUT_LINES_SHOWN: usize = 5;

pub(crate) struct SlurmLauncher<'a> {
    pub context: Context<'a>,
    pub store: &'a Store,
    pub settings: &'a SlurmSettings,
    /// Gets the scripts, and what the tasks print.
    pub run: RunFolder,
    pub detaches: bool,
}

/// Where each of a round's jobs stands, by its index.
struct Tracker<'a> {
    jobs: &'a [Job],
    unsubmitted: Vec<usize>,
    submitted: Vec<(usize, ArrayTask)>,
    /// Those that this run has offered to Slurm, whether or not it heard back.
    attempted: HashSet<usize>,
    /// With their clusters.
    own_arrays: Vec<(String, Option<String>)>,
    /// Slurm does not tell how much room a limit leaves, so this is halved and doubled to find it.
    array_size: usize,
}

impl Launcher for SlurmLauncher<'_> {
    fn say(&self, line: &str) {
        tracing::info!("{line}");
    }

    fn launch(
        &self,
        jobs: &[Job],
        _: &[Vec<PendingTrial>],
        callbacks: Callbacks<'_>,
    ) -> Result<()> {
        let Callbacks { on_end, on_idle } = callbacks;
        let mut tracker = Tracker {
            jobs,
            unsubmitted: (0..jobs.len()).collect(),
            submitted: Vec::new(),
            attempted: HashSet::new(),
            own_arrays: Vec::new(),
            array_size: self.settings.array_size.get(),
        };
        let mut started = Instant::now();
        let mut is_cancelled = false;
        let mut last_status = String::new();
        for tries in 1.. {
            if self.context.stop.is_raised() && !std::mem::replace(&mut is_cancelled, true) {
                self.cancel(&mut tracker)?;
                started = Instant::now();
            }
            let submit_error = self.submit(&mut tracker, on_end)?;
            let is_transient = submit_error
                .as_ref()
                .is_some_and(|problem| ErrorKind::from_problem(problem) == ErrorKind::Transient);
            if tracker.submitted.is_empty() && tracker.unsubmitted.is_empty() {
                break;
            } else if self.detaches && !is_cancelled && (!is_transient || tries >= DETACHED_TRIES) {
                return self.detach(&tracker, submit_error);
            }
            let next = Instant::now() + (started.elapsed() / 10).clamp(POLL[0], POLL[1]);
            while Instant::now() < next && is_cancelled == self.context.stop.is_raised() {
                on_idle();
                std::thread::sleep(STOP_POLL);
            }
            // A controller that is restarting loses no jobs.
            let mut status = match Queue::query(tracker.submitted.iter().map(|(_, task)| task)) {
                Ok(queue) => self
                    .collect(&mut tracker, &queue, is_cancelled, on_end)
                    .map(|()| queue.to_string())?,
                Err(problem) => format!("{}; trying again", problem.message),
            };
            status.extend(
                submit_error
                    .as_ref()
                    .map(|problem| format!("; {}", describe_unsubmitted(&tracker, problem))),
            );
            if status != last_status && (!tracker.submitted.is_empty() || submit_error.is_some()) {
                self.say(&status);
                last_status = status;
            }
        }
        Ok(())
    }
}

fn describe_unsubmitted(tracker: &Tracker<'_>, submit_error: &Problem) -> String {
    format!(
        "{} held back, since {}",
        tracker.unsubmitted.len(),
        submit_error.message.replace('\n', " ")
    )
}

impl SlurmLauncher<'_> {
    fn detach(&self, tracker: &Tracker<'_>, submit_error: Option<Problem>) -> Result<()> {
        match submit_error {
            Some(problem) if tracker.submitted.is_empty() => {
                return Err(problem
                    .hint("without `--detach`, Tripos waits and submits as soon as it can")
                    .into());
            }
            Some(problem) => self.say(&format!(
                "warning: {}; only another run submits them",
                describe_unsubmitted(tracker, &problem)
            )),
            None => {}
        }
        self.say(
            "the jobs are with Slurm; run this again to wait for them, or to collect their results",
        );
        Ok(())
    }

    /// The queue must have been read before this reads the folders, or a trial that ends between would seem lost.
    fn collect(
        &self,
        tracker: &mut Tracker<'_>,
        queue: &Queue,
        is_cancelled: bool,
        on_end: &mut OnEnd<'_>,
    ) -> Result<()> {
        for (index, task) in std::mem::take(&mut tracker.submitted) {
            let folder = &tracker.jobs[index].folder;
            let outcome = match (folder.settled()?, queue.state(&task)) {
                (Some(record), _) => record.outcome,
                (None, Some(_)) => {
                    tracker.submitted.push((index, task));
                    continue;
                }
                (None, None) => match folder.record()? {
                    Some(record) if record.outcome.status == Status::Pending && !is_cancelled => {
                        let result = failure_from_output(&task.output)
                            .with_work(record.outcome.work.clone());
                        folder.write_record(&result.recorded(record))?;
                        result.outcome
                    }
                    other => other.map(|record| record.outcome).unwrap_or_default(),
                },
            };
            on_end(index, outcome, false)?;
        }
        Ok(())
    }

    /// Cancels the arrays that this run submitted, and lets go of the rest.
    fn cancel(&self, tracker: &mut Tracker<'_>) -> Result<()> {
        let is_own = |task: &ArrayTask| {
            tracker
                .own_arrays
                .iter()
                .any(|(array, _)| *array == task.array)
        };
        let others = tracker.submitted.extract_if(.., |(_, task)| !is_own(task));
        for (array, cluster) in others
            .map(|(_, task)| (task.array, task.cluster))
            .collect::<IndexSet<_>>()
        {
            let cluster = cluster.map_or(String::new(), |cluster| format!(" --clusters={cluster}"));
            self.say(&format!(
                "an earlier run's jobs go on; `scancel{cluster} --name {array}` stops them"
            ));
        }
        tracker.unsubmitted.clear();
        Ok(tracker
            .own_arrays
            .iter()
            .try_for_each(|(array, cluster)| client::cancel(array, cluster.as_deref()))?)
    }
}

/// Of a task that left the queue with its trial unfinished.
fn failure_from_output(output: &Path) -> JobResult {
    let text = files::read_text(output, 16 * MIB).unwrap_or_default();
    let last = quoted(
        text.lines()
            .skip(text.lines().count().saturating_sub(OUTPUT_LINES_SHOWN)),
    );
    let problem = Problem::in_file(
        output,
        format!("the Slurm job was cancelled or died before the trial ended{last}"),
    );
    Error::Training(problem.hint("run again to resume from its last checkpoint")).into()
}
