//! What a cell holds. Text is never taken for anything else unless the caller asks.

use std::borrow::Cow;

use regex::{Captures, regex};
use serde_json::Value;

/// Text, a number or a truth value, as text.
pub(crate) fn text_of(value: &Value) -> Option<Cow<'_, str>> {
    match value {
        Value::String(text) => Some(text.into()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string().into()),
        _ => None,
    }
}

/// As [`text_of`], but owned.
pub(crate) fn string_of(value: &Value) -> Option<String> {
    text_of(value).map(Cow::into_owned)
}

/// None unless each is text.
pub(crate) fn strings_of(values: &[Value]) -> Option<Vec<String>> {
    values.iter().map(string_of).collect()
}

/// Takes `1.0` too, which is how pandas writes a column with gaps.
pub(crate) fn parse_integer(text: &str) -> Option<i64> {
    let (whole, fraction) = text
        .trim()
        .split_once(['.', ','])
        .unwrap_or((text.trim(), ""));
    whole
        .parse()
        .ok()
        .filter(|_| fraction.bytes().all(|digit| digit == b'0'))
}

/// The list or table that a CSV cell spells out: as JSON, or as Python or NumPy print one.
pub(crate) fn parse_list(text: &str) -> Option<Value> {
    let item =
        regex!(r#"(?s)\A\s*(?:'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|([-+.\d][-+.\deE]*))\s*,?"#);
    let text = text.trim();
    if let Ok(json @ (Value::Array(_) | Value::Object(_))) = serde_json::from_str(text) {
        return Some(json);
    }
    let mut rest = text.strip_prefix('[')?.strip_suffix(']')?.trim();
    let mut items = Vec::new();
    while !rest.is_empty() {
        let found = item.captures(rest)?;
        items.push(unescape(found.iter().skip(1).flatten().next()?.as_str()).into());
        rest = &rest[found[0].len()..];
    }
    Some(Value::Array(items))
}

fn unescape(literal: &str) -> String {
    let escape = regex!(r"(?s)\\(x[[:xdigit:]]{2}|u[[:xdigit:]]{4}|U[[:xdigit:]]{8}|.)");
    let meaning = |found: &Captures<'_>| match &found[1] {
        "n" => "\n".to_owned(),
        "r" => "\r".to_owned(),
        "t" => "\t".to_owned(),
        sign @ ("\\" | "'" | "\"") => sign.to_owned(),
        code => {
            let character = code
                .get(1..)
                .and_then(|digits| char::from_u32(u32::from_str_radix(digits, 16).ok()?));
            character.map_or_else(|| found[0].to_owned(), String::from)
        }
    };
    escape.replace_all(literal, meaning).into_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_list_reads_alike_from_json_python_and_numpy() {
        let expected = Some(json!(["it's", "a, \"b\"", "x\u{a0}\n"]));
        assert_eq!(parse_list(r#"["it's", "a, \"b\"", "x\u00a0\n"]"#), expected);
        assert_eq!(parse_list(r#"["it's", 'a, "b"', 'x\xa0\n']"#), expected);
        assert_eq!(parse_list("['it\\'s' 'a, \"b\"'\n 'x\\xa0\\n']"), expected);
        assert_eq!(parse_list("[0.50 0.5 ]"), Some(json!(["0.50", "0.5"])));
        assert_eq!(
            [
                parse_list("[see above]"),
                parse_list("['a', 'b"),
                parse_list("7")
            ],
            [None, None, None]
        );
    }

    #[test]
    fn only_a_whole_number_is_one() {
        assert_eq!(
            ["2", " 2.0", "2,00", "-1"].map(parse_integer),
            [2, 2, 2, -1].map(Some)
        );
        assert_eq!(["2.5", "", "2nd", "1e3"].map(parse_integer), [None; 4]);
    }
}
