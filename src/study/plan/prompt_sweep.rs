//! The sweeps that choose nothing, and so need no dev questions.

use super::first_round_sizes;
use crate::encode::PROMPT;
use crate::methods::search::is_prompt_axis;
use crate::spec::Arm;
use crate::train::Recipe;
use crate::{Registry, Spec};

const MODEL_AXES: [&str; 2] = ["model.pretrained", "learner.model"];

/// Perhaps with several models. A learner without a layout, such as a file of answers, ignores the prompts.
pub(super) fn only_studies_prompts(
    registry: &Registry,
    spec: &Spec,
    arm: &Arm,
    recipe: &Recipe,
) -> bool {
    let variant = spec
        .variants
        .iter()
        .find(|variant| variant.name == arm.variant);
    let Some((variant, sweep)) = variant.and_then(|own| Some((own, own.sweep.as_ref()?))) else {
        return false;
    };
    let is_prompted =
        recipe.settings.input.layout.name() == PROMPT || !recipe.abilities.applies("input.layout");
    let is_studied = |axis: &String| is_prompt_axis(axis) || MODEL_AXES.contains(&axis.as_str());
    // A second round or a rung would go by dev.
    let looks_at_no_result = || {
        let sizes = first_round_sizes(registry, variant).ok();
        let search = registry.build(&sweep.search).ok();
        sizes.zip(search).is_some_and(|([first, second], search)| {
            second == 0 && search.rungs(first, recipe.steps()).is_none()
        })
    };
    is_prompted
        && sweep.axes.keys().all(is_studied)
        && sweep.axes.keys().any(|axis| is_prompt_axis(axis))
        && looks_at_no_result()
}
