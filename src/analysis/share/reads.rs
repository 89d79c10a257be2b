//! The files that a spec's components read.

use std::path::{Component, PathBuf};

use indexmap::IndexSet;

use crate::base::files;
use crate::data::Remarks;
use crate::{Registry, Result, Spec};

/// Those of its sets if `for_data`, and else all the others. Each lies under the real path of the folder that the spec
/// names, also if a link leads to it from there.
pub(super) fn files_read(registry: &Registry, spec: &Spec, for_data: bool) -> Result<Vec<PathBuf>> {
    let places = spec
        .sources
        .iter()
        .flat_map(|sources| sources.paths.0.values());
    let folders = places.filter_map(|place| {
        place
            .at
            .first()
            .zip(place.found().filter(|path| path.is_dir()))
    });
    let folders: Vec<_> = folders.collect();
    let in_folder = |file: &PathBuf| {
        let is_below = |rest: &&std::path::Path| {
            rest.components()
                .all(|part| matches!(part, Component::Normal(_)))
        };
        folders.iter().find_map(|(named, real)| {
            Some(real.join(file.strip_prefix(named).ok().filter(is_below)?))
        })
    };

    let mut sources = Vec::new();
    let mut read = IndexSet::new();
    for arm in spec
        .arms
        .iter()
        .chain(spec.probes.iter().flat_map(|probe| &probe.arms))
    {
        let declared = arm
            .uses
            .within(|key| !key.contains('.') && (key == "data") == for_data)
            .files();
        // Only a script's imports are found again beside it. A dictionary in the home folder, say, would not be.
        read.extend(
            declared
                .into_iter()
                .filter(|file| files::extension(file) == "py" || in_folder(file).is_some()),
        );
        // A program has declared its files, and is not run for this.
        for set in arm
            .settings
            .data
            .values()
            .filter(|set| for_data && set.source.name() != "command")
        {
            if !sources.contains(&&set.source) {
                sources.push(&set.source);
                let mut remarks = Remarks::default();
                registry.build(&set.source)?.read(&mut remarks)?;
                read.extend(remarks.files);
            }
        }
    }
    Ok(read
        .iter()
        .filter_map(|file| in_folder(file).or_else(|| files::real_path(file).ok()))
        .collect())
}
