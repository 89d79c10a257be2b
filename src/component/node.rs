//! A tree of settings in which every value remembers where it was written.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;

use super::Folder;
use crate::Problem;

/// The keys that every set has, whatever its `type`.
pub(crate) const SAMPLING_KEYS: [&str; 7] = [
    "limit",
    "split",
    "resplit",
    "sample_seed",
    "drop_bad",
    "shuffle_options",
    "shot_pool",
];
/// The keys that every ensemble has.
pub(crate) const SCOPE_KEYS: [&str; 2] = ["members", "on"];

/// These share a table with a component's keys, and outlast a change of its `type`.
const KEYS_BESIDE_A_TYPE: [&[&str]; 3] = [&SAMPLING_KEYS, &SCOPE_KEYS, &["axes"]];

/// Where a value was written.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    /// `file:line:column`, or the flag that set the value.
    pub place: Arc<str>,
    /// What a relative path written there is relative to.
    pub folder: Folder,
}

impl Origin {
    /// Its paths are relative to the working directory.
    pub fn new(place: impl fmt::Display) -> Self {
        Self {
            place: place.to_string().into(),
            folder: Path::new("").into(),
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.place)
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Value {
    Bool(bool),
    Integer(i64),
    Float(f64),
    Text(String),
    List(Vec<Node>),
    Table(IndexMap<String, Node>),
}

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub value: Value,
    pub origin: Origin,
}

impl Node {
    pub fn new(value: Value, origin: &Origin) -> Self {
        Self {
            value,
            origin: origin.clone(),
        }
    }

    pub fn empty_table(origin: &Origin) -> Self {
        Self::new(Value::Table(IndexMap::new()), origin)
    }

    /// Nulls are dropped from tables: TOML says "none" by leaving a key out.
    pub fn from_json(json: &serde_json::Value, origin: &Origin) -> Self {
        use serde_json::Value as Json;
        let child = |json| Self::from_json(json, origin);
        let value = match json {
            Json::Null => Value::Table(IndexMap::new()),
            Json::Bool(flag) => Value::Bool(*flag),
            Json::Number(number) => number.as_i64().map_or_else(
                || Value::Float(number.as_f64().unwrap_or(f64::NAN)),
                Value::Integer,
            ),
            Json::String(text) => Value::Text(text.clone()),
            Json::Array(items) => Value::List(items.iter().map(child).collect()),
            Json::Object(map) => Value::Table(
                map.iter()
                    .filter(|(_, json)| !json.is_null())
                    .map(|(key, json)| (key.clone(), child(json)))
                    .collect(),
            ),
        };
        Self::new(value, origin)
    }

    pub fn table(&self) -> Option<&IndexMap<String, Node>> {
        match &self.value {
            Value::Table(table) => Some(table),
            _ => None,
        }
    }

    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Of a component, which is written as its name or as a table.
    fn type_name(&self) -> Option<&str> {
        self.text().or_else(|| self.get("type")?.text())
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        match &self.value {
            Value::Table(table) => table.get(key),
            Value::List(items) => items.get(key.parse::<usize>().ok()?),
            _ => None,
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<Node> {
        match &mut self.value {
            Value::Table(table) => table.shift_remove(key),
            _ => None,
        }
    }

    /// Where `keys` was written or, if it was left to its default, the nearest table above it.
    pub fn origin_of(&self, keys: &[&str]) -> &Origin {
        match keys
            .split_first()
            .and_then(|(key, rest)| Some((self.get(key)?, rest)))
        {
            Some((child, rest)) => child.origin_of(rest),
            None => &self.origin,
        }
    }

    /// The value as a message would quote it.
    pub fn describe(&self) -> String {
        match &self.value {
            Value::Bool(flag) => format!("`{flag}`"),
            Value::Integer(number) => format!("`{number}`"),
            Value::Float(number) => format!("`{number:?}`"),
            Value::Text(text) => format!("the text {text:?}"),
            Value::List(_) => "a list".to_owned(),
            Value::Table(_) => "a table".to_owned(),
        }
    }

    /// Lays `over` on this: tables merge, and anything else replaces.
    pub fn merge(&mut self, over: Node) {
        let new_type = over.type_name();
        // A component written as its name alone is a table with only a `type`.
        if over.table().is_some() && new_type.is_none() {
            self.expand_name();
        }
        let old_type = self.get("type").and_then(Node::text);
        let was_typed = old_type.is_some();
        let same_type = old_type == new_type;
        let drops_keys = was_typed && new_type.is_some() && !same_type;
        match (&mut self.value, over.value) {
            (Value::Table(table), Value::Table(entries)) => {
                if drops_keys {
                    table.retain(|key, _| {
                        KEYS_BESIDE_A_TYPE
                            .iter()
                            .any(|keys| keys.contains(&key.as_str()))
                    });
                    self.origin = over.origin;
                }
                for (key, node) in entries {
                    match table.get_mut(&key) {
                        Some(existing) => existing.merge(node),
                        None => drop(table.insert(key, node)),
                    }
                }
            }
            (Value::Table(_), Value::Text(_)) if was_typed && same_type => {}
            (_, value) => {
                *self = Node {
                    value,
                    origin: over.origin,
                }
            }
        }
    }

    /// Takes from `values` whatever is not written here. A component of another `type` takes nothing.
    pub fn fill(&mut self, values: &serde_json::Value, origin: &Origin) {
        if let Some(name) = values.get("type").and_then(serde_json::Value::as_str) {
            if self.type_name().is_some_and(|own| own != name) {
                return;
            }
            self.expand_name();
        }
        match (&mut self.value, values) {
            (Value::Table(table), serde_json::Value::Object(values)) => {
                for (key, value) in values.iter().filter(|(_, value)| !value.is_null()) {
                    let entry = table
                        .entry(key.clone())
                        .and_modify(|node| node.fill(value, origin));
                    entry.or_insert_with(|| Self::from_json(value, origin));
                }
            }
            (Value::List(items), serde_json::Value::Array(values)) => {
                items
                    .iter_mut()
                    .zip(values)
                    .for_each(|(item, value)| item.fill(value, origin));
            }
            _ => {}
        }
    }

    /// Wherever `section.old` is written, as a table's key or as a dotted one, it becomes `section.new`.
    pub fn rename(&mut self, section: &str, old: &str, new: &str) {
        let Value::Table(table) = &mut self.value else {
            return;
        };
        let rename = |table: &mut IndexMap<String, Node>, old: &str, new: String| {
            if let Some((index, _, node)) = table
                .shift_remove_full(old)
                .filter(|_| !table.contains_key(&new))
            {
                table.shift_insert(index, new, node);
            }
        };
        rename(
            table,
            &format!("{section}.{old}"),
            format!("{section}.{new}"),
        );
        if let Some(Value::Table(section)) = table.get_mut(section).map(|node| &mut node.value) {
            rename(section, old, new.to_owned());
        }
        table
            .values_mut()
            .for_each(|child| child.rename(section, old, new));
    }

    fn expand_name(&mut self) {
        if self.text().is_some() {
            self.value = Value::Table(IndexMap::from([("type".to_owned(), self.clone())]));
        }
    }

    /// Merges `value` in at a path of keys, which may pass through lists by index.
    pub fn set(&mut self, keys: &[impl AsRef<str>], value: Node) -> Result<(), Problem> {
        let Some((key, rest)) = keys.split_first() else {
            self.merge(value);
            return Ok(());
        };
        let key = key.as_ref();
        let index = key.parse::<usize>().ok();
        match &mut self.value {
            Value::List(items) => {
                let count = items.len();
                match index.and_then(|index| items.get_mut(index)) {
                    Some(item) => item.set(rest, value),
                    None => Err(Problem::new(format!(
                        "there is no item `{key}` in a list of {count}"
                    ))
                    .at(&value.origin)
                    .hint("items are counted from 0")),
                }
            }
            Value::Table(table) if !rest.is_empty() && table.contains_key(key) => {
                table[key].set(rest, value)
            }
            Value::Table(table) if index.is_some() && table.is_empty() => Err(Problem::new(
                format!("there is no list to take item `{key}` from"),
            )
            .at(&value.origin)
            .hint("write the list in the spec, or set the whole of it")),
            _ => {
                let origin = value.origin.clone();
                let mut child = value;
                if !rest.is_empty() {
                    let leaf = std::mem::replace(&mut child, Node::empty_table(&origin));
                    child.set(rest, leaf)?;
                }
                self.merge(Node {
                    value: Value::Table(IndexMap::from([(key.to_owned(), child)])),
                    origin,
                });
                Ok(())
            }
        }
    }
}
