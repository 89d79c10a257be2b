//! Runs a [`Fused`] operation on an engine as one step of burn's autodiff.

use std::fmt;
use std::sync::{Arc, Mutex};

use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::NoCheckpointing;
use burn::backend::autodiff::grads::Gradients as Graph;
use burn::backend::autodiff::ops::{Backward, NodeGuard, Ops, OpsKind};
use burn::backend::tensor::FloatTensor;
use burn::backend::{Autodiff, Backend, DispatchKindConversion, DispatchTensor, TensorMetadata};
use burn::tensor::{DType, Tensor};

use super::engine::Engine;
use super::fused::{BackwardFn, Fused, Gradients};
use super::ops::{Input, Inputs};

/// burn fixes an operation's number of inputs, so shorter lists are filled up with constants.
const MAX_INPUTS: usize = 38;

/// An engine that works on the tensors of a back end.
pub trait TensorEngine<B: Backend>: Engine {
    /// The matrix holds on to the tensor, since burn overwrites one that it believes to be unshared.
    fn import(self, tensor: FloatTensor<B>) -> Self::Matrix;

    fn export(self, matrix: Self::Matrix) -> FloatTensor<B>;
}

#[derive(Clone, Copy)]
pub struct RunOptions {
    /// Keep only the inputs, and run forwards again on the way back.
    pub gradient_checkpointing: bool,
    /// The output goes only to another operation, so it may stay in the engine's precision.
    pub is_inner: bool,
}

pub fn run<B: Backend, E: TensorEngine<B>>(
    engine: E,
    operation: impl Fused,
    inputs: Inputs,
    options: RunOptions,
) -> Tensor<2>
where
    DispatchTensor: DispatchKindConversion<B> + DispatchKindConversion<Autodiff<B>>,
{
    let primitive = |input| match input {
        Input::Matrix(matrix) => matrix.autodiff().try_into_primitive::<Autodiff<B>>(),
        Input::Vector(vector) => vector.autodiff().try_into_primitive::<Autodiff<B>>(),
    };
    let open = |input| {
        let tensor = primitive(input).expect("a model's tensors are on one back end");
        let is_tracked = tensor.is_tracked();
        let (tensor, guard) = tensor.into_parts();
        (tensor, guard, is_tracked)
    };
    let (tensors, mut guards, required): (Vec<_>, Vec<_>, Vec<_>) =
        inputs.0.into_iter().map(open).collect();
    let forms: Vec<_> = tensors
        .iter()
        .map(|tensor| (tensor.shape(), tensor.dtype()))
        .collect();
    let matrices: Vec<_> = tensors
        .into_iter()
        .map(|tensor| engine.import(tensor))
        .collect();

    let (output, mut backward) = operation.clone().forward(engine, &matrices);
    let output = engine.export(output);
    let output = if options.is_inner {
        output
    } else {
        cast::<B>(output, DType::F32)
    };
    let constant = Tensor::<2>::from_primitive::<B>(output.clone());
    if !required.contains(&true) {
        return constant;
    }
    if options.gradient_checkpointing {
        let again = move |gradient, computed: &mut Gradients<_>| {
            operation.forward(engine, &matrices).1(gradient, computed)
        };
        backward = Box::new(again) as BackwardFn<_>;
    }
    let step = move |gradient| {
        let mut gradients = Gradients {
            values: vec![None; required.len()],
            required,
        };
        backward(engine.autocast(&engine.import(gradient)), &mut gradients);
        let like_input = |(computed, (shape, dtype)): (Option<_>, _)| {
            computed
                .map(|computed| B::float_reshape(cast::<B>(engine.export(computed), dtype), shape))
        };
        gradients
            .values
            .into_iter()
            .zip(forms)
            .map(like_input)
            .collect()
    };

    guards.resize_with(MAX_INPUTS.max(guards.len()), || {
        open(Input::Matrix(constant.clone())).1
    });
    let guards: [NodeGuard; MAX_INPUTS] = guards
        .try_into()
        .unwrap_or_else(|_| panic!("no kernel has more inputs"));
    let prepared = Backward::<B, MAX_INPUTS>::prepare::<NoCheckpointing>(Bridge, guards);
    Tensor::from_primitive::<Autodiff<B>>(match prepared.compute_bound().stateful() {
        OpsKind::Tracked(node) => {
            node.finish(Step(Arc::new(Mutex::new(Some(Box::new(step))))), output)
        }
        OpsKind::UnTracked(node) => node.finish(output),
    })
}

fn cast<B: Backend>(tensor: FloatTensor<B>, dtype: DType) -> FloatTensor<B> {
    if tensor.dtype() == dtype {
        tensor
    } else {
        B::float_cast(tensor, dtype.into())
    }
}

type FindGradients<T> = Box<dyn FnOnce(T) -> Vec<Option<T>> + Send>;

/// burn wants a state that it can clone and print.
#[derive(Clone)]
struct Step<T>(Arc<Mutex<Option<FindGradients<T>>>>);

impl<T> fmt::Debug for Step<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Step")
    }
}

#[derive(Debug)]
struct Bridge;

impl<B: Backend> Backward<B, MAX_INPUTS> for Bridge {
    type State = Step<FloatTensor<B>>;

    fn backward(self, ops: Ops<Self::State, MAX_INPUTS>, graph: &mut Graph, _: &mut Checkpointer) {
        let step = ops
            .state
            .0
            .lock()
            .ok()
            .and_then(|mut step| step.take())
            .expect("a graph is walked once");
        for (parent, gradient) in ops.parents.iter().zip(step(graph.consume::<B>(&ops.node))) {
            if let (Some(parent), Some(gradient)) = (parent, gradient) {
                graph.register::<B>(parent.id, gradient);
            }
        }
    }
}
