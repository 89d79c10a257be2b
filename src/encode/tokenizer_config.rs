//! A `tokenizer_config.json` from which Transformers builds the tokenizer that `tokenizer.json` describes.
//!
//! Its classes build their own pipeline, and take from that file only the vocabulary. BERT's lowers the case unless it is
//! told otherwise.

use serde_json::{Map, Value, json};
use tokenizers::models::ModelWrapper;
use tokenizers::normalizers::{BertNormalizer, NormalizerWrapper};
use tokenizers::pre_tokenizers::PreTokenizerWrapper;

/// The one class that takes the file as it is.
const VERBATIM: &str = "PreTrainedTokenizerFast";
/// What the other classes know without being told.
const DEFAULT_TOKENS: [(&str, [&str; 2]); 5] = [
    ("pad_token", ["[PAD]", "<pad>"]),
    ("unk_token", ["[UNK]", "<unk>"]),
    ("cls_token", ["[CLS]", "<s>"]),
    ("sep_token", ["[SEP]", "</s>"]),
    ("mask_token", ["[MASK]", "<mask>"]),
];

pub(super) fn build(
    tokenizer: &tokenizers::Tokenizer,
    given: &Map<String, Value>,
    second_type: u32,
) -> Map<String, Value> {
    let mut config = given.clone();
    if let Some(normalizer) = bert_normalizer(tokenizer) {
        config.insert("do_lower_case".into(), normalizer.lowercase.into());
        config.insert("strip_accents".into(), normalizer.strip_accents.into());
        config.insert(
            "tokenize_chinese_chars".into(),
            normalizer.handle_chinese_chars.into(),
        );
        return config;
    }
    config.insert("tokenizer_class".into(), VERBATIM.into());
    for (key, default) in DEFAULT_TOKENS {
        if let Some(token) = default
            .into_iter()
            .find(|token| tokenizer.token_to_id(token).is_some())
        {
            config.entry(key).or_insert(token.into());
        }
    }
    if second_type != 0 {
        config.entry("model_input_names").or_insert(json!([
            "input_ids",
            "token_type_ids",
            "attention_mask"
        ]));
    }
    config
}

/// None unless the whole pipeline is one that BERT's class can build.
fn bert_normalizer(tokenizer: &tokenizers::Tokenizer) -> Option<&BertNormalizer> {
    match (
        tokenizer.get_normalizer()?,
        tokenizer.get_pre_tokenizer()?,
        tokenizer.get_model(),
    ) {
        (
            NormalizerWrapper::BertNormalizer(normalizer),
            PreTokenizerWrapper::BertPreTokenizer(_),
            ModelWrapper::WordPiece(pieces),
        ) => (normalizer.clean_text && pieces.continuing_subword_prefix == "##")
            .then_some(normalizer),
        _ => None,
    }
}
