//! What went wrong, where, and what to do about it.

use std::fmt;
use std::path::{Path, PathBuf};

/// More problems than this are counted and not printed.
const MAX_PROBLEMS_SHOWN: usize = 50;

/// The result of anything in Tripos that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation did not finish.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A spec, file or call is wrong. Holds every problem that was found.
    #[error("{}", list(.0))]
    Input(Vec<Problem>),
    /// The input was sound, but training failed.
    #[error("{0}")]
    Training(Problem),
    /// A model's loss or scores turned NaN or infinite. In training, that is a result: the trial counts at chance.
    #[error("{0}")]
    Diverged(Problem),
    /// A result could not be stored.
    #[error("error: cannot write {}: {source}", path.display())]
    Write {
        /// The file or folder being written.
        path: PathBuf,
        /// The system's reason.
        source: std::io::Error,
    },
    /// The work was asked to stop.
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    pub(crate) fn is_disk_full(&self) -> bool {
        use std::io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
        matches!(self, Self::Write { source, .. } if matches!(source.kind(), StorageFull | QuotaExceeded | FileTooLarge))
    }

    pub(crate) fn into_problems(self) -> Vec<Problem> {
        match self {
            Self::Input(problems) => problems,
            Self::Training(problem) | Self::Diverged(problem) => vec![problem],
            other => vec![Problem::new(
                other.to_string().trim_start_matches("error: "),
            )],
        }
    }

    pub(crate) fn writing(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |source| Self::Write {
            path: path.to_owned(),
            source,
        }
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self::Input(vec![problem])
    }
}

fn list(problems: &[Problem]) -> String {
    let mut shown: Vec<_> = problems
        .iter()
        .take(MAX_PROBLEMS_SHOWN)
        .map(Problem::to_string)
        .collect();
    if problems.len() > MAX_PROBLEMS_SHOWN {
        shown.push(format!(
            "... and {} more",
            problems.len() - MAX_PROBLEMS_SHOWN
        ));
    }
    shown.join("\n\n")
}

/// One thing that is wrong.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Problem {
    pub(crate) message: String,
    pub(crate) place: Option<String>,
    pub(crate) hint: Option<String>,
    pub(crate) key: Option<Box<str>>,
}

impl Problem {
    /// Says what is wrong, in lower case and without a full stop.
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            place: None,
            hint: None,
            key: None,
        }
    }

    /// Says where: a file, or `file:line`. Without it, Tripos points at the component in the spec.
    #[must_use]
    pub fn at(mut self, place: impl fmt::Display) -> Self {
        self.place = Some(place.to_string());
        self
    }

    /// Says which key of the spec a learner objects to, such as `input.max_length`. Tripos points at where it is set.
    #[must_use]
    pub fn about(mut self, key: &str) -> Self {
        self.key = Some(key.into());
        self
    }

    /// Says what to do.
    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    pub(crate) fn in_file(path: &Path, message: impl Into<String>) -> Self {
        Self::new(message).at(path.display())
    }

    pub(crate) fn unreadable(path: &Path, cause: impl fmt::Display) -> Self {
        Self::new(format!("cannot read {}: {cause}", path.display()))
            .hint("check the path; paths in a spec are relative to the file that holds them")
    }

    pub(crate) fn or_at(self, place: impl fmt::Display) -> Self {
        if self.place.is_some() {
            self
        } else {
            self.at(place)
        }
    }

    /// Hints at the nearest of the `known` names, or lists them if none is near.
    pub(crate) fn suggest<'a>(self, given: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let known: Vec<_> = known.into_iter().collect();
        let likeness = |name: &str| strsim::jaro_winkler(&given.to_lowercase(), name);
        let nearest = known
            .iter()
            .max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        match nearest {
            Some(name) if likeness(name) > 0.8 => self.hint(format!("did you mean `{name}`?")),
            Some(_) => self.hint(format!("choose from `{}`", known.join("`, `"))),
            None => self.hint("remove it: there is nothing to choose from here"),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "error: {}", self.message)?;
        if let Some(place) = &self.place {
            write!(f, "\n  --> {place}")?;
        }
        if let Some(hint) = &self.hint {
            write!(f, "\nhint: {hint}")?;
        }
        Ok(())
    }
}

/// Another program's words, set off below a message.
pub(crate) fn quoted<'a>(lines: impl IntoIterator<Item = &'a str>) -> String {
    lines
        .into_iter()
        .map(|line| format!("\n  | {line}"))
        .collect()
}

/// Gathers problems so that the user sees them all at once, each once.
#[derive(Debug, Default)]
pub(crate) struct Problems(indexmap::IndexSet<Problem>);

impl Problems {
    pub fn push(&mut self, problem: Problem) {
        self.0.insert(problem);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Keeps a result's problems, placing those that name no place of their own at `place`.
    pub fn keep_at<T>(&mut self, place: impl fmt::Display, result: Result<T>) -> Option<T> {
        self.keep_with(result, |problem| problem.or_at(&place))
    }

    pub fn keep<T>(&mut self, result: Result<T>) -> Option<T> {
        self.keep_with(result, |problem| problem)
    }

    pub fn keep_with<T>(
        &mut self,
        result: Result<T>,
        place: impl Fn(Problem) -> Problem,
    ) -> Option<T> {
        result
            .map_err(|error| self.0.extend(error.into_problems().into_iter().map(place)))
            .ok()
    }

    /// Fails with everything gathered so far, if there is anything.
    pub fn check(&mut self) -> Result<()> {
        if self.is_empty() {
            Ok(())
        } else {
            Err(self.take())
        }
    }

    pub fn take(&mut self) -> Error {
        Error::Input(self.0.drain(..).collect())
    }
}
