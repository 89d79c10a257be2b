use std::ops::Range;

use super::*;

fn words(parts: &[Range<usize>]) -> String {
    let word = |number: usize| {
        number
            .to_string()
            .bytes()
            .map(|digit| char::from(digit - b'0' + b'a'))
            .collect()
    };
    parts
        .iter()
        .cloned()
        .flatten()
        .map(word)
        .collect::<Vec<String>>()
        .join(" ")
}

/// The first option is the answer.
fn asking(text: &str, question: &str, options: &str) -> Passage {
    let mut passage = Passage::new("p", text, None);
    passage.ask(
        question,
        options.split('|').map(String::from).collect(),
        Some(0),
    );
    passage
}

fn families(passages: &[Passage]) -> Vec<usize> {
    Copies::find(&passages.iter().flat_map(Passage::units).collect::<Vec<_>>()).families()
}

fn are_copies(a: Passage, b: Passage) -> bool {
    families(&[a, b]) == [0, 0]
}

#[test]
fn retyped_edited_and_enclosing_passages_are_copies_and_one_with_a_quotation_is_not() {
    let original = || asking(&words(&[0..50, 50..100]), "why?", "x|y");
    let other = |text: String| asking(&text, "how?", "p|q");
    assert!(are_copies(
        original(),
        other(words(&[0..50, 50..100]).to_uppercase().replace(' ', ",\n"))
    ));
    assert!(are_copies(
        original(),
        other(words(&[0..30, 900..902, 32..70, 71..100]))
    ));
    assert!(are_copies(original(), other(words(&[1000..2000, 0..100]))));
    assert!(!are_copies(original(), other(words(&[0..40, 2000..2060]))));
}

#[test]
fn a_question_is_itself_whatever_its_punctuation_and_the_order_of_its_options() {
    let original = || asking("", "What's 2 + 2?", "four|five|six");
    let mut rotated = asking("", "whats 2+2", "six.|Four|five");
    rotated.questions[0].label = Some(1);
    assert!(are_copies(original(), rotated));
    for other in ["What's 2 - 2?", "What's 2 * 2?", "What's 2 + 3?"] {
        assert!(
            !are_copies(original(), asking("", other, "five|four|six")),
            "{other}"
        );
    }
}

#[test]
fn short_passages_are_copies_when_a_word_is_added_or_changed() {
    let original = || {
        asking(
            "Tom went to the market and bought a lamp.",
            "What did he buy?",
            "a lamp|a pen",
        )
    };
    assert!(are_copies(
        original(),
        asking(
            "Then Tom went to the market and bought a lamp.",
            "Who?",
            "Tom|Ann"
        )
    ));
    assert!(are_copies(
        original(),
        asking(
            "Tom went to a market and bought a lamp",
            "What did he buy",
            "a lamp|a pen"
        )
    ));
    assert!(!are_copies(
        original(),
        asking(
            "Tom went to the market and bought a pen.",
            "What did he buy?",
            "a pen|a lamp"
        )
    ));
    assert!(!are_copies(
        asking("story 1", "which?", "x|y"),
        asking("story 2", "which?", "x|y")
    ));
}

#[test]
fn fillings_of_one_template_are_no_copies() {
    let story = |name: &str, thing: &str| {
        format!(
            "{} {name} bought a {thing} {}",
            words(&[0..20, 20..40]),
            words(&[50..70, 70..90])
        )
    };
    let bought = |name, thing| {
        asking(
            &story(name, thing),
            &format!("What did {name} buy?"),
            &format!("{thing}|hat"),
        )
    };
    assert!(!are_copies(bought("Ada", "lamp"), bought("Bo", "kite")));
    let sum = |count: usize| {
        asking(
            "",
            &format!("{} {count} apples?", words(&[0..30, 30..60])),
            "yes|no",
        )
    };
    assert!(!are_copies(sum(3), sum(4)));
}

#[test]
fn a_preamble_makes_no_copies_and_hides_none() {
    for count in [6, 40, 400] {
        let own = |n: usize| 100 * n..100 * n + 22;
        let with_preamble =
            |n: usize| asking(&words(&[0..80, own(n + 1)]), "which?", &format!("x{n}|y"));
        let mut passages: Vec<_> = (0..count).map(with_preamble).collect();
        passages.push(asking(&words(&[0..80, own(1), 90..91]), "how?", "p|q"));
        assert_eq!(
            families(&passages),
            (0..count).chain([0]).collect::<Vec<_>>(),
            "{count}"
        );
    }
}

#[test]
fn many_versions_of_one_passage_are_no_boilerplate() {
    let version = |n: usize| {
        asking(
            &words(&[100 * (n % 3)..100 * (n % 3) + 40, 900 + n..901 + n]),
            "which?",
            &format!("x{}|y", n % 3),
        )
    };
    let passages: Vec<_> = (0..30).map(version).collect();
    assert_eq!(
        families(&passages),
        (0..30).map(|n| n % 3).collect::<Vec<_>>()
    );
}

#[test]
fn keys_hold_chains_together() {
    let keys = [vec!['a'], vec!['b'], vec![], vec!['b', 'c'], vec!['c', 'a']];
    assert_eq!(
        connected(5, |item| keys[item].clone()),
        [vec![0, 1, 3, 4], vec![2]]
    );
}
