//! A language model's scores in two steps: the log-probabilities of its tokens, and what its head makes of those.
//!
//! The first step is the same for every head, so trials that differ only there take it once between them.

use super::tokens::TokenStore;
use crate::Result;
use crate::base::fingerprint;
use crate::base::stop::Stop;
use crate::data::{Cache, Sets};
use crate::encode::{Batch, Part};
use crate::learner::Query;
use crate::nn;

/// Where a model whose weights never change leaves its log-probabilities.
pub(super) struct PassCache {
    pub cache: Cache,
    pub sets: Sets,
    /// The hash of its arithmetic.
    pub arithmetic: String,
    /// The hash of its weights. Nothing is shared without it.
    pub checkpoint: Option<String>,
}

pub(super) struct Scorer<'a> {
    pub network: &'a nn::Model,
    pub tokens: &'a mut TokenStore,
    pub passes: &'a PassCache,
    pub stop: &'a Stop,
}

impl Scorer<'_> {
    /// Hands `take` each batch, and the scores of its options.
    pub fn score(
        &mut self,
        questions: &[Query<'_>],
        mut take: impl FnMut(&Batch, Vec<f32>) -> Result<()>,
    ) -> Result<()> {
        // Options without a context get a pass of their own, so that they change no batch of the other.
        let (apart, together): (Vec<_>, Vec<_>) = self
            .network
            .reads()
            .iter()
            .partition(|&&part| part == Part::Unconditional);
        let mut unconditional = Vec::new();
        for (batch, log_probs) in self.pass(questions, apart)? {
            let options = batch.options.into_iter();
            unconditional.extend(options.map(|ranges| log_probs[ranges.unconditional].to_vec()));
        }
        let mut unconditional = unconditional.into_iter();
        for (mut batch, mut log_probs) in self.pass(questions, together)? {
            for (ranges, own) in batch.options.iter_mut().zip(&mut unconditional) {
                ranges.unconditional = log_probs.len()..log_probs.len() + own.len();
                log_probs.extend(own);
            }
            take(&batch, self.network.scores_from(log_probs, &batch.options))?;
        }
        Ok(())
    }

    /// Each batch, with the log-probabilities of the tokens in these parts.
    fn pass(
        &mut self,
        questions: &[Query<'_>],
        parts: Vec<Part>,
    ) -> Result<Vec<(Batch, Vec<f32>)>> {
        let Some(first) = questions.first().filter(|_| !parts.is_empty()) else {
            return Ok(Vec::new());
        };
        let batches = self.tokens.batches_reading(questions, parts)?;
        let compute = || {
            let of_batch = |batch| self.stop.check().map(|()| self.network.log_probs(batch));
            batches.iter().map(of_batch).collect::<Result<Vec<_>>>()
        };
        let PassCache {
            cache,
            sets,
            arithmetic,
            checkpoint,
        } = self.passes;
        let log_probs = match checkpoint.as_ref().zip(sets.get(first.set())) {
            Some((checkpoint, set)) => {
                let inputs: Vec<_> = batches.iter().map(hash_inputs).collect();
                let key = ("log-probabilities", checkpoint, arithmetic, inputs);
                cache.get_or_make_once(set, &key, self.stop, compute)?
            }
            None => compute()?,
        };
        Ok(batches.into_iter().zip(log_probs).collect())
    }
}

/// Of all that a forward pass reads.
fn hash_inputs(batch: &Batch) -> String {
    let segments = batch.segments.iter().map(|one| (&one.queries, &one.keys));
    let targets = batch.targets.iter().map(|one| (one.row, one.token));
    fingerprint::hash(&(
        &batch.tokens,
        &batch.positions,
        &batch.lengths,
        Vec::from_iter(segments),
        Vec::from_iter(targets),
    ))
}
