//! The arms whose predictions and metrics a report reads.

use indexmap::IndexSet;
use rayon::prelude::*;

use super::style::STYLES;
use crate::analysis::compare::{ArmResults, Findings, Panel, Ranking, Run, Standing, read_texts};
use crate::analysis::questions::{Breakdown, Texts};
use crate::data::answers::{Joined, PredictionFile};
use crate::data::{AnswerArray, Split};
use crate::train::outcome::Metric;
use crate::{Error, Result};

pub(super) struct Selection {
    /// An arm's place among these gives its style.
    pub arms: Vec<ShownArm>,
    pub split: Split,
    pub texts: Texts,
    /// Says which arms are left out and why, if any is.
    pub note: String,
}

pub(super) struct ShownArm {
    pub arm: ArmResults,
    pub answers: Joined,
    pub breakdown: Breakdown,
    /// Of all its finished trials.
    pub metrics: Vec<Metric>,
    /// The steps after which a new stage began.
    pub stage_ends: Vec<usize>,
}

impl Selection {
    /// A file that is missing costs its arm, and not the whole report.
    pub fn new(run: &Run, findings: &Findings, mut warn: impl FnMut(Error)) -> Self {
        let split = run.verdict_split();
        let finished: Vec<_> = run.all_arms().filter(|arm| arm.has_finished()).collect();
        let arms = most_relevant(run, findings, &finished);
        let arms: Vec<_> = arms
            .into_iter()
            .map(|arm| arm.confirmed().unwrap_or_else(|| arm.clone()))
            .collect();
        let texts = read_texts(&arms, split)
            .map_err(&mut warn)
            .unwrap_or_default();

        let mut sentences = Vec::new();
        if finished.len() > arms.len() {
            sentences.push(format!(
                "{} of {} arms are shown: the best of those compared, and then the best on dev.",
                arms.len(),
                finished.len()
            ));
        }
        let unfinished: Vec<_> = run.arms.iter().filter(|arm| !arm.has_finished()).collect();
        match unfinished[..] {
            [] => {}
            [arm] => sentences.push(format!(
                "{} has no finished trial, and is not shown.",
                arm.label
            )),
            _ => sentences.push(format!(
                "{} arms have no finished trial, and are not shown.",
                unfinished.len()
            )),
        }
        if arms.iter().any(|arm| arm.is_confirmed) {
            sentences.push("An arm with confirmation seeds is shown on those alone.".to_owned());
        }
        let arms = arms
            .into_iter()
            .filter_map(|arm| {
                ShownArm::read(run, arm, &texts, split)
                    .map_err(&mut warn)
                    .ok()
            })
            .collect();
        Self {
            arms,
            split,
            texts,
            note: sentences.join(" "),
        }
    }

    /// The first sides of its ranking.
    pub fn from_panel(panel: Panel, ranking: &Ranking) -> Result<Self> {
        let shown = |standing: &Standing| {
            let side = &panel.sides[standing.side];
            let file = |seed: &AnswerArray| {
                PredictionFile::new(Default::default(), seed.predictions(&panel.asked.rows))
            };
            let answers = Joined::new(side.seeds.iter().map(file).collect())?;
            let breakdown =
                Breakdown::new(&side.arm.questions, &answers, &panel.texts, panel.split);
            Ok(ShownArm {
                arm: side.arm.clone(),
                answers,
                breakdown,
                metrics: Vec::new(),
                stage_ends: Vec::new(),
            })
        };
        let arms: Vec<_> = ranking
            .first(STYLES)
            .par_iter()
            .map(shown)
            .collect::<Result<_>>()?;
        let note = match panel.sides.len() {
            count if count > arms.len() => {
                format!("The first {} of {count} sides are shown.", arms.len())
            }
            _ => String::new(),
        };
        Ok(Self {
            arms,
            split: panel.split,
            texts: panel.texts,
            note,
        })
    }

    /// A figure's own note, and then that of the selection.
    pub fn full_note(&self, note: &str) -> String {
        format!("{note} {}", self.note).trim_end().to_owned()
    }
}

/// As many as there are styles, in the run's order.
fn most_relevant<'a>(
    run: &Run,
    findings: &Findings,
    arms: &[&'a ArmResults],
) -> Vec<&'a ArmResults> {
    let compared: IndexSet<_> = findings
        .comparisons
        .iter()
        .flat_map(|row| [&row.baseline, &row.arm])
        .collect();
    let sets = run.choosing_sets(arms);
    let priority = |arm: &ArmResults| {
        let rank = compared.get_index_of(&arm.name);
        // Whichever leads the verdicts must be among them.
        let spread = match rank {
            Some(_) => arm.spread(run.verdict_split(), &run.record.compare.on),
            None => arm.spread(Split::Dev, &sets),
        };
        let accuracy = spread.map_or(0.0, |spread| spread.mean);
        (rank == Some(0), rank.is_some(), accuracy)
    };
    let mut ranked: Vec<_> = arms.iter().map(|arm| priority(arm)).enumerate().collect();
    ranked.sort_by(|a, b| b.1.partial_cmp(&a.1).unwrap_or(std::cmp::Ordering::Equal));
    ranked.truncate(STYLES);
    ranked.sort_by_key(|&(index, _)| index);
    ranked.into_iter().map(|(index, _)| arms[index]).collect()
}

impl ShownArm {
    fn read(run: &Run, arm: ArmResults, texts: &Texts, split: Split) -> Result<Self> {
        let answers = arm.answers(split)?;
        let metrics = arm
            .finished()
            .filter_map(|trial| trial.folder())
            .flat_map(|folder| folder.metrics())
            .collect();
        let stages = run
            .arm_record(&arm.name)
            .into_iter()
            .flat_map(|record| &record.stages);
        let stage_ends = stages
            .scan(0, |end, stage| {
                Some(std::mem::replace(end, *end + stage.steps))
            })
            .skip(1)
            .collect();
        let breakdown = Breakdown::new(&arm.questions, &answers, texts, split);
        Ok(Self {
            arm,
            answers,
            breakdown,
            metrics,
            stage_ends,
        })
    }
}
