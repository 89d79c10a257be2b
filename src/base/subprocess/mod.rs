//! A user's running program. However it behaves, every call returns, and no process is left behind.

mod capture;
mod watchdog;

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use super::error::quoted;
use super::files::MAX_RECORD_BYTES;
use capture::Capture;
pub(crate) use watchdog::Watchdog;

const POLL_INTERVAL: Duration = Duration::from_millis(5);
/// For the last output of a program that has ended. A child of its own may keep the pipe open for ever.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);
const READ_TIMEOUT: Duration = Duration::from_millis(100);

pub(crate) struct Subprocess {
    child: Child,
    watchdog: Watchdog,
    /// None once it is closed.
    input: Option<Sender<String>>,
    lines: Receiver<Vec<u8>>,
    capture: Capture,
}

pub(crate) enum Event {
    /// A line past the limit comes in parts, the first of which is just too long.
    Line(Vec<u8>),
    /// It comes after the last line.
    Ended(ExitStatus),
    /// Nothing has happened for a moment.
    Quiet,
}

impl Subprocess {
    /// Its lines are read from the descriptor `replies`. `leftovers` are removed if Tripos dies before it.
    pub fn spawn(
        mut command: Command,
        replies: libc::c_int,
        leftovers: &[&Path],
    ) -> io::Result<Self> {
        let (lines, replying) = io::pipe()?;
        let (output, printing) = io::pipe()?;
        let watchdog = Watchdog::spawn(leftovers, Stdio::null())?;
        command
            .process_group(watchdog.group())
            .stdin(Stdio::piped())
            .stdout(printing.try_clone()?)
            .stderr(printing);
        // SAFETY: `dup2` and `fcntl` are safe between fork and exec.
        unsafe {
            command.pre_exec(move || {
                match libc::dup2(replying.as_raw_fd(), replies) < 0
                    || libc::fcntl(replies, libc::F_SETFD, 0) < 0
                {
                    true => Err(io::Error::last_os_error()),
                    false => Ok(()),
                }
            });
        }
        let mut child = command.spawn()?;
        let mut stdin = child.stdin.take().expect("it is piped");
        let (input, unsent) = mpsc::channel::<String>();
        // A program that stops reading tells its story through its output.
        thread::spawn(move || {
            unsent
                .iter()
                .try_for_each(|line| stdin.write_all(line.as_bytes()))
        });
        Ok(Self {
            child,
            watchdog,
            input: Some(input),
            lines: read_lines(lines),
            capture: Capture::drain(output),
        })
    }

    /// From now on, what it prints goes to our stderr, up to a limit. In a worker, that is the trial's log.
    pub fn echo(&self) {
        self.capture.echo();
    }

    pub fn send(&self, line: &serde_json::Value) {
        self.input
            .iter()
            .for_each(|input| drop(input.send(format!("{line}\n"))));
    }

    pub fn close_input(&mut self) {
        self.input = None;
    }

    pub fn takes_input(&self) -> bool {
        self.input.is_some()
    }

    pub fn next_event(&mut self) -> io::Result<Event> {
        // Before listening, so that a last line is not lost.
        let status = self.child.try_wait()?;
        Ok(
            match (
                self.lines.recv_timeout(if status.is_some() {
                    DRAIN_TIMEOUT
                } else {
                    READ_TIMEOUT
                }),
                status,
            ) {
                (Ok(line), _) => Event::Line(line),
                (Err(_), Some(status)) => Event::Ended(status),
                (Err(RecvTimeoutError::Timeout), None) => Event::Quiet,
                (Err(RecvTimeoutError::Disconnected), None) => {
                    thread::sleep(POLL_INTERVAL);
                    Event::Quiet
                }
            },
        )
    }

    /// Closes its input, and gives it this long to end by itself.
    pub fn shut_down(&mut self, grace: Duration) {
        self.close_input();
        wait_until(grace, || !matches!(self.child.try_wait(), Ok(None)));
    }

    /// Ends it and all that it has started. Returns the last that it printed.
    pub fn kill(&mut self) -> String {
        self.close_input();
        self.watchdog.kill_group();
        // It may have left the group.
        let _ = self.child.kill().and_then(|()| self.child.wait());
        self.capture.tail()
    }

    /// Kills it, and tells of its fault with the last that it printed.
    pub fn blame(&mut self, fault: &str) -> String {
        let said = self.kill();
        let stderr = if said.is_empty() {
            ", and its stderr is empty"
        } else {
            "; its stderr ends with"
        };
        format!("{fault}{stderr}{}", quoted(said.lines()))
    }
}

impl Drop for Subprocess {
    fn drop(&mut self) {
        self.kill();
    }
}

fn wait_until(timeout: Duration, mut is_done: impl FnMut() -> bool) {
    let started = Instant::now();
    while started.elapsed() < timeout && !is_done() {
        thread::sleep(POLL_INTERVAL);
    }
}

fn read_lines(output: impl Read + Send + 'static) -> Receiver<Vec<u8>> {
    let (sender, lines) = mpsc::sync_channel(16);
    thread::spawn(move || {
        let mut output = BufReader::new(output);
        loop {
            let mut line = Vec::new();
            let read = output
                .by_ref()
                .take(MAX_RECORD_BYTES + 1)
                .read_until(b'\n', &mut line);
            if !read.is_ok_and(|count| count > 0) || sender.send(line).is_err() {
                break;
            }
        }
    });
    lines
}
