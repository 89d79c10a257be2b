//! Runs a piece of LibTorch code, under LibTorch's own autograd, as one burn operation.

use std::sync::Arc;

use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::NoCheckpointing;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, NodeGuard, Ops, OpsKind};
use burn::backend::libtorch::TchTensor;
use burn::backend::{Autodiff, LibTorch};
use burn::tensor::Tensor;

use super::shim;

/// burn fixes an operation's number of inputs, so shorter lists are filled up with constants.
const MOST_INPUTS: usize = 27;

/// An input of any rank.
pub struct Operand {
    tensor: TchTensor,
    guard: NodeGuard,
    is_tracked: bool,
}

impl Operand {
    pub fn new<const D: usize>(tensor: Tensor<D>) -> Self {
        let primitive = tensor.autodiff().try_into_primitive::<Autodiff<LibTorch>>().expect("a LibTorch tensor");
        let is_tracked = primitive.is_tracked();
        let (tensor, guard) = primitive.into_parts();
        Self { tensor, guard, is_tracked }
    }
}

pub fn untracked(tensor: Tensor<1>) -> TchTensor {
    tensor.without_autodiff().try_into_primitive::<LibTorch>().expect("a LibTorch tensor")
}

/// `compute` gets the operands in order, and must return a new tensor.
pub fn run(mut operands: Vec<Operand>, compute: impl FnOnce(&[tch::Tensor]) -> tch::Tensor) -> Tensor<2> {
    let leaf = |operand: &Operand| operand.tensor.tensor.detach().set_requires_grad(operand.is_tracked);
    let leaves: Vec<_> = operands.iter().map(leaf).collect();
    let root = compute(&leaves);
    let output = TchTensor::new(root.detach());
    if !operands.iter().any(|operand| operand.is_tracked) {
        return Tensor::from_primitive::<LibTorch>(output);
    }

    let constant = Tensor::<2>::from_primitive::<LibTorch>(output.clone());
    operands.resize_with(MOST_INPUTS.max(operands.len()), || Operand::new(constant.clone()));
    let (mut held, guards): (Vec<_>, Vec<_>) =
        operands.into_iter().map(|operand| (operand.tensor, operand.guard)).unzip();
    held.push(output.clone());
    let guards: [NodeGuard; MOST_INPUTS] = guards.try_into().unwrap_or_else(|_| panic!("no kernel has more inputs"));
    let graph =
        Graph { root: TchTensor::new(root), leaves: leaves.into_iter().map(TchTensor::new).collect(), _held: held };
    Tensor::from_primitive::<Autodiff<LibTorch>>(
        match Bridge.prepare::<NoCheckpointing>(guards).compute_bound().stateful() {
            OpsKind::Tracked(operation) => operation.finish(Arc::new(graph), output),
            OpsKind::UnTracked(operation) => operation.finish(output),
        },
    )
}

#[derive(Debug)]
struct Graph {
    root: TchTensor,
    leaves: Vec<TchTensor>,
    /// burn overwrites a tensor that it believes to be unshared, even one that LibTorch saved for the backward pass.
    _held: Vec<TchTensor>,
}

#[derive(Debug)]
struct Bridge;

impl Backward<LibTorch, MOST_INPUTS> for Bridge {
    type State = Arc<Graph>;

    fn backward(self, ops: Ops<Self::State, MOST_INPUTS>, grads: &mut Gradients, _: &mut Checkpointer) {
        let seed = grads.consume::<LibTorch>(&ops.node);
        let tracked = ops
            .parents
            .iter()
            .zip(&ops.state.leaves)
            .filter_map(|(parent, leaf)| Some((parent.as_ref()?, &leaf.tensor)));
        let (parents, leaves): (Vec<_>, Vec<_>) = tracked.unzip();
        let found = shim::gradients(&ops.state.root.tensor, &seed.tensor, &leaves);
        // Gradients can share memory with each other and with the seed. As views of one buffer, burn won't add in place.
        let found: Vec<_> =
            found.into_iter().map(|gradient| TchTensor::partial(gradient, seed.storage.clone())).collect();
        for (parent, gradient) in parents.into_iter().zip(found) {
            grads.register::<LibTorch>(parent.id, gradient);
        }
    }
}
