//! Settings are stored, shown in reports and handed over, so none may be a secret.

use super::Spec;
use crate::base::error::Problems;
use crate::component::node::{Node, Origin, Value};
use crate::{Problem, Result};

/// A name that ends in one of these is a secret's.
const SECRETS: &str = "apikey apitoken authorization bearer cookie credential credentials passphrase passwd password pwd secret";
/// These make a secret of a `key` or a `token`, which are also words of the field, as in `pad_token`.
const QUALIFIERS: &str = "access account anthropic api auth azure bearer client github gitlab hf hub huggingface \
    licence license oauth openai private refresh secret session subscription wandb";

impl Spec {
    pub(super) fn without_secrets(self) -> Result<Self> {
        let mut problems = Problems::default();
        for arm in self.arms_with_probes() {
            for (key, origin) in secrets_in(&arm.tree, "") {
                let problem = Problem::new(format!(
                    "`{key}` is named like a secret, and settings are stored and shown"
                ))
                .hint(
                    "keep it in an environment variable, and have the program read that; if it is no secret, rename it",
                );
                // A flag's place quotes its value.
                problems.push(problem.at(if origin.place.starts_with("--set") {
                    "--set"
                } else {
                    &origin.place
                }));
            }
        }
        problems.check().map(|()| self)
    }
}

/// The key of a secret among an arm's recorded settings.
pub(crate) fn recorded_secret(settings: &super::StoredSettings) -> Option<String> {
    let tree = Node::from_json(&serde_json::json!(settings), &Origin::new(""));
    secrets_in(&tree, "").into_iter().next().map(|(key, _)| key)
}

fn secrets_in<'a>(node: &'a Node, key: &str) -> Vec<(String, &'a Origin)> {
    let below = |name: &str| {
        if key.is_empty() {
            name.to_owned()
        } else {
            format!("{key}.{name}")
        }
    };
    let mut found = Vec::new();
    match &node.value {
        Value::Table(table) => {
            for (name, child) in table {
                // The keys of `data` are the names of sets.
                if key != "data" && is_secret_name(name) && holds_text(child) {
                    found.push((below(name), &child.origin));
                }
                found.extend(secrets_in(child, &below(name)));
            }
        }
        Value::List(items) => {
            for (index, item) in items.iter().enumerate() {
                // A program's arguments, as in `["--api-key", "..."]`.
                let flag = item
                    .text()
                    .filter(|text| text.starts_with("--"))
                    .and_then(|text| text.split('=').next());
                found.extend(
                    flag.filter(|flag| is_secret_name(flag))
                        .map(|flag| (format!("{key} {flag}"), &item.origin)),
                );
                found.extend(secrets_in(item, &below(&index.to_string())));
            }
        }
        _ => {}
    }
    found
}

fn holds_text(node: &Node) -> bool {
    match &node.value {
        Value::Text(text) => !text.is_empty(),
        Value::List(items) => items.iter().any(holds_text),
        _ => false,
    }
}

fn is_secret_name(name: &str) -> bool {
    let mut spaced = String::new();
    for (before, letter) in std::iter::once(' ').chain(name.chars()).zip(name.chars()) {
        spaced.extend((before.is_lowercase() && letter.is_uppercase()).then_some(' '));
        spaced.push(if letter.is_alphabetic() {
            letter.to_ascii_lowercase()
        } else {
            ' '
        });
    }
    let is_among = |words: &str, word: &str| words.split_whitespace().any(|known| known == word);
    match spaced.split_whitespace().collect::<Vec<_>>()[..] {
        ["token"] => true,
        [.., qualifier, "key" | "keys" | "token"] => is_among(QUALIFIERS, qualifier),
        [.., last] => is_among(SECRETS, last),
        [] => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_words_of_the_field_are_no_secrets() {
        let secrets = "api_key OPENAI_API_KEY apiKey x-api-key token hf_token aws_secret_access_key db_password Authorization";
        let others = "key answer_key pad_token max_tokens tokenizer token_budget api_key_env password_file keyword";
        assert_eq!(secrets.split(' ').find(|name| !is_secret_name(name)), None);
        assert_eq!(others.split(' ').find(|name| is_secret_name(name)), None);
    }
}
