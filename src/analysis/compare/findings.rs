//! Pairs of arms -> their comparisons, corrected together, and the warnings that go with them.

use serde::Serialize;

use super::arm::{ArmResults, read_texts};
use super::cautions::{warn_of_arm, warn_of_files, warn_of_unanswered};
use super::comparison::{Comparison, Contrast, Scope, TagValue};
use super::effects::{Effect, Score, Scores};
use super::fairness::warn_of_unfairness;
use super::pairing::on_judged_seeds;
use super::prompts::PromptStudy;
use super::revision::{Matter, Outcomes, Revision};
use super::run::{Run, describe_error};
use super::set_groups::{Domain, Prominence, SetGroup};
use crate::analysis::questions::{PooledQuestions, Questions, Texts, warn_of_shortcuts};
use crate::base::names::joined_names;
use crate::base::warnings::{Cause, Warnings};
use crate::data::Split;
use crate::data::answers::{Joined, PredictionFile};
use crate::spec::CompareSettings;
use crate::{Problem, Result};

/// Below this share of an audit's answers, only near ties change.
const MANY_CHANGED: f64 = 0.1;

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Findings {
    pub comparisons: Vec<Comparison>,
    pub effects: Vec<Effect>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompts: Option<PromptStudy>,
    /// They are corrected among themselves.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub by_tag: Vec<Comparison>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub corrections: Option<Revision>,
    pub warnings: Warnings,
    /// The numbers of seeds whose forecasts get a column.
    #[serde(skip)]
    pub asked_seeds: Vec<usize>,
}

struct FindingsBuilder<'a> {
    scope: Scope<'a>,
    texts: Texts,
    findings: Findings,
    /// Many arms meet one baseline, so its predictions are kept.
    last_baseline: Option<(ArmResults, Vec<PredictionFile>)>,
    scores: Scores,
}

/// Each pair is a baseline and an arm. One that cannot be compared becomes a warning, unless none can.
pub(crate) fn compare(pairs: &[[ArmResults; 2]], scope: Scope<'_>) -> Result<Findings> {
    let mut builder = FindingsBuilder::new(pairs.iter().flatten(), scope);
    builder.compare(pairs)?;
    Ok(builder.findings)
}

impl Run {
    /// The split that verdicts use: test, unless none of its questions has a label.
    pub fn verdict_split(&self) -> Split {
        let has = |split| self.arms.iter().any(|arm| arm.spread(split, &[]).is_some());
        if has(Split::Dev) && !has(Split::Test) {
            Split::Dev
        } else {
            Split::Test
        }
    }

    /// As the spec asks.
    pub fn scope(&self) -> Scope<'_> {
        Scope {
            sets: &self.record.compare.on,
            split: self.verdict_split(),
            by_tag: None,
            lists_questions: false,
            only_shared: false,
            seeds: &[],
        }
    }

    pub fn findings(&self, settings: &CompareSettings, scope: Scope<'_>) -> Result<Findings> {
        let pairs = self.pairs(settings)?;
        let mut builder = FindingsBuilder::new(self.all_arms(), scope);
        builder.compare(&pairs)?;
        let is_paired =
            |arm: &ArmResults| pairs.iter().flatten().any(|other| other.name == arm.name);
        let standing = self.chosen_arms().into_iter().chain(self.unchosen_arms());
        for arm in standing.filter(|arm| !is_paired(arm)) {
            // An arm without labelled answers has no accuracy to be warned of.
            let _ = builder.add_unpaired(arm);
        }
        builder.add_effects(self);
        builder.add_prompts(self);
        for audit in self
            .audits
            .iter()
            .filter(|audit| audit.changed_by_order >= MANY_CHANGED)
        {
            let case = format!(
                "{:.0}% in {}",
                100.0 * audit.changed_by_order,
                self.label_of(&audit.arm)
            );
            builder.findings.warnings.add(Cause::ORDER, case);
        }
        Ok(builder.findings)
    }

    /// Where nothing can be compared, the warnings say why.
    pub fn findings_or_warnings(&self, scope: Scope<'_>) -> Findings {
        self.findings(&self.record.compare, scope)
            .unwrap_or_else(|error| {
                let mut findings = FindingsBuilder::new(self.all_arms(), scope).findings;
                findings
                    .warnings
                    .note(format!("nothing was compared: {}", describe_error(&error)));
                findings
            })
    }
}

impl<'a> FindingsBuilder<'a> {
    /// Starts with what is known of each arm alone.
    fn new<'b>(arms: impl IntoIterator<Item = &'b ArmResults>, scope: Scope<'a>) -> Self {
        let arms: Vec<_> = arms.into_iter().collect();
        let mut warnings = Warnings::default();
        for arm in &arms {
            warn_of_arm(arm, &mut warnings);
        }
        let texts = read_texts(arms, scope.split).unwrap_or_else(|error| {
            warnings.note(format!(
                "copies and shortcuts were not looked for in the questions: {}",
                describe_error(&error)
            ));
            Texts::default()
        });
        let findings = Findings {
            warnings,
            asked_seeds: scope.seeds.to_vec(),
            ..Findings::default()
        };
        Self {
            scope,
            texts,
            findings,
            last_baseline: None,
            scores: Scores::new(),
        }
    }

    fn compare(&mut self, pairs: &[[ArmResults; 2]]) -> Result<()> {
        let pairs: Vec<_> = pairs.iter().map(on_judged_seeds).collect();
        let mut first_error = None;
        let mut compared = Vec::new();
        for [baseline, arm] in &pairs {
            let start = self.findings.comparisons.len();
            match self.add(baseline, arm) {
                Ok(groups) => compared.push((baseline, arm, start, groups)),
                Err(error) => {
                    let case = format!(
                        "{} with {}, since {}",
                        arm.label,
                        baseline.label,
                        describe_error(&error)
                    );
                    self.findings.warnings.add(Cause::NOT_COMPARED, case);
                    first_error.get_or_insert(error);
                }
            }
        }
        if let Some(error) = first_error
            && compared.is_empty()
        {
            return Err(error);
        }
        self.findings.judge();
        let Findings {
            comparisons,
            warnings,
            ..
        } = &mut self.findings;
        for (baseline, arm, start, groups) in compared {
            let rows = groups.iter().zip(&comparisons[start..]);
            let concluded = rows.filter(|(group, row)| group.is_main() || row.headline);
            let sets: Vec<_> = concluded.map(|(group, _)| &group.sets[..]).collect();
            warn_of_unfairness(baseline, arm, &sets, warnings);
        }
        Ok(())
    }

    /// Returns what each of its new rows is on.
    fn add(&mut self, baseline: &ArmResults, arm: &ArmResults) -> Result<Vec<SetGroup>> {
        let pair = [baseline, arm];
        let question_files = pair.map(|arm| &arm.questions);
        let Scope { sets, split, .. } = self.scope;
        if let Some(empty) = pair.into_iter().find(|arm| !arm.has_finished()) {
            return Err(
                Problem::new(format!("{} has no finished trial", empty.label))
                    .hint("run its spec again")
                    .into(),
            );
        }
        let mut files = match &self.last_baseline {
            Some((last, files)) if last.has_trials_of(baseline) => files.clone(),
            _ => self
                .last_baseline
                .insert((baseline.clone(), baseline.files(split)?))
                .1
                .clone(),
        };
        let baseline_seeds = files.len();
        files.extend(arm.files(split)?);
        if arm.questions != baseline.questions {
            for file in &mut files[baseline_seeds..] {
                self.texts.align(file, &arm.questions, &baseline.questions);
            }
        }
        for arm in pair {
            arm.require_source_order(&files, &self.texts)?;
        }
        for (index, file) in files.iter_mut().enumerate() {
            file.may_skip &= !self.scope.only_shared
                && pair[usize::from(index >= baseline_seeds)]
                    .origin
                    .store
                    .is_none();
        }
        self.texts.identify(&mut files, &question_files);
        let mut joined = Joined::new(files)?;
        baseline.key.correct(&mut joined.files, split);
        if let Some(mismatch) = joined.mismatch() {
            return Err(
                Problem::new(format!("they share no labelled {split} question"))
                    .hint(mismatch)
                    .into(),
            );
        }
        let questions = Questions::new(&joined.files, &question_files, &self.texts);
        let groups = SetGroup::all(&questions.sets(), sets, pair, split)?;

        let warnings = &mut self.findings.warnings;
        warn_of_files(baseline, arm, &joined, &self.texts, warnings);
        let sides = <[_; 2]>::from(joined.files.split_at(baseline_seeds));
        for (arm, files) in pair.into_iter().zip(sides) {
            warn_of_unanswered(&arm.label, files, warnings);
        }
        baseline
            .key
            .warn_of_unasked(joined.questions().len(), split, warnings);
        let is_whole = joined.left_out == 0 && baseline.questions == arm.questions;
        let mut comparisons = Vec::new();
        for group in &groups {
            let pooled = questions.on(&group.sets);
            group.warn_of_questions(&pooled, split, warnings);
            comparisons.push(Comparison::new(pair, sides, &pooled, group, self.scope));
            if !group.is_main() {
                continue;
            }
            let tallies = sides.map(|files| pooled.tally(files));
            let labels = pair.map(|arm| arm.label.as_str());
            warn_of_shortcuts(labels.into_iter().zip(&tallies), &pooled, split, warnings);
            self.findings
                .by_tag
                .extend(by_tag(pair, sides, &pooled, group, self.scope)?);
            for (arm, files) in pair.into_iter().zip(sides) {
                if is_whole && !arm.point.is_empty() && !arm.is_confirmed {
                    let score = self.scores.entry((arm.name.clone(), group.sets.clone()));
                    score.or_insert_with(|| Score::new(&pooled, files));
                }
            }
        }
        self.findings.comparisons.extend(comparisons);
        Ok(groups)
    }

    fn add_effects(&mut self, run: &Run) {
        let Findings {
            effects, warnings, ..
        } = &mut self.findings;
        for (variant, arms) in run.by_variant() {
            match Effect::all(&arms, &self.texts, &self.scores, self.scope) {
                Ok(found) => effects.extend(found),
                Err(error) => warnings.add(
                    Cause::NOT_COMPARED,
                    format!("the points of {variant}, since {}", describe_error(&error)),
                ),
            }
        }
        Contrast::judge(effects.iter_mut().map(|effect| &mut effect.contrast));
    }

    fn add_prompts(&mut self, run: &Run) {
        let findings = &mut self.findings;
        match PromptStudy::new(run, &self.texts, self.scope) {
            Ok(study) => findings.prompts = study,
            Err(error) => {
                let case = format!("the prompts, since {}", describe_error(&error));
                findings.warnings.add(Cause::NOT_COMPARED, case);
            }
        }
        if let Some(study) = &findings.prompts {
            study.number_values(&mut findings.effects);
        }
    }

    fn add_unpaired(&mut self, arm: &ArmResults) -> Result<()> {
        let Scope { sets, split, .. } = self.scope;
        let joined = arm.answers(split)?;
        warn_of_unanswered(&arm.label, &joined.files, &mut self.findings.warnings);
        let questions = arm.labelled(&joined.files, &self.texts);
        for group in SetGroup::all(&questions.sets(), sets, [arm; 2], split)? {
            let pooled = questions.on(&group.sets);
            group.warn_of_questions(&pooled, split, &mut self.findings.warnings);
            if group.is_main() {
                let own = (arm.label.as_str(), &pooled.tally(&joined.files));
                warn_of_shortcuts([own], &pooled, split, &mut self.findings.warnings);
            }
        }
        Ok(())
    }
}

fn by_tag(
    pair: [&ArmResults; 2],
    files: [&[PredictionFile]; 2],
    pooled: &PooledQuestions<'_>,
    group: &SetGroup,
    scope: Scope<'_>,
) -> Result<Vec<Comparison>> {
    let Some(tag) = scope.by_tag else {
        return Ok(Vec::new());
    };
    let row = |(value, part): (&str, PooledQuestions<'_>)| Comparison {
        tag: Some(TagValue {
            tag: tag.to_owned(),
            value: value.to_owned(),
        }),
        ..Comparison::new(pair, files, &part, group, scope)
    };
    Ok(pooled.by_tag(tag)?.into_iter().map(row).collect())
}

impl Findings {
    fn judge(&mut self) {
        Contrast::judge(self.comparisons.iter_mut().map(|row| &mut row.contrast));
        let rows = self.comparisons.len();
        let has_domains = self
            .comparisons
            .iter()
            .any(|row| row.trained_by.is_some_and(|by| by != Domain::Both));
        for row in &mut self.comparisons {
            row.sentences = row.describe(rows, has_domains);
            row.headline = match row.prominence {
                Prominence::Always => true,
                Prominence::IfClear => row.contrast.is_clear(),
                Prominence::Never => false,
            };
        }
        Contrast::judge(self.by_tag.iter_mut().map(|row| &mut row.contrast));
        let rows = self.by_tag.len();
        for row in &mut self.by_tag {
            row.sentences = row.describe(rows, has_domains);
        }
    }

    pub fn outcomes(&self) -> Outcomes {
        let of_pair = |row: &Comparison| {
            let questions = row.tag.as_ref().map_or(&row.set, |tag| &tag.value);
            let matter = Matter {
                arm: row.arm_label.clone(),
                baseline: row.baseline_label.clone(),
                on: format!("{questions} {}", row.split),
            };
            (matter, row.contrast.outcome)
        };
        let of_axis = |row: &Effect| {
            let matter = Matter {
                arm: format!("{} at {}={}", row.variant_label, row.axis, row.to),
                baseline: row.from.clone(),
                on: format!("{} {}", joined_names(&row.sets), row.split),
            };
            (matter, row.contrast.outcome)
        };
        let pairs = self.comparisons.iter().chain(&self.by_tag).map(of_pair);
        pairs.chain(self.effects.iter().map(of_axis)).collect()
    }

    /// For each pair its headlines, in-domain first, and then any other row that found a difference.
    pub fn verdicts(&self) -> impl Iterator<Item = &Comparison> {
        let pairs = self
            .comparisons
            .chunk_by(|a, b| (&a.arm, &a.baseline) == (&b.arm, &b.baseline));
        pairs.flat_map(|rows| {
            let mut rows: Vec<_> = rows.iter().filter(|row| row.headline).collect();
            rows.sort_by_key(|row| (row.prominence, row.trained_by));
            rows
        })
    }
}
