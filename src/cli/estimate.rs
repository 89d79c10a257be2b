//! What `check --estimate` adds for people.

use super::output::{counted, tabulate};
use crate::study::forecast::{ArmEstimate, Estimate, format_duration};

pub(super) fn describe(estimate: &Estimate) -> String {
    if estimate.trials == 0 {
        return "Nothing is left to train or evaluate.".to_owned();
    }
    let row = |arm: &ArmEstimate| {
        [
            arm.label.clone(),
            arm.trials.to_string(),
            format_duration(arm.trial_seconds),
            size(arm.trial_memory_bytes),
        ]
    };
    let arms = tabulate(
        ["arm", "trials to do", "time for each", "memory for each"],
        estimate.arms.iter().map(row),
        1..4,
    );
    let on_a_card = estimate.gpu_memory_bytes.map_or(String::new(), |bytes| {
        format!(", and {} on a GPU", size(bytes))
    });
    let disk = size(estimate.disk_bytes);
    let on_the_way = match size(estimate.peak_disk_bytes) {
        peak if peak == disk => String::new(),
        peak => format!(", and up to {peak} while it runs"),
    };
    let trials = counted(estimate.trials, "trial");
    let mut lines = vec![
        format!(
            "time:   about {} for {trials}, {} at a time",
            format_duration(estimate.seconds),
            estimate.jobs
        ),
        format!(
            "memory: about {} at the peak{on_a_card}",
            size(estimate.memory_bytes)
        ),
        format!("disk:   about {disk} more{on_the_way}"),
    ];
    lines.extend(
        estimate
            .caveats
            .iter()
            .map(|caveat| format!("note: {caveat}")),
    );
    format!("{arms}\n\n{}", lines.join("\n"))
        .trim_start()
        .to_owned()
}

/// To two or three digits.
fn size(bytes: u64) -> String {
    let mut value = bytes as f64 / 1024.0;
    let mut units = &["KiB", "MiB", "GiB", "TiB"][..];
    while value >= 1000.0 && units.len() > 1 {
        value /= 1024.0;
        units = &units[1..];
    }
    format!("{value:.*} {}", usize::from(value < 10.0), units[0])
}
