//! `<name>/v0001/`.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use super::{Log, RunRecord, Store, SummaryRow, write_versioned};
use crate::{Error, Result, files};

pub(crate) struct RunFolder {
    pub path: PathBuf,
}

impl Store {
    /// Claims the next version. Only one of two runs can create a folder, so they never share one.
    pub fn new_run(&self, name: &str) -> Result<RunFolder> {
        let parent = self.root.join(name);
        let entries =
            fs::create_dir_all(&parent).and_then(|()| fs::read_dir(&parent)).map_err(Error::writing(&parent))?;
        let version_of = |entry: fs::DirEntry| entry.file_name().to_str()?.strip_prefix('v')?.parse::<u32>().ok();
        let mut version = u64::from(entries.flatten().filter_map(version_of).max().unwrap_or(0));
        loop {
            version += 1;
            let path = parent.join(format!("v{version:04}"));
            match fs::create_dir(&path) {
                Ok(()) => return Ok(RunFolder { path }),
                Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {}
                Err(cause) => return Err(Error::writing(&path)(cause)),
            }
        }
    }
}

impl RunFolder {
    pub fn write_record(&self, record: &RunRecord) -> Result<()> {
        write_versioned(&self.path.join("run.json"), record)
    }

    pub fn write_spec(&self, text: &str) -> Result<()> {
        files::write_whole(&self.path.join("spec.toml"), |writer| writer.write_all(text.as_bytes()))
    }

    pub fn write_summary(&self, trials: &[SummaryRow]) -> Result<()> {
        write_versioned(&self.path.join("summary.json"), &serde_json::json!({ "trials": trials }))
    }

    pub fn log(&self) -> Result<Log> {
        Log::in_folder(&self.path)
    }
}
