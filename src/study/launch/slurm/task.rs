//! One trial on a compute node. It may be at work beside an earlier start of itself, and trusts no lock.

use std::os::fd::AsRawFd;
use std::path::Path;
use std::time::Duration;

use chrono::Utc;
use signal_hook::consts::SIGUSR1;

use super::{Ticket, client};
use crate::outcome::Outcome;
use crate::stop::Stop;
use crate::store::{Log, TrialFolder};
use crate::study::attempt::Ending;
use crate::study::display::ProgressDisplay;
use crate::study::provenance;
use crate::{Error, Problem, Registry, Result, Status};

const RIVAL_POLL: Duration = Duration::from_secs(2);

/// Returns how far the trial came.
pub(crate) fn serve(registry: &Registry, folder: &Path) -> Result<Status> {
    let (stop, warned, folder) = (Stop::on_signals(), Stop::default(), TrialFolder { path: folder.to_owned() });
    stop.raise_on(SIGUSR1);
    warned.raise_on(SIGUSR1);
    if let Some(record) = folder.settled()? {
        return Ok(record.outcome.status);
    }
    let (Some(Ticket { order, .. }), Some(mut record)) = (folder.ticket()?, folder.record()?) else {
        return Err(Problem::in_file(&folder.path, "this trial was not submitted, or has been removed since").into());
    };
    // Not SLURM_JOB_ID, which for one of the tasks names the whole array.
    let job =
        ["SLURM_ARRAY_JOB_ID", "SLURM_ARRAY_TASK_ID"].map(|name| std::env::var(name).unwrap_or_default()).join("_");
    let log = folder.join_log()?;
    log.note(&format!("Slurm job {job} starts"));
    take_stderr(&log);
    let (watched, rival) = (folder.clone(), stop.clone());
    std::thread::spawn(move || {
        while !watched.is_decided() {
            std::thread::sleep(RIVAL_POLL);
        }
        rival.raise();
    });

    let (results, steps_before) = (folder.draft(), record.outcome.work.steps);
    let trained = order.planned(registry, |plan| {
        record.outcome = Outcome { work: record.outcome.work.clone(), ..Outcome::default() };
        (record.machine, record.started, record.finished) = (provenance::machine(&plan.compute), Utc::now(), None);
        folder.write_record(&record)?;
        let display = ProgressDisplay::silent();
        let row = std::cell::RefCell::new(display.row(String::new(), plan.arm(None)?.1.steps(), &log));
        order.attempt(plan.context(registry, &stop), plan, Some(&results), &|news| row.borrow_mut().show(news))
    });
    let mut ending = trained.unwrap_or_else(|error| Ending::failed(&error));
    let is_unfinished = ending.outcome.status == Status::Pending && !folder.is_decided();
    if is_unfinished && warned.is_raised() && ending.outcome.work.steps <= steps_before {
        let problem = Problem::new("the job reached its time limit before it had taken a step");
        let problem = problem.hint("raise `slurm.time`, or lower `slurm.warning`");
        ending = Ending::failed(&Error::Training(problem)).after(ending.outcome.work);
    }
    log.note(ending.outcome.error.as_ref().unwrap_or(&ending.outcome.status.to_string()));
    let (status, record) = (ending.outcome.status, ending.recorded(record));
    if status.is_finished() {
        folder.publish(&results, &record)?;
    } else {
        folder.write_record(&record)?;
    }
    if let Some(record) = folder.settled()? {
        return Ok(record.outcome.status);
    } else if status == Status::Pending && (warned.is_raised() || client::is_preempted(&job)) {
        // Slurm may have requeued a pre-empted job by itself, and then refuses.
        log.note(&client::requeue(&job).map_or_else(|problem| problem.message, |()| "requeued".to_owned()));
    }
    Ok(status)
}

/// What LibTorch and components say belongs in the trial's log.
fn take_stderr(log: &Log) {
    if let Ok(file) = log.share() {
        // SAFETY: both descriptors are open.
        unsafe { libc::dup2(file.as_raw_fd(), libc::STDERR_FILENO) };
    }
}
