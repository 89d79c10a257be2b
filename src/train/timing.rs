//! What a trial will cost, from a few of its steps and answers.

use std::path::Path;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::Recipe;
use super::dry_run::dry_run;
use super::rates::{Rate, Rates};
use super::trainer::{Trainer, as_text};
use crate::base::files;
use crate::data::{Example, Split};
use crate::learner::{Contents, Context, Description, Query, Step};
use crate::methods::curriculum::Lesson;
use crate::nn::{peak_child_memory, peak_host_memory};
use crate::{Prediction, Result};

/// Steps are timed for about this many seconds.
const STEP_SECONDS: f64 = 3.0;
const MIN_STEPS: usize = 3;
/// The same for the answers of each split.
const ANSWER_SECONDS: f64 = 0.5;
const MIN_ANSWERS: usize = 8;
/// No rate changes what a step costs, and this one cannot diverge.
const LEARNING_RATE: f64 = 1e-8;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Timing {
    /// Whoever starts the process times the start.
    pub rates: Rates,
    /// A line of predictions.
    pub answer_bytes: u64,
    /// A trial's record and log, which are also for that one to find.
    pub record_bytes: u64,
    /// The peak of the host's memory in a trial that saves nothing.
    pub memory: u64,
    /// That of the model's own program, if it has one.
    pub child_memory: u64,
    /// Of this process alone.
    pub gpu_memory: u64,
    pub weights: SaveCost,
    /// What a trial resumes from.
    pub state: SaveCost,
    /// The time that all this took to find. The rest of the process's life is what a trial's start and end take.
    pub measuring_seconds: f64,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct SaveCost {
    pub seconds: f64,
    pub bytes: u64,
    /// The peak of the host's memory in a trial that saves this.
    pub memory: u64,
}

pub(crate) struct Profiler<'a> {
    pub recipe: &'a Recipe,
    pub seed: u64,
    /// False for a trial that only answers questions.
    pub trains: bool,
    /// A folder that may be left with anything in it.
    pub scratch: &'a Path,
}

impl Profiler<'_> {
    /// The peaks of memory are the process's, so it must be one that has done nothing else.
    pub fn measure(&self, context: Context<'_>, started: &dyn Fn(Description)) -> Result<Timing> {
        let mut trainer = Trainer::new(context, self.recipe, self.seed, self.scratch)?;
        started(trainer.model.describe());
        let measuring = Instant::now();
        let mut timing = Timing::default();
        let dry = self
            .trains
            .then(|| dry_run(&mut trainer))
            .transpose()?
            .unwrap_or_default();
        let steps = time_steps(&mut trainer, dry.steps)?;
        for split in [Split::Dev, Split::Test] {
            time_answers(&mut trainer, split, &mut timing)?;
        }
        // The curriculum's own work is spread over the lessons.
        let scoring = timing
            .rates
            .answer
            .seconds_for(dry.questions_scored as f64)
            .unwrap_or(0.0);
        let timed_share = steps.count / self.recipe.questions().max(1) as f64;
        timing.rates.lesson.add(
            steps.count,
            steps.seconds + timed_share * (dry.seconds + scoring),
        );
        timing.memory = peak_host_memory();
        let weights = files::scratch_in(self.scratch)?;
        timing.weights = SaveCost::measure(weights.path(), |folder| trainer.save_weights(folder))?;
        drop(weights);
        if self.trains {
            let state = files::scratch_in(self.scratch)?;
            timing.state = SaveCost::measure(&state.path().join("state"), |path| {
                trainer.save(path, Contents::Everything)
            })?;
        }
        timing.measuring_seconds = measuring.elapsed().as_secs_f64();

        timing.gpu_memory = context.compute.peak_gpu_memory().unwrap_or(0);

        // A child is counted once it has ended, so one that ends with the model was its program.
        let earlier_children = peak_child_memory();
        drop(trainer);
        timing.child_memory = Some(peak_child_memory())
            .filter(|&peak| peak > earlier_children)
            .unwrap_or(0);
        Ok(timing)
    }
}

impl SaveCost {
    fn measure(path: &Path, save: impl FnOnce(&Path) -> Result<()>) -> Result<Self> {
        let started = Instant::now();
        save(path)?;
        Ok(Self {
            seconds: started.elapsed().as_secs_f64(),
            bytes: files::size(path),
            memory: peak_host_memory(),
        })
    }
}

/// As many as there are, in an order of which any first few lie evenly between the shortest and the longest.
fn spread<T>(sorted: &[T]) -> impl Iterator<Item = &T> {
    const GOLDEN_RATIO: f64 = 1.618_033_988_749_895;
    (0..sorted.len()).map(|nth| {
        &sorted[((0.5 + nth as f64 * GOLDEN_RATIO).fract() * sorted.len() as f64) as usize]
    })
}

fn length(example: &Example) -> usize {
    let question = example.question();
    question
        .options
        .iter()
        .map(|option| example.passage().text.len() + question.text.len() + option.len())
        .sum()
}

fn time_steps(trainer: &mut Trainer<'_>, mut steps: Vec<Vec<Lesson>>) -> Result<Rate> {
    steps.sort_by_cached_key(|step| {
        step.iter()
            .map(|lesson| length(trainer.pool.example(lesson.question)))
            .sum::<usize>()
    });
    // The longest step sets the peak of memory, and pays for all that is allocated or compiled once.
    if let Some(longest) = steps.last()
        && take_step(trainer, longest)? < STEP_SECONDS
    {
        take_step(trainer, longest)?;
    }
    let mut rate = Rate::default();
    for (taken, step) in spread(&steps).enumerate() {
        if taken >= MIN_STEPS && rate.seconds >= STEP_SECONDS {
            break;
        }
        rate.add(step.len() as f64, take_step(trainer, step)?);
    }
    Ok(rate)
}

/// Returns its seconds.
fn take_step(trainer: &mut Trainer<'_>, lessons: &[Lesson]) -> Result<f64> {
    trainer.context.stop.check()?;
    let started = Instant::now();
    let step = Step {
        lessons: &as_text(&trainer.pool, trainer.recipe, lessons),
        learning_rate: LEARNING_RATE,
        weight_decay: trainer.recipe.stages[0].weight_decay,
        reset_optimizer: trainer.progress.work.steps == 0,
        seed: trainer.dropout_seed(),
    };
    trainer.model.step(&step)?;
    trainer.progress.work.steps += 1;
    Ok(started.elapsed().as_secs_f64())
}

/// It takes whole passages, since their questions may share some of the work.
fn time_answers(trainer: &mut Trainer<'_>, split: Split, timing: &mut Timing) -> Result<()> {
    let sets = trainer
        .recipe
        .sets
        .iter()
        .map(|(name, set)| (name.as_str(), set.split(split)));
    let omit = &trainer.recipe.settings.input.omit;
    let mut answer = |questions: &[(&str, &Example)]| {
        let queries: Vec<_> = questions
            .iter()
            .map(|&(set, example)| Query::new(set, example, omit))
            .collect();
        trainer.model.answers(&queries)
    };
    // A set is tokenised when it is first asked for.
    answer(
        &sets
            .clone()
            .filter_map(|(set, examples)| Some((set, examples.first()?)))
            .collect::<Vec<_>>(),
    )?;

    let passages =
        sets.flat_map(|(set, examples)| Example::by_passage(examples).map(move |all| (set, all)));
    let mut passages: Vec<_> = passages.collect();
    passages.sort_by_cached_key(|(_, examples)| length(&examples[0]));
    let mut passages = spread(&passages).peekable();
    let until = timing.rates.answer.seconds + ANSWER_SECONDS;
    let mut lines = Vec::new();
    while passages.peek().is_some() && timing.rates.answer.seconds < until {
        // Each call is as large as all before it, so that batches fill up.
        let mut questions = Vec::new();
        while let Some(&(set, examples)) =
            passages.next_if(|_| questions.len() < MIN_ANSWERS.max(lines.len()))
        {
            questions.extend(examples.iter().map(|example| (set, example)));
        }
        let started = Instant::now();
        let answers = answer(&questions)?;
        timing
            .rates
            .answer
            .add(answers.len() as f64, started.elapsed().as_secs_f64());
        for ((set, example), answer) in questions.into_iter().zip(answers) {
            let prediction = Prediction {
                reply: answer.reply,
                ..Prediction::new(set, example, answer.probabilities, answer.truncated)
            };
            lines.push(serde_json::to_vec(&prediction).map_or(0, |line| line.len() + 1));
        }
    }
    timing.answer_bytes = timing
        .answer_bytes
        .max((lines.iter().sum::<usize>() / lines.len().max(1)) as u64);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_few_of_a_spread_have_about_the_mean_of_all() {
        let lengths: Vec<_> = (0..1000).collect();
        for count in MIN_STEPS..50 {
            let mean = spread(&lengths).take(count).sum::<usize>() / count;
            assert!(mean.abs_diff(500) <= 75, "{mean} for the first {count}");
        }
    }
}
