//! Stopping a run, and running it again.

use std::fs;
use std::process::Stdio;
use std::time::Duration;

use crate::lab::{BACKENDS, Lab, assert_mentions};

/// 150 steps, with dropout on. Checkpoints fall in mid-epoch, and after a best evaluation.
const LONG: [&str; 2] = ["train.epochs=15", "train.checkpoint_every=23"];

/// Sends the signal once a checkpoint is there, and returns the exit status.
fn stop(lab: &Lab, flags: &str, overrides: &[&str], signal: i32) -> Option<i32> {
    let mut command = lab.command(&format!("run spec.toml {flags}"), overrides);
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let trials = || fs::read_dir(lab.path("runs/trials")).into_iter().flatten().flatten();
    while !trials().any(|trial| trial.path().join("resume.safetensors").exists()) {
        assert!(child.try_wait().unwrap().is_none(), "it ended before a checkpoint");
        std::thread::sleep(Duration::from_millis(1));
    }
    // SAFETY: the child is not reaped yet, so the id is still its own.
    unsafe { libc::kill(child.id() as i32, signal) };
    child.wait().unwrap().code()
}

#[test]
fn resumed_trial_matches_uninterrupted_one() {
    let curricula = [
        "curriculum=mixed",
        "curriculum={ type = 'staged', reset = false, stages = [{ sets = ['hard'] }, { sets = ['easy'] }] }",
        "curriculum={ type = 'competence', difficulty = { type = 'model_loss', after = 0.1 } }",
        "curriculum={ type = 'self_paced', warmup = 0.1, weights = 'linear' }",
        "curriculum={ type = 'self_training', rounds = 9, confidence = 0.3 }",
        "curriculum={ type = 'active', rounds = 9 }",
    ];
    let stops = [(libc::SIGINT, Some(130)), (libc::SIGKILL, None), (libc::SIGTERM, Some(130))];
    for (index, curriculum) in curricula.into_iter().enumerate() {
        let (lab, settings) = (Lab::new(), [LONG[0], LONG[1], curriculum]);
        let (flags, (signal, status)) = (format!("--backend {}", BACKENDS[index % BACKENDS.len()]), stops[index % 3]);
        assert_eq!(stop(&lab, &flags, &settings, signal), status);
        let resumed = lab.run(&flags, &settings).remove(0);
        let straight = lab.run(&format!("{flags} --runs straight"), &settings).remove(0);
        assert_mentions(&resumed.read("log"), &["resuming after step"]);
        for file in ["metrics.jsonl", "predictions/dev.jsonl", "predictions/test.jsonl"] {
            assert_eq!(resumed.read(file), straight.read(file), "{curriculum}");
        }
    }
}

#[test]
fn a_damaged_checkpoint_is_named_and_fresh_starts_over() {
    let lab = Lab::new();
    stop(&lab, "--json", &LONG, libc::SIGKILL);
    let trial = fs::read_dir(lab.path("runs/trials")).unwrap().next().unwrap().unwrap().path();
    fs::write(trial.join("resume.safetensors"), "cut").unwrap();
    let (_, message) = crate::lab::expect(&mut lab.command("run spec.toml", &LONG), 1);
    assert_mentions(&message, &["resume.safetensors", "damaged", "delete the file"]);
    assert_eq!(lab.run("--fresh", &LONG)[0].row["steps"], 150);
}
