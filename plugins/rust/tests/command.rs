//! The plugin's components through its own binary.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

const SPEC: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/study.toml");

/// The status, and stdout followed by stderr if it failed. The binary must find LibTorch by itself.
fn call(folder: &Path, arguments: &[&str], overrides: &[&str]) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tripos-study-aids"));
    command
        .current_dir(folder)
        .env_remove("LD_LIBRARY_PATH")
        .env("TRIPOS_DEVICE", "cpu")
        .env("TRIPOS_THREADS", "2");
    let output = command
        .args(arguments)
        .args(overrides.iter().flat_map(|set| ["--set", set]))
        .output()
        .unwrap();
    let text = if output.status.success() {
        output.stdout
    } else {
        [output.stdout, output.stderr].concat()
    };
    (
        output.status.code().unwrap(),
        String::from_utf8(text).unwrap(),
    )
}

#[test]
fn its_components_are_listed_and_their_settings_are_strict() {
    let here = Path::new(".");
    assert!(
        call(here, &["components", "leitner"], &[])
            .1
            .contains("`boxes` (default `5`)")
    );
    assert!(
        call(here, &["schema"], &[])
            .1
            .contains("compares claim and evidence")
    );
    let (status, message) = call(
        here,
        &["check", SPEC],
        &["variants.attentive.model.head={type='attentive',widht=3}"],
    );
    assert!(
        status == 2 && message.contains("did you mean `width`?"),
        "{message}"
    );
    assert!(
        call(
            here,
            &["check", SPEC],
            &["curriculum={type='leitner',boxes=99}"]
        )
        .1
        .contains("too many boxes")
    );
}

#[test]
fn its_prompt_and_its_likelihood_score_and_train_a_language_model() {
    let folder = tempfile::tempdir().unwrap();
    let model = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../tests/fixtures/tied-config-own-head/model"
    );
    let spec = format!(
        "name = 'channel'\nseeds = [1]\nmodel.pretrained = '{model}'\ninput.layout = 'answer_first'\n\
        data.exam = {{ type = 'generated', level = 1, train = 4, dev = 2, test = 2 }}\n\
        train = {{ epochs = 0, batch_size = 4, learning_rate = 3e-3 }}"
    );
    std::fs::write(folder.path().join("spec.toml"), spec).unwrap();
    let read = |overrides: &[&str], file: &str| {
        let (status, printed) = call(folder.path(), &["run", "spec.toml", "--json"], overrides);
        assert_eq!(status, 0, "{printed}");
        let run: Value = serde_json::from_str(&printed).unwrap();
        let text = std::fs::read_to_string(
            folder
                .path()
                .join(run["trials"][0]["dir"].as_str().unwrap())
                .join(file),
        );
        text.unwrap()
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect::<Vec<Value>>()
    };
    let [own, built_in, channel] = [
        "model.head=likelihood",
        r#"input.layout={ type = 'prompt', template = "{passage}\nAnswer:" }"#,
        "model.head=channel",
    ]
    .map(|set| {
        read(&[set], "predictions/test.jsonl")[0]["probabilities"][0]
            .as_f64()
            .unwrap()
            .ln()
    });
    // What follows an option cannot change its likelihood.
    assert!(
        (own - built_in).abs() < 1e-4 && (own - channel).abs() > 1e-2,
        "{own}, {built_in}, {channel}"
    );

    let events = read(&["model.head=channel", "train.epochs=8"], "metrics.jsonl");
    let losses: Vec<_> = events
        .iter()
        .filter_map(|event| event["loss"].as_f64())
        .collect();
    assert!(losses[losses.len() - 1] < losses[0] - 0.05, "{losses:?}");
}

#[test]
#[ignore = "downloads a checkpoint"]
fn they_train_in_child_processes_sweep_stay_cached_and_predict() {
    let folder = tempfile::tempdir().unwrap();
    let small = [
        "seeds=[1]",
        "compare.confirm_seeds=[]",
        "data.exam={level=3,train=64,dev=16,test=16}",
        "train.epochs=5",
    ];
    let run = || {
        let (status, printed) = call(
            folder.path(),
            &["run", SPEC, "--jobs", "2", "--json"],
            &small,
        );
        assert_eq!(status, 0, "{printed}");
        serde_json::from_str::<Value>(&printed).unwrap()["trials"]
            .as_array()
            .unwrap()
            .clone()
    };
    let trials = run();
    assert_eq!(trials[3]["arm"], "leitner[curriculum.boxes=5]");
    assert!(
        trials
            .iter()
            .all(|trial| trial["cached"] == false && trial["steps"] == 40)
    );
    assert!(run().iter().all(|trial| trial["cached"] == true));

    let read = |trial: usize, file| {
        std::fs::read_to_string(
            folder
                .path()
                .join(trials[trial]["dir"].as_str().unwrap())
                .join(file),
        )
    };
    let events = read(3, "metrics.jsonl").unwrap();
    let events = events
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    let sessions: Vec<_> = events
        .filter_map(|event| event["questions"].as_u64())
        .collect();
    assert!(
        sessions[0] == 64 && sessions.iter().any(|&due| due < 64),
        "{sessions:?}"
    );

    let table = "passage,question,A,B\ntom bought the pen.,what did tom buy?,hat,pen";
    std::fs::write(folder.path().join("new.csv"), table).unwrap();
    let (status, printed) = call(
        folder.path(),
        &[
            "predict",
            "--model",
            trials[1]["dir"].as_str().unwrap(),
            "new.csv",
        ],
        &[],
    );
    assert!(
        status == 0 && printed.contains("\"probabilities\":["),
        "{printed}"
    );
}

#[test]
fn a_learner_that_only_answers_runs_and_predicts() {
    let folder = tempfile::tempdir().unwrap();
    let table = "question,A,B,answer\nwhich?,a,the longest,B\nand now?,longer,no,B";
    std::fs::write(folder.path().join("q.csv"), table).unwrap();
    let spec = "name = 'own'\nlearner = 'longest'\ndata.q = { type = 'table', path = 'q.csv', split = 'test' }";
    std::fs::write(folder.path().join("spec.toml"), spec).unwrap();
    let (status, printed) = call(folder.path(), &["run", "spec.toml", "--json"], &[]);
    assert_eq!(status, 0, "{printed}");
    assert_eq!(
        serde_json::from_str::<Value>(&printed).unwrap()["arms"][0]["test"]["q"]["mean"],
        0.5
    );
    let (status, printed) = call(
        folder.path(),
        &["predict", "--model", "own:default", "q.csv"],
        &[],
    );
    assert!(
        status == 0 && printed.contains("\"prediction\":1"),
        "{printed}"
    );
}
