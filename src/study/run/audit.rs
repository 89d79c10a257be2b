//! How much of an arm's accuracy rests on the order of the options, and how much needs no passage.

use std::collections::HashMap;
use std::num::NonZeroUsize;

use super::evaluate::{arms_with_models, models_of};
use crate::analysis::{self, Conclusions, Run};
use crate::base::warnings::Warnings;
use crate::data::{Example, Passage, Question, Split};
use crate::learner::{Context, terminal_watcher};
use crate::store::{ArmAudit, StoredModel, TrialFolder};
use crate::{Problem, Result, Seed};

/// One set's questions in each form that they are asked in.
struct Perturbations<'a> {
    set: &'a str,
    /// By how far the options are rotated, from 0. A question is in as many as it has options.
    rotated: Vec<Vec<Example>>,
    without_passage: Vec<Example>,
}

/// Counts of questions, summed over seeds.
#[derive(Default)]
struct Tally {
    changed: f64,
    unanswered: f64,
    right: f64,
    right_rotated: f64,
    right_without_passage: f64,
}

/// Stores the audits with the run, and writes its report again. Returns the new ones.
pub(crate) fn audit(
    context: Context<'_>,
    run: &mut Run,
    arm: Option<&str>,
    limit: Option<NonZeroUsize>,
) -> Result<(Vec<ArmAudit>, Warnings)> {
    run.require_intact()?;
    let mut warnings = Warnings::default();
    let names = arms_with_models(run, arm, &mut warnings)?;
    let audits = names
        .iter()
        .map(|name| audit_arm(context, run, name, limit))
        .collect::<Result<Vec<_>>>()?;
    run.audits.retain(|old| !names.contains(&old.arm));
    run.audits.extend(audits.iter().cloned());
    run.audits
        .sort_by_key(|audit| run.arms.iter().position(|arm| arm.name == audit.arm));
    run.folder.write_audits(&run.audits)?;
    let conclusions = Conclusions::new(run);
    run.folder.write_summary(&conclusions)?;
    analysis::write_report(run, &conclusions, &run.folder.report())?;
    Ok((audits, warnings))
}

fn audit_arm(
    context: Context<'_>,
    run: &Run,
    name: &str,
    limit: Option<NonZeroUsize>,
) -> Result<ArmAudit> {
    let split = run.verdict_split();
    let sets = run.folder.store().sets(&run.chosen(name)?.questions)?;
    let mut left_out = 0;
    let mut perturbations = Vec::new();
    // A question that is in two sets counts once.
    let mut first_sets = HashMap::new();
    for (set, whole) in &sets {
        let questions = whole.split(split);
        let mut drawn = Seed::new(0).of("audit").shuffled(0..questions.len());
        drawn.retain(|&index| {
            *first_sets
                .entry(whole.signatures(split)[index])
                .or_insert(set)
                == set
        });
        drawn.truncate(limit.map_or(usize::MAX, NonZeroUsize::get));
        drawn.sort_unstable();
        let (fixed, free): (Vec<_>, Vec<_>) = drawn
            .into_iter()
            .map(|index| &questions[index])
            .partition(|example| example.question().has_fixed_order());
        left_out += fixed.len();
        perturbations.extend((!free.is_empty()).then(|| Perturbations::new(set, &free, split)));
    }
    let asked = || {
        perturbations
            .iter()
            .flat_map(|one| &one.rotated[0])
            .map(Example::question)
    };
    let questions = asked().count();
    if questions == 0 {
        return Err(Problem::new(format!(
            "{name} has no {split} question whose options can be rotated"
        ))
        .into());
    }

    let mut models = models_of(run, name)?;
    models.retain(|(_, trial)| trial.model().exists());
    if models.is_empty() {
        return Err(Problem::new(format!(
            "every seed of {name} has diverged, so it has no model"
        ))
        .into());
    }
    let mut tally = Tally::default();
    for (seed, model) in &models {
        tally.add(context, model, &perturbations)?;
        tracing::info!("{name}, seed {seed}: audited");
    }
    let labelled = asked().filter(|question| question.label.is_some()).count();
    let share = |count: f64| (labelled > 0).then(|| count / (labelled * models.len()) as f64);
    Ok(ArmAudit {
        arm: name.to_owned(),
        split,
        sets: perturbations.iter().map(|one| one.set.to_owned()).collect(),
        seeds: models.len(),
        questions,
        left_out,
        chance: asked()
            .map(|question| 1.0 / question.options.len() as f64)
            .sum::<f64>()
            / questions as f64,
        accuracy: share(tally.right),
        changed_by_order: tally.changed / (questions * models.len()) as f64,
        unanswered: tally.unanswered / (questions * models.len()) as f64,
        accuracy_rotated: share(tally.right_rotated),
        accuracy_without_passage: share(tally.right_without_passage),
    })
}

impl<'a> Perturbations<'a> {
    fn new(set: &'a str, examples: &[&Example], split: Split) -> Self {
        let form = |turn: usize, has_passage: bool| {
            let passage = |on_one: &[&Example]| {
                let own = on_one[0].passage();
                let mut passage = Passage::new(
                    &own.id,
                    if has_passage { own.text.as_str() } else { "" },
                    Some(split),
                );
                for question in on_one
                    .iter()
                    .map(|example| example.question())
                    .filter(|question| turn < question.options.len())
                {
                    let as_shown = Question {
                        order: Vec::new(),
                        ..question.clone()
                    };
                    passage
                        .questions
                        .push_mut(as_shown)
                        .options
                        .rotate_left(turn);
                }
                passage
            };
            Example::from_passages(
                examples
                    .chunk_by(|a, b| std::ptr::eq(a.passage(), b.passage()))
                    .map(passage),
            )
        };
        let most_options = examples
            .iter()
            .map(|example| example.question().options.len())
            .max()
            .unwrap_or(0);
        Self {
            set,
            rotated: (0..most_options).map(|turn| form(turn, true)).collect(),
            without_passage: form(0, false),
        }
    }
}

impl Tally {
    fn add(
        &mut self,
        context: Context<'_>,
        trial: &TrialFolder,
        all: &[Perturbations<'_>],
    ) -> Result<()> {
        let stored = StoredModel::find(context, &trial.path)?;
        let mut model = stored.load(context)?;
        for Perturbations {
            set,
            rotated,
            without_passage,
        } in all
        {
            let mut answers = |examples: &Vec<Example>| {
                let predictions = model.predictions(
                    set,
                    examples,
                    &stored.settings.input.omit,
                    &terminal_watcher(),
                )?;
                Ok(predictions
                    .into_iter()
                    .map(|row| row.is_answered().then_some(row.prediction)))
            };
            let mut turns = rotated
                .iter()
                .map(&mut answers)
                .collect::<Result<Vec<_>>>()?;
            for (example, blind) in rotated[0].iter().zip(answers(without_passage)?) {
                let question = example.question();
                let options = question.options.len();
                let turned = turns.iter_mut().take(options).enumerate();
                let chosen: Vec<_> = turned
                    .map(|(turn, answers)| Some((answers.next()?? + turn) % options))
                    .collect();
                let is_right = |option: &Option<usize>| {
                    f64::from(option.is_some() && question.label == *option)
                };
                // A move between two copies of an option is no change.
                let text = |option: &Option<usize>| option.map(|option| &question.options[option]);
                self.changed +=
                    f64::from(chosen.iter().any(|option| text(option) != text(&chosen[0])));
                self.unanswered += f64::from(chosen.iter().all(Option::is_none));
                self.right += is_right(&chosen[0]);
                self.right_rotated += chosen.iter().map(is_right).sum::<f64>() / options as f64;
                self.right_without_passage += is_right(&blind);
            }
        }
        Ok(())
    }
}
