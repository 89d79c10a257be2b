use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

const PASSAGE: &str = "Big dogs do not like 12 small cats, Tom said. The quick fox never ran home; it was happy (in 1999)!";

fn rewritten(settings: Eda, passages: &[&str], seed: u64) -> Vec<String> {
    let list = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &list,
        "big, large\nsmall, tiny\nquick, fast\nhappy, glad\ncats, felines\n猫, 貓",
    )
    .unwrap();
    let draft = |passage: &&str| Draft {
        passage: (*passage).to_owned(),
        question: "Who spoke?".to_owned(),
        options: vec!["Tom".to_owned(), "cats".to_owned()],
    };
    let mut drafts: Vec<_> = passages.iter().map(draft).collect();
    Eda {
        synonyms: Some(list.path().to_owned().into()),
        ..settings
    }
    .rewrite(&mut drafts, Seed::new(seed))
    .unwrap();
    drafts.into_iter().map(|draft| draft.passage).collect()
}

fn strength(alpha: f64) -> Eda {
    Eda {
        alpha: Fraction::new(alpha),
        ..Eda::default()
    }
}

fn only(operation: Operation, alpha: f64) -> String {
    rewritten(
        Eda {
            operations: vec![operation],
            ..strength(alpha)
        },
        &[PASSAGE],
        1,
    )
    .remove(0)
}

#[test]
fn each_operation_touches_its_share_of_the_words() {
    // The passage has 19 words, so a share of 0.2 is 4.
    let words = |text: &str| text.unicode_words().map(str::to_owned).collect::<Vec<_>>();
    let changed = |text: &str| {
        words(text)
            .iter()
            .zip(words(PASSAGE))
            .filter(|(new, old)| *new != old)
            .count()
    };
    assert_eq!(
        only(Operation::Replace, 0.2),
        "Large dogs do not like 12 tiny cats, Tom said. The fast fox never ran home; it was glad (in 1999)!"
    );
    assert_eq!(changed(&only(Operation::Replace, 0.1)), 2);
    assert_eq!(changed(&only(Operation::Swap, 0.2)), 4);
    assert_eq!(
        words(&only(Operation::Insert, 0.2)).len(),
        words(PASSAGE).len() + 4
    );
    assert_eq!(
        words(&only(Operation::Delete, 0.2)).len(),
        words(PASSAGE).len() - 4
    );
    assert_eq!(rewritten(strength(0.0), &[PASSAGE], 1), [PASSAGE]);
}

#[test]
fn negations_and_asked_words_stay_unless_protection_is_off() {
    let intact = |text: &String| {
        ["not", "never", "Tom", "cats"]
            .iter()
            .all(|word| text.contains(word))
    };
    assert!(
        rewritten(strength(0.9), &[PASSAGE; 30], 1)
            .iter()
            .all(intact)
    );
    assert!(
        !rewritten(
            Eda {
                protect: false,
                ..strength(0.9)
            },
            &[PASSAGE; 30],
            1
        )
        .iter()
        .any(intact)
    );
}

#[test]
fn the_same_seed_gives_the_same_copies_on_any_number_of_threads() {
    let on_threads = |threads, seed| {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap();
        pool.install(|| rewritten(strength(0.2), &[PASSAGE; 200], seed))
    };
    assert_eq!(on_threads(1, 7), on_threads(5, 7));
    assert_ne!(on_threads(1, 7), on_threads(1, 8));
}

#[test]
fn odd_passages_survive() {
    let copies = rewritten(
        strength(1.0),
        &[
            "",
            "word",
            "1 2.5 300",
            "Привет, большой мир",
            "我的猫很小。",
        ],
        1,
    );
    assert_eq!(copies[..3], ["", "word", "1 2.5 300"]);
    assert!(
        copies[3].contains(',') && copies[3].contains(char::is_alphabetic),
        "{copies:?}"
    );
    assert!(
        copies[4].ends_with('。') && copies[4].contains(char::is_alphabetic),
        "{copies:?}"
    );
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn digits_and_punctuation_stay(passage in "(big|Small|é猫|[0-9]|[ .,!?()\n-]){0,40}", alpha in 0.0..=1.0) {
        let marks = |text: &str| text.replace(|c: char| c.is_alphabetic() || c == ' ', "");
        prop_assert_eq!(marks(&rewritten(strength(alpha), &[&passage], 1)[0]), marks(&passage));
    }
}
