//! Kills, truncations, deletions, flipped bits, moves and `gc`, across a sweep and a chain of adapters. It takes minutes,
//! so it runs only on request: `cargo test --release --test integration soak -- --ignored --nocapture`.
//! `TRIPOS_SOAK_SEED` draws other faults, and `TRIPOS_SOAK_FAULTS` sets their number.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::Value;

use crate::lab::{Lab, expect, lines};

/// After this many faults, every spec runs to its end and is checked.
const ROUND: usize = 20;
/// So many rounds start from the store of the one before. Then it is emptied, so that faults meet first trainings too.
const ROUNDS_ON_A_STORE: usize = 5;

const BASE: &str = r#"
name = "base"
seeds = [1]
model.pretrained = "bert"
train = { epochs = 1, batch_size = 2, learning_rate = 1e-2, checkpoint_every = 2 }
data.easy = { type = "generated", train = 6, dev = 2, test = 2 }
data.hard = { type = "generated", level = 3, options = 3, train = 4, dev = 2, test = 2 }
"#;
const STUDY: &str = r#"
extends = "base.toml"
name = "study"
compare.confirm_seeds = []
[variants.tuned]
model.adapter = "lora"
[variants.staged]
curriculum = { type = "staged", stages = [{ sets = ["easy"] }, { sets = ["hard"], epochs = 1 }] }
sweep.axes."curriculum.stages.1.epochs" = [1, 2]
[ensemble]
type = "uniform"
"#;

struct Soak {
    lab: Lab,
    random: ChaCha8Rng,
    /// Within the lab.
    project: String,
    /// Relative to the project.
    runs: String,
    moves: usize,
    /// How long a `run` that trains one trial takes.
    one_trial: Duration,
}

impl Soak {
    fn new(seed: u64) -> Self {
        let lab = Lab::new();
        lab.write("project/base.toml", BASE);
        lab.write("project/study.toml", STUDY);
        lab.write_passage("project/new/1.txt", "tom bought the pen", "A");
        lab.write_passage("project/new/2.txt", "anna bought the cup", "C");
        fs::rename(lab.path("bert"), lab.path("project/bert")).unwrap();
        let random = ChaCha8Rng::seed_from_u64(seed);
        Self {
            lab,
            random,
            project: "project".into(),
            runs: "runs".into(),
            moves: 0,
            one_trial: Duration::ZERO,
        }
    }

    fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.lab.path(&self.project).join(relative)
    }

    fn in_store(&self, relative: &str) -> PathBuf {
        self.path(&self.runs).join(relative)
    }

    fn command(&self, line: &str) -> Command {
        let mut command = self
            .lab
            .command(&format!("{line} --json --runs {}", self.runs), &[]);
        command.current_dir(self.path(""));
        command
    }

    /// The folders of the trials that a call gives.
    fn trials(&self, line: &str) -> Vec<String> {
        let result: Value = serde_json::from_str(&expect(&mut self.command(line), 0).0).unwrap();
        result["trials"]
            .as_array()
            .unwrap()
            .iter()
            .map(|trial| trial["dir"].as_str().unwrap().to_owned())
            .collect()
    }

    fn predictions(&self, trials: &[String]) -> Vec<Vec<Value>> {
        let files = trials.iter().flat_map(|trial| {
            ["dev", "test"].map(|split| format!("{trial}/predictions/{split}.jsonl"))
        });
        files
            .map(|file| lines(&fs::read_to_string(self.path(file)).unwrap()))
            .collect()
    }

    /// Runs everything to its end: the study, and an adapter that goes on from an adapter on a trial. The latter's
    /// run then stands alone, and both are evaluated while `gc` runs over and over. Gives all their predictions.
    fn finish(&mut self) -> Vec<Vec<Value>> {
        let mut predictions = self.predictions(&self.trials("run study.toml"));
        let started = Instant::now();
        let mut chain = self.trials("run base.toml");
        if self.one_trial.is_zero() {
            self.one_trial = started.elapsed();
        }
        for name in ["adapter", "continued"] {
            let start = format!("--set model.pretrained={}", chain.last().unwrap());
            chain.extend(self.trials(&format!(
                "run base.toml --set name={name} --set model.adapter=lora {start}"
            )));
        }
        predictions.extend(self.predictions(&chain));
        // A damaged record rightly stops `gc`, so the earlier versions go too.
        for name in ["base", "adapter", "continued", "study"] {
            let mut versions = sorted_entries(&self.in_store(name));
            versions.pop_if(|_| matches!(name, "continued" | "study"));
            versions
                .iter()
                .for_each(|version| fs::remove_dir_all(version).unwrap());
        }
        for name in ["continued", "study"] {
            let evaluated = std::thread::scope(|scope| {
                let mut evaluate = self.command(&format!("evaluate {name} new"));
                let evaluating = scope.spawn(move || expect(&mut evaluate, 0).0);
                while !evaluating.is_finished() {
                    expect(&mut self.command("gc --yes"), 0);
                    std::thread::sleep(self.one_trial / 10);
                }
                evaluating.join().unwrap()
            });
            let result: Value = serde_json::from_str(&evaluated).unwrap();
            let trials = result["trials"]
                .as_array()
                .unwrap()
                .iter()
                .map(|trial| trial["dir"].as_str().unwrap().to_owned());
            predictions.extend(self.predictions(&trials.collect::<Vec<_>>()));
        }
        expect(&mut self.command("table study continued"), 0);
        predictions
    }

    /// Names the fault, if one came about.
    fn inject(&mut self) -> Option<&'static str> {
        let entries = walkdir::WalkDir::new(self.in_store(""))
            .min_depth(2)
            .sort_by_file_name()
            .into_iter()
            .flatten();
        let entries: Vec<_> = entries.map(walkdir::DirEntry::into_path).collect();
        let entry = entries.choose(&mut self.random).cloned();
        let file = entry
            .clone()
            .filter(|path| path.is_file() && path.metadata().unwrap().len() > 0);
        match self.random.random_range(0..20) {
            0..4 => {
                let file = fs::File::options().write(true).open(file?).unwrap();
                file.set_len(self.random.random_range(0..file.metadata().unwrap().len()))
                    .unwrap();
                Some("truncations")
            }
            4..7 => {
                // A model that is gone altogether counts as not kept, so its trial goes with it.
                let path = entry.map(|path| {
                    if path.ends_with("model") {
                        path.parent().unwrap().into()
                    } else {
                        path
                    }
                })?;
                fs::remove_file(&path)
                    .or_else(|_| fs::remove_dir_all(&path))
                    .unwrap();
                Some("deletions")
            }
            7..11 => Some(self.flip_a_bit(&file?)),
            11..13 => {
                let weights = entries.iter().filter(|path| {
                    path.extension()
                        .is_some_and(|ending| ending == "safetensors")
                });
                let weights: Vec<_> = weights
                    .filter(|path| path.metadata().unwrap().len() > 0)
                    .collect();
                let chosen = weights.choose(&mut self.random)?;
                Some(self.flip_a_bit(chosen))
            }
            13 => {
                self.moves += 1;
                let moved = format!("project{}", self.moves);
                fs::rename(self.path(""), self.lab.path(&moved)).unwrap();
                self.project = moved;
                Some("moved projects")
            }
            14 if entry.is_some() => {
                self.moves += 1;
                let moved = format!("{}runs{}", ["", "../"][self.moves % 2], self.moves);
                fs::rename(self.in_store(""), self.path(&moved)).unwrap();
                self.runs = moved;
                Some("moved runs folders")
            }
            15..18 => self.kill("run study.toml", 2.0).then_some("killed runs"),
            18 => self
                .kill("evaluate study new --name other", 0.5)
                .then_some("killed evaluations"),
            _ => self
                .command("gc --yes")
                .output()
                .unwrap()
                .status
                .success()
                .then_some("gc on a damaged store"),
        }
    }

    fn flip_a_bit(&mut self, path: &Path) -> &'static str {
        let mut bytes = fs::read(path).unwrap();
        let at = self.random.random_range(0..bytes.len());
        bytes[at] ^= 1 << self.random.random_range(0..8);
        fs::write(path, bytes).unwrap();
        "flipped bits"
    }

    /// After up to so many trials' time. Returns whether it was still running.
    fn kill(&mut self, line: &str, trials: f64) -> bool {
        let mut child = self
            .command(line)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        std::thread::sleep(
            self.one_trial
                .mul_f64(self.random.random_range(0.0..trials)),
        );
        let was_running = child.try_wait().unwrap().is_none();
        child.kill().and_then(|()| child.wait()).unwrap();
        // Its worker holds the lock on a trial's log until it has followed.
        for log in sorted_entries(&self.in_store("trials"))
            .iter()
            .flat_map(|trial| fs::File::open(trial.join("log")))
        {
            log.lock().unwrap();
        }
        was_running
    }
}

fn sorted_entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    paths
}

#[test]
#[ignore = "takes minutes"]
fn after_a_thousand_faults_the_predictions_are_those_of_an_undisturbed_run() {
    let number = |name: &str, default: usize| {
        std::env::var(name).map_or(default, |text| text.parse().unwrap())
    };
    let seed = number("TRIPOS_SOAK_SEED", 1);
    let faults = number("TRIPOS_SOAK_FAULTS", 1000);
    let started = Instant::now();
    let mut soak = Soak::new(seed as u64);
    let expected = soak.finish();
    assert_eq!(expected.len(), 2 * 10);
    let mut counts = BTreeMap::<_, usize>::new();
    for round in 1..=faults.div_ceil(ROUND) {
        if round % ROUNDS_ON_A_STORE == 0 {
            fs::remove_dir_all(soak.in_store("")).unwrap();
        }
        for kind in std::iter::repeat_with(|| soak.inject())
            .flatten()
            .take(ROUND)
        {
            *counts.entry(kind).or_default() += 1;
        }
        assert!(soak.finish() == expected, "in round {round} of seed {seed}");
    }
    println!("seed {seed}: {counts:?} in {:.0?}", started.elapsed());
}
