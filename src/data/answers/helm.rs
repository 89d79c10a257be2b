//! HELM's `scenario_state.json`, and the `per_instance_stats.json` beside it.

use std::collections::HashMap;
use std::path::Path;

use indexmap::IndexMap;
use regex::{Regex, regex};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Map;

use super::columns::Columns;
use super::content::Content;
use super::record::{Log, Record};
use super::scoring::{self, Chosen};
use super::{choice, document};
use crate::base::files;
use crate::data::prediction::{argmax, softmax};
use crate::data::{Split, letter_index};
use crate::{Problem, Result};

pub(super) const STATE_FILE: &str = "scenario_state.json";
const STATS_FILE: &str = "per_instance_stats.json";
const METRIC: &str = "exact_match";

const JOINT: &str = "multiple_choice_joint";
const SEPARATE: &str = "multiple_choice_separate_original";
const CALIBRATED: &str = "multiple_choice_separate_calibrated";

#[derive(Deserialize)]
struct ScenarioState {
    adapter_spec: AdapterSpec,
    request_states: Vec<RequestState>,
}

#[derive(Deserialize)]
struct AdapterSpec {
    method: String,
    model: Option<String>,
    output_mapping_pattern: Option<String>,
}

#[derive(Deserialize)]
struct RequestState {
    instance: Instance,
    #[serde(default)]
    train_trial_index: usize,
    reference_index: Option<usize>,
    request_mode: Option<String>,
    output_mapping: Option<HashMap<String, String>>,
    result: Option<RequestResult>,
    #[serde(default)]
    prompt_truncated: bool,
}

#[derive(Deserialize)]
struct Instance {
    id: String,
    split: Option<String>,
    input: Text,
    references: Vec<Reference>,
    perturbation: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Reference {
    output: Text,
    tags: Vec<String>,
}

#[derive(Deserialize)]
struct RequestResult {
    completions: Vec<Text>,
}

/// An input, an option, a completion or one of its tokens.
#[derive(Deserialize)]
struct Text {
    text: String,
    logprob: Option<f32>,
    #[serde(default)]
    tokens: Vec<Text>,
}

#[derive(Deserialize)]
struct InstanceStats {
    instance_id: String,
    #[serde(default)]
    train_trial_index: usize,
    perturbation: Option<IgnoredAny>,
    stats: Vec<Stat>,
}

#[derive(Deserialize)]
struct Stat {
    name: StatName,
    mean: Option<f64>,
}

#[derive(Deserialize)]
struct StatName {
    name: String,
    perturbation: Option<IgnoredAny>,
}

/// By an instance's id and trial.
type Verdicts = HashMap<(String, usize), bool>;

pub(super) fn is_log(path: &Path) -> bool {
    document::starts_with(
        path,
        regex!(r#"\A\s*\{\s*"(?:adapter_spec|request_states)"\s*:"#),
    )
}

/// Of a run that has both dev and test instances, those of `split`.
pub(super) fn log(path: &Path, split: Split, columns: &Columns) -> Result<Log> {
    let state: ScenarioState = document::read(path)?;
    let verdicts = verdicts(path)?;
    let log = state
        .answers(split, columns, &verdicts)
        .map_err(|problem| problem.at(path.display()))?;
    Ok(Log {
        task: task(path),
        ..log
    })
}

/// The name of the run's folder, without its model.
fn task(path: &Path) -> Option<String> {
    let run = files::parent(path).file_name()?.to_str()?;
    let task = regex!(r"[:,_-]?(?:model|model_deployment|method)=[^,]*").replace_all(run, "");
    (task != run).then(|| task.replace(',', ":"))
}

fn verdicts(path: &Path) -> Result<Verdicts> {
    let stats = path.with_file_name(STATS_FILE);
    if !files::unpacked(path).ends_with(STATE_FILE) || !stats.exists() {
        return Ok(Verdicts::new());
    }
    let verdict = |instance: InstanceStats| {
        let mut stats = instance
            .stats
            .iter()
            .filter(|_| instance.perturbation.is_none());
        let score = stats
            .find(|stat| stat.name.name == METRIC && stat.name.perturbation.is_none())?
            .mean?;
        // Options that tie share the point.
        (score == 0.0 || score == 1.0).then_some((
            (instance.instance_id, instance.train_trial_index),
            score == 1.0,
        ))
    };
    Ok(document::read::<Vec<_>>(&stats)?
        .into_iter()
        .filter_map(verdict)
        .collect())
}

impl ScenarioState {
    fn answers(
        mut self,
        split: Split,
        columns: &Columns,
        verdicts: &Verdicts,
    ) -> Result<Log, Problem> {
        let method = self.adapter_spec.method.as_str();
        if ![JOINT, SEPARATE, CALIBRATED].contains(&method) {
            let reason = format_args!(
                "its method is `{method}`, and not `{JOINT}`, `{SEPARATE}` or `{CALIBRATED}`"
            );
            return Err(scoring::not_multiple_choice(reason));
        }
        let pattern = self
            .adapter_spec
            .output_mapping_pattern
            .as_deref()
            .map(Regex::new)
            .transpose();
        let pattern =
            pattern.map_err(|_| Problem::new("its `output_mapping_pattern` cannot be read"))?;
        let metric = Chosen::new("metric", columns.metric.as_deref(), &[METRIC])?;
        let mut notes = vec![metric.note()];

        let states = &mut self.request_states;
        if states
            .iter()
            .any(|state| state.instance.perturbation.is_some())
        {
            states.retain(|state| state.instance.perturbation.is_none());
            notes.push("perturbed instances are left out".to_owned());
        }
        let is_of_split = |state: &RequestState| {
            state.instance.split.as_deref().and_then(Split::named) == Some(split)
        };
        if states.iter().any(is_of_split) && !states.iter().all(is_of_split) {
            states.retain(is_of_split);
            notes.push(format!(
                "as in HELM, only the {split} instances count in a {split} figure"
            ));
        }
        let has_trials = states.iter().any(|state| state.train_trial_index > 0);
        let mut instances = IndexMap::<_, Vec<_>>::new();
        for state in &*states {
            instances
                .entry((state.instance.id.clone(), state.train_trial_index))
                .or_default()
                .push(state);
        }
        let record = |(key, requests): ((String, usize), Vec<&RequestState>)| Record {
            seed: has_trials.then(|| key.1.to_string()),
            is_right: verdicts.get(&key).copied(),
            ..instance_record(&requests, method, pattern.as_ref())
        };
        Ok(Log {
            records: instances.into_iter().map(record).collect(),
            model: self.adapter_spec.model.clone(),
            metric: Some(metric.name),
            notes,
            is_interpreted: true,
            ..Log::default()
        })
    }
}

/// `requests` are those of one instance in one trial.
fn instance_record(requests: &[&RequestState], method: &str, pattern: Option<&Regex>) -> Record {
    let instance = &requests[0].instance;
    let references = &instance.references;
    let options: Vec<_> = references
        .iter()
        .map(|reference| reference.output.text.clone())
        .collect();
    let mut keys: Vec<_> = (0..options.len())
        .filter(|&at| references[at].tags.iter().any(|tag| tag == "correct"))
        .collect();
    let mut probabilities = Vec::new();
    let choice = if method == JOINT {
        // HELM compares the options' texts, so a twin of the key is right too.
        let twins: Vec<_> = (0..options.len())
            .filter(|&at| {
                keys.iter()
                    .any(|&key| options[key].trim() == options[at].trim())
            })
            .collect();
        keys.extend(twins);
        requests[0].mapped_choice(&options, pattern)
    } else {
        let scores = (0..options.len()).map(|option| option_score(requests, option, method));
        let scores = scores.collect::<Option<Vec<_>>>().unwrap_or_default();
        probabilities = softmax(&scores);
        (!scores.is_empty()).then(|| argmax(&scores))
    };
    let content = Content::from_input(options, instance.input.text.clone(), Map::new());
    let mut record = Record::logged(instance.id.clone(), choice, content);
    record.prediction.probabilities = probabilities;
    record.prediction.truncated = requests.iter().any(|request| request.prompt_truncated);
    record.set_keys(&keys);
    record
}

/// An option's log-probability: for each token or, if calibrated, less that without the question.
fn option_score(requests: &[&RequestState], option: usize, method: &str) -> Option<f32> {
    let scored = |mode: &str| {
        let is_wanted = |request: &&&RequestState| {
            request.reference_index == Some(option) && request.request_mode.as_deref() == Some(mode)
        };
        requests.iter().find(is_wanted)?.ending_logprob(option)
    };
    let (logprob, tokens) = scored("original")?;
    Some(match method {
        CALIBRATED => logprob - scored("calibration")?.0,
        _ => logprob / tokens as f32,
    })
}

impl RequestState {
    /// The likeliest completion must be just a letter, or it is no answer.
    fn mapped_choice(&self, options: &[String], pattern: Option<&Regex>) -> Option<usize> {
        let completions = &self.result.as_ref()?.completions;
        let logprobs: Vec<_> = completions
            .iter()
            .map(|completion| completion.logprob.unwrap_or(0.0))
            .collect();
        let mut text = completions.get(argmax(&logprobs))?.text.trim();
        if let Some(pattern) = pattern {
            text = pattern.find(text)?.as_str();
        }
        let mapped = self.output_mapping.as_ref()?.get(text)?;
        let lettered = letter_index(text).filter(|&option| options.get(option) == Some(mapped));
        lettered.or_else(|| choice::by_text(mapped, options))
    }

    /// Of the last tokens, which spell an option, with their count.
    fn ending_logprob(&self, option: usize) -> Option<(f32, usize)> {
        let tokens = &self.result.as_ref()?.completions.first()?.tokens;
        let mut missing = visible_bytes(&self.instance.references[option].output.text);
        let mut logprob = 0.0;
        for (count, token) in (1..).zip(tokens.iter().rev()) {
            logprob += token.logprob?;
            missing = missing.saturating_sub(visible_bytes(&token.text));
            if missing == 0 {
                return Some((logprob, count));
            }
        }
        None
    }
}

/// In a token, part of a character is written as `bytes:\xe2`, or as U+FFFD.
fn visible_bytes(text: &str) -> usize {
    let text = text.strip_prefix("bytes:").unwrap_or(text);
    let text = regex!(r"\\x[[:xdigit:]]{2}|\x{FFFD}").replace_all(text, "?");
    text.split_whitespace().map(str::len).sum()
}
