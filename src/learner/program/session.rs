//! A learner's running program. However it behaves, every call returns, and no process is left behind.

use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tempfile::TempDir;

use crate::command::parse;
use crate::command::streams::{POLL, Tail, lines_of, with_stderr};
use crate::{Error, Problem, Result};

/// Replies have a descriptor of their own, so that nothing that a model prints can pass for one.
const REPLIES: libc::c_int = 3;
/// How long a program has to end by itself, once its calls have ended.
const GRACE: Duration = Duration::from_secs(5);
const WATCH: Duration = Duration::from_millis(100);
/// It leads the program's process group. Its stdin closes when Tripos dies, however it dies.
const WATCHDOG: &str = r#"trap '' HUP INT TERM USR1; read -r _; rm -rf -- "$1"; kill -9 0"#;

pub(in crate::learner) struct Session {
    /// Where a message points.
    place: Option<String>,
    timeout: f64,
    child: Child,
    watchdog: Child,
    /// None once it has been stopped.
    calls: Option<Sender<String>>,
    replies: Receiver<Vec<u8>>,
    count: usize,
    output: Tail,
    echoes: Arc<AtomicBool>,
    _helper: TempDir,
}

#[derive(Deserialize)]
struct Refusal {
    error: String,
    hint: Option<String>,
    key: Option<Box<str>>,
}

impl Session {
    /// `helper` is removed when the program has ended.
    pub fn spawn(mut command: Command, helper: TempDir, place: Option<String>, timeout: f64) -> io::Result<Self> {
        let (replies, replying) = io::pipe()?;
        let (output, printing) = io::pipe()?;
        let mut watchdog = Command::new("/bin/sh");
        watchdog.args(["-c", WATCHDOG, "tripos-watchdog"]).arg(helper.path()).process_group(0);
        let mut watchdog = watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        command
            .process_group(watchdog.id() as i32)
            .stdin(Stdio::piped())
            .stdout(printing.try_clone()?)
            .stderr(printing);
        // SAFETY: `dup2` and `fcntl` are safe between fork and exec.
        unsafe {
            command.pre_exec(move || {
                match libc::dup2(replying.as_raw_fd(), REPLIES) < 0 || libc::fcntl(REPLIES, libc::F_SETFD, 0) < 0 {
                    true => Err(io::Error::last_os_error()),
                    false => Ok(()),
                }
            });
        }
        let mut child = command.spawn().inspect_err(|_| drop(watchdog.wait()))?;

        let mut stdin = child.stdin.take().expect("it is piped");
        let (calls, unsent) = mpsc::channel::<String>();
        // A program that stops reading tells its story through its output.
        thread::spawn(move || unsent.iter().try_for_each(|line| stdin.write_all(line.as_bytes())));
        let echoes = Arc::new(AtomicBool::new(false));
        let is_echoed = echoes.clone();
        let echo = move |bytes: &[u8]| drop(is_echoed.load(Ordering::Relaxed).then(|| io::stderr().write_all(bytes)));
        Ok(Self {
            place,
            timeout,
            child,
            watchdog,
            calls: Some(calls),
            replies: lines_of(replies),
            count: 0,
            output: Tail::of(output, echo),
            echoes,
            _helper: helper,
        })
    }

    /// From now on, what it prints goes to our stderr, which in a worker is the trial's log.
    pub fn echo(&self) {
        self.echoes.store(true, Ordering::Relaxed);
    }

    pub fn is_running(&self) -> bool {
        self.calls.is_some()
    }

    pub fn call<T: DeserializeOwned>(&mut self, call: &Value) -> Result<T> {
        let name = call["call"].as_str().unwrap_or_default();
        self.calls.iter().for_each(|calls| drop(calls.send(format!("{call}\n"))));
        self.count += 1;
        let line = self.reply().map_err(|fault| self.blame(&format!("{fault} during `{name}`")))?;
        if let Ok(Refusal { error, hint, key }) = parse(&line, self.count) {
            return Err(Problem { hint, key, ..Problem::new(error) }.into());
        }
        parse(&line, self.count).map_err(|fault| {
            // Python and others write these, though JSON has no such numbers.
            let text = String::from_utf8_lossy(&line).to_lowercase();
            let is_endless = |word: &str| matches!(word, "nan" | "inf" | "infinity");
            match text.split(|letter: char| !letter.is_alphabetic()).any(is_endless) {
                true => {
                    Error::Diverged(self.stop_for(&format!("answered `{name}` with a number that is NaN or infinite")))
                }
                false => self.blame(&format!("gave a wrong reply to `{name}`: it {fault}")),
            }
        })
    }

    /// Stops the program, and tells of its fault with the last that it printed.
    pub fn blame(&mut self, fault: &str) -> Error {
        Error::Training(self.stop_for(fault))
    }

    fn stop_for(&mut self, fault: &str) -> Problem {
        self.kill();
        let message = with_stderr(&format!("the learner {fault}"), &self.output.text());
        Problem { place: self.place.clone(), ..Problem::new(message) }
    }

    fn reply(&mut self) -> Result<Vec<u8>, String> {
        let asked = Instant::now();
        loop {
            // Before listening, so that a last reply is not lost. Its own children may hold the pipe open.
            let status = self.child.try_wait().map_err(|cause| format!("was lost ({cause})"))?;
            match (self.replies.recv_timeout(WATCH), status) {
                (Ok(line), _) if !line.trim_ascii().is_empty() => return Ok(line),
                (Err(_), Some(status)) => return Err(format!("ended ({status})")),
                (Err(RecvTimeoutError::Disconnected), None) => thread::sleep(POLL),
                _ => {}
            }
            if asked.elapsed().as_secs_f64() > self.timeout {
                return Err(format!("was silent for its `timeout` of {} s", self.timeout));
            }
        }
    }

    fn kill(&mut self) {
        self.calls = None;
        // SAFETY: `killpg` touches no memory. The group's id cannot be another's until the watchdog is waited for.
        unsafe { libc::killpg(self.watchdog.id() as i32, libc::SIGKILL) };
        // It may have left the group.
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.calls = None;
        let closed = Instant::now();
        while closed.elapsed() < GRACE && matches!(self.child.try_wait(), Ok(None)) {
            thread::sleep(POLL);
        }
        self.kill();
        let _ = self.watchdog.wait();
    }
}
