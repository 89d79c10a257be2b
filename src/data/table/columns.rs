//! Which column holds what.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Names of columns, with dots for nested fields. `""` says that there is none.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Columns {
    /// The text that the question is on. Several columns become its lines.
    pub passage: Option<Names>,
    /// The question. Several columns become its lines.
    pub question: Option<Names>,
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
        let Self {
            passage,
            question,
            options,
            answer,
            id,
            passage_id,
            split,
            group,
            tags,
        } = self;
        let single = [answer, id, passage_id, split, group].into_iter().flatten();
        let all = single.chain(
            [passage, question, options, tags]
                .into_iter()
                .flatten()
                .flat_map(Names::all),
        );
        all.map(String::as_str).filter(|name| !name.is_empty())
    }
}
