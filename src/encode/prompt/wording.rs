//! A prompt in words: as one text or as messages, and the reply that each option stands for.

use std::collections::BTreeSet;

use serde::Serialize;

use super::template::{Field, Rendered, Template};
use super::{Prompt, Style};
use crate::Problem;
use crate::encode::Omitted;
use crate::encode::encoding::only_blank;

const LETTERS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";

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

#[derive(Default)]
pub(super) struct Templates {
    pub whole: Template,
    /// What goes before a question whose blank is filled.
    before_question: Template,
}

#[derive(Clone, Copy)]
pub(super) struct Asked<'a> {
    pub passage: &'a str,
    pub question: &'a str,
    pub options: &'a [String],
}

/// What the model says to choose an option.
pub(super) struct Reply {
    /// Its start, which is only read.
    pub given: String,
    pub scored: String,
}

pub(super) struct Writer<'a> {
    pub prompt: &'a Prompt,
    pub templates: &'a Templates,
    pub omit: &'a BTreeSet<Omitted>,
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
        let writer = Writer {
            prompt: self,
            templates: &self.parse(&[])?,
            omit,
        };
        let asked = writer.shown(passage, question, options);
        Ok(Wording {
            messages: writer.messages(asked)?,
            text: writer.text(asked)?.rest.trim_end().to_owned(),
        })
    }

    /// What the model says to choose each option: its text, or its letter.
    pub fn choices<'a>(&self, options: &'a [String]) -> Result<Vec<&'a str>, Problem> {
        match self.style {
            Style::Cloze => Ok(options.iter().map(String::as_str).collect()),
            Style::Letter => letters(options.len()),
        }
    }

    pub(super) fn parse(&self, special_tokens: &[(String, u32)]) -> Result<Templates, Problem> {
        let before_question = match &self.template {
            Some(template) => template.split("{question}").next().unwrap_or_default(),
            None => "{passage}\n",
        };
        Ok(Templates {
            whole: Template::parse(self.template(), special_tokens)?,
            before_question: Template::parse(before_question, special_tokens)?,
        })
    }
}

impl Writer<'_> {
    pub fn messages(&self, asked: Asked<'_>) -> Result<Vec<Message>, Problem> {
        let message = |role, content| Message { role, content };
        let user = |asked| {
            let mut text = Rendered::default();
            self.ask(&self.templates.whole, asked, &mut text)?;
            Ok::<_, Problem>(message("user", text.rest))
        };
        let mut messages =
            Vec::from_iter(self.system().map(|text| message("system", text.to_owned())));
        for (shot, answer) in self.solved()? {
            messages.extend([user(shot)?, message("assistant", answer)]);
        }
        messages.push(user(asked)?);
        Ok(messages)
    }

    /// It ends where a reply starts.
    pub fn text(&self, asked: Asked<'_>) -> Result<Rendered, Problem> {
        let mut text = self.preamble()?;
        self.lead_to_reply(asked, &mut text).map(|()| text)
    }

    /// What every text starts with.
    pub fn preamble(&self) -> Result<Rendered, Problem> {
        let mut text = Rendered::default();
        text.rest
            .extend(self.system().map(|system| format!("{system}\n\n")));
        for (shot, answer) in self.solved()? {
            self.lead_to_reply(shot, &mut text)?;
            text.rest += &format!("{answer}\n\n");
        }
        Ok(text)
    }

    /// One for each option.
    pub fn replies(&self, asked: Asked<'_>) -> Result<Vec<Reply>, Problem> {
        let choices = self.prompt.choices(asked.options)?.into_iter();
        let Some([before, after]) = self.around_blank(asked.question) else {
            let reply = |choice: &str| Reply {
                given: String::new(),
                scored: choice.to_owned(),
            };
            return Ok(choices.map(reply).collect());
        };
        // Without a passage, only what follows an option can tell for it. A control is scored as its arm is.
        let has_passage = !asked.passage.trim().is_empty() || self.omit.contains(&Omitted::Passage);
        let reply = |option: &str| {
            let option = option.trim();
            if has_passage || after.is_empty() {
                return Reply {
                    given: before.clone(),
                    scored: format!("{option}{after}"),
                };
            }
            let space = if after.starts_with(' ') { " " } else { "" };
            Reply {
                given: format!("{before}{option}{space}"),
                scored: after.trim_start().to_owned(),
            }
        };
        Ok(choices.map(reply).collect())
    }

    /// What goes before an option and after it, each with its space. An end without a word is left out.
    fn around_blank(&self, question: &str) -> Option<[String; 2]> {
        let blank = only_blank(question).filter(|_| self.prompt.fill_blank)?;
        let is_apart = |c: char| c.is_whitespace() || c.is_alphanumeric();
        let before = question[..blank.start].trim_start();
        let after = &question[blank.end..];
        let space = |is_wanted| if is_wanted { " " } else { "" };
        Some([
            format!("{}{}", before.trim_end(), space(before.ends_with(is_apart))),
            match after.contains(char::is_alphanumeric) {
                true => format!("{}{}", space(after.starts_with(is_apart)), after.trim()),
                false => String::new(),
            },
        ])
    }

    fn system(&self) -> Option<&str> {
        self.prompt
            .system
            .as_deref()
            .filter(|text| !text.is_empty())
    }

    /// Each shot, and its answer.
    fn solved(&self) -> Result<Vec<(Asked<'_>, String)>, Problem> {
        let mut solved = Vec::new();
        for shot in &self.prompt.examples {
            let asked = self.shown(&shot.passage, &shot.question, &shot.options);
            let Reply { given, scored } = self.replies(asked)?.swap_remove(shot.label);
            solved.push((asked, given + &scored));
        }
        Ok(solved)
    }

    fn shown<'a>(&self, passage: &'a str, question: &'a str, options: &'a [String]) -> Asked<'a> {
        let unless_omitted = |part, text| if self.omit.contains(&part) { "" } else { text };
        Asked {
            passage: unless_omitted(Omitted::Passage, passage),
            question: unless_omitted(Omitted::Question, question),
            options,
        }
    }

    fn lead_to_reply(&self, asked: Asked<'_>, text: &mut Rendered) -> Result<(), Problem> {
        if self.around_blank(asked.question).is_some() {
            return self.ask(&self.templates.before_question, asked, text);
        }
        self.ask(&self.templates.whole, asked, text)?;
        if !text.rest.ends_with(char::is_whitespace) {
            text.rest.push(' ');
        }
        Ok(())
    }

    fn ask(
        &self,
        template: &Template,
        asked: Asked<'_>,
        text: &mut Rendered,
    ) -> Result<(), Problem> {
        let mut lines = Vec::new();
        if template.has(Field::Options) {
            let lettered = letters(asked.options.len())?.into_iter().zip(asked.options);
            lines.extend(lettered.map(|(letter, option)| format!(" {letter}. {option}")));
        }
        template.render_onto(text, [asked.passage, asked.question, &lines.join("\n")]);
        Ok(())
    }
}

fn letters(count: usize) -> Result<Vec<&'static str>, Problem> {
    let letters = (0..count)
        .map(|index| LETTERS.get(index..=index))
        .collect::<Option<_>>();
    letters.ok_or_else(|| {
        Problem::new(format!(
            "a question has {count} options, and there are {} letters",
            LETTERS.len()
        ))
        .hint("use the `cloze` style")
    })
}
