//! Transformers and PEFT, through a program that ships inside the binary.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::program::{Program, python};
use super::{Abilities, Learner, LearnerSettings, Model, Setup};
use crate::error::Problems;
use crate::nn::ModelSettings;
use crate::{Component, Positive, Problem, Result};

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
        Self { timeout: Positive::new(3600.0) }
    }
}

impl Component for Transformers {}

impl Transformers {
    fn program(&self, setup: &Setup<'_>) -> Program {
        let words = vec![python(setup), "-m".into(), "tripos_learner.huggingface".into()];
        Program { words, script: None, settings: Default::default(), timeout: self.timeout.get() }
    }
}

impl Learner for Transformers {
    fn check(&self, setup: &Setup<'_>) -> Result<Abilities> {
        let LearnerSettings { model, input, .. } = setup.settings;
        let mut problems = Problems::default();
        for (key, chosen, only) in
            [("model.head", model.head.name(), "linear"), ("input.layout", input.layout.name(), "paired")]
        {
            if chosen != only {
                let problem = Problem::new(format!(
                    "the `transformers` learner has only `{only}` for `{key}`, and not `{chosen}`"
                ));
                problems.push(problem.about(key).hint("remove it from this variant, or use the native learner"));
            }
        }
        problems.check()?;
        Ok(Abilities { ignores_names: true, may_see_order: false, ..self.program(setup).check(setup)? })
    }

    fn start(&self, setup: &Setup<'_>) -> Result<Box<dyn Model>> {
        self.program(setup).start(setup)
    }

    /// Without an adapter, what it saves is a checkpoint, so the one that it started from is not needed.
    fn load(&self, setup: &Setup<'_>, folder: &Path) -> Result<Box<dyn Model>> {
        if setup.settings.model.adapter.is_some() {
            let mut model = self.start(setup)?;
            return model.restore(folder).map(|()| model);
        }
        let model = ModelSettings { pretrained: Some(folder.to_owned().into()), ..setup.settings.model.clone() };
        self.start(&Setup { settings: &LearnerSettings { model, ..setup.settings.clone() }, ..*setup })
    }
}
