//! Parameters addressed by path.

use burn::module::{Module, ModuleMapper, ModuleVisitor, Param};
use burn::tensor::{Device, Tensor, TensorData};
use indexmap::IndexMap;

/// Named tensors of any rank.
#[derive(Clone, Debug, Default)]
pub(crate) struct Weights(pub(crate) IndexMap<String, Weight>);

/// Kept flat, so that saving, freezing and the optimiser need not know a rank.
#[derive(Clone, Debug)]
pub(crate) struct Weight {
    pub values: Tensor<1>,
    pub shape: Vec<usize>,
}

impl Weight {
    pub fn new(values: Vec<f32>, shape: Vec<usize>, device: &Device) -> Self {
        let flat = [values.len()];
        Self {
            values: Tensor::from_data(TensorData::new(values, flat), device),
            shape,
        }
    }

    pub fn with(&self, values: Tensor<1>) -> Self {
        Self {
            values,
            shape: self.shape.clone(),
        }
    }
}

pub(crate) fn to_host<const D: usize>(tensor: Tensor<D>) -> Vec<f32> {
    tensor
        .into_data()
        .try_into_vec()
        .expect("tensors outside the kernels are f32")
}

impl Weights {
    /// # Panics
    /// If there is none, or its rank is not `D`.
    pub fn get<const D: usize>(&self, name: &str) -> Tensor<D> {
        let weight = self
            .0
            .get(name)
            .unwrap_or_else(|| panic!("the weight `{name}` was not declared"));
        let shape: [usize; D] = weight.shape[..]
            .try_into()
            .unwrap_or_else(|_| panic!("`{name}` has another rank"));
        weight.values.clone().reshape(shape)
    }

    pub(super) fn find<const D: usize>(&self, name: &str) -> Option<Tensor<D>> {
        self.0.contains_key(name).then(|| self.get(name))
    }

    /// A module's parameters, by their paths below `prefix`.
    pub(crate) fn from_module(module: &impl Module, prefix: &str) -> Self {
        let mut walk = Walk {
            path: vec![prefix.to_owned()],
            weights: Self::default(),
        };
        module.visit(&mut walk);
        walk.weights
    }

    /// The module with these weights in place of its parameters.
    pub(crate) fn bind<M: Module>(&self, module: &M, prefix: &str) -> M {
        module.clone().map(&mut Walk {
            path: vec![prefix.to_owned()],
            weights: self,
        })
    }

    /// The same weights, with those that `trains` picks recording their gradients.
    pub(crate) fn tracked(&self, trains: impl Fn(&str) -> bool) -> Self {
        let mut tracked = self.clone();
        for (_, weight) in tracked.0.iter_mut().filter(|(name, _)| trains(name)) {
            weight.values = weight.values.clone().autodiff().require_grad();
        }
        tracked
    }

    /// The gradient of `loss` for each tracked weight that it depends on.
    pub(crate) fn gradients(&self, loss: &Tensor<1>) -> Self {
        let mut found = loss.backward();
        let tracked = self
            .0
            .iter()
            .filter(|(_, weight)| weight.values.is_autodiff());
        let gradient = |(name, weight): (&String, &Weight)| {
            Some((
                name.clone(),
                weight.with(weight.values.grad_remove(&mut found)?.without_autodiff()),
            ))
        };
        Self(tracked.filter_map(gradient).collect())
    }

    /// Adds name by name, taking over the names that only `other` has.
    pub(crate) fn add(mut self, other: Self) -> Self {
        for (name, mut weight) in other.0 {
            if let Some(sum) = self.0.swap_remove(&name) {
                weight.values = sum.values + weight.values;
            }
            self.0.insert(name, weight);
        }
        self
    }
}

struct Walk<W> {
    path: Vec<String>,
    weights: W,
}

impl ModuleVisitor for Walk<Weights> {
    fn enter_module(&mut self, name: &str, _: &str) {
        self.path.push(name.to_owned());
    }

    fn exit_module(&mut self, _: &str, _: &str) {
        self.path.pop();
    }

    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        let tensor = param.val().without_autodiff();
        let shape = tensor.dims().to_vec();
        // Through the host, so that each weight is contiguous and shares its memory with no other.
        let weight = Weight::new(to_host(tensor.clone()), shape, &tensor.device());
        self.weights.0.insert(self.path.join("."), weight);
    }
}

impl ModuleMapper for Walk<&Weights> {
    fn enter_module(&mut self, name: &str, _: &str) {
        self.path.push(name.to_owned());
    }

    fn exit_module(&mut self, _: &str, _: &str) {
        self.path.pop();
    }

    fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        Param::initialized(param.id, self.weights.get(&self.path.join(".")))
    }
}

/// A weight that a checkpoint must hold.
#[derive(Clone, Debug)]
pub(crate) struct WeightSpec {
    /// Its name in Transformers' multiple-choice model.
    pub name: String,
    pub shape: Vec<usize>,
    pub role: Role,
}

/// Where a weight sits, which decides when it is frozen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// Frozen by `freeze_embeddings`.
    Embedding,
    /// In this layer, counted from 0 at the bottom. Frozen by `freeze_layers`.
    Layer(usize),
    /// Used for the summary alone. A pretrained checkpoint may lack all of these; they then start at random.
    Pooler,
    /// After the last layer. Only an adapter freezes it.
    Top,
}
