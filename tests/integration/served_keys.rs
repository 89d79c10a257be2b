//! A key goes to the origin that the machine names, and nowhere else.

use std::collections::HashSet;
use std::process::Command;

use crate::lab::{Lab, assert_mentions, expect};
use crate::stand_in_server::Server;

const KEY: &str = "sk-made-up-0123456789";

/// With a key for `own`, as OpenAI's variables give one.
fn with_key(lab: &Lab, own: &Server, line: &str, overrides: &[&str]) -> Command {
    let mut command = lab.command(line, overrides);
    command
        .env("OPENAI_BASE_URL", own.url())
        .env("OPENAI_API_KEY", KEY);
    command
}

fn authorizations(server: &Server) -> HashSet<Option<String>> {
    server
        .requests()
        .into_iter()
        .map(|request| request.authorization)
        .collect()
}

fn bearer(key: &str) -> HashSet<Option<String>> {
    [Some(format!("Bearer {key}"))].into()
}

#[test]
fn each_server_gets_its_own_key_or_none() {
    let [own, other] = [Server::start(), Server::start()];
    let lab = other.lab();
    expect(&mut with_key(&lab, &own, "run spec.toml", &[]), 0);
    assert_eq!(authorizations(&other), [None].into());

    lab.write(
        "tripos.toml",
        format!("[api_keys]\n'{}' = 'OTHER_KEY'", other.origin),
    );
    let mut named = with_key(&lab, &own, "run spec.toml --fresh", &[]);
    expect(named.env("OTHER_KEY", "other-key\n"), 0);
    assert_eq!(authorizations(&other), bearer("other-key"));

    lab.write(
        "spec.toml",
        lab.read("spec.toml")
            .replace(&format!("url = '{}', ", other.url()), ""),
    );
    expect(&mut with_key(&lab, &own, "run spec.toml", &[]), 0);
    assert_eq!(authorizations(&own), bearer(KEY));

    // The run has recorded its server, which the variables now give no key.
    expect(&mut with_key(&lab, &other, "audit study --limit 1", &[]), 0);
    assert_eq!(authorizations(&own), [None].into());
    assert!(other.requests().is_empty());
}

#[test]
fn neither_a_redirect_nor_a_proxy_takes_a_key_elsewhere() {
    let [own, other] = [Server::start(), Server::start()];
    let lab = own.lab();
    for status in [302, 307] {
        let elsewhere = format!("{}/chat/completions", other.url());
        own.tamper(move |_, response| {
            response.refuse(status, "moved");
            response.headers.push(("location", elsewhere.clone()));
        });
        let (_, message) = expect(&mut with_key(&lab, &own, "check spec.toml", &[]), 2);
        assert_mentions(&message, &["no redirect is followed"]);
    }
    own.behave();
    let mut proxied = with_key(&lab, &own, "run spec.toml", &[]);
    proxied.envs(["ALL_PROXY", "HTTP_PROXY", "HTTPS_PROXY"].map(|name| (name, &other.origin)));
    expect(proxied.env_remove("NO_PROXY").env_remove("no_proxy"), 0);
    assert_eq!((authorizations(&own), other.count()), (bearer(KEY), 0));
}

#[test]
fn a_key_that_the_server_repeats_is_neither_shown_nor_stored() {
    let server = Server::start();
    let lab = server.lab();
    let mut printed = Vec::new();
    for (status, exit) in [(401, 1), (400, 1), (200, 0)] {
        server.tamper(move |request, response| {
            let echo = format!("{:?}", request.authorization);
            response.say(&echo);
            response.body["model"] = echo.as_str().into();
            if status != 200 {
                response.refuse(status, &echo);
            }
        });
        let model = format!("learner.model=m{status}");
        let mut run = with_key(
            &lab,
            &server,
            "run spec.toml",
            &["learner.answer=generate", &model],
        );
        printed.extend(<[_; 2]>::from(expect(&mut run, exit)));
    }
    assert_mentions(&printed[1], &["401", "check the key in OPENAI_API_KEY"]);
    expect(
        &mut with_key(&lab, &server, "pack study packed --models", &[]),
        0,
    );

    let mut in_url = lab.command("run spec.toml", &[]);
    lab.write(
        "spec.toml",
        "name = 'study'\ndata.g = 'generated'\nlearner = { type = 'served', model = 'm' }",
    );
    printed.push(
        expect(
            in_url.env("OPENAI_BASE_URL", format!("{}?key={KEY}", server.url())),
            2,
        )
        .1,
    );
    let mut listed = lab.command("components", &[]);
    printed.push(
        expect(
            listed.env("OPENAI_BASE_URL", format!("{}?key={KEY}", server.url())),
            0,
        )
        .0,
    );

    let files = walkdir::WalkDir::new(lab.path("")).into_iter().flatten();
    let stored: Vec<_> = files
        .filter_map(|file| std::fs::read_to_string(file.path()).ok())
        .collect();
    assert!(stored.iter().any(|text| text.contains("Bearer [key]")));
    assert_eq!(
        printed
            .iter()
            .chain(&stored)
            .find(|text| text.contains(KEY)),
        None
    );
}
