//! JSON files that say which version of the format they are in.

use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::files::{self, MIB};
use crate::{Problem, Result};

/// Raising this needs a migration in `read_versioned`, and a stored run of the old version in the tests.
const FORMAT: u64 = 1;

const MAX_RECORD_BYTES: u64 = 256 * MIB;

pub(crate) fn write_versioned(path: &Path, content: &impl Serialize) -> Result<()> {
    #[derive(Serialize)]
    struct Versioned<T> {
        format: u64,
        #[serde(flatten)]
        content: T,
    }
    files::write_json(
        path,
        &Versioned {
            format: FORMAT,
            content,
        },
    )
}

pub(crate) fn read_versioned<T: DeserializeOwned>(path: &Path) -> Result<T> {
    read(path)?.map_err(|cause| {
        let problem =
            Problem::in_file(path, format!("the file is not as Tripos wrote it: {cause}"));
        problem.hint("restore it, or remove its folder").into()
    })
}

/// None if the file is missing or damaged. One of a later format is an error, so that nothing writes over it.
pub(crate) fn read_if_whole<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    if path.exists() {
        read(path).map(Result::ok)
    } else {
        Ok(None)
    }
}

/// The inner error says how the file is damaged.
fn read<T: DeserializeOwned>(path: &Path) -> Result<Result<T, String>> {
    let bytes = files::read_bytes(path, MAX_RECORD_BYTES)?;
    let json: Value = match serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0) {
        Ok(json) => json,
        Err(cause) if cause.is_eof() => return Ok(Err("it is cut off".to_owned())),
        Err(cause) => return Ok(Err(cause.to_string())),
    };
    match json["format"].as_u64() {
        Some(FORMAT) => Ok(serde_json::from_value(json).map_err(|cause| cause.to_string())),
        Some(newer) if newer > FORMAT => {
            let message = format!(
                "the file has format version {newer}, and this Tripos reads up to {FORMAT}"
            );
            Err(Problem::in_file(path, message)
                .hint("upgrade Tripos")
                .into())
        }
        _ => Ok(Err("it has no `format` version".to_owned())),
    }
}
