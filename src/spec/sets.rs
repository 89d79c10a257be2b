//! `[data.NAME]`: a source, and which of its questions to take.

use serde::{Deserialize, Serialize};

use crate::component::SettingsReader;
use crate::component::node::{Node, SAMPLING_KEYS};
use crate::data::{Sampling, Source};
use crate::{Choice, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SetSettings {
    #[serde(flatten)]
    pub sampling: Sampling,
    #[serde(flatten)]
    pub source: Choice<dyn Source>,
}

impl SetSettings {
    pub(super) fn read(reader: &mut SettingsReader<'_>, node: &Node, name: &str) -> Result<Self> {
        let (sampling, source) =
            reader.read_flattened(node, &format!("data.{name}"), &SAMPLING_KEYS)?;
        Ok(Self { sampling, source })
    }
}
