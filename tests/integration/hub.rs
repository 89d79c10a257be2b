//! Downloads, against a stand-in for the hub.

use std::fs;

use serde_json::json;

use crate::lab::{Lab, assert_mentions, expect};
use crate::stand_in_hub::{Hub, Request, Response};

const CASING: &str = "tokenizer_config.json";
const WEIGHTS: &str = "model.safetensors";

type Fault = fn(&mut Response);

/// A lab whose checkpoint has every kind of file.
fn lab() -> Lab {
    let lab = Lab::new();
    lab.write(&format!("bert/{CASING}"), r#"{"do_lower_case": false}"#);
    lab
}

/// What `check` says of the model, under these variables.
#[track_caller]
fn check(hub: &Hub<'_>, name: &str, variables: &[(&str, &str)], status: i32) -> String {
    let mut command = hub.command("check spec.toml", &[&format!("model.pretrained={name}")]);
    expect(command.envs(variables.iter().copied()), status).1
}

#[track_caller]
fn assert_cache_is_true(hub: &Hub<'_>, lab: &Lab) {
    for file in ["config.json", "vocab.txt", CASING, WEIGHTS] {
        assert!(
            fs::read(hub.cached(file)).unwrap() == fs::read(lab.path("bert").join(file)).unwrap(),
            "{file}"
        );
    }
}

fn downloads(request: &Request, file: &str) -> bool {
    request.is_download
        && request.target.ends_with(file)
        && (file != WEIGHTS || request.target.starts_with("/store"))
}

#[test]
fn fetched_data_sets_can_be_named_in_a_spec() {
    let lab = Lab::new();
    let hub = Hub::serve(&lab);
    let fetch =
        |name: &str, status| expect(&mut hub.command(&format!("data fetch {name}"), &[]), status);
    assert_mentions(&fetch("race", 2).1, &["cannot download `ehovy/race`"]);
    assert!(!lab.path("data/RACE").exists());

    for split in ["train", "validation", "test"] {
        for level in ["middle", "high", "all"] {
            let row = json!({ "example_id": format!("{level}7.txt"), "article": format!("{level} {split}"), "answer": "B", "question": "why?", "options": ["a", "b"] });
            lab.write_lines(
                &format!("datasets/ehovy/race/{level}/{split}-00000-of-00001.jsonl"),
                [row],
            );
        }
        let row = |label: usize| json!({ "id": "1.txt", "article": split, "question": label.to_string(), "option": ["a", "b"], "label": label });
        lab.write_lines(
            &format!("datasets/tasksource/race-c/data/{split}.jsonl"),
            [row(0), row(1)],
        );
    }
    let mut spec = "name = 'fetched'\nseeds = [1]\nmodel.pretrained = 'bert'\n".to_owned();
    for name in ["race", "race-c"] {
        let (stdout, stderr) = fetch(name, 0);
        assert_mentions(&stderr, &["non-commercial research only"]);
        spec += stdout.split_once('\n').unwrap().1;
    }
    lab.write("spec.toml", spec);
    let stats = lab.json("data stats spec.toml", &[]);
    assert_eq!(
        ["middle", "high", "college"].map(|set| &stats["sets"][set]["questions"]),
        [3, 3, 6]
    );
    assert_mentions(&lab.read("data/RACE/dev/high/7.txt"), &["high validation"]);
    assert_mentions(&fetch("race", 2).1, &["never overwrites"]);
}

#[test]
fn a_hub_name_is_downloaded_once_and_then_works_offline() {
    let lab = lab();
    let hub = Hub::serve(&lab);
    for switch in ["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"] {
        assert_mentions(
            &check(&hub, "owner/tiny", &[(switch, "1")], 2),
            &["not in the cache", switch],
        );
    }
    assert!(hub.requests().is_empty());
    assert_mentions(
        &check(&hub, "owner/typo", &[], 2),
        &["unknown checkpoint `owner/typo`"],
    );
    assert_mentions(&check(&hub, "old-name", &[], 0), &["downloading old-name"]);
    assert_mentions(
        &check(&hub, "owner/tiny", &[], 0),
        &["downloading owner/tiny"],
    );
    assert_cache_is_true(&hub, &lab);

    hub.requests();
    assert_eq!(
        ["0", "1"].map(|offline| check(&hub, "owner/tiny", &[("HF_HUB_OFFLINE", offline)], 0)),
        ["", ""]
    );
    assert!(hub.requests().is_empty());
}

#[test]
fn what_is_sent_in_place_of_a_file_never_enters_the_cache() {
    let lab = lab();
    let hub = Hub::serve(&lab);
    let faults: [(&str, Fault, &str); 5] = [
        (
            CASING,
            |response| *response = Response::new(503, r#"{"error": "busy"}"#),
            "answered 503",
        ),
        (
            CASING,
            |response| *response = Response::new(401, "Unauthorized"),
            CASING,
        ),
        (
            CASING,
            |response| response.body = b"<html>Please sign in to this network</html>".into(),
            "in place of 24",
        ),
        (
            CASING,
            |response| response.body = br#"{"do_lower_case": true }"#.into(),
            "checksum",
        ),
        (
            WEIGHTS,
            |response| *response.body.last_mut().unwrap() ^= 1,
            "checksum",
        ),
    ];
    for (file, fault, cause) in faults {
        hub.tamper(move |request, response| {
            if downloads(request, file) {
                fault(response);
            }
        });
        assert_mentions(
            &check(&hub, "owner/tiny", &[], 2),
            &[&format!("cannot download {file}"), cause],
        );
        assert!(!hub.cached(file).exists());
    }
    hub.behave();
    check(&hub, "owner/tiny", &[], 0);
    assert_cache_is_true(&hub, &lab);
}

#[test]
fn a_mirror_with_etags_of_its_own_works_and_its_error_pages_are_still_known() {
    let lab = lab();
    let hub = Hub::serve(&lab);
    let mirror = |error: Option<&'static str>| {
        move |request: &Request, response: &mut Response| {
            response.headers.retain(|(name, _)| !name.ends_with("etag"));
            response.headers.push((
                "etag",
                format!("W/\"../{}\"", request.target.rsplit('/').next().unwrap()),
            ));
            if let (Some(error), true) = (error, request.target.ends_with(CASING)) {
                response.body = error.into();
            }
        }
    };
    hub.tamper(mirror(Some(r#"{"error": "quota"}"#)));
    assert_mentions(
        &check(&hub, "owner/tiny", &[], 2),
        &["a server's error message"],
    );
    hub.tamper(mirror(None));
    check(&hub, "owner/tiny", &[], 0);
    assert_cache_is_true(&hub, &lab);
}

#[test]
fn a_damaged_entry_of_the_cache_is_never_used_and_is_replaced() {
    let lab = lab();
    let hub = Hub::serve(&lab);
    check(&hub, "owner/tiny", &[], 0);
    for (file, damage) in [
        (CASING, r#"{"error": "Internal Error"}"#),
        (CASING, r#"{"do_lower_case": true }"#),
        ("vocab.txt", "Bad Gateway"),
        (WEIGHTS, "<!DOCTYPE html>"),
    ] {
        fs::write(hub.cached(file), damage).unwrap();
        let complaint = format!("the cached {file} of `owner/tiny` is damaged");
        assert_mentions(
            &check(&hub, "owner/tiny", &[("HF_HUB_OFFLINE", "1")], 2),
            &[&complaint],
        );
        hub.requests();
        assert_mentions(
            &check(&hub, "owner/tiny", &[], 0),
            &[&complaint, "downloaded again"],
        );
        assert!(
            hub.requests()
                .iter()
                .all(|request| !request.is_download || request.target.ends_with(file))
        );
        assert_cache_is_true(&hub, &lab);
    }
}

#[test]
fn a_stalled_download_times_out_and_resumes_where_it_stopped() {
    let lab = lab();
    let hub = Hub::serve(&lab);
    let impatient = [("HF_HUB_DOWNLOAD_TIMEOUT", "0.5")];
    let starts = || {
        let requests = hub
            .requests()
            .into_iter()
            .filter(|request| downloads(request, WEIGHTS));
        requests
            .map(|request| request.start)
            .collect::<std::collections::BTreeSet<_>>()
    };
    hub.tamper(|request, response| {
        response.stalls_after =
            downloads(request, WEIGHTS).then_some(if request.start < 2000 { 1000 } else { 0 });
    });
    assert_mentions(
        &check(&hub, "owner/tiny", &impatient, 2),
        &["timed out", "resumes"],
    );
    assert_eq!(starts(), [0, 1000, 2000].into());

    hub.behave();
    check(&hub, "owner/tiny", &[], 0);
    assert_eq!(starts(), [2000].into());
    assert_cache_is_true(&hub, &lab);
}

#[test]
fn a_bad_token_and_a_gate_are_told_from_a_missing_model() {
    let lab = lab();
    let hub = Hub::serve(&lab);
    let refuse = |status, code| {
        hub.tamper(move |_, response| {
            *response = Response::new(status, "no").with("x-error-code", code)
        });
    };
    refuse(401, "RepoNotFound");
    assert_mentions(&check(&hub, "owner/tiny", &[], 2), &["unknown checkpoint"]);
    let expired = check(&hub, "owner/tiny", &[("HF_TOKEN", "hf_secret")], 2);
    assert_mentions(&expired, &["refused the token in HF_TOKEN", "expired"]);
    assert!(!expired.contains("hf_secret") && !expired.contains("unknown"));
    for status in [401, 403] {
        refuse(status, "GatedRepo");
        assert_mentions(
            &check(&hub, "owner/tiny", &[], 2),
            &["it is gated", "ask for access"],
        );
    }

    hub.behave();
    hub.requests();
    lab.write("home/token", "hf_stored\n");
    check(&hub, "owner/tiny", &[], 0);
    assert!(
        hub.requests()
            .iter()
            .all(|request| request.token.as_deref() == Some("hf_stored"))
    );
}

#[test]
fn a_revision_is_fetched_in_shards_and_its_commit_is_recorded_and_handed_to_workers() {
    let lab = lab();
    crate::tiny_bert::shard(&lab.path("bert"));
    let hub = Hub::serve(&lab);
    let commit = "a".repeat(40);
    check(&hub, "owner/tiny@refs/pr/1", &[], 0);
    assert_mentions(
        &hub.requests()[0].target,
        &["/resolve/refs%2Fpr%2F1/config.json"],
    );
    let references = lab.path("home/hub/models--owner--tiny/refs");
    assert!(references.join("refs/pr/1").exists() && !references.join("main").exists());
    check(
        &hub,
        &format!("owner/tiny@{commit}"),
        &[("HF_HUB_OFFLINE", "1")],
        0,
    );

    // The branch moves on when the first trial starts, which is before the third does.
    let script = format!(
        "echo {} > {}; cat",
        "b".repeat(40),
        references.join("refs/pr/1").display()
    );
    lab.write("move.sh", script);
    let moving = "augment=[{ type = 'command', script = 'move.sh', interpreter = ['sh'] }]";
    let study = [
        "model.pretrained=owner/tiny@refs/pr/1",
        "seeds=[1, 2, 3]",
        moving,
    ];
    let printed = expect(&mut hub.command("run spec.toml --jobs 2 --json", &study), 0).0;
    for trial in lab.trials_of(&serde_json::from_str(&printed).unwrap()) {
        assert_eq!(
            trial.record()["machine"]["versions"],
            json!({ "owner/tiny": commit })
        );
    }
    assert!(hub.requests().is_empty());
}

#[test]
fn a_rate_limit_is_waited_out_as_the_reply_says_unless_that_is_too_long() {
    let lab = lab();
    let hub = Hub::serve(&lab);
    let limited = || Response::new(429, "Too many requests");
    hub.tamper(move |_, response| *response = limited().with("retry-after", 86_400));
    assert_mentions(
        &check(&hub, "owner/tiny", &[], 2),
        &["says to wait 86400 s", "HF_TOKEN"],
    );
    assert_eq!(hub.requests().len(), 1);

    // More in a row than a broken connection is tried.
    let mut replies = vec![
        limited()
            .with("ratelimit", "\"resolvers\";r=0;t=1")
            .with("retry-after", 86_400),
        limited()
            .with("ratelimit", "\"resolvers\";r=7;t=86400")
            .with("retry-after", 0),
        limited().with("retry-after", "Wed, 21 Oct 2015 07:28:00 GMT"),
    ];
    hub.tamper(move |request, response| {
        if let Some(reply) = replies.pop_if(|_| downloads(request, WEIGHTS)) {
            *response = reply;
        }
    });
    let started = std::time::Instant::now();
    assert_mentions(
        &check(&hub, "owner/tiny", &[], 0),
        &["says to wait 1 s; trying again in 2 s"],
    );
    assert!(started.elapsed().as_secs() >= 4);
    assert_cache_is_true(&hub, &lab);
}

#[test]
fn a_tilde_and_variables_in_the_caches_path_are_expanded() {
    let lab = lab();
    let hub = Hub::serve(&lab);
    let folder = lab.path("");
    let home = ("HOME", folder.to_str().unwrap());
    check(&hub, "owner/tiny", &[home, ("HF_HOME", "~/home")], 0);
    assert_cache_is_true(&hub, &lab);
    for cache in ["~/home/hub", "$HOME/home/hub", "${HOME}/home/hub"] {
        check(
            &hub,
            "owner/tiny",
            &[home, ("HF_HUB_CACHE", cache), ("HF_HUB_OFFLINE", "1")],
            0,
        );
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_system_without_links_or_locks_holds_each_file_once() {
    let lab = lab();
    let hub = Hub::serve(&lab);
    let refusing = "#include <errno.h>\n\
        int flock(int file, int how) { errno = ENOSYS; return -1; }\n\
        int symlink(const char *target, const char *link) { errno = EPERM; return -1; }";
    lab.write("plain.c", refusing);
    let mut compiler = std::process::Command::new("cc");
    expect(
        compiler
            .args(["-shared", "-fPIC", "-o", "plain.so", "plain.c"])
            .current_dir(lab.path("")),
        0,
    );
    let library = lab.path("plain.so");
    let plain = [("LD_PRELOAD", library.to_str().unwrap())];
    check(&hub, "owner/tiny", &plain, 0);
    assert_cache_is_true(&hub, &lab);
    assert!(!hub.cached(WEIGHTS).is_symlink());
    assert_eq!(
        fs::read_dir(lab.path("home/hub/models--owner--tiny/blobs"))
            .unwrap()
            .count(),
        0
    );

    fs::write(hub.cached(CASING), "<html>").unwrap();
    hub.requests();
    check(&hub, "owner/tiny", &plain, 0);
    assert!(
        hub.requests()
            .iter()
            .all(|request| !request.is_download || request.target.ends_with(CASING))
    );
    assert_cache_is_true(&hub, &lab);
}
