//! Reading each passage once a step must change the cost, and nothing else.

use serde_json::{Value, json};

use crate::lab::{BACKENDS, Lab, Trial, assert_mentions, distance, lines};
use crate::tiny_families::{self, LLAMA, MODERNBERT};

const SHARED: &str = "input.layout=shared_passage";
const NOUNS: [&str; 4] = ["pen", "hat", "cup", "book"];

const SPEC: &str = "
name = 'study'
seeds = [1]
model.pretrained = 'bert'
train = { epochs = 1, batch_size = 6, learning_rate = 1e-2, keep = 'last', drop_leaked = false }
data.easy = { type = 'table', path = 'own', answers = 'from_0' }
";

/// Three questions on each passage.
fn rows(passages: std::ops::Range<usize>) -> Vec<Value> {
    let row = |index: usize| {
        let noun = |offset: usize| NOUNS[(index / 3 + offset) % 4];
        let ending = "it was not ".repeat(index / 3 % 5);
        json!({
            "passage": format!("tom bought the {} . anna bought a {} . {ending}", noun(0), noun(1)),
            "question": (["what did tom buy?", "what did anna buy?", "what was not?"][index % 3]),
            "options": ["pen", "a hat", "the cup", "book"],
            "answer": (index / 3 + index % 3) % 4,
        })
    };
    (3 * passages.start..3 * passages.end).map(row).collect()
}

pub fn lab() -> Lab {
    let lab = tiny_families::lab();
    lab.write("spec.toml", SPEC);
    lab.write_lines("own/train.jsonl", rows(0..12));
    let dev = json!({ "passage": "anna did not buy a cup", "question": "what did tom buy?", "options": NOUNS, "answer": 1 });
    lab.write_lines("own/dev.jsonl", [dev]);
    lab.write_lines("own/test.jsonl", rows(12..16));
    lab
}

fn tokens(trial: &Trial) -> f64 {
    trial.record()["work"]["tokens"].as_f64().unwrap()
}

#[test]
fn a_step_is_the_same_whether_its_questions_share_their_passage_or_not() {
    let lab = lab();
    let models = [
        &[SHARED][..],
        &[SHARED, "model.head=dcn", "model.adapter=lora"],
        &[
            SHARED,
            "model.head=aoa",
            MODERNBERT,
            "model.freeze_layers=1",
        ],
        &[LLAMA, "model.adapter=lora"],
    ];
    for (model, backend) in models.into_iter().zip(BACKENDS.iter().cycle()) {
        let settings = [model, &["model.dropout=0", "train.learning_rate=1e-3"]].concat();
        // Under the least budget, each question goes alone.
        let [shared, alone] = ["", " --fresh --token-budget 1"].map(|flags| {
            lab.run(&format!("--backend {backend}{flags}"), &settings)
                .remove(0)
        });
        assert!(tokens(&shared) < 0.8 * tokens(&alone), "{model:?}");
        assert_eq!(shared.events("step").len(), 6);
        for (shared, alone) in shared.events("step").iter().zip(alone.events("step")) {
            for key in ["loss", "gradient_norm"] {
                let gap = shared[key].as_f64().unwrap() / alone[key].as_f64().unwrap() - 1.0;
                assert!(gap.abs() < 1e-4, "{model:?}: {shared} and {alone}");
            }
        }
        assert!(
            distance(&shared.predictions("test"), &alone.predictions("test")) < 1e-4,
            "{model:?}"
        );
    }
}

#[test]
fn a_micro_batch_keeps_a_passage_whole_if_it_fits() {
    let lab = lab();
    // Each of the 6 steps has two passages, which start alike.
    let roomy = tokens(&lab.train(&[LLAMA]));
    let flags = format!("--fresh --token-budget {:.0}", 0.8 * roomy / 6.0);
    let tight = tokens(&lab.run(&flags, &[LLAMA])[0]);
    let apart = tokens(&lab.train(&[LLAMA, "train.batch_size=3"]));
    assert!(roomy < tight && tight <= apart, "{roomy}, {tight}, {apart}");
}

#[test]
fn an_answer_depends_neither_on_the_order_of_options_nor_on_other_questions() {
    let lab = lab();
    let mut last = rows(3..4).remove(2);
    last["options"].as_array_mut().unwrap().reverse();
    lab.write_lines("all.jsonl", rows(3..4));
    lab.write_lines("last.jsonl", [last]);
    for (index, model) in ["model.pretrained=bert", MODERNBERT]
        .into_iter()
        .enumerate()
    {
        // The passage is cut at this length.
        let trial = lab.train(&[SHARED, model, "input.max_length=24"]);
        lab.stdout(&format!("export {} export{index}", trial.dir()), &[]);
        let predict = |model: &str, file| {
            lines(&lab.stdout(
                &format!("predict --model {model} {file} --answers from_0"),
                &[],
            ))
        };
        let all = predict(trial.dir(), "all.jsonl");
        let mut last = predict(&format!("export{index}"), "last.jsonl");
        assert!(distance(&all[2..], &last) > 1e-4, "{model}");
        last[0]["probabilities"].as_array_mut().unwrap().reverse();
        assert!(distance(&all[2..], &last) < 1e-6, "{model}");
    }
}

#[test]
fn steps_go_by_passage_where_the_layout_shares_it_and_the_order_is_hashed() {
    let lab = lab();
    let order = |overrides: &[&str]| {
        let trial = lab.train(overrides);
        (
            trial.record()["settings"]["train"]["batch_by"].clone(),
            trial,
        )
    };
    assert_eq!(order(&[]).0, "question");
    assert_eq!(order(&[LLAMA]).0, "passage");
    let (default, by_passage) = order(&[SHARED]);
    let (stated, by_question) = order(&[SHARED, "train.batch_by=question"]);
    assert_eq!([default, stated], ["passage", "question"]);
    assert!(by_passage.dir() != by_question.dir() && tokens(&by_passage) < tokens(&by_question));
}

#[test]
fn a_passage_must_leave_room_for_a_question() {
    let layout = "input.layout={ type = 'shared_passage', passage_length = 43 }";
    assert_mentions(
        &lab().refusal("check spec.toml", &[layout]),
        &["leaves no room", "the limit is 42"],
    );
}

#[test]
fn an_estimate_times_each_order_of_questions() {
    let axes = "sweep.axes={ 'train.batch_by' = ['question', 'passage'] }";
    let report = lab().json("check spec.toml --estimate", &[SHARED, axes]);
    assert_eq!(report["estimate"]["kinds_timed"], 2);
}
