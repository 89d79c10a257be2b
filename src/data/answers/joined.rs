//! Several files' rows, matched question by question.

use std::cell::LazyCell;
use std::collections::HashSet;

use super::{PredictionFile, content, numbering, order};
use crate::data::prediction::NO_ANSWER;
use crate::{Prediction, Problem, Result};

/// Files cut down to the questions that all of them have, in one order whatever the files' own.
pub(crate) struct Joined {
    /// The first file's rows also carry the sets, passages and labels that only other files state.
    pub files: Vec<PredictionFile>,
    /// The most questions that any file lost.
    pub left_out: usize,
    /// How the rows of two files that share none look.
    mismatch: Option<String>,
}

impl Joined {
    pub fn new(mut files: Vec<PredictionFile>) -> Result<Self> {
        content::match_by_text(&mut files);
        let by_set = files
            .iter()
            .all(|file| file.rows.is_empty() || file.rows.iter().any(|row| !row.set.is_empty()));
        let without_set = files
            .iter()
            .flat_map(|file| &file.rows)
            .filter(|row| !by_set && row.set.is_empty());
        let unplaced = LazyCell::new(|| without_set.map(|row| &row.id).collect::<HashSet<_>>());
        for file in &files {
            let is_ambiguous =
                |pair: &&[Prediction]| pair[0].id == pair[1].id && unplaced.contains(&pair[0].id);
            if let Some(pair) = file.rows.windows(2).find(is_ambiguous) {
                let problem = Problem::in_file(
                    &file.path,
                    format!(
                        "the id `{}` is in several sets, and another file names no sets",
                        pair[0].id
                    ),
                );
                return Err(problem
                    .hint("add `set` to each line of the other file")
                    .into());
            }
        }
        drop(unplaced);
        add_all_skipped(&mut files, by_set);
        let longest = files.iter().map(|file| file.rows.len()).max().unwrap_or(0);
        let Some((first, others)) = files.split_first_mut() else {
            return Ok(Self {
                files,
                left_out: 0,
                mismatch: None,
            });
        };
        let looks = first.looks();
        let mut mismatch = None;
        for other in &*others {
            keep_shared(&mut first.rows, &other.rows, by_set);
            if first.rows.is_empty() {
                mismatch.get_or_insert_with(|| format!("{looks}, and {}", other.looks()));
            }
        }
        others
            .iter_mut()
            .for_each(|other| keep_shared(&mut other.rows, &first.rows, by_set));
        numbering::infer_numbering_jointly(&mut files)?;
        let (first, others) = files.split_first_mut().expect("it was split before");
        for other in others {
            for (ours, theirs) in first.rows.iter_mut().zip(&other.rows) {
                merge(ours, theirs).map_err(|fault| {
                    let message = format!(
                        "the question `{}` has {fault} than in {}",
                        ours.id,
                        first.path.display()
                    );
                    Problem::in_file(&other.path, message)
                        .hint("these are not the same questions, or one file counts options from 1")
                })?;
            }
        }
        Ok(Self {
            left_out: longest - first.rows.len(),
            files,
            mismatch,
        })
    }

    pub fn questions(&self) -> &[Prediction] {
        self.files.first().map_or(&[], |file| &file.rows)
    }

    /// Why the files share no question, if they don't.
    pub fn mismatch(&self) -> Option<String> {
        let rule = "questions are matched by their text where a file has it (`--column question=` ignores a table's), and otherwise by `set` and `id`";
        self.mismatch
            .as_ref()
            .map(|looks| format!("{rule}: {looks}"))
    }
}

impl PredictionFile {
    /// Some of its ids and sets, for a message.
    pub fn looks(&self) -> String {
        let rows = self
            .rows
            .iter()
            .map(|row| (row.set.as_str(), row.id.as_str()));
        format!("{} has {}", self.path.display(), describe_ids(rows))
    }
}

/// Each question is a set and an id.
pub(crate) fn describe_ids<'a>(
    questions: impl Iterator<Item = (&'a str, &'a str)> + Clone,
) -> String {
    const SHOWN: usize = 3;
    let listed = |names: indexmap::IndexSet<&str>| {
        names
            .iter()
            .take(SHOWN)
            .map(|name| format!("`{}`", name.escape_debug()))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let ids = listed(questions.clone().take(SHOWN).map(|(_, id)| id).collect());
    match listed(
        questions
            .map(|(set, _)| set)
            .filter(|set| !set.is_empty())
            .collect(),
    ) {
        _ if ids.is_empty() => "no questions".to_owned(),
        sets if sets.is_empty() => format!("ids such as {ids} and no `set`"),
        sets => format!("ids such as {ids} in {sets}"),
    }
}

/// Only questions that the first file has, or skips, can be compared. So it takes on the others', and they take on its.
fn add_all_skipped(files: &mut [PredictionFile], by_set: bool) {
    let Some((first, others)) = files.split_first_mut() else {
        return;
    };
    if first.may_skip {
        let has_sets = first.rows.iter().any(|row| !row.set.is_empty());
        for other in &*others {
            add_skipped(&mut first.rows, &other.rows, by_set);
        }
        // Else they would stand in a set that a third file without sets shares nothing of.
        if !has_sets {
            first.rows.iter_mut().for_each(|row| row.set.clear());
        }
    }
    for other in others.iter_mut().filter(|file| file.may_skip) {
        add_skipped(&mut other.rows, &first.rows, by_set);
    }
}

/// Adds the other's questions as unanswered, in each set where the two share any. Both lists are sorted.
fn add_skipped(rows: &mut Vec<Prediction>, others: &[Prediction], by_set: bool) {
    let mut is_answered = holds(rows, by_set);
    let (shared, skipped): (Vec<_>, Vec<_>) =
        others.iter().partition(move |other| is_answered(other));
    if skipped.is_empty() {
        return;
    }
    let sets: HashSet<_> = shared.iter().map(|row| &row.set).collect();
    let unanswered = |other: &Prediction| Prediction {
        probabilities: Vec::new(),
        prediction: NO_ANSWER,
        label: None,
        truncated: false,
        reply: None,
        ..other.clone()
    };
    rows.extend(
        skipped
            .into_iter()
            .filter(|other| sets.contains(&other.set))
            .map(unanswered),
    );
    rows.sort_by(|a, b| order(a, b, true));
}

/// Both lists are sorted.
fn keep_shared(rows: &mut Vec<Prediction>, others: &[Prediction], by_set: bool) {
    rows.retain(holds(others, by_set));
}

/// Says whether sorted rows hold a question, and must be asked in their order.
fn holds(rows: &[Prediction], by_set: bool) -> impl FnMut(&Prediction) -> bool {
    let mut rows = rows.iter().peekable();
    move |asked| {
        while rows
            .next_if(|row| order(row, asked, by_set).is_lt())
            .is_some()
        {}
        rows.peek()
            .is_some_and(|row| order(row, asked, by_set).is_eq())
    }
}

fn merge(ours: &mut Prediction, theirs: &Prediction) -> Result<(), &'static str> {
    let options = [&*ours, theirs].map(|row| row.probabilities.len());
    if ours.label.zip(theirs.label).is_some_and(|(a, b)| a != b) {
        return Err("another label");
    } else if options[0] != options[1] && !options.contains(&0) {
        return Err("another number of options");
    }
    ours.label = ours.label.or(theirs.label);
    for (own, other) in [
        (&mut ours.set, &theirs.set),
        (&mut ours.passage, &theirs.passage),
    ] {
        if own.is_empty() {
            own.clone_from(other);
        }
    }
    Ok(())
}
