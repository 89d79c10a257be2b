//! A stored run, as arms and their trials.

use std::collections::{HashMap, HashSet};

use std::sync::{Arc, OnceLock};

use indexmap::{IndexMap, IndexSet};

use super::arm::{ArmResults, TrialResults, read_texts};
use super::origin::Origin;
use crate::analysis::questions::{SET_TAG, Texts, hash};
use crate::analysis::stats::group_by;
use crate::data::Split;
use crate::methods::search::{Naming, divisor_of, short_names};
use crate::store::{
    ArmAudit, ArmRecord, EnsembleRecord, RunFolder, RunRecord, Store, TrialLink, Version,
};
use crate::train::outcome::Outcome;
use crate::{Error, Problem, Result};

pub(crate) struct Run {
    pub folder: RunFolder,
    pub record: RunRecord,
    /// Those that train in full, in the order of `record.arms`.
    pub arms: Vec<ArmResults>,
    /// Those on the early rungs of a sweep. They enter no verdict, effect or ensemble.
    pub early_arms: Vec<ArmResults>,
    pub ensemble: Option<(ArmResults, EnsembleRecord)>,
    pub audits: Vec<ArmAudit>,
    /// Why its ensemble or its audits could not be read.
    pub unread: Vec<String>,
    /// The dev questions, if some arm has one in two sets.
    repeating_dev: OnceLock<Option<Texts>>,
}

impl Run {
    /// Works while the run is training, too.
    pub fn open(folder: RunFolder) -> Result<Self> {
        let store = Store::containing(&folder.path);
        let record = folder.record()?;
        let outcome = |arm: &ArmRecord, link: &TrialLink| {
            // While this run waited, another may have finished the model, on other questions.
            let record = store.trial_named(&link.trial).record()?.filter(|record| {
                !record.outcome.status.is_finished() || record.questions == arm.questions
            });
            Ok(record.map(|record| record.outcome).unwrap_or_default())
        };
        let mut run = Self::with_outcomes(folder, record, outcome)?;
        let results = [
            run.read_ensemble(),
            run.folder.audits().map(|audits| run.audits = audits),
        ];
        run.unread = results
            .into_iter()
            .filter_map(Result::err)
            .map(|error| describe_error(&error))
            .collect();
        Ok(run)
    }

    pub fn with_outcomes(
        folder: RunFolder,
        record: RunRecord,
        outcome: impl Fn(&ArmRecord, &TrialLink) -> Result<Outcome>,
    ) -> Result<Self> {
        let store = Store::containing(&folder.path);
        let mut arms = Vec::new();
        let warnings: Arc<[String]> = record.warnings.clone().into();
        let namings = record.arms.iter().map(|arm| Naming {
            name: &arm.name,
            variant: &arm.variant,
            label: arm.label.as_deref(),
            point: &arm.point,
        });
        for (arm, label) in record
            .arms
            .iter()
            .zip(short_names(&namings.collect::<Vec<_>>()))
        {
            let trial = |link| Ok(TrialResults::from_link(&store, link, outcome(arm, link)?));
            let trials = arm.trials.iter().map(trial).collect::<Result<Vec<_>>>()?;
            let (confirmations, trials) = trials
                .into_iter()
                .partition(|trial| record.compare.confirm_seeds.contains(&trial.seed));
            arms.push(ArmResults {
                name: arm.name.clone(),
                label,
                variant: arm.variant.clone(),
                variant_label: arm.label.clone().unwrap_or_else(|| arm.variant.clone()),
                point: arm.point.clone(),
                select_on: arm.select_on.clone(),
                questions: arm.questions.clone(),
                origin: Origin::from_arm(&store, arm, warnings.clone()),
                key: Default::default(),
                best_of: 1,
                trials,
                confirmations,
                is_confirmed: false,
            });
        }
        let (early_arms, arms) = arms.into_iter().partition(|arm| divisor_of(&arm.point) > 1);
        Ok(Self {
            folder,
            record,
            arms,
            early_arms,
            ensemble: None,
            audits: Vec::new(),
            unread: Vec::new(),
            repeating_dev: OnceLock::new(),
        })
    }

    pub fn read_ensemble(&mut self) -> Result<()> {
        let folder = self.folder.ensemble();
        self.ensemble = folder.record()?.map(|record| {
            let questions = self
                .arm(&record.best_member)
                .map(|arm| arm.questions.clone())
                .unwrap_or_default();
            let names = record
                .members
                .iter()
                .map(|member| &member.name)
                .chain([&record.best_member]);
            let members = names.filter_map(|name| self.arm(name));
            let origin = members
                .map(|member| member.origin.clone())
                .reduce(Origin::merge)
                .unwrap_or_default();
            (
                ArmResults {
                    questions,
                    origin,
                    ..ArmResults::from_ensemble(&folder, &record)
                },
                record,
            )
        });
        Ok(())
    }

    pub fn version(&self) -> Version {
        self.folder.version(&self.record.name)
    }

    /// The spec's name and the version.
    pub fn title(&self) -> String {
        self.version().run
    }

    /// One for each of `record.arms`.
    pub fn recorded_arms(&self) -> impl Iterator<Item = &ArmResults> {
        let mut full = self.arms.iter();
        let mut early = self.early_arms.iter();
        self.record
            .arms
            .iter()
            .filter_map(move |arm| match divisor_of(&arm.point) {
                1 => full.next(),
                _ => early.next(),
            })
    }

    pub fn variants(&self) -> Vec<String> {
        group_by(self.recorded_arms(), |arm| arm.variant.clone())
            .into_keys()
            .collect()
    }

    pub fn by_variant(&self) -> IndexMap<&str, Vec<&ArmResults>> {
        group_by(self.all_arms(), |arm| arm.variant.as_str())
    }

    /// Each variant's best arm on dev, and then the ensemble.
    pub fn chosen_arms(&self) -> Vec<&ArmResults> {
        self.by_variant()
            .into_values()
            .filter(|arms| can_choose(arms))
            .filter_map(|arms| self.best(arms))
            .collect()
    }

    /// Those of the variants that have no dev questions to choose by. Each stands for itself.
    pub fn unchosen_arms(&self) -> Vec<&ArmResults> {
        let variants = self.by_variant().into_values();
        variants
            .filter(|arms| !can_choose(arms))
            .flatten()
            .collect()
    }

    /// The arms, and then the ensemble.
    pub fn all_arms(&self) -> impl Iterator<Item = &ArmResults> {
        self.arms
            .iter()
            .chain(self.ensemble.as_ref().map(|(arm, _)| arm))
    }

    pub fn arm(&self, name: &str) -> Option<&ArmResults> {
        self.all_arms().find(|arm| arm.name == name)
    }

    /// The ensemble has none.
    pub fn arm_record(&self, name: &str) -> Option<&ArmRecord> {
        self.record.arms.iter().find(|arm| arm.name == name)
    }

    /// Those that its questions can be parted by.
    pub fn tags(&self, split: Split) -> Result<IndexSet<String>> {
        let texts = read_texts(&self.arms, split)?;
        Ok(texts.tags().chain([SET_TAG]).map(String::from).collect())
    }

    /// The short name of an arm, or else the name as it is.
    pub fn label_of<'a>(&'a self, name: &'a str) -> &'a str {
        self.arm(name).map_or(name, |arm| &arm.label)
    }

    /// The arms of a variant, or the one arm of that name.
    pub fn named(&self, name: &str) -> Result<Vec<&ArmResults>, Problem> {
        let arms: Vec<_> = self.all_arms().filter(|arm| arm.is_named(name)).collect();
        if arms.is_empty() {
            let known: IndexSet<_> = self
                .all_arms()
                .flat_map(|arm| [arm.variant.as_str(), &arm.name])
                .collect();
            return Err(
                Problem::new(format!("{} has no variant or arm `{name}`", self.title()))
                    .suggest(name, known),
            );
        }
        Ok(arms)
    }

    /// What a name means: the arm, or the variant's best on dev.
    pub fn chosen(&self, name: &str) -> Result<ArmResults, Problem> {
        let arms = self.named(name)?;
        if !can_choose(&arms) {
            let problem = Problem::new(format!(
                "`{name}` has {} arms, and no dev questions to choose among them",
                arms.len()
            ));
            return Err(problem.hint(format!("name one, such as `{}`", arms[0].label)));
        }
        Ok(self.pick(&arms))
    }

    /// The best of one or more arms on dev, which then stands for them all.
    pub fn pick(&self, arms: &[&ArmResults]) -> ArmResults {
        // Every point that a sweep tried is on its first rung.
        let early = self
            .early_arms
            .iter()
            .filter(|arm| arm.variant == arms[0].variant);
        let rungs = group_by(early, |arm| divisor_of(&arm.point));
        ArmResults {
            best_of: rungs.first().map_or(arms.len(), |(_, tried)| tried.len()),
            ..self.best(arms.iter().copied()).unwrap_or(arms[0]).clone()
        }
    }

    /// The arm with the best mean dev accuracy. Ties go to the first.
    pub fn best<'a>(
        &self,
        arms: impl IntoIterator<Item = &'a ArmResults>,
    ) -> Option<&'a ArmResults> {
        let arms: Vec<_> = arms.into_iter().collect();
        let sets = self.choosing_sets(&arms);
        let rated = arms
            .into_iter()
            .map(|arm| (arm, self.dev_accuracy(arm, &sets)));
        rated
            .reduce(|best, next| if next.1 > best.1 { next } else { best })
            .map(|(arm, _)| arm)
    }

    /// By arm, the mean dev accuracy that a search goes by.
    pub fn dev_accuracies(&self, variant: &str) -> HashMap<&str, f64> {
        let arms: Vec<_> = self
            .recorded_arms()
            .filter(|arm| arm.variant == variant)
            .collect();
        let sets = self.choosing_sets(&arms);
        arms.into_iter()
            .filter_map(|arm| Some((arm.name.as_str(), self.dev_accuracy(arm, &sets)?)))
            .collect()
    }

    /// The mean over seeds, with a question that is in several of the sets counted once.
    fn dev_accuracy(&self, arm: &ArmResults, sets: &[String]) -> Option<f64> {
        let recorded = arm.spread(Split::Dev, sets)?.mean;
        let find_repeats = || {
            let texts = read_texts(self.recorded_arms(), Split::Dev).ok()?;
            let mut seen = HashSet::new();
            let mut distinct = self
                .recorded_arms()
                .filter(|arm| seen.insert(hash(arm.questions.as_slice())));
            distinct
                .any(|arm| texts.has_repeats(&arm.questions))
                .then_some(texts)
        };
        let counted_once = || {
            let texts = (arm.dev_sets(sets).len() > 1)
                .then(|| self.repeating_dev.get_or_init(find_repeats))?
                .as_ref()?;
            let files = arm.answers(Split::Dev).ok()?.files;
            let pooled = arm.labelled(&files, texts).on(sets);
            Some(pooled.spread(&pooled.tally(&files))?.mean)
        };
        counted_once().or(Some(recorded))
    }

    /// The dev sets on which these arms compete: those of `compare.on`, or else any that one of them selects on.
    pub fn choosing_sets(&self, arms: &[&ArmResults]) -> Vec<String> {
        let on = &self.record.compare.on;
        if !on.is_empty() && arms.iter().any(|arm| arm.spread(Split::Dev, on).is_some()) {
            return on.clone();
        }
        arms.iter()
            .flat_map(|arm| &arm.select_on)
            .collect::<IndexSet<_>>()
            .into_iter()
            .cloned()
            .collect()
    }
}

/// Whether one of these arms may stand for them all. Only dev can say which.
pub(super) fn can_choose(arms: &[&ArmResults]) -> bool {
    arms.iter().any(|arm| arm.spread(Split::Dev, &[]).is_some())
        || arms.iter().all(|arm| arm.has_trials_of(arms[0]))
        || arms.len() < 2
}

/// An error's first problem, for use within a sentence.
pub(crate) fn describe_error(error: &Error) -> String {
    match error {
        Error::Input(problems) if !problems.is_empty() => {
            let place = problems[0]
                .place
                .as_ref()
                .map_or(String::new(), |place| format!(" ({place})"));
            format!("{}{place}", problems[0].message)
        }
        other => other.to_string(),
    }
}
