//! Components in any language: programs that speak JSON Lines. `docs/plugins.md` describes the lines.

mod imports;
mod process;

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

pub(crate) use imports::program_files;
pub(crate) use process::parse;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::augment::{Augmenter, Draft};
use super::curriculum::{Difficulty, Turn};
use crate::data::{Passage, Remarks, Source, Split};
use crate::{Component, Fraction, Positive, Problem, Registry, Result, Seed, SpecPath};

pub(crate) fn register(registry: &mut Registry) {
    registry
        .add_source::<SourceCommand>("command")
        .add_augmenter::<AugmenterCommand>("command")
        .add_difficulty::<DifficultyCommand>("command");
}

struct Program<'a> {
    script: &'a SpecPath,
    interpreter: &'a [String],
    args: &'a [String],
    files: &'a [SpecPath],
    timeout: Positive,
}

/// Declares the settings of a component that runs a script.
/// A macro, since serde's `flatten` would let unknown keys through.
macro_rules! script_settings {
    ($(#[$doc:meta])* $vis:vis $name:ident { $(#[$interpreter_doc:meta])* interpreter, $($own:tt)* }) => {
        $(#[$doc])*
        #[derive(Deserialize, Serialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        $vis struct $name {
            /// The program. Its content is part of a trial's hash, and it runs in its own folder.
            script: SpecPath,
            $(#[$interpreter_doc])*
            #[serde(default)]
            #[schemars(extend("baseline" = []))]
            interpreter: Vec<String>,
            /// Its arguments. They pass through no shell.
            #[serde(default)]
            #[schemars(extend("baseline" = []))]
            args: Vec<String>,
            /// Files that it reads. Their paths follow the arguments, and their content is hashed too.
            #[serde(default)]
            #[schemars(extend("baseline" = []))]
            files: Vec<SpecPath>,
            $($own)*
        }
    };
}
pub(crate) use script_settings;

/// A script must exist, and be executable unless something runs it. `example` is an interpreter to suggest.
pub(crate) fn check_script(
    script: &Path,
    has_interpreter: bool,
    example: &str,
) -> Result<(), Problem> {
    let metadata = script
        .metadata()
        .map_err(|cause| Problem::unreadable(script, cause))?;
    if !has_interpreter && metadata.permissions().mode() & 0o111 == 0 {
        let problem = Problem::new(format!("{} is not executable", script.display()));
        return Err(problem.hint(format!(
            "name what runs it, such as `interpreter = [{example:?}]`"
        )));
    }
    Ok(())
}

macro_rules! command {
    ($(#[$doc:meta])* $name:ident { $($own:tt)* }) => {
        script_settings!($(#[$doc])* $name {
            /// What runs the script, such as `["python3"]`. Without it, the script must be executable.
            interpreter,
            /// The seconds that it may take over one line.
            #[serde(default = "default_timeout")]
            #[schemars(extend("hashed" = false))]
            timeout: Positive,
            $($own)*
        });

        impl $name {
            fn program(&self) -> Program<'_> {
                let Self { script, interpreter, args, files, timeout, .. } = self;
                Program { script, interpreter, args, files, timeout: *timeout }
            }
        }

        impl Component for $name {
            fn check(&self) -> Result<(), Problem> {
                check_script(&self.script, !self.interpreter.is_empty(), "python3")
            }

            fn files(&self) -> Result<Vec<PathBuf>, Problem> {
                Ok(program_files(&self.script, &self.files))
            }
        }
    };
}

fn default_timeout() -> Positive {
    Positive::new(300.0)
}

fn default_fraction() -> Fraction {
    Fraction::new(0.1)
}

command!(
    /// A program that prints a passage with its questions on each line.
    SourceCommand {}
);
command!(
    /// A program that reads a question on each line, and prints it changed.
    AugmenterCommand {
        /// Questions to add, as a share of the training questions.
        #[serde(default = "default_fraction")]
        fraction: Fraction,
    }
);
command!(
    /// A program that reads a question on each line, and prints how hard it is.
    DifficultyCommand {}
);

#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "an object with `id`, `text` and `questions`"
)]
struct PrintedPassage {
    id: String,
    text: String,
    split: Option<Split>,
    questions: Vec<PrintedQuestion>,
}

#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "an object with `text`, `options` and `label`"
)]
struct PrintedQuestion {
    id: Option<String>,
    text: String,
    options: Vec<String>,
    label: Option<usize>,
    #[serde(default)]
    tags: BTreeMap<String, String>,
}

impl Source for SourceCommand {
    fn read(&self, _: &mut Remarks) -> Result<Vec<Passage>> {
        let passage = |printed: PrintedPassage| {
            let mut passage = Passage::new(printed.id, printed.text, printed.split);
            for PrintedQuestion {
                id,
                text,
                options,
                label,
                tags,
            } in printed.questions
            {
                let question = passage.ask(text, options, label);
                question.tags = tags;
                id.into_iter().for_each(|id| question.id = id);
            }
            passage
        };
        Ok(self
            .program()
            .communicate(None)?
            .into_iter()
            .map(passage)
            .collect())
    }
}

/// The line that was sent, `seed` and all, is a valid answer.
#[derive(Deserialize)]
#[serde(expecting = "an object with `passage`, `question` and `options`")]
struct Rewritten {
    passage: String,
    question: String,
    options: Vec<String>,
}

impl Augmenter for AugmenterCommand {
    fn fraction(&self) -> f64 {
        self.fraction.get()
    }

    fn rewrite(&self, drafts: &mut [Draft], seed: Seed) -> Result<()> {
        let line = |(
            index,
            Draft {
                passage,
                question,
                options,
            },
        ): (usize, &Draft)| {
            // 32 bits, which every language can read and seed with.
            json!({ "passage": passage, "question": question, "options": options, "seed": seed.nth(index).value() as u32 })
        };
        let answers = self
            .program()
            .communicate(Some(&mut drafts.iter().enumerate().map(line)))?;
        for (
            draft,
            Rewritten {
                passage,
                question,
                options,
            },
        ) in drafts.iter_mut().zip(answers)
        {
            *draft = Draft {
                passage,
                question,
                options,
            };
        }
        Ok(())
    }
}

#[derive(Deserialize)]
#[serde(expecting = "an object such as {\"difficulty\": 1.5}")]
struct Measured {
    difficulty: f64,
}

impl Difficulty for DifficultyCommand {
    fn measure(&self, turn: &Turn<'_>) -> Result<Vec<f64>> {
        let line = |&index: &usize| {
            let example = turn.pool.example(index);
            let set = turn.pool.set_of(index);
            let passage = &example.passage().text;
            let question = example.question();
            json!({
                "id": question.id, "set": set, "passage": passage, "question": question.text,
                "options": question.options, "label": question.label, "tags": question.tags,
            })
        };
        let answers = self
            .program()
            .communicate(Some(&mut turn.questions.iter().map(line)))?;
        Ok(answers
            .into_iter()
            .map(|Measured { difficulty }| difficulty)
            .collect())
    }
}
