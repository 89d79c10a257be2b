//! Finding a role's column by its name and its values, or asking the user.

use indexmap::IndexMap;
use serde_json::Value;

use super::columns::Names;
use super::names::{self, Mark, Role};
use super::nested;
use super::options::OptionColumns;
use crate::Problem;
use crate::data::Split;
use crate::error::Problems;
use crate::rows::{Row, list_in, plain_name};

/// An unknown column whose texts are this long on average may well be the passage.
const PASSAGE_BYTES: usize = 120;
const MOST_LISTED: usize = 30;

/// What a column's values look like.
#[derive(Default)]
pub(super) struct Profile {
    filled: usize,
    lists: usize,
    text_bytes: usize,
    pub names_a_split: bool,
}

pub(super) struct Chooser {
    /// The columns that have no role yet.
    pub free: IndexMap<String, Profile>,
    all: Vec<String>,
    pub problems: Problems,
}

impl Chooser {
    pub fn new(rows: &[Row]) -> Self {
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
    pub fn find(&mut self, name: &str) -> Option<String> {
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

    pub fn find_all(&mut self, names: &Names) -> Vec<String> {
        names.all().iter().filter_map(|name| self.find(name)).collect()
    }

    pub fn choose(&mut self, role: &Role, given: &Option<String>, fits: impl Fn(&Profile) -> bool) -> Option<String> {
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

    pub fn options(&mut self) -> Option<OptionColumns> {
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

    /// The options of a table that holds the answer's text in one column, and wrong ones in others.
    pub fn answer_and_distractors(&mut self, answer: &str) -> Option<OptionColumns> {
        let distractors: Vec<_> =
            self.free.keys().filter(|name| names::is_distractor(&plain_name(name))).cloned().collect();
        self.free.retain(|name, _| !distractors.contains(name));
        (!distractors.is_empty()).then(|| OptionColumns::new([vec![answer.to_owned()], distractors].concat()))
    }

    pub fn tags(&self) -> Vec<String> {
        let is_tag =
            |name: &&String| name.starts_with("tags.") || names::is_among(&plain_name(last_part(name)), names::TAGS);
        self.free.keys().filter(is_tag).cloned().collect()
    }

    pub fn require(&mut self, roles: &[(&str, bool)]) {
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
    pub fn ask_about_long_texts(&mut self) {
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
