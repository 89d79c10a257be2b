//! Where the answers sit among the options, and shuffling them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::{Passage, Question};
use crate::Seed;

/// Exams that people have balanced are off by less.
const NOTABLE_EXCESS: f64 = 0.03;

/// The position that holds most of the answers, and its share, if chance would not give that.
pub(crate) fn favoured_position<'a>(
    questions: impl IntoIterator<Item = &'a Question>,
) -> Option<(usize, f64)> {
    let mut counts = BTreeMap::<usize, f64>::new();
    let mut labelled = 0.0;
    let mut by_chance = 0.0;
    for question in questions {
        let Some(label) = question.label else {
            continue;
        };
        *counts.entry(label).or_default() += 1.0;
        labelled += 1.0;
        by_chance += 1.0 / question.options.len() as f64;
    }
    let (position, count) = counts.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
    let is_large = count - by_chance >= NOTABLE_EXCESS * labelled;
    let is_clear = count - by_chance >= 3.0 * (by_chance * (1.0 - by_chance / labelled)).sqrt();
    (is_large && is_clear).then_some((position, count / labelled))
}

/// Draws the order in which each question is shown. It follows from the text, and so is the same whatever the ids.
pub(super) fn draw_orders(passage: &mut Passage, seed: Seed) {
    let seed = seed.of(&passage.text);
    for question in passage
        .questions
        .iter_mut()
        .filter(|question| !question.has_fixed_order())
    {
        let seed = question
            .options
            .iter()
            .fold(seed.of(&question.text), |seed, option| seed.of(option));
        question.order = seed.shuffled(0..question.options.len());
    }
}

impl Passage {
    /// From the source's order to the one that is shown, or back.
    pub(crate) fn toggle_order(mut self) -> Self {
        for question in self
            .questions
            .iter_mut()
            .filter(|question| !question.order.is_empty())
        {
            let order = std::mem::take(&mut question.order);
            question.options = order
                .iter()
                .map(|&old| std::mem::take(&mut question.options[old]))
                .collect();
            question.order = (0..order.len())
                .filter_map(|old| order.iter().position(|&at| at == old))
                .collect();
            question.label = question.label.map(|label| question.order[label]);
        }
        self
    }
}

impl Question {
    /// Where the source has the option that is shown here.
    pub(crate) fn source_position(&self, shown: usize) -> usize {
        self.order
            .iter()
            .position(|&at| at == shown)
            .unwrap_or(shown)
    }

    /// One value for each option as it is shown, in the source's order.
    pub(crate) fn in_source_order<T: Copy>(&self, shown: Vec<T>) -> Vec<T> {
        if shown.len() == self.order.len() {
            self.order.iter().map(|&at| shown[at]).collect()
        } else {
            shown
        }
    }

    /// The reverse of [`in_source_order`](Self::in_source_order).
    pub(crate) fn in_shown_order<T: Copy>(&self, source: &[T]) -> Vec<T> {
        (0..source.len())
            .map(|shown| source[self.source_position(shown)])
            .collect()
    }

    /// Whether an option names others, as "Both A and B" does.
    pub(crate) fn has_fixed_order(&self) -> bool {
        self.options
            .iter()
            .any(|option| names_other_options(option))
    }
}

/// A wrong yes only leaves a question as it was, so this leans to yes.
fn names_other_options(option: &str) -> bool {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
        let mark = r"[(\[]?(?:[A-Ha-h]|[1-8])[)\].]?";
        let join = r"(?:\s*[,&+/、和或与]\s*(?:(?i:and|or|nor)\s+)?|\s+(?i:and|or|nor|but not|et|ou|ni|und|oder|y|o|e|en|of|och|og|и|или|ve|dan)\s+)";
        let numeral = r"[(\[]?(?:[1-8]|[IVX]{1,4}|[ivx]{1,4}|[①-⑧])[)\].]?";
        let listing = r"(?:\s*[,、和]\s+|\s*[&、和]\s*|,?\s+(?i:and|or|et|ou|und|oder|y|o|e|и)\s+)";
        let letter = r"[(\[]?[A-H][)\].]?";
        let ways = [
            format!(r"(?i:both|either|neither|only|all of|none of|options?|choices?|answers?)\s+{mark}(?:{join}{mark}|\W*$)"),
            format!(r"(?:^|\W){letter}{join}{letter}(?:\W|$|[^\x00-\x7f])"),
            format!(r"^\W*[a-h]\W?(?:{join}\W?[a-h]\W?)+(?:\s+(?i:only|both|are)\b.*)?\W*$"),
            format!(r"^\s*{letter}\s+(?i:only)\b|(?i:same as|except)\s+{letter}\W*$"),
            r"(?i:\b(?:all|none|both|neither|any|either|each|one|two|three)\b.{0,25}\b(?:above|below|preceding|foregoing)\b)"
                .to_owned(),
            format!(r"^\W*(?i:both\s+|only\s+)?{numeral}(?:{listing}{numeral})+(?:\s+(?i:only|both|are)\b.*)?\W*$"),
            r"(?i:^\W*(?:only |both )?the (?:first|last|other|former|latter|previous)(?: (?:two|three|one|options?|answers?|choices?))*\W*$)"
                .to_owned(),
            r"(?i:\b(?:both|neither|either|two) of (?:these|those)\W*$|\b(?:previous|preceding) (?:options?|answers?|choices?)\b)"
                .to_owned(),
            r"(?i:\b(?:anteriores|ci-dessus|précédentes|oben genannten|precedenti|вышеперечисленн))".to_owned(),
            r"(?i:\b(?:the|as) above\W*$|\babove (?:all|answers|options|choices|statements)\b)|以上|上述".to_owned(),
        ];
        Regex::new(&ways.join("|")).expect("it is valid")
    });
    REFERENCE.is_match(option)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_that_name_others_are_recognised() {
        let naming = "Both A and B|both a and c.|A, B and C|(A) or (C)|B&C|Neither A nor B|A and B are right|a and b|Only B|\
            All of the above|None of the above.|all the answers above|Option 2|Both 1 and 2|以上都对|A和B|A et B|A und B|A y B|1 and 2|\
            the first two|Both of these|I and II|I, II and III only|Todas las anteriores";
        assert_eq!(
            naming
                .split('|')
                .find(|option| !names_other_options(option)),
            None
        );
        let plain = "A pen and a hat|a cat or a dog|Vitamin C|Above the door|Both of his parents|1,200|He was only a boy|A|1/2|\
            the first day|I and my dog";
        assert_eq!(
            plain.split('|').find(|option| names_other_options(option)),
            None
        );
    }

    #[test]
    fn shuffling_moves_the_answer_with_its_option_and_evens_out_positions() {
        let mut passage = Passage::new("p", "", None);
        for index in 0..400 {
            passage.ask(
                format!("{index}?"),
                ["right", "x", "y", "z"].map(String::from).into(),
                Some(0),
            );
        }
        let fixed = passage
            .ask(
                "both?",
                ["x", "y", "Both A and B", "z"].map(String::from).into(),
                Some(2),
            )
            .clone();
        assert_eq!(
            favoured_position(&passage.questions),
            Some((0, 400.0 / 401.0))
        );
        assert_eq!(favoured_position(&passage.questions[..2]), None);

        draw_orders(&mut passage, Seed::new(0));
        let stored = passage.clone();
        let mut passage = passage.toggle_order();
        assert_eq!(passage.clone().toggle_order(), stored);
        assert_eq!(passage.questions.pop(), Some(fixed));
        assert!(
            passage
                .questions
                .iter()
                .all(|question| question.options[question.label.unwrap()] == "right")
        );
        assert!(
            passage
                .questions
                .iter()
                .all(|question| question.source_position(question.label.unwrap()) == 0)
        );
        assert_eq!(favoured_position(&passage.questions), None);
    }
}
