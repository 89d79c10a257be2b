//! Excel's `.xlsx`. Each sheet reads as the CSV file that Excel would save of it, but for how it formats numbers.

use std::error::Error;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::sync::Arc;

use calamine::{DataRef, Reader, SheetType, Xlsx};
use csv::StringRecord;

use super::header::{FIRST_ROWS, Header, HeaderCandidate, MAX_COLUMNS, too_wide};
use super::panics::catch_panic;
use super::{MAX_FILE_BYTES, Place, ReadOptions, Records, check_size};
use crate::base::files;
use crate::{Problem, Result};

/// What an empty cell takes in memory, so that a great many of them also meet the limit.
const CELL_BYTES: u64 = 16;

struct Sheet {
    name: String,
    /// Those that hold anything, each with its number. All are as wide.
    rows: Vec<(usize, StringRecord)>,
}

enum Fault {
    Refused(Problem),
    Damaged(Box<dyn Error>),
}

impl<E: Error + 'static> From<E> for Fault {
    fn from(cause: E) -> Self {
        Self::Damaged(cause.into())
    }
}

/// Of several sheets, those with a header are read. Each record then has its sheet's name in the field `sheet`.
pub(super) fn read(
    path: &Path,
    expected: ReadOptions<'_>,
    warnings: &mut Vec<String>,
) -> Result<Records> {
    let file = File::open(path).map_err(|cause| Problem::unreadable(path, cause))?;
    let sheets = catch_panic(|| sheets_of(path, file))
        .unwrap_or(Err(Fault::Damaged("it is damaged".into())));
    let mut sheets = sheets.map_err(|fault| match fault {
        Fault::Refused(problem) => problem,
        Fault::Damaged(cause) => {
            Problem::in_file(path, format!("the file cannot be read as .xlsx: {cause}"))
                .hint("save it again without a password, or as CSV")
        }
    })?;
    let are_several = sheets.len() > 1;
    let has_header = |sheet: &Sheet| sheet.top(expected).is_clear && sheet.top(expected).fit.0 > 2;
    if are_several && sheets.iter().any(has_header) {
        for sheet in sheets.extract_if(.., |sheet| !has_header(sheet)) {
            warnings.push(format!(
                "passed over the sheet `{}` of {}, which has no known header",
                sheet.name,
                path.display()
            ));
        }
    }
    let mut records = Vec::new();
    for sheet in &sheets {
        let named = format!("{}[{}]", path.display(), sheet.name);
        let file: Arc<Path> = if are_several { Path::new(&named) } else { path }.into();
        let place = |line| Place {
            file: file.clone(),
            line,
        };
        let top = sheet.top(expected);
        let header = Header::new(&sheet.first_rows(), top, expected);
        let header = header.map_err(|problem| problem.at(place(sheet.rows[top.index].0)))?;
        for (line, cells) in sheet.rows[top.index..]
            .iter()
            .filter(|(_, cells)| !header.is(cells))
        {
            let mut row = check_size(cells.as_slice().len(), &place(*line))
                .and_then(|()| header.row(cells, place(*line)));
            if let (Ok(row), true) = (&mut row, sheets.len() > 1) {
                row.fields
                    .entry("sheet")
                    .or_insert(sheet.name.as_str().into());
            }
            records.push(row);
        }
    }
    Ok(records)
}

impl Sheet {
    fn first_rows(&self) -> Vec<&StringRecord> {
        self.rows
            .iter()
            .take(FIRST_ROWS)
            .map(|(_, cells)| cells)
            .collect()
    }

    fn top(&self, expected: ReadOptions<'_>) -> HeaderCandidate {
        HeaderCandidate::find(&self.first_rows(), expected).unwrap_or_default()
    }
}

fn sheets_of(path: &Path, file: File) -> Result<Vec<Sheet>, Fault> {
    let check = |bytes: u64| match bytes > MAX_FILE_BYTES {
        true => Err(Fault::Refused(files::too_large(path, MAX_FILE_BYTES))),
        false => Ok(()),
    };
    // The sizes that a zip file states may be false, so they are also measured.
    let mut archive = zip::ZipArchive::new(BufReader::new(&file))?;
    check(
        archive
            .decompressed_size()
            .map_or(0, |size| size.try_into().unwrap_or(u64::MAX)),
    )?;
    let mut bytes = 0;
    for index in 0..archive.len() {
        bytes += files::length_up_to(archive.by_index(index)?, MAX_FILE_BYTES - bytes)?;
        check(bytes)?;
    }

    let mut workbook = Xlsx::new(BufReader::new(File::open(path)?))?;
    let listed = workbook
        .sheets_metadata()
        .iter()
        .filter(|sheet| sheet.typ == SheetType::WorkSheet);
    let names: Vec<_> = listed.map(|sheet| sheet.name.clone()).collect();
    // Many cells may share one long text.
    let mut sheets = Vec::new();
    let mut bytes = 0;
    for name in names {
        let mut rows = std::collections::BTreeMap::<usize, Vec<String>>::new();
        let mut cells = workbook.worksheet_cells_reader(&name)?;
        while let Some(cell) = cells.next_cell()? {
            let text = text_of(cell.get_value());
            let (row, column) = cell.get_position();
            if text.is_empty() {
                continue;
            } else if column as usize >= MAX_COLUMNS {
                return Err(Fault::Refused(too_wide().at(path.display())));
            }
            let row = rows.entry(row as usize + 1).or_default();
            let width = row.len().max(column as usize + 1);
            bytes += text.len() as u64 + CELL_BYTES * (width - row.len()) as u64;
            check(bytes)?;
            row.resize(width, String::new());
            row[column as usize] = text;
        }
        let width = rows.values().map(Vec::len).max().unwrap_or(0);
        check(bytes + CELL_BYTES * (width * rows.len()) as u64)?;
        let padded = |(number, mut cells): (usize, Vec<String>)| {
            cells.resize(width, String::new());
            (number, cells.into())
        };
        sheets.extend((width > 0).then(|| Sheet {
            name,
            rows: rows.into_iter().map(padded).collect(),
        }));
    }
    Ok(sheets)
}

fn text_of(cell: &DataRef<'_>) -> String {
    let text = match cell {
        DataRef::SharedString(text) => (*text).to_owned(),
        DataRef::Bool(holds) => holds.to_string().to_uppercase(),
        DataRef::DateTime(time) => match time.to_ymd_hms_milli() {
            (year, month, day, 0, 0, 0, _) if time.as_f64() >= 1.0 => {
                format!("{year}-{month:02}-{day:02}")
            }
            (.., hour, minute, 0, _) if time.as_f64() < 1.0 => format!("{hour}:{minute:02}"),
            (.., hour, minute, second, _) if time.as_f64() < 1.0 => {
                format!("{hour}:{minute:02}:{second:02}")
            }
            (year, month, day, hour, minute, ..) => {
                format!("{year}-{month:02}-{day:02} {hour}:{minute:02}")
            }
        },
        other => calamine::Data::from(other.clone()).to_string(),
    };
    text.trim().replace("\r\n", "\n")
}
