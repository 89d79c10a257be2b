//! Handing trials to Slurm, as many at a time as it has room for.

use std::path;

use super::client::{self, ErrorKind, Queue, Submitted};
use super::ticket::Ticket;
use super::{Round, SlurmLauncher, script};
use crate::base::files;
use crate::study::launch::launcher::{Launcher, OnEnd};
use crate::study::launch::request::JobRequest;
use crate::{Error, Problem, Result};

impl SlurmLauncher<'_> {
    /// Skips the trials that another run is training by itself, and those that the returned obstacle holds back.
    pub(super) fn submit(&self, round: &mut Round<'_>, on_end: &mut OnEnd<'_>) -> Result<Option<Problem>> {
        if round.unsubmitted.is_empty() {
            return Ok(None);
        }
        // Held until the tickets are in the queue, so that two runs don't both submit a trial.
        let lock = self.store.lock()?;
        let jobs = round.jobs;
        let tickets = round.unsubmitted.iter().map(|&index| match jobs[index].folder.finished()? {
            Some(_) => Ok(None),
            None => jobs[index].folder.ticket(),
        });
        let tickets: Vec<Option<Ticket>> = tickets.collect::<Result<_>>()?;
        let queue = match Queue::query(tickets.iter().flatten()) {
            Err(problem) if ErrorKind::from_problem(&problem) == ErrorKind::Transient => return Ok(Some(problem)),
            queue => queue?,
        };
        let mut stored = Vec::new();
        let mut new = Vec::new();
        for (index, ticket) in std::mem::take(&mut round.unsubmitted).into_iter().zip(tickets) {
            let folder = &jobs[index].folder;
            if let Some(record) = folder.settled()? {
                stored.push((index, record.outcome));
            } else if let Some(ticket) = ticket.filter(|ticket| queue.state(ticket).is_some()) {
                round.submitted.push((index, ticket));
            } else if folder.try_lock()?.is_some() {
                new.push(index);
            } else {
                round.unsubmitted.push(index);
            }
        }
        let obstacle = self.submit_new(round, &mut new)?;
        round.unsubmitted.extend(new);
        drop(lock);
        stored
            .into_iter()
            .try_for_each(|(index, outcome)| on_end(index, outcome, !round.attempted.contains(&index)))?;
        Ok(obstacle)
    }

    /// Takes out of `new` what Slurm accepts.
    fn submit_new(&self, round: &mut Round<'_>, new: &mut Vec<usize>) -> Result<Option<Problem>> {
        let is_topping_up = !round.attempted.is_empty();
        // Later arrays cannot wait for earlier ones without running one task at a time, so they only fill the gaps.
        let limit = self.settings.concurrency.filter(|_| is_topping_up);
        let mut room = limit.map_or(usize::MAX, |limit| limit.get().saturating_sub(round.submitted.len()));
        let mut previous = None;
        let mut was_refused = false;
        while !new.is_empty() && room > 0 {
            let size = round.array_size.min(new.len()).min(room);
            // One array after another, or each would have the whole limit to itself.
            let after = previous.as_ref().filter(|_| self.settings.concurrency.is_some() && !is_topping_up);
            let problem = match self.submit_array(round, &new[..size], after)? {
                Ok(submitted) => {
                    previous = Some(submitted);
                    room -= new.drain(..size).count();
                    if !was_refused {
                        round.array_size = round.array_size.saturating_mul(2).min(self.settings.array_size.get());
                    }
                    continue;
                }
                Err(problem) => problem,
            };
            match ErrorKind::from_problem(&problem) {
                ErrorKind::SubmitLimit | ErrorKind::Policy if size > 1 => {
                    round.array_size = size / 2;
                    was_refused = true;
                }
                ErrorKind::SubmitLimit | ErrorKind::Transient => return Ok(Some(problem)),
                ErrorKind::Policy if !round.submitted.is_empty() => return Ok(Some(problem)),
                ErrorKind::Policy | ErrorKind::Fatal => return Err(problem.into()),
            }
        }
        Ok(None)
    }

    /// The inner error is Slurm's. The tickets stay even then, since an array may be accepted and the answer lost.
    fn submit_array(
        &self,
        round: &mut Round<'_>,
        indices: &[usize],
        after: Option<&Submitted>,
    ) -> Result<Result<Submitted, Problem>> {
        let array = format!("tripos-{}", &uuid::Uuid::now_v7().simple().to_string()[22..]);
        let folder = path::absolute(self.run.slurm()).map_err(Error::writing(&self.run.slurm()))?;
        let compute = self.context.compute;
        // A job can wait only for one on its own cluster.
        let pinned = after.and_then(|after| after.cluster.clone());
        let cluster = pinned.clone().or_else(|| self.settings.clusters());
        let mut tickets = Vec::new();
        for (index, &number) in indices.iter().enumerate() {
            let job = &round.jobs[number];
            if round.attempted.insert(number) {
                job.begin(compute)?;
            }
            let output = folder.join(format!("{array}_{index}.log"));
            let request = JobRequest::new(job, compute, self.store);
            let ticket =
                tickets.push_mut(Ticket { array: array.clone(), index, cluster: cluster.clone(), output, request });
            job.folder.write_ticket(ticket)?;
        }
        let trials = indices.iter().map(|&index| round.jobs[index].folder.path.as_path());
        let script = script::render(self.settings, trials)?;
        let path = folder.join(format!("{array}.sh"));
        files::write_whole(&path, |writer| writer.write_all(&script))?;
        let after = after.map(|after| after.id.clone());
        let mut options =
            self.settings.options((&folder, &array), indices.len(), compute.device, compute.threads, after);
        options.extend(pinned.map(|cluster| format!("--clusters={cluster}")));
        let submitted = match client::submit(&options, &path) {
            Ok(submitted) => submitted,
            Err(problem) => {
                match ErrorKind::from_problem(&problem) {
                    ErrorKind::Transient => round.own_arrays.push((array, cluster)),
                    ErrorKind::SubmitLimit | ErrorKind::Policy => files::remove(&path)?,
                    ErrorKind::Fatal => {}
                }
                return Ok(Err(problem));
            }
        };
        self.say(&format!("submitted job {} ({array}), an array of {}", submitted.id, indices.len()));
        let chosen = submitted.cluster.clone().or(cluster);
        round.own_arrays.push((array, chosen.clone()));
        for (&number, mut ticket) in indices.iter().zip(tickets) {
            if ticket.cluster != chosen {
                ticket.cluster.clone_from(&chosen);
                round.jobs[number].folder.write_ticket(&ticket)?;
            }
            round.submitted.push((number, ticket));
        }
        Ok(Ok(submitted))
    }
}
