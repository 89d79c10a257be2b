//! The kernels on LibTorch.

use std::collections::HashSet;

use burn::tensor::Tensor;
use tch::{Kind, Tensor as Raw};

use super::bridge::{self, Operand};
use super::{AdamStep, Lookup, Slot, shim};
use crate::Problem;
use crate::machine::Device;
use crate::nn::Pass;
use crate::nn::layers::{Activation, Dense, Layer, LayerStyle, Norm};
use crate::nn::states::Ragged;

pub fn open(wanted: Option<Device>, threads: usize) -> Result<(Vec<Device>, burn::tensor::Device), Problem> {
    let has_cuda = wanted != Some(Device::Cpu) && shim::load_cuda();
    tch::set_num_threads(i32::try_from(threads).unwrap_or(i32::MAX));
    let gpus = if has_cuda { tch::Cuda::device_count() as usize } else { 0 };
    match wanted.unwrap_or(if gpus > 0 { Device::EveryGpu } else { Device::Cpu }) {
        Device::Cpu => Ok((vec![Device::Cpu], burn::tensor::Device::libtorch())),
        device @ Device::Cuda(index) if index < gpus => Ok((vec![device], burn::tensor::Device::libtorch_cuda(index))),
        Device::EveryGpu if gpus > 0 => {
            Ok(((0..gpus).map(Device::Cuda).collect(), burn::tensor::Device::libtorch_cuda(0)))
        }
        device => {
            Err(Problem::new(format!("there is no device {device}: LibTorch finds {gpus} GPUs")).hint(if has_cuda {
                "check `nvidia-smi` and CUDA_VISIBLE_DEVICES, or pass `--device cpu`"
            } else {
                "this LibTorch has no CUDA: build with `scripts/libtorch --cuda`, or pass `--device cpu`"
            }))
        }
    }
}

pub fn has_flash_attention(gpu: usize) -> bool {
    let Ok(token) = Raw::f_zeros([1, 1, 64], (Kind::BFloat16, tch::Device::Cuda(gpu))) else { return false };
    shim::flash_attention([&token; 3], [&[1], &[1]], 0.0).is_ok()
}

pub fn embed(lookups: Vec<Lookup>, norm: &Norm, style: LayerStyle, pass: Pass) -> Tensor<2> {
    let (tables, rows): (Vec<_>, Vec<_>) =
        lookups.into_iter().map(|lookup| (Operand::new(lookup.table), lookup.rows)).unzip();
    bridge::run(norm_operands(norm).into_iter().chain(tables).collect(), |raw| {
        let (norm, tables) = raw.split_at(2);
        let look_up = |(table, rows): (&Raw, &Vec<usize>)| {
            Raw::embedding(table, &Raw::from_slice(&signed(rows)).to_device(table.device()), -1, false, false)
        };
        let sum = tables.iter().zip(&rows).map(look_up).reduce(|a, b| a + b).expect("there is a word table");
        dropout(normalize(&sum, norm, style), style.hidden_dropout, pass)
    })
}

pub fn layer(
    layer: &Layer,
    input: &Ragged,
    memories: &[&Ragged],
    style: LayerStyle,
    pass: Pass,
    bf16: bool,
) -> Tensor<2> {
    let mut operands = vec![Operand::new(input.values.clone())];
    operands.extend([&layer.attention_norm, &layer.output_norm].into_iter().flat_map(norm_operands));
    operands.extend([&layer.expand, &layer.contract].into_iter().flat_map(dense_operands));
    for (attention, memory) in layer.attentions.iter().zip(memories) {
        operands.push(Operand::new(memory.values.clone()));
        let projections = [&attention.query, &attention.key, &attention.value, &attention.output];
        operands.extend(projections.into_iter().flat_map(dense_operands));
    }
    bridge::run(operands, |raw| {
        let (states, [attention_norm, output_norm, expand, contract]) = (&raw[0], pairs(&raw[1..]));
        let kind = if bf16 { Kind::BFloat16 } else { Kind::Float };
        let dense =
            |input: &Raw, pair: &[Raw]| input.to_kind(kind).linear(&pair[0].to_kind(kind), Some(pair[1].to_kind(kind)));

        let mut sum = states.shallow_clone();
        for (index, (raw, memory)) in raw[9..].chunks(9).zip(memories).enumerate() {
            let pass = pass.nth(1 + index);
            let (remembered, [query, key, value, output]) = (raw[0].to_kind(kind), pairs(&raw[1..]));
            let projected = [dense(states, query), dense(&remembered, key), dense(&remembered, value)];
            let context = attend(projected, [&input.lengths, &memory.lengths], style, pass.nth(0));
            sum = &sum + dropout(dense(&context, output), style.projection_dropout, pass.nth(1));
        }
        let attended = normalize(&sum, attention_norm, style);
        let expanded = dense(&attended, expand);
        let activated = match style.activation {
            Activation::Gelu => expanded.gelu("none"),
            Activation::GeluNew => expanded.gelu("tanh"),
            Activation::Relu => expanded.relu(),
        };
        let contracted = dropout(dense(&activated, contract), style.hidden_dropout, pass.nth(0));
        normalize(&(attended + contracted), output_norm, style)
    })
}

/// Attention with no padding. `projected` is query, key and value; `lengths` are those of the queries and the keys.
fn attend(projected: [Raw; 3], lengths: [&[usize]; 2], style: LayerStyle, pass: Pass) -> Raw {
    let (hidden, heads, rate) = (projected[0].size()[1], style.heads, pass.rate(style.attention_dropout));
    let width = hidden / heads as i64;
    let [query, key, value] = projected.map(|raw| raw.view([-1, heads as i64, width]));
    let is_cuda = query.device().is_cuda();
    if is_cuda {
        reseed(pass);
    }
    if is_cuda && query.kind() == Kind::BFloat16 && width % 8 == 0 && width <= 256 {
        let context = shim::flash_attention([&query, &key, &value], lengths, rate);
        return context.unwrap_or_else(|cause| panic!("{cause}")).view([-1, hidden]);
    }
    // One split, and not a slice for each sequence: a slice's backward pass fills a whole tensor with zeros.
    let split = |raw: &Raw, lengths: &[usize]| raw.split_with_sizes(signed(lengths), 0);
    let by_head = |raw: Raw| raw.transpose(0, 1).unsqueeze(0); // [1, heads, tokens, width]
    let sequences = split(&query, lengths[0]).into_iter().zip(split(&key, lengths[1])).zip(split(&value, lengths[1]));
    let sizes: Vec<_> = lengths[0].iter().zip(lengths[1]).map(|(queries, keys)| heads * queries * keys).collect();
    let masks = (!is_cuda).then(|| cpu_mask(style.attention_dropout, sizes.iter().sum(), query.kind(), pass)).flatten();
    let masks = masks.map(|masks| split(&masks, &sizes));
    let contexts = sequences.enumerate().map(|(index, ((query, key), value))| {
        let [query, key, value] = [query, key, value].map(by_head);
        let context = match &masks {
            // LibTorch's fused attention has no dropout on the CPU.
            Some(masks) => {
                let shares = (query / (width as f64).sqrt()).matmul(&key.transpose(2, 3)).softmax(3, None);
                (masks[index].view_as(&shares) * shares).matmul(&value)
            }
            None => Raw::scaled_dot_product_attention(&query, &key, &value, None::<Raw>, rate, false, None, false),
        };
        context.squeeze_dim(0).transpose(0, 1)
    });
    Raw::cat(&contexts.collect::<Vec<_>>(), 0).reshape([-1, hidden])
}

fn reseed(pass: Pass) {
    if let Some(seed) = pass.seed {
        tch::manual_seed(seed.value().cast_signed());
    }
}

fn dropout(input: Raw, rate: f64, pass: Pass) -> Raw {
    if input.device().is_cuda() {
        reseed(pass);
        return input.dropout(pass.rate(rate), true);
    }
    match cpu_mask(rate, input.numel(), input.kind(), pass) {
        Some(mask) => mask.view_as(&input) * input,
        None => input,
    }
}

/// LibTorch draws masks on the CPU one number at a time, which takes as long as the rest of a small model's step.
fn cpu_mask(rate: f64, count: usize, kind: Kind, pass: Pass) -> Option<Raw> {
    pass.mask(rate, count).map(|mask| Raw::from_slice(&mask).to_kind(kind))
}

fn normalize(input: &Raw, norm: &[Raw], style: LayerStyle) -> Raw {
    input.layer_norm(norm[0].size(), Some(&norm[0]), Some(&norm[1]), style.epsilon, false)
}

fn dense_operands(dense: &Dense) -> [Operand; 2] {
    [Operand::new(dense.weight.val()), Operand::new(dense.bias.val())]
}

fn norm_operands(norm: &Norm) -> [Operand; 2] {
    [Operand::new(norm.weight.val()), Operand::new(norm.bias.val())]
}

/// The first four pairs of weight and bias.
fn pairs(raw: &[Raw]) -> [&[Raw]; 4] {
    std::array::from_fn(|index| &raw[2 * index..2 * index + 2])
}

fn signed(values: &[usize]) -> Vec<i64> {
    values.iter().map(|&value| value as i64).collect()
}

pub fn norm(tensors: Vec<Tensor<1>>) -> f64 {
    shim::norm(&tensors.into_iter().map(|tensor| bridge::untracked(tensor).tensor).collect::<Vec<_>>())
}

pub fn adamw(slots: Vec<(Slot, Tensor<1>)>, step: AdamStep) -> Vec<Slot> {
    let raw = |tensor: &Tensor<1>| bridge::untracked(tensor.clone()).tensor;
    let mut seen = HashSet::new();
    // The kernel misreads a gradient that is not contiguous, and clips in place, so twice if two share memory.
    let mut own = |gradient: Raw| {
        if seen.insert(gradient.data_ptr()) { gradient.contiguous() } else { gradient.contiguous().copy() }
    };
    let gradients: Vec<_> = slots.iter().map(|(_, gradient)| own(raw(gradient))).collect();
    let column = |pick: fn(&Slot) -> &Tensor<1>| slots.iter().map(|(slot, _)| raw(pick(slot))).collect::<Vec<_>>();
    shim::adamw(
        [&column(|slot| &slot.weight), &gradients, &column(|slot| &slot.first), &column(|slot| &slot.second)],
        step,
    );
    slots.into_iter().map(|(slot, _)| slot).collect()
}
