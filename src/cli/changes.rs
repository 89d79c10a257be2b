//! What has changed since a run's last version, in words.

use indexmap::IndexSet;

use super::output::counted;
use crate::base::names::joined_names;
use crate::base::terminal::on_one_line;
use crate::study::plan::Changes;

const MAX_REASONS: usize = 10;
const MAX_NAMED_ARMS: usize = 3;

/// `arms` is how many the study has.
pub(super) fn describe(changes: &Changes, arms: usize) -> String {
    let Changes { since, reasons, .. } = changes;
    let mut lines = vec![match changes.new_trials {
        0 => format!("Changed since {since}, which takes no training:"),
        count => format!(
            "Changed since {since}, which makes {}:",
            counted(count, "new trial")
        ),
    }];
    let reach = |labels: &IndexSet<String>| match labels.len() {
        count if count == arms => String::new(),
        ..=MAX_NAMED_ARMS => format!("in {}: ", Vec::from_iter(labels.clone()).join(" and ")),
        count => format!("in {count} arms: "),
    };
    for (reason, labels) in reasons.iter().take(MAX_REASONS) {
        lines.push(format!("  {}{reason}", on_one_line(&reach(labels))));
    }
    if let Some(more @ 1..) = reasons.len().checked_sub(MAX_REASONS) {
        lines.push(format!("  and {more} more, which `check --json` lists"));
    }
    lines.join("\n")
}

pub(super) fn warning(changes: &Changes) -> Option<String> {
    let sets = Vec::from_iter(changes.changed_tests.clone());
    (!sets.is_empty()).then(|| {
        format!(
            "the test questions of {} have changed since {}, so the two versions' accuracies are not comparable",
            joined_names(&sets),
            changes.since.run
        )
    })
}
