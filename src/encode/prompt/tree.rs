//! A causal model's states don't depend on what follows, so texts that start alike are read once, as a tree.

use super::prompting::{Continued, Prompted, Prompting};
use crate::encode::{Batch, Run, Term, first_copies};

impl Prompting {
    /// Packs questions in order into batches of at most `budget` tokens. A question is never split. With `counts_shared`,
    /// what it has in common with the question before counts too.
    pub fn pack(&self, prompts: &[Prompted], budget: usize, counts_shared: bool) -> Vec<Batch> {
        let (mut batches, mut start, mut tokens) = (Vec::new(), 0, 0);
        for (index, prompted) in prompts.iter().enumerate() {
            let own = self.tokens_of(prompted);
            let before = prompts[start..index].last().filter(|_| !counts_shared);
            tokens += own - before.map_or(0, |before| self.shared(before.texts[0].read(), prompted.texts[0].read()));
            if tokens > budget && index > start {
                batches.push(self.tree_of(&prompts[start..index]));
                (start, tokens) = (index, own);
            }
        }
        batches.extend((start < prompts.len()).then(|| self.tree_of(&prompts[start..])));
        batches
    }

    /// No fewer than its tree has.
    fn tokens_of(&self, prompted: &Prompted) -> usize {
        let shared = prompted.texts.windows(2).map(|pair| self.shared(pair[0].read(), pair[1].read())).sum::<usize>();
        prompted.texts.iter().map(|text| text.read().len()).sum::<usize>() - shared
    }

    fn shared(&self, a: &[u32], b: &[u32]) -> usize {
        if self.shares { a.iter().zip(b).take_while(|(a, b)| a == b).count() } else { 0 }
    }

    fn tree_of(&self, prompts: &[Prompted]) -> Batch {
        let (mut batch, mut texts) = (Batch::default(), Vec::new());
        for Prompted { texts: own, options, cut } in prompts {
            let first = batch.terms.len();
            texts.extend(own.iter().enumerate().map(|(index, text)| (first + index % options, text)));
            batch.terms.resize(first + options, Vec::new());
            batch.questions.push(*options);
            batch.first_copies.extend(first_copies(&own[..*options]));
            batch.truncated.push(cut.any());
        }
        // In this order, no earlier text has more in common with a text than the one before it.
        texts.sort_by_key(|(_, text)| text.read());
        let (mut before, mut path) = (&[][..], Vec::new());
        for (option, text) in texts {
            let (read, start) = (text.read(), batch.tokens.len());
            let shared = self.shared(std::mem::replace(&mut before, read), read);
            batch.tokens.extend(&read[shared..]);
            batch.positions.extend(shared as u32..read.len() as u32);
            let queries = start..batch.tokens.len();
            match batch.lengths.last_mut().filter(|_| shared > 0) {
                Some(length) => *length += queries.len(),
                None => batch.lengths.push(queries.len()),
            }
            path.truncate(shared);
            path.extend(queries.clone());
            let keys = path.chunk_by(|a, b| a + 1 == *b).map(|rows| rows[0]..rows[0] + rows.len()).collect();
            batch.runs.extend((!queries.is_empty()).then_some(Run { queries, keys }));
            let term = |at: usize| Term { row: path[at - 1], token: text.tokens[at], weight: text.weight };
            batch.terms[option].extend((text.from..text.tokens.len()).map(term));
        }
        batch.types = vec![0; batch.tokens.len()];
        batch
    }
}

impl Continued {
    fn read(&self) -> &[u32] {
        &self.tokens[..self.tokens.len() - 1]
    }
}
