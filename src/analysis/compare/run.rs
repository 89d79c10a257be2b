//! A stored run, as arms and their trials.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use indexmap::{IndexMap, IndexSet};

use super::pooling::Questions;
use super::summary::Spread;
use super::texts::{Texts, hash};
use super::{ENSEMBLE, Origin};
use crate::answers::{Joined, PredictionFile};
use crate::data::Split;
use crate::outcome::{Outcome, Work};
use crate::search::{Naming, Point, short_names};
use crate::store::{
    ArmAudit, ArmRecord, EnsembleFolder, EnsembleRecord, RunFolder, RunRecord, Store, TrialFolder, TrialLink,
    read_predictions,
};
use crate::{Accuracy, Problem, Result, Status};

/// Picks one figure from the work that a trial did.
pub(crate) type WorkCount = fn(&Work) -> usize;

pub(crate) struct Run {
    pub folder: RunFolder,
    pub record: RunRecord,
    /// In the order of `record.arms`.
    pub arms: Vec<ArmResults>,
    pub ensemble: Option<(ArmResults, EnsembleRecord)>,
    pub audits: Vec<ArmAudit>,
    /// Why its ensemble or its audits could not be read.
    pub(super) unread: Vec<String>,
    /// The dev questions, if some arm has one in two sets.
    repeating_dev: OnceLock<Option<Texts>>,
}

/// Whatever has predictions for some seeds: an arm, an ensemble, one trial, or files of another tool.
#[derive(Clone, Debug, Default)]
pub(crate) struct ArmResults {
    pub name: String,
    /// Its short name, which people are shown.
    pub label: String,
    pub variant: String,
    pub variant_label: String,
    pub point: Point,
    pub select_on: Vec<String>,
    /// Set -> the hash of its dev and test questions, where that is known.
    pub questions: IndexMap<String, String>,
    pub origin: Origin,
    /// How many points it was picked from on dev, where it stands for them.
    pub best_of: usize,
    pub trials: Vec<TrialResults>,
    /// Those of `compare.confirm_seeds`, which have no part in any choice.
    pub confirmations: Vec<TrialResults>,
    /// Whether `trials` are its confirmations.
    pub is_confirmed: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct TrialResults {
    pub seed: u64,
    pub outcome: Outcome,
    source: Source,
}

#[derive(Clone, Debug)]
enum Source {
    Folder(TrialFolder),
    /// An ensemble's files, for dev and test.
    Stored([PathBuf; 2]),
    /// Answers from outside the store, for dev and test. A pipe can be read only once, so they are held.
    Outside {
        answers: [Option<Arc<PredictionFile>>; 2],
        place: PathBuf,
        is_model: bool,
    },
}

impl PartialEq for Source {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Folder(a), Self::Folder(b)) => a == b,
            (Self::Stored(a), Self::Stored(b)) => a == b,
            _ => false,
        }
    }
}

impl Run {
    /// Works while the run is training, too.
    pub fn open(folder: RunFolder) -> Result<Self> {
        let (store, record) = (Store::around(&folder.path), folder.record()?);
        let outcome = |arm: &ArmRecord, link: &TrialLink| {
            // While this run waited, another may have finished the model, on other questions.
            let record = store
                .trial_named(&link.trial)
                .record()?
                .filter(|record| !record.outcome.status.is_finished() || record.questions == arm.questions);
            Ok(record.map(|record| record.outcome).unwrap_or_default())
        };
        let mut run = Self::with_outcomes(folder, record, outcome)?;
        let results = [run.read_ensemble(), run.folder.audits().map(|audits| run.audits = audits)];
        run.unread = results.into_iter().filter_map(Result::err).map(|error| super::cause_of(&error)).collect();
        Ok(run)
    }

    pub fn with_outcomes(
        folder: RunFolder,
        record: RunRecord,
        outcome: impl Fn(&ArmRecord, &TrialLink) -> Result<Outcome>,
    ) -> Result<Self> {
        let (store, mut arms) = (Store::around(&folder.path), Vec::new());
        let warnings: Arc<[String]> = record.warnings.clone().into();
        let namings = record.arms.iter().map(|arm| Naming {
            name: &arm.name,
            variant: &arm.variant,
            label: arm.label.as_deref(),
            point: &arm.point,
        });
        for (arm, label) in record.arms.iter().zip(short_names(&namings.collect::<Vec<_>>())) {
            let trial = |link: &TrialLink| {
                Ok(TrialResults::in_folder(link.seed, outcome(arm, link)?, store.trial_named(&link.trial)))
            };
            let trials = arm.trials.iter().map(trial).collect::<Result<Vec<_>>>()?;
            let (confirmations, trials) =
                trials.into_iter().partition(|trial| record.compare.confirm_seeds.contains(&trial.seed));
            arms.push(ArmResults {
                name: arm.name.clone(),
                label,
                variant: arm.variant.clone(),
                variant_label: arm.label.clone().unwrap_or_else(|| arm.variant.clone()),
                point: arm.point.clone(),
                select_on: arm.select_on.clone(),
                questions: arm.questions.clone(),
                origin: Origin::of_arm(&store, arm, warnings.clone()),
                best_of: 1,
                trials,
                confirmations,
                is_confirmed: false,
            });
        }
        Ok(Self {
            folder,
            record,
            arms,
            ensemble: None,
            audits: Vec::new(),
            unread: Vec::new(),
            repeating_dev: OnceLock::new(),
        })
    }

    pub(super) fn read_ensemble(&mut self) -> Result<()> {
        let folder = self.folder.ensemble();
        self.ensemble = folder.record()?.map(|record| {
            let questions = self.arm(&record.best_member).map(|arm| arm.questions.clone()).unwrap_or_default();
            let names = record.members.iter().map(|member| &member.name).chain([&record.best_member]);
            let members = names.filter_map(|name| self.arm(name));
            let origin = members.map(|member| member.origin.clone()).reduce(Origin::joined).unwrap_or_default();
            (ArmResults { questions, origin, ..ArmResults::of_ensemble(&folder, &record) }, record)
        });
        Ok(())
    }

    /// The spec's name and the version.
    pub fn title(&self) -> String {
        let folder = self.folder.path.canonicalize().unwrap_or_else(|_| self.folder.path.clone());
        format!("{}/{}", self.record.name, folder.file_name().unwrap_or_default().to_string_lossy())
    }

    pub fn variants(&self) -> Vec<String> {
        self.arms.iter().map(|arm| &arm.variant).collect::<IndexSet<_>>().into_iter().cloned().collect()
    }

    /// The arms, and then the ensemble.
    pub fn everything(&self) -> impl Iterator<Item = &ArmResults> {
        self.arms.iter().chain(self.ensemble.as_ref().map(|(arm, _)| arm))
    }

    pub fn arm(&self, name: &str) -> Option<&ArmResults> {
        self.everything().find(|arm| arm.name == name)
    }

    /// The short name of an arm, or else the name as it is.
    pub fn label_of<'a>(&'a self, name: &'a str) -> &'a str {
        self.arm(name).map_or(name, |arm| &arm.label)
    }

    /// The arms of a variant, or the one arm of that name.
    pub fn named(&self, name: &str) -> Result<Vec<&ArmResults>, Problem> {
        let arms: Vec<_> = self.everything().filter(|arm| arm.is_named(name)).collect();
        if arms.is_empty() {
            let known: IndexSet<_> = self.everything().flat_map(|arm| [arm.variant.as_str(), &arm.name]).collect();
            return Err(Problem::new(format!("{} has no variant or arm `{name}`", self.title())).suggest(name, known));
        }
        Ok(arms)
    }

    /// What a name means: the arm, or the variant's best on dev.
    pub fn chosen(&self, name: &str) -> Result<ArmResults, Problem> {
        Ok(self.pick(&self.named(name)?))
    }

    /// The best of one or more arms on dev, which then stands for them all.
    pub(super) fn pick(&self, arms: &[&ArmResults]) -> ArmResults {
        ArmResults { best_of: arms.len(), ..self.best(arms.iter().copied()).unwrap_or(arms[0]).clone() }
    }

    /// The arm with the best mean dev accuracy. Ties go to the first.
    pub fn best<'a>(&self, arms: impl IntoIterator<Item = &'a ArmResults>) -> Option<&'a ArmResults> {
        let arms: Vec<_> = arms.into_iter().collect();
        let sets = self.choosing_sets(&arms);
        let rated = arms.into_iter().map(|arm| (arm, self.dev_accuracy(arm, &sets)));
        rated.reduce(|best, next| if next.1 > best.1 { next } else { best }).map(|(arm, _)| arm)
    }

    /// By arm, the mean dev accuracy that a search goes by.
    pub fn dev_accuracies(&self, variant: &str) -> HashMap<&str, f64> {
        let arms: Vec<_> = self.arms.iter().filter(|arm| arm.variant == variant).collect();
        let sets = self.choosing_sets(&arms);
        arms.into_iter().filter_map(|arm| Some((arm.name.as_str(), self.dev_accuracy(arm, &sets)?))).collect()
    }

    /// The mean over seeds, with a question that is in several of the sets counted once.
    fn dev_accuracy(&self, arm: &ArmResults, sets: &[String]) -> Option<f64> {
        let recorded = arm.spread(Split::Dev, sets)?.mean;
        let find_repeats = || {
            let texts = Texts::read(&self.arms, Split::Dev).ok()?;
            let mut seen = HashSet::new();
            let mut distinct = self.arms.iter().filter(|arm| seen.insert(hash(arm.questions.as_slice())));
            distinct.any(|arm| texts.has_repeats(arm)).then_some(texts)
        };
        let counted_once = || {
            let texts =
                (arm.dev_sets(sets).len() > 1).then(|| self.repeating_dev.get_or_init(find_repeats))?.as_ref()?;
            let files = arm.files(Split::Dev).and_then(Joined::of).ok()?.files;
            let pooled = Questions::of(&files, &[arm], texts).on(sets);
            Some(Spread::of(pooled.tally(&files).iter().map(|right| pooled.accuracy(right)))?.mean)
        };
        counted_once().or(Some(recorded))
    }

    /// The dev sets on which these arms compete: those of `compare.on`, or else any that one of them selects on.
    pub(super) fn choosing_sets(&self, arms: &[&ArmResults]) -> Vec<String> {
        let on = &self.record.compare.on;
        if !on.is_empty() && arms.iter().any(|arm| arm.spread(Split::Dev, on).is_some()) {
            return on.clone();
        }
        arms.iter().flat_map(|arm| &arm.select_on).collect::<IndexSet<_>>().into_iter().cloned().collect()
    }
}

impl ArmResults {
    pub fn alone(name: String, trials: Vec<TrialResults>) -> Self {
        Self {
            variant: name.clone(),
            variant_label: name.clone(),
            label: name.clone(),
            name,
            trials,
            ..Self::default()
        }
    }

    pub fn of_ensemble(folder: &EnsembleFolder, record: &EnsembleRecord) -> Self {
        let trial = |seed: &crate::store::SeedRecord| {
            let outcome =
                Outcome { status: Status::Done, dev: seed.dev.clone(), test: seed.test.clone(), ..Outcome::default() };
            let paths = [Split::Dev, Split::Test].map(|split| folder.predictions(seed.seed, split));
            TrialResults { seed: seed.seed, outcome, source: Source::Stored(paths) }
        };
        Self::alone(ENSEMBLE.to_owned(), record.seeds.iter().map(trial).collect())
    }

    /// Answers from outside the store: for dev and for test, one file for each seed. `place` holds them, or their model.
    pub fn outside(name: String, place: &Path, answers: [Vec<PredictionFile>; 2], is_model: bool) -> Result<Self> {
        let [dev, test] = answers.each_ref().map(Vec::len);
        if dev != test && dev.min(test) > 0 {
            let problem = Problem::in_file(place, format!("there are {dev} seeds for dev, and {test} for test"));
            return Err(problem.hint("give each seed one file of each, with its split in the name").into());
        }
        let seeds = dev.max(test) as u64;
        let mut answers = answers.map(Vec::into_iter);
        let trial = |seed| {
            let answers = answers.each_mut().map(|files| files.next().map(Arc::new));
            let outcome = Outcome { status: Status::Done, ..Outcome::default() };
            TrialResults { seed, outcome, source: Source::Outside { answers, place: place.to_owned(), is_model } }
        };
        Ok(Self::alone(name, if seeds == 1 { 0..=0 } else { 1..=seeds }.map(trial).collect()))
    }

    pub fn all_trials(&self) -> impl Iterator<Item = &TrialResults> {
        self.trials.iter().chain(&self.confirmations)
    }

    /// The arm on its confirmation seeds alone, once one of them has finished.
    pub(super) fn confirmed(&self) -> Option<Self> {
        let trials =
            self.confirmations.iter().any(|trial| trial.outcome.status.is_finished()).then_some(&self.confirmations)?;
        let origin = Origin { chooses_on_dev: self.origin.chooses_on_dev || self.best_of > 1, ..self.origin.clone() };
        Some(Self {
            trials: trials.clone(),
            confirmations: Vec::new(),
            best_of: 1,
            is_confirmed: true,
            origin,
            ..self.clone()
        })
    }

    pub(super) fn is_named(&self, name: &str) -> bool {
        [&self.variant, &self.variant_label, &self.name, &self.label].iter().any(|own| *own == name)
    }

    pub(super) fn has_trials_of(&self, other: &Self) -> bool {
        self.finished().map(|trial| &trial.source).eq(other.finished().map(|trial| &trial.source))
    }

    /// Where nothing is random, all its seeds lead to one trial.
    pub fn distinct_trials(&self) -> &[TrialResults] {
        match &self.trials[..] {
            [first, second, ..] if first.source == second.source => &self.trials[..1],
            trials => trials,
        }
    }

    /// Whether its figures are one draw from those that other seeds would give.
    pub(super) fn is_one_draw(&self) -> bool {
        self.origin.is_random && self.finished().count() == 1
    }

    /// Collapsed trials count.
    pub fn finished(&self) -> impl Iterator<Item = &TrialResults> {
        self.distinct_trials().iter().filter(|trial| trial.outcome.status.is_finished())
    }

    /// Whether every trial has ended, well or not.
    pub fn is_settled(&self) -> bool {
        self.seeds_with(Status::Pending).is_empty()
    }

    pub fn seeds_with(&self, status: Status) -> Vec<u64> {
        self.distinct_trials().iter().filter(|trial| trial.outcome.status == status).map(|trial| trial.seed).collect()
    }

    /// Accuracy over seeds, on these sets together.
    pub fn spread(&self, split: Split, sets: &[String]) -> Option<Spread> {
        Spread::of(self.finished().filter_map(|trial| trial.accuracy(split).on(sets)))
    }

    /// Those of its sets with dev labels that this list covers.
    pub(super) fn dev_sets(&self, sets: &[String]) -> Vec<String> {
        let own = self.finished().take(1).flat_map(|trial| trial.outcome.dev.sets.keys());
        own.filter(|set| super::covers(sets, set)).cloned().collect()
    }

    /// The mean over finished trials. None where Tripos did not train them.
    pub fn mean_work(&self, count: WorkCount) -> Option<f64> {
        Spread::of(self.work().map(|work| count(work) as f64)).map(|spread| spread.mean)
    }

    /// That of each finished trial that Tripos trained.
    pub(super) fn work(&self) -> impl Iterator<Item = &Work> {
        self.finished().map(|trial| &trial.outcome.work).filter(|work| work.questions_seen > 0)
    }

    pub(super) fn files(&self, split: Split) -> Result<Vec<PredictionFile>> {
        use rayon::prelude::*;
        self.finished().collect::<Vec<_>>().par_iter().map(|trial| trial.file(split)).collect()
    }
}

impl TrialResults {
    pub fn in_folder(seed: u64, outcome: Outcome, folder: TrialFolder) -> Self {
        Self { seed, outcome, source: Source::Folder(folder) }
    }

    pub fn folder(&self) -> Option<&TrialFolder> {
        match &self.source {
            Source::Folder(folder) => Some(folder),
            _ => None,
        }
    }

    /// The folder that answers new questions for it, if there is one.
    pub fn model(&self) -> Option<&Path> {
        match &self.source {
            Source::Folder(folder) => Some(&folder.path),
            Source::Outside { place, is_model: true, .. } => Some(place),
            _ => None,
        }
    }

    pub fn accuracy(&self, split: Split) -> &Accuracy {
        if split == Split::Dev { &self.outcome.dev } else { &self.outcome.test }
    }

    pub(super) fn file(&self, split: Split) -> Result<PredictionFile> {
        let side = usize::from(split != Split::Dev);
        match &self.source {
            Source::Folder(folder) => read_predictions(&folder.predictions(split)),
            Source::Stored(paths) => read_predictions(&paths[side]),
            Source::Outside { answers, place, .. } => answers[side].as_deref().cloned().ok_or_else(|| {
                let problem = Problem::in_file(place, format!("there are no {split} predictions here"));
                problem.hint("a file whose name holds `dev` or `test` is of that split alone").into()
            }),
        }
    }
}
