//! Models in Transformers' format, which the native and the `transformers` learner both read and write.

use std::path::Path;

use super::native::open_checkpoint;
use super::{ArmData, Context, Learner, LearnerSettings, NATIVE, Setup, TRANSFORMERS};
use crate::encode::Prompt;
use crate::nn::{BaseModel, Checkpoint, ExportNotes, Reader};
use crate::{Choice, Problem, Result};

/// The learner and the settings for a folder that no trial has a record of.
pub(crate) fn recognise(
    context: Context<'_>,
    folder: &Path,
) -> Result<(Choice<dyn Learner>, LearnerSettings)> {
    // The native learner needs no Python, so it reads whatever it can.
    let notes = ExportNotes::saved_in(folder)?.filter(|notes| {
        notes.learner == TRANSFORMERS && Checkpoint::open(context.registry, folder).is_err()
    });
    let is_foreign = notes.is_some() || Checkpoint::is_foreign(context.registry, folder);
    let learner = Choice::named(if is_foreign { TRANSFORMERS } else { NATIVE });
    let mut settings = LearnerSettings::default().with_pretrained(folder.to_owned());
    if is_foreign {
        settings.input = Reader::saved_in(folder)?
            .map(|reader| reader.input)
            .unwrap_or_default();
    }
    if let Some(notes) = notes {
        settings.model.adapter = notes.adapter;
        settings.model.pretrained = BaseModel::named_in(folder)?
            .map(|base| base.location().into())
            .or(settings.model.pretrained);
        return Ok((learner, settings));
    }
    let setup = Setup {
        context,
        settings: &settings,
        data: ArmData::default(),
        trains: false,
        seed: 0,
    };
    let (random_part, class) = if is_foreign {
        let abilities = context.registry.build(&learner)?.check(&setup)?;
        settings = settings.with(&abilities.settled)?;
        (abilities.random_part, "multiple-choice model")
    } else {
        let checkpoint = open_checkpoint(&setup)?;
        if let Some(reader) = checkpoint.reader.clone() {
            settings.model.head = reader.head;
            settings.input = reader.input;
        }
        let prompt = Prompt::from_choice(&settings.input.layout);
        if let Some(notice) = prompt.and_then(|prompt| prompt.notice(&checkpoint.tokenizer)) {
            tracing::warn!("warning: {} {notice}", folder.display());
        }
        settings.model.adapter = checkpoint.adapter.as_ref().map(|saved| saved.lora.choice());
        (
            super::native::random_part(&checkpoint, &settings.model),
            checkpoint.transformer.names.class,
        )
    };
    let Some(part) = random_part else {
        return Ok((learner, settings));
    };
    let problem = Problem::in_file(
        folder,
        format!("the model has no trained {part}, so it could only guess"),
    );
    Err(problem
        .hint(format!("name a trial's folder, or a saved {class}"))
        .into())
}
