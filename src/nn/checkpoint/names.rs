//! Matches the weights that an architecture needs with those that a file holds.

use std::collections::{HashMap, HashSet};

use super::CONFIG;
use super::tensors::Tensors;
use crate::nn::heads::PREFIX;
use crate::nn::{Architecture, Role};
use crate::{Problem, Result};

/// For each wanted weight, its name in the file. None only where the whole pooler is absent.
pub(super) fn find(architecture: &Architecture, file: &impl Tensors) -> Result<Vec<Option<String>>> {
    // A bare encoder is saved without the prefix, and old files say gamma and beta.
    let plain = |name: &str| {
        let name = name.strip_prefix(architecture.prefix).unwrap_or(name);
        name.replace("LayerNorm.gamma", "LayerNorm.weight").replace("LayerNorm.beta", "LayerNorm.bias")
    };
    let mut stored = file.names();
    // Of two that read alike, the one with the prefix is the encoder's.
    stored.sort_by_key(|name| name.starts_with(architecture.prefix));
    let mut unclaimed: HashMap<_, _> = stored.into_iter().map(|name| (plain(&name), name)).collect();
    let found: Vec<_> = architecture.weights.iter().map(|wanted| unclaimed.remove(&plain(&wanted.name))).collect();
    let pairs = || architecture.weights.iter().zip(&found);
    let has_pooler = pairs().any(|(wanted, stored)| wanted.role == Role::Pooler && stored.is_some());

    let needed = pairs().filter(|(wanted, _)| has_pooler || wanted.role != Role::Pooler);
    let check = |(wanted, stored): (&crate::nn::WeightSpec, &Option<String>)| {
        file.expect(stored.as_ref().unwrap_or(&wanted.name), &wanted.shape).err()
    };
    let mut faults: Vec<_> = needed.filter_map(check).collect();

    let unnumbered = |name: &str| name.replace(|c: char| c.is_ascii_digit(), "");
    let kinds: HashSet<_> = architecture.weights.iter().map(|wanted| unnumbered(&plain(&wanted.name))).collect();
    let beyond = unclaimed.iter().filter(|(name, _)| kinds.contains(&unnumbered(name))).map(|(_, stored)| stored).min();
    faults.extend(beyond.map(|name| {
        Problem::in_file(file.path(), format!("`{name}` is beyond the {} layers of {CONFIG}", architecture.layers))
    }));

    let others = faults.len().saturating_sub(1);
    let Some(mut first) = faults.into_iter().next() else { return Ok(found) };
    if others > 0 {
        first.message += &format!(", and {others} more weights don't fit");
    }
    Err(first.hint(format!("the weights and {CONFIG} must come from the same model")).into())
}

/// What Transformers calls a weight of the encoder, or of the `linear` head.
pub(super) fn in_transformers<'a>(prefix: &str, name: &'a str) -> &'a str {
    let in_head = |name: &'a str| name.strip_prefix(PREFIX)?.strip_prefix('.');
    in_head(name).or(name.strip_prefix(prefix).filter(|rest| in_head(rest).is_some())).unwrap_or(name)
}
