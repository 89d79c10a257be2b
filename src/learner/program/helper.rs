//! The Python package that ships inside the binary.

use std::{fs, io};

use tempfile::TempDir;

use crate::base::files;

macro_rules! embedded {
    ($($path:literal),* $(,)?) => {
        &[$((concat!("tripos_learner/", $path), include_str!(concat!("../../../python/tripos_learner/", $path)))),*]
    };
}

const FILES: &[(&str, &str)] = embedded![
    "__init__.py",
    "protocol.py",
    "pytorch.py",
    "huggingface/__init__.py",
    "huggingface/__main__.py",
    "huggingface/checkpoint.py",
    "huggingface/learner.py",
    "huggingface/packages.py",
    "huggingface/paired.py",
    "huggingface/parts.py",
];

/// A folder to put on Python's path.
pub(super) fn unpack() -> io::Result<TempDir> {
    let folder = TempDir::with_prefix("tripos-learner-")?;
    for (name, text) in FILES {
        let path = folder.path().join(name);
        fs::create_dir_all(files::parent(&path))?;
        fs::write(path, text)?;
    }
    Ok(folder)
}
