//! Where the answers sit among the options, and shuffling them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::{Passage, Question};
use crate::Seed;

/// The position that holds most of the answers, and its share, if chance would not give that.
pub(crate) fn favoured_position<'a>(questions: impl IntoIterator<Item = &'a Question>) -> Option<(usize, f64)> {
    let mut counts = BTreeMap::<usize, f64>::new();
    let mut labelled = 0.0;
    let mut by_chance = 0.0;
    for question in questions {
        let Some(label) = question.label else { continue };
        *counts.entry(label).or_default() += 1.0;
        labelled += 1.0;
        by_chance += 1.0 / question.options.len() as f64;
    }
    let (position, count) = counts.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
    // Half of the answers with four options, and two thirds with two.
    let is_large = count - by_chance >= (labelled - by_chance) / 3.0;
    let is_clear = count - by_chance >= 3.0 * (by_chance * (1.0 - by_chance / labelled)).sqrt();
    (is_large && is_clear).then_some((position, count / labelled))
}

/// The order follows from the text, so copies of a question stay copies whatever their ids.
pub(super) fn shuffle(passage: &mut Passage, seed: Seed) {
    let seed = seed.of(&passage.text);
    for question in &mut passage.questions {
        if question.has_fixed_order() {
            continue;
        }
        let seed = question.options.iter().fold(seed.of(&question.text), |seed, option| seed.of(option));
        let order = seed.shuffled(0..question.options.len());
        question.options = order.iter().map(|&old| std::mem::take(&mut question.options[old])).collect();
        question.label = question.label.and_then(|label| order.iter().position(|&old| old == label));
    }
}

impl Question {
    /// Whether an option names others, as "Both A and B" does.
    pub(crate) fn has_fixed_order(&self) -> bool {
        self.options.iter().any(|option| names_other_options(option))
    }
}

/// A wrong yes only leaves a question as it was, so this leans to yes.
fn names_other_options(option: &str) -> bool {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
        let mark = r"[(\[]?(?:[A-Ha-h]|[1-8])[)\].]?";
        let join = r"(?:\s*[,&+/、和或与]\s*(?:(?i:and|or|nor)\s+)?|\s+(?i:and|or|nor|but not)\s+)";
        let letter = r"[(\[]?[A-H][)\].]?";
        let ways = [
            format!(r"(?i:both|either|neither|only|all of|none of|options?|choices?|answers?)\s+{mark}(?:{join}{mark}|\W*$)"),
            format!(r"(?:^|\W){letter}{join}{letter}(?:\W|$|[^\x00-\x7f])"),
            format!(r"^\W*[a-h]\W?(?:{join}\W?[a-h]\W?)+(?:\s+(?i:only|both|are)\b.*)?\W*$"),
            format!(r"^\s*{letter}\s+(?i:only)\b|(?i:same as|except)\s+{letter}\W*$"),
            r"(?i:\b(?:all|none|both|neither|any|either|each|one|two|three)\b.{0,25}\b(?:above|below|preceding|foregoing)\b)"
                .to_owned(),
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
            All of the above|None of the above.|all the answers above|Option 2|Both 1 and 2|以上都对|A和B";
        assert_eq!(naming.split('|').find(|option| !names_other_options(option)), None);
        let plain =
            "A pen and a hat|a cat or a dog|Vitamin C|Above the door|Both of his parents|1,200|He was only a boy|A";
        assert_eq!(plain.split('|').find(|option| names_other_options(option)), None);
    }

    #[test]
    fn shuffling_moves_the_answer_with_its_option_and_evens_out_positions() {
        let mut passage = Passage::new("p", "", None);
        for index in 0..400 {
            passage.ask(format!("{index}?"), ["right", "x", "y", "z"].map(String::from).into(), Some(0));
        }
        let fixed = passage.ask("both?", ["x", "y", "Both A and B", "z"].map(String::from).into(), Some(2)).clone();
        assert_eq!(favoured_position(&passage.questions), Some((0, 400.0 / 401.0)));
        assert_eq!(favoured_position(&passage.questions[..2]), None);

        shuffle(&mut passage, Seed::new(0));
        assert_eq!(passage.questions.pop(), Some(fixed));
        assert!(passage.questions.iter().all(|question| question.options[question.label.unwrap()] == "right"));
        assert_eq!(favoured_position(&passage.questions), None);
    }
}
