//! The axes that change how a language model is asked, and not which model it is.

use indexmap::IndexMap;
use serde_json::Value;

use super::{Point, label};

const LAYOUT: &str = "input.layout";
const HEAD: &str = "model.head";
/// A longer text has a number for its name.
const MAX_NAME_CHARS: usize = 30;

fn is_within(key: &str, table: &str) -> bool {
    key.strip_prefix(table)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// In an arm whose layout is a prompt.
pub(crate) fn is_prompt_axis(key: &str) -> bool {
    is_within(key, LAYOUT) || is_within(key, HEAD)
}

/// By axis and value, `#1`, `#2` and so on, for each of the layout's axes with a value that is too long for a table.
pub(crate) fn numbered_values<'a>(
    points: impl IntoIterator<Item = &'a Point>,
) -> IndexMap<&'a str, IndexMap<&'a Value, String>> {
    let mut axes = IndexMap::<_, IndexMap<_, _>>::new();
    for (axis, value) in points.into_iter().flatten() {
        if axis != LAYOUT && is_within(axis, LAYOUT) {
            let values = axes.entry(axis.as_str()).or_default();
            let next = values.len() + 1;
            values.entry(value).or_insert_with(|| format!("#{next}"));
        }
    }
    let is_unwieldy = |text: String| text.contains('\n') || text.chars().count() > MAX_NAME_CHARS;
    axes.retain(|_, values| values.keys().any(|value| is_unwieldy(label(value))));
    axes
}
