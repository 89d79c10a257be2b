//! The chat template in a checkpoint's files.

use std::path::Path;

use regex::Regex;
use serde_json::{Map, Value, json};

use crate::Result;
use crate::base::files::{self, MIB};

const KEY: &str = "chat_template";

#[derive(Default)]
pub(crate) struct SavedChat {
    pub template: Option<String>,
    /// The special tokens that a template may name, such as `eos_token`.
    pub(super) tokens: Map<String, Value>,
}

impl SavedChat {
    pub const FILE: &str = "chat_template.jinja";

    /// `config` is the tokenizer's. As in Transformers, the template's own file goes before it, and it gains that text.
    pub fn read(folder: &Path, config: &mut Map<String, Value>) -> Result<Self> {
        let path = folder.join(Self::FILE);
        if path.exists() {
            config.insert(KEY.into(), files::read_text(&path, MIB)?.into());
        }
        let template = match config.get(KEY) {
            Some(Value::Array(named)) => named
                .iter()
                .find(|one| one["name"] == "default")
                .map(|one| &one["template"]),
            other => other,
        };
        let is_name = |key: &str| {
            key.ends_with("_token") && key.chars().all(|c| c.is_ascii_lowercase() || c == '_')
        };
        let tokens = config
            .iter()
            .filter(|(key, _)| is_name(key))
            .filter_map(|(key, token)| {
                let text = token.as_str().or(token["content"].as_str())?;
                Some((key.clone(), text.into()))
            });
        Ok(Self {
            template: template.and_then(Value::as_str).map(String::from),
            tokens: tokens.collect(),
        })
    }

    /// A template as plain Jinja that needs nothing but its messages and `variables`. Doing this twice changes nothing.
    pub(super) fn self_contained(&self, template: &str, variables: &Map<String, Value>) -> String {
        // These tags of Transformers only mark the assistant's text.
        let tags = Regex::new(r"(\{%[-+]?\s*)(end)?generation(\s*[-+]?%\})").expect("it is valid");
        let template = template.replace("\r\n", "\n");
        let template = tags.replace_all(&template, |tag: &regex::Captures<'_>| {
            let word = tag.get(2).map_or("if true", |_| "endif");
            format!("{}{word}{}", &tag[1], &tag[3])
        });
        let definitions = self
            .tokens
            .iter()
            .filter(|(name, _)| template.contains(*name) && !variables.contains_key(*name))
            .map(|(name, token)| format!("{{% set {name} = {} %}}\n", json!(token)))
            .filter(|definition| !template.contains(definition));
        definitions.collect::<String>() + &template
    }
}
