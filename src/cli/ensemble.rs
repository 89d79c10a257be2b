use std::path::PathBuf;

use clap::Args;
use serde::Serialize;
use serde_json::json;

use super::flags::{RunsFlag, refuse_to_overwrite};
use super::output::{Output, table};
use crate::analysis::{self, Arm, EnsembleSummary, Target, Trial};
use crate::spec::EnsembleSettings;
use crate::store::EnsembleFolder;
use crate::{Problem, Registry, Result};

/// Weight members' probabilities on dev, and report on test
#[derive(Args)]
pub(super) struct Ensemble {
    /// A run, whose variants are the members; or two or more members, each RUN:ARM or a trial's folder
    #[arg(required_unless_present = "dev", conflicts_with_all = ["dev", "test"])]
    targets: Vec<String>,
    /// Each member's predictions on dev
    #[arg(long, value_name = "FILE", num_args = 1..)]
    dev: Vec<PathBuf>,
    /// Their predictions on test, in the same order
    #[arg(long, value_name = "FILE", num_args = 1..)]
    test: Vec<PathBuf>,
    /// `fixed`, `uniform`, `random_search` or `greedy` [default: the run's, or else random_search]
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
    runs: RunsFlag,
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    summary: EnsembleSummary,
    warnings: Vec<String>,
}

impl Ensemble {
    pub fn execute(self, registry: &Registry) -> Result<()> {
        self.out.iter().try_for_each(|out| refuse_to_overwrite(out))?;
        let ensemble = self.fit(registry)?;
        self.out.iter().try_for_each(|out| ensemble.write(&EnsembleFolder { path: out.clone() }))?;
        let report = Report { summary: EnsembleSummary::of(&ensemble.record), warnings: ensemble.warnings };
        self.output.print(&report, |Report { summary, warnings }| {
            let warnings: String = warnings.iter().map(|warning| format!("warning: {warning}\n")).collect();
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
        let store = self.runs.store()?;
        let targets = self.targets.iter().map(|target| Target::find(&store, target)).collect::<Result<Vec<_>>>()?;
        if let [Target::Run(run)] = &targets[..] {
            let mut base = run.record.ensemble.clone();
            // Another method keeps the members that only the old one's weights named.
            for settings in base.iter_mut().filter(|_| self.method.is_some() || !self.weights.is_empty()) {
                settings.scope.members = settings.member_names(registry, run.variants())?;
            }
            let names = self.settings(registry, base.as_ref(), None)?.member_names(registry, run.variants())?;
            return analysis::Ensemble::of_run(registry, run, &self.settings(registry, base.as_ref(), Some(&names))?);
        }
        let members = if targets.is_empty() { self.files()? } else { self.named_members(&targets)? };
        let names: Vec<_> = members.iter().map(|member| member.name.clone()).collect();
        if names.len() < 2 || indexmap::IndexSet::<_>::from_iter(&names).len() < names.len() {
            return Err(Problem::new("an ensemble needs two or more members, and none twice").into());
        }
        let settings = self.settings(registry, None, Some(&names))?;
        if !settings.scope.members.is_empty() {
            return Err(Problem::new("`members` chooses among a run's arms")
                .hint("name one run, or leave it out")
                .into());
        }
        analysis::Ensemble::fit(registry, &members, &settings, !targets.is_empty() || !self.test.is_empty())
    }

    fn named_members(&self, targets: &[Target]) -> Result<Vec<Arm>, Problem> {
        if let Some(file) = self.targets.iter().find(|target| std::path::Path::new(target).is_file()) {
            return Err(Problem::new(format!("{file} holds one split, and a member needs two"))
                .hint("pass files after `--dev` and `--test`"));
        }
        let of_target = |(target, argument): (&Target, &String)| {
            let name = |arm: &Arm| {
                if matches!(target, Target::Run(_)) { format!("{argument}:{}", arm.name) } else { argument.clone() }
            };
            target.arms().into_iter().map(|arm| Arm { name: name(&arm), ..arm }).collect::<Vec<_>>()
        };
        Ok(targets.iter().zip(&self.targets).flat_map(of_target).collect())
    }

    fn files(&self) -> Result<Vec<Arm>, Problem> {
        if !self.test.is_empty() && self.test.len() != self.dev.len() {
            let problem =
                Problem::new(format!("there are {} dev files and {} test files", self.dev.len(), self.test.len()));
            return Err(problem.hint("give each member one of each, in the same order"));
        }
        let member = |(index, dev): (usize, &PathBuf)| {
            let test = self.test.get(index).cloned().unwrap_or_default();
            Arm::alone(dev.display().to_string(), vec![Trial::in_files(0, dev.clone(), test)])
        };
        Ok(self.dev.iter().enumerate().map(member).collect())
    }

    /// `--weights` counts only once the members' names are known.
    fn settings(
        &self,
        registry: &Registry,
        base: Option<&EnsembleSettings>,
        names: Option<&[String]>,
    ) -> Result<EnsembleSettings> {
        let mut laid_over = json!({});
        match names.filter(|_| !self.weights.is_empty()) {
            Some(names) if names.len() != self.weights.len() => {
                return Err(Problem::new(format!(
                    "there are {} weights for {} members",
                    self.weights.len(),
                    names.len()
                ))
                .at("--weights")
                .into());
            }
            Some(names) => {
                laid_over = json!({ "type": "fixed", "weights": indexmap::IndexMap::<_, _>::from_iter(names.iter().zip(&self.weights)) })
            }
            None => {}
        }
        if let Some(method) = self.method.as_ref().filter(|_| names.is_some() || self.weights.is_empty()) {
            laid_over["type"] = json!(method);
        }
        EnsembleSettings::from_flags(registry, base, &laid_over, &self.overrides)
    }
}
