//! Synonyms, from WordNet's database or a user's list.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use super::wordnet::{Morphology, PARTS, WordNet};
use super::words;
use crate::base::files::{self, MIB};
use crate::{Problem, Result};

const MAX_LIST_BYTES: u64 = 256 * MIB;

/// By part of speech, so that `went` gets no synonym of the noun `go`.
#[derive(Default)]
pub(super) struct Thesaurus(Vec<Part>);

struct Part {
    /// By lower-case word.
    synonyms: HashMap<String, Vec<String>>,
    morphology: Morphology,
}

impl Part {
    fn new(groups: &[Vec<String>], morphology: Morphology) -> Self {
        let mut synonyms = HashMap::<_, Vec<_>>::new();
        for group in groups.iter().filter(|group| group.len() > 1) {
            for word in group {
                let others = group.iter().filter(|other| *other != word).cloned();
                synonyms.entry(word.clone()).or_default().extend(others);
            }
        }
        Self {
            synonyms,
            morphology,
        }
    }
}

impl Thesaurus {
    pub fn from_wordnet(wordnet: &WordNet, with_lemmas: bool) -> Result<Self> {
        let mut parts = Vec::new();
        for (part, endings) in PARTS {
            let morphology = if with_lemmas {
                wordnet.morphology(part, endings)?
            } else {
                Morphology::default()
            };
            parts.push(Part::new(&wordnet.synsets(part)?, morphology));
        }
        Self::new(parts, &wordnet.files(false)[0])
    }

    /// Each line is a group of synonyms, between commas, semicolons or tabs.
    pub fn from_list(path: &Path) -> Result<Self> {
        let group = |line: &str| {
            let words = line
                .split([',', ';', '\t'])
                .map(|word| word.trim().trim_matches('"').to_lowercase());
            words.filter(|word| !word.is_empty()).collect()
        };
        let groups: Vec<_> = files::read_text(path, MAX_LIST_BYTES)?
            .split(['\n', '\r'])
            .map(group)
            .collect();
        Self::new(vec![Part::new(&groups, Morphology::default())], path)
    }

    fn new(parts: Vec<Part>, path: &Path) -> Result<Self> {
        if parts.iter().all(|part| part.synonyms.is_empty()) {
            let problem = Problem::in_file(path, "the file holds no synonyms");
            return Err(problem
                .hint("a list has one group on each line, such as `big, large, huge`")
                .into());
        }
        Ok(Self(parts))
    }

    /// Sorted.
    pub fn synonyms(&self, lower_case: &str) -> Vec<&String> {
        let mut found = BTreeSet::new();
        for part in self
            .0
            .iter()
            .filter(|_| !words::is_function_word(lower_case))
        {
            let lemmas = part.morphology.lemmas(lower_case);
            let forms = lemmas
                .iter()
                .map(String::as_str)
                .filter(|lemma| !words::is_function_word(lemma));
            found.extend(
                forms
                    .chain([lower_case])
                    .filter_map(|form| part.synonyms.get(form))
                    .flatten(),
            );
        }
        found
            .into_iter()
            .filter(|other| *other != lower_case)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_reads_alike_however_it_was_saved() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for text in [
            "big, large, huge\n",
            "\u{feff}\"Big\";\"large\";\"huge\";\r\n\r\n",
            "big\tlarge\thuge",
        ] {
            std::fs::write(&file, text).unwrap();
            assert_eq!(
                Thesaurus::from_list(file.path()).unwrap().synonyms("big"),
                ["huge", "large"]
            );
        }
    }
}
