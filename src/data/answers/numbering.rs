//! Whether another tool's file counts options from 0 or from 1. Guessing wrong would make a good model look useless.

use super::PredictionFile;
use crate::data::prediction::argmax;
use crate::{Prediction, Problem};

/// Fewer rows than this could agree by accident, or be stray values.
const MIN_AGREEING_ROWS: usize = 3;
/// Counted from 1, the last option is named in at least this share of rows.
const MIN_SHARE: f64 = 0.05;
/// With fewer labels, some option may never be the answer.
const MIN_LABELS: usize = 20;

impl PredictionFile {
    /// Goes by the file's own probabilities, or the options that it lists.
    pub(super) fn infer_numbering(&mut self) -> Result<(), Problem> {
        if !self.has_numbers {
            return Ok(());
        } else if self.lacks_probabilities() {
            let options = self
                .rows
                .iter()
                .map(|row| Some(self.wording(row)?.options.len()));
            if let Some(options) = options.collect::<Option<Vec<_>>>() {
                infer_from(self, &vec![None; options.len()], &options, 0)?;
                self.has_numbers = false;
            }
            return Ok(());
        }
        let is_likeliest = |row: &Prediction, option: Option<usize>| {
            option.and_then(|option| row.probabilities.get(option))
                == Some(&row.probabilities[argmax(&row.probabilities)])
        };
        let is_past_likeliest = |row: &Prediction| is_likeliest(row, row.prediction.checked_sub(1));
        let is_plain = |row: &Prediction| is_likeliest(row, Some(row.prediction));
        let predictions = self.answered().count() >= MIN_AGREEING_ROWS
            && self.answered().all(is_past_likeliest)
            && !self.answered().all(is_plain);
        let labels: Vec<_> = self
            .answered()
            .filter_map(|row| Some((row.label?, row.probabilities.len())))
            .collect();
        let labels =
            is_one_based(&labels) || (predictions && labels.iter().all(|&(label, _)| label > 0));
        self.count_from_1(
            predictions,
            labels && self.rows.iter().all(|row| row.label != Some(0)),
        );
        Ok(())
    }

    fn answered(&self) -> impl Iterator<Item = &Prediction> {
        self.rows.iter().filter(|row| row.is_answered())
    }

    fn lacks_probabilities(&self) -> bool {
        self.answered().any(|row| row.probabilities.is_empty())
    }

    fn count_from_1(&mut self, predictions: bool, labels: bool) {
        for row in &mut self.rows {
            row.prediction -= usize::from(predictions && row.is_answered());
            row.label = row.label.map(|label| label - usize::from(labels));
        }
        self.was_from_1 |= predictions || labels;
    }
}

/// For files without probabilities, goes by the others. All hold the same questions in the same order.
pub(super) fn infer_numbering_jointly(files: &mut [PredictionFile]) -> Result<(), Problem> {
    let count = files.first().map_or(0, |file| file.rows.len());
    let mut options = vec![0; count];
    // Of the files that label a question, two are enough for each file to have another's label.
    let mut labellers = vec![[None; 2]; count];
    for (index, file) in files.iter().enumerate() {
        for ((row, options), labellers) in file.rows.iter().zip(&mut options).zip(&mut labellers) {
            *options = row.probabilities.len().max(*options);
            if row.label.is_some()
                && let Some(free) = labellers.iter_mut().find(|labeller| labeller.is_none())
            {
                *free = Some(index);
            }
        }
    }
    let seen_in = |file: &PredictionFile| Seen::new(file.answered().map(|row| row.prediction));
    let mut seen: Vec<_> = files.iter().map(seen_in).collect();
    for index in 0..files.len() {
        if !files[index].lacks_probabilities() {
            continue;
        }
        let label = |(row, labellers): (usize, &[Option<usize>; 2])| {
            let other = labellers.iter().flatten().find(|&&other| other != index)?;
            files[*other].rows[row].label
        };
        let labels: Vec<_> = labellers.iter().enumerate().map(label).collect();
        seen[index] = Seen::default();
        let answered = seen
            .iter()
            .copied()
            .fold(Seen::default(), Seen::and)
            .options();
        infer_from(&mut files[index], &labels, &options, answered.unwrap_or(0))?;
        seen[index] = seen_in(&files[index]);
    }
    Ok(())
}

/// `labels` are those of other files, and `answered` is how many options their predictions show. A count is 0 where no
/// file tells it.
fn infer_from(
    file: &mut PredictionFile,
    labels: &[Option<usize>],
    options: &[usize],
    answered: usize,
) -> Result<(), Problem> {
    let both: Vec<_> = file
        .rows
        .iter()
        .zip(labels)
        .filter_map(|(row, other)| row.label.zip(*other))
        .collect();
    let own_labels: Vec<_> = file
        .rows
        .iter()
        .zip(options)
        .filter_map(|(row, &count)| Some((row.label?, if count == 0 { answered } else { count })))
        .collect();
    let labels_from_1 = file.has_numbers
        && own_labels.iter().all(|&(label, _)| label > 0)
        && match both.len() {
            0 => is_one_based(&own_labels),
            count => {
                count >= MIN_AGREEING_ROWS && both.iter().all(|&(own, other)| own == other + 1)
            }
        };
    file.count_from_1(false, labels_from_1);

    let never_0 = file.rows.iter().all(|row| row.prediction > 0);
    // Labels show only the options that are some question's answer, so they convict only a file that never names 0.
    let known = file
        .rows
        .iter()
        .zip(labels)
        .filter_map(|(row, other)| row.label.or(*other));
    let seen = Seen::new(known).options().filter(|_| never_0).unwrap_or(0);
    let options: Vec<_> = options
        .iter()
        .map(|&count| if count == 0 { seen } else { count })
        .collect();
    let answered = file
        .rows
        .iter()
        .zip(&options)
        .filter(|(row, _)| row.is_answered());
    let predictions: Vec<_> = answered
        .map(|(row, &count)| (row.prediction, count))
        .collect();
    let from_1 = file.has_numbers && never_0 && (labels_from_1 || is_one_based(&predictions));
    file.count_from_1(from_1, false);

    match file
        .rows
        .iter()
        .zip(options)
        .find_map(|(row, count)| outside(row, count))
    {
        Some(problem) => Err(problem.at(file.path.display())),
        None => Ok(()),
    }
}

/// The options that some answers or labels name.
#[derive(Clone, Copy, Default)]
struct Seen {
    count: usize,
    last: usize,
    has_0: bool,
}

impl Seen {
    fn new(numbers: impl Iterator<Item = usize>) -> Self {
        let one = |number| Self {
            count: 1,
            last: number,
            has_0: number == 0,
        };
        numbers.map(one).fold(Self::default(), Self::and)
    }

    fn and(self, other: Self) -> Self {
        Self {
            count: self.count + other.count,
            last: self.last.max(other.last),
            has_0: self.has_0 || other.has_0,
        }
    }

    /// How many there are if they count from 0, and if there are enough to tell.
    fn options(self) -> Option<usize> {
        (self.count >= MIN_LABELS && self.last > 0 && self.has_0).then_some(self.last + 1)
    }
}

/// Each is a number and its question's count of options: none is 0, and many are that count.
fn is_one_based(numbers: &[(usize, usize)]) -> bool {
    let last = numbers
        .iter()
        .filter(|(number, options)| number == options)
        .count();
    numbers
        .iter()
        .all(|&(number, options)| (1..=options).contains(&number))
        && last >= MIN_AGREEING_ROWS
        && last as f64 >= MIN_SHARE * numbers.len() as f64
}

/// The fault, if the row names an option that its question lacks. `options` is 0 if it is unknown.
pub(super) fn outside(row: &Prediction, options: usize) -> Option<Problem> {
    let named = [
        ("prediction", row.is_answered().then_some(row.prediction)),
        ("label", row.label),
    ];
    let (key, number) = named
        .into_iter()
        .find_map(|(key, number)| Some((key, number.filter(|&at| at >= options)?)))?;
    let message = format!(
        "the {key} {number} is outside the options of the question `{}`, which has {options}",
        row.id
    );
    let hint = "options are letters, or count from 0; an unknown label is null or empty";
    (options > 0).then(|| Problem::new(message).hint(hint))
}
