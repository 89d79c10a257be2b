//! What earlier releases stored, as today's release spells it.

use serde::{Deserialize, Deserializer, de};
use serde_json::Value;

use super::{Override, StoredSettings};
use crate::component::node::Node;

const MODEL: &str = "model";
/// A key of `[model]`, as it was and as it is.
const RENAMED: [&str; 2] = ["encoder", "pretrained"];

/// Reads the settings in a record.
pub(crate) fn migrated_settings<'de, D: Deserializer<'de>>(deserializer: D) -> Result<StoredSettings, D::Error> {
    let mut settings = Value::deserialize(deserializer)?;
    if let Some(model) = settings.get_mut(MODEL).and_then(Value::as_object_mut)
        && let Some(value) = model.shift_remove(RENAMED[0])
    {
        model.entry(RENAMED[1]).or_insert(value);
    }
    StoredSettings::deserialize(settings).map_err(de::Error::custom)
}

pub(super) fn migrate_spec(spec: &mut Node) {
    spec.rename(MODEL, RENAMED);
}

pub(super) fn migrated_flag((mut keys, mut value): Override) -> Override {
    migrate_spec(&mut value);
    match (&mut keys[..], value.get(RENAMED[0]).cloned()) {
        ([.., section, key], _) if section == MODEL && key == RENAMED[0] => *key = RENAMED[1].to_owned(),
        ([.., section], Some(node)) if section == MODEL => {
            value.remove(RENAMED[0]);
            drop(value.set(&[RENAMED[1].to_owned()], node));
        }
        _ => {}
    }
    (keys, value)
}
