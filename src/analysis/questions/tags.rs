//! Pooled questions, parted by the value of a tag.

use std::collections::BTreeMap;

use indexmap::IndexSet;

use super::pooling::{Item, PooledQuestions};
use crate::Problem;
use crate::analysis::stats::group_by;

/// Every question has this tag, unless its data has another of the name.
pub(crate) const SET_TAG: &str = "set";
pub(crate) const MAX_TAG_VALUES: usize = 250;
const UNTAGGED: &str = "(none)";

impl<'a> PooledQuestions<'a> {
    /// In the order of the values.
    pub fn by_tag(&self, tag: &str) -> Result<BTreeMap<&'a str, Self>, Problem> {
        if self.items().all(|item| item.tag(tag).is_none()) {
            return Err(self.unknown_tag(tag));
        }
        let mut parts = BTreeMap::<_, Vec<_>>::new();
        for items in &self.passages {
            for (value, items) in group_by(items.iter().copied(), |item| {
                item.tag(tag).unwrap_or(UNTAGGED)
            }) {
                parts.entry(value).or_default().push(items);
            }
        }
        if parts.len() > MAX_TAG_VALUES {
            let message = format!(
                "`{tag}` has {} values, which is more than the limit of {MAX_TAG_VALUES}",
                parts.len()
            );
            return Err(Problem::new(message).hint("name a coarser tag, or fewer sets with `--on`"));
        }
        Ok(parts
            .into_iter()
            .map(|(value, passages)| (value, Self::from_passages(passages)))
            .collect())
    }

    fn unknown_tag(&self, tag: &str) -> Problem {
        let problem = Problem::new(format!("no question has a tag `{tag}`"));
        let texts = || self.items().filter_map(|item| item.text);
        if texts().next().is_none() {
            return problem
                .hint("files of answers have no tags; name their questions with `--data PATH`");
        }
        let known: IndexSet<_> = texts()
            .flat_map(|text| text.example.question().tags.keys())
            .map(String::as_str)
            .chain((!self.sets.is_empty()).then_some(SET_TAG))
            .collect();
        let own = match known.is_empty() {
            true => "they have none".to_owned(),
            false => format!("they have `{}`", Vec::from_iter(known).join("`, `")),
        };
        problem.hint(format!(
            "{own}; another column becomes one with `--data-column tags={tag}`, or with `columns.tags` in a spec"
        ))
    }
}

impl<'a> Item<'a> {
    fn tag(&self, tag: &str) -> Option<&'a str> {
        let own = self
            .text
            .and_then(|text| text.example.question().tags.get(tag));
        let set = Some(&self.asked.set).filter(|set| tag == SET_TAG && !set.is_empty());
        own.or(set).map(String::as_str)
    }
}
