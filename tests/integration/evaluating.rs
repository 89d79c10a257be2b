//! Evaluating apart from training: what trains nothing, `evaluate`, `audit` and `RUN:ARM`.

use serde_json::{Value, json};

use crate::lab::{Lab, SPEC, Trial, assert_mentions, column, distance, expect, lines};
use crate::learners::{COUNTER, lab_with_counter};

const NEW_SET: &str = "data.new={ type = 'table', path = 'new.csv', split = 'test' }";

fn write_questions(lab: &Lab, name: &str, tag: &str) {
    let things = ["pen", "hat", "cup", "book", "ball", "lamp"];
    let row = |(index, thing): (usize, &&str)| {
        let mut options = ["coat", "bag", "map"];
        options[index % 3] = thing;
        format!(
            "tom bought the {thing},what did tom buy?,{},{},{tag}\n",
            options.join(","),
            ["A", "B", "C"][index % 3]
        )
    };
    lab.write(
        name,
        format!(
            "passage,question,A,B,C,answer,skill\n{}",
            things.iter().enumerate().map(row).collect::<String>()
        ),
    );
}

fn of_set(trial: &Trial, set: &str) -> Vec<Value> {
    trial
        .predictions("test")
        .into_iter()
        .filter(|row| row["set"] == set)
        .collect()
}

/// In the order of a trial's own file.
fn predicted(lab: &Lab, model: &str) -> Vec<Value> {
    let mut rows = lines(&lab.stdout(&format!("predict --model {model} new.csv"), &[]));
    rows.sort_by_key(|row| row["id"].to_string());
    rows
}

#[test]
fn only_what_shapes_the_weights_trains_again() {
    let lab = Lab::new();
    write_questions(&lab, "new.csv", "reading");
    let first = lab.train(&[]);
    let before = first.read("trial.json");
    for same in [
        "data.easy.limit={ train = 999, test = 999 }",
        "curriculum={ type = 'mixed', sets = ['easy', 'hard'] }",
        "input.max_length=48",
        "train.eval_every=10",
        "model.pretrained=bert",
        "learner=native",
    ] {
        let again = lab.train(&[same]);
        assert!(
            again.dir() == first.dir() && again.row["cached"] == true,
            "{same}"
        );
    }
    assert_eq!(lab.json("check spec.toml", &[NEW_SET])["to_evaluate"], 1);
    let added = lab.train(&[NEW_SET]);
    assert_eq!(
        [
            &added.row["trained"],
            &added.row["cached"],
            &added.row["steps"]
        ],
        [&json!(false), &json!(false), &json!(10)]
    );
    assert!(added.dir() != first.dir() && first.read("trial.json") == before);
    assert_eq!(
        (of_set(&added, "easy"), added.predictions("dev")),
        (of_set(&first, "easy"), first.predictions("dev"))
    );
    assert_eq!(
        of_set(&added, "new"),
        of_set(&lab.run("--runs straight", &[NEW_SET])[0], "new")
    );
    assert_eq!(lab.train(&[NEW_SET]).row["cached"], true);

    // The model outlives the runs that first named it.
    (1..=7).for_each(|version| {
        std::fs::remove_dir_all(lab.path(format!("runs/study/v{version:04}"))).unwrap()
    });
    lab.stdout("gc --yes", &[]);
    assert!(distance(&predicted(&lab, "study:default"), &of_set(&added, "new")) < 1e-6);

    for other in [
        "data.easy.limit.train=20",
        "data.easy.limit.dev=4",
        "train.eval_every=3",
        "input.max_length=30",
    ] {
        assert_eq!(lab.train(&[other]).row["trained"], true, "{other}");
    }
}

#[test]
fn a_corrected_tag_trains_nothing_but_a_leak_that_is_dropped_does() {
    let lab = Lab::new();
    let dev = [
        "data.held={ type = 'table', path = 'new.csv', split = 'dev', columns.tags = ['skill'] }",
        "train.select_on=['held']",
        "keep_weights=none",
    ];
    write_questions(&lab, "new.csv", "raeding");
    let first = lab.train(&dev);
    write_questions(&lab, "new.csv", "reading");
    let corrected = lab.train(&dev);
    assert!(corrected.dir() != first.dir() && corrected.row["trained"] == false);

    let own = [
        "data.own={ type = 'table', path = 'new.csv', split = 'train' }",
        "train.drop_leaked=true",
    ];
    assert_eq!(lab.train(&own).row["steps"], 12);
    let leaking = lab.train(&[own[0], own[1], NEW_SET]);
    assert_eq!(
        [&leaking.row["trained"], &leaking.row["steps"]],
        [&json!(true), &json!(10)]
    );
}

#[test]
fn weights_that_were_not_kept_are_warned_of_and_a_renamed_set_needs_none() {
    let lab = Lab::new();
    write_questions(&lab, "new.csv", "reading");
    let first = lab.train(&["keep_weights=none", NEW_SET]);
    let renamed = lab.train(&[
        "keep_weights=none",
        &NEW_SET.replace("data.new", "data.renamed"),
    ]);
    assert!(
        renamed.row["trained"] == false
            && distance(&of_set(&renamed, "renamed"), &of_set(&first, "new")) == 0.0
    );

    let more = [
        "keep_weights=none",
        "data.more={ type = 'generated', level = 2, train = 0, dev = 0, test = 5 }",
    ];
    assert_mentions(
        &lab.json("check spec.toml", &more)["warnings"].to_string(),
        &["weights of default were not kept"],
    );
    let said = expect(&mut lab.command("run spec.toml", &more), 0).1;
    assert!(said.find("were not kept").unwrap() < said.find("step 10/10").unwrap());
    assert_eq!(
        [
            lab.train(&more).row["cached"].clone(),
            lab.train(&["keep_weights=none", NEW_SET]).row["cached"].clone()
        ],
        [true, true]
    );
}

#[test]
fn an_untrained_arm_is_never_said_to_train_again() {
    let lab = crate::tiny_families::lab();
    write_questions(&lab, "new.csv", "reading");
    let untrained = [
        "keep_weights=none",
        "train.epochs=0",
        crate::tiny_families::LLAMA,
    ];
    lab.train(&untrained);
    let warnings = lab.json(
        "check spec.toml",
        &[untrained[0], untrained[1], untrained[2], NEW_SET],
    )["warnings"]
        .to_string();
    assert!(!warnings.contains("trained again"), "{warnings}");
}

#[test]
fn arms_that_differ_only_in_their_test_sets_train_once() {
    let lab = Lab::with_spec(&format!(
        "keep_weights = 'none'\n{SPEC}\n[variants.few]\ndata.easy.limit.test = 3\n[variants.all]"
    ));
    for flags in ["--jobs 2", "--fresh"] {
        let result = lab.json(&format!("run spec.toml {flags}"), &[]);
        assert_eq!(column(&result["trials"], "trained"), json!([true, false]));
        assert_eq!(
            lab.trials_of(&result)
                .iter()
                .map(|trial| of_set(trial, "easy").len())
                .collect::<Vec<_>>(),
            [3, 8]
        );
        assert!(lab.trials_with("model").is_empty());
    }
}

#[test]
fn no_epochs_evaluate_a_model_as_it_comes() {
    let lab = Lab::new();
    let trained = lab.train(&[]);
    let pretrained = format!("model.pretrained={}", trained.dir());
    let as_it_comes = lab.run(
        "",
        &[
            "train.epochs=0",
            "seeds=[1, 2]",
            "data.easy.train=0",
            "data.hard.train=0",
            &pretrained,
        ],
    );
    assert!(as_it_comes[0].row["steps"] == 0 && as_it_comes[0].row["trained"] == false);
    assert_eq!(as_it_comes[0].dir(), as_it_comes[1].dir());
    assert_eq!(
        as_it_comes[0].predictions("test"),
        trained.predictions("test")
    );
}

#[test]
fn evaluate_makes_a_new_version_without_the_spec() {
    let lab = Lab::with_spec(&format!(
        "{}\n[variants.a]\n[variants.b]\nmodel.freeze_layers = 1\n[ensemble]",
        SPEC.replace("[1]", "[1, 2]")
    ));
    write_questions(&lab, "new.csv", "reading");
    let old = lab.run("", &[]);
    let spec = lab.read("spec.toml");
    lab.write("spec.toml", "");
    let result = lab.json("evaluate study new.csv", &[]);
    let new = lab.trials_of(&result);
    assert_eq!(
        (&result["run"], column(&result["trials"], "trained")),
        (&json!("runs/study/v0002"), json!([false; 4].to_vec()))
    );
    assert_eq!(of_set(&new[3], "hard"), of_set(&old[3], "hard"));
    assert!(
        distance(
            &of_set(&new[3], "new"),
            &predicted(&lab, "study:b --seed 2")
        ) < 1e-6
    );
    assert!(
        result["comparisons"]
            .as_array()
            .unwrap()
            .iter()
            .any(|row| row["set"] == "new" && row["interval"].is_array())
    );
    assert_mentions(
        &lab.read("runs/study/v0002/report.html"),
        &["tom bought the lamp", "ensemble"],
    );

    // A spec that gains the same set finds these evaluations.
    lab.write("spec.toml", spec);
    assert_eq!(lab.json("check spec.toml", &[NEW_SET])["cached"], 4);
    assert_mentions(
        &lab.refusal("evaluate study new.csv --name easy", &[]),
        &["other questions under the name `easy`"],
    );
    assert_eq!(
        column(
            &lab.json("evaluate study:a new.csv --name again", &[])["trials"],
            "arm"
        ),
        json!(["a", "a"])
    );
}

#[test]
fn evaluate_refuses_or_warns_of_questions_that_were_trained_on() {
    let lab = Lab::new();
    write_questions(&lab, "new.csv", "reading");
    lab.train(&["data.own={ type = 'table', path = 'new.csv', split = 'train' }"]);
    assert_mentions(
        &lab.refusal("evaluate study new.csv", &[]),
        &["every question copies", "--keep-leaked"],
    );
    assert_mentions(
        &lab.json("evaluate study new.csv --keep-leaked", &[])["warnings"].to_string(),
        &["trained on what is evaluated here"],
    );
}

#[test]
fn an_audit_tells_a_model_that_goes_by_position_from_one_that_reads() {
    let variants = "[variants.reads]\n[variants.first]\nlearner.settings.fault = 'first'";
    let lab = lab_with_counter("");
    let counter = COUNTER.replace("learner=", "learner = ");
    let data = "name = 'study'\nseeds = [1]\ntrain.epochs = 0\ndata.new = { type = 'table', path = 'new.csv', split = 'test' }";
    lab.write("spec.toml", format!("{counter}\n{data}\n{variants}"));
    write_questions(&lab, "new.csv", "reading");
    lab.write(
        "new.csv",
        lab.read("new.csv") + "x,what?,pen,hat,Both A and B,C,reading\n",
    );
    lab.run("", &[]);
    let arms = lab.json("audit study", &[])["arms"].take();
    let third = 2.0 / 6.0;
    assert_eq!(
        [column(&arms, "questions"), column(&arms, "left_out")],
        [json!([6, 6]), json!([1, 1])]
    );
    assert_eq!(column(&arms, "changed_by_order"), json!([0.0, 1.0]));
    assert!(
        arms[0]["accuracy_without_passage"].as_f64() < Some(0.6)
            && arms[1]["accuracy_without_passage"] == third
    );
    assert!(
        arms[0]["accuracy_rotated"] == 1.0
            && (arms[1]["accuracy_rotated"].as_f64().unwrap() - third).abs() < 1e-9
    );

    assert_eq!(
        column(&lab.json("audit study:reads --limit 3", &[])["arms"], "arm"),
        json!(["reads"])
    );
    assert_mentions(
        &lab.read("runs/study/v0001/report.html"),
        &["<h2>Audit</h2>", "order of the options: 100% in first"],
    );
}

#[test]
fn an_ensemble_averages_seeds_or_mixes_an_arm_files_and_a_transformers_folder() {
    let lab = Lab::new();
    let trials = lab.run("", &["seeds=[1, 2]", "ensemble.members=['default']"]);
    let of_seeds = lab.json("ensemble study:default", &[]);
    assert_eq!(
        of_seeds["members"],
        json!(["study:default, seed 1", "study:default, seed 2"])
    );
    assert_eq!(of_seeds["weights"], json!([0.5, 0.5]));
    assert_eq!(
        column(&lab.json("compare study", &[])["comparisons"], "baseline")[0],
        "default"
    );

    lab.stdout("export study:default exported --seed 2", &[]);
    let files = format!(
        "--dev {0}/predictions/dev.jsonl --test {0}/predictions/test.jsonl",
        trials[0].dir()
    );
    let mixed = lab.json(
        &format!("ensemble study:default exported {files} --weights 0,1,0 --out mixed"),
        &[],
    );
    assert_eq!(mixed["members"].as_array().unwrap().len(), 3);
    let stored = trials[1].predictions("test");
    let again = lines(&lab.read("mixed/seed-1/test.jsonl"));
    let same = |old: &Value| {
        again
            .iter()
            .find(|new| new["id"] == old["id"] && new["set"] == old["set"])
            .unwrap()
            .clone()
    };
    assert!(distance(&stored, &stored.iter().map(same).collect::<Vec<_>>()) < 1e-6);
    write_questions(&lab, "new.csv", "reading");
    assert_eq!(
        lines(&lab.stdout("predict --model mixed new.csv", &[])).len(),
        6
    );
}
