//! Transformers and PEFT, through a program that ships inside the binary.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::program::{Program, python};
use super::{
    Abilities, Contents, ExportRequest, ExportedModel, Learner, LearnerSettings, Model, Setup,
    TRANSFORMERS,
};
use crate::base::error::Problems;
use crate::base::files;
use crate::nn::{BaseModel, Checkpoint, CheckpointFiles, ExportNotes, copy_tokenizer};
use crate::{Component, Positive, Problem, Result};

const MODULE: &str = "tripos_learner.huggingface";

/// Any model that Transformers has a multiple-choice class for, in the machine's `python`. It reads `[model]`,
/// `[input]` and `[train]`.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Transformers {
    /// The seconds that it may take over one call, a download included.
    #[schemars(extend("hashed" = false))]
    timeout: Positive,
}

impl Default for Transformers {
    fn default() -> Self {
        Self {
            timeout: Positive::new(3600.0),
        }
    }
}

impl Component for Transformers {}

impl Transformers {
    fn program(&self, setup: &Setup<'_>) -> Program {
        let words = vec![python(setup), "-m".into(), MODULE.into()];
        Program {
            words,
            script: None,
            settings: Default::default(),
            timeout: self.timeout.get(),
        }
    }
}

impl Learner for Transformers {
    fn check(&self, setup: &Setup<'_>) -> Result<Abilities> {
        let LearnerSettings { model, input, .. } = setup.settings;
        let mut problems = Problems::default();
        for (key, chosen, only) in [
            ("model.head", model.head.name(), "linear"),
            ("input.layout", input.layout.name(), "paired"),
        ] {
            if chosen != only {
                let problem = Problem::new(format!(
                    "the `transformers` learner has only `{only}` for `{key}`, and not `{chosen}`"
                ));
                problems.push(
                    problem
                        .about(key)
                        .hint("remove it from this variant, or use the native learner"),
                );
            }
        }
        problems.check()?;
        let abilities = self.program(setup).check(setup)?;
        let random_part = abilities.starts_at_random.then_some("multiple-choice head");
        let base_model = setup.pretrained().map(Path::to_owned);
        Ok(Abilities {
            base_model,
            ignores_names: true,
            may_see_order: false,
            random_part,
            ..abilities
        })
    }

    fn start(&self, setup: &Setup<'_>) -> Result<Box<dyn Model>> {
        let mut model = self.program(setup).start(setup)?;
        model.after_save = hash_base_model;
        Ok(Box::new(model))
    }

    fn saves_checkpoints(&self) -> bool {
        true
    }

    fn command_line(&self, python: &str) -> Option<Vec<String>> {
        Some([python, "-m", MODULE].map(String::from).into())
    }

    fn export(
        &self,
        setup: &Setup<'_>,
        request: &ExportRequest<'_>,
    ) -> Result<Option<ExportedModel>> {
        let &ExportRequest {
            from, to, merges, ..
        } = request;
        if merges && Checkpoint::open(setup.context.registry, from).is_ok() {
            let exported = super::native::export::export(setup, request)?;
            return copy_tokenizer(from, &exported.folder).map(|()| Some(exported));
        } else if merges {
            let mut program = self.program(setup);
            program.settings.insert("merge".into(), true.into());
            loaded(&program, setup, from)?.save(to, Contents::Weights)?;
        } else {
            let names = match CheckpointFiles::find(from)?.filter(|_| !request.is_trials) {
                Some(checkpoint) => checkpoint.names.into_iter().map(Into::into).collect(),
                None => files::list_files(from)?,
            };
            names
                .iter()
                .try_for_each(|name| files::copy_file(&from.join(name), &to.join(name)))?;
        }
        // A copied adapter's way to its base holds only where it came from.
        BaseModel::named_in(if merges { to } else { from })?
            .map(|base| base.carry_into(to))
            .transpose()?;
        let adapter = setup.settings.model.adapter.clone().filter(|_| !merges);
        let notes = ExportNotes {
            learner: TRANSFORMERS.to_owned(),
            adapter,
            first_token: None,
        };
        Ok(Some(ExportedModel {
            folder: to.to_owned(),
            reader: setup.settings.reader(),
            notes,
            obstacle: None,
        }))
    }

    fn load(&self, setup: &Setup<'_>, folder: &Path) -> Result<Box<dyn Model>> {
        loaded(&self.program(setup), setup, folder)
    }
}

/// PEFT names an adapter's model by its path alone. With its hash too, it is found again after a move.
fn hash_base_model(folder: &Path, contents: Contents) -> Result<()> {
    BaseModel::named_in(folder)?
        .filter(|_| contents == Contents::Weights)
        .map_or(Ok(()), BaseModel::record_hash)
}

/// Without an adapter, what it saves is a checkpoint, so the one that it started from is not needed.
fn loaded(program: &Program, setup: &Setup<'_>, folder: &Path) -> Result<Box<dyn Model>> {
    let has_adapter = setup.settings.model.adapter.is_some();
    let checkpoint = match BaseModel::named_in(folder)? {
        _ if !has_adapter => Some(folder.to_owned()),
        Some(base) if !base.candidates().is_empty() => base.local()?,
        _ => None,
    };
    let settings = &checkpoint.map_or_else(
        || setup.settings.clone(),
        |folder| setup.settings.with_pretrained(folder),
    );
    let mut model = program.start(&Setup { settings, ..*setup })?;
    if has_adapter {
        model.restore(folder)?;
    }
    Ok(Box::new(model))
}
