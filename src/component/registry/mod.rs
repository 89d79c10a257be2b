//! Type name -> constructor, settings schema and description.

pub(super) mod reader;

use std::any::Any;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::OnceLock;

use schemars::generate::SchemaSettings;
use schemars::{Schema, SchemaGenerator};
use serde_json::{Map, Value};

use super::shape::Shape;
use super::{Choice, Component, Kind, NodeDeserializer, ReadError};
use crate::{Problem, Result};

/// In an identity, this stands between a name and the type that has taken it over.
pub(crate) const REPLACED_BY: &str = " as ";

/// A component's settings once read: checked, and with every default filled in.
pub(super) struct Resolved {
    pub settings: Map<String, Value>,
    pub files: Vec<PathBuf>,
}

type Resolve = fn(NodeDeserializer<'_>) -> Result<Resolved, ReadError>;
type Construct = Box<dyn Fn(Value) -> serde_json::Result<Box<dyn Any>> + Send + Sync>;

pub(crate) struct Entry {
    /// Names it in a hash.
    pub identity: String,
    pub version: u32,
    pub(super) resolve: Resolve,
    pub schema: fn(SchemaGenerator) -> Schema,
    shape: OnceLock<Value>,
    construct: Construct,
}

/// One that leaves no `$ref` in a schema.
pub(crate) fn inline_generator() -> SchemaGenerator {
    SchemaSettings::draft07()
        .with(|settings| settings.inline_subschemas = true)
        .into_generator()
}

impl Entry {
    pub(super) fn shape(&self) -> Shape<'_> {
        Shape(
            self.shape
                .get_or_init(|| (self.schema)(inline_generator()).to_value()),
        )
    }
}

/// Every component that specs can name. Adding a name twice replaces the first.
pub struct Registry {
    kinds: BTreeMap<&'static str, BTreeMap<&'static str, Entry>>,
}

impl Registry {
    pub(crate) fn empty() -> Self {
        Self {
            kinds: BTreeMap::new(),
        }
    }

    pub(crate) fn add<K: Kind + ?Sized, C: Component>(
        &mut self,
        name: &'static str,
        erase: fn(C) -> Box<K>,
    ) -> &mut Self {
        let entries = self.kinds.entry(K::NAME).or_default();
        let mut identity = format!("{}/{name}", K::NAME);
        // It must not be given the trials of the component that it replaces.
        if entries.contains_key(name) {
            identity = format!("{identity}{REPLACED_BY}{}", std::any::type_name::<C>());
        }
        let entry = Entry {
            identity,
            shape: OnceLock::new(),
            version: C::VERSION,
            resolve: resolve::<C>,
            schema: SchemaGenerator::into_root_schema_for::<C>,
            construct: Box::new(move |settings| Ok(Box::new(erase(construct(settings)?)))),
        };
        entries.insert(name, entry);
        self
    }

    pub(crate) fn entry(&self, kind: &str, name: &str) -> Result<&Entry, Problem> {
        let entries = self.kinds.get(kind);
        entries
            .and_then(|entries| entries.get(name))
            .ok_or_else(|| {
                let known = entries
                    .into_iter()
                    .flat_map(|entries| entries.keys().copied());
                Problem::new(format!("unknown {kind} `{name}`")).suggest(name, known)
            })
    }

    pub(crate) fn has_setting(&self, kind: &str, name: &str, key: &str) -> bool {
        self.entry(kind, name)
            .is_ok_and(|entry| entry.shape().has_key(key))
    }

    /// Every component as (kind, name, entry), sorted.
    pub(crate) fn entries(&self) -> impl Iterator<Item = (&'static str, &'static str, &Entry)> {
        self.kinds.iter().flat_map(|(kind, entries)| {
            entries
                .iter()
                .map(move |(name, entry)| (*kind, *name, entry))
        })
    }

    pub(crate) fn build<K: Kind + ?Sized>(&self, choice: &Choice<K>) -> Result<Box<K>, Problem> {
        let name = choice.name();
        // A choice that was stored lacks the keys that are newer.
        let mut settings = self.with_baselines(K::NAME, &serde_json::json!(choice));
        settings
            .as_object_mut()
            .map(|settings| settings.shift_remove("type"));
        let erased = (self.entry(K::NAME, name)?.construct)(settings).map_err(|cause| {
            Problem::new(format!(
                "wrong settings for the {} `{name}`: {cause}",
                K::NAME
            ))
        })?;
        Ok(*erased.downcast().expect("a kind has one trait"))
    }
}

fn resolve<C: Component>(reader: NodeDeserializer<'_>) -> Result<Resolved, ReadError> {
    let component = C::deserialize(reader)?;
    component.check()?;
    let unusable = |cause: serde_json::Error| {
        Problem::new(format!("the component cannot read back the settings that it writes ({cause})"))
            .hint("make it a struct with named fields, or none, whose `Serialize` and `Deserialize` agree")
    };
    let settings: Option<Map<_, _>> = serde_json::to_value(&component)
        .and_then(serde_json::from_value)
        .map_err(unusable)?;
    let settings = settings.unwrap_or_default();
    // Every trial does this, so a failure must show now.
    construct::<C>(settings.clone().into()).map_err(unusable)?;
    Ok(Resolved {
        settings,
        files: component.files()?,
    })
}

/// A unit struct is read from null, where a struct without fields takes an empty table.
fn construct<C: Component>(settings: Value) -> serde_json::Result<C> {
    let is_empty = settings.as_object().is_some_and(Map::is_empty);
    serde_json::from_value(settings).or_else(|cause| {
        serde_json::from_value(Value::Null)
            .ok()
            .filter(|_| is_empty)
            .ok_or(cause)
    })
}
