//! What each curriculum feeds a real trainer, as its metrics record it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use crate::lab::{Lab, SPEC, assert_mentions};

const TWO_STAGES: &str = "curriculum={ type = 'staged', stages = [{ sets = ['hard'], epochs = 2 }, { sets = ['easy'] }] }";

fn counts(steps: &[Vec<String>]) -> BTreeMap<&str, usize> {
    steps
        .iter()
        .flatten()
        .fold(BTreeMap::new(), |mut counts, set| {
            *counts.entry(set).or_default() += 1;
            counts
        })
}

/// One set for each question, so that the metrics tell exactly which were fed.
fn single_question_sets(questions: usize) -> Lab {
    let mut spec = "name = 'study'\nmodel.pretrained = 'bert'\ntrain = { batch_size = 4, learning_rate = 1e-2, select_on = ['exam'] }\n".to_owned();
    spec += "data.exam = { type = 'generated', train = 0, dev = 4, test = 8 }\n";
    spec.extend(
        (0..questions)
            .map(|index| format!("data.q{index:02} = {{ type = 'race', path = 'q{index:02}' }}\n")),
    );
    let lab = Lab::with_spec(&spec);
    (0..questions).for_each(|index| write_question(&lab, index, "A"));
    lab
}

/// The passage grows with the index.
fn write_question(lab: &Lab, index: usize, answer: &str) {
    lab.write_passage(
        &format!("q{index:02}/train/1.txt"),
        &format!("tom bought the pen{}", " it".repeat(index)),
        answer,
    );
}

#[test]
fn stages_come_in_order_with_their_counts() {
    let lab = Lab::new();
    let trial = lab.train(&[TWO_STAGES]);
    let feed = trial.feed();
    assert_eq!(
        (counts(&feed[..8]), counts(&feed[8..])),
        ([("hard", 32)].into(), [("easy", 24)].into())
    );
    assert_eq!(
        trial.record()["settings"]["train"]["select_on"],
        json!(["easy"])
    );
    assert_eq!(trial.record()["kept_step"], 14);

    let feed = lab
        .train(&[TWO_STAGES, "curriculum.cumulative=true"])
        .feed();
    assert_eq!(
        (counts(&feed[..8]), counts(&feed[8..])),
        ([("hard", 32)].into(), [("easy", 24), ("hard", 16)].into())
    );
}

#[test]
fn a_stage_starts_a_new_schedule_unless_told_to_keep_it() {
    let lab = Lab::new();
    let ninth_rate = |reset| {
        lab.train(&[TWO_STAGES, reset]).events("step")[8]["learning_rate"]
            .as_f64()
            .unwrap()
    };
    assert_eq!(
        [
            ninth_rate("curriculum.reset=true"),
            ninth_rate("curriculum.reset=false")
        ],
        [0.0, 0.005]
    );
}

#[test]
fn mixed_repeats_match_a_staged_arm_set_by_set() {
    let feed = Lab::new()
        .train(&["curriculum.repeats={ hard = 2, easy = 1 }"])
        .feed();
    assert_eq!(counts(&feed), [("easy", 24), ("hard", 32)].into());
    assert!(
        feed[..7].concat().contains(&"easy".into()) && feed[7..].concat().contains(&"hard".into())
    );
}

#[test]
fn arms_with_the_same_first_stage_train_it_once_and_lose_nothing() {
    let lab = Lab::new();
    let longer = [TWO_STAGES, "curriculum.stages.1.epochs=2"];
    assert_eq!(lab.train(&[TWO_STAGES]).record()["work"]["shared_steps"], 0);
    let shared = lab.train(&longer);
    let alone = lab.run("--runs elsewhere", &longer).remove(0);
    assert_eq!(
        [
            &shared.record()["work"]["shared_steps"],
            &alone.record()["work"]["shared_steps"]
        ],
        [8, 0]
    );
    for file in ["metrics.jsonl", "predictions/test.jsonl"] {
        assert_eq!(shared.read(file), alone.read(file));
    }
    for change in [
        "seeds=[2]",
        "train.learning_rate=1e-3",
        "train.clip=0",
        "model.dropout=0",
        "curriculum.reset=false",
        "data.hard.seed=1",
    ] {
        assert_eq!(
            lab.train(&[TWO_STAGES, change]).record()["work"]["shared_steps"],
            0,
            "{change}"
        );
    }
}

#[test]
fn a_budget_holds_every_arm_to_the_same_questions() {
    let variants = format!(
        "[variants.mixed]\n[variants.paced]\ncurriculum = 'self_paced'\n[variants.staged]\n{TWO_STAGES}"
    );
    let lab = Lab::with_spec(&format!("{SPEC}{variants}"));
    assert_mentions(
        &lab.stdout("check spec.toml", &[]),
        &["unequal work", "hard -> easy"],
    );
    for (budget, questions) in [("budget.match=staged", 56), ("budget.questions=21", 21)] {
        let planned = lab.json("check spec.toml", &[budget]);
        for (trial, arm) in lab
            .run("", &[budget])
            .iter()
            .zip(planned["arms"].as_array().unwrap())
        {
            assert_eq!(
                [
                    &arm["questions_seen"],
                    &trial.row["questions_seen"],
                    &json!(trial.feed().concat().len())
                ],
                [questions; 3]
            );
            assert_eq!(arm["steps"], trial.row["steps"]);
        }
    }
    let work = &lab.run("", &[])[1].record()["work"];
    assert_eq!(
        [&work["scoring_passes"], &work["questions_scored"]],
        [4, 160]
    );
    assert_mentions(
        &lab.refusal("check spec.toml", &["budget.match=stagd"]),
        &["did you mean `staged`"],
    );
}

#[test]
fn competence_follows_its_curve_from_either_end() {
    let lab = single_question_sets(20);
    for reverse in [false, true] {
        let curriculum =
            format!("curriculum={{ type = 'competence', ramp = 1, reverse = {reverse} }}");
        let feed = lab
            .train(&[&curriculum, "train.batch_size=20", "train.epochs=16"])
            .feed();
        assert_eq!(feed.len(), 16);
        for (step, sets) in feed.iter().enumerate() {
            let available =
                (20.0 * (step as f64 * (1.0 - 1e-4) / 16.0 + 1e-4).sqrt()).ceil() as usize;
            let easiest = (0..available)
                .map(|rank| format!("q{:02}", if reverse { 19 - rank } else { rank }));
            assert_eq!(
                BTreeSet::from_iter(sets.clone()),
                easiest.collect(),
                "step {step}"
            );
        }
    }
}

#[test]
fn self_paced_learning_drops_planted_wrong_labels_first() {
    let lab = single_question_sets(20);
    let wrong = [3, 8, 13, 18];
    // All passages are the same, so that no wrong label can be learned by heart.
    for index in 0..20 {
        let answer = if wrong.contains(&index) { "C" } else { "A" };
        lab.write_passage(
            &format!("q{index:02}/train/1.txt"),
            "tom bought the pen",
            answer,
        );
    }
    let curriculum = "curriculum={ type = 'self_paced', warmup = 0.5, rounds = 2, quantile = 0.8 }";
    let feed = lab.train(&[curriculum, "train.epochs=20"]).feed();
    let left_out = |steps| {
        (0..20)
            .filter(|index| !counts(steps).contains_key(&*format!("q{index:02}")))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        [
            left_out(&feed[..50]),
            left_out(&feed[50..75]),
            left_out(&feed[75..])
        ],
        [vec![], wrong.into(), vec![]]
    );
}

#[test]
fn labels_that_were_not_revealed_change_nothing() {
    let self_training =
        "curriculum={ type = 'self_training', rounds = 2, labelled = 0.25, confidence = 0 }";
    let active = "curriculum={ type = 'active', rounds = 2, labelled = 0.25, reveal = 0.25 }";
    for (curriculum, steps_on_real_labels, revealed) in [(self_training, 12, 3), (active, 24, 6)] {
        let lab = single_question_sets(12);
        let settings = [
            curriculum,
            "train.epochs=4",
            "augment=[{ type = 'eda', fraction = 1, operations = ['swap'] }]",
        ];
        let honest = lab.train(&settings);
        let feed = honest.feed();
        let known = counts(&feed[..steps_on_real_labels]);
        assert!(
            known.len() == revealed && counts(&feed).len() > 3,
            "{known:?}"
        );

        let (known, hidden): (Vec<_>, Vec<_>) =
            (0..12).partition(|index| known.contains_key(&*format!("q{index:02}")));
        hidden
            .iter()
            .for_each(|&index| write_question(&lab, index, ["B", "C", "D"][index % 3]));
        let scrambled = lab.train(&settings);
        assert_eq!(scrambled.row["cached"], false);
        assert_eq!(
            scrambled.read("metrics.jsonl"),
            honest.read("metrics.jsonl")
        );
        assert_eq!(scrambled.predictions("test"), honest.predictions("test"));

        write_question(&lab, known[0], "B");
        assert_ne!(lab.train(&settings).events("step"), honest.events("step"));
    }
}
