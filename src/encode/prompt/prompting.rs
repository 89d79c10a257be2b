//! From a question's text to the tokens of its context and continuations.

use super::Prompt;
use super::template::Rendered;
use super::wording::list;
use crate::encode::{Context, Cut, Input, Omitted, Part, Question, Ranges, Tokenizer};
use crate::{Problem, Result};

const LETTERS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
/// Shots must leave this many tokens for the question, or half of them all.
const MIN_ROOM: usize = 256;

pub(super) struct Prompting<'a> {
    pub prompt: &'a Prompt,
    pub model: &'a Context,
}

/// A context and each option's continuation, none of them empty.
struct Request {
    context: Vec<u32>,
    continuations: Vec<Vec<u32>>,
}

impl Request {
    fn longest_continuation(&self) -> usize {
        self.continuations.iter().map(Vec::len).max().unwrap_or(0)
    }
}

impl Prompting<'_> {
    pub fn check_and_render_shots(&self) -> Result<Rendered, Problem> {
        check_special_tokens(self.prompt.template(), &self.model.tokenizer)?;
        let mut shots = Rendered::default();
        if let Some(system) = &self.prompt.system {
            shots.rest = format!("{system}\n\n");
        }
        for shot in &self.prompt.examples {
            let passage = self.model.unless_omitted(Omitted::Passage, &shot.passage);
            let question = self.model.unless_omitted(Omitted::Question, &shot.question);
            self.prompt.parsed.render_onto(
                &mut shots,
                [
                    passage,
                    question,
                    &list(&self.prompt.parsed, &shot.options)?,
                ],
            );
            let gap = gap_after(&mut shots);
            shots.rest += &format!(
                "{gap}{}\n\n",
                self.prompt.choices(&shot.options)?[shot.label]
            );
        }
        if self.model.reads.contains(&Part::Unconditional) {
            self.first_token()?;
        }
        let max_length = self.model.max_length;
        let taken = self.ids(&shots, "").map_or(0, |ids| ids.len());
        if !self.prompt.examples.is_empty() && taken + MIN_ROOM.min(max_length / 2) > max_length {
            let problem = Problem::new(format!(
                "the shots take {taken} tokens, which leaves too few of {max_length}"
            ));
            return Err(problem.hint("use fewer `shots`, or raise `input.max_length`"));
        }
        Ok(shots)
    }

    /// Tokens that are cut from the start of the context count as the question's.
    pub fn arrange(&self, question: &Question<'_>) -> Result<Input> {
        let Question {
            passage,
            text,
            options,
            tokens,
        } = *question;
        let choices = self.prompt.choices(options)?;
        let list = list(&self.prompt.parsed, options)?;
        let render = |passage: &str| {
            let mut context = self.prompt.preamble.clone();
            self.prompt
                .parsed
                .render_onto(&mut context, [passage, text, &list]);
            context
        };
        // The last token is only predicted, and never read.
        let room = self.model.max_length + 1;
        let fits =
            |request: &Request| request.context.len() + request.longest_continuation() <= room;
        let mut request = self.request(render(passage), &choices)?;
        let mut cut = Cut::default();
        if !fits(&request) {
            let ends: Vec<_> = passage.char_indices().map(|(at, _)| at).collect();
            let fits_up_to = |length: usize| {
                Ok(fits(
                    &self.request(render(&passage[..ends[length]]), &choices)?,
                ))
            };
            let kept = &passage[..ends
                .get(fitting_length(ends.len(), fits_up_to)?)
                .copied()
                .unwrap_or(0)];
            let lost = tokens
                .passage
                .len()
                .saturating_sub(self.model.tokenize(kept)?.len());
            cut.passage = lost.max(usize::from(kept.len() < passage.len()));
            request = self.request(render(kept), &choices)?;
        }
        // Where it is too long even without its passage, options keep up to half of the room, and the context its end.
        let kept = request.context.len().min(
            room.saturating_sub(request.longest_continuation())
                .max(room / 2),
        );
        cut.question = request.context.len() - kept;
        cut.options = request
            .continuations
            .iter()
            .map(|ids| ids.len().saturating_sub(room - kept))
            .collect();

        let mut input = Input {
            unshared: !self.prompt.share,
            ..Input::default()
        };
        let mut push_sequence = |context: &[u32], continuation: &[u32]| {
            input.push(context, 0);
            let range = input.push(
                &continuation[..continuation.len().min(room - context.len())],
                0,
            );
            input.end_sequence();
            range
        };
        let mut all = Vec::new();
        for (continuation, choice) in request.continuations.iter().zip(&choices) {
            let option = push_sequence(&request.context[cut.question..], continuation);
            all.push(Ranges {
                option,
                characters: Some(choice.chars().count()),
                ..Ranges::default()
            });
        }
        if self.model.reads.contains(&Part::Unconditional) {
            let gap = gap_after(&mut render(passage));
            for (ranges, choice) in all.iter_mut().zip(&choices) {
                ranges.unconditional = push_sequence(
                    &[self.first_token()?],
                    &self.alone(&format!("{gap}{choice}"))?,
                );
            }
        }
        all.into_iter().for_each(|ranges| input.add_option(ranges));
        input.end_question(cut);
        Ok(input)
    }

    /// As in the harness, the two are tokenised together, and the continuation is what lies past the context's count.
    fn request(&self, mut text: Rendered, choices: &[&str]) -> Result<Request> {
        let gap = gap_after(&mut text);
        let context = self.ids(&text, "")?;
        let continuation = |choice: &&str| {
            let choice = format!("{gap}{choice}");
            let past: Vec<_> = self
                .ids(&text, &choice)?
                .into_iter()
                .skip(context.len())
                .collect();
            if past.is_empty() {
                self.alone(&choice)
            } else {
                Ok(past)
            }
        };
        let continuations = choices.iter().map(continuation).collect::<Result<_>>()?;
        Ok(Request {
            context: if context.is_empty() {
                vec![self.first_token()?]
            } else {
                context
            },
            continuations,
        })
    }

    fn ids(&self, text: &Rendered, continuation: &str) -> Result<Vec<u32>> {
        let mut ids = Vec::new();
        for (before, special) in &text.closed {
            ids.extend(self.model.tokenize(before)?.into_iter().chain([*special]));
        }
        ids.extend(
            self.model
                .tokenize(&format!("{}{continuation}", text.rest))?,
        );
        // A template may have the opening token already.
        let opening = self.model.opening();
        Ok(if ids.starts_with(opening) {
            ids
        } else {
            [opening, &ids[..]].concat()
        })
    }

    /// A tokenizer that drops spaces has no token for an empty option, which would then be certain.
    fn alone(&self, continuation: &str) -> Result<Vec<u32>> {
        let ids = self.model.tokenize(continuation)?;
        Ok(if ids.is_empty() {
            vec![self.first_token()?]
        } else {
            ids
        })
    }

    fn first_token(&self) -> Result<u32, Problem> {
        let lacking = || {
            Problem::new(
                "an empty text needs a `bos_token` or an `eos_token`, and the tokenizer names neither",
            )
        };
        self.model.tokenizer.first_token.ok_or_else(lacking)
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
    let mut marks = template
        .match_indices("<|")
        .filter_map(|(at, _)| Some(&template[at..at + template[at..].find("|>")? + 2]));
    match marks.find(|mark| !tokenizer.has_token(mark)) {
        Some(mark) => Err(Problem::new(format!(
            "the template has `{}`, which is no token of this model",
            mark.escape_debug()
        ))
        .hint("take the special tokens from the model's own chat template")),
        None => Ok(()),
    }
}

/// What goes before a choice: the white space that is taken off the context's end, or else a space.
pub(super) fn gap_after(context: &mut Rendered) -> String {
    let gap = context.rest.split_off(context.rest.trim_end().len());
    if gap.is_empty() { " ".to_owned() } else { gap }
}

pub(super) fn letters(count: usize) -> Result<Vec<&'static str>, Problem> {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whichever_lengths_fit_the_one_found_does_and_the_next_does_not() {
        for whole in 1..12 {
            for pattern in 0..1_usize << whole {
                let fits = |length: usize| pattern >> length & 1 == 1;
                let found = fitting_length(whole, |length| Ok(fits(length))).unwrap();
                assert!(
                    (found == 0 || fits(found)) && !fits(found + 1),
                    "{pattern:b}: {found}"
                );
            }
        }
    }
}
