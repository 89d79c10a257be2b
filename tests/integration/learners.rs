//! The `command` and `predictions` learners. `tests/oracle` has those that need PyTorch.

use std::fs;

use serde_json::{Value, json};

use crate::lab::{
    Lab, SPEC, Trial, assert_mentions, column, distance, expect, lines, signal, wait_until,
};

pub const COUNTER: &str = "learner={ type = 'command', script = 'counter.py' }";

pub fn lab_with_counter(more: &str) -> Lab {
    let lab = Lab::with_spec(&format!("{SPEC}\n{more}"));
    lab.write("counter.py", include_str!("../fixtures/counter.py"));
    lab
}

pub fn wait_for_its_processes_to_end(lab: &Lab) {
    let processes = lab.read("processes");
    // One that nobody has waited for yet is listed as Z.
    let is_gone = |id| {
        fs::read_to_string(format!("/proc/{id}/stat"))
            .ok()
            .is_none_or(|stat| stat.contains(") Z "))
    };
    wait_until(|| processes.split_whitespace().all(is_gone));
}

#[test]
fn a_program_trains_is_recorded_as_it_ran_and_predicts_again() {
    let lab = lab_with_counter("");
    let overrides = [COUNTER, "model.freeze_layers=1", "input.max_length=30"];
    let warnings = lab.json("check spec.toml", &overrides)["warnings"].to_string();
    assert_mentions(
        &warnings,
        &["does not read `model.pretrained`, `model.freeze_layers` in default"],
    );

    let trial = lab.train(&overrides);
    let record = trial.record();
    assert_eq!(
        (&trial.row["trained"], trial.losses().len()),
        (&json!(true), 10)
    );
    assert_eq!(
        [
            &record["settings"]["model"],
            &record["settings"]["input"]["max_length"]
        ],
        [&json!({}), &json!(30)]
    );
    assert_eq!(
        [
            &record["machine"]["device"],
            &record["machine"]["versions"]["counter"]
        ],
        ["abacus", "1.2"]
    );
    assert_mentions(
        &trial.read("log"),
        &["what a model prints is no reply", "last words"],
    );
    wait_for_its_processes_to_end(&lab);

    // Only what it reads names its trial.
    assert_eq!(
        lab.train(&[COUNTER, "input.max_length=30", "learner.timeout=99"])
            .dir(),
        trial.dir()
    );
    assert_ne!(
        lab.train(&[COUNTER, "input.max_length=31"]).dir(),
        trial.dir()
    );
    assert_mentions(
        &lab.refusal("check spec.toml", &[COUNTER, "input.max_length=13"]),
        &["unlucky", "--set input.max_length=13"],
    );

    lab.write(
        "new.csv",
        "passage,question,A,B\ntom bought a hat,what?,kite,hat\n",
    );
    assert_eq!(
        lines(&lab.stdout("predict --model study:default new.csv", &[]))[0]["prediction"],
        1
    );
    lab.write("counter.py", lab.read("counter.py") + "# changed");
    assert_mentions(
        &lab.refusal("predict --model study:default new.csv", &[]),
        &["counter.py", "has changed"],
    );
}

#[test]
fn a_program_that_misbehaves_fails_alone_with_its_stderr_and_leaves_no_process() {
    let faults = [
        ("crash", "ended (exit status: 3) during `step`"),
        ("hang", "silent for its `timeout` of 8 s during `step`"),
        ("nan", "NaN or infinite"),
        ("shape", "3 probabilities, for 4 options"),
    ];
    let variant = |(fault, _): &(&str, &str)| {
        format!("[variants.{fault}]\nlearner.settings.fault = '{fault}'\n")
    };
    let lab = lab_with_counter(
        &(faults.iter().map(variant).collect::<String>()
            + "[variants.sound]\nlearner.settings = {}"),
    );
    lab.write(
        "spec.toml",
        format!(
            "learner = {{ type = 'command', script = 'counter.py', timeout = 8 }}\n{}",
            lab.read("spec.toml")
        ),
    );
    let trials = lab.trials_of(
        &serde_json::from_str(&expect(&mut lab.command("run spec.toml --json", &[]), 1).0).unwrap(),
    );
    for (trial, (_, cause)) in trials.iter().zip(faults) {
        let record = trial.record();
        assert_mentions(
            record["error"]
                .as_str()
                .or(record["diverged"].as_str())
                .unwrap(),
            &[cause, "last words"],
        );
    }
    assert_mentions(trials[0].row["error"].as_str().unwrap(), &["counter.py"]);
    assert_eq!(trials[4].row["status"], "done");
    wait_for_its_processes_to_end(&lab);
    assert_mentions(
        &lab.refusal("check spec.toml", &["learner.settings.fault=future"]),
        &["version 2 of the protocol"],
    );
    assert_mentions(
        &lab.refusal("check spec.toml --python no-such-python", &[]),
        &["cannot start", "`--python`"],
    );
}

#[test]
fn a_killed_program_leaves_no_process_and_resumes_to_the_same_predictions() {
    let lab = lab_with_counter("");
    let long = [
        COUNTER,
        "learner.settings.pause=0.02",
        "train.epochs=8",
        "train.checkpoint_every=13",
        "curriculum=self_paced",
    ];
    let mut child = lab.start("", &long);
    wait_until(|| !lab.trials_with("resume.safetensors").is_empty());
    signal(child.id(), libc::SIGKILL);
    child.wait().unwrap();
    wait_for_its_processes_to_end(&lab);

    let [resumed, straight] = ["", "--runs straight"].map(|flags| lab.run(flags, &long).remove(0));
    assert_mentions(&resumed.read("log"), &["resuming after step"]);
    for file in [
        "metrics.jsonl",
        "predictions/dev.jsonl",
        "predictions/test.jsonl",
        "model/inner/state.json",
    ] {
        assert!(resumed.read(file) == straight.read(file), "{file}");
    }
    assert_eq!(
        fs::read_dir(&resumed.folder).unwrap().count(),
        fs::read_dir(&straight.folder).unwrap().count()
    );
}

#[test]
fn a_program_that_prints_without_measure_leaves_the_start_and_the_end_in_its_log() {
    let lab = lab_with_counter("");
    let flood = r#"print(("x" * 99 + "\n") * 30_000); print("last words""#;
    lab.write(
        "counter.py",
        lab.read("counter.py")
            .replace(r#"print("last words""#, flood),
    );
    let log = lab.train(&[COUNTER, "seeds=[1]"]).read("log");
    assert!(log.len() < 5 << 20, "{}", log.len());
    let (start, end) = log
        .split_once("only the end of its output is kept")
        .unwrap();
    assert!(start.contains("what a model prints") && end.contains("last words"));
}

#[test]
fn a_free_setting_that_json_cannot_hold_is_refused() {
    let lab = lab_with_counter("");
    for (setting, key) in [
        ("learner.settings.limit=inf", "learner.settings.limit"),
        (
            "learner.settings.deep={ bounds = [0.0, -inf] }",
            "learner.settings.deep.bounds.1",
        ),
        ("learner.settings.limit=nan", "learner.settings.limit"),
        (
            "sweep.axes={ 'learner.settings.limit' = [1.0, inf] }",
            "learner.settings.limit",
        ),
    ] {
        assert_mentions(
            &lab.refusal("check spec.toml", &[COUNTER, setting]),
            &[key, "a finite number"],
        );
    }
}

#[test]
fn a_setting_that_is_named_like_a_secret_is_neither_stored_nor_shown() {
    let lab = lab_with_counter("");
    for (setting, key) in [
        (
            "learner.settings.api_key=sesame",
            "learner.settings.api_key",
        ),
        (
            "learner.settings.headers={ Authorization = 'sesame' }",
            "headers.Authorization",
        ),
        ("learner.args=['--hf-token=sesame']", "--hf-token"),
    ] {
        let refusal = lab.refusal("run spec.toml", &[COUNTER, setting]);
        assert_mentions(&refusal, &[key, "environment variable"]);
        assert!(
            !refusal.contains("sesame") && !lab.path("runs").exists(),
            "{refusal}"
        );
    }

    // A run that holds one already still answers, and is not handed over.
    let trial = lab.train(&[
        COUNTER,
        "seeds=[1]",
        "learner.settings={ pad_token = 'sesame', max_tokens = 5 }",
    ]);
    for record in [
        "runs/study/v0001/run.json",
        &format!("{}/trial.json", trial.dir()),
    ] {
        lab.write(record, lab.read(record).replace("pad_token", "api_key"));
    }
    assert_eq!(crate::exporting::predicted(&lab, "study:default").len(), 2);
    assert_mentions(
        &lab.refusal("pack study out", &[]),
        &["learner.settings.api_key", "environment variable"],
    );
}

#[test]
fn the_native_learner_names_the_one_that_has_a_family() {
    let lab = Lab::new();
    lab.write("deberta/config.json", r#"{ "model_type": "deberta-v2" }"#);
    lab.write("deberta/pytorch_model.bin", "");
    let line = "`learner = \"transformers\"`";
    assert_mentions(
        &lab.refusal("check spec.toml", &["model.pretrained=deberta"]),
        &["family `deberta-v2`", line],
    );
    let refusal = lab.refusal(
        "check spec.toml",
        &[
            "learner=transformers",
            "model.head=dcn",
            "input.layout=single_pass",
        ],
    );
    assert_mentions(&refusal, &["only `linear`", "only `paired`"]);
}

/// Another tool's files, made from a native arm's answers: `dev1.jsonl`, `test1.jsonl`, and so on.
fn write_outside_answers(lab: &Lab) -> Vec<Trial> {
    let trials = lab.run("--runs elsewhere", &["seeds=[7, 8, 9]"]);
    for (index, trial) in trials.iter().enumerate() {
        for split in ["dev", "test"] {
            let row = |row: Value| json!({ "set": row["set"], "id": row["id"], "probs": row["probabilities"] });
            lab.write_lines(
                &format!("{split}{}.jsonl", index + 1),
                trial.predictions(split).into_iter().map(row),
            );
        }
    }
    trials
}

#[test]
fn a_native_arm_a_program_and_files_give_one_table_one_verdict_and_one_ensemble() {
    let lab = lab_with_counter("");
    let theirs = write_outside_answers(&lab);
    let variants = "[variants.native]\n[variants.program]\nlearner = { type = 'command', script = 'counter.py' }\n\
        [variants.theirs.learner]\ntype = 'predictions'\ndev = ['dev1.jsonl', 'dev2.jsonl']\n\
        test = ['test1.jsonl', 'test2.jsonl']\n[ensemble]\ntype = 'uniform'";
    lab.write("spec.toml", SPEC.replace("[1]", "[1, 2]") + variants);
    let result = lab.json("run spec.toml", &[]);
    let trials = lab.trials_of(&result);
    assert_eq!(
        column(&result["trials"], "trained"),
        json!([true, true, true, true, false, false])
    );
    assert_eq!(
        trials[5].predictions("test"),
        theirs[1]
            .predictions("test")
            .into_iter()
            .map(untruncated)
            .collect::<Vec<_>>()
    );
    assert_eq!(
        result["ensemble"]["members"],
        json!(["native", "program", "theirs"])
    );
    let comparison = result["comparisons"]
        .as_array()
        .unwrap()
        .iter()
        .find(|row| row["arm"] == "theirs")
        .unwrap();
    assert_mentions(&comparison["verdict"].to_string(), &["theirs", "native"]);
    assert!(
        !result["warnings"].to_string().contains("nequal budgets"),
        "{}",
        result["warnings"]
    );
    assert_mentions(
        &lab.stdout("table study", &[]),
        &[
            "| native | 2 |",
            "| program | 2 |",
            "| theirs | 2 |",
            "| ensemble | 2 |",
        ],
    );

    let mixed = lines(&lab.read("runs/study/v0001/ensemble/seed-2/test.jsonl"));
    let first = |trial: &Trial| {
        let rows = trial.predictions("test");
        rows.iter()
            .find(|row| row["id"] == mixed[0]["id"] && row["set"] == mixed[0]["set"])
            .unwrap()["probabilities"][0]
            .as_f64()
            .unwrap()
    };
    let mean = trials.iter().skip(1).step_by(2).map(first).sum::<f64>() / 3.0;
    assert!((mixed[0]["probabilities"][0].as_f64().unwrap() - mean).abs() < 1e-6);
}

fn untruncated(mut row: Value) -> Value {
    row["truncated"] = false.into();
    row
}

#[test]
fn an_arm_of_files_has_as_many_seeds_as_files_and_answers_each_set_whole() {
    let lab = Lab::new();
    let theirs = write_outside_answers(&lab);
    let files = |list: &str| format!("learner={{ type = 'predictions', test = [{list}] }}");
    assert_eq!(
        lab.run("", &[&files("'test1.jsonl'"), "seeds=[1, 2, 3]"])
            .len(),
        1
    );
    let three = lab.run("", &[&files("'test1.jsonl', 'test2.jsonl', 'test3.jsonl'")]);
    assert!(
        three.len() == 3
            && distance(
                &three[2].predictions("test"),
                &theirs[2].predictions("test")
            ) == 0.0
    );

    lab.write_lines(
        "short.jsonl",
        lines(&lab.read("test1.jsonl")).into_iter().skip(1),
    );
    assert_mentions(
        &lab.json("check spec.toml", &[&files("'short.jsonl'")])["warnings"].to_string(),
        &["no answer to 1 of 14 test questions"],
    );
    lab.write("other.csv", "id,prediction\nq1,A\n");
    assert_mentions(
        &lab.refusal("check spec.toml", &[&files("'other.csv'")]),
        &["ids such as `q1` and no `set`", "in `easy`, `hard`"],
    );
}
