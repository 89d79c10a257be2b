//! Which column holds what.

use std::fmt;
use std::path::Path;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::names::{self, Mark, Role};
use super::nested;
use super::options::OptionColumns;
use crate::data::Split;
use crate::error::Problems;
use crate::rows::{Row, list_in, plain_name};
use crate::{Problem, Result};

/// An unknown column whose texts are this long on average may well be the passage.
const PASSAGE_BYTES: usize = 120;
const MOST_LISTED: usize = 30;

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
    fn all(&self) -> &[String] {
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

/// What a column's values look like.
#[derive(Default)]
struct Profile {
    filled: usize,
    lists: usize,
    text_bytes: usize,
    names_a_split: bool,
}

struct Chooser {
    /// The columns that have no role yet.
    free: IndexMap<String, Profile>,
    all: Vec<String>,
    problems: Problems,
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

impl Chooser {
    fn new(rows: &[Row]) -> Self {
        let mut free = IndexMap::<String, Profile>::new();
        for row in rows {
            nested::each_field(&row.fields, "", &mut |path, value| {
                let index =
                    free.get_index_of(path).unwrap_or_else(|| free.insert_full(path.to_owned(), Profile::default()).0);
                free[index].add(value);
            });
        }
        Self { all: free.keys().cloned().collect(), free, problems: Problems::default() }
    }

    /// The column that the user means.
    fn find(&mut self, name: &str) -> Option<String> {
        let alike: Vec<_> = self.all.iter().filter(|column| plain_name(column) == plain_name(name)).collect();
        let holds_fields =
            self.all.iter().any(|column| column.strip_prefix(name).is_some_and(|rest| rest.starts_with('.')));
        let is_within =
            self.all.iter().any(|column| name.strip_prefix(column.as_str()).is_some_and(|rest| rest.starts_with('.')));
        match alike[..] {
            _ if name.is_empty() => None,
            [only] => Some(only.clone()),
            _ if holds_fields || is_within || alike.iter().any(|column| *column == name) => Some(name.to_owned()),
            _ => {
                let known = self.all.iter().take(MOST_LISTED).map(String::as_str);
                self.problems.push(Problem::new(format!("there is no column `{name}`")).suggest(name, known));
                None
            }
        }
    }

    fn find_all(&mut self, names: &Names) -> Vec<String> {
        names.all().iter().filter_map(|name| self.find(name)).collect()
    }

    fn choose(&mut self, role: &Role, given: &Option<String>, fits: impl Fn(&Profile) -> bool) -> Option<String> {
        if let Some(name) = given {
            return self.find(name);
        }
        let candidates = self.candidates(role, fits);
        let name = self.only(role.key, candidates.into_iter().map(|name| vec![name]).collect())?.remove(0);
        self.free.shift_remove(&name);
        Some(name)
    }

    /// The columns with a usual name; or else those whose last part has one; or else those with a vague name.
    fn candidates(&self, role: &Role, fits: impl Fn(&Profile) -> bool) -> Vec<String> {
        let matching = |names: &str, part: fn(&str) -> &str| -> Vec<_> {
            let is_it = |(name, profile): &(&String, &Profile)| {
                names::is_among(&plain_name(part(name)), names) && fits(profile)
            };
            self.free.iter().filter(is_it).map(|(name, _)| name.clone()).collect()
        };
        let tiers =
            [matching(role.usual, |name| name), matching(role.usual, last_part), matching(role.vague, |name| name)];
        tiers.into_iter().find(|tier| !tier.is_empty()).unwrap_or_default()
    }

    fn only(&mut self, key: &str, mut candidates: Vec<Vec<String>>) -> Option<Vec<String>> {
        if let [first, second, ..] = &candidates[..] {
            let [first, second] = [first, second].map(|columns| columns.join(", "));
            let problem = Problem::new(format!("either `{first}` or `{second}` could be the {key}"));
            self.problems.push(problem.hint(format!("say which with {}", how_to_say(key, &candidates[0]))));
        }
        candidates.drain(..).next()
    }

    fn options(&mut self) -> Option<OptionColumns> {
        let lists = self.candidates(&names::OPTIONS, |profile| 2 * profile.lists > profile.filled);
        let mut families = IndexMap::<_, Vec<_>>::new();
        for name in self.free.keys() {
            if let Some((stem, mark, index)) = names::one_option(&plain_name(name)) {
                families.entry((stem.to_owned(), mark)).or_default().push((index, name.clone()));
            }
        }
        let mut candidates: Vec<_> = lists.into_iter().map(|name| vec![name]).collect();
        for ((stem, mark), mut family) in families {
            family.sort();
            // A bare letter far from the others, such as `n`, is no option.
            let last = family.windows(2).position(|pair| stem.is_empty() && pair[1].0 - pair[0].0 > 2);
            family.truncate(last.map_or(usize::MAX, |last| last + 1));
            if family.len() < 2 {
                continue;
            }
            let columns: Vec<_> = family.iter().map(|(_, name)| name.clone()).collect();
            if family[0].0 > usize::from(mark == Mark::Number)
                || family.windows(2).any(|pair| pair[1].0 - pair[0].0 != 1)
            {
                let problem = Problem::new(format!("the option columns `{}` have a gap", columns.join(", ")));
                self.problems
                    .push(problem.hint(format!("add what is missing, or say {}", how_to_say("options", &columns))));
            }
            candidates.push(columns);
        }
        let columns = self.only("options", candidates)?;
        self.free.retain(|name, _| !columns.contains(name));
        Some(OptionColumns::new(columns))
    }

    fn tags(&self) -> Vec<String> {
        let is_tag =
            |name: &&String| name.starts_with("tags.") || names::is_among(&plain_name(last_part(name)), names::TAGS);
        self.free.keys().filter(is_tag).cloned().collect()
    }

    fn require(&mut self, roles: &[(&str, bool)]) {
        for (key, _) in roles.iter().filter(|(_, is_there)| !is_there) {
            let shown: Vec<String> =
                self.all.iter().take(MOST_LISTED).map(|name| name.chars().take(40).collect()).collect();
            let problem =
                Problem::new(format!("none of the columns `{}` was recognised as the {key}", shown.join("`, `")));
            let hint = "a file without a header needs `header = [...]` or `--header`";
            self.problems.push(problem.hint(format!("name it with {}; {hint}", how_to_say(key, &["NAME".into()]))));
        }
    }

    /// Training without the passage would look like a poor model, and not like a misread file.
    fn ask_about_long_texts(&mut self) {
        let is_long = |(name, profile): &(&String, &Profile)| {
            profile.text_bytes > PASSAGE_BYTES * profile.filled
                && !names::is_among(&plain_name(name), names::EXPLANATIONS)
        };
        if let Some((name, _)) = self.free.iter().find(is_long) {
            let problem = Problem::new(format!("no passage was recognised, but `{name}` holds long texts"));
            let hint = format!(
                "say {}, or give an empty name if there is no passage",
                how_to_say("passage", std::slice::from_ref(name))
            );
            self.problems.push(problem.hint(hint));
        }
    }
}

impl Profile {
    fn add(&mut self, value: &Value) {
        let text = value.as_str().map(str::trim);
        self.filled += usize::from(!value.is_null() && text != Some(""));
        self.lists += usize::from(match text {
            // One is proof enough that the column's brackets are lists.
            Some(text) => text.starts_with(['[', '{']) && (self.lists > 0 || list_in(text).is_some()),
            None => value.is_array() || value.is_object(),
        });
        self.text_bytes += text.map_or(0, str::len);
        self.names_a_split |= text.is_some_and(|text| text.len() <= "validation".len() && Split::named(text).is_some());
    }
}

fn last_part(path: &str) -> &str {
    path.rsplit('.').next().unwrap_or(path)
}

fn how_to_say(key: &str, columns: &[String]) -> String {
    let value = if let [only] = columns { format!("{only:?}") } else { format!("{columns:?}") };
    format!("`columns.{key} = {value}` in a spec, or `--column {key}={}`", columns.join(","))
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
