//! One question in each record of a CSV, TSV, JSON, JSON Lines, Parquet or Excel file.

mod answer_column;
mod answers;
mod chooser;
mod columns;
mod draft;
mod empty_passages;
mod file;
mod grouping;
mod guesses;
mod headerless;
mod mapping;
mod nested;
mod option_columns;
#[cfg(test)]
mod option_tests;
mod options;
mod profile;
#[cfg(test)]
mod published_tests;
mod repeated_files;
#[cfg(test)]
mod tests;
mod unread_columns;

use std::collections::BTreeSet;

pub(crate) use answers::Answers;
use chooser::{Chooser, how_to_say};
pub(crate) use columns::Columns;
use draft::Draft;
pub(crate) use empty_passages::EmptyPassage;
use encoding_rs::Encoding;
use indexmap::{IndexMap, IndexSet};
use mapping::ColumnMapping;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::data_file::DataFile;
use super::group::group_by;
use super::location::Location;
use super::rows::{Row, normalize_name};
use super::{Passage, Remarks, Source, Split, option_prefixes};
use crate::base::error::Problems;
use crate::{Component, Error, Problem, Result};

pub(super) const EXTENSIONS: &[&str] = &[
    "csv", "tsv", "json", "jsonl", "ndjson", "parquet", "xlsx", "txt",
];
/// Fewer bad records than this say nothing of how the file is read.
const MANY_BAD: usize = 10;

/// CSV, TSV, JSON, JSON Lines, Parquet or Excel, with a question in each record. Text files may be gzipped.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Table {
    /// A file; a folder whose file names tell the splits; or `{ train = "...", dev = "...", test = "..." }`.
    path: Location,
    /// The columns that are not recognised: `passage`, `question`, `options`, `answer`, `id`, `passage_id`, `split`,
    /// `group` and `tags`.
    #[serde(default)]
    columns: Columns,
    /// How answers name their option, where that cannot be told.
    #[serde(default)]
    answers: Answers,
    /// The names of the columns, for files without a header.
    #[serde(default)]
    header: Vec<String>,
    /// The options of every question, such as `["no", "yes"]`, for a table that holds none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    choices: Vec<String>,
    /// Of text files that are not UTF-8, such as `windows-1252`, `gbk` or `shift_jis`.
    #[serde(skip_serializing_if = "Option::is_none")]
    encoding: Option<String>,
    /// What an empty passage means where other records have one: `above` is that of the row above, as merged cells
    /// leave it, and `none` is a question that stands alone. Otherwise it is a bad record.
    #[serde(skip_serializing_if = "Option::is_none")]
    empty_passage: Option<EmptyPassage>,
}

impl Table {
    fn shape(&self) -> Shape {
        let Self {
            columns,
            answers,
            header,
            choices,
            encoding,
            empty_passage,
            ..
        } = self;
        Shape {
            columns: columns.clone(),
            answers: *answers,
            header: header.clone(),
            choices: choices.clone(),
            encoding: encoding.clone(),
            empty_passage: *empty_passage,
        }
    }
}

impl Component for Table {
    fn check(&self) -> Result<(), Problem> {
        self.shape().check()
    }
}

/// What a user can say about a table.
#[derive(Clone, Default, Serialize)]
pub(crate) struct Shape {
    pub columns: Columns,
    pub answers: Answers,
    pub header: Vec<String>,
    pub choices: Vec<String>,
    pub encoding: Option<String>,
    pub empty_passage: Option<EmptyPassage>,
}

impl Shape {
    pub fn check(&self) -> Result<(), Problem> {
        if !self.choices.is_empty()
            && (self.choices.len() < 2 || self.choices.iter().any(|text| text.trim().is_empty()))
        {
            return Err(Problem::new(
                "`choices` needs two or more options, and none empty",
            ));
        }
        self.encoding().map(drop)
    }

    fn encoding(&self) -> Result<&'static Encoding, Problem> {
        let name = self.encoding.as_deref().unwrap_or("utf-8");
        Encoding::for_label_no_replacement(name.as_bytes()).ok_or_else(|| {
            Problem::new(format!("unknown encoding `{name}`"))
                .hint("it takes the web's names, such as `windows-1252`, `latin1`, `macintosh`, `gbk` and `shift_jis`")
        })
    }
}

impl Source for Table {
    fn read(&self, remarks: &mut Remarks) -> Result<Vec<Passage>> {
        read_files(
            &self.path.files(EXTENSIONS, remarks)?,
            &self.shape(),
            remarks,
        )
    }
}

/// The rows of files that have the same columns, and each row's file.
#[derive(Default)]
struct SameColumns<'a> {
    rows: Vec<Row>,
    files: Vec<&'a DataFile>,
    count: usize,
}

/// Files may differ in their columns, but all of them write answers and ids in one way.
pub(super) fn read_files(
    files: &[DataFile],
    shape: &Shape,
    remarks: &mut Remarks,
) -> Result<Vec<Passage>> {
    let first_rejected = remarks.rejected.len();
    let mut kinds = IndexMap::<_, SameColumns<'_>>::new();
    let mut problems = Problems::default();
    for file in files {
        let Some(rows) = problems
            .keep(file::rows_of(file, shape, remarks))
            .filter(|rows| !rows.is_empty())
        else {
            continue;
        };
        let names: BTreeSet<_> = rows.iter().flat_map(|row| row.fields.keys()).collect();
        let alike = kinds
            .entry((
                Vec::from_iter(names.into_iter().cloned()),
                file.split.is_none(),
            ))
            .or_default();
        alike.files.extend(rows.iter().map(|_| file));
        alike.rows.extend(rows);
        alike.count += 1;
    }
    let mut drafts = Vec::new();
    let mut ids_may_be_of_passages = true;
    let mut earlier_choices = Vec::new();
    let is_test = |file: &DataFile| file.split == Some(Split::Test);
    let has_other_splits = !files.iter().all(is_test);
    for ((_, needs_split), SameColumns { rows, files, count }) in kinds {
        let first = files[0].path.display();
        let place = if count > 1 {
            format!("{first} and {} more", count - 1)
        } else {
            first.to_string()
        };
        let mut shape = shape.clone();
        // The answers that the user names may be withheld from the test split.
        if has_other_splits && files.iter().copied().all(is_test) {
            let is_withheld = |name: &&mut String| !has_column(&rows, name);
            shape
                .columns
                .answer
                .iter_mut()
                .filter(is_withheld)
                .for_each(String::clear);
        }
        let mut chooser = Chooser::new(&rows);
        let mapping = ColumnMapping::new(&mut chooser, &shape, needs_split, &earlier_choices)
            .and_then(|mut mapping| {
                unread_columns::resolve(&rows, &mut mapping, &shape)?;
                Ok(mapping)
            });
        let confirmations = chooser.guesses.iter().map(|guess| {
            format!(
                "{guess}; confirm that with {}",
                how_to_say(guess.key, &guess.columns)
            )
        });
        for warning in confirmations.chain(chooser.warnings) {
            remarks.warn(format!("for {place}, {warning}"));
        }
        remarks.guesses.extend(chooser.guesses);
        let Some(mapping) = problems.keep_at(&place, mapping) else {
            continue;
        };
        remarks.notes.push(format!("{place}: {mapping}"));
        ids_may_be_of_passages &= mapping.id_is_vague;
        earlier_choices = mapping.options.fixed().to_vec();
        for (row, file) in rows.iter().zip(files) {
            match Draft::from_row(row, &mapping, file) {
                Ok(draft) => drafts.push(draft),
                Err(rejected) => remarks.rejected.push(rejected),
            }
        }
    }
    problems.check().map_err(deduplicate)?;
    let order: IndexSet<_> = files.iter().map(|file| &file.path).collect();
    drafts.sort_by_cached_key(|draft| order.get_index_of(&draft.file.path));
    draft::resolve(&mut drafts, shape.answers, remarks)?;
    let kept = drafts.len();
    let bad = remarks.rejected.len() - first_rejected;
    remarks.mostly_bad |= bad > kept && (bad >= MANY_BAD || (kept == 0 && bad > 1));
    repeated_files::remove(&mut drafts, remarks)?;
    let mut passages =
        grouping::passages(drafts, ids_may_be_of_passages, shape.empty_passage, remarks);
    option_prefixes::remove(&mut passages, remarks);
    remarks.rejected[first_rejected..]
        .sort_by_cached_key(|rejected| in_file_order(&rejected.problem));
    Ok(passages)
}

fn has_column(rows: &[Row], column: &str) -> bool {
    let is_alike = |name: &String| normalize_name(name) == normalize_name(column);
    rows.iter()
        .any(|row| row.get(column).is_some() || row.fields.keys().any(is_alike))
}

/// What is wrong with many files alike is told of the first.
fn deduplicate(error: Error) -> Error {
    let alike = group_by(error.into_problems(), |problem| problem.message.clone());
    let first = |mut group: Vec<Problem>| match group.drain(1..).count() {
        0 => group.remove(0),
        more => Problem {
            message: format!("{} (here, and in {more} more)", group[0].message),
            ..group.remove(0)
        },
    };
    Error::Input(alike.into_values().map(first).collect())
}

fn in_file_order(problem: &Problem) -> (String, usize) {
    let place = problem.place.as_deref().unwrap_or_default();
    let file = place.trim_end_matches(|c: char| c == ':' || c.is_ascii_digit());
    (
        file.to_owned(),
        place[file.len()..]
            .split(':')
            .find_map(|number| number.parse().ok())
            .unwrap_or(0),
    )
}
