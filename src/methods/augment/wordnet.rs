//! WordNet's database: where it is installed, its groups of synonyms, and how it finds a word's lemma.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::base::files::{self, MIB};
use crate::{Problem, Result};

const MAX_FILE_BYTES: u64 = 256 * MIB;

/// Each part of speech, with the endings of its regular forms and what stands for them in the lemma (`morphy(7WN)`).
pub(super) const PARTS: [(&str, &str); 4] = [
    (
        "noun",
        "s: ses:s ves:f xes:x zes:z ches:ch shes:sh men:man ies:y",
    ),
    ("verb", "s: ies:y es:e es: ed:e ed: ing:e ing:"),
    ("adj", "er: est: er:e est:e"),
    ("adv", ""),
];

/// A folder, or the zip file in which NLTK keeps that folder.
pub(super) struct WordNet(PathBuf);

/// How the words of one part of speech are reduced to their lemmas. The default finds none.
#[derive(Default)]
pub(super) struct Morphology {
    irregular: HashMap<String, Vec<String>>,
    endings: &'static str,
}

impl WordNet {
    /// At `named`, or else wherever it is usually installed.
    pub fn find(named: Option<&Path>) -> Result<Self, Problem> {
        let named = named
            .map(Path::to_owned)
            .or_else(|| std::env::var_os("WNSEARCHDIR").map(PathBuf::from));
        let default_places = || {
            let listed = std::env::var_os("NLTK_DATA").unwrap_or_default();
            let listed = std::env::split_paths(&listed).filter(|folder| folder.is_dir());
            let nltk = listed.chain(std::env::home_dir().map(|home| home.join("nltk_data")));
            ["/usr/share/wordnet".into()]
                .into_iter()
                .chain(nltk.map(|data| data.join("corpora/wordnet")))
                .collect()
        };
        let places: Vec<PathBuf> = named.map_or_else(default_places, |place| vec![place]);
        let mut candidates = places
            .iter()
            .flat_map(|place| [place.clone(), place.with_extension("zip")])
            .map(Self);
        candidates.find(|wordnet| wordnet.files(false).iter().all(|file| file.is_file())).ok_or_else(|| {
            Problem::new(format!("WordNet was not found at {}", places[0].display())).hint(
                "run `sudo apt install wordnet-base` or `python -m nltk.downloader wordnet`, or set `wordnet` to the \
                folder that holds its data.noun",
            )
        })
    }

    fn is_zipped(&self) -> bool {
        files::extension(&self.0) == "zip"
    }

    pub fn files(&self, with_lemmas: bool) -> Vec<PathBuf> {
        let data = PARTS.iter().map(|(part, _)| format!("data.{part}"));
        let irregular = PARTS
            .iter()
            .filter(|_| with_lemmas)
            .map(|(part, _)| format!("{part}.exc"));
        let names = data.chain(irregular);
        if self.is_zipped() {
            vec![self.0.clone()]
        } else {
            names.map(|name| self.0.join(name)).collect()
        }
    }

    /// The groups of synonyms of a part of speech.
    pub fn synsets(&self, part: &str) -> Result<Vec<Vec<String>>> {
        let name = format!("data.{part}");
        let text = self.text(&name)?;
        // The licence at the top is indented.
        let lines = (1..)
            .zip(text.lines())
            .filter(|(_, line)| !line.is_empty() && !line.starts_with(' '));
        let place = |number: usize| format!("{}:{number}", self.0.join(&name).display());
        let wrong = |number| {
            Problem::new("this is not a line of WordNet")
                .at(place(number))
                .into()
        };
        lines
            .map(|(number, line)| synset(line).ok_or_else(|| wrong(number)))
            .collect()
    }

    pub fn morphology(&self, part: &str, endings: &'static str) -> Result<Morphology> {
        let entry = |line: &str| {
            let mut words = line.split_whitespace().map(|word| word.replace('_', " "));
            Some((words.next()?, words.collect()))
        };
        Ok(Morphology {
            irregular: self
                .text(&format!("{part}.exc"))?
                .lines()
                .filter_map(entry)
                .collect(),
            endings,
        })
    }

    fn text(&self, name: &str) -> Result<String> {
        if !self.is_zipped() {
            return files::read_text(&self.0.join(name), MAX_FILE_BYTES);
        }
        let mut bytes = Vec::new();
        let mut unzip = || -> zip::result::ZipResult<usize> {
            let mut archive = zip::ZipArchive::new(File::open(&self.0)?)?;
            let folder = self.0.file_stem().unwrap_or_default().to_string_lossy();
            Ok(archive
                .by_name(&format!("{folder}/{name}"))?
                .take(MAX_FILE_BYTES)
                .read_to_end(&mut bytes)?)
        };
        unzip().map_err(|cause| Problem::unreadable(&self.0.join(name), cause))?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

impl Morphology {
    /// What may be the word's lemma. Only the dictionary can tell which of them are words.
    pub fn lemmas(&self, word: &str) -> Vec<String> {
        let regular = |rule: &str| {
            let (ending, replacement) = rule.split_once(':')?;
            Some(format!("{}{replacement}", word.strip_suffix(ending)?))
        };
        self.irregular
            .get(word)
            .cloned()
            .unwrap_or_else(|| self.endings.split(' ').filter_map(regular).collect())
    }
}

/// The plain words of `offset file type count word id word id ...`. Names, and words with digits or
/// punctuation, are left out: they would change a passage's case, digits or punctuation.
fn synset(line: &str) -> Option<Vec<String>> {
    let mut fields = line.split(' ').skip(3);
    let count = usize::from_str_radix(fields.next()?, 16).ok()?;
    let lemmas = fields
        .step_by(2)
        .take(count)
        .map(|lemma| lemma.split('(').next().unwrap_or(lemma));
    let plain = lemmas.filter(|lemma| lemma.chars().all(|c| c.is_lowercase() || c == '_'));
    Some(plain.map(|lemma| lemma.replace('_', " ")).collect())
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;
    use crate::methods::augment::thesaurus::Thesaurus;

    #[test]
    fn a_synset_gives_its_plain_words() {
        let line = "02958343 06 n 05 car 0 motor_car 0 Auto 0 4x4 0 machine(p) 1 076 @ 03791235 n 0000 | a vehicle";
        assert_eq!(synset(line).unwrap(), ["car", "motor car", "machine"]);
        assert_eq!(synset("not wordnet"), None);
    }

    #[test]
    fn inflected_words_have_the_synonyms_of_their_lemma_also_from_a_zip_file() {
        let folder = tempfile::tempdir().unwrap();
        let mut zip = zip::ZipWriter::new(File::create(folder.path().join("wordnet.zip")).unwrap());
        for name in PARTS
            .iter()
            .flat_map(|(part, _)| [format!("data.{part}"), format!("{part}.exc")])
        {
            let text = match name.as_str() {
                "data.noun" => {
                    "1 1 n 02 student 0 pupil 0\n2 1 n 02 go 0 turn 0\n3 1 n 02 ha 0 hectare 0"
                }
                "data.verb" => "4 1 v 02 go 0 travel 0",
                "verb.exc" => "went go",
                _ => "",
            };
            zip.start_file(
                format!("wordnet/{name}"),
                zip::write::SimpleFileOptions::default(),
            )
            .unwrap();
            zip.write_all(text.as_bytes()).unwrap();
        }
        zip.finish().unwrap();
        let wordnet = WordNet::find(Some(&folder.path().join("wordnet"))).unwrap();
        let [plain, reducing] = [false, true]
            .map(|with_lemmas| Thesaurus::from_wordnet(&wordnet, with_lemmas).unwrap());
        assert_eq!(plain.synonyms("go"), ["travel", "turn"]);
        assert_eq!(reducing.synonyms("students"), ["pupil"]);
        assert_eq!(reducing.synonyms("went"), ["travel"]);
        assert!(plain.synonyms("students").is_empty() && reducing.synonyms("has").is_empty());
    }
}
