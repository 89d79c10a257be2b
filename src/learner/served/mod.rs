//! A language model behind an OpenAI-compatible server.

mod client;
mod cut_prompts;
mod dispatch;
mod model;
mod protocol;

use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value, json};

use self::model::ServedModel;
use super::{Abilities, Learner, Model, Setup};
use crate::base::http::Origin;
use crate::base::machine::{OPENAI_URL, default_server};
use crate::encode::{Layout, PROMPT, Prompt, ShotPool};
use crate::{Choice, Component, NonNegative, Positive, Problem, Result};

const LAYOUT: &str = "input.layout";
const TEMPLATE_VARIABLES: &str = "chat_template_kwargs";
/// Each is a thread and a socket.
const MAX_CONCURRENCY: usize = 512;

/// A language model behind an OpenAI-compatible server. It reads `input.layout`, and trains nothing.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Served {
    /// The server's base URL. `OPENAI_BASE_URL` replaces the default.
    #[serde(default = "default_url", deserialize_with = "read_url")]
    #[schemars(extend("default" = OPENAI_URL))]
    url: String,
    /// The server's name for the model.
    model: String,
    /// `logprobs` reads the letters' probabilities; `generate` lets the model write, and reads its last stated choice.
    #[serde(default)]
    answer: Method,
    /// For `generate`. Above 0, each seed is a repeat.
    #[serde(default = "default_temperature")]
    temperature: NonNegative,
    /// For `generate`, the most tokens in a reply. By default the server's limit, or 512 without `chat`.
    max_tokens: Option<NonZeroUsize>,
    /// Further fields of each request, such as `{ reasoning_effort = "low" }`.
    #[serde(default)]
    extra_body: Map<String, Value>,
    /// Requests at once, for each trial.
    #[serde(default = "default_concurrency")]
    #[schemars(extend("hashed" = false))]
    concurrency: NonZeroUsize,
    /// The seconds that a request may take.
    #[serde(default = "default_timeout")]
    #[schemars(extend("hashed" = false))]
    timeout: Positive,
    /// How often a request is sent again after a fault that may pass.
    #[serde(default = "default_retries")]
    #[schemars(extend("hashed" = false))]
    retries: u32,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Method {
    #[default]
    Logprobs,
    Generate,
}

fn default_url() -> String {
    base_url(&default_server())
}

fn default_temperature() -> NonNegative {
    NonNegative::new(0.0)
}

fn default_concurrency() -> NonZeroUsize {
    NonZeroUsize::new(8).expect("it is not 0")
}

fn default_timeout() -> Positive {
    Positive::new(600.0)
}

fn default_retries() -> u32 {
    6
}

fn read_url<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    String::deserialize(deserializer).map(|url| base_url(&url))
}

/// One spelling, since it names trials.
fn base_url(url: &str) -> String {
    let url = url.trim().trim_end_matches('/');
    url.trim_end_matches(protocol::CHAT_PATH).to_owned()
}

impl Served {
    /// Its problems do not quote the URL, which may hold a key.
    fn origin(&self) -> Result<Origin, Problem> {
        if self.url.contains(['@', '?', '#']) {
            let problem = Problem::new(
                "the server's URL has a user or a query, and settings are stored and shown",
            );
            return Err(problem.hint("remove it from `url` or OPENAI_BASE_URL; a key goes under `[api_keys]` in tripos.toml"));
        }
        Origin::parse(&self.url).ok_or_else(|| {
            Problem::new("the server's URL is not an HTTP address")
                .hint("set `url` or OPENAI_BASE_URL to one like `http://127.0.0.1:8080/v1`")
        })
    }
}

impl Component for Served {
    fn check(&self) -> Result<(), Problem> {
        self.origin()?;
        let mut own_fields = protocol::OWN_FIELDS.iter();
        let generates = self.temperature.get() > 0.0 || self.max_tokens.is_some();
        Err(if self.model.trim().is_empty() {
            Problem::new("`model` is empty").hint("give the name that the server knows it by")
        } else if generates && self.answer == Method::Logprobs {
            Problem::new(
                "`temperature` and `max_tokens` have no part in the letters' probabilities",
            )
            .hint("remove them, or set `answer = \"generate\"`")
        } else if let Some(field) = own_fields.find(|field| self.extra_body.contains_key(**field)) {
            Problem::new(format!(
                "`extra_body` has `{field}`, which Tripos sets itself"
            ))
            .hint("remove it; `temperature` and `max_tokens` are settings of the learner")
        } else if self.concurrency.get() > MAX_CONCURRENCY {
            Problem::new(format!("`concurrency` is above {MAX_CONCURRENCY}"))
        } else {
            return Ok(());
        })
    }
}

impl Learner for Served {
    /// It asks the server nothing, so a finished study needs none.
    fn check(&self, setup: &Setup<'_>) -> Result<Abilities> {
        let [_, is_default_layout] = setup.data.is_default;
        let mut layout = setup.settings.input.layout.clone();
        if is_default_layout {
            layout = Choice::from_component(PROMPT, &Prompt::default());
        }
        if !setup.data.states_style {
            layout.set("style", "letter".into());
        }
        let about_layout = |problem: Problem| problem.about(LAYOUT);
        let prompt = prompt_of(&layout).map_err(about_layout)?;
        let shots = setup
            .data
            .sealed
            .map_or(Ok(Vec::new()), |sets| prompt.shots(ShotPool(sets)))
            .map_err(about_layout)?;
        layout.set("examples", json!(shots));
        layout.set("chat", is_chat(&prompt).into());
        Ok(Abilities {
            reads: vec![LAYOUT.to_owned()],
            settled: Map::from_iter([(LAYOUT.to_owned(), json!(layout))]),
            starts_at_random: self.temperature.get() > 0.0,
            ignores_names: true,
            sends_requests: true,
            shots,
            ..Abilities::answering()
        })
    }

    fn start(&self, setup: &Setup<'_>) -> Result<Box<dyn Model>> {
        let layout = &setup.settings.input.layout;
        let mut settings = self.clone();
        // vLLM and llama.cpp hand them to their own template.
        let variables = json!(layout)[TEMPLATE_VARIABLES].take();
        if variables.as_object().is_some_and(|all| !all.is_empty()) {
            settings
                .extra_body
                .insert(TEMPLATE_VARIABLES.to_owned(), variables);
        }
        Ok(Box::new(ServedModel::new(
            &settings,
            prompt_of(layout)?,
            setup,
        )?))
    }
}

fn is_chat(prompt: &Prompt) -> bool {
    prompt.chat.unwrap_or(true)
}

/// Few servers tell the probability of a text that they are given, so options can only be scored by their letters.
fn prompt_of(layout: &Choice<dyn Layout>) -> Result<Prompt, Problem> {
    let mut settings = json!(layout);
    let name = settings
        .as_object_mut()
        .and_then(|keys| keys.shift_remove("type"));
    if name != Some(PROMPT.into()) || settings["style"] != "letter" {
        let problem = Problem::new(
            "a served model answers with a letter, so it needs the `letter` style of `prompt`",
        );
        return Err(
            problem.hint("write `input.layout = { type = \"prompt\", style = \"letter\" }`")
        );
    }
    if !settings["chat_template"].is_null() {
        let problem = Problem::new("a server applies its own chat template");
        return Err(problem.hint("remove `chat_template`, and give it to the server"));
    }
    let prompt = Prompt::deserialize(settings)
        .map_err(|cause| Problem::new(format!("wrong settings for the prompt: {cause}")))?;
    prompt.check().map(|()| prompt)
}
