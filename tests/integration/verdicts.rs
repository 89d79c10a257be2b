//! What a verdict rests on: its passages, sets, seeds and the points of a sweep.

use serde_json::{Value, json};

use crate::lab::{Lab, SPEC, Trial, UNCONFIRMED, assert_mentions, column};

const GRID: &str = "[sweep.axes]\n'model.freeze_layers' = [0, 1]\n'input.max_length' = [32, 48]\n";

fn lab(extra: &str) -> Lab {
    Lab::with_spec(&format!("{SPEC}{extra}"))
}

fn row<'a>(result: &'a Value, set: &str) -> &'a Value {
    result["comparisons"]
        .as_array()
        .unwrap()
        .iter()
        .find(|row| row["set"] == set)
        .unwrap()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

/// Each answer is its passage, and whether the first and the second file get it right.
fn compare_files(lab: &Lab, answers: &[(&str, bool, bool)]) -> Value {
    let line = |id: usize, passage: &str, is_right: bool| json!({ "id": id, "passage": passage, "label": 0, "prediction": u8::from(!is_right) });
    lab.write_lines(
        "a.jsonl",
        answers
            .iter()
            .enumerate()
            .map(|(id, &(passage, a, _))| line(id, passage, a)),
    );
    lab.write_lines(
        "b.jsonl",
        answers
            .iter()
            .enumerate()
            .map(|(id, &(passage, _, b))| line(id, passage, b)),
    );
    lab.json("compare a.jsonl b.jsonl", &[])
}

/// Replaces a trial's test answers with 400 on 100 passages.
fn plant(trial: &Trial, is_right: impl Fn(usize) -> bool) {
    let line = |index: usize| {
        let label = index % 2;
        let prediction = (index + usize::from(!is_right(index))) % 2;
        json!({
            "id": format!("q{index}"), "set": "easy", "passage": format!("p{}", index / 4), "truncated": false,
            "probabilities": [1 - prediction, prediction], "prediction": prediction, "label": label,
        })
    };
    trial.forge_predictions((0..400).map(line));
}

#[test]
fn two_questions_and_one_large_passage_prove_nothing() {
    let lab = Lab::new();
    let two = compare_files(&lab, &[("0", false, true), ("1", false, true)]);
    assert_eq!(
        [&row(&two, "all")["outcome"], &row(&two, "all")["p"]],
        [&json!("unclear"), &json!(0.5)]
    );
    assert_mentions(
        text(&row(&two, "all")["verdict"]),
        &["differ on 2 of 2 passages"],
    );

    let large = [
        vec![("big", false, true); 101],
        vec![("big", true, false); 100],
        vec![("other", false, false)],
    ];
    let large = compare_files(&lab, &large.concat());
    assert_eq!(row(&large, "all")["outcome"], "unclear");
    assert_mentions(
        &large["warnings"].to_string(),
        &["201 of the 202 in test are on 1 of its 2 passages"],
    );

    let even = compare_files(
        &lab,
        &[("a", false, true), ("b", false, true), ("c", false, true)].repeat(100),
    );
    assert_eq!(row(&even, "all")["outcome"], "unclear");
    assert_mentions(&even["warnings"].to_string(), &["all 300 in test are on 3"]);
}

#[test]
fn questions_in_two_sets_count_once() {
    let lab = lab("[variants.a]\n[variants.b]\nmodel.head = 'aoa'");
    let once = lab.json("run spec.toml --jobs 2", &["seeds=[1, 2]"]);
    let copy = [
        "seeds=[1, 2]",
        "data.copy={ type = 'generated', train = 0, dev = 0, test = 8, shuffle_options = true }",
    ];
    let warning = "the same questions are in two sets: 8 of copy test are also in easy";
    assert_mentions(
        &lab.json("check spec.toml", &copy)["warnings"].to_string(),
        &[warning],
    );
    let twice = lab.json("run spec.toml --jobs 2", &copy);
    assert_mentions(&twice["warnings"].to_string(), &[&warning[1..]]);
    for key in [
        "questions",
        "passages",
        "difference",
        "interval",
        "arm_accuracy",
    ] {
        assert_eq!(row(&twice, "all")[key], row(&once, "all")[key], "{key}");
    }
    assert_eq!(
        twice["arms"][1]["test"]["all"]["mean"],
        row(&once, "all")["arm_accuracy"]["mean"]
    );
    assert_eq!(
        twice["arms"][1]["test"]["all"]["interval"],
        row(&once, "all")["arm_interval"]
    );
}

#[test]
fn a_copy_is_found_whatever_its_case_and_spacing_but_not_its_signs() {
    let lab = Lab::new();
    for (file, question) in [
        ("x", "What is {} + 2?"),
        ("y", "what is {}+2 ?"),
        ("z", "What is {} - 2?"),
    ] {
        let row = |id: usize| {
            let question = question.replace("{}", &id.to_string());
            json!({ "question": question, "options": ["pen", "hat"], "answer": id % 2 })
        };
        lab.write_lines(&format!("{file}.jsonl"), (0..6).map(row));
    }
    let sets = ["x", "y", "z"].map(|set| {
        format!("data.{set}={{ type = 'table', path = '{set}.jsonl', split = 'test' }}")
    });
    let warnings =
        lab.json("check spec.toml", &sets.each_ref().map(String::as_str))["warnings"].to_string();
    assert_mentions(&warnings, &["in two sets: 6 of y test are also in x. "]);
}

#[test]
fn files_without_text_count_a_copied_set_once_and_namesakes_twice() {
    let lab = Lab::new();
    for (shift, questions) in [(0, 30), (1, 60)] {
        for (file, every) in [("a.jsonl", 2), ("b.jsonl", 3)] {
            let line = |set: &str, id: usize, answer: usize| json!({ "set": set, "id": id, "label": 0, "prediction": (answer % every).min(1) });
            lab.write_lines(
                file,
                (0..30).flat_map(|id| [line("x", id, id), line("y", id, id + shift)]),
            );
        }
        assert_eq!(
            row(&lab.json("compare a.jsonl b.jsonl", &[]), "all")["questions"],
            questions
        );
    }
}

#[test]
fn the_headline_keeps_trained_sets_apart_from_the_others_and_names_them() {
    let lab = lab(
        "[data.new]\ntype = 'generated'\nlevel = 2\ntrain = 0\ndev = 0\ntest = 8\n[variants.a]\n[variants.b]\nmodel.head = 'aoa'",
    );
    let result = lab.json("run spec.toml --jobs 2", &[]);
    let rows = &result["comparisons"];
    assert_eq!(
        column(rows, "set"),
        json!(["all", "easy", "hard", "new", "easy + hard"])
    );
    assert_eq!(
        column(rows, "trained_by"),
        json!(["mixed", "both", "both", "neither", "both"])
    );
    assert_eq!(
        column(rows, "headline"),
        json!([false, false, false, true, true])
    );
    let printed = lab.stdout("compare study", &[]);
    let [inside, outside] = [
        "on easy + hard test (in-domain)",
        "on new test (out-of-domain)",
    ];
    assert!(printed.find(inside).unwrap() < printed.find(outside).unwrap());
    assert_mentions(
        &lab.stdout("show study", &[]),
        &[
            "dev easy + hard ",
            "test easy + hard + new",
            "dev % easy + hard ",
        ],
    );
    assert_mentions(
        &lab.stdout("table study --on all", &[]),
        &["| easy + hard dev | easy + hard + new test |"],
    );
}

#[test]
fn a_sweep_alone_is_judged_at_each_value_and_along_each_axis() {
    let lab = lab(GRID);
    for trial in lab.run("--jobs 2", &["seeds=[1, 2]"]) {
        // Freezing loses one question on every other passage, and the length changes nothing.
        let is_frozen = text(&trial.row["arm"]).contains("layers=1");
        plant(&trial, |index| {
            index % 4 != 3 && !(is_frozen && index % 8 == 0)
        });
    }
    let result = lab.json("compare study --by input.max_length", &[]);
    let names = |frozen: u8| {
        json!(
            [32, 48]
                .map(|at| format!("default[model.freeze_layers={frozen},input.max_length={at}]"))
        )
    };
    assert_eq!(
        [
            column(&result["comparisons"], "baseline"),
            column(&result["comparisons"], "arm")
        ],
        [names(0), names(1)]
    );
    assert!(!result["warnings"].to_string().contains("flattered"));

    let effects = &result["effects"];
    assert_eq!(
        column(effects, "axis"),
        json!(["model.freeze_layers", "input.max_length"])
    );
    assert_eq!(column(effects, "outcome"), json!(["worse", "tie"]));
    assert_eq!(
        [&effects[0]["difference"], &effects[0]["arms"]],
        [&json!(-0.125), &json!(4)]
    );
    assert!(
        (-0.16..-0.14).contains(&number(&effects[0]["interval"][0])),
        "{effects}"
    );
    assert_mentions(
        &lab.stdout("compare study", &[]),
        &["Each axis's effect on test", "-12.5"],
    );
}

#[test]
fn a_drawn_axis_is_judged_by_its_halves() {
    let lab = lab(
        "[sweep]\ntype = 'random'\npoints = 10\naxes.train.warmup = { min = 0.0, max = 1.0 }\naxes.train.clip = { min = 0.5, max = 2.0 }",
    );
    let mut trials = lab.run("--jobs 2", &[UNCONFIRMED]);
    trials.sort_by(|a, b| {
        number(&a.record()["settings"]["train"]["warmup"])
            .total_cmp(&number(&b.record()["settings"]["train"]["warmup"]))
    });
    for (rank, trial) in trials.iter().enumerate() {
        plant(trial, |index| {
            index % 2 == 0 || (rank >= 5 && index % 3 == 0)
        });
    }
    let effects = &lab.json("compare study", &[])["effects"];
    assert_eq!(
        [column(effects, "outcome"), column(effects, "matched")],
        [json!(["ahead", "unclear"]), json!([false, false])]
    );
}

#[test]
fn an_unclear_verdict_says_what_more_seeds_would_detect() {
    let lab = lab("[variants.a]\n[variants.b]\nmodel.head = 'aoa'");
    for (index, trial) in lab.run("--jobs 2", &["seeds=[1, 2, 3]"]).iter().enumerate() {
        // The arms are good at other passages, and their seeds differ by a few points.
        let arm = index / 3;
        let seed = index % 3;
        plant(trial, |at| {
            at % 4 == 0 || at / 4 % 10 == arm || (at % 4 == 1 && at < 90 * seed)
        });
    }
    let result = lab.json("compare study --seeds 40", &[]);
    let row = row(&result, "easy");
    let noise = &row["noise"];
    assert!((0.5..0.95).contains(&number(&noise["seeds"])), "{noise}");
    let forecasts = ["5", "10", "40", "unlimited"].map(|seeds| number(&noise["detectable"][seeds]));
    assert!(
        number(&row["detectable"]) > forecasts[0] && forecasts.is_sorted_by(|a, b| a > b),
        "{row}"
    );
    let points = |seeds: usize| format!("{:.1} with", 100.0 * forecasts[seeds]);
    assert_mentions(
        text(&row["verdict"]),
        &[
            &format!("{} 5 seeds", points(0)),
            &format!("{} any number", points(3)),
        ],
    );
    assert!(!text(&row["verdict"]).contains("one seed"));
}

#[test]
fn a_sweeps_winner_is_warned_of_or_confirmed_on_fresh_seeds() {
    let lab = lab(
        "[variants.base]\n[variants.aoa]\nmodel.head = 'aoa'\n[variants.swept.sweep.axes]\n'train.learning_rate' = [1e-4, 3e-3, 3e-2]",
    );
    let picked = "was picked from 3 points, while base was not picked at all";
    assert_mentions(
        &lab.json("check spec.toml", &[UNCONFIRMED])["warnings"].to_string(),
        &[picked],
    );
    let before = lab.json("run spec.toml --jobs 2", &[UNCONFIRMED]);
    assert_mentions(
        &lab.json("compare study:base study:swept", &[])["warnings"].to_string(),
        &[picked],
    );
    assert_mentions(
        &lab.refusal("run spec.toml", &["compare.confirm_seeds=[1]"]),
        &["the seed 1 comes twice"],
    );

    let confirm = ["compare.confirm_seeds=[11, 12]"];
    let planned = lab.json("check spec.toml", &confirm);
    assert_eq!(
        [&planned["trials"], &planned["cached"], &planned["warnings"]],
        [&json!(9), &json!(5), &json!([])]
    );
    let result = lab.json("run spec.toml --jobs 2", &confirm);
    let fresh: Vec<_> = result["trials"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|trial| trial["cached"] == false)
        .collect();
    let winner = &before["comparisons"][3]["arm"];
    let rows = &result["comparisons"];
    assert_eq!(
        column(&json!(fresh), "arm"),
        json!(["base", "base", winner, winner])
    );
    let test = |trial: usize| number(&fresh[trial]["test"]["accuracy"]);
    assert!(
        (number(&rows[3]["difference"]) - (test(2) + test(3) - test(0) - test(1)) / 2.0).abs()
            < 1e-12
    );
    assert_eq!(
        [
            &rows[0]["confirmed"],
            &rows[3]["confirmed"],
            &rows[3]["arm"]
        ],
        [&json!(false), &json!(true), winner]
    );
    assert_eq!(
        rows[0]["difference"],
        before["comparisons"][0]["difference"]
    );
    assert!(!result["warnings"].to_string().contains(picked));

    assert_eq!(
        lab.json("compare study:base study:swept", &[])["comparisons"][0]["interval"],
        rows[3]["interval"]
    );
    assert_eq!(
        column(&lab.json("table study --best", &[])["rows"], "seeds"),
        json!([2, 1, 2])
    );
    assert_eq!(
        [
            &lab.json("gc", &[])["garbage"],
            &lab.json("check spec.toml", &confirm)["cached"]
        ],
        [&json!([]), &json!(9)]
    );
}

#[test]
fn predictions_are_read_from_1_only_where_that_is_certain() {
    let lab = Lab::new();
    let ours = |id: usize| {
        let probabilities: Vec<_> = (0..4)
            .map(|option| if option == id % 4 { 0.7 } else { 0.1 })
            .collect();
        json!({ "id": id, "passage": id / 3, "label": (id + usize::from(id.is_multiple_of(5))) % 4, "probabilities": probabilities })
    };
    let theirs = |header: &str, cells: &dyn Fn(usize) -> String| {
        lab.write(
            "theirs.csv",
            format!("id,{header}\n")
                + &(0..60)
                    .map(|id| format!("{id},{}\n", cells(id)))
                    .collect::<String>(),
        );
    };
    let assert_tie = || {
        for line in [
            "compare ours.jsonl theirs.csv",
            "compare theirs.csv ours.jsonl",
        ] {
            let result = lab.json(line, &[]);
            assert_eq!(row(&result, "all")["outcome"], "tie");
            assert_mentions(
                &result["warnings"].to_string(),
                &["counted from 1 in theirs.csv"],
            );
        }
    };
    lab.write_lines("ours.jsonl", (0..60).map(ours));
    theirs("prediction,label", &|id| {
        format!("{},{}", id % 4 + 1, ours(id)["label"].as_u64().unwrap() + 1)
    });
    assert_tie();
    theirs("prediction,probabilities", &|id| {
        format!("{},\"{}\"", id % 4 + 1, ours(id)["probabilities"])
    });
    assert_tie();
    let unsure: [&dyn Fn(usize) -> String; 3] = [
        &|id| (id % 5).to_string(),
        &|id| (if id == 7 { 4 } else { 1 }).to_string(),
        &|id| ["B", "C", "D", "E"][id % 4].into(),
    ];
    for cells in unsure {
        theirs("prediction", cells);
        assert_mentions(
            &lab.refusal("compare ours.jsonl theirs.csv", &[]),
            &["theirs.csv", "4 is outside the options"],
        );
    }
    theirs("prediction", &|id| (id % 4 + 1).to_string());
    assert_tie();
    // Without probabilities, the labels show how many options there are.
    lab.write_lines(
        "ours.jsonl",
        (0..60).map(|id| json!({ "id": id, "label": ours(id)["label"], "prediction": id % 4 })),
    );
    assert_tie();
}

#[test]
fn a_winner_whose_confirmation_seeds_fail_is_only_ahead() {
    let script = "
from tripos_learner import Learner, serve

class Reader(Learner):
    @classmethod
    def check(cls, setup):
        return {'starts_at_random': True}

    def probabilities(self, questions):
        reads = self.setup.settings['reads']
        assert not (reads and self.setup.seed == 7)
        weights = [[1 + reads * (f'the {it}.' in one.passage) for it in one.options] for one in questions]
        return [[weight / sum(row) for weight in row] for row in weights]

serve(Reader)
";
    let lab = Lab::with_spec(
        "name = 'study'
        seeds = [1, 2]
        compare.confirm_seeds = [7]
        data.exam = { type = 'generated', train = 0, dev = 20, test = 60 }
        learner = { type = 'command', script = 'reader.py', settings.reads = 0 }
        [variants.base]
        [variants.swept]
        sweep.axes.'learner.settings.reads' = [1, 2]",
    );
    lab.write("reader.py", script);
    crate::lab::expect(&mut lab.command("run spec.toml", &[]), 1);
    let result = lab.json("compare study", &[]);
    assert_eq!(result["comparisons"][0]["outcome"], "ahead");
    assert_mentions(
        text(&result["comparisons"][0]["verdict"]),
        &["no confirmation seed has finished"],
    );
    assert!(!result["warnings"].to_string().contains("confirm_seeds"));
}
