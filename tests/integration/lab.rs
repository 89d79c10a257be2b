//! A working directory with a tiny checkpoint and a spec, in which to run the binary.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::rc::Rc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::tiny_bert;

pub const BACKENDS: &[&str] = if cfg!(feature = "libtorch") {
    &["flex", "libtorch"]
} else {
    &["flex"]
};

/// It has the features that the tests were built with.
pub const OWN_BINARY: &str = env!("CARGO_BIN_EXE_tripos");

pub const SMALL_BERT: &str = "google/bert_uncased_L-2_H-128_A-2";

/// For a test that counts the trials of a sweep.
pub const UNCONFIRMED: &str = "compare.confirm_seeds=[]";

/// 40 questions in 10 steps.
pub const SPEC: &str = r#"
name = "study"
seeds = [1]
[model]
pretrained = "bert"
[train]
epochs = 1
batch_size = 4
learning_rate = 1e-2
[data.easy]
type = "generated"
train = 24
dev = 8
test = 8
[data.hard]
type = "generated"
level = 3
options = 3
train = 16
dev = 6
test = 6
"#;

pub struct Lab(Rc<TempDir>);

impl Lab {
    pub fn new() -> Self {
        Self::with_spec(SPEC)
    }

    pub fn with_spec(spec: &str) -> Self {
        Self::within(TempDir::new().unwrap(), spec)
    }

    /// In a folder whose name starts so.
    pub fn named(start: &str) -> Self {
        Self::within(TempDir::with_prefix(start).unwrap(), SPEC)
    }

    fn within(folder: TempDir, spec: &str) -> Self {
        let lab = Self(folder.into());
        tiny_bert::write(&lab.path("bert"));
        lab.write("spec.toml", spec);
        lab
    }

    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(relative)
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        fs::write(self.path(relative), content).unwrap();
    }

    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap()
    }

    /// Copies in what a folder of `tests/fixtures` holds.
    pub fn copy_fixture(&self, name: &str) {
        let fixture = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("tests/fixtures")
            .join(name);
        for file in walkdir::WalkDir::new(&fixture)
            .into_iter()
            .flatten()
            .filter(|entry| entry.file_type().is_file())
        {
            self.write(
                file.path()
                    .strip_prefix(&fixture)
                    .unwrap()
                    .to_str()
                    .unwrap(),
                fs::read(file.path()).unwrap(),
            );
        }
    }

    /// A file in RACE's format, with one question.
    pub fn write_passage(&self, relative: &str, text: &str, answer: &str) {
        let options = [["pen", "hat", "cup", "book"]];
        let record = json!({ "article": text, "questions": ["what did tom buy?"], "options": options, "answers": [answer] });
        self.write(relative, record.to_string());
    }

    pub fn write_lines(&self, relative: &str, rows: impl IntoIterator<Item = Value>) {
        self.write(
            relative,
            rows.into_iter()
                .map(|row| format!("{row}\n"))
                .collect::<String>(),
        );
    }

    /// Starts `run spec.toml` with more flags, and leaves it running.
    pub fn start(&self, flags: &str, overrides: &[&str]) -> Child {
        Self::spawn(self.command(format!("run spec.toml {flags}").trim_end(), overrides))
    }

    pub fn spawn(mut command: Command) -> Child {
        // SAFETY: `prctl` and `signal` are safe between fork and exec.
        unsafe {
            std::os::unix::process::CommandExt::pre_exec(&mut command, || {
                // A test that fails must not leave an endless run behind.
                #[cfg(target_os = "linux")]
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                // Tests that run in the background inherit these as ignored.
                libc::signal(libc::SIGHUP, libc::SIG_DFL);
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                Ok(())
            });
        }
        command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    }

    /// The trials' folders that hold this file.
    pub fn trials_with(&self, file: &str) -> Vec<PathBuf> {
        let trials = fs::read_dir(self.path("runs/trials"))
            .into_iter()
            .flatten()
            .flatten();
        trials
            .map(|trial| trial.path())
            .filter(|trial| trial.join(file).exists())
            .collect()
    }

    /// `line` is split at spaces, and each of `overrides` follows a `--set`.
    pub fn command(&self, line: &str, overrides: &[&str]) -> Command {
        // Loading LibTorch is most of a short call's time, so `scripts/test` names a build without it.
        let plain = std::env::var("TRIPOS_TEST_FLEX_BINARY")
            .ok()
            .filter(|_| !line.contains("libtorch"));
        self.command_of(plain.as_deref().unwrap_or(OWN_BINARY), line, overrides)
    }

    pub fn command_of(&self, binary: &str, line: &str, overrides: &[&str]) -> Command {
        let mut command = Command::new(binary);
        for (name, _) in std::env::vars_os() {
            if ["TRIPOS_", "OPENAI_"]
                .iter()
                .any(|start| name.to_string_lossy().starts_with(start))
            {
                command.env_remove(name);
            }
        }
        command
            .current_dir(self.0.path())
            .env("TRIPOS_THREADS", "1")
            .env("TRIPOS_DEVICE", "cpu");
        command.args(line.split(' ')).args(
            overrides
                .iter()
                .flat_map(|assignment| ["--set", assignment]),
        );
        command
    }

    pub fn stdout(&self, line: &str, overrides: &[&str]) -> String {
        expect(&mut self.command(line, overrides), 0).0
    }

    pub fn json(&self, line: &str, overrides: &[&str]) -> Value {
        serde_json::from_str(&self.stdout(&format!("{line} --json"), overrides)).unwrap()
    }

    /// The message of a call that must be refused as wrong input.
    pub fn refusal(&self, line: &str, overrides: &[&str]) -> String {
        let (stdout, stderr) = expect(&mut self.command(line, overrides), 2);
        assert_eq!(stdout, "");
        stderr
    }

    /// Runs `spec.toml` with more flags.
    pub fn run(&self, flags: &str, overrides: &[&str]) -> Vec<Trial> {
        self.trials_of(&self.json(format!("run spec.toml {flags}").trim_end(), overrides))
    }

    /// `result` is what `run --json` printed.
    pub fn trials_of(&self, result: &Value) -> Vec<Trial> {
        let trial = |row: &Value| Trial {
            folder: self.path(row["dir"].as_str().unwrap()),
            row: row.clone(),
            _lab: self.0.clone(),
        };
        result["trials"]
            .as_array()
            .unwrap()
            .iter()
            .map(trial)
            .collect()
    }

    /// The log of pdflatex on a page with ACL's columns and type, into which the body must fit.
    pub fn typeset(&self, package: &str, height: &str, body: &str) -> String {
        let page = format!(
            r"\documentclass[11pt,twocolumn]{{article}}\usepackage{{{package}}}
            \textwidth=16cm \columnsep=0.6cm \textheight={height}
            \begin{{document}}{body}\end{{document}}"
        );
        self.write("paper.tex", page);
        let mut latex = Command::new("pdflatex");
        latex.args(["-halt-on-error", "paper.tex"]);
        let (log, _) = expect(latex.current_dir(self.path("")), 0);
        assert!(
            log.contains("Output written") && !log.contains("Overfull"),
            "{log}"
        );
        log
    }

    pub fn train(&self, overrides: &[&str]) -> Trial {
        self.run("", overrides).remove(0)
    }
}

/// Stdout and stderr of a command that must end with this status.
pub fn expect(command: &mut Command, status: i32) -> (String, String) {
    let output = command.output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(
        output.status.code(),
        Some(status),
        "{command:?}\n{stdout}\n{stderr}"
    );
    (stdout, stderr)
}

#[track_caller]
pub fn assert_mentions(message: &str, parts: &[&str]) {
    assert!(
        parts.iter().all(|part| message.contains(part)),
        "expected {parts:?} in:\n{message}"
    );
}

/// The deadline only keeps a broken build from hanging the tests.
#[track_caller]
pub fn wait_until(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !holds() {
        assert!(Instant::now() < deadline, "it never happened");
        std::thread::sleep(Duration::from_millis(1));
    }
}

pub fn signal(process: u32, signal: i32) {
    // SAFETY: `kill` touches no memory of ours.
    unsafe { libc::kill(process as i32, signal) };
}

/// One field of each row.
pub fn column(rows: &Value, key: &str) -> Value {
    rows.as_array()
        .unwrap()
        .iter()
        .map(|row| row[key].clone())
        .collect()
}

pub fn lines(text: &str) -> Vec<Value> {
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// The largest difference between two models' probabilities.
pub fn distance(a: &[Value], b: &[Value]) -> f64 {
    let flat = |rows: &[Value]| -> Vec<f64> {
        rows.iter()
            .flat_map(|row| row["probabilities"].as_array().unwrap())
            .map(|number| number.as_f64().unwrap())
            .collect()
    };
    assert!(!a.is_empty() && flat(a).len() == flat(b).len());
    flat(a)
        .iter()
        .zip(flat(b))
        .map(|(a, b)| (a - b).abs())
        .fold(0.0, f64::max)
}

pub struct Trial {
    pub folder: PathBuf,
    /// As `run --json` printed it.
    pub row: Value,
    _lab: Rc<TempDir>,
}

impl Trial {
    pub fn dir(&self) -> &str {
        self.row["dir"].as_str().unwrap()
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.folder.join(file)).unwrap()
    }

    pub fn record(&self) -> Value {
        serde_json::from_str(&self.read("trial.json")).unwrap()
    }

    pub fn predictions(&self, split: &str) -> Vec<Value> {
        lines(&self.read(&format!("predictions/{split}.jsonl")))
    }

    /// Changes `trial.json` in a way that passes for Tripos's own.
    pub fn forge_record(&self, change: impl FnOnce(&mut Value)) {
        let mut record = self.record();
        change(&mut record);
        fs::write(self.folder.join("trial.json"), record.to_string()).unwrap();
    }

    /// Replaces its test predictions, and takes their hash out of the record.
    pub fn forge_predictions(&self, rows: impl IntoIterator<Item = Value>) {
        const FILE: &str = "predictions/test.jsonl";
        fs::write(
            self.folder.join(FILE),
            rows.into_iter()
                .map(|row| format!("{row}\n"))
                .collect::<String>(),
        )
        .unwrap();
        self.forge_record(|record| drop(record["files"].as_object_mut().unwrap().remove(FILE)));
    }

    pub fn events(&self, kind: &str) -> Vec<Value> {
        lines(&self.read("metrics.jsonl"))
            .into_iter()
            .filter(|line| line["event"] == kind)
            .collect()
    }

    pub fn losses(&self) -> Vec<f64> {
        self.events("step")
            .iter()
            .map(|step| step["loss"].as_f64().unwrap())
            .collect()
    }

    /// For each step, the set of each of its questions.
    pub fn feed(&self) -> Vec<Vec<String>> {
        let sets = |step: &Value| {
            let counts = step["sets"].as_object().unwrap().iter();
            counts
                .flat_map(|(set, count)| vec![set.clone(); count.as_u64().unwrap() as usize])
                .collect()
        };
        self.events("step").iter().map(sets).collect()
    }

    pub fn test_accuracy(&self, set: &str) -> f64 {
        self.row["test"]["sets"][set].as_f64().unwrap()
    }
}
