//! Whether another tool's file counts options from 0 or from 1. Guessing wrong would make a good model look useless.

use super::sheet::Sheet;
use crate::prediction::likeliest;
use crate::{Prediction, Problem};

/// Fewer rows than this could agree by accident, or be stray values.
const FEWEST_WITNESSES: usize = 3;
/// Counted from 1, the last option is named in at least this share of rows.
const LEAST_SHARE: f64 = 0.05;
/// With fewer labels, some option may never be the answer.
const FEWEST_LABELS: usize = 20;

impl Sheet {
    /// Goes by the file's own probabilities.
    pub(super) fn settle_numbering_alone(&mut self) {
        if !self.has_numbers || self.rows.iter().any(|row| row.probabilities.is_empty()) {
            return;
        }
        let is_past_likeliest = |row: &Prediction| {
            let named = row.prediction.checked_sub(1).and_then(|option| row.probabilities.get(option));
            named == Some(&row.probabilities[likeliest(&row.probabilities)])
        };
        let is_plain = |row: &Prediction| row.prediction == likeliest(&row.probabilities);
        let predictions = self.rows.len() >= FEWEST_WITNESSES
            && self.rows.iter().all(is_past_likeliest)
            && !self.rows.iter().all(is_plain);
        let labels: Vec<_> = self.rows.iter().filter_map(|row| Some((row.label?, row.probabilities.len()))).collect();
        let labels = counts_from_1(&labels) || (predictions && labels.iter().all(|&(label, _)| label > 0));
        self.count_from_1(predictions, labels);
    }

    fn count_from_1(&mut self, predictions: bool, labels: bool) {
        for row in &mut self.rows {
            row.prediction -= usize::from(predictions);
            row.label = row.label.map(|label| label - usize::from(labels));
        }
        self.was_from_1 |= predictions || labels;
    }
}

/// For sheets without probabilities, goes by the others. All hold the same questions in the same order.
pub(super) fn settle_together(sheets: &mut [Sheet]) -> Result<(), Problem> {
    let is_bare = |sheet: &Sheet| sheet.rows.iter().any(|row| row.probabilities.is_empty());
    for index in 0..sheets.len() {
        if !is_bare(&sheets[index]) {
            continue;
        }
        let others = || sheets.iter().enumerate().filter(|&(other, _)| other != index).map(|(_, sheet)| sheet);
        let rows = 0..sheets[index].rows.len();
        let labels: Vec<_> = rows.clone().map(|row| others().find_map(|sheet| sheet.rows[row].label)).collect();
        let options = |row: usize| sheets.iter().map(|sheet| sheet.rows[row].probabilities.len()).max().unwrap_or(0);
        let options: Vec<_> = rows.map(options).collect();
        let answers: Vec<_> = others().flat_map(|sheet| &sheet.rows).map(|row| row.prediction).collect();
        let answered = options_seen(&answers).unwrap_or(0);
        settle(&mut sheets[index], &labels, &options, answered)?;
    }
    Ok(())
}

/// `labels` are those of other sheets, and `answered` is how many options their predictions show. A count is 0 where no
/// sheet tells it.
fn settle(sheet: &mut Sheet, labels: &[Option<usize>], options: &[usize], answered: usize) -> Result<(), Problem> {
    let both: Vec<_> = sheet.rows.iter().zip(labels).filter_map(|(row, other)| row.label.zip(*other)).collect();
    let own_labels: Vec<_> = sheet
        .rows
        .iter()
        .zip(options)
        .filter_map(|(row, &count)| Some((row.label?, if count == 0 { answered } else { count })))
        .collect();
    let labels_from_1 = sheet.has_numbers
        && own_labels.iter().all(|&(label, _)| label > 0)
        && match both.len() {
            0 => counts_from_1(&own_labels),
            count => count >= FEWEST_WITNESSES && both.iter().all(|&(own, other)| own == other + 1),
        };
    sheet.count_from_1(false, labels_from_1);

    let never_0 = sheet.rows.iter().all(|row| row.prediction > 0);
    // Labels show only the options that are some question's answer, so they convict only a file that never names 0.
    let known = sheet.rows.iter().zip(labels).filter_map(|(row, other)| row.label.or(*other));
    let seen = options_seen(&known.collect::<Vec<_>>()).filter(|_| never_0).unwrap_or(0);
    let options: Vec<_> = options.iter().map(|&count| if count == 0 { seen } else { count }).collect();
    let predictions: Vec<_> = sheet.rows.iter().map(|row| row.prediction).zip(options.iter().copied()).collect();
    let from_1 = sheet.has_numbers && never_0 && (labels_from_1 || counts_from_1(&predictions));
    sheet.count_from_1(from_1, false);

    match sheet.rows.iter().zip(options).find_map(|(row, count)| outside(row, count)) {
        Some(problem) => Err(problem.at(sheet.path.display())),
        None => Ok(()),
    }
}

/// How many options these numbers show if they count from 0, and if there are enough to tell.
fn options_seen(labels: &[usize]) -> Option<usize> {
    let last = *labels.iter().max()?;
    (labels.len() >= FEWEST_LABELS && last > 0 && labels.contains(&0)).then_some(last + 1)
}

/// Each is a number and its question's count of options: none is 0, and many are that count.
fn counts_from_1(numbers: &[(usize, usize)]) -> bool {
    let last = numbers.iter().filter(|(number, options)| number == options).count();
    numbers.iter().all(|&(number, options)| (1..=options).contains(&number))
        && last >= FEWEST_WITNESSES
        && last as f64 >= LEAST_SHARE * numbers.len() as f64
}

/// The fault, if the row names an option that its question lacks. `options` is 0 if it is unknown.
pub(super) fn outside(row: &Prediction, options: usize) -> Option<Problem> {
    let named = [("prediction", Some(row.prediction)), ("label", row.label)];
    let (key, number) = named.into_iter().find_map(|(key, number)| Some((key, number.filter(|&at| at >= options)?)))?;
    let message =
        format!("the {key} {number} is outside the options of the question `{}`, which has {options}", row.id);
    let hint = "options are letters, or count from 0; an unknown label is null or empty";
    (options > 0).then(|| Problem::new(message).hint(hint))
}
