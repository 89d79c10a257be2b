//! Some servers cut a prompt to fit their context, and say so only in their own log. Its count of tokens tells.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::client::{CONTEXT_HINT, Client, Failure, FailureKind};
use super::protocol::Request;
use crate::Problem;

/// No context is this short, so a lower count is a placeholder.
const MIN_CONTEXT: usize = 32;
/// Contexts are multiples of this.
const CONTEXT_STEP: usize = 512;
/// No tokenizer takes fewer.
const MIN_TOKENS_PER_WORD: f64 = 0.75;
const PADDING_WORDS: usize = 64;

#[derive(Default)]
pub(super) struct CutDetector {
    /// The server's context holds at least this many tokens.
    longest_read: AtomicUsize,
}

impl CutDetector {
    /// `tokens` is how many the server says that it has read of the request.
    pub fn check(&self, client: &Client, request: &Request, tokens: usize) -> Result<(), Failure> {
        if tokens < MIN_CONTEXT {
            return Ok(());
        }
        let words = request.prompt_words();
        let is_longest = self.longest_read.fetch_max(tokens, Ordering::Relaxed) <= tokens;
        // A server may keep one token free for the reply.
        let fills_a_context = (tokens + 1) % CONTEXT_STEP <= 1;
        let is_suspect = is_longest && (fills_a_context || tokens < words);
        if (tokens as f64) < MIN_TOKENS_PER_WORD * words as f64
            || (is_suspect && !self.reads_more(client, request, tokens)?)
        {
            let problem = Problem::new(format!(
                "the server cut a prompt of {words} words to {tokens} tokens, without saying so"
            ));
            return Err(FailureKind::Permanent.with(problem.hint(CONTEXT_HINT)));
        }
        Ok(())
    }

    /// Whether a longer prompt has a higher count. A server that refuses it does not cut.
    fn reads_more(
        &self,
        client: &Client,
        request: &Request,
        tokens: usize,
    ) -> Result<bool, Failure> {
        match client.send(&request.padded(&"and ".repeat(PADDING_WORDS))) {
            Ok(completion) => {
                let more = completion.reply.prompt_tokens.unwrap_or(tokens);
                self.longest_read.fetch_max(more, Ordering::Relaxed);
                Ok(more > tokens)
            }
            Err(failure) if failure.kind == FailureKind::Permanent => Ok(true),
            Err(failure) => Err(failure),
        }
    }
}
