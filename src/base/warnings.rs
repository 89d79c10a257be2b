//! Whatever could have made a difference besides the methods. Every command takes its warnings from here.
//!
//! A warning is one line for one cause: its lead, the cases that were found, and what to do.

use indexmap::{IndexMap, IndexSet};
use serde::{Serialize, Serializer};

/// Past this many bytes, a line only counts its further cases.
const MAX_CASE_BYTES: usize = 400;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Cause {
    lead: &'static str,
    tail: &'static str,
}

impl Cause {
    const fn new(lead: &'static str, tail: &'static str) -> Self {
        Self { lead, tail }
    }

    // The data, and how a model reads it.
    pub const LEAKAGE: Self = Self::new(
        "leakage: ",
        "; `train.drop_leaked = true` leaves the copies out",
    );
    pub const INHERITED_LEAKAGE: Self = Self::new(
        "a model was trained on what is evaluated here: ",
        ". Its accuracy there is too high",
    );
    pub const UNKNOWN_LINEAGE: Self = Self::new(
        "a model may have been trained on what is evaluated here: ",
        ", so no copies were looked for",
    );
    pub const ANSWER_POSITION: Self = Self::new(
        "the position gives the answer away: ",
        ", and the model sees them unshuffled",
    );
    pub const UNKNOWN_TOKENS: Self = Self::new(
        "many tokens are unknown to the encoder: ",
        ". Choose one that was made for this language",
    );
    pub const IDENTICAL_OPTIONS: Self = Self::new(
        "some options are identical: ",
        ". No model can tell them apart",
    );
    pub const MERGED_OPTIONS: Self = Self::new(
        "different options become identical once they are tokenised and cut: ",
        "",
    );
    pub const CUT_PASSAGES: Self = Self::new("passages are cut: ", "");
    pub const CUT_QUESTIONS: Self = Self::new(
        "questions are cut at their end, where they usually ask: ",
        ". Raise `input.max_length`, or set `input.keep_question_end = true`",
    );
    pub const CUT_QUESTION_STARTS: Self = Self::new(
        "questions are cut at their start: ",
        ". Raise `input.max_length`",
    );
    pub const CUT_OPTIONS: Self = Self::new("options are cut: ", ". Raise `input.max_length`");
    pub const EMPTY_QUESTIONS: Self = Self::new(
        "the question is empty: ",
        ". If the passage doesn't ask it, check `columns.question`",
    );

    // The questions that are compared on.
    pub const COPIES: Self = Self::new(
        "the same questions are in two sets: ",
        ". Figures that pool those sets count them once",
    );
    pub const LARGE_PASSAGES: Self = Self::new(
        "a few passages hold most of the questions: ",
        ". Only more passages can make a verdict surer",
    );
    pub const NO_PASSAGES: Self = Self::new(
        "questions without a `passage` count as independent; if they share passages, the interval is too narrow",
        "",
    );
    pub const OTHER_QUESTIONS: Self = Self::new("the questions differ: ", "");
    pub const UNANSWERED: Self = Self::new("questions without an answer count as wrong: ", "");
    pub const OLD_KEY: Self = Self::new(
        "some labels differ from the data's key: ",
        ". The data's counts",
    );
    pub const NOT_IN_DATA: Self = Self::new(
        "answers to questions that the data lacks are left out: ",
        "",
    );
    pub const FROM_1: Self = Self::new("options were read as counted from 1 in ", "");

    // The arms.
    pub const UNREAD_KEYS: Self = Self::new(
        "the learner does not read ",
        ". Those keys have no effect there, and are not recorded",
    );
    pub const SLOW_BF16: Self = Self::new(
        "this processor has no bf16 instructions, so `train.precision = \"bf16\"` is far slower than f32 in ",
        "",
    );
    pub const NO_RUNG: Self = Self::new(
        "halving drops no point, since it has no rung that is long enough for ",
        "; raise `sweep.points`, or lower `sweep.min_steps`",
    );
    pub const ONLY_WARMUP: Self = Self::new(
        "nothing is learned, since the only step is a warm-up at the rate 0: ",
        ". Lower `train.batch_size`, or set `train.warmup = 0`",
    );
    pub const NO_MODEL: Self = Self::new(
        "without a stored model, some arms could not answer the new questions: ",
        "",
    );
    pub const ORDER: Self = Self::new(
        "the audit found that answers change with the order of the options: ",
        ". Another order could turn the verdict",
    );
    pub const SAME_TRIALS: Self = Self::new(
        "two arms are the very same trials: ",
        ". If their scripts differ in a file that they load, list it in `files`",
    );
    pub const PICKED: Self = Self::new(
        "the best of a sweep is flattered by its seeds' luck: ",
        ". Remove `compare.confirm_seeds = []` to judge it on fresh seeds",
    );
    pub const BUDGETS: Self = Self::new(
        "unequal budgets: ",
        ", so a difference may come from the work done",
    );
    pub const EXPOSURE: Self = Self::new(
        "equal budgets, but unequal exposure to the compared set: ",
        ". A difference may come from that; `curriculum.repeats` matches a mixed arm set by set",
    );
    pub const AT_CHANCE: Self = Self::new("not clearly above chance: ", "");
    pub const AT_SHORTCUT: Self = Self::new(
        "not clearly above a shortcut that understands nothing: ",
        "",
    );

    // Their seeds.
    pub const FAILED: Self = Self::new("failed trials cannot count: ", "");
    pub const PENDING: Self = Self::new("unfinished trials cannot count yet: ", "");
    pub const COLLAPSED: Self = Self::new(
        "trials have collapsed: ",
        ". They count, but intervals assume no collapse and may not hold",
    );
    pub const DIVERGED: Self = Self::new(
        "trials have diverged: ",
        ". They count as guessing; a lower `train.learning_rate` may help",
    );
    pub const NOT_COMPARED: Self = Self::new("not compared: ", "");
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Line {
    Of(Cause),
    /// One of its kind, or as a run stored it.
    Whole(String),
}

/// In the order in which each cause was first found.
#[derive(Clone, Debug, Default)]
pub(crate) struct Warnings(IndexMap<Line, IndexSet<String>>);

impl Warnings {
    pub fn add(&mut self, cause: Cause, case: String) {
        self.0.entry(Line::Of(cause)).or_default().insert(case);
    }

    /// For a cause that has no cases.
    pub fn raise(&mut self, cause: Cause) {
        self.0.entry(Line::Of(cause)).or_default();
    }

    /// A whole line, in lower case and without a full stop.
    pub fn note(&mut self, clause: impl Into<String>) {
        self.0.entry(Line::Whole(clause.into())).or_default();
    }

    /// For a cause whose lead is known only at run time.
    pub fn add_under(&mut self, lead: &str, case: String) {
        let line = Line::Whole(format!("{lead}: "));
        self.0.entry(line).or_default().insert(case);
    }

    pub fn has(&self, cause: Cause) -> bool {
        self.0.contains_key(&Line::Of(cause))
    }

    pub fn remove(&mut self, cause: Cause) {
        self.0.shift_remove(&Line::Of(cause));
    }

    pub fn clauses(&self) -> Vec<String> {
        let clause = |(line, cases): (&Line, _)| match line {
            Line::Of(cause) => format!("{}{}{}", cause.lead, listed(cases), cause.tail),
            Line::Whole(clause) => format!("{clause}{}", listed(cases)),
        };
        self.0.iter().map(clause).collect()
    }

    pub fn sentences(&self) -> Vec<String> {
        let sentence = |clause: &String| {
            let mut letters = clause.trim_end_matches('.').chars();
            let first: String = letters
                .next()
                .into_iter()
                .flat_map(char::to_uppercase)
                .collect();
            format!("{first}{}.", letters.as_str())
        };
        self.clauses().iter().map(sentence).collect()
    }
}

impl<S: Into<String>> Extend<S> for Warnings {
    fn extend<I: IntoIterator<Item = S>>(&mut self, clauses: I) {
        clauses.into_iter().for_each(|clause| self.note(clause));
    }
}

impl Serialize for Warnings {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.sentences().serialize(serializer)
    }
}

fn listed(cases: &IndexSet<String>) -> String {
    let mut shown = Vec::new();
    let mut length = 0;
    for case in cases {
        if length > MAX_CASE_BYTES {
            shown.push(format!("and {} more", cases.len() - shown.len()));
            break;
        }
        length += case.len();
        shown.push(case.clone());
    }
    shown.join("; ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cause_has_one_short_line_however_many_cases_it_has() {
        let mut warnings = Warnings::default();
        for arm in (0..500).chain(0..500) {
            warnings.add(Cause::AT_CHANCE, format!("arm{arm:03}"));
        }
        warnings.note("a layer starts at random");
        let lines = warnings.sentences();
        assert!(lines[0].starts_with("Not clearly above chance: arm000; arm001;"));
        assert!(lines[0].ends_with("arm066; and 433 more."), "{}", lines[0]);
        assert_eq!(lines[1..], ["A layer starts at random."]);
    }
}
