//! The JSON of `/chat/completions` and `/completions`.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Method, Served};
use crate::data::prediction::Reply;
use crate::encode::Wording;
use crate::{Problem, Seed};

pub(super) const CHAT_PATH: &str = "/chat/completions";
pub(super) const TEXT_PATH: &str = "/completions";
/// What `extra_body` may not replace.
pub(super) const OWN_FIELDS: [&str; 10] = [
    "model",
    "messages",
    "prompt",
    "temperature",
    "seed",
    "max_tokens",
    "max_completion_tokens",
    "n",
    "stream",
    "echo",
];
/// The most that OpenAI, vLLM and Ollama give.
const TOP_LOGPROBS: usize = 20;
/// Left to itself, `/completions` stops after 16.
const TEXT_MAX_TOKENS: usize = 512;

/// A request's body.
#[derive(Clone)]
pub(super) struct Request(pub Value);

/// What is kept of a response.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Completion {
    pub reply: Arc<Reply>,
    /// The probability that the first token is each letter, of those among the likeliest tokens.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub letters: BTreeMap<char, f64>,
}

impl Request {
    pub fn new(settings: &Served, wording: Wording, is_chat: bool, seed: Seed) -> Self {
        let temperature = settings.temperature.get();
        let mut body = json!({ "model": settings.model, "temperature": temperature });
        let max_tokens = settings.max_tokens.map(usize::from);
        let fields = match (settings.answer, is_chat) {
            (Method::Logprobs, true) => {
                json!({ "max_tokens": 1, "logprobs": true, "top_logprobs": TOP_LOGPROBS })
            }
            (Method::Logprobs, false) => json!({ "max_tokens": 1, "logprobs": TOP_LOGPROBS }),
            (Method::Generate, true) => {
                max_tokens.map_or(json!({}), |most| json!({ "max_tokens": most }))
            }
            // A blank line ends a shot, and so the answer.
            (Method::Generate, false) => {
                json!({ "max_tokens": max_tokens.unwrap_or(TEXT_MAX_TOKENS), "stop": ["\n\n"] })
            }
        };
        if temperature > 0.0 {
            // One seed for all questions would draw the same random numbers for each. Some servers take only 31 bits.
            body["seed"] = (seed.of(&wording.text).value() >> 33).into();
        }
        if is_chat {
            body["messages"] = json!(wording.messages);
        } else {
            body["prompt"] = wording.text.into();
        }
        for (field, value) in fields
            .as_object()
            .into_iter()
            .flatten()
            .chain(&settings.extra_body)
        {
            body[field] = value.clone();
        }
        Self(body)
    }

    fn texts(&self) -> impl Iterator<Item = &str> {
        let messages = self.0["messages"].as_array().into_iter().flatten();
        let texts = messages.map(|message| &message["content"]);
        texts.chain([&self.0["prompt"]]).filter_map(Value::as_str)
    }

    pub fn prompt_bytes(&self) -> usize {
        self.texts().map(str::len).sum()
    }

    pub fn prompt_words(&self) -> usize {
        self.texts().flat_map(str::split_whitespace).count()
    }

    /// The same with more text before the question, and as short a reply as can be.
    pub fn padded(&self, padding: &str) -> Self {
        let mut body = self.0.clone();
        let text = match body.get_mut("messages").and_then(Value::as_array_mut) {
            Some(messages) => &mut messages.last_mut().expect("one is the question")["content"],
            None => &mut body["prompt"],
        };
        *text = format!("{padding}{}", text.as_str().unwrap_or_default()).into();
        body["max_tokens"] = 1.into();
        Self(body)
    }
}

impl Completion {
    /// None if the response holds no finished choice.
    pub fn read(response: &Value, method: Method) -> Option<Result<Self, Problem>> {
        let choice = &response["choices"][0];
        let ending = choice["finish_reason"].as_str();
        let message = &choice["message"];
        if !(message.is_object() || choice["text"].is_string())
            || matches!(ending, Some("error" | "abort"))
        {
            return None;
        }
        let first_text = |fields: &[&Value]| {
            fields
                .iter()
                .map(|field| text_of(field))
                .find(|text| !text.is_empty())
        };
        let usage = |key: &str| {
            response["usage"][key]
                .as_u64()
                .map(|tokens| tokens as usize)
        };
        let reply = Reply {
            text: first_text(&[&message["content"], &choice["text"], &message["refusal"]])
                .unwrap_or_default(),
            thinking: first_text(&[&message["reasoning_content"], &message["reasoning"]]),
            cut: method == Method::Generate && matches!(ending, Some("length" | "content_filter")),
            model: response["model"].as_str().map(str::to_owned),
            prompt_tokens: usage("prompt_tokens"),
            completion_tokens: usage("completion_tokens"),
        };
        let tokens = top_tokens(&choice["logprobs"]);
        let is_silent = tokens.is_empty() && reply.text.is_empty() && ending != Some("length");
        let letters = if method == Method::Generate || is_silent {
            Ok(BTreeMap::new())
        } else {
            letters_among(&tokens)
        };
        let reply = reply.into();
        Some(letters.map(|letters| Self { reply, letters }))
    }
}

/// A string, or a list of parts.
fn text_of(content: &Value) -> String {
    let parts = content.as_array().into_iter().flatten();
    let texts = parts.map(|part| &part["text"]).chain([content]);
    texts.filter_map(Value::as_str).collect()
}

/// The likeliest first tokens with their probabilities, in chat's form or in the older one.
fn top_tokens(logprobs: &Value) -> Vec<(&str, f64)> {
    let listed = logprobs["content"][0]["top_logprobs"]
        .as_array()
        .into_iter()
        .flatten();
    let keyed = logprobs["top_logprobs"][0]
        .as_object()
        .into_iter()
        .flatten();
    listed
        .filter_map(|entry| Some((entry["token"].as_str()?, &entry["logprob"])))
        .chain(keyed.map(|(token, logprob)| (token.as_str(), logprob)))
        .filter_map(|(token, logprob)| Some((token, logprob.as_f64()?.exp())))
        .collect()
}

fn letters_among(tokens: &[(&str, f64)]) -> Result<BTreeMap<char, f64>, Problem> {
    let total: f64 = tokens.iter().map(|(_, probability)| probability).sum();
    let fault = match tokens.len() {
        0 => Some("no log-probabilities"),
        1 if total < 0.99 => Some("the log-probability of one token alone"),
        _ if total > 1.1 => Some("log-probabilities that add up to more than 1"),
        _ => None,
    };
    if let Some(fault) = fault {
        let problem = Problem::new(format!("the server gave {fault}"));
        return Err(problem.hint(
            "set `answer = \"generate\"`, or use a server and a model that give `top_logprobs`",
        ));
    }
    let mut letters = BTreeMap::new();
    for (token, probability) in tokens {
        // Some servers show a space as their tokenizer does.
        if let &[letter @ b'A'..=b'Z'] = token.trim_matches([' ', '▁', 'Ġ']).as_bytes() {
            *letters.entry(letter.into()).or_default() += probability;
        }
    }
    Ok(letters)
}
