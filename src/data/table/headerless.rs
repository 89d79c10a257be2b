//! Text whose first row is no header.

use super::profile::asks;
use crate::Problem;
use crate::data::letter_index;

/// Refuses rows that are no table, or whose first is a question like the rest.
pub(super) fn check(rows: &[Vec<&str>]) -> Result<(), Problem> {
    let width = rows[0].len();
    let alike: Vec<_> = rows.iter().filter(|row| row.len() == width).collect();
    if width < 3 || 2 * alike.len() <= rows.len() {
        return Err(Problem::new("this is no table: its lines are neither JSON nor rows with the same cells").hint(
            "have a script print its questions, and name that as a source with `type = \"command\"`; see docs/plugins.md",
        ));
    }
    let Some(answer) = [width - 1, 0]
        .into_iter()
        .find(|&column| holds_answers(&alike, column))
    else {
        return Ok(());
    };
    let header = likely_header(&alike, answer);
    let hint = format!(
        "name its columns, as in `--header {}`, or `header = {header:?}` in a spec; check that against a row",
        header.join(",")
    );
    Err(Problem::new("the file has no header: its first row is a question").hint(hint))
}

/// Whether every row, the first too, has a letter or a digit there that could name an option.
fn holds_answers(rows: &[&Vec<&str>], column: usize) -> bool {
    let index = |cell: &str| {
        letter_index(cell)
            .or(cell.parse().ok())
            .filter(|_| cell.len() == 1)
    };
    // The last name of the header `Frage,A,B` would do so too.
    let neighbour = if column == 0 { 1 } else { column - 1 };
    let is_in_a_run = letter_index(rows[0][neighbour])
        .zip(letter_index(rows[0][column]))
        .is_some_and(|(a, b)| a + 1 == b);
    !is_in_a_run
        && rows
            .iter()
            .all(|row| index(row[column]).is_some_and(|index| index < row.len() - 1))
}

fn likely_header(rows: &[&Vec<&str>], answer: usize) -> Vec<String> {
    let texts: Vec<_> = (0..rows[0].len())
        .filter(|&column| column != answer)
        .collect();
    let length = |column: usize| rows.iter().map(|row| row[column].len()).sum::<usize>();
    let before_options = &texts[..texts.len().saturating_sub(2).clamp(1, 3)];
    let asking = before_options
        .iter()
        .rposition(|&column| 2 * rows.iter().filter(|row| asks(row[column])).count() > rows.len());
    // An id or a category in front is much shorter than the question.
    let question = asking.unwrap_or(usize::from(
        before_options.len() > 1 && 4 * length(texts[0]) < length(texts[1]),
    ));
    let name = |(position, &column): (usize, &usize)| match position.checked_sub(question) {
        None if position + 1 == question && length(column) > length(texts[question]) => {
            "passage".to_owned()
        }
        None => format!("unused_{}", char::from(b'x' + position as u8)),
        Some(0) => "question".to_owned(),
        Some(option) => ('A'..='Z')
            .nth(option - 1)
            .map_or(format!("option{option}"), String::from),
    };
    let mut header: Vec<_> = texts.iter().enumerate().map(name).collect();
    header.insert(answer, "answer".to_owned());
    header
}
