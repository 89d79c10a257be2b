//! Labels such as `A)` that a file writes before its options, and that are no part of them.

use std::collections::HashSet;

use regex::regex;

use super::group::group_by;
use super::{Passage, Question, Remarks};

/// Where each run of labels starts, in the order of their codes.
const FIRST_LABELS: [char; 5] = ['a', 'α', 'а', '１', 'ａ'];

/// `B) a kite`, in parts.
pub(super) struct Prefixed<'a> {
    pub label: &'a str,
    pub text: &'a str,
    is_bracketed: bool,
}

impl<'a> Prefixed<'a> {
    pub fn parse(option: &'a str) -> Option<Self> {
        let prefix = regex!(
            r"(?x)\A\s*(?:
                [(（\[【]? \x20? (?<bracketed>[A-Za-zΑ-ωА-яＡ-Ｚａ-ｚ１-９]|[0-9]{1,2}) \x20? [)）\]】] (?:[.:]\s)?
                | (?<plain>[A-Za-zΑ-ωА-яＡ-Ｚａ-ｚ１-９]|[0-9]{1,2}) [.．:：、] (?:\)\s)?
            )"
        );
        let found = prefix.captures(option)?;
        let bracketed = found.name("bracketed");
        let label = bracketed.or(found.name("plain"))?.as_str();
        let text = &option[found[0].len()..];
        // As in `1.5` and `1:2`.
        let is_number = bracketed.is_none()
            && label.starts_with(char::is_numeric)
            && text.starts_with(char::is_numeric);
        (!is_number && !text.trim().is_empty()).then(|| Self {
            label,
            text: text.trim_start(),
            is_bracketed: bracketed.is_some(),
        })
    }

    /// 1 for `A` and for `1`.
    pub fn number(&self) -> Option<usize> {
        self.label.parse().ok().or_else(|| {
            let label = self.label.to_lowercase().chars().next()?;
            let first = FIRST_LABELS.into_iter().rfind(|&first| first <= label)?;
            Some(label as usize - first as usize + 1)
        })
    }
}

/// None unless every option has a prefix, and they count up from the first letter, 0 or 1.
pub(super) fn in_sequence(options: &[impl AsRef<str>]) -> Option<Vec<Prefixed<'_>>> {
    let parts: Vec<_> = options
        .iter()
        .map(|option| Prefixed::parse(option.as_ref()))
        .collect::<Option<_>>()?;
    let first = parts.first()?.number().filter(|&first| first <= 1)?;
    let counts_up = (first..)
        .zip(&parts)
        .all(|(number, part)| part.number() == Some(number));
    counts_up.then_some(parts)
}

/// The options without their prefixes, or as they are.
pub(super) fn bare(options: &[String]) -> Vec<String> {
    match in_sequence(options) {
        Some(parts) => parts.iter().map(|part| part.text.to_owned()).collect(),
        None => options.to_vec(),
    }
}

/// A lone question may count up by chance, as `A. Lincoln` and `B. Franklin` do, so each file is judged as a whole.
pub(super) fn remove(passages: &mut [Passage], remarks: &mut Remarks) {
    let is_prefixed = |question: &Question| in_sequence(&question.options).is_some();
    let mut questions = passages.iter().flat_map(|passage| &passage.questions);
    if !questions.any(is_prefixed) {
        return;
    }
    let questions = passages
        .iter_mut()
        .flat_map(|passage| &mut passage.questions);
    let files = group_by(questions, |question| {
        question.place.as_ref().map(|place| place.file.clone())
    });
    let mut count = 0;
    for mut questions in files.into_values() {
        let total = questions.len();
        questions.retain(|question| is_prefixed(question));
        let is_habit = questions.len() >= total.div_ceil(10).max(2).min(total);
        questions.retain(|question| is_habit || is_plainly_labelled(&question.options));
        count += questions.len();
        for question in questions {
            question.options = bare(&question.options);
        }
    }
    if count > 0 {
        remarks.notes.push(format!(
            "prefixes such as `A)` are left off the options, in {count} of the questions"
        ));
    }
}

/// Brackets make labels, unless they point at items of the question, as in `(a) only` and `(b) and (c)`.
fn is_plainly_labelled(options: &[String]) -> bool {
    let parts = in_sequence(options).unwrap_or_default();
    let texts: HashSet<_> = parts.iter().map(|part| part.text).collect();
    let is_label =
        |part: &Prefixed<'_>| part.is_bracketed && !regex!(r"(?-u:\b\w\))").is_match(part.text);
    texts.len() == options.len() && parts.iter().all(is_label)
}
