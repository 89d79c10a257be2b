//! `--launcher slurm`, against the real Slurm that `scripts/slurm` starts.

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command};

use serde_json::{Value, json};

use crate::lab::{Lab, UNCONFIRMED, assert_mentions, column, expect, signal, wait_until};

const LONG: [&str; 2] = ["train.epochs=40", "train.checkpoint_every=23"];
const RESULTS: [&str; 4] = [
    "metrics.jsonl",
    "predictions/dev.jsonl",
    "predictions/test.jsonl",
    "model/model.safetensors",
];

/// Each task leaves its process id and its job id in the file `task`, and adds its index to `starts`.
fn lab_with(lab: Lab, settings: &str) -> Lab {
    assert!(
        std::env::var_os("TRIPOS_TEST_SLURM").is_some(),
        "run this through scripts/slurm, never on a real cluster"
    );
    let setup = "setup = ['echo $$ $SLURM_JOB_ID > task', 'echo $SLURM_ARRAY_TASK_ID >> starts']";
    lab.write(
        "tripos.toml",
        format!("launcher = 'slurm'\n[slurm]\ntime = 10\n{setup}\n{settings}"),
    );
    lab
}

fn slurm(line: &str) -> String {
    let words: Vec<_> = line.split(' ').collect();
    expect(Command::new(words[0]).args(&words[1..]), 0)
        .0
        .trim()
        .to_owned()
}

/// A run whose last trial is frozen in mid-training.
struct Frozen {
    run: Child,
    folder: PathBuf,
    process: u32,
    job: String,
}

fn freeze(lab: &Lab, seeds: &[u64]) -> Frozen {
    let run = lab.start("", &[LONG[0], LONG[1], &format!("seeds={seeds:?}")]);
    wait_until(|| lab.path("starts").exists() && lab.read("starts").lines().count() == seeds.len());
    wait_until(|| !lab.trials_with("resume.safetensors").is_empty());
    let task = lab.read("task");
    let (process, job) = task.trim().split_once(' ').unwrap();
    signal(process.parse().unwrap(), libc::SIGSTOP);
    Frozen {
        run,
        folder: lab.trials_with("resume.safetensors").remove(0),
        process: process.parse().unwrap(),
        job: job.to_owned(),
    }
}

fn assert_ends_as_if_uninterrupted(lab: &Lab) {
    let [resumed, straight] =
        ["", "--launcher local --runs straight"].map(|flags| lab.run(flags, &LONG).remove(0));
    assert_mentions(&resumed.read("log"), &["resuming after step"]);
    for file in RESULTS {
        assert!(
            fs::read(resumed.folder.join(file)).unwrap()
                == fs::read(straight.folder.join(file)).unwrap(),
            "{file}"
        );
    }
}

#[test]
#[ignore = "needs scripts/slurm"]
fn a_sweep_in_an_awkward_folder_gives_the_same_predictions_as_a_local_one() {
    let lab = lab_with(
        Lab::named("it's \"100%j\" $HOME `x` \\ "),
        "array_size = 2\nconcurrency = 2",
    );
    let sweep = [
        "sweep.axes={ 'train.learning_rate' = [1e-2, 1e-3, 1e30] }",
        UNCONFIRMED,
    ];
    let [remote, local] = [
        "run spec.toml --json",
        "run spec.toml --json --launcher local --runs local",
    ]
    .map(|line| {
        let (stdout, stderr) = expect(&mut lab.command(line, &sweep), 0);
        (
            serde_json::from_str::<Value>(&stdout).unwrap()["trials"].clone(),
            stderr,
        )
    });
    assert_mentions(&remote.1, &["an array of 2", "an array of 1", "turned NaN"]);
    assert_eq!(column(&remote.0, "status"), column(&local.0, "status"));
    for (trial, file) in [0, 1]
        .into_iter()
        .flat_map(|trial| RESULTS.map(|file| (trial, file)))
    {
        let read = |trials: &Value| {
            fs::read(lab.path(trials[trial]["dir"].as_str().unwrap()).join(file)).unwrap()
        };
        assert!(read(&remote.0) == read(&local.0), "{file}");
    }
}

#[test]
#[ignore = "needs scripts/slurm"]
fn a_cancelled_trial_fails_alone_and_resumes() {
    let lab = lab_with(Lab::named("100%j "), "");
    let Frozen { run, job, .. } = freeze(&lab, &[1]);
    slurm(&format!("scancel {job}"));
    let output = run.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_mentions(
        &String::from_utf8_lossy(&output.stderr),
        &["was cancelled or died", "CANCELLED", "run again"],
    );
    assert_ends_as_if_uninterrupted(&lab);
}

#[test]
#[ignore = "needs scripts/slurm"]
fn at_the_time_limit_a_trial_saves_and_requeues_itself_alone() {
    let lab = lab_with(Lab::new(), "concurrency = 1");
    let Frozen {
        mut run,
        process,
        folder,
        ..
    } = freeze(&lab, &[2, 1]);
    signal(process, libc::SIGUSR1);
    signal(process, libc::SIGCONT);
    assert_eq!(run.wait().unwrap().code(), Some(0));
    assert_mentions(
        &fs::read_to_string(folder.join("log")).unwrap(),
        &["saved at step", "requeued"],
    );
    assert_eq!(lab.read("starts"), "0\n1\n1\n");
    assert_ends_as_if_uninterrupted(&lab);
}

#[test]
#[ignore = "needs scripts/slurm"]
fn a_job_that_overlaps_its_predecessor_leaves_one_whole_result() {
    let lab = lab_with(Lab::new(), "");
    let Frozen {
        mut run,
        process,
        folder,
        job,
    } = freeze(&lab, &[1]);
    expect(lab.command("worker --slurm", &[]).arg(&folder), 0);
    let files = || {
        ["trial.json"]
            .iter()
            .chain(&RESULTS)
            .map(|file| fs::read(folder.join(file)).unwrap())
            .collect::<Vec<_>>()
    };
    let published = files();
    signal(process, libc::SIGCONT);
    wait_until(|| slurm(&format!("squeue --noheader --jobs {job}")).is_empty());
    assert!(files() == published && !folder.join("resume.safetensors").exists());
    assert_eq!(run.wait().unwrap().code(), Some(0));
    assert_ends_as_if_uninterrupted(&lab);
}

#[test]
#[ignore = "needs scripts/slurm"]
fn a_detached_run_is_collected_later_and_ctrl_c_cancels_only_its_own_jobs() {
    let lab = lab_with(Lab::new(), "options = ['--hold']");
    assert_eq!(
        column(&lab.json("run spec.toml --detach", &[])["trials"], "status"),
        json!(["pending"])
    );
    let arrays = || {
        let tickets = lab
            .trials_with("slurm.json")
            .into_iter()
            .map(|trial| fs::read(trial.join("slurm.json")).unwrap());
        tickets.map(|ticket| {
            serde_json::from_slice::<Value>(&ticket).unwrap()["array"]
                .as_str()
                .unwrap()
                .to_owned()
        })
    };
    let queued = || {
        slurm(&format!(
            "squeue --noheader --format=%F --name {}",
            arrays().collect::<Vec<_>>().join(",")
        ))
    };
    let first = queued();
    assert_eq!(
        [
            &lab.json("ls", &[])["runs"][0]["state"],
            &lab.json("show study", &[])["state"]
        ],
        ["queued"; 2]
    );

    let run = lab.start("", &["seeds=[1, 2]"]);
    wait_until(|| queued().lines().count() == 2);
    signal(run.id(), libc::SIGINT);
    let output = run.wait_with_output().unwrap();
    assert_mentions(
        &String::from_utf8_lossy(&output.stderr),
        &["an array of 1", "an earlier run's jobs go on"],
    );
    assert_eq!((output.status.code(), queued()), (Some(130), first.clone()));

    slurm(&format!("scontrol release {first}"));
    let (stdout, stderr) = expect(&mut lab.command("run spec.toml --json", &[]), 0);
    assert!(!stderr.contains("submitted"), "{stderr}");
    assert_eq!(
        serde_json::from_str::<Value>(&stdout).unwrap()["trials"][0]["steps"],
        10
    );
    assert_eq!(
        column(&lab.json("ls", &[])["runs"], "state"),
        json!(["uncollected", "stopped", "finished"])
    );
}

#[test]
#[ignore = "needs scripts/slurm"]
fn what_slurm_refuses_is_passed_on() {
    let message = lab_with(Lab::new(), "partition = 'nowhere'").refusal("run spec.toml", &[]);
    assert_mentions(&message, &["`sbatch` failed", "partition", "tripos.toml"]);
}

/// Runs three seeds, with some lines of bash before the real `sbatch` and `squeue`. Returns stderr.
fn run_behind(lab: &Lab, sbatch: &str, squeue: &str) -> String {
    let path = std::env::var("PATH").unwrap();
    for (program, lines) in [("sbatch", sbatch), ("squeue", squeue)] {
        let script = format!("#!/bin/bash\nPATH='{path}'\n{lines}\nexec {program} \"$@\"\n");
        lab.write(&format!("bin/{program}"), script);
        let executable = std::os::unix::fs::PermissionsExt::from_mode(0o755);
        fs::set_permissions(lab.path("bin").join(program), executable).unwrap();
    }
    let mut command = lab.command("run spec.toml --json", &["seeds=[1, 2, 3]"]);
    let (stdout, stderr) = expect(
        command.env("PATH", format!("{}:{path}", lab.path("bin").display())),
        0,
    );
    let trials = &serde_json::from_str::<Value>(&stdout).unwrap()["trials"];
    assert_eq!(
        [column(trials, "status"), column(trials, "trained")],
        [json!(vec!["done"; 3]), json!(vec![true; 3])]
    );
    assert_eq!(
        lab.read("starts").lines().count(),
        3,
        "each trial starts once"
    );
    stderr
}

#[test]
#[ignore = "needs scripts/slurm"]
fn tasks_on_another_cluster_are_found_there() {
    let lab = lab_with(Lab::new(), "options = ['-M', 'far,wide']");
    let sbatch = r#"for word; do shift; [[ $word == -M || $word == far,wide ]] || set -- "$@" "$word"; done
        echo "$(sbatch "$@");far"; exit"#;
    run_behind(
        &lab,
        sbatch,
        r#"[[ $1 == --clusters=far ]] || exit 0; shift; echo "CLUSTER: far""#,
    );
}

#[test]
#[ignore = "needs scripts/slurm"]
fn trials_are_held_back_at_a_limit_and_none_is_submitted_twice_after_a_time_out() {
    let lab = lab_with(Lab::new(), "options = ['--comment=limited']");
    let sbatch = r#"[[ $* =~ --array=0-([0-9]+) ]]
        if ((BASH_REMATCH[1] + $(squeue --array --noheader --format=%k | grep -c limited) >= 2)); then
            echo "sbatch: error: QOSMaxSubmitJobPerUserLimit" >&2; exit 1
        elif mkdir timed-out 2>/dev/null; then
            sbatch "$@"; echo "Socket timed out on send/recv operation" >&2; exit 1
        fi"#;
    let squeue = r#"if mkdir asked 2>/dev/null; then echo "Socket timed out on send/recv operation" >&2; exit 1; fi"#;
    assert_mentions(
        &run_behind(&lab, sbatch, squeue),
        &["held back", "timed out"],
    );
}
