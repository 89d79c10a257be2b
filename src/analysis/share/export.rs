//! A model or an ensemble as a folder that needs nothing outside itself.

use std::path::Path;

use serde_json::{Value, json};

use super::card::{Card, Loading};
use crate::base::files;
use crate::data::Split;
use crate::encode::InputSettings;
use crate::learner::{Context, ExportRequest, ExportedModel};
use crate::nn::{ExportNotes, LIKELIHOOD, Reader, is_hub_name, strip_local_paths};
use crate::store::{
    EnsembleFolder, EnsembleRecord, SeedRecord, StoredModel, TrialFolder, check_predictions,
};
use crate::{Problem, Result};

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
        let stored = StoredModel::find(self.context, path)?;
        let request = ExportRequest {
            from: &stored.folder,
            to: out,
            is_trials: TrialFolder::containing(&stored.folder).is_some(),
            merges: self.merges && stored.settings.model.adapter.is_some(),
        };
        let exported = stored
            .learner
            .export(&stored.setup(self.context), &request)?;
        let ExportedModel {
            folder,
            reader,
            notes,
            obstacle,
        } = exported.ok_or_else(|| {
            Problem::in_file(
                &stored.folder,
                "its learner saves its model in a form of its own",
            )
            .hint("hand over its run with `tripos pack RUN OUT --models`")
        })?;
        strip_local_paths(&folder)?;
        notes.save(&folder, &reader)?;
        let loading = Loading {
            is_causal: reader.head.name() == LIKELIHOOD,
            has_adapter: notes.adapter.is_some(),
        };
        let transformers = obstacle.as_deref().map_or(Ok(loading), Err);
        Card {
            subject: "A model",
            facts: facts(path, &reader, &notes),
            transformers,
        }
        .write(out)?;
        Ok(Exported {
            input: Some(reader.input),
            obstacle,
        })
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
        let copy = EnsembleFolder {
            path: out.to_owned(),
        };
        for split in [Split::Dev, Split::Test] {
            let predictions = folder.predictions(seed.seed, split);
            check_predictions(&predictions)?;
            files::copy_file(&predictions, &copy.predictions(seed.seed, split))?;
        }
        copy.write_record(&EnsembleRecord {
            seeds: vec![SeedRecord {
                trials,
                ..seed.clone()
            }],
            ..public
        })?;
        let obstacle = "it has no class for an ensemble";
        let facts =
            json!({ "members": members, "seed": seed.seed, "dev": seed.dev, "test": seed.test });
        let subject = "A weighted average of the models in `members/`, which each have a card,";
        Card {
            subject,
            facts,
            transformers: Err(obstacle),
        }
        .write(out)?;
        Ok(Exported {
            input: None,
            obstacle: Some(obstacle.to_owned()),
        })
    }
}

/// A member that was named by its place on this machine is named by its number.
fn without_local_names(record: &EnsembleRecord) -> EnsembleRecord {
    let mut text = json!(record).to_string();
    for (number, member) in (1..)
        .zip(&record.members)
        .filter(|(_, member)| Path::new(&member.name).is_absolute())
    {
        text = text.replace(
            &json!(member.name).to_string(),
            &format!("\"member {number}\""),
        );
    }
    serde_json::from_str(&text).expect("only names have changed")
}

fn facts(path: &Path, reader: &Reader, notes: &ExportNotes) -> Value {
    let mut facts = json!({ "head": reader.head, "input": reader.input, "adapter": notes.adapter });
    if let Some((_, record)) = TrialFolder::containing(path) {
        // A folder's place on this machine is nothing to publish.
        let short = |name: &str| match is_hub_name(name) {
            true => name.to_owned(),
            false => Path::new(name)
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned(),
        };
        facts["pretrained"] = record
            .settings
            .model
            .pretrained
            .as_deref()
            .map(short)
            .into();
        facts["trial"] = record.hash.into();
        facts["seed"] = record.seed.into();
        facts["dev"] = json!(record.outcome.dev);
        facts["test"] = json!(record.outcome.test);
    }
    facts
}
