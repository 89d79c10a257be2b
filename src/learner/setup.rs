//! What a learner is told before it starts, and what it tells in return.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{LearnerSettings, Memo};
use crate::base::stop::Stop;
use crate::data::{Cache, Sets};
use crate::encode::Shot;
use crate::nn::{Checkpoint, Compute};
use crate::{Device, Machine, Problem, Registry, Result, Seed};

/// What all trials of a process share.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub registry: &'a Registry,
    pub compute: &'a Compute,
    pub cache: &'a Cache,
    pub memo: &'a Memo,
    pub stop: &'a Stop,
    /// Where the model at hand keeps its server's replies.
    pub reply_log: Option<&'a Path>,
}

/// A [`Context`]'s parts, for work that has no plan.
pub(crate) struct Resources {
    compute: Compute,
    cache: Cache,
    memo: Memo,
    stop: Stop,
}

impl Resources {
    pub fn new(machine: &Machine) -> Result<Self> {
        let cache = Cache {
            folder: PathBuf::new(),
            writes: false,
        };
        Ok(Self {
            compute: Compute::for_any_learner(machine)?,
            cache,
            memo: Memo::default(),
            stop: Stop::default(),
        })
    }

    pub fn context<'a>(&'a self, registry: &'a Registry) -> Context<'a> {
        Context {
            registry,
            compute: &self.compute,
            cache: &self.cache,
            memo: &self.memo,
            stop: &self.stop,
            reply_log: None,
        }
    }
}

/// What only Tripos's own learners look at.
#[derive(Clone, Copy, Default)]
pub(crate) struct ArmData<'a> {
    /// The arm's sets, labels and all.
    pub sets: Option<&'a Sets>,
    /// The same without any copy of what is evaluated, while the arm is planned. Shots are drawn from these.
    pub sealed: Option<&'a Sets>,
    /// The names of those that it trains on.
    pub trained: &'a [String],
    /// The seed's place among the arm's seeds.
    pub seed_index: usize,
    /// Whether the spec leaves the head, and the layout, to their defaults.
    pub is_default: [bool; 2],
    /// Whether it states the `style` of a prompt.
    pub states_style: bool,
}

/// A trial's settings and machine.
#[derive(Clone, Copy)]
pub struct Setup<'a> {
    pub(crate) context: Context<'a>,
    /// Its `pretrained` is a model's own folder, never a trial's.
    pub(crate) settings: &'a LearnerSettings,
    pub(crate) data: ArmData<'a>,
    pub(crate) trains: bool,
    pub(crate) seed: u64,
}

impl Setup<'_> {
    /// The keys that a learner may apply, such as `input.max_length`. It lists those that it does in
    /// [`Abilities::reads`].
    pub fn spec(&self) -> Map<String, Value> {
        let mut spec = self.settings.by_key();
        // A program runs in its own folder.
        if let Some(folder) = self
            .pretrained()
            .filter(|path| path.exists())
            .and_then(|path| std::path::absolute(path).ok())
        {
            spec["model.pretrained"] = folder.to_string_lossy().into();
        }
        spec
    }

    /// False where the model only answers questions.
    pub fn trains(&self) -> bool {
        self.trains
    }

    /// The trial's seed. [`Learner::check`](super::Learner::check) must not depend on it.
    pub fn seed(&self) -> Seed {
        Seed::new(self.seed)
    }

    /// The device that the user has asked for, if any.
    pub fn device(&self) -> Option<Device> {
        self.context.compute.wanted_device
    }

    /// How many threads are this trial's.
    pub fn threads(&self) -> usize {
        self.context.compute.threads
    }

    pub(super) fn pretrained(&self) -> Option<&Path> {
        self.settings.model.pretrained.as_deref()
    }
}

/// What a learner makes of some settings.
#[derive(Clone, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Abilities {
    /// The keys of [`Setup::spec`] that it applies. No other is recorded or hashed.
    pub reads: Vec<String>,
    /// The values that it has chosen for some of those, such as a precision for `auto`.
    pub settled: Map<String, Value>,
    /// Files that its results depend on, besides [`Component::files`](crate::Component::files).
    pub files: Vec<PathBuf>,
    /// Whether its first weights depend on the seed. If not, one trial serves all seeds where nothing is trained.
    pub starts_at_random: bool,
    /// False for a model that only answers. It is never trained, whatever the spec says, and has nothing to save.
    pub trains: bool,
    /// Each in lower case, and without a full stop.
    pub warnings: Vec<String>,
    /// Whether its answers depend on a question's text alone, and not on its id or set.
    #[serde(skip)]
    pub(crate) ignores_names: bool,
    /// The part of a pretrained model that starts at random, such as its head. Untrained, it could only guess.
    #[serde(skip)]
    pub(crate) random_part: Option<&'static str>,
    /// Whether it can tell where an option stands, for all that is known.
    #[serde(skip)]
    pub(crate) may_see_order: bool,
    /// Whether it reads a passage once for all of its questions that come together.
    pub shares_passages: bool,
    /// How many seeds it has, if that is not up to the spec.
    #[serde(skip)]
    pub(crate) seeds: Option<usize>,
    /// False if it holds answers to the arm's own questions, and is shown nothing.
    #[serde(skip)]
    pub(crate) reads_questions: bool,
    /// Whether its answers come from a server.
    #[serde(skip)]
    pub(crate) sends_requests: bool,
    /// Whether it computes with Tripos's back end, in the trial's own process.
    #[serde(skip)]
    pub(crate) uses_backend: bool,
    /// A hash of what its `files` leave out of the model that it starts from.
    #[serde(skip)]
    pub(crate) checkpoint_hash: Option<String>,
    /// A name for that model that means the same later, where `model.pretrained` may not.
    #[serde(skip)]
    pub(crate) pinned_name: Option<String>,
    /// Where the checkpoint lies that its adapters rest on.
    #[serde(skip)]
    pub(crate) base_model: Option<PathBuf>,
    /// The checkpoint that makes its tokens, if it lets them be seen.
    #[serde(skip)]
    pub(crate) checkpoint: Option<Arc<Checkpoint>>,
    /// Questions that it shows solved, and so must not be trained on.
    #[serde(skip)]
    pub(crate) shots: Vec<Shot>,
}

impl Default for Abilities {
    fn default() -> Self {
        Self {
            reads: Vec::new(),
            settled: Map::new(),
            files: Vec::new(),
            starts_at_random: true,
            warnings: Vec::new(),
            ignores_names: false,
            random_part: None,
            may_see_order: true,
            trains: true,
            shares_passages: false,
            seeds: None,
            reads_questions: true,
            sends_requests: false,
            uses_backend: false,
            checkpoint_hash: None,
            pinned_name: None,
            base_model: None,
            checkpoint: None,
            shots: Vec::new(),
        }
    }
}

impl Abilities {
    /// Those of a model that only answers, and the same with every seed.
    pub fn answering() -> Self {
        Self {
            trains: false,
            starts_at_random: false,
            ..Self::default()
        }
    }

    /// Such a model takes no room, so it is kept whatever `keep_weights` says.
    pub(crate) fn is_weightless(&self) -> bool {
        !self.trains && self.reads_questions
    }

    pub(crate) fn applies(&self, key: &str) -> bool {
        self.reads.iter().any(|read| read == key)
    }

    /// The settings as they will be applied, and the keys that were set in vain.
    pub(crate) fn applied_to(
        &self,
        settings: &LearnerSettings,
    ) -> Result<(LearnerSettings, Vec<String>), Problem> {
        settings.check_keys(&self.reads)?;
        let [given, default, mut unread] = [
            settings,
            &LearnerSettings::default(),
            &LearnerSettings::baseline(),
        ]
        .map(LearnerSettings::by_key);
        unread.retain(|key, _| !self.applies(key));
        // A component that was left to its default has its own defaults spelled out.
        let differs = |given: &Value, other: &Value| match other.get("type") {
            Some(name) => given["type"] != *name,
            None => given != other,
        };
        let is_set = |key: &&String| {
            differs(&given[*key], &default[*key]) && differs(&given[*key], &unread[*key])
        };
        let in_vain = unread.keys().filter(is_set).cloned().collect();
        Ok((settings.with(&self.settled)?.with(&unread)?, in_vain))
    }
}
