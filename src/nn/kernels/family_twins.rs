//! A family's own layers with adapters, on each shape of attention that it can meet.

use burn::tensor::{Device, Tensor};

use super::Kernels;
use super::twins::{batch_of, outcome, random};
use crate::encode::{Batch, Run};
use crate::nn::{LayerStyle, Lora, Pass, Positioning, Role, Transformer, Weights};
use crate::{Fraction, Seed};

const VOCABULARY: usize = 24;
/// Shorter than the first sequence.
const WIDEST_REACH: u32 = 20;
const LENGTHS: [usize; 2] = [70, 7];
const FEW_ROWS: [usize; 7] = [0, 49, 52, 53, 60, 69, 76];

#[derive(Clone)]
pub struct FamilyCase {
    pub transformer: Transformer,
    /// Whether the first sequence has two branches: options that are isolated, or that continue one context.
    pub branches: bool,
    pub has_few_rows: bool,
    pub trains: fn(&str) -> bool,
    pub recomputes: bool,
}

impl FamilyCase {
    /// They keep the model's widths, with one layer of each kind.
    pub fn all_of(model: &Transformer) -> [Self; 2] {
        let mut positionings = Vec::new();
        for &positioning in &model.positionings {
            let [before, after] =
                [positioning.before, positioning.after].map(|reach| reach.map(|it| it.min(WIDEST_REACH)));
            let positioning = Positioning { before, after, ..positioning };
            positionings.extend((!positionings.contains(&positioning)).then_some(positioning));
        }
        let transformer = Transformer {
            layers: positionings.len().max(1 + usize::from(model.skips_first_norm)).min(model.layers),
            positionings,
            vocabulary: VOCABULARY,
            position_rows: model.first_position + LENGTHS[0],
            // A GPU's attention draws LibTorch's masks.
            style: LayerStyle { attention_dropout: 0.0, ..model.style },
            ..model.clone()
        };
        [false, true].map(|branches| Self {
            transformer: transformer.clone(),
            branches,
            has_few_rows: branches,
            trains: |_| true,
            recomputes: false,
        })
    }

    pub fn weights(&self, device: &Device) -> Weights {
        let own = self.transformer.architecture().expect("it is a smaller form of a sound model").weights;
        let in_layers = own.iter().filter(|weight| matches!(weight.role, Role::Layer(_)));
        let adapters: Vec<_> = in_layers.filter_map(|weight| lora().matrices(weight)).flatten().collect();
        random(device, own.into_iter().chain(adapters).map(|weight| (weight.name, weight.shape)))
    }

    pub fn outcome(&self, weights: &Weights, kernels: Kernels) -> Weights {
        let (seed, lora, recomputes) = (Some(Seed::new(1)), Some(lora()), self.recomputes);
        let (pass, tracked) =
            (Pass { seed, lora, recomputes, ..Pass::evaluating(kernels) }, weights.tracked(self.trains));
        let states = self.transformer.encode(&tracked, &self.batch(), self.has_few_rows.then_some(&FEW_ROWS[..]), pass);
        let targets: Vec<_> = (0..states.dims()[0]).map(|row| row * 5 % VOCABULARY).collect();
        let scored =
            self.transformer.names.output.map(|_| self.transformer.log_probs(&tracked, states.clone(), &targets, pass));
        // The outcome's sine would magnify the rounding of large values.
        let scored = scored.map(|log_probs| log_probs / 8.0);
        outcome(&tracked, Tensor::cat([states / 2.0].into_iter().chain(scored).collect(), 1))
    }

    fn batch(&self) -> Batch {
        let mut batch = batch_of(&LENGTHS);
        batch.tokens = (0..batch.tokens.len()).map(|at| (at * 7 % VOCABULARY) as u32).collect();
        if self.branches {
            let start = 0..50;
            let trunk = self.transformer.names.output.map(|_| Run { queries: start.clone(), keys: vec![start] });
            let branches = [50..60, 60..70].map(|own| Run { queries: own.clone(), keys: vec![0..50, own] });
            batch.runs = trunk.into_iter().chain(branches).collect();
            batch.positions.copy_within(50..60, 60);
        }
        batch
    }
}

fn lora() -> Lora {
    Lora { alpha: crate::Positive::new(2.0), dropout: Fraction::new(0.25), ..Lora::default() }
}
