//! A prompt in words, for a model whose tokens are made elsewhere.

use std::collections::BTreeSet;

use serde::Serialize;

use super::prompting::{gap_after, letters};
use super::template::{Field, Rendered, Template};
use super::{Prompt, Style};
use crate::Problem;
use crate::encode::Omitted;

/// One question's prompt, in two forms.
pub(crate) struct Wording {
    /// The system message if there is one, each shot as a user's turn and the assistant's, and the question.
    pub messages: Vec<Message>,
    /// The same without turns. It ends before the white space that goes before a choice.
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Message {
    /// `system`, `user` or `assistant`.
    pub role: &'static str,
    pub content: String,
}

impl Prompt {
    /// It needs no tokenizer, so nothing is cut. The shots are the `examples`. `omit` applies to them and to the question.
    pub fn wording(
        &self,
        passage: &str,
        question: &str,
        options: &[String],
        omit: &BTreeSet<Omitted>,
    ) -> Result<Wording, Problem> {
        let template = Template::parse(self.template(), &[])?;
        let ask = |passage: &str, question: &str, options: &[String]| {
            let passage = if omit.contains(&Omitted::Passage) {
                ""
            } else {
                passage
            };
            let question = if omit.contains(&Omitted::Question) {
                ""
            } else {
                question
            };
            let mut asked = Rendered::default();
            template.render_onto(&mut asked, [passage, question, &list(&template, options)?]);
            Ok::<_, Problem>(asked)
        };
        let mut messages = Vec::new();
        let mut say = |role, content: &str| {
            let content = content.to_owned();
            messages.push(Message { role, content });
        };
        let mut text = String::new();
        if let Some(system) = &self.system {
            say("system", system);
            text += &format!("{system}\n\n");
        }
        for shot in &self.examples {
            let mut asked = ask(&shot.passage, &shot.question, &shot.options)?;
            let choice = self.choices(&shot.options)?[shot.label];
            say("user", &asked.rest);
            say("assistant", choice);
            let gap = gap_after(&mut asked);
            text += &format!("{}{gap}{choice}\n\n", asked.rest);
        }
        let asked = ask(passage, question, options)?;
        say("user", &asked.rest);
        text += asked.rest.trim_end();
        Ok(Wording { messages, text })
    }

    /// What the model says to choose each option: its text, or its letter.
    pub fn choices<'a>(&self, options: &'a [String]) -> Result<Vec<&'a str>, Problem> {
        match self.style {
            Style::Cloze => Ok(options.iter().map(String::as_str).collect()),
            Style::Letter => letters(options.len()),
        }
    }
}

/// What `{options}` stands for.
pub(super) fn list(template: &Template, options: &[String]) -> Result<String, Problem> {
    if !template.has(Field::Options) {
        return Ok(String::new());
    }
    let lines: Vec<_> = letters(options.len())?
        .iter()
        .zip(options)
        .map(|(letter, option)| format!(" {letter}. {option}"))
        .collect();
    Ok(lines.join("\n"))
}
