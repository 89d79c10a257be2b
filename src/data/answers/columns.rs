//! What other tools call the parts of a prediction.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Problem;
use crate::data::letter_index;
use crate::data::rows::normalize_name;

/// Each key, and the other names that it is known by, without case or punctuation.
const KEYS: [(&str, &[&str]); 12] = [
    (
        "id",
        &[
            "questionid",
            "qid",
            "exampleid",
            "uid",
            "docid",
            "idx",
            "index",
        ],
    ),
    ("set", &[]),
    ("passage", &["passageid"]),
    ("probabilities", &["probs"]),
    ("logits", &["logprobs", "loglikelihoods"]),
    (
        "prediction",
        &[
            "pred",
            "predicted",
            "predictedanswer",
            "predictedlabel",
            "predanswer",
            "modelanswer",
        ],
    ),
    (
        "label",
        &[
            "answer",
            "gold",
            "goldlabel",
            "goldanswer",
            "correctanswer",
            "answerkey",
            "answerindex",
            "target",
        ],
    ),
    ("truncated", &[]),
    ("seed", &[]),
    ("correct", &["iscorrect", "acc", "exactmatch"]),
    ("question", &["originprompt"]),
    ("options", &["choices", "endings"]),
];

/// Key -> the column that holds it, where that is not recognised. An empty name stands for none.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub(crate) struct Columns {
    named: BTreeMap<String, String>,
    #[serde(skip)]
    pub(super) metric: Option<String>,
    #[serde(skip)]
    pub(super) filter: Option<String>,
}

impl Columns {
    /// Chooses among a log's scores. Each may list several names, with commas; the first that a log has counts.
    pub fn scored_by(&self, metric: Option<&str>, filter: Option<&str>) -> Self {
        Self {
            named: self.named.clone(),
            metric: metric.map(String::from),
            filter: filter.map(String::from),
        }
    }

    /// Each flag is `KEY=NAME`.
    pub fn from_flags(flags: &[String]) -> Result<Self, Problem> {
        let pair = |flag: &String| {
            let (key, name) = flag
                .split_once('=')
                .ok_or_else(|| Problem::new(format!("`{flag}` is not KEY=NAME")))?;
            Ok((key.to_owned(), name.to_owned()))
        };
        let columns = Self {
            named: flags.iter().map(pair).collect::<Result<_, Problem>>()?,
            ..Self::default()
        };
        columns.check().map(|()| columns)
    }

    pub fn check(&self) -> Result<(), Problem> {
        let keys = KEYS.map(|(key, _)| key);
        match self.named.keys().find(|key| !keys.contains(&key.as_str())) {
            Some(key) => Err(Problem::new(format!("unknown key `{key}`")).suggest(key, keys)),
            None => Ok(()),
        }
    }

    pub(super) fn given(&self) -> impl Iterator<Item = &String> {
        self.named.values().filter(|name| !name.is_empty())
    }

    pub(super) fn keys() -> impl Iterator<Item = &'static str> {
        KEYS.into_iter().map(|(key, _)| key)
    }

    /// Whether a key is known by this name without being told.
    pub(super) fn is_usual(key: &str, name: &str) -> bool {
        let name = normalize_name(name);
        name == key
            || KEYS
                .iter()
                .any(|(known, aliases)| *known == key && aliases.contains(&name.as_str()))
    }

    pub(super) fn knows(&self, name: &str) -> bool {
        let name = normalize_name(name);
        option_of(&name).is_some() || KEYS.iter().any(|(key, _)| self.names(key).contains(&name))
    }

    /// The plain names that may hold a key, the surest first. A column that the user has named means nothing else.
    pub(super) fn names(&self, key: &str) -> Vec<String> {
        if let Some(name) = self.named.get(key) {
            return Vec::from_iter((!name.is_empty()).then(|| normalize_name(name)));
        }
        let aliases = KEYS
            .iter()
            .filter(|(known, _)| *known == key)
            .flat_map(|(_, aliases)| aliases.iter().copied());
        let is_free = |name: &&str| self.given().all(|given| normalize_name(given) != *name);
        std::iter::once(key)
            .chain(aliases)
            .filter(is_free)
            .map(String::from)
            .collect()
    }
}

/// The number or letter in `p0`, `prob_1` or `probability_c`.
pub(super) fn option_of(name: &str) -> Option<usize> {
    let mark = ["probabilities", "probability", "probs", "prob", "p"]
        .iter()
        .find_map(|stem| name.strip_prefix(stem))?;
    mark.parse().ok().or_else(|| letter_index(mark))
}
