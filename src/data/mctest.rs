//! MCTest's format: a story on each line of a `.tsv` file, and its answers on that line of an `.ans` file.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::data_file::DataFile;
use super::location::Location;
use super::remarks::Rejected;
use super::rows::{self, Place};
use super::{Passage, Remarks, Source, letter_index};
use crate::base::files;
use crate::{Component, Problem, Result};

/// A question and its four options.
const CELLS_A_QUESTION: usize = 5;
/// Id, details of the author, story.
const LEADING_CELLS: usize = 3;

/// MCTest's stories. The tag `sentences` says whether a question needs `one` or `multiple`.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct McTest {
    /// A folder of `.tsv` files; one file; or `{ train = "...", dev = "..." }`. The answers are in the `.ans` file
    /// beside each.
    path: Location,
}

impl Component for McTest {}

impl Source for McTest {
    fn read(&self, remarks: &mut Remarks) -> Result<Vec<Passage>> {
        read_files(&self.path.files(&["tsv"], remarks)?, remarks)
    }
}

pub(super) fn is_story(line: &str) -> bool {
    line.split('\t')
        .nth(LEADING_CELLS)
        .is_some_and(|cell| cell.starts_with("one:") || cell.starts_with("multiple:"))
}

pub(super) fn read_files(files: &[DataFile], remarks: &mut Remarks) -> Result<Vec<Passage>> {
    let mut passages = Vec::new();
    for file in files {
        let text = files::read_text(&file.path, rows::MAX_FILE_BYTES)?;
        let answers_path = answers_beside(&file.path);
        remarks.files.extend(answers_path.clone());
        let answers_text = answers_path
            .as_ref()
            .map(|path| files::read_text(path, rows::MAX_FILE_BYTES))
            .transpose()?;
        let stories = lines(&file.path, &text);
        let answers = answers_path
            .as_ref()
            .zip(answers_text.as_ref())
            .map(|(path, text)| lines(path, text));
        match &answers {
            None => remarks.warn(format!(
                "{} has no .ans file beside it, so its questions have no answers",
                file.path.display()
            )),
            Some(answers) if answers.len() != stories.len() => {
                let message = format!(
                    "there are {} stories, and {} lines in the .ans file",
                    stories.len(),
                    answers.len()
                );
                return Err(Problem::in_file(&file.path, message)
                    .hint("each story needs one line of answers")
                    .into());
            }
            Some(_) => {}
        }
        for (index, story) in stories.iter().enumerate() {
            match passage(
                file,
                story,
                answers.as_ref().map(|answers| &answers[index]),
                remarks,
            ) {
                Ok(passage) => passages.push(passage),
                Err(rejected) => remarks.rejected.push(rejected),
            }
        }
    }
    Ok(passages)
}

fn answers_beside(stories: &Path) -> Option<PathBuf> {
    ["ans", "ANS"]
        .into_iter()
        .map(|extension| stories.with_extension(extension))
        .find(|path| path.exists())
}

struct Line<'a> {
    place: Place,
    text: &'a str,
}

fn lines<'a>(path: &Path, text: &'a str) -> Vec<Line<'a>> {
    let pieces = (1..)
        .zip(text.split('\n'))
        .flat_map(|(line, piece)| piece.split('\r').map(move |piece| (line, piece.trim())));
    pieces
        .filter(|(_, piece)| !piece.is_empty())
        .map(|(line, piece)| Line {
            place: Place {
                file: path.into(),
                line,
            },
            text: piece,
        })
        .collect()
}

fn passage(
    file: &DataFile,
    story: &Line<'_>,
    answers: Option<&Line<'_>>,
    remarks: &mut Remarks,
) -> Result<Passage, Rejected> {
    let place = &story.place;
    rows::check_size(story.text.len(), place)?;
    let cells: Vec<_> = story.text.split('\t').map(str::trim).collect();
    if cells.len() <= LEADING_CELLS
        || !(cells.len() - LEADING_CELLS).is_multiple_of(CELLS_A_QUESTION)
    {
        let problem = Problem::new(format!(
            "the line has {} cells, which is not MCTest's format",
            cells.len()
        ))
        .at(place);
        return Err(problem
            .hint("expected an id, details, the story, and five cells for each question, between tabs")
            .into());
    }
    let questions = cells[LEADING_CELLS..].chunks(CELLS_A_QUESTION);
    let answer_place = answers.map_or(place, |line| &line.place);
    let letters: Option<Vec<_>> = answers.map(|line| line.text.split_whitespace().collect());
    if let Some(letters) = letters
        .as_ref()
        .filter(|letters| letters.len() != questions.len())
    {
        return Err(Rejected::mismatch(
            questions.len(),
            questions.len(),
            letters.len(),
            answer_place,
        ));
    }
    let mut passage = Passage::in_file(
        cells[0].to_owned(),
        cells[2].replace("\\newline", "\n").replace("\\tab", "\t"),
        file,
    );
    for (index, cells) in questions.enumerate() {
        let letter = letters.as_ref().map(|letters| letters[index]);
        let label = letter
            .and_then(letter_index)
            .filter(|&label| label < CELLS_A_QUESTION - 1);
        if let (Some(letter), None) = (letter, label) {
            let message = format!(
                "the answer {letter:?} to question {} is outside its 4 options",
                index + 1
            );
            remarks.reject(Problem::new(message).at(answer_place));
            continue;
        }
        let marked = cells[0]
            .split_once(':')
            .filter(|(mark, _)| matches!(*mark, "one" | "multiple"));
        let text = marked.map_or(cells[0], |(_, text)| text.trim());
        let options = cells[1..].iter().map(|&option| option.into());
        let question =
            passage.ask_numbered(index, text.to_owned(), options.collect(), label, place);
        question
            .tags
            .extend(marked.map(|(mark, _)| ("sentences".to_owned(), mark.to_owned())));
    }
    Ok(passage)
}
