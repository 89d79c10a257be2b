//! Ensembles of files, of a run's arms, and in `predict`.

use std::fs;

use rand::RngExt;
use serde_json::{Value, json};
use tripos::Seed;

use crate::lab::{Lab, SPEC, assert_mentions, column, distance, lines};

const PLANTED: [f64; 3] = [0.6, 0.3, 0.1];
const FILES: &str = "ensemble --dev dev0 dev1 dev2 --test test0 test1 test2";

/// Three members with random answers, each file in its own order. The label is what the planted mix says.
fn plant(lab: &Lab, split: &str, shift_labels: usize) {
    let mut random = Seed::new(1).of(split).generator();
    let mut members = [Vec::new(), Vec::new(), Vec::new()];
    for id in 0..1500 {
        let options = random.random_range(2..=5);
        let answers = [(); 3].map(|()| {
            let odds: Vec<f64> = (0..options).map(|_| random.random()).collect();
            odds.iter()
                .map(|share| share / odds.iter().sum::<f64>())
                .collect::<Vec<_>>()
        });
        let mixed = |option: usize| {
            answers
                .iter()
                .zip(PLANTED)
                .map(|(answer, weight)| answer[option] * weight)
                .sum::<f64>()
        };
        let label = ((0..options)
            .max_by(|&a, &b| mixed(a).total_cmp(&mixed(b)))
            .unwrap()
            + shift_labels)
            % options;
        members.iter_mut().zip(answers).for_each(|(rows, answer)| {
            rows.push(json!({ "id": id, "probabilities": answer, "label": label }))
        });
    }
    for (member, rows) in members.into_iter().enumerate() {
        lab.write_lines(
            &format!("{split}{member}"),
            Seed::new(2).nth(member).shuffled(rows),
        );
    }
}

fn planted_lab() -> Lab {
    let lab = Lab::new();
    ["dev", "test"]
        .into_iter()
        .for_each(|split| plant(&lab, split, 0));
    lab
}

fn numbers(list: &Value) -> Vec<f64> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|number| number.as_f64().unwrap())
        .collect()
}

#[test]
fn searches_find_planted_weights_and_never_look_at_test() {
    let lab = planted_lab();
    for method in ["random_search", "greedy"] {
        plant(&lab, "test", 0);
        let found = lab.json(&format!("{FILES} --type {method}"), &[]);
        assert!(
            numbers(&found["weights"])
                .iter()
                .zip(PLANTED)
                .all(|(found, planted)| (found - planted).abs() < 0.02),
            "{found}"
        );
        assert!(found["test"]["accuracy"].as_f64() > Some(0.98));
        plant(&lab, "test", 1);
        let scrambled = lab.json(&format!("{FILES} --type {method}"), &[]);
        assert_eq!(scrambled["weights"], found["weights"]);
        assert!(scrambled["test"]["accuracy"].as_f64() < Some(0.02));
    }
}

#[test]
fn a_search_never_ends_under_its_best_member() {
    let lab = Lab::new();
    // The careful member is right by so little that almost any weight on the other ruins it.
    for (file, probabilities) in [("careful", [0.500_01, 0.499_99]), ("loud", [0.0, 1.0])] {
        lab.write_lines(
            file,
            (0..20).map(|id| json!({ "id": id, "probabilities": probabilities, "label": 0 })),
        );
    }
    for method in ["random_search --set draws=50", "greedy"] {
        let found = lab.json(&format!("ensemble --dev loud careful --type {method}"), &[]);
        assert_eq!(
            (&found["weights"], &found["dev"]["accuracy"]),
            (&json!([0.0, 1.0]), &json!(1.0))
        );
    }
}

#[test]
fn weights_can_be_fixed_or_uniform_and_must_fit_the_members() {
    let lab = planted_lab();
    let fixed = lab.json(&format!("{FILES} --weights 6,3,1"), &[]);
    assert_eq!(
        (numbers(&fixed["weights"]), &fixed["test"]["accuracy"]),
        (PLANTED.into(), &json!(1.0))
    );
    assert_eq!(
        numbers(&lab.json(&format!("{FILES} --type uniform"), &[])["weights"]),
        [1.0 / 3.0; 3]
    );
    for (line, cause) in [
        (format!("{FILES} --weights 1,2"), "2 weights for 3 members"),
        (format!("{FILES} --weights 0,0,0"), "no weight is above 0"),
        (format!("{FILES} --type gredy"), "did you mean `greedy`"),
        (
            "ensemble --dev dev0 dev1 --test test0".to_owned(),
            "2 dev files and 1 test files",
        ),
        ("ensemble --dev dev0".to_owned(), "two or more members"),
    ] {
        assert_mentions(&lab.refusal(&line, &[]), &[cause]);
    }
}

#[test]
fn a_steady_gain_over_a_member_is_clear_however_its_seeds_differ() {
    let lab = Lab::with_spec(
        "name = 'study'
        data.exam = { type = 'table', path = { dev = 'dev.jsonl', test = 'test.jsonl' } }
        variants.main.learner = { type = 'predictions', dev = ['main-dev'], test = ['main-test'] }
        variants.aid.learner = { type = 'predictions', dev = ['aid-dev'], test = ['aid-test'] }
        ensemble.type = 'uniform'",
    );
    for split in ["dev", "test"] {
        let id = |index: usize| format!("{split}{index}");
        let question = |index| json!({ "id": id(index), "question": id(index), "options": ["a", "b"], "answer": (["A", "B"][index % 2]) });
        lab.write_lines(&format!("{split}.jsonl"), (0..200).map(question));
        for seed in 1..=3 {
            // `main` gets 40, 60 and 80% right, and `aid` is sure of a further tenth.
            let main = |index| if index < 40 * (seed + 1) { 0.7 } else { 0.3 };
            let aid = |index| if index >= 180 { 0.99 } else { 0.49 };
            let members: [(_, &dyn Fn(usize) -> f64); 2] = [("main", &main), ("aid", &aid)];
            for (name, belief_in_key) in members {
                let answer = |index: usize| {
                    let mut probabilities = [1.0 - belief_in_key(index); 2];
                    probabilities[index % 2] = belief_in_key(index);
                    json!({ "id": id(index), "probabilities": probabilities })
                };
                let file = format!("{name}-{split}/seed{seed}.jsonl");
                lab.write_lines(&file, (0..200).map(answer));
            }
        }
    }
    lab.run("", &[]);
    let row = &lab.json("compare study:main study:ensemble", &[])["comparisons"][0];
    assert!((row["difference"].as_f64().unwrap() - 0.1).abs() < 1e-9);
    assert_eq!(row["outcome"], "better");
}

#[test]
fn a_runs_ensemble_joins_seed_with_seed_and_predicts_after_a_move() {
    let extra = "[data.race]\ntype = 'race'\npath = 'race'\n[variants.a]\n[variants.b]\nmodel.head = 'aoa'\n[ensemble]\nweights = { a = 1, b = 3 }";
    let lab = Lab::with_spec(&format!("{SPEC}{extra}"));
    lab.write_passage("race/test/1.txt", "tom bought the hat", "B");
    let result = lab.json(
        "run spec.toml --jobs 2",
        &["seeds=[1, 2]", "compare.on=['all']"],
    );
    assert_eq!(
        column(&result["arms"], "name"),
        json!(["a", "b", "ensemble"])
    );
    assert_eq!(
        [
            &result["comparisons"][1]["arm"],
            &result["comparisons"][1]["baseline"]
        ],
        [&json!("ensemble"), &result["ensemble"]["best_member"]]
    );

    let on_race = |file: String| {
        lines(&lab.read(&file))
            .into_iter()
            .filter(|row| row["set"] == "race")
            .collect::<Vec<_>>()
    };
    let [a, b] = [1, 3].map(|trial| {
        numbers(
            &on_race(format!(
                "{}/predictions/test.jsonl",
                result["trials"][trial]["dir"].as_str().unwrap()
            ))[0]["probabilities"],
        )
    });
    let by_hand = [
        json!({ "probabilities": a.iter().zip(b).map(|(a, b)| 0.25 * a + 0.75 * b).collect::<Vec<_>>() }),
    ];
    assert!(
        distance(
            &on_race("runs/study/v0001/ensemble/seed-2/test.jsonl".into()),
            &by_hand
        ) < 1e-6
    );

    assert_eq!(
        lab.json("ensemble study", &[])["test"],
        result["ensemble"]["test"]
    );
    assert_eq!(
        lab.json("ensemble study --type uniform", &[])["weights"],
        json!([0.5, 0.5])
    );
    lab.stdout(
        "ensemble study:b study:a --weights 3,1 --out runs/later",
        &[],
    );
    fs::rename(lab.path("runs"), lab.path("moved")).unwrap();
    for model in ["moved/study/v0001/ensemble", "moved/later"] {
        assert!(
            distance(
                &lines(&lab.stdout(&format!("predict --model {model} --seed 2 race"), &[])),
                &by_hand
            ) < 1e-5
        );
    }
}
