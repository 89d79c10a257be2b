//! Reads one file of answers, whichever tool wrote it, and checks its rows.

use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;

use super::columns::Columns;
use super::record::{Log, Record};
use super::table::{self, TableReader, TableRow};
use super::{PredictionFile, harness, helm, inspect, numbering, order, scoring};
use crate::base::error::Problems;
use crate::data::Split;
use crate::data::rows::{self, ReadOptions, Row};
use crate::{Problem, Result};

pub(super) struct AnswerFile {
    pub task: Option<String>,
    pub model: Option<String>,
    /// Each with the name that the file gives it. There is at least one.
    pub seeds: Vec<(Option<String>, PredictionFile)>,
}

enum Parsed {
    Table(Box<TableRow>),
    Harness(Box<harness::Line>),
}

impl AnswerFile {
    pub fn read(path: &Path, split: Split, columns: &Columns) -> Result<Self> {
        let mut log = if inspect::is_log(path) {
            inspect::log(path, columns)?
        } else if helm::is_log(path) {
            helm::log(path, split, columns)?
        } else {
            read_rows(path, columns)?
        };
        let mut problems = Problems::default();
        let mut seeds = Vec::new();
        for (seed, records) in by_seed(std::mem::take(&mut log.records)) {
            let file = problems.keep(PredictionFile::checked(
                path,
                records,
                log.metric.as_deref(),
            ));
            let noted = |note: &String| (note.clone(), path.display().to_string());
            let file = file.map(|file| PredictionFile {
                may_skip: !log.is_partial,
                notes: log.notes.iter().map(noted).collect(),
                is_interpreted: log.is_interpreted,
                ..file
            });
            seeds.extend(file.map(|file| (seed, file)));
        }
        problems.check()?;
        Ok(Self {
            task: log.task,
            model: log.model,
            seeds,
        })
    }
}

/// Each row is dropped as soon as it is read.
fn read_rows(path: &Path, columns: &Columns) -> Result<Log> {
    let reader = TableReader::new(columns);
    let parse = |row: Row| match harness::is_line(&row) {
        true => Ok(Parsed::Harness(Box::new(harness::Line::read(
            &row, columns,
        )))),
        false => reader.read(row).map(|row| Parsed::Table(Box::new(row))),
    };
    let knows = |name: &str| columns.knows(name);
    let expected = ReadOptions {
        key_field: Some("index"),
        ..ReadOptions::names(&knows)
    };
    let mut warnings = Vec::new();
    let parsed = rows::read_as(path, expected, &mut warnings, &parse)?;
    for warning in warnings {
        tracing::warn!("warning: {warning}");
    }

    let mut problems = Problems::default();
    let mut rows = Vec::with_capacity(parsed.len());
    let mut lines = Vec::new();
    for row in parsed {
        match row {
            Ok(Parsed::Table(row)) => rows.push(*row),
            Ok(Parsed::Harness(line)) => lines.push(*line),
            Err(problem) => problems.push(problem),
        }
    }
    problems.check()?;
    let log = match (rows.is_empty(), lines.is_empty()) {
        (_, true) => table::log(path, rows),
        (true, false) => harness::log(path, lines, columns),
        (false, false) => Err(Problem::new("only some of the lines are the harness's")
            .hint("give each tool's answers a file of their own")),
    };
    Ok(log.map_err(|problem| problem.or_at(path.display()))?)
}

fn by_seed(records: Vec<Record>) -> IndexMap<Option<String>, Vec<Record>> {
    if records.iter().all(|record| record.seed.is_none()) {
        return IndexMap::from([(None, records)]);
    }
    let mut seeds = IndexMap::<_, Vec<_>>::new();
    for mut record in records {
        seeds.entry(record.seed.take()).or_default().push(record);
    }
    seeds
}

impl PredictionFile {
    /// `records` are those of one seed, and `score` is its log's metric.
    pub(super) fn checked(
        path: &Path,
        mut records: Vec<Record>,
        score: Option<&str>,
    ) -> Result<Self> {
        let mut problems = Problems::default();
        let place = |line: usize| match line {
            0 => path.display().to_string(),
            _ => format!("{}:{line}", path.display()),
        };
        records.sort_unstable_by(|a, b| {
            order(&a.prediction, &b.prediction, true).then(a.line.cmp(&b.line))
        });
        for pair in records.windows(2) {
            if order(&pair[0].prediction, &pair[1].prediction, true).is_eq() {
                problems.push(repeated(&pair[0]).at(place(pair[1].line)));
            }
        }
        let content = |record: &mut Record| {
            let content = record.content.take()?;
            Some((
                [record.prediction.set.clone(), record.prediction.id.clone()],
                *content,
            ))
        };
        let contents = Arc::new(records.iter_mut().filter_map(content).collect());
        let mut file = Self {
            path: path.to_owned(),
            has_numbers: records.iter().all(|record| record.has_numbers),
            contents,
            ..Self::default()
        };
        let mut stated = Vec::with_capacity(records.len());
        file.rows.reserve_exact(records.len());
        for record in records {
            stated.push((record.line, record.is_right));
            file.rows.push(record.prediction);
        }
        problems.keep(file.infer_numbering().map_err(Into::into));
        for (&(line, _), row) in stated.iter().zip(&file.rows) {
            if let Some(problem) = numbering::outside(row, row.probabilities.len()) {
                problems.push(problem.at(place(line)));
            }
        }
        problems.check()?;
        match scoring::disagreement(&file.rows, &stated, score) {
            Some((line, problem)) => Err(problem.at(place(line)).into()),
            None => Ok(file),
        }
    }
}

fn repeated(first: &Record) -> Problem {
    let id = &first.prediction.id;
    let message = match first.line {
        0 => format!("the id `{id}` stands twice"),
        line => format!("the id `{id}` is also on line {line}"),
    };
    Problem::new(message).hint(
        "give each question one line, with a `set` or a `seed` where ids repeat between those",
    )
}
