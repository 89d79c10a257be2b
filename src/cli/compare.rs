use std::path::Path;

use clap::Args;
use clap::builder::RangedU64ValueParser;
use indexmap::IndexSet;

use super::flags::{EvaluatedSplit, UncertaintyFlag};
use super::output::{Output, paragraphs, table, warn, warning_lines};
use super::sides::{Judged, RankFlags, SIDES_HELP, SideFlags};
use crate::analysis::{
    ArmResults, Change, Effect, Findings, Format, Ranking, Results, Revision, Run, Scope, Style,
    TableKind, Target, compare,
};
use crate::data::Split;
use crate::{Problem, Result};

/// Say which differences in accuracy are real, or rank many sides
#[derive(Args)]
#[command(after_help = SIDES_HELP, mut_arg("spread", |spread| spread.requires("format")))]
pub(super) struct Compare {
    /// A run, to compare as its spec says; a baseline A and a side B, for B minus A; or three or more, to rank
    #[arg(value_name = "SIDE", required = true)]
    arguments: Vec<String>,
    /// Sets to compare on, each by itself; `all` pools them, and so does a ranking [default: the spec's, or else all and each]
    #[arg(long, value_name = "SET", value_delimiter = ',')]
    on: Vec<String>,
    /// [default: test]
    #[arg(long)]
    split: Option<EvaluatedSplit>,
    /// Within one run, the variant or arm to compare the others with
    #[arg(long, value_name = "NAME")]
    baseline: Option<String>,
    /// A tag of the questions or `set`, for a verdict on each value; within one run, also axes to compare point by point
    #[arg(long, value_name = "TAG|AXIS", value_delimiter = ',')]
    by: Vec<String>,
    /// Also forecast the detectable difference with these numbers of seeds
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = RangedU64ValueParser::<usize>::new().range(2..))]
    seeds: Vec<usize>,
    /// List the questions that one side wins and the other loses
    #[arg(long)]
    questions: bool,
    /// How many sides of a ranking to print
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = RangedU64ValueParser::<usize>::new().range(1..))]
    top: usize,
    /// Print only the tables, for a paper or a spreadsheet
    #[arg(long, conflicts_with = "questions")]
    format: Option<Format>,
    #[command(flatten)]
    uncertainty: UncertaintyFlag,
    #[command(flatten)]
    ranks: RankFlags,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    sides: SideFlags,
}

impl Compare {
    pub fn execute(self) -> Result<()> {
        let judged = self
            .sides
            .open(&self.arguments, self.split.map(Into::into))?;
        if self.baseline.is_some() && (self.arguments.len() > 1 || self.ranks.rank) {
            let problem = Problem::new("`--baseline` is for the pairs within one run");
            return Err(problem
                .hint("of two sides the first is the baseline, and a ranking has none")
                .into());
        }
        let findings = match &self.arguments[..] {
            arguments if self.ranks.rank || arguments.len() > 2 => return self.rank(&judged),
            [a, b] => self.between(&judged, [a, b])?,
            _ if !judged.are_runs() => return Err(alone(&judged)),
            _ => {
                let judge = |run: &Run| self.within(run, judged.split);
                let (runs, corrections) = judged.runs(judge)?;
                Findings {
                    corrections,
                    ..judge(&runs[0])?
                }
            }
        };
        judged.print(&self.output, &findings, |findings| {
            let Some(format) = self.format else {
                return describe_findings(findings) + &describe_questions(findings);
            };
            warn(findings.warnings.sentences());
            tell(findings.corrections.as_ref());
            let style = Style::new(format, TableKind::List, self.uncertainty.spread);
            style.with_origin(
                findings.render(style),
                &judged.versions,
                findings.corrections.as_ref(),
            )
        })
    }

    fn rank(&self, judged: &Judged<'_>) -> Result<()> {
        if self.questions || !self.seeds.is_empty() {
            let problem =
                Problem::new("`--questions` and `--seeds` are for a pair, and not for a ranking");
            return Err(problem
                .hint("name two sides; `tripos questions` lists those that many get wrong")
                .into());
        }
        let tag = one_tag(self.by.iter())?;
        let mut panel = judged.panel(self.ranks, &[])?;
        let ranking = judged.rank(&mut panel, &self.on, tag)?;
        judged.print(&self.output, &ranking, |ranking| {
            let Some(format) = self.format else {
                return describe_ranking(ranking, self.top);
            };
            warn(ranking.warnings.sentences());
            tell(ranking.corrections.as_ref());
            let results = Results::from_ranking(ranking, &panel);
            let style = Style::new(format, TableKind::Ranking, self.uncertainty.spread);
            style.with_origin(
                results.render(style),
                &judged.versions,
                ranking.corrections.as_ref(),
            )
        })
    }

    fn scope<'a>(&'a self, sets: &'a [String], split: Split, by_tag: Option<&'a str>) -> Scope<'a> {
        Scope {
            sets,
            split,
            by_tag,
            lists_questions: self.questions,
            only_shared: self.sides.shared,
            seeds: &self.seeds,
        }
    }

    fn within(&self, run: &Run, split: Split) -> Result<Findings> {
        let mut settings = run.record.compare.clone();
        if self.baseline.is_some() {
            settings.baseline = self.baseline.clone();
            settings.pairs = Vec::new();
        }
        let axes: IndexSet<_> = run
            .arms
            .iter()
            .flat_map(|arm| arm.point.keys())
            .map(String::as_str)
            .collect();
        let (by_axes, tags): (Vec<_>, Vec<_>) = self
            .by
            .iter()
            .partition(|name| axes.contains(name.as_str()));
        let known_tags = if tags.is_empty() {
            IndexSet::new()
        } else {
            run.tags(split)?
        };
        if let Some(unknown) = tags.iter().find(|&&tag| !known_tags.contains(tag)) {
            let problem = Problem::new(format!(
                "the run has no axis `{unknown}`, and its questions have no such tag"
            ));
            return Err(problem
                .suggest(
                    unknown,
                    axes.into_iter()
                        .chain(known_tags.iter().map(String::as_str)),
                )
                .into());
        }
        if !by_axes.is_empty() {
            settings.by = by_axes.into_iter().cloned().collect();
        }
        let sets = if self.on.is_empty() {
            &settings.on
        } else {
            &self.on
        };
        let findings = run.findings(
            &settings,
            self.scope(sets, split, one_tag(tags.into_iter())?),
        )?;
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

    fn between(&self, judged: &Judged<'_>, arguments: [&String; 2]) -> Result<Findings> {
        let scope = self.scope(&self.on, judged.split, one_tag(self.by.iter())?);
        let [a, b] = arguments.map(|argument| {
            Target::find_on(&judged.store, argument, &judged.columns, judged.split)
        });
        let targets = [a?, b?];
        let [mut baselines, mut arms] = targets.each_ref().map(Target::arms);
        if let Some(data) = &judged.data {
            baselines
                .iter_mut()
                .chain(&mut arms)
                .try_for_each(|arm| arm.use_data(data))?;
        }
        let is_each_with_each = baselines.len() == 1 || arms.len() == 1;
        if baselines.iter().any(|baseline| {
            arms.iter()
                .any(|arm| arm.name == baseline.name || arm.label == baseline.label)
        }) {
            for (side, arms) in [&mut baselines, &mut arms].into_iter().enumerate() {
                for arm in arms {
                    arm.name = targets[side].qualified(arguments[side], &arm.name);
                    arm.label = targets[side].qualified(arguments[side], &arm.label);
                }
            }
        }
        let pairs = baselines
            .iter()
            .flat_map(|baseline| arms.iter().map(move |arm| [baseline, arm]));
        let mut pairs: Vec<_> = pairs
            .filter(|[baseline, arm]| is_each_with_each || baseline.variant == arm.variant)
            .map(|pair| pair.map(ArmResults::clone))
            .collect();
        if pairs.is_empty() {
            return Err(Problem::new("the two runs have no variant in common")
                .hint("name an arm of each, as RUN:ARM")
                .into());
        }
        let before = compare(&pairs, scope)?;
        let Some(corrections) = &judged.corrections else {
            return Ok(before);
        };
        for arm in pairs.iter_mut().flatten() {
            arm.key.corrections = Some(corrections.clone());
        }
        let after = compare(&pairs, scope)?;
        let changes = Change::between(before.outcomes(), after.outcomes());
        Ok(Findings {
            corrections: Some(Revision::new(corrections, changes)?),
            ..after
        })
    }
}

/// Why one side that is no run cannot be compared.
fn alone(judged: &Judged<'_>) -> crate::Error {
    let argument = &judged.arguments[0];
    let problem = Problem::new(format!(
        "`{argument}` is no run, so it needs something to be compared with"
    ));
    if Path::new(argument).is_dir() {
        let each = Path::new(argument).join("*");
        let hint = format!(
            "name a second one or, if it holds a file for each model, write `{}`",
            each.display()
        );
        return problem.hint(hint).into();
    }
    let found = Target::find(&judged.store, argument, &judged.columns);
    found
        .err()
        .unwrap_or_else(|| problem.hint("name a second one").into())
}

fn one_tag<'a>(mut tags: impl Iterator<Item = &'a String>) -> Result<Option<&'a str>, Problem> {
    let first = tags.next();
    match tags.next() {
        Some(second) => Err(Problem::new(format!(
            "`--by` takes one tag, and `{second}` is a second"
        ))
        .hint("compare by each in turn")),
        None => Ok(first.map(String::as_str)),
    }
}

/// On stderr, where stdout holds only a table.
pub(super) fn tell(revision: Option<&Revision>) {
    for line in revision.iter().flat_map(|revision| revision.lines()) {
        tracing::info!("{line}");
    }
}

fn describe_ranking(ranking: &Ranking, top: usize) -> String {
    let with_legend = |(rows, legend)| format!("{}\n{legend}", table(&rows));
    let mut lines = ranking.verdicts();
    let count = ranking.overall.ranking.len();
    if count > top {
        lines.push(format!("{top} of {count} sides are shown; `--top {count}`, `--format csv` and `--json` give all."));
    }
    lines.extend(ranking.corrections.iter().flat_map(Revision::lines));
    lines.extend(warning_lines(&ranking.warnings));
    paragraphs(vec![
        with_legend(ranking.pictured_table(top)),
        ranking.tag_table(top).map(with_legend).unwrap_or_default(),
        lines.join("\n"),
    ])
}

fn describe_findings(findings: &Findings) -> String {
    let effects = Effect::caption(&findings.effects)
        .map(|caption| (caption, Effect::table(&findings.effects)));
    let captioned = effects
        .into_iter()
        .chain(findings.tag_tables())
        .chain(findings.prompts.iter().flat_map(|study| study.tables()));
    let verdicts = findings
        .verdicts()
        .map(|comparison| comparison.sentences.join("\n  "));
    let lines = verdicts
        .chain(findings.prompts.iter().flat_map(|study| study.verdicts()))
        .chain(findings.corrections.iter().flat_map(Revision::lines))
        .chain(warning_lines(&findings.warnings));
    let mut parts = vec![table(&findings.table())];
    parts.extend(captioned.map(|(caption, rows)| format!("{caption}\n{}", table(&rows))));
    parts.push(Vec::from_iter(lines).join("\n"));
    paragraphs(parts)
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
