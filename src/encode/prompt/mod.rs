//! Questions as text that a language model continues.

mod chat;
mod fitting;
mod prompting;
mod template;
mod wording;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use self::chat::ChatTemplate;
use self::prompting::Prompting;
use self::template::{Field, Template};
use self::wording::Templates;
pub(crate) use self::wording::Wording;
use super::{Context, Frame, Input, Layout, Question, Shot, ShotPool};
use crate::{Component, Problem, Result, Seed};

pub(crate) const PROMPT: &str = "prompt";

/// For language models: the question as a text, which each option continues.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Prompt {
    /// What continues the text.
    #[schemars(extend("baseline" = "cloze"))]
    style: Style,
    /// The text, with `{passage}`, `{question}` and, for the lettered list, `{options}`. By default, the style's.
    template: Option<String>,
    /// Solved training questions that go first. They are not trained on.
    #[schemars(extend("baseline" = 0))]
    shots: usize,
    /// Chooses the shots.
    #[schemars(extend("baseline" = 0))]
    shot_seed: u64,
    /// Shots of your own, each with `passage`, `question`, `options` and a `label` from 0. A trial's record has its shots here.
    #[schemars(extend("baseline" = []))]
    examples: Vec<Shot>,
    /// Read once what texts start with in common. Without dropout, this changes only the speed.
    #[schemars(extend("baseline" = true))]
    share: bool,
    /// Put the prompt into the model's own chat template, with the shots as turns.
    #[schemars(extend("baseline" = false))]
    pub chat: Option<bool>,
    /// An instruction that goes first: the system message or, without `chat`, a paragraph.
    system: Option<String>,
    /// A chat template in Jinja, in place of the model's own. A trial's record has the one that it used here.
    pub chat_template: Option<String>,
    /// Variables for the chat template, such as `enable_thinking = false`.
    #[schemars(extend("baseline" = {}))]
    pub chat_template_kwargs: Map<String, Value>,
    /// Where a question has one blank, score it with each option in the blank.
    #[schemars(extend("baseline" = false))]
    fill_blank: bool,
    #[serde(skip)]
    parsed: Templates,
    #[serde(skip)]
    conversation: Option<ChatTemplate>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Style {
    /// The option's text.
    Cloze,
    /// Its letter.
    Letter,
}

impl Default for Prompt {
    fn default() -> Self {
        Self {
            style: Style::Cloze,
            template: None,
            shots: 0,
            shot_seed: 0,
            examples: Vec::new(),
            share: true,
            chat: None,
            system: None,
            chat_template: None,
            chat_template_kwargs: Map::new(),
            fill_blank: false,
            parsed: Templates::default(),
            conversation: None,
        }
    }
}

impl Component for Prompt {
    fn check(&self) -> Result<(), Problem> {
        let template = Template::parse(self.template(), &[])?;
        Template::check_syntax(self.template())?;
        let message = if !template.has(Field::Question) && !template.has(Field::Passage) {
            "the template has neither `{question}` nor `{passage}`".to_owned()
        } else if self.fill_blank && (self.style == Style::Letter || !template.has(Field::Question))
        {
            "`fill_blank` needs the `cloze` style, and `{question}` in the template".to_owned()
        } else if !self.chat_template_kwargs.is_empty() && self.chat.is_none() && !self.is_chat() {
            "`chat_template_kwargs` does nothing without `chat = true`".to_owned()
        } else if self.style == Style::Letter && !template.has(Field::Options) {
            "the `letter` style needs `{options}` in its template, or the letters mean nothing"
                .to_owned()
        } else if !self.examples.is_empty() && ![0, self.examples.len()].contains(&self.shots) {
            format!(
                "there are {} `examples` for {} `shots`",
                self.examples.len(),
                self.shots
            )
        } else if let Some(shot) = self
            .examples
            .iter()
            .find(|shot| shot.label >= shot.options.len())
        {
            format!(
                "an example has the label {} and {} options; labels count from 0",
                shot.label,
                shot.options.len()
            )
        } else {
            return Ok(());
        };
        Err(Problem::new(message))
    }
}

impl Prompt {
    fn is_chat(&self) -> bool {
        self.chat.unwrap_or(self.chat_template.is_some())
    }

    fn template(&self) -> &str {
        self.template.as_deref().unwrap_or(match self.style {
            Style::Cloze => "{passage}\nQuestion: {question}\nAnswer:",
            Style::Letter => "{passage}\nQuestion: {question}\n{options}\nAnswer:",
        })
    }
}

impl Layout for Prompt {
    fn shortest(&self, _: &Frame) -> usize {
        2
    }

    fn arrange(&self, questions: &[Question<'_>], context: &Context) -> Result<Vec<Input>> {
        questions
            .iter()
            .map(|question| {
                Prompting {
                    prompt: self,
                    model: context,
                }
                .arrange(question)
            })
            .collect()
    }

    fn is_for_language_models(&self) -> bool {
        true
    }

    fn prepare(&mut self, context: &Context) -> Result<(), Problem> {
        let tokenizer = &context.tokenizer;
        self.check_special_tokens(tokenizer)?;
        self.parsed = self.parse(&tokenizer.special_tokens())?;
        if let Some(source) = self.whole_chat_template(tokenizer)? {
            let chat = ChatTemplate::new(
                &source,
                &self.chat_template_kwargs,
                tokenizer.special_tokens(),
            )?;
            self.conversation = Some(chat);
        }
        Prompting {
            prompt: self,
            model: context,
        }
        .check()
    }

    fn shots(&self, pool: ShotPool<'_>) -> Result<Vec<Shot>, Problem> {
        if self.shots == 0 || !self.examples.is_empty() {
            return Ok(self.examples.clone());
        }
        pool.draw(self.shots, Seed::new(self.shot_seed))
    }

    fn shows_option_order(&self, _: &Context) -> bool {
        self.parsed.whole.has(Field::Options)
    }
}
