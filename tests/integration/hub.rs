//! Downloads, against a stand-in for the hub on loopback.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use crate::lab::{Lab, assert_mentions, expect};

/// Serves the lab's checkpoint as `owner/tiny`, and its folders under `datasets/`. Returns its address and a count of requests.
fn serve(lab: &Lab) -> (String, Arc<AtomicUsize>) {
    let (listener, requests) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(AtomicUsize::new(0)));
    let (address, counter, folder) =
        (format!("http://{}", listener.local_addr().unwrap()), requests.clone(), lab.path(""));
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            counter.fetch_add(1, Ordering::Relaxed);
            let head: Vec<_> =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let request: Vec<_> = head[0].split(' ').collect();
            let (status, body) =
                answer(&folder, request[1]).map_or(("404 Not Found", Vec::new()), |body| ("200 OK", body));
            let (commit, length, etag) = ("a".repeat(40), body.len(), blake3::hash(&body));
            let headers =
                format!("x-repo-commit: {commit}\r\netag: \"{etag}\"\r\ncontent-length: {length}\r\nconnection: close");
            let _ = write!(stream, "HTTP/1.1 {status}\r\n{headers}\r\n\r\n");
            let _ = stream.write_all(if request[0] == "HEAD" { &[] } else { &body });
        }
    });
    (address, requests)
}

fn answer(folder: &Path, target: &str) -> Option<Vec<u8>> {
    if let Some((repository, _)) = target.strip_prefix("/api/").and_then(|rest| rest.split_once("/tree/")) {
        let root = Some(folder.join(repository)).filter(|root| root.exists())?;
        let files = walkdir::WalkDir::new(&root).into_iter().flatten().filter(|entry| entry.file_type().is_file());
        let listed = files.map(
            |file| json!({ "type": "file", "oid": "0", "size": 1, "path": file.path().strip_prefix(&root).unwrap() }),
        );
        return Some(json!(listed.collect::<Vec<_>>()).to_string().into());
    }
    let (repository, rest) = target[1..].split_once("/resolve/")?;
    fs::read(folder.join(repository.replace("owner/tiny", "bert")).join(rest.split_once('/')?.1)).ok()
}

fn with_hub(mut command: Command, lab: &Lab, address: &str, offline: &str) -> Command {
    command.env("HF_ENDPOINT", address).env("HF_HOME", lab.path("home")).env("HF_HUB_CACHE", lab.path("home/hub"));
    command.env_remove("HF_TOKEN").env("NO_PROXY", "127.0.0.1").env("HF_HUB_OFFLINE", offline);
    command
}

#[test]
fn fetched_data_sets_can_be_named_in_a_spec() {
    let lab = Lab::new();
    let (address, _) = serve(&lab);
    let fetch = |name: &str, status| {
        expect(&mut with_hub(lab.command(&format!("data fetch {name}"), &[]), &lab, &address, "0"), status)
    };
    assert_mentions(&fetch("race", 2).1, &["cannot download `ehovy/race`"]);
    assert!(!lab.path("data/RACE").exists());

    for split in ["train", "validation", "test"] {
        for level in ["middle", "high", "all"] {
            let row = json!({ "example_id": format!("{level}7.txt"), "article": format!("{level} {split}"), "answer": "B", "question": "why?", "options": ["a", "b"] });
            lab.write_lines(&format!("datasets/ehovy/race/{level}/{split}-00000-of-00001.jsonl"), [row]);
        }
        let row = |label: usize| json!({ "id": "1.txt", "article": split, "question": label.to_string(), "option": ["a", "b"], "label": label });
        lab.write_lines(&format!("datasets/tasksource/race-c/data/{split}.jsonl"), [row(0), row(1)]);
    }
    let mut spec = "name = 'fetched'\nmodel.encoder = 'bert'\n".to_owned();
    for name in ["race", "race-c"] {
        let (stdout, stderr) = fetch(name, 0);
        assert_mentions(&stderr, &["non-commercial research only"]);
        spec += stdout.split_once('\n').unwrap().1;
    }
    lab.write("spec.toml", spec);
    let stats = lab.json("data stats spec.toml", &[]);
    assert_eq!(["middle", "high", "college"].map(|set| &stats["sets"][set]["questions"]), [3, 3, 6]);
    assert_mentions(&lab.read("data/RACE/dev/high/7.txt"), &["high validation"]);
    assert_mentions(&fetch("race", 2).1, &["never overwrites"]);
}

#[test]
fn a_hub_name_is_downloaded_once_and_then_works_offline() {
    let lab = Lab::new();
    let (address, requests) = serve(&lab);
    let check = |name: &str, offline: &str, status| {
        let command = lab.command("check spec.toml", &[&format!("model.encoder={name}")]);
        expect(&mut with_hub(command, &lab, &address, offline), status).1
    };
    assert_mentions(&check("owner/tiny", "1", 2), &["not in the cache", "HF_HUB_OFFLINE"]);
    assert_eq!(requests.load(Ordering::Relaxed), 0);
    assert_mentions(&check("owner/typo", "0", 2), &["unknown checkpoint `owner/typo`"]);
    assert_mentions(&check("owner/tiny", "0", 0), &["downloading owner/tiny"]);

    let after_download = requests.load(Ordering::Relaxed);
    assert_eq!([check("owner/tiny", "0", 0), check("owner/tiny", "1", 0)], ["", ""]);
    assert_eq!(requests.load(Ordering::Relaxed), after_download);
}
