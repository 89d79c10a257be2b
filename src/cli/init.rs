use std::path::{self, Path, PathBuf};

use clap::Args;
use serde::Serialize;
use serde_json::{Map, Value};

use super::data_input::{DataInput, title_of};
use super::output::Output;
use crate::base::files;
use crate::data::{Guess, Passage, describe_sets};
use crate::{Error, Problem, Result, spec};

const QUICKSTART: &str = include_str!("../../experiments/quickstart.toml");
const STARTER: &str = include_str!("starter.toml");

/// Write a spec to start from: for your own questions, or else for a generated exam
#[derive(Args)]
pub(super) struct Init {
    /// A file or folder of questions
    path: Option<PathBuf>,
    /// The new spec
    #[arg(long, value_name = "FILE", default_value = "study.toml")]
    out: PathBuf,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    input: DataInput,
}

#[derive(Serialize)]
struct Report {
    spec: PathBuf,
}

impl Init {
    pub fn execute(self) -> Result<()> {
        if self.out.symlink_metadata().is_ok() {
            let problem = Problem::in_file(
                &self.out,
                "this exists already, and Tripos never overwrites it",
            );
            return Err(problem.hint("name another file with `--out`").into());
        }
        let name = Some(title_of(&self.out))
            .filter(|name| spec::is_spec_name(name))
            .unwrap_or("study".to_owned());
        let name = format!("name = {}", toml_of(&name.into()));
        let text = match &self.path {
            Some(path) => {
                let mut guesses = Vec::new();
                let passages = self.input.read_guessing(path, &mut guesses)?;
                format!(
                    "{name}\nseeds = [1, 2, 3]\n{}\n{}",
                    self.sets(path, &passages, &guesses)?,
                    starter(&passages)
                )
            }
            None => QUICKSTART.replace("name = \"quickstart\"", &name),
        };
        files::write_whole(&self.out, |writer| writer.write_all(text.as_bytes()))?;
        self.output.print(
            &Report {
                spec: self.out.clone(),
            },
            |Report { spec }| {
                let spec = spec.display().to_string();
                format!(
                    "Wrote {spec}. Train it with:\n\n  tripos run {}",
                    shlex::try_quote(&spec).unwrap_or_default()
                )
            },
        )
    }

    fn sets(&self, path: &Path, passages: &[Passage], guesses: &[Guess]) -> Result<String> {
        let shape = self.input.shape_with(guesses)?;
        let mut sets = String::new();
        for (name, mut settings) in
            describe_sets(path, &self.seen_from_the_spec(path)?, &shape, passages)?
        {
            if settings.contains_key("resplit") {
                tracing::warn!(
                    "warning: there is no training split, so the spec splits all the questions anew, and its accuracy \
                    will not compare with published ones; to evaluate only, remove `split` and `resplit`, and set \
                    `train.epochs = 0` with a language model"
                );
            }
            settings.extend(
                self.input
                    .drop_bad
                    .then(|| ("drop_bad".to_owned(), true.into())),
            );
            let is_bare = name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'));
            sets += &format!(
                "\n[data.{}]\n",
                if is_bare { name } else { toml_of(&name.into()) }
            );
            for (key, value) in &settings {
                sets += &match value.as_object().filter(|_| key == "columns") {
                    Some(columns) => column_lines(columns, guesses),
                    None => format!("{key} = {}\n", toml_of(value)),
                };
            }
        }
        for guess in guesses {
            tracing::warn!(
                "warning: {guess}; check `columns.{}` in the spec",
                guess.key
            );
        }
        Ok(sets)
    }

    /// Paths in a spec are relative to its folder.
    fn seen_from_the_spec(&self, path: &Path) -> Result<PathBuf> {
        let folder = self
            .out
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty());
        let Some(folder) = folder.filter(|_| path.is_relative()) else {
            return Ok(path.to_owned());
        };
        std::fs::create_dir_all(folder).map_err(Error::writing(folder))?;
        let from = folder.canonicalize().map_err(Error::writing(folder))?;
        let to = path::absolute(path).map_err(|cause| Problem::unreadable(path, cause))?;
        Ok(pathdiff::diff_paths(&to, from).unwrap_or(to))
    }
}

/// One on each line, so that a guess can say that it is one.
fn column_lines(columns: &Map<String, Value>, guesses: &[Guess]) -> String {
    let line = |(key, names): (&String, &Value)| {
        let guess = guesses.iter().find(|guess| guess.key == key);
        let comment = guess.map(|guess| format!("    # a guess: {}", guess.reason));
        format!(
            "columns.{key} = {}{}\n",
            toml_of(names),
            comment.unwrap_or_default()
        )
    };
    columns.iter().map(line).collect()
}

/// The model, and a control that suits these passages.
fn starter(passages: &[Passage]) -> String {
    let texts = passages
        .iter()
        .filter(|passage| !passage.text.trim().is_empty());
    let questions: usize = texts.clone().map(|passage| passage.questions.len()).sum();
    let count = texts.count();
    let input = match count > 0 && questions >= 2 * count {
        true => {
            "layout = \"shared_passage\"    # reads a passage once for all its questions\nmax_length = 512"
        }
        false => "max_length = 256",
    };
    let part = if count > 0 { "passage" } else { "question" };
    STARTER.replace("INPUT", input).replace("PART", part)
}

fn toml_of(value: &Value) -> String {
    toml::Value::try_from(value)
        .expect("it holds no null")
        .to_string()
}
