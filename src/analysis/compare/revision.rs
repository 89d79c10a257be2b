//! What a person's corrections of the key did to the verdicts.

use std::collections::HashMap;

use serde::Serialize;

use super::comparison::Decision;
use crate::Result;
use crate::data::corrections::{Corrected, Corrections};

const MAX_SPELLED_OUT: usize = 10;

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Revision {
    pub file: String,
    #[serde(flatten)]
    pub corrected: Corrected,
    pub changed: Vec<Change>,
}

/// The two things that a verdict is on, and its questions.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct Matter {
    pub arm: String,
    pub baseline: String,
    pub on: String,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Change {
    #[serde(flatten)]
    pub matter: Matter,
    pub before: Decision,
    pub after: Decision,
}

pub(crate) type Outcomes = Vec<(Matter, Decision)>;

impl Change {
    /// A pair may have changed places in between.
    pub fn between(before: Outcomes, after: Outcomes) -> Vec<Self> {
        let before: HashMap<_, _> = before.into_iter().collect();
        let change = |(matter, after): (Matter, Decision)| {
            let turned = || Matter {
                arm: matter.baseline.clone(),
                baseline: matter.arm.clone(),
                on: matter.on.clone(),
            };
            let earlier = before.get(&matter).copied();
            let before = earlier.or_else(|| Some(before.get(&turned())?.reversed()))?;
            (before != after).then_some(Self {
                matter,
                before,
                after,
            })
        };
        after.into_iter().filter_map(change).collect()
    }
}

impl Revision {
    /// Fails if a correction did not fit the questions that were judged.
    pub fn new(corrections: &Corrections, changed: Vec<Change>) -> Result<Self> {
        Ok(Self {
            file: corrections.path.display().to_string(),
            corrected: corrections.settle()?,
            changed,
        })
    }

    /// Whatever shows a corrected figure must say so.
    pub fn headline(&self) -> String {
        let Corrected {
            new_keys,
            dropped,
            unused,
        } = self.corrected;
        let unused = match unused {
            0 => String::new(),
            _ => format!(", and {unused} on questions that are not judged here"),
        };
        format!(
            "Judged with the corrections in {}: {new_keys} with a new key, {dropped} dropped{unused}.",
            self.file
        )
    }

    pub fn lines(&self) -> Vec<String> {
        let count = match self.changed.len() {
            0 => "No verdict changed.".to_owned(),
            1 => "1 verdict changed:".to_owned(),
            count => format!("{count} verdicts changed:"),
        };
        let mut lines = vec![format!("{} {count}", self.headline())];
        lines.extend(self.changed.iter().take(MAX_SPELLED_OUT).map(|change| {
            let Matter { arm, baseline, on } = &change.matter;
            format!(
                "  {arm} against {baseline} on {on}: {}, and now {}",
                change.before, change.after
            )
        }));
        if self.changed.len() > MAX_SPELLED_OUT {
            lines.push(format!(
                "  and {} more, which `compare --json` lists",
                self.changed.len() - MAX_SPELLED_OUT
            ));
        }
        lines
    }
}
