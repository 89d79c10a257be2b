use std::path::Path;

use clap::Args;
use clap::builder::RangedU64ValueParser;

use super::flags::{ColumnFlags, EvaluatedSplit, RunsFlag};
use super::output::{Output, paragraphs, table, warn};
use crate::analysis::{ArmResults, Effect, Findings, Format, Run, Scope, Target, compare};
use crate::data::Split;
use crate::{Problem, Result};

/// Say which differences in accuracy are real
#[derive(Args)]
#[command(
    after_help = "A and B are each a run (its folder, or its name for the latest), RUN:ARM, a trial's folder, a file of predictions, or a folder with such a file for each seed."
)]
pub(super) struct Compare {
    /// The baseline or, alone, a run to compare as its spec says
    a: String,
    /// What to compare with it; differences are B minus A
    b: Option<String>,
    /// Sets to compare on, each by itself; `all` pools them [default: the spec's, or else all and each]
    #[arg(long, value_name = "SET", value_delimiter = ',')]
    on: Vec<String>,
    /// [default: test]
    #[arg(long)]
    split: Option<EvaluatedSplit>,
    /// Within one run, the variant or arm to compare the others with
    #[arg(long, value_name = "NAME", conflicts_with = "b")]
    baseline: Option<String>,
    /// Within one run, axes to compare point by point
    #[arg(long, value_name = "AXIS", value_delimiter = ',', conflicts_with = "b")]
    by: Vec<String>,
    /// Also forecast the detectable difference with these numbers of seeds
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = RangedU64ValueParser::<usize>::new().range(2..))]
    seeds: Vec<usize>,
    /// List the questions that one side wins and the other loses
    #[arg(long)]
    questions: bool,
    /// Leave out the questions that a file of answers lacks, in place of counting them as wrong
    #[arg(long)]
    shared: bool,
    /// Print only the tables, for a paper or a spreadsheet
    #[arg(long, conflicts_with = "questions")]
    format: Option<Format>,
    #[command(flatten)]
    columns: ColumnFlags,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    runs: RunsFlag,
}

impl Compare {
    pub fn execute(self) -> Result<()> {
        let store = self.runs.store()?;
        let columns = self.columns.read()?;
        let findings = match (Target::find(&store, &self.a, &columns)?, &self.b) {
            (Target::Run(run), None) => self.within(&run)?,
            (_, None) => {
                return Err(Problem::new(format!(
                    "`{}` is no run, so it needs something to be compared with",
                    self.a
                ))
                .hint("name a second one")
                .into());
            }
            (a, Some(b)) => {
                self.between([(&self.a, a), (b, Target::find(&store, b, &columns)?)])?
            }
        };
        self.output.print(&findings, |findings| {
            let Some(format) = self.format else {
                return describe_findings(findings) + &describe_questions(findings);
            };
            warn(findings.warnings.sentences());
            findings.render(format)
        })
    }

    fn scope<'a>(&'a self, sets: &'a [String], split: Split) -> Scope<'a> {
        Scope {
            sets,
            split,
            lists_questions: self.questions,
            only_shared: self.shared,
            seeds: &self.seeds,
        }
    }

    fn within(&self, run: &Run) -> Result<Findings> {
        let mut settings = run.record.compare.clone();
        if self.baseline.is_some() {
            settings.baseline = self.baseline.clone();
            settings.pairs = Vec::new();
        }
        let axes: indexmap::IndexSet<_> = run
            .arms
            .iter()
            .flat_map(|arm| arm.point.keys())
            .map(String::as_str)
            .collect();
        if let Some(unknown) = self.by.iter().find(|axis| !axes.contains(axis.as_str())) {
            return Err(Problem::new(format!("the run has no axis `{unknown}`"))
                .suggest(unknown, axes)
                .into());
        }
        if !self.by.is_empty() {
            settings.by = self.by.clone();
        }
        let sets = if self.on.is_empty() {
            &settings.on
        } else {
            &self.on
        };
        let split = self.split.map_or_else(|| run.verdict_split(), Into::into);
        let findings = run.findings(&settings, self.scope(sets, split))?;
        if findings.comparisons.is_empty()
            && findings.effects.is_empty()
            && findings.prompts.is_none()
        {
            return Err(
                Problem::new(format!("{} has no two arms to compare", run.title()))
                    .hint("name a second run, or `--baseline ARM`")
                    .into(),
            );
        }
        Ok(findings)
    }

    fn between(&self, targets: [(&String, Target); 2]) -> Result<Findings> {
        // A file such as dev.jsonl says which split the other side must take.
        let mut files = targets
            .iter()
            .map(|(argument, _)| Path::new(argument))
            .filter(|path| path.is_file());
        let named = files.find_map(|path| Split::named(&path.file_stem()?.to_string_lossy()));
        let split = self
            .split
            .map(Into::into)
            .or(named.filter(|&split| split == Split::Dev))
            .unwrap_or(Split::Test);
        let [mut baselines, mut arms] = [0, 1].map(|side| targets[side].1.arms());
        let is_each_with_each = baselines.len() == 1 || arms.len() == 1;
        if baselines.iter().any(|baseline| {
            arms.iter()
                .any(|arm| arm.name == baseline.name || arm.label == baseline.label)
        }) {
            for ((argument, target), arms) in targets.iter().zip([&mut baselines, &mut arms]) {
                let qualified = |name: &str| match target {
                    Target::Run(run) => format!("{}:{name}", run.title()),
                    Target::Arm(_) => (*argument).clone(),
                };
                for arm in arms {
                    arm.name = qualified(&arm.name);
                    arm.label = qualified(&arm.label);
                }
            }
        }
        let pairs = baselines
            .iter()
            .flat_map(|baseline| arms.iter().map(move |arm| [baseline, arm]));
        let pairs: Vec<_> = pairs
            .filter(|[baseline, arm]| is_each_with_each || baseline.variant == arm.variant)
            .map(|pair| pair.map(ArmResults::clone))
            .collect();
        if pairs.is_empty() {
            return Err(Problem::new("the two runs have no variant in common")
                .hint("name an arm of each, as RUN:ARM")
                .into());
        }
        compare(&pairs, self.scope(&self.on, split))
    }
}

pub(super) fn describe_findings(findings: &Findings) -> String {
    let verdicts = findings
        .verdicts()
        .map(|comparison| comparison.verdict.clone())
        .chain(findings.prompts.iter().flat_map(|study| study.verdicts()));
    let prompts = findings.prompts.iter().flat_map(|study| study.tables());
    let prompts = prompts.map(|(caption, rows)| format!("{caption}\n{}", table(&rows)));
    let warnings = findings
        .warnings
        .sentences()
        .into_iter()
        .map(|warning| format!("warning: {warning}"));
    let effects = Effect::caption(&findings.effects)
        .map(|caption| format!("{caption}\n{}", table(&Effect::table(&findings.effects))));
    paragraphs(vec![
        table(&findings.table()),
        effects.unwrap_or_default(),
        paragraphs(prompts.collect()),
        verdicts.chain(warnings).collect::<Vec<_>>().join("\n"),
    ])
}

fn describe_questions(findings: &Findings) -> String {
    let mut text = String::new();
    for (comparison, decided) in findings
        .comparisons
        .iter()
        .filter_map(|comparison| Some((comparison, comparison.decided.as_ref()?)))
    {
        for (winner, loser, questions) in [
            (
                &comparison.arm_label,
                &comparison.baseline_label,
                &decided.won,
            ),
            (
                &comparison.baseline_label,
                &comparison.arm_label,
                &decided.lost,
            ),
        ] {
            text += &format!(
                "\n\n{winner} wins and {loser} loses, on {}:",
                comparison.set
            );
            text.extend(
                questions
                    .iter()
                    .map(|question| format!("\n  {} {}", question.set, question.id.escape_debug())),
            );
        }
    }
    text
}
