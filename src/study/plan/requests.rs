//! What a study has left to ask of its servers, and whether they answer.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde::Serialize;
use serde_json::json;

use super::{Plan, TrialFinder};
use crate::base::error::Problems;
use crate::base::stop::Stop;
use crate::data::Split;
use crate::data::prediction::Reply;
use crate::learner::{Context, Query, terminal_watcher};
use crate::store::Store;
use crate::train::Recipe;
use crate::{Registry, Result};

/// Those of one arm, over all its seeds.
#[derive(Default, Serialize)]
pub(crate) struct Requests {
    pub arm: String,
    pub label: String,
    pub left: usize,
    /// Theirs together, at the tried request's rate for each byte.
    pub prompt_tokens: Option<usize>,
    pub tried: Option<TriedRequest>,
}

#[derive(Serialize)]
pub(crate) struct TriedRequest {
    pub reply: Option<Arc<Reply>>,
    pub names_an_option: bool,
}

struct RequestCounter<'a> {
    context: Context<'a>,
    store: &'a Store,
    finder: TrialFinder<'a>,
    /// Seeds and arms may share a trial.
    counted_trials: HashSet<String>,
    /// By the settings of the learners that have been tried.
    tokens_per_byte: HashMap<String, Option<f64>>,
}

impl Plan<'_> {
    /// Sends the longest request that is left of each served learner. Its trial finds the reply stored.
    pub fn try_requests(&self, registry: &Registry, store: &Store) -> Result<Vec<Requests>> {
        let stop = Stop::default();
        let mut counter = RequestCounter {
            context: self.context(registry, &stop),
            store,
            finder: TrialFinder::new(registry, store),
            counted_trials: HashSet::new(),
            tokens_per_byte: HashMap::new(),
        };
        let mut problems = Problems::default();
        let mut all = Vec::new();
        for ((arm, recipe), label) in self.arms.iter().zip(self.short_names()) {
            if recipe.abilities.sends_requests {
                let mut requests = Requests {
                    arm: arm.name.clone(),
                    label,
                    ..Requests::default()
                };
                let mut seeds = recipe.seeds.iter();
                let counted = seeds.try_for_each(|&seed| counter.add(recipe, seed, &mut requests));
                problems.keep_at(arm.place(&["learner"]), counted);
                all.push(requests);
            }
        }
        problems.check().map(|()| all)
    }
}

impl RequestCounter<'_> {
    fn add(&mut self, recipe: &Recipe, seed: u64, requests: &mut Requests) -> Result<()> {
        let placement = self.finder.place(recipe, seed)?;
        if placement.is_finished || !self.counted_trials.insert(recipe.hash(seed)) {
            return Ok(());
        }
        let reply_log = placement.task.reply_log(self.store, &placement.folder);
        let context = Context {
            reply_log: Some(&reply_log),
            ..self.context
        };
        let learner = context.registry.build(&recipe.settings.learner)?;
        let mut model = learner.start(&recipe.setup(context, seed, &[]))?;
        let omit = &recipe.settings.input.omit;
        let examples = recipe.sets.iter().flat_map(|(name, set)| {
            let evaluated = set.split(Split::Dev).iter().chain(set.split(Split::Test));
            evaluated.map(move |example| (name, example))
        });
        let examples: Vec<_> = examples.collect();
        let questions: Vec<_> = examples
            .iter()
            .map(|(set, example)| Query::new(set, example, omit))
            .collect();
        let mut unasked = model.unasked(&questions)?;
        unasked.sort_by_key(|&(_, bytes)| bytes);

        let settings = json!(recipe.settings.learner).to_string();
        if let Some((index, bytes)) =
            unasked.pop_if(|_| !self.tokens_per_byte.contains_key(&settings))
        {
            // A server that fails is not tried again for the next arm.
            let rate = self.tokens_per_byte.entry(settings.clone()).or_default();
            let (set, example) = examples[index];
            let example = std::slice::from_ref(example);
            let prediction = model
                .predictions(set, example, omit, &terminal_watcher())?
                .remove(0);
            let tokens = prediction
                .reply
                .as_ref()
                .and_then(|reply| reply.prompt_tokens);
            *rate = tokens.map(|tokens| tokens as f64 / bytes as f64);
            requests.tried = Some(TriedRequest {
                names_an_option: prediction.is_answered(),
                reply: prediction.reply,
            });
        }
        requests.left += unasked.len();
        if let Some(Some(rate)) = self.tokens_per_byte.get(&settings) {
            let bytes: usize = unasked.iter().map(|(_, bytes)| bytes).sum();
            *requests.prompt_tokens.get_or_insert(0) += (rate * bytes as f64) as usize;
        }
        Ok(())
    }
}
