//! The CUDA path, on the simulated card of `tests/gpu-simulator`. `scripts/gpu-checks --simulated` builds that and runs these.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::lab::{Lab, Trial, UNCONFIRMED, assert_mentions, distance, expect, signal, wait_until};
use crate::tiny_bert;
use crate::tiny_families::{self, ISOLATED, LLAMA, MODERNBERT};

const T4: (&str, &str) = ("SIM_ARCH", "75");
/// A card on which the norm forgets its shift.
const FAULTY: (&str, &str) = ("SIM_BUG", "* scale.at[i] + shift.at[i]=>* scale.at[i]");
const NO_DROPOUT: &str = "model.dropout=0";

/// A lab's machine, with simulated cards in it.
struct Machine<'a> {
    lab: &'a Lab,
    variables: Vec<(&'static str, String)>,
}

impl<'a> Machine<'a> {
    fn new(lab: &'a Lab, variables: &[(&'static str, &str)]) -> Self {
        Self {
            lab,
            variables: variables
                .iter()
                .map(|&(name, value)| (name, value.to_owned()))
                .collect(),
        }
    }

    /// No device is named, unless `line` does.
    fn command(&self, line: &str, overrides: &[&str]) -> Command {
        let simulator = std::env::var("TRIPOS_SIMULATOR")
            .expect("TRIPOS_SIMULATOR names the simulated card's folder");
        let mut command = self.lab.command_of(crate::lab::OWN_BINARY, line, overrides);
        fs::create_dir_all(self.lab.path("traces")).unwrap();
        command
            .env_remove("TRIPOS_DEVICE")
            .env_remove("CUDA_VISIBLE_DEVICES")
            .env(
                "PATH",
                format!("{simulator}:{}", std::env::var("PATH").unwrap()),
            )
            .env("LD_LIBRARY_PATH", simulator)
            .env("TRIPOS_CACHE", self.lab.path("cache"))
            .env("SIM_TRACE", self.lab.path("traces"))
            .envs(self.variables.clone());
        command
    }

    /// The trials, and what was said on the way.
    #[track_caller]
    fn run(&self, flags: &str, overrides: &[&str]) -> (Vec<Trial>, String) {
        let (stdout, stderr) = expect(
            &mut self.command(
                format!("run spec.toml --json {flags}").trim_end(),
                overrides,
            ),
            0,
        );
        (
            self.lab.trials_of(&serde_json::from_str(&stdout).unwrap()),
            stderr,
        )
    }

    /// One trial, which must have run on a card with the fused kernels.
    #[track_caller]
    fn train(&self, flags: &str, overrides: &[&str]) -> Trial {
        let trial = self.run(flags, overrides).0.remove(0);
        assert_ran_fused(&trial);
        trial
    }

    fn json(&self, line: &str, overrides: &[&str]) -> Value {
        serde_json::from_str(&expect(&mut self.command(&format!("{line} --json"), overrides), 0).0)
            .unwrap()
    }

    /// What each process has done on a card since the last call.
    fn traces(&self) -> Vec<String> {
        let files: Vec<PathBuf> = fs::read_dir(self.lab.path("traces"))
            .unwrap()
            .map(|file| file.unwrap().path())
            .collect();
        let traces = files
            .iter()
            .map(|file| fs::read_to_string(file).unwrap())
            .collect();
        fs::remove_dir_all(self.lab.path("traces")).unwrap();
        traces
    }
}

#[track_caller]
fn assert_ran_fused(trial: &Trial) {
    let machine = &trial.record()["machine"];
    assert!(
        machine["card"].as_str().unwrap().starts_with("Simulated") && machine["fallback"].is_null(),
        "{machine}"
    );
}

fn precision(trial: &Trial) -> String {
    trial.record()["settings"]["train"]["precision"]
        .as_str()
        .unwrap()
        .to_owned()
}

/// The largest difference in any step's loss, or in any probability on test.
fn gap(a: &Trial, b: &Trial) -> f64 {
    assert_eq!(a.losses().len(), b.losses().len());
    let losses = a
        .losses()
        .into_iter()
        .zip(b.losses())
        .map(|(a, b)| (a - b).abs());
    losses.fold(
        distance(&a.predictions("test"), &b.predictions("test")),
        f64::max,
    )
}

#[test]
#[ignore = "needs the simulated card"]
fn every_head_and_layout_trains_as_on_the_cpu() {
    let lab = crate::shared_passages::lab();
    let axes = r#"sweep.axes={ "model.head" = ["linear", "dcn", "aoa"], "input.layout" = ["paired", "single_pass", "shared_passage"] }"#;
    let study = [
        axes,
        UNCONFIRMED,
        NO_DROPOUT,
        "train.learning_rate=1e-3",
        "train.keep=last",
    ];
    let on_cpu = lab.run("--runs cpu", &study);
    assert_eq!(on_cpu.len(), 9);
    for (card, expected, gaps) in [(&[T4][..], "f32", 0.0..1e-5), (&[], "bf16", 1e-6..0.02)] {
        for (trial, reference) in Machine::new(&lab, card)
            .run("", &study)
            .0
            .iter()
            .zip(&on_cpu)
        {
            assert_ran_fused(trial);
            assert_eq!(precision(trial), expected);
            assert!(
                gaps.contains(&gap(trial, reference)),
                "{}: {}",
                trial.row["arm"],
                gap(trial, reference)
            );
        }
    }
}

#[test]
#[ignore = "needs the simulated card"]
fn every_family_trains_as_on_the_cpu() {
    let lab = tiny_families::lab();
    let shots = "input.layout={ type = 'prompt', shots = 1 }";
    let studies: [(&[&str], _); 4] = [
        (&[MODERNBERT, "model.freeze_layers=1"], ""),
        (
            &[MODERNBERT, ISOLATED, "model.adapter=lora"],
            "--gradient-checkpointing",
        ),
        (&[LLAMA, shots, "train.layer_decay=0.5"], ""),
        (&[LLAMA, "model.adapter=lora"], "--gradient-checkpointing"),
    ];
    for (own, flags) in studies {
        let study = [
            own,
            &[
                "train.learning_rate=1e-3",
                "train.keep=last",
                "train.epochs=0.5",
            ],
        ]
        .concat();
        let on_cpu = lab.run("--runs cpu", &study).remove(0);
        for (card, gaps) in [(&[T4][..], 0.0..1e-4), (&[], 1e-6..0.05)] {
            let gap = gap(&Machine::new(&lab, card).train(flags, &study), &on_cpu);
            assert!(gaps.contains(&gap), "{own:?} on {card:?}: {gap}");
        }
    }
}

#[test]
#[ignore = "needs the simulated card"]
fn a_fault_in_a_kernel_that_only_some_families_use_is_found() {
    let lab = tiny_families::lab();
    let machine = Machine::new(
        &lab,
        &[(
            "SIM_BUG",
            "turn(input, angles, output, -1=>turn(input, angles, output, 1",
        )],
    );
    assert_mentions(
        &machine.run("", &[LLAMA, "train.epochs=0.1"]).1,
        &["fused layer of this family differs"],
    );
}

#[test]
#[ignore = "needs the simulated card"]
fn the_default_is_bf16_with_flash_attention_and_dropout() {
    let lab = Lab::new();
    let machine = Machine::new(&lab, &[]);
    let (trials, said) = machine.run("", &[]);
    assert_ran_fused(&trials[0]);
    assert_mentions(
        &said,
        &["device: cuda:0 (Simulated sm_90, 80 GiB); precision: bf16"],
    );
    let trace = machine.traces().concat();
    assert!(trace.contains("_flash_attention_backward") && !trace.contains("_efficient_attention"));

    // The masks come from the seed, so running a layer again meets the same ones.
    assert!(
        gap(
            &trials[0],
            &machine.train("--fresh --gradient-checkpointing", &[])
        ) == 0.0
    );
    assert!(gap(&trials[0], &machine.train("", &[NO_DROPOUT])) > 1e-3);

    lab.write("new.csv", "question,A,B\nwhat did tom buy?,pen,hat\n");
    let predict = format!("predict --model {} new.csv", trials[0].dir());
    let on_card = crate::lab::lines(&expect(&mut machine.command(&predict, &[]), 0).0);
    assert!((1e-9..0.02).contains(&distance(
        &on_card,
        &crate::lab::lines(&lab.stdout(&predict, &[]))
    )));
}

#[test]
#[ignore = "needs the simulated card"]
fn a_resumed_trial_matches_an_uninterrupted_one() {
    let lab = Lab::new();
    let machine = Machine::new(&lab, &[]);
    let long = ["train.epochs=5", "train.checkpoint_every=13"];
    let mut child = Lab::spawn(machine.command("run spec.toml", &long));
    wait_until(|| !lab.trials_with("resume.safetensors").is_empty());
    signal(child.id(), libc::SIGKILL);
    child.wait().unwrap();
    let resumed = machine.train("", &long);
    assert_mentions(&resumed.read("log"), &["resuming after step"]);
    assert!(gap(&resumed, &machine.train("--runs straight", &long)) == 0.0);
}

#[test]
#[ignore = "needs the simulated card"]
fn two_jobs_take_a_card_each_also_in_exclusive_mode() {
    let lab = Lab::new();
    let folder = lab.path("");
    let machine = Machine::new(
        &lab,
        &[
            ("SIM_GPUS", "2"),
            ("SIM_EXCLUSIVE", folder.to_str().unwrap()),
        ],
    );
    let (trials, said) = machine.run("--jobs 2", &["seeds=[1, 2, 3]"]);
    assert_mentions(&said, &["cuda:0 (", "cuda:1 ("]);
    trials.iter().for_each(assert_ran_fused);
    let device = |trial: &Trial| trial.record()["machine"]["device"].clone();
    assert_eq!(
        [device(&trials[0]), device(&trials[1])],
        ["cuda:0", "cuda:1"]
    );
    // One trace for each worker and none for their parent, and each keeps to its own card.
    let traces = machine.traces();
    assert!(
        traces.len() == 3
            && traces
                .iter()
                .all(|trace| trace.lines().all(|line| line[..1] == trace[..1]))
    );
    assert!(
        gap(
            &trials[1],
            &machine.train("--runs alone --device cuda:0", &["seeds=[2]"])
        ) == 0.0
    );
}

#[test]
#[ignore = "needs the simulated card"]
fn a_step_waits_for_the_card_twice_and_attends_once_a_layer() {
    let lab = Lab::new();
    for (card, attention) in [
        (&[T4][..], "_dot_product_efficient_attention\n"),
        (&[], "_flash_attention_forward"),
    ] {
        let machine = Machine::new(&lab, card);
        // Two co-attention layers have four attentions each.
        for (head, attentions) in [
            ("linear", 2),
            ("aoa", 2),
            ("{ type = 'dcn', layers = 2 }", 10),
        ] {
            machine.train("", &[&format!("model.head={head}")]);
            let trace = machine.traces().concat();
            // Each step takes the gradients' norm once. The last piece is the evaluation.
            let steps: Vec<_> = trace.rsplit("_foreach_norm").skip(1).take(8).collect();
            let counts = |event| {
                steps
                    .iter()
                    .map(|step| step.matches(event).count())
                    .collect::<Vec<_>>()
            };
            assert_eq!(
                [counts("SYNC"), counts(attention)],
                [[2; 8], [attentions; 8]],
                "{head}"
            );
        }
    }
}

/// Twelve layers, with steps of about 3,000 tokens.
fn deep_lab() -> Lab {
    let lab = Lab::with_spec(
        "name = 'deep'\nseeds = [1]\nmodel.pretrained = 'bert'\ntrain = { epochs = 1, batch_size = 24 }\n\
         data.exam = { type = 'generated', level = 3, train = 24, dev = 4, test = 4 }",
    );
    tiny_bert::write_wide(&lab.path("bert"), 12, 48, 32);
    lab
}

#[test]
#[ignore = "needs the simulated card"]
fn a_trial_that_runs_out_of_memory_starts_clean_with_half_the_budget() {
    let lab = deep_lab();
    let machine = Machine::new(&lab, &[T4, ("SIM_MIB", "14")]);
    let retried = machine.train("--token-budget 4096", &[]);
    assert_mentions(
        &retried.read("log"),
        &["out of memory; trying again with a token budget of 1024"],
    );
    assert_eq!(retried.record()["machine"]["token_budget"], 512);
    assert!(gap(&retried, &machine.train("--fresh --token-budget 512", &[])) == 0.0);

    let tiny_card = Machine::new(&lab, &[T4, ("SIM_MIB", "2")]);
    let said = expect(&mut tiny_card.command("run spec.toml --fresh", &[]), 1).1;
    assert_mentions(
        &said,
        &[
            "training crashed: CUDA out of memory",
            "the model and one question do not fit",
        ],
    );
}

#[test]
#[ignore = "needs the simulated card"]
fn the_default_budget_fills_a_small_card_and_does_not_overflow_it() {
    let lab = deep_lab();
    let bench = |card: (&'static str, &str), mebibytes: u64, flags: &str, overrides: &[&str]| {
        let machine = Machine::new(&lab, &[card, ("SIM_MIB", &mebibytes.to_string())]);
        let speed = machine.json(
            format!("bench spec.toml --steps 1 {flags}").trim_end(),
            overrides,
        );
        let share = speed["peak_memory_bytes"].as_f64().unwrap() / (mebibytes << 20) as f64;
        (speed["token_budget"].as_u64().unwrap(), share)
    };
    for (card, mebibytes, flags, head) in [
        (T4, 32, "", "model.head=linear"),
        (("SIM_ARCH", "86"), 20, "", "model.head=linear"),
        (
            ("SIM_ARCH", "86"),
            24,
            "--gradient-checkpointing",
            "model.head=dcn",
        ),
    ] {
        // A step of ten questions holds a little more than 1,024 tokens.
        let (budget, share) = bench(card, mebibytes, flags, &[head, "data.exam.train=10"]);
        assert!(
            budget <= 1024 && (0.15..0.8).contains(&share),
            "{flags} {head}: {budget} tokens take {share}"
        );
    }
    assert!(bench(T4, 32, "--jobs 2", &["data.exam.train=1"]).0 < 1024);
}

#[test]
#[ignore = "needs the simulated card"]
fn a_card_whose_kernels_are_wrong_is_found_out_once_and_runs_their_twins() {
    let lab = Lab::new();
    let on_cpu = lab.run("--runs cpu", &[NO_DROPOUT]).remove(0);
    let broken = ("SIM_BUG", "size_t warp()=>no such type warp()");
    for (card, cause) in [
        (&[T4, FAULTY][..], "differs from its plain twin"),
        (&[FAULTY], "differs from its plain twin"),
        (&[broken], "nvrtcCompileProgram failed"),
    ] {
        let machine = Machine::new(&lab, card);
        for is_first in [true, false] {
            let (trials, said) = machine.run("--fresh", &[NO_DROPOUT]);
            assert_mentions(
                &said,
                &["warning: Simulated sm_", "runs the plain kernels", cause],
            );
            assert_mentions(
                trials[0].record()["machine"]["fallback"].as_str().unwrap(),
                &[cause],
            );
            assert!(gap(&trials[0], &on_cpu) < 1e-4);
            assert_eq!(
                machine.traces().concat().contains("launch"),
                is_first && card != [broken]
            );
        }
        fs::remove_dir_all(lab.path("cache")).unwrap();
    }
}

#[test]
#[ignore = "needs the simulated card"]
fn precision_follows_the_capability_of_every_card_and_never_an_error() {
    let lab = Lab::new();
    let busy = Machine::new(&lab, &[("SIM_BUSY", "1")]);
    let (stdout, said) = expect(&mut busy.command("run spec.toml --json", &[]), 1);
    assert_mentions(
        &said,
        &[
            "precision: bf16",
            "training crashed: CUDA error: CUDA-capable device(s) is/are busy",
        ],
    );
    let failed = lab
        .trials_of(&serde_json::from_str(&stdout).unwrap())
        .remove(0);
    assert_eq!(Machine::new(&lab, &[]).train("", &[]).dir(), failed.dir());

    let mixed = Machine::new(&lab, &[("SIM_GPUS", "2"), ("SIM_ARCH", "90,75")]);
    assert_eq!(precision(&mixed.train("", &[])), "f32");
    let refusal = expect(
        &mut mixed.command("check spec.toml", &["train.precision=bf16"]),
        2,
    )
    .1;
    assert_mentions(&refusal, &["cuda:1 (Simulated sm_75", "has no bf16"]);
}

#[test]
#[ignore = "needs the simulated card"]
fn a_card_that_cannot_be_used_stops_a_run_that_names_no_device() {
    let lab = Lab::new();
    for (variable, cause) in [
        (
            ("SIM_DRIVER", "535"),
            "CUDA 13 needs driver 580 or later, and this is 535.65.06",
        ),
        (
            ("SIM_ARCH", "70"),
            "no code for cuda:0 (Simulated sm_70, 80 GiB), of compute capability 7.0",
        ),
        (
            ("LD_LIBRARY_PATH", ""),
            "this LibTorch was built without CUDA",
        ),
    ] {
        let machine = Machine::new(&lab, &[variable]);
        assert_mentions(
            &expect(&mut machine.command("run spec.toml", &[]), 2).1,
            &[cause, "`--device cpu`"],
        );
        assert_mentions(
            &machine.run("--device cpu", &[]).1,
            &["device: cpu (libtorch); precision: f32"],
        );
    }
    for without_a_card in [
        &[("SIM_GPUS", "0")][..],
        &[("SIM_DRIVER", "535"), ("CUDA_VISIBLE_DEVICES", "")],
    ] {
        assert_mentions(
            &Machine::new(&lab, without_a_card).run("", &[]).1,
            &["device: cpu"],
        );
    }
    let said = Machine::new(&lab, &[("SIM_GPUS", "2"), ("SIM_ARCH", "61,90")])
        .run("", &[])
        .1;
    assert_mentions(
        &said,
        &[
            "no code for cuda:0",
            "left out",
            "device: cuda:1 (Simulated sm_90, 80 GiB); precision: bf16",
        ],
    );
}

#[test]
#[ignore = "needs the simulated card, RACE and the hub"]
fn race_middle_trains_on_real_data() {
    let lab = Lab::new();
    let data = std::env::var("TRIPOS_TEST_DATA")
        .expect("TRIPOS_TEST_DATA names the folder that holds RACE");
    let spec =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("experiments/measurements/race-middle.toml");
    let path = format!(
        "data.middle.path={}",
        std::path::absolute(data).unwrap().join("RACE").display()
    );
    let cut_down = [
        &path,
        "data.middle.limit={ train = 32, dev = 16, test = 16 }",
        "train.batch_size=8",
        "train.epochs=6",
    ];
    let mut command = Machine::new(&lab, &[]).command("run --device cuda --json", &cut_down);
    let trial = lab
        .trials_of(&serde_json::from_str(&expect(command.arg(spec), 0).0).unwrap())
        .remove(0);
    assert_ran_fused(&trial);
    assert_eq!(
        (precision(&trial).as_str(), &trial.row["steps"]),
        ("bf16", &24.into())
    );
    let epochs: Vec<f64> = trial
        .losses()
        .chunks(4)
        .map(|losses| losses.iter().sum::<f64>() / 4.0)
        .collect();
    assert!(
        (epochs[0] - 4_f64.ln()).abs() < 0.05 && epochs[5] < epochs[0] - 0.02,
        "{epochs:?}"
    );
    assert_eq!(trial.predictions("test").len(), 16);
}
