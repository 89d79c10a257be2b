//! Finding the options, the question and the passage by what columns hold, where no name tells.

use indexmap::IndexMap;

use super::answer_column::Candidates;
use super::chooser::{Chooser, how_to_name, how_to_say, singletons};
use super::options::{self, OptionColumns, Options};
use super::profile::{Profile, is_within};
use super::{Columns, Shape};
use crate::Problem;
use crate::data::column_names;
use crate::data::rows::text_of;

impl Chooser<'_> {
    /// Scores count only where no other column has the options.
    pub fn scored_options_unless_named(&mut self, given: &Columns) -> Vec<OptionColumns> {
        let is_object = |name: &String| {
            self.rows[0]
                .fields
                .get(name)
                .is_some_and(options::is_scored)
        };
        let has_answer =
            given.answer.is_some() || !self.candidates(&column_names::ANSWER, |_| true).is_empty();
        let named: Vec<_> = match &given.options {
            Some(names) => names.all().to_vec(),
            None => self.candidates(&column_names::OPTIONS, Profile::holds_lists),
        };
        let has_family = self
            .free
            .keys()
            .any(|name| column_names::one_option(name).is_some());
        // `{"A": 0, "B": 1}` beside an answer is two options that are numbers.
        let has_labels = |name: &String| {
            let mut keys = self.rows[0].fields[name]
                .as_object()
                .into_iter()
                .flat_map(|options| options.keys());
            has_answer && keys.all(|key| key.chars().count() == 1)
        };
        match &named[..] {
            [] if !has_family => self.scored_options(),
            [name] if is_object(name) && !has_labels(name) => self
                .scored_options()
                .into_iter()
                .filter(|found| found.columns() == named)
                .collect(),
            _ => Vec::new(),
        }
    }

    pub fn one_of(&mut self, candidates: Vec<OptionColumns>) -> Option<OptionColumns> {
        self.only(
            "options",
            candidates
                .iter()
                .map(|options| options.columns().to_vec())
                .collect(),
        );
        candidates.into_iter().next()
    }

    /// Only columns that some answer fits are taken, or suggested.
    pub fn guess_options(
        &mut self,
        answers: &[String],
        shape: &Shape,
        may_guess: bool,
    ) -> Option<OptionColumns> {
        let mut likely = self.possible_options();
        likely.retain(|options| self.is_answered(options, answers, shape.answers));
        let columns: Vec<_> = likely
            .iter()
            .map(|options| options.columns().to_vec())
            .collect();
        self.claim(&columns.concat());
        match &columns[..] {
            [only] if may_guess => {
                let how = how_to_say("options", only);
                self.guesses.push(format!(
                    "the options are taken from `{}`; confirm that with {how}",
                    only.join(", ")
                ));
            }
            [] => {
                let otherwise = "; if all questions have the same options, list them, as in `--choices no,yes` or \
                    `choices` in a spec; a file without a header needs `--header` or `header`";
                self.report_missing("options", &[], otherwise);
            }
            _ => self.report_missing("options", &columns, ""),
        }
        if let ([options], [], false) = (&likely[..], answers, may_guess) {
            let (likely, _) =
                self.possible_answers(&Candidates::new(self.rows, options, shape.answers));
            self.report_missing("answer", &singletons(&likely), "");
        }
        likely.into_iter().next()
    }

    pub fn guess_question(&mut self, passage: Option<&String>, may_guess: bool) -> Option<String> {
        let likely = self.possible_questions(passage.map(String::as_str));
        match &likely[..] {
            [] if passage.is_some() => {}
            [only] if may_guess && (passage.is_none() || self.free[only].holds_questions()) => {
                let how = how_to_say("question", &likely);
                self.guesses.push(format!(
                    "`{only}` is taken as the question; confirm that with {how}"
                ));
            }
            _ => {
                let otherwise = match passage {
                    Some(_) => "; if there is none, say `--column question=`".to_owned(),
                    None if likely.len() > 1 => {
                        format!(
                            "; if the options go on from all of them, say {}",
                            how_to_say("passage", &likely)
                        )
                    }
                    None => String::new(),
                };
                self.report_missing("question", &singletons(&likely), &otherwise);
            }
        }
        self.claim(&likely);
        likely.into_iter().next()
    }

    /// `no` and `yes`, and `maybe` if it comes, where a column holds nothing else.
    pub fn truth_values(&self, column: &str) -> Option<OptionColumns> {
        let written = self.rows.iter().filter_map(|row| text_of(row.get(column)?));
        let words = written
            .map(|text| text.trim().to_lowercase())
            .filter(|word| !word.is_empty());
        let words: std::collections::BTreeSet<_> = words.collect();
        let is_truth =
            |word: &String| ["false", "true", "no", "yes", "maybe"].contains(&word.as_str());
        let choices = ["no", "yes", "maybe"].map(String::from);
        let count = 2 + usize::from(words.contains("maybe"));
        (!words.is_empty() && words.iter().all(is_truth))
            .then(|| OptionColumns::Fixed(choices[..count].to_vec()))
    }

    /// The fields whose keys are texts, and whose values mark the right one.
    fn scored_options(&mut self) -> Vec<OptionColumns> {
        let is_scored = |name: &&String| {
            10 * self
                .rows
                .iter()
                .filter(|row| row.fields.get(*name).is_some_and(options::is_scored))
                .count()
                >= 9 * self.rows.len()
        };
        let names: Vec<_> = self.rows[0]
            .fields
            .keys()
            .filter(is_scored)
            .cloned()
            .collect();
        for name in &names {
            let prefix = format!("{name}.");
            let is_outside = |column: &String| !column.starts_with(&prefix) && column != name;
            self.free.retain(|column, _| is_outside(column));
            self.all.retain(is_outside);
            self.all.push(name.clone());
        }
        names.into_iter().map(OptionColumns::Scored).collect()
    }

    /// Lists of texts, and columns whose names differ only in a number or a letter.
    fn possible_options(&self) -> Vec<OptionColumns> {
        let lists = self
            .free
            .iter()
            .filter(|(_, profile)| profile.holds_lists())
            .map(|(name, _)| vec![name.clone()]);
        let mut families = IndexMap::<_, Vec<_>>::new();
        for name in self.free.keys() {
            if let Some((stem, index)) = column_names::member_of_family(name) {
                families
                    .entry(stem)
                    .or_default()
                    .push((index, name.clone()));
            }
        }
        let whole = |mut family: Vec<(usize, String)>| {
            family.sort();
            let is_whole = family.len() > 1
                && family[0].0 <= 1
                && family.windows(2).all(|pair| pair[1].0 == pair[0].0 + 1);
            is_whole.then(|| family.into_iter().map(|(_, name)| name).collect())
        };
        let are_texts = |source: &OptionColumns| {
            let is_text = |options: Options| {
                options
                    .texts
                    .iter()
                    .any(|text| !matches!(text.as_str(), "0" | "1"))
            };
            2 * self
                .rows
                .iter()
                .filter(|row| Options::from_row(row, source).is_ok_and(is_text))
                .count()
                > self.rows.len()
        };
        lists
            .chain(families.into_values().filter_map(whole))
            .map(OptionColumns::new)
            .filter(are_texts)
            .collect()
    }

    /// The columns with sentences that no role has taken, and that `known` does not repeat.
    fn sentences(&self, known: Option<&str>) -> Vec<String> {
        let repeats = |name: &str| {
            known.is_some_and(|known| {
                is_within(self.rows, name, known) || is_within(self.rows, known, name)
            })
        };
        let columns = self.free.iter().filter(|(name, profile)| {
            (profile.holds_sentences() || profile.holds_long_texts())
                && !column_names::is_explanation(name)
                && !repeats(name)
        });
        columns.map(|(name, _)| name.clone()).collect()
    }

    /// The columns that may be the question. If one alone asks, it is that.
    fn possible_questions(&self, passage: Option<&str>) -> Vec<String> {
        let sentences = self.sentences(passage);
        let asking: Vec<_> = sentences
            .iter()
            .filter(|&name| self.free[name].holds_questions())
            .cloned()
            .collect();
        if asking.len() == 1 { asking } else { sentences }
    }

    /// Training without the passage would look like a poor model, and not like a misread file. Where the question's
    /// name was not known either, or it is a word or two, a short text may be the passage too.
    pub fn ask_about_passage(&mut self, question: Option<&str>, is_foreign: bool) {
        let sentences = self.sentences(question);
        let may_be_short = is_foreign
            || question
                .is_some_and(|column| !Profile::from_column(self.rows, column).holds_sentences());
        let mut candidates = sentences.clone();
        candidates.retain(|name| may_be_short || self.free[name].holds_long_texts());
        if candidates.is_empty() {
            if !sentences.is_empty() {
                let how = how_to_say("passage", &sentences);
                self.guesses.push(format!(
                    "the sentences in `{}` are not read; if they are the passage, say {how}, and otherwise \
                    `--column passage=`",
                    sentences.join("`, `")
                ));
            }
            return;
        }
        let what = if candidates
            .iter()
            .all(|name| self.free[name].holds_long_texts())
        {
            "long texts"
        } else {
            "sentences"
        };
        let how = how_to_name("passage", &singletons(&candidates));
        let problem = Problem::new(format!(
            "no passage was recognised, but `{}` holds {what}",
            candidates.join("` or `")
        ));
        self.problems.push(problem.hint(format!(
            "if the questions are asked on it, say {how}; if it explains their answers, or is anything else, say \
            `--column passage=` or `columns.passage = \"\"`"
        )));
    }
}
