//! Commands that work on one runs folder at once.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Child;

use serde_json::{Value, json};

use crate::lab::{Lab, assert_mentions, column, wait_until};
use crate::learners::{COUNTER, lab_with_counter};

/// While the file `hold` is there, the second model to be loaded waits, and says so in `held`.
const HOLDING: &str = r#"
restore = Counter.restore
def held(self, folder):
    while Path("hold").exists() and Path("first").exists():
        Path("held").touch()
        time.sleep(0.01)
    if Path("hold").exists():
        Path("first").touch()
    restore(self, folder)
Counter.restore = held
serve(Counter)"#;

/// An `evaluate` that has finished one seed of three.
fn held_evaluation() -> (Lab, Child) {
    let lab = lab_with_counter("");
    lab.write(
        "counter.py",
        lab.read("counter.py").replace("serve(Counter)", HOLDING),
    );
    lab.run("", &[COUNTER, "seeds=[1, 2, 3]"]);
    lab.write_passage("one/1.txt", "tom bought the pen", "A");
    lab.write_passage("two/1.txt", "tom bought the hat", "B");
    lab.write("hold", "");
    let child = Lab::spawn(lab.command("evaluate study one --json", &[]));
    wait_until(|| lab.path("held").exists());
    (lab, child)
}

fn result_of(child: Child) -> Value {
    let output = child.wait_with_output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn gc_spares_the_work_of_a_running_evaluate() {
    let (lab, child) = held_evaluation();
    assert_eq!(lab.json("gc --yes", &[])["garbage"], json!([]));
    fs::remove_file(lab.path("hold")).unwrap();
    assert_eq!(
        column(&result_of(child)["trials"], "status"),
        json!(["done", "done", "done"])
    );
    assert_mentions(
        &lab.stdout("table study", &[]),
        &["one test", "| default | 3 |"],
    );
}

#[test]
fn a_killed_evaluate_leaves_no_version_and_claims_nothing() {
    let (lab, mut child) = held_evaluation();
    child.kill().and_then(|()| child.wait()).unwrap();
    assert!(!lab.path("runs/study/v0002").exists() && !lab.stdout("ls", &[]).contains("claims"));
    lab.stdout("gc --yes", &[]);
    assert_eq!(lab.trials_with("log").len(), 3);
}

#[test]
fn two_evaluates_at_once_keep_both_sets() {
    let (lab, first) = held_evaluation();
    let mut second = Lab::spawn(lab.command("evaluate study two --json", &[]));
    let mut said = BufReader::new(second.stderr.take().unwrap()).lines();
    assert!(said.any(|line| line.unwrap().contains("waiting for another command")));
    fs::remove_file(lab.path("hold")).unwrap();
    assert_ne!(result_of(first)["run"], result_of(second)["run"]);
    assert_mentions(
        &lab.stdout("table study", &[]),
        &["one test", "two test", "| default | 3 |"],
    );
}
