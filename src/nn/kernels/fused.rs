//! The embeddings and a whole layer, each as one operation with its backward pass written out.

use super::dropout::Dropout;
use super::engine::{Attending, Engine, Normalizing};
use crate::nn::layers::Activation;

/// Where a weight and its bias lie among an operation's inputs.
pub type Pair = [usize; 2];

/// The gradient of each input, as far as it is known.
pub struct Gradients<M> {
    pub wanted: Vec<bool>,
    pub found: Vec<Option<M>>,
}

/// Takes the output's gradient, and fills in those that are wanted.
pub type Back<M> = Box<dyn FnOnce(M, &mut Gradients<M>) + Send>;

pub trait Operation: Clone + Send + 'static {
    fn forward<E: Engine>(self, engine: E, inputs: &[E::Matrix]) -> (E::Matrix, Back<E::Matrix>);
}

#[derive(Clone)]
pub struct Embed {
    /// Two or more tables, each with the row that every token takes.
    pub lookups: Vec<(usize, Vec<usize>)>,
    pub norm: Pair,
    pub epsilon: f32,
    pub dropout: Dropout,
}

impl Operation for Embed {
    fn forward<E: Engine>(self, engine: E, inputs: &[E::Matrix]) -> (E::Matrix, Back<E::Matrix>) {
        let mut terms = self.lookups.iter().map(|(table, rows)| engine.take_rows(&inputs[*table], rows));
        let words = terms.next().expect("there is a word table");
        let rest = terms.reduce(|sum, term| engine.add(&sum, &term)).expect("there is a position table");
        let (how, inputs) = (Normalizing { epsilon: self.epsilon, dropout: Dropout::OFF }, inputs.to_vec());
        let terms = [engine.working(&words), engine.working(&rest)];
        let [output, sum] = engine.normalize(terms.each_ref(), self.norm.map(|at| &inputs[at]), how);
        let output = engine.dropout(&output, self.dropout);
        let back = move |gradient, gradients: &mut Gradients<_>| {
            let gradient = engine.dropout(&gradient, self.dropout);
            let found = engine.normalize_back(&sum, &inputs[self.norm[0]], &gradient, how);
            gradients.set_pair(self.norm, || found.scale, || found.shift);
            for (table, rows) in self.lookups {
                gradients.set(table, || engine.spread_rows(&inputs[table], &rows, &found.residual));
            }
        };
        (output, Box::new(back))
    }
}

#[derive(Clone)]
pub struct Layer {
    pub input: usize,
    /// The rows of the input that get an output, unless all do.
    pub rows: Option<Vec<usize>>,
    pub attentions: Vec<Attention>,
    pub attention_norm: (Pair, Normalizing),
    pub expand: Pair,
    pub activation: Activation,
    pub contract: Pair,
    pub output_norm: (Pair, Normalizing),
}

#[derive(Clone)]
pub struct Attention {
    /// The input that keys and values come from.
    pub memory: usize,
    /// Query, key, value and output.
    pub projections: [Pair; 4],
    pub how: Attending,
}

impl Operation for Layer {
    fn forward<E: Engine>(self, engine: E, inputs: &[E::Matrix]) -> (E::Matrix, Back<E::Matrix>) {
        let (attended, attention_back) = self.attend(engine, inputs);
        self.feed_forward(engine, inputs, attended, attention_back)
    }
}

impl Layer {
    fn attend<E: Engine>(&self, engine: E, inputs: &[E::Matrix]) -> (E::Matrix, Back<E::Matrix>) {
        let (input, rows, all) = (self.input, self.rows.clone(), engine.working(&inputs[self.input]));
        let asking = rows.as_ref().map_or_else(|| all.clone(), |rows| engine.take_rows(&all, rows));
        let (mut branches, mut kept) = (Vec::new(), Vec::new());
        for Attention { memory, projections, how } in &self.attentions {
            let remembered = engine.working(&inputs[*memory]);
            let [query, key, value, output] = projections.map(|pair| Dense::new(engine, inputs, pair));
            let projected = [query.forward(&asking), key.forward(&remembered), value.forward(&remembered)];
            let (context, back) = engine.attend(projected, how);
            branches.push(output.forward(&context));
            kept.push((*memory, remembered, [query, key, value, output], context, back));
        }
        let branch = branches.into_iter().reduce(|sum, branch| engine.add(&sum, &branch)).expect("a layer attends");
        let (output, norm) = Norm::forward(engine, inputs, self.attention_norm, [&asking, &branch]);

        let back = move |gradient, gradients: &mut Gradients<_>| {
            let [mut of_asking, of_branch, bias] = norm.back(&gradient, gradients);
            let mut of_memories = Vec::new();
            for (memory, remembered, [query, key, value, output], context, back) in kept {
                output.learn(&context, &of_branch, Some(bias.clone()), gradients);
                let [of_query, of_key, of_value] = back(&output.back(&of_branch, None));
                query.learn(&asking, &of_query, None, gradients);
                if gradients.wanted[input] {
                    of_asking = query.back(&of_query, Some(of_asking));
                }
                for (dense, gradient) in [(key, of_key), (value, of_value)] {
                    dense.learn(&remembered, &gradient, None, gradients);
                    of_memories.extend(gradients.wanted[memory].then_some((memory, dense, gradient)));
                }
            }
            gradients.set(input, || match rows {
                Some(rows) => engine.spread_rows(&all, &rows, &of_asking),
                None => of_asking,
            });
            // In self-attention the memory is the input, so these add to the gradient above.
            for (memory, dense, gradient) in of_memories {
                gradients.found[memory] = Some(dense.back(&gradient, gradients.found[memory].take()));
            }
        };
        (output, Box::new(back))
    }

    /// `input_back` takes the gradient of `input` further.
    fn feed_forward<E: Engine>(
        &self,
        engine: E,
        inputs: &[E::Matrix],
        input: E::Matrix,
        input_back: Back<E::Matrix>,
    ) -> (E::Matrix, Back<E::Matrix>) {
        let [expand, contract] = [self.expand, self.contract].map(|pair| Dense::new(engine, inputs, pair));
        let (expanded, activation) = (expand.forward(&input), self.activation);
        let branch = contract.forward(&engine.activate(&expanded, activation));
        let (output, norm) = Norm::forward(engine, inputs, self.output_norm, [&input, &branch]);

        let back = move |gradient, gradients: &mut Gradients<_>| {
            let [of_input, of_branch, contract_bias] = norm.back(&gradient, gradients);
            let [activated, of_expanded, expand_bias] =
                engine.activate_back(&expanded, &contract.back(&of_branch, None), activation);
            contract.learn(&activated, &of_branch, Some(contract_bias), gradients);
            expand.learn(&input, &of_expanded, Some(expand_bias), gradients);
            let of_input = expand.back(&of_expanded, Some(of_input));
            drop((input, expanded, activated, of_expanded, of_branch));
            input_back(of_input, gradients);
        };
        (output, Box::new(back))
    }
}

struct Dense<E: Engine> {
    engine: E,
    pair: Pair,
    weight: E::Matrix,
    bias: E::Matrix,
}

impl<E: Engine> Dense<E> {
    fn new(engine: E, inputs: &[E::Matrix], pair: Pair) -> Self {
        let [weight, bias] = pair.map(|at| engine.working(&inputs[at]));
        Self { engine, pair, weight, bias }
    }

    fn forward(&self, input: &E::Matrix) -> E::Matrix {
        self.engine.dense(input, &self.weight, &self.bias)
    }

    fn back(&self, gradient: &E::Matrix, onto: Option<E::Matrix>) -> E::Matrix {
        self.engine.input_gradient(gradient, &self.weight, onto)
    }

    /// Finds the gradients of weight and bias. `sums` are the column sums of `gradient`, if they are known.
    fn learn(
        &self,
        input: &E::Matrix,
        gradient: &E::Matrix,
        sums: Option<E::Matrix>,
        gradients: &mut Gradients<E::Matrix>,
    ) {
        let bias = || sums.unwrap_or_else(|| self.engine.column_sums(gradient));
        gradients.set_pair(self.pair, || self.engine.weight_gradient(gradient, input), bias);
    }
}

struct Norm<E: Engine> {
    engine: E,
    pair: Pair,
    how: Normalizing,
    scale: E::Matrix,
    sum: E::Matrix,
}

impl<E: Engine> Norm<E> {
    fn forward(
        engine: E,
        inputs: &[E::Matrix],
        (pair, how): (Pair, Normalizing),
        terms: [&E::Matrix; 2],
    ) -> (E::Matrix, Self) {
        let [output, sum] = engine.normalize(terms, pair.map(|at| &inputs[at]), how);
        (output, Self { engine, pair, how, scale: inputs[pair[0]].clone(), sum })
    }

    /// The gradients of the residual, of the branch, and of the branch's bias.
    fn back(self, gradient: &E::Matrix, gradients: &mut Gradients<E::Matrix>) -> [E::Matrix; 3] {
        let found = self.engine.normalize_back(&self.sum, &self.scale, gradient, self.how);
        gradients.set_pair(self.pair, || found.scale, || found.shift);
        [found.residual, found.branch, found.bias]
    }
}

impl<M> Gradients<M> {
    fn set(&mut self, input: usize, gradient: impl FnOnce() -> M) {
        self.found[input] = self.wanted[input].then(gradient);
    }

    fn set_pair(&mut self, pair: Pair, weight: impl FnOnce() -> M, bias: impl FnOnce() -> M) {
        self.set(pair[0], weight);
        self.set(pair[1], bias);
    }
}
