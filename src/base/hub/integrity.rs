//! Tells a file from an error page or a damaged copy.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use ring::digest::{Algorithm, Context, SHA1_FOR_LEGACY_USE_ONLY, SHA256};
use serde::de::IgnoredAny;

use crate::base::files;
use crate::base::fingerprint::is_hex;

/// What servers put in an error that they send as JSON.
const ERROR_KEYS: [&str; 7] = [
    "error",
    "errors",
    "message",
    "detail",
    "code",
    "status",
    "statusCode",
];

/// In hexadecimal.
pub(super) enum Checksum {
    Sha1(String),
    Sha256(String),
}

impl Checksum {
    pub fn from_git_etag(etag: &str) -> Option<Self> {
        is_hex(etag, 40).then(|| Self::Sha1(etag.to_lowercase()))
    }

    pub fn from_lfs_etag(etag: &str) -> Option<Self> {
        is_hex(etag, 64).then(|| Self::Sha256(etag.to_lowercase()))
    }

    fn matches_file(&self, path: &Path) -> io::Result<bool> {
        match self {
            Self::Sha256(expected) => Ok(digest(&SHA256, "", path)? == *expected),
            // Git hashes a header with the content. Some mirrors hash the content alone.
            Self::Sha1(expected) => {
                let sha1 = |header: &str| digest(&SHA1_FOR_LEGACY_USE_ONLY, header, path);
                Ok(
                    sha1(&format!("blob {}\0", path.metadata()?.len()))? == *expected
                        || sha1("")? == *expected,
                )
            }
        }
    }
}

/// What is wrong with the bytes at `path`, which should be the hub's file `name`.
pub(super) fn fault(
    path: &Path,
    name: &str,
    checksum: Option<&Checksum>,
) -> io::Result<Option<&'static str>> {
    let mut start = Vec::new();
    File::open(path)?.take(64).read_to_end(&mut start)?;
    let text = start.trim_ascii_start().to_ascii_lowercase();
    if [&b"<!doctype"[..], b"<html", b"<?xml"]
        .iter()
        .any(|opening| text.starts_with(opening))
    {
        return Ok(Some("it is a web page"));
    }
    let misshapen = match files::extension(Path::new(name)).as_str() {
        "json" => json_fault(&fs::read(path)?),
        "safetensors" => safetensors_fault(path)?,
        "parquet" => (!start.starts_with(b"PAR1")).then_some("it is not Parquet"),
        _ => None,
    };
    match checksum {
        Some(checksum) if misshapen.is_none() && !checksum.matches_file(path)? => {
            Ok(Some("its checksum is wrong"))
        }
        _ => Ok(misshapen),
    }
}

fn json_fault(bytes: &[u8]) -> Option<&'static str> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    match serde_json::from_slice::<indexmap::IndexMap<String, IgnoredAny>>(bytes) {
        Ok(keys)
            if !keys.is_empty() && keys.keys().all(|key| ERROR_KEYS.contains(&key.as_str())) =>
        {
            Some("it is a server's error message")
        }
        // Data sets keep lists, and JSON Lines, under this extension.
        _ if bytes.trim_ascii_start().starts_with(b"{")
            || bytes.trim_ascii_start().starts_with(b"[") =>
        {
            None
        }
        _ => Some("it is not JSON"),
    }
}

fn safetensors_fault(path: &Path) -> io::Result<Option<&'static str>> {
    // SAFETY: a file in the cache is replaced by renaming, and an unfinished one is ours alone, or under our lock.
    let bytes = unsafe { memmap2::Mmap::map(&File::open(path)?) }?;
    Ok(safetensors::SafeTensors::read_metadata(&bytes)
        .is_err()
        .then_some("it is no whole safetensors file"))
}

fn digest(algorithm: &'static Algorithm, header: &str, path: &Path) -> io::Result<String> {
    let mut context = Context::new(algorithm);
    context.update(header.as_bytes());
    let mut file = File::open(path)?;
    let mut buffer = vec![0; 1 << 20];
    loop {
        match file.read(&mut buffer)? {
            0 => {
                return Ok(context
                    .finish()
                    .as_ref()
                    .iter()
                    .map(|byte| format!("{byte:02x}"))
                    .collect());
            }
            count => context.update(&buffer[..count]),
        }
    }
}
