//! Handing trials to Slurm, as many at a time as it has room for.

use std::path;

use super::array_task::ArrayTask;
use super::client::{self, ErrorKind, JobId, Queue};
use super::{SlurmLauncher, Tracker, script};
use crate::base::files;
use crate::study::launch::launcher::{Launcher, OnEnd};
use crate::study::launch::request::JobRequest;
use crate::{Error, Problem, Result};

impl SlurmLauncher<'_> {
    /// Skips the trials that another run is training by itself, and those that the returned error holds back.
    pub(super) fn submit(
        &self,
        tracker: &mut Tracker<'_>,
        on_end: &mut OnEnd<'_>,
    ) -> Result<Option<Problem>> {
        if tracker.unsubmitted.is_empty() {
            return Ok(None);
        }
        // Held until the tasks are in the queue, so that two runs don't both submit a trial.
        let lock = self.store.lock()?;
        let jobs = tracker.jobs;
        let tasks =
            tracker
                .unsubmitted
                .iter()
                .map(|&index| match jobs[index].folder.finished()? {
                    Some(_) => Ok(None),
                    None => jobs[index].folder.slurm_task(),
                });
        let tasks: Vec<Option<ArrayTask>> = tasks.collect::<Result<_>>()?;
        let queue = match Queue::query(tasks.iter().flatten()) {
            Err(problem) if ErrorKind::from_problem(&problem) == ErrorKind::Transient => {
                return Ok(Some(problem));
            }
            queue => queue?,
        };
        let mut stored = Vec::new();
        let mut new = Vec::new();
        for (index, task) in std::mem::take(&mut tracker.unsubmitted)
            .into_iter()
            .zip(tasks)
        {
            let folder = &jobs[index].folder;
            if let Some(record) = folder.settled()? {
                stored.push((index, record.outcome));
            } else if let Some(task) = task.filter(|task| queue.state(task).is_some()) {
                tracker.submitted.push((index, task));
            } else if folder.try_lock()?.is_some() {
                new.push(index);
            } else {
                tracker.unsubmitted.push(index);
            }
        }
        let submit_error = self.submit_new(tracker, &mut new)?;
        tracker.unsubmitted.extend(new);
        drop(lock);
        stored.into_iter().try_for_each(|(index, outcome)| {
            on_end(index, outcome, !tracker.attempted.contains(&index))
        })?;
        Ok(submit_error)
    }

    /// Takes out of `new` what Slurm accepts.
    fn submit_new(
        &self,
        tracker: &mut Tracker<'_>,
        new: &mut Vec<usize>,
    ) -> Result<Option<Problem>> {
        let has_submitted = !tracker.attempted.is_empty();
        // Later arrays cannot wait for earlier ones without running one task at a time, so they only fill the gaps.
        let limit = self.settings.concurrency.filter(|_| has_submitted);
        let mut free_slots = limit.map_or(usize::MAX, |limit| {
            limit.get().saturating_sub(tracker.submitted.len())
        });
        let mut previous = None;
        let mut was_refused = false;
        while !new.is_empty() && free_slots > 0 {
            let size = tracker.array_size.min(new.len()).min(free_slots);
            // One array after another, or each would have the whole limit to itself.
            let after = previous
                .as_ref()
                .filter(|_| self.settings.concurrency.is_some() && !has_submitted);
            let problem = match self.submit_array(tracker, &new[..size], after)? {
                Ok(submitted) => {
                    previous = Some(submitted);
                    free_slots -= new.drain(..size).count();
                    if !was_refused {
                        tracker.array_size = tracker
                            .array_size
                            .saturating_mul(2)
                            .min(self.settings.array_size.get());
                    }
                    continue;
                }
                Err(problem) => problem,
            };
            match ErrorKind::from_problem(&problem) {
                ErrorKind::SubmitLimit | ErrorKind::Policy if size > 1 => {
                    tracker.array_size = size / 2;
                    was_refused = true;
                }
                ErrorKind::SubmitLimit | ErrorKind::Transient => return Ok(Some(problem)),
                ErrorKind::Policy if !tracker.submitted.is_empty() => return Ok(Some(problem)),
                ErrorKind::Policy | ErrorKind::Fatal => return Err(problem.into()),
            }
        }
        Ok(None)
    }

    /// The inner error is Slurm's. The tasks stay stored even then: an array may be accepted and the answer lost.
    fn submit_array(
        &self,
        tracker: &mut Tracker<'_>,
        indices: &[usize],
        after: Option<&JobId>,
    ) -> Result<Result<JobId, Problem>> {
        let array = format!(
            "tripos-{}",
            &uuid::Uuid::now_v7().simple().to_string()[22..]
        );
        let folder = path::absolute(self.run.slurm()).map_err(Error::writing(&self.run.slurm()))?;
        let compute = self.context.compute;
        // A job can wait only for one on its own cluster.
        let pinned = after.and_then(|after| after.cluster.clone());
        let cluster = pinned.clone().or_else(|| self.settings.clusters());
        let mut tasks = Vec::new();
        for (index, &number) in indices.iter().enumerate() {
            let job = &tracker.jobs[number];
            if tracker.attempted.insert(number) {
                job.begin(compute)?;
            }
            let output = folder.join(format!("{array}_{index}.log"));
            let request = JobRequest::new(job, compute, self.store);
            let task = tasks.push_mut(ArrayTask {
                array: array.clone(),
                index,
                cluster: cluster.clone(),
                output,
                request,
            });
            job.folder.write_slurm_task(task)?;
        }
        let trials = indices
            .iter()
            .map(|&index| tracker.jobs[index].folder.path.as_path());
        let script = script::render(self.settings, trials)?;
        let path = folder.join(format!("{array}.sh"));
        files::write_whole(&path, |writer| writer.write_all(&script))?;
        let after = after.map(|after| after.id.clone());
        let mut options = self.settings.options(
            &folder,
            &array,
            indices.len(),
            compute.device,
            compute.threads,
            after,
        );
        options.extend(pinned.map(|cluster| format!("--clusters={cluster}")));
        let submitted = match client::submit(&options, &path) {
            Ok(submitted) => submitted,
            Err(problem) => {
                match ErrorKind::from_problem(&problem) {
                    ErrorKind::Transient => tracker.own_arrays.push((array, cluster)),
                    ErrorKind::SubmitLimit | ErrorKind::Policy => files::remove(&path)?,
                    ErrorKind::Fatal => {}
                }
                return Ok(Err(problem));
            }
        };
        self.say(&format!(
            "submitted job {} ({array}), an array of {}",
            submitted.id,
            indices.len()
        ));
        let chosen = submitted.cluster.clone().or(cluster);
        tracker.own_arrays.push((array, chosen.clone()));
        for (&number, mut task) in indices.iter().zip(tasks) {
            if task.cluster != chosen {
                task.cluster.clone_from(&chosen);
                tracker.jobs[number].folder.write_slurm_task(&task)?;
            }
            tracker.submitted.push((number, task));
        }
        Ok(Ok(submitted))
    }
}
