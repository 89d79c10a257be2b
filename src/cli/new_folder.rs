//! A command's output folder, which is whole or as it was.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::base::files::{self, UNFINISHED};
use crate::base::fingerprint;
use crate::base::subprocess::Watchdog;
use crate::{Error, Problem, Result};

/// What an interrupted command has left in the folder does not count.
pub(super) fn refuse_to_overwrite(folder: &Path) -> Result<(), Problem> {
    if entries(folder).map_or(folder.exists(), |entries| {
        !entries.iter().all(|path| is_leftover(path))
    }) {
        return Err(Problem::in_file(
            folder,
            "this exists already, and Tripos never overwrites it",
        )
        .hint("name a new or empty folder"));
    }
    Ok(())
}

/// `fill` is given another folder, so nothing that it writes may name that one's path.
pub(super) fn fill_new<T>(out: &Path, fill: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
    refuse_to_overwrite(out)?;
    // An empty folder may be the working directory, a link or a mount, so it is filled and not replaced.
    let exists = out.exists();
    let place = match exists {
        true => out.join(format!("{UNFINISHED}output")),
        false => {
            let name =
                fingerprint::hash_bytes(out.file_name().unwrap_or_default().as_encoded_bytes());
            out.with_file_name(format!("{UNFINISHED}{name}"))
        }
    };
    let scratch = Scratch::take(place).map_err(Error::writing(out))?;
    // Another command may have filled it while this one waited.
    refuse_to_overwrite(out)?;
    let leftovers = entries(out)
        .unwrap_or_default()
        .into_iter()
        .filter(|path| is_leftover(path));
    leftovers
        .filter(|path| *path != scratch.lock)
        .try_for_each(|path| files::remove(&path))?;
    files::remove(&scratch.folder)?;
    fs::create_dir(&scratch.folder).map_err(Error::writing(out))?;

    let filled = fill(&scratch.folder)?;
    let move_up = |path: &PathBuf| fs::rename(path, out.join(path.file_name().unwrap_or_default()));
    let moved = match exists {
        true => entries(&scratch.folder).and_then(|entries| entries.iter().try_for_each(move_up)),
        false => fs::rename(&scratch.folder, out),
    };
    moved.map(|()| filled).map_err(Error::writing(out))
}

/// A place to write that is this process's alone, and is removed however the process ends. Its name is always the
/// same, so that the next try clears it after a power cut.
struct Scratch {
    folder: PathBuf,
    lock: PathBuf,
    _watchdog: Watchdog,
}

impl Scratch {
    fn take(folder: PathBuf) -> io::Result<Self> {
        let lock = folder.with_extension("lock");
        fs::create_dir_all(files::parent(&folder))?;
        loop {
            let file = File::options().create(true).append(true).open(&lock)?;
            // Not every file system has locks, and the holder before removes the file.
            if file.lock().is_err()
                || lock.metadata().ok().map(|found| found.ino()) == Some(file.metadata()?.ino())
            {
                return Ok(Self {
                    _watchdog: Watchdog::spawn(&[&folder, &lock], file.into())?,
                    folder,
                    lock,
                });
            }
        }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = files::remove(&self.folder).and_then(|()| files::remove(&self.lock));
    }
}

fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    fs::read_dir(folder)?
        .map(|entry| Ok(entry?.path()))
        .collect()
}

fn is_leftover(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.to_string_lossy().starts_with(UNFINISHED))
}
