//! The types that components use for their settings.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

use super::Kind;

/// A path is serialised as `{PATH_KEY: path}`, so that hashing can find it and leave it out.
pub(crate) const PATH_KEY: &str = "$path";

/// The tuple length by which a [`Choice`] makes itself known to the spec's reader.
pub(super) const CHOICE_MARKER: usize = usize::MAX;

/// A setting that names another component: `"name"`, or `{ type = "name", ... }`.
pub struct Choice<K: ?Sized> {
    name: String,
    settings: Map<String, Value>,
    kind: PhantomData<fn(&K)>,
}

impl<K: ?Sized> Choice<K> {
    /// The component of that name, with its default settings.
    pub fn named(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            settings: Map::new(),
            kind: PhantomData,
        }
    }

    pub(crate) fn with_settings(name: &str, settings: Map<String, Value>) -> Self {
        Self {
            settings,
            ..Self::named(name)
        }
    }

    /// With every setting spelled out, as a spec's reader leaves it.
    pub(crate) fn from_component(name: &str, component: &impl Serialize) -> Self {
        Self::with_settings(
            name,
            serde_json::json!(component)
                .as_object()
                .cloned()
                .unwrap_or_default(),
        )
    }

    pub(crate) fn set(&mut self, key: &str, value: Value) {
        self.settings.insert(key.to_owned(), value);
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }
}

impl<K: ?Sized> Clone for Choice<K> {
    fn clone(&self) -> Self {
        Self::with_settings(&self.name, self.settings.clone())
    }
}

impl<K: ?Sized> PartialEq for Choice<K> {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.settings == other.settings
    }
}

impl<K: ?Sized> fmt::Debug for Choice<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.name, Value::Object(self.settings.clone()))
    }
}

impl<K: ?Sized> Serialize for Choice<K> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let name = Value::from(self.name.as_str());
        let settings = self
            .settings
            .iter()
            .map(|(key, value)| (key.as_str(), value));
        serializer.collect_map(std::iter::once(("type", &name)).chain(settings))
    }
}

impl<'de, K: Kind + ?Sized> Deserialize<'de> for Choice<K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Only the spec's reader knows the registry; JSON that Tripos wrote is settled already.
        let json = if deserializer.is_human_readable() {
            Value::deserialize(deserializer)?
        } else {
            deserializer.deserialize_tuple_struct(K::NAME, CHOICE_MARKER, Inner(PhantomData))?
        };
        let mut settings = match json {
            Value::String(name) => return Ok(Self::named(&name)),
            Value::Object(settings) => settings,
            _ => {
                return Err(de::Error::custom(
                    "expected a name, or a table with a `type`",
                ));
            }
        };
        match settings.shift_remove("type") {
            Some(Value::String(name)) => Ok(Self::with_settings(&name, settings)),
            _ => Err(de::Error::missing_field("type")),
        }
    }
}

impl<K: Kind + ?Sized> JsonSchema for Choice<K> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        K::NAME.into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["string", "object"], "format": K::NAME })
    }
}

/// Reads what a newtype wraps.
struct Inner<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for Inner<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a setting")
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, deserializer: D) -> Result<T, D::Error> {
        T::deserialize(deserializer)
    }
}

/// A path in a spec, relative to the file that holds it. It never enters a trial's hash.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SpecPath {
    #[serde(rename = "$path")]
    path: PathBuf,
}

impl From<PathBuf> for SpecPath {
    fn from(path: PathBuf) -> Self {
        Self { path }
    }
}

impl std::ops::Deref for SpecPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.path
    }
}

impl<'de> Deserialize<'de> for SpecPath {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json: Value = deserializer.deserialize_newtype_struct(PATH_KEY, Inner(PhantomData))?;
        let path = json.get(PATH_KEY).unwrap_or(&json).as_str();
        Ok(PathBuf::from(path.ok_or_else(|| de::Error::custom("expected a path"))?).into())
    }
}

impl JsonSchema for SpecPath {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "path".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "format": "path" })
    }
}

/// `~/` is the home folder, as it would be in a shell.
pub(crate) fn expand_home(written: &str) -> PathBuf {
    match (written.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => written.into(),
    }
}

/// Replaces every [`SpecPath`] in serialised settings with its plain text.
pub(crate) fn unmark_paths(json: &mut Value) {
    match json {
        Value::Object(map) => match map.shift_remove(PATH_KEY) {
            Some(path) => *json = path,
            None => map.values_mut().for_each(unmark_paths),
        },
        Value::Array(items) => items.iter_mut().for_each(unmark_paths),
        _ => {}
    }
}

macro_rules! bounded_number {
    ($(#[$doc:meta])* $name:ident, $expected:literal, $allows:expr, $schema:tt) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize)]
        pub struct $name(f64);

        impl $name {
            /// For defaults.
            ///
            /// # Panics
            /// If the number is out of range.
            pub fn new(number: f64) -> Self {
                assert!($allows(number), "expected {}, not {number}", $expected);
                Self(number)
            }

            /// The number.
            pub fn get(self) -> f64 {
                self.0
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                match f64::deserialize(deserializer) {
                    Ok(number) if $allows(number) => Ok(Self(number)),
                    _ => Err(de::Error::invalid_value(Unexpected::Other("value"), &$expected)),
                }
            }
        }

        impl JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}

bounded_number!(
    /// A number from 0 to 1.
    Fraction, "a number from 0 to 1", |number| (0.0..=1.0).contains(&number),
    { "type": "number", "minimum": 0, "maximum": 1 }
);
bounded_number!(
    /// A number above 0.
    Positive, "a number above 0", |number: f64| number > 0.0 && number.is_finite(),
    { "type": "number", "exclusiveMinimum": 0 }
);
bounded_number!(
    /// A number that is 0 or more.
    NonNegative, "a number, 0 or more", |number: f64| number >= 0.0 && number.is_finite(),
    { "type": "number", "minimum": 0 }
);
