//! Runs as a runs folder of their own.

use std::path::Path;

use indexmap::IndexSet;
use serde::Serialize;

use super::external::ExternalFiles;
use super::reads::files_read;
use crate::analysis::Run;
use crate::base::files;
use crate::base::names::STORED_SPEC;
use crate::nn::is_hub_name;
use crate::spec::{Sources, recorded_secret};
use crate::store::{RunContents, RunFolder, Store, StoredModel};
use crate::{Error, Problem, Registry, Result, Spec};

/// What goes along besides the results.
#[derive(Clone, Copy)]
pub(crate) struct PackOptions {
    /// The weights, and all that the spec names but its data.
    pub models: bool,
    pub data: bool,
}

#[derive(Serialize)]
pub(crate) struct Packed {
    /// The runs' folders, within the pack.
    pub runs: Vec<String>,
    pub trials: usize,
    /// The trials that have their weights.
    pub models: usize,
    /// The files from outside the runs folder, by their paths within the pack.
    pub inputs: Vec<String>,
    pub left_out: LeftOut,
}

/// What the specs name, and the pack does not hold.
#[derive(Default, Serialize)]
pub(crate) struct LeftOut {
    pub data: IndexSet<String>,
    /// Checkpoints, scripts and the like.
    pub files: IndexSet<String>,
    pub hub: IndexSet<String>,
    /// Those that lead out of a folder that was copied.
    pub links: IndexSet<String>,
}

/// There is at least one of `folders`.
pub(crate) fn pack(
    registry: &Registry,
    folders: &[RunFolder],
    extras: PackOptions,
    out: &Path,
) -> Result<Packed> {
    let mut contents = RunContents::new(Store::containing(&folders[0].path));
    for folder in folders {
        contents.add(folder, &whole_run(folder)?.record, extras.models)?;
    }
    let pack = Store::new(out);
    let mut external = ExternalFiles::default();
    for (trial, _) in contents.models() {
        external.mark_packed(&trial.model(), pack.trial_named(&trial.name()).model())?;
    }
    let mut programs = Vec::new();
    for (trial, record) in contents.models() {
        if registry
            .build(&record.settings.learner)
            .is_ok_and(|learner| learner.saves_checkpoints())
        {
            external.add_base_of(&trial.model())?;
        } else {
            let needs = StoredModel::from_record(registry, &trial, record)?.needs;
            needs
                .0
                .values()
                .try_for_each(|place| external.add_whole(place))?;
            programs.push((pack.trial_named(&trial.name()), needs));
        }
    }
    let mut left_out = LeftOut::default();
    let add = |folder| add_inputs(registry, folder, extras, &mut external, &mut left_out);
    let sources = contents
        .runs
        .values()
        .map(add)
        .collect::<Result<Vec<_>>>()?;
    left_out.hub = hub_names(&contents, &sources);

    let copies = contents.copy_to(&pack, &mut external.links)?;
    let inputs = external.copy_to(&pack.inputs())?;
    for (trial, needs) in programs {
        trial.write_places(external.places_from(&trial.path, &needs)?)?;
    }
    for (copy, sources) in copies
        .iter()
        .zip(sources)
        .filter_map(|(copy, sources)| Some((copy, sources?)))
    {
        sources.write(
            &copy.path,
            external.places_from(&copy.path, &sources.paths)?,
        )?;
    }
    let here = files::real_path(Path::new(".")).unwrap_or_default();
    let shown = |path: &Path, root: &Path| {
        path.strip_prefix(root)
            .unwrap_or(path)
            .to_string_lossy()
            .into_owned()
    };
    left_out.links = external
        .links
        .iter()
        .map(|link| shown(link, &here))
        .collect();
    let packed = Packed {
        runs: copies.iter().map(|copy| shown(&copy.path, out)).collect(),
        trials: contents.trials.len(),
        models: contents.models().count(),
        inputs: inputs.iter().map(|file| shown(file, out)).collect(),
        left_out,
    };
    packed.write_readme(extras, out).map(|()| packed)
}

/// Adds what the run's spec reads, as far as that is wanted. Returns where its paths lead, if that is known.
fn add_inputs(
    registry: &Registry,
    folder: &RunFolder,
    extras: PackOptions,
    external: &mut ExternalFiles,
    left_out: &mut LeftOut,
) -> Result<Option<Sources>> {
    let stored = Sources::stored_in(&folder.path)?.filter(|stored| !stored.paths.0.is_empty());
    let spec = if stored.is_none() || extras.models || extras.data {
        load_spec(registry, folder, extras)?
    } else {
        None
    };
    for (is_wanted, for_data) in [(extras.models, false), (extras.data, true)] {
        if let Some(spec) = spec.as_ref().filter(|_| is_wanted) {
            external
                .files
                .extend(files_read(registry, spec, for_data).map_err(without_data)?);
        }
    }
    // A run of an earlier release has no paths stored, so they are taken from its spec as its command line named it.
    let sources = stored.or_else(|| {
        let mut sources = spec?.sources?;
        sources
            .paths
            .0
            .retain(|name, place| place.data || place.found().is_some() || !is_hub_name(name));
        Some(sources)
    });
    for (name, place) in sources.iter().flat_map(|sources| &sources.paths.0) {
        match place.data {
            false if extras.models && external.add(place)? => {}
            false => drop(left_out.files.insert(name.clone())),
            true if !extras.data => drop(left_out.data.insert(name.clone())),
            true if external.add(place)? => {}
            true => {
                return Err(without_data(
                    Problem::in_file(Path::new(name), "it is missing").into(),
                ));
            }
        }
    }
    Ok(sources)
}

fn without_data(error: Error) -> Error {
    let blamed = |problem: Problem| Problem {
        message: format!(
            "the run cannot be packed without this data: {}",
            problem.message
        ),
        ..problem.hint("put it back as it was, or leave out `--data`")
    };
    Error::Input(error.into_problems().into_iter().map(blamed).collect())
}

fn whole_run(folder: &RunFolder) -> Result<Run> {
    let again = "run its spec again, and pack that version";
    let run = Run::open(folder.clone())?;
    if run.record.finished.is_none() {
        let hint = if folder.is_live() {
            "wait for it to end"
        } else {
            again
        };
        return Err(Problem::in_file(&folder.path, "this run has not finished")
            .hint(hint)
            .into());
    }
    if let Some(key) = run
        .record
        .arms
        .iter()
        .find_map(|arm| recorded_secret(&arm.settings))
    {
        let problem = Problem::in_file(
            &folder.path,
            format!("this run holds `{key}`, which is named like a secret"),
        );
        return Err(problem
            .hint(format!("move it to an environment variable, {again}"))
            .into());
    }
    // The usual hint is to pack.
    let rehinted = |error: Error| {
        Error::Input(
            error
                .into_problems()
                .into_iter()
                .map(|lost| lost.hint(again))
                .collect(),
        )
    };
    run.require_intact().map_err(rehinted)?;
    Ok(run)
}

fn load_spec(registry: &Registry, folder: &RunFolder, extras: PackOptions) -> Result<Option<Spec>> {
    if folder.spec().is_none() {
        return Ok(None);
    }
    match Spec::load(registry, &folder.path.join(STORED_SPEC), &[]) {
        Ok(spec) => Ok(Some(spec)),
        Err(error) if extras.data => Err(error),
        Err(error) => {
            tracing::warn!(
                "warning: the run's spec cannot be read from here, so the pack may not run it\n{error}"
            );
            Ok(None)
        }
    }
}

fn hub_names(contents: &RunContents, sources: &[Option<Sources>]) -> IndexSet<String> {
    let is_local = |name: &str| {
        Path::new(name).exists()
            || sources
                .iter()
                .flatten()
                .any(|sources| sources.paths.0.contains_key(name))
    };
    let names = contents
        .trials
        .values()
        .filter_map(|record| record.settings.model.pretrained.as_deref());
    names
        .filter(|name| is_hub_name(name) && !is_local(name))
        .map(String::from)
        .collect()
}
