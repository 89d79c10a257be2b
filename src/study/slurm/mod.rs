//! Sees jobs through as Slurm job arrays, one task for each trial.

mod client;
mod script;
pub(crate) mod task;

use std::path::{self, Path, PathBuf};
use std::time::{Duration, Instant};

use client::Queue;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::attempt::Ending;
use super::job::Job;
use super::launcher::{Ended, Launcher};
use super::order::Order;
use super::provenance;
use crate::error::quoted;
use crate::files::{self, MIB};
use crate::learner::Context;
use crate::machine::SlurmSettings;
use crate::store::{RunFolder, Store};
use crate::{Error, Problem, Result, Status};

/// The queue is asked ever more rarely: after a tenth of the time waited so far, within these bounds.
const POLL: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(30)];
const STOP_POLL: Duration = Duration::from_millis(50);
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
    output: PathBuf,
    order: Order,
}

/// Jobs by their indices.
struct Round<'a> {
    jobs: &'a [Job],
    unsent: Vec<usize>,
    sent: Vec<(usize, Ticket)>,
    own_arrays: Vec<String>,
}

impl Launcher for Slurm<'_> {
    fn say(&self, line: &str) {
        tracing::info!("{line}");
    }

    fn work(&self, jobs: &[Job], ended: &mut Ended<'_>) -> Result<()> {
        let mut round = Round { jobs, unsent: (0..jobs.len()).collect(), sent: Vec::new(), own_arrays: Vec::new() };
        let (mut started, mut is_cancelled, mut last_news) = (Instant::now(), false, String::new());
        loop {
            if self.context.stop.is_raised() && !std::mem::replace(&mut is_cancelled, true) {
                self.cancel(&mut round)?;
                started = Instant::now();
            }
            self.submit(&mut round, ended)?;
            if round.sent.is_empty() && round.unsent.is_empty() {
                return Ok(());
            } else if self.detaches && !is_cancelled {
                self.say("the jobs are with Slurm; run this again to wait for them, or to collect their results");
                return Ok(());
            }
            let next = Instant::now() + (started.elapsed() / 10).clamp(POLL[0], POLL[1]);
            while Instant::now() < next && is_cancelled == self.context.stop.is_raised() {
                std::thread::sleep(STOP_POLL);
            }
            // A controller that is restarting loses no jobs.
            let news = match Queue::of(round.sent.iter().map(|(_, ticket)| ticket)) {
                Ok(queue) => self.collect(&mut round, &queue, is_cancelled, ended).map(|()| queue.to_string())?,
                Err(problem) => format!("{}; trying again", problem.message),
            };
            if news != last_news && !round.sent.is_empty() {
                self.say(&news);
                last_news = news;
            }
        }
    }
}

impl Slurm<'_> {
    /// Leaves unsent only the trials that another run is training by itself.
    fn submit(&self, round: &mut Round<'_>, ended: &mut Ended<'_>) -> Result<()> {
        if round.unsent.is_empty() {
            return Ok(());
        }
        // Held until the tickets are in the queue, so that two runs don't both submit a trial.
        let (lock, jobs) = (self.store.lock()?, round.jobs);
        let tickets = round.unsent.iter().map(|&index| match jobs[index].folder.finished()? {
            Some(_) => Ok(None),
            None => jobs[index].folder.ticket(),
        });
        let tickets: Vec<Option<Ticket>> = tickets.collect::<Result<_>>()?;
        let (queue, mut stored, mut new) = (Queue::of(tickets.iter().flatten())?, Vec::new(), Vec::new());
        for (index, ticket) in std::mem::take(&mut round.unsent).into_iter().zip(tickets) {
            let folder = &jobs[index].folder;
            if let Some(record) = folder.settled()? {
                stored.push((index, record.outcome));
            } else if let Some(ticket) = ticket.filter(|ticket| queue.holds(ticket)) {
                round.sent.push((index, ticket));
            } else if folder.try_lock()?.is_some() {
                new.push(index);
            } else {
                round.unsent.push(index);
            }
        }
        let mut previous = None;
        for indices in new.chunks(self.settings.array_size.get()) {
            // One array after another, or each would have the whole limit to itself.
            let after = previous.filter(|_| self.settings.concurrency.is_some());
            previous = Some(self.submit_array(round, indices, after)?);
        }
        drop(lock);
        stored.into_iter().try_for_each(|(index, outcome)| ended(index, outcome, true))
    }

    /// Returns the job's id.
    fn submit_array(&self, round: &mut Round<'_>, indices: &[usize], after: Option<String>) -> Result<String> {
        let array = format!("tripos-{}", &uuid::Uuid::now_v7().simple().to_string()[22..]);
        let (folder, compute) = (absolute(&self.run.slurm())?, self.context.compute);
        for (index, &number) in indices.iter().enumerate() {
            let job = &round.jobs[number];
            let order = Order::of(job, compute, self.store);
            let ticket =
                Ticket { output: folder.join(format!("{array}_{index}.log")), array: array.clone(), index, order };
            job.begin(provenance::machine(compute))?;
            job.folder.write_ticket(&ticket)?;
            round.sent.push((number, ticket));
        }
        let trials = indices.iter().map(|&index| round.jobs[index].folder.path.as_path());
        let (script, path) = (script::of(self.settings, trials)?, folder.join(format!("{array}.sh")));
        files::write_whole(&path, |writer| writer.write_all(&script))?;
        let options = self.settings.options((&folder, &array), indices.len(), compute.device, compute.threads, after);
        let id = client::submit(&options, &path)?;
        self.say(&format!("submitted job {id} ({array}), an array of {}", indices.len()));
        round.own_arrays.push(array);
        Ok(id)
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
        let others = round.sent.extract_if(.., |(_, ticket)| !round.own_arrays.contains(&ticket.array));
        for array in others.map(|(_, ticket)| ticket.array).collect::<IndexSet<_>>() {
            self.say(&format!("an earlier run's jobs go on; `scancel --name {array}` stops them"));
        }
        round.unsent.clear();
        Ok(round.own_arrays.iter().try_for_each(|array| client::cancel(array))?)
    }
}

fn absolute(path: &Path) -> Result<PathBuf> {
    path::absolute(path).map_err(Error::writing(path))
}

/// Of a task that left the queue with its trial unfinished.
fn lost(output: &Path) -> Ending {
    let printed = files::read_text(output, 16 * MIB).unwrap_or_default();
    let last = quoted(printed.lines().skip(printed.lines().count().saturating_sub(OUTPUT_LINES_SHOWN)));
    let problem = Problem::in_file(output, format!("the Slurm job was cancelled or died before the trial ended{last}"));
    Ending::failed(&Error::Training(problem.hint("run again to resume from its last checkpoint")))
}
