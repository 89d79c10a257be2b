//! The columns that one kind of row is read by.
use super::Shape;
use super::answer_column::Candidates;
use super::chooser::Chooser;
use super::columns::Columns;
use super::options::{OptionColumns, Options, scores_in};
use crate::Result;
use crate::data::column_names::{
    ANSWER, ID, PASSAGE, PASSAGE_ID, QUESTION, SPLIT, is_named, mentions,
};
use std::fmt;

/// The columns of some files.
pub(super) struct ColumnMapping {
    pub passage: Vec<String>,
    /// Empty where the options go on from the passage, as in a dialogue.
    pub question: Vec<String>,
    /// Whether every question starts with its passage, which is then read once.
    pub question_repeats_passage: bool,
    pub options: OptionColumns,
    pub answer: Option<String>,
    /// Whether the options say which of them is right.
    pub is_marked: bool,
    pub id: Option<String>,
    /// Whether `id` is only a guess from a name such as `id`, and so may be the passage's.
    pub id_is_vague: bool,
    pub passage_id: Option<String>,
    pub split: Option<String>,
    pub group: Option<String>,
    pub tags: Vec<String>,
    pub unread: Vec<String>,
}

impl ColumnMapping {
    /// By their names first, and then by their values. `earlier_choices` are the fixed options of the files before.
    pub fn new(
        chooser: &mut Chooser<'_>,
        shape: &Shape,
        needs_split: bool,
        earlier_choices: &[String],
    ) -> Result<Self> {
        let rows = chooser.rows;
        let given = &shape.columns;
        claim_named(chooser, given);
        let mut options = match &given.options {
            _ if !shape.choices.is_empty() => Some(OptionColumns::Fixed(shape.choices.clone())),
            Some(names) => Some(chooser.find_all(names)).map(|columns| chooser.source(columns)),
            None => chooser.options().map(|columns| chooser.source(columns)),
        };
        let mut question = chooser.choose_lines(&QUESTION, &given.question);
        let mut passage = chooser.choose_lines(&PASSAGE, &given.passage);
        let answers = match &given.answer {
            Some(name) => Vec::from_iter(chooser.find(name)),
            None => chooser.candidates(&ANSWER, |_| true),
        };
        // `{"A": 0, "B": 1}` beside an answer is two options that are numbers, unless its name says otherwise.
        if let Some(OptionColumns::Scored(column)) = &options
            && let Some(scores) = rows[0].get(column).and_then(scores_in)
            && scores.iter().all(|(key, _)| key.chars().count() == 1)
            && !answers.is_empty()
            && !mentions(column, "score target")
        {
            options = Some(OptionColumns::new(vec![column.clone()]));
        }
        chooser.claim(&answers);
        options = options.or_else(|| chooser.answer_and_distractors(answers.first()?));
        let passage_id = chooser.choose(&PASSAGE_ID, &given.passage_id, |_| true);
        let id = chooser.choose(&ID, &given.id, |_| true);
        let split = chooser.choose(&SPLIT, &given.split, |profile| {
            needs_split && profile.holds_splits()
        });
        let group = given.group.as_ref().and_then(|name| chooser.find(name));
        let tags = given
            .tags
            .as_ref()
            .map(|names| chooser.find_all(names))
            .unwrap_or_else(|| chooser.tags());
        let guessed_tags = if given.tags.is_none() {
            tags.clone()
        } else {
            Vec::new()
        };
        chooser.claim(&tags);

        // Where no name at all is known, too much would rest on guesses.
        let is_foreign = question.is_empty() && passage.is_empty();
        let may_guess = options.is_some() || !is_foreign;
        options = options.or_else(|| chooser.truth_values(answers.first()?));
        options = options.or_else(|| {
            (!earlier_choices.is_empty()).then(|| OptionColumns::Fixed(earlier_choices.to_vec()))
        });
        options = options.or_else(|| chooser.guess_options(&answers, shape.answers, may_guess));
        if question.is_empty() && (given.question.is_none() || passage.is_empty()) {
            question.extend(chooser.guess_question(passage.first(), may_guess));
        }
        if passage.is_empty() && given.passage.is_none() {
            passage.extend(chooser.guess_passage(question.first().map(String::as_str), is_foreign));
        }
        let Some(options) = options else {
            return Err(chooser.problems.take());
        };

        let has_marks = || {
            rows.iter().any(|row| {
                Options::from_row(row, &options).is_ok_and(|options| options.marks.is_some())
            })
        };
        let is_marked = given.answer.is_none()
            && (answers.is_empty() || matches!(options, OptionColumns::Scored(_)))
            && has_marks();
        let answer = match answers.len() {
            _ if is_marked => None,
            0 if given.answer.is_none() && may_guess => {
                chooser.guess_answer(&Candidates::new(rows, &options, shape.answers))
            }
            0 | 1 => answers.into_iter().next(),
            _ => chooser.answer_among(answers, &Candidates::new(rows, &options, shape.answers)),
        };
        chooser.problems.check()?;
        let id_is_vague = given.id.is_none()
            && passage_id.is_none()
            && id.as_ref().is_some_and(|id| is_named(id, ID.vague));
        let question_repeats_passage = match (&passage[..], &question[..]) {
            ([passage], [question, ..]) if passage != question => {
                rows.iter()
                    .all(|row| row.text(question).starts_with(row.text(passage)))
                    && rows.iter().any(|row| !row.text(passage).is_empty())
            }
            _ => false,
        };
        let unread = chooser.free.keys().cloned().chain(guessed_tags).collect();
        Ok(Self {
            unread,
            passage,
            question,
            question_repeats_passage,
            options,
            answer,
            is_marked,
            id,
            id_is_vague,
            passage_id,
            split,
            group,
            tags,
        })
    }
}

/// A column that the user has named is guessed for nothing else, unless it is only a group or a tag.
fn claim_named(chooser: &mut Chooser<'_>, given: &Columns) {
    let lists = [&given.passage, &given.question, &given.options]
        .into_iter()
        .flatten();
    let mut taken: Vec<_> = lists.flat_map(|names| chooser.find_all(names)).collect();
    let singles = [&given.answer, &given.id, &given.passage_id, &given.split]
        .into_iter()
        .flatten();
    taken.extend(singles.filter_map(|name| chooser.find(name)));
    chooser.claim(&taken);
}

impl fmt::Display for ColumnMapping {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let listed = |names: &[String]| (!names.is_empty()).then(|| names.join(", "));
        let options =
            listed(self.options.columns()).or_else(|| Some(format!("{:?}", self.options.fixed())));
        let answer = self
            .answer
            .clone()
            .or(self.is_marked.then(|| "the option marked 1".to_owned()));
        let cut = if self.question_repeats_passage {
            " without the passage"
        } else {
            ""
        };
        let question = listed(&self.question).map(|name| format!("{name}{cut}"));
        let needed = [
            ("passage", listed(&self.passage)),
            ("question", question),
            ("options", options),
            ("answer", answer),
        ];
        let others = [
            ("id", self.id.clone()),
            ("passage_id", self.passage_id.clone()),
            ("split", self.split.clone()),
            ("group", self.group.clone()),
            ("tags", listed(&self.tags)),
        ];
        let shown = needed
            .into_iter()
            .chain(others.into_iter().filter(|(_, column)| column.is_some()));
        let part = |(key, column): (_, Option<String>)| {
            column.map_or(format!("no {key}"), |name| format!("{key} = {name}"))
        };
        f.write_str(&shown.map(part).collect::<Vec<_>>().join("; "))
    }
}
