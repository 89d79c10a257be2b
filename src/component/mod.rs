//! What every component shares: its settings, read strictly and with their places, and the registry that names it.

mod canonical;
mod error;
pub(crate) mod node;
mod places;
mod registry;
mod shape;
mod uses;
pub(crate) mod values;

use std::path::PathBuf;

use error::ReadError;
pub(crate) use places::{Folder, PathFinder, Place, Places};
pub use registry::Registry;
use registry::reader::NodeDeserializer;
pub(crate) use registry::reader::SettingsReader;
pub(crate) use registry::{REPLACED_BY, inline_generator};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
pub(crate) use shape::baselines;
pub(crate) use uses::Uses;
pub(crate) use values::PATH_KEY;
pub use values::{Choice, Fraction, NonNegative, Positive, SpecPath};

use crate::{Problem, Result};

/// The settings of something that a spec can choose by `type`.
///
/// The struct's doc comments become its entry in `tripos components`. Every setting is part of a trial's name, unless
/// it is at the value that `#[schemars(extend("baseline" = VALUE))]` gives. A default may change, and a baseline never.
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

/// Declares a kind of component: its name, and the registry's method that adds one.
macro_rules! kind {
    ($(#[$doc:meta])* $add:ident: $bound:ident as $erased:ident, $name:literal) => {
        impl $crate::component::Kind for dyn $erased {
            const NAME: &'static str = $name;
        }

        impl $crate::Registry {
            $(#[$doc])*
            pub fn $add<C: $crate::Component + $bound>(&mut self, name: &'static str) -> &mut Self {
                self.add::<dyn $erased, C>(name, |component| Box::new(component))
            }
        }
    };
}
pub(crate) use kind;
