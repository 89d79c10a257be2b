//! What a plan changes against the run's last version, and so why its trials train again.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Plan, TrialFinder};
use crate::base::terminal::{on_one_line, shortened};
use crate::data::{Inventory, Set, Split};
use crate::methods::search::label;
use crate::spec::Arm;
use crate::store::{ArmRecord, Store, TrialRecord, Version};
use crate::train::Recipe;
use crate::{Registry, Result};

const MAX_VALUE_CHARS: usize = 60;

#[derive(Serialize)]
pub(crate) struct Changes {
    pub since: Version,
    /// The models that neither that version nor any other has trained.
    pub new_trials: usize,
    /// Each change, and the labels of the arms that it reaches.
    pub reasons: IndexMap<String, IndexSet<String>>,
    /// The sets that have other test questions now.
    pub changed_tests: IndexSet<String>,
}

/// How one set differs.
struct SetChange {
    reasons: Vec<String>,
    has_other_test: bool,
}

struct Differ<'a> {
    store: &'a Store,
    /// By the set's name and its hashes, since most arms share their sets.
    sets: HashMap<Vec<String>, Rc<SetChange>>,
}

impl Plan<'_> {
    /// None for a first version, and where nothing that matters has changed.
    pub fn changes(&self, registry: &Registry, store: &Store) -> Result<Option<Changes>> {
        let last = store.latest_run(&self.spec.name);
        let Some((folder, last)) = last.and_then(|run| Some((run.clone(), run.record().ok()?)))
        else {
            return Ok(None);
        };
        let old_arms: HashMap<_, _> = last.arms.iter().map(|arm| (&arm.name, arm)).collect();
        let by_model: HashMap<_, _> = last
            .arms
            .iter()
            .flat_map(|arm| arm.trials.iter().map(move |link| (link.model(), arm)))
            .collect();
        let finder = TrialFinder::new(registry, store);
        let mut differ = Differ {
            store,
            sets: HashMap::new(),
        };
        let mut new_models = HashSet::new();
        let mut reasons = IndexMap::<_, IndexSet<_>>::new();
        let mut changed_tests = IndexSet::new();
        for ((arm, recipe), label) in self.arms.iter().zip(self.short_names()) {
            let hashes = Vec::from_iter(recipe.seeds.iter().map(|&seed| recipe.model_hash(seed)));
            // An arm that was only renamed has its old models.
            let renamed = || hashes.iter().find_map(|hash| by_model.get(hash.as_str()));
            let old = old_arms.get(&arm.name).or_else(renamed).copied();
            let links = old.map_or(&[][..], |old| &old.trials);
            let mut found = Vec::new();
            let mut trains_again = false;
            for (&seed, hash) in recipe.seeds.iter().zip(hashes) {
                if links.iter().any(|link| link.model().starts_with(&hash)) {
                    continue;
                }
                let placement = finder.place(recipe, seed)?;
                if placement.is_finished || placement.task.evaluation.is_some() {
                    continue;
                }
                new_models.insert(hash);
                if old.is_none() {
                    found.push("the arm is new".to_owned());
                } else if links.iter().any(|link| link.seed == seed) {
                    trains_again = true;
                } else {
                    found.push(format!("seed {seed} is new"));
                }
            }
            if let Some(old) = old {
                let trial = trains_again.then(|| differ.trial_of(old)).flatten();
                let mut causes = Vec::new();
                for (name, set) in &recipe.sets {
                    let change = differ.set(name, set, old, trial.as_ref());
                    causes.extend(change.reasons.iter().cloned());
                    changed_tests.extend(change.has_other_test.then(|| name.clone()));
                }
                if trains_again {
                    causes.splice(..0, of_settings(old, arm, recipe, trial.as_ref()));
                    causes.extend(trial.iter().flat_map(|trial| of_files(trial, recipe)));
                    causes.extend(causes.is_empty().then(|| last_resort(old, recipe)));
                }
                found.extend(causes);
            }
            for reason in found {
                let reason = on_one_line(&reason).into_owned();
                reasons.entry(reason).or_default().insert(label.clone());
            }
        }
        Ok((!reasons.is_empty()).then(|| Changes {
            since: folder.version(&last.name),
            new_trials: new_models.len(),
            reasons,
            changed_tests,
        }))
    }
}

impl Differ<'_> {
    /// Only a trial's record tells what its arm was trained on.
    fn trial_of(&self, arm: &ArmRecord) -> Option<TrialRecord> {
        let mut trials = arm.trials.iter();
        trials.find_map(|link| self.store.trial_named(link.model()).record().ok()?)
    }

    /// Without a trial, its training questions are not looked at.
    fn set(
        &mut self,
        name: &str,
        set: &Set,
        old: &ArmRecord,
        trial: Option<&TrialRecord>,
    ) -> Rc<SetChange> {
        let evaluated = old.questions.get(name);
        let trained = trial
            .and_then(|trial| Some([trial.questions.get(name)?, trial.inputs.sets.get(name)?]))
            .filter(|[_, fingerprint]| **fingerprint != set.fingerprint);
        let hashes = evaluated.into_iter().chain(trained.into_iter().flatten());
        let key = [name, &set.fingerprint].map(String::from).into_iter();
        let key = key.chain(hashes.cloned()).collect();
        let store = self.store;
        let find = || match evaluated {
            Some(evaluated) if *evaluated != set.evaluated || trained.is_some() => {
                SetChange::new(store, name, set, evaluated, trained)
            }
            _ => SetChange {
                reasons: Vec::new(),
                has_other_test: false,
            },
        };
        self.sets
            .entry(key)
            .or_insert_with(|| find().into())
            .clone()
    }
}

impl SetChange {
    /// `trained` are the hashes of the set as it was trained on, where they differ from today's.
    fn new(
        store: &Store,
        name: &str,
        set: &Set,
        evaluated: &str,
        trained: Option<[&String; 2]>,
    ) -> Self {
        let Ok(passages) = store.questions(evaluated) else {
            return Self {
                reasons: vec![format!("the questions of {name} have changed")],
                has_other_test: evaluated != set.evaluated,
            };
        };
        let old = Set::stored(evaluated, passages);
        let mut inventory = Inventory::new(&old, &[Split::Dev, Split::Test]);
        let cache = store.read_only_cache();
        let is_forgotten =
            trained.is_some_and(|[evaluated, whole]| !inventory.recall(&cache, evaluated, whole));
        let changes = inventory.changes_in(set);
        let mut reasons = Vec::from_iter(changes.iter().map(|change| {
            format!(
                "questions of {name} {} ({} now): {change}",
                change.split, change.questions
            )
        }));
        if is_forgotten && evaluated == set.evaluated {
            reasons.push(format!("the training questions of {name} have changed"));
        } else if is_forgotten {
            reasons.push(format!(
                "the training questions of {name} may have changed, and the old ones are not on record"
            ));
        } else if reasons.is_empty() {
            reasons.push(format!(
                "the questions of {name} are shown in another order, or grouped otherwise"
            ));
        }
        Self {
            reasons,
            has_other_test: changes.iter().any(|change| change.split == Split::Test),
        }
    }
}

/// A path counts only if what it leads to has changed.
fn of_settings(
    old: &ArmRecord,
    arm: &Arm,
    recipe: &Recipe,
    trial: Option<&TrialRecord>,
) -> Vec<String> {
    let is_idle = |key: &str| {
        trial.is_some_and(|TrialRecord { inputs, .. }| {
            let mut sets = recipe.inputs.sets.iter();
            let is_same_set = sets.any(|(name, fingerprint)| {
                key.starts_with(&format!("data.{name}."))
                    && inputs.sets.get(name) == Some(fingerprint)
            });
            is_same_set
                || (key == "model.pretrained" && inputs.checkpoint == recipe.inputs.checkpoint)
        })
    };
    let mut found = Vec::new();
    let [before, after] = [json!(old.settings), json!(recipe.recorded_settings())];
    differing_keys(String::new(), &before, &after, &mut found);
    found.retain(|(key, ..)| !is_idle(key));
    // The old record lacks them, since they had no effect or did not exist.
    let unrecorded = found.extract_if(.., |(key, before, _)| before.is_null() && !arm.states(key));
    let unrecorded = Vec::from_iter(unrecorded.map(|(key, ..)| format!("`{key}`")));
    let text = |value: &Value| match value.get("type").unwrap_or(value) {
        Value::Null => "not set".to_owned(),
        value => shortened(&label(value), MAX_VALUE_CHARS).into_owned(),
    };
    let describe = |(key, before, after): (String, &Value, &Value)| {
        let is_default = !after.is_null() && !arm.states(&key);
        let origin = if is_default { " by default" } else { "" };
        format!(
            "`{key}` was {}, and is {}{origin}",
            text(before),
            text(after)
        )
    };
    let mut reasons = Vec::from_iter(found.into_iter().map(describe));
    if !unrecorded.is_empty() {
        reasons.push(format!("defaults now apply to {}", unrecorded.join(", ")));
    }
    reasons
}

/// A component of another type is one change, and not one for each of its keys.
fn differing_keys<'a>(
    key: String,
    before: &'a Value,
    after: &'a Value,
    found: &mut Vec<(String, &'a Value, &'a Value)>,
) {
    let below = |name: &str| format!("{key}.{name}").trim_start_matches('.').to_owned();
    match (before, after) {
        _ if before == after => {}
        (Value::Object(old), Value::Object(new)) if before["type"] == after["type"] => {
            for name in IndexSet::<_>::from_iter(new.keys().chain(old.keys())) {
                differing_keys(below(name), &before[name], &after[name], found);
            }
        }
        (Value::Array(old), Value::Array(new))
            if old.len() == new.len() && old.iter().all(Value::is_object) =>
        {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                differing_keys(below(&index.to_string()), old, new, found);
            }
        }
        _ => found.push((key, before, after)),
    }
}

/// What has changed behind settings that have not.
fn of_files(trial: &TrialRecord, recipe: &Recipe) -> Vec<String> {
    let [old, new] = [&trial.inputs, &recipe.inputs];
    let is_new = |hash: &String| recipe.identity.files.contains(hash) && !old.files.contains(hash);
    let files = recipe.files.iter().zip(&new.files);
    let mut reasons: Vec<_> = files
        .filter(|(_, hash)| is_new(hash))
        .map(|(path, _)| format!("{} is new, or has changed", path.display()))
        .collect();
    let settings = recipe.recorded_settings();
    let is_same_model = trial.settings.model.pretrained == settings.model.pretrained
        && trial.settings.learner.name() == settings.learner.name();
    if is_same_model && old.checkpoint != new.checkpoint {
        reasons.push("the model's files have changed".to_owned());
    }
    for (component, version) in &new.versions {
        if old
            .versions
            .get(component)
            .is_some_and(|old| old != version)
        {
            reasons.push(format!("{component} has a new version"));
        }
    }
    reasons
}

fn last_resort(old: &ArmRecord, recipe: &Recipe) -> String {
    match (old.questions_seen, recipe.questions()) {
        (before, after) if before != after => {
            format!("training takes {after} questions, where it took {before}")
        }
        _ => "no setting or file on record differs; its training questions may, or the release of Tripos".to_owned(),
    }
}
