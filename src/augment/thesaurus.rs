//! Synonyms, from WordNet's database or a user's list.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::words;
use crate::files::{self, MIB};
use crate::{Problem, Result};

const LARGEST_FILE: u64 = 256 * MIB;
const WORDNET_FILES: [&str; 4] = ["data.noun", "data.verb", "data.adj", "data.adv"];

/// Lower-case word -> its synonyms, sorted.
#[derive(Default)]
pub(super) struct Thesaurus(HashMap<String, Vec<String>>);

/// WordNet's data files: in `folder`, or else wherever WordNet is usually installed.
pub(super) fn wordnet_files(folder: Option<&Path>) -> Result<Vec<PathBuf>, Problem> {
    let named = folder.map(Path::to_owned).or_else(|| std::env::var_os("WNSEARCHDIR").map(PathBuf::from));
    let usual = || {
        let nltk = std::env::home_dir().map(|home| home.join("nltk_data/corpora/wordnet"));
        [PathBuf::from("/usr/share/wordnet")].into_iter().chain(nltk).collect()
    };
    let folders: Vec<PathBuf> = named.map_or_else(usual, |folder| vec![folder]);
    let mut candidates = folders.iter().map(|folder| WORDNET_FILES.map(|name| folder.join(name)));
    candidates.find(|files| files.iter().all(|file| file.is_file())).map(Vec::from).ok_or_else(|| {
        Problem::new(format!("WordNet was not found at {}", folders[0].display()))
            .hint("run `sudo apt install wordnet-base`, or set `wordnet` to the folder that holds its data.noun")
    })
}

impl Thesaurus {
    pub fn from_wordnet(paths: &[PathBuf]) -> Result<Self> {
        let mut thesaurus = Self::default();
        for path in paths {
            let text = files::read_text(path, LARGEST_FILE)?;
            // The licence at the top is indented.
            for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.is_empty() && !line.starts_with(' '))
            {
                let problem =
                    || Problem::new("this is not a line of WordNet").at(format!("{}:{number}", path.display()));
                thesaurus.add(synset(line).ok_or_else(problem)?);
            }
        }
        thesaurus.finish(&paths[0])
    }

    /// Each line is a group of synonyms, between commas, semicolons or tabs.
    pub fn from_list(path: &Path) -> Result<Self> {
        let mut thesaurus = Self::default();
        for line in files::read_text(path, LARGEST_FILE)?.split(['\n', '\r']) {
            let group = line.split([',', ';', '\t']).map(|word| word.trim().trim_matches('"').to_lowercase());
            thesaurus.add(group.filter(|word| !word.is_empty()).collect());
        }
        thesaurus.finish(path)
    }

    pub fn synonyms(&self, lower_case: &str) -> &[String] {
        self.0.get(lower_case).map_or(&[], Vec::as_slice)
    }

    fn add(&mut self, group: Vec<String>) {
        for word in group.iter().filter(|_| group.len() > 1) {
            self.0.entry(word.clone()).or_default().extend(group.iter().filter(|other| *other != word).cloned());
        }
    }

    fn finish(mut self, path: &Path) -> Result<Self> {
        if self.0.is_empty() {
            let problem = Problem::in_file(path, "the file holds no synonyms");
            return Err(problem.hint("a list has one group on each line, such as `big, large, huge`").into());
        }
        words::function_words().for_each(|word| drop(self.0.remove(word)));
        for synonyms in self.0.values_mut() {
            synonyms.sort_unstable();
            synonyms.dedup();
        }
        Ok(self)
    }
}

/// The plain words of `offset file type count word id word id ...`. Names, and words with digits or
/// punctuation, are left out: they would change a passage's case, digits or punctuation.
fn synset(line: &str) -> Option<Vec<String>> {
    let mut fields = line.split(' ').skip(3);
    let count = usize::from_str_radix(fields.next()?, 16).ok()?;
    let lemmas = fields.step_by(2).take(count).map(|lemma| lemma.split('(').next().unwrap_or(lemma));
    let plain = lemmas.filter(|lemma| lemma.chars().all(|c| c.is_lowercase() || c == '_'));
    Some(plain.map(|lemma| lemma.replace('_', " ")).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_synset_gives_its_plain_words() {
        let line = "02958343 06 n 05 car 0 motor_car 0 Auto 0 4x4 0 machine(p) 1 076 @ 03791235 n 0000 | a vehicle";
        assert_eq!(synset(line).unwrap(), ["car", "motor car", "machine"]);
        assert_eq!(synset("not wordnet"), None);
    }

    #[test]
    fn a_list_reads_alike_however_it_was_saved() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for text in ["big, large, huge\n", "\u{feff}\"Big\";\"large\";\"huge\";\r\n\r\n", "big\tlarge\thuge"] {
            std::fs::write(&file, text).unwrap();
            assert_eq!(Thesaurus::from_list(file.path()).unwrap().synonyms("big"), ["huge", "large"]);
        }
    }
}
