//! The usual ways in which a checkpoint is incomplete, or is not the model that we would compute.

use std::path::Path;

use serde_json::{Map, Value};

use super::published::FORMS;
use super::published::check_pointer;
use super::{CONFIG, Checkpoint};
use crate::base::files::{self, MIB};
use crate::encode::Tokenizer;
use crate::nn::encoders::ELSEWHERE;
use crate::{Problem, Registry};

/// In any family, these change what the weights mean.
const UNSUPPORTED_KEYS: [&str; 3] = ["quantization_config", "pruned_heads", "add_cross_attention"];

/// The first BERT releases don't state their type.
pub(super) fn family_of(config: &Map<String, Value>) -> &str {
    config
        .get("model_type")
        .and_then(Value::as_str)
        .unwrap_or("bert")
}

/// A file that cannot be read is left for the other checks to explain.
pub(super) fn check_family(registry: &Registry, config_path: &Path) -> Result<(), Problem> {
    let Ok(config) = files::read_json(config_path, 16 * MIB) else {
        return Ok(());
    };
    let family = family_of(&config);
    registry.entry("encoder", family).map(drop).map_err(|_| {
        let known: Vec<_> = registry
            .entries()
            .filter(|(kind, ..)| *kind == "encoder")
            .map(|(_, name, _)| name)
            .collect();
        let known = known.join("`, `");
        Problem::new(format!(
            "the native learner has no encoder of the family `{}`, only `{known}`",
            family.escape_debug()
        ))
        .hint("add `learner = \"transformers\"` to the variant, or to the top of the spec")
    })
}

pub(super) fn check_config(config: &Map<String, Value>) -> Result<(), Problem> {
    let is_set =
        |value: &Value| value == true || value.as_object().is_some_and(|table| !table.is_empty());
    match UNSUPPORTED_KEYS
        .into_iter()
        .find(|&key| config.get(key).is_some_and(is_set))
    {
        Some(key) => Err(Problem::new(format!(
            "`{key}` is set, and the native learner does not apply it"
        ))
        .hint(ELSEWHERE)),
        None => Ok(()),
    }
}

pub(super) fn check_files(folder: &Path) -> Result<(), Problem> {
    [CONFIG]
        .into_iter()
        .chain(Tokenizer::FILES)
        .try_for_each(|name| check_pointer(&folder.join(name)))?;
    let (message, hint) = if !folder.join(CONFIG).exists() {
        (
            format!("the folder has no {CONFIG}"),
            "name a trial's folder, or one that `save_pretrained` wrote",
        )
    } else if !FORMS.iter().any(|name| folder.join(name).exists()) {
        (
            format!("the checkpoint has no {} or {}", FORMS[0], FORMS[2]),
            "save it with `save_pretrained(folder)`",
        )
    } else {
        return Ok(());
    };
    Err(Problem::in_file(folder, message).hint(hint))
}

impl Checkpoint {
    pub(super) fn check_tokenizer(&self) -> Result<(), Problem> {
        let tokens = self.tokenizer.size();
        let rows = self.transformer.vocabulary;
        let message = if tokens > rows {
            format!("the tokenizer has {tokens} tokens, and the model has {rows}")
        } else if !self.is_language_model() && self.tokenizer.frame.open.is_empty() {
            "the tokenizer puts no special token before a pair of texts".to_owned()
        } else {
            return Ok(());
        };
        Err(Problem::in_file(&self.folder, message).hint("the tokenizer belongs to another model"))
    }

    /// Rows of the word table that no token reaches.
    pub fn spare_rows(&self) -> usize {
        self.transformer.vocabulary - self.tokenizer.size()
    }
}
