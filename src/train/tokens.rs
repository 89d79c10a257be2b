//! A trial's questions as token ids, from the cache where another trial has left them.

use std::sync::Arc;

use super::Recipe;
use crate::Result;
use crate::curriculum::Pool;
use crate::data::Cache;
use crate::data::Split;
use crate::encode::{Encoding, Tokens};

/// A passage, and for each question on it the other fields of [`Tokens`].
type Stored = (Vec<u32>, Vec<(Vec<u32>, Option<[Vec<u32>; 2]>, Vec<Vec<u32>>)>);

impl Recipe {
    pub(super) fn tokens(&self, cache: &Cache, encoding: &Encoding, set: &str, split: Split) -> Result<Vec<Tokens>> {
        let (set, key) = (&self.sets[set], ("tokens", split, &self.inputs.checkpoint, &encoding.omit));
        let stored = cache.get_or_make(set, &key, || encoding.tokenize(set.split(split)).map(store))?;
        Ok(stored.into_iter().flat_map(restore).collect())
    }

    /// Augmented copies differ with the seed, so they are not kept.
    pub(super) fn pool_tokens(&self, cache: &Cache, encoding: &Encoding, pool: &Pool) -> Result<Vec<Tokens>> {
        let mut tokens = Vec::with_capacity(pool.examples.len());
        for (set, range) in &pool.sets {
            tokens.extend(self.tokens(cache, encoding, set, Split::Train)?);
            tokens.extend(encoding.tokenize(&pool.examples[tokens.len()..range.end])?);
        }
        Ok(tokens)
    }
}

fn store(mut all: Vec<Tokens>) -> Vec<Stored> {
    let of_question = |tokens: &mut Tokens| {
        (std::mem::take(&mut tokens.question), tokens.around_blank.take(), std::mem::take(&mut tokens.options))
    };
    let of_passage = |run: &mut [Tokens]| (run[0].passage.to_vec(), run.iter_mut().map(of_question).collect());
    all.chunk_by_mut(|a, b| Arc::ptr_eq(&a.passage, &b.passage)).map(of_passage).collect()
}

fn restore((passage, questions): Stored) -> impl Iterator<Item = Tokens> {
    let passage: Arc<[u32]> = passage.into();
    questions.into_iter().map(move |(question, around_blank, options)| Tokens {
        passage: passage.clone(),
        question,
        around_blank,
        options,
    })
}
