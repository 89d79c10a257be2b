//! What a step does, and which weights are kept.

use serde_json::Value;

use crate::lab::{BACKENDS, Lab, Trial, assert_mentions, distance, expect};
use crate::tiny_bert;

fn numbers(events: &[Value], key: &str) -> Vec<f64> {
    events
        .iter()
        .map(|event| event.pointer(key).unwrap().as_f64().unwrap())
        .collect()
}

fn assert_same_steps(a: &Trial, b: &Trial, tolerance: f64) {
    for key in ["/loss", "/gradient_norm"] {
        let a = numbers(&a.events("step"), key);
        let b = numbers(&b.events("step"), key);
        assert!(
            a.len() == 10 && a.iter().zip(&b).all(|(a, b)| (a - b).abs() < tolerance),
            "{a:?}\n{b:?}"
        );
    }
    assert!(distance(&a.predictions("test"), &b.predictions("test")) < tolerance);
}

#[test]
fn micro_batches_give_the_step_of_one_large_batch() {
    let lab = Lab::new();
    let exact = ["model.dropout=0", "train.learning_rate=1e-3"];
    for backend in BACKENDS {
        let [whole, parts] = [9999, 1].map(|budget| {
            lab.run(
                &format!("--fresh --backend {backend} --token-budget {budget}"),
                &exact,
            )
        });
        assert_same_steps(&whole[0], &parts[0], 1e-5);
    }
}

#[test]
fn every_head_trains_alike_on_every_back_end() {
    let lab = Lab::new();
    for head in [
        "linear",
        "aoa",
        "{ type = 'dcn', layers = 0 }",
        "{ type = 'dcn', layers = 2 }",
    ] {
        let settings = [
            &format!("model.head={head}"),
            "model.dropout=0",
            "train.learning_rate=1e-3",
        ];
        let on = |backend| {
            lab.run(&format!("--fresh --backend {backend}"), &settings)
                .remove(0)
        };
        assert_same_steps(&on("flex"), &on(BACKENDS[BACKENDS.len() - 1]), 1e-4);
    }
}

#[test]
fn dropout_is_on_in_training_and_follows_from_the_seed() {
    let lab = Lab::new();
    for backend in BACKENDS {
        let test = |setting| {
            lab.run(&format!("--fresh --backend {backend}"), &[setting])[0]
                .read("predictions/test.jsonl")
        };
        assert_eq!(test("seeds=[1]"), test("seeds=[1]"));
        assert_ne!(test("seeds=[1]"), test("seeds=[2]"));
        assert_ne!(test("seeds=[1]"), test("model.dropout=0"));
    }
}

#[test]
fn frozen_weights_stay_and_all_others_move() {
    let lab = Lab::new();
    let before = tiny_bert::load(&lab.path("bert"));
    for backend in BACKENDS {
        for (layers, embeddings) in [(1, true), (1, false), (2, true)] {
            let settings = [
                format!("model.freeze_layers={layers}"),
                format!("model.freeze_embeddings={embeddings}"),
            ];
            let trial = lab
                .run(
                    &format!("--fresh --backend {backend}"),
                    &[&settings[0], &settings[1]],
                )
                .remove(0);
            let after = tiny_bert::load(&trial.folder.join("model"));
            // A key's bias shifts all of a softmax's inputs alike, so it has no gradient.
            for (name, weight) in before
                .iter()
                .filter(|(name, _)| !name.ends_with("key.bias"))
            {
                let is_frozen = (embeddings && name.contains("embeddings"))
                    || (0..layers).any(|index| name.contains(&format!("layer.{index}.")));
                assert_eq!(after[name] == *weight, is_frozen, "{name} on {backend}");
            }
        }
    }
}

#[test]
fn the_best_checkpoint_on_the_selecting_set_is_kept_and_predicts_test() {
    let lab = Lab::new();
    for backend in BACKENDS {
        let settings = [
            "train.epochs=4",
            "train.eval_every=2",
            "train.select_on=['hard']",
            "train.keep=best",
        ];
        let best = lab
            .run(&format!("--fresh --backend {backend}"), &settings)
            .remove(0);
        let evaluations = best.events("evaluation");
        let curve = numbers(&evaluations, "/dev/sets/hard");
        let peak = &evaluations[curve
            .iter()
            .position(|&accuracy| curve.iter().all(|&other| other <= accuracy))
            .unwrap()];
        assert_ne!(peak["step"], 40, "the test needs a peak before the end");
        assert_eq!(
            (&best.record()["kept_step"], &best.row["dev"]),
            (&peak["step"], &peak["dev"])
        );

        // Evaluating the stored model without moving it must give the stored answers.
        let reloaded = [
            &format!("model.pretrained={}", best.dir()),
            "train.batch_size=40",
        ];
        let reloaded = lab
            .run(&format!("--backend {backend}"), &reloaded)
            .remove(0);
        for split in ["dev", "test"] {
            assert!(distance(&best.predictions(split), &reloaded.predictions(split)) < 1e-6);
        }
    }
    assert_eq!(
        lab.train(&["train.epochs=4", "train.eval_every=2", "train.keep=last"])
            .record()["kept_step"],
        40
    );
}

#[test]
fn patience_stops_training_that_no_longer_improves() {
    let trial = Lab::new().train(&[
        "train.epochs=9",
        "train.learning_rate=1e-12",
        "train.patience=2",
    ]);
    assert_eq!(
        (
            trial.row["steps"].as_u64(),
            trial.record()["kept_step"].as_u64()
        ),
        (Some(30), Some(10))
    );
}

#[test]
fn test_questions_have_no_say_in_training_or_selection() {
    let lab = Lab::new();
    let model = |test: usize| {
        let trials = lab.run(
            &format!("--runs {test}"),
            &["train.eval_every=1", &format!("data.easy.test={test}")],
        );
        tiny_bert::load(&trials[0].folder.join("model"))
    };
    assert_eq!(model(8), model(50));
}

#[test]
fn a_trial_that_stays_at_chance_is_collapsed() {
    let trial = Lab::new().train(&["train.epochs=8", "train.learning_rate=1e-12"]);
    assert_eq!(
        (&trial.row["status"], &trial.record()["collapsed_stages"]),
        (&"collapsed".into(), &[0].into())
    );
}

#[test]
fn a_loss_that_turns_nan_leaves_its_trial_guessing_and_without_a_model() {
    let lab = Lab::with_spec(&format!(
        "{}[variants.wild]\ntrain.learning_rate = 1e30\n[variants.calm]",
        crate::lab::SPEC
    ));
    for backend in BACKENDS {
        let (stdout, stderr) = expect(
            &mut lab.command(
                &format!("run spec.toml --json --fresh --backend {backend}"),
                &[],
            ),
            0,
        );
        assert_mentions(&stderr, &["diverged", "turned NaN"]);
        assert_mentions(
            &stdout,
            &[
                "Trials have diverged: seed 1 of wild",
                "lower `train.learning_rate`",
            ],
        );
        let trials = &serde_json::from_str::<Value>(&stdout).unwrap()["trials"];
        assert_eq!(
            [&trials[0]["status"], &trials[1]["status"]],
            ["collapsed", "done"]
        );
        assert_mentions(
            &lab.refusal(
                &format!("export {} out", trials[0]["dir"].as_str().unwrap()),
                &[],
            ),
            &["no model", "diverged"],
        );
    }
}

#[cfg(feature = "libtorch")]
#[test]
fn bf16_stays_near_f32() {
    let lab = Lab::new();
    let [full, half] = ["f32", "bf16"].map(|precision| {
        let settings = [
            "model.dropout=0",
            "train.learning_rate=1e-3",
            &format!("train.precision={precision}"),
        ];
        lab.run("--backend libtorch", &settings)[0].predictions("test")
    });
    assert!(
        (1e-7..0.02).contains(&distance(&full, &half)),
        "{}",
        distance(&full, &half)
    );
    #[cfg(target_arch = "x86_64")]
    {
        let checked = lab.json(
            "check spec.toml --backend libtorch --device cpu",
            &["train.precision=bf16"],
        );
        let is_warned = checked["warnings"]
            .to_string()
            .contains("no bf16 instructions");
        assert_eq!(is_warned, !is_x86_feature_detected!("avx512bf16"));
    }
}

#[test]
fn a_trial_whose_only_step_is_a_warm_up_is_warned_of() {
    let lab = Lab::new();
    let is_warned = |warmup| {
        lab.json("check spec.toml", &["train.batch_size=40", warmup])["warnings"]
            .to_string()
            .contains("nothing is learned")
    };
    assert_eq!(
        ["train.warmup=0.1", "train.warmup=0"].map(is_warned),
        [true, false]
    );
}
