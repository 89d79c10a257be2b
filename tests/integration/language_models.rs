//! Prompts, shots and the likelihood head. Their agreement with Transformers and the harness is tested in Python.

use std::fs::File;
use std::io::Write;

use serde_json::{Value, json};

use crate::lab::{Lab, UNCONFIRMED, assert_mentions, column, distance, lines};
use crate::tiny_bert;
use crate::tiny_families::{self, LLAMA, configure};

pub const UNTRAINED: &str = "train.epochs=0";

pub fn prompt(settings: &str) -> String {
    format!("input.layout={{ type = 'prompt', {settings} }}")
}

/// The tokens of the first question's first option.
pub fn shown(lab: &Lab, passage: &str, overrides: &[&str]) -> String {
    lab.write(
        "one.csv",
        format!("passage,question,A,B,answer\n{passage},what?,pen,a hat,B\n"),
    );
    let one = [
        LLAMA,
        "data.a={ type = 'table', path = 'one.csv', split = 'test' }",
    ];
    let shown = lab.json(
        "data show spec.toml --split test",
        &[&one, overrides].concat(),
    )["questions"]
        .take();
    let own = shown
        .as_array()
        .unwrap()
        .iter()
        .find(|question| question["set"] == "a")
        .unwrap();
    let tokens = own["sequences"][0]["tokens"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(Value::as_str);
    tokens.collect::<Vec<_>>().join(" ").replace("[UNK]", "#")
}

#[test]
fn a_language_model_has_its_own_head_layout_and_length_by_default() {
    let lab = tiny_families::lab();
    let trials = lab.run("", &[LLAMA, UNTRAINED, "seeds=[1, 2]"]);
    let settings = &trials[0].record()["settings"];
    assert_eq!(
        [
            &settings["model"]["head"]["type"],
            &settings["input"]["layout"]["type"]
        ],
        ["likelihood", "prompt"]
    );
    assert_eq!(
        (&settings["input"]["max_length"], trials[0].dir()),
        (&json!(512), trials[1].dir())
    );
    let spelled_out = [
        LLAMA,
        UNTRAINED,
        "model.head=likelihood",
        &prompt("style = 'cloze'"),
    ];
    assert_eq!(lab.train(&spelled_out).dir(), trials[0].dir());
    assert_eq!(
        lab.train(&[
            LLAMA,
            UNTRAINED,
            "model.head.normalize=characters",
            "input.layout.shots=0"
        ])
        .dir(),
        trials[0].dir()
    );
    assert_eq!(
        lab.run("--jobs 2 --runs jobs", &[LLAMA, "seeds=[1, 2]"])
            .len(),
        2
    );

    let refusal = |overrides: &[&str]| lab.refusal("check spec.toml", overrides);
    assert_mentions(
        &refusal(&[LLAMA, "model.head=linear"]),
        &["`linear` is for encoders", "`likelihood`"],
    );
    assert_mentions(
        &refusal(&[LLAMA, "input.layout=paired"]),
        &["`paired` is for encoders", "`prompt`"],
    );
    assert_mentions(
        &refusal(&["model.head=likelihood"]),
        &["only for language models"],
    );
    assert_mentions(
        &refusal(&["input.layout=prompt"]),
        &["only for language models"],
    );
    assert_mentions(
        &refusal(&[LLAMA, &prompt("template = '{qestion}'")]),
        &["`{qestion}`", "question"],
    );
    assert_mentions(
        &refusal(&[LLAMA, &prompt("style = 'letter', template = '{question}'")]),
        &["needs `{options}`"],
    );
    assert_mentions(
        &refusal(&[LLAMA, &prompt("template = '{question} {passage'")]),
        &["without its closing brace"],
    );
    assert_mentions(
        &refusal(&[LLAMA, &prompt(r"template = '{question}\n'")]),
        &["double quotes"],
    );
    assert_mentions(
        &refusal(&[LLAMA, &prompt("template = '<|user|>{question}'")]),
        &["`<|user|>`, which is no token"],
    );
    assert_mentions(
        &refusal(&[LLAMA, &prompt("shots = 41")]),
        &["41 shots", "there are 40"],
    );
    assert_mentions(
        &refusal(&[LLAMA, &prompt("shots = 40")]),
        &["the shots take"],
    );
}

#[test]
fn a_prompt_is_filled_in_and_only_its_passage_is_cut() {
    let lab = tiny_families::lab();
    let template = prompt(r#"template = "the {passage}\n{question} it was""#);
    assert_eq!(
        shown(&lab, "tom did not buy", &[&template]),
        "[CLS] the tom did not buy what ? it was pen"
    );
    assert_eq!(
        shown(&lab, "tom", &[&template, "input.omit=['passage']"]),
        "[CLS] what ? it was pen"
    );
    assert_eq!(
        shown(&lab, "tom did not buy", &[&template, "input.max_length=8"]),
        "[CLS] the tom what ? it was pen"
    );
    assert_eq!(
        shown(&lab, "tom", &[&template, "input.max_length=3"]),
        "it was pen"
    );
    assert_eq!(
        shown(&lab, "tom", &[&prompt("style = 'letter'")]),
        "[CLS] tom # # what ? a . pen # . a hat # # a"
    );
    let example = "examples = [{ question = 'tom?', options = ['cup', 'bag'], label = 1 }], template = '{question}'";
    assert_eq!(
        shown(&lab, "tom", &[&prompt(example)]),
        "[CLS] tom ? bag what ? pen"
    );
}

#[test]
fn shots_are_fixed_by_their_seed_kept_with_the_model_and_not_trained_on() {
    let lab = tiny_families::lab();
    let [two, three, other] = ["shots = 2", "shots = 3", "shots = 2, shot_seed = 1"]
        .map(|shots| lab.train(&[LLAMA, &prompt(shots)]));
    let examples = |trial: &crate::lab::Trial| {
        trial.record()["settings"]["input"]["layout"]["examples"]
            .as_array()
            .unwrap()
            .clone()
    };
    assert!(examples(&two) == examples(&three)[..2] && examples(&two) != examples(&other));
    assert_eq!(
        [&two.row["questions_seen"], &three.row["questions_seen"]],
        [38, 37]
    );
    let in_a_worker = lab.run(
        "--jobs 2 --runs jobs",
        &[LLAMA, &prompt("shots = 2"), "seeds=[1, 2]"],
    );
    assert_eq!(in_a_worker[0].predictions("test"), two.predictions("test"));

    lab.write_passage("new/1.txt", "tom bought the pen", "A");
    let predicted = lines(&lab.stdout(&format!("predict --model {} new", two.dir()), &[]));
    let added = lab.train(&[
        LLAMA,
        &prompt("shots = 2"),
        "data.new={ type = 'race', path = 'new', split = 'test' }",
    ]);
    let new: Vec<_> = added
        .predictions("test")
        .into_iter()
        .filter(|row| row["set"] == "new")
        .collect();
    assert!(added.row["trained"] == false && distance(&new, &predicted) < 1e-6);
}

#[test]
fn an_untrained_model_is_not_copied_and_its_export_keeps_its_prompt() {
    let lab = tiny_families::lab();
    let trial = lab.train(&[
        LLAMA,
        UNTRAINED,
        "model.head.normalize=pmi",
        &prompt("style = 'letter', shots = 1"),
    ]);
    assert!(!trial.folder.join("model/model.safetensors").exists());
    lab.stdout(&format!("export {} exported", trial.dir()), &[]);
    lab.write_passage("new/1.txt", "tom bought the pen", "A");
    let [own, exported, plain] = [trial.dir(), "exported", "llama"]
        .map(|model| lines(&lab.stdout(&format!("predict --model {model} new"), &[])));
    assert!(
        own == exported
            && distance(&own, &plain) > 1e-3
            && lab.path("exported/model.safetensors").exists()
    );
    assert_eq!(
        lab.json("evaluate study new", &[])["trials"][0]["test"]["sets"]["new"],
        f64::from(own[0]["prediction"] == 0)
    );
}

#[test]
fn sharing_reads_fewer_tokens_and_changes_no_loss() {
    let lab = tiny_families::lab();
    for normalize in ["none", "characters", "tokens", "pmi"] {
        let head = format!("model.head={{ type = 'likelihood', normalize = '{normalize}' }}");
        let [shared, apart] =
            [("true", "--token-budget 150"), ("false", "")].map(|(share, flags)| {
                lab.run(
                    flags,
                    &[
                        LLAMA,
                        &head,
                        "train.learning_rate=1e-3",
                        &prompt(&format!("shots = 1, share = {share}")),
                    ],
                )
                .remove(0)
            });
        assert!(
            shared
                .losses()
                .iter()
                .zip(apart.losses())
                .all(|(a, b)| (a - b).abs() < 1e-4),
            "{normalize}"
        );
        assert!(
            distance(&shared.predictions("test"), &apart.predictions("test")) < 1e-4,
            "{normalize}"
        );
        let tokens = |trial: &crate::lab::Trial| trial.record()["work"]["tokens"].as_u64().unwrap();
        assert!(3 * tokens(&shared) < tokens(&apart));
    }
}

#[test]
fn it_learns_under_every_curriculum() {
    let lab = tiny_families::lab();
    let staged = "{ type = 'staged', stages = [{ sets = ['easy'] }, { sets = ['hard'] }] }";
    let axes = format!(
        "sweep.axes.curriculum=['mixed', {staged}, 'competence', 'self_paced', 'self_training', 'active']"
    );
    let trials = lab.run("", &[LLAMA, "model.adapter=lora", &axes, UNCONFIRMED]);
    assert!(
        trials.len() == 6
            && trials
                .iter()
                .all(|trial| trial.row["trained"] == true && trial.row["error"].is_null())
    );
    let losses = lab.train(&[LLAMA, "train.epochs=12"]).losses();
    assert!(
        losses[110..].iter().sum::<f64>() < 0.5 * losses[..10].iter().sum::<f64>(),
        "{losses:?}"
    );
}

#[test]
fn identical_options_tie_and_an_audit_finds_no_order_in_a_cloze() {
    let lab = tiny_families::lab();
    lab.write(
        "twins.csv",
        "question,A,B,C\nwhat did tom buy?,a hat,pen,a hat\n",
    );
    let row = lines(&lab.stdout("predict --model llama twins.csv", &[])).remove(0);
    assert_eq!(row["probabilities"][0], row["probabilities"][2]);
    lab.train(&[LLAMA, UNTRAINED]);
    assert_eq!(
        column(&lab.json("audit study", &[])["arms"], "changed_by_order"),
        json!([0.0])
    );
}

#[test]
fn a_model_that_is_too_large_is_refused_with_the_memory_that_it_needs() {
    let lab = tiny_families::lab();
    // A sparse file, which takes no room: only its header is written.
    let rows = 1_usize << 35;
    let mut header = json!({});
    let mut end = 0;
    for (name, (mut shape, _)) in tiny_bert::load(&lab.path("llama")) {
        shape[0] = if name.contains("embed") {
            rows
        } else {
            shape[0]
        };
        let offsets = [end, end + 2 * shape.iter().product::<usize>()];
        (header[name], end) = (
            json!({ "dtype": "BF16", "shape": shape, "data_offsets": offsets }),
            offsets[1],
        );
    }
    let mut file = File::create(lab.path("llama/model.safetensors")).unwrap();
    let header = header.to_string();
    file.write_all(&[&(header.len() as u64).to_le_bytes()[..], header.as_bytes()].concat())
        .unwrap();
    file.set_len((8 + header.len() + end) as u64).unwrap();
    configure(&lab, "llama", "vocab_size", json!(rows));
    let refusal = |more| lab.refusal("check spec.toml", &[LLAMA, more]);
    assert_mentions(
        &refusal("train.epochs=1"),
        &[
            "training this model needs at least 8192.0 GiB",
            "`model.adapter",
        ],
    );
    assert_mentions(
        &refusal(UNTRAINED),
        &[
            "running this model needs at least 2048.0 GiB",
            "this machine has",
        ],
    );
}
