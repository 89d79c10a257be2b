//! Handing trials to Slurm, as many at a time as it has room for.

use std::path;

use super::client::{self, Queue, Refusal, Submitted};
use super::{Round, Slurm, Ticket, script};
use crate::machine::SlurmSettings;
use crate::study::launcher::{Ended, Launcher};
use crate::study::order::Order;
use crate::study::provenance;
use crate::{Error, Problem, Result, files};

/// Slurm does not tell how much room a limit leaves, so the size of an array is halved and doubled to find it.
pub(super) struct Pace {
    array_size: usize,
}

impl Pace {
    pub fn new(settings: &SlurmSettings) -> Self {
        Self { array_size: settings.array_size.get() }
    }
}

impl Slurm<'_> {
    /// Leaves unsent the trials that another run is training by itself, and those that the returned obstacle holds back.
    pub(super) fn submit(&self, round: &mut Round<'_>, ended: &mut Ended<'_>) -> Result<Option<Problem>> {
        if round.unsent.is_empty() {
            return Ok(None);
        }
        // Held until the tickets are in the queue, so that two runs don't both submit a trial.
        let lock = self.store.lock()?;
        let jobs = round.jobs;
        let tickets = round.unsent.iter().map(|&index| match jobs[index].folder.finished()? {
            Some(_) => Ok(None),
            None => jobs[index].folder.ticket(),
        });
        let tickets: Vec<Option<Ticket>> = tickets.collect::<Result<_>>()?;
        let queue = match Queue::of(tickets.iter().flatten()) {
            Err(problem) if Refusal::of(&problem) == Refusal::Passing => return Ok(Some(problem)),
            queue => queue?,
        };
        let (mut stored, mut new) = (Vec::new(), Vec::new());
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
        let obstacle = self.submit_new(round, &mut new)?;
        round.unsent.extend(new);
        drop(lock);
        stored.into_iter().try_for_each(|(index, outcome)| ended(index, outcome, !round.offered.contains(&index)))?;
        Ok(obstacle)
    }

    /// Takes out of `new` what Slurm accepts.
    fn submit_new(&self, round: &mut Round<'_>, new: &mut Vec<usize>) -> Result<Option<Problem>> {
        let is_topping_up = !round.offered.is_empty();
        // Later arrays cannot wait for earlier ones without running one task at a time, so they only fill the gaps.
        let limit = self.settings.concurrency.filter(|_| is_topping_up);
        let mut room = limit.map_or(usize::MAX, |limit| limit.get().saturating_sub(round.sent.len()));
        let (mut previous, mut was_refused) = (None, false);
        while !new.is_empty() && room > 0 {
            let size = round.pace.array_size.min(new.len()).min(room);
            // One array after another, or each would have the whole limit to itself.
            let after = previous.as_ref().filter(|_| self.settings.concurrency.is_some() && !is_topping_up);
            let problem = match self.submit_array(round, &new[..size], after)? {
                Ok(submitted) => {
                    previous = Some(submitted);
                    room -= new.drain(..size).count();
                    if !was_refused {
                        round.pace.array_size =
                            round.pace.array_size.saturating_mul(2).min(self.settings.array_size.get());
                    }
                    continue;
                }
                Err(problem) => problem,
            };
            match Refusal::of(&problem) {
                Refusal::Full | Refusal::Policy if size > 1 => (round.pace.array_size, was_refused) = (size / 2, true),
                Refusal::Full | Refusal::Passing => return Ok(Some(problem)),
                Refusal::Policy if !round.sent.is_empty() => return Ok(Some(problem)),
                Refusal::Policy | Refusal::Lasting => return Err(problem.into()),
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
            if round.offered.insert(number) {
                job.begin(provenance::machine(compute))?;
            }
            let output = folder.join(format!("{array}_{index}.log"));
            let order = Order::of(job, compute, self.store);
            let ticket =
                tickets.push_mut(Ticket { array: array.clone(), index, cluster: cluster.clone(), output, order });
            job.folder.write_ticket(ticket)?;
        }
        let trials = indices.iter().map(|&index| round.jobs[index].folder.path.as_path());
        let (script, path) = (script::of(self.settings, trials)?, folder.join(format!("{array}.sh")));
        files::write_whole(&path, |writer| writer.write_all(&script))?;
        let after = after.map(|after| after.id.clone());
        let mut options =
            self.settings.options((&folder, &array), indices.len(), compute.device, compute.threads, after);
        options.extend(pinned.map(|cluster| format!("--clusters={cluster}")));
        let submitted = match client::submit(&options, &path) {
            Ok(submitted) => submitted,
            Err(problem) => {
                match Refusal::of(&problem) {
                    Refusal::Passing => round.own_arrays.push((array, cluster)),
                    Refusal::Full | Refusal::Policy => files::remove(&path)?,
                    Refusal::Lasting => {}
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
            round.sent.push((number, ticket));
        }
        Ok(Ok(submitted))
    }
}
