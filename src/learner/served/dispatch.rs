//! Many requests, several at a time, each tried again while its fault may pass.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use super::client::{Client, Failure, FailureKind};
use super::cut_prompts::CutDetector;
use super::protocol::{Completion, Request};
use crate::base::crash::catching;
use crate::base::stop::Stop;
use crate::learner::{Update, Watcher};
use crate::{Error, Problem, Result};

const POLL: Duration = Duration::from_millis(20);
/// After an interruption, how long the replies that are paid for already are awaited.
const GRACE: Duration = Duration::from_secs(10);
/// Rather than wait longer than this at a server's bidding, the trial fails.
const MAX_WAIT: Duration = Duration::from_secs(600);
/// A server that has never answered is more likely absent than busy.
const MAX_RETRIES_WHILE_ABSENT: u32 = 2;
const MESSAGE_EVERY: Duration = Duration::from_secs(30);

pub(super) struct Dispatcher {
    server: Arc<(Client, CutDetector)>,
    concurrency: usize,
    retries: u32,
    stop: Stop,
    /// How many have come so far.
    replies: usize,
    last_message: Option<Instant>,
}

/// The requests of one call, by their indices.
pub(super) trait Work {
    fn request(&self, index: usize) -> Result<Request>;
    /// No further request is sent before this has returned.
    fn store(&mut self, index: usize, completion: Completion) -> Result<()>;
    fn blame(&self, index: usize, problem: Problem) -> Error;
}

struct Attempt {
    index: usize,
    failures: u32,
    /// How many replies had come when it last failed.
    replies_seen: usize,
    not_before: Instant,
}

impl Dispatcher {
    pub fn new(client: Client, concurrency: usize, retries: u32, stop: Stop) -> Self {
        Self {
            server: Arc::new((client, CutDetector::default())),
            concurrency,
            retries,
            stop,
            replies: 0,
            last_message: None,
        }
    }

    /// After an error it sends no more, and still stores the replies that are under way.
    pub fn run(&mut self, count: usize, work: &mut impl Work, watch: Watcher<'_>) -> Result<()> {
        let (sender, results) = mpsc::channel();
        let mut unsent = 0..count;
        // Those that are not under way hold their places too, so a failing server is not sent the whole queue.
        let mut waiting = Vec::new();
        let mut under_way = 0;
        let mut paused_until = Instant::now();
        let mut interrupted = None;
        let mut ending = Ok(());
        let mut done = 0;
        watch(Update::Answered { done, of: count });
        while done < count {
            let now = Instant::now();
            if self.stop.is_raised() {
                ending = ending.and(Err(Error::Interrupted));
                interrupted.get_or_insert(now);
            }
            let free = self.concurrency - under_way - waiting.len();
            waiting.extend(unsent.by_ref().take(free).map(|index| Attempt {
                index,
                failures: 0,
                replies_seen: 0,
                not_before: now,
            }));
            if ending.is_ok() && now >= paused_until {
                for attempt in waiting.extract_if(.., |attempt| attempt.not_before <= now) {
                    self.send(work.request(attempt.index)?, attempt, sender.clone());
                    under_way += 1;
                }
            }
            if ending.is_err() && (under_way == 0 || interrupted.is_some_and(|at| now - at > GRACE))
            {
                break;
            }
            let Ok((mut attempt, result)) = results.recv_timeout(POLL) else {
                continue;
            };
            under_way -= 1;
            match result {
                Ok(completion) => {
                    ending = ending.and(work.store(attempt.index, completion));
                    self.replies += 1;
                    done += 1;
                    watch(Update::Answered { done, of: count });
                }
                Err(_) if ending.is_err() => {}
                Err(failure) => match self.schedule_retry(&mut attempt, &failure, watch) {
                    Ok(()) => {
                        // What the server asks of one request holds for all.
                        if failure.wait.is_some() || failure.kind == FailureKind::RateLimited {
                            paused_until = paused_until.max(attempt.not_before);
                        }
                        waiting.push(attempt);
                    }
                    Err(problem) => ending = Err(work.blame(attempt.index, problem)),
                },
            }
        }
        ending
    }

    /// The thread is not awaited, since a request cannot be called off.
    fn send(
        &self,
        request: Request,
        attempt: Attempt,
        results: mpsc::Sender<(Attempt, Result<Completion, Failure>)>,
    ) {
        let server = self.server.clone();
        std::thread::spawn(move || {
            let (client, cuts) = &*server;
            let ask = || {
                let completion = client.send(&request)?;
                cuts.check(
                    client,
                    &request,
                    completion.reply.prompt_tokens.unwrap_or(0),
                )?;
                Ok(completion)
            };
            let result = catching(ask).unwrap_or_else(|crash| {
                Err(FailureKind::Permanent.with(Problem::new(crash.summary())))
            });
            drop(results.send((attempt, result)));
        });
    }

    /// Fails if the request is given up.
    fn schedule_retry(
        &mut self,
        attempt: &mut Attempt,
        failure: &Failure,
        watch: Watcher<'_>,
    ) -> Result<(), Problem> {
        // While others get through, a rate limit only slows the work.
        if failure.kind == FailureKind::RateLimited && self.replies > attempt.replies_seen {
            attempt.failures = 0;
        }
        let (retries, first_seconds, most_seconds) = match failure.kind {
            FailureKind::Permanent => return Err(failure.problem.clone()),
            FailureKind::Unreachable if self.replies == 0 => {
                (self.retries.min(MAX_RETRIES_WHILE_ABSENT), 0.5, 8.0)
            }
            FailureKind::Unreachable | FailureKind::Transient => (self.retries, 0.5, 8.0),
            // Limits are mostly by the minute.
            FailureKind::RateLimited => (self.retries, 1.0, 30.0),
        };
        let backoff = (first_seconds * f64::from(attempt.failures).exp2()).min(most_seconds);
        let wait = failure.wait.unwrap_or(Duration::from_secs_f64(backoff));
        let told = |lead: String| Problem {
            message: format!("{lead}{}", failure.problem.message),
            ..failure.problem.clone()
        };
        if wait > MAX_WAIT {
            return Err(told(format!(
                "with the demand to wait {} s, ",
                wait.as_secs()
            )));
        } else if attempt.failures >= retries {
            return Err(told(match retries {
                0 => String::new(),
                _ => format!("{} times in a row, ", retries + 1),
            }));
        }
        attempt.failures += 1;
        attempt.replies_seen = self.replies;
        attempt.not_before = Instant::now() + wait;
        if self
            .last_message
            .is_none_or(|last| last.elapsed() >= MESSAGE_EVERY)
        {
            self.last_message = Some(Instant::now());
            let cause = failure.problem.message.lines().next().unwrap_or_default();
            let seconds = wait.as_secs_f64();
            watch(Update::Message(format!(
                "{cause}; trying again in {seconds:.1} s"
            )));
        }
        Ok(())
    }
}
