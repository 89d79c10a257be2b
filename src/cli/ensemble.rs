use std::path::{Path, PathBuf};

use clap::Args;
use serde::Serialize;
use serde_json::json;

use super::flags::{ColumnFlags, MachineFlags};
use super::new_folder::refuse_to_overwrite;
use super::output::{Output, table};
use super::versions::announce_versions;
use crate::analysis::{self, ArmResults, EnsembleSummary, Target};
use crate::data::Split;
use crate::data::answers::PredictionFile;
use crate::spec::EnsembleSettings;
use crate::store::{EnsembleFolder, Store};
use crate::{Predictor, Problem, Registry, Result};

/// Weight members' probabilities on dev, and report on test
#[derive(Args)]
pub(super) struct Ensemble {
    /// A run, whose variants are the members; one RUN:ARM, whose seeds are; or members, each RUN:ARM, a trial's folder,
    /// a Transformers multiple-choice model, or a folder of dev and test predictions
    #[arg(required_unless_present = "dev")]
    targets: Vec<String>,
    /// Further members' predictions on dev
    #[arg(long, value_name = "FILE", num_args = 1..)]
    dev: Vec<PathBuf>,
    /// Their predictions on test, in the same order
    #[arg(long, value_name = "FILE", num_args = 1..)]
    test: Vec<PathBuf>,
    /// `fixed`, `uniform`, `random_search` or `greedy` [default: the run's, or else random_search; uniform for seeds]
    #[arg(long = "type", value_name = "TYPE")]
    method: Option<String>,
    /// Fixed weights, in the members' order
    #[arg(long, value_name = "W,W", value_delimiter = ',')]
    weights: Vec<f64>,
    /// A key of [ensemble], such as `draws=1000`, `on=["college"]` or `members=["a", "b"]`
    #[arg(long = "set", value_name = "KEY=VALUE")]
    overrides: Vec<String>,
    /// A new folder for its weights and predictions, which `predict` and `compare` take
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    columns: ColumnFlags,
    #[command(flatten)]
    machine: MachineFlags,
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    summary: EnsembleSummary,
    warnings: Vec<String>,
}

impl Ensemble {
    pub fn execute(self, registry: &Registry) -> Result<()> {
        self.out
            .iter()
            .try_for_each(|out| refuse_to_overwrite(out))?;
        let ensemble = self.fit(registry)?;
        self.out
            .iter()
            .try_for_each(|out| ensemble.write(&EnsembleFolder { path: out.clone() }))?;
        let report = Report {
            summary: EnsembleSummary::new(&ensemble.record, None),
            warnings: ensemble.warnings,
        };
        self.output.print(&report, |Report { summary, warnings }| {
            let warnings: String = warnings
                .iter()
                .map(|warning| format!("warning: {warning}\n"))
                .collect();
            format!(
                "{}\n\n{}: dev {}, test {}\n{warnings}",
                table(&summary.table()),
                summary.method,
                summary.dev.with_set_names(),
                summary.test.with_set_names()
            )
        })
    }

    fn fit(&self, registry: &Registry) -> Result<analysis::Ensemble> {
        let store = Store::new(&self.machine.load()?.runs);
        announce_versions(&store, &self.targets);
        let columns = self.columns.read()?;
        // A checkpoint answers the other members' questions, so it is read after them.
        let find = |argument: &String| match Path::new(argument).join("config.json").exists() {
            true => Ok(None),
            false => Target::find(&store, argument, &columns).map(Some),
        };
        let targets = self.targets.iter().map(find).collect::<Result<Vec<_>>>()?;
        if let ([Some(Target::Run(run))], []) = (&targets[..], &self.dev[..]) {
            let mut base = run.record.ensemble.clone();
            // Another method keeps the members that only the old one's weights named.
            for settings in base
                .iter_mut()
                .filter(|_| self.method.is_some() || !self.weights.is_empty())
            {
                settings.scope.members = settings.member_names(registry, run.variants())?;
            }
            let names = self
                .settings(registry, base.as_ref(), None)?
                .member_names(registry, run.variants())?;
            return analysis::Ensemble::from_run(
                registry,
                run,
                &self.settings(registry, base.as_ref(), Some(&names))?,
            );
        }
        let members = [self.named_members(registry, &targets)?, self.files()?].concat();
        if let ([arm], false) = (&members[..], targets.is_empty()) {
            let seeds: Vec<_> = arm.seeds().into_iter().map(|seed| seed.name).collect();
            let uniform =
                EnsembleSettings::from_flags(registry, None, &json!({ "type": "uniform" }), &[])?;
            return analysis::Ensemble::from_seeds(
                registry,
                arm,
                &self.settings(registry, Some(&uniform), Some(&seeds))?,
            );
        }
        let names: Vec<_> = members.iter().map(|member| member.name.clone()).collect();
        if names.len() < 2 || indexmap::IndexSet::<_>::from_iter(&names).len() < names.len() {
            return Err(
                Problem::new("an ensemble needs two or more members, and none twice").into(),
            );
        }
        let settings = self.settings(registry, None, Some(&names))?;
        if !settings.scope.members.is_empty() {
            return Err(Problem::new("`members` chooses among a run's arms")
                .hint("name one run, or leave it out")
                .into());
        }
        analysis::Ensemble::fit(
            registry,
            &members,
            &settings,
            self.dev.is_empty() || !self.test.is_empty(),
        )
    }

    fn named_members(
        &self,
        registry: &Registry,
        targets: &[Option<Target>],
    ) -> Result<Vec<ArmResults>> {
        if let Some(file) = self
            .targets
            .iter()
            .find(|target| Path::new(target).is_file())
        {
            let problem = Problem::new(format!("{file} holds one split, and a member needs two"));
            return Err(problem.hint("pass files after `--dev` and `--test`").into());
        }
        let reference = targets
            .iter()
            .flatten()
            .flat_map(Target::arms)
            .find(|arm| arm.origin.store.is_some());
        let mut members = Vec::new();
        for (target, argument) in targets.iter().zip(&self.targets) {
            match target {
                Some(run @ Target::Run(_)) => {
                    members.extend(run.arms().into_iter().map(|arm| ArmResults {
                        name: format!("{argument}:{}", arm.name),
                        ..arm
                    }));
                }
                Some(Target::Arm(arm)) => members.push(ArmResults {
                    name: argument.clone(),
                    ..(**arm).clone()
                }),
                None => {
                    members.push(self.predict_member(registry, argument, reference.as_ref())?)
                }
            }
        }
        Ok(members)
    }

    /// A checkpoint's answers to the questions of `reference`.
    fn predict_member(
        &self,
        registry: &Registry,
        argument: &str,
        reference: Option<&ArmResults>,
    ) -> Result<ArmResults> {
        let folder = Path::new(argument);
        let Some((reference, store)) =
            reference.and_then(|arm| Some((arm, arm.origin.store.as_ref()?)))
        else {
            let problem = Problem::in_file(folder, "this model has no questions to answer");
            return Err(problem
                .hint("add a member that is RUN:ARM, or pass the output of `tripos predict` after `--dev` and `--test`")
                .into());
        };
        let sets = store.sets(&reference.questions)?;
        let predictor = Predictor::open(registry, folder, &self.machine.load()?)?;
        let answers = |split| {
            let of_sets = sets.iter().map(|(name, set)| {
                predictor.predict(name, set.passages(split).into_iter().cloned().collect())
            });
            Ok::<_, crate::Error>(vec![PredictionFile::new(
                folder.to_owned(),
                of_sets.collect::<Result<Vec<_>>>()?.concat(),
            )])
        };
        let arm = ArmResults::from_external(
            argument.to_owned(),
            folder,
            [answers(Split::Dev)?, answers(Split::Test)?],
            true,
        )?;
        Ok(ArmResults {
            questions: reference.questions.clone(),
            ..arm
        })
    }

    fn files(&self) -> Result<Vec<ArmResults>> {
        if !self.test.is_empty() && self.test.len() != self.dev.len() {
            let problem = Problem::new(format!(
                "there are {} dev files and {} test files",
                self.dev.len(),
                self.test.len()
            ));
            return Err(problem
                .hint("give each member one of each, in the same order")
                .into());
        }
        let columns = self.columns.read()?;
        let member = |(index, dev): (usize, &PathBuf)| {
            let test = self
                .test
                .get(index)
                .map(|test| PredictionFile::read_seeds(test, Split::Test, &columns))
                .transpose()?;
            let answers = [
                PredictionFile::read_seeds(dev, Split::Dev, &columns)?,
                test.unwrap_or_default(),
            ];
            ArmResults::from_external(dev.display().to_string(), dev, answers, false)
        };
        self.dev.iter().enumerate().map(member).collect()
    }

    /// `--weights` counts only once the members' names are known.
    fn settings(
        &self,
        registry: &Registry,
        base: Option<&EnsembleSettings>,
        names: Option<&[String]>,
    ) -> Result<EnsembleSettings> {
        let mut keys = json!({});
        if let Some(names) = names.filter(|_| !self.weights.is_empty()) {
            if names.len() != self.weights.len() {
                let message = format!(
                    "there are {} weights for {} members",
                    self.weights.len(),
                    names.len()
                );
                return Err(Problem::new(message).at("--weights").into());
            }
            let weights: indexmap::IndexMap<_, _> = names.iter().zip(&self.weights).collect();
            keys = json!({ "type": "fixed", "weights": weights });
        }
        if let Some(method) = self
            .method
            .as_ref()
            .filter(|_| names.is_some() || self.weights.is_empty())
        {
            keys["type"] = json!(method);
        }
        EnsembleSettings::from_flags(registry, base, &keys, &self.overrides)
    }
}
