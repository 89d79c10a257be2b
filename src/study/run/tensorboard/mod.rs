//! Copies each trial's metrics into TensorBoard's events, in the run's folder.
//!
//! The run does this and not the trial, so it works alike for trials that are cached, shared or on another machine.

mod events;

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use events::Event;
use indexmap::{IndexMap, IndexSet};

use crate::base::fingerprint;
use crate::store::{RunFolder, RunRecord, Store, TrialFolder};
use crate::train::outcome::Metric;
use crate::{Error, Result};

/// In bytes. File systems allow 255.
const MAX_NAME_BYTES: usize = 200;

pub(super) struct TensorBoard {
    folder: PathBuf,
    store: Store,
    /// By arm. A short name may grow as a search adds arms, and a folder keeps its first.
    names: HashMap<String, String>,
    /// In lower case, as some file systems see them.
    taken: HashSet<String>,
    /// By arm and seed.
    curves: IndexMap<(String, u64), Curves>,
}

/// What TensorBoard calls a run.
struct Curves {
    folder: PathBuf,
    trial: TrialFolder,
    trained_sets: IndexSet<String>,
    /// The trial, and the size and time of its metrics, when those were last read.
    seen: Option<(TrialFolder, (u64, SystemTime))>,
    /// How many metrics the file holds, and their hash.
    written: Option<(usize, String)>,
    files_begun: usize,
}

impl TensorBoard {
    pub fn new(run: &RunFolder) -> Self {
        Self {
            folder: run.tensorboard(),
            store: run.store(),
            names: HashMap::new(),
            taken: HashSet::new(),
            curves: IndexMap::new(),
        }
    }

    pub fn follow(&mut self, record: &RunRecord, labels: &[String]) {
        for (arm, label) in record.arms.iter().zip(labels) {
            let name = self
                .names
                .entry(arm.name.clone())
                .or_insert_with(|| folder_name(label, &mut self.taken));
            for link in &arm.trials {
                // A further evaluation has no metrics of its own until it ends.
                let trial = self.store.trial_named(link.model());
                let curves = self
                    .curves
                    .entry((arm.name.clone(), link.seed))
                    .or_insert_with(|| Curves {
                        folder: self.folder.join(&*name).join(format!("seed-{}", link.seed)),
                        trial: trial.clone(),
                        trained_sets: arm
                            .stages
                            .iter()
                            .flat_map(|stage| stage.sets.clone())
                            .collect(),
                        seen: None,
                        written: None,
                        files_begun: 0,
                    });
                curves.trial = trial;
            }
        }
    }

    /// Writes what is new. One that fails does not hold up the rest.
    pub fn write(&mut self) -> Result<()> {
        self.curves
            .values_mut()
            .map(Curves::write)
            .collect::<Vec<_>>()
            .into_iter()
            .collect()
    }
}

impl Curves {
    fn write(&mut self) -> Result<()> {
        let Some(stamp) = self.trial.metrics_stamp() else {
            return Ok(());
        };
        let seen = Some((self.trial.clone(), stamp));
        if seen == self.seen {
            return Ok(());
        }
        let metrics = self.trial.metrics();
        // A trial that goes back to a checkpoint takes steps again, so a new file begins. So does one after a failure.
        let is_continued = |(count, hash): &(usize, String)| {
            metrics
                .get(..*count)
                .is_some_and(|first| fingerprint::hash(&first) == *hash)
        };
        let known = self
            .written
            .take()
            .filter(is_continued)
            .map_or(0, |(count, _)| count);
        let wall_time = stamp
            .1
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .as_secs_f64();
        let mut events = Vec::new();
        if known == 0 {
            // The old file stays, since a reader that finds it gone stops following the folder.
            self.files_begun += 1;
            events.extend(Event::opening(wall_time));
        }
        let are_one = |a: &Metric, b: &Metric| {
            matches!((a, b), (Metric::Scoring { .. }, Metric::Scoring { .. }))
        };
        let new = metrics[known..].chunk_by(are_one);
        events.extend(
            new.map(|metrics| Event::scalars(wall_time, metrics[0].step(), self.scalars(metrics))),
        );
        if !metrics.is_empty() {
            self.append(&events).map_err(Error::writing(&self.file()))?;
        }
        self.written = Some((metrics.len(), fingerprint::hash(&metrics)));
        self.seen = seen;
        Ok(())
    }

    /// TensorBoard reads a folder's files in the order of their names.
    fn file(&self) -> PathBuf {
        self.folder.join(format!(
            "events.out.tfevents.{:06}.tripos",
            self.files_begun
        ))
    }

    fn append(&self, events: &[Event]) -> std::io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        let records: Vec<_> = events.iter().flat_map(Event::record).collect();
        File::options()
            .create(true)
            .append(true)
            .open(self.file())?
            .write_all(&records)
    }

    /// Scorings before the same step add up.
    fn scalars(&self, metrics: &[Metric]) -> Vec<(String, f64)> {
        let mut scalars = IndexMap::<String, f64>::new();
        let mut add = |tag: &str, value: f64| *scalars.entry(tag.to_owned()).or_default() += value;
        for metric in metrics {
            match metric {
                Metric::Step {
                    step: _,
                    stage,
                    loss,
                    chance,
                    learning_rate,
                    gradient_norm,
                    sets,
                } => {
                    add("train/loss", *loss);
                    add("train/chance", *chance);
                    add("train/learning_rate", *learning_rate);
                    add("train/stage", *stage as f64);
                    gradient_norm
                        .iter()
                        .for_each(|norm| add("train/gradient_norm", *norm));
                    for set in &self.trained_sets {
                        add(
                            &format!("questions/{set}"),
                            sets.get(set).map_or(0.0, |&count| count as f64),
                        );
                    }
                }
                Metric::Scoring { questions, .. } => {
                    add("train/questions_scored", *questions as f64)
                }
                Metric::Evaluation { dev, .. } => {
                    dev.accuracy
                        .iter()
                        .for_each(|accuracy| add("dev/accuracy", *accuracy));
                    dev.sets
                        .iter()
                        .for_each(|(set, accuracy)| add(&format!("dev/accuracy/{set}"), *accuracy));
                }
            }
        }
        scalars.into_iter().collect()
    }
}

/// One plain part of a path, which no other arm has.
fn folder_name(label: &str, taken: &mut HashSet<String>) -> String {
    let is_plain = |at: usize, letter: char| {
        !(letter.is_control() || matches!(letter, '/' | '\\') || (at == 0 && letter == '.'))
    };
    let letters = label
        .char_indices()
        .take_while(|&(at, _)| at < MAX_NAME_BYTES);
    let plain: String = letters
        .map(|(at, letter)| if is_plain(at, letter) { letter } else { '_' })
        .collect();
    let numbered = (2..).map(|number| format!("{plain} ({number})"));
    let mut names = std::iter::once(plain.clone()).chain(numbered);
    names
        .find(|name| !name.is_empty() && taken.insert(name.to_lowercase()))
        .expect("the numbers never end")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_stays_one_part_of_a_path_and_no_two_arms_share_it() {
        let taken = &mut HashSet::new();
        let names =
            ["BERT (rate=1e-3)", "../up", "a/b", "A_b"].map(|label| folder_name(label, taken));
        assert_eq!(names, ["BERT (rate=1e-3)", "_._up", "a_b", "A_b (2)"]);
        assert!(folder_name(&"é".repeat(300), taken).len() < 255);
    }
}
