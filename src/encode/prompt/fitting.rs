//! Whether a prompt's settings fit a model's special tokens and chat template.

use serde_json::json;

use super::{PROMPT, Prompt};
use crate::encode::{Layout, SavedChat, Tokenizer};
use crate::{Choice, Problem};

const THINKING: &str = "enable_thinking";

impl Prompt {
    /// None for another layout.
    pub fn from_choice(choice: &Choice<dyn Layout>) -> Option<Self> {
        let mut settings = json!(choice);
        settings
            .as_object_mut()?
            .shift_remove("type")
            .filter(|name| name == PROMPT)?;
        serde_json::from_value(settings).ok()
    }

    /// With the model's special tokens written into it. None without `chat`.
    pub fn whole_chat_template(&self, tokenizer: &Tokenizer) -> Result<Option<String>, Problem> {
        if !self.is_chat() {
            return Ok(None);
        }
        let saved = &tokenizer.chat;
        let template = self.chat_template.as_ref().or(saved.template.as_ref());
        let template = template.ok_or_else(|| {
            Problem::new("the model has no chat template").hint(format!(
                "name an instruction-tuned model, or write one as `chat_template`; if the model on the hub has a {0}, \
                fetch it with `hf download MODEL {0}`",
                SavedChat::FILE
            ))
        })?;
        Ok(Some(
            saved.self_contained(template, &self.chat_template_kwargs),
        ))
    }

    /// What may keep the model from doing its best. It follows the model's name.
    pub fn notice(&self, tokenizer: &Tokenizer) -> Option<&'static str> {
        if self.is_chat() {
            let thinks = self.chat_template.as_ref()?.contains(THINKING)
                && !self.chat_template_kwargs.contains_key(THINKING);
            return thinks.then_some(
                "may expect to think first, and is scored on the start of its reply; \
                set `input.layout.chat_template_kwargs.enable_thinking = false`",
            );
        }
        let is_untemplated = self.chat.is_none()
            && tokenizer.chat.template.is_some()
            && self.turn_mark(tokenizer).is_none();
        is_untemplated.then_some(
            "has a chat template, as instruction-tuned models do, and is scored without it; \
            in a spec, set `input.layout.chat` to true to use it, or to false if that is meant",
        )
    }

    /// Whether the template has a special token that changes how the text beside it is tokenised.
    pub fn has_altered_text(&self, tokenizer: &Tokenizer) -> bool {
        self.special_tokens(tokenizer)
            .any(|(_, id)| tokenizer.alters_neighbours(id))
    }

    /// Another model's chat template would be read as plain text, and its own would be there twice.
    pub(super) fn check_special_tokens(&self, tokenizer: &Tokenizer) -> Result<(), Problem> {
        // TinyLlama's `<|user|>` is no token, and yet its own.
        let own = tokenizer.chat.template.as_deref().unwrap_or_default();
        let foreign = self
            .marks()
            .find(|mark| !tokenizer.has_token(mark) && !own.contains(mark));
        let (mark, fault, hint) = match (foreign, self.turn_mark(tokenizer)) {
            (_, Some(mark)) if self.is_chat() => (
                mark,
                "and `chat` adds the model's special tokens itself",
                "leave only the text of the user's message in `template`",
            ),
            (Some(mark), _) => (
                mark.to_owned(),
                "which is no token of this model",
                "leave such tokens out, and set `chat = true` for the model's own chat template",
            ),
            _ => return Ok(()),
        };
        let message = format!("the template has `{}`, {fault}", mark.escape_debug());
        Err(Problem::new(message).hint(hint))
    }

    /// A sign that the template spells out turns.
    fn turn_mark(&self, tokenizer: &Tokenizer) -> Option<String> {
        let special = self.special_tokens(tokenizer).map(|(token, _)| token).min();
        special.or(self.marks().next().map(String::from))
    }

    fn special_tokens(&self, tokenizer: &Tokenizer) -> impl Iterator<Item = (String, u32)> {
        let all = tokenizer.special_tokens().into_iter();
        all.filter(|(token, _)| !token.is_empty() && self.template().contains(token))
    }

    /// What looks like a special token.
    fn marks(&self) -> impl Iterator<Item = &str> {
        let template = self.template();
        template
            .match_indices("<|")
            .filter_map(|(at, _)| Some(&template[at..at + template[at..].find("|>")? + 2]))
    }
}
