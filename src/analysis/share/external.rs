//! The files from outside a runs folder that a pack takes along.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use crate::base::files;
use crate::component::{Place, Places};
use crate::nn::{BaseModel, CheckpointFiles};
use crate::store::{model_of_trial, verify_model};
use crate::{Error, Problem, Result};

/// Every path in it is real, or lies below a folder that is.
#[derive(Default)]
pub(super) struct ExternalFiles {
    /// Where each thing lies in the pack.
    packed: HashMap<PathBuf, PathBuf>,
    /// The files and folders that something names.
    named: IndexSet<PathBuf>,
    /// What is copied.
    pub files: BTreeSet<PathBuf>,
    /// Each folder that rests on a local model, and that model's folder.
    base_models: Vec<(PathBuf, PathBuf)>,
    /// Those that were not followed.
    pub links: Vec<PathBuf>,
}

fn real(path: &Path) -> Result<PathBuf, Problem> {
    files::real_path(path).map_err(|cause| Problem::unreadable(path, cause))
}

/// A trial stands for its model.
fn resolve(place: &Place) -> Option<PathBuf> {
    let path = place.found()?;
    model_of_trial(&path)
        .ok()?
        .map_or(Some(path), |model| files::real_path(&model).ok())
}

impl ExternalFiles {
    /// Notes a folder that is in the pack already.
    pub fn mark_packed(&mut self, folder: &Path, copy: PathBuf) -> Result<()> {
        self.packed.insert(real(folder)?, copy);
        Ok(())
    }

    /// Returns whether it was found. The files that are known to be read must be in `files` already.
    pub fn add(&mut self, place: &Place) -> Result<bool> {
        resolve(place).map_or(Ok(false), |path| self.add_path(path).map(|()| true))
    }

    /// For what a program is given. It may read any file of a folder, and so all are in its trial's hash.
    pub fn add_whole(&mut self, place: &Place) -> Result<()> {
        let Some(path) = resolve(place).filter(|path| !self.packed.contains_key(path)) else {
            return Ok(());
        };
        if path.is_dir() {
            self.add_all_in(&path)?;
        }
        self.add_path(path)
    }

    /// Adds the local model that a folder rests on, if it does.
    pub fn add_base_of(&mut self, folder: &Path) -> Result<()> {
        let Some(base) = BaseModel::named_in(folder)? else {
            return Ok(());
        };
        let Some(local) = base.local()? else {
            return Ok(());
        };
        let local = real(&local)?;
        self.base_models.push((real(folder)?, local.clone()));
        self.add_path(local)
    }

    fn add_path(&mut self, path: PathBuf) -> Result<()> {
        if self.packed.contains_key(&path) || !self.named.insert(path.clone()) {
            return Ok(());
        } else if !path.is_dir() {
            self.files.insert(path);
            return Ok(());
        }
        verify_model(&path)?;
        if let Some(CheckpointFiles { folder, names }) = CheckpointFiles::find(&path)? {
            self.files
                .extend(names.iter().map(|name| folder.join(name)));
            self.named.insert(folder.clone());
            self.add_base_of(&folder)
        } else if self.files.iter().any(|file| file.starts_with(&path)) {
            Ok(())
        } else {
            // A plugin that declares none of its files may read any.
            self.add_all_in(&path)
        }
    }

    fn add_all_in(&mut self, folder: &Path) -> Result<()> {
        self.files.extend(
            files::own_within(folder, &mut self.links)?
                .iter()
                .map(|name| folder.join(name)),
        );
        Ok(())
    }

    /// Things keep their places relative to each other, since a script may import what lies beside it. Returns the copies.
    pub fn copy_to(&mut self, inputs: &Path) -> Result<Vec<PathBuf>> {
        let all = || self.named.iter().chain(&self.files);
        let holds_all =
            |folder: &&Path| all().all(|path| path.starts_with(folder) && path != folder);
        let root = all()
            .next()
            .and_then(|first| first.ancestors().find(holds_all))
            .unwrap_or(Path::new("/"));
        let copy_of = |path: &PathBuf| inputs.join(path.strip_prefix(root).unwrap_or(path));
        self.files
            .iter()
            .try_for_each(|file| files::copy_file(file, &copy_of(file)))?;
        for path in &self.named {
            if path.is_dir() {
                fs::create_dir_all(copy_of(path)).map_err(Error::writing(inputs))?;
            }
            self.packed.insert(path.clone(), copy_of(path));
        }
        for (folder, local) in &self.base_models {
            BaseModel::point_to(&self.packed[folder], &self.packed[local])?;
        }
        self.links.retain(|link| !self.files.contains(link));
        Ok(self.files.iter().map(copy_of).collect())
    }

    /// To be stored in a folder of the pack. What was not taken along is still looked for where it is now.
    pub fn places_from(&self, folder: &Path, places: &Places) -> Result<Places> {
        let mut moved = places.clone();
        for place in moved.0.values_mut() {
            let at = match resolve(place).and_then(|path| self.packed.get(&path)) {
                Some(copy) => Some(files::relative_path(folder, copy)?),
                None => place.found(),
            };
            place.at = at
                .iter()
                .map(|path| path.to_string_lossy().into_owned())
                .collect();
        }
        Ok(moved)
    }
}
