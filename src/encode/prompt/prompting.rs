//! From a prompt's words to the tokens that are read, and those that are scored.

use super::Prompt;
use super::template::Rendered;
use super::wording::{Asked, Reply, Writer};
use crate::encode::{Context, Cut, Input, Part, Question, Ranges};
use crate::{Problem, Result};

/// Shots must leave this many tokens for the question, or half of them all.
const MIN_ROOM: usize = 256;

pub(super) struct Prompting<'a> {
    pub prompt: &'a Prompt,
    pub model: &'a Context,
}

/// One option's context and continuation, neither of them empty.
struct Sequence {
    context: Vec<u32>,
    continuation: Vec<u32>,
    /// What is scored where there is no context.
    alone: String,
}

impl Sequence {
    fn len(&self) -> usize {
        self.context.len() + self.continuation.len()
    }
}

impl Prompting<'_> {
    pub fn check(&self) -> Result<(), Problem> {
        if self.model.reads.contains(&Part::Unconditional) {
            self.first_token()?;
        }
        let start = match &self.prompt.conversation {
            Some(chat) => {
                let messages = self.writer().messages(Asked {
                    passage: "",
                    question: "",
                    options: &[],
                })?;
                chat.check_shows(&messages)?;
                chat.render(&messages)?
            }
            None => self.writer().preamble()?,
        };
        let max_length = self.model.max_length;
        let taken = self
            .closed_ids(&start)
            .and_then(|closed| self.ids(&closed, &start.rest))
            .map_or(0, |ids| ids.len());
        if !self.prompt.examples.is_empty() && taken + MIN_ROOM.min(max_length / 2) > max_length {
            let problem = Problem::new(format!(
                "the shots take {taken} tokens, which leaves too few of {max_length}"
            ));
            return Err(problem.hint("use fewer `shots`, or raise `input.max_length`"));
        }
        Ok(())
    }

    /// Tokens that are cut from the start of the context count as the question's.
    pub fn arrange(&self, question: &Question<'_>) -> Result<Input> {
        let asked = Asked {
            passage: question.passage,
            question: question.text,
            options: question.options,
        };
        let replies = self.writer().replies(asked)?;
        let with_passage = |passage| self.sequences(Asked { passage, ..asked }, &replies);
        // The last token is only predicted, and never read.
        let room = self.model.max_length + 1;
        let fits = |all: &[Sequence]| all.iter().all(|sequence| sequence.len() <= room);
        let passage = question.passage;
        let mut sequences = with_passage(passage)?;
        let mut cut = Cut::default();
        if !fits(&sequences) {
            let ends: Vec<_> = passage.char_indices().map(|(at, _)| at).collect();
            let fits_up_to = |length: usize| Ok(fits(&with_passage(&passage[..ends[length]])?));
            let length = fitting_length(ends.len(), fits_up_to)?;
            let kept = &passage[..ends.get(length).copied().unwrap_or(0)];
            let lost = question
                .tokens
                .passage
                .len()
                .saturating_sub(self.model.tokenize(kept)?.len());
            cut.passage = lost.max(usize::from(kept.len() < passage.len()));
            sequences = with_passage(kept)?;
        }
        // Where it is too long even without its passage, options keep up to half of the room, and the context its end.
        let shared = sequences
            .iter()
            .map(|one| one.context.len())
            .min()
            .unwrap_or(0);
        let longest = sequences.iter().map(Sequence::len).max().unwrap_or(0) - shared;
        cut.question = shared - shared.min(room.saturating_sub(longest).max(room / 2));

        let mut input = Input {
            unshared: !self.prompt.share,
            ..Input::default()
        };
        let mut push_sequence = |context: &[u32], continuation: &[u32]| {
            let context = &context[..context.len().min(room - 1)];
            input.push(context, 0);
            let range = input.push(
                &continuation[..continuation.len().min(room - context.len())],
                0,
            );
            input.end_sequence();
            range
        };
        let mut all = Vec::new();
        for (sequence, reply) in sequences.iter().zip(&replies) {
            cut.options
                .push((sequence.len() - cut.question).saturating_sub(room));
            all.push(Ranges {
                option: push_sequence(&sequence.context[cut.question..], &sequence.continuation),
                characters: Some(reply.scored.chars().count()),
                ..Ranges::default()
            });
        }
        if self.model.reads.contains(&Part::Unconditional) {
            for (ranges, sequence) in all.iter_mut().zip(&sequences) {
                ranges.unconditional =
                    push_sequence(&[self.first_token()?], &self.alone(&sequence.alone)?);
            }
        }
        all.into_iter().for_each(|ranges| input.add_option(ranges));
        input.end_question(cut);
        Ok(input)
    }

    fn writer(&self) -> Writer<'_> {
        Writer {
            prompt: self.prompt,
            templates: &self.prompt.parsed,
            omit: &self.model.omit,
        }
    }

    /// As in the harness, white space at a context's end goes to the continuation. The two are tokenised together, and
    /// the continuation is what lies past the context's count.
    fn sequences(&self, asked: Asked<'_>, replies: &[Reply]) -> Result<Vec<Sequence>> {
        let chat = self.prompt.conversation.as_ref();
        let text = match chat {
            Some(chat) => chat.render(&self.writer().messages(asked)?)?,
            None => self.writer().text(asked)?,
        };
        let closed = self.closed_ids(&text)?;
        let mut sequences = Vec::new();
        for alike in replies.chunk_by(|a, b| a.given == b.given) {
            let start = format!("{}{}", text.rest, alike[0].given);
            let (read, gap) = start.split_at(start.trim_end().len());
            let context = self.ids(&closed, read)?;
            for Reply { scored, .. } in alike {
                let whole = self.ids(&closed, &format!("{start}{scored}"))?;
                let with_gap = format!("{gap}{scored}");
                sequences.push(Sequence {
                    context: match context.is_empty() {
                        true => vec![self.first_token()?],
                        false => context.clone(),
                    },
                    continuation: match whole.get(context.len()..) {
                        Some(past) if !past.is_empty() => past.to_vec(),
                        _ => self.alone(&with_gap)?,
                    },
                    // A chat template's white space is no part of a reply.
                    alone: chat.map_or(with_gap, |_| scored.clone()),
                });
            }
        }
        Ok(sequences)
    }

    /// Up to its last special token.
    fn closed_ids(&self, text: &Rendered) -> Result<Vec<u32>> {
        let mut ids = Vec::new();
        for (before, special) in &text.closed {
            let previous = ids.last().copied();
            ids.extend(
                self.model
                    .tokenizer
                    .ids_between(previous, before, Some(*special))?,
            );
            ids.push(*special);
        }
        Ok(ids)
    }

    /// Of a text whose `closed` ids are followed by `rest`.
    fn ids(&self, closed: &[u32], rest: &str) -> Result<Vec<u32>> {
        let rest = self
            .model
            .tokenizer
            .ids_between(closed.last().copied(), rest, None)?;
        let ids = [closed, &rest].concat();
        // A template may have the opening token already, and a chat template has it if the model wants it.
        let opening = self.model.opening();
        Ok(
            if self.prompt.conversation.is_some() || ids.starts_with(opening) {
                ids
            } else {
                [opening, &ids].concat()
            },
        )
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
