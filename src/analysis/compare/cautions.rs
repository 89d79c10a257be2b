//! Warnings of an arm's seeds, and of the files that hold its answers.

use super::arm::ArmResults;
use crate::Status;
use crate::analysis::questions::Texts;
use crate::base::warnings::{Cause, Warnings};
use crate::data::answers::{Joined, PredictionFile};

pub(super) fn warn_of_arm(arm: &ArmResults, warnings: &mut Warnings) {
    warnings.extend(arm.origin.warnings.iter());
    arm.key.warn(&arm.label, warnings);
    for (status, has_diverged, cause) in [
        (Status::Failed, false, Cause::FAILED),
        (Status::Pending, false, Cause::PENDING),
        (Status::Collapsed, false, Cause::COLLAPSED),
        (Status::Collapsed, true, Cause::DIVERGED),
    ] {
        let trials = arm.distinct_trials().iter().chain(&arm.confirmations);
        let trials = trials.filter(|trial| {
            trial.outcome.status == status && trial.outcome.diverged.is_some() == has_diverged
        });
        let seeds: Vec<_> = trials.map(|trial| trial.seed.to_string()).collect();
        if !seeds.is_empty() {
            let noun = if seeds.len() == 1 { "seed" } else { "seeds" };
            warnings.add(
                cause,
                format!("{noun} {} of {}", seeds.join(", "), arm.label),
            );
        }
    }
}

pub(super) fn warn_of_unanswered(label: &str, files: &[PredictionFile], warnings: &mut Warnings) {
    let rows = files.iter().flat_map(|file| &file.rows);
    let unanswered: Vec<_> = rows.clone().filter(|row| !row.is_answered()).collect();
    let replies = unanswered.iter().filter_map(|row| row.reply.as_ref());
    let cut = match replies.filter(|reply| reply.cut).count() {
        0 => String::new(),
        cut => format!(", {cut} of them cut short by `max_tokens` or the server"),
    };
    if !unanswered.is_empty() {
        let case = format!("{} of {} in {label}{cut}", unanswered.len(), rows.count());
        warnings.add(Cause::UNANSWERED, case);
    }
}

pub(super) fn warn_of_files(
    baseline: &ArmResults,
    arm: &ArmResults,
    joined: &Joined,
    texts: &Texts,
    warnings: &mut Warnings,
) {
    let names = format!("{} and {}", baseline.label, arm.label);
    if joined.left_out > 0 {
        let shared = joined.questions().len();
        warnings.add(
            Cause::OTHER_QUESTIONS,
            format!("of {names}, only the {shared} that they share are compared"),
        );
    } else if texts.differ(&baseline.questions, &arm.questions, joined.questions()) {
        warnings.add(
            Cause::OTHER_QUESTIONS,
            format!("{names} have different questions under the same ids"),
        );
    }
    for file in &joined.files {
        file.warn(warnings);
    }
    if joined
        .questions()
        .iter()
        .any(|question| question.passage.is_empty())
    {
        warnings.raise(Cause::NO_PASSAGES);
    }
}
