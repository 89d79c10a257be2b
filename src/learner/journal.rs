//! A file that grows by one value at a time, and may be cut off anywhere. Each line is a checksum, and then JSON.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::files;
use crate::{Error, Result};

pub(super) struct Journal(pub PathBuf);

impl Journal {
    /// Those that are whole.
    pub fn read<T: DeserializeOwned>(&self) -> Vec<T> {
        let whole = |line: &str| {
            let (checksum, json) = line.split_once(' ')?;
            serde_json::from_str(json)
                .ok()
                .filter(|_| checksum.parse() == Ok(crc32c::crc32c(json.as_bytes())))
        };
        let bytes = fs::read(&self.0).unwrap_or_default();
        String::from_utf8_lossy(&bytes)
            .lines()
            .filter_map(whole)
            .collect()
    }

    /// Fails now where appending would.
    pub fn create(&self) -> Result<()> {
        self.open().map(drop).map_err(Error::writing(&self.0))
    }

    pub fn append(&self, value: &impl Serialize) -> Result<()> {
        let json = serde_json::to_string(value).expect("it is plain data");
        // The line before may have been cut short.
        let line = format!("\n{} {json}", crc32c::crc32c(json.as_bytes()));
        self.open()
            .and_then(|mut file| file.write_all(line.as_bytes()))
            .map_err(Error::writing(&self.0))
    }

    fn open(&self) -> io::Result<File> {
        fs::create_dir_all(files::parent(&self.0))?;
        File::options().create(true).append(true).open(&self.0)
    }
}
