//! One record of a predictions file, whichever tool wrote it.

use serde_json::Value;

use crate::data::letter_index;
use crate::prediction::likeliest;
use crate::rows::{Row, list_in, plain_name, text_of, whole_number};
use crate::{Prediction, Problem};

/// Room for probabilities that were rounded to two places.
const SUM_TOLERANCE: f32 = 0.03;
const COLUMNS: [&str; 7] = ["id", "set", "passage", "probabilities", "prediction", "label", "truncated"];

pub(super) fn is_column(name: &str) -> bool {
    let name = plain_name(name);
    COLUMNS.contains(&name.as_str()) || option_of(&name).is_some()
}

/// The number or letter in `p0`, `prob_1` or `probability_c`.
fn option_of(name: &str) -> Option<usize> {
    let mark =
        ["probabilities", "probability", "probs", "prob", "p"].iter().find_map(|stem| name.strip_prefix(stem))?;
    mark.parse().ok().or_else(|| letter_index(mark))
}

/// Also tells whether it names options by numbers alone. Those are as written, and may lie outside the options.
pub(super) fn prediction(row: &Row) -> Result<(Prediction, bool), Problem> {
    let filled = row.fields.iter().filter(|(_, value)| !value.is_null() && value.as_str() != Some(""));
    let fields: Vec<_> = filled.map(|(name, value)| (plain_name(name), value)).collect();
    let field = |key: &str| fields.iter().find(|(name, _)| name == key).map(|&(_, value)| value);
    let text = |key: &str| field(key).map(|value| text_of(value).map_or_else(|| value.to_string(), Into::into));

    let probabilities = match field("probabilities") {
        Some(list) => {
            let spelled_out = list.as_str().and_then(list_in);
            spelled_out.as_ref().unwrap_or(list).as_array().and_then(|items| items.iter().map(number).collect())
        }
        None => {
            let mut columns: Vec<_> =
                fields.iter().filter_map(|(name, value)| Some((option_of(name)?, *value))).collect();
            columns.sort_by_key(|&(option, _)| option);
            let is_unbroken = columns.windows(2).all(|pair| pair[1].0 - pair[0].0 == 1);
            columns.into_iter().map(|(_, value)| number(value).filter(|_| is_unbroken)).collect()
        }
    };
    let probabilities: Vec<f32> =
        probabilities.ok_or_else(|| Problem::new("`probabilities` must be one number for each option"))?;
    let is_distribution = (probabilities.iter().sum::<f32>() - 1.0).abs() <= SUM_TOLERANCE
        && probabilities.iter().all(|&share| share >= 0.0);
    if !probabilities.is_empty() && !is_distribution {
        return Err(
            Problem::new("`probabilities` must be 0 or more, and add up to 1").hint("apply a softmax to logits")
        );
    }
    let index = |key: &str| {
        let Some(written) = text(key) else { return Ok(None) };
        let index = whole_number(&written).and_then(|number| number.try_into().ok()).or_else(|| letter_index(&written));
        index.map(Some).ok_or_else(|| {
            Problem::new(format!("the {key} {written} is outside the options"))
                .hint("options are letters, or count from 0; an unknown label is null or empty")
        })
    };
    let prediction = index("prediction")?.or((!probabilities.is_empty()).then(|| likeliest(&probabilities)));
    let has_numbers = ["prediction", "label"].into_iter().filter_map(text).all(|text| whole_number(&text).is_some());
    let prediction = Prediction {
        id: text("id").ok_or_else(|| Problem::new("the record has no `id`"))?,
        set: text("set").unwrap_or_default(),
        passage: text("passage").unwrap_or_default(),
        prediction: prediction
            .ok_or_else(|| Problem::new("the record has neither `probabilities` nor `prediction`"))?,
        label: index("label")?,
        truncated: text("truncated").is_some_and(|flag| flag == "1" || flag.eq_ignore_ascii_case("true")),
        probabilities,
    };
    Ok((prediction, has_numbers))
}

/// No probability has thousands, so a comma is a decimal one.
fn number(value: &Value) -> Option<f32> {
    value.as_f64().map(|number| number as f32).or_else(|| value.as_str()?.trim().replace(',', ".").parse().ok())
}
