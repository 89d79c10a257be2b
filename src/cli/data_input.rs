//! Flags for commands that take files of questions and no spec.

use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::{Map, Value, json};

use super::output::warn;
use crate::base::error::Problems;
use crate::data::table::{Answers, Columns, EmptyPassage, Shape};
use crate::data::{Guess, Passage, Remarks, read_path};
use crate::{Problem, Result};

const KEYS: [&str; 9] = [
    "passage",
    "question",
    "options",
    "answer",
    "id",
    "passage_id",
    "split",
    "group",
    "tags",
];

#[derive(Args, Default)]
#[command(next_help_heading = "Reading")]
pub(super) struct DataInput {
    /// A table's column that is not recognised, such as `passage=text`, `options=w,x,y,z` or `tags=skill`
    #[arg(long = "column", value_name = "KEY=NAME")]
    columns: Vec<String>,
    /// How a table's answers name their option
    #[arg(long, default_value = "auto")]
    answers: Answers,
    /// The names of the columns, for a table without a header
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    header: Vec<String>,
    /// The options of every question, for a table that holds none
    #[arg(long, value_name = "TEXTS", value_delimiter = ',')]
    choices: Vec<String>,
    /// The encoding of a table that is not UTF-8, such as `windows-1252`
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// What an empty passage means in a table: that of the row above, or a question that stands alone
    #[arg(long, value_name = "MEANING")]
    empty_passage: Option<EmptyPassage>,
    /// Leave out bad records, in place of stopping
    #[arg(long)]
    pub drop_bad: bool,
}

impl DataInput {
    /// Each is KEY=NAME.
    pub fn with_columns(columns: &[String]) -> Self {
        Self {
            columns: columns.to_vec(),
            ..Self::default()
        }
    }

    /// The questions of one path, with bad records refused or dropped.
    pub fn read(&self, path: &Path) -> Result<Vec<Passage>> {
        let mut remarks = Remarks::default();
        let passages = read_path(path, &self.shape()?, &mut remarks)?;
        self.settle(&mut remarks).map(|()| passages)
    }

    /// As [`read`](Self::read), but goes on with the likeliest columns where that would stop and ask. `stated` gets
    /// the guesses with which a spec reads the same questions.
    pub fn read_guessing(&self, path: &Path, stated: &mut Vec<Guess>) -> Result<Vec<Passage>> {
        let mut remarks = Remarks::default();
        let read = read_path(path, &self.shape_with(stated)?, &mut remarks);
        let known = stated.len();
        for guess in remarks.guesses.drain(..) {
            if stated.iter().all(|other| other.key != guess.key) {
                stated.push(guess);
            }
        }
        let passages = match read {
            Err(_) if stated.len() > known => return self.read_guessing(path, stated),
            read => read?,
        };
        if stated.len() > known {
            // What was guessed of one file may not hold of another.
            let mut fewer = Remarks::default();
            match read_path(path, &self.shape_with(stated)?, &mut fewer) {
                Ok(again) if again == passages => remarks = fewer,
                _ => stated.truncate(known),
            }
        }
        self.settle(&mut remarks).map(|()| passages)
    }

    /// Each input is `PATH` or `NAME=PATH`. Among several, one without levels of its own becomes a level.
    pub fn read_levels(&self, inputs: &[PathBuf], remarks: &mut Remarks) -> Result<Vec<Passage>> {
        let shape = self.shape()?;
        let mut problems = Problems::default();
        let mut all = Vec::new();
        for input in inputs {
            let (name, path) = name_and_path(input);
            let mut passages = problems
                .keep(read_path(path, &shape, remarks))
                .unwrap_or_default();
            let fallback = (inputs.len() > 1).then(|| title_of(path));
            for passage in &mut passages {
                passage.level = name
                    .map(String::from)
                    .or(passage.level.take())
                    .or_else(|| fallback.clone());
            }
            all.extend(passages);
        }
        problems.check().map(|()| all)
    }

    pub fn settle(&self, remarks: &mut Remarks) -> Result<()> {
        remarks
            .settle(self.drop_bad, "`--drop-bad`")
            .map(|()| warn(&remarks.warnings))
    }

    fn shape(&self) -> Result<Shape, Problem> {
        self.shape_with(&[])
    }

    pub fn shape_with(&self, guesses: &[Guess]) -> Result<Shape, Problem> {
        let mut columns = Map::new();
        for given in &self.columns {
            let (key, name) = given
                .split_once('=')
                .ok_or_else(|| Problem::new(format!("`{given}` is not KEY=NAME")).at("--column"))?;
            if !KEYS.contains(&key) {
                return Err(Problem::new(format!("unknown key `{key}`"))
                    .at("--column")
                    .suggest(key, KEYS));
            }
            columns.insert(
                key.to_owned(),
                if matches!(key, "options" | "tags")
                    || (matches!(key, "passage" | "question") && name.contains(','))
                {
                    name.split(',').collect()
                } else {
                    Value::from(name)
                },
            );
        }
        for guess in guesses {
            let names = match &guess.columns[..] {
                [only] => json!(only),
                several => json!(several),
            };
            columns.insert(guess.key.to_owned(), names);
        }
        let columns: Columns =
            serde_json::from_value(columns.into()).expect("the keys were checked");
        let shape = Shape {
            columns,
            answers: self.answers,
            header: self.header.clone(),
            choices: self.choices.clone(),
            encoding: self.encoding.clone(),
            empty_passage: self.empty_passage,
        };
        shape.check().map(|()| shape)
    }
}

pub(super) fn name_and_path(input: &Path) -> (Option<&str>, &Path) {
    let named = input
        .to_str()
        .and_then(|text| text.split_once('='))
        .filter(|_| !input.exists());
    named.map_or((None, input), |(name, path)| (Some(name), Path::new(path)))
}

/// A file's name without its extension, or a folder's name.
pub(super) fn title_of(path: &Path) -> String {
    let unpacked = crate::base::files::unpacked(path);
    let name = if path.is_dir() {
        path.file_name()
    } else {
        unpacked.file_stem()
    };
    name.map_or("input".to_owned(), |name| {
        name.to_string_lossy().into_owned()
    })
}
