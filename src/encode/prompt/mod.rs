//! Questions as text that a language model continues.

mod prompting;
mod template;
mod tree;

pub(crate) use prompting::Prompting;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::template::{Field, Template};
use crate::component::Kind;
use crate::data::{Example, Passage, Sets, Split};
use crate::{Component, Problem, Seed};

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
    pub examples: Vec<Shot>,
    /// Read once what texts start with in common. Without dropout, this changes only the speed.
    #[schemars(extend("baseline" = true))]
    share: bool,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Style {
    /// The option's text.
    Cloze,
    /// Its letter.
    Letter,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Normalize {
    /// Nothing, as for the harness's `acc`.
    #[default]
    None,
    /// Divide by its characters, as for `acc_norm`.
    Characters,
    /// Divide by its tokens.
    Tokens,
    /// Subtract its log-probability after no context, as for `acc_mutual_info`.
    Pmi,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Shot {
    #[serde(default)]
    passage: String,
    question: String,
    options: Vec<String>,
    /// The right option, counted from 0.
    label: usize,
}

impl Default for Prompt {
    fn default() -> Self {
        Self { style: Style::Cloze, template: None, shots: 0, shot_seed: 0, examples: Vec::new(), share: true }
    }
}

/// It needs text, which no [`Layout`](super::Layout) is given.
impl Kind for Prompt {
    const NAME: &'static str = "layout";
}

impl Component for Prompt {
    fn check(&self) -> Result<(), Problem> {
        let template = Template::parse(self.template(), &[])?;
        let text = self.template();
        let unclosed = ["{passage", "{question", "{options"]
            .into_iter()
            .find(|start| text.match_indices(start).any(|(at, _)| !text[at + start.len()..].starts_with('}')));
        let message = if let Some(start) = unclosed {
            format!("the template has `{start}` without its closing brace")
        } else if text.contains("\\n") && !text.contains('\n') {
            "the template has `\\n` and no line break; TOML makes one of it only between double quotes".to_owned()
        } else if !template.has(Field::Question) && !template.has(Field::Passage) {
            "the template has neither `{question}` nor `{passage}`".to_owned()
        } else if self.style == Style::Letter && !template.has(Field::Options) {
            "the `letter` style needs `{options}` in its template, or the letters mean nothing".to_owned()
        } else if !self.examples.is_empty() && ![0, self.examples.len()].contains(&self.shots) {
            format!("there are {} `examples` for {} `shots`", self.examples.len(), self.shots)
        } else if let Some(shot) = self.examples.iter().find(|shot| shot.label >= shot.options.len()) {
            format!("an example has the label {} and {} options; labels count from 0", shot.label, shot.options.len())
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

    /// Fills in the examples, unless they are given. Fewer shots are the first of more.
    pub fn draw_shots(&mut self, sets: &Sets) -> Result<(), Problem> {
        if self.shots == 0 || !self.examples.is_empty() {
            return Ok(());
        }
        let seed = Seed::new(self.shot_seed).of("shots");
        let training = sets.iter().flat_map(|(name, set)| set.split(Split::Train).iter().map(move |one| (name, one)));
        let mut all: Vec<_> = training.collect();
        if all.len() < self.shots {
            let problem = Problem::new(format!(
                "{} shots need as many training questions that copy no dev or test passage, and there are {}",
                self.shots,
                all.len()
            ));
            return Err(problem.hint("add a set with a training split, or write the shots as `examples`"));
        }
        all.sort_by_cached_key(|(set, example)| seed.of(set).of(&example.question().id).value());
        let shot = |(_, example): (_, &Example)| {
            let (passage, asked) = (example.passage().text.clone(), example.question());
            Some(Shot { passage, question: asked.text.clone(), options: asked.options.clone(), label: asked.label? })
        };
        self.examples = all.into_iter().filter_map(shot).take(self.shots).collect();
        Ok(())
    }
}

impl Shot {
    /// Its id is the number.
    pub fn as_passage(&self, number: usize) -> Passage {
        let mut passage = Passage::new(number.to_string(), &self.passage, None);
        passage.ask(&self.question, self.options.clone(), Some(self.label));
        passage
    }

    pub fn is(&self, example: &Example) -> bool {
        let asked = example.question();
        (&self.question, &self.options, &self.passage) == (&asked.text, &asked.options, &example.passage().text)
    }
}
