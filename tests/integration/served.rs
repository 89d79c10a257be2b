//! A model behind a server, as an arm.

use std::collections::HashSet;
use std::sync::Barrier;

use serde_json::{Value, json};

use crate::lab::{Lab, assert_mentions, column, expect, lines};
use crate::stand_in_server::Server;

const GENERATE: &str = "learner.answer=generate";
const NEW_QUESTION: &str = "id,passage,question,A,B,answer\nq,ann got the hat.,what?,pen,hat,B";

/// What the report's browser of errors is given.
fn browsed(lab: &Lab) -> Value {
    let page = lab.read("runs/study/v0001/report.html");
    let script = page
        .split_once("id=\"data\"")
        .unwrap()
        .1
        .split_once('>')
        .unwrap()
        .1;
    serde_json::from_str(script.split_once("</script>").unwrap().0).unwrap()
}

#[test]
fn the_letters_probabilities_are_read_and_the_model_and_tokens_recorded() {
    let server = Server::start();
    let lab = server.lab();
    let trials = lab.run("", &[]);
    let requests = server.requests();
    assert_eq!(
        (trials.len(), requests.len()),
        (3, 24),
        "one trial serves all seeds"
    );
    let body = &requests[0].body;
    assert_eq!(requests[0].path, "/v1/chat/completions");
    assert_eq!(
        (&body["model"], &body["max_tokens"]),
        (&json!("tiny"), &json!(1))
    );
    assert!(requests[0].prompt().contains("\n A. ") && requests[0].prompt().ends_with("\nAnswer:"));

    for row in trials[0].predictions("test") {
        let likeliest = &row["probabilities"][row["label"].as_u64().unwrap() as usize];
        assert!((likeliest.as_f64().unwrap() - 0.7).abs() < 1e-6, "{row}");
    }
    let tokens: usize = requests
        .iter()
        .map(|request| request.body.to_string().len() / 3)
        .sum();
    let usage = json!({ "model": "tiny-2026", "replies": 24, "prompt_tokens": tokens, "completion_tokens": 24 });
    assert_eq!(trials[0].record()["usage"], usage);
    assert_mentions(
        &lab.stdout("show study", &[]),
        &["24 replies from tiny-2026"],
    );
}

#[test]
fn shots_are_turns_of_a_chat_or_else_the_start_of_a_text() {
    let server = Server::start();
    let lab = server.lab();
    let layout = "input.layout={ shots = 2, system = 'Be brief.' }";
    let chat = lab.train(&[layout]);
    let messages = server.requests()[0].body["messages"].clone();
    assert_eq!(
        column(&messages, "role"),
        json!(["system", "user", "assistant", "user", "assistant", "user"])
    );

    let text = lab.train(&[layout, "input.layout.chat=false"]);
    let request = server.requests().remove(0);
    assert_eq!(request.path, "/v1/completions");
    let shot = [1, 2]
        .map(|turn| messages[turn]["content"].as_str().unwrap())
        .join(" ");
    assert!(
        request
            .prompt()
            .starts_with(&format!("Be brief.\n\n{shot}\n\n"))
    );
    assert_eq!([chat.test_accuracy("g"), text.test_accuracy("g")], [1.0; 2]);
}

#[test]
fn as_many_requests_as_the_setting_says_are_under_way_at_once() {
    let server = Server::start();
    let together = Barrier::new(12);
    server.tamper(move |_, _| _ = together.wait());
    let settings = [
        "learner.concurrency=12",
        "learner.retries=0",
        "learner.timeout=60",
        "data.g.dev=0",
        "data.g.test=24",
    ];
    assert_eq!(server.lab().train(&settings).test_accuracy("g"), 1.0);
}

#[test]
fn a_reply_that_names_no_option_is_wrong_and_is_counted_and_shown() {
    let server = Server::start();
    server.tamper(|request, response| match request.number {
        ..4 | 10 | 11 => response.say("<b>I won't say.</b>"),
        12 => {
            response.say("Let us go through the passage with all due care. The answer is A, or");
            response.choice()["finish_reason"] = "length".into();
        }
        _ => {
            response.say(format!("So the answer is **{}**.", request.right_letter()));
            response.choice()["message"]["reasoning_content"] = "The answer is D.".into();
        }
    });
    let lab = server.lab();
    let printed = lab.stdout("run spec.toml", &[GENERATE]);
    let counts = "4 unanswered on dev, 3 unanswered on test";
    assert_mentions(
        &printed,
        &["85.0", counts, "3 of 20 in default, 1 of them cut short"],
    );
    assert_mentions(
        &expect(&mut lab.command("table study", &[]), 0).1,
        &["3 of 20 in default"],
    );
    let shown = lab.stdout("show study:default", &[]);
    assert!(
        shown.contains("85.0, 3 unanswered") && !shown.contains("calibration"),
        "{shown}"
    );
    assert_eq!(lab.train(&[GENERATE]).record()["test"]["unanswered"], 3);

    let answers = column(&browsed(&lab)["questions"], "answers");
    let answers: Vec<_> = answers
        .as_array()
        .unwrap()
        .iter()
        .map(|arms| &arms[0])
        .collect();
    assert!(
        answers.len() == 3
            && answers
                .iter()
                .all(|answer| answer["choices"] == json!([null]))
    );
    assert!(
        answers
            .iter()
            .any(|answer| answer["reply"]["text"] == "<b>I won't say.</b>")
    );
}

#[test]
fn with_a_temperature_each_seed_is_a_repeat_of_its_own() {
    let server = Server::start();
    let lab = server.lab();
    let sampled = [GENERATE, "learner.temperature=0.7", "seeds=[1, 2]"];
    let seeds = |flags| {
        lab.run(flags, &sampled);
        HashSet::<_>::from_iter(
            server
                .requests()
                .iter()
                .map(|request| request.body["seed"].as_u64().unwrap()),
        )
    };
    let first = seeds("");
    assert_eq!(first.len(), 48);
    assert_eq!(seeds("").len(), 0);
    assert_eq!(seeds("--fresh"), first);
}

#[test]
fn check_sends_one_request_and_no_command_pays_for_a_reply_twice() {
    let server = Server::start();
    let lab = server.lab();
    let settings = [GENERATE, "keep_weights=none"];
    let checked = lab.stdout("check spec.toml", &settings);
    assert_mentions(
        &checked,
        &[
            "default: 23 requests to send, with about",
            "tiny-2026 replied",
        ],
    );
    assert_eq!(server.count(), 1);
    let before = lab.train(&settings).predictions("test");
    assert_eq!(
        lab.json("check spec.toml", &settings)["requests"][0]["left"],
        0
    );
    assert_eq!(server.count(), 24);

    let more = [&settings[..], &["data.g.test=22", "learner.concurrency=1"]].concat();
    let trial = lab.train(&more);
    assert_eq!(trial.predictions("test")[..20], before);
    assert_eq!(
        (server.count(), &trial.record()["usage"]["replies"]),
        (26, &json!(26))
    );

    lab.write("new.csv", NEW_QUESTION);
    lab.stdout("gc --yes", &[]);
    let predicted = lines(&lab.stdout("predict --model study:default new.csv", &[]));
    assert_eq!(
        (&predicted[0]["prediction"], &predicted[0]["reply"]["text"]),
        (&json!(1), &json!("B"))
    );
    assert_eq!(
        lab.json("evaluate study new.csv", &[])["trials"][0]["test"]["sets"]["new"],
        1.0
    );
    assert_eq!(server.count(), 27);

    let audit = lab.json("audit study --limit 3", &[]);
    assert_eq!(audit["arms"][0]["accuracy_rotated"], 1.0);
    assert_eq!(lab.json("audit study --limit 3", &[]), audit);
    let prompts: HashSet<_> = server
        .requests()
        .iter()
        .map(|request| request.prompt().to_owned())
        .collect();
    assert_eq!([server.count(), prompts.len()], [27 + 3 * 4 + 2; 2]);

    lab.stdout("pack study packed", &[]);
    lab.run(
        "--runs packed",
        &[&settings[..], &["data.g.test=23"]].concat(),
    );
    assert_eq!(server.requests().len(), 1);

    std::fs::remove_dir_all(lab.path("runs/study")).unwrap();
    lab.stdout("gc --yes", &[]);
    assert_eq!(lab.path("runs/.replies").read_dir().unwrap().count(), 0);
}

#[test]
fn in_an_ensemble_a_reply_is_a_vote_and_no_answer_is_none() {
    let server = Server::start();
    server.tamper(|request, response| {
        let is_for_nobody = request.right_letter() == 'A';
        if is_for_nobody || (request.body["model"] == "shy" && request.right_letter() == 'B') {
            response.say("No idea.");
        }
    });
    let lab = server.lab();
    let variants = "variants.shy.learner.model = 'shy'\nvariants.bold = {}\nensemble = 'uniform'";
    lab.write("spec.toml", lab.read("spec.toml") + variants);
    let (_, warnings) = expect(&mut lab.command("run spec.toml", &[GENERATE]), 0);
    assert_mentions(&warnings, &["`shy` was asked for, and `tiny-2026` answers"]);
    for row in lines(&lab.read("runs/study/v0001/ensemble/seed-1/test.jsonl")) {
        let expected = if row["label"] == 0 {
            &Value::Null
        } else {
            &row["label"]
        };
        assert!(
            row["prediction"] == *expected && row["reply"].is_null(),
            "{row}"
        );
    }
    let summary: Value = serde_json::from_str(&lab.read("runs/study/v0001/summary.json")).unwrap();
    for member in 0..2 {
        assert_eq!(
            summary["ensemble"]["members_dev"][member],
            summary["arms"][member]["dev"]["all"]["mean"]
        );
    }
    lab.write("new.csv", NEW_QUESTION);
    let mixed = lines(&lab.stdout("predict --model study new.csv", &[]));
    assert_eq!(mixed[0]["probabilities"], json!([0.25, 0.75]));
}

#[test]
fn an_audit_does_not_pass_silence_for_a_steady_answer() {
    let server = Server::start();
    server.tamper(|_, response| response.say("No idea."));
    let lab = server.lab();
    lab.stdout("run spec.toml", &[GENERATE]);
    assert_mentions(
        &lab.stdout("audit study --limit 2", &[]),
        &["0.0 (100.0 unanswered)"],
    );
}

#[test]
fn a_letter_means_the_option_that_was_shown_under_it() {
    let server = Server::start();
    let trial = server
        .lab()
        .train(&[GENERATE, "data.g.shuffle_options=true"]);
    let rows = trial.predictions("test");
    let letter = |row: &Value| char::from(b'A' + row["label"].as_u64().unwrap() as u8).to_string();
    assert!(rows.iter().any(|row| row["reply"]["text"] != letter(row)));
    assert_eq!(trial.test_accuracy("g"), 1.0);
}

#[test]
fn two_servers_are_two_models_and_one_address_is_one_however_it_is_written() {
    let [first, second] = [Server::start(), Server::start()];
    let lab = first.lab();
    lab.train(&[]);
    lab.train(&[&format!("learner.url={}/chat/completions/", first.url())]);
    lab.train(&[&format!("learner.url={}", second.url())]);
    assert_eq!([first.count(), second.count()], [24, 24]);
}

#[test]
fn settings_that_cannot_work_are_refused_before_any_request() {
    let server = Server::start();
    let lab = server.lab();
    for (setting, message) in [
        ("input.layout=paired", "the `letter` style"),
        ("input.layout.style=cloze", "the `letter` style"),
        ("learner.temperature=1", "answer = \"generate\""),
        (
            "learner.extra_body.stream=true",
            "`extra_body` has `stream`",
        ),
        ("learner.extra_body.api_key=abc", "named like a secret"),
        ("learner.url=127.0.0.1:1/v1", "not an HTTP address"),
        ("learner.concurrency=100000", "above 512"),
    ] {
        assert_mentions(&lab.refusal("run spec.toml", &[setting]), &[message]);
    }
    assert_eq!(server.count(), 0);
}
