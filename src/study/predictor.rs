//! A trained model, loaded again.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::component::{PathFinder, Places};
use crate::data::{Example, Passage};
use crate::encode::Omitted;
use crate::learner::native::checkpoint_of;
use crate::learner::{ArmData, Context, Learner, LearnerSettings, Model, NATIVE, Resources, Setup, TRANSFORMERS};
use crate::nn::{BaseModel, Checkpoint, ExportNotes, Precision, Reader};
use crate::store::{TrialFolder, TrialRecord, model_of_trial, verify_model};
use crate::{Choice, Machine, Prediction, Problem, Registry, Result, Spec, fingerprint};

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
        let resources = Resources::of(machine)?;
        let context = resources.context(registry);
        let mut stored = StoredModel::find(context, folder)?;
        max_length.into_iter().try_for_each(|length| stored.set_max_length(context, length))?;
        Ok(Self { model: stored.load(context)?.into(), omit: stored.settings.input.omit })
    }

    /// One prediction for each question, in order. `set` is the name that they carry.
    pub fn predict(&self, set: &str, passages: Vec<Passage>) -> Result<Vec<Prediction>> {
        let examples = Example::all_of(passages);
        if let Some((question, fault)) =
            examples.iter().map(Example::question).find_map(|question| Some((question, question.fault()?)))
        {
            let place = question.place.as_ref().map(ToString::to_string);
            return Err(Problem { place, ..Problem::new(format!("the question `{}` {fault}", question.id)) }.into());
        }
        self.model.borrow_mut().predictions(set, &examples, &self.omit)
    }
}

/// A model's folder, and the learner that reads it.
pub(crate) struct StoredModel {
    pub learner: Choice<dyn Learner>,
    pub settings: LearnerSettings,
    pub folder: PathBuf,
    /// What a learner that is not built in reads besides the folder.
    pub needs: Places,
    seed: u64,
}

impl StoredModel {
    pub fn find(context: Context<'_>, path: &Path) -> Result<Self> {
        let folder = model_of_trial(path)?.unwrap_or_else(|| path.to_owned());
        verify_model(&folder)?;
        if let Some((trial, record)) = TrialFolder::holding(&folder) {
            return Self::of_record(context.registry, &trial, &record);
        }
        // The native learner needs no Python, so it reads whatever it can.
        let notes = ExportNotes::saved_in(&folder)?
            .filter(|notes| notes.learner == TRANSFORMERS && Checkpoint::open(context.registry, &folder).is_err());
        let is_foreign = notes.is_some() || Checkpoint::is_foreign(context.registry, &folder);
        let mut settings = LearnerSettings::default();
        settings.model.pretrained = Some(folder.clone().into());
        let learner = Choice::named(if is_foreign { TRANSFORMERS } else { NATIVE });
        let mut stored = Self { learner, settings, folder, needs: Places::default(), seed: 0 };
        if is_foreign {
            stored.settings.input = Reader::saved_in(&stored.folder)?.map(|reader| reader.input).unwrap_or_default();
        }
        if let Some(notes) = notes {
            stored.settings.model.adapter = notes.adapter;
            if let Some(base) = BaseModel::of(&stored.folder)? {
                stored.settings.model.pretrained = Some(base.location().into());
            }
            return Ok(stored);
        }
        let (lacking, class) = if is_foreign {
            let abilities = context.registry.build(&stored.learner)?.check(&stored.setup(context))?;
            stored.settings = stored.settings.with(&abilities.settled)?;
            (abilities.starts_at_random.then_some("multiple-choice head"), "multiple-choice model")
        } else {
            let checkpoint = checkpoint_of(&stored.setup(context))?;
            if let Some(reader) = checkpoint.reader.clone() {
                stored.settings.model.head = reader.head;
                stored.settings.input = reader.input;
            }
            stored.settings.model.adapter = checkpoint.adapter.as_ref().map(|saved| saved.lora.choice());
            let lacking = if checkpoint.reader.is_none() {
                Some("multiple-choice head")
            } else {
                checkpoint.lacks_pooler().then_some("pooler")
            };
            (lacking, checkpoint.transformer.names.class)
        };
        let Some(lacking) = lacking else { return Ok(stored) };
        let problem = Problem::in_file(path, format!("the model has no trained {lacking}, so it could only guess"));
        Err(problem.hint(format!("name a trial's folder, or a saved {class}")).into())
    }

    /// The model of a trial that trained it with another learner than the native one.
    pub fn of_record(registry: &Registry, trial: &TrialFolder, record: &TrialRecord) -> Result<Self> {
        let folder = trial.model();
        let finder = PathFinder::knowing(trial.places()?);
        let here = finder.within(Path::new(""));
        let spec = json!({ "name": "stored", "data": { "unused": "generated" }, "learner": record.settings.learner });
        let arm = Spec::from_json_in(registry, &spec, here.clone())?.arms.remove(0);
        let files = arm.uses.within(|key| key == "learner").files();
        let hashes = fingerprint::of_files(&files)?;
        // Imports come last, and not every record lists them.
        let changed = hashes.iter().zip(&record.inputs.learner).position(|(found, recorded)| found != recorded);
        if let Some(changed) = changed.map(|index| &files[index]) {
            let problem = Problem::in_file(changed, "this file has changed since the model was trained with it");
            return Err(problem.hint("restore it, or run the spec again").into());
        }
        let mut settings =
            LearnerSettings::stored(&record.settings).map_err(|cause| Problem::unreadable(&folder, cause))?;
        // This may be another machine.
        settings.train.precision = Precision::Auto;
        if let Some(path) = &mut settings.model.pretrained {
            // What the `transformers` learner saves is whole, or names its base.
            let is_read = arm.settings.learner.name() != TRANSFORMERS;
            if is_read {
                *path = here.resolve(&path.to_string_lossy(), false).into();
            }
            model_of_trial(path).ok().flatten().into_iter().for_each(|model| *path = model.into());
            if is_read {
                verify_model(path)?;
            }
        }
        Ok(Self { learner: arm.settings.learner, settings, folder, needs: finder.met(), seed: record.seed })
    }

    pub fn setup<'a>(&'a self, context: Context<'a>) -> Setup<'a> {
        Setup { context, settings: &self.settings, data: ArmData::default(), trains: false, seed: self.seed }
    }

    fn set_max_length(&mut self, context: Context<'_>, max_length: NonZeroUsize) -> Result<()> {
        let is_read = self.settings.input.max_length.is_some() || self.ignores_names();
        self.settings.input.max_length = Some(max_length);
        let checked = match self.learner.name() {
            NATIVE => {
                checkpoint_of(&self.setup(context))?.encoding(context.registry, &self.settings.reader()).map(drop)
            }
            _ if is_read => Ok(()),
            name => Err(Problem::new(format!("the learner `{name}` reads no length"))),
        };
        Ok(checked.map_err(|problem| problem.at("--max-length"))?)
    }

    /// Whether its answers depend on a question's text alone.
    pub fn ignores_names(&self) -> bool {
        matches!(self.learner.name(), NATIVE | TRANSFORMERS)
    }

    pub fn load(&self, context: Context<'_>) -> Result<Box<dyn Model>> {
        let model = context.registry.build(&self.learner)?.load(&self.setup(context), &self.folder)?;
        model.describe().warned();
        Ok(model)
    }
}
