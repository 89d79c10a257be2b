//! Where a text names options, by their letters or in their words.

use std::ops::Range;

use super::markup;

const LABEL_WORDS: [&str; 4] = ["option ", "choice ", "letter ", "answer "];
/// After "I", any other word makes a pronoun of it.
const WORDS_AFTER_A_LETTER: &str =
    "is isn't and or nor but because since as seems fits matches says doesn't";
/// An article cannot go before these either.
const WORDS_AFTER_A: &str = "was does would should must";
const JOINERS: [&str; 9] = [",", "/", "&", "or", "and", "nor", ", or", ", and", ", nor"];

#[derive(Clone, Debug)]
pub(super) struct Mention {
    pub span: Range<usize>,
    /// None for several at once, and for a letter that no option has.
    pub option: Option<usize>,
    pub form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Form {
    /// A letter that can only be an option's: "(B)", "option B", "B. a kite".
    Label,
    /// One that may be anything, as in "vitamin C".
    Letter,
    Words,
}

struct Scanner<'a> {
    text: &'a str,
    lowercase: String,
    options: Vec<String>,
}

/// In the order of the text, which is [plain](markup::plain).
pub(super) fn find(text: &str, options: &[String]) -> Vec<Mention> {
    let words = |option: &String| {
        let words = markup::plain(option).to_ascii_lowercase();
        words.trim_end_matches(['.', ' ']).to_owned()
    };
    let scanner = Scanner {
        text,
        lowercase: text.to_ascii_lowercase(),
        options: options.iter().map(words).collect(),
    };
    let mut mentions = Vec::<Mention>::new();
    for (start, _) in text.char_indices() {
        let taken = mentions.last().map_or(0, |last| last.span.end);
        if start < taken || text[..start].ends_with(is_in_word) {
            continue;
        }
        let Some(mut next) = scanner.words_at(start).or_else(|| scanner.letter_at(start)) else {
            continue;
        };
        next.span.start = next.span.start.max(taken);
        match mentions.last_mut() {
            Some(last) if scanner.are_one(last, &next) => {
                last.span.end = next.span.end;
                last.option = last.option.filter(|_| last.option == next.option);
                if last.form != next.form {
                    last.form = Form::Label;
                }
            }
            _ => mentions.push(next),
        }
    }
    mentions
}

/// Scripts that have no spaces set a Latin letter right beside their words.
fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() && letter < '\u{2e80}'
}

fn is_after_label(letter: char) -> bool {
    " .:,-()'".contains(letter)
}

fn ends_line(rest: &str) -> bool {
    let rest = rest.trim_start_matches(['.', ')', ' ']);
    rest.is_empty() || rest.starts_with('\n')
}

impl Scanner<'_> {
    /// Where the option's words end, if they start here.
    fn end_of_words(&self, option: usize, start: usize) -> Option<usize> {
        let words = self.options.get(option).filter(|words| !words.is_empty())?;
        let rest = self.lowercase[start..].strip_prefix(words.as_str())?;
        // "3" is not the start of "3.5".
        let goes_on = rest.starts_with(is_in_word)
            || (rest.strip_prefix(['.', ',', '\'']).unwrap_or(" ")).starts_with(is_in_word);
        (!goes_on).then_some(start + words.len())
    }

    fn words_at(&self, start: usize) -> Option<Mention> {
        let is_letter = |option: usize| matches!(self.options[option].as_bytes(), [b'a'..=b'z']);
        let found = (0..self.options.len())
            .rev()
            .filter(|&option| !is_letter(option))
            .filter_map(|option| Some((self.end_of_words(option, start)?, option)));
        let (end, option) = found.max_by_key(|&(end, _)| end)?;
        Some(Mention {
            span: start..end,
            option: Some(option),
            form: Form::Words,
        })
    }

    fn letter_at(&self, start: usize) -> Option<Mention> {
        let letter = self.text.as_bytes()[start];
        if !letter.is_ascii_alphabetic() || self.text[start + 1..].starts_with(is_in_word) {
            return None;
        }
        let option = usize::from(letter.to_ascii_lowercase() - b'a');
        let is_offered = self.options.is_empty() || option < self.options.len();
        // More likely a variable, or an item's number.
        if letter.is_ascii_lowercase() && !is_offered {
            return None;
        }
        let before = &self.lowercase[..start];
        let after = &self.text[start + 1..];
        let is_bracketed = after.starts_with(')');
        let opening = before.trim_end_matches(['(', ' ']);
        let word = LABEL_WORDS
            .iter()
            .find_map(|word| opening.strip_suffix(word.trim_end()));
        let past_label = self.text.len() - after.trim_start_matches(is_after_label).len();
        let own_words = self.end_of_words(option, past_label);
        let is_label = is_bracketed || own_words.is_some();
        if !is_label && !is_letter_alone(before, letter, after) {
            return None;
        }
        let start = match word {
            Some(before) => before.len(),
            None if is_bracketed => before.trim_end_matches('(').len(),
            None => start,
        };
        let end = own_words.unwrap_or(self.text.len() - after.trim_start_matches(')').len());
        let heads_line =
            (before.is_empty() || before.ends_with('\n')) && after.starts_with(['.', ':']);
        Some(Mention {
            span: start..end,
            option: is_offered.then_some(option),
            form: if is_label || heads_line || word.is_some() {
                Form::Label
            } else {
                Form::Letter
            },
        })
    }

    /// As in "A or B", "a kite (B)", and "B. a fork", where the letter and the words disagree.
    fn are_one(&self, first: &Mention, second: &Mention) -> bool {
        let gap = &self.lowercase[first.span.end..second.span.start];
        let rest = &self.lowercase[second.span.end..];
        if JOINERS.contains(&gap.trim_matches(' ')) {
            // In "B, and C is wrong", a new clause starts.
            let has_verb = [" is", " was", " does"]
                .iter()
                .any(|verb| rest.starts_with(verb));
            if !(gap.starts_with(',') && has_verb) {
                return true;
            }
        }
        let is_label_and_words = (first.form == Form::Words) != (second.form == Form::Words);
        is_label_and_words
            && gap.chars().all(is_after_label)
            && (first.option == second.option || ends_line(rest))
    }
}

/// Not an article, a pronoun, or part of "U.S.A." or "I'm".
fn is_letter_alone(before: &str, letter: u8, after: &str) -> bool {
    const LINKS: [char; 3] = ['.', '\'', '-'];
    let is_linked_before = before.ends_with('°')
        || before
            .strip_suffix(LINKS)
            .is_some_and(|word| word.ends_with(is_in_word));
    let is_linked_after = after
        .strip_prefix(LINKS)
        .is_some_and(|word| word.starts_with(is_in_word));
    let next_word = after
        .strip_prefix(' ')
        .filter(|rest| rest.starts_with(is_in_word))
        .and_then(|rest| rest.split([' ', '\n', ',', '.']).next());
    let may_be_word = matches!(letter, b'A' | b'I' | b'a'..=b'z');
    let shows_letter = |word: &str| {
        let is_among = |words: &str| words.split(' ').any(|known| known == word);
        is_among(WORDS_AFTER_A_LETTER) || (letter == b'A' && is_among(WORDS_AFTER_A))
    };
    let is_word = may_be_word && next_word.is_some_and(|word| !shows_letter(word));
    !(is_linked_before || is_linked_after || is_word)
}
