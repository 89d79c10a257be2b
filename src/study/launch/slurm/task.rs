//! One trial on a compute node. It may be at work beside an earlier start of itself, and trusts no lock.

use std::os::fd::AsRawFd;
use std::path::Path;
use std::time::Duration;

use chrono::Utc;
use signal_hook::consts::SIGUSR1;

use super::array_task::ArrayTask;
use super::client;
use crate::base::stop::Stop;
use crate::store::{Log, TrialFolder};
use crate::study::launch::display::ProgressDisplay;
use crate::study::launch::executor::JobResult;
use crate::study::launch::provenance;
use crate::train::outcome::Outcome;
use crate::{Error, Problem, Registry, Result, Status};

const RESULT_POLL: Duration = Duration::from_secs(2);

/// Returns how far the trial came.
pub(crate) fn serve(registry: &Registry, folder: &Path) -> Result<Status> {
    let stop = Stop::on_signals();
    let time_limit_signal = Stop::default();
    let folder = TrialFolder {
        path: folder.to_owned(),
    };
    stop.raise_on(SIGUSR1);
    time_limit_signal.raise_on(SIGUSR1);
    if let Some(record) = folder.settled()? {
        return Ok(record.outcome.status);
    }
    let (Some(ArrayTask { request, .. }), Some(mut record)) =
        (folder.slurm_task()?, folder.record()?)
    else {
        return Err(Problem::in_file(
            &folder.path,
            "this trial was not submitted, or has been removed since",
        )
        .into());
    };
    // Not SLURM_JOB_ID, which for one of the tasks names the whole array.
    let job = ["SLURM_ARRAY_JOB_ID", "SLURM_ARRAY_TASK_ID"]
        .map(|name| std::env::var(name).unwrap_or_default())
        .join("_");
    let log = folder.join_log()?;
    log.note(&format!("Slurm job {job} starts"));
    redirect_stderr(&log);
    let watched = folder.clone();
    let watcher_stop = stop.clone();
    std::thread::spawn(move || {
        while !watched.is_decided() {
            std::thread::sleep(RESULT_POLL);
        }
        watcher_stop.raise();
    });

    let results = folder.draft();
    let steps_before = record.outcome.work.steps;
    let display = ProgressDisplay::silent();
    let bar = display.trial_bar(
        String::new(),
        record.stages.iter().map(|stage| stage.steps).sum(),
        &log,
    );
    let trained = request.run(registry, &stop, &|event| bar.show(event), |compute| {
        record.outcome = Outcome {
            work: record.outcome.work.clone(),
            ..Outcome::default()
        };
        record.machine = provenance::machine(compute);
        record.started = Utc::now();
        record.finished = None;
        folder.write_record(&record).map(|()| Some(results.clone()))
    });
    let mut result = trained.unwrap_or_else(JobResult::from);
    let is_unfinished = result.outcome.status == Status::Pending && !folder.is_decided();
    if is_unfinished && time_limit_signal.is_raised() && result.outcome.work.steps <= steps_before {
        let problem = Problem::new("the job reached its time limit before it had taken a step");
        let problem = problem.hint("raise `slurm.time`, or lower `slurm.warning`");
        result = JobResult::from(Error::Training(problem)).with_work(result.outcome.work);
    }
    let record = result.logged(&log).recorded(record);
    let status = record.outcome.status;
    if status.is_finished() {
        folder.publish(&results, &record)?;
    } else {
        folder.write_record(&record)?;
    }
    if let Some(record) = folder.settled()? {
        return Ok(record.outcome.status);
    } else if status == Status::Pending
        && (time_limit_signal.is_raised() || client::is_preempted(&job))
    {
        // Slurm may have requeued a pre-empted job by itself, and then refuses.
        log.note(
            &client::requeue(&job)
                .map_or_else(|problem| problem.message, |()| "requeued".to_owned()),
        );
    }
    Ok(status)
}

/// What LibTorch and components say belongs in the trial's log.
fn redirect_stderr(log: &Log) {
    if let Ok(file) = log.share() {
        // SAFETY: both descriptors are open.
        unsafe { libc::dup2(file.as_raw_fd(), libc::STDERR_FILENO) };
    }
}
