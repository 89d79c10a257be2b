//! Error analysis: where an arm is right, and whether its confidence can be believed.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::Serialize;
use unicode_segmentation::UnicodeSegmentation;

use super::texts::{QuestionFiles, Texts};
use crate::analysis::stats::Spread;
use crate::base::names::ALL_SETS;
use crate::data::answers::{Joined, PredictionFile};
use crate::data::{Example, Split};

const CONFIDENCE_BINS: usize = 10;
const LENGTH_GROUPS: usize = 4;
/// A tag with more values than this, such as an id, shows only its commonest.
const MAX_GROUPS: usize = 30;

#[derive(Serialize)]
pub(crate) struct Breakdown {
    pub split: Split,
    /// By set, passage length, truncation, kind of question and each tag.
    pub slices: IndexMap<String, Vec<Group>>,
    pub calibration: Option<Calibration>,
}

#[derive(Serialize)]
pub(crate) struct Group {
    pub name: String,
    pub questions: usize,
    pub accuracy: Spread,
}

#[derive(Serialize)]
pub(crate) struct Calibration {
    /// The mean gap between confidence and accuracy, over bins weighted by their answers.
    pub error: f64,
    pub bins: Vec<Bin>,
}

#[derive(Clone, Default, Serialize)]
pub(crate) struct Bin {
    pub confidence: f64,
    pub accuracy: f64,
    /// Over all seeds.
    pub answers: usize,
}

impl Breakdown {
    pub fn new(sets: &QuestionFiles, joined: &Joined, texts: &Texts, split: Split) -> Self {
        let labelled: Vec<_> = joined
            .questions()
            .iter()
            .enumerate()
            .filter(|(_, row)| row.label.is_some())
            .collect();
        let words = |example: &Example| example.passage().text.unicode_words().count();
        let lengths: Vec<_> = labelled
            .iter()
            .map(|(_, row)| texts.get(sets, row).map(|text| words(&text.example)))
            .collect();
        let ranges = equal_ranges(lengths.iter().flatten().copied().collect());

        // Groups are sorted by a rank, and then by name.
        let mut slices = IndexMap::<String, BTreeMap<(usize, String), Vec<usize>>>::new();
        for (&(index, row), length) in labelled.iter().zip(lengths) {
            let mut add = |slice: &str, rank: usize, name: &str| {
                slices
                    .entry(slice.to_owned())
                    .or_default()
                    .entry((rank, name.to_owned()))
                    .or_default()
                    .push(index)
            };
            add(
                "set",
                sets.get_index_of(&row.set).unwrap_or(0),
                if row.set.is_empty() {
                    ALL_SETS
                } else {
                    &row.set
                },
            );
            if let Some(&(low, high)) = ranges
                .iter()
                .find(|(_, high)| length.is_some_and(|length| length <= *high))
            {
                add(
                    "passage length",
                    low,
                    &if low == high {
                        format!("{low} words")
                    } else {
                        format!("{low} to {high} words")
                    },
                );
            }
            add("truncated", 0, if row.truncated { "yes" } else { "no" });
            if let Some(question) = texts.get(sets, row).map(|text| text.example.question()) {
                add("kind of question", 0, question_kind(&question.text));
                question
                    .tags
                    .iter()
                    .for_each(|(tag, value)| add(&format!("tag {tag}"), 0, value));
            }
        }
        let groups = |groups: BTreeMap<(usize, String), Vec<usize>>| {
            let mut groups: Vec<_> = groups.into_iter().collect();
            if groups.len() > MAX_GROUPS {
                groups.sort_by_key(|(_, rows)| std::cmp::Reverse(rows.len()));
                groups.truncate(MAX_GROUPS);
            }
            groups
                .into_iter()
                .filter_map(|((_, name), rows)| Group::new(name, &rows, joined))
                .collect()
        };
        Self {
            split,
            slices: slices
                .into_iter()
                .map(|(name, slice)| (name, groups(slice)))
                .collect(),
            calibration: Calibration::new(joined),
        }
    }
}

impl Group {
    fn new(name: String, rows: &[usize], joined: &Joined) -> Option<Self> {
        let accuracy = |file: &PredictionFile| {
            let right = rows
                .iter()
                .filter(|&&row| joined.questions()[row].label == Some(file.rows[row].prediction));
            right.count() as f64 / rows.len() as f64
        };
        Some(Self {
            name,
            questions: rows.len(),
            accuracy: Spread::from_values(joined.files.iter().map(accuracy))?,
        })
    }
}

impl Calibration {
    fn new(joined: &Joined) -> Option<Self> {
        let mut bins = vec![Bin::default(); CONFIDENCE_BINS];
        for (row, question) in joined
            .files
            .iter()
            .flat_map(|file| file.rows.iter().zip(joined.questions()))
        {
            let (Some(&confidence), Some(label)) =
                (row.probabilities.get(row.prediction), question.label)
            else {
                continue;
            };
            let bin = &mut bins
                [((confidence * CONFIDENCE_BINS as f32) as usize).min(CONFIDENCE_BINS - 1)];
            bin.confidence += f64::from(confidence);
            bin.accuracy += f64::from(label == row.prediction);
            bin.answers += 1;
        }
        bins.retain(|bin| bin.answers > 0);
        // A model that only names its choice claims no confidence.
        if bins.iter().all(|bin| bin.confidence == bin.answers as f64) {
            return None;
        }
        let gaps: f64 = bins
            .iter()
            .map(|bin| (bin.confidence - bin.accuracy).abs())
            .sum();
        let error = gaps / bins.iter().map(|bin| bin.answers).reduce(|a, b| a + b)? as f64;
        for bin in &mut bins {
            bin.confidence /= bin.answers as f64;
            bin.accuracy /= bin.answers as f64;
        }
        Some(Self { error, bins })
    }
}

/// The least and most of each quarter, with no value in two of them.
fn equal_ranges(mut values: Vec<usize>) -> Vec<(usize, usize)> {
    values.sort_unstable();
    let mut ranges = Vec::new();
    let mut start = 0;
    for group in 1..=LENGTH_GROUPS {
        let end = (group * values.len()).div_ceil(LENGTH_GROUPS);
        if end > start {
            ranges.push((values[start], values[end - 1]));
            start = values.partition_point(|&value| value <= values[end - 1]);
        }
    }
    ranges
}

/// By its form, for questions in English.
fn question_kind(question: &str) -> &'static str {
    const KINDS: [&str; 7] = ["why", "how", "who", "when", "where", "which", "what"];
    if question.contains('_') {
        return "fill the blank";
    }
    let question = question.to_lowercase();
    // "When Tom came, what did he see?" asks what.
    let clauses = question
        .rsplit(',')
        .filter_map(|clause| clause.unicode_words().next());
    clauses
        .chain(question.unicode_words())
        .find_map(|word| {
            KINDS
                .into_iter()
                .find(|kind| word.split(['\'', '’']).next() == Some(kind))
        })
        .unwrap_or("other")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_has_the_kind_of_its_main_clause() {
        let questions = [
            "When Tom came, what did he see?",
            "What's  _  ?",
            "In which year?",
            "Who's Ann?",
            "Pick one.",
        ];
        assert_eq!(
            questions.map(question_kind),
            ["what", "fill the blank", "which", "who", "other"]
        );
    }

    #[test]
    fn lengths_fall_into_quarters_that_never_overlap() {
        assert_eq!(
            equal_ranges((1..=8).collect()),
            [(1, 2), (3, 4), (5, 6), (7, 8)]
        );
        assert_eq!(equal_ranges(vec![5, 5, 5, 5, 5, 9]), [(5, 5), (9, 9)]);
        assert_eq!(equal_ranges(Vec::new()), []);
    }
}
