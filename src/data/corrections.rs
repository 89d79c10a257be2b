//! A person's corrections of the key, from a sheet such as `tripos questions --out` writes.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::rows::{self, Place, ReadOptions, Row, normalize_name, string_of};
use super::{Split, letter_index, option_letter};
use crate::base::crash::locked;
use crate::base::error::Problems;
use crate::base::fingerprint;
use crate::{Prediction, Problem, Result};

const COLUMNS: [&str; 6] = ["id", "set", "split", "key", "correction", "checksum"];
const DROP: &str = "drop";

#[derive(Debug)]
pub(crate) struct Corrections {
    pub path: PathBuf,
    rows: Vec<Correction>,
    /// Indices of `rows`.
    by_id: HashMap<String, Vec<usize>>,
    /// Likewise, of the rows whose id or set a spreadsheet has changed.
    by_checksum: HashMap<String, usize>,
}

#[derive(Debug)]
struct Correction {
    place: Place,
    id: String,
    /// Empty for any.
    set: String,
    split: Split,
    /// The key that the reviewer saw.
    old_key: Option<usize>,
    /// None drops the question.
    new_key: Option<usize>,
    /// Whether its checksum shows that its id is as Tripos wrote it.
    is_vouched_for: bool,
    found: Mutex<Found>,
}

/// What applying a correction has shown so far.
#[derive(Debug, Default)]
struct Found {
    set: Option<String>,
    changes_key: bool,
    fault: Option<Problem>,
}

/// How many questions the corrections came to.
#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
pub(crate) struct Corrected {
    pub new_keys: usize,
    pub dropped: usize,
    /// Rows of the sheet on questions that are not judged here.
    pub unused: usize,
}

/// A spreadsheet turns the id `12:0` into a time, and `007` into 7. It leaves this as it is.
pub(crate) fn checksum(set: &str, id: &str) -> String {
    format!("q{}", &fingerprint::hash(&(set, id))[..12])
}

impl Corrections {
    /// A row that names no split is on this one.
    pub fn read(path: &Path, split: Split) -> Result<Self> {
        let is_wanted = |name: &str| COLUMNS.contains(&normalize_name(name).as_str());
        let read = |encoding| {
            let options = ReadOptions {
                encoding,
                ..ReadOptions::names(&is_wanted)
            };
            rows::read(path, options, &mut Vec::new())
        };
        // Excel's plain CSV. In any other encoding, too, the columns that count are ASCII.
        let records =
            read(None).or_else(|error| read(Some(encoding_rs::WINDOWS_1252)).or(Err(error)))?;
        let mut corrections = Self {
            path: path.to_owned(),
            rows: Vec::new(),
            by_id: HashMap::new(),
            by_checksum: HashMap::new(),
        };
        let mut problems = Problems::default();
        for record in records {
            let added = record.and_then(|row| corrections.add(&row, split));
            problems.keep(added.map_err(Into::into));
        }
        problems.check().map(|()| corrections)
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    fn add(&mut self, row: &Row, default_split: Split) -> Result<(), Problem> {
        let cell = |column: &str| {
            let (_, value) = row
                .fields
                .iter()
                .find(|(name, _)| normalize_name(name) == column)?;
            Some(string_of(value).unwrap_or_default())
        };
        let required = |column| {
            cell(column).ok_or_else(|| {
                Problem::in_file(&self.path, format!("the sheet has no column `{column}`"))
                    .hint("it needs `id` and `correction`; `tripos questions --out review.csv` writes one")
            })
        };
        let id = required("id")?;
        let new_key = match required("correction")?.trim() {
            "" => return Ok(()),
            written if written.eq_ignore_ascii_case(DROP) => None,
            written => Some(letter_index(written).ok_or_else(|| {
                Problem::new(format!("the correction `{written}` is neither a letter nor `{DROP}`"))
                    .at(&row.place)
                    .hint(format!("write the right option's letter, or `{DROP}` if no single one is right, or nothing"))
            })?),
        };
        let set = cell("set").unwrap_or_default();
        let written_checksum = cell("checksum").filter(|written| !written.is_empty());
        let is_vouched_for = written_checksum == Some(checksum(&set, &id));
        let index = self.rows.len();
        if let Some(written) = written_checksum.filter(|_| !is_vouched_for)
            && let Some(other) = self.by_checksum.insert(written, index)
        {
            return Err(self.rows[other].repeated_at(&row.place));
        }
        self.by_id.entry(id.clone()).or_default().push(index);
        self.rows.push(Correction {
            place: row.place.clone(),
            id,
            set,
            split: cell("split")
                .and_then(|name| Split::named(&name))
                .unwrap_or(default_split),
            old_key: cell("key").and_then(|letter| letter_index(&letter)),
            new_key,
            is_vouched_for,
            found: Mutex::default(),
        });
        Ok(())
    }

    /// A dropped question loses its label, so that no figure counts it. `options` gives a row's number of them, or 0
    /// if that is unknown. What does not fit is kept for [`settle`](Self::settle).
    pub fn apply(
        &self,
        questions: &mut [Prediction],
        split: Split,
        options: impl Fn(&Prediction) -> usize,
    ) {
        for question in questions {
            let namesakes = self.by_id.get(&question.id).into_iter().flatten();
            let mut indices: Vec<_> = namesakes
                .filter(|&&index| {
                    let set = &self.rows[index].set;
                    *set == question.set || set.is_empty() || question.set.is_empty()
                })
                .collect();
            if !self.by_checksum.is_empty() {
                indices.extend(self.by_checksum.get(&checksum(&question.set, &question.id)));
            }
            let mut rows = indices
                .into_iter()
                .map(|&index| &self.rows[index])
                .filter(|row| row.split == split);
            let Some(first) = rows.next() else {
                continue;
            };
            first.note_use(question, options(question));
            for other in rows {
                other.note_use(question, options(question));
                if other.new_key != first.new_key {
                    locked(&other.found).fault = Some(first.repeated_at(&other.place));
                }
            }
            question.label = first.new_key;
        }
    }

    /// Once all is judged. Fails if a correction did not fit its question, or may have missed it.
    pub fn settle(&self) -> Result<Corrected> {
        let mut corrected = Corrected::default();
        let mut problems = Problems::default();
        let is_any_used = self.rows.iter().any(|row| locked(&row.found).set.is_some());
        for row in &self.rows {
            let found = locked(&row.found);
            match (&found.fault, &found.set, row.new_key) {
                (Some(fault), ..) => problems.push(fault.clone()),
                (_, Some(_), Some(_)) => corrected.new_keys += usize::from(found.changes_key),
                (_, Some(_), None) => corrected.dropped += 1,
                _ if row.is_vouched_for && is_any_used => corrected.unused += 1,
                _ => problems.push(row.unmatched()),
            }
        }
        problems.check().map(|()| corrected)
    }
}

impl Correction {
    fn note_use(&self, question: &Prediction, options: usize) {
        let mut found = locked(&self.found);
        let id = &question.id;
        let is_another =
            |set: &String| !set.is_empty() && !question.set.is_empty() && *set != question.set;
        let changes_key = question.label != self.new_key;
        let fault = match (self.old_key.zip(question.label), self.new_key) {
            _ if found.set.as_ref().is_some_and(is_another) => Some((
                format!("the id `{id}` is in several sets"),
                "name its set in a column `set`",
            )),
            (_, Some(new)) if options > 0 && new >= options => Some((
                format!(
                    "the question `{id}` has {options} options, so none is {}",
                    option_letter(new)
                ),
                "write the letter of one of them",
            )),
            (Some((seen, key)), Some(_)) if seen != key && changes_key => Some((
                format!(
                    "the sheet has the key {} for `{id}`, and here it is {}",
                    option_letter(seen),
                    option_letter(key)
                ),
                "the sheet was written for other questions, or another order of options; pass the same `--data` as then",
            )),
            _ => None,
        };
        if let Some((message, hint)) = fault {
            found.fault = Some(Problem::new(message).at(&self.place).hint(hint));
        }
        found.set = Some(question.set.clone());
        found.changes_key |= changes_key;
    }

    fn repeated_at(&self, place: &Place) -> Problem {
        Problem::new(format!(
            "the question `{}` is also corrected on line {}",
            self.id, self.place.line
        ))
        .at(place)
        .hint("keep one of the two")
    }

    fn unmatched(&self) -> Problem {
        let within = if self.set.is_empty() {
            String::new()
        } else {
            format!(" of `{}`", self.set)
        };
        Problem::new(format!(
            "the sides answer no {} question `{}`{within}",
            self.split, self.id
        ))
        .at(&self.place)
        .hint("mend its id, or empty its `correction`")
    }
}
