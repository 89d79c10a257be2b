//! An arm's trials, and where their answers are.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rayon::prelude::*;

use super::key_changes::KeyChanges;
use super::origin::Origin;
use crate::analysis::questions::{Breakdown, QuestionFiles, Questions, Texts};
use crate::analysis::stats::Spread;
use crate::base::names::{ENSEMBLE, covers};
use crate::data::Split;
use crate::data::answers::{Joined, PredictionFile};
use crate::methods::search::Point;
use crate::store::{
    EnsembleFolder, EnsembleRecord, SeedRecord, Store, TrialFolder, TrialLink, read_predictions,
};
use crate::train::outcome::{Outcome, Work};
use crate::{Accuracy, Problem, Result, Status};

/// Picks one figure from the work that a trial did.
pub(crate) type WorkCount = fn(&Work) -> usize;

/// Whatever has predictions for some seeds: an arm, an ensemble, one trial, or files of another tool.
#[derive(Clone, Default)]
pub(crate) struct ArmResults {
    pub name: String,
    /// Its short name, which people are shown.
    pub label: String,
    pub variant: String,
    pub variant_label: String,
    pub point: Point,
    pub select_on: Vec<String>,
    /// Empty where they are not known.
    pub questions: QuestionFiles,
    pub origin: Origin,
    pub key: KeyChanges,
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
    /// The names of the trials that its answers come from.
    rests_on: Vec<String>,
    /// For dev and test: answers from outside, since a pipe can be read only once, or with another key than is stored.
    held: [Option<Arc<PredictionFile>>; 2],
    /// Whether its stored predictions were found to be as they were written.
    is_verified: Arc<AtomicBool>,
}

#[derive(Clone, Debug)]
enum Source {
    Folder(TrialFolder),
    /// An ensemble's files, for dev and test.
    Stored([PathBuf; 2]),
    /// Answers from outside the store.
    Outside {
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

impl ArmResults {
    pub fn new(name: String, trials: Vec<TrialResults>) -> Self {
        Self {
            variant: name.clone(),
            variant_label: name.clone(),
            label: name.clone(),
            name,
            trials,
            ..Self::default()
        }
    }

    pub fn from_ensemble(folder: &EnsembleFolder, record: &EnsembleRecord) -> Self {
        let trial = |seed: &SeedRecord| {
            let outcome = Outcome {
                status: Status::Done,
                dev: seed.dev.clone(),
                test: seed.test.clone(),
                ..Outcome::default()
            };
            let paths = [Split::Dev, Split::Test].map(|split| folder.predictions(seed.seed, split));
            let members = seed.trials.iter().flatten().cloned();
            TrialResults {
                rests_on: members.map(|path| TrialFolder { path }.name()).collect(),
                ..TrialResults::new(seed.seed, outcome, Source::Stored(paths))
            }
        };
        Self::new(
            ENSEMBLE.to_owned(),
            record.seeds.iter().map(trial).collect(),
        )
    }

    /// Answers from outside the store: for dev and for test, one file for each seed. `place` holds them, or their model.
    pub fn from_external(
        name: String,
        place: &Path,
        answers: [Vec<PredictionFile>; 2],
        is_model: bool,
    ) -> Result<Self> {
        let [dev, test] = answers.each_ref().map(Vec::len);
        if dev != test && dev.min(test) > 0 {
            let problem = Problem::in_file(
                place,
                format!("there are {dev} seeds for dev, and {test} for test"),
            );
            return Err(problem
                .hint("give each seed one file of each, with its split in the name")
                .into());
        }
        let seeds = dev.max(test) as u64;
        let mut answers = answers.map(Vec::into_iter);
        let trial = |seed| {
            let held = answers.each_mut().map(|files| files.next().map(Arc::new));
            let outcome = Outcome {
                status: Status::Done,
                ..Outcome::default()
            };
            let place = place.to_owned();
            TrialResults {
                held,
                ..TrialResults::new(seed, outcome, Source::Outside { place, is_model })
            }
        };
        Ok(Self::new(
            name,
            if seeds == 1 { 0..=0 } else { 1..=seeds }
                .map(trial)
                .collect(),
        ))
    }

    pub fn all_trials(&self) -> impl Iterator<Item = &TrialResults> {
        self.trials.iter().chain(&self.confirmations)
    }

    /// Whether it stands for a sweep on the seeds that picked it, although it was given others.
    pub fn awaits_confirmation(&self) -> bool {
        self.best_of > 1 && !self.confirmations.is_empty()
    }

    /// The arm on its confirmation seeds alone, once one of them has finished.
    pub fn confirmed(&self) -> Option<Self> {
        let trials = self
            .confirmations
            .iter()
            .any(|trial| trial.outcome.status.is_finished())
            .then_some(&self.confirmations)?;
        let origin = Origin {
            chooses_on_dev: self.origin.chooses_on_dev || self.best_of > 1,
            ..self.origin.clone()
        };
        Some(Self {
            trials: trials.clone(),
            confirmations: Vec::new(),
            best_of: 1,
            is_confirmed: true,
            origin,
            ..self.clone()
        })
    }

    pub fn is_named(&self, name: &str) -> bool {
        [&self.variant, &self.variant_label, &self.name, &self.label]
            .iter()
            .any(|own| *own == name)
    }

    pub fn has_trials_of(&self, other: &Self) -> bool {
        self.finished()
            .map(|trial| &trial.source)
            .eq(other.finished().map(|trial| &trial.source))
    }

    /// Whether each seed's answers come, in part, from the same trained model as the other's.
    pub fn shares_models_with(&self, other: &Self) -> bool {
        let overlap = |(own, other): (&TrialResults, &TrialResults)| {
            own.rests_on
                .iter()
                .any(|name| other.rests_on.contains(name))
        };
        self.finished().count() == other.finished().count()
            && self.finished().zip(other.finished()).all(overlap)
    }

    /// Where nothing is random, all its seeds lead to one trial.
    pub fn distinct_trials(&self) -> &[TrialResults] {
        match &self.trials[..] {
            [first, second, ..] if first.source == second.source => &self.trials[..1],
            trials => trials,
        }
    }

    /// Whether its figures are one draw from those that other seeds would give.
    pub fn is_single_seed(&self) -> bool {
        self.origin.is_random && self.finished().count() == 1
    }

    /// Collapsed trials count.
    pub fn finished(&self) -> impl Iterator<Item = &TrialResults> {
        self.distinct_trials()
            .iter()
            .filter(|trial| trial.outcome.status.is_finished())
    }

    pub fn has_finished(&self) -> bool {
        self.finished().next().is_some()
    }

    /// Whether every trial has ended, well or not.
    pub fn has_ended(&self) -> bool {
        !self.has(Status::Pending)
    }

    pub fn has(&self, status: Status) -> bool {
        !self.seeds_with(status).is_empty()
    }

    pub fn seeds_with(&self, status: Status) -> Vec<u64> {
        self.distinct_trials()
            .iter()
            .filter(|trial| trial.outcome.status == status)
            .map(|trial| trial.seed)
            .collect()
    }

    /// Accuracy over seeds, on these sets together.
    pub fn spread(&self, split: Split, sets: &[String]) -> Option<Spread> {
        Spread::from_values(
            self.finished()
                .filter_map(|trial| trial.accuracy(split).on(sets)),
        )
    }

    /// Those of its sets with dev labels that this list covers.
    pub fn dev_sets(&self, sets: &[String]) -> Vec<String> {
        let own = self
            .finished()
            .take(1)
            .flat_map(|trial| trial.outcome.dev.sets.keys());
        own.filter(|set| covers(sets, set)).cloned().collect()
    }

    /// The mean over finished trials. None where Tripos did not train them.
    pub fn mean_work(&self, count: impl Fn(&Work) -> usize) -> Option<f64> {
        let trained = self
            .finished()
            .map(|trial| &trial.outcome.work)
            .filter(|work| work.questions_seen > 0);
        Some(Spread::from_values(trained.map(|work| count(work) as f64))?.mean)
    }

    pub fn files(&self, split: Split) -> Result<Vec<PredictionFile>> {
        self.finished()
            .collect::<Vec<_>>()
            .par_iter()
            .map(|trial| trial.file(split))
            .collect()
    }

    /// Its seeds' answers, question by question.
    pub fn answers(&self, split: Split) -> Result<Joined> {
        let mut joined = Joined::new(self.files(split)?)?;
        self.key.correct(&mut joined.files, split);
        Ok(joined)
    }

    /// Frees those that it holds in memory.
    pub fn release_answers(&mut self) {
        for trial in self.trials.iter_mut().chain(&mut self.confirmations) {
            trial.held = Default::default();
        }
    }

    pub fn add_texts(&self, texts: &mut Texts, split: Split) -> Result<()> {
        match (self.key.data_on(split), &self.origin.store) {
            (Some(data), _) => texts.insert_data(data, &self.questions),
            (None, Some(store)) => texts.read(store, &self.questions, split)?,
            (None, None) => {}
        }
        Ok(())
    }

    /// Nothing could show that a file with neither text nor labels has its options in another order than this arm.
    pub fn require_source_order(
        &self,
        files: &[PredictionFile],
        texts: &Texts,
    ) -> Result<(), Problem> {
        let is_blind = |file: &PredictionFile| {
            !file.has_text() && file.rows.iter().all(|row| row.label.is_none())
        };
        if files.iter().any(is_blind)
            && texts.lacks_source_order(&self.questions, &self.origin.shuffled_sets)
        {
            let message = format!(
                "{} is stored with its options shuffled, and the other side has no labels",
                self.label
            );
            return Err(Problem::new(message)
                .hint("run its spec again, which stores them in the source's order"));
        }
        Ok(())
    }

    /// The labelled questions in these answers of its own.
    pub fn labelled<'a>(&self, files: &'a [PredictionFile], texts: &'a Texts) -> Questions<'a> {
        Questions::new(files, &[&self.questions], texts)
    }

    pub fn breakdown(&self, split: Split) -> Result<Breakdown> {
        Ok(Breakdown::new(
            &self.questions,
            &self.answers(split)?,
            &read_texts([self], split)?,
            split,
        ))
    }
}

impl TrialResults {
    fn new(seed: u64, outcome: Outcome, source: Source) -> Self {
        Self {
            seed,
            outcome,
            source,
            rests_on: Vec::new(),
            held: Default::default(),
            is_verified: Arc::default(),
        }
    }

    pub fn in_folder(seed: u64, outcome: Outcome, folder: TrialFolder) -> Self {
        Self::new(seed, outcome, Source::Folder(folder))
    }

    pub fn from_link(store: &Store, link: &TrialLink, outcome: Outcome) -> Self {
        Self {
            rests_on: vec![link.trial.clone(), link.model().to_owned()],
            ..Self::in_folder(link.seed, outcome, store.trial_named(&link.trial))
        }
    }

    pub fn hold(&mut self, split: Split, answers: PredictionFile) {
        self.held[usize::from(split != Split::Dev)] = Some(Arc::new(answers));
    }

    /// Spares every later reading the check.
    pub fn mark_verified(&self) {
        self.is_verified.store(true, Ordering::Relaxed);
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
            Source::Outside {
                place,
                is_model: true,
            } => Some(place),
            _ => None,
        }
    }

    pub fn accuracy(&self, split: Split) -> &Accuracy {
        if split == Split::Dev {
            &self.outcome.dev
        } else {
            &self.outcome.test
        }
    }

    pub fn file(&self, split: Split) -> Result<PredictionFile> {
        let side = usize::from(split != Split::Dev);
        if let Some(held) = self.held[side].as_deref() {
            return Ok(held.clone());
        }
        match &self.source {
            Source::Folder(folder) if self.is_verified.load(Ordering::Relaxed) => {
                PredictionFile::stored(&folder.predictions(split))
            }
            Source::Folder(folder) => read_predictions(&folder.predictions(split)),
            Source::Stored(paths) => read_predictions(&paths[side]),
            Source::Outside { place, .. } => {
                let problem =
                    Problem::in_file(place, format!("there are no {split} predictions here"));
                Err(problem
                    .hint("a file whose name holds `dev` or `test` is of that split alone")
                    .into())
            }
        }
    }
}

/// The stored text of these arms' questions.
pub(crate) fn read_texts<'a>(
    arms: impl IntoIterator<Item = &'a ArmResults>,
    split: Split,
) -> Result<Texts> {
    let mut texts = Texts::default();
    for arm in arms {
        arm.add_texts(&mut texts, split)?;
    }
    Ok(texts)
}
