//! Finishing a trial that several processes may be training at once, with no lock between them.
//!
//! Each writes its results to a draft of its own. Renaming a draft to `.result` can succeed only once, on any file
//! system, and that decides whose results count. Whoever then finds `.result` puts its files in their places.

use std::fs;
use std::io::ErrorKind;

use super::trial::{METRICS, MODEL, PREDICTIONS, RECORD};
use super::{TrialFolder, TrialRecord, entries, name_of};
use crate::base::files;
use crate::{Error, Problem, Result};

pub(super) const RESULT: &str = ".result";
const DRAFT: &str = ".draft-";

impl TrialFolder {
    pub fn draft(&self) -> Self {
        Self {
            path: self.path.join(format!("{DRAFT}{}", uuid::Uuid::now_v7())),
        }
    }

    pub fn is_decided(&self) -> bool {
        self.path.join(RESULT).exists()
    }

    /// Makes the draft the trial's result, unless it has one.
    pub fn publish(&self, draft: &Self, record: &TrialRecord) -> Result<()> {
        if self.finished()?.is_none() {
            let result = self.path.join(RESULT);
            let renamed = draft
                .write_record(record)
                .and_then(|()| fs::rename(&draft.path, &result).map_err(Error::writing(&result)));
            if !self.is_decided() {
                return renamed;
            }
            self.settle()?;
        }
        files::remove(&draft.path)
    }

    /// As [`finished`](Self::finished), after completing what a process that died while publishing has left.
    pub fn settled(&self) -> Result<Option<TrialRecord>> {
        // Listing a folder also makes a network file system look at it afresh.
        let result = entries(&self.path)?
            .into_iter()
            .find(|path| path.ends_with(RESULT))
            .map(|path| Self { path });
        if result
            .map(|result| result.record())
            .transpose()?
            .flatten()
            .is_some()
            && self.finished()?.is_none()
        {
            self.settle()?;
        }
        self.finished()
    }

    /// For the files that a trial writes on its way. If it is decided meanwhile, the result's own are put back.
    pub(super) fn unless_decided(&self, write: impl FnOnce() -> Result<()>) -> Result<()> {
        if self.is_decided() {
            return self.remove_progress();
        }
        write()?;
        if self.is_decided() {
            self.settle()
        } else {
            Ok(())
        }
    }

    /// Any number of processes may do this, in any order and any number of times.
    fn settle(&self) -> Result<()> {
        let result = self.path.join(RESULT);
        for name in [PREDICTIONS, MODEL] {
            match fs::rename(result.join(name), self.path.join(name)) {
                Err(cause) if cause.kind() != ErrorKind::NotFound => {
                    return Err(Error::writing(&self.path)(cause));
                }
                _ => {}
            }
        }
        for name in [METRICS, RECORD] {
            let bytes = match fs::read(result.join(name)) {
                Err(cause) if name == METRICS && cause.kind() == ErrorKind::NotFound => continue,
                read => read.map_err(|cause| Problem::unreadable(&result, cause))?,
            };
            files::write_whole(&self.path.join(name), |writer| writer.write_all(&bytes))?;
        }
        // A draft that its writer is still filling may resist, and can do no harm.
        let drafts = entries(&self.path)?
            .into_iter()
            .filter(|path| name_of(path).starts_with(DRAFT));
        drafts.for_each(|draft| drop(files::remove(&draft)));
        self.remove_progress()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Status;
    use crate::store::Store;

    const FILES: [&str; 3] = ["predictions/dev.jsonl", "model/config.json", METRICS];

    /// A pending trial, and a way to make finished drafts that differ in every file.
    fn trial(
        root: &std::path::Path,
    ) -> (
        TrialFolder,
        impl Fn(&TrialFolder, u64) -> (TrialFolder, TrialRecord),
    ) {
        let stored = Store::new(
            concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1/runs").as_ref(),
        );
        let finished = TrialFolder {
            path: entries(&stored.root.join("trials")).unwrap().remove(0),
        };
        let record = finished.finished().unwrap().unwrap();
        let folder = TrialFolder {
            path: root.join("trial"),
        };
        folder
            .write_record(&TrialRecord {
                outcome: Default::default(),
                ..record.clone()
            })
            .unwrap();
        let draft = move |folder: &TrialFolder, seed: u64| {
            let draft = folder.draft();
            for file in FILES {
                files::write_json(&draft.path.join(file), &seed).unwrap();
            }
            (
                draft,
                TrialRecord {
                    seed,
                    ..record.clone()
                },
            )
        };
        (folder, draft)
    }

    fn authors(folder: &TrialFolder) -> Vec<u64> {
        let authors = FILES.map(|file| files::read_json(&folder.path.join(file), 99).unwrap());
        authors
            .into_iter()
            .chain([folder.finished().unwrap().unwrap().seed])
            .collect()
    }

    #[test]
    fn of_many_that_finish_at_once_one_gives_every_file() {
        let root = tempfile::tempdir().unwrap();
        let (folder, draft) = trial(root.path());
        let drafts: Vec<_> = (0..8).map(|seed| draft(&folder, seed)).collect();
        std::thread::scope(|scope| {
            for (draft, record) in &drafts {
                scope.spawn(|| {
                    folder
                        .write_metrics(&[])
                        .and_then(|()| folder.publish(draft, record))
                        .unwrap()
                });
            }
        });
        assert_eq!(authors(&folder), [authors(&folder)[0]; 4]);
        assert!(drafts.iter().all(|(draft, _)| !draft.path.exists()));
    }

    #[test]
    fn a_write_that_was_under_way_and_a_publisher_that_died_change_nothing() {
        let root = tempfile::tempdir().unwrap();
        let (folder, draft) = trial(root.path());
        let pending = folder.record().unwrap().unwrap();
        let (draft, record) = draft(&folder, 7);
        draft.write_record(&record).unwrap();
        fs::rename(&draft.path, folder.path.join(RESULT)).unwrap();
        assert!(folder.finished().unwrap().is_none() && folder.settled().unwrap().is_some());
        folder.write_record(&pending).unwrap();
        assert_eq!(authors(&folder), [7; 4]);

        fs::rename(folder.path.join(RESULT), &draft.path).unwrap();
        let overtaken = || {
            fs::rename(&draft.path, folder.path.join(RESULT)).unwrap();
            crate::base::versioned::write_versioned(&folder.path.join(RECORD), &pending)
        };
        folder.unless_decided(overtaken).unwrap();
        assert_ne!(
            folder.record().unwrap().unwrap().outcome.status,
            Status::Pending
        );
    }
}
