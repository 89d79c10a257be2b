//! Finding the answer's column by how its values fit each row's options.

use std::collections::HashSet;

use super::answers::{Answer, Answers};
use super::chooser::{Chooser, how_to_choose, singletons};
use super::options::{OptionColumns, Options};
use crate::Problem;
use crate::data::column_names::{COUNTERS, KEY_WORDS, PREDICTION_WORDS, is_named, mentions};
use crate::data::rows::{Row, parse_integer, text_of};

/// With this many rows, numbers that never name some option are hardly answers.
const MANY_ROWS: usize = 20;

/// A column, read as answers.
struct Fit {
    column: String,
    filled: usize,
    /// How many of its values name an option, in the best ways of reading them.
    fitting: usize,
    /// For each of those ways, each row's option.
    readings: Vec<(Answers, Vec<Option<usize>>)>,
}

/// What an answer may name.
pub(super) struct Candidates<'a> {
    /// Those that have options.
    rows: Vec<(&'a Row, Options)>,
    option_columns: Vec<String>,
    /// How the user says that answers are written.
    given: Answers,
}

impl<'a> Candidates<'a> {
    pub fn new(
        rows: impl IntoIterator<Item = &'a Row>,
        source: &OptionColumns,
        given: Answers,
    ) -> Self {
        let rows = rows
            .into_iter()
            .filter_map(|row| Some((row, Options::from_row(row, source).ok()?)))
            .collect();
        Self {
            rows,
            option_columns: source.columns().to_vec(),
            given,
        }
    }

    /// Each row whose answer is known, with its options and the right one. Without a column, the options mark it.
    pub fn answered(self, column: Option<&String>) -> Vec<(&'a Row, Vec<String>, usize)> {
        let marked = |(_, options): &(&Row, Options)| {
            options
                .marks
                .as_ref()?
                .iter()
                .position(|&is_right| is_right)
        };
        let labels = match column {
            Some(column) => self.fit(column).readings.swap_remove(0).1,
            None => self.rows.iter().map(marked).collect(),
        };
        let answered = |((row, options), label): ((&'a Row, Options), Option<usize>)| {
            label
                .filter(|&label| label < options.texts.len())
                .map(|label| (row, options.texts, label))
        };
        self.rows
            .into_iter()
            .zip(labels)
            .filter_map(answered)
            .collect()
    }

    fn fit(&self, column: &str) -> Fit {
        let answer = |(row, options): &(&Row, Options)| Answer::parse(row.get(column), options);
        let answers: Vec<_> = self
            .rows
            .iter()
            .map(|row| answer(row).unwrap_or(Answer::Several))
            .collect();
        let read = |way: Answers| {
            let labels = answers
                .iter()
                .zip(&self.rows)
                .map(|(answer, (_, options))| way.read(answer, options));
            (way, labels.collect::<Vec<_>>())
        };
        let ways = Answers::WAYS
            .into_iter()
            .filter(|&way| self.given == Answers::Auto || way == self.given);
        let mut readings: Vec<_> = ways.map(read).collect();
        let count = |labels: &[Option<usize>]| labels.iter().flatten().count();
        let fitting = readings
            .iter()
            .map(|(_, labels)| count(labels))
            .max()
            .unwrap_or(0);
        readings.retain(|(_, labels)| count(labels) == fitting);
        Fit {
            column: column.to_owned(),
            filled: answers
                .iter()
                .filter(|answer| !answer.is_withheld())
                .count(),
            fitting,
            readings,
        }
    }

    /// The first row in which the two cannot name the same option. Copies of an option are the same.
    fn conflict(&self, a: &Fit, b: &Fit) -> Option<&Row> {
        let first = |a: &[Option<usize>], b: &[Option<usize>]| {
            let differs = |index: &usize| {
                let texts = &self.rows[*index].1.texts;
                a[*index]
                    .zip(b[*index])
                    .is_some_and(|(a, b)| texts[a] != texts[b])
            };
            (0..self.rows.len()).find(differs)
        };
        let pairs = a
            .readings
            .iter()
            .flat_map(|(_, a)| b.readings.iter().map(move |(_, b)| first(a, b)));
        pairs
            .collect::<Option<Vec<_>>>()?
            .into_iter()
            .max()
            .map(|index| self.rows[index].0)
    }

    /// A column that counts the rows.
    fn is_counter(&self, column: &str) -> bool {
        let number = |row: &Row| parse_integer(&text_of(row.get(column)?)?);
        self.rows
            .iter()
            .map(|(row, _)| number(row))
            .collect::<Option<Vec<_>>>()
            .is_some_and(|numbers| {
                numbers
                    .windows(2)
                    .all(|pair| pair[0].checked_add(1) == Some(pair[1]))
            })
    }
}

impl Fit {
    fn is_numeric(&self) -> bool {
        self.readings
            .iter()
            .all(|(way, _)| matches!(way, Answers::From0 | Answers::From1 | Answers::Label))
            && self.readings.iter().any(|(way, _)| *way != Answers::Label)
    }

    fn positions(&self) -> usize {
        self.readings[0]
            .1
            .iter()
            .flatten()
            .collect::<HashSet<_>>()
            .len()
    }

    /// Whether it holds 0 and 1, and nothing else, under a name that is not a key's.
    fn is_flag(&self) -> bool {
        let is_binary = |(way, labels): &(Answers, Vec<Option<usize>>)| {
            *way == Answers::From0
                && labels.iter().flatten().max() == Some(&1)
                && labels.contains(&Some(0))
        };
        self.readings.iter().any(is_binary) && !mentions(&self.column, KEY_WORDS)
    }

    /// The best column fits most rows, has one reading, and tells copies of an option apart, which text does not.
    fn merit(&self) -> impl Ord + use<> {
        let (way, labels) = &self.readings[0];
        (
            self.fitting,
            self.readings.iter().all(|(_, other)| other == labels),
            *way != Answers::Text,
        )
    }
}

impl Chooser<'_> {
    /// Of several columns with an answer's name, those that hold answers must agree.
    pub fn answer_among(
        &mut self,
        named: Vec<String>,
        candidates: &Candidates<'_>,
    ) -> Option<String> {
        let mut fits: Vec<_> = named.iter().map(|column| candidates.fit(column)).collect();
        fits.retain(|fit| 2 * fit.fitting > fit.filled);
        self.agreed(fits, candidates).or(named.into_iter().next())
    }

    /// The unknown columns whose values name options, and whether that leaves little doubt.
    pub fn possible_answers(&self, candidates: &Candidates<'_>) -> (Vec<String>, bool) {
        let is_index = |name: &String| {
            is_named(name, COUNTERS)
                || (self.all.first() == Some(name) && candidates.is_counter(name))
        };
        let columns = self.free.iter().filter(|(name, profile)| {
            10 * profile.filled >= self.rows.len()
                && !is_index(name)
                && !candidates.option_columns.contains(name)
        });
        let mut fits: Vec<_> = columns.map(|(name, _)| candidates.fit(name)).collect();
        fits.retain(|fit| fit.fitting > 0 && 10 * fit.fitting >= 9 * fit.filled);
        let fewest_options = candidates
            .rows
            .iter()
            .map(|(_, options)| options.texts.len())
            .min()
            .unwrap_or(0);
        fits.retain(|fit| fewest_options == 2 || !fit.is_flag());
        // A question's number fits too, but answers reach every option.
        let most = fits.iter().map(Fit::positions).max().unwrap_or(0);
        fits.retain(|fit| !fit.is_numeric() || fit.positions() == most);
        let needed = if self.rows.len() >= MANY_ROWS {
            fewest_options
        } else {
            2
        };
        let is_sure = fits.iter().any(|fit| {
            fit.fitting == fit.filled
                && (!fit.is_numeric() || fit.positions() >= needed)
                && !mentions(&fit.column, PREDICTION_WORDS)
        });
        (fits.into_iter().map(|fit| fit.column).collect(), is_sure)
    }

    /// Whether one of the named answers, or else some unknown column, fits these options.
    pub fn is_answered(&self, options: &OptionColumns, named: &[String], given: Answers) -> bool {
        let candidates = Candidates::new(self.rows, options, given);
        let fits = |column: &String| {
            let fit = candidates.fit(column);
            10 * fit.fitting > 9 * fit.filled
        };
        candidates
            .rows
            .iter()
            .any(|(_, options)| options.marks.is_some())
            || named.iter().any(fits)
            || (named.is_empty() && !self.possible_answers(&candidates).0.is_empty())
    }

    /// Takes an unknown column as the answer and says so, or asks.
    pub fn guess_answer(&mut self, candidates: &Candidates<'_>) -> Option<String> {
        let (columns, is_sure) = self.possible_answers(candidates);
        let none = "`--column answer=` or `columns.answer = \"\"`";
        if !is_sure && !columns.is_empty() {
            let problem = Problem::new(format!(
                "no answer was recognised, but `{}` could name options",
                columns.join("` or `")
            ));
            let how = how_to_choose("answer", &singletons(&columns));
            self.problems.push(problem.hint(format!(
                "if that is the answer, say {how}; if there is none, say {none}"
            )));
            self.guess_likeliest(&columns);
            return None;
        }
        let fits = columns.iter().map(|column| candidates.fit(column));
        let column = self.agreed(fits.collect(), candidates)?;
        self.guess(
            "answer",
            std::slice::from_ref(&column),
            "each of its values names an option",
        );
        Some(column)
    }

    /// The best of them, unless they differ.
    fn agreed(&mut self, mut fits: Vec<Fit>, candidates: &Candidates<'_>) -> Option<String> {
        let columns = Vec::from_iter(fits.iter().map(|fit| fit.column.clone()));
        self.claim(&columns);
        fits.sort_by_key(|fit| std::cmp::Reverse(fit.merit()));
        let (best, others) = fits.split_first()?;
        let Some(row) = others
            .iter()
            .find_map(|other| candidates.conflict(best, other))
        else {
            return Some(best.column.clone());
        };
        let problem = Problem::new(format!(
            "either `{}` could be the answer, and here they differ",
            columns.join("` or `")
        ));
        let how = how_to_choose("answer", &singletons(&columns));
        self.problems
            .push(problem.at(&row.place).hint(format!("say which with {how}")));
        self.guess_likeliest(&columns);
        None
    }

    /// Among columns that are in doubt, the only one that is named like a key, or unlike a model's answers.
    fn guess_likeliest(&mut self, columns: &[String]) {
        let mut likely = columns.to_vec();
        likely.retain(|name| !mentions(name, PREDICTION_WORDS));
        if likely.len() > 1 || columns.len() == 1 {
            likely.retain(|name| mentions(name, KEY_WORDS));
        }
        if likely.len() == 1 {
            self.guess(
                "answer",
                &likely,
                format!("of {columns:?}, its name is most like a key's"),
            );
        }
    }
}
