//! What differs between arms, and where the run came from.

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::selection::ShownArm;
use crate::analysis::compare::{ArmResults, Run, WorkCount};
use crate::analysis::render::table::{Table, cells};
use crate::base::names::joined_names;
use crate::base::terminal::shell_line;
use crate::methods::search::label;
use crate::store::ArmRecord;
use crate::train::outcome::{StageRecord, describe_changes};

/// More arms than this are rows, and not columns.
const MAX_COLUMNS: usize = 4;

/// Each key in which the shown arms differ, and the work that they did.
pub(super) fn differences(run: &Run, shown: &[ShownArm]) -> Option<Table> {
    let (arms, records): (Vec<_>, Vec<_>) = shown
        .iter()
        .filter_map(|shown| Some((&shown.arm, run.arm_record(&shown.arm.name)?)))
        .unzip();
    let settings = |record: &&ArmRecord| flattened(&serde_json::json!(record.settings));
    let columns = Vec::from_iter(records.iter().map(settings));
    let keys: IndexSet<_> = columns.iter().flat_map(IndexMap::keys).collect();
    let differing = keys.into_iter().filter(|&key| {
        columns
            .iter()
            .any(|column| column.get(key) != columns[0].get(key))
    });
    let row = |key: &String| {
        [key.clone()]
            .into_iter()
            .chain(
                columns
                    .iter()
                    .map(|column| column.get(key).cloned().unwrap_or("-".into())),
            )
            .collect()
    };
    let mut rows: Vec<Vec<_>> = differing.map(row).collect();
    rows.sort_by_key(|row| row[0].split('.').next().map(str::to_owned));
    if records.iter().any(|record| record.stages.len() > 1) {
        let cells = records.iter().map(|record| describe_stages(&record.stages));
        rows.push(["stages".to_owned()].into_iter().chain(cells).collect());
    }
    let work: [(_, WorkCount); 4] = [
        ("steps taken", |work| work.steps),
        ("questions trained on", |work| work.questions_seen),
        ("questions scored by the curriculum", |work| {
            work.questions_scored
        }),
        ("seconds of training, each seed", |work| {
            work.seconds.round() as usize
        }),
    ];
    let is_done = |count| arms.iter().any(|arm| arm.mean_work(count) > Some(0.0));
    for (name, count) in work.into_iter().filter(|&(_, count)| is_done(count)) {
        let cells = arms.iter().map(|arm| {
            arm.mean_work(count)
                .map_or("-".to_owned(), |mean| format!("{mean:.0}"))
        });
        rows.push([name.to_owned()].into_iter().chain(cells).collect());
    }
    let is_empty = rows.is_empty();
    let header = [String::new()]
        .into_iter()
        .chain(arms.iter().map(|arm| arm.label.clone()))
        .collect();
    let table = Table {
        header,
        rows,
        figures: 0..0,
    };
    (!is_empty).then(|| {
        if arms.len() > MAX_COLUMNS {
            table.transposed()
        } else {
            table
        }
    })
}

/// `easy (steps 1 to 40), then hard (steps 41 to 90)`.
fn describe_stages(stages: &[StageRecord]) -> String {
    let mut end = 0;
    let describe = |stage: &StageRecord| {
        let start = end + 1;
        end += stage.steps;
        format!("{} (steps {start} to {end})", joined_names(&stage.sets))
    };
    Vec::from_iter(stages.iter().map(describe)).join(", then ")
}

/// Dotted key -> value, without the keys that are not set.
fn flattened(value: &Value) -> IndexMap<String, String> {
    let children: Vec<_> = match value {
        Value::Object(table) => table
            .iter()
            .map(|(key, value)| (key.clone(), value))
            .collect(),
        Value::Array(items) if items.iter().any(Value::is_object) => items
            .iter()
            .enumerate()
            .map(|(index, item)| (index.to_string(), item))
            .collect(),
        Value::Null => Vec::new(),
        leaf => return [(String::new(), label(leaf))].into(),
    };
    let below = |(key, child): (String, &Value)| {
        flattened(child).into_iter().map(move |(rest, text)| {
            (
                if rest.is_empty() {
                    key.clone()
                } else {
                    format!("{key}.{rest}")
                },
                text,
            )
        })
    };
    children.into_iter().flat_map(below).collect()
}

pub(super) fn provenance(run: &Run) -> Vec<(&'static str, String)> {
    let record = &run.record;
    let machine = &record.machine;
    let time = |time: chrono::DateTime<chrono::Utc>| time.format("%F %T UTC").to_string();
    let commit = record.git.as_ref().map(|git| {
        format!(
            "{}{}",
            git.commit,
            if git.dirty {
                ", with uncommitted changes"
            } else {
                ""
            }
        )
    });
    let trials = || run.recorded_arms().flat_map(ArmResults::all_trials);
    let seeds: IndexSet<_> = trials().map(|trial| trial.seed.to_string()).collect();
    let sets = record.arms.iter().flat_map(|arm| &arm.settings.data);
    let shuffled = sets.filter(|(_, set)| set.shuffle_options == Some(true));
    let left_out = record.arms.iter().flat_map(|arm| &arm.left_out);
    let changes = describe_changes(left_out, shuffled.map(|(name, _)| name));
    let mut rows = vec![
        ("Run", record.id.to_string()),
        ("Started", time(record.started)),
        (
            "Finished",
            record.finished.map_or("not finished".to_owned(), time),
        ),
        (
            "Command",
            shell_line(record.command.iter().map(String::as_str)),
        ),
        ("Git commit", commit.unwrap_or("none".to_owned())),
        ("Tripos", machine.tripos.clone()),
        (
            "Machine",
            format!(
                "{}, {} on {}, threads: {}",
                machine.platform, machine.backend, machine.device, machine.threads
            ),
        ),
        ("Seeds", Vec::from_iter(seeds).join(", ")),
        (
            "Trials",
            format!(
                "{} of {} finished",
                trials()
                    .filter(|trial| trial.outcome.status.is_finished())
                    .count(),
                trials().count()
            ),
        ),
    ];
    rows.extend((!changes.is_empty()).then(|| ("Questions", Vec::from_iter(changes).join("; "))));
    rows
}

pub(super) fn trials(run: &Run) -> Table {
    let rows = run.recorded_arms().flat_map(|arm| {
        arm.all_trials().map(|trial| {
            let outcome = &trial.outcome;
            let folder = trial
                .folder()
                .map(crate::store::TrialFolder::name)
                .unwrap_or_default();
            let cause = outcome
                .error
                .as_deref()
                .and_then(|error| error.lines().next())
                .unwrap_or_default();
            let usage = outcome.usage.as_ref().map(ToString::to_string);
            cells![
                arm.label,
                trial.seed,
                outcome.status,
                outcome.dev,
                outcome.test,
                folder,
                usage.as_deref().unwrap_or(cause)
            ]
        })
    });
    Table {
        header: cells!["arm", "seed", "status", "dev %", "test %", "trial", ""],
        rows: rows.collect(),
        figures: 1..2,
    }
}
