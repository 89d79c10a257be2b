//! Weighted averages of members' probabilities, fitted on dev and reported on test.

use std::path::PathBuf;

use indexmap::{IndexMap, IndexSet};

use super::arm::{ArmResults, TrialResults, read_texts};
use super::run::Run;
use crate::analysis::questions::{Questions, Texts};
use crate::data::Split;
use crate::data::answers::{Joined, PredictionFile};
use crate::data::prediction::{NO_ANSWER, likeliest, lot};
use crate::methods::weighting::Members;
use crate::spec::EnsembleSettings;
use crate::store::{EnsembleFolder, EnsembleRecord, MemberRecord, SeedRecord};
use crate::{Accuracy, Prediction, Problem, Registry, Result};

/// The weighted average of the members' answers to one question. A member that gave none has no preference.
pub(crate) fn mix<'a>(
    question: &Prediction,
    answers: impl IntoIterator<Item = (&'a Prediction, f64)>,
) -> Prediction {
    let answers: Vec<_> = answers
        .into_iter()
        .filter(|&(_, weight)| weight > 0.0)
        .collect();
    let lengths = answers.iter().map(|(answer, _)| answer.probabilities.len());
    let options = lengths.max().unwrap_or(0);
    let mut probabilities = vec![0.0; options];
    for (answer, weight) in &answers {
        for (option, sum) in probabilities.iter_mut().enumerate() {
            *sum += *weight as f32 * share(answer, option, options);
        }
    }
    Prediction {
        prediction: match options {
            0 => NO_ANSWER,
            _ => likeliest(&probabilities, &question.id),
        },
        probabilities,
        truncated: answers.iter().any(|(answer, _)| answer.truncated),
        reply: None,
        ..question.clone()
    }
}

fn share(answer: &Prediction, option: usize, options: usize) -> f32 {
    let stated = answer.probabilities.get(option).copied();
    stated.unwrap_or(1.0 / options as f32)
}

pub(crate) struct Ensemble {
    /// Its trials' paths are as they were opened, until it is written.
    pub record: EnsembleRecord,
    pub warnings: Vec<String>,
    /// For each seed, dev and test.
    predictions: Vec<[Vec<Prediction>; 2]>,
}

impl Ensemble {
    pub fn from_run(registry: &Registry, run: &Run, settings: &EnsembleSettings) -> Result<Self> {
        let mut settings = settings.clone();
        if settings.scope.on.is_empty() {
            settings.scope.on.clone_from(&run.record.compare.on);
        }
        let names = settings.member_names(registry, run.variants())?;
        let members = names
            .iter()
            .map(|name| run.chosen(name))
            .collect::<Result<Vec<_>, _>>()?;
        match &members[..] {
            [arm] => Self::from_seeds(registry, arm, &settings),
            _ => Self::fit(registry, &members, &settings, true),
        }
    }

    /// One arm's seeds are its members, and it is compared with that arm.
    pub fn from_seeds(
        registry: &Registry,
        arm: &ArmResults,
        settings: &EnsembleSettings,
    ) -> Result<Self> {
        let members = arm.seeds();
        if members.len() < 2 {
            let problem = Problem::new(format!(
                "an ensemble needs two or more members, and {} has one seed",
                arm.name
            ));
            return Err(problem
                .hint("name more members, or train more seeds")
                .into());
        }
        let mut ensemble = Self::fit(registry, &members, settings, true)?;
        ensemble.record.best_member.clone_from(&arm.name);
        Ok(ensemble)
    }

    /// One weighting serves all seeds, and is fitted on their dev answers together.
    pub fn fit(
        registry: &Registry,
        members: &[ArmResults],
        settings: &EnsembleSettings,
        has_test: bool,
    ) -> Result<Self> {
        let seeds = by_seed(members)?;
        let mut warnings = IndexSet::new();
        // Without the text, files are still matched by their ids.
        let texts = |split| read_texts(members, split).unwrap_or_default();
        let mut answers = |split, texts: &Texts| {
            seeds
                .values()
                .map(|trials| join(members, trials, texts, split, &mut warnings))
                .collect::<Result<Vec<_>>>()
        };
        let dev_texts = texts(Split::Dev);
        let dev = answers(Split::Dev, &dev_texts)?;
        let fitting = on_dev(members, &dev, &dev_texts, &settings.scope.on)?;
        let weights = normalised(
            registry.build(&settings.method)?.weights(&fitting)?,
            members.len(),
        )?;
        let test = if has_test {
            answers(Split::Test, &texts(Split::Test))?
        } else {
            Vec::new()
        };

        let mixed = |joined: &Joined| {
            let mix_row = |(row, question)| {
                mix(
                    question,
                    joined
                        .files
                        .iter()
                        .map(|file| &file.rows[row])
                        .zip(weights.iter().copied()),
                )
            };
            let mut rows: Vec<_> = joined.questions().iter().enumerate().map(mix_row).collect();
            // Sets are listed in the spec's order everywhere.
            rows.sort_by_cached_key(|row| {
                members
                    .iter()
                    .find_map(|member| member.questions.get_index_of(&row.set))
            });
            rows
        };
        let mut seed_records = Vec::new();
        let mut predictions = Vec::new();
        for (index, (&seed, trials)) in seeds.iter().enumerate() {
            let dev = mixed(&dev[index]);
            let test = test.get(index).map(mixed).unwrap_or_default();
            let trials = trials
                .iter()
                .map(|trial| trial.model().map(PathBuf::from))
                .collect();
            seed_records.push(SeedRecord {
                seed,
                trials,
                dev: Accuracy::from_predictions(&dev),
                test: Accuracy::from_predictions(&test),
            });
            predictions.push([dev, test]);
        }
        let alone: Vec<_> = (0..members.len())
            .map(|member| fitting.alone(member))
            .collect();
        let member = |index: usize| MemberRecord {
            name: members[index].name.clone(),
            weight: weights[index],
            dev: fitting.score(&alone[index]).accuracy,
        };
        if members
            .iter()
            .any(|member| member.distinct_trials().len() > seeds.len())
        {
            warnings.insert(format!(
                "The ensemble has only the seeds that every member finished: {:?}.",
                Vec::from_iter(seeds.keys())
            ));
        }
        let record = EnsembleRecord {
            settings: settings.clone(),
            members: (0..members.len()).map(member).collect(),
            best_member: members[fitting.best(&alone)].name.clone(),
            seeds: seed_records,
        };
        Ok(Self {
            record,
            warnings: warnings.into_iter().collect(),
            predictions,
        })
    }

    pub fn write(&self, folder: &EnsembleFolder) -> Result<()> {
        let mut record = self.record.clone();
        for (seed, [dev, test]) in record.seeds.iter_mut().zip(&self.predictions) {
            folder.write_predictions(seed.seed, Split::Dev, dev)?;
            folder.write_predictions(seed.seed, Split::Test, test)?;
            for path in seed.trials.iter_mut().flatten() {
                *path = folder.relative_path_to(path)?;
            }
        }
        folder.write_record(&record)
    }
}

impl ArmResults {
    /// Each finished seed as an arm of its own.
    pub fn seeds(&self) -> Vec<Self> {
        let alone = |trial: &TrialResults| {
            let name = format!("{}, seed {}", self.name, trial.seed);
            Self {
                variant: name.clone(),
                name,
                label: format!("{}, seed {}", self.label, trial.seed),
                trials: vec![trial.clone()],
                ..self.clone()
            }
        };
        self.finished().map(alone).collect()
    }
}

/// Seed k's ensemble joins each member's seed k. A member with a single trial joins every seed, and the files of
/// another tool are taken in turn.
fn by_seed(members: &[ArmResults]) -> Result<IndexMap<u64, Vec<&TrialResults>>, Problem> {
    let is_stored = |member: &ArmResults| member.origin.store.is_some();
    let leader = members
        .iter()
        .min_by_key(|member| (member.distinct_trials().len() < 2, !is_stored(member)));
    let mut seeds = IndexMap::new();
    for (turn, seed) in leader
        .iter()
        .flat_map(|leader| &leader.trials)
        .map(|trial| trial.seed)
        .enumerate()
    {
        let trials = members
            .iter()
            .map(|member| match member.distinct_trials().len() {
                1 => member.finished().next(),
                _ if is_stored(member) => member.finished().find(|trial| trial.seed == seed),
                _ => member.finished().nth(turn),
            });
        seeds.extend(
            trials
                .collect::<Option<Vec<_>>>()
                .map(|trials| (seed, trials)),
        );
    }
    if seeds.is_empty() {
        return Err(Problem::new("no seed has finished in every member")
            .hint("run the spec again, or name other members"));
    }
    Ok(seeds)
}

fn join(
    members: &[ArmResults],
    trials: &[&TrialResults],
    texts: &Texts,
    split: Split,
    warnings: &mut IndexSet<String>,
) -> Result<Joined> {
    let mut files = trials
        .iter()
        .map(|trial| trial.file(split))
        .collect::<Result<Vec<_>>>()?;
    let sides = Vec::from_iter(members.iter().map(|member| &member.questions));
    if let Some(first) = sides.iter().find(|sets| !sets.is_empty()) {
        let shuffled = files
            .iter_mut()
            .zip(&sides)
            .filter(|(_, sets)| *sets != first);
        shuffled.for_each(|(file, sets)| texts.align(file, sets, first));
    }
    texts.identify(&mut files, &sides);
    let joined = Joined::new(files)?;
    for file in &joined.files {
        if let Some(row) = file
            .rows
            .iter()
            .find(|row| row.is_answered() && row.probabilities.is_empty())
        {
            return Err(Problem::in_file(
                &file.path,
                format!(
                    "the question `{}` has no `probabilities`, which an ensemble needs",
                    row.id
                ),
            )
            .into());
        }
    }
    if joined.left_out > 0 {
        let shared = joined.questions().len();
        if shared == 0 {
            let problem = Problem::new(format!("the members share no {split} question"));
            return Err(problem.hint(joined.mismatch().unwrap_or_default()).into());
        }
        warnings.insert(format!(
            "The members answer different {split} questions; only the {shared} that they share are used."
        ));
    }
    Ok(joined)
}

fn on_dev(
    members: &[ArmResults],
    dev: &[Joined],
    texts: &Texts,
    sets: &[String],
) -> Result<Members, Problem> {
    let mut questions = Vec::new();
    let sides = Vec::from_iter(members.iter().map(|member| &member.questions));
    for joined in dev {
        for item in Questions::new(&joined.files, &sides, texts)
            .on(sets)
            .items()
        {
            // `Members` gives a tie to the first option, so they go in the order of their lots.
            let mut order: Vec<_> = (0..item.options).collect();
            order.sort_by_cached_key(|&option| lot(&item.asked.id, option));
            let answer = |file: &PredictionFile| {
                let row = &file.rows[item.row];
                let stated =
                    |&at: &usize| f32::from(row.is_answered()) * share(row, at, item.options);
                order.iter().map(stated).collect()
            };
            let label = order.iter().position(|&option| option == item.label);
            questions.extend(label.map(|label| (label, joined.files.iter().map(answer).collect())));
        }
    }
    if questions.is_empty() {
        return Err(
            Problem::new("there is no labelled dev question to fit the weights on")
                .hint("check `on`, and the files' `label`"),
        );
    }
    let (names, variants) = members
        .iter()
        .map(|member| (member.name.clone(), member.variant.clone()))
        .unzip();
    Ok(Members::new(names, variants, &questions))
}

fn normalised(mut weights: Vec<f64>, members: usize) -> Result<Vec<f64>, Problem> {
    let sum: f64 = weights.iter().sum();
    if weights.len() != members || weights.iter().any(|weight| *weight < 0.0) || !sum.is_normal() {
        return Err(Problem::new(
            "an ensemble needs one weight for each member, none below 0 and some above",
        ));
    }
    // Weights that were scored as they are stay as they are, to the last bit.
    if (sum - 1.0).abs() > 1e-9 {
        weights.iter_mut().for_each(|weight| *weight /= sum);
    }
    Ok(weights)
}
