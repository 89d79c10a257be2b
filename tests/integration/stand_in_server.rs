//! A stand-in for an OpenAI-compatible server on loopback, which can be told to misbehave.
//!
//! Left alone, it answers the `generated` source's easiest questions right, and counts a token for every 3 bytes.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::{Value, json};

use crate::lab::Lab;

#[derive(Clone, Debug)]
pub struct Request {
    /// Among all that the server has had, from 0.
    pub number: usize,
    pub path: String,
    pub authorization: Option<String>,
    pub body: Value,
    pub received: Instant,
}

pub struct Response {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Value,
    pub delivery: Delivery,
}

#[derive(PartialEq)]
pub enum Delivery {
    Whole,
    /// The connection closes in the middle of the body.
    Broken,
    /// Half of the body, with a length that fits it.
    Halved,
    Never,
}

type Tamper = Arc<dyn Fn(&Request, &mut Response) + Send + Sync>;

#[derive(Default)]
struct State {
    requests: Vec<Request>,
    count: usize,
    tamper: Option<Tamper>,
}

pub struct Server {
    pub origin: String,
    state: Arc<Mutex<State>>,
}

impl Request {
    /// The last message, or the whole text.
    pub fn prompt(&self) -> &str {
        let last = self.body["messages"].as_array().and_then(|all| all.last());
        let text = last.map_or(&self.body["prompt"], |message| &message["content"]);
        text.as_str().unwrap_or_default()
    }

    pub fn right_letter(&self) -> char {
        let question = self.prompt().rsplit("\n\n").next().unwrap();
        let right = |line: &str| {
            let (letter, option) = line.strip_prefix(' ')?.split_once(". ")?;
            letter
                .parse()
                .ok()
                .filter(|_| question.contains(&format!("the {option}.")))
        };
        question.lines().find_map(right).unwrap_or('A')
    }
}

impl Response {
    fn answering(request: &Request) -> Self {
        let letter = request.right_letter();
        let logprob = |other: char| f64::ln(if other == letter { 0.35 } else { 0.05 });
        let mut choice = json!({ "finish_reason": "stop" });
        if request.path.ends_with("/chat/completions") {
            let top = ('A'..='D').map(|token| json!({ "token": token, "logprob": logprob(token) }));
            let top: Vec<_> = top
                .chain([json!({ "token": "The", "logprob": -1.0 })])
                .collect();
            choice["message"] = json!({ "role": "assistant", "content": letter });
            if request.body["logprobs"] == true {
                choice["logprobs"] =
                    json!({ "content": [{ "token": letter, "top_logprobs": top }] });
            }
        } else {
            let top: Value = ('A'..='D')
                .map(|token| (format!(" {token}"), logprob(token)))
                .collect();
            choice["text"] = format!(" {letter}").into();
            choice["logprobs"] = json!({ "top_logprobs": [top] });
        }
        let tokens = request.body.to_string().len() / 3;
        Self {
            status: 200,
            headers: Vec::new(),
            body: json!({ "model": "tiny-2026", "choices": [choice], "usage": { "prompt_tokens": tokens, "completion_tokens": 1 } }),
            delivery: Delivery::Whole,
        }
    }

    pub fn choice(&mut self) -> &mut Value {
        &mut self.body["choices"][0]
    }

    pub fn say(&mut self, text: impl Into<String>) {
        self.choice()["message"]["content"] = text.into().into();
    }

    pub fn refuse(&mut self, status: u16, message: &str) {
        self.status = status;
        self.body = json!({ "error": { "message": message } });
    }
}

impl Server {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            origin: format!("http://{}", listener.local_addr().unwrap()),
            state: Arc::default(),
        };
        let state = server.state.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = state.clone();
                std::thread::spawn(move || converse(&stream, &state));
            }
        });
        server
    }

    pub fn url(&self) -> String {
        format!("{}/v1", self.origin)
    }

    /// Its spec asks this server 4 dev and 20 test questions.
    pub fn lab(&self) -> Lab {
        Lab::with_spec(&format!(
            "name = 'study'\n\
            data.g = {{ type = 'generated', train = 8, dev = 4, test = 20 }}\n\
            learner = {{ type = 'served', url = '{}', model = 'tiny', concurrency = 4 }}\n",
            self.url()
        ))
    }

    /// From now on, `tamper` may change each response before it is sent.
    pub fn tamper(&self, tamper: impl Fn(&Request, &mut Response) + Send + Sync + 'static) {
        self.state.lock().unwrap().tamper = Some(Arc::new(tamper));
    }

    pub fn behave(&self) {
        self.tamper(|_, _| {});
    }

    /// Of all that it has had.
    pub fn count(&self) -> usize {
        self.state.lock().unwrap().count
    }

    /// Those since the last call.
    pub fn requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.state.lock().unwrap().requests)
    }
}

fn converse(mut stream: &TcpStream, state: &Mutex<State>) -> Option<()> {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let header = |name| head.iter().find_map(|line| line.strip_prefix(name));
    let mut body = vec![0; header("content-length: ").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).ok()?;

    let mut state = state.lock().unwrap();
    let request = Request {
        number: state.count,
        path: head.first()?.split(' ').nth(1)?.to_owned(),
        authorization: header("authorization: ").map(str::to_owned),
        body: serde_json::from_slice(&body).unwrap_or_default(),
        received: Instant::now(),
    };
    state.count += 1;
    state.requests.push(request.clone());
    let tamper = state.tamper.clone();
    drop(state);

    let mut response = Response::answering(&request);
    tamper.inspect(|tamper| tamper(&request, &mut response));
    let whole = response.body.to_string().into_bytes();
    let half = whole.len() / 2;
    let (length, sent) = match response.delivery {
        Delivery::Whole => (whole.len(), whole.len()),
        Delivery::Broken => (whole.len(), half),
        Delivery::Halved => (half, half),
        Delivery::Never => return reader.read_to_end(&mut body).ok().map(drop),
    };
    let mut head = format!(
        "HTTP/1.1 {} -\r\nconnection: close\r\ncontent-length: {length}\r\n",
        response.status
    );
    for (name, value) in response.headers {
        head += &format!("{name}: {value}\r\n");
    }
    stream
        .write_all(&[head.as_bytes(), b"\r\n", &whole[..sent]].concat())
        .ok()
}
