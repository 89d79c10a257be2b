//! A run's answer in one sentence: which arm leads, and whether that is clear.

use indexmap::IndexMap;

use super::table::percent;
use crate::analysis::compare::{Comparison, Conclusions, Decision, signed};
use crate::analysis::stats::ALPHA;
use crate::base::names::{ALL_SETS, ENSEMBLE, joined_names};
use crate::data::Split;

const MAX_NAMED: usize = 2;

pub(crate) struct Headline<'a> {
    pub sentence: String,
    /// The comparison whose figures it gives.
    pub comparison: Option<&'a Comparison>,
}

/// A comparison, from the leader's side.
struct Lead<'a> {
    row: &'a Comparison,
    rival: &'a str,
    difference: f64,
    interval: [f64; 2],
    outcome: Decision,
}

impl Conclusions {
    pub fn headline(&self) -> Headline<'_> {
        match self.findings.verdicts().next() {
            Some(first) => self.of_leader(first),
            None => Headline {
                sentence: self.without_comparisons(),
                comparison: None,
            },
        }
    }

    /// Among the arms that are compared on the same questions as `first`.
    fn of_leader<'a>(&'a self, first: &'a Comparison) -> Headline<'a> {
        let rows = self.findings.comparisons.iter();
        let mut rows: Vec<_> = rows.filter(|row| row.sets == first.sets).collect();
        // An ensemble's usual slight lead would hide the study's own question.
        let is_aside = |row: &mut &Comparison| {
            row.arm == ENSEMBLE && first.arm != ENSEMBLE && row.contrast.outcome != Decision::Better
        };
        let aside = Vec::from_iter(rows.extract_if(.., is_aside));
        let mut accuracies = IndexMap::new();
        for row in &rows {
            let baseline = accuracies.entry(row.baseline_label.as_str());
            baseline.or_insert(row.baseline_accuracy.mean);
            let arm = accuracies.entry(row.arm_label.as_str());
            arm.or_insert(row.arm_accuracy.mean);
        }
        accuracies.sort_by(|_, a, _, b| b.total_cmp(a));
        let (&leader, _) = accuracies.first().expect("`first` has two arms");
        let leads: Vec<_> = rows
            .iter()
            .filter_map(|row| Lead::new(row, leader))
            .collect();
        // The least sure of its leads decides.
        let lead = leads.iter().min_by(|a, b| {
            let sureness = a.sureness().cmp(&b.sureness());
            sureness.then(a.difference.total_cmp(&b.difference))
        });
        let lead = lead.expect("the leader has a row");
        let is_met = |label: &str| label == leader || leads.iter().any(|lead| lead.rival == label);
        let unmet: Vec<_> = accuracies
            .keys()
            .copied()
            .filter(|label| !is_met(label))
            .collect();

        let rival = lead.rival;
        let on = lead.row.describe_questions(false);
        let figures = format!(
            "{} points (95% interval {})",
            signed(lead.difference),
            lead.interval.map(signed).join(" to ")
        );
        let contrast = &lead.row.contrast;
        let finding = match (lead.outcome, contrast.caveat) {
            (Decision::Better, _) if unmet.is_empty() => {
                format!("{leader} clearly leads on {on}: {figures} over {rival}")
            }
            (Decision::Better, _) => {
                format!("{leader} leads on {on}, and clearly beats {rival} by {figures}")
            }
            (Decision::Ahead, Some(caveat)) => format!(
                "{leader} leads on {on}, {figures} over {rival}, but {}",
                caveat.describe()
            ),
            _ if signed(lead.difference) == "0.0" => {
                format!("{leader} and {rival} are level on {on}: {figures}")
            }
            _ if contrast.p_uncorrected < ALPHA => format!(
                "{leader} leads on {on}, but not clearly, given how many comparisons were made: {figures} over {rival}"
            ),
            _ => format!("{leader} leads on {on}, but not clearly: {figures} over {rival}"),
        };
        // An arm that lost on dev may well score higher on test.
        let among = if self.arms.len() - usize::from(!aside.is_empty()) > accuracies.len() {
            format!("Of the {} arms compared, ", accuracies.len())
        } else if aside
            .iter()
            .any(|row| row.arm_accuracy.mean > accuracies[0])
        {
            "The ensemble aside, ".to_owned()
        } else {
            String::new()
        };
        let untested = match unmet.len() {
            0 => String::new(),
            1..=MAX_NAMED => format!("; it was not tested against {}", unmet.join(" or ")),
            count => format!("; it was not tested against {count} others"),
        };
        Headline {
            sentence: format!("{among}{finding}{untested}."),
            comparison: Some(lead.row),
        }
    }

    fn without_comparisons(&self) -> String {
        let prompts = self.findings.prompts.as_ref();
        if let Some(verdict) = prompts.and_then(|study| study.verdicts().into_iter().next()) {
            return verdict;
        }
        let mut finished = self.arms.iter().filter(|arm| arm.finished > 0);
        let best = finished.clone().find(|arm| arm.chosen);
        let Some(arm) = best.or(finished.next()) else {
            return "No verdict: no arm has a finished trial in full yet.".to_owned();
        };
        let score = [Split::Test, Split::Dev].into_iter().find_map(|split| {
            let mut sets = arm.compared_on.iter().map(String::as_str).chain([ALL_SETS]);
            let accuracy = sets.find_map(|set| arm.on(split).get(set))?;
            let interval = accuracy.interval.map_or(String::new(), |ends| {
                format!(" (95% interval {})", ends.map(percent).join(" to "))
            });
            Some(format!(
                "scores {}% on {} {split}{interval}",
                percent(accuracy.spread.mean),
                joined_names(&accuracy.sets)
            ))
        });
        let score = score.unwrap_or_else(|| "has answered, but no question has a label".to_owned());
        let label = &arm.label;
        let has_rungs = !self.halving.is_empty();
        let rivals = self.arms.iter().filter(|other| other.finished > 0);
        let is_picked =
            has_rungs || rivals.filter(|other| other.variant == arm.variant).count() > 1;
        match arm.chosen && is_picked {
            true => format!("{label} is best on dev, and {score}; no two arms were compared."),
            false if self.arms.len() == 1 => format!("{label} {score}."),
            false => format!("No verdict, since no two arms could be compared; {label} {score}."),
        }
    }
}

impl<'a> Lead<'a> {
    /// None unless the leader is one of the row's arms.
    fn new(row: &'a Comparison, leader: &str) -> Option<Self> {
        let contrast = row.contrast;
        let [low, high] = contrast.interval;
        if row.arm_label == leader {
            Some(Self {
                row,
                rival: &row.baseline_label,
                difference: contrast.difference,
                interval: [low, high],
                outcome: contrast.outcome,
            })
        } else {
            (row.baseline_label == leader).then(|| Self {
                row,
                rival: &row.arm_label,
                difference: -contrast.difference,
                interval: [-high, -low],
                outcome: contrast.outcome.reversed(),
            })
        }
    }

    fn sureness(&self) -> u8 {
        match self.outcome {
            Decision::Better => 2,
            Decision::Ahead => 1,
            _ => 0,
        }
    }
}
