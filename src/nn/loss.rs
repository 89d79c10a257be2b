//! Cross-entropy over each question's own number of options.

use burn::tensor::Tensor;
use burn::tensor::activation::log_softmax;

use super::kernels::tensors::floats;
use super::states::Ragged;
use crate::methods::curriculum::Lesson;

/// The sum of each lesson's weighted loss. `counts` says how many of the `scores` belong to each. The share
/// `smoothing` of a target is spread over all of its question's options.
pub(super) fn cross_entropy(
    scores: Tensor<1>,
    counts: &[usize],
    lessons: &[Lesson],
    smoothing: f32,
) -> Tensor<1> {
    let options = Ragged {
        values: scores.unsqueeze_dim(1),
        lengths: counts.to_vec(),
    }
    .padded();
    let shape @ [_, most, _] = options.values.dims(); // [questions, options, 1]
    let target = |(&Lesson { target, weight, .. }, &count): (&Lesson, &usize)| {
        let share = move |option| {
            f32::from(option == target) * (1.0 - smoothing) + smoothing / count as f32
        };
        (0..most).map(move |option| {
            if option < count {
                -weight * share(option)
            } else {
                0.0
            }
        })
    };
    let targets = floats(
        shape,
        lessons.iter().zip(counts).flat_map(target).collect(),
        &options.mask.device(),
    );
    (log_softmax(options.penalty() + options.values, 1) * targets).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nn::Compute;
    use crate::nn::weights::to_host;

    #[test]
    fn questions_with_different_option_counts_share_a_batch() {
        for compute in Compute::every_cpu_backend() {
            let scores = floats([5], vec![1.0, 3.0, 0.5, 0.5, 0.5], &compute.tensors);
            let lessons = [
                Lesson::new(0, 0),
                Lesson {
                    weight: 0.5,
                    ..Lesson::new(1, 2)
                },
            ];
            let expected = (1.0 + 2_f32.exp()).ln() + 0.5 * 3_f32.ln();
            let loss =
                |smoothing| to_host(cross_entropy(scores.clone(), &[2, 3], &lessons, smoothing))[0];
            // A tenth of the first target moves to an option whose loss is 2 less.
            assert!(
                (loss(0.0) - expected).abs() < 1e-6 && (loss(0.2) - (expected - 0.2)).abs() < 1e-6
            );
        }
    }
}
