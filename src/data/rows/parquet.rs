//! Parquet. A record's place is its row, from 1.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use serde_json::{Map, Value};

use super::panics::catch_panic;
use super::{MAX_FILE_BYTES, Place, Records, Row, check_size};
use crate::base::files::MIB;
use crate::{Problem, Result};

/// What an empty value takes in memory, so that a great many of them also meet the limit.
const VALUE_BYTES: usize = size_of::<Value>();

pub(super) fn read(file: &Arc<Path>) -> Result<Records> {
    let opened = File::open(file).map_err(|cause| Problem::unreadable(file, cause))?;
    let outcome = catch_panic(|| rows(file, opened))
        .unwrap_or(Err(ParquetError::General("it is damaged".into())));
    outcome.map_err(|cause| {
        let problem =
            Problem::in_file(file, format!("the file cannot be read as Parquet: {cause}"));
        problem
            .hint("download it again, or write it with snappy, zstd, gzip or no compression")
            .into()
    })
}

fn rows(file: &Arc<Path>, opened: File) -> Result<Records, ParquetError> {
    let reader = SerializedFileReader::new(opened)?;
    let check = |bytes: u64| match bytes > MAX_FILE_BYTES {
        true => Err(ParquetError::General(format!(
            "it unpacks to more than the limit of {} MiB",
            MAX_FILE_BYTES / MIB
        ))),
        false => Ok(()),
    };
    let groups = reader.metadata().row_groups().iter();
    check(groups.fold(0, |sum: u64, group| {
        sum.saturating_add(group.total_byte_size().unsigned_abs())
    }))?;
    let mut rows = Vec::new();
    let mut total = 0;
    for (line, row) in (1..).zip(reader.get_row_iter(None)?) {
        let place = Place {
            file: file.clone(),
            line,
        };
        let mut bytes = 0;
        let fields = object(&row?, &mut bytes);
        total += bytes as u64;
        check(total)?;
        if !fields.values().all(Value::is_null) {
            rows.push(check_size(bytes, &place).map(|()| Row { place, fields }));
        }
    }
    Ok(rows)
}

fn object(row: &parquet::record::Row, bytes: &mut usize) -> Map<String, Value> {
    row.get_column_iter()
        .map(|(name, field)| (name.clone(), value(field, bytes)))
        .collect()
}

fn value(field: &Field, bytes: &mut usize) -> Value {
    let value = match field {
        Field::Null => Value::Null,
        Field::Str(text) => text.as_str().into(),
        Field::Bytes(data) => data.as_utf8().map_or(Value::Null, Into::into),
        Field::Float(number) => number
            .to_string()
            .parse::<f64>()
            .map_or(Value::Null, Into::into),
        Field::Double(number) => (*number).into(),
        Field::Group(row) => object(row, bytes).into(),
        Field::ListInternal(list) => list
            .elements()
            .iter()
            .map(|item| value(item, bytes))
            .collect(),
        Field::MapInternal(map) => {
            let entry = |(key, item): &(Field, Field)| match key {
                Field::Str(key) => (key.clone(), value(item, bytes)),
                _ => (key.to_string(), value(item, bytes)),
            };
            map.entries()
                .iter()
                .map(entry)
                .collect::<Map<_, _>>()
                .into()
        }
        other => other.to_string().into(),
    };
    *bytes += VALUE_BYTES + value.as_str().map_or(0, str::len);
    value
}
