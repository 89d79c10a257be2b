//! Questions to requests, and replies to answers. Each reply is stored as it comes, under the hash of its prompt.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::client::Client;
use super::dispatch::{Dispatcher, Work};
use super::protocol::{Completion, Request};
use super::{Method, Served, is_chat};
use crate::base::fingerprint;
use crate::base::terminal::on_one_line;
use crate::data::stated_choice::{opening_choice, stated_choice};
use crate::encode::{Prompt, Wording};
use crate::learner::journal::Journal;
use crate::learner::{Answer, Description, Model, Query, Setup, Update, Watcher};
use crate::{Error, Problem, Result, Seed};

/// With less of the probability than this, the letters' order is noise: the model is about to think, or to refuse.
const MIN_LETTER_PROBABILITY: f64 = 1e-4;
/// If none of this many first replies has the letters' probabilities, no later one will.
const MAX_FRUITLESS_REPLIES: usize = 16;

pub(super) struct ServedModel {
    dispatcher: Dispatcher,
    conversation: Conversation,
    has_asked: bool,
}

/// What is said to the server, and what it has replied.
struct Conversation {
    settings: Served,
    prompt: Prompt,
    seed: Seed,
    journal: Option<Journal>,
    completions: HashMap<String, Completion>,
    /// As the server names it.
    answering_model: Option<String>,
    has_warned: bool,
}

struct Unasked<'a> {
    conversation: &'a mut Conversation,
    questions: IndexMap<String, Query<'a>>,
    watch: Watcher<'a>,
}

impl ServedModel {
    pub fn new(settings: &Served, prompt: Prompt, setup: &Setup<'_>) -> Result<Self> {
        let context = setup.context;
        let client = Client::new(settings, is_chat(&prompt), &context.compute.api_keys)?;
        let journal = context.reply_log.map(|path| Journal(path.to_owned()));
        let completions: HashMap<String, Completion> =
            journal.iter().flat_map(Journal::read).collect();
        let mut replies = completions.values().map(|completion| &completion.reply);
        Ok(Self {
            dispatcher: Dispatcher::new(
                client,
                settings.concurrency.get(),
                settings.retries,
                context.stop.clone(),
            ),
            conversation: Conversation {
                settings: settings.clone(),
                prompt,
                seed: setup.seed().of("sampling"),
                answering_model: replies.find_map(|reply| reply.model.clone()),
                has_warned: false,
                journal,
                completions,
            },
            has_asked: false,
        })
    }
}

impl Model for ServedModel {
    fn probabilities(&mut self, questions: &[Query<'_>]) -> Result<Vec<Answer>> {
        self.answer_watched(questions, &drop)
    }

    fn answer_watched(
        &mut self,
        questions: &[Query<'_>],
        watch: Watcher<'_>,
    ) -> Result<Vec<Answer>> {
        let conversation = &mut self.conversation;
        let keys = conversation.keys(questions)?;
        let unasked = conversation.unasked(&keys);
        conversation.check_for_letters()?;
        if !unasked.is_empty() {
            // No reply is paid for that could not be kept.
            conversation.journal.iter().try_for_each(Journal::create)?;
            if !std::mem::replace(&mut self.has_asked, true) {
                let Served { model, url, .. } = &conversation.settings;
                watch(Update::Message(format!(
                    "asking `{}` at {url}",
                    on_one_line(model)
                )));
            }
            let question = |&index: &usize| (keys[index].clone(), questions[index]);
            let mut work = Unasked {
                conversation,
                questions: unasked.iter().map(question).collect(),
                watch,
            };
            self.dispatcher.run(unasked.len(), &mut work, watch)?;
        }
        let answer =
            |(key, query): (&String, &Query<'_>)| self.conversation.answer(key, query.options());
        Ok(keys.iter().zip(questions).map(answer).collect())
    }

    fn unasked(&self, questions: &[Query<'_>]) -> Result<Vec<(usize, usize)>> {
        let conversation = &self.conversation;
        let sized = |index: usize| {
            Ok((
                index,
                conversation.request(&questions[index])?.prompt_bytes(),
            ))
        };
        let unasked = conversation.unasked(&conversation.keys(questions)?);
        unasked.into_iter().map(sized).collect()
    }

    fn describe(&self) -> Description {
        Description {
            device: Some(self.conversation.settings.url.clone()),
            stores_replies: true,
            ..Description::default()
        }
    }
}

impl Conversation {
    fn wording(&self, query: &Query<'_>) -> Result<Wording, Problem> {
        self.prompt.wording(
            query.passage(),
            query.question(),
            query.options(),
            query.omit,
        )
    }

    fn request(&self, query: &Query<'_>) -> Result<Request> {
        Ok(Request::new(
            &self.settings,
            self.wording(query)?,
            is_chat(&self.prompt),
            self.seed,
        ))
    }

    /// The journal is one trial's, so all else about a request is the same.
    fn keys(&self, questions: &[Query<'_>]) -> Result<Vec<String>> {
        let key = |query| Ok(fingerprint::hash(&self.wording(query)?.messages));
        questions.iter().map(key).collect()
    }

    /// The first question of each prompt that has no reply.
    fn unasked(&self, keys: &[String]) -> Vec<usize> {
        let mut firsts = IndexMap::new();
        for (index, key) in keys.iter().enumerate() {
            if !self.completions.contains_key(key) {
                firsts.entry(key).or_insert(index);
            }
        }
        firsts.into_values().collect()
    }

    fn answer(&self, key: &str, options: &[String]) -> Answer {
        let Completion { reply, letters } = &self.completions[key];
        let weights: Vec<_> = if self.settings.answer == Method::Logprobs {
            let lettered = ('A'..='Z').take(options.len());
            lettered
                .map(|letter| letters.get(&letter).copied().unwrap_or(0.0))
                .collect()
        } else {
            let read = if reply.cut {
                opening_choice
            } else {
                stated_choice
            };
            let choice = read(&reply.text, options);
            (0..options.len())
                .map(|option| f64::from(choice == Some(option)))
                .collect()
        };
        let total: f64 = weights.iter().sum();
        let answer = if total < MIN_LETTER_PROBABILITY {
            Answer::none()
        } else {
            Answer::new(
                weights
                    .iter()
                    .map(|weight| (weight / total) as f32)
                    .collect(),
            )
        };
        Answer {
            reply: Some(reply.clone()),
            ..answer
        }
    }

    fn check_for_letters(&self) -> Result<()> {
        // An "I" may start a sentence.
        let has_letters = |completion: &Completion| {
            let letters = completion.letters.range('A'..'I');
            letters.map(|(_, probability)| probability).sum::<f64>() >= MIN_LETTER_PROBABILITY
        };
        if self.settings.answer == Method::Generate
            || self.completions.len() < MAX_FRUITLESS_REPLIES
            || self.completions.values().any(has_letters)
        {
            return Ok(());
        }
        let starts = self
            .completions
            .values()
            .map(|completion| &completion.reply.text);
        let problem = Problem::new(format!(
            "no letter is a likely first token in any of the model's replies, which start like `{}`",
            on_one_line(starts.max().map_or("", String::as_str))
        ));
        let hint = "set `answer = \"generate\"`; or turn the model's thinking off, and ask for a letter alone in the layout's `system`";
        Err(Error::Training(problem.at(&self.settings.url).hint(hint)))
    }
}

/// Servers add a version or a path to a name, or take them off.
fn are_alike(asked: &str, answering: &str) -> bool {
    let [asked, answering] = [asked, answering].map(|name| {
        let last_part = name.rsplit('/').next().unwrap_or(name).to_lowercase();
        last_part.replace(|letter: char| !letter.is_alphanumeric(), "")
    });
    answering.contains(&asked) || asked.contains(&answering)
}

impl Unasked<'_> {
    /// Some servers answer with whichever model they have loaded.
    fn check_model(&mut self, now: &str) -> Result<(), Problem> {
        let conversation = &mut *self.conversation;
        let before = conversation
            .answering_model
            .get_or_insert_with(|| now.to_owned());
        let [asked, before, now] =
            [conversation.settings.model.as_str(), before, now].map(on_one_line);
        if before != now {
            let problem = Problem::new(format!(
                "`{now}` answers now, and this trial's other replies are from `{before}`"
            ));
            return Err(problem.hint(
                "serve that model again; or give `model` another name, which starts a new trial",
            ));
        }
        if !are_alike(&asked, &now) && !std::mem::replace(&mut conversation.has_warned, true) {
            (self.watch)(Update::Message(format!(
                "warning: `{asked}` was asked for, and `{now}` answers"
            )));
        }
        Ok(())
    }
}

impl Work for Unasked<'_> {
    fn request(&self, index: usize) -> Result<Request> {
        self.conversation.request(&self.questions[index])
    }

    fn store(&mut self, index: usize, completion: Completion) -> Result<()> {
        if let Some(model) = &completion.reply.model {
            self.check_model(model)
                .map_err(|problem| self.blame(index, problem))?;
        }
        let (key, _) = self.questions.get_index(index).expect("it was asked");
        if let Some(journal) = &self.conversation.journal {
            journal.append(&(key, &completion))?;
        }
        self.conversation
            .completions
            .insert(key.clone(), completion);
        self.conversation.check_for_letters()
    }

    fn blame(&self, index: usize, problem: Problem) -> Error {
        let query = &self.questions[index];
        let url = &self.conversation.settings.url;
        let id = query.id().escape_debug();
        Error::Training(problem.at(format!("{url}, for the question `{id}` of {}", query.set())))
    }
}
