//! Stopping a run, and running it again.

use std::fs;

use crate::lab::{BACKENDS, Lab, assert_mentions, wait_until};

/// 150 steps, with dropout on. Checkpoints fall in mid-epoch, and after a best evaluation.
const LONG: [&str; 2] = ["train.epochs=15", "train.checkpoint_every=23"];

/// Sends the signal once a checkpoint is there, and returns the exit status.
fn stop(lab: &Lab, flags: &str, overrides: &[&str], signal: i32) -> Option<i32> {
    let mut child = lab.start(flags, overrides);
    wait_until(|| !lab.trials_with("resume.safetensors").is_empty());
    crate::lab::signal(child.id(), signal);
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
    let stops = [
        (libc::SIGINT, Some(130)),
        (libc::SIGKILL, None),
        (libc::SIGTERM, Some(130)),
        (libc::SIGHUP, Some(130)),
    ];
    for (index, curriculum) in curricula.into_iter().enumerate() {
        let lab = Lab::new();
        let settings = [LONG[0], LONG[1], curriculum];
        let flags = format!("--backend {}", BACKENDS[index / 3 % BACKENDS.len()]);
        let (signal, status) = stops[index % 4];
        assert_eq!(stop(&lab, &flags, &settings, signal), status);
        let resumed = lab.run(&flags, &settings).remove(0);
        let straight = lab
            .run(&format!("{flags} --runs straight"), &settings)
            .remove(0);
        assert_mentions(&resumed.read("log"), &["resuming after step"]);
        for file in [
            "metrics.jsonl",
            "predictions/dev.jsonl",
            "predictions/test.jsonl",
        ] {
            assert_eq!(resumed.read(file), straight.read(file), "{curriculum}");
        }
    }
}

#[test]
fn a_state_that_is_cut_or_has_one_bit_flipped_is_noticed_and_changes_no_result() {
    let straight = Lab::new().train(&LONG);
    let damages: [fn(&mut Vec<u8>); 2] = [
        |bytes| bytes.truncate(3),
        |bytes| {
            let middle = bytes.len() / 2;
            bytes[middle] ^= 1;
        },
    ];
    for damage in damages {
        let lab = Lab::new();
        stop(&lab, "", &LONG, libc::SIGTERM);
        let state = lab.trials_with("resume.safetensors")[0].join("resume.safetensors");
        let mut bytes = fs::read(&state).unwrap();
        damage(&mut bytes);
        fs::write(state, bytes).unwrap();
        let trial = lab.train(&LONG);
        assert_mentions(&trial.read("log"), &["resume.safetensors is damaged"]);
        assert_eq!(trial.predictions("test"), straight.predictions("test"));
    }
}
