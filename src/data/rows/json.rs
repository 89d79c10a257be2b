//! JSON Lines, or one JSON list of records.

use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;
use serde::de::IgnoredAny;
use serde_json::{Deserializer, Value};

use super::{Convert, Place, ReadOptions, Records, Row, check_size};
use crate::base::files::json_problem;
use crate::{Problem, Result};

const WRAPPERS: [&str; 5] = ["data", "rows", "records", "examples", "items"];

/// Either form is found under either extension, so the content decides.
pub(super) fn read<T: Send>(
    file: &Arc<Path>,
    text: &str,
    is_named_json: bool,
    expected: ReadOptions<'_>,
    convert: Convert<'_, T>,
) -> Result<Records<T>> {
    let lines: Vec<_> = (1..)
        .zip(text.lines())
        .filter(|(_, line)| !line.trim().is_empty())
        .collect();
    let is_whole = |text: &str| serde_json::from_str::<IgnoredAny>(text).is_ok();
    let mut keys = Vec::new();
    let pieces = match &lines[..] {
        [] => Vec::new(),
        [(_, first), _, ..] if is_whole(first) => lines,
        _ if text.trim_start().starts_with('[') => array_items(file, text)?,
        _ if is_named_json || is_whole(text) => wrapped_items(file, text, expected, &mut keys)?,
        _ => lines,
    };
    let row = |&(line, written): &(usize, &str)| {
        let place = Place {
            file: file.clone(),
            line,
        };
        check_size(written.len(), &place)?;
        match serde_json::from_str(written).map_err(|error| json_problem(file, line - 1, &error))? {
            Value::Object(fields) => Ok(Row { place, fields }),
            _ => Err(Problem::new("the record is not a JSON object").at(place)),
        }
    };
    let key_field = expected.key_field;
    let converted = |(index, row): (usize, Result<Row, Problem>)| {
        let mut row = row?;
        if let Some((field, key)) = key_field.zip(keys.get(index)) {
            let key = serde_json::from_str(key).unwrap_or(Value::Null);
            row.fields.entry(field).or_insert(key);
        }
        convert(row)
    };
    Ok(pieces
        .par_iter()
        .map(row)
        .enumerate()
        .filter(|(_, row)| !row.as_ref().is_ok_and(|row| row.fields.is_empty()))
        .map(converted)
        .collect())
}

/// The text of each item of a JSON list, with the line that it starts on.
pub(crate) fn array_items<'a>(
    file: &Path,
    text: &'a str,
) -> Result<Vec<(usize, &'a str)>, Problem> {
    serde_json::from_str::<Vec<IgnoredAny>>(text).map_err(|error| json_problem(file, 0, &error))?;
    Ok(items_in(text))
}

/// The records of `{"data": [...]}` or of `{"ID": {...}, "ID": {...}}`, or else the object as one record. `keys` gets
/// each `"ID"`.
fn wrapped_items<'a>(
    file: &Path,
    text: &'a str,
    expected: ReadOptions<'_>,
    keys: &mut Vec<&'a str>,
) -> Result<Vec<(usize, &'a str)>, Problem> {
    serde_json::from_str::<IgnoredAny>(text).map_err(|error| json_problem(file, 0, &error))?;
    let items = if text.trim_start().starts_with('{') {
        items_in(text)
    } else {
        Vec::new()
    };
    let members: Vec<_> = items
        .chunks(2)
        .map(|member| (member[0].1.trim_matches('"'), member[1]))
        .collect();
    let is_record = members
        .iter()
        .any(|(key, _)| key.contains(char::is_alphabetic) && (expected.is_wanted)(key));
    let is_wrapper = |key: &str, value: &str| match value.strip_prefix('[') {
        Some(_) if WRAPPERS.contains(&key) => true,
        inside => !is_record && inside.is_some_and(|inside| inside.trim_start().starts_with('{')),
    };
    let mut lists: Vec<_> = members
        .iter()
        .filter(|(key, (_, value))| is_wrapper(key, value))
        .collect();
    let is_keyed = !is_record
        && members.len() > 1
        && members.iter().all(|(_, (_, value))| value.starts_with('{'));
    if let Some(wrapper) = lists
        .iter()
        .copied()
        .find(|(key, _)| WRAPPERS.contains(key))
    {
        lists = vec![wrapper];
    }
    match lists[..] {
        [&(_, (line, list))] => Ok(items_in(list)
            .into_iter()
            .map(|(within, item)| (line + within - 1, item))
            .collect()),
        [(first, _), (second, _), ..] => {
            let problem = Problem::in_file(
                file,
                format!("there are records under both `{first}` and `{second}`"),
            );
            Err(problem.hint("save each list as a file of its own"))
        }
        [] if is_keyed => {
            keys.extend(items.iter().step_by(2).map(|&(_, key)| key));
            Ok(members.into_iter().map(|(_, value)| value).collect())
        }
        [] => Ok(vec![(1, text)]),
    }
}

/// The values, and any keys, between the brackets of a valid list or object.
fn items_in(text: &str) -> Vec<(usize, &str)> {
    let mut rest = &text.trim_start()[1..];
    let mut items = Vec::new();
    let mut counted = 0;
    let mut line = 1;
    loop {
        rest = rest.trim_start_matches([',', ':', ' ', '\t', '\r', '\n']);
        let start = text.len() - rest.len();
        let mut values = Deserializer::from_str(rest).into_iter::<IgnoredAny>();
        let Some(Ok(_)) = values.next() else {
            return items;
        };
        line += text[std::mem::replace(&mut counted, start)..start]
            .matches('\n')
            .count();
        let (item, after) = rest.split_at(values.byte_offset());
        items.push((line, item));
        rest = after;
    }
}
