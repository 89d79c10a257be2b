//! The conformance kit: what every head must do, checked on fixed encoder states.

use std::ops::Range;

use burn::tensor::Tensor;

use super::heads::AnyScore;
use super::kernels::tensors::take_rows;
use super::layers::normal;
use super::loss::cross_entropy;
use super::weights::{Weight, to_host};
use super::{AnyHead, Compute, Head, Init, Optimizer, Pass, States, TensorFile, Update, Weights};
use crate::encode::{Part, Ranges, spans};
use crate::methods::curriculum::Lesson;
use crate::nn::Precision;
use crate::{Error, Problem, Result, Seed};

const HIDDEN: usize = 16;
const QUESTIONS: usize = 16;
const OPTIONS: usize = 3;
const TOLERANCE: f32 = 1e-4;
const MAX_STEPS: usize = 300;
const STATES: &str = "states";

/// Checks a head on every back end that is built in, and names each promise that it breaks:
///
/// - a score depends neither on padding nor on the rest of the batch;
/// - permuting options permutes their scores;
/// - gradient reaches every parameter, every declared part, and the option (through the summary or directly);
/// - an empty passage, question or option gives finite scores and gradients;
/// - it overfits 16 questions, unless it is a language model's;
/// - it scores the same after being saved and loaded.
///
/// # Panics
/// If the head does, or reads a part that it does not declare.
pub fn check_head(head: &impl Head) -> Result<()> {
    let mut problems = Vec::new();
    for compute in Compute::every_cpu_backend() {
        let bench = Bench::new(head, &compute, 1);
        let promises = [
            (
                bench.ignores_the_batch(),
                "a score depends on padding or on the rest of the batch",
            ),
            (
                bench.follows_a_permutation(),
                "permuting options does not permute their scores",
            ),
            (
                bench.survives_empty_parts(),
                "an empty part gives a score or gradient that is not finite",
            ),
            (
                bench.survives_saving(Bench::new(head, &compute, 2))?,
                "scores change after saving and loading",
            ),
            (
                Head::is_for_language_models(head) || Bench::new(head, &compute, 1).overfits(),
                "it cannot overfit 16 questions",
            ),
        ];
        let broken = promises
            .into_iter()
            .filter(|(kept, _)| !kept)
            .map(|(_, fault)| fault.to_owned());
        let unreached = bench
            .unreached()
            .into_iter()
            .map(|what| format!("no gradient reaches {what}"));
        problems.extend(
            broken
                .chain(unreached)
                .map(|fault| Problem::new(format!("on {}, {fault}", compute.backend))),
        );
    }
    if problems.is_empty() {
        Ok(())
    } else {
        Err(Error::Input(problems))
    }
}

/// A head's weights, and beside them random states for options of many lengths.
pub(super) struct Bench {
    module: Box<dyn AnyScore>,
    reads: Vec<Part>,
    compute: Compute,
    pub weights: Weights,
    pub options: Vec<Ranges>,
}

impl Bench {
    pub fn new(head: &dyn AnyHead, compute: &Compute, seed: u64) -> Self {
        let (module, mut weights) =
            head.build(&mut Init::new(HIDDEN, 2, &compute.tensors, Seed::new(seed)));
        let lengths: Vec<_> = (0..QUESTIONS * OPTIONS)
            .flat_map(|at| [1, 2 + at / OPTIONS % 7, 1 + at / OPTIONS % 4, 1 + at % 5])
            .collect();
        let spans: Vec<_> = spans(&lengths).collect();
        let ranges = |[summary, passage, question, option]: [Range<usize>; 4]| Ranges {
            unconditional: question.clone(),
            characters: Some(3 * option.len()),
            summary,
            passage,
            question,
            option,
        };
        let tokens = lengths.iter().sum::<usize>();
        let width = if head.is_for_language_models() {
            1
        } else {
            HIDDEN
        };
        let states = Weight::new(
            normal(tokens * width, 1.0, Seed::new(0)),
            vec![tokens, width],
            &compute.tensors,
        );
        weights.0.insert(STATES.to_owned(), states);
        let options = spans.as_chunks().0.iter().cloned().map(ranges).collect();
        Self {
            module,
            reads: head.reads(),
            compute: compute.clone(),
            weights,
            options,
        }
    }

    pub fn states(&self) -> Tensor<2> {
        self.weights.get(STATES)
    }

    pub fn scores(&self, options: &[Ranges]) -> Vec<f32> {
        to_host(self.forward(&self.weights, options))
    }

    fn forward(&self, weights: &Weights, options: &[Ranges]) -> Tensor<1> {
        let tokens: Tensor<2> = weights.get(STATES);
        let summary = take_rows(
            tokens.clone(),
            options.iter().map(|ranges| ranges.summary.start),
        );
        let summary = Some(summary).filter(|_| self.reads.contains(&Part::Summary));
        let pass = Pass::evaluating(self.compute.kernels(Precision::F32));
        self.module.score_with(
            &States {
                tokens,
                summary,
                options,
                reads: &self.reads,
                weights,
            },
            pass,
        )
    }

    fn gradients(&self, options: &[Ranges]) -> Weights {
        let tracked = self.weights.tracked(|_| true);
        tracked.gradients(&(self.forward(&tracked, options) + 1.0).square().sum())
    }

    fn ignores_the_batch(&self) -> bool {
        let alone: Vec<_> = self
            .options
            .chunks(1)
            .flat_map(|option| self.scores(option))
            .collect();
        are_close(&alone, &self.scores(&self.options))
    }

    fn follows_a_permutation(&self) -> bool {
        let order = Seed::new(0).shuffled(0..self.options.len());
        let options = order.iter().map(|&at| self.options[at].clone());
        let scores = self.scores(&self.options);
        are_close(
            &self.scores(&options.collect::<Vec<_>>()),
            &order.iter().map(|&at| scores[at]).collect::<Vec<_>>(),
        )
    }

    fn survives_empty_parts(&self) -> bool {
        let mut options = self.options[..4].to_vec();
        options[0].passage = 0..0;
        options[1].question = 0..0;
        options[2].option = 0..0;
        let is_finite = |values: Vec<f32>| values.into_iter().all(f32::is_finite);
        options.chunks(1).chain([&options[..]]).all(|options| {
            is_finite(self.scores(options))
                && self
                    .gradients(options)
                    .0
                    .into_values()
                    .all(|found| is_finite(to_host(found.values)))
        })
    }

    fn unreached(&self) -> Vec<String> {
        let gradients = self.gradients(&self.options);
        let found = |name: &str| {
            gradients
                .0
                .get(name)
                .map(|gradient| to_host(gradient.values.clone()))
        };
        let moves = |values: &[f32]| values.iter().any(|value| value.abs() > 0.0);
        // A bias under a softmax rightly has a gradient of zero, so a vector need only be connected.
        let is_reached =
            |name: &str, rank| found(name).is_some_and(|values| rank == 1 || moves(&values));
        let parameters = self
            .weights
            .0
            .iter()
            .filter(|(name, weight)| *name != STATES && !is_reached(name, weight.shape.len()));
        let mut unreached: Vec<_> = parameters.map(|(name, _)| format!("`{name}`")).collect();

        let width = self.states().dims()[1];
        let grad_states = found(STATES);
        let reaches = |part| {
            let rows =
                |ranges: &Ranges| ranges.get(part).start * width..ranges.get(part).end * width;
            grad_states.as_ref().is_some_and(|values| {
                self.options
                    .iter()
                    .any(|ranges| moves(&values[rows(ranges)]))
            })
        };
        unreached.extend(
            self.reads
                .iter()
                .filter(|&&part| !reaches(part))
                .map(|part| format!("the declared part {part:?}")),
        );
        unreached.extend(
            (!reaches(Part::Option) && !reaches(Part::Summary))
                .then(|| "the option's tokens".to_owned()),
        );
        unreached
    }

    fn overfits(mut self) -> bool {
        let lessons: Vec<_> = (0..QUESTIONS)
            .map(|question| Lesson::new(question, question % OPTIONS))
            .collect();
        // A linear head separates 16 questions only if they can be separated, so the answer's tokens get a common offset.
        let mut states = to_host(self.states());
        for lesson in &lessons {
            let right = &self.options[lesson.question * OPTIONS + lesson.target];
            right
                .summary
                .clone()
                .chain(right.option.clone())
                .for_each(|token| states[token * HIDDEN] += 2.0);
        }
        self.weights.0[STATES] = Weight::new(
            states,
            self.weights.0[STATES].shape.clone(),
            &self.compute.tensors,
        );

        let mut optimizer = Optimizer::default();
        let update = Update {
            learning_rate: 0.02,
            weight_decay: 0.0,
            settings: Default::default(),
        };
        (0..MAX_STEPS).any(|_| {
            let tracked = self.weights.tracked(|name| name != STATES);
            let loss = cross_entropy(
                self.forward(&tracked, &self.options),
                &[OPTIONS; QUESTIONS],
                &lessons,
                0.0,
            );
            let gradients = tracked.gradients(&loss);
            optimizer.step(
                self.compute.kernels(Precision::F32),
                &mut self.weights,
                gradients,
                update,
                |_| 0,
            );
            // Below ln 2 in all, every right option has more than half of its question's probability.
            to_host(loss)[0] < std::f32::consts::LN_2
        })
    }

    fn survives_saving(&self, mut other: Self) -> Result<bool> {
        let folder = tempfile::tempdir().map_err(Error::writing(&std::env::temp_dir()))?;
        let path = folder.path().join("head.safetensors");
        TensorFile::write(&path, &[("", &self.weights)], None)?;
        other.weights = TensorFile::open(&path)?.group("", &self.compute.tensors)?;
        Ok(other.scores(&self.options) == self.scores(&self.options))
    }
}

fn are_close(a: &[f32], b: &[f32]) -> bool {
    // Relative to the scores' own size, since a new head's are small.
    let size = b
        .iter()
        .fold(f32::MIN_POSITIVE, |size, value| size.max(value.abs()));
    a.iter()
        .zip(b)
        .all(|(a, b)| (a - b).abs() <= TOLERANCE * size)
}
