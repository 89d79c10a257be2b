//! How a `config.json` describes rotary positions and windows. Transformers 5 has renamed the keys.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Problem;
use crate::nn::Positioning;

/// `rope_parameters`, or the older `rope_scaling`.
pub(super) type Parameters = Option<Map<String, Value>>;

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum LayerType {
    FullAttention,
    SlidingAttention,
}

/// Later `tables` win over earlier ones. `base` applies unless one has a `rope_theta`.
pub(super) fn positioning(
    base: f64,
    tables: [Option<&Map<String, Value>>; 2],
) -> Result<Positioning, Problem> {
    let mut all = Map::from_iter([("rope_type".to_owned(), "default".into())]);
    for (key, value) in tables.into_iter().flatten().flatten() {
        all.insert(
            if key == "type" {
                "rope_type".to_owned()
            } else {
                key.clone()
            },
            value.clone(),
        );
    }
    check_whole(all.get("partial_rotary_factor").and_then(Value::as_f64))?;
    let base = all
        .get("rope_theta")
        .and_then(Value::as_f64)
        .unwrap_or(base);
    let kind = all["rope_type"].to_string();
    let scaling = serde_json::from_value(all.into()).map_err(|cause| {
        Problem::new(format!("the RoPE scaling {kind} is not supported: {cause}"))
            .hint(super::ELSEWHERE)
    })?;
    Ok(Positioning {
        rotary_base: Some(base),
        scaling,
        ..Positioning::default()
    })
}

pub(super) fn check_whole(partial_rotary_factor: Option<f64>) -> Result<(), Problem> {
    match partial_rotary_factor.filter(|&share| share != 1.0) {
        Some(share) => Err(Problem::new(format!(
            "a `partial_rotary_factor` of {share} is not supported"
        ))),
        None => Ok(()),
    }
}

/// `layer_types`, or else what `is_sliding` says of each layer.
pub(super) fn layer_types(
    given: Option<&Vec<LayerType>>,
    layers: usize,
    is_sliding: impl Fn(usize) -> bool,
) -> Result<Vec<LayerType>, Problem> {
    let default = |index| {
        if is_sliding(index) {
            LayerType::SlidingAttention
        } else {
            LayerType::FullAttention
        }
    };
    match given {
        Some(given) if given.len() == layers => Ok(given.clone()),
        Some(given) => Err(Problem::new(format!(
            "there are {} `layer_types` for {layers} layers",
            given.len()
        ))),
        None => Ok((0..layers.min(super::transformer::MAX_LAYERS))
            .map(default)
            .collect()),
    }
}
