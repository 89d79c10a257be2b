//! Questions as text that a language model continues.

mod prompting;
mod template;
mod wording;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::prompting::Prompting;
use self::template::{Field, Rendered, Template};
pub(crate) use self::wording::{Message, Wording};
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
    #[serde(skip)]
    parsed: Template,
    /// The shots, as the text that every prompt starts with.
    #[serde(skip)]
    preamble: Rendered,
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
            parsed: Template::default(),
            preamble: Rendered::default(),
        }
    }
}

impl Component for Prompt {
    fn check(&self) -> Result<(), Problem> {
        let template = Template::parse(self.template(), &[])?;
        let text = self.template();
        let unclosed = ["{passage", "{question", "{options"]
            .into_iter()
            .find(|start| {
                text.match_indices(start)
                    .any(|(at, _)| !text[at + start.len()..].starts_with('}'))
            });
        let message = if let Some(start) = unclosed {
            format!("the template has `{start}` without its closing brace")
        } else if text.contains("\\n") && !text.contains('\n') {
            "the template has `\\n` and no line break; TOML makes one of it only between double quotes".to_owned()
        } else if !template.has(Field::Question) && !template.has(Field::Passage) {
            "the template has neither `{question}` nor `{passage}`".to_owned()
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
        self.parsed = Template::parse(self.template(), &context.tokenizer.special_tokens())?;
        self.preamble = Prompting {
            prompt: self,
            model: context,
        }
        .check_and_render_shots()?;
        Ok(())
    }

    fn shots(&self, pool: ShotPool<'_>) -> Result<Vec<Shot>, Problem> {
        if self.shots == 0 || !self.examples.is_empty() {
            return Ok(self.examples.clone());
        }
        pool.draw(self.shots, Seed::new(self.shot_seed))
    }

    fn shows_option_order(&self, _: &Context) -> bool {
        self.parsed.has(Field::Options)
    }
}
