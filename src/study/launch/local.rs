//! Runs jobs on a number of slots, each of which trains one trial at a time.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::time::{Duration, Instant};

use super::display::ProgressDisplay;
use super::executor::{Executor, JobResult};
use super::job::Job;
use super::launcher::{Callbacks, LaunchMode, Launcher};
use super::request::JobRequest;
use super::worker;
use crate::learner::Context;
use crate::nn::Compute;
use crate::store::{Log, Store};
use crate::study::forecast::{PendingTrial, RoundBuilder, TimeLeft};
use crate::train::outcome::Outcome;
use crate::{Result, Status};

const POLL: Duration = Duration::from_millis(100);

pub(crate) struct LocalLauncher<'a> {
    context: Context<'a>,
    store: &'a Store,
    mode: LaunchMode,
    slots: Vec<Compute>,
    display: ProgressDisplay,
    time_left: Mutex<TimeLeft>,
}

enum Readiness {
    Finished(Box<Outcome>),
    Locked(Log),
    /// Another run is training it, or one of our jobs is training its first stages.
    Blocked,
}

impl Launcher for LocalLauncher<'_> {
    fn say(&self, line: &str) {
        self.display.say(line);
    }

    fn launch(
        &self,
        jobs: &[Job],
        later: &[Vec<PendingTrial>],
        callbacks: Callbacks<'_>,
    ) -> Result<()> {
        let Callbacks { on_end, on_idle } = callbacks;
        let stop = self.context.stop;
        let mut round = RoundBuilder::default();
        let to_do = jobs.iter().enumerate().filter(|(_, job)| !job.is_stored);
        let to_do = to_do.map(|(index, job)| {
            (
                index,
                round.add(self.store, &job.recipe, job.seed, &job.folder, &job.task),
            )
        });
        self.time_left().begin_round(to_do, later);
        let mut time_left_bar = self.display.time_left_bar();
        let mut pending = VecDeque::from_iter(0..jobs.len());
        let mut running = vec![None; self.slots.len()];
        let (sender, results) = mpsc::channel();
        let mut has_disk_space = true;
        let mut has_waited = false;
        std::thread::scope(|scope| {
            let mut work = || loop {
                let mut blocked = Vec::new();
                while let Some(slot) = running.iter().position(Option::is_none)
                    && let Some(index) = pending.pop_front()
                {
                    let job = &jobs[index];
                    let may_start = has_disk_space && !stop.is_raised();
                    match self.try_claim(
                        job,
                        running.iter().flatten().map(|&other: &usize| &jobs[other]),
                        may_start,
                    )? {
                        Readiness::Finished(outcome) => {
                            self.time_left().ended(index, false, Instant::now());
                            on_end(index, *outcome, true)?;
                        }
                        Readiness::Blocked => blocked.extend(may_start.then_some(index)),
                        Readiness::Locked(log) => {
                            running[slot] = Some(index);
                            let sender = sender.clone();
                            scope.spawn(move || {
                                drop(
                                    sender
                                        .send((slot, self.run(index, job, &self.slots[slot], log))),
                                )
                            });
                        }
                    }
                }
                blocked
                    .into_iter()
                    .rev()
                    .for_each(|index| pending.push_front(index));
                if running.iter().all(Option::is_none) {
                    if pending.is_empty() {
                        return Ok(());
                    } else if !std::mem::replace(&mut has_waited, true) {
                        self.say("waiting for another run, which is training the remaining trials");
                    }
                }
                if !stop.is_raised() {
                    time_left_bar
                        .show(|| self.time_left().forecast(self.slots.len(), Instant::now()));
                    on_idle();
                }
                if let Ok((
                    slot,
                    JobResult {
                        outcome,
                        is_disk_full,
                        ..
                    },
                )) = results.recv_timeout(POLL)
                {
                    has_disk_space &= !is_disk_full;
                    if outcome.status == Status::Pending {
                        stop.raise();
                    }
                    time_left_bar.has_trial_ended = true;
                    on_end(
                        running[slot].take().expect("only a busy slot reports"),
                        outcome,
                        false,
                    )?;
                }
            };
            // The scope waits for the trials in training, so an error must stop them.
            work().inspect_err(|_| stop.raise())
        })
    }
}

impl<'a> LocalLauncher<'a> {
    pub fn new(context: Context<'a>, store: &'a Store, mode: LaunchMode, jobs: usize) -> Self {
        let slots = allocate_slots(
            context.compute,
            if mode == LaunchMode::InProcess {
                1
            } else {
                jobs
            },
        );
        Self {
            context,
            store,
            mode,
            slots,
            display: ProgressDisplay::default(),
            time_left: Mutex::default(),
        }
    }

    fn time_left(&self) -> MutexGuard<'_, TimeLeft> {
        self.time_left
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    fn try_claim<'j>(
        &self,
        job: &Job,
        mut running: impl Iterator<Item = &'j Job>,
        may_start: bool,
    ) -> Result<Readiness> {
        if let Some(record) = job.folder.settled()? {
            return Ok(Readiness::Finished(record.outcome.into()));
        }
        let mut awaited = if job.task.fresh {
            Vec::new()
        } else {
            job.stage_hashes()
        };
        awaited.retain(|hash| !self.store.shared_stage(hash).exists());
        let trains_awaited = |other: &Job| {
            other
                .stage_hashes()
                .iter()
                .any(|hash| awaited.contains(hash))
        };
        if !may_start || (!awaited.is_empty() && running.any(trains_awaited)) {
            return Ok(Readiness::Blocked);
        }
        let Some(log) = job.folder.try_lock()? else {
            return Ok(Readiness::Blocked);
        };
        // Another run may have finished it just before we took the lock.
        Ok(job
            .folder
            .finished()?
            .map_or(Readiness::Locked(log), |record| {
                Readiness::Finished(record.outcome.into())
            }))
    }

    fn run(&self, index: usize, job: &Job, compute: &Compute, log: Log) -> JobResult {
        let bar = self.display.trial_bar(job.label.clone(), job.steps(), &log);
        let emit = &|event| {
            self.time_left().observe(index, &event, Instant::now());
            bar.show(event);
        };
        self.time_left().started(index, Instant::now());
        let result = job.run(&log, compute, || {
            // Answers that a learner holds were read when it was checked, and a worker would read them all again.
            let computes = job.recipe.abilities.reads_questions;
            if self.mode == LaunchMode::Workers && computes {
                return worker::launch(
                    job,
                    &JobRequest::new(job, compute, self.store),
                    &log,
                    self.context.stop,
                    emit,
                );
            }
            let Job {
                recipe,
                seed,
                folder,
                task,
                ..
            } = job;
            let executor = Executor {
                recipe,
                seed: *seed,
                task,
                store: self.store,
                folder,
                results: folder,
                emit,
            };
            let unchanged = if computes {
                recipe.check_inputs()
            } else {
                Ok(())
            };
            unchanged.map_or_else(JobResult::from, |()| {
                executor.run(Context {
                    compute,
                    ..self.context
                })
            })
        });
        let has_answered = result.outcome.status.is_finished() && result.outcome.diverged.is_none();
        self.time_left().ended(index, has_answered, Instant::now());
        result
    }
}

/// Every slot gets the same threads, since the last bits of a result depend on their number.
pub(super) fn allocate_slots(compute: &Compute, jobs: usize) -> Vec<Compute> {
    let devices = compute.devices.iter().copied().cycle().take(jobs);
    let sharing = |device| devices.clone().filter(|&other| other == device).count();
    let slot = |(slot, device)| {
        compute.shared(
            slot,
            device,
            (compute.threads / jobs).max(1),
            sharing(device),
        )
    };
    devices.clone().enumerate().map(slot).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Device, Machine};

    #[test]
    fn jobs_take_gpus_in_turn_and_equal_threads() {
        let mut compute = Compute::open(&Machine::default()).unwrap();
        compute.devices = vec![Device::Cuda(0), Device::Cuda(1)];
        compute.threads = 16;
        let slots = allocate_slots(&compute, 3)
            .into_iter()
            .map(|slot| (slot.device, slot.threads, slot.jobs));
        assert!(slots.eq([(0, 2), (1, 1), (0, 2)].map(|(gpu, jobs)| (Device::Cuda(gpu), 5, jobs))));
        assert_eq!(allocate_slots(&compute, 20)[19].threads, 1);
    }
}
