//! What of a checkpoint's folder is handed over.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::base::{ADAPTER_CONFIG, BASE, TOKENIZER_FILES};
use super::exported::model_in;
use super::published::{form_in, shards_of};
use super::saved_adapter::ADAPTER_WEIGHTS;
use super::{BaseModel, CONFIG, READER};
use crate::Result;
use crate::base::files::{self, MIB};
use crate::encode::Tokenizer;

/// The files that a model is loaded from, without whatever else lies there.
pub(crate) struct CheckpointFiles {
    /// In an export, this may lie one folder down.
    pub folder: PathBuf,
    pub names: Vec<String>,
}

impl CheckpointFiles {
    /// None if the folder holds no checkpoint, adapter or export.
    pub fn find(location: &Path) -> Result<Option<Self>> {
        let folder = model_in(location);
        let has = |name: &str| folder.join(name).is_file();
        let form = form_in(&folder);
        let mut names: Vec<_> = if has(CONFIG) && has(form) {
            shards_of(&folder, form)?
                .into_iter()
                .chain([CONFIG, form].map(String::from))
                .collect()
        } else if has(ADAPTER_CONFIG) || has(BASE) {
            [ADAPTER_CONFIG, ADAPTER_WEIGHTS, BASE]
                .map(String::from)
                .into()
        } else {
            return Ok(None);
        };
        names.extend(
            TOKENIZER_FILES
                .into_iter()
                .chain([READER])
                .map(String::from),
        );
        names.retain(|name| has(name));
        names.sort();
        names.dedup();
        Ok(Some(Self { folder, names }))
    }
}

/// Takes out of an exported model, and of the base that it carries, where their files lay on this machine.
pub(crate) fn strip_local_paths(model: &Path) -> Result<()> {
    let names = [CONFIG, Tokenizer::CONFIG_FILE, ADAPTER_CONFIG, BASE];
    let folders = [model.to_owned(), model.join(BaseModel::CARRIED)];
    for path in folders
        .iter()
        .flat_map(|folder| names.map(|name| folder.join(name)))
        .filter(|path| path.exists())
    {
        let written: Map<String, Value> = files::read_json(&path, 64 * MIB)?;
        let mut config = written.clone();
        let is_local = |value: &Value| {
            value
                .as_str()
                .is_some_and(|text| Path::new(text).is_absolute())
        };
        if let Some(name) = config
            .get_mut("base_model_name_or_path")
            .filter(|name| is_local(name))
        {
            // Without the dot, it would pass for a model on the hub.
            *name = format!("./{}", BaseModel::CARRIED).into();
        }
        config.retain(|key, value| {
            !(is_local(value) && (key.ends_with("_path") || key.ends_with("_file")))
        });
        if config != written {
            files::write_json(&path, &config)?;
        }
    }
    Ok(())
}
