//! Turns a fault in the settings into a problem that names its key.

use super::NodeDeserializer;
use crate::Problem;
use crate::component::error::ReadError;

impl NodeDeserializer<'_> {
    fn table_name(&self) -> String {
        if self.key.is_empty() {
            "the spec".to_owned()
        } else {
            format!("[{}]", self.key)
        }
    }

    /// Runs `read`, and claims for this key any fault that no key below has claimed.
    pub(super) fn guarded<T>(
        self,
        read: impl FnOnce(Self) -> Result<T, ReadError>,
    ) -> Result<T, ReadError> {
        read(self.clone()).map_err(|error| ReadError::Placed(self.place(error)))
    }

    pub(super) fn place(&self, error: ReadError) -> Vec<(String, Option<Problem>)> {
        let key = &self.key;
        let problem = match error {
            ReadError::Placed(found) => return found,
            ReadError::Consequence => None,
            ReadError::Missing(field) if self.is_skipped(&self.below(field)) => None,
            ReadError::Missing(field) => Some(
                Problem::new(format!("{} needs the key `{field}`", self.table_name()))
                    .hint(format!("add `{field} = ...`")),
            ),
            ReadError::Expected(what) => Some(
                Problem::new(format!("`{key}` cannot be {}", self.node.describe()))
                    .hint(format!("expected {what}")),
            ),
            ReadError::Invalid(problem) => Some(Problem {
                message: format!("{} in `{key}`", problem.message),
                ..*problem
            }),
        };
        vec![(
            key.clone(),
            problem.map(|problem| problem.or_at(&self.node.origin)),
        )]
    }

    pub(super) fn unknown_key(&self, key: &str, fields: &[&str]) -> Problem {
        let problem = Problem::new(format!("unknown key `{key}` in {}", self.table_name()));
        let problem = problem.suggest(key, fields.iter().chain(self.siblings).copied());
        let entries = self.pass.registry.entries();
        let owners: Vec<_> = entries
            .filter(|(kind, _, entry)| Some(*kind) == self.kind && entry.shape().has_key(key))
            .map(|(_, name, _)| name)
            .collect();
        if owners.is_empty() {
            return problem;
        }
        let suggestion = problem
            .hint
            .clone()
            .map(|hint| format!("; otherwise, {hint}"));
        problem.hint(format!(
            "`{key}` needs another `type` (`{}`){}",
            owners.join("`, `"),
            suggestion.unwrap_or_default()
        ))
    }
}
