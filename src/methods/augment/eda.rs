//! Easy Data Augmentation (Wei and Zou 2019), on the passage.

use std::collections::HashSet;
use std::path::PathBuf;

use rand::Rng;
use rand::seq::{IndexedRandom, SliceRandom};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use unicode_segmentation::UnicodeSegmentation;

use super::thesaurus::Thesaurus;
use super::wordnet::WordNet;
use super::{Augmenter, Draft, words};
use crate::{Component, Fraction, NonNegative, Problem, Result, Seed, SpecPath};

const MAX_FRACTION: f64 = 100.0;

/// Adds copies of training questions, with words of the passage replaced, inserted, swapped and deleted.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Eda {
    /// Share of the passage's words that each operation touches.
    #[schemars(extend("baseline" = 0.1))]
    alpha: Fraction,
    /// Questions to add, as a share of the training questions. Each set gets the same number.
    #[schemars(extend("baseline" = 0.1))]
    fraction: NonNegative,
    /// Leave negations, and the words of the question and options, as they are.
    #[schemars(extend("baseline" = true))]
    protect: bool,
    /// The operations applied to each copy, in order.
    #[schemars(extend("baseline" = ["replace", "insert", "swap", "delete"]))]
    operations: Vec<Operation>,
    /// Look up each word's lemma in WordNet too, as the original EDA does, so that `students` and `went` have synonyms.
    #[schemars(extend("baseline" = false))]
    lemmatize: bool,
    /// The folder of WordNet's `data.noun`, or NLTK's `wordnet.zip`. By default `WNSEARCHDIR`, or where apt or NLTK puts it.
    wordnet: Option<SpecPath>,
    /// A file to use in place of WordNet, with one comma-separated group of synonyms on each line.
    synonyms: Option<SpecPath>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Operation {
    Replace,
    Insert,
    Swap,
    Delete,
}

impl Default for Eda {
    fn default() -> Self {
        Self {
            alpha: Fraction::new(0.1),
            fraction: NonNegative::new(0.1),
            protect: true,
            operations: vec![
                Operation::Replace,
                Operation::Insert,
                Operation::Swap,
                Operation::Delete,
            ],
            lemmatize: true,
            wordnet: None,
            synonyms: None,
        }
    }
}

impl Component for Eda {
    fn check(&self) -> Result<(), Problem> {
        if self.fraction.get() > MAX_FRACTION {
            Err(Problem::new("`fraction` is too large")
                .hint("the limit is 100; 0.1 adds 10% more questions"))
        } else if self.wordnet.is_some() && self.synonyms.is_some() {
            Err(Problem::new("both `wordnet` and `synonyms` are set").hint("keep one of them"))
        } else {
            Ok(())
        }
    }

    fn files(&self) -> Result<Vec<PathBuf>, Problem> {
        match &self.synonyms {
            _ if !self.needs_synonyms() => Ok(Vec::new()),
            Some(list) => Ok(vec![list.to_path_buf()]),
            None => Ok(WordNet::find(self.wordnet.as_deref())?.files(self.lemmatize)),
        }
    }
}

impl Augmenter for Eda {
    fn fraction(&self) -> f64 {
        self.fraction.get()
    }

    fn rewrite(&self, drafts: &mut [Draft], seed: Seed) -> Result<()> {
        let thesaurus = match &self.synonyms {
            _ if !self.needs_synonyms() => Thesaurus::default(),
            Some(list) => Thesaurus::from_list(list)?,
            None => {
                Thesaurus::from_wordnet(&WordNet::find(self.wordnet.as_deref())?, self.lemmatize)?
            }
        };
        drafts
            .par_iter_mut()
            .enumerate()
            .for_each(|(index, draft)| {
                draft.passage = self.edit(draft, &thesaurus, &mut seed.nth(index).generator());
            });
        Ok(())
    }
}

impl Eda {
    fn needs_synonyms(&self) -> bool {
        self.operations
            .iter()
            .any(|operation| matches!(operation, Operation::Replace | Operation::Insert))
    }

    fn edit(&self, draft: &Draft, thesaurus: &Thesaurus, random: &mut impl Rng) -> String {
        let asked = draft
            .options
            .iter()
            .chain([&draft.question])
            .flat_map(|text| text.unicode_words());
        let asked: HashSet<_> = asked.map(str::to_lowercase).collect();
        let is_protected =
            |word: &str| self.protect && (words::is_negation(word) || asked.contains(word));
        let synonyms = |word: &str| -> Vec<&String> {
            thesaurus
                .synonyms(&word.to_lowercase())
                .into_iter()
                .filter(|other| !other.split(' ').any(is_protected))
                .collect()
        };

        // Pieces keep their places: an insertion joins the piece after it, and a deletion empties one.
        let mut pieces: Vec<String> = draft.passage.split_word_bounds().map(Into::into).collect();
        let mut inserted = vec![String::new(); pieces.len()];
        let mut free: Vec<_> = (0..pieces.len())
            .filter(|&at| is_word(&pieces[at]))
            .collect();
        let mut words_left = free.len();
        let share = self.alpha.get() * free.len() as f64;
        let count = if share > 0.0 {
            (share.round() as usize).max(1)
        } else {
            0
        };
        free.retain(|&at| !is_protected(&pieces[at].to_lowercase()));

        for operation in &self.operations {
            free.shuffle(random);
            let with_synonym = free
                .iter()
                .filter_map(|&at| Some((at, *synonyms(&pieces[at]).choose(random)?)));
            match operation {
                Operation::Replace => {
                    for (at, synonym) in with_synonym.take(count).collect::<Vec<_>>() {
                        pieces[at] = in_case_of(&pieces[at], synonym);
                    }
                }
                Operation::Insert => {
                    for (_, synonym) in with_synonym.take(count).collect::<Vec<_>>() {
                        let &at = free
                            .choose(random)
                            .expect("the synonym came from a free word");
                        inserted[at] += &format!("{synonym} ");
                    }
                }
                Operation::Swap => {
                    free.chunks_exact(2)
                        .take(count.div_ceil(2))
                        .for_each(|pair| pieces.swap(pair[0], pair[1]));
                }
                Operation::Delete => {
                    let deleted = count.min(free.len()).min(words_left.saturating_sub(1));
                    words_left -= deleted;
                    free.drain(..deleted).for_each(|at| delete(&mut pieces, at));
                }
            }
        }
        inserted
            .iter()
            .zip(&pieces)
            .flat_map(|(before, piece)| [before.as_str(), piece])
            .collect()
    }
}

fn is_word(piece: &str) -> bool {
    piece.starts_with(char::is_alphabetic)
        && !piece.contains(|c: char| c.is_numeric() || matches!(c, '.' | ':' | '_'))
}

fn delete(pieces: &mut [String], at: usize) {
    pieces[at].clear();
    if let Some(space) = [at + 1, at.saturating_sub(1)]
        .into_iter()
        .find(|&at| pieces.get(at).is_some_and(|p| p == " "))
    {
        pieces[space].clear();
    }
}

fn in_case_of(model: &str, word: &str) -> String {
    let mut letters = word.chars();
    match model.chars().filter(|c| c.is_uppercase()).count() {
        0 => word.to_owned(),
        1 => letters
            .next()
            .into_iter()
            .flat_map(char::to_uppercase)
            .chain(letters)
            .collect(),
        _ => word.to_uppercase(),
    }
}

#[cfg(test)]
mod tests;
