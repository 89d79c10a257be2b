//! What each curriculum does with given scores. The integration tests watch them feed a real trainer.

use std::collections::BTreeSet;

use serde_json::json;

use super::*;
use crate::data::{Example, Passage};

fn pool(passages: &[&str]) -> Pool {
    let passage = |(index, text): (usize, &&str)| {
        let mut passage = Passage::new(index.to_string(), *text, None);
        passage.ask("why?", vec!["a".into(), "b".into(), "c".into()], Some(0));
        passage
    };
    let mut pool = Pool::default();
    pool.add_set(
        "exam",
        &Example::from_passages(passages.iter().enumerate().map(passage)),
        Vec::new(),
    );
    pool
}

/// Each step's lessons, when a model answers question `i` with `scores[i]`.
fn feed(
    settings: Value,
    pool: &Pool,
    steps: usize,
    size: usize,
    scores: &[[f32; 3]],
) -> Vec<Vec<Lesson>> {
    feed_by(BatchBy::Question, settings, pool, steps, size, scores)
}

fn feed_by(
    batch_by: BatchBy,
    settings: Value,
    pool: &Pool,
    steps: usize,
    size: usize,
    scores: &[[f32; 3]],
) -> Vec<Vec<Lesson>> {
    let registry = &Registry::builtin();
    let choice: Choice<dyn AnyCurriculum> = serde_json::from_value(settings).unwrap();
    let mut curriculum = registry.build(&choice).unwrap().start();
    let questions = &pool.questions_of(&["exam".into()]);
    let lessons = |step| {
        let turn = Turn {
            pool,
            questions,
            stage: 0,
            step,
            steps,
            size,
            by_set: &[],
            scores: None,
            seed: Seed::new(1),
            batch_by,
            registry,
        };
        let mut request = curriculum.next(&turn).unwrap();
        if let Request::Score(asked) = &request {
            let answer: Vec<_> = asked
                .iter()
                .map(|&question| scores[question].to_vec())
                .collect();
            request = curriculum
                .next(&Turn {
                    scores: Some(&answer),
                    ..turn
                })
                .unwrap();
        }
        assert_eq!(request.fault(&turn), None);
        let Request::Train(lessons) = request else {
            panic!("it asked for scores twice")
        };
        lessons
    };
    (0..steps).map(lessons).collect()
}

fn questions(lessons: &[Lesson]) -> BTreeSet<usize> {
    lessons.iter().map(|lesson| lesson.question).collect()
}

fn with_losses(losses: &[f32]) -> Vec<[f32; 3]> {
    losses
        .iter()
        .map(|loss| (-loss).exp())
        .map(|right| [right, 1.0 - right, 0.0])
        .collect()
}

#[test]
fn mixed_deals_every_question_once_an_epoch_in_a_new_order() {
    let epochs = feed(json!("mixed"), &pool(&[""; 20]), 2, 20, &[]);
    assert_eq!(
        [questions(&epochs[0]).len(), questions(&epochs[1]).len()],
        [20, 20]
    );
    assert_ne!(epochs[0], epochs[1]);
}

#[test]
fn each_difficulty_finds_its_easiest_and_its_hardest() {
    let pool = pool(&[
        "the cat. the cat. the cat. the cat.",
        "quixotic zebras",
        "the the the the the the",
        "the cat the. dog ran",
    ]);
    let first = |difficulty: Value, reverse| {
        let settings =
            json!({ "type": "competence", "difficulty": difficulty, "reverse": reverse });
        feed(settings, &pool, 9, 1, &with_losses(&[2.0, 1.0, 1.5, 0.1]))[0][0].question
    };
    let ends = |difficulty: Value| [false, true].map(|reverse| first(difficulty.clone(), reverse));
    assert_eq!(ends(json!("passage_length")), [1, 0]);
    assert_eq!(ends(json!("sentence_length"))[1], 2);
    assert_eq!(ends(json!("word_rarity")), [2, 1]);
    assert_eq!(ends(json!({ "type": "model_loss", "after": 0 })), [3, 0]);
}

#[test]
fn ties_and_the_random_control_ignore_the_order_of_the_data() {
    for difficulty in ["set_order", "random"] {
        let settings = json!({ "type": "competence", "difficulty": difficulty, "initial": 0.1 });
        let opening = questions(&feed(settings, &pool(&[""; 100]), 9, 10, &[])[0]);
        assert!(
            opening.first() < Some(&50) && opening.last() > Some(&50),
            "{opening:?}"
        );
    }
}

#[test]
fn a_self_paced_threshold_grows_each_round_and_can_weigh_lessons() {
    let settings = json!({ "type": "self_paced", "warmup": 0, "rounds": 3, "lambda": 1.0, "weights": "linear" });
    let steps = feed(
        settings,
        &pool(&[""; 5]),
        12,
        1,
        &with_losses(&[0.25, 0.9, 1.2, 1.6, 1.8]),
    );
    let kept: Vec<_> = steps
        .chunks(4)
        .map(|round| questions(&round.concat()).len())
        .collect();
    assert_eq!(kept, [2, 3, 4]);
    let easiest = steps[..4]
        .concat()
        .into_iter()
        .find(|lesson| lesson.question == 0)
        .unwrap();
    assert!((easiest.weight - 0.75).abs() < 1e-5);
}

#[test]
fn self_training_adds_only_confident_guesses_and_trains_towards_them() {
    let scores: Vec<_> = (0..10)
        .map(|question| {
            if question < 5 {
                [0.0, 0.05, 0.95]
            } else {
                [0.1, 0.8, 0.1]
            }
        })
        .collect();
    let rounds = feed(
        json!({ "type": "self_training", "rounds": 2 }),
        &pool(&[""; 10]),
        2,
        20,
        &scores,
    );
    let labelled = questions(&rounds[0]);
    assert_eq!(labelled.len(), 2);
    assert_eq!(questions(&rounds[1]), &labelled | &(0..5).collect());
    assert!(rounds[1].iter().all(|lesson| lesson.target
        == if labelled.contains(&lesson.question) {
            0
        } else {
            2
        }));
}

#[test]
fn each_kind_of_uncertainty_reveals_its_own_question() {
    let mut scores = vec![[1.0, 0.0, 0.0]; 100];
    scores[..3].copy_from_slice(&[[0.45, 0.44, 0.11], [0.5, 0.5, 0.0], [0.5, 0.25, 0.25]]);
    for (uncertainty, expected) in [("least_confident", 0), ("margin", 1), ("entropy", 2)] {
        let settings = json!({ "type": "active", "labelled": 0.01, "rounds": 2, "reveal": 0.01, "uncertainty": uncertainty });
        let rounds = feed(settings, &pool(&[""; 100]), 2, 4, &scores);
        assert_eq!(
            &questions(&rounds[1]) - &questions(&rounds[0]),
            [expected].into(),
            "{uncertainty}"
        );
    }
}

#[test]
fn every_curriculum_keeps_a_passages_questions_together_when_asked() {
    let passage = |index: usize| {
        let mut passage = Passage::new(index.to_string(), "word ".repeat(index), None);
        for _ in 0..4 {
            passage.ask("why?", vec!["a".into(), "b".into(), "c".into()], Some(0));
        }
        passage
    };
    let mut pool = Pool::default();
    pool.add_set(
        "exam",
        &Example::from_passages((0..30).map(passage)),
        Vec::new(),
    );
    let curricula = [
        json!("mixed"),
        json!({ "type": "staged", "stages": [{ "sets": ["exam"] }] }),
        json!({ "type": "competence", "initial": 0.5 }),
        json!("self_paced"),
        json!({ "type": "self_training", "labelled": 0.9 }),
        json!({ "type": "active", "labelled": 0.9 }),
    ];
    for settings in curricula {
        let passages_read = |batch_by| {
            let steps = feed_by(
                batch_by,
                settings.clone(),
                &pool,
                15,
                8,
                &with_losses(&[0.5; 120]),
            );
            let runs = |step: &Vec<Lesson>| {
                step.chunk_by(|a, b| a.question / 4 == b.question / 4)
                    .count()
            };
            steps.iter().map(runs).sum::<usize>()
        };
        let counts = [BatchBy::Passage, BatchBy::Question].map(passages_read);
        assert!(counts[0] < 70 && counts[1] > 100, "{settings}: {counts:?}");
    }
    let epochs = feed_by(BatchBy::Passage, json!("mixed"), &pool, 2, 120, &[]);
    assert!(epochs.iter().all(|epoch| questions(epoch).len() == 120) && epochs[0] != epochs[1]);
}
