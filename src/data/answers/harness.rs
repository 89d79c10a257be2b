//! A line of lm-evaluation-harness's `--log_samples`.

use serde_json::{Map, Value};

use super::QuestionText;
use super::record::{Record, number};
use crate::data::letter_index;
use crate::data::prediction::{NO_ANSWER, argmax, softmax};
use crate::data::rows::{Row, parse_integer, string_of, strings_of};
use crate::{Prediction, Problem};

const RESPONSES: &str = "filtered_resps";

pub(super) fn is_sample(row: &Row) -> bool {
    row.fields.contains_key("doc_id") && row.fields.contains_key(RESPONSES)
}

/// Its answer is the one that the harness's `acc` goes by: the likeliest, with no normalisation.
pub(super) fn record(row: &Row) -> Result<Record, Problem> {
    let field = |key: &str| row.fields.get(key).unwrap_or(&Value::Null);
    let no_document = Map::new();
    let document = field("doc").as_object().unwrap_or(&no_document);
    let mut responses = field(RESPONSES).as_array().map_or(&[][..], Vec::as_slice);
    let mut requests = requests(field("arguments"));
    // For `acc_mutual_info`, each option is scored a second time, without a context.
    if let Some(count @ 1..) = requests.iter().position(|[context, _]| context.is_empty()) {
        requests.truncate(count);
        responses = &responses[..count.min(responses.len())];
    }
    let scores: Option<Vec<_>> = responses
        .iter()
        .map(|response| number(response.get(0)?))
        .collect();
    let (probabilities, prediction) = match (scores, responses) {
        (Some(scores), [_, _, ..]) if scores.iter().all(|score| *score <= 0.0) => {
            (softmax(&scores), argmax(&scores))
        }
        (_, [Value::String(generated)]) => {
            (Vec::new(), letter_index(generated).unwrap_or(NO_ANSWER))
        }
        _ => {
            let problem = Problem::new(format!(
                "`{RESPONSES}` holds no log-likelihood for each option"
            ));
            return Err(problem.hint(
                "use the samples of a `multiple_choice` task, or of one that generates a letter",
            ));
        }
    };

    let continuations: Vec<_> = requests
        .iter()
        .map(|[_, continuation]| continuation.trim().to_owned())
        .collect();
    let are_options = continuations
        .iter()
        .any(|text| letter_index(text).is_none())
        && continuations.iter().any(|text| *text != continuations[0]);
    let options = if are_options {
        Some(continuations)
    } else {
        listed_options(field("doc"), probabilities.len())
    };
    let context = requests.first().map_or("", |[context, _]| context);
    let question = document.get("question").and_then(string_of);
    let wording = options
        .clone()
        .map(|options| QuestionText::new(options, question, document, context));

    // The target may be an option's number, its text or its letter. The harness's own score tells which.
    let target = string_of(field("target")).unwrap_or_default();
    let readings = [
        parse_integer(&target).and_then(|number| number.try_into().ok()),
        options
            .iter()
            .flatten()
            .position(|option| option.trim() == target.trim()),
        letter_index(&target),
    ];
    let fits = |label: &usize| {
        (probabilities.is_empty() || *label < probabilities.len())
            && number(field("acc")).is_none_or(|score| (score > 0.5) == (*label == prediction))
    };
    let label = readings.into_iter().flatten().find(fits);
    let prediction = Prediction {
        // It is only a row's number, so it must not pass for another tool's id.
        id: format!("doc {}", string_of(field("doc_id")).unwrap_or_default()),
        set: String::new(),
        passage: wording
            .as_ref()
            .map(QuestionText::passage_id)
            .unwrap_or_default(),
        probabilities,
        prediction,
        label,
        truncated: false,
    };
    Ok(Record {
        line: row.place.line,
        prediction,
        has_numbers: false,
        wording,
        seed: string_of(field("seed")),
    })
}

/// Each is a context and its continuation. The harness has written them as tables, and earlier as lists.
fn requests(arguments: &Value) -> Vec<[String; 2]> {
    let request = |request: &Value| {
        let mut parts = children(request).into_iter().map(string_of);
        [(); 2].map(|()| parts.next().flatten().unwrap_or_default())
    };
    children(arguments).into_iter().map(request).collect()
}

fn children(value: &Value) -> Vec<&Value> {
    match value {
        Value::Array(items) => items.iter().collect(),
        Value::Object(table) => table.values().collect(),
        _ => Vec::new(),
    }
}

/// The first list of as many texts as there are options, or of any number if that is unknown.
fn listed_options(value: &Value, count: usize) -> Option<Vec<String>> {
    let texts = value.as_array().and_then(|items| strings_of(items));
    let fits = |texts: &Vec<String>| {
        (texts.len() == count || (count == 0 && texts.len() > 1))
            && texts.iter().any(|text| letter_index(text).is_none())
    };
    texts.filter(fits).or_else(|| {
        children(value)
            .into_iter()
            .find_map(|child| listed_options(child, count))
    })
}
