//! Any number of sides' answers to the same questions.
//!
//! Each file is joined with the first and then reduced to an array, so time and memory grow in step with the input.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use rayon::prelude::*;

use super::arm::ArmResults;
use super::cautions::warn_of_arm;
use super::key_changes::KeyChanges;
use crate::analysis::questions::{PooledQuestions, Questions, Texts, hash};
use crate::analysis::stats::Tally;
use crate::base::warnings::{Cause, Warnings};
use crate::data::answers::{Joined, PredictionFile};
use crate::data::corrections::Corrections;
use crate::data::{AnswerArray, Split};
use crate::{Prediction, Problem, Result};

/// With fewer labels, some option may never be the answer.
const MIN_LABELS: usize = 20;

pub(crate) struct Panel {
    pub sides: Vec<Side>,
    /// The questions that count for every side. Its rows hold no model's answers.
    pub asked: PredictionFile,
    pub texts: Texts,
    pub split: Split,
    pub warnings: Warnings,
}

pub(crate) struct Side {
    /// It holds its answers no longer.
    pub arm: ArmResults,
    /// In the order of the panel's questions.
    pub seeds: Vec<AnswerArray>,
    /// Whether a question that it lacks, in a set that it answers, counts as unanswered.
    may_skip: bool,
    /// The most that any of its files has.
    rows: usize,
}

pub(super) struct PanelBuilder {
    pub sides: Vec<Side>,
    pub warnings: Warnings,
    split: Split,
    only_shared: bool,
    texts: Texts,
    /// The first side and its rows.
    reference: Option<(PredictionFile, ArmResults)>,
    /// Of all sides so far, in the order in which they came.
    questions: Vec<Prediction>,
    /// By set and id. The set is empty if the reference names none.
    indices: HashMap<String, HashMap<String, usize>>,
}

impl Panel {
    pub fn questions(&self) -> Questions<'_> {
        let files = std::slice::from_ref(&self.asked);
        self.sides[0].arm.labelled(files, &self.texts)
    }

    pub fn correct(&mut self, corrections: &Arc<Corrections>) {
        let key = KeyChanges {
            corrections: Some(corrections.clone()),
            ..self.sides[0].arm.key.clone()
        };
        let rows = 0..self.asked.rows.len();
        let seeds = self.sides.iter().flat_map(|side| &side.seeds);
        let choices = seeds.flat_map(|seed| rows.clone().filter_map(|row| seed.choice(row)));
        key.correct_rows(&mut self.asked.rows, choices.max(), self.split);
    }
}

impl Side {
    pub fn tally(&self, pooled: &PooledQuestions<'_>) -> Tally {
        let right =
            |seed: &AnswerArray| pooled.count(|item| seed.choice(item.row) == Some(item.label));
        self.seeds.iter().map(right).collect()
    }

    /// A file's numbering is read from the first two sides alone, which may have had no labels to show it.
    fn check_numbering(&self, questions: &[Prediction]) -> Result<(), Problem> {
        let labels = || questions.iter().filter_map(|question| question.label);
        let Some(last) = labels().max().filter(|_| labels().any(|label| label == 0)) else {
            return Ok(());
        };
        let is_from_1 = |seed: &AnswerArray| {
            let choices = || (0..questions.len()).filter_map(|row| seed.choice(row));
            labels().count() >= MIN_LABELS
                && choices().all(|choice| choice > 0)
                && choices().any(|choice| choice > last)
        };
        if self.seeds.iter().any(is_from_1) {
            let problem = Problem::new(format!(
                "{} seems to count its options from 1",
                self.arm.label
            ));
            return Err(
                problem.hint("name a side with labels first, or name the questions with `--data`")
            );
        }
        Ok(())
    }

    /// Keeps the indices of the questions that it answers, or has skipped.
    fn keep_own(&self, indices: &mut Vec<usize>, questions: &[Prediction]) {
        let has_row = |index: usize| self.seeds.iter().all(|seed| seed.get(index).is_some());
        let own_sets = LazyCell::new(|| {
            let answered = (0..questions.len()).filter(|&index| has_row(index));
            answered
                .map(|index| &questions[index].set)
                .collect::<HashSet<_>>()
        });
        indices.retain(|&index| {
            has_row(index) || (self.may_skip && own_sets.contains(&questions[index].set))
        });
    }
}

impl PanelBuilder {
    pub fn new(split: Split, only_shared: bool) -> Self {
        Self {
            sides: Vec::new(),
            warnings: Warnings::default(),
            split,
            only_shared,
            texts: Texts::default(),
            reference: None,
            questions: Vec::new(),
            indices: HashMap::new(),
        }
    }

    /// A few arms at a time, each with its seeds' files.
    pub fn add(&mut self, mut arms: Vec<(ArmResults, Vec<PredictionFile>)>) -> Result<()> {
        for (arm, files) in &mut arms {
            arm.add_texts(&mut self.texts, self.split)?;
            for file in files {
                file.may_skip &= !self.only_shared && arm.origin.store.is_none();
            }
        }
        if self.reference.is_none() {
            self.reference = self.first_reference(&arms)?;
        }
        let Some((reference, first)) = &self.reference else {
            return Ok(());
        };
        let joined = arms.into_par_iter().map(|(arm, files)| {
            let rows = files.iter().map(|file| file.rows.len()).max().unwrap_or(0);
            let may_skip = files.iter().all(|file| file.may_skip);
            let join = |mut file: PredictionFile| {
                file.may_skip = false;
                self.join([first, &arm], reference, file)
            };
            let seeds = files.into_iter().map(join).collect::<Result<Vec<_>>>()?;
            Ok((arm, seeds, rows, may_skip))
        });
        for side in joined.collect::<Vec<Result<_>>>() {
            let (arm, seeds, rows, may_skip) = side?;
            let seeds = seeds.into_iter().map(|joined| self.reduce(&arm, joined));
            let seeds = seeds.collect::<Result<_>>()?;
            self.sides.push(Side {
                arm,
                seeds,
                may_skip,
                rows,
            });
        }
        Ok(())
    }

    /// The second file may tell the first one's labels, and how it counts its options.
    fn first_reference(
        &self,
        arms: &[(ArmResults, Vec<PredictionFile>)],
    ) -> Result<Option<(PredictionFile, ArmResults)>> {
        let mut firsts = arms
            .iter()
            .filter_map(|(arm, files)| Some((arm, files.first()?.clone())));
        let Some((first, mut reference)) = firsts.next() else {
            return Ok(None);
        };
        if let Some((second, file)) = firsts.next() {
            reference = self
                .join([first, second], &reference, file)?
                .files
                .remove(0);
        }
        Ok(Some((reference, first.clone())))
    }

    fn join(
        &self,
        [first, arm]: [&ArmResults; 2],
        reference: &PredictionFile,
        mut file: PredictionFile,
    ) -> Result<Joined> {
        if arm.questions != first.questions {
            self.texts
                .align(&mut file, &arm.questions, &first.questions);
        }
        let path = file.path.clone();
        let mut files = vec![reference.clone(), file];
        first.require_source_order(&files, &self.texts)?;
        self.texts.identify(&mut files, &[&first.questions]);
        let joined = Joined::new(files)?;
        if let Some(mismatch) = joined.mismatch() {
            let message = format!(
                "it shares no {} question with {}",
                self.split,
                reference.path.display()
            );
            return Err(Problem::in_file(&path, message).hint(mismatch).into());
        }
        Ok(joined)
    }

    fn reduce(&mut self, arm: &ArmResults, joined: Joined) -> Result<AnswerArray> {
        let (reference, first) = self.reference.as_ref().expect("a file was joined with it");
        let has_sets = reference.rows.iter().any(|row| !row.set.is_empty());
        let file = &joined.files[1];
        file.warn(&mut self.warnings);
        if arm.questions != first.questions
            && self
                .texts
                .differ(&arm.questions, &first.questions, joined.questions())
        {
            let case = format!(
                "{} and {} have different questions under the same ids",
                first.label, arm.label
            );
            self.warnings.add(Cause::OTHER_QUESTIONS, case);
        }
        let mut indices = Vec::with_capacity(file.rows.len());
        for (asked, given) in joined.questions().iter().zip(&file.rows) {
            let set = if has_sets { asked.set.as_str() } else { "" };
            let known = self
                .indices
                .get(set)
                .and_then(|ids| ids.get(&asked.id))
                .copied();
            let index = known.unwrap_or_else(|| {
                let ids = self.indices.entry(set.to_owned()).or_default();
                ids.insert(asked.id.clone(), self.questions.len());
                self.questions.push(asked.clone());
                self.questions.len() - 1
            });
            merge(&mut self.questions[index], asked, given)
                .map_err(|problem| problem.at(file.path.display()))?;
            indices.push(index);
        }
        Ok(AnswerArray::new(indices.into_iter().zip(&file.rows)))
    }

    pub fn finish(mut self) -> Result<Panel> {
        let Some((_, first)) = self.reference.take() else {
            return Err(Problem::new("no side has a finished trial")
                .hint("run its spec again")
                .into());
        };
        let mut kept: Vec<_> = (0..self.questions.len()).collect();
        for side in &self.sides {
            side.keep_own(&mut kept, &self.questions);
        }
        kept.sort_by_key(|&index| (&self.questions[index].id, &self.questions[index].set));
        self.warn_of_left_out(&kept);
        for side in &mut self.sides {
            side.seeds.iter_mut().for_each(|seed| seed.reorder(&kept));
            // Its options are in the order of those questions now.
            side.arm.questions.clone_from(&first.questions);
            warn_of_arm(&side.arm, &mut self.warnings);
            let missing = |seed: &AnswerArray| {
                (0..kept.len())
                    .filter(|&row| seed.choice(row).is_none())
                    .count()
            };
            if let unanswered @ 1.. = side.seeds.iter().map(missing).sum::<usize>() {
                let asked = side.seeds.len() * kept.len();
                self.warnings.add(
                    Cause::UNANSWERED,
                    format!("{unanswered} of {asked} in {}", side.arm.label),
                );
            }
        }
        let seeds = || self.sides.iter().flat_map(|side| &side.seeds);
        let asked = |(row, &index): (usize, &usize)| {
            // All sides' answers tell whether two sets without text are copies, so one number stands for them.
            let answers = hash(seeds().map(|seed| seed.choice(row)).collect::<Vec<_>>());
            let question = &self.questions[index];
            Prediction {
                prediction: answers as usize,
                probabilities: vec![0.0; question.probabilities.len()],
                ..question.clone()
            }
        };
        let rows: Vec<_> = kept.par_iter().enumerate().map(asked).collect();
        self.sides
            .iter()
            .try_for_each(|side| side.check_numbering(&rows))?;
        if rows.iter().any(|row| row.passage.is_empty()) {
            self.warnings.raise(Cause::NO_PASSAGES);
        }
        self.sides[0]
            .arm
            .key
            .warn_of_unasked(rows.len(), self.split, &mut self.warnings);
        Ok(Panel {
            asked: PredictionFile::new(Default::default(), rows),
            sides: self.sides,
            texts: self.texts,
            split: self.split,
            warnings: self.warnings,
        })
    }

    fn warn_of_left_out(&mut self, kept: &[usize]) {
        let longest = self.sides.iter().map(|side| side.rows).max().unwrap_or(0);
        let shortest = self.sides.iter().min_by_key(|side| side.rows);
        if let Some(shortest) = shortest.filter(|_| longest > kept.len()) {
            let case = format!(
                "only the {} that all sides share count, of up to {longest}; {} has the fewest",
                kept.len(),
                shortest.arm.label
            );
            self.warnings.add(Cause::OTHER_QUESTIONS, case);
        }
    }
}

/// Adds what one more file tells of a question.
fn merge(known: &mut Prediction, asked: &Prediction, given: &Prediction) -> Result<(), Problem> {
    if known.label.zip(asked.label).is_some_and(|(a, b)| a != b) {
        let problem = Problem::new(format!(
            "the question `{}` has another label than in an earlier side",
            known.id
        ));
        return Err(problem.hint("if its key was corrected, name the questions with `--data`"));
    }
    known.label = known.label.or(asked.label);
    if known.probabilities.len() < given.probabilities.len() {
        known.probabilities.clone_from(&given.probabilities);
    }
    for (own, other) in [
        (&mut known.set, &asked.set),
        (&mut known.passage, &asked.passage),
    ] {
        if own.is_empty() {
            own.clone_from(other);
        }
    }
    Ok(())
}
