//! One file's rows, with one question in each.

use std::path::Path;

use super::{Shape, headerless, nested};
use crate::base::files;
use crate::data::Remarks;
use crate::data::column_names::{ANSWER, QUESTION, is_known, is_named};
use crate::data::data_file::DataFile;
use crate::data::folder::labels_beside;
use crate::data::remarks::Rejected;
use crate::data::rows::{self, ReadOptions, Records, Row, normalize_name};
use crate::{Problem, Result};

pub(super) fn rows_of(file: &DataFile, shape: &Shape, remarks: &mut Remarks) -> Result<Vec<Row>> {
    let declared: Vec<_> = shape.columns.names().map(normalize_name).collect();
    let is_wanted = |cell: &str| is_known(cell) || declared.contains(&normalize_name(cell));
    let expected = ReadOptions {
        is_wanted: &is_wanted,
        header: &shape.header,
        check_start: headerless::check,
        encoding: Some(shape.encoding()?),
        key_field: None,
    };
    let mut records = rows::read(&file.path, expected, &mut remarks.warnings)?;
    if records.is_empty() {
        return Err(Problem::in_file(&file.path, "the file is empty: it holds no records").into());
    }
    if let [Ok(Row { fields, .. })] = &records[..]
        && fields.len() > 1
        && fields
            .values()
            .all(|column| column.is_object() || column.is_array())
        && fields.iter().any(|(name, column)| {
            normalize_name(name) == QUESTION.key && column.get("0").or(column.get(1)).is_some()
        })
    {
        let problem = Problem::in_file(
            &file.path,
            "the file holds whole columns, and not a record for each question",
        );
        return Err(problem
            .hint("in pandas, write it with `orient=\"records\"`")
            .into());
    }
    if shape.columns.answer.is_none() {
        add_labels(&file.path, &mut records, remarks)?;
    }
    let mut rows = Vec::new();
    for record in records {
        match record
            .map_err(Rejected::from)
            .and_then(nested::explode_questions)
        {
            Ok(questions) => rows.extend(questions),
            Err(rejected) => remarks.rejected.push(rejected),
        }
    }
    Ok(rows)
}

/// Gives each record a `label`, unless they have answers of their own.
fn add_labels(table: &Path, records: &mut Records, remarks: &mut Remarks) -> Result<()> {
    let has_answer = |row: &Row| row.fields.keys().any(|name| is_named(name, ANSWER.common));
    let Some(path) = labels_beside(table).filter(|_| !records.iter().flatten().any(has_answer))
    else {
        return Ok(());
    };
    let text = files::read_text(&path, rows::MAX_FILE_BYTES)?;
    remarks.files.push(path.clone());
    let labels: Vec<_> = text
        .trim_end()
        .split(['\n', '\r'])
        .filter(|line| !line.is_empty())
        .collect();
    if labels.len() != records.len() {
        let message = format!(
            "there are {} answers here, and {} records in {}",
            labels.len(),
            records.len(),
            table.display()
        );
        return Err(Problem::in_file(&path, message)
            .hint("each record needs one line")
            .into());
    }
    for (record, label) in records.iter_mut().zip(labels) {
        if let Ok(row) = record {
            row.fields.insert("label".to_owned(), label.into());
        }
    }
    Ok(())
}
