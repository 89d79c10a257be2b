//! What another framework needs to repeat a trial: its first weights, its order and its first gradients.

use std::path::Path;

use serde_json::json;

use super::Recipe;
use super::trainer::{Trainer, as_text};
use crate::Result;
use crate::base::files;
use crate::learner::Context;
use crate::learner::native::NativeModel;
use crate::methods::curriculum::Lesson;
use crate::nn::TensorFile;

/// Nothing is learned on the way, so the order is the trial's only if its curriculum asks for no scores.
pub(crate) fn write(context: Context<'_>, recipe: &Recipe, seed: u64, folder: &Path) -> Result<()> {
    let mut trainer = Trainer::new(context, recipe, seed, folder)?;
    let mut model = NativeModel::new(&recipe.setup(context, seed, &[]))?;
    model.export(&folder.join("model"))?;
    files::write_json(&folder.join("settings.json"), &recipe.settings.with_paths())?;
    let mut steps = Vec::new();
    while !trainer.is_done() {
        steps.push(trainer.skip_step()?);
    }
    if let Some(first) = steps.first() {
        let gradients = model.gradients(
            &as_text(&trainer.pool, recipe, first),
            trainer.dropout_seed(),
        )?;
        TensorFile::write(
            &folder.join("gradients.safetensors"),
            &[("", &gradients.weights)],
            None,
        )?;
    }
    let describe = |lesson: &Lesson| {
        let example = trainer.pool.example(lesson.question);
        let passage = &example.passage().text;
        let question = example.question();
        json!({ "passage": passage, "question": question.text, "options": question.options, "label": lesson.target })
    };
    let lines = steps
        .iter()
        .map(|lessons| lessons.iter().map(describe).collect::<Vec<_>>());
    files::write_json_lines(&folder.join("steps.jsonl"), lines)
}
