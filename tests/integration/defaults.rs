//! Specs that set nothing special, on data that invites a wrong figure. The cases are in `tests/fixtures/defaults`.

use serde_json::{Value, json};

use crate::lab::{Lab, SMALL_BERT, assert_mentions, column, expect, lines};

fn case(name: &str) -> Lab {
    let lab = crate::tiny_families::lab();
    lab.copy_fixture(&format!("defaults/{name}"));
    lab.write("toys.py", include_str!("../fixtures/toys.py"));
    lab
}

fn arm<'a>(result: &'a Value, name: &str) -> &'a Value {
    result["arms"]
        .as_array()
        .unwrap()
        .iter()
        .find(|arm| arm["name"] == name)
        .unwrap()
}

fn percent(arm: &Value, split: &str) -> f64 {
    100.0 * arm[split]["all"]["mean"].as_f64().unwrap()
}

#[track_caller]
fn assert_near(found: f64, expected: f64, margin: f64) {
    assert!(
        (found - expected).abs() <= margin,
        "{found} is not within {margin} of {expected}"
    );
}

/// Every arm is near 25%, and none is told from another.
#[track_caller]
fn assert_chance(result: &Value, split: &str) {
    result["arms"]
        .as_array()
        .unwrap()
        .iter()
        .for_each(|arm| assert_near(percent(arm, split), 25.0, 12.0));
    let outcomes = column(&result["comparisons"], "outcome");
    assert!(
        outcomes[0].is_string()
            && outcomes
                .as_array()
                .unwrap()
                .iter()
                .all(|outcome| outcome == "unclear" || outcome == "tie"),
        "{outcomes}"
    );
}

#[test]
fn a_split_keeps_copies_together() {
    for name in ["split-near-copies", "leak-reordered-options"] {
        let lab = case(name);
        assert_eq!(
            lab.json("check s.toml", &["train.drop_leaked=false"])["leaks"],
            json!([]),
            "{name}"
        );
        assert_chance(&lab.json("run s.toml", &[]), "test");
    }
}

#[test]
fn copies_of_test_are_not_trained_on() {
    let lab = case("drop-leaked");
    let left_out = &lab.json("check s.toml", &[])["left_out"];
    assert_eq!(
        [&left_out[0]["set"], &left_out[0]["split"]],
        ["own", "train"]
    );
    assert_chance(&lab.json("run s.toml", &[]), "test");
    let kept = lab.json("run s.toml", &["train.drop_leaked=false"]);
    assert!(percent(arm(&kept, "memorise"), "test") > 55.0);
    assert_mentions(
        &kept["warnings"].to_string(),
        &["Leakage: own train copies"],
    );
}

#[test]
fn a_run_that_would_lose_most_of_its_training_stops_and_names_both_ways_on() {
    let lab = case("dev-twice");
    let flags = ["data.own.path={ train = 'held.csv', dev = 'train.csv', test = 'held.csv' }"];
    assert_mentions(
        &lab.refusal("check s.toml", &flags),
        &["drop_leaked = true", "drop_leaked = false"],
    );
    lab.json("check s.toml", &[flags[0], "train.drop_leaked=false"]);
}

#[test]
fn a_shared_preamble_is_no_leak() {
    let lab = case("leak-false-boilerplate");
    assert_eq!(lab.json("check s.toml", &[])["left_out"], json!([]));
    assert_eq!(
        lab.json("check s.toml", &["train.drop_leaked=false"])["leaks"],
        json!([])
    );
}

#[test]
fn dev_questions_that_copy_test_choose_nothing() {
    assert_chance(&case("dev-copies-test").json("run s.toml", &[]), "test");
}

#[test]
fn no_verdict_rests_on_a_split_that_chose_the_checkpoint() {
    let lab = case("dev-twice");
    assert_chance(&lab.json("run s.toml", &[]), "dev");
    let chosen = &lab.json("run s.toml", &["train.keep=best"])["comparisons"][0];
    assert_eq!(
        [&chosen["outcome"], &chosen["caveat"]],
        ["ahead", "chosen_on_dev"]
    );
}

#[test]
fn a_question_in_two_dev_sets_counts_once_in_a_choice() {
    let result = case("copies-twice-on-dev").json("run s.toml", &["seeds=[1]"]);
    assert_eq!(
        arm(&result, "default[learner.settings.knows=y]")["chosen"],
        true
    );
}

#[test]
fn clusters_follow_the_text_and_the_groups() {
    let lab = case("passage-ids");
    for spec in ["s", "group"] {
        let row = &lab.json(&format!("run {spec}.toml"), &[])["comparisons"][0];
        assert_eq!(
            [&row["passages"], &row["outcome"]],
            [&json!(8), &json!("unclear")]
        );
        assert_near(row["p"].as_f64().unwrap(), 0.516, 0.001);
    }
}

#[test]
fn no_shot_copies_a_question_that_is_asked() {
    let lab = case("shots-copy-test");
    let model = "model.pretrained=llama";
    assert_mentions(
        &lab.refusal("run s.toml", &[model]),
        &["3 shots", "copy no dev or test passage", "there are 0"],
    );
    let example = "{ passage = 'On day 101, Ada walked to the market and bought a lamp', question = 'What?', options = ['x', 'y'], label = 0 }";
    let given = format!("input.layout={{ shots = 0, examples = [{example}] }}");
    assert_mentions(
        &lab.refusal("run s.toml", &[model, &given]),
        &["item 0 of `examples` copies"],
    );

    lab.write_lines(
        "data/test.jsonl",
        [json!({ "passage": "tom", "question": "who?", "options": ["a", "b"], "answer": 0 })],
    );
    lab.json("run s.toml", &[model]);
    assert_mentions(
        &lab.refusal("evaluate s data/train.jsonl --keep-leaked", &[]),
        &["every question copies a shot"],
    );
}

#[test]
fn evaluate_leaves_out_what_was_trained_on() {
    let lab = case("drop-leaked");
    lab.json("run s.toml", &["seeds=[1]"]);
    let new = (0..30).map(|n| {
        format!(
            "tale {n},new {n}?,a,b,c,d,{},train\n",
            ["A", "B", "C", "D"][n % 4]
        )
    });
    lab.write(
        "new.csv",
        lab.read("q.csv")
            .lines()
            .take(200)
            .map(|line| format!("{line}\n"))
            .chain(new)
            .collect::<String>(),
    );
    let stdout = |flags: &str| {
        expect(
            &mut lab.command(
                &format!("evaluate s new.csv --json --split train {flags}"),
                &[],
            ),
            0,
        )
        .0
    };
    let asked =
        |flags| serde_json::from_str::<Value>(&stdout(flags)).unwrap()["trials"][1]["test"].clone();
    let screened = asked("--name a");
    let whole = asked("--name b --keep-leaked");
    assert!(
        screened["sets"]["a"].as_f64() < Some(0.35) && whole["sets"]["b"].as_f64() > Some(0.5),
        "{screened} {whole}"
    );
}

#[test]
fn ties_and_skewed_answers_earn_a_position_nothing() {
    let lab = case("ties-first");
    let first = "variants.first.learner={ type = 'command', script = 'toys.py', args = ['First'] }";
    let (_, said) = crate::lab::expect(&mut lab.command("check s.toml", &[first]), 0);
    assert_mentions(&said, &["the options of own are shuffled"]);
    let result = lab.json("run s.toml", &[first]);
    assert_chance(&result, "test");
    assert!(!result["warnings"].to_string().contains("position"));
    for trial in lab.trials_of(&result) {
        assert!(
            trial
                .predictions("test")
                .iter()
                .all(|row| row["label"] == 0),
            "they are in the source's order"
        );
    }
    let unshuffled = lab.json("run s.toml", &[first, "data.own.shuffle_options=false"]);
    assert_near(percent(arm(&unshuffled, "flat"), "test"), 25.0, 12.0);
    assert_eq!(percent(arm(&unshuffled, "first"), "test"), 100.0);
    assert_mentions(
        &unshuffled["warnings"].to_string(),
        &["position gives the answer away"],
    );
}

#[test]
fn a_file_of_letters_is_read_in_the_sources_order() {
    let lab = case("shuffled-answers");
    let guess = "variants.guess.learner={ type = 'command', script = 'toys.py', args = ['Guess'] }";
    let result = lab.json("run s.toml", &["variants.file={}", guess, "train.epochs=0"]);
    assert_eq!(percent(arm(&result, "file"), "test"), 100.0);
    assert_eq!(
        lab.json("compare s:guess perfect.csv", &[])["comparisons"][0]["arm_accuracy"]["mean"],
        1.0
    );
}

#[test]
fn options_that_refer_to_others_stay_in_order() {
    let shown = case("shuffle-references").json(
        "data show s.toml --count 8 --split test",
        &["model.pretrained=bert"],
    );
    let questions = shown["questions"].as_array().unwrap();
    assert_eq!(questions.len(), 8);
    assert!(questions.iter().all(|shown| shown["label"] == 2
        && shown["options"][0] == "pen"
        && shown["options"][1] == "hat"));
}

#[test]
fn three_seeds_are_the_default_and_one_gives_only_a_lead() {
    let lab = case("one-seed");
    assert_eq!(
        column(&lab.json("run s.toml", &[])["comparisons"], "outcome"),
        json!(["unclear", "unclear", "unclear"])
    );
    assert_eq!(
        column(
            &lab.json("run s.toml", &["seeds=[1]"])["comparisons"],
            "outcome"
        ),
        json!(["behind", "behind", "behind"])
    );
}

#[test]
fn arms_with_nothing_random_get_a_full_verdict_and_no_talk_of_seeds() {
    let lab = case("one-seed");
    let fixed = "    @classmethod\n    def check(cls, setup):\n        return {'starts_at_random': False}\n\n    def step(";
    lab.write(
        "toys.py",
        lab.read("toys.py").replacen("    def step(", fixed, 1),
    );
    for seeds in ["seeds=[1]", "seeds=[1, 2, 3]"] {
        let result = lab.json("run s.toml", &[seeds, "train.epochs=0"]);
        assert_eq!(
            column(&result["comparisons"], "outcome"),
            json!(["worse", "worse", "worse"])
        );
        assert!(
            !format!(
                "{}{}",
                column(&result["comparisons"], "verdict"),
                result["warnings"]
            )
            .contains("seed")
        );
    }
}

#[test]
fn a_sweeps_winner_is_judged_on_fresh_seeds() {
    let lab = case("sweep-winner");
    let result = lab.json("run s.toml", &[]);
    let row = &result["comparisons"][0];
    assert_eq!(
        [&row["confirmed"], &row["outcome"]],
        [&json!(true), &json!("unclear")]
    );
    let winner = arm(&result, row["arm"].as_str().unwrap());
    assert_eq!(
        row["arm_accuracy"]["mean"],
        winner["confirmation"]["test"]["all"]["mean"]
    );
    assert!(percent(&winner["confirmation"], "test") < percent(winner, "test"));
    assert_eq!(
        lab.json("check s.toml", &["compare.confirm_seeds=[]"])["confirmation_trials"],
        0
    );
}

#[test]
fn a_diverged_seed_counts_at_chance() {
    let lab = case("failed-seeds");
    let result = lab.json("run s.toml", &[]);
    assert_eq!(arm(&result, "unstable")["diverged_seeds"], json!([3, 4, 5]));
    assert_near(percent(arm(&result, "unstable"), "test"), 47.0, 3.0);
    assert_eq!(lab.json("check s.toml", &[])["cached"], 10);

    lab.write_passage("new/1.txt", "a pen was all that he got", "A");
    assert_eq!(
        arm(&lab.json("evaluate s new", &[]), "unstable")["test"]["new"]["seeds"],
        5
    );
    assert_mentions(
        &lab.refusal("predict --model s:unstable --seed 3 new", &[]),
        &["it diverged"],
    );
    assert_eq!(
        lines(&lab.stdout("predict --model s:unstable --seed 1 new", &[])).len(),
        1
    );
}

#[test]
fn a_missing_answer_counts_as_wrong() {
    let lab = case("missing-rows");
    let skips = |flags: &str| {
        lab.json(&format!("compare full skips{flags}"), &[])["comparisons"][0].clone()
    };
    assert_near(
        skips("")["arm_accuracy"]["mean"].as_f64().unwrap(),
        0.393,
        0.001,
    );
    assert_eq!(skips("")["outcome"], "worse");
    assert_near(
        skips(" --shared")["arm_accuracy"]["mean"].as_f64().unwrap(),
        0.983,
        0.001,
    );
}

#[test]
fn arms_that_differ_only_in_unread_keys_are_refused() {
    let refusal = case("unread-keys").refusal("run s.toml", &[]);
    assert_mentions(
        &refusal,
        &[
            "`long` and `short` differ only in `input.max_length`",
            "s.toml:7",
        ],
    );
}

#[test]
fn a_model_that_could_only_guess_is_refused() {
    let lab = case("missing-pooler");
    assert_mentions(
        &lab.refusal("run again.toml", &["model.pretrained=bert"]),
        &["no trained multiple-choice head"],
    );
    lab.json(
        "run train.toml",
        &["model.pretrained=bert", "seeds=[1]", "train.epochs=0.1"],
    );
    lab.stdout("export train:default exported", &[]);
    lab.json("check again.toml", &[]);

    let bytes = std::fs::read(lab.path("exported/model.safetensors")).unwrap();
    let mut tensors = safetensors::SafeTensors::deserialize(&bytes)
        .unwrap()
        .tensors();
    tensors.retain(|(name, _)| !name.contains("pooler"));
    lab.write(
        "exported/model.safetensors",
        safetensors::serialize(tensors, None).unwrap(),
    );
    assert_mentions(&lab.refusal("run again.toml", &[]), &["no trained pooler"]);
    lab.json("check again.toml", &["train.epochs=1"]);
}

#[test]
fn a_trial_or_an_export_brings_its_own_layout_and_head() {
    let lab = case("reloaded-layout");
    let flags = [
        "model.pretrained=bert",
        "seeds=[1]",
        "train.epochs=0.2",
        "input.max_length=24",
    ];
    for (index, head) in ["linear", "aoa"].into_iter().enumerate() {
        let head = format!("model.head={head}");
        let trained = lab
            .trials_of(&lab.json("run train.toml", &[&flags[..], &[&head]].concat()))
            .remove(0);
        lab.stdout(&format!("export train:default exported{index}"), &[]);
        for model in [&format!("exported{index}"), trained.dir()] {
            let again = lab
                .trials_of(&lab.json("run again.toml", &[&format!("model.pretrained={model}")]))
                .remove(0);
            assert_eq!(
                again.record()["settings"]["input"],
                trained.record()["settings"]["input"]
            );
            assert!(
                crate::lab::distance(&again.predictions("test"), &trained.predictions("test"))
                    < 1e-5
            );
        }
    }
}

#[test]
#[ignore = "needs the hub"]
fn passages_fit_by_default_and_a_cut_is_told() {
    let lab = case("cut-passages");
    assert!(lab.read("s.toml").contains(SMALL_BERT));
    let warnings = |flags: &[&str]| lab.json("check s.toml", flags)["warnings"].to_string();
    assert!(!warnings(&[]).contains("cut"));
    assert_mentions(
        &warnings(&["input.max_length=380"]),
        &["passages are cut: in 100.0% of the questions of own"],
    );
}

#[test]
#[ignore = "needs the hub"]
fn a_long_question_keeps_its_end() {
    let lab = case("question-end");
    lab.write(
        "s.toml",
        lab.read("s.toml").split("[variants").next().unwrap(),
    );
    assert!(percent(&lab.json("run s.toml", &["seeds=[1]"])["arms"][0], "test") > 95.0);
}

#[test]
#[ignore = "needs the hub"]
fn no_layout_learns_where_the_answer_stands() {
    let lab = case("position-a");
    let open = "variants.isolated.input.layout.isolated=false";
    assert_chance(&lab.json("run s.toml", &["seeds=[1]", open]), "test");
}
