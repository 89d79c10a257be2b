//! `[data.NAME]`: a source, and which of its questions to take.

use serde::{Deserialize, Serialize};

use crate::Choice;
use crate::component::Reading;
use crate::component::node::{Node, SAMPLING_KEYS, Value};
use crate::data::{Sampling, Source};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SetSettings {
    #[serde(flatten)]
    pub sampling: Sampling,
    #[serde(flatten)]
    pub source: Choice<dyn Source>,
}

impl SetSettings {
    pub(super) fn read(reading: &Reading<'_>, node: &Node, name: &str) -> Option<Self> {
        let key = format!("data.{name}");
        let mut source = node.clone();
        let taken = SAMPLING_KEYS.iter().filter_map(|&key| Some((key.to_owned(), source.remove(key)?)));
        let sampling = Node { value: Value::Table(taken.collect()), origin: node.origin.clone() };
        let (source, sampling) = (reading.read(&source, &key, &SAMPLING_KEYS), reading.read(&sampling, &key, &[]));
        Some(Self { source: source?, sampling: sampling? })
    }
}
