//! What sets an export apart from other checkpoints.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::base::ADAPTER_CONFIG;
use super::{CONFIG, READER, Reader};
use crate::base::files::{self, MIB};
use crate::base::versioned::{read_versioned, write_versioned};
use crate::nn::Lora;
use crate::{Choice, Result};

/// Transformers would load any checkpoint as a multiple-choice model, with a head at random if need be. So a model that it
/// cannot run lies one folder down, and loading the export fails.
const APART: &str = "model";

/// The keys that an export adds to the [`Reader`]'s file.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ExportNotes {
    /// The learner that wrote the weights.
    pub learner: String,
    pub adapter: Option<Choice<Lora>>,
    /// What stands for an empty context in a prompt.
    pub first_token: Option<u32>,
}

impl ExportNotes {
    pub fn saved_in(folder: &Path) -> Result<Option<Self>> {
        folder
            .join(READER)
            .exists()
            .then(|| read_versioned(&folder.join(READER)))
            .transpose()
    }

    pub fn save(&self, folder: &Path, reader: &Reader) -> Result<()> {
        #[derive(Serialize)]
        struct Both<'a> {
            #[serde(flatten)]
            reader: &'a Reader,
            #[serde(flatten)]
            notes: &'a ExportNotes,
        }
        write_versioned(
            &folder.join(READER),
            &Both {
                reader,
                notes: self,
            },
        )
    }

    /// Whether the folder is a checkpoint, an adapter, or an export of one.
    pub fn holds_model(folder: &Path) -> bool {
        is_checkpoint(&model_in(folder))
    }

    /// Has `save` write a model that Transformers cannot run into an export.
    pub fn set_apart(export: &Path, save: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let folder = export.join(APART);
        save(&folder)?;
        if folder.join(CONFIG).exists() {
            // It names the class of the model that training started from.
            let mut config: Map<String, Value> = files::read_json(&folder.join(CONFIG), 16 * MIB)?;
            config.shift_remove("architectures");
            files::write_json(&folder.join(CONFIG), &config)?;
        }
        Ok(folder)
    }
}

fn is_checkpoint(folder: &Path) -> bool {
    [CONFIG, ADAPTER_CONFIG]
        .iter()
        .any(|name| folder.join(name).exists())
}

pub(super) fn model_in(location: &Path) -> PathBuf {
    let is_apart = !is_checkpoint(location) && location.join(APART).join(READER).exists();
    if is_apart {
        location.join(APART)
    } else {
        location.to_owned()
    }
}
