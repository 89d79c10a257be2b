//! Runs a program, feeds it lines and reads its answers. However it behaves, this returns.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Program;
use crate::error::quoted;
use crate::files::MIB;
use crate::rows::LARGEST_RECORD;
use crate::stop::was_interrupted;
use crate::{Error, Problem, Result};

const LARGEST_OUTPUT: u64 = 2048 * MIB;
/// Bytes of the end of its stderr, and characters of a wrong line, that a message shows.
const STDERR_SHOWN: usize = 4000;
const LINE_SHOWN: usize = 200;
/// For the last of its stderr. A child of the program may keep the pipe open for ever.
const STDERR_PATIENCE: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(5);

enum Fault {
    Interrupted,
    Misbehaved(String),
}

impl Program<'_> {
    pub fn check(&self) -> Result<(), Problem> {
        let metadata = self.script.metadata().map_err(|cause| Problem::unreadable(self.script, cause))?;
        if self.interpreter.is_empty() && metadata.permissions().mode() & 0o111 == 0 {
            let problem = Problem::new(format!("{} is not executable", self.script.display()));
            return Err(problem.hint("name what runs it, such as `interpreter = [\"python3\"]`"));
        }
        Ok(())
    }

    /// With `lines`, the program must answer each with one. Without, it gets no input and may print any number.
    pub fn converse<T: DeserializeOwned>(&self, lines: Option<&mut dyn Iterator<Item = Value>>) -> Result<Vec<T>> {
        let lines = lines.map(|lines| lines.map(|line| format!("{line}\n")).collect::<Vec<_>>());
        let expected = lines.as_ref().map(Vec::len);
        let mut child = self.start().map_err(|cause| {
            let program = self.interpreter.first().cloned().unwrap_or_else(|| self.script.display().to_string());
            Problem::in_file(self.script, format!("cannot start `{program}`: {cause}"))
                .hint("check `interpreter`, or the script's `#!` line")
        })?;
        let mut stdin = child.stdin.take().expect("it is piped");
        // A program that stops reading tells its story through its output.
        thread::spawn(move || lines.iter().flatten().try_for_each(|line| stdin.write_all(line.as_bytes())));
        let stderr = Tail::of(child.stderr.take().expect("it is piped"));
        let answers = self.listen(&mut child, expected);
        let _ = child.kill().and_then(|()| child.wait());
        match (answers, stderr.text()) {
            (Ok(answers), said) => {
                said.lines().for_each(|line| tracing::info!("{}: {line}", self.script.display()));
                Ok(answers)
            }
            (Err(Fault::Interrupted), _) => Err(Error::Interrupted),
            (Err(Fault::Misbehaved(fault)), said) => {
                let quoted = quoted(said.lines());
                let stderr = if said.is_empty() { ", and its stderr is empty" } else { "; its stderr ends with" };
                Err(Problem::in_file(self.script, format!("the command {fault}{stderr}{quoted}")).into())
            }
        }
    }

    fn start(&self) -> io::Result<Child> {
        let script = path::absolute(&**self.script)?;
        let mut words = self.interpreter.iter().map(Path::new).chain([script.as_path()]);
        let mut command = Command::new(words.next().expect("there is the script"));
        command.args(words).args(self.args).current_dir(script.parent().unwrap_or(&script));
        for file in self.files {
            command.arg(path::absolute(&**file)?);
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()
    }

    fn listen<T: DeserializeOwned>(&self, child: &mut Child, expected: Option<usize>) -> Result<Vec<T>, Fault> {
        let (printed, mut answers, mut bytes) = (lines_of(child.stdout.take().expect("it is piped")), Vec::new(), 0);
        let timeout = Duration::try_from_secs_f64(self.timeout.get()).unwrap_or(Duration::MAX);
        let hung = || Fault::Misbehaved(format!("was silent for its `timeout` of {} s", self.timeout.get()));
        let mut answered = Instant::now();
        for number in 1.. {
            let line = match printed.recv_timeout(timeout.saturating_sub(answered.elapsed())) {
                Ok(line) if answered.elapsed() <= timeout => line,
                Err(RecvTimeoutError::Disconnected) => break,
                _ => return Err(hung()),
            };
            bytes += line.len() as u64;
            let fault = if line.len() as u64 > LARGEST_RECORD {
                format!("printed a line past the limit of {} MiB", LARGEST_RECORD / MIB)
            } else if bytes > LARGEST_OUTPUT {
                format!("printed more than the limit of {} MiB", LARGEST_OUTPUT / MIB)
            } else if line.trim_ascii().is_empty() {
                continue;
            } else {
                let answer = parse(&line, number).map_err(Fault::Misbehaved)?;
                if Some(answers.len()) != expected {
                    answers.push(answer);
                    answered = Instant::now();
                    continue;
                }
                format!("printed more lines than the {} that it was sent", answers.len())
            };
            return Err(Fault::Misbehaved(fault));
        }
        let status = loop {
            match child.try_wait().map_err(|cause| Fault::Misbehaved(format!("was lost: {cause}")))? {
                Some(status) => break status,
                None if answered.elapsed() > timeout => return Err(hung()),
                None => thread::sleep(POLL),
            }
        };
        match expected {
            _ if was_interrupted(status) => Err(Fault::Interrupted),
            _ if !status.success() => Err(Fault::Misbehaved(format!("failed ({status})"))),
            Some(sent) if answers.len() < sent => {
                Err(Fault::Misbehaved(format!("answered {} of the {sent} lines that it was sent", answers.len())))
            }
            _ => Ok(answers),
        }
    }
}

fn parse<T: DeserializeOwned>(line: &[u8], number: usize) -> Result<T, String> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(line);
    let shown = || text.trim().chars().take(LINE_SHOWN).collect::<String>();
    if is_malformed {
        return Err(format!("printed {:?} on line {number}, which is not UTF-8", shown()));
    }
    serde_json::from_str(&text).map_err(|error| {
        let cause = if error.is_data() { crate::files::json_cause(&error) } else { "it is not JSON".to_owned() };
        format!("printed {:?} on line {number} ({cause})", shown())
    })
}

/// A line past the limit comes in parts, the first of which is just too long.
fn lines_of(output: impl Read + Send + 'static) -> Receiver<Vec<u8>> {
    let (sender, lines) = mpsc::sync_channel(16);
    thread::spawn(move || {
        let mut output = BufReader::new(output);
        loop {
            let mut line = Vec::new();
            let read = output.by_ref().take(LARGEST_RECORD + 1).read_until(b'\n', &mut line);
            if !read.is_ok_and(|count| count > 0) || sender.send(line).is_err() {
                break;
            }
        }
    });
    lines
}

/// The end of a stream that another thread drains.
struct Tail(Arc<Mutex<VecDeque<u8>>>, JoinHandle<()>);

impl Tail {
    fn of(mut stream: impl Read + Send + 'static) -> Self {
        let kept = Arc::new(Mutex::new(VecDeque::new()));
        let (shared, mut buffer) = (kept.clone(), [0; STDERR_SHOWN]);
        let drain = move || {
            while let Ok(count @ 1..) = stream.read(&mut buffer) {
                let mut kept = shared.lock().unwrap_or_else(PoisonError::into_inner);
                kept.extend(&buffer[..count]);
                let excess = kept.len().saturating_sub(STDERR_SHOWN);
                kept.drain(..excess);
            }
        };
        Self(kept, thread::spawn(drain))
    }

    fn text(self) -> String {
        let started = Instant::now();
        while !self.1.is_finished() && started.elapsed() < STDERR_PATIENCE {
            thread::sleep(POLL);
        }
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        String::from_utf8_lossy(kept.make_contiguous()).trim().to_owned()
    }
}
