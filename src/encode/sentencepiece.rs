//! Where a SentencePiece tokenizer puts the `▁` that opens a text.

use serde_json::{Map, Value, json};
use tokenizers::Tokenizer;
use tokenizers::normalizers::NormalizerWrapper;
use tokenizers::pre_tokenizers::PreTokenizerWrapper;
use tokenizers::pre_tokenizers::metaspace::{Metaspace, PrependScheme};

const SPACE: char = '▁';

/// Transformers' `LlamaTokenizer` goes by its configuration here, and not by `tokenizer.json`, whose older form adds a
/// `▁` after every special token and before every leading space. Returns the pre-tokenizer, if the two differ.
pub(super) fn follow_config(
    tokenizer: &mut Tokenizer,
    config: &Map<String, Value>,
) -> tokenizers::Result<Option<Metaspace>> {
    let class = config.get("tokenizer_class").and_then(Value::as_str);
    if !matches!(class, Some("LlamaTokenizer" | "LlamaTokenizerFast")) {
        return Ok(None);
    }
    let flag = |key| config.get(key).and_then(Value::as_bool);
    let scheme = match (flag("add_prefix_space"), flag("legacy")) {
        (Some(false), _) => PrependScheme::Never,
        (_, Some(true)) => PrependScheme::Always,
        _ => PrependScheme::First,
    };
    let wanted = Metaspace::new(SPACE, scheme, false);
    let stored = json!([tokenizer.get_normalizer(), tokenizer.get_pre_tokenizer()]);
    // Some byte-level tokenizers name that class too.
    if !stored.to_string().contains(SPACE) || stored == json!([null, wanted]) {
        return Ok(None);
    }
    tokenizer
        .with_normalizer(None::<NormalizerWrapper>)?
        .with_pre_tokenizer(Some(wanted.clone()));
    Ok(Some(wanted))
}

/// The tokenizer for a text that follows a special token, if it treats the start of a text apart.
pub(super) fn continuing(tokenizer: &Tokenizer) -> Option<Tokenizer> {
    let [first, never] = ["first", "never"].map(|scheme| format!(r#""prepend_scheme":"{scheme}""#));
    let stored = json!(tokenizer.get_pre_tokenizer()).to_string();
    if !stored.contains(&first) {
        return None;
    }
    let changed: PreTokenizerWrapper =
        serde_json::from_str(&stored.replace(&first, &never)).ok()?;
    let mut continuing = tokenizer.clone();
    continuing.with_pre_tokenizer(Some(changed));
    Some(continuing)
}
