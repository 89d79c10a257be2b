//! Whatever a server does, a trial ends in the same predictions or a clear error, and pays for no reply twice.

use std::collections::HashSet;
use std::net::TcpListener;
use std::time::Duration;

use serde_json::{Value, json};

use crate::lab::{Lab, assert_mentions, expect, signal, wait_until};
use crate::stand_in_server::{Delivery, Request, Response, Server};

/// The test predictions of a server that behaves.
fn undisturbed() -> Vec<Value> {
    Server::start().lab().train(&[]).predictions("test")
}

fn failure(lab: &Lab, overrides: &[&str]) -> String {
    let (stdout, _) = expect(&mut lab.command("run spec.toml --json", overrides), 1);
    let trial = serde_json::from_str::<Value>(&stdout).unwrap()["trials"][0].take();
    assert_eq!(trial["test"]["accuracy"], Value::Null);
    trial["error"].as_str().unwrap().to_owned()
}

#[test]
fn faults_that_pass_change_no_prediction() {
    let server = Server::start();
    server.tamper(|request, response| match request.number {
        1 => response.refuse(500, "oops"),
        2 => response.refuse(503, "loading"),
        3 => response.refuse(200, "the provider failed"),
        9 => response.delivery = Delivery::Broken,
        10 => response.delivery = Delivery::Halved,
        11 => response.delivery = Delivery::Never,
        12 => response.refuse(429, "slow down"),
        _ => {}
    });
    assert_eq!(
        server
            .lab()
            .train(&["learner.timeout=3"])
            .predictions("test"),
        undisturbed()
    );
    assert_eq!(server.count(), 24 + 7);
}

#[test]
fn a_wait_that_the_server_asks_for_is_kept_unless_it_is_too_long() {
    for (header, value, milliseconds) in
        [("retry-after", "2", 2000), ("retry-after-ms", "1500", 1500)]
    {
        let server = Server::start();
        server.tamper(move |request, response| {
            if request.number == 0 {
                response.refuse(429, "slow down");
                response.headers.push((header, value.to_owned()));
            }
        });
        server.lab().train(&["learner.concurrency=1"]);
        let requests = server.requests();
        assert!(requests[1].received - requests[0].received >= Duration::from_millis(milliseconds));
    }
    let server = Server::start();
    server.tamper(|_, response| {
        response.refuse(429, "come back tomorrow");
        response.headers.push(("retry-after", "86400".to_owned()));
    });
    assert_mentions(
        &failure(&server.lab(), &[]),
        &["86400 s", "come back tomorrow"],
    );
}

#[test]
fn a_rate_limit_that_lets_some_through_only_slows_the_work() {
    let server = Server::start();
    server.tamper(|request, response| {
        if request.number % 3 != 0 {
            response.refuse(429, "slow down");
            response.headers.push(("retry-after-ms", "1".to_owned()));
        }
    });
    assert_eq!(server.lab().train(&[]).predictions("test"), undisturbed());
}

#[test]
fn a_fault_that_lasts_is_named_and_the_next_run_asks_only_what_is_left() {
    type Fault = fn(&mut Response);
    let faults: [(Fault, &[&str]); 9] = [
        (
            |response| response.refuse(500, "out of memory"),
            &["500", "out of memory", "for the question `"],
        ),
        (
            |response| response.delivery = Delivery::Broken,
            &["was cut off"],
        ),
        (
            |response| response.refuse(400, "exceeds the available context size"),
            &["400", "a longer context"],
        ),
        (
            |response| response.refuse(404, "no such model"),
            &["no such model", "check `model`"],
        ),
        (
            |response| response.choice()["logprobs"] = Value::Null,
            &["no log-probabilities", "generate"],
        ),
        (
            |response| response.choice()["logprobs"]["content"][0]["top_logprobs"] = json!([]),
            &["no log-probabilities"],
        ),
        (
            |response| {
                response.choice()["logprobs"]["content"][0]["top_logprobs"] =
                    json!([{ "token": "A", "logprob": -1 }])
            },
            &["one token alone"],
        ),
        (
            |response| {
                response.choice()["logprobs"] =
                    json!({ "top_logprobs": [{ "A": 0, "B": 0, "C": 0, "D": 0 }] })
            },
            &["more than 1"],
        ),
        (
            |response| response.body["model"] = "other".into(),
            &["`other` answers now", "`tiny-2026`"],
        ),
    ];
    let server = Server::start();
    let lab = server.lab();
    // Each run gets two more replies.
    for (fault, parts) in faults {
        let healthy_until = server.count() + 2;
        server.tamper(move |request, response| {
            if request.number >= healthy_until {
                fault(response);
            }
        });
        assert_mentions(&failure(&lab, &["learner.retries=0"]), parts);
    }
    server.requests();
    server.behave();
    assert_eq!(lab.train(&[]).predictions("test"), undisturbed());
    assert_eq!(server.requests().len(), 24 - 2 * faults.len());
}

#[test]
fn a_server_that_is_silent_or_absent_is_named() {
    let server = Server::start();
    let lab = server.lab();
    server.tamper(|_, response| response.delivery = Delivery::Never);
    let hasty = ["learner.timeout=0.2", "learner.retries=1"];
    assert_mentions(
        &failure(&lab, &hasty),
        &["2 times in a row", "timed out", "raise `timeout`"],
    );

    let closed = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let url = format!("learner.url=http://{closed}/v1");
    assert_mentions(
        &lab.refusal("check spec.toml", &[&url, "learner.retries=0"]),
        &["cannot be reached", "start it"],
    );
}

#[test]
fn a_model_that_never_starts_with_a_letter_is_not_scored() {
    let server = Server::start();
    server.tamper(|_, response| {
        response.say("<think>");
        response.choice()["logprobs"] = json!({ "top_logprobs": [{ "<think>": 0, "A": -25 }] });
    });
    let lab = server.lab();
    for _ in 0..2 {
        assert_mentions(&failure(&lab, &[]), &["start like `<think>`", "generate"]);
        assert!(server.count() < 20);
    }
}

#[test]
fn a_server_that_cuts_prompts_in_silence_is_found_out() {
    let server = Server::start();
    let lab = server.lab();
    let ask = |words: usize, context: usize| {
        server.tamper(move |request: &Request, response| {
            let tokens = request.prompt().split_whitespace().count() + 100;
            response.body["usage"]["prompt_tokens"] = tokens.min(context).into();
        });
        // The prompt adds 7 words.
        let passage = vec!["word"; words - 7].join(" ");
        lab.write(
            "long.csv",
            format!("passage,question,A,B,answer\n{passage},what?,pen,hat,B"),
        );
        let data = "data={ long = { type = 'table', path = 'long.csv', split = 'test' } }";
        let spec = format!(
            "name = 'long'\n{data}\nlearner = {{ type = 'served', url = '{}', model = 'tiny' }}",
            server.url()
        );
        lab.write("long.toml", spec);
        lab.command("run long.toml", &[])
    };
    for words in [450, 2000] {
        assert_mentions(
            &expect(&mut ask(words, 512), 1).1,
            &["to 512 tokens, without saying so", "a longer context"],
        );
    }
    server.requests();
    expect(&mut ask(412, 4096), 0);
    assert_eq!(
        server.requests().len(),
        2,
        "a prompt of just 512 tokens is told from a cut one"
    );
    expect(&mut ask(2000, 4096), 0);
}

#[test]
fn a_model_that_wants_the_newer_name_of_the_limit_gets_it() {
    let server = Server::start();
    server.tamper(|request, response| {
        if request.body["max_completion_tokens"] != 50 || !request.body["max_tokens"].is_null() {
            response.refuse(400, "Use 'max_completion_tokens' instead.");
        }
    });
    let settings = [
        "learner.answer=generate",
        "learner.max_tokens=50",
        "learner.concurrency=1",
    ];
    assert_eq!(server.lab().train(&settings).test_accuracy("g"), 1.0);
    assert_eq!(server.count(), 25);
}

#[test]
fn after_a_kill_only_what_had_no_reply_is_asked() {
    let server = Server::start();
    server.tamper(|request, response| {
        if request.number >= 10 {
            response.delivery = Delivery::Never;
        }
    });
    let lab = server.lab();
    let mut run = lab.start("", &[]);
    wait_until(|| server.count() == 14);
    signal(run.id(), libc::SIGKILL);
    run.wait().unwrap();
    let prompts = |requests: &[Request]| {
        HashSet::<_>::from_iter(requests.iter().map(|request| request.prompt().to_owned()))
    };
    let answered = prompts(&server.requests()[..10]);

    server.behave();
    assert_eq!(lab.train(&[]).predictions("test"), undisturbed());
    let again = server.requests();
    assert!(again.len() == 14 && prompts(&again).is_disjoint(&answered));
}

#[test]
fn an_interruption_waits_for_the_replies_that_are_under_way() {
    let server = Server::start();
    server.tamper(|_, _| std::thread::sleep(Duration::from_secs(1)));
    let lab = server.lab();
    let run = lab.start("", &[]);
    wait_until(|| server.count() >= 4);
    signal(run.id(), libc::SIGINT);
    assert_eq!(run.wait_with_output().unwrap().status.code(), Some(130));
    server.behave();
    assert_eq!(lab.train(&[]).test_accuracy("g"), 1.0);
    assert_eq!(server.count(), 24);
}
