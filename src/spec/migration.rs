//! What earlier releases stored, as today's release spells it.

use serde::{Deserialize, Deserializer, de};
use serde_json::Value;

use super::StoredSettings;
use crate::component::node::Node;

const MODEL: &str = "model";
/// A key of `[model]`, as it was and as it is.
const OLD_KEY: &str = "encoder";
const NEW_KEY: &str = "pretrained";

/// Reads the settings in a record.
pub(crate) fn migrated_settings<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<StoredSettings, D::Error> {
    let mut settings = Value::deserialize(deserializer)?;
    if let Some(model) = settings.get_mut(MODEL).and_then(Value::as_object_mut)
        && let Some(value) = model.shift_remove(OLD_KEY)
    {
        model.entry(NEW_KEY).or_insert(value);
    }
    StoredSettings::deserialize(settings).map_err(de::Error::custom)
}

pub(super) fn migrate_spec(spec: &mut Node) {
    spec.rename(MODEL, OLD_KEY, NEW_KEY);
}

pub(super) fn migrate_flag(keys: &mut [String], value: &mut Node) {
    migrate_spec(value);
    match (keys, value.get(OLD_KEY).cloned()) {
        ([.., section, key], _) if section == MODEL && key == OLD_KEY => *key = NEW_KEY.to_owned(),
        ([.., section], Some(node)) if section == MODEL => {
            value.remove(OLD_KEY);
            drop(value.set(&[NEW_KEY], node));
        }
        _ => {}
    }
}
