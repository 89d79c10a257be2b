//! A prompt's text, with places for a question's parts.

use std::sync::LazyLock;

use regex::Regex;

use crate::Problem;

const FIELDS: [(&str, Field); 3] = [
    ("passage", Field::Passage),
    ("question", Field::Question),
    ("options", Field::Options),
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Field {
    Passage,
    Question,
    Options,
}

#[derive(PartialEq)]
enum Piece {
    Text(String),
    Special(u32),
    Field(Field),
}

/// Its lines, each with its line break.
#[derive(Default)]
pub(super) struct Template(Vec<Vec<Piece>>);

/// Text with special tokens in it. Only a template can put one there, so whatever a question holds stays text.
#[derive(Clone, Default)]
pub(super) struct Rendered {
    /// Each special token, after the text before it.
    pub closed: Vec<(String, u32)>,
    pub rest: String,
}

impl Template {
    /// Refuses what was meant for a field or a line break, and would be read as plain text.
    pub fn check_syntax(text: &str) -> Result<(), Problem> {
        static FOREIGN: LazyLock<Regex> = LazyLock::new(|| {
            let jinja = r"\{\{[^{}]*\}\}|\{%[^{}]*%\}";
            let near_field = r"\{\s*(?i:passage|question|options)\s*\}|\{\w+\[\d+\]\}";
            Regex::new(&format!("{jinja}|{near_field}")).expect("it is valid")
        });
        let is_field = |mark: &str| FIELDS.iter().any(|(name, _)| mark == format!("{{{name}}}"));
        if let Some(mark) = FOREIGN
            .find_iter(text)
            .find(|mark| !is_field(mark.as_str()))
        {
            let problem = Problem::new(format!(
                "the template has `{}`, which is no part of a question",
                mark.as_str().escape_debug()
            ));
            return Err(problem.hint(
                "a template is not Jinja: write `{passage}`, `{question}` or `{options}`, in single braces",
            ));
        }
        let is_unclosed = |start: &&str| {
            text.match_indices(start)
                .any(|(at, _)| !text[at + start.len()..].starts_with('}'))
        };
        let unclosed = ["{passage", "{question", "{options"]
            .into_iter()
            .find(is_unclosed);
        let message = if let Some(start) = unclosed {
            format!("the template has `{start}` without its closing brace")
        } else if text.contains("\\n") && !text.contains('\n') {
            "the template has `\\n` and no line break; TOML makes one of it only between double quotes".to_owned()
        } else {
            return Ok(());
        };
        Err(Problem::new(message))
    }

    pub fn parse(text: &str, special_tokens: &[(String, u32)]) -> Result<Self, Problem> {
        let mut specials: Vec<_> = special_tokens
            .iter()
            .filter(|(token, _)| !token.is_empty() && text.contains(token))
            .collect();
        specials.sort_by_key(|(token, _)| std::cmp::Reverse(token.len()));
        let choices = specials
            .iter()
            .map(|(token, _)| regex::escape(token))
            .chain([r"\{[a-z_]+\}".to_owned()]);
        let marks = Regex::new(&choices.collect::<Vec<_>>().join("|"))
            .map_err(|cause| Problem::new(cause.to_string()))?;
        let piece = |mark: &str| match specials.iter().find(|(token, _)| token == mark) {
            Some((_, id)) => Ok(Piece::Special(*id)),
            None => {
                let name = mark.trim_matches(['{', '}']);
                let field = FIELDS
                    .iter()
                    .find(|(known, _)| *known == name)
                    .map(|(_, field)| Piece::Field(*field));
                let unknown = Problem::new(format!(
                    "the template has `{mark}`, which is no part of a question"
                ));
                field.ok_or_else(|| unknown.suggest(name, FIELDS.map(|(known, _)| known)))
            }
        };
        let line = |line: &str| {
            let mut pieces = Vec::new();
            let mut done = 0;
            for mark in marks.find_iter(line) {
                pieces.extend([
                    Piece::Text(line[done..mark.start()].to_owned()),
                    piece(mark.as_str())?,
                ]);
                done = mark.end();
            }
            pieces.push(Piece::Text(line[done..].to_owned()));
            Ok(pieces)
        };
        text.split_inclusive('\n')
            .map(line)
            .collect::<Result<_, _>>()
            .map(Self)
    }

    pub fn has(&self, field: Field) -> bool {
        self.0
            .iter()
            .flatten()
            .any(|piece| *piece == Piece::Field(field))
    }

    /// `fields` are in the order of [`Field`]. Without a passage, a line that is there only for it is left out.
    pub fn render_onto(&self, rendered: &mut Rendered, fields: [&str; 3]) {
        let is_for_passage = |line: &[Piece]| {
            line.iter()
                .filter(|piece| !matches!(piece, Piece::Text(_)))
                .eq([&Piece::Field(Field::Passage)])
        };
        let has_passage = !fields[Field::Passage as usize].trim().is_empty();
        for piece in self
            .0
            .iter()
            .filter(|line| has_passage || !is_for_passage(line))
            .flatten()
        {
            match piece {
                Piece::Text(text) => rendered.rest += text,
                Piece::Field(field) => rendered.rest += fields[*field as usize],
                Piece::Special(id) => rendered
                    .closed
                    .push((std::mem::take(&mut rendered.rest), *id)),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_template_has_special_tokens_and_fields() {
        let template = Template::parse(
            "<s>Read: {\nText: {passage}\n{question}</s>",
            &[("<s>".into(), 1), ("</s>".into(), 2)],
        );
        let rendered = |passage| {
            let mut rendered = Rendered::default();
            template
                .as_ref()
                .unwrap()
                .render_onto(&mut rendered, [passage, "Why?", ""]);
            rendered.closed
        };
        assert_eq!(
            rendered("<s> {question}"),
            [
                (String::new(), 1),
                ("Read: {\nText: <s> {question}\nWhy?".into(), 2)
            ]
        );
        assert_eq!(rendered(" ")[1].0, "Read: {\nWhy?");
        assert!(
            Template::parse("{article}", &[])
                .is_err_and(|problem| problem.message.contains("`{article}`"))
        );
    }
}
