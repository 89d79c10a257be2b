//! From a question's text to the tokens of its context and continuations.

use std::collections::BTreeSet;
use std::sync::Arc;

use rayon::prelude::*;

use super::template::{Field, Rendered, Template};
use super::{Normalize, Prompt, Style};
use crate::data::Example;
use crate::encode::{Cut, Omitted, Tokenizer};
use crate::{Problem, Result};

const LETTERS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
/// Shots must leave this many tokens for the question, or half of them all.
const LEAST_ROOM: usize = 256;

pub(crate) struct Prompting {
    pub tokenizer: Arc<Tokenizer>,
    pub max_length: usize,
    pub(super) shares: bool,
    template: Template,
    style: Style,
    normalize: Normalize,
    omit: BTreeSet<Omitted>,
    shots: Rendered,
}

/// One question's texts.
pub(crate) struct Prompted {
    /// One for each option and, under `pmi`, another for each without the context.
    pub texts: Vec<Continued>,
    pub options: usize,
    /// Tokens cut from the start of the context count as the question's.
    pub cut: Cut,
}

#[derive(PartialEq)]
pub(crate) struct Continued {
    pub tokens: Vec<u32>,
    /// Where the continuation starts. It has a token, and so has the context.
    pub(super) from: usize,
    /// What the continuation's log-probability counts in its option's score.
    pub(super) weight: f32,
}

impl Prompting {
    pub const SHORTEST: usize = 2;

    pub fn new(
        tokenizer: Arc<Tokenizer>,
        prompt: &Prompt,
        normalize: Normalize,
        max_length: usize,
        omit: &BTreeSet<Omitted>,
    ) -> Result<Self, Problem> {
        check_special_tokens(prompt.template(), &tokenizer)?;
        let (template, omit) = (Template::parse(prompt.template(), &tokenizer.special_tokens())?, omit.clone());
        let (style, shares, shots) = (prompt.style, prompt.share, Rendered::default());
        let mut prompting = Self { tokenizer, max_length, shares, template, style, normalize, omit, shots };
        for shot in &prompt.examples {
            let mut solved = prompting.context(&shot.passage, &shot.question, &shot.options)?;
            let gap = gap_after(&mut solved);
            solved.rest += &format!("{gap}{}\n\n", prompting.choices(&shot.options)?[shot.label]);
            prompting.shots = solved;
        }
        if normalize == Normalize::Pmi {
            prompting.first_token()?;
        }
        let taken = prompting.ids(&prompting.shots, "").map_or(0, |ids| ids.len());
        if !prompt.examples.is_empty() && taken + LEAST_ROOM.min(max_length / 2) > max_length {
            let problem = Problem::new(format!("the shots take {taken} tokens, which leaves too few of {max_length}"));
            return Err(problem.hint("use fewer `shots`, or raise `input.max_length`"));
        }
        Ok(prompting)
    }

    pub fn lists_options(&self) -> bool {
        self.template.has(Field::Options)
    }

    pub fn prompt_all(&self, examples: &[Example]) -> Result<Vec<Prompted>> {
        examples.par_iter().map(|example| self.prompt(example)).collect()
    }

    pub fn prompt(&self, example: &Example) -> Result<Prompted> {
        let (passage, asked) = (self.unless_omitted(Omitted::Passage, &example.passage().text), example.question());
        let choices = self.choices(&asked.options)?;
        let with = |passage: &str| self.continued(self.context(passage, &asked.text, &asked.options)?, &choices);
        // The last token is only predicted, and never read.
        let fits = |texts: &[Continued]| texts.iter().all(|text| text.tokens.len() <= self.max_length + 1);
        let (mut texts, mut cut) = (with(passage)?, Cut { options: vec![0; choices.len()], ..Cut::default() });
        if !fits(&texts) {
            let ends: Vec<_> = passage.char_indices().map(|(at, _)| at).collect();
            let fitting = fitting_length(ends.len(), |length| Ok(fits(&with(&passage[..ends[length]])?)))?;
            let kept = &passage[..ends.get(fitting).copied().unwrap_or(0)];
            let lost = self.tokenizer.ids(passage)?.len().saturating_sub(self.tokenizer.ids(kept)?.len());
            (texts, cut.passage) = (with(kept)?, lost.max(usize::from(kept.len() < passage.len())));
            self.cut_to_fit(&mut texts, &mut cut);
        }
        for (text, choice) in texts.iter_mut().zip(&choices) {
            text.weight /= match self.normalize {
                Normalize::Characters => choice.chars().count().max(1),
                Normalize::Tokens => text.tokens.len() - text.from,
                Normalize::None | Normalize::Pmi => 1,
            } as f32;
        }
        if self.normalize == Normalize::Pmi {
            let gap = gap_after(&mut self.context(passage, &asked.text, &asked.options)?);
            for choice in &choices {
                let mut tokens = [vec![self.first_token()?], self.alone(&format!("{gap}{choice}"))?].concat();
                tokens.truncate(self.max_length + 1);
                texts.push(Continued { tokens, from: 1, weight: -1.0 });
            }
        }
        Ok(Prompted { texts, options: choices.len(), cut })
    }

    /// Where even a question without its passage is too long, options keep up to half of the room, and the context its end.
    fn cut_to_fit(&self, texts: &mut [Continued], cut: &mut Cut) {
        let (room, context) = (self.max_length + 1, texts[0].from);
        let longest = texts.iter().map(|text| text.tokens.len() - context).max().unwrap_or(0);
        let kept = context.min(room.saturating_sub(longest).max(room / 2));
        cut.question = context - kept;
        for (text, cut) in texts.iter_mut().zip(&mut cut.options) {
            text.tokens.drain(..context - kept);
            (text.from, *cut) = (kept, text.tokens.len().saturating_sub(room));
            text.tokens.truncate(room);
        }
    }

    fn choices<'a>(&self, options: &'a [String]) -> Result<Vec<&'a str>, Problem> {
        match self.style {
            Style::Cloze => Ok(options.iter().map(String::as_str).collect()),
            Style::Letter => letters(options.len()),
        }
    }

    fn context(&self, passage: &str, question: &str, options: &[String]) -> Result<Rendered, Problem> {
        let letters = if self.lists_options() { letters(options.len())? } else { Vec::new() };
        let list: Vec<_> = letters.iter().zip(options).map(|(letter, option)| format!(" {letter}. {option}")).collect();
        let (passage, question) =
            (self.unless_omitted(Omitted::Passage, passage), self.unless_omitted(Omitted::Question, question));
        let mut context = self.shots.clone();
        self.template.render_onto(&mut context, [passage, question, &list.join("\n")]);
        Ok(context)
    }

    /// As in the harness, the two are tokenised together, and the continuation is what lies past the context's count.
    fn continued(&self, mut context: Rendered, choices: &[&str]) -> Result<Vec<Continued>> {
        let gap = gap_after(&mut context);
        let own = self.ids(&context, "")?;
        let start = if own.is_empty() { vec![self.first_token()?] } else { own.clone() };
        let text = |choice: &&str| {
            let continuation = format!("{gap}{choice}");
            let mut past: Vec<_> = self.ids(&context, &continuation)?.into_iter().skip(own.len()).collect();
            if past.is_empty() {
                past = self.alone(&continuation)?;
            }
            Ok(Continued { tokens: [&start[..], &past].concat(), from: start.len(), weight: 1.0 })
        };
        choices.iter().map(text).collect()
    }

    fn ids(&self, text: &Rendered, continuation: &str) -> Result<Vec<u32>> {
        let mut ids = Vec::new();
        for (before, special) in &text.closed {
            ids.extend(self.tokenizer.ids(before)?.into_iter().chain([*special]));
        }
        ids.extend(self.tokenizer.ids(&format!("{}{continuation}", text.rest))?);
        // A template may have the opening token already.
        let opening = &self.tokenizer.opening;
        Ok(if ids.starts_with(opening) { ids } else { [opening, &ids[..]].concat() })
    }

    /// A tokenizer that drops spaces has no token for an empty option, which would then be certain.
    fn alone(&self, continuation: &str) -> Result<Vec<u32>> {
        let ids = self.tokenizer.ids(continuation)?;
        Ok(if ids.is_empty() { vec![self.first_token()?] } else { ids })
    }

    fn first_token(&self) -> Result<u32, Problem> {
        let lacking =
            || Problem::new("an empty text needs a `bos_token` or an `eos_token`, and the tokenizer names neither");
        self.tokenizer.first_token.ok_or_else(lacking)
    }

    fn unless_omitted<'a>(&self, part: Omitted, text: &'a str) -> &'a str {
        if self.omit.contains(&part) { "" } else { text }
    }
}

/// A length below `whole` that fits, or else 0, where one more does not fit.
///
/// A word that is cut may take more tokens than all of it, so there may be several. Which one is found depends on the
/// lengths that are tried, and an export's `prompted.py` tries the same.
fn fitting_length(whole: usize, fits: impl Fn(usize) -> Result<bool>) -> Result<usize> {
    let mut found = 0;
    let mut candidates = whole;
    while candidates > 1 {
        let half = candidates / 2;
        if fits(found + half)? {
            found += half;
        }
        candidates -= half;
    }
    Ok(found)
}

/// Another model's chat template would be read as plain text.
fn check_special_tokens(template: &str, tokenizer: &Tokenizer) -> Result<(), Problem> {
    let mut marks =
        template.match_indices("<|").filter_map(|(at, _)| Some(&template[at..at + template[at..].find("|>")? + 2]));
    match marks.find(|mark| !tokenizer.has_token(mark)) {
        Some(mark) => {
            Err(Problem::new(format!("the template has `{}`, which is no token of this model", mark.escape_debug()))
                .hint("take the special tokens from the model's own chat template"))
        }
        None => Ok(()),
    }
}

/// What goes before a choice: the white space that is taken off the context's end, or else a space.
fn gap_after(context: &mut Rendered) -> String {
    let gap = context.rest.split_off(context.rest.trim_end().len());
    if gap.is_empty() { " ".to_owned() } else { gap }
}

fn letters(count: usize) -> Result<Vec<&'static str>, Problem> {
    let letters = (0..count).map(|index| LETTERS.get(index..=index)).collect::<Option<_>>();
    letters.ok_or_else(|| {
        Problem::new(format!("a question has {count} options, and there are {} letters", LETTERS.len()))
            .hint("use the `cloze` style")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whichever_lengths_fit_the_one_found_does_and_the_next_does_not() {
        for whole in 1..12 {
            for pattern in 0..1_usize << whole {
                let fits = |length: usize| pattern >> length & 1 == 1;
                let found = fitting_length(whole, |length| Ok(fits(length))).unwrap();
                assert!((found == 0 || fits(found)) && !fits(found + 1), "{pattern:b}: {found}");
            }
        }
    }
}
