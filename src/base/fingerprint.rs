//! Names for content.

use std::fs::File;
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::{Problem, Result};

/// 80 bits: short enough to read, and a million trials collide once in 10¹² folders.
const HEX_DIGITS: usize = 20;

/// The hash of a value's JSON form.
pub(crate) fn hash(value: &impl Serialize) -> String {
    let mut hasher = blake3::Hasher::new();
    serde_json::to_writer(BufWriter::new(&mut hasher), value)
        .expect("hashed types have string keys");
    finish(&hasher)
}

pub(crate) fn hash_bytes(bytes: &[u8]) -> String {
    finish(blake3::Hasher::new().update(bytes))
}

pub(crate) fn hash_file(path: &Path) -> Result<String> {
    let mut hasher = blake3::Hasher::new();
    File::open(path)
        .and_then(|file| hasher.update_reader(file).map(drop))
        .map_err(|cause| Problem::unreadable(path, cause))?;
    Ok(finish(&hasher))
}

pub(crate) fn hash_files(paths: &[PathBuf]) -> Result<Vec<String>> {
    paths.iter().map(|path| hash_file(path)).collect()
}

pub(crate) fn is_hash(text: &str) -> bool {
    is_hex(text, HEX_DIGITS)
}

pub(super) fn is_hex(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn finish(hasher: &blake3::Hasher) -> String {
    hasher.finalize().to_hex()[..HEX_DIGITS].to_owned()
}
