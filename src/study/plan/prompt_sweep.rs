//! The sweeps that choose nothing, and so need no dev questions.

use crate::Spec;
use crate::encode::PROMPT;
use crate::methods::search::is_prompt_axis;
use crate::spec::Arm;
use crate::train::Recipe;

const MODEL_AXES: [&str; 2] = ["model.pretrained", "learner.model"];
/// The searches that never look at a result.
const ONE_ROUND: [&str; 3] = ["grid", "one_at_a_time", "random"];

/// Perhaps with several models. A learner without a layout, such as a file of answers, ignores the prompts.
pub(super) fn only_studies_prompts(spec: &Spec, arm: &Arm, recipe: &Recipe) -> bool {
    let variant = spec
        .variants
        .iter()
        .find(|variant| variant.name == arm.variant);
    let Some(sweep) = variant.and_then(|variant| variant.sweep.as_ref()) else {
        return false;
    };
    let is_prompted =
        recipe.settings.input.layout.name() == PROMPT || !recipe.abilities.applies("input.layout");
    let is_studied = |axis: &String| is_prompt_axis(axis) || MODEL_AXES.contains(&axis.as_str());
    is_prompted
        && ONE_ROUND.contains(&sweep.search.name())
        && sweep.axes.keys().all(is_studied)
        && sweep.axes.keys().any(|axis| is_prompt_axis(axis))
}
