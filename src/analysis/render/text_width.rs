//! Generous guesses at the width of text, since no font is at hand to measure. All widths are in ems.

pub(super) fn text_width(text: &str) -> f64 {
    let letter_width = |letter: char| match letter {
        'i' | 'j' | 'l' | 'I' | ' ' | '.' | ',' | ':' | ';' | '\'' | '!' => 0.34,
        'f' | 'r' | 't' | '(' | ')' | '[' | ']' | '-' | '/' => 0.42,
        'm' | 'w' | 'M' | 'W' | '%' | '@' => 1.0,
        'A'..='Z' | '=' | '+' | '−' | '&' | '#' | '<' | '>' | '~' => 0.8,
        _ if letter.len_utf8() > 2 && letter != '–' => 1.05,
        _ if letter.is_uppercase() => 0.8,
        _ => 0.58,
    };
    text.chars().map(letter_width).sum()
}

/// Pieces that each fit, and that give the text when joined. They end after a space if they can, or else after a sign.
pub(super) fn wrap(text: &str, width: f64) -> Vec<&str> {
    let mut pieces = Vec::new();
    let mut rest = text;
    while !rest.is_empty() {
        let ends = rest
            .char_indices()
            .map(|(at, letter)| at + letter.len_utf8());
        let fits = |&(index, end): &(usize, usize)| {
            index == 0 || text_width(rest[..end].trim_end()) <= width
        };
        let fitting = &rest[..ends
            .enumerate()
            .take_while(fits)
            .last()
            .map_or(rest.len(), |(_, end)| end)];
        let after = |signs: &[char]| {
            fitting
                .rfind(signs)
                .filter(|_| fitting.len() < rest.len())
                .map(|at| at + 1)
        };
        let end = after(&[' '])
            .or(after(&['_', '=', '/', '-', ',', ':']))
            .unwrap_or(fitting.len());
        pieces.push(&rest[..end]);
        rest = &rest[end..];
    }
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_breaks_at_spaces_then_at_signs_and_then_anywhere() {
        assert_eq!(wrap("one more word", 5.0), ["one more ", "word"]);
        assert_eq!(wrap("max_length=64", 5.5), ["max_", "length=64"]);
        assert_eq!(wrap("试验试验试", 2.5), ["试验", "试验", "试"]);
        assert_eq!(wrap("WW", 0.1), ["W", "W"]);
    }
}
