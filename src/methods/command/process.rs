//! Runs a program, feeds it lines and reads its answers. However it behaves, this returns.

use std::io;
use std::path::{self, Path};
use std::process::Command;
use std::time::Instant;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Program;
use crate::base::files::{MAX_RECORD_BYTES, MIB};
use crate::base::stop::{Stop, was_interrupted};
use crate::base::subprocess::{Event, Subprocess};
use crate::{Error, Problem, Result};

const MAX_OUTPUT_BYTES: u64 = 2048 * MIB;
/// Characters of a wrong line that a message shows.
const LINE_SHOWN: usize = 200;

enum Fault {
    Interrupted,
    Misbehaved(String),
}

impl Program<'_> {
    /// With `lines`, the program must answer each with one. Without, it gets no input and may print any number.
    pub fn communicate<T: DeserializeOwned>(
        &self,
        lines: Option<&mut dyn Iterator<Item = Value>>,
    ) -> Result<Vec<T>> {
        let mut process = self.start().map_err(|cause| {
            let program = self
                .interpreter
                .first()
                .cloned()
                .unwrap_or_else(|| self.script.display().to_string());
            Problem::in_file(self.script, format!("cannot start `{program}`: {cause}"))
                .hint("check `interpreter`, or the script's `#!` line")
        })?;
        let expected = lines.map(|lines| lines.inspect(|line| process.send(line)).count());
        process.close_input();
        match self.read_answers(&mut process, expected) {
            Ok(answers) => {
                process
                    .kill()
                    .lines()
                    .for_each(|line| tracing::info!("{}: {line}", self.script.display()));
                Ok(answers)
            }
            Err(Fault::Interrupted) => Err(Error::Interrupted),
            Err(Fault::Misbehaved(fault)) => Err(Problem::in_file(
                self.script,
                process.blame(&format!("the command {fault}")),
            )
            .into()),
        }
    }

    fn start(&self) -> io::Result<Subprocess> {
        let script = path::absolute(&**self.script)?;
        let mut words = self
            .interpreter
            .iter()
            .map(Path::new)
            .chain([script.as_path()]);
        let mut command = Command::new(words.next().expect("there is the script"));
        command
            .args(words)
            .args(self.args)
            .current_dir(script.parent().unwrap_or(&script));
        for file in self.files {
            command.arg(path::absolute(&**file)?);
        }
        Subprocess::spawn(command, libc::STDOUT_FILENO, &[])
    }

    fn read_answers<T: DeserializeOwned>(
        &self,
        process: &mut Subprocess,
        expected: Option<usize>,
    ) -> Result<Vec<T>, Fault> {
        let mut answers = Vec::new();
        let mut bytes = 0;
        let mut number = 0;
        let mut answered = Instant::now();
        let status = loop {
            // The program has a process group of its own, which Ctrl-C does not reach.
            if Stop::global().is_raised() {
                return Err(Fault::Interrupted);
            }
            let line = match process
                .next_event()
                .map_err(|cause| Fault::Misbehaved(format!("was lost: {cause}")))?
            {
                Event::Ended(status) => break status,
                _ if answered.elapsed().as_secs_f64() > self.timeout.get() => {
                    return Err(Fault::Misbehaved(format!(
                        "was silent for its `timeout` of {} s",
                        self.timeout.get()
                    )));
                }
                Event::Quiet => continue,
                Event::Line(line) => line,
            };
            number += 1;
            bytes += line.len() as u64;
            let fault = if line.len() as u64 > MAX_RECORD_BYTES {
                format!(
                    "printed a line past the limit of {} MiB",
                    MAX_RECORD_BYTES / MIB
                )
            } else if bytes > MAX_OUTPUT_BYTES {
                format!(
                    "printed more than the limit of {} MiB",
                    MAX_OUTPUT_BYTES / MIB
                )
            } else if line.trim_ascii().is_empty() {
                continue;
            } else {
                let answer = parse(&line, number).map_err(Fault::Misbehaved)?;
                if Some(answers.len()) != expected {
                    answers.push(answer);
                    answered = Instant::now();
                    continue;
                }
                format!(
                    "printed more lines than the {} that it was sent",
                    answers.len()
                )
            };
            return Err(Fault::Misbehaved(fault));
        };
        match expected {
            _ if was_interrupted(status) => Err(Fault::Interrupted),
            _ if !status.success() => Err(Fault::Misbehaved(format!("failed ({status})"))),
            Some(sent) if answers.len() < sent => Err(Fault::Misbehaved(format!(
                "answered {} of the {sent} lines that it was sent",
                answers.len()
            ))),
            _ => Ok(answers),
        }
    }
}

pub(crate) fn parse<T: DeserializeOwned>(line: &[u8], number: usize) -> Result<T, String> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(line);
    let shown = || text.trim().chars().take(LINE_SHOWN).collect::<String>();
    if is_malformed {
        return Err(format!(
            "printed {:?} on line {number}, which is not UTF-8",
            shown()
        ));
    }
    serde_json::from_str(&text).map_err(|error| {
        let cause = if error.is_data() {
            crate::base::files::json_cause(&error)
        } else {
            "it is not JSON".to_owned()
        };
        format!("printed {:?} on line {number} ({cause})", shown())
    })
}
