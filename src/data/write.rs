//! Passages -> a folder in RACE's format.

use std::collections::HashSet;
use std::fs;
use std::io;
use std::path::Path;

use serde_json::Value;

use super::group::group_by;
use super::race::Record;
use super::{Passage, Split};

/// Writes `SPLIT/LEVEL/N.txt` under `root`.
pub(crate) fn write_race(root: &Path, passages: &[Passage]) -> io::Result<()> {
    let folders = group_by(passages, |passage| {
        (
            passage.split.unwrap_or(Split::Train),
            passage.level.as_deref().unwrap_or_default(),
        )
    });
    for ((split, level), passages) in folders {
        let folder = root.join(split.to_string()).join(level);
        fs::create_dir_all(&folder)?;
        for (passage, number) in passages.iter().zip(file_numbers(level, &passages)) {
            fs::write(
                folder.join(format!("{number}.txt")),
                serde_json::to_vec(&record(passage))?,
            )?;
        }
    }
    Ok(())
}

/// `middle12.txt` goes back to `12.txt`. Other ids are users' text, and name no file.
fn file_numbers(level: &str, passages: &[&Passage]) -> Vec<u64> {
    let number = |passage: &&Passage| {
        passage
            .id
            .trim_start_matches(level)
            .trim_end_matches(".txt")
            .parse()
            .ok()
    };
    let own: Option<Vec<u64>> = passages.iter().map(number).collect();
    own.filter(|own| own.iter().collect::<HashSet<_>>().len() == own.len())
        .unwrap_or_else(|| (1..).take(passages.len()).collect())
}

fn record(passage: &Passage) -> Record {
    let questions = || passage.questions.iter();
    let answer = |label: usize| {
        ('A'..='Z')
            .nth(label)
            .map_or(label.into(), |letter| Value::from(letter.to_string()))
    };
    let has_own_ids = questions()
        .enumerate()
        .any(|(index, question)| question.id != passage.question_id(index));
    let has_tags = questions().any(|question| !question.tags.is_empty());
    Record {
        id: Some(passage.id.as_str().into()),
        article: passage.text.clone(),
        questions: questions().map(|question| question.text.clone()).collect(),
        options: questions()
            .map(|question| {
                question
                    .options
                    .iter()
                    .map(|option| option.as_str().into())
                    .collect()
            })
            .collect(),
        answers: Some(
            questions()
                .map(|question| question.label.map_or(Value::Null, answer))
                .collect(),
        ),
        question_ids: questions()
            .filter(|_| has_own_ids)
            .map(|question| question.id.clone())
            .collect(),
        tags: questions()
            .filter(|_| has_tags)
            .map(|question| question.tags.clone())
            .collect(),
        groups: passage.groups.clone(),
    }
}
