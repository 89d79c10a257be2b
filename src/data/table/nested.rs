//! Fields within fields, and records that hold several questions.

use serde_json::{Map, Value};

use crate::Problem;
use crate::data::column_names::{ANSWER, ID, OPTIONS, PASSAGE_ID, is_named};
use crate::data::remarks::Rejected;
use crate::data::rows::Row;

const QUESTIONS: &str = "questions qas";
/// Each gets a copy of the passage while the table is read.
const MAX_QUESTIONS: usize = 500;

impl Row {
    /// The field at a dotted path, such as `question.stem`. A name may hold dots of its own.
    pub(super) fn get(&self, column: &str) -> Option<&Value> {
        field(&self.fields, column)
    }

    /// Empty where the row has no text there.
    pub(super) fn text(&self, column: &str) -> &str {
        self.get(column)
            .and_then(Value::as_str)
            .unwrap_or_default()
            .trim()
    }
}

fn field<'a>(fields: &'a Map<String, Value>, path: &str) -> Option<&'a Value> {
    let below = |(at, _)| field(fields.get(&path[..at])?.as_object()?, &path[at + 1..]);
    fields
        .get(path)
        .or_else(|| path.match_indices('.').find_map(below))
}

/// Calls `visit` with the path and value of every field, and goes into the objects for which it returns true.
pub(super) fn each_field(
    fields: &Map<String, Value>,
    prefix: &str,
    visit: &mut dyn FnMut(&str, &Value) -> bool,
) {
    for (name, value) in fields {
        let joined = (!prefix.is_empty()).then(|| format!("{prefix}.{name}"));
        let path = joined.as_ref().unwrap_or(name);
        if let (true, Value::Object(inner)) = (visit(path, value), value) {
            each_field(inner, path, visit);
        }
    }
}

/// The first field that holds a list, and has one of these names.
fn list_named(fields: &Map<String, Value>, names: &[&str]) -> Option<String> {
    let found = fields
        .iter()
        .find(|(name, value)| value.is_array() && names.iter().any(|names| is_named(name, names)));
    found.map(|(name, _)| name.clone())
}

/// A record with a list of `questions` becomes one row for each. They are objects, or texts with their options and
/// answers in lists beside them, as in RACE.
pub(super) fn explode_questions(mut row: Row) -> Result<Vec<Row>, Rejected> {
    if list_named(&row.fields, &[QUESTIONS]).is_none() {
        // They may lie within the passage.
        let mut inner = row.fields.values_mut().filter_map(Value::as_object_mut);
        match inner.find_map(|fields| fields.shift_remove_entry(&list_named(fields, &[QUESTIONS])?))
        {
            Some((name, list)) => row.fields.insert(name, list),
            None => return Ok(vec![row]),
        };
    }
    let mut take = |names: &[&str]| {
        let name = list_named(&row.fields, names)?;
        row.fields
            .shift_remove(&name)
            .and_then(|list| serde_json::from_value::<Vec<Value>>(list).ok())
    };
    let questions = take(&[QUESTIONS]).unwrap_or_default();
    let options = take(&[OPTIONS.common]);
    let answers = take(&[ANSWER.common, "answers labels"]);
    let count = questions.len();
    let [option_count, answer_count] =
        [&options, &answers].map(|list| list.as_ref().map_or(count, Vec::len));
    if [option_count, answer_count] != [count; 2] {
        return Err(Rejected::mismatch(
            count,
            option_count,
            answer_count,
            &row.place,
        ));
    }
    if count > MAX_QUESTIONS {
        let message = format!("the record has more than the limit of {MAX_QUESTIONS} questions");
        return Err(Problem::new(message).at(&row.place).into());
    }
    if let Some(id) = row
        .fields
        .keys()
        .find(|name| is_named(name, ID.vague))
        .cloned()
        && !row
            .fields
            .keys()
            .any(|name| is_named(name, PASSAGE_ID.common))
    {
        let value = row.fields.shift_remove(&id).unwrap_or_default();
        row.fields.insert(PASSAGE_ID.key.to_owned(), value);
    }
    let one = |(index, question)| {
        let mut fields = row.fields.clone();
        match question {
            Value::Object(own) => fields.extend(own),
            text => _ = fields.insert("question".to_owned(), text),
        }
        for (name, list) in [("options", &options), ("answer", &answers)] {
            fields.extend(
                list.as_ref()
                    .map(|list| (name.to_owned(), Value::clone(&list[index]))),
            );
        }
        Row {
            place: row.place.clone(),
            fields,
        }
    };
    Ok(questions.into_iter().enumerate().map(one).collect())
}
