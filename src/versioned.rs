//! JSON files that say which version of the format they are in.

use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::files::{self, MIB};
use crate::{Problem, Result};

/// Raising this needs a migration in `read_versioned`, and a stored run of the old version in the tests.
const FORMAT: u64 = 1;

const LARGEST_RECORD: u64 = 256 * MIB;

pub(crate) fn write_versioned(path: &Path, content: &impl Serialize) -> Result<()> {
    #[derive(Serialize)]
    struct Versioned<T> {
        format: u64,
        #[serde(flatten)]
        content: T,
    }
    files::write_json(path, &Versioned { format: FORMAT, content })
}

pub(crate) fn read_versioned<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let json: Value = files::read_json(path, LARGEST_RECORD)?;
    let damaged = |cause: &dyn std::fmt::Display| {
        Problem::in_file(path, format!("the file is not as Tripos wrote it: {cause}"))
            .hint("restore it, or remove its folder")
    };
    match json["format"].as_u64() {
        Some(FORMAT) => Ok(serde_json::from_value(json).map_err(|cause| damaged(&cause))?),
        Some(newer) if newer > FORMAT => {
            let message = format!("the file has format version {newer}, and this Tripos reads up to {FORMAT}");
            Err(Problem::in_file(path, message).hint("upgrade Tripos").into())
        }
        _ => Err(damaged(&"it has no `format` version").into()),
    }
}
