//! What the harness asked a model about one document, and what came back.

use serde_json::{Map, Value};

use super::columns::Columns;
use super::scoring;
use crate::Problem;
use crate::data::letter_index;
use crate::data::rows::{string_of, strings_of};

/// Either one request for each option, or one for a generated text.
pub(super) struct Requests {
    contexts: Vec<String>,
    continuations: Vec<String>,
    likelihoods: Vec<f64>,
    /// For `acc_mutual_info`, each option is scored a second time, without a context.
    unconditional: Vec<f64>,
    pub generated: Option<String>,
}

impl Requests {
    pub fn read(arguments: &Value, responses: &Value) -> Result<Self, Problem> {
        // The harness has written them as tables, and earlier as lists.
        let request = |request: &Value| {
            let mut parts = children(request).into_iter().map(string_of);
            let mut next = || parts.next().flatten().unwrap_or_default();
            (next(), next())
        };
        let (mut contexts, mut continuations): (Vec<_>, Vec<_>) =
            children(arguments).into_iter().map(request).unzip();
        let likelihood = |response: &Value| {
            string_of(response.get(0)?)?
                .parse::<f64>()
                .ok()
                .filter(|score| !score.is_nan())
        };
        let responses = responses.as_array().map_or(&[][..], Vec::as_slice);
        let (mut likelihoods, generated) = match responses {
            [Value::String(text)] => (Vec::new(), Some(text.clone())),
            // As a filter leaves it if no `take_first` follows.
            [Value::Array(texts)] if texts.len() == 1 && texts[0].is_string() => {
                (Vec::new(), string_of(&texts[0]))
            }
            [_, _, ..] => {
                let fault =
                    || Problem::new("`filtered_resps` holds no log-likelihood for each option");
                (
                    responses
                        .iter()
                        .map(likelihood)
                        .collect::<Option<_>>()
                        .ok_or_else(fault)?,
                    None,
                )
            }
            _ => {
                return Err(scoring::not_multiple_choice(
                    "it has neither a log-likelihood for each option nor one generated text",
                ));
            }
        };
        let mut unconditional = Vec::new();
        if let Some(count @ 1..) = contexts.iter().position(String::is_empty)
            && likelihoods.len() == 2 * count
        {
            unconditional = likelihoods.split_off(count);
            contexts.truncate(count);
            continuations.truncate(count);
        }
        if continuations.len() != likelihoods.len() {
            continuations.clear();
        }
        Ok(Self {
            contexts,
            continuations,
            likelihoods,
            unconditional,
            generated,
        })
    }

    /// 0 for a generated text.
    pub fn option_count(&self) -> usize {
        self.likelihoods.len()
    }

    /// Whether each option is a context, and all have one continuation, as in WinoGrande.
    pub fn varies_context(&self) -> bool {
        let differ = |texts: &[String]| texts.windows(2).any(|pair| pair[0] != pair[1]);
        differ(&self.contexts) && !differ(&self.continuations)
    }

    /// Without the shots before it.
    pub fn prompt(&self) -> &str {
        self.contexts
            .first()
            .map_or("", |context| last_block(context))
    }

    pub fn position(&self, continuation: &str) -> Option<usize> {
        self.continuations
            .iter()
            .position(|own| own.trim() == continuation.trim())
    }

    /// The options' texts. Empty if they are unknown.
    pub fn options(&self, document: &Map<String, Value>, target: &str) -> Vec<String> {
        if self.varies_context() {
            let ending = |context: &String| {
                let texts = document.values().filter_map(Value::as_str);
                let endings = texts.filter(|text| !text.is_empty() && context.ends_with(text));
                endings.max_by_key(|text| text.len()).map(String::from)
            };
            if let Some(endings) = self.contexts.iter().map(ending).collect() {
                return endings;
            }
        } else if self
            .continuations
            .iter()
            .any(|text| letter_index(text).is_none())
        {
            return self
                .continuations
                .iter()
                .map(|text| text.trim().to_owned())
                .collect();
        }
        let fits = |count: usize| match self.generated {
            Some(_) => count > letter_index(target).unwrap_or(0).max(1),
            None => count == self.option_count(),
        };
        let named = document
            .iter()
            .filter(|(name, _)| Columns::is_usual("options", name));
        let mut values = named.chain(document).map(|(_, value)| value);
        values
            .find_map(|value| listed_texts(value, &fits))
            .unwrap_or_default()
    }

    /// Each option's score under a metric. The greatest wins.
    pub fn scores(&self, metric: &str) -> Vec<f64> {
        let length = match metric {
            "acc_norm" => |text: &str| text.chars().count(),
            "acc_bytes" => |text: &str| text.len(),
            "acc_mutual_info" if !self.unconditional.is_empty() => {
                let pairs = self.likelihoods.iter().zip(&self.unconditional);
                return pairs.map(|(with, without)| with - without).collect();
            }
            _ => return self.likelihoods.clone(),
        };
        let choices = self.choices();
        let normalized = |(at, score): (usize, &f64)| {
            score / choices.get(at).map_or(1, |text| length(text)) as f64
        };
        self.likelihoods
            .iter()
            .enumerate()
            .map(normalized)
            .collect()
    }

    /// The texts whose lengths count, which leave out the delimiter and any shots.
    fn choices(&self) -> Vec<&str> {
        if self.varies_context() {
            return self
                .contexts
                .iter()
                .map(|context| last_block(context))
                .collect();
        }
        let is_shared = |delimiter: &&str| {
            self.continuations
                .iter()
                .all(|text| text.starts_with(delimiter))
        };
        let delimiter = ["\n\n", "\n", "\t", " "]
            .into_iter()
            .find(is_shared)
            .unwrap_or("");
        self.continuations
            .iter()
            .map(|text| &text[delimiter.len()..])
            .collect()
    }
}

fn last_block(context: &str) -> &str {
    context.rsplit("\n\n").next().unwrap_or(context)
}

fn children(value: &Value) -> Vec<&Value> {
    match value {
        Value::Array(items) => items.iter().collect(),
        Value::Object(table) => table.values().collect(),
        _ => Vec::new(),
    }
}

/// The first list of a fitting length whose texts are more than letters.
fn listed_texts(value: &Value, fits: &dyn Fn(usize) -> bool) -> Option<Vec<String>> {
    let texts = value.as_array().and_then(|items| strings_of(items));
    texts
        .filter(|texts| fits(texts.len()) && texts.iter().any(|text| letter_index(text).is_none()))
        .or_else(|| {
            children(value)
                .into_iter()
                .find_map(|child| listed_texts(child, fits))
        })
}
