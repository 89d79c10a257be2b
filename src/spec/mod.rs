//! TOML -> validated, resolved arms. Every problem is reported at once, with its file and line.

mod conclusions;
mod migration;
mod parse;
mod programs;
mod recorded;
mod schema;
mod secrets;
mod sets;
mod settings;
mod sources;
mod stored_settings;
mod sweep;
#[cfg(test)]
mod tests;
mod variants;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use conclusions::NameChecker;
pub(crate) use conclusions::{CompareSettings, EnsembleSettings, KeepWeights};
pub(crate) use migration::migrated_settings;
use recorded::Recorded;
pub(crate) use schema::{schema, tables};
pub(crate) use secrets::recorded_secret;
pub(crate) use sets::SetSettings;
pub(crate) use settings::{Budget, Decay, Keep, Settings, TrainSettings};
pub(crate) use sources::{Sources, typed_flags};
pub(crate) use stored_settings::{StoredSet, StoredSettings};
pub(crate) use sweep::{Probe, Variant};

use crate::base::error::Problems;
use crate::base::names::{ALL_SETS, RESERVED_NAMES};
use crate::component::node::{Node, Origin};
use crate::component::{SettingsReader, Uses};
use crate::methods::search::{Naming, Point, divisor_of};
use crate::{Problem, Registry, Result};

const MAX_NAME_BYTES: usize = 100;
const MAX_TRIALS: usize = 100_000;
/// Far from the usual seeds, so that confirmations stay cached when more of those are added.
const FIRST_CONFIRM_SEED: u64 = 101;
const STUDY_KEYS: [&str; 8] = [
    "name",
    "seeds",
    "variants",
    "extends",
    "sweep",
    "compare",
    "ensemble",
    "keep_weights",
];

/// An experiment: its arms, and the seeds that each is trained with.
#[derive(Debug)]
pub struct Spec {
    pub(crate) name: String,
    pub(crate) seeds: Vec<u64>,
    pub(crate) variants: Vec<Variant>,
    /// The arms of each search's first round.
    pub(crate) arms: Vec<Arm>,
    pub(crate) probes: Vec<Probe>,
    pub(crate) compare: CompareSettings,
    pub(crate) ensemble: Option<EnsembleSettings>,
    pub(crate) keep_weights: KeepWeights,
    /// The file that it was read from, and its text.
    pub(crate) file: Option<(PathBuf, String)>,
    pub(crate) sources: Option<Sources>,
}

/// One fully resolved configuration.
#[derive(Clone, Debug)]
pub(crate) struct Arm {
    pub name: String,
    pub variant: String,
    /// Its variant's.
    pub label: Option<String>,
    pub point: Point,
    pub settings: Settings,
    pub uses: Uses,
    tree: Node,
}

impl Arm {
    pub fn naming(&self) -> Naming<'_> {
        Naming {
            name: &self.name,
            variant: &self.variant,
            label: self.label.as_deref(),
            point: &self.point,
        }
    }

    /// Above 1 on an early rung, which trains on the arm's questions divided by this.
    pub fn divisor(&self) -> usize {
        divisor_of(&self.point)
    }

    /// Whether a dotted key is written, or lies in a list that is.
    pub fn states(&self, key: &str) -> bool {
        let mut parts = key
            .split('.')
            .take_while(|part| part.parse::<usize>().is_err());
        parts
            .try_fold(&self.tree, |node, part| node.get(part))
            .is_some()
    }

    /// Whether the spec leaves it to the model which head, and which layout, it has. Either layout can fill a blank.
    pub fn leaves_to_model(&self) -> [bool; 2] {
        let layout = self.tree.get("input").and_then(|input| input.get("layout"));
        let fits_both = |layout: &Node| {
            layout
                .table()
                .is_some_and(|keys| keys.keys().eq(["fill_blank"]))
        };
        [!self.states("model.head"), layout.is_none_or(fits_both)]
    }

    pub fn states_style(&self) -> bool {
        let layout = self.tree.get("input").and_then(|input| input.get("layout"));
        layout.is_some_and(|layout| layout.get("style").is_some())
    }

    /// With these settings wherever the spec states none.
    pub fn filled(&self, registry: &Registry, settings: serde_json::Value) -> Result<Self> {
        let mut tree = self.tree.clone();
        fill_arm(
            &mut tree,
            settings,
            self.tree.origin_of(&["model", "pretrained"]),
        );
        let (settings, uses) = Settings::read(registry, &tree)?;
        Ok(Self {
            settings,
            uses,
            tree,
            ..self.clone()
        })
    }

    /// Where a key was written, for problems that only show once data and checkpoints are open.
    pub fn place(&self, keys: &[&str]) -> String {
        self.tree.origin_of(keys).to_string()
    }
}

impl Spec {
    /// Reads a TOML file. Each of the `overrides` is a `KEY=VALUE`, as `--set` takes.
    /// A run's stored `spec.toml` is read with the parents, flags, paths and defaults that it had.
    pub fn load(registry: &Registry, path: &Path, overrides: &[String]) -> Result<Self> {
        Self::with_sources(registry, path, overrides)?.without_secrets()
    }

    /// Takes the same keys as JSON. Its paths are relative to the working directory.
    pub fn from_json(registry: &Registry, json: &serde_json::Value) -> Result<Self> {
        Self::from_json_in(registry, json, Path::new("").into())?.without_secrets()
    }

    /// Those of the first round, and those that only probe an axis.
    fn arms_with_probes(&self) -> impl Iterator<Item = &Arm> {
        self.arms
            .iter()
            .chain(self.probes.iter().flat_map(|probe| &probe.arms))
    }

    fn resolve(
        registry: &Registry,
        mut root: Node,
        overrides: Vec<Result<Override, Problem>>,
        recorded: Option<Arc<Recorded>>,
    ) -> Result<Self> {
        let mut problems = Problems::default();
        let (arm_overrides, study_overrides): (Vec<_>, Vec<_>) = overrides
            .into_iter()
            .filter_map(|flag| problems.keep(flag.map_err(Into::into)))
            .partition(|(keys, _)| settings::SECTIONS.contains(&keys[0].as_str()));
        for (keys, value) in study_overrides {
            problems.keep(root.set(&keys, value).map_err(Into::into));
        }
        recorded
            .iter()
            .for_each(|recorded| recorded.fill_study(&mut root));
        report_unknown_keys(&root, "the spec", &STUDY_KEYS, &mut problems);
        let name = problems.keep(read_name(registry, &root));
        let seeds = problems.keep(read_seeds(registry, &root));

        let mut compare: Option<CompareSettings> =
            problems.keep(read_optional(registry, &root, "compare"));
        let keep_weights = problems.keep(read_optional(registry, &root, "keep_weights"));
        let ensemble = problems.keep(EnsembleSettings::read(registry, &root));

        let variants = root.remove("variants");
        let mut trees = variants::expand(&root, variants.as_ref(), &mut problems);
        for (keys, value) in &arm_overrides {
            problems.keep(override_arms(&mut trees, keys, value).map_err(Into::into));
        }
        let mut labels = variants::labels(variants.as_ref(), &mut problems);
        let read = |(name, tree): (String, _)| {
            let label = labels.remove(&name);
            problems.keep(Variant::read(
                registry,
                name,
                label,
                tree,
                &arm_overrides,
                recorded.clone(),
            ))
        };
        let mut variants: Vec<_> = trees.into_iter().filter_map(read).collect();
        let is_confirmed = root
            .get("compare")
            .is_none_or(|compare| compare.get("confirm_seeds").is_none())
            && variants.iter().any(|variant| variant.sweep.is_some());
        if let Some((compare, seeds)) = compare
            .as_mut()
            .zip(seeds.as_ref())
            .filter(|_| is_confirmed)
        {
            let fresh = (FIRST_CONFIRM_SEED..).filter(|seed| !seeds.contains(seed));
            compare.confirm_seeds = fresh.take(seeds.len()).collect();
        }
        let confirm_seeds = compare
            .as_ref()
            .map_or(0, |compare| compare.confirm_seeds.len());
        check_size(
            &variants,
            seeds.as_ref().map_or(1, Vec::len).max(confirm_seeds),
        )
        .map_err(|problem| problem.at(root.origin_of(&["sweep"])))?;
        let probes = sweep::probe(registry, &mut variants, &mut problems);
        let mut arms = indexmap::IndexMap::new();
        for variant in &variants {
            let points = problems
                .keep(variant.propose(registry, &[]))
                .unwrap_or_default();
            // Points that differ only in keys that the variant lacks are one arm.
            for arm in points
                .iter()
                .filter_map(|point| problems.keep(variant.arm(registry, point)))
            {
                arms.insert(arm.name.clone(), arm);
            }
        }
        let arms: Vec<_> = arms.into_values().collect();

        let (Some(name), Some(seeds), Some(compare), Some(ensemble), Some(keep_weights), true) = (
            name,
            seeds,
            compare,
            ensemble,
            keep_weights,
            problems.is_empty(),
        ) else {
            return Err(problems.take());
        };
        let mut names = NameChecker {
            root: &root,
            variants: &variants,
            arms: &arms,
            problems: &mut problems,
        };
        names.check_compare(&compare, &seeds, ensemble.is_some());
        ensemble
            .iter()
            .for_each(|ensemble| names.check_ensemble(registry, ensemble));
        problems.check()?;
        Ok(Self {
            name,
            seeds,
            variants,
            arms,
            probes,
            compare,
            ensemble,
            keep_weights,
            file: None,
            sources: None,
        })
    }
}

/// Takes from `settings` whatever the arm's tree leaves unstated.
fn fill_arm(tree: &mut Node, mut settings: serde_json::Value, origin: &Origin) {
    // Shots that are asked for are drawn anew.
    let layout = tree.get("input").and_then(|input| input.get("layout"));
    let stated = |key| layout.is_some_and(|layout| layout.get(key).is_some());
    if let Some(layout) = settings
        .pointer_mut("/input/layout")
        .and_then(serde_json::Value::as_object_mut)
    {
        layout.retain(|key, _| match key.as_str() {
            "examples" => !stated("shots") && !stated("shot_seed"),
            "shots" => !stated("examples"),
            _ => true,
        });
    }
    tree.fill(&settings, origin);
}

/// Those of a run whose record is too old to list them, and whose spec does not.
pub(crate) fn first_default_seeds() -> Vec<u64> {
    vec![1]
}

fn check_size(variants: &[Variant], seeds: usize) -> Result<(), Problem> {
    let points = variants
        .iter()
        .map(|variant| variant.sweep.as_ref().map_or(1, |sweep| sweep.most_points));
    if points.fold(0, usize::saturating_add).saturating_mul(seeds) > MAX_TRIALS {
        let problem = Problem::new(format!(
            "the spec has more than the limit of {MAX_TRIALS} trials"
        ));
        return Err(
            problem.hint("sweep fewer values, or draw some of them with `type = \"random\"`")
        );
    }
    Ok(())
}

/// A flag has the last word in every arm. One that reaches into a list passes over arms without that item.
fn override_arms(
    trees: &mut [(String, Node)],
    keys: &[String],
    value: &Node,
) -> Result<(), Problem> {
    let outcomes: Vec<_> = trees
        .iter_mut()
        .map(|(_, tree)| tree.set(keys, value.clone()))
        .collect();
    if outcomes.iter().any(Result::is_ok) {
        Ok(())
    } else {
        outcomes.into_iter().collect()
    }
}

fn report_unknown_keys(
    node: &Node,
    table: &str,
    beside_sections: &[&str],
    problems: &mut Problems,
) {
    let known = || settings::SECTIONS.iter().chain(beside_sections).copied();
    let takes_paths = beside_sections.contains(&"from");
    for (key, child) in node.table().into_iter().flatten() {
        let first = if takes_paths {
            key.split('.').next().unwrap_or_default()
        } else {
            key
        };
        if !known().any(|name| name == first) {
            let problem = Problem::new(format!("unknown key `{key}` in {table}")).at(&child.origin);
            problems.push(if crate::base::machine::KEYS.contains(&first) {
                problem.hint(
                    "this belongs to the machine: put it in tripos.toml, or pass it as a flag",
                )
            } else {
                problem.suggest(key, known())
            });
        }
    }
}

fn read_optional<T: serde::de::DeserializeOwned + Default>(
    registry: &Registry,
    root: &Node,
    key: &str,
) -> Result<T> {
    root.get(key).map_or_else(
        || Ok(T::default()),
        |node| SettingsReader::new(registry).read(node, key),
    )
}

fn read_name(registry: &Registry, root: &Node) -> Result<String> {
    let node = root.get("name").ok_or_else(|| {
        Problem::new("the spec needs the key `name`")
            .at(&root.origin)
            .hint("start the file with `name = \"my-study\"`")
    })?;
    let name: String = SettingsReader::new(registry).read(node, "name")?;
    check_name("spec", &name, &RESERVED_NAMES).map_err(|problem| problem.at(&node.origin))?;
    Ok(name)
}

fn read_seeds(registry: &Registry, root: &Node) -> Result<Vec<u64>> {
    let Some(node) = root.get("seeds") else {
        return Ok(vec![1, 2, 3]);
    };
    let seeds: Vec<u64> = SettingsReader::new(registry).read(node, "seeds")?;
    if seeds.is_empty()
        || seeds.iter().collect::<std::collections::HashSet<_>>().len() < seeds.len()
    {
        let problem =
            Problem::new("`seeds` must list at least one seed, and none twice").at(&node.origin);
        return Err(problem.hint("write `seeds = [1, 2, 3]`").into());
    }
    Ok(seeds)
}

pub(crate) fn check_set_name(name: &str) -> Result<(), Problem> {
    check_name("set", name, &[ALL_SETS])
}

pub(crate) fn is_spec_name(name: &str) -> bool {
    check_name("spec", name, &RESERVED_NAMES).is_ok()
}

/// A name may become a folder, so it can't be one that leads elsewhere.
fn check_name(kind: &str, name: &str, reserved: &[&str]) -> Result<(), Problem> {
    let is_folder = kind == "spec";
    let forbidden = |c: char| c.is_control() || (is_folder && matches!(c, '/' | '\\' | ':'));
    let fault = if reserved.iter().any(|word| word.eq_ignore_ascii_case(name)) {
        "Tripos uses that name itself"
    } else if name.trim().is_empty() || name.len() > MAX_NAME_BYTES {
        "a name is 1 to 100 bytes long"
    } else if name.contains(forbidden) || (is_folder && name.starts_with('.')) {
        "a name has no control characters, and a spec's has no `/`, `\\`, `:` or leading dot"
    } else {
        return Ok(());
    };
    Err(Problem::new(format!("{name:?} cannot be the name of a {kind}")).hint(fault))
}

/// A `--set` flag that reaches into every arm.
pub(super) type Override = (Vec<String>, Node);
