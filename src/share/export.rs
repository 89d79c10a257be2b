//! A model or an ensemble as a folder that needs nothing outside itself.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::card::{Card, Loading};
use crate::component::REPLACED_BY;
use crate::data::Split;
use crate::encode::{InputSettings, PROMPT};
use crate::learner::native::{NativeModel, checkpoint_of};
use crate::learner::{Contents, Context, Model, NATIVE, Setup, TRANSFORMERS, Transformers};
use crate::nn::{
    BaseModel, Checkpoint, CheckpointFiles, ExportNotes, LIKELIHOOD, Reader, copy_tokenizer, is_hub_name,
    strip_local_paths,
};
use crate::store::{EnsembleFolder, EnsembleRecord, SeedRecord, TrialFolder, check_predictions};
use crate::study::StoredModel;
use crate::{Problem, Result, files};

const MEMBERS: &str = "members";

#[derive(Clone, Copy)]
pub(crate) struct Exporter<'a> {
    pub context: Context<'a>,
    /// Whether adapters are added into the weights.
    pub merges: bool,
}

pub(crate) struct Exported {
    /// None for an ensemble, whose members each have their own.
    pub input: Option<InputSettings>,
    /// Why Transformers cannot give its answers, if it cannot.
    pub obstacle: Option<String>,
}

impl Exporter<'_> {
    /// `path` is a trial's folder, or a model's.
    pub fn model(self, path: &Path, out: &Path) -> Result<Exported> {
        let mut stored = StoredModel::find(self.context, path)?;
        if !matches!(stored.learner.name(), NATIVE | TRANSFORMERS) {
            let message = format!("the learner `{}` saves its model in a form of its own", stored.learner.name());
            let problem = Problem::in_file(&stored.folder, message);
            return Err(problem.hint("hand over its run with `tripos pack RUN OUT --models`").into());
        }
        let merges = self.merges && stored.settings.model.adapter.is_some();
        let is_native = stored.learner.name() == NATIVE
            || (merges && Checkpoint::open(self.context.registry, &stored.folder).is_ok());
        let mut notes = ExportNotes {
            learner: if is_native { NATIVE } else { TRANSFORMERS }.to_owned(),
            adapter: stored.settings.model.adapter.clone().filter(|_| !merges),
            first_token: None,
        };
        let mut obstacle = None;
        let mut folder = out.to_owned();
        if is_native {
            // Without the setting, a saved adapter is merged as it is loaded.
            stored.settings.model.adapter.clone_from(&notes.adapter);
            stored.settings.model.pretrained = Some(stored.folder.clone().into());
            let checkpoint = checkpoint_of(&stored.setup(self.context))?;
            let encoding = checkpoint.encoding(self.context.registry, &stored.settings.reader())?;
            stored.settings.input.max_length = encoding.context.max_length.try_into().ok();
            notes.first_token = checkpoint.tokenizer.first_token;
            obstacle = self.obstacle(&stored.settings.reader())?;
            folder = write_natively(&stored.setup(self.context), out, obstacle.is_none())?;
            if stored.learner.name() == TRANSFORMERS {
                copy_tokenizer(&stored.folder, &folder)?;
            }
        } else if merges {
            Transformers::default().merge(&stored.setup(self.context), &stored.folder, out)?;
        } else {
            copy_saved(&stored.folder, out)?;
        }
        // A copied adapter's way to its base holds only where it came from.
        let naming = if is_native || merges { &folder } else { &stored.folder };
        if let Some(base) = BaseModel::of(naming)? {
            base.carry_into(&folder)?;
        }
        strip_local_paths(&folder)?;
        let reader = stored.settings.reader();
        notes.save(&folder, &reader)?;
        let loading = Loading { is_causal: reader.head.name() == LIKELIHOOD, has_adapter: notes.adapter.is_some() };
        let transformers = obstacle.as_deref().map_or(Ok(loading), Err);
        Card { what: "A model", facts: facts(path, &reader, &notes), transformers }.write(out)?;
        Ok(Exported { input: Some(reader.input), obstacle })
    }

    /// One seed of it. Each member that has a weight is an export of its own.
    pub fn ensemble(
        self,
        folder: &EnsembleFolder,
        record: &EnsembleRecord,
        seed: Option<u64>,
        out: &Path,
    ) -> Result<Exported> {
        let seed = folder.seed(record, seed)?;
        let public = without_local_names(record);
        let mut trials = vec![None; record.members.len()];
        let mut members = Vec::new();
        for (index, model) in folder.models(record, seed)? {
            let place = Path::new(MEMBERS).join((index + 1).to_string());
            self.model(&model, &out.join(&place))?;
            let member = &public.members[index];
            members.push(json!({ "name": member.name, "weight": member.weight, "folder": place }));
            trials[index] = Some(place);
        }
        let copy = EnsembleFolder { path: out.to_owned() };
        for split in [Split::Dev, Split::Test] {
            let predictions = folder.predictions(seed.seed, split);
            check_predictions(&predictions)?;
            files::copy_file(&predictions, &copy.predictions(seed.seed, split))?;
        }
        copy.write_record(&EnsembleRecord { seeds: vec![SeedRecord { trials, ..seed.clone() }], ..public })?;
        let obstacle = "it has no class for an ensemble";
        let facts = json!({ "members": members, "seed": seed.seed, "dev": seed.dev, "test": seed.test });
        let what = "A weighted average of the models in `members/`, which each have a card,";
        Card { what, facts, transformers: Err(obstacle) }.write(out)?;
        Ok(Exported { input: None, obstacle: Some(obstacle.to_owned()) })
    }

    fn obstacle(self, Reader { head, input }: &Reader) -> Result<Option<String>> {
        let parts =
            [("head", head.name(), ["linear", LIKELIHOOD]), ("layout", input.layout.name(), ["paired", PROMPT])];
        for (kind, name, known) in parts {
            if self.context.registry.entry(kind, name)?.identity.contains(REPLACED_BY) {
                return Ok(Some(format!("a plugin has replaced the `{name}` {kind}")));
            } else if !known.contains(&name) {
                return Ok(Some(format!("it has no `{name}` {kind}")));
            }
        }
        Ok(None)
    }
}

/// Returns the folder that holds the model.
fn write_natively(setup: &Setup<'_>, out: &Path, is_for_transformers: bool) -> Result<PathBuf> {
    let mut model = NativeModel::new(setup)?;
    if is_for_transformers {
        return model.export(out).map(|()| out.to_owned());
    }
    ExportNotes::set_apart(out, |folder| model.save(folder, Contents::Weights))
}

/// All of a trial's model was saved by its learner. Any other folder may hold other things too.
fn copy_saved(from: &Path, to: &Path) -> Result<()> {
    let names = match CheckpointFiles::find(from)?.filter(|_| TrialFolder::holding(from).is_none()) {
        Some(checkpoint) => checkpoint.names.into_iter().map(PathBuf::from).collect(),
        None => files::within(from)?,
    };
    names.iter().try_for_each(|name| files::copy_file(&from.join(name), &to.join(name)))
}

/// A member that was named by its place on this machine is named by its number.
fn without_local_names(record: &EnsembleRecord) -> EnsembleRecord {
    let mut text = json!(record).to_string();
    for (number, member) in (1..).zip(&record.members).filter(|(_, member)| Path::new(&member.name).is_absolute()) {
        text = text.replace(&json!(member.name).to_string(), &format!("\"member {number}\""));
    }
    serde_json::from_str(&text).expect("only names have changed")
}

fn facts(path: &Path, reader: &Reader, notes: &ExportNotes) -> Value {
    let mut facts = json!({ "head": reader.head, "input": reader.input, "adapter": notes.adapter });
    if let Some((_, record)) = TrialFolder::holding(path) {
        // A folder's place on this machine is nothing to publish.
        let short = |name: &str| match is_hub_name(name) {
            true => name.to_owned(),
            false => Path::new(name).file_name().unwrap_or_default().to_string_lossy().into_owned(),
        };
        facts["pretrained"] = record.settings.model.pretrained.as_deref().map(short).into();
        facts["trial"] = record.hash.into();
        facts["seed"] = record.seed.into();
        facts["dev"] = json!(record.outcome.dev);
        facts["test"] = json!(record.outcome.test);
    }
    facts
}
