//! Sorts a folder's files into seeds, and each seed's files into sets. A file is a seed only if it says so.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;
use regex::{Captures, Regex, regex};

use super::columns::Columns;
use super::file::AnswerFile;
use super::folder::files_in;
use super::{PredictionFile, order};
use crate::base::error::Problems;
use crate::base::files;
use crate::data::Split;
use crate::{Problem, Result};

/// Under the same ids, the labels of two tasks agree only by chance.
const MIN_SAME_LABELS: f64 = 0.75;

const HINT: &str = "if these are different models, name each as a side of its own; if they are seeds of one, put `seed1`, \
    `seed2` and so on in their paths, or give them a `seed` column";

/// One file's share of one seed.
struct Part {
    file: PredictionFile,
    /// As its log names it.
    task: Option<String>,
    model: Option<String>,
    /// Its path in the folder, without seed, split and extension.
    name: String,
    digests: HashSet<u64>,
}

/// The seed that a file's path names, and the one that its rows name.
type SeedKey = [Option<String>; 2];

pub(super) fn read_folder(
    folder: &Path,
    split: Split,
    columns: &Columns,
) -> Result<Vec<PredictionFile>> {
    let mut problems = Problems::default();
    let mut seeds = IndexMap::<SeedKey, Vec<Part>>::new();
    for path in files_in(folder, split)? {
        let Some(read) = problems.keep(AnswerFile::read(&path, split, columns)) else {
            continue;
        };
        let within = files::unpacked(path.strip_prefix(folder).unwrap_or(&path)).with_extension("");
        let within = within.to_string_lossy();
        let name = plain_name(&within);
        let worded = seed_pattern()
            .captures(&within)
            .map(|seed| seed[1].to_owned());
        let is_number = worded.is_none() && name.parse::<u64>().is_ok();
        let named_seed = worded.or_else(|| is_number.then(|| name.clone()));
        for (seed, mut file) in read.seeds {
            if is_number {
                let note = "files that are named by a number alone count as seeds of one model";
                file.notes
                    .push((note.to_owned(), folder.display().to_string()));
            }
            let part = Part {
                digests: file.digests().collect(),
                file,
                task: read.task.clone(),
                model: read.model.clone(),
                name: name.clone(),
            };
            let parts = seeds.entry([named_seed.clone(), seed]).or_default();
            parts
                .iter()
                .try_for_each(|earlier| part.check_beside(earlier))?;
            parts.push(part);
        }
    }
    problems.check()?;
    check_alike(&seeds)?;
    Ok(seeds
        .into_values()
        .map(|parts| merged(folder, parts))
        .collect())
}

fn seed_pattern() -> &'static Regex {
    regex!(r"(?i)seeds?[-_=/ ]?(\d+)")
}

fn plain_name(path: &str) -> String {
    let unless_split =
        |word: &Captures<'_>| Split::named(&word[0]).map_or(word[0].to_owned(), |_| String::new());
    let name = seed_pattern().replace(path, "");
    let name = regex!(r"\p{Alphabetic}+").replace_all(&name, unless_split);
    name.trim_matches(|sign: char| !sign.is_alphanumeric())
        .to_owned()
}

impl Part {
    /// Whether both can be one seed's.
    fn check_beside(&self, earlier: &Self) -> Result<(), Problem> {
        let path = earlier.file.path.display();
        let message = match self.model.as_ref().zip(earlier.model.as_ref()) {
            Some((ours, theirs)) if ours != theirs => {
                format!("this file is of the model `{ours}`, and {path} of `{theirs}`")
            }
            _ if self.asks_as(earlier) => format!(
                "this file answers the same questions as {path}, and nothing says that they are seeds of one model"
            ),
            _ => return Ok(()),
        };
        Err(Problem::in_file(&self.file.path, message).hint(HINT))
    }

    fn set(&self) -> &str {
        self.task.as_deref().unwrap_or(&self.name)
    }

    /// In doubt, they do.
    fn asks_as(&self, other: &Self) -> bool {
        let rows = &self.file.rows;
        let has_sets = |part: &Self| part.file.rows.iter().all(|row| !row.set.is_empty());
        let shared = || {
            rows.iter()
                .filter_map(|row| Some((row, other.file.namesake(row)?)))
        };
        if has_sets(self) && has_sets(other) {
            shared().next().is_some()
        } else if self.set() == other.set() {
            true
        } else if self.task.is_some() && other.task.is_some() {
            false
        } else if !self.digests.is_empty() && !other.digests.is_empty() {
            let common = self.digests.intersection(&other.digests).count();
            2 * common > self.digests.len().min(other.digests.len())
                || self.file.agrees_by_id(&other.file)
        } else {
            let agreeing = shared()
                .filter(|(ours, theirs)| ours.label.zip(theirs.label).is_none_or(|(a, b)| a == b))
                .count();
            agreeing > 0 && agreeing as f64 >= MIN_SAME_LABELS * shared().count() as f64
        }
    }
}

/// Seeds of one model have the same files, but for numbers such as dates.
fn check_alike(seeds: &IndexMap<SeedKey, Vec<Part>>) -> Result<(), Problem> {
    let names = |(key, parts): (&SeedKey, &Vec<Part>)| {
        let name = |part: &Part| match &part.task {
            Some(task) => task.clone(),
            None if parts.len() == 1 && key[1].is_some() => String::new(),
            None => part
                .name
                .chars()
                .filter(|sign| sign.is_alphabetic())
                .collect(),
        };
        let mut names: Vec<_> = parts.iter().map(name).collect();
        names.sort_unstable();
        (key.iter().any(Option::is_some), names)
    };
    let mut seeds = seeds.iter().map(|seed| (names(seed), seed.1));
    let Some((expected, first)) = seeds.next() else {
        return Ok(());
    };
    let Some((_, odd)) = seeds.find(|(names, _)| *names != expected) else {
        return Ok(());
    };
    let sets = |parts: &[Part]| {
        parts
            .iter()
            .map(Part::set)
            .map(String::from)
            .collect::<BTreeSet<_>>()
    };
    let (ours, theirs) = (sets(odd), sets(first));
    let mut message = format!(
        "this file and {} do not belong to seeds with the same files",
        first[0].file.path.display()
    );
    if let Some(set) = ours
        .symmetric_difference(&theirs)
        .find(|set| !set.is_empty())
    {
        message += &format!(": only one has `{set}`");
    }
    Err(Problem::in_file(&odd[0].file.path, message).hint(HINT))
}

/// Each part is a set, unless its rows name their own.
fn merged(folder: &Path, mut parts: Vec<Part>) -> PredictionFile {
    if let [Part { task: None, .. }] = parts[..] {
        return parts.remove(0).file;
    }
    let count = parts.len();
    let mut whole = PredictionFile {
        path: folder.to_owned(),
        may_skip: parts.iter().all(|part| part.file.may_skip),
        has_numbers: parts.iter().all(|part| part.file.has_numbers),
        was_from_1: parts.iter().any(|part| part.file.was_from_1),
        is_interpreted: count > 1 || parts[0].file.is_interpreted,
        ..PredictionFile::default()
    };
    let mut contents = Vec::new();
    let mut notes = IndexMap::<_, Vec<_>>::new();
    for part in parts {
        let name = part.set().to_owned();
        let placed = |set: String| if set.is_empty() { name.clone() } else { set };
        for mut row in part.file.rows {
            row.set = placed(row.set);
            whole.rows.push(row);
        }
        let own = Arc::into_inner(part.file.contents).unwrap_or_default();
        contents.extend(
            own.into_iter()
                .map(|([set, id], content)| ([placed(set), id], content)),
        );
        for (note, _) in part.file.notes {
            notes.entry(note).or_default().push(name.clone());
        }
    }
    whole.rows.sort_by(|a, b| order(a, b, true));
    whole.contents = Arc::new(contents.into_iter().collect());
    for (note, sets) in notes {
        if sets.len() == count {
            whole.notes.push((note, folder.display().to_string()));
        } else {
            whole.notes.extend(
                sets.iter()
                    .map(|set| (note.clone(), format!("{set} in {}", folder.display()))),
            );
        }
    }
    whole
}
