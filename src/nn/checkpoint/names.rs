//! Matches the weights that a model needs with those that a file holds.

use std::collections::{HashMap, HashSet};

use super::CONFIG;
use super::tensors::Tensors;
use crate::nn::heads::PREFIX;
use crate::nn::{Role, Transformer};
use crate::{Problem, Result};

/// Constants that older releases of Transformers saved among the weights.
const BUFFERS: [&str; 4] = [
    ".position_ids",
    ".token_type_ids",
    ".inv_freq",
    ".masked_bias",
];

/// For each wanted weight, its name in the file. None only where the whole pooler is absent.
pub(super) fn find(model: &Transformer, file: &impl Tensors) -> Result<Vec<Option<String>>> {
    let weights = model.weights();
    // A bare encoder is saved without the prefix, and old files say gamma and beta.
    let plain = |name: &str| {
        let name = name.strip_prefix(model.names.prefix).unwrap_or(name);
        name.replace("LayerNorm.gamma", "LayerNorm.weight")
            .replace("LayerNorm.beta", "LayerNorm.bias")
    };
    let mut stored = file.names();
    // Of two that read alike, the one with the prefix is the encoder's.
    stored.sort_by_key(|name| name.starts_with(model.names.prefix));
    let mut unclaimed: HashMap<_, _> = stored
        .into_iter()
        .map(|name| (plain(&name), name))
        .collect();
    let found: Vec<_> = weights
        .iter()
        .map(|wanted| unclaimed.remove(&plain(&wanted.name)))
        .collect();
    let pairs = || weights.iter().zip(&found);
    let has_pooler =
        pairs().any(|(wanted, stored)| wanted.role == Role::Pooler && stored.is_some());

    let needed = pairs().filter(|(wanted, _)| has_pooler || wanted.role != Role::Pooler);
    let check = |(wanted, stored): (&crate::nn::WeightSpec, &Option<String>)| {
        file.expect(stored.as_ref().unwrap_or(&wanted.name), &wanted.shape)
            .err()
    };
    let mut faults: Vec<_> = needed.filter_map(check).collect();

    let kinds: HashSet<_> = weights
        .iter()
        .map(|wanted| unnumbered(&plain(&wanted.name)))
        .collect();
    let in_body = weights
        .iter()
        .filter(|wanted| matches!(wanted.role, Role::Embedding | Role::Layer(_)));
    let blocks: HashSet<_> = in_body
        .filter_map(|wanted| block_name(&plain(&wanted.name)))
        .collect();
    let mut strangers = Vec::from_iter(unclaimed);
    strangers.sort();
    for (name, stored) in strangers {
        let message = if kinds.contains(&unnumbered(&name)) {
            format!(
                "`{stored}` is beyond the {} layers of {CONFIG}",
                model.layers
            )
        } else if block_name(&name).is_some_and(|block| blocks.contains(&block))
            && !is_buffer(&name)
        {
            format!("`{stored}` is no part of the model that {CONFIG} describes")
        } else {
            continue;
        };
        faults.push(Problem::in_file(file.path(), message));
    }

    let others = faults.len().saturating_sub(1);
    let Some(mut first) = faults.into_iter().next() else {
        return Ok(found);
    };
    if others > 0 {
        first.message += &format!(", and {others} more weights don't fit");
    }
    Err(first
        .hint(format!(
            "the weights and {CONFIG} must come from the same model"
        ))
        .into())
}

fn unnumbered(name: &str) -> String {
    name.replace(|c: char| c.is_ascii_digit(), "")
}

/// The list of layers that a weight is in, as `encoder.layer`; or else its outermost module.
fn block_name(name: &str) -> Option<String> {
    let unnumbered = unnumbered(name);
    let (block, _) = unnumbered.split_once("..").or(unnumbered.split_once('.'))?;
    Some(block.to_owned())
}

fn is_buffer(name: &str) -> bool {
    BUFFERS.iter().any(|buffer| name.ends_with(buffer))
}

/// What Transformers calls a weight of the encoder, or of the `linear` head.
pub(super) fn in_transformers<'a>(prefix: &str, name: &'a str) -> &'a str {
    let in_head = |name: &'a str| name.strip_prefix(PREFIX)?.strip_prefix('.');
    in_head(name)
        .or(name
            .strip_prefix(prefix)
            .filter(|rest| in_head(rest).is_some()))
        .unwrap_or(name)
}
