//! The engine for NVIDIA GPUs: LibTorch's products and attention, and our own kernels for all between them.

mod attention;
mod compiler;
mod driver;
mod library;
mod module;

use std::collections::HashSet;

use burn::backend::LibTorch;
use burn::backend::libtorch::TchTensor;
use burn::tensor::Tensor;
pub use compiler::has_compiler;
pub use driver::card;
use tch::{Device, Kind, Tensor as Raw};

use self::module::{Module, pack};
use super::shim;
use crate::nn::Activation;
use crate::nn::kernels::bridge::TensorEngine;
use crate::nn::kernels::engine::{
    AttentionBackward, AttentionConfig, Engine, LogitsBackward, NormConfig, NormGradients,
};
use crate::nn::kernels::{AdamStep, Dropout, Slot};

/// Threads in a block, and those of them that share a row of a norm.
const BLOCK: usize = 128;
const WARP: usize = 32;
/// Kernels that sum columns leave at most this many rows of partial sums. That many fill the largest GPUs.
const NORM_PARTS: usize = 1584;
const ACTIVATION_PARTS: usize = 512;

#[derive(Clone, Copy)]
pub struct Cuda {
    pub gpu: usize,
    pub bf16: bool,
}

/// What every kernel takes after its tensors.
#[repr(C)]
struct Settings {
    dropout: Dropout,
    rows: i32,
    epsilon: f32,
    is_rms: i32,
}

impl Cuda {
    fn kind(self) -> Kind {
        if self.bf16 {
            Kind::BFloat16
        } else {
            Kind::Float
        }
    }

    /// All but weights, angles and partial sums have the shape of the first tensor. One that is absent is null.
    ///
    /// # Safety
    /// The tensors must be those that the kernel declares, in its order, and the blocks those that it expects.
    unsafe fn launch<'a>(
        self,
        module: Module,
        name: &str,
        blocks: [usize; 2],
        tensors: &[impl Into<Option<&'a Raw>> + Copy],
        config: NormConfig,
    ) {
        let tensors: Vec<Option<&Raw>> = tensors.iter().map(|&tensor| tensor.into()).collect();
        let first = tensors[0].expect("a kernel has an input");
        let [rows, width] = shape(first);
        assert!(
            first.kind() == self.kind()
                && tensors
                    .iter()
                    .flatten()
                    .all(|tensor| tensor.is_contiguous())
        );
        let source = module.source(self.bf16, width);
        let rows = rows.try_into().expect("no batch has 2³¹ tokens");
        let settings = Settings {
            dropout: config.dropout,
            rows,
            epsilon: config.epsilon,
            is_rms: config.is_rms.into(),
        };
        let addresses: Vec<_> = tensors
            .iter()
            .map(|tensor| tensor.map_or(std::ptr::null_mut(), Raw::data_ptr))
            .collect();
        // SAFETY: the caller vouches for the arguments. LibTorch frees memory in the order of the stream.
        unsafe { driver::launch(self.gpu, source, name, blocks, BLOCK, &addresses, &settings) }
            .unwrap_or_else(|cause| panic!("{cause}"));
    }

    /// Each thread takes one pack of columns, in every `parts`th row.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch).
    unsafe fn launch_activation(
        self,
        activation: Activation,
        name: &str,
        parts: usize,
        tensors: &[&Raw],
    ) {
        let width = shape(tensors[0])[1];
        let blocks = [parts, (width / pack(self.bf16, width)).div_ceil(BLOCK)];
        let unused = dropping(Dropout::OFF);
        // SAFETY: the caller vouches for the tensors.
        unsafe {
            self.launch(
                Module::Activation(activation),
                name,
                blocks,
                tensors,
                unused,
            )
        };
    }

    /// # Safety
    /// As for [`launch`](Self::launch).
    unsafe fn launch_by_rows(
        self,
        name: &str,
        rows: usize,
        tensors: &[Option<&Raw>],
        config: NormConfig,
    ) {
        // SAFETY: the caller vouches for the tensors.
        unsafe {
            self.launch(
                Module::Norm,
                name,
                [rows.div_ceil(BLOCK / WARP), 1],
                tensors,
                config,
            )
        };
    }

    fn partial_sums(self, shape: &[usize]) -> Raw {
        Raw::empty(
            shape.iter().map(|&size| size as i64).collect::<Vec<_>>(),
            (Kind::Float, Device::Cuda(self.gpu)),
        )
    }
}

impl Engine for Cuda {
    type Matrix = TchTensor;

    fn autocast(self, matrix: &TchTensor) -> TchTensor {
        if matrix.tensor.kind() == self.kind() {
            matrix.clone()
        } else {
            TchTensor::new(matrix.tensor.to_kind(self.kind()))
        }
    }

    fn columns(self, matrix: &TchTensor) -> usize {
        matrix
            .tensor
            .size()
            .last()
            .map_or(1, |&columns| columns as usize)
    }

    fn reshaped(self, matrix: &TchTensor, columns: usize) -> TchTensor {
        TchTensor::from_existing(
            matrix.tensor.view([-1, columns as i64]),
            matrix.storage.clone(),
        )
    }

    fn take_rows(self, table: &TchTensor, rows: &[usize]) -> TchTensor {
        TchTensor::new(table.tensor.index_select(0, &send(rows.to_vec(), self.gpu)))
    }

    fn scatter_add_rows(
        self,
        table: &TchTensor,
        rows: &[usize],
        gradient: &TchTensor,
    ) -> TchTensor {
        let rows = send(rows.to_vec(), self.gpu);
        let gradient = gradient.tensor.to_kind(table.tensor.kind());
        TchTensor::new(table.tensor.zeros_like().index_add_(0, &rows, &gradient))
    }

    fn add(self, left: &TchTensor, right: &TchTensor) -> TchTensor {
        TchTensor::new(&left.tensor + &right.tensor)
    }

    fn column_sums(self, matrix: &TchTensor) -> TchTensor {
        TchTensor::new(column_sums(&matrix.tensor))
    }

    fn dropout(self, matrix: &TchTensor, dropout: Dropout) -> TchTensor {
        if dropout.rate() == 0.0 {
            return matrix.clone();
        }
        let kept = matrix.tensor.empty_like();
        // SAFETY: the kernel takes an input, and an output like it.
        unsafe {
            self.launch_by_rows(
                "drop",
                shape(&kept)[0],
                &[Some(&matrix.tensor), Some(&kept)],
                dropping(dropout),
            )
        };
        TchTensor::new(kept)
    }

    fn linear(self, input: &TchTensor, weight: &TchTensor, bias: Option<&TchTensor>) -> TchTensor {
        TchTensor::new(
            input
                .tensor
                .linear(&weight.tensor, bias.map(|bias| &bias.tensor)),
        )
    }

    fn input_gradient(
        self,
        gradient: &TchTensor,
        weight: &TchTensor,
        onto: Option<TchTensor>,
    ) -> TchTensor {
        TchTensor::new(match onto {
            Some(mut onto) => onto.tensor.addmm_(&gradient.tensor, &weight.tensor),
            None => gradient.tensor.mm(&weight.tensor),
        })
    }

    fn weight_gradient(self, gradient: &TchTensor, input: &TchTensor) -> TchTensor {
        TchTensor::new(gradient.tensor.tr().mm(&input.tensor))
    }

    fn rotate(self, matrix: &TchTensor, angles: &TchTensor, inverse: bool) -> TchTensor {
        let [tokens, width] = shape(&angles.tensor);
        let output = matrix.tensor.empty_like();
        let halves = matrix.tensor.view([-1, width as i64 / 2]);
        let blocks = [
            (tokens * width / 2 / pack(self.bf16, width / 2)).div_ceil(BLOCK),
            self.columns(matrix) / width,
        ];
        assert!(angles.tensor.kind() == Kind::Float && shape(&output)[0] == tokens);
        let name = if inverse { "rotate_backward" } else { "rotate" };
        // SAFETY: the kernel takes an input, a head's width of angles for each token, and an output like the input.
        unsafe {
            self.launch(
                Module::Rotary,
                name,
                blocks,
                &[&halves, &angles.tensor, &output],
                dropping(Dropout::OFF),
            )
        };
        TchTensor::new(output)
    }

    fn attend(
        self,
        projected: [TchTensor; 3],
        config: &AttentionConfig,
    ) -> (TchTensor, AttentionBackward<TchTensor>) {
        let leaves = projected.map(|matrix| matrix.tensor.detach().set_requires_grad(true));
        let context = attention::attend(&leaves, config, self.gpu);
        let output = TchTensor::new(context.detach());
        let backward = move |gradient: &TchTensor| {
            shim::gradients(&context, &gradient.tensor, &leaves).map(TchTensor::new)
        };
        (output, Box::new(backward))
    }

    fn activate(self, input: &TchTensor, activation: Activation) -> TchTensor {
        let output = input.tensor.empty_like();
        // SAFETY: the kernel takes an input, and an output like it.
        unsafe {
            self.launch_activation(
                activation,
                "activate",
                shape(&output)[0].div_ceil(4),
                &[&input.tensor, &output],
            )
        };
        TchTensor::new(output)
    }

    fn activate_backward(
        self,
        input: &TchTensor,
        gradient: &TchTensor,
        activation: Activation,
    ) -> [TchTensor; 3] {
        let [rows, width] = shape(&input.tensor);
        let output = input.tensor.empty_like();
        let found = input.tensor.empty_like();
        let parts = rows.min(ACTIVATION_PARTS);
        let sums = self.partial_sums(&[parts, width]);
        let tensors = [&input.tensor, &gradient.tensor, &output, &found, &sums];
        // SAFETY: the kernel takes four tensors alike, and a row of sums for each part.
        unsafe { self.launch_activation(activation, "activate_backward", parts, &tensors) };
        [output, found, column_sums(&sums)].map(TchTensor::new)
    }

    fn gate(self, gate: &TchTensor, up: &TchTensor, activation: Activation) -> TchTensor {
        let gates = &gate.tensor;
        let output = gates.empty_like();
        // SAFETY: the kernel takes three tensors alike.
        unsafe {
            self.launch_activation(
                activation,
                "gate",
                shape(gates)[0].div_ceil(4),
                &[gates, &up.tensor, &output],
            )
        };
        TchTensor::new(output)
    }

    fn gate_backward(
        self,
        gate: &TchTensor,
        up: &TchTensor,
        gradient: &TchTensor,
        activation: Activation,
    ) -> [TchTensor; 3] {
        let gates = &gate.tensor;
        let found = [(); 3].map(|()| gates.empty_like());
        let tensors = [[gates, &up.tensor, &gradient.tensor], found.each_ref()].concat();
        // SAFETY: the kernel takes six tensors alike.
        unsafe {
            self.launch_activation(
                activation,
                "gate_backward",
                shape(gates)[0].div_ceil(4),
                &tensors,
            )
        };
        found.map(TchTensor::new)
    }

    fn normalize(
        self,
        residual: &TchTensor,
        branch: Option<&TchTensor>,
        scale: &TchTensor,
        shift: Option<&TchTensor>,
        config: NormConfig,
    ) -> [TchTensor; 2] {
        let output = TchTensor::new(residual.tensor.empty_like());
        let sum = branch.map(|_| TchTensor::new(residual.tensor.empty_like()));
        let tensors = [
            Some(residual),
            branch,
            Some(scale),
            shift,
            Some(&output),
            sum.as_ref(),
        ];
        let tensors = tensors.map(|matrix| matrix.map(|matrix| &matrix.tensor));
        // SAFETY: the kernel takes four tensors alike, and two weights of their width. Only a branch needs a sum.
        unsafe { self.launch_by_rows("normalize", shape(&residual.tensor)[0], &tensors, config) };
        [output, sum.unwrap_or_else(|| residual.clone())]
    }

    fn log_probs(
        self,
        logits: TchTensor,
        targets: &[usize],
    ) -> (TchTensor, LogitsBackward<TchTensor>) {
        let targets = send(targets.to_vec(), self.gpu).unsqueeze(1);
        let all = logits.tensor.log_softmax(1, Kind::Float);
        let found = TchTensor::new(all.gather(1, &targets, false));
        let backward = move |gradient: &TchTensor| {
            let gradient = gradient.tensor.to_kind(Kind::Float);
            TchTensor::new(
                (all.exp() * -&gradient)
                    .scatter_add_(1, &targets, &gradient)
                    .to_kind(self.kind()),
            )
        };
        (found, Box::new(backward))
    }

    fn normalize_backward(
        self,
        sum: &TchTensor,
        scale: &TchTensor,
        gradient: &TchTensor,
        grad_residual: Option<&TchTensor>,
        config: NormConfig,
    ) -> NormGradients<TchTensor> {
        let [rows, width] = shape(&sum.tensor);
        let residual = sum.tensor.empty_like();
        let branch = sum.tensor.empty_like();
        let blocks = rows.min(NORM_PARTS).div_ceil(BLOCK / WARP);
        let sums = self.partial_sums(&[blocks * (BLOCK / WARP), 3, width]);
        let given = [Some(sum), Some(scale), Some(gradient), grad_residual]
            .map(|matrix| matrix.map(|matrix| &matrix.tensor));
        let tensors = [&given[..], &[Some(&residual), Some(&branch), Some(&sums)]].concat();
        // SAFETY: the kernel takes five tensors alike, a scale, and three rows of sums for each warp.
        unsafe {
            self.launch(
                Module::Norm,
                "normalize_backward",
                [blocks, 1],
                &tensors,
                config,
            )
        };
        let sums = column_sums(&sums);
        let [residual, branch, scale, shift, bias] =
            [residual, branch, sums.get(0), sums.get(1), sums.get(2)].map(TchTensor::new);
        NormGradients {
            residual,
            branch,
            scale,
            shift,
            bias,
        }
    }
}

impl TensorEngine<LibTorch> for Cuda {
    fn import(self, tensor: TchTensor) -> TchTensor {
        let width = self.columns(&tensor);
        let is_aligned =
            pack(self.bf16, width) == 1 || tensor.tensor.data_ptr().addr().is_multiple_of(16);
        if is_aligned && tensor.tensor.is_contiguous() {
            tensor
        } else {
            TchTensor::new(tensor.tensor.contiguous().copy())
        }
    }

    fn export(self, matrix: TchTensor) -> TchTensor {
        matrix
    }
}

/// # Safety
/// No clone of a state may be read meanwhile.
pub unsafe fn adamw(slots: Vec<Slot>, step: AdamStep) -> (Vec<[Tensor<1>; 3]>, f64) {
    let raw = |tensor: &Tensor<1>| {
        tensor
            .clone()
            .try_into_primitive::<LibTorch>()
            .expect("a LibTorch tensor")
            .tensor
    };
    let mut seen = HashSet::new();
    let mut open = |slot: &Slot| {
        let [weight, first, second] = slot.state.each_ref().map(raw);
        let gradient = raw(&slot.gradient).contiguous();
        // The kernel misreads a gradient that is not contiguous, and clips in place, so twice if two share memory.
        (
            [
                weight,
                if seen.insert(gradient.data_ptr()) {
                    gradient
                } else {
                    gradient.copy()
                },
                first,
                second,
            ],
            [slot.learning_rate, slot.decay],
        )
    };
    let (tensors, rates): (Vec<_>, Vec<_>) = slots.iter().map(&mut open).unzip();
    // SAFETY: no two gradients share memory now, and the caller vouches for the states.
    let norm = unsafe { shim::adamw(&tensors, &rates, step) };
    (slots.into_iter().map(|slot| slot.state).collect(), norm)
}

fn dropping(dropout: Dropout) -> NormConfig {
    NormConfig {
        is_rms: false,
        epsilon: 0.0,
        dropout,
    }
}

fn shape(matrix: &Raw) -> [usize; 2] {
    <[i64; 2]>::from(matrix.size2().expect("it is a matrix")).map(|size| size as usize)
}

fn column_sums(matrix: &Raw) -> Raw {
    matrix.sum_dim_intlist(0, false, Kind::Float)
}

fn send(indices: impl IntoIterator<Item = usize>, gpu: usize) -> Raw {
    shim::send(
        &indices
            .into_iter()
            .map(|index| index as i64)
            .collect::<Vec<_>>(),
        gpu,
    )
}
