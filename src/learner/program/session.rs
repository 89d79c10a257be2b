//! Calls to a learner's running program, and its replies.

use std::io;
use std::process::Command;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tempfile::TempDir;

use crate::base::subprocess::{Event, Subprocess};
use crate::methods::command::parse;
use crate::{Error, Problem, Result};

/// Replies have a descriptor of their own, so that nothing that a model prints can pass for one.
const REPLIES: libc::c_int = 3;
/// How long a program has to end by itself, once its calls have ended.
const GRACE: Duration = Duration::from_secs(5);

pub(super) struct Session {
    /// Where a message points.
    place: Option<String>,
    timeout: f64,
    process: Subprocess,
    count: usize,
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
    pub fn spawn(
        command: Command,
        helper: TempDir,
        place: Option<String>,
        timeout: f64,
    ) -> io::Result<Self> {
        let process = Subprocess::spawn(command, REPLIES, &[helper.path()])?;
        Ok(Self {
            place,
            timeout,
            process,
            count: 0,
            _helper: helper,
        })
    }

    pub fn echo(&self) {
        self.process.echo();
    }

    pub fn is_running(&self) -> bool {
        self.process.takes_input()
    }

    pub fn call<T: DeserializeOwned>(&mut self, call: &Value) -> Result<T> {
        let name = call["call"].as_str().unwrap_or_default();
        self.process.send(call);
        self.count += 1;
        let line = self
            .reply()
            .map_err(|fault| self.blame(&format!("{fault} during `{name}`")))?;
        if let Ok(Refusal { error, hint, key }) = parse(&line, self.count) {
            return Err(Problem {
                hint,
                key,
                ..Problem::new(error)
            }
            .into());
        }
        parse(&line, self.count).map_err(|fault| {
            // Python and others write these, though JSON has no such numbers.
            let text = String::from_utf8_lossy(&line).to_lowercase();
            let is_non_finite = |word: &str| matches!(word, "nan" | "inf" | "infinity");
            match text
                .split(|letter: char| !letter.is_alphabetic())
                .any(is_non_finite)
            {
                true => Error::Diverged(self.kill_for(&format!(
                    "answered `{name}` with a number that is NaN or infinite"
                ))),
                false => self.blame(&format!("gave a wrong reply to `{name}`: it {fault}")),
            }
        })
    }

    /// Stops the program, and tells of its fault with the last that it printed.
    pub fn blame(&mut self, fault: &str) -> Error {
        Error::Training(self.kill_for(fault))
    }

    fn kill_for(&mut self, fault: &str) -> Problem {
        let message = self.process.blame(&format!("the learner {fault}"));
        Problem {
            place: self.place.clone(),
            ..Problem::new(message)
        }
    }

    fn reply(&mut self) -> Result<Vec<u8>, String> {
        let asked = Instant::now();
        loop {
            match self
                .process
                .next_event()
                .map_err(|cause| format!("was lost ({cause})"))?
            {
                Event::Line(line) if !line.trim_ascii().is_empty() => return Ok(line),
                Event::Ended(status) => return Err(format!("ended ({status})")),
                _ => {}
            }
            if asked.elapsed().as_secs_f64() > self.timeout {
                return Err(format!(
                    "was silent for its `timeout` of {} s",
                    self.timeout
                ));
            }
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.process.shut_down(GRACE);
    }
}
