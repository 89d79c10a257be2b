//! What could have made a difference besides the methods, and where that is said.

use serde_json::{Value, json};

use crate::lab::{Lab, SPEC, assert_mentions, expect};

const NOUNS: [&str; 8] = ["pen", "hat", "cup", "book", "ball", "lamp", "coat", "bag"];
const OWN: &str =
    "data.own={ type = 'table', path = 'own.jsonl', split = { dev = 0.2, test = 0.2 } }";

fn check(lab: &Lab, overrides: &[&str]) -> Vec<String> {
    serde_json::from_value(lab.json("check spec.toml", overrides)["warnings"].clone()).unwrap()
}

/// 40 sound questions in the tiny model's words, each changed by `spoil`.
fn write_table(lab: &Lab, spoil: impl Fn(&mut Value)) {
    let row = |index: usize| {
        let options: Vec<_> = (0..4).map(|option| NOUNS[(index + option) % 8]).collect();
        let passage = format!(
            "tom bought the {} . anna bought the {}",
            NOUNS[index % 8],
            NOUNS[index / 8]
        );
        let mut row = json!({ "passage": passage, "question": "what did tom buy?", "options": options, "answer": index % 4 });
        spoil(&mut row);
        row
    };
    lab.write_lines("own.jsonl", (0..40).map(row));
}

#[test]
fn check_gives_one_line_for_each_fault_of_the_questions() {
    let lab = Lab::new();
    write_table(&lab, |_| ());
    assert_eq!(check(&lab, &[OWN]), [""; 0]);
    let long = |word: &str| format!("{word} ").repeat(60);
    for (spoilt, expected) in [
        (
            json!({ "question": "" }),
            &["the question is empty: in 100.0% of the questions of own"][..],
        ),
        (
            json!({ "question": long("the") }),
            &[
                "passages are cut",
                "cut at their start: in 100.0% of the questions of own at length 48",
            ],
        ),
        (
            json!({ "options": [long("pen"), "hat", "cup", "bag"] }),
            &["passages are cut", "options are cut"],
        ),
        (
            json!({ "options": ["pen", "hat", "pen", "bag"] }),
            &["some options are identical"],
        ),
        (
            json!({ "options": ["猫", "狗", "鸭", "鹅"] }),
            &["many tokens are unknown", "become identical"],
        ),
    ] {
        write_table(&lab, |row| {
            row.as_object_mut()
                .unwrap()
                .extend(spoilt.as_object().unwrap().clone())
        });
        let warnings = check(&lab, &[OWN]);
        assert_eq!(warnings.len(), expected.len(), "{warnings:?}");
        assert_mentions(&warnings.concat(), expected);
    }
}

#[test]
fn a_cut_names_its_model_where_the_study_has_several() {
    let lab = Lab::new();
    write_table(&lab, |row| row["question"] = "the ".repeat(60).into());
    crate::tiny_bert::write_sized(&lab.path("other"), 1, 32);
    assert!(!check(&lab, &[OWN]).concat().contains("for bert"));
    let models = "sweep.axes.'model.pretrained'=['bert', 'other']";
    assert_mentions(
        &check(&lab, &[OWN, models]).concat(),
        &["own at length 48 for bert", "own at length 32 for other"],
    );
}

#[test]
fn a_long_question_can_keep_its_end() {
    let lab = Lab::new();
    write_table(&lab, |row| {
        row["question"] = format!("anna {}what did tom buy?", "the ".repeat(60)).into()
    });
    for layout in ["input.layout=paired", "input.layout=single_pass"] {
        let shown = |keeps: &str| {
            lab.json("data show spec.toml --count 1", &[OWN, layout, keeps])["questions"][2].clone()
        };
        let [start, end] = [
            "input.keep_question_end=false",
            "input.keep_question_end=true",
        ]
        .map(shown);
        let has = |shown: &Value, word: &str| {
            shown["sequences"][0]["tokens"]
                .as_array()
                .unwrap()
                .contains(&word.into())
        };
        assert_eq!(
            [
                has(&start, "anna"),
                has(&start, "buy"),
                has(&end, "anna"),
                has(&end, "buy")
            ],
            [true, false, false, true]
        );
        assert_eq!(
            [&end["cut"], &end["cut_tokens"]["question"][0]],
            [&start["cut"], &json!("anna")]
        );
    }
}

#[test]
fn an_arm_that_is_shown_its_options_shuffled_is_compared_with_one_that_is_not() {
    let open = "input.layout = { type = 'single_pass', isolated = false }";
    let lab = Lab::with_spec(&format!(
        "{SPEC}[variants.plain]\n[variants.shuffled]\n{open}"
    ));
    write_table(&lab, |row| row["answer"] = "A".into());
    assert_eq!(check(&lab, &[OWN]), [""; 0]);
    let warning = "100% of the answers of own are option A, and the model sees them unshuffled";
    assert_mentions(
        &check(&lab, &[OWN, "data.own.shuffle_options=false"]).concat(),
        &[warning],
    );

    let result = lab.json("run spec.toml --jobs 2", &[OWN, "compare.on=['own']"]);
    assert_eq!(
        result["comparisons"][0]["arm_accuracy"]["mean"],
        result["trials"][1]["test"]["sets"]["own"]
    );
    let shuffles = lab
        .trials_of(&result)
        .into_iter()
        .map(|trial| trial.record()["settings"]["data"]["own"]["shuffle_options"].take());
    assert_eq!(shuffles.collect::<Value>(), json!([null, true]));
    assert!(!result["warnings"].to_string().contains("questions differ"));
}

#[test]
fn every_way_to_the_results_shows_the_warnings() {
    let lab = Lab::with_spec(&format!(
        "{SPEC}[variants.a]\n[variants.b]\nmodel.head = 'aoa'\n[ensemble]"
    ));
    let trials = lab.run(
        "--jobs 2",
        &[
            "data.seen={ type = 'generated', train = 24, dev = 0, test = 0, split = 'test' }",
            "train.drop_leaked=false",
        ],
    );
    let expected = [
        "Leakage: easy train copies 24 of the 24 passages of seen test",
        "Not clearly above chance: a has",
    ];
    let [a, b] = [0, 1].map(|trial| trials[trial].dir());
    for line in [
        "compare study",
        "compare study study",
        "compare study:a study:ensemble",
        "table study",
    ] {
        assert_mentions(
            &lab.json(line, &[])["warnings"].to_string(),
            &[expected[0], "Not clearly above chance"],
        );
    }
    let [file_a, file_b] = [a, b].map(|trial| format!("{trial}/predictions/test.jsonl"));
    for sides in [[a, b], [&file_a, &file_b], ["runs/study/v0001/ensemble"; 2]] {
        assert_mentions(
            &lab.stdout(&format!("compare {}", sides.join(" ")), &[]),
            &expected[..1],
        );
    }
    assert_mentions(
        &expect(&mut lab.command("table study --format csv", &[]), 0).1,
        &expected,
    );
    assert_mentions(&lab.read("runs/study/v0001/report.html"), &expected);
}

#[test]
fn an_arm_that_leaks_less_than_the_others_is_named() {
    let lab = Lab::with_spec(&format!(
        "{SPEC}[variants.all]\n[variants.few]\ndata.easy.limit.train = 6"
    ));
    let warnings = check(
        &lab,
        &[
            "data.seen={ type = 'generated', train = 24, dev = 0, test = 0, split = 'test' }",
            "train.drop_leaked=false",
        ],
    );
    assert_mentions(
        &warnings[0],
        &[
            "leakage: easy train copies 24 of the 24",
            "; in few, easy train copies 6 of the 24",
        ],
    );
}

#[test]
fn an_arm_must_beat_chance_and_the_shortcuts() {
    let lab = Lab::new();
    let trial = lab.train(&["data.easy.test=100", "data.hard.test=0"]);
    let warnings = |is_right: fn(usize) -> bool| {
        let answer = |(index, mut row): (usize, Value)| {
            row["prediction"] =
                ((row["label"].as_u64().unwrap() + u64::from(!is_right(index))) % 4).into();
            row
        };
        let rows = trial
            .predictions("test")
            .into_iter()
            .enumerate()
            .map(answer);
        trial.forge_predictions(rows);
        lab.json("table study", &[])["warnings"].clone()
    };
    assert_eq!(
        warnings(|index| index < 30),
        json!(["Not clearly above chance: default has 30.0% on easy test, and guessing 25.0%."])
    );
    assert_mentions(
        &warnings(|index| index < 90).to_string(),
        &["default has 90.0% on easy test, and word overlap 100.0%"],
    );

    let line = |is_right: bool, id: usize| json!({ "id": id, "label": id % 2, "prediction": (id + usize::from(!is_right)) % 2 });
    lab.write_lines("good.jsonl", (0..100).map(|id| line(id < 90, id)));
    lab.write_lines("poor.jsonl", (0..100).map(|id| line(id < 55, id)));
    let of_files = lab.json("compare poor.jsonl good.jsonl", &[])["warnings"].to_string();
    assert!(
        of_files.contains("poor.jsonl has 55.0% on test, and always taking")
            && !of_files.contains("good.jsonl has")
    );
}

#[test]
fn arms_that_are_the_same_trials_are_named_before_and_after_training() {
    let variant = |name: &str| {
        format!(
            "[variants.{name}.curriculum]\ntype = 'competence'\ndifficulty = {{ type = 'command', script = '{name}/it.sh', interpreter = ['sh'] }}\n"
        )
    };
    let lab = Lab::with_spec(&[SPEC.to_owned(), variant("a"), variant("b")].concat());
    for (name, difficulty) in [("a", "NR"), ("b", "0 - NR")] {
        lab.write(&format!("{name}/it.sh"), ". ./helper.sh");
        lab.write(
            &format!("{name}/helper.sh"),
            format!(r#"awk '{{ print "{{\"difficulty\": " ({difficulty}) "}}" }}'"#),
        );
    }
    for command in ["check", "run"] {
        assert_mentions(
            &lab.json(&format!("{command} spec.toml"), &[])["warnings"].to_string(),
            &["very same trials: a and b"],
        );
    }
}

#[test]
fn equal_budgets_with_unequal_exposure_are_warned_of() {
    let staged = "curriculum = { type = 'staged', stages = [{ sets = ['easy'], epochs = 4 }, { sets = ['hard'], epochs = 1.5 }] }";
    let lab = Lab::with_spec(&format!(
        "{SPEC}[variants.mixed]\nbudget.match = 'staged'\n[variants.staged]\n{staged}"
    ));
    let on_hard = "compare.on=['hard']";
    assert_eq!(check(&lab, &[]), [""; 0]);
    assert_eq!(
        check(
            &lab,
            &[
                on_hard,
                "variants.mixed.curriculum.repeats={ easy = 4, hard = 1.5 }"
            ]
        ),
        [""; 0]
    );
    assert_mentions(
        &check(&lab, &[on_hard]).concat(),
        &["staged will train on about 24 questions of hard, against 48 for mixed"],
    );
    assert_mentions(
        &check(&lab, &[on_hard, "variants.mixed.curriculum.sets=['easy']"]).concat(),
        &["against 0 for mixed."],
    );
    lab.run("--jobs 2", &[]);
    assert_mentions(
        &lab.stdout("compare study --on hard", &[]),
        &["staged trained on 24 questions of hard, against 48 for mixed"],
    );
}

#[test]
fn an_encoder_that_was_trained_on_todays_test_is_found_out() {
    let lab = Lab::new();
    write_table(&lab, |_| ());
    let first = lab.train(&[OWN]);
    let from_first = format!("model.pretrained={}", first.dir());
    assert_eq!(check(&lab, &[OWN, &from_first]), [""; 0]);
    let resplit = "data.own.sample_seed=1";
    let found = [
        "the model was trained on what is evaluated here",
        "own train copies",
        "of own test",
    ];
    assert_mentions(
        &lab.refusal("check spec.toml", &[OWN, resplit, &from_first]),
        &found,
    );
    assert_mentions(
        &check(
            &lab,
            &[OWN, resplit, &from_first, "train.drop_leaked=false"],
        )
        .concat(),
        &found[1..],
    );

    // Also through a trial in between, and after the data has moved.
    let from_second = format!("model.pretrained={}", lab.train(&[&from_first]).dir());
    std::fs::rename(lab.path("own.jsonl"), lab.path("moved.jsonl")).unwrap();
    assert_mentions(
        &lab.refusal(
            "check spec.toml",
            &[OWN, resplit, "data.own.path=moved.jsonl", &from_second],
        ),
        &found,
    );
    assert_mentions(
        &check(&lab, &[&from_first]).concat(),
        &["the set own of the trial", "cannot be read as it was"],
    );
}
