//! Type name -> constructor, settings schema and description.

use std::any::Any;
use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::analysis::Ensembler;
use crate::augment::Augmenter;
use crate::curriculum::{AnyCurriculum, Curriculum, Difficulty};
use crate::data::Source;
use crate::encode::Layout;
use crate::nn::{AnyHead, Encoder, Head};
use crate::search::Search;
use crate::spec::{Choice, Fault, Reader};
use crate::{Problem, Result};

/// The settings of something that a spec can choose by `type`.
///
/// The struct's doc comments become its entry in `tripos components`.
pub trait Component: Serialize + DeserializeOwned + JsonSchema + Send + Sync + 'static {
    /// Raise this when the same settings start to give other results, so that trials train again.
    const VERSION: u32 = 1;

    /// Rejects settings that their types alone allow. Runs while the spec is read.
    fn check(&self) -> Result<(), Problem> {
        Ok(())
    }

    /// Files whose content, and not whose path, belongs in the hash of a trial.
    fn files(&self) -> Result<Vec<PathBuf>, Problem> {
        Ok(Vec::new())
    }
}

/// A trait object that a [`Choice`] can name.
pub trait Kind: 'static {
    /// What specs and messages call this kind of component.
    const NAME: &'static str;
}

macro_rules! kinds {
    ($($kind:ident: $name:literal),*) => {
        $(impl Kind for dyn $kind { const NAME: &'static str = $name; })*
    };
}
kinds!(Source: "source", Augmenter: "augmenter", Layout: "layout", Encoder: "encoder", AnyHead: "head",
    AnyCurriculum: "curriculum", Difficulty: "difficulty", Search: "sweep", Ensembler: "ensemble");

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
    /// The components that come with Tripos.
    pub fn builtin() -> Self {
        let mut registry = Self { kinds: BTreeMap::new() };
        crate::data::register(&mut registry);
        crate::augment::register(&mut registry);
        crate::encode::register(&mut registry);
        crate::curriculum::register(&mut registry);
        crate::nn::register(&mut registry);
        crate::search::register(&mut registry);
        crate::analysis::register(&mut registry);
        crate::command::register(&mut registry);
        registry
    }

    /// Adds a `type` for `[data.NAME]`.
    pub fn add_source<C: Component + Source>(&mut self, name: &'static str) -> &mut Self {
        self.add::<dyn Source, C>(name, |component| Box::new(component))
    }

    /// Adds a `type` for `[[augment]]`.
    pub fn add_augmenter<C: Component + Augmenter>(&mut self, name: &'static str) -> &mut Self {
        self.add::<dyn Augmenter, C>(name, |component| Box::new(component))
    }

    /// Adds a `type` for `input.layout`.
    pub fn add_layout<C: Component + Layout>(&mut self, name: &'static str) -> &mut Self {
        self.add::<dyn Layout, C>(name, |component| Box::new(component))
    }

    /// Adds a reader for checkpoints whose `config.json` has this `model_type`.
    pub fn add_encoder<C: Component + Encoder>(&mut self, model_type: &'static str) -> &mut Self {
        self.add::<dyn Encoder, C>(model_type, |component| Box::new(component))
    }

    /// Adds a `type` for `model.head`.
    pub fn add_head<C: Component + Head>(&mut self, name: &'static str) -> &mut Self {
        self.add::<dyn AnyHead, C>(name, |component| Box::new(component))
    }

    /// Adds a `type` for `[curriculum]`.
    pub fn add_curriculum<C: Component + Curriculum>(&mut self, name: &'static str) -> &mut Self {
        self.add::<dyn AnyCurriculum, C>(name, |component| Box::new(component))
    }

    /// Adds a `type` for a curriculum's `difficulty`.
    pub fn add_difficulty<C: Component + Difficulty>(&mut self, name: &'static str) -> &mut Self {
        self.add::<dyn Difficulty, C>(name, |component| Box::new(component))
    }

    /// Adds a `type` for `[sweep]`.
    pub fn add_search<C: Component + Search>(&mut self, name: &'static str) -> &mut Self {
        self.add::<dyn Search, C>(name, |component| Box::new(component))
    }

    /// Adds a `type` for `[ensemble]`.
    pub fn add_ensembler<C: Component + Ensembler>(&mut self, name: &'static str) -> &mut Self {
        self.add::<dyn Ensembler, C>(name, |component| Box::new(component))
    }

    fn add<K: Kind + ?Sized, C: Component>(&mut self, name: &'static str, erase: fn(C) -> Box<K>) -> &mut Self {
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
