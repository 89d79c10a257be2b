//! One file's rows, with one question in each.

use std::path::{Path, PathBuf};

use super::{Shape, headerless, names, nested};
use crate::base::files;
use crate::data::Remarks;
use crate::data::location::Found;
use crate::data::remarks::Rejected;
use crate::data::rows::{self, Expected, Records, Row, plain_name};
use crate::{Problem, Result};

/// Enough for a title and a header.
const START_BYTES: u64 = 4 << 10;

pub(super) fn rows_of(file: &Found, shape: &Shape, remarks: &mut Remarks) -> Result<Vec<Row>> {
    let declared: Vec<_> = shape.columns.names().map(plain_name).collect();
    let is_wanted = |cell: &str| names::is_known(&plain_name(cell)) || declared.contains(&plain_name(cell));
    let expected = Expected {
        is_wanted: &is_wanted,
        header: &shape.header,
        check_start: headerless::check,
        encoding: Some(shape.encoding()?),
    };
    let mut records = rows::read(&file.path, expected, &mut remarks.warnings)?;
    if records.is_empty() {
        return Err(Problem::in_file(&file.path, "the file is empty: it holds no records").into());
    }
    if let [Ok(Row { fields, .. })] = &records[..]
        && fields.len() > 1
        && fields.values().all(|column| column.is_object() || column.is_array())
        && fields.iter().any(|(name, column)| {
            plain_name(name) == names::QUESTION.key && column.get("0").or(column.get(1)).is_some()
        })
    {
        let problem = Problem::in_file(&file.path, "the file holds whole columns, and not a record for each question");
        return Err(problem.hint("in pandas, write it with `orient=\"records\"`").into());
    }
    if shape.columns.answer.is_none() {
        add_labels(&file.path, &mut records, remarks)?;
    }
    let mut rows = Vec::new();
    for record in records {
        match record.map_err(Rejected::from).and_then(nested::one_for_each_question) {
            Ok(questions) => rows.extend(questions),
            Err(rejected) => remarks.rejected.push(rejected),
        }
    }
    Ok(rows)
}

/// The file that holds a table's answers, one on each line, as `train-labels.lst` does those of `train.jsonl`.
pub(crate) fn labels_beside(table: &Path) -> Option<PathBuf> {
    let stem = files::unpacked(table).file_stem()?.to_owned();
    let endings = ["-labels.lst", "_labels.lst", "-labels.txt", "_labels.txt", ".labels", ".lst"];
    let named = |ending| table.with_file_name([stem.as_os_str(), std::ffi::OsStr::new(ending)].join("".as_ref()));
    endings.into_iter().map(named).find(|path| path.is_file() && path != table)
}

/// Gives each record a `label`, unless they have answers of their own.
fn add_labels(table: &Path, records: &mut Records, remarks: &mut Remarks) -> Result<()> {
    let has_answer = |row: &Row| row.fields.keys().any(|name| names::is_among(&plain_name(name), names::ANSWER.usual));
    let Some(path) = labels_beside(table).filter(|_| !records.iter().flatten().any(has_answer)) else { return Ok(()) };
    let text = files::read_text(&path, rows::LARGEST_FILE)?;
    remarks.files.push(path.clone());
    let labels: Vec<_> = text.trim_end().split(['\n', '\r']).filter(|line| !line.is_empty()).collect();
    if labels.len() != records.len() {
        let message =
            format!("there are {} answers here, and {} records in {}", labels.len(), records.len(), table.display());
        return Err(Problem::in_file(&path, message).hint("each record needs one line").into());
    }
    for (row, label) in
        records.iter_mut().zip(labels).filter_map(|(record, label)| Some((record.as_mut().ok()?, label)))
    {
        row.fields.insert("label".to_owned(), label.into());
    }
    Ok(())
}

/// Whether a text file starts as JSON, or has a header that is known.
pub(crate) fn holds_table(path: &Path) -> bool {
    let start = files::start_of(path, START_BYTES);
    let known =
        |line: &str| line.split([',', '\t', ';', '|']).filter(|cell| names::is_known(&plain_name(cell))).count();
    rows::starts_like_json(&start) || start.split(['\n', '\r']).any(|line| known(line) >= 3)
}
