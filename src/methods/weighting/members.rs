//! The members' answers on dev, laid out so that many weightings can be scored quickly.

use std::cmp::Ordering;

use rayon::prelude::*;

/// Questions that are mixed together. One block of a few members stays in the fastest cache.
const BLOCK: usize = 128;

/// What an [`Ensembler`](super::Ensembler) sees: the members' probabilities on dev, and never anything of test.
pub struct Members {
    names: Vec<String>,
    variants: Vec<String>,
    blocks: Vec<Block>,
    questions: usize,
}

struct Block {
    /// `[options, members]`, with 0 for an option that a question lacks, and where a member gave no answer.
    probabilities: Vec<[f32; BLOCK]>,
    /// -1 past the last question.
    labels: [f32; BLOCK],
}

/// How well a weighting does on dev. The greater is better: more right answers, and then less log-loss.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Score {
    /// From 0 to 1.
    pub accuracy: f64,
    /// The mean of -ln(probability of the right option).
    pub log_loss: f64,
}

impl PartialOrd for Score {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (self.accuracy, -self.log_loss).partial_cmp(&(other.accuracy, -other.log_loss))
    }
}

impl Members {
    /// Each question is its label and each member's probabilities.
    pub(crate) fn new(
        names: Vec<String>,
        variants: Vec<String>,
        questions: &[(usize, Vec<Vec<f32>>)],
    ) -> Self {
        let block = |questions: &[(usize, Vec<Vec<f32>>)]| {
            let options = questions
                .iter()
                .map(|(_, answers)| answers[0].len())
                .max()
                .unwrap_or(0);
            let mut block = Block {
                probabilities: vec![[0.0; BLOCK]; options * names.len()],
                labels: [-1.0; BLOCK],
            };
            for (question, (label, answers)) in questions.iter().enumerate() {
                block.labels[question] = *label as f32;
                for (member, answer) in answers.iter().enumerate() {
                    for (option, &share) in answer.iter().enumerate() {
                        block.probabilities[option * names.len() + member][question] = share;
                    }
                }
            }
            block
        };
        Self {
            blocks: questions.chunks(BLOCK).map(block).collect(),
            questions: questions.len(),
            names,
            variants,
        }
    }

    /// The members' names, in the order of a weighting.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Where the member is that has this name, or stands for this variant.
    pub fn position(&self, name: &str) -> Option<usize> {
        [&self.names, &self.variants]
            .into_iter()
            .find_map(|names| names.iter().position(|known| known == name))
    }

    /// The weighting that is this member alone.
    pub fn alone(&self, member: usize) -> Vec<f64> {
        (0..self.names.len())
            .map(|other| f64::from(other == member))
            .collect()
    }

    /// Scores one weight for each member. They should add up to 1.
    pub fn score(&self, weights: &[f64]) -> Score {
        let loss_of = |block: &Block, question: usize, label: f32| {
            let shares = block
                .probabilities
                .iter()
                .skip(label as usize * weights.len())
                .zip(weights);
            -shares
                .map(|(shares, weight)| weight * f64::from(shares[question]))
                .sum::<f64>()
                .max(1e-12)
                .ln()
        };
        let losses = self.blocks.iter().flat_map(|block| {
            block
                .labels
                .iter()
                .enumerate()
                .filter(|(_, label)| **label >= 0.0)
                .map(move |(question, &label)| loss_of(block, question, label))
        });
        Score {
            accuracy: self.right(weights) as f64 / self.questions as f64,
            log_loss: losses.sum::<f64>() / self.questions as f64,
        }
    }

    /// The index of the weighting with the greatest [`Score`]. Ties go to the first.
    pub fn best(&self, weightings: &[Vec<f64>]) -> usize {
        let right: Vec<_> = weightings
            .par_iter()
            .map(|weights| self.right(weights))
            .collect();
        let most = right.iter().max();
        let tied: Vec<_> = (0..right.len())
            .filter(|&index| Some(&right[index]) == most)
            .collect();
        let scored: Vec<_> = tied
            .into_par_iter()
            .map(|index| (index, self.score(&weightings[index])))
            .collect();
        scored
            .into_iter()
            .reduce(|best, next| if next.1 > best.1 { next } else { best })
            .map_or(0, |(index, _)| index)
    }

    /// Adds in the order and precision of an ensemble's answers, so that both break near-ties alike.
    fn right(&self, weights: &[f64]) -> usize {
        let in_block = |block: &Block| {
            // Where no member with a weight has answered, the choice stays one that is no label.
            let mut top = [0.0_f32; BLOCK];
            let mut chosen = [-2.0_f32; BLOCK];
            for (option, members) in block.probabilities.chunks(self.names.len()).enumerate() {
                let mut mixed = [0.0_f32; BLOCK];
                for (shares, weight) in members
                    .iter()
                    .zip(weights.iter().map(|&weight| weight as f32))
                {
                    mixed
                        .iter_mut()
                        .zip(shares)
                        .for_each(|(sum, share)| *sum += weight * share);
                }
                // Options are numbered in floats, and chosen without a branch, so that this vectorises.
                for ((top, chosen), mixed) in top.iter_mut().zip(&mut chosen).zip(mixed) {
                    *chosen += f32::from(mixed > *top) * (option as f32 - *chosen);
                    *top = if mixed > *top { mixed } else { *top };
                }
            }
            chosen
                .iter()
                .zip(&block.labels)
                .map(|(chosen, label)| u32::from(chosen == label))
                .sum::<u32>() as usize
        };
        self.blocks.iter().map(in_block).sum()
    }
}
