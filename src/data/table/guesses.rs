//! Finding the question and the passage by what columns hold, where no name tells.

use super::chooser::{Chooser, how_to_name, how_to_say, singletons};
use super::profile::{Profile, is_within};
use crate::Problem;
use crate::data::column_names::{
    self, KEY_WORDS, OPTION_WORDS, PASSAGE, ends_in_passage, mentions,
};

impl Chooser<'_> {
    pub fn guess_question(&mut self, passage: Option<&String>, may_guess: bool) -> Option<String> {
        let likely = self.possible_questions(passage.map(String::as_str));
        let is_likely =
            matches!(&likely[..], [only] if passage.is_none() || self.free[only].holds_questions());
        if is_likely {
            self.guess("question", &likely, "no other column reads like one");
        }
        match &likely[..] {
            [] if passage.is_some() => {}
            _ if is_likely && may_guess => {}
            _ => {
                let otherwise = match passage {
                    Some(_) => "; if there is none, say `--column question=`".to_owned(),
                    None if likely.len() > 1 => {
                        let how = how_to_say("passage", &likely);
                        format!("; if the options go on from all of them, say {how}")
                    }
                    None => String::new(),
                };
                self.report_missing("question", &singletons(&likely), &otherwise);
            }
        }
        self.claim(&likely);
        likely.into_iter().next()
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
        let mut sentences = self.sentences(passage);
        sentences.retain(|name| !self.free[name].holds_lists());
        let asking: Vec<_> = sentences
            .iter()
            .filter(|&name| self.free[name].holds_questions())
            .cloned()
            .collect();
        if asking.len() == 1 { asking } else { sentences }
    }

    /// Training without the passage would look like a poor model, and not like a misread file. Where the question's
    /// name was not known either, or it is a word or two, a short text may be the passage too.
    pub fn guess_passage(&mut self, question: Option<&str>, is_foreign: bool) -> Option<String> {
        let mut sentences = self.sentences(question);
        let gives_answers = |name: &String| {
            mentions(name, "answer")
                || (self.free[name].holds_lists() && mentions(name, OPTION_WORDS))
        };
        sentences.retain(|name| !gives_answers(name) || ends_in_passage(name));
        let mut named = sentences.clone();
        named.retain(|name| ends_in_passage(name) && !mentions(name, "answer"));
        if named.len() == 1 {
            self.guess("passage", &named, "its name ends like a passage's");
            self.claim(&named);
            return named.pop();
        }
        let may_be_short = is_foreign
            || question
                .is_some_and(|column| !Profile::from_column(self.rows, column).holds_sentences());
        let mut candidates = sentences.clone();
        candidates.retain(|name| may_be_short || self.free[name].holds_long_texts());
        if candidates.is_empty() {
            if !sentences.is_empty() {
                let how = how_to_say("passage", &sentences);
                self.warnings.push(format!(
                    "the sentences in `{}` are not read; if they are the passage, say {how}, and otherwise \
                    `--column passage=`",
                    sentences.join("`, `")
                ));
            }
            return None;
        }
        let what = if candidates
            .iter()
            .all(|name| self.free[name].holds_long_texts())
        {
            "long texts"
        } else {
            "sentences"
        };
        let mut likely = candidates.clone();
        likely.retain(|name| self.is_like_a_passage(name, question));
        if likely.len() == 1 {
            let reason = format!("its {what} seem to be no explanations of the answers");
            self.guess("passage", &likely, reason);
        }
        let how = how_to_name("passage", &singletons(&candidates));
        let problem = Problem::new(format!(
            "no passage was recognised, but `{}` holds {what}",
            candidates.join("` or `")
        ));
        self.problems.push(problem.hint(format!(
            "if the questions are asked on it, say {how}; if it explains their answers, or is anything else, say \
            `--column passage=` or `columns.passage = \"\"`"
        )));
        None
    }

    /// By its name, or by coming first. An explanation follows the question or the answer.
    fn is_like_a_passage(&self, column: &str, question: Option<&str>) -> bool {
        let mut earlier = self.all.iter().take_while(|name| *name != column);
        let follows =
            earlier.any(|name| Some(name.as_str()) == question || mentions(name, KEY_WORDS));
        !mentions(column, "answer") && (mentions(column, PASSAGE.common) || !follows)
    }
}
