//! What the words around a mention say of its option.

use std::sync::LazyLock;

use regex::Regex;

use super::mention::{Form, Mention};

/// How many bytes on either side of a mention are read.
const WINDOW: usize = 120;

const IS: &str = "(is|was|would be|should be|must be|will be|has to be|seems to be|appears to be)";
const ADVERBS: &str = "((clearly|definitely|probably|most likely|likely|therefore|thus|actually|indeed|still|then|also),? )*";
const GOOD: &str =
    "(correct|right|best|final|most (likely|accurate|appropriate|suitable|plausible))";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Stance {
    /// "The answer is B", "so B".
    States,
    /// "B is correct".
    Approves,
    /// The text starts with it.
    Opens,
    /// "Not B", "B is wrong".
    Rejects,
    Names,
    /// It may not be meant as an option, or is only supposed.
    Passes,
}

/// Each is for the lower-case text just before, or just after, a mention.
struct Cues {
    states_before: Regex,
    concludes_before: Regex,
    rejects_before: Regex,
    supposes_before: Regex,
    states_after: Regex,
    approves_after: Regex,
    rejects_after: Regex,
    ends_clause: Regex,
    revises: Regex,
    declines: Regex,
}

static CUES: LazyLock<Cues> = LazyLock::new(|| {
    // Unicode's word boundaries are slow to compile and to match.
    let cue =
        |pattern: &str| Regex::new(&pattern.replace(r"\b", r"(?-u:\b)")).expect("it is valid");
    let answer = format!(
        r"(\banswer( (to|for) [^.:\n]*| here)?|\b({GOOD}|my|the) (option|choice|one|letter)|(^|\n)choice|答案)"
    );
    Cues {
        states_before: cue(&format!(
            r"({answer}( {ADVERBS}{IS},?| ?[:=是为-])|\b(i|we)('d|'ll| would| will)? (choose|pick|select|go with)|选)[ \n:>-]*{ADVERBS}(an? |the )?'?$"
        )),
        concludes_before: cue(&format!(
            r"(\b(so|therefore|thus|hence|leaves|leaving|it's|it is|must be|think|say|guess|but|actually|going with)|=>|->|→)[ ,:]*{ADVERBS}'?$"
        )),
        rejects_before: cue(
            r"(\bnot|n't|\bcannot|\brul(es?|ing) out|\beliminat(es?|ing)|\brather than|\binstead of|\bunlike|\bneither|\b(incorrect|wrong) (answer|option|choice)s?( is| are|:))( be| choose| pick| select| think( it's| it is| the answer is)?)? (an? |the )?'?$",
        ),
        supposes_before: cue(r"\b(if|whether|suppose)\b[^.,:\n]*$"),
        states_after: cue(&format!(
            r"^\)?'? {ADVERBS}{IS} {ADVERBS}(the|my) (only )?(answer|{GOOD} (answer|option|choice))\b"
        )),
        approves_after: cue(&format!(
            r"^[)' .:,(-]*((this |that |which )?{IS} {ADVERBS}(the )?{GOOD}\b|correct\b|✓|✔|✅)"
        )),
        rejects_after: cue(&format!(
            r"^[)' .:,(-]*((this |that |which )?(is|are|was|seems) {ADVERBS}(both |all )?(not|never|wrong|incorrect|false|unlikely|out)\b|(is|are|was|does|do|can)('t|n't|not| not)\b|(incorrect|wrong)\b|✗|❌)"
        )),
        ends_clause: cue(r"^[)' ]*($|[.!\n]|,? ?(because|since|as|not|which)\b)"),
        revises: cue(r"\b(wait|actually|on second thought|correction|on reflection)\b"),
        declines: cue(
            r"\b(not sure|unsure|unclear|no idea|(don't|do not) know|none of the|(can't|cannot|unable to|impossible to) (be )?(answer|tell|say|determine|decide|help))",
        ),
    }
});

/// Whether the text says that it has no answer.
pub(super) fn declines(text: &str) -> bool {
    CUES.declines.is_match(text)
}

impl Stance {
    /// `text` is in lower case.
    pub fn of(text: &str, mentions: &[Mention], index: usize) -> Self {
        let Mention { span, form, option } = &mentions[index];
        let before = &text[text.ceil_char_boundary(span.start.saturating_sub(WINDOW))..span.start];
        let after = &text[span.end..text.floor_char_boundary(span.end + WINDOW)];
        let is_lettered = *form != Form::Words;
        let ends_clause = CUES.ends_clause.is_match(after);
        let is_listed = is_listed(text, mentions, index);
        let follows_any = |leads: &[&str]| leads.iter().any(|lead| before.ends_with(lead));
        let stands_apart = follows_any(&[
            "
", ". ", ": ", " is ", " be ",
        ]) && !follows_any(&[" so is ", " as is ", " nor is ", " neither is "]);
        let closes = stands_apart && after.trim_matches(['.', ')']).is_empty();
        let is_concluded = ends_clause && (closes || CUES.concludes_before.is_match(before));
        let is_stated = (CUES.states_before.is_match(before) || (is_lettered && is_concluded))
            && !is_listed
            && (is_lettered || ends_clause);

        if CUES.rejects_before.is_match(before) {
            Self::Rejects
        } else if CUES.supposes_before.is_match(before) || after.starts_with('?') {
            Self::Passes
        } else if is_stated || CUES.states_after.is_match(after) {
            Self::States
        } else if CUES.rejects_after.is_match(after) {
            Self::Rejects
        } else if CUES.approves_after.is_match(after) {
            if CUES.revises.is_match(before) {
                Self::States
            } else {
                Self::Approves
            }
        } else if span.start == 0 && !is_listed && (ends_clause || opens_remark(after, *form)) {
            Self::Opens
        } else if *form == Form::Label
            || (!is_lettered && (ends_clause || option.is_none()))
            || (stands_apart && ends_clause)
        {
            Self::Names
        } else {
            Self::Passes
        }
    }
}

/// As in "B: she bought one". After an option's words, the same marks may go on with a sentence.
fn opens_remark(after: &str, form: Form) -> bool {
    form != Form::Words
        && after
            .trim_start_matches(' ')
            .starts_with([':', '-', ',', '('])
}

/// Whether it heads a line, in a list that goes through the options in order.
fn is_listed(text: &str, mentions: &[Mention], index: usize) -> bool {
    let heads_line = |mention: &&Mention| {
        let before = text[..mention.span.start].trim_end_matches(['-', ' ']);
        mention.form != Form::Words && (before.is_empty() || before.ends_with('\n'))
    };
    let follows = |first: Option<&Mention>, second: Option<&Mention>| {
        let [first, second] = [first, second].map(|mention| mention?.option);
        first.is_some_and(|first| second == Some(first + 1))
    };
    let own = Some(&mentions[index]).filter(heads_line);
    own.is_some()
        && (follows(mentions[..index].iter().rfind(heads_line), own)
            || follows(own, mentions[index + 1..].iter().find(heads_line)))
}
