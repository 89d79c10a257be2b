//! `[compare]` and `[ensemble]`: what a run works out from its trials.

use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::settings::with_default_type;
use super::{Arm, Variant, parse};
use crate::base::error::Problems;
use crate::base::names::{ALL_SETS, ENSEMBLE};
use crate::component::SettingsReader;
use crate::component::node::{Node, Origin, SCOPE_KEYS, Value};
use crate::methods::weighting::Ensembler;
use crate::{Choice, Problem, Registry, Result};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct CompareSettings {
    /// Every other variant is compared with it. By default, the first.
    pub baseline: Option<String>,
    /// Each is a baseline and an arm, in place of one baseline for all.
    pub pairs: Vec<[String; 2]>,
    /// The sets to compare on, one at a time; `"all"` pools them. Their dev splits choose a sweep's best arm. By default all, and each.
    pub on: Vec<String>,
    /// Axes that are compared point by point, in place of taking their best.
    pub by: Vec<String>,
    /// A sweep's winner and its baseline train again with these seeds, and are judged on them alone. By default as many as
    /// `seeds`, from 101; `[]` turns that off.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub confirm_seeds: Vec<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct EnsembleSettings {
    #[serde(flatten)]
    pub scope: EnsembleScope,
    #[serde(flatten)]
    pub method: Choice<dyn Ensembler>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct EnsembleScope {
    /// Variants or arms. By default those that the method names, or else every variant. One alone stands for its seeds.
    pub members: Vec<String>,
    /// The dev sets that the weights are fitted on. By default, those of `compare.on`.
    pub on: Vec<String>,
}

/// Which trials keep their weights. By default `all`; `best` keeps each variant's best arm on dev and named ensemble
/// members, and `none` only predictions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum KeepWeights {
    #[default]
    All,
    Best,
    None,
}

impl EnsembleSettings {
    pub(super) fn read(registry: &Registry, root: &Node) -> Result<Option<Self>> {
        let Some(written) = root.get(ENSEMBLE) else {
            return Ok(None);
        };
        let default = match written.get("members").map(|members| &members.value) {
            _ if written.get("weights").is_some() => "fixed",
            // Seeds differ only by luck, so weights that were fitted to them would be luck too.
            Some(Value::List(members)) if members.len() == 1 => "uniform",
            _ => "random_search",
        };
        let typed = with_default_type(written, default);
        let (scope, method) =
            SettingsReader::new(registry).read_flattened(&typed, ENSEMBLE, &SCOPE_KEYS)?;
        Ok(Some(Self { scope, method }))
    }

    /// The members that the settings name, or else `default`.
    pub fn member_names(
        &self,
        registry: &Registry,
        default: Vec<String>,
    ) -> Result<Vec<String>, Problem> {
        let listed = &self.scope.members;
        let weighted = registry.build(&self.method)?.members();
        if !listed.is_empty()
            && !weighted.is_empty()
            && IndexSet::<_>::from_iter(listed) != IndexSet::<_>::from_iter(&weighted)
        {
            return Err(
                Problem::new("`members` and `weights` name different members")
                    .hint("leave out `members`"),
            );
        }
        let names = [listed.clone(), weighted, default]
            .into_iter()
            .find(|names| !names.is_empty())
            .unwrap_or_default();
        // One member that is named outright stands for its seeds.
        if (names.len() < 2 && listed.len() != 1)
            || IndexSet::<_>::from_iter(&names).len() < names.len()
        {
            return Err(
                Problem::new("an ensemble needs two or more members, and none twice")
                    .hint("list variants or arms in `members`"),
            );
        }
        Ok(names)
    }

    /// Lays some keys, and then flags such as `draws=100`, over stored settings.
    pub fn from_flags(
        registry: &Registry,
        base: Option<&Self>,
        keys: &Json,
        flags: &[String],
    ) -> Result<Self> {
        let origin = Origin::new("the command line");
        let mut root = Node::from_json(
            &json!({ ENSEMBLE: base.map_or(json!({}), |base| json!(base)) }),
            &origin,
        );
        root.set(&[ENSEMBLE], Node::from_json(keys, &origin))?;
        for flag in flags {
            let (mut keys, value) = parse::assignment(flag, origin.folder.clone())?;
            keys.insert(0, ENSEMBLE.to_owned());
            root.set(&keys, value)?;
        }
        Ok(Self::read(registry, &root)?.expect("the table is there"))
    }
}

/// The names that `[compare]` and `[ensemble]` may use.
pub(super) struct NameChecker<'a> {
    pub root: &'a Node,
    pub variants: &'a [Variant],
    pub arms: &'a [Arm],
    pub problems: &'a mut Problems,
}

impl<'a> NameChecker<'a> {
    pub fn check_compare(&mut self, compare: &CompareSettings, seeds: &[u64], has_ensemble: bool) {
        let mut known = self.variants_and_arms();
        known.extend(has_ensemble.then_some(ENSEMBLE));
        self.check(
            ["compare", "baseline"],
            &compare.baseline,
            "variant or arm",
            &known,
        );
        self.check(
            ["compare", "pairs"],
            compare.pairs.iter().flatten(),
            "variant or arm",
            &known,
        );
        self.check_sets("compare", &compare.on);
        let axes = self
            .variants
            .iter()
            .flat_map(|variant| &variant.sweep)
            .flat_map(|sweep| sweep.axes.keys());
        self.check(
            ["compare", "by"],
            &compare.by,
            "axis",
            &axes.map(String::as_str).collect::<Vec<_>>(),
        );
        let mut used: std::collections::HashSet<_> = seeds.iter().collect();
        if let Some(seed) = compare.confirm_seeds.iter().find(|seed| !used.insert(seed)) {
            let problem = Problem::new(format!(
                "the seed {seed} comes twice in `seeds` and `compare.confirm_seeds`"
            ));
            let hint = "a seed that chose the winner cannot confirm it; list new ones, such as `[11, 12, 13]`";
            self.problems.push(
                problem
                    .at(self.root.origin_of(&["compare", "confirm_seeds"]))
                    .hint(hint),
            );
        }
        if compare.baseline.is_some() && !compare.pairs.is_empty() {
            let problem =
                Problem::new("[compare] has both `baseline` and `pairs`").hint("keep one of them");
            self.problems
                .push(problem.at(self.root.origin_of(&["compare", "pairs"])));
        }
    }

    pub fn check_ensemble(&mut self, registry: &Registry, ensemble: &EnsembleSettings) {
        let variants: Vec<_> = self
            .variants
            .iter()
            .map(|variant| variant.name.clone())
            .collect();
        let members = ensemble.member_names(registry, variants);
        let members = self
            .problems
            .keep_at(
                self.root.origin_of(&[ENSEMBLE]),
                members.map_err(Into::into),
            )
            .unwrap_or_default();
        self.check(
            [ENSEMBLE, "members"],
            &members,
            "variant or arm",
            &self.variants_and_arms(),
        );
        self.check_sets(ENSEMBLE, &ensemble.scope.on);
    }

    fn variants_and_arms(&self) -> Vec<&'a str> {
        let names = self
            .variants
            .iter()
            .map(|variant| &variant.name)
            .chain(self.arms.iter().map(|arm| &arm.name));
        names
            .map(String::as_str)
            .collect::<IndexSet<_>>()
            .into_iter()
            .collect()
    }

    fn check_sets(&mut self, section: &str, given: &[String]) {
        let sets: IndexSet<_> = self
            .arms
            .iter()
            .flat_map(|arm| arm.settings.data.keys())
            .map(String::as_str)
            .collect();
        self.check(
            [section, "on"],
            given,
            "set",
            &sets.into_iter().chain([ALL_SETS]).collect::<Vec<_>>(),
        );
    }

    fn check<'b>(
        &mut self,
        keys: [&str; 2],
        given: impl IntoIterator<Item = &'b String>,
        kind: &str,
        known: &[&str],
    ) {
        for name in given
            .into_iter()
            .filter(|name| !known.contains(&name.as_str()))
        {
            let problem = Problem::new(format!(
                "`{}` names `{name}`, which is no {kind}",
                keys.join(".")
            ));
            self.problems.push(
                problem
                    .at(self.root.origin_of(&keys))
                    .suggest(name, known.iter().copied()),
            );
        }
    }
}
