//! Which column holds what.

use std::fmt;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::chooser::Chooser;
use super::names;
use super::options::OptionColumns;
use crate::Result;
use crate::error::Problems;
use crate::rows::{Row, plain_name};

/// Names of columns, with dots for nested fields. `""` says that there is none.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Columns {
    /// The text that the question is on.
    pub passage: Option<String>,
    /// The question.
    pub question: Option<String>,
    /// One column that holds a list, or a column for each option.
    pub options: Option<Names>,
    /// The right option.
    pub answer: Option<String>,
    /// The question's id.
    pub id: Option<String>,
    /// The passage's id.
    pub passage_id: Option<String>,
    /// `train`, `dev` or `test`.
    pub split: Option<String>,
    /// Questions that share a value here are never parted by `split`.
    pub group: Option<String>,
    /// Kept for error analysis.
    pub tags: Option<Names>,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(untagged, expecting = "expected a column's name, or a list of names")]
pub(crate) enum Names {
    One(String),
    Several(Vec<String>),
}

impl Names {
    pub fn all(&self) -> &[String] {
        match self {
            Self::One(name) => std::slice::from_ref(name),
            Self::Several(names) => names,
        }
    }
}

impl Columns {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let Self { passage, question, options, answer, id, passage_id, split, group, tags } = self;
        let single = [passage, question, answer, id, passage_id, split, group].into_iter().flatten();
        let all = single.chain([options, tags].into_iter().flatten().flat_map(Names::all));
        all.map(String::as_str).filter(|name| !name.is_empty())
    }
}

/// The columns of one file.
pub(super) struct Chosen {
    pub passage: Option<String>,
    pub question: String,
    pub options: OptionColumns,
    pub answer: Option<String>,
    pub id: Option<String>,
    /// Whether `id` is only a guess from a name such as `id`, and so may be the passage's.
    pub id_is_vague: bool,
    pub passage_id: Option<String>,
    pub split: Option<String>,
    pub group: Option<String>,
    pub tags: Vec<String>,
}

impl Chosen {
    pub fn among(rows: &[Row], given: &Columns, path: &Path, needs_split: bool) -> Result<Self> {
        let mut chooser = Chooser::new(rows);
        // First, so that a column that the user has named is guessed for nothing else.
        let found: Vec<_> = given.names().filter_map(|name| chooser.find(name)).collect();
        let is_shared = |name: &String| {
            given
                .group
                .iter()
                .chain(given.tags.iter().flat_map(Names::all))
                .any(|other| plain_name(other) == plain_name(name))
        };
        chooser.free.retain(|name, _| !found.contains(name) || is_shared(name));

        let options = match given.options.as_ref().map(|names| chooser.find_all(names)) {
            Some(columns) => Some(OptionColumns::new(columns)),
            None => chooser.options(),
        };
        let question = chooser.choose(&names::QUESTION, &given.question, |_| true);
        let passage = chooser.choose(&names::PASSAGE, &given.passage, |_| true);
        let answer = chooser.choose(&names::ANSWER, &given.answer, |_| true);
        let options = options.or_else(|| chooser.answer_and_distractors(answer.as_ref()?));
        let passage_id = chooser.choose(&names::PASSAGE_ID, &given.passage_id, |_| true);
        let id = chooser.choose(&names::ID, &given.id, |_| true);
        let split = chooser.choose(&names::SPLIT, &given.split, |profile| needs_split && profile.names_a_split);
        let group = given.group.as_ref().and_then(|name| chooser.find(name));
        let tags = given.tags.as_ref().map(|names| chooser.find_all(names)).unwrap_or_else(|| chooser.tags());
        if chooser.problems.is_empty() {
            chooser.require(&[("question", question.is_some()), ("options", options.is_some())]);
        }
        if chooser.problems.is_empty() && passage.is_none() && given.passage.is_none() {
            chooser.ask_about_long_texts();
        }
        let mut placed = Problems::default();
        placed.keep_at(path.display(), chooser.problems.check());
        placed.check()?;
        let id_is_vague = given.id.is_none()
            && passage_id.is_none()
            && id.as_ref().is_some_and(|id| names::is_among(&plain_name(id), names::ID.vague));
        let (question, options) = question.zip(options).expect("their absence was reported");
        Ok(Self { passage, question, options, answer, id, id_is_vague, passage_id, split, group, tags })
    }
}

impl fmt::Display for Chosen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (question, options) = (Some(self.question.clone()), Some(self.options.columns.join(", ")));
        let tags = (!self.tags.is_empty()).then(|| self.tags.join(", "));
        let needed =
            [("passage", &self.passage), ("question", &question), ("options", &options), ("answer", &self.answer)];
        let others = [
            ("id", &self.id),
            ("passage_id", &self.passage_id),
            ("split", &self.split),
            ("group", &self.group),
            ("tags", &tags),
        ];
        let shown = needed.into_iter().chain(others.into_iter().filter(|(_, column)| column.is_some()));
        let part = |(key, column): (_, &Option<String>)| {
            column.as_ref().map_or(format!("no {key}"), |name| format!("{key} = {name}"))
        };
        f.write_str(&shown.map(part).collect::<Vec<_>>().join("; "))
    }
}
