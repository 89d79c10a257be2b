//! A native model as a folder that Transformers can load, where it has the same head and layout.

use super::{NativeModel, open_checkpoint};
use crate::component::REPLACED_BY;
use crate::encode::PROMPT;
use crate::learner::{Contents, ExportRequest, ExportedModel, Model, NATIVE, Setup};
use crate::nn::{BaseModel, ExportNotes, LIKELIHOOD, Reader};
use crate::{Registry, Result};

pub(in crate::learner) fn export(
    setup: &Setup<'_>,
    request: &ExportRequest<'_>,
) -> Result<ExportedModel> {
    let registry = setup.context.registry;
    let mut settings = setup.settings.with_pretrained(request.from.to_owned());
    // Without the setting, a saved adapter is merged as it is loaded.
    settings.model.adapter.take_if(|_| request.merges);
    let checkpoint = open_checkpoint(&Setup {
        settings: &settings,
        ..*setup
    })?;
    settings.input.max_length = checkpoint
        .encoding(registry, &settings.reader())?
        .context
        .max_length
        .try_into()
        .ok();

    let obstacle = obstacle(registry, &settings.reader())?;
    let mut model = NativeModel::new(&Setup {
        settings: &settings,
        ..*setup
    })?;
    let folder = match obstacle {
        None => model.export(request.to).map(|()| request.to.to_owned())?,
        Some(_) => {
            ExportNotes::set_apart(request.to, |folder| model.save(folder, Contents::Weights))?
        }
    };
    BaseModel::named_in(&folder)?
        .map(|base| base.carry_into(&folder))
        .transpose()?;
    let first_token = checkpoint.tokenizer.first_token;
    let notes = ExportNotes {
        learner: NATIVE.to_owned(),
        adapter: settings.model.adapter.clone(),
        first_token,
    };
    Ok(ExportedModel {
        folder,
        reader: settings.reader(),
        notes,
        obstacle,
    })
}

fn obstacle(registry: &Registry, Reader { head, input }: &Reader) -> Result<Option<String>> {
    let parts = [
        ("head", head.name(), ["linear", LIKELIHOOD]),
        ("layout", input.layout.name(), ["paired", PROMPT]),
    ];
    for (kind, name, known) in parts {
        if registry.entry(kind, name)?.identity.contains(REPLACED_BY) {
            return Ok(Some(format!("a plugin has replaced the `{name}` {kind}")));
        } else if !known.contains(&name) {
            return Ok(Some(format!("it has no `{name}` {kind}")));
        }
    }
    Ok(None)
}
