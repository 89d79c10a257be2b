//! The common names of columns. The lists spell them as `normalize_name` does, and the functions take them as written.

use regex::regex;

use super::letter_index;
use super::rows::normalize_name;

pub(super) struct Role {
    /// Its key in `columns`.
    pub key: &'static str,
    /// If two of these are there, the user is asked.
    pub common: &'static str,
    /// These count only where none of the common ones is there.
    pub vague: &'static str,
}

pub(super) const QUESTION: Role = Role {
    key: "question",
    common: "question questiontext questionstem stem query prompt",
    vague: "questions q sent2 ctx goal sentence text input",
};
pub(super) const PASSAGE: Role = Role {
    key: "passage",
    common: "passage passagetext article articletext context contexttext story document paragraph dialogue dialog",
    vague: "text sent1 premise reading content body",
};
pub(super) const OPTIONS: Role = Role {
    key: "options",
    common: "options option choices choice endings candidates alternatives answerchoices answeroptions",
    vague: "answers",
};
pub(super) const ANSWER: Role = Role {
    key: "answer",
    common: "answer answerkey answerlabel answerindex answeridx answertext answerletter label gold goldlabel goldanswer \
        correct correctanswer correctoption correctchoice correctindex rightanswer",
    vague: "answers ans key target solution cop",
};
pub(super) const ID: Role = Role {
    key: "id",
    common: "questionid qid",
    vague: "id uid",
};
pub(super) const PASSAGE_ID: Role = Role {
    key: "passage_id",
    common: "passageid articleid contextid storyid documentid docid",
    vague: "exampleid pid",
};
pub(super) const SPLIT: Role = Role {
    key: "split",
    common: "split",
    vague: "sheet",
};
pub(super) const TAGS: &str = "tag tags category subject topic domain skill type questiontype reasoning reasoningtype \
    difficulty level grade";
/// Columns that say what is asked in a word, and such words.
pub(super) const CUES: &str = "asksfor askfor askedfor asks ask";
pub(super) const RELATIONS: &str = "cause effect reason result consequence";
/// Long texts that are no passage.
const EXPLANATIONS: &str = "explanation rationale reasoning solution feedback comment notes hint lecture cotcontent justification";
/// Parts of names that tell the key from other columns that name options, and those that tell a model's answer.
pub(super) const KEY_WORDS: &str = "answer label correct gold final true truth";
pub(super) const PREDICTION_WORDS: &str = "pred guess model";
/// A list with one of these in its name holds options, and is no passage.
pub(super) const OPTION_WORDS: &str = "option choice distractor";
/// Within an option, what says whether it is right.
pub(super) const MARKS: &str = "label labels correct iscorrect isanswer score";
/// Columns that number the rows.
pub(super) const COUNTERS: &str = "idx ind index i n no nr num number row unnamed0";
const OPTION_STEMS: &str =
    "option options opt op choice choices ending answer ans sol candidate alternative a";
const DISTRACTOR_STEMS: &str =
    "distractor distracter incorrect incorrectanswer wrong wronganswer wrongoption";

/// Whether a column has one of these names, whatever its case and punctuation.
pub(super) fn is_named(column: &str, names: &str) -> bool {
    is_among(&normalize_name(column), names)
}

fn is_among(name: &str, names: &str) -> bool {
    !name.is_empty() && names.split(' ').any(|known| known == name)
}

/// Whether one of these words is a part of a column's name.
pub(super) fn mentions(column: &str, words: &str) -> bool {
    let name = normalize_name(column);
    words.split(' ').any(|word| name.contains(word))
}

pub(super) fn is_explanation(column: &str) -> bool {
    is_named(column, "exp") || mentions(column, EXPLANATIONS)
}

/// As `wiki_passage` and `sourceArticle` do, and `history` does not.
pub(super) fn ends_in_passage(column: &str) -> bool {
    let last_word = regex!("(?:[A-Z]?[a-z]+|[A-Z]+)$").find(column);
    last_word.is_some_and(|word| is_named(word.as_str(), PASSAGE.common))
}

/// For `hyp2` or `mc_answer_b`, as they are written: the stem, and the number or the letter's.
pub(super) fn member_of_family(name: &str) -> Option<(&str, usize)> {
    let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
    if let Ok(number) = name[stem.len()..].parse() {
        return Some((stem, number));
    }
    let (stem, letter) = name.split_at_checked(name.len().checked_sub(1)?)?;
    let stands_apart = stem.ends_with(['_', ' ', '-']) || letter != letter.to_lowercase();
    letter_index(letter)
        .filter(|_| stands_apart)
        .map(|index| (stem, index))
}

/// Whether a role has this name.
pub(super) fn is_known(column: &str) -> bool {
    let name = normalize_name(column);
    let roles = [QUESTION, PASSAGE, OPTIONS, ANSWER, ID, PASSAGE_ID, SPLIT];
    roles
        .iter()
        .any(|role| is_among(&name, role.common) || is_among(&name, role.vague))
        || one_option(column).is_some()
        || is_distractor(column)
}

/// Whether a column holds wrong options alone, as `distractor1` and `incorrectanswers` do.
pub(super) fn is_distractor(column: &str) -> bool {
    let name = normalize_name(column);
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    is_among(stem.strip_suffix('s').unwrap_or(stem), DISTRACTOR_STEMS)
}

/// What tells the columns of a question's options apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Mark {
    Letter,
    Number,
}

/// For `optionb`, `ending2` or `c`: the stem, and the letter or number as a number.
pub(super) fn one_option(column: &str) -> Option<(String, Mark, usize)> {
    let name = normalize_name(column);
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    if let Ok(number) = name[stem.len()..].parse() {
        return (stem.is_empty() || is_among(stem, OPTION_STEMS))
            .then(|| (stem.to_owned(), Mark::Number, number));
    }
    let (stem, letter) = name.split_at_checked(name.len().checked_sub(1)?)?;
    // `options`, `opt` and `q` are no nineteenth, twentieth or seventeenth option.
    let index = letter_index(letter).filter(|&index| index < 16)?;
    (stem.is_empty() || (stem != "a" && is_among(stem, OPTION_STEMS)))
        .then(|| (stem.to_owned(), Mark::Letter, index))
}
