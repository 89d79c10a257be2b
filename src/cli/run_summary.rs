//! The screen that ends a run: its answer, and then its table.

use indexmap::IndexSet;

use super::output::{counted, paragraphs, table, warning_lines};
use crate::analysis::{ArmSummary, Comparison, Conclusions};
use crate::base::terminal::{on_one_line, shell_line};
use crate::{RunResult, Status, TrialResult};

const MAX_ARMS: usize = 10;
const MAX_VERDICTS: usize = 4;

pub(super) fn count(result: &RunResult, status: Status) -> usize {
    let trials = result.trials.iter();
    trials.filter(|trial| trial.status == status).count()
}

pub(super) fn describe(result: &RunResult) -> String {
    let conclusions = &result.conclusions;
    let headline = conclusions.headline();
    let mut answer = Vec::from_iter((!result.is_complete).then(|| {
        let pending = counted(count(result, Status::Pending), "trial");
        format!("Stopped with {pending} to do, so this may change. Run again to resume.")
    }));
    answer.push(headline.sentence);
    answer.extend(headline.comparison.and_then(Comparison::describe_power));
    answer.extend(other_verdicts(conclusions, headline.comparison));
    let warnings = warning_lines(&conclusions.findings.warnings).collect();
    let lines = |lines: Vec<String>| {
        let lines = lines.iter().map(|line| on_one_line(line));
        Vec::from_iter(lines).join("\n")
    };
    paragraphs(vec![
        lines(answer),
        arms(&conclusions.arms),
        lines(warnings),
        pointers(result).join("\n"),
    ])
}

/// Each variant's best on dev comes first into a table that is too long.
fn arms(arms: &[ArmSummary]) -> String {
    let mut shown: Vec<_> = arms.iter().enumerate().collect();
    shown.sort_by_key(|(_, arm)| !arm.chosen);
    shown.truncate(MAX_ARMS);
    shown.sort_by_key(|&(index, _)| index);
    let shown: Vec<_> = shown.into_iter().map(|(_, arm)| arm.clone()).collect();
    let rest = match arms.len() - shown.len() {
        0 => String::new(),
        rest => format!("\nThe report has {}.", counted(rest, "more arm")),
    };
    table(&ArmSummary::table(&shown)) + &rest
}

/// Clear ones first.
fn other_verdicts(conclusions: &Conclusions, told: Option<&Comparison>) -> Vec<String> {
    let is_told = |row| told.is_some_and(|told| std::ptr::eq(told, row));
    let findings = &conclusions.findings;
    let mut rows: Vec<_> = findings.verdicts().filter(|&row| !is_told(row)).collect();
    rows.sort_by_key(|row| !row.contrast.is_clear());
    let prompts = findings.prompts.iter().flat_map(|study| study.verdicts());
    let mut lines: Vec<_> = prompts.skip(usize::from(told.is_none())).collect();
    lines.extend(rows.iter().map(|row| row.sentences[0].clone()));
    if let Some(rest @ 1..) = lines.len().checked_sub(MAX_VERDICTS) {
        lines.truncate(MAX_VERDICTS);
        lines.push(format!("The report has {}.", counted(rest, "more verdict")));
    }
    lines
}

fn pointers(result: &RunResult) -> Vec<String> {
    let kind = |trial: &TrialResult| match trial.status {
        Status::Failed => "failed",
        Status::Pending => "to do",
        _ if trial.cached => "stored already",
        _ if trial.trained => "trained",
        _ => "answered without training",
    };
    let kinds: IndexSet<_> = result.trials.iter().map(kind).collect();
    let counts = kinds.into_iter().map(|wanted| {
        let trials = result.trials.iter().filter(|trial| kind(trial) == wanted);
        format!("{} {wanted}", trials.count())
    });
    let run = result.run.to_string_lossy();
    let command = |name| shell_line(["tripos", name, &run]);
    let mut lines = vec![
        format!("version: {}", result.version),
        format!("trials: {}", Vec::from_iter(counts).join(", ")),
    ];
    if count(result, Status::Failed) > 0 {
        lines.push(format!("errors: {}", command("show")));
    }
    let findings = &result.conclusions.findings;
    if !findings.comparisons.is_empty() || !findings.effects.is_empty() {
        lines.push(format!("details: {}", command("compare")));
    }
    lines.push(format!("report: {}", result.report.display()));
    lines
}
