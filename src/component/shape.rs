//! What a component's JSON Schema says of a setting: whether it is a path or another component, and its baseline.

use schemars::JsonSchema;
use serde_json::{Map, Value};

/// The schema of one setting, with its subschemas inline.
#[derive(Clone, Copy)]
pub(super) struct Shape<'a>(pub &'a Value);

impl<'a> Shape<'a> {
    pub const UNKNOWN: Self = Self(&Value::Null);

    /// The schemas that the value may fit, apart from "nothing".
    fn forms(self) -> Vec<&'a Value> {
        let listed = ["anyOf", "oneOf", "allOf"]
            .into_iter()
            .filter_map(|key| self.0[key].as_array())
            .flatten();
        let own = (self.0.get("type").is_some_and(|name| name != "null")).then_some(self.0);
        own.into_iter()
            .chain(listed.flat_map(|form| Self(form).forms()))
            .collect()
    }

    pub fn is_path(self) -> bool {
        self.forms().iter().any(|form| form["format"] == "path")
    }

    /// The kind of component that it names.
    pub fn kind(self) -> Option<&'a str> {
        let is_choice = |form: &&Value| {
            form["type"]
                .as_array()
                .is_some_and(|types| types.contains(&"object".into()))
        };
        self.forms()
            .into_iter()
            .filter(is_choice)
            .find_map(|form| form["format"].as_str())
    }

    pub fn has_one_form(self) -> bool {
        self.forms().len() == 1
    }

    /// Whether its keys are fixed, so that their order means nothing.
    pub fn is_struct(self) -> bool {
        self.forms()
            .iter()
            .any(|form| form.get("properties").is_some())
    }

    pub fn has_key(self, key: &str) -> bool {
        self.forms()
            .iter()
            .any(|form| form["properties"].get(key).is_some())
    }

    /// A table's value or a list's item.
    pub fn child(self, key: &str) -> Self {
        let forms = self.forms();
        let named = forms.iter().find_map(|form| form["properties"].get(key));
        let any = || {
            forms
                .iter()
                .find_map(|form| form.get("items").or(form.get("additionalProperties")))
        };
        named.or_else(any).map_or(Self::UNKNOWN, Self)
    }

    /// The value that gives the behaviour from before the setting existed.
    pub fn baseline(self) -> Option<&'a Value> {
        self.0.get("baseline")
    }

    /// Those of its keys that have one.
    pub fn baselines(self) -> impl Iterator<Item = (&'a String, &'a Value)> {
        let keys = self
            .forms()
            .into_iter()
            .filter_map(|form| form["properties"].as_object())
            .flatten();
        keys.filter_map(|(key, shape)| Some((key, Self(shape).baseline()?)))
    }

    /// False for a setting that changes no result, or that counts as what it comes to in a curriculum's stages.
    pub fn is_hashed(self) -> bool {
        self.0["hashed"] != false
    }
}

/// Those of a struct's keys.
pub(crate) fn baselines<T: JsonSchema>() -> Map<String, Value> {
    let schema = schemars::schema_for!(T).to_value();
    Shape(&schema)
        .baselines()
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}
