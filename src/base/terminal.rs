//! Users' text on its way to a terminal, where a control character would be a command.

use std::borrow::Cow;
use std::io::{self, Write};

/// Spells control characters out, in a way that is also valid within a JSON string. Line feeds and tabs stay.
pub(crate) fn escaped(text: &str) -> Cow<'_, str> {
    escaped_if(text, |letter| {
        is_command(letter) && !matches!(letter, '\n' | '\t')
    })
}

/// As [`escaped`], for text that must stay on its line.
pub(crate) fn on_one_line(text: &str) -> Cow<'_, str> {
    escaped_if(text, is_command)
}

/// Without the middle of a text that has more than `most` characters.
pub(crate) fn shortened(text: &str, most: usize) -> Cow<'_, str> {
    let mut starts = text.char_indices().map(|(at, _)| at);
    match (starts.nth(most / 2), starts.nth_back(most / 2)) {
        (Some(head), Some(tail)) => format!("{} […] {}", &text[..head], &text[tail..]).into(),
        _ => text.into(),
    }
}

/// The words as a shell would take them.
pub(crate) fn shell_line<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    shlex::Quoter::new()
        .allow_nul(true)
        .join(words)
        .expect("every character is allowed")
}

/// The overrides of direction would reorder the figures that follow them.
fn is_command(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escaped_if(text: &str, is_escaped: impl Fn(char) -> bool) -> Cow<'_, str> {
    let spelled = |letter| {
        if is_escaped(letter) {
            format!("\\u{:04x}", u32::from(letter))
        } else {
            letter.into()
        }
    };
    if text.contains(&is_escaped) {
        text.chars().map(spelled).collect()
    } else {
        text.into()
    }
}

/// Escapes all that is written to it. Each write must hold whole characters.
pub(crate) struct Escaping<W>(pub W);

impl<W: Write> Write for Escaping<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0
            .write_all(escaped(&String::from_utf8_lossy(bytes)).as_bytes())
            .map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
