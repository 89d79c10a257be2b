//! Sees jobs through as Slurm job arrays, one task for each trial.

mod client;
mod script;
mod standing;
mod submission;
pub(crate) mod task;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use client::{Queue, Refusal};
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
pub(crate) use standing::Standing;
use submission::Pace;

use super::attempt::Ending;
use super::job::Job;
use super::launcher::{Ended, Launcher, Watch};
use super::order::Order;
use crate::error::quoted;
use crate::files::{self, MIB};
use crate::learner::Context;
use crate::machine::SlurmSettings;
use crate::store::{RunFolder, Store};
use crate::{Error, Problem, Result, Status};

/// The queue is asked ever more rarely: after a tenth of the time waited so far, within these bounds.
const POLL: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(30)];
const STOP_POLL: Duration = Duration::from_millis(50);
/// How often a run that is to return at once tries a controller that does not answer.
const DETACHED_TRIES: usize = 5;
const OUTPUT_LINES_SHOWN: usize = 5;

pub(crate) struct Slurm<'a> {
    pub context: Context<'a>,
    pub store: &'a Store,
    pub settings: &'a SlurmSettings,
    /// Gets the scripts, and what the tasks print.
    pub run: RunFolder,
    pub detaches: bool,
}

/// Lies in a trial's folder. It tells a task what to do, and a later run where to look for the task.
#[derive(Serialize, Deserialize)]
struct Ticket {
    /// The array's name, which no other job has. Slurm reuses ids.
    array: String,
    index: usize,
    /// Where it is not the local one.
    #[serde(default)]
    cluster: Option<String>,
    output: PathBuf,
    order: Order,
}

/// Jobs by their indices.
struct Round<'a> {
    jobs: &'a [Job],
    unsent: Vec<usize>,
    sent: Vec<(usize, Ticket)>,
    /// Those that this run has offered to Slurm, whether or not it heard back.
    offered: HashSet<usize>,
    /// With their clusters.
    own_arrays: Vec<(String, Option<String>)>,
    pace: Pace,
}

impl Launcher for Slurm<'_> {
    fn say(&self, line: &str) {
        tracing::info!("{line}");
    }

    fn work(&self, jobs: &[Job], Watch { ended, meanwhile, .. }: Watch<'_>) -> Result<()> {
        let mut round = Round {
            jobs,
            unsent: (0..jobs.len()).collect(),
            sent: Vec::new(),
            offered: HashSet::new(),
            own_arrays: Vec::new(),
            pace: Pace::new(self.settings),
        };
        let (mut started, mut is_cancelled, mut last_news) = (Instant::now(), false, String::new());
        for tries in 1.. {
            if self.context.stop.is_raised() && !std::mem::replace(&mut is_cancelled, true) {
                self.cancel(&mut round)?;
                started = Instant::now();
            }
            let obstacle = self.submit(&mut round, ended)?;
            let is_passing = obstacle.as_ref().is_some_and(|problem| Refusal::of(problem) == Refusal::Passing);
            if round.sent.is_empty() && round.unsent.is_empty() {
                break;
            } else if self.detaches && !is_cancelled && (!is_passing || tries >= DETACHED_TRIES) {
                return self.detach(&round, obstacle);
            }
            let next = Instant::now() + (started.elapsed() / 10).clamp(POLL[0], POLL[1]);
            while Instant::now() < next && is_cancelled == self.context.stop.is_raised() {
                meanwhile();
                std::thread::sleep(STOP_POLL);
            }
            // A controller that is restarting loses no jobs.
            let mut news = match Queue::of(round.sent.iter().map(|(_, ticket)| ticket)) {
                Ok(queue) => self.collect(&mut round, &queue, is_cancelled, ended).map(|()| queue.to_string())?,
                Err(problem) => format!("{}; trying again", problem.message),
            };
            news.extend(obstacle.as_ref().map(|problem| format!("; {}", held_back(&round, problem))));
            if news != last_news && (!round.sent.is_empty() || obstacle.is_some()) {
                self.say(&news);
                last_news = news;
            }
        }
        Ok(())
    }
}

fn held_back(round: &Round<'_>, obstacle: &Problem) -> String {
    format!("{} held back, since {}", round.unsent.len(), obstacle.message.replace('\n', " "))
}

impl Slurm<'_> {
    fn detach(&self, round: &Round<'_>, obstacle: Option<Problem>) -> Result<()> {
        match obstacle {
            Some(problem) if round.sent.is_empty() => {
                return Err(problem.hint("without `--detach`, Tripos waits and submits as soon as it can").into());
            }
            Some(problem) => {
                self.say(&format!("warning: {}; only another run submits them", held_back(round, &problem)))
            }
            None => {}
        }
        self.say("the jobs are with Slurm; run this again to wait for them, or to collect their results");
        Ok(())
    }

    /// The queue must have been read before this reads the folders, or a trial that ends between would seem lost.
    fn collect(&self, round: &mut Round<'_>, queue: &Queue, is_cancelled: bool, ended: &mut Ended<'_>) -> Result<()> {
        for (index, ticket) in std::mem::take(&mut round.sent) {
            let folder = &round.jobs[index].folder;
            let outcome = match (folder.settled()?, queue.holds(&ticket)) {
                (Some(record), _) => record.outcome,
                (None, true) => {
                    round.sent.push((index, ticket));
                    continue;
                }
                (None, false) => match folder.record()? {
                    Some(record) if record.outcome.status == Status::Pending && !is_cancelled => {
                        let ending = lost(&ticket.output).after(record.outcome.work.clone());
                        folder.write_record(&ending.recorded(record))?;
                        ending.outcome
                    }
                    other => other.map(|record| record.outcome).unwrap_or_default(),
                },
            };
            ended(index, outcome, false)?;
        }
        Ok(())
    }

    /// Cancels the arrays that this run submitted, and lets go of the rest.
    fn cancel(&self, round: &mut Round<'_>) -> Result<()> {
        let is_own = |ticket: &Ticket| round.own_arrays.iter().any(|(array, _)| *array == ticket.array);
        let others = round.sent.extract_if(.., |(_, ticket)| !is_own(ticket));
        for (array, cluster) in others.map(|(_, ticket)| (ticket.array, ticket.cluster)).collect::<IndexSet<_>>() {
            let cluster = cluster.map_or(String::new(), |cluster| format!(" --clusters={cluster}"));
            self.say(&format!("an earlier run's jobs go on; `scancel{cluster} --name {array}` stops them"));
        }
        round.unsent.clear();
        Ok(round.own_arrays.iter().try_for_each(|(array, cluster)| client::cancel(array, cluster.as_deref()))?)
    }
}

/// Of a task that left the queue with its trial unfinished.
fn lost(output: &Path) -> Ending {
    let printed = files::read_text(output, 16 * MIB).unwrap_or_default();
    let last = quoted(printed.lines().skip(printed.lines().count().saturating_sub(OUTPUT_LINES_SHOWN)));
    let problem = Problem::in_file(output, format!("the Slurm job was cancelled or died before the trial ended{last}"));
    Ending::failed(&Error::Training(problem.hint("run again to resume from its last checkpoint")))
}
