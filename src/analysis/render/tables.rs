//! What `audit` found, as a table and a warning.

use super::{Run, Table, joined_names};
use crate::store::ArmAudit;
use crate::warnings::{Cause, Warnings};

/// Below this share, only near ties change.
const MANY_CHANGED: f64 = 0.1;

impl ArmAudit {
    pub const CAPTION: &str = "In percent, as means over seeds. An answer has changed if any rotation of the options \
        changes it. The rotated accuracy is the mean over all rotations. Questions with an option that names others are left out.";

    pub fn table(run: &Run, audits: &[Self]) -> Table {
        let percent = |share: Option<f64>| share.map_or("-".to_owned(), |share| format!("{:.1}", 100.0 * share));
        let row = |audit: &Self| {
            let figures = [
                Some(audit.changed_by_order),
                audit.accuracy,
                audit.accuracy_rotated,
                audit.accuracy_without_passage,
                Some(audit.chance),
            ];
            let on = format!("{} {}", joined_names(&audit.sets), audit.split);
            [run.label_of(&audit.arm).to_owned(), on, audit.questions.to_string()]
                .into_iter()
                .chain(figures.map(percent))
                .collect()
        };
        let header = ["arm", "on", "questions", "changed by order", "accuracy", "rotated", "without passage", "chance"];
        Table {
            header: header.map(String::from).into(),
            rows: audits.iter().map(row).collect(),
            figures: 2..header.len(),
        }
    }

    pub(super) fn warn(&self, run: &Run, warnings: &mut Warnings) {
        if self.changed_by_order >= MANY_CHANGED {
            warnings.add(Cause::ORDER, format!("{:.0}% in {}", 100.0 * self.changed_by_order, run.label_of(&self.arm)));
        }
    }
}
