//! Trials as child processes, and what happens when one or all of them die.

use std::fs;
use std::process::{Child, Command};
use std::time::Duration;

use rand::RngExt;
use serde_json::{Value, json};
use tripos::Seed;

use crate::lab::{Lab, SPEC, assert_mentions, column, expect, signal, wait_until};

const ENDLESS: &str = "train.epochs=100000";

/// Four arms whose first stage is the same.
const SWEEP: &str = r#"
[compare]
confirm_seeds = []
[curriculum]
type = "staged"
stages = [{ sets = ["easy"], epochs = 6 }, { sets = ["hard"], epochs = 12 }]
[sweep.axes]
"curriculum.stages.1.learning_rate" = [1e-2, 3e-3]
"curriculum.stages.1.warmup" = [0, 0.2]
"#;

fn workers(parent: &Child) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{}/task", parent.id()))
        .unwrap()
        .flatten();
    let children: String = threads
        .filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok())
        .collect();
    let is_worker = |child: &u32| {
        fs::read(format!("/proc/{child}/cmdline")).is_ok_and(|line| line.ends_with(b"worker\0"))
    };
    children
        .split_whitespace()
        .map(|child| child.parse().unwrap())
        .filter(is_worker)
        .collect()
}

fn is_alive(process: u32) -> bool {
    fs::read_to_string(format!("/proc/{process}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

#[test]
fn jobs_share_first_stages_and_change_no_result() {
    let lab = Lab::with_spec(&format!("{SPEC}{SWEEP}"));
    let together = lab.run("--jobs 3 --threads 3", &[]);
    let alone = lab.run("--runs alone", &[]);
    assert_eq!(
        together
            .iter()
            .map(|trial| trial.record()["work"]["shared_steps"].clone())
            .collect::<Vec<_>>(),
        [0, 36, 36, 36]
    );
    for (together, alone) in together.iter().zip(alone) {
        assert_eq!(together.record()["machine"]["threads"], 1);
        assert_eq!(
            together.read("predictions/test.jsonl"),
            alone.read("predictions/test.jsonl")
        );
    }
}

#[test]
fn a_trial_that_crashes_fails_alone_with_its_log() {
    let lab = Lab::with_spec(&format!(
        "{SPEC}[variants.doomed]\n{ENDLESS}\n[variants.sound]"
    ));
    let run = lab.start("--json", &[]);
    wait_until(|| !workers(&run).is_empty());
    signal(workers(&run)[0], libc::SIGKILL);
    let output = run.wait_with_output().unwrap();
    let result: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(
        (output.status.code(), column(&result["trials"], "status")),
        (Some(1), json!(["failed", "done"]))
    );
    let log = format!("{}/log", result["trials"][0]["dir"].as_str().unwrap());
    assert_mentions(
        &String::from_utf8_lossy(&output.stderr),
        &["was killed", &log],
    );
    assert_mentions(&lab.read(&log), &["was killed"]);
    assert_mentions(
        &result["warnings"].to_string(),
        &["doomed has no finished trial"],
    );
}

#[test]
fn a_live_run_is_listed_is_safe_from_gc_and_takes_its_children_with_it() {
    let lab = Lab::new();
    let mut run = lab.start(
        "--jobs 2",
        &[ENDLESS, "seeds=[1, 2, 3]", "train.checkpoint_every=5"],
    );
    wait_until(|| lab.trials_with("metrics.jsonl").len() == 2);
    let children = workers(&run);
    assert_eq!(
        fs::read_to_string(format!("/proc/{}/comm", children[0])).unwrap(),
        "tripos\n"
    );
    let listed = lab.json("ls", &[]);
    let shown = lab.json("show study", &[]);
    let garbage = lab.json("gc --yes", &[]);
    run.kill().unwrap();
    run.wait().unwrap();
    assert_eq!(
        (
            children.len(),
            &listed["runs"][0]["state"],
            &garbage["garbage"]
        ),
        (2, &json!("running"), &json!([]))
    );
    assert_eq!(
        column(&shown["trials"], "training"),
        json!([true, true, false])
    );
    assert!(shown["trials"][0]["steps"].as_u64() > Some(0) && shown["trials"][0]["loss"].is_f64());

    wait_until(|| !children.iter().copied().any(is_alive));
    assert_eq!(lab.json("ls", &[])["runs"][0]["state"], "stopped");
    assert_eq!(lab.json("gc", &[])["garbage"], json!([]));
}

#[test]
fn a_worker_refuses_data_that_changed_after_planning() {
    let lab = Lab::with_spec(&format!(
        "{SPEC}[data.race]\ntype = 'race'\npath = 'race'\n[variants.first]\n{ENDLESS}\n[variants.second]"
    ));
    lab.write_passage("race/train/1.txt", "tom bought the pen", "A");
    let run = lab.start("--json", &[]);
    wait_until(|| !workers(&run).is_empty());
    lab.write_passage("race/train/1.txt", "tom bought the hat", "B");
    workers(&run)
        .into_iter()
        .for_each(|worker| signal(worker, libc::SIGKILL));
    let result: Value = serde_json::from_slice(&run.wait_with_output().unwrap().stdout).unwrap();
    assert_mentions(
        result["trials"][1]["error"].as_str().unwrap(),
        &["has changed since the run was planned"],
    );
}

#[test]
fn a_full_disk_keeps_the_last_checkpoint_and_starts_no_more_trials() {
    let lab = Lab::new();
    let settings = [
        "seeds=[1, 2]",
        "train.epochs=40",
        "train.checkpoint_every=20",
    ];
    // A limit on a file's size stands in for the disk. Checkpoints grow with the metrics, so a later one hits it.
    let tripos = lab.command("run spec.toml --json", &settings);
    let mut limited = Command::new("bash");
    limited
        .args(["-c", "trap '' XFSZ; ulimit -f 80; exec \"$@\"", "bash"])
        .arg(tripos.get_program())
        .args(tripos.get_args());
    let (stdout, stderr) = expect(
        limited
            .current_dir(lab.path(""))
            .env("TRIPOS_THREADS", "1")
            .env("TRIPOS_DEVICE", "cpu"),
        1,
    );
    assert_mentions(&stderr, &["cannot write", "resume.safetensors"]);
    assert_eq!(
        column(
            &serde_json::from_str::<Value>(&stdout).unwrap()["trials"],
            "status"
        ),
        json!(["failed", "pending"])
    );

    let resumed = lab.run("--jobs 2", &settings);
    let straight = lab.run("--runs straight", &[settings[1]]);
    assert_mentions(&resumed[0].read("log"), &["resuming after step"]);
    assert_eq!(
        resumed[0].read("predictions/test.jsonl"),
        straight[0].read("predictions/test.jsonl")
    );
}

#[test]
fn twenty_kills_lose_no_finished_trial_and_change_no_result() {
    let lab = Lab::with_spec(&format!("{SPEC}{SWEEP}"));
    let flags = "--jobs 2 --backend flex";
    let settings = ["seeds=[1, 2, 3, 4, 5]", "train.checkpoint_every=7"];
    let finished = || {
        let records = lab
            .trials_with("trial.json")
            .into_iter()
            .map(|trial| fs::read_to_string(trial.join("trial.json")).unwrap());
        records
            .filter(|record| record.contains("\"status\": \"done\""))
            .collect::<Vec<_>>()
    };
    let saved = || {
        lab.trials_with("resume.safetensors")
            .iter()
            .filter_map(|trial| {
                trial
                    .join("resume.safetensors")
                    .metadata()
                    .ok()?
                    .modified()
                    .ok()
            })
            .max()
    };
    let mut random = Seed::new(1).generator();
    let mut kept = Vec::new();
    for kill in 0..20 {
        let before = saved();
        let mut run = lab.start(flags, &settings);
        // Most kills wait for new work, so that they fall into training and saving on a machine of any speed.
        wait_until(|| kill % 4 == 0 || saved() > before || run.try_wait().unwrap().is_some());
        std::thread::sleep(Duration::from_millis(random.random_range(0..120)));
        run.kill().unwrap();
        run.wait().unwrap();
        let now = finished();
        assert!(kept.iter().all(|record| now.contains(record)));
        kept = now;
    }
    let resumed = lab.run(flags, &settings);
    let straight = lab.run(&format!("{flags} --runs straight"), &settings[..1]);
    assert!(
        resumed
            .iter()
            .any(|trial| trial.read("log").contains("resuming after step"))
    );
    assert!(kept.iter().all(|record| finished().contains(record)));
    for (resumed, straight) in resumed.iter().zip(straight) {
        for file in [
            "metrics.jsonl",
            "predictions/dev.jsonl",
            "predictions/test.jsonl",
        ] {
            assert_eq!(resumed.read(file), straight.read(file));
        }
    }
}
