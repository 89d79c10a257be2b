//! A trial's questions as token ids, from the cache where another trial has left them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::Result;
use crate::data::{Cache, Example, Sets, Split};
use crate::encode::{Batch, Encoding, Part, Tokens};
use crate::learner::{Query, Setup};

/// The fields of [`Tokens`] besides the passage.
type StoredQuestion = (Vec<u32>, Option<[Vec<u32>; 2]>, Vec<Vec<u32>>);

pub(super) struct TokenStore {
    encoding: Encoding,
    sets: Sets,
    cache: Cache,
    loaded: HashSet<(String, Split)>,
    /// By [`Example::address`], which stays taken while the example is held.
    known: HashMap<(usize, usize), (Example, Arc<Tokens>)>,
}

impl TokenStore {
    pub fn new(setup: &Setup<'_>, encoding: Encoding) -> Result<Self> {
        // A prompt tokenizes its own text, so a whole split's tokens would save it little.
        let sets = setup
            .data
            .sets
            .filter(|_| !encoding.layout.is_for_language_models())
            .cloned()
            .unwrap_or_default();
        let cache = setup.context.cache.clone();
        let mut tokens = Self {
            encoding,
            sets,
            cache,
            loaded: HashSet::new(),
            known: HashMap::new(),
        };
        setup
            .data
            .trained
            .iter()
            .try_for_each(|set| tokens.load(set, Split::Train))?;
        Ok(tokens)
    }

    pub fn for_each_batch(
        &mut self,
        questions: &[Query<'_>],
        take: impl FnMut(Batch) -> Result<()>,
    ) -> Result<()> {
        for query in questions {
            if let (Some(split), false) = (query.example.passage().split, self.knows(query.example))
            {
                self.load(query.set(), split)?;
            }
        }
        let examples: Vec<_> = questions
            .iter()
            .map(|query| query.example.clone())
            .collect();
        let new: Vec<_> = examples
            .iter()
            .filter(|example| !self.knows(example))
            .cloned()
            .collect();
        self.remember(&new, self.encoding.tokenize(&new)?);
        let tokens: Vec<_> = examples
            .iter()
            .map(|example| self.known[&example.address()].1.clone())
            .collect();
        // Only an augmented copy comes again.
        if self.sets.is_empty() {
            self.known.clear();
        }
        self.encoding.for_each_batch(&examples, &tokens, take)
    }

    /// The batches that a head would get which reads these parts.
    pub fn batches_reading(
        &mut self,
        questions: &[Query<'_>],
        parts: Vec<Part>,
    ) -> Result<Vec<Batch>> {
        let own = std::mem::replace(&mut self.encoding.context.reads, parts);
        let batches = self.batches(questions);
        self.encoding.context.reads = own;
        batches
    }

    pub fn batches(&mut self, questions: &[Query<'_>]) -> Result<Vec<Batch>> {
        let mut batches = Vec::new();
        self.for_each_batch(questions, |batch| {
            batches.push(batch);
            Ok(())
        })?;
        Ok(batches)
    }

    fn knows(&self, example: &Example) -> bool {
        self.known.contains_key(&example.address())
    }

    fn load(&mut self, name: &str, split: Split) -> Result<()> {
        let Some(set) = self
            .sets
            .get(name)
            .cloned()
            .filter(|_| self.loaded.insert((name.to_owned(), split)))
        else {
            return Ok(());
        };
        let key = (
            "tokens",
            split,
            &self.encoding.context.tokenizer.fingerprint,
            &self.encoding.context.omit,
        );
        let stored = self.cache.get_or_make(&set, &key, || {
            self.encoding.tokenize(set.split(split)).map(store)
        })?;
        let tokens = stored
            .into_iter()
            .flat_map(|(passage, questions)| restore(passage.into(), questions));
        self.remember(set.split(split), tokens);
        Ok(())
    }

    fn remember(&mut self, examples: &[Example], tokens: impl IntoIterator<Item = Tokens>) {
        let entry = |(example, tokens): (&Example, Tokens)| {
            (example.address(), (example.clone(), Arc::new(tokens)))
        };
        self.known.extend(examples.iter().zip(tokens).map(entry));
    }
}

fn store(mut all: Vec<Tokens>) -> Vec<(Vec<u32>, Vec<StoredQuestion>)> {
    let of_question = |tokens: &mut Tokens| {
        (
            std::mem::take(&mut tokens.question),
            tokens.around_blank.take(),
            std::mem::take(&mut tokens.options),
        )
    };
    let of_passage = |run: &mut [Tokens]| {
        (
            run[0].passage.to_vec(),
            run.iter_mut().map(of_question).collect(),
        )
    };
    all.chunk_by_mut(|a, b| Arc::ptr_eq(&a.passage, &b.passage))
        .map(of_passage)
        .collect()
}

fn restore(passage: Arc<[u32]>, questions: Vec<StoredQuestion>) -> impl Iterator<Item = Tokens> {
    questions
        .into_iter()
        .map(move |(question, around_blank, options)| Tokens {
            passage: passage.clone(),
            question,
            around_blank,
            options,
        })
}
