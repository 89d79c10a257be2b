//! Names that mean something of their own in a spec, and lists of sets.

pub(crate) const TRIALS: &str = "trials";
pub(crate) const QUESTIONS: &str = "questions";
pub(crate) const STAGES: &str = "stages";
/// What lies in a runs folder beside the specs' own folders.
pub(crate) const RESERVED_NAMES: [&str; 4] = [TRIALS, QUESTIONS, STAGES, "README.md"];
/// In a run's folder. Together they tell a stored spec from any other.
pub(crate) const RUN_RECORD: &str = "run.json";
pub(crate) const STORED_SPEC: &str = "spec.toml";

/// In a list of sets, this stands for all of them together.
pub(crate) const ALL_SETS: &str = "all";
/// The name of the arm that a run's ensemble shows as.
pub(crate) const ENSEMBLE: &str = "ensemble";

/// Whether a list of sets includes this one. An empty list includes all.
pub(crate) fn covers(sets: &[String], set: &str) -> bool {
    sets.is_empty() || sets.iter().any(|name| name == set || name == ALL_SETS)
}

/// `easy + hard`. Of many sets, only the first few are named.
pub(crate) fn joined_names(sets: &[String]) -> String {
    const MAX_NAMED: usize = 5;
    match sets.len() > MAX_NAMED + 1 {
        true => format!(
            "{} + {} more sets",
            sets[..MAX_NAMED].join(" + "),
            sets.len() - MAX_NAMED
        ),
        false => sets.join(" + "),
    }
}
