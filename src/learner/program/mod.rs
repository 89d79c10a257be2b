//! A learner in another process, which speaks JSON Lines. `docs/learners.md` describes the calls.

mod helper;
mod session;

use std::ffi::OsString;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Map, Value, json};
use session::Session;

use super::{Abilities, Answer, Contents, Description, Model, Query, Setup, Step, StepReport};
use crate::base::stop::Stop;
use crate::{Error, Problem, Result};

/// Calls and replies may gain keys. Any other change needs a new version.
const PROTOCOL: u64 = 1;
/// Few enough that a reply comes well within the timeout, and that a stop is soon noticed.
const QUESTIONS_IN_A_CALL: usize = 64;

pub(super) struct Program {
    /// The program and its arguments.
    pub words: Vec<OsString>,
    /// It runs in this script's folder, and messages point at it.
    pub script: Option<PathBuf>,
    pub settings: Map<String, Value>,
    pub timeout: f64,
}

#[derive(Deserialize)]
struct Greeting<T> {
    protocol: u64,
    #[serde(flatten)]
    content: T,
}

pub(super) fn python(setup: &Setup<'_>) -> OsString {
    let python = setup
        .context
        .compute
        .python
        .clone()
        .unwrap_or_else(|| "python3".into());
    // Links stay as they are, since a virtual environment's Python is one.
    if python.components().count() > 1 {
        path::absolute(&python).unwrap_or(python)
    } else {
        python
    }
    .into()
}

impl Program {
    pub fn check(&self, setup: &Setup<'_>) -> Result<Abilities> {
        let call = self.first_call("check", setup);
        let memo = setup.context.memo;
        memo.get_or_try_init((self.key(), call.to_string()), || {
            let mut session = self.session(setup)?;
            let reply = handshake::<Abilities>(&mut session, &call);
            if session.is_running() {
                memo.keep_session(self.key(), session);
            }
            let folder = self.folder().unwrap_or(Path::new(""));
            reply.map(|reply| Abilities {
                files: reply.files.iter().map(|file| folder.join(file)).collect(),
                ..reply
            })
        })
    }

    pub fn start(&self, setup: &Setup<'_>) -> Result<Running> {
        let mut call = self.first_call("start", setup);
        call["seed"] = short_seed(setup.seed);
        let mut session = self.session(setup)?;
        session.echo();
        let description = handshake(&mut session, &call)?;
        Ok(Running {
            session,
            description,
            stop: setup.context.stop.clone(),
            after_save: |_, _| Ok(()),
        })
    }

    fn key(&self) -> String {
        format!("{:?} {}", self.words, self.timeout)
    }

    fn folder(&self) -> Option<&Path> {
        self.script
            .as_deref()?
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty())
    }

    fn first_call(&self, call: &str, setup: &Setup<'_>) -> Value {
        let compute = setup.context.compute;
        let machine = json!({
            "device": setup.device(), "slot": compute.slot, "threads": setup.threads(), "remote": compute.is_remote,
            "token_budget": compute.token_budget, "gradient_checkpointing": compute.gradient_checkpointing,
        });
        json!({
            "call": call, "protocol": PROTOCOL, "settings": self.settings, "spec": setup.spec(),
            "trains": setup.trains(), "machine": machine,
        })
    }

    fn session(&self, setup: &Setup<'_>) -> Result<Session> {
        if let Some(session) = setup.context.memo.take_session(&self.key()) {
            return Ok(session);
        }
        let helper = helper::unpack().map_err(Error::writing(&std::env::temp_dir()))?;
        let others = std::env::var_os("PYTHONPATH").filter(|paths| !paths.is_empty());
        let mut paths = OsString::from(helper.path());
        others
            .iter()
            .for_each(|others| paths.extend([":".as_ref(), others.as_os_str()]));
        let mut command = Command::new(&self.words[0]);
        command
            .args(&self.words[1..])
            .env("PYTHONPATH", paths)
            .env("PYTHONUNBUFFERED", "1");
        // `python -m` imports from its folder, where a user's `torch.py` must not be found.
        command.current_dir(if self.script.is_some() {
            self.folder().unwrap_or(Path::new("."))
        } else {
            helper.path()
        });
        let place = self
            .script
            .as_ref()
            .map(|script| script.display().to_string());
        Session::spawn(command, helper, place, self.timeout).map_err(|cause| {
            let hint = match self.words[0] == python(setup) {
                true => "name a Python with `--python`, or as `python` in tripos.toml",
                false => "check `interpreter`, or the script's `#!` line",
            };
            Problem::new(format!(
                "cannot start `{}`: {cause}",
                self.words[0].display()
            ))
            .hint(hint)
            .into()
        })
    }
}

/// 32 bits, which every language can read and seed with.
fn short_seed(seed: u64) -> Value {
    (seed as u32 ^ (seed >> 32) as u32).into()
}

fn handshake<T: DeserializeOwned>(session: &mut Session, call: &Value) -> Result<T> {
    let Greeting { protocol, content } = session.call(call)?;
    if protocol != PROTOCOL {
        return Err(session.blame(&format!(
            "speaks version {protocol} of the protocol, and this Tripos speaks {PROTOCOL}"
        )));
    }
    Ok(content)
}

pub(super) struct Running {
    session: Session,
    description: Description,
    stop: Stop,
    /// Adds to what the program has saved.
    pub after_save: fn(&Path, Contents) -> Result<()>,
}

#[derive(Deserialize)]
struct Rows {
    probabilities: Vec<Option<Vec<f32>>>,
    #[serde(default)]
    truncated: Vec<bool>,
}

fn as_json(query: &Query<'_>) -> Value {
    json!({
        "set": query.set(), "id": query.id(), "passage_id": query.passage_id(),
        "passage": query.passage(), "question": query.question(), "options": query.options(),
    })
}

impl Running {
    fn call_with_folder(&mut self, mut call: Value, folder: &Path) -> Result<()> {
        call["folder"] = path::absolute(folder)
            .map_err(Error::writing(folder))?
            .to_string_lossy()
            .into();
        self.session.call::<IgnoredAny>(&call).map(drop)
    }
}

impl Model for Running {
    fn step(&mut self, step: &Step<'_>) -> Result<StepReport> {
        let lessons = step.lessons.iter().map(|lesson| {
            let mut line = as_json(&lesson.query);
            line["target"] = lesson.target.into();
            line["weight"] = lesson.weight.into();
            line
        });
        self.session.call(&json!({
            "call": "step", "lessons": lessons.collect::<Vec<_>>(), "learning_rate": step.learning_rate,
            "weight_decay": step.weight_decay, "reset_optimizer": step.reset_optimizer, "seed": short_seed(step.seed.value()),
        }))
    }

    fn probabilities(&mut self, questions: &[Query<'_>]) -> Result<Vec<Answer>> {
        let mut all = Vec::with_capacity(questions.len());
        for questions in questions.chunks(QUESTIONS_IN_A_CALL) {
            self.stop.check()?;
            let call = json!({ "call": "probabilities", "questions": questions.iter().map(as_json).collect::<Vec<_>>() });
            let Rows {
                probabilities,
                truncated,
            } = self.session.call(&call)?;
            let answer = |(row, probabilities): (usize, Option<_>)| Answer {
                truncated: truncated.get(row) == Some(&true),
                ..probabilities.map_or_else(Answer::none, Answer::new)
            };
            let answers: Vec<_> = probabilities.into_iter().enumerate().map(answer).collect();
            if let Some(fault) = Answer::fault(&answers, questions) {
                return Err(self.session.blame(&fault));
            }
            all.extend(answers);
        }
        Ok(all)
    }

    fn save(&mut self, folder: &Path, contents: Contents) -> Result<()> {
        self.call_with_folder(
            json!({ "call": "save", "everything": contents == Contents::Everything }),
            folder,
        )?;
        (self.after_save)(folder, contents)
    }

    fn restore(&mut self, folder: &Path) -> Result<()> {
        self.call_with_folder(json!({ "call": "restore" }), folder)
    }

    fn describe(&self) -> Description {
        self.description.clone()
    }
}
