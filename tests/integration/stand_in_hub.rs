//! A stand-in for the Hugging Face hub on loopback, which can be told to misbehave.
//!
//! It serves the lab's checkpoint as `owner/tiny`, and the lab's folders under `datasets/`. As on the hub, a small file
//! is named by its Git hash, and weights lie behind a redirect that gives their size and SHA-256.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use ring::digest::{Algorithm, SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};
use serde_json::json;

use crate::lab::Lab;

#[derive(Clone, Debug)]
pub struct Request {
    pub is_download: bool,
    pub target: String,
    /// The first byte that is asked for.
    pub start: usize,
    pub token: Option<String>,
}

pub struct Response {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
    /// Falls silent after this many bytes of the body.
    pub stalls_after: Option<usize>,
}

impl Response {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self {
            status,
            headers: Vec::new(),
            body: body.into(),
            stalls_after: None,
        }
    }

    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }
}

type Tamper = Box<dyn FnMut(&Request, &mut Response) + Send>;

#[derive(Default)]
struct State {
    requests: Vec<Request>,
    tamper: Option<Tamper>,
}

pub struct Hub<'a> {
    lab: &'a Lab,
    address: String,
    state: Arc<Mutex<State>>,
}

impl<'a> Hub<'a> {
    pub fn serve(lab: &'a Lab) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = format!("http://{}", listener.local_addr().unwrap());
        let hub = Self {
            lab,
            address,
            state: Arc::default(),
        };
        let state = hub.state.clone();
        let folder = lab.path("");
        std::thread::spawn(move || {
            listener
                .incoming()
                .flatten()
                .for_each(|stream| converse(stream, &folder, &state))
        });
        hub
    }

    /// From now on, `tamper` may change each response before it is sent.
    pub fn tamper(&self, tamper: impl FnMut(&Request, &mut Response) + Send + 'static) {
        self.state.lock().unwrap().tamper = Some(Box::new(tamper));
    }

    pub fn behave(&self) {
        self.tamper(|_, _| {});
    }

    /// Those since the last call.
    pub fn requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.state.lock().unwrap().requests)
    }

    /// A call of the binary that knows no other hub or cache.
    pub fn command(&self, line: &str, overrides: &[&str]) -> Command {
        let mut command = self.lab.command(line, overrides);
        for (name, _) in std::env::vars_os() {
            if ["HF_", "HUGGINGFACE_", "TRANSFORMERS_"]
                .iter()
                .any(|start| name.to_string_lossy().starts_with(start))
            {
                command.env_remove(name);
            }
        }
        command
            .env("HF_ENDPOINT", &self.address)
            .env("HF_HOME", self.lab.path("home"))
            .env("NO_PROXY", "127.0.0.1");
        command
    }

    pub fn cached(&self, file: &str) -> PathBuf {
        self.lab
            .path("home/hub/models--owner--tiny/snapshots")
            .join(commit())
            .join(file)
    }
}

fn commit() -> String {
    "a".repeat(40)
}

fn converse(mut stream: TcpStream, folder: &Path, state: &Mutex<State>) {
    let head: Vec<_> = BufReader::new(&stream)
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let header = |start: &str| head.iter().find_map(|line| line.strip_prefix(start));
    let request = Request {
        is_download: head[0].starts_with("GET"),
        target: head[0].split(' ').nth(1).unwrap().to_owned(),
        start: header("range: bytes=")
            .map_or(0, |range| range.trim_end_matches('-').parse().unwrap()),
        token: header("authorization: Bearer ").map(str::to_owned),
    };
    let mut response =
        answer(folder, &request).unwrap_or_else(|| Response::new(404, "Entry not found"));
    let mut state = state.lock().unwrap();
    state
        .tamper
        .iter_mut()
        .for_each(|tamper| tamper(&request, &mut response));
    state.requests.push(request.clone());

    let Response {
        status,
        headers,
        body,
        stalls_after,
    } = response;
    let headers: String = headers
        .iter()
        .map(|(name, value)| format!("{name}: {value}\r\n"))
        .collect();
    let _ = write!(
        stream,
        "HTTP/1.1 {status} \r\n{headers}content-length: {}\r\nconnection: close\r\n\r\n",
        body.len()
    );
    if request.is_download {
        let _ = stream.write_all(&body[..stalls_after.unwrap_or(usize::MAX).min(body.len())]);
    }
    if stalls_after.is_some() {
        // Until the client gives up.
        let _ = stream.read(&mut [0]);
    }
}

fn answer(folder: &Path, request: &Request) -> Option<Response> {
    if let Some((repository, _)) = request
        .target
        .strip_prefix("/api/")
        .and_then(|rest| rest.split_once("/tree/"))
    {
        let root = Some(folder.join(repository)).filter(|root| root.exists())?;
        let files = walkdir::WalkDir::new(&root)
            .into_iter()
            .flatten()
            .filter(|entry| entry.file_type().is_file());
        let listed = files.map(
            |file| json!({ "type": "file", "path": file.path().strip_prefix(&root).unwrap() }),
        );
        return Some(Response::new(
            200,
            json!(listed.collect::<Vec<_>>()).to_string(),
        ));
    }
    if let Some(rest) = request.target.strip_prefix("/old-name/") {
        return Some(Response::new(307, "").with("location", format!("/owner/tiny/{rest}")));
    }
    let (stored, target) = request
        .target
        .strip_prefix("/store")
        .map_or((false, &*request.target), |rest| (true, rest));
    let (repository, rest) = target[1..].split_once("/resolve/")?;
    let bytes = fs::read(
        folder
            .join(repository.replace("owner/tiny", "bert"))
            .join(rest.split_once('/')?.1),
    )
    .ok()?;
    let response = if target.ends_with(".safetensors") && !stored {
        Response::new(302, "Found")
            .with("location", format!("/store{target}"))
            .with("x-linked-size", bytes.len())
            .with("x-linked-etag", etag(&SHA256, &bytes))
    } else {
        let as_git_hashes_it = [format!("blob {}\0", bytes.len()).as_bytes(), &bytes].concat();
        Response::new(
            if request.start > 0 { 206 } else { 200 },
            &bytes[request.start..],
        )
        .with("etag", etag(&SHA1_FOR_LEGACY_USE_ONLY, &as_git_hashes_it))
    };
    Some(response.with("x-repo-commit", commit()))
}

fn etag(algorithm: &'static Algorithm, bytes: &[u8]) -> String {
    let digits: String = digest(algorithm, bytes)
        .as_ref()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    format!("\"{digits}\"")
}
