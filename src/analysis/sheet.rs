//! Files of predictions, ours or another tool's, and how their rows are matched.

use std::cmp::Ordering;
use std::path::PathBuf;

use super::{numbering, record};
use crate::error::Problems;
use crate::rows::{self, Header, Row};
use crate::{Prediction, Problem, Result, files};

/// Where a file leaves out `set`, `passage` or `probabilities`, they are empty.
#[derive(Clone, Default)]
pub(super) struct Sheet {
    pub path: PathBuf,
    pub rows: Vec<Prediction>,
    /// Whether another tool wrote its options as numbers, which may count from 1.
    pub has_numbers: bool,
    /// Whether they did. Its rows count from 0 all the same.
    pub was_from_1: bool,
}

impl Sheet {
    /// A trial's own file. Its form is known, which makes it several times quicker to read.
    pub fn stored(path: PathBuf) -> Result<Self> {
        let rows: Vec<(usize, Prediction)> = files::read_json_lines(&path)?;
        let is_in_range =
            |row: &Prediction| row.label.iter().chain([&row.prediction]).all(|&at| at < row.probabilities.len());
        // The slow reader explains what an edit has broken.
        if rows.iter().all(|(_, row)| is_in_range(row)) {
            Self::sorted(rows, path, false, Problems::default())
        } else {
            Self::read(path)
        }
    }

    pub fn read(path: PathBuf) -> Result<Self> {
        let (mut problems, mut rows) = (Problems::default(), Vec::new());
        let mut has_numbers = true;
        let mut read = |row: Row| {
            let (prediction, is_numbered) = record::prediction(&row).map_err(|problem| problem.at(&row.place))?;
            has_numbers &= is_numbered;
            Ok((row.place.line, prediction))
        };
        for row in rows::read(&path, Header { is_wanted: &record::is_column, given: &[] })? {
            rows.extend(problems.keep(row.and_then(&mut read).map_err(Into::into)));
        }
        Self::sorted(rows, path, has_numbers, problems)
    }

    fn sorted(
        mut rows: Vec<(usize, Prediction)>,
        path: PathBuf,
        has_numbers: bool,
        mut problems: Problems,
    ) -> Result<Self> {
        let place = |line: usize| format!("{}:{line}", path.display());
        rows.sort_by(|a, b| order(&a.1, &b.1, true));
        for pair in rows.windows(2).filter(|pair| order(&pair[0].1, &pair[1].1, true).is_eq()) {
            let problem =
                Problem::new(format!("the id `{}` is also on line {}", pair[1].1.id, pair[0].0)).at(place(pair[1].0));
            problems.push(problem.hint("give each question one line, and a `set` where ids repeat between sets"));
        }
        let (lines, rows): (Vec<_>, _) = rows.into_iter().unzip();
        let mut sheet = Self { rows, path: path.clone(), has_numbers, was_from_1: false };
        sheet.settle_numbering_alone();
        for (line, row) in lines.into_iter().zip(&sheet.rows) {
            if let Some(problem) = numbering::outside(row, row.probabilities.len()) {
                problems.push(problem.at(place(line)));
            }
        }
        problems.check().map(|()| sheet)
    }
}

fn order(a: &Prediction, b: &Prediction, by_set: bool) -> Ordering {
    a.id.cmp(&b.id).then_with(|| if by_set { a.set.cmp(&b.set) } else { Ordering::Equal })
}

/// Sheets cut down to the questions that all of them have, in one order whatever the files' own.
pub(super) struct Joined {
    /// The first sheet's rows also carry the sets, passages and labels that only other sheets state.
    pub sheets: Vec<Sheet>,
    /// The most questions that any sheet lost.
    pub left_out: usize,
}

impl Joined {
    pub fn of(mut sheets: Vec<Sheet>) -> Result<Self> {
        let by_set =
            sheets.iter().all(|sheet| sheet.rows.is_empty() || sheet.rows.iter().any(|row| !row.set.is_empty()));
        for sheet in sheets.iter().filter(|_| !by_set) {
            if let Some(pair) = sheet.rows.windows(2).find(|pair| pair[0].id == pair[1].id) {
                let problem = Problem::in_file(
                    &sheet.path,
                    format!("the id `{}` is in several sets, and another file names no sets", pair[0].id),
                );
                return Err(problem.hint("add `set` to each line of the other file").into());
            }
        }
        let longest = sheets.iter().map(|sheet| sheet.rows.len()).max().unwrap_or(0);
        let Some((first, others)) = sheets.split_first_mut() else { return Ok(Self { sheets, left_out: 0 }) };
        others.iter().for_each(|other| keep_shared(&mut first.rows, &other.rows, by_set));
        others.iter_mut().for_each(|other| keep_shared(&mut other.rows, &first.rows, by_set));
        numbering::settle_together(&mut sheets)?;
        let (first, others) = sheets.split_first_mut().expect("it was split before");
        for other in others {
            for (ours, theirs) in first.rows.iter_mut().zip(&other.rows) {
                merge(ours, theirs).map_err(|fault| {
                    let message = format!("the question `{}` has {fault} than in {}", ours.id, first.path.display());
                    Problem::in_file(&other.path, message)
                        .hint("these are not the same questions, or one file counts options from 1")
                })?;
            }
        }
        Ok(Self { left_out: longest - first.rows.len(), sheets })
    }

    pub fn questions(&self) -> &[Prediction] {
        self.sheets.first().map_or(&[], |sheet| &sheet.rows)
    }
}

/// Both lists are sorted.
fn keep_shared(rows: &mut Vec<Prediction>, others: &[Prediction], by_set: bool) {
    let mut others = others.iter().peekable();
    rows.retain(|row| {
        while others.next_if(|other| order(other, row, by_set).is_lt()).is_some() {}
        others.peek().is_some_and(|other| order(other, row, by_set).is_eq())
    });
}

fn merge(ours: &mut Prediction, theirs: &Prediction) -> Result<(), &'static str> {
    let options = [&*ours, theirs].map(|row| row.probabilities.len());
    if ours.label.zip(theirs.label).is_some_and(|(a, b)| a != b) {
        return Err("another label");
    } else if options[0] != options[1] && !options.contains(&0) {
        return Err("another number of options");
    }
    ours.label = ours.label.or(theirs.label);
    for (own, other) in [(&mut ours.set, &theirs.set), (&mut ours.passage, &theirs.passage)] {
        if own.is_empty() {
            own.clone_from(other);
        }
    }
    Ok(())
}
