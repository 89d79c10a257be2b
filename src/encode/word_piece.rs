//! BERT's tokenizer, from a list of words.

use serde_json::{Map, Value};
use tokenizers::models::wordpiece::WordPiece;
use tokenizers::normalizers::BertNormalizer;
use tokenizers::pre_tokenizers::bert::BertPreTokenizer;
use tokenizers::processors::bert::BertProcessing;

pub(super) fn word_piece(
    text: &str,
    config: &mut Map<String, Value>,
) -> tokenizers::Result<tokenizers::Tokenizer> {
    let vocabulary = WordPiece::read_bytes(text.as_bytes())?;
    let special = |token: &str| match vocabulary.get(token) {
        Some(&id) => Ok((token.to_owned(), id)),
        None => Err(format!("it has no {token}")),
    };
    let processor = BertProcessing::new(special("[SEP]")?, special("[CLS]")?);
    special("[UNK]")?;
    // Where nothing states the casing, the vocabulary shows it.
    let is_cased = vocabulary
        .keys()
        .any(|token| token.starts_with(|c: char| c.is_ascii_uppercase()));
    let lower_case = config
        .entry("do_lower_case")
        .or_insert((!is_cased).into())
        .as_bool()
        .unwrap_or(!is_cased);
    let flag = |key| config.get(key).and_then(Value::as_bool);
    let split_chinese = flag("tokenize_chinese_chars").unwrap_or(true);
    let mut tokenizer = tokenizers::Tokenizer::new(WordPiece::builder().vocab(vocabulary).build()?);
    tokenizer
        .with_normalizer(Some(BertNormalizer::new(
            true,
            split_chinese,
            flag("strip_accents"),
            lower_case,
        )))?
        .with_pre_tokenizer(Some(BertPreTokenizer))
        .with_decoder(Some(tokenizers::decoders::wordpiece::WordPiece::default()))
        .with_post_processor(Some(processor));
    Ok(tokenizer)
}
