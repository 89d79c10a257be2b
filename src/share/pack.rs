//! A run as a runs folder of its own.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use serde::Serialize;

use super::luggage::Luggage;
use crate::analysis::Run;
use crate::learner::{NATIVE, TRANSFORMERS};
use crate::names::STORED_SPEC;
use crate::nn::is_hub_name;
use crate::spec::{Sources, recorded_secret};
use crate::store::{RunContents, RunFolder, Store};
use crate::study::StoredModel;
use crate::{Error, Problem, Registry, Result, Spec};

/// What goes along besides the results.
#[derive(Clone, Copy)]
pub(crate) struct Extras {
    /// The weights, and all that the spec names but its data.
    pub models: bool,
    pub data: bool,
}

#[derive(Serialize)]
pub(crate) struct Packed {
    /// The run's folder, within the pack.
    pub run: PathBuf,
    pub trials: usize,
    /// The trials that have their weights.
    pub models: usize,
    pub left_out: LeftOut,
}

/// What the spec names, and the pack does not hold.
#[derive(Default, Serialize)]
pub(crate) struct LeftOut {
    pub data: Vec<String>,
    /// Checkpoints, scripts and the like.
    pub files: Vec<String>,
    pub hub: IndexSet<String>,
}

pub(crate) fn pack(registry: &Registry, folder: &RunFolder, extras: Extras, out: &Path) -> Result<Packed> {
    let run = RunContents::find(folder, &whole_run(folder)?.record, extras.models)?;
    let sources = sources_of(registry, folder, extras)?;
    let pack = Store::at(out);
    let mut luggage = Luggage::default();
    for (trial, _) in run.models() {
        luggage.has(&trial.model(), pack.trial_named(&trial.name()).model())?;
    }
    let mut programs = Vec::new();
    for (trial, record) in run.models() {
        if matches!(record.settings["learner"]["type"].as_str(), None | Some(NATIVE | TRANSFORMERS)) {
            luggage.add_base_of(&trial.model())?;
        } else {
            let needs = StoredModel::of_record(registry, &trial, record)?.needs;
            needs.0.values().try_for_each(|place| luggage.add(place).map(drop))?;
            programs.push((pack.trial_named(&trial.name()), needs));
        }
    }
    let mut left_out = LeftOut { hub: hub_names(&run, sources.as_ref()), ..LeftOut::default() };
    for (name, place) in sources.iter().flat_map(|sources| &sources.paths.0) {
        match place.data {
            false if extras.models && luggage.add(place)? => {}
            false => left_out.files.push(name.clone()),
            true if !extras.data => left_out.data.push(name.clone()),
            true if luggage.add(place)? => {}
            true => {
                let problem = Problem::in_file(Path::new(name), "the run cannot be packed without this data");
                return Err(problem.hint("put it back, or leave out `--data`").into());
            }
        }
    }

    let copy = run.copy_to(&pack)?;
    luggage.copy_to(&pack.inputs())?;
    for (trial, needs) in programs {
        trial.write_places(luggage.places_from(&trial.path, &needs)?)?;
    }
    if let Some(sources) = sources {
        sources.write(&copy.path, luggage.places_from(&copy.path, &sources.paths)?)?;
    }
    let within = copy.path.strip_prefix(out).unwrap_or(&copy.path).to_owned();
    Ok(Packed { run: within, trials: run.trials.len(), models: run.models().count(), left_out })
}

fn whole_run(folder: &RunFolder) -> Result<Run> {
    let again = "run its spec again, and pack that version";
    let run = Run::open(folder.clone())?;
    if run.record.finished.is_none() {
        let hint = if folder.is_live() { "wait for it to end" } else { again };
        return Err(Problem::in_file(&folder.path, "this run has not finished").hint(hint).into());
    }
    if let Some(key) = run.record.arms.iter().find_map(|arm| recorded_secret(&arm.settings)) {
        let problem = Problem::in_file(&folder.path, format!("this run holds `{key}`, which is named like a secret"));
        return Err(problem.hint(format!("move it to an environment variable, {again}")).into());
    }
    // The usual hint is to pack.
    let rehinted =
        |error: Error| Error::Input(error.into_problems().into_iter().map(|lost| lost.hint(again)).collect());
    run.require_whole().map_err(rehinted)?;
    Ok(run)
}

/// A run of an earlier release has no paths stored, so its spec is read as its command line named it.
fn sources_of(registry: &Registry, folder: &RunFolder, extras: Extras) -> Result<Option<Sources>> {
    if let Some(stored) = Sources::stored_in(&folder.path)?.filter(|stored| !stored.paths.0.is_empty()) {
        return Ok(Some(stored));
    } else if folder.spec().is_none() {
        return Ok(None);
    }
    match Spec::load(registry, &folder.path.join(STORED_SPEC), &[]) {
        Ok(spec) => Ok(spec.sources.map(|mut sources| {
            sources.paths.0.retain(|name, place| place.data || place.found().is_some() || !is_hub_name(name));
            sources
        })),
        Err(error) if extras.data => Err(error),
        Err(error) => {
            tracing::warn!("warning: the run's spec cannot be read from here, so the pack may not run it\n{error}");
            Ok(None)
        }
    }
}

fn hub_names(run: &RunContents, sources: Option<&Sources>) -> IndexSet<String> {
    let is_local =
        |name: &str| Path::new(name).exists() || sources.is_some_and(|sources| sources.paths.0.contains_key(name));
    let names = run.trials.values().filter_map(|record| record.settings["model"]["pretrained"].as_str());
    names.filter(|name| is_hub_name(name) && !is_local(name)).map(String::from).collect()
}
