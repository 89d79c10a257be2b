//! The user's own model, in any language.

use std::ffi::OsString;
use std::path::{self, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::program::{Program, python};
use super::{Abilities, Learner, Model, Setup};
use crate::base::files;
use crate::methods::command::{check_script, program_files, script_settings};
use crate::{Component, Positive, Problem, Result, SpecPath};

script_settings!(
    /// A program that answers the trainer's calls in JSON Lines. A Python script can import the helper `tripos_learner`.
    pub(super) Command {
        /// What runs the script. Without it, a `.py` script runs in the machine's `python`, and any other must be executable.
        interpreter,
        /// The model's own settings, which variants and sweeps can change like any others.
        #[serde(default)]
        #[schemars(extend("baseline" = {}))]
        settings: Map<String, Value>,
        /// The seconds that it may take over one call.
        #[serde(default = "default_timeout")]
        #[schemars(extend("hashed" = false))]
        timeout: Positive,
    }
);

fn default_timeout() -> Positive {
    Positive::new(600.0)
}

impl Command {
    fn is_python(&self) -> bool {
        self.interpreter.is_empty() && files::extension(&self.script) == "py"
    }

    fn program(&self, setup: &Setup<'_>) -> Result<Program> {
        let absolute = |path: &SpecPath| {
            path::absolute(&**path)
                .map(OsString::from)
                .map_err(|cause| Problem::unreadable(path, cause))
        };
        let mut words: Vec<_> = self.interpreter.iter().map(OsString::from).collect();
        words.extend(self.is_python().then(|| python(setup)));
        words.push(absolute(&self.script)?);
        words.extend(self.args.iter().map(OsString::from));
        words.extend(
            self.files
                .iter()
                .map(absolute)
                .collect::<Result<Vec<_>, _>>()?,
        );
        let script = Some(self.script.to_path_buf());
        Ok(Program {
            words,
            script,
            settings: self.settings.clone(),
            timeout: self.timeout.get(),
        })
    }
}

impl Component for Command {
    fn check(&self) -> Result<(), Problem> {
        check_script(
            &self.script,
            !self.interpreter.is_empty() || self.is_python(),
            "node",
        )
    }

    fn files(&self) -> Result<Vec<PathBuf>, Problem> {
        Ok(program_files(&self.script, &self.files))
    }
}

impl Learner for Command {
    fn check(&self, setup: &Setup<'_>) -> Result<Abilities> {
        self.program(setup)?.check(setup)
    }

    fn command_line(&self, python: &str) -> Option<Vec<String>> {
        let text = |path: &SpecPath| path.to_string_lossy().into_owned();
        let interpreter = if self.is_python() {
            vec![python.to_owned()]
        } else {
            self.interpreter.clone()
        };
        Some(
            [
                interpreter,
                vec![text(&self.script)],
                self.args.clone(),
                self.files.iter().map(text).collect(),
            ]
            .concat(),
        )
    }

    fn start(&self, setup: &Setup<'_>) -> Result<Box<dyn Model>> {
        Ok(Box::new(self.program(setup)?.start(setup)?))
    }
}
