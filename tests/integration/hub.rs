//! Downloads, against a stand-in for the hub on loopback.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::lab::{Lab, assert_mentions, expect};

/// Serves the lab's checkpoint as `owner/tiny`. Returns its address and a count of requests.
fn serve(lab: &Lab) -> (String, Arc<AtomicUsize>) {
    let (listener, requests) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(AtomicUsize::new(0)));
    let (address, counter, folder) =
        (format!("http://{}", listener.local_addr().unwrap()), requests.clone(), lab.path("bert"));
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            counter.fetch_add(1, Ordering::Relaxed);
            let head: Vec<_> =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let request: Vec<_> = head[0].split(' ').collect();
            let name = request[1]
                .strip_prefix("/owner/tiny/resolve/")
                .and_then(|rest| rest.rsplit('/').next())
                .unwrap_or("none");
            let (status, body) =
                fs::read(folder.join(name)).map_or(("404 Not Found", Vec::new()), |body| ("200 OK", body));
            let (commit, length) = ("a".repeat(40), body.len());
            let headers = format!(
                "x-repo-commit: {commit}\r\netag: \"{length:040}\"\r\ncontent-length: {length}\r\nconnection: close"
            );
            let _ = write!(stream, "HTTP/1.1 {status}\r\n{headers}\r\n\r\n");
            let _ = stream.write_all(if request[0] == "HEAD" { &[] } else { &body });
        }
    });
    (address, requests)
}

#[test]
fn a_hub_name_is_downloaded_once_and_then_works_offline() {
    let lab = Lab::new();
    let (address, requests) = serve(&lab);
    let check = |name: &str, offline: &str, status| {
        let mut command = lab.command("check spec.toml", &[&format!("model.encoder={name}")]);
        command.env("HF_ENDPOINT", &address).env("HF_HOME", lab.path("home")).env("HF_HUB_CACHE", lab.path("home/hub"));
        expect(command.env_remove("HF_TOKEN").env("NO_PROXY", "127.0.0.1").env("HF_HUB_OFFLINE", offline), status).1
    };
    assert_mentions(&check("owner/tiny", "1", 2), &["not in the cache", "HF_HUB_OFFLINE"]);
    assert_eq!(requests.load(Ordering::Relaxed), 0);
    assert_mentions(&check("owner/typo", "0", 2), &["unknown checkpoint `owner/typo`"]);
    assert_mentions(&check("owner/tiny", "0", 0), &["downloading owner/tiny"]);

    let after_download = requests.load(Ordering::Relaxed);
    assert_eq!([check("owner/tiny", "0", 0), check("owner/tiny", "1", 0)], ["", ""]);
    assert_eq!(requests.load(Ordering::Relaxed), after_download);
}
