//! A file of a set, and what its path tells of its split and level.
use super::Split;
use crate::base::files;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug)]
pub(crate) struct DataFile {
    pub path: PathBuf,
    pub is_file: bool,
    pub split: Option<Split>,
    /// The nearest folder that names no split, such as `middle`.
    pub level: Option<String>,
    /// Its path within the folder that was named. It is empty for a file that was named itself.
    pub within: PathBuf,
    /// The folder in which a name tells the split.
    pub(super) home: Option<PathBuf>,
}

impl DataFile {
    pub fn new(root: &Path, path: PathBuf, is_file: bool) -> Self {
        let within = path.strip_prefix(root).unwrap_or(&path).to_owned();
        let mut names: Vec<_> = within.iter().map(|name| name.to_string_lossy()).collect();
        let file_name = names.pop_if(|_| is_file).unwrap_or_default();
        let by_folder = names
            .iter()
            .enumerate()
            .find_map(|(depth, name)| Some((depth, Split::named(name)?)));
        let by_file = file_name
            .rsplit(|c: char| !c.is_alphabetic())
            .find_map(Split::named);
        let told = by_folder.or(by_file.map(|split| (names.len(), split)));
        let home = told.map(|(depth, _)| {
            names[..depth]
                .iter()
                .fold(root.to_owned(), |home, name| home.join(&**name))
        });
        // The hub keeps a data set without levels in a folder named `data`.
        let level = names
            .iter()
            .rev()
            .find(|name| Split::named(name).is_none() && *name != "data")
            .map(ToString::to_string);
        Self {
            is_file,
            split: told.map(|(_, split)| split),
            level,
            within,
            home,
            path,
        }
    }

    pub fn was_named(&self) -> bool {
        self.within.as_os_str().is_empty()
    }

    /// What tells it from the other files of its folder, as `high/dev-2` does.
    pub fn title(&self) -> String {
        files::unpacked(&self.within)
            .with_extension("")
            .to_string_lossy()
            .into_owned()
    }
}
