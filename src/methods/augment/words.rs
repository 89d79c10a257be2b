//! English words that EDA treats apart.

use std::collections::HashSet;
use std::sync::LazyLock;

const NEGATIONS: &str = "barely cannot few hardly little neither never no nobody none nor not nothing nowhere rarely \
    scarcely seldom without";

/// WordNet knows `in` as an inch and `he` as helium, so these get no synonyms.
const FUNCTION_WORDS: &str = "a about above after again against all also am an and any are as at be because been \
    before being below between both but by can could did do does doing down during each for from had has have having \
    he her here hers him his how i if in into is it its just may me might more most mr mrs ms must my now of off on \
    once one only or other our ours out over own same shall she should so some such than that the their them then \
    there these they this those through to too under until up us very was we were what when where which while who \
    whom why will with would you your";

pub(super) fn is_negation(lower_case: &str) -> bool {
    lower_case.ends_with("n't")
        || lower_case.ends_with("n’t")
        || NEGATIONS.split(' ').any(|word| word == lower_case)
}

pub(super) fn is_function_word(lower_case: &str) -> bool {
    static WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| FUNCTION_WORDS.split(' ').collect());
    WORDS.contains(lower_case)
}
