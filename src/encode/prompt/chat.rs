//! Messages in a model's chat template, as Transformers' `apply_chat_template` renders them.

use std::fmt::Write;

use chrono::NaiveDate;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, ErrorKind};
use regex::{Captures, Regex};
use serde_json::{Map, Value, json};

use super::template::Rendered;
use super::wording::Message;
use crate::Problem;

const NAME: &str = "chat_template";
/// A special token in a message goes through the template as its number between two of these, and so stays text.
/// It is a noncharacter, which Unicode keeps for such uses.
const ESCAPE: &str = "\u{FDD0}";
/// Ends a template that would never end, and is far more than the longest prompt takes.
const FUEL: u64 = 2_000_000;

pub(super) struct ChatTemplate {
    environment: Environment<'static>,
    variables: Map<String, Value>,
    /// The special tokens with their ids, and [`ESCAPE`] without one. The longest come first.
    marks: Vec<(String, Option<u32>)>,
    any_mark: Regex,
    escaped_mark: Regex,
}

impl ChatTemplate {
    pub fn new(
        source: &str,
        variables: &Map<String, Value>,
        special_tokens: Vec<(String, u32)>,
    ) -> Result<Self, Problem> {
        let mut marks: Vec<_> = special_tokens
            .into_iter()
            .filter(|(token, _)| !token.is_empty())
            .map(|(token, id)| (token, Some(id)))
            .chain([(ESCAPE.to_owned(), None)])
            .collect();
        marks.sort_by_key(|(mark, id)| (std::cmp::Reverse(mark.len()), *id));
        let choices: Vec<_> = marks.iter().map(|(mark, _)| regex::escape(mark)).collect();
        let regex =
            |pattern: String| Regex::new(&pattern).map_err(|cause| Problem::new(cause.to_string()));
        Ok(Self {
            environment: environment(source).map_err(failure)?,
            variables: variables.clone(),
            any_mark: regex(choices.join("|"))?,
            escaped_mark: regex(format!("{ESCAPE}([0-9]+){ESCAPE}"))?,
            marks,
        })
    }

    /// It ends where the assistant's reply starts.
    pub fn render(&self, messages: &[Message]) -> Result<Rendered, Problem> {
        let messages: Vec<_> = messages
            .iter()
            .map(
                |message| json!({ "role": message.role, "content": self.escape(&message.content) }),
            )
            .collect();
        let mut context = json!({ "tools": null, "documents": null });
        for (name, value) in &self.variables {
            context[name] = value.clone();
        }
        context["messages"] = messages.into();
        context["add_generation_prompt"] = true.into();
        let text = self
            .environment
            .get_template(NAME)
            .and_then(|template| template.render(Serde(&context)))
            .map_err(failure)?;

        let mut rendered = Rendered::default();
        let mut done = 0;
        for found in self.any_mark.find_iter(&text) {
            if let Some(id) = self.marks[self.number(found.as_str())].1 {
                let before = self.unescape(&text[done..found.start()]);
                rendered.closed.push((before, id));
                done = found.end();
            }
        }
        rendered.rest = self.unescape(&text[done..]);
        Ok(rendered)
    }

    /// Some templates pass over a role that they don't know, without a word.
    pub fn check_shows(&self, messages: &[Message]) -> Result<(), Problem> {
        let numbered = |(index, message): (usize, &Message)| Message {
            role: message.role,
            content: format!("message{index}end"),
        };
        let probes: Vec<_> = messages.iter().enumerate().map(numbered).collect();
        let Rendered { closed, rest } = self.render(&probes)?;
        let text: String = closed
            .into_iter()
            .map(|(text, _)| text)
            .chain([rest])
            .collect();
        match probes.iter().find(|probe| !text.contains(&probe.content)) {
            Some(lost) => Err(hinted(format!(
                "the chat template leaves out a message of the role `{}`",
                lost.role
            ))),
            None => Ok(()),
        }
    }

    fn number(&self, mark: &str) -> usize {
        self.marks
            .iter()
            .position(|(known, _)| known == mark)
            .expect("the pattern finds only marks")
    }

    fn escape(&self, text: &str) -> String {
        let escaped = |found: &Captures<'_>| format!("{ESCAPE}{}{ESCAPE}", self.number(&found[0]));
        self.any_mark.replace_all(text, escaped).into_owned()
    }

    fn unescape(&self, text: &str) -> String {
        let mark = |found: &Captures<'_>| {
            let mark = found[1]
                .parse()
                .ok()
                .and_then(|at: usize| self.marks.get(at));
            mark.map_or(&found[0], |(mark, _)| mark).to_owned()
        };
        self.escaped_mark.replace_all(text, mark).into_owned()
    }
}

fn environment(source: &str) -> Result<Environment<'static>, minijinja::Error> {
    let mut environment = Environment::new();
    environment.set_syntax(
        SyntaxConfig::builder()
            .trim_blocks(true)
            .lstrip_blocks(true)
            .build()?,
    );
    environment.set_fuel(Some(FUEL));
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    environment.add_function("raise_exception", |message: String| {
        Err::<String, _>(minijinja::Error::new(ErrorKind::InvalidOperation, message))
    });
    environment.add_function("strftime_now", strftime_now);
    environment.add_template_owned(NAME, source.to_owned())?;
    Ok(environment)
}

/// A trial must not depend on the day. This is the one that Llama 3's templates take where they have no clock.
fn strftime_now(format: &str) -> Result<String, minijinja::Error> {
    let now = NaiveDate::from_ymd_opt(2024, 7, 26)
        .and_then(|day| day.and_hms_opt(0, 0, 0))
        .expect("it is a time");
    let mut text = String::new();
    write!(text, "{}", now.format(format)).map_err(|_| {
        minijinja::Error::new(ErrorKind::InvalidOperation, "unknown format of a date")
    })?;
    Ok(text)
}

fn failure(cause: minijinja::Error) -> Problem {
    hinted(format!("the chat template fails: {cause}"))
}

fn hinted(message: String) -> Problem {
    Problem::new(message).hint(
        "if the model takes no `system`, put that text into `template`; `chat_template` replaces the model's own",
    )
}
