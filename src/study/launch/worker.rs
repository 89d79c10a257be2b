//! One trial in a child process. The request comes on stdin, events go to stdout, and stderr is the trial's log.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::executor::JobResult;
use super::job::Job;
use super::request::JobRequest;
use crate::base::stop::{INTERRUPTED, Stop, was_interrupted};
use crate::store::Log;
use crate::train::ProgressEvent;
use crate::{Error, Problem, Registry, Result};

const STOP_POLL: Duration = Duration::from_millis(50);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Message {
    Event(ProgressEvent),
    Ended(Box<JobResult>),
}

/// Has a copy of this program train the job, and waits for it. However the child ends, this returns.
pub(super) fn launch(
    job: &Job,
    request: &JobRequest,
    log: &Log,
    stop: &Stop,
    emit: &dyn Fn(ProgressEvent),
) -> JobResult {
    let crash = |cause: String| Error::Training(Problem::in_file(&job.folder.log(), cause)).into();
    match supervise(request, log, stop, emit) {
        Ok((Some(result), _)) => result,
        Ok((None, status)) if was_interrupted(status) => JobResult::default(),
        Ok((None, status)) if status.signal() == Some(libc::SIGKILL) => {
            crash("the trial's process was killed, perhaps for using too much memory".to_owned())
        }
        Ok((None, status)) => crash(format!("the trial's process crashed ({status})")),
        Err(cause) => crash(format!("the trial's process could not be started: {cause}")),
    }
}

fn supervise(
    request: &JobRequest,
    log: &Log,
    stop: &Stop,
    emit: &dyn Fn(ProgressEvent),
) -> io::Result<(Option<JobResult>, ExitStatus)> {
    // On Linux this is the running program even after a rebuild has replaced its file.
    let program = if cfg!(target_os = "linux") {
        "/proc/self/exe".into()
    } else {
        std::env::current_exe()?
    };
    let mut command = Command::new(program);
    command.arg0(std::env::args_os().next().unwrap_or_default());
    let line = serde_json::to_string(request)?;
    let mut child = command
        .arg("worker")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(log.share()?)
        .spawn()?;
    let mut stdin = child.stdin.take().expect("it is piped");
    let stdout = child.stdout.take().expect("it is piped");
    // A child that is gone already tells its story through its exit status.
    let _ = writeln!(stdin, "{line}");
    let (sender, lines) = mpsc::channel();
    std::thread::spawn(move || {
        BufReader::new(stdout)
            .split(b'\n')
            .map_while(io::Result::ok)
            .try_for_each(|line| sender.send(line))
    });
    let mut result = None;
    let mut has_sent_stop = false;
    loop {
        if stop.is_raised() && !std::mem::replace(&mut has_sent_stop, true) {
            let _ = writeln!(stdin, "stop");
        }
        match lines
            .recv_timeout(STOP_POLL)
            .map(|line| serde_json::from_slice(&line).map_err(|_| line))
        {
            Ok(Ok(Message::Event(event))) => emit(event),
            Ok(Ok(Message::Ended(ended))) => result = Some(*ended),
            Ok(Err(printed)) if !printed.is_empty() => log.note(&String::from_utf8_lossy(&printed)),
            Ok(Err(_)) | Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return Ok((result, child.wait()?)),
        }
    }
}

/// The child's side.
pub(crate) fn serve(registry: &Registry) -> Result<()> {
    // `top` would list it as `exe`, after the link that it was started through.
    #[cfg(target_os = "linux")]
    let _ = std::fs::write("/proc/self/comm", "tripos");
    let stop = Stop::on_signals();
    let line = io::stdin()
        .lines()
        .next()
        .and_then(io::Result::ok)
        .unwrap_or_default();
    let request: JobRequest = serde_json::from_str(&line)
        .map_err(|_| Problem::new("`worker` is for `tripos run` to call"))?;
    let watched = stop.clone();
    std::thread::spawn(move || {
        io::stdin()
            .lines()
            .map_while(io::Result::ok)
            .for_each(|_| watched.raise());
        // The pipe closes when the parent dies, however it dies. SAFETY: `_exit` runs no code of ours or LibTorch's.
        unsafe { libc::_exit(INTERRUPTED.into()) }
    });
    let emit = &|event| send(&Message::Event(event));
    let result = request
        .run(registry, &stop, emit, |_| Ok(None))
        .unwrap_or_else(JobResult::from);
    send(&Message::Ended(Box::new(result)));
    Ok(())
}

/// Starts a new line, in case a component has printed half of one.
fn send(message: &Message) {
    let _ = writeln!(io::stdout(), "\n{}", json!(message));
}
