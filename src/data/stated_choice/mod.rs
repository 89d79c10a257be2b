//! The option that a generated text chooses. Where that is in doubt there is none, since a guess would pass for an answer.

mod markup;
mod mention;
mod stance;

use mention::{Form, Mention};
use stance::Stance;

/// A reply that states its choice within this many bytes opens with it.
const OPENING_BYTES: usize = 48;

/// The last choice that the text states, after any thinking. Options are lettered from A, and empty if unknown.
pub(crate) fn stated_choice(text: &str, options: &[String]) -> Option<usize> {
    Reading::new(text, options).choice()
}

/// For a text that was cut short. Unless it opens with its choice, it may have been about to change its mind.
pub(crate) fn opening_choice(text: &str, options: &[String]) -> Option<usize> {
    let reading = Reading::new(text, options);
    let (first, stance) = reading.mentions.first()?;
    let is_opening =
        first.span.start <= OPENING_BYTES && matches!(stance, Stance::States | Stance::Opens);
    first
        .option
        .filter(|_| is_opening && reading.choice() == first.option)
}

struct Reading {
    mentions: Vec<(Mention, Stance)>,
    declines: bool,
}

impl Reading {
    fn new(text: &str, options: &[String]) -> Self {
        let text = markup::plain(markup::final_part(text));
        let mentions = mention::find(&text, options);
        let text = text.to_ascii_lowercase();
        let stances: Vec<_> = (0..mentions.len())
            .map(|index| Stance::of(&text, &mentions, index))
            .collect();
        Self {
            mentions: mentions.into_iter().zip(stances).collect(),
            declines: stance::declines(&text),
        }
    }

    /// The surest kind of evidence that there is decides.
    fn choice(&self) -> Option<usize> {
        let with = |wanted: Stance| {
            let found = self.mentions.iter();
            found.filter_map(move |(mention, stance)| (*stance == wanted).then_some(mention))
        };
        if let Some(last) = with(Stance::States).next_back() {
            return last.option;
        }
        // Where a question asks what is not true, several options are called correct.
        let approved = with(Stance::Approves);
        let sure = common_option(approved.clone()).or(common_option(with(Stance::Opens)));
        if sure.is_some() || approved.count() > 0 || self.declines {
            return sure;
        }
        let is_rejected = |option| with(Stance::Rejects).any(|mention| mention.option == option);
        let named = with(Stance::Names).filter(|mention| !is_rejected(mention.option));
        let mut lettered = named
            .clone()
            .filter(|mention| mention.form != Form::Words)
            .peekable();
        if lettered.peek().is_some() {
            common_option(lettered)
        } else {
            common_option(named)
        }
    }
}

fn common_option<'a>(mut mentions: impl Iterator<Item = &'a Mention>) -> Option<usize> {
    let first = mentions.next()?.option;
    first.filter(|_| mentions.all(|mention| mention.option == first))
}

#[cfg(test)]
mod tests;
