//! RACE and RACE-C from the Hugging Face hub.

use std::path::Path;

use super::data_file::DataFile;
use super::table::{self, Shape};
use super::{Passage, Remarks, Split};
use crate::base::files;
use crate::base::hub::{Failure, Repository};
use crate::{Problem, Result};

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum DataSet {
    Race,
    RaceC,
}

pub(crate) struct Entry {
    /// The name of its folder.
    pub title: &'static str,
    pub repository: &'static str,
    pub terms: &'static str,
    /// The repository's folders to take. With none, it has no levels.
    pub levels: &'static [&'static str],
}

impl DataSet {
    pub fn entry(self) -> Entry {
        match self {
            Self::Race => Entry {
                title: "RACE",
                repository: "ehovy/race",
                terms: "RACE (Lai, Xie, Liu, Yang and Hovy, 2017) is for non-commercial research only. Its passages \
                    belong to their authors.",
                levels: &["middle", "high"],
            },
            Self::RaceC => Entry {
                title: "RACE-C",
                repository: "tasksource/race-c",
                terms: "RACE-C (Liang, Li and Yin, 2019) is for non-commercial research only. Its passages belong to \
                    their authors.",
                levels: &[],
            },
        }
    }
}

fn is_table(path: &Path) -> bool {
    let extension = files::extension(path);
    extension != "txt" && table::EXTENSIONS.contains(&extension.as_str())
}

impl Entry {
    /// The files go through the hub's usual cache, so a second try downloads only what is missing.
    pub fn download(&self, remarks: &mut Remarks) -> Result<Vec<Passage>> {
        let by_hand = "copy the data set here by other means, and name its folder in the spec";
        let explain =
            |failure: Failure| failure.explain(&format!("`{}`", self.repository), by_hand);
        let repository = Repository::data_set(self.repository);
        let mut download = repository.download(None).map_err(explain)?;
        let mut files = self.wanted(download.list().map_err(explain)?);
        let levels = self
            .levels
            .iter()
            .map(|&level| Some(level))
            .chain(self.levels.is_empty().then_some(None));
        for (level, split) in levels.flat_map(|level| Split::ALL.map(|split| (level, split))) {
            if !files
                .iter()
                .any(|file| (file.level.as_deref(), file.split) == (level, Some(split)))
            {
                let lack = format!("it has no {split} file for {}", level.unwrap_or(self.title));
                return Err(
                    Problem::new(format!("cannot download `{}`: {lack}", self.repository))
                        .hint(by_hand)
                        .into(),
                );
            }
        }
        for file in &mut files {
            file.path = download
                .file(&file.path.to_string_lossy())
                .map_err(explain)?;
        }
        download.finish()?;
        table::read_files(&files, &Shape::default(), remarks)
    }

    fn wanted(&self, listed: Vec<String>) -> Vec<DataFile> {
        let mut files: Vec<_> = listed
            .into_iter()
            .map(|path| DataFile::new(Path::new(""), path.into(), true))
            .collect();
        files.retain(|file| file.split.is_some() && is_table(&file.path));
        files.retain(|file| {
            self.levels.is_empty()
                || file
                    .level
                    .as_deref()
                    .is_some_and(|level| self.levels.contains(&level))
        });
        // A repository may hold the same rows in two formats.
        if files
            .iter()
            .any(|file| files::extension(&file.path) == "parquet")
        {
            files.retain(|file| files::extension(&file.path) == "parquet");
        }
        files
            .iter_mut()
            .filter(|_| self.levels.is_empty())
            .for_each(|file| file.level = None);
        files.sort_by(|a, b| a.path.cmp(&b.path));
        files
    }
}
