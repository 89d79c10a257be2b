//! A trained model, loaded again.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::{TrialFolder, TrialRecord, model_of_trial, verify_model};
use crate::base::fingerprint;
use crate::component::{PathFinder, Places};
use crate::data::{Example, Passage};
use crate::encode::Omitted;
use crate::learner::{
    ArmData, Context, Learner, LearnerSettings, Model, Resources, Setup, recognise,
    terminal_watcher,
};
use crate::nn::Precision;
use crate::{Error, Machine, Prediction, Problem, Registry, Result, Spec};

/// Answers questions with a trained model.
pub struct Predictor {
    model: RefCell<Box<dyn Model>>,
    omit: BTreeSet<Omitted>,
}

impl Predictor {
    /// Loads a trial's folder, the export of one, or a Transformers multiple-choice model.
    pub fn open(registry: &Registry, folder: &Path, machine: &Machine) -> Result<Self> {
        Self::with_max_length(registry, folder, machine, None)
    }

    pub(crate) fn with_max_length(
        registry: &Registry,
        folder: &Path,
        machine: &Machine,
        max_length: Option<NonZeroUsize>,
    ) -> Result<Self> {
        let resources = Resources::new(machine)?;
        let context = resources.context(registry);
        let mut stored = StoredModel::find(context, folder)?;
        let input = &mut stored.settings.input;
        if max_length.is_some() && input.max_length.is_none() && !stored.learner.saves_checkpoints()
        {
            return Err(Problem::new("the learner reads no length")
                .at("--max-length")
                .into());
        }
        input.max_length = max_length.or(input.max_length);
        let blamed = |problem: Problem| match problem.key.as_deref() {
            Some("input.max_length") if max_length.is_some() => problem.at("--max-length"),
            _ => problem,
        };
        let model = stored.load(context).map_err(|error| match error {
            Error::Input(problems) => Error::Input(problems.into_iter().map(blamed).collect()),
            other => other,
        })?;
        Ok(Self {
            model: model.into(),
            omit: stored.settings.input.omit,
        })
    }

    /// One prediction for each question, in order. `set` is the name that they carry.
    pub fn predict(&self, set: &str, passages: Vec<Passage>) -> Result<Vec<Prediction>> {
        let examples = Example::from_passages(passages);
        if let Some((question, fault)) = examples
            .iter()
            .map(Example::question)
            .find_map(|question| Some((question, question.fault()?)))
        {
            let place = question.place.as_ref().map(ToString::to_string);
            return Err(Problem {
                place,
                ..Problem::new(format!("the question `{}` {fault}", question.id))
            }
            .into());
        }
        self.model
            .borrow_mut()
            .predictions(set, &examples, &self.omit, &terminal_watcher())
    }
}

/// A model's folder, and the learner that reads it.
pub(crate) struct StoredModel {
    pub learner: Box<dyn Learner>,
    pub settings: LearnerSettings,
    pub folder: PathBuf,
    /// What a learner that is not built in reads besides the folder.
    pub needs: Places,
    seed: u64,
    reply_log: Option<PathBuf>,
}

impl StoredModel {
    pub fn find(context: Context<'_>, path: &Path) -> Result<Self> {
        let folder = model_of_trial(path)?.unwrap_or_else(|| path.to_owned());
        verify_model(&folder)?;
        if let Some((trial, record)) = TrialFolder::containing(&folder) {
            return Self::from_record(context.registry, &trial, &record);
        }
        let (learner, settings) = recognise(context, &folder)?;
        Ok(Self {
            learner: context.registry.build(&learner)?,
            settings,
            folder,
            needs: Places::default(),
            seed: 0,
            reply_log: None,
        })
    }

    pub fn from_record(
        registry: &Registry,
        trial: &TrialFolder,
        record: &TrialRecord,
    ) -> Result<Self> {
        let folder = trial.model();
        let finder = PathFinder::new(trial.places()?);
        let here = finder.within(Path::new(""));
        let spec = json!({ "name": "stored", "data": { "unused": "generated" }, "learner": record.settings.learner });
        let arm = Spec::from_json_in(registry, &spec, here.clone())?
            .arms
            .remove(0);
        let files = arm.uses.within(|key| key == "learner").files();
        let hashes = fingerprint::hash_files(&files)?;
        // Imports come last, and not every record lists them.
        let changed = hashes
            .iter()
            .zip(&record.inputs.learner)
            .position(|(found, recorded)| found != recorded);
        if let Some(changed) = changed.map(|index| &files[index]) {
            let problem = Problem::in_file(
                changed,
                "this file has changed since the model was trained with it",
            );
            return Err(problem.hint("restore it, or run the spec again").into());
        }
        let mut settings = LearnerSettings::stored(&record.settings)
            .map_err(|cause| Problem::unreadable(&folder, cause))?;
        // This may be another machine.
        settings.train.precision = Precision::Auto;
        let learner = registry.build(&arm.settings.learner)?;
        if let Some(path) = &mut settings.model.pretrained {
            let is_read = !learner.saves_checkpoints();
            if is_read {
                *path = here.resolve(&path.to_string_lossy(), false).into();
            }
            model_of_trial(path)
                .ok()
                .flatten()
                .into_iter()
                .for_each(|model| *path = model.into());
            if is_read {
                verify_model(path)?;
            }
        }
        Ok(Self {
            learner,
            settings,
            folder,
            needs: finder.met(),
            seed: record.seed,
            reply_log: trial.is_in_store().then(|| trial.reply_log()),
        })
    }

    pub fn setup<'a>(&'a self, context: Context<'a>) -> Setup<'a> {
        Setup {
            context: Context {
                reply_log: self.reply_log.as_deref(),
                ..context
            },
            settings: &self.settings,
            data: ArmData::default(),
            trains: false,
            seed: self.seed,
        }
    }

    pub fn load(&self, context: Context<'_>) -> Result<Box<dyn Model>> {
        let model = self.learner.load(&self.setup(context), &self.folder)?;
        model.describe().warned();
        Ok(model)
    }
}
