//! Files of predictions, ours or another tool's, and how their rows are matched.

use std::cmp::Ordering;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

use crate::error::Problems;
use crate::prediction::likeliest;
use crate::{Prediction, Problem, Result, files};

/// Room for probabilities that were rounded to two places.
const SUM_TOLERANCE: f32 = 0.03;

/// Where a file leaves out `set`, `passage` or `probabilities`, they are empty.
pub(super) struct Sheet {
    pub path: PathBuf,
    pub rows: Vec<Prediction>,
}

#[derive(Deserialize)]
#[serde(expecting = "one prediction, such as {\"id\": \"q1\", \"probabilities\": [0.2, 0.8], \"label\": 1}")]
struct Row {
    id: Value,
    set: Option<String>,
    #[serde(default)]
    passage: Value,
    probabilities: Option<Vec<f32>>,
    // Floats, since pandas writes a column with gaps as 1.0.
    prediction: Option<f64>,
    label: Option<f64>,
    truncated: Option<bool>,
}

impl Sheet {
    pub fn read(path: PathBuf) -> Result<Self> {
        let (mut problems, mut rows) = (Problems::default(), Vec::new());
        let place = |line: usize| format!("{}:{line}", path.display());
        for (line, row) in files::read_json_lines::<Row>(&path)? {
            rows.extend(
                problems.keep(row.checked().map_err(|problem| problem.at(place(line)).into())).map(|row| (line, row)),
            );
        }
        rows.sort_by(|a, b| order(&a.1, &b.1, true));
        for pair in rows.windows(2).filter(|pair| order(&pair[0].1, &pair[1].1, true).is_eq()) {
            let problem =
                Problem::new(format!("the id `{}` is also on line {}", pair[1].1.id, pair[0].0)).at(place(pair[1].0));
            problems.push(problem.hint("give each question one line, and a `set` where ids repeat between sets"));
        }
        problems.check()?;
        Ok(Self { rows: rows.into_iter().map(|(_, row)| row).collect(), path })
    }
}

impl Row {
    fn checked(self) -> Result<Prediction, Problem> {
        let text = |value: Value| match value {
            Value::String(text) => text,
            Value::Null => String::new(),
            other => other.to_string(),
        };
        let probabilities = self.probabilities.unwrap_or_default();
        let sum: f32 = probabilities.iter().sum();
        if !probabilities.is_empty()
            && ((sum - 1.0).abs() > SUM_TOLERANCE || probabilities.iter().any(|&share| share < 0.0))
        {
            return Err(
                Problem::new("`probabilities` must be 0 or more, and add up to 1").hint("apply a softmax to logits")
            );
        }
        let index = |key: &str, number: Option<f64>| match number {
            Some(number)
                if number < 0.0
                    || number.fract() != 0.0
                    || (!probabilities.is_empty() && number >= probabilities.len() as f64) =>
            {
                Err(Problem::new(format!("the {key} {number} is outside the options"))
                    .hint("options count from 0; an unknown label is null"))
            }
            _ => Ok(number.map(|number| number as usize)),
        };
        let prediction =
            index("prediction", self.prediction)?.or((!probabilities.is_empty()).then(|| likeliest(&probabilities)));
        if self.id.is_null() {
            return Err(Problem::new("the `id` is null"));
        }
        Ok(Prediction {
            id: text(self.id),
            set: self.set.unwrap_or_default(),
            passage: text(self.passage),
            prediction: prediction
                .ok_or_else(|| Problem::new("the line has neither `probabilities` nor `prediction`"))?,
            label: index("label", self.label)?,
            truncated: self.truncated.unwrap_or_default(),
            probabilities,
        })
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
        for other in others {
            keep_shared(&mut other.rows, &first.rows, by_set);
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
