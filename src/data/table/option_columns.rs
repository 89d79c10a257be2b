//! Finding the options' columns: by their names, or else by their shape and an answer that fits them.

use std::collections::BTreeSet;
use std::hash::Hash;

use indexmap::IndexMap;

use super::Answers;
use super::answer_column::Candidates;
use super::chooser::{Chooser, how_to_say, lies_in, singletons};
use super::options::{OptionColumns, Options, scores_in};
use super::profile::Profile;
use crate::Problem;
use crate::data::column_names::{self, Mark, OPTIONS, ends_in_passage};
use crate::data::rows::{Row, text_of};

impl Chooser<'_> {
    /// Those with a known name; or else a field of any name whose keys are texts with scores.
    pub fn options(&mut self) -> Option<Vec<String>> {
        let mut candidates = singletons(&self.candidates(&OPTIONS, Profile::holds_lists));
        let members = self.free.keys().filter_map(|name| {
            let (stem, mark, index) = column_names::one_option(name)?;
            Some(((stem, mark), index, name.clone()))
        });
        for ((stem, mark), mut family) in families(members) {
            // A bare letter far from the others, such as `n`, is no option.
            let last = family
                .windows(2)
                .position(|pair| stem.is_empty() && pair[1].0 - pair[0].0 > 2);
            family.truncate(last.map_or(usize::MAX, |last| last + 1));
            if family.len() < 2 {
                continue;
            }
            let has_gap = !counts_up(&family, usize::from(mark == Mark::Number));
            let columns: Vec<_> = family.into_iter().map(|(_, name)| name).collect();
            if has_gap {
                let problem = Problem::new(format!(
                    "the option columns `{}` have a gap",
                    columns.join(", ")
                ));
                let how = how_to_say("options", &columns);
                self.problems
                    .push(problem.hint(format!("add what is missing, or say {how}")));
            }
            candidates.push(columns);
        }
        let texts = |columns: &[String]| {
            let source = self.source(columns.to_vec());
            let of_row = |row| Some(Options::from_row(row, &source).ok()?.texts);
            Vec::from_iter(self.rows.iter().map(of_row))
        };
        if let [first, others @ ..] = &candidates[..]
            && others.iter().all(|other| texts(other) == texts(first))
        {
            self.claim(&candidates.split_off(1).concat());
        }
        if candidates.is_empty() {
            candidates = singletons(&self.candidates(&OPTIONS, Profile::holds_lines));
        }
        if candidates.is_empty() {
            let scored = self.rows[0]
                .fields
                .keys()
                .filter(|name| self.holds_scores(name));
            candidates.extend(scored.map(|name| vec![name.clone()]));
        }
        self.claim(&candidates.concat());
        self.only("options", candidates)
    }

    /// How these columns are read.
    pub fn source(&self, columns: Vec<String>) -> OptionColumns {
        match &columns[..] {
            [one] if self.holds_scores(one) => OptionColumns::Scored(one.clone()),
            [one] if Profile::from_column(self.rows, one).holds_lines() => {
                OptionColumns::Lines(one.clone())
            }
            _ => OptionColumns::new(columns),
        }
    }

    fn holds_scores(&self, column: &str) -> bool {
        let is_scored = |row: &&Row| row.get(column).and_then(scores_in).is_some();
        10 * self.rows.iter().filter(is_scored).count() >= 9 * self.rows.len()
    }

    /// The options of a table that holds the answer's text in one column, and wrong ones in others.
    pub fn answer_and_distractors(&mut self, answer: &str) -> Option<OptionColumns> {
        let distractors: Vec<_> = self
            .free
            .keys()
            .filter(|name| column_names::is_distractor(name))
            .cloned()
            .collect();
        self.claim(&distractors);
        (!distractors.is_empty())
            .then(|| OptionColumns::new([vec![answer.to_owned()], distractors].concat()))
    }

    /// `no` and `yes`, and `maybe` if it comes, where a column holds nothing else.
    pub fn truth_values(&self, column: &str) -> Option<OptionColumns> {
        let written = self.rows.iter().filter_map(|row| text_of(row.get(column)?));
        let words: BTreeSet<_> = written
            .map(|text| text.trim().to_lowercase())
            .filter(|word| !word.is_empty())
            .collect();
        let is_truth =
            |word: &String| ["false", "true", "no", "yes", "maybe"].contains(&word.as_str());
        let choices = ["no", "yes", "maybe"].map(String::from);
        let count = 2 + usize::from(words.contains("maybe"));
        (!words.is_empty() && words.iter().all(is_truth))
            .then(|| OptionColumns::Fixed(choices[..count].to_vec()))
    }

    pub fn guess_options(
        &mut self,
        answers: &[String],
        given: Answers,
        may_guess: bool,
    ) -> Option<OptionColumns> {
        let likely = self.possible_options(answers, given);
        let columns = Vec::from_iter(likely.iter().map(|options| options.columns().to_vec()));
        self.claim(&columns.concat());
        if let [only] = &columns[..] {
            self.guess("options", only, "nothing else has their shape");
        }
        match &columns[..] {
            [_] if may_guess => {}
            [] => {
                let otherwise = "; if all questions have the same options, list them, as in `--choices no,yes` or \
                    `choices` in a spec; a file without a header needs `--header` or `header`";
                self.report_missing("options", &[], otherwise);
            }
            _ => self.report_missing("options", &columns, ""),
        }
        if let ([options], [], false) = (&likely[..], answers, may_guess) {
            let (likely, _) = self.possible_answers(&Candidates::new(self.rows, options, given));
            self.report_missing("answer", &singletons(&likely), "");
        }
        likely.into_iter().next()
    }

    /// The less a shape says, the more an answer must. Parts that are lettered or numbered need none. Lists and
    /// numbered columns need one that fits. Any other object or lines need one that names a key, or a line.
    fn possible_options(&self, answers: &[String], given: Answers) -> Vec<OptionColumns> {
        let columns_with = |holds: fn(&Profile) -> bool| {
            let columns = self.free.iter().filter(move |(_, profile)| holds(profile));
            columns.map(|(name, _)| vec![name.clone()])
        };
        let is_untouched = |object: &&String| {
            let mut fields = self.all.iter().filter(|name| lies_in(name, object));
            fields.all(|name| self.free.contains_key(name))
        };
        let objects = self.objects.iter().filter(is_untouched);
        let (mut likely, mut loose): (Vec<_>, Vec<_>) = objects
            .map(|name| vec![name.clone()])
            .chain(columns_with(Profile::holds_lines))
            .filter(|columns| !column_names::is_explanation(&columns[0]))
            .map(|columns| self.source(columns))
            .filter(|source| self.mostly(source, are_texts))
            .partition(|source| self.mostly(source, are_lettered));
        likely.retain(|source| answers.is_empty() || self.is_answered(source, answers, given));

        let members = self.free.keys().filter_map(|name| {
            let (stem, index) = column_names::member_of_family(name)?;
            Some((stem, index, name.clone()))
        });
        let numbered = families(members)
            .into_values()
            .filter(|family| family.len() > 1 && counts_up(family, 1))
            .map(|family| Vec::from_iter(family.into_iter().map(|(_, name)| name)));
        let listed: Vec<_> = columns_with(Profile::holds_lists)
            .filter(|columns| !ends_in_passage(columns[0].trim_end_matches(['s', 'S'])))
            .chain(numbered)
            .filter(|columns| {
                !likely
                    .iter()
                    .any(|object| lies_in(&columns[0], &object.columns()[0]))
            })
            .map(|columns| self.source(columns))
            .filter(|source| {
                self.mostly(source, are_texts) && self.is_answered(source, answers, given)
            })
            .collect();
        likely.extend(listed);

        loose.retain(|source| match source {
            OptionColumns::Lines(_) => self.is_answered(source, answers, Answers::Text),
            _ => self.is_answered(source, answers, Answers::Label),
        });
        if likely.is_empty() { loose } else { likely }
    }

    fn mostly(&self, source: &OptionColumns, holds: fn(Options) -> bool) -> bool {
        let fits = |row: &&Row| Options::from_row(row, source).is_ok_and(holds);
        2 * self.rows.iter().filter(fits).count() > self.rows.len()
    }
}

/// And not marks.
fn are_texts(options: Options) -> bool {
    options
        .texts
        .iter()
        .any(|text| !matches!(text.as_str(), "0" | "1"))
}

fn are_lettered(Options { labels, .. }: Options) -> bool {
    !labels.is_empty()
        && labels
            .iter()
            .all(|label| column_names::one_option(label).is_some())
}

/// Columns whose names differ only in a letter or a number, each with that as a number, in order.
type Family = Vec<(usize, String)>;

fn families<Stem: Eq + Hash>(
    members: impl Iterator<Item = (Stem, usize, String)>,
) -> IndexMap<Stem, Family> {
    let mut families = IndexMap::<_, Family>::new();
    for (stem, index, name) in members {
        families.entry(stem).or_default().push((index, name));
    }
    families.values_mut().for_each(|family| family.sort());
    families
}

fn counts_up(family: &Family, latest_start: usize) -> bool {
    family[0].0 <= latest_start && family.windows(2).all(|pair| pair[1].0 - pair[0].0 == 1)
}
