//! Sees jobs through on a number of slots, each of which trains one trial at a time.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::time::{Duration, Instant};

use super::attempt::{Attempt, Ending};
use super::backlog::Backlog;
use super::display::ProgressDisplay;
use super::job::Job;
use super::launcher::{Launcher, Venue, Watch};
use super::order::Order;
use super::time_left::TimeLeft;
use super::{provenance, worker};
use crate::learner::Context;
use crate::nn::Compute;
use crate::outcome::Outcome;
use crate::store::{Log, Store};
use crate::train::News;
use crate::{Device, Result, Status};

const RETRY: Duration = Duration::from_millis(100);

pub(crate) struct LocalLauncher<'a> {
    context: Context<'a>,
    store: &'a Store,
    venue: Venue,
    slots: Vec<Slot>,
    display: ProgressDisplay,
    time_left: Mutex<TimeLeft>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Slot {
    pub device: Device,
    pub threads: usize,
    /// The slots on this device, this one included.
    pub jobs: usize,
}

enum Claim {
    Finished(Box<Outcome>),
    Locked(Log),
    /// Another run is training it, or one of our jobs is training its first stages.
    Later,
}

impl<'a> LocalLauncher<'a> {
    pub fn new(context: Context<'a>, store: &'a Store, venue: Venue, jobs: usize) -> Self {
        let Compute { devices, threads, .. } = context.compute;
        let slots = share_out(if venue == Venue::Here { 1 } else { jobs }, devices, *threads);
        let time_left = Mutex::new(TimeLeft::new(slots.len()));
        Self { context, store, venue, slots, display: ProgressDisplay::default(), time_left }
    }
}

impl Launcher for LocalLauncher<'_> {
    fn say(&self, line: &str) {
        self.display.say(line);
    }

    fn work(&self, jobs: &[Job], Watch { ended, meanwhile, later }: Watch<'_>) -> Result<()> {
        let mut backlog = Backlog::new(self.store);
        let to_do = jobs.iter().enumerate().filter(|(_, job)| !job.is_stored);
        let to_do = to_do.map(|(index, job)| (index, backlog.add(&job.recipe, job.seed, &job.folder, &job.task)));
        self.time_left().expect(self.context.registry, to_do.collect(), later);
        let mut study_row = self.display.study_row();
        let mut waiting: VecDeque<_> = (0..jobs.len()).collect();
        let (mut running, (sender, endings)) = (vec![None; self.slots.len()], mpsc::channel());
        let (mut has_room, mut has_waited) = (true, false);
        std::thread::scope(|scope| {
            let mut work = || loop {
                let mut later = Vec::new();
                while let (Some(slot), Some(&index)) = (running.iter().position(Option::is_none), waiting.front()) {
                    waiting.pop_front();
                    let (job, may_start) = (&jobs[index], has_room && !self.context.stop.is_raised());
                    match self.claim(job, running.iter().flatten().map(|&other: &usize| &jobs[other]), may_start)? {
                        Claim::Finished(outcome) => {
                            self.time_left().ended(index, None, Instant::now());
                            ended(index, *outcome, true)?;
                        }
                        Claim::Later => later.extend(may_start.then_some(index)),
                        Claim::Locked(log) => {
                            running[slot] = Some(index);
                            self.time_left().started(index, Instant::now());
                            let sender = sender.clone();
                            scope.spawn(move || {
                                drop(sender.send((slot, self.train(index, job, slot, log), Instant::now())))
                            });
                        }
                    }
                }
                later.into_iter().rev().for_each(|index| waiting.push_front(index));
                if running.iter().all(Option::is_none) {
                    if waiting.is_empty() {
                        return Ok(());
                    } else if !std::mem::replace(&mut has_waited, true) {
                        self.say("waiting for another run, which is training the remaining trials");
                    }
                }
                if !self.context.stop.is_raised() {
                    study_row.show(|| self.time_left().forecast(Instant::now()));
                    meanwhile();
                }
                if let Ok((slot, ending, ended_at)) = endings.recv_timeout(RETRY) {
                    has_room &= !ending.is_out_of_room;
                    if ending.outcome.status == Status::Pending {
                        self.context.stop.raise();
                    }
                    let index = running[slot].take().expect("only a busy slot reports");
                    let steps = ending.outcome.status.is_finished().then_some(ending.outcome.work.steps);
                    self.time_left().ended(index, steps, ended_at);
                    study_row.trial_ended();
                    ended(index, ending.outcome, false)?;
                }
            };
            // The scope waits for the trials in training, so an error must stop them.
            work().inspect_err(|_| self.context.stop.raise())
        })
    }
}

impl LocalLauncher<'_> {
    fn time_left(&self) -> MutexGuard<'_, TimeLeft> {
        self.time_left.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn claim<'j>(&self, job: &Job, mut running: impl Iterator<Item = &'j Job>, may_start: bool) -> Result<Claim> {
        if let Some(record) = job.folder.settled()? {
            return Ok(Claim::Finished(record.outcome.into()));
        }
        let mut awaited = if job.task.fresh { Vec::new() } else { job.stage_hashes() };
        awaited.retain(|hash| !self.store.shared_stage(hash).exists());
        let is_on_its_way = |other: &Job| other.stage_hashes().iter().any(|hash| awaited.contains(hash));
        if !may_start || (!awaited.is_empty() && running.any(is_on_its_way)) {
            return Ok(Claim::Later);
        }
        let Some(log) = job.folder.try_lock()? else { return Ok(Claim::Later) };
        // Another run may have finished it just before we took the lock.
        Ok(job.folder.finished()?.map_or(Claim::Locked(log), |record| Claim::Finished(record.outcome.into())))
    }

    fn train(&self, index: usize, job: &Job, slot: usize, log: Log) -> Ending {
        let Slot { device, threads, jobs } = self.slots[slot];
        let compute = &self.context.compute.shared(slot, device, threads, jobs);
        let row = RefCell::new(self.display.row(job.label.clone(), job.steps(), &log));
        let tell = &|news| {
            if let News::Progress { step, .. } = news {
                self.time_left().stepped(index, step, Instant::now());
            }
            row.borrow_mut().show(news);
        };
        job.conduct(&log, provenance::machine(compute), || {
            if self.venue == Venue::Children {
                return worker::launch(job, &Order::of(job, compute, self.store), &log, self.context.stop, tell);
            }
            let Job { recipe, seed, folder, task, .. } = job;
            let attempt = Attempt { recipe, seed: *seed, task, store: self.store, folder, results: folder, tell };
            match recipe.check_inputs() {
                Ok(()) => attempt.make(Context { compute, ..self.context }),
                Err(error) => Ending::failed(&error),
            }
        })
    }
}

/// Every slot gets the same threads, since the last bits of a result depend on their number.
pub(super) fn share_out(jobs: usize, devices: &[Device], threads: usize) -> Vec<Slot> {
    let taken = || devices.iter().copied().cycle().take(jobs);
    let sharing = |device| taken().filter(|&other| other == device).count();
    taken().map(|device| Slot { device, threads: (threads / jobs).max(1), jobs: sharing(device) }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn jobs_take_gpus_in_turn_and_equal_threads() {
        let slots = share_out(3, &[Device::Cuda(0), Device::Cuda(1)], 16);
        assert_eq!(
            slots,
            [(0, 2), (1, 1), (0, 2)].map(|(gpu, jobs)| Slot { device: Device::Cuda(gpu), threads: 5, jobs })
        );
        assert_eq!(share_out(4, &[Device::Cpu], 2)[3].threads, 1);
    }
}
