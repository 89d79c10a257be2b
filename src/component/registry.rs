//! Type name -> constructor, settings schema and description.

use std::any::Any;
use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::{Schema, SchemaGenerator};
use serde_json::Value;

use super::{Choice, Component, Fault, Kind, Reader};
use crate::{Problem, Result};

/// A component's settings once read: checked, and with every default filled in.
pub(crate) struct Settled {
    pub settings: Value,
    pub files: Vec<PathBuf>,
}

type Settle = fn(Reader<'_>) -> Result<Settled, Fault>;
type Construct = Box<dyn Fn(Value) -> serde_json::Result<Box<dyn Any>> + Send + Sync>;

pub(crate) struct Entry {
    pub version: u32,
    pub settle: Settle,
    pub schema: fn(SchemaGenerator) -> Schema,
    construct: Construct,
}

/// Every component that specs can name. Adding a name twice replaces the first.
pub struct Registry {
    kinds: BTreeMap<&'static str, BTreeMap<&'static str, Entry>>,
}

impl Registry {
    pub(crate) fn empty() -> Self {
        Self { kinds: BTreeMap::new() }
    }

    pub(crate) fn add<K: Kind + ?Sized, C: Component>(
        &mut self,
        name: &'static str,
        erase: fn(C) -> Box<K>,
    ) -> &mut Self {
        let entry = Entry {
            version: C::VERSION,
            settle: settle::<C>,
            schema: SchemaGenerator::into_root_schema_for::<C>,
            construct: Box::new(move |settings| Ok(Box::new(erase(serde_json::from_value(settings)?)))),
        };
        self.kinds.entry(K::NAME).or_default().insert(name, entry);
        self
    }

    pub(crate) fn entry(&self, kind: &str, name: &str) -> Result<&Entry, Problem> {
        let entries = self.kinds.get(kind);
        entries.and_then(|entries| entries.get(name)).ok_or_else(|| {
            let known = entries.into_iter().flat_map(|entries| entries.keys().copied());
            Problem::new(format!("unknown {kind} `{name}`")).suggest(name, known)
        })
    }

    /// Every component as (kind, name, entry), sorted.
    pub(crate) fn entries(&self) -> impl Iterator<Item = (&'static str, &'static str, &Entry)> {
        self.kinds.iter().flat_map(|(kind, entries)| entries.iter().map(move |(name, entry)| (*kind, *name, entry)))
    }

    pub(crate) fn build<K: Kind + ?Sized>(&self, choice: &Choice<K>) -> Result<Box<K>, Problem> {
        let name = choice.name();
        let erased = (self.entry(K::NAME, name)?.construct)(choice.settings())
            .map_err(|cause| Problem::new(format!("wrong settings for the {} `{name}`: {cause}", K::NAME)))?;
        Ok(*erased.downcast::<Box<K>>().expect("entries are filed under their own kind"))
    }
}

fn settle<C: Component>(reader: Reader<'_>) -> Result<Settled, Fault> {
    let component = C::deserialize(reader)?;
    component.check()?;
    let settings = serde_json::to_value(&component).map_err(|cause| Problem::new(cause.to_string()))?;
    Ok(Settled { settings, files: component.files()? })
}
