//! Finding a role's column by its name, or asking the user.

use indexmap::IndexMap;

use super::columns::Names;
use super::nested;
use super::profile::{Profile, is_within};
use crate::Problem;
use crate::base::error::Problems;
use crate::data::column_names::{self, OPTIONS, Role, is_named};
use crate::data::remarks::Guess;
use crate::data::rows::{Row, normalize_name};

const MAX_LISTED: usize = 30;

pub(super) struct Chooser<'a> {
    pub rows: &'a [Row],
    /// The columns that have no role yet.
    pub free: IndexMap<String, Profile>,
    pub all: Vec<String>,
    /// The objects of the first row whose fields count as columns.
    pub objects: Vec<String>,
    pub problems: Problems,
    /// One that is unsure comes with a problem.
    pub guesses: Vec<Guess>,
    pub warnings: Vec<String>,
}

impl<'a> Chooser<'a> {
    pub fn new(rows: &'a [Row]) -> Self {
        let mut free = IndexMap::<String, Profile>::new();
        let mut objects = Vec::new();
        for (number, row) in rows.iter().enumerate() {
            nested::each_field(&row.fields, "", &mut |path, value| {
                // Options count as one field, whatever they hold.
                if value.is_object() && !is_named(last_part(path), OPTIONS.common) {
                    objects.extend((number == 0).then(|| path.to_owned()));
                    return true;
                }
                let index = free
                    .get_index_of(path)
                    .unwrap_or_else(|| free.insert_full(path.to_owned(), Profile::default()).0);
                free[index].add(value);
                false
            });
        }
        Self {
            rows,
            all: free.keys().cloned().collect(),
            free,
            objects,
            problems: Problems::default(),
            guesses: Vec::new(),
            warnings: Vec::new(),
        }
    }

    pub fn guess(&mut self, key: &'static str, columns: &[String], reason: impl Into<String>) {
        self.guesses.push(Guess {
            key,
            columns: columns.to_vec(),
            reason: reason.into(),
        });
    }

    /// The column that the user means.
    pub fn find(&mut self, name: &str) -> Option<String> {
        let alike: Vec<_> = self
            .all
            .iter()
            .filter(|column| normalize_name(column) == normalize_name(name))
            .collect();
        let is_nested = |column: &String| lies_in(column, name) || lies_in(name, column);
        match alike[..] {
            _ if name.is_empty() => None,
            [only] => Some(only.clone()),
            _ if self.all.iter().any(is_nested) || alike.iter().any(|column| *column == name) => {
                Some(name.to_owned())
            }
            _ => {
                let known = self.all.iter().take(MAX_LISTED).map(String::as_str);
                self.problems.push(
                    Problem::new(format!("there is no column `{name}`")).suggest(name, known),
                );
                None
            }
        }
    }

    /// Keeps these columns from any other role. An object among them becomes one column.
    pub fn claim(&mut self, columns: &[String]) {
        for object in self.objects.extract_if(.., |name| columns.contains(name)) {
            self.free.retain(|name, _| !lies_in(name, &object));
            self.all.retain(|name| !lies_in(name, &object));
            self.all.push(object);
        }
        self.free.retain(|name, _| !columns.contains(name));
    }

    pub fn find_all(&mut self, names: &Names) -> Vec<String> {
        // A flag is split at commas, and a name may hold some.
        let whole = names.all().join(",");
        if self.all.contains(&whole) {
            return vec![whole];
        }
        names
            .all()
            .iter()
            .filter_map(|name| self.find(name))
            .collect()
    }

    pub fn choose(
        &mut self,
        role: &Role,
        given: &Option<String>,
        fits: impl Fn(&Profile) -> bool,
    ) -> Option<String> {
        if let Some(name) = given {
            return self.find(name);
        }
        let mut candidates = self.candidates(role, fits);
        let rows = self.rows;
        // A prompt that holds the question adds nothing to it, and a copy adds nothing to any column.
        let adds_nothing = |other: &str, kept: &str| {
            other == kept
                || self.free[other].filled == 0
                || (is_within(rows, kept, other)
                    && (role.key == column_names::QUESTION.key || is_within(rows, other, kept)))
        };
        if let Some(kept) = candidates
            .iter()
            .find(|kept| candidates.iter().all(|other| adds_nothing(other, kept)))
        {
            candidates = vec![kept.clone()];
        }
        let name = self.only(role.key, singletons(&candidates))?.remove(0);
        self.free.shift_remove(&name);
        Some(name)
    }

    /// For a role whose text may be given as several columns.
    pub fn choose_lines(&mut self, role: &Role, given: &Option<Names>) -> Vec<String> {
        match given {
            Some(names) => self.find_all(names),
            None => Vec::from_iter(self.choose(role, &None, |_| true)),
        }
    }

    /// The columns with a common name; or else those whose last part has one; or else those with a vague name.
    pub fn candidates(&self, role: &Role, fits: impl Fn(&Profile) -> bool) -> Vec<String> {
        let matching = |names: &str, part: fn(&str) -> &str| -> Vec<_> {
            let is_it = |(name, profile): &(&String, &Profile)| {
                is_named(part(name), names) && fits(profile)
            };
            self.free
                .iter()
                .filter(is_it)
                .map(|(name, _)| name.clone())
                .collect()
        };
        let tiers = [
            matching(role.common, |name| name),
            matching(role.common, last_part),
            matching(role.vague, |name| name),
        ];
        tiers
            .into_iter()
            .find(|tier| !tier.is_empty())
            .unwrap_or_default()
    }

    pub fn only(&mut self, key: &str, candidates: Vec<Vec<String>>) -> Option<Vec<String>> {
        if candidates.len() > 1 {
            let names: Vec<_> = candidates
                .iter()
                .take(MAX_LISTED)
                .map(|columns| columns.join(", "))
                .collect();
            let problem = Problem::new(format!(
                "either `{}` could be the {key}",
                names.join("` or `")
            ));
            self.problems.push(problem.hint(format!(
                "say which with {}",
                how_to_choose(key, &candidates)
            )));
        }
        candidates.into_iter().next()
    }

    pub fn tags(&self) -> Vec<String> {
        let is_tag = |name: &&String| {
            name.starts_with("tags.") || is_named(last_part(name), column_names::TAGS)
        };
        self.free.keys().filter(is_tag).cloned().collect()
    }

    /// Reports a role without a column. `likely` is what its values suggest.
    pub fn report_missing(&mut self, key: &str, likely: &[Vec<String>], otherwise: &str) {
        let shown: Vec<String> = self
            .all
            .iter()
            .take(MAX_LISTED)
            .map(|name| name.chars().take(40).collect())
            .collect();
        let problem = Problem::new(format!(
            "none of the columns `{}` was recognised as the {key}",
            shown.join("`, `")
        ));
        let how = if likely.is_empty() {
            how_to_say(key, &["NAME".into()])
        } else {
            how_to_name(key, likely)
        };
        self.problems
            .push(problem.hint(format!("name it with {how}{otherwise}")));
    }
}

/// Whether a path leads into an object.
pub(super) fn lies_in(path: &str, object: &str) -> bool {
    path.strip_prefix(object)
        .is_some_and(|rest| rest.starts_with('.'))
}

fn last_part(path: &str) -> &str {
    path.rsplit('.').next().unwrap_or(path)
}

pub(super) fn how_to_say(key: &str, columns: &[String]) -> String {
    let value = if let [only] = columns {
        format!("{only:?}")
    } else {
        format!("{columns:?}")
    };
    format!(
        "`columns.{key} = {value}` in a spec, or {}",
        flag(key, columns)
    )
}

/// Each column as a candidate of its own.
pub(super) fn singletons(columns: &[String]) -> Vec<Vec<String>> {
    columns.iter().map(|name| vec![name.clone()]).collect()
}

/// As `how_to_say` for a lone candidate, and otherwise as `how_to_choose`.
pub(super) fn how_to_name(key: &str, candidates: &[Vec<String>]) -> String {
    if let [only] = candidates {
        how_to_say(key, only)
    } else {
        how_to_choose(key, candidates)
    }
}

/// It favours none of them.
pub(super) fn how_to_choose(key: &str, candidates: &[Vec<String>]) -> String {
    let flags: Vec<_> = candidates
        .iter()
        .take(MAX_LISTED)
        .map(|columns| flag(key, columns))
        .collect();
    format!("{}, or with `columns.{key}` in a spec", flags.join(" or "))
}

fn flag(key: &str, columns: &[String]) -> String {
    let names = columns.join(",");
    let is_plain = names
        .chars()
        .all(|letter| letter.is_alphanumeric() || "_-.,".contains(letter));
    format!(
        "`--column {key}={}`",
        if is_plain {
            names.as_str().into()
        } else {
            shlex::try_quote(&names).unwrap_or_default()
        }
    )
}
