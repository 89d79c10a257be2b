//! Which sets each row of a comparison pools, and which rows make the headline.

use indexmap::IndexSet;
use serde::Serialize;

use super::arm::ArmResults;
use crate::Problem;
use crate::analysis::questions::PooledQuestions;
use crate::analysis::stats::group_by;
use crate::base::names::{ALL_SETS, covers, joined_names};
use crate::base::warnings::Warnings;
use crate::data::Split;

/// Which of two arms trained on some sets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Domain {
    Both,
    Arm,
    Baseline,
    Neither,
    /// It differs from set to set.
    Mixed,
}

/// When a row's verdict is spelled out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Prominence {
    Always,
    IfClear,
    Never,
}

#[derive(Clone, Debug)]
pub(crate) struct SetGroup {
    pub name: String,
    pub sets: Vec<String>,
    /// None where Tripos trained neither arm.
    pub domain: Option<Domain>,
    pub prominence: Prominence,
    /// Whether the user has named it.
    pub is_asked_for: bool,
}

impl SetGroup {
    /// Whether conclusions will be drawn from it, whatever its verdict.
    pub fn is_main(&self) -> bool {
        self.is_asked_for || self.prominence == Prominence::Always
    }

    pub fn warn_of_questions(
        &self,
        pooled: &PooledQuestions<'_>,
        split: Split,
        warnings: &mut Warnings,
    ) {
        pooled.warn_of_copies(split, warnings);
        if self.is_main() {
            pooled.warn_of_sizes(split, warnings);
        }
    }

    /// The sets of `on`, each by itself. By default all together, each, and those of one domain together.
    pub fn all(
        present: &IndexSet<&str>,
        on: &[String],
        pair: [&ArmResults; 2],
        split: Split,
    ) -> Result<Vec<Self>, Problem> {
        if present.is_empty() {
            let problem = Problem::new(format!("they share no labelled {split} question"));
            return Err(problem.hint(
                "questions are matched by `set` and `id`, and one side must give each `label`",
            ));
        }
        let named: Vec<_> = present
            .iter()
            .filter(|set| !set.is_empty())
            .map(ToString::to_string)
            .collect();
        if let Some(unknown) = on
            .iter()
            .find(|set| *set != ALL_SETS && !named.contains(set))
        {
            let problem = Problem::new(format!(
                "they share no labelled {split} question of `{unknown}`"
            ));
            return Err(
                problem.suggest(unknown, named.iter().map(String::as_str).chain([ALL_SETS]))
            );
        }
        let group = |sets: Vec<String>, prominence| {
            let domains = named
                .iter()
                .filter(|set| covers(&sets, set))
                .map(|set| domain(pair, set));
            let domain = domains
                .reduce(|a, b| if a == b { a } else { Some(Domain::Mixed) })
                .flatten();
            Self {
                name: joined_names(&sets),
                sets,
                domain,
                prominence,
                is_asked_for: !on.is_empty(),
            }
        };
        let headline_if = |holds| {
            if holds {
                Prominence::Always
            } else {
                Prominence::IfClear
            }
        };
        let each = |sets: &[String]| -> Vec<_> {
            sets.iter()
                .enumerate()
                .map(|(index, set)| group(vec![set.clone()], headline_if(index == 0)))
                .collect()
        };
        if !on.is_empty() {
            return Ok(each(on));
        }
        let domains = group_by(named.clone(), |set| domain(pair, set));
        if domains.len() < 2 {
            let all = (present.len() > 1 || named.is_empty()).then(|| ALL_SETS.to_owned());
            return Ok(each(
                &all.into_iter()
                    .chain(named.iter().cloned())
                    .collect::<Vec<_>>(),
            ));
        }
        let mut rows = vec![group(vec![ALL_SETS.to_owned()], Prominence::Never)];
        let is_alone = |set| domains[&domain(pair, set)].len() == 1;
        rows.extend(
            named
                .iter()
                .map(|set| group(vec![set.clone()], headline_if(is_alone(set)))),
        );
        let pooled = domains.values().filter(|sets| sets.len() > 1);
        rows.extend(pooled.map(|sets| group(sets.clone(), Prominence::Always)));
        Ok(rows)
    }
}

/// Another tool's file is taken to have trained on what the other side did.
fn domain(pair: [&ArmResults; 2], set: &str) -> Option<Domain> {
    let [baseline, arm] = pair.map(|arm| {
        arm.origin
            .trained_on
            .as_ref()
            .map(|sets| sets.contains(set))
    });
    Some(match (baseline.or(arm)?, arm.or(baseline)?) {
        (true, true) => Domain::Both,
        (false, true) => Domain::Arm,
        (true, false) => Domain::Baseline,
        (false, false) => Domain::Neither,
    })
}
