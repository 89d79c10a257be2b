//! A checkpoint's tokenizer.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{OnceLock, PoisonError, RwLock};

use serde_json::{Map, Value};
use tokenizers::normalizers::NormalizerWrapper;
use tokenizers::pre_tokenizers::PreTokenizerWrapper;

use super::word_piece::word_piece;
use super::{SavedChat, sentencepiece};
use crate::base::files::{self, MIB};
use crate::base::fingerprint;
use crate::{Problem, Result};

const MAX_FILE_BYTES: u64 = 256 * MIB;
const DEFINITION: &str = "tokenizer.json";
const VOCABULARY: &str = "vocab.txt";
/// The classes that do nothing but WordPiece with a `vocab.txt`, without `Tokenizer` or `TokenizerFast` at their end.
const WORD_PIECE_CLASSES: [&str; 7] = [
    "Bert",
    "DistilBert",
    "Electra",
    "MobileBert",
    "ConvBert",
    "SqueezeBert",
    "PreTrained",
];
/// These split words in Python, which no file describes.
const SPLITTING_CLASSES: [&str; 4] = ["BertJapanese", "RoFormer", "Bertweet", "Phobert"];
const MAX_CACHED_WORDS: usize = 1 << 20;
const MAX_CACHED_WORD_BYTES: usize = 64;
/// No token has this id.
const TEXT: u32 = u32::MAX;

/// The special tokens that an encoder expects around a pair of texts.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Frame {
    /// Before the first text: `[CLS]`.
    pub open: Vec<u32>,
    /// Between the two: `[SEP]`.
    pub between: Vec<u32>,
    /// After the second: `[SEP]`.
    pub close: Vec<u32>,
    /// The token type of the second text. That of the first is 0.
    pub second_type: u32,
}

impl Frame {
    pub(crate) fn tokens(&self) -> usize {
        self.open.len() + self.between.len() + self.close.len()
    }

    /// One separator, where RoBERTa's frame has two. A frame without any lends its opening token.
    pub(crate) fn separator(&self) -> &[u32] {
        self.between.get(..1).unwrap_or(&self.open[..1])
    }
}

pub(crate) struct Tokenizer {
    inner: tokenizers::Tokenizer,
    /// Kept for Transformers, which reads the casing from it.
    config: Map<String, Value>,
    pub frame: Frame,
    /// What it puts before a single text.
    pub opening: Vec<u32>,
    /// What stands for an empty context: the token that begins a text, or else the one that ends it.
    pub first_token: Option<u32>,
    pub chat: SavedChat,
    /// What reads a text after a special token, if that is not `inner`.
    continuing: OnceLock<Option<tokenizers::Tokenizer>>,
    /// The hash of what its files say.
    pub fingerprint: String,
    /// The ids of the words seen so far, if a word's ids never depend on its neighbours.
    word_cache: Option<RwLock<WordCache>>,
    /// Finding it copies the vocabulary, and every arm asks.
    size: OnceLock<usize>,
}

type WordCache = HashMap<Box<str>, Box<[u32]>>;

impl Tokenizer {
    /// A folder needs one of these.
    pub const FILES: [&str; 2] = [DEFINITION, VOCABULARY];
    pub const CONFIG_FILE: &str = "tokenizer_config.json";

    /// `model` is the model's own configuration, which may name the tokenizer's class and special tokens.
    pub fn load(folder: &Path, model: &Map<String, Value>) -> Result<Self> {
        let Some(path) = Self::FILES
            .iter()
            .map(|name| folder.join(name))
            .find(|path| path.exists())
        else {
            let problem = Problem::in_file(
                folder,
                format!("the checkpoint has no {DEFINITION} or {VOCABULARY}"),
            );
            return Err(problem
                .hint("save the tokenizer beside the model: `tokenizer.save_pretrained(folder)`")
                .into());
        };
        let mut config = Self::read_config(folder)?;
        let mut chat = SavedChat::read(folder, &mut config)?;
        check_class(&config, model, path.ends_with(VOCABULARY))
            .map_err(|problem| problem.at(folder.join(Self::CONFIG_FILE).display()))?;
        let text = files::read_text(&path, MAX_FILE_BYTES)?;
        let build = || {
            let mut inner = if path.ends_with(DEFINITION) {
                text.parse()?
            } else {
                word_piece(&text, &mut config)?
            };
            inner.with_truncation(None)?.with_padding(None);
            let mut fingerprint = hash_files(&path, &text, &config)?;
            if let Some(change) = sentencepiece::follow_config(&mut inner, &config)? {
                fingerprint = fingerprint::hash(&(fingerprint, change));
            }
            // A `[SEP]` typed in a passage is text.
            inner.set_encode_special_tokens(true);
            let named = |key: &str| {
                inner.token_to_id(
                    config
                        .get(key)
                        .and_then(|it| it.as_str().or(it["content"].as_str()))?,
                )
            };
            let numbered = |key: &str| {
                u32::try_from(model.get(key)?.as_u64()?)
                    .ok()
                    .filter(|&id| inner.id_to_token(id).is_some())
            };
            for name in ["bos_token", "eos_token"] {
                let token = numbered(&format!("{name}_id")).and_then(|id| inner.id_to_token(id));
                if let Some(token) = token.filter(|_| !config.contains_key(name)) {
                    chat.tokens.insert(name.into(), token.into());
                }
            }
            let single = inner.post_process(placeholder(0), None, true)?;
            Ok(Self {
                frame: pair_frame(&inner)?,
                opening: single
                    .get_ids()
                    .iter()
                    .copied()
                    .take_while(|&id| id != TEXT)
                    .collect(),
                first_token: named("bos_token")
                    .or(named("eos_token"))
                    .or(numbered("bos_token_id"))
                    .or(numbered("eos_token_id")),
                fingerprint,
                chat,
                continuing: OnceLock::new(),
                size: OnceLock::new(),
                word_cache: reads_word_by_word(&inner).then(RwLock::default),
                inner,
                config,
            })
        };
        build().map_err(|cause: tokenizers::Error| {
            let problem = Problem::in_file(&path, format!("the tokenizer cannot be read: {cause}"));
            problem.hint("copy or download the file again").into()
        })
    }

    /// Empty if the folder has none.
    pub fn read_config(folder: &Path) -> Result<Map<String, Value>> {
        let path = folder.join(Self::CONFIG_FILE);
        if path.exists() {
            files::read_json(&path, MAX_FILE_BYTES)
        } else {
            Ok(Map::new())
        }
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        files::write_json(
            &folder.join(Self::CONFIG_FILE),
            &super::tokenizer_config::build(&self.inner, &self.config, self.frame.second_type),
        )?;
        files::write_whole(&folder.join(DEFINITION), |writer| {
            Ok(serde_json::to_writer(writer, &self.inner)?)
        })
    }

    /// One more than the largest id.
    pub fn size(&self) -> usize {
        let largest = || self.inner.get_vocab(true).into_values().max();
        *self
            .size
            .get_or_init(|| largest().map_or(0, |id| id as usize + 1))
    }

    /// The id that stands for text outside the vocabulary. A byte-level tokenizer never gives it.
    pub fn unknown_id(&self) -> Option<u32> {
        let named = self.config.get("unk_token").and_then(Value::as_str);
        named
            .into_iter()
            .chain(["[UNK]", "<unk>"])
            .find_map(|token| self.inner.token_to_id(token))
    }

    pub fn has_token(&self, token: &str) -> bool {
        self.inner.token_to_id(token).is_some()
    }

    /// Each with its id.
    pub fn special_tokens(&self) -> Vec<(String, u32)> {
        let added = self.inner.get_added_tokens_decoder();
        added
            .into_iter()
            .filter(|(_, token)| token.special)
            .map(|(id, token)| (token.content, id))
            .collect()
    }

    pub fn ids(&self, text: &str) -> Result<Vec<u32>> {
        let Some(word_cache) = &self.word_cache else {
            return encode(&self.inner, text);
        };
        let known = word_cache.read().unwrap_or_else(PoisonError::into_inner);
        let mut ids = Vec::new();
        let mut new = Vec::new();
        for word in text.split([' ', '\n']).filter(|word| !word.is_empty()) {
            match known.get(word) {
                Some(pieces) => ids.extend_from_slice(pieces),
                None => new.push((ids.len(), word)),
            }
        }
        // Other threads go on while the new words are encoded.
        drop(known);
        let encoded = new
            .iter()
            .map(|(_, word)| encode(&self.inner, word))
            .collect::<Result<Vec<_>>>()?;
        let mut all = Vec::with_capacity(ids.len() + new.len());
        let mut copied = 0;
        for (&(at, _), pieces) in new.iter().zip(&encoded) {
            all.extend(
                ids[std::mem::replace(&mut copied, at)..at]
                    .iter()
                    .chain(pieces),
            );
        }
        all.extend(&ids[copied..]);
        if !new.is_empty() {
            let mut known = word_cache.write().unwrap_or_else(PoisonError::into_inner);
            let learned = new
                .into_iter()
                .zip(encoded)
                .filter(|((_, word), _)| word.len() <= MAX_CACHED_WORD_BYTES);
            let room = MAX_CACHED_WORDS - known.len();
            known.extend(
                learned
                    .take(room)
                    .map(|((_, word), pieces)| (word.into(), pieces.into())),
            );
        }
        Ok(all)
    }

    /// The ids that a text has where it stands between these special tokens.
    pub fn ids_between(
        &self,
        before: Option<u32>,
        mut text: &str,
        after: Option<u32>,
    ) -> Result<Vec<u32>> {
        let added = self.inner.get_added_vocabulary().get_added_tokens_decoder();
        if before.is_some_and(|id| added[&id].rstrip) {
            text = text.trim_start();
        }
        if after.is_some_and(|id| added[&id].lstrip) {
            text = text.trim_end();
        }
        match before.and_then(|_| self.continuing()) {
            Some(continuing) => encode(continuing, text),
            None => self.ids(text),
        }
    }

    /// Whether a text beside this special token may have other ids than it has alone.
    pub fn alters_neighbours(&self, special: u32) -> bool {
        let token = &self.inner.get_added_vocabulary().get_added_tokens_decoder()[&special];
        token.lstrip || token.rstrip || self.continuing().is_some()
    }

    fn continuing(&self) -> Option<&tokenizers::Tokenizer> {
        self.continuing
            .get_or_init(|| sentencepiece::continuing(&self.inner))
            .as_ref()
    }

    pub fn pieces(&self, ids: &[u32]) -> Vec<String> {
        ids.iter()
            .map(|&id| self.inner.id_to_token(id).unwrap_or_default())
            .collect()
    }
}

fn encode(tokenizer: &tokenizers::Tokenizer, text: &str) -> Result<Vec<u32>> {
    let encoding = tokenizer.encode_fast(text, false);
    Ok(encoding
        .map_err(|cause| Problem::new(format!("the tokenizer failed: {cause}")))?
        .get_ids()
        .to_vec())
}

fn check_class(
    config: &Map<String, Value>,
    model: &Map<String, Value>,
    is_word_list: bool,
) -> Result<(), Problem> {
    let class = [config, model]
        .into_iter()
        .find_map(|config| config.get("tokenizer_class")?.as_str());
    let is_foreign = |class: &&str| {
        let family = class.trim_end_matches("Fast").trim_end_matches("Tokenizer");
        SPLITTING_CLASSES.contains(&family)
            || (is_word_list && !WORD_PIECE_CLASSES.contains(&family))
    };
    let what = match class.filter(is_foreign) {
        Some(class) => format!("the tokenizer class `{}`", class.escape_debug()),
        None if is_word_list
            && config
                .get("do_basic_tokenize")
                .is_some_and(|it| it == false) =>
        {
            "`do_basic_tokenize = false`".to_owned()
        }
        None => return Ok(()),
    };
    Err(Problem::new(format!(
        "{what} splits text in a way that the native learner lacks"
    ))
    .hint("add `learner = \"transformers\"` to the variant"))
}

fn hash_files(path: &Path, text: &str, config: &Map<String, Value>) -> serde_json::Result<String> {
    if path.ends_with(VOCABULARY) {
        let flag = |key| config.get(key).and_then(Value::as_bool);
        let flags = (
            flag("do_lower_case"),
            flag("strip_accents"),
            flag("tokenize_chinese_chars").unwrap_or(true),
        );
        return Ok(fingerprint::hash(&(
            text.lines().map(str::trim_end).collect::<Vec<_>>(),
            flags,
        )));
    }
    let mut definition: Value = serde_json::from_str(text)?;
    definition.sort_all_objects();
    let parts = [
        "added_tokens",
        "normalizer",
        "pre_tokenizer",
        "model",
        "post_processor",
    ];
    Ok(fingerprint::hash(&parts.map(|part| &definition[part])))
}

fn reads_word_by_word(tokenizer: &tokenizers::Tokenizer) -> bool {
    matches!(
        tokenizer.get_normalizer(),
        None | Some(NormalizerWrapper::BertNormalizer(_))
    ) && matches!(
        tokenizer.get_pre_tokenizer(),
        Some(PreTokenizerWrapper::BertPreTokenizer(_))
    ) && tokenizer
        .get_added_tokens_decoder()
        .values()
        .all(|token| !token.content.contains(char::is_whitespace))
}

/// A text of one token, around which the tokenizer shows its special ones.
fn placeholder(type_id: u32) -> tokenizers::Encoding {
    tokenizers::Encoding::from_tokens(
        vec![tokenizers::Token::new(TEXT, "a".into(), (0, 1))],
        type_id,
    )
}

fn pair_frame(tokenizer: &tokenizers::Tokenizer) -> tokenizers::Result<Frame> {
    let pair = tokenizer.post_process(placeholder(0), Some(placeholder(1)), true)?;
    match pair.get_ids().split(|&id| id == TEXT).collect::<Vec<_>>()[..] {
        [open, between, close] => Ok(Frame {
            open: open.to_vec(),
            between: between.to_vec(),
            close: close.to_vec(),
            second_type: pair.get_type_ids()[open.len() + 1 + between.len()],
        }),
        _ => Err("it does not keep both texts of a pair".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn remembered_words_give_the_ids_of_the_whole_text() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(
            folder.path().join(VOCABULARY),
            "[UNK]\n[CLS]\n[SEP]\ncafe\n##s\nthe\n,\n中",
        )
        .unwrap();
        let tokenizer = Tokenizer::load(folder.path(), &Map::new()).unwrap();
        assert_eq!(tokenizer.ids("The cafés,").unwrap(), [5, 3, 4, 6]);
        for text in [
            "the  The\ncafés, cafe\u{301}s\tthe 中中 The",
            " \u{200b} ca\u{c}fe x The\u{a0}the cafés,",
            "",
        ] {
            assert_eq!(
                tokenizer.ids(text).unwrap(),
                encode(&tokenizer.inner, text).unwrap()
            );
        }
        assert!(
            tokenizer
                .word_cache
                .unwrap()
                .into_inner()
                .unwrap()
                .contains_key("The")
        );
    }
}
