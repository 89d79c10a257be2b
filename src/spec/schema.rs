//! The JSON Schema of a spec, for editors. It requires no key, since `extends` and variants give a few at a time.

use indexmap::IndexMap;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema};
use serde_json::{Map, Value, json};

use super::conclusions::EnsembleScope;
use super::{Budget, CompareSettings, KeepWeights, TrainSettings};
use crate::Registry;
use crate::component::inline_generator;
use crate::data::Sampling;
use crate::encode::InputSettings;
use crate::nn::{ModelSettings, StepSettings};

pub(crate) fn schema(registry: &Registry) -> Value {
    let choice = |kind: &str| json!({ "$ref": format!("#/definitions/{kind}") });
    let sections = json!({
        "data": { "description": "Named sets of questions.", "type": "object", "additionalProperties": choice("source") },
        "learner": choice("learner"),
        "model": schema_of::<ModelSettings>(),
        "input": schema_of::<InputSettings>(),
        "train": table([&schema_of::<TrainSettings>()["properties"], &schema_of::<StepSettings>()["properties"]]),
        "curriculum": choice("curriculum"),
        "augment": { "type": "array", "items": choice("augmenter") },
        "budget": schema_of::<Budget>(),
        "sweep": choice("sweep"),
    });
    let from = json!({
        "from": { "description": "Another variant to start from.", "type": "string" },
        "label": { "description": "Its name in tables and figures. Changing it trains nothing.", "type": "string" },
    });
    let mut variant = table([&sections, &from]);
    // A variant's key may be a dotted path in quotes.
    variant["patternProperties"] = json!({ "\\.": {} });
    let study = json!({
        "name": { "description": "Required. The folder of its runs: up to 100 bytes, with no `/`, `\\`, `:` or leading dot.", "type": "string" },
        "seeds": { "description": "Each arm is trained once with each. By default `[1, 2, 3]`.", "type": "array", "items": schema_of::<u64>() },
        "extends": { "description": "Another spec to start from.", "type": "string" },
        "keep_weights": schema_of::<KeepWeights>(),
        "variants": { "description": "Named changes to any table but `compare` and `ensemble`. Once a spec has variants, only they are trained.", "type": "object", "additionalProperties": variant },
        "compare": schema_of::<CompareSettings>(),
        "ensemble": choice("ensemble"),
    });

    let mut kinds = Map::new();
    // An encoder's settings come from its checkpoint.
    for (kind, name, entry) in registry.entries().filter(|(kind, ..)| *kind != "encoder") {
        let own = adapted((entry.schema)(inline_generator()));
        let shared = match kind {
            "source" => schema_of::<Sampling>(),
            "ensemble" => schema_of::<EnsembleScope>(),
            _ => Value::Null,
        };
        let named = json!({ "const": name, "description": own["description"].as_str().unwrap_or_default() });
        let with_settings = table([
            &json!({ "type": named }),
            &own["properties"],
            &shared["properties"],
        ]);
        let forms = kinds.entry(kind).or_insert(json!({ "anyOf": [] }))["anyOf"].as_array_mut();
        forms
            .expect("it was made so")
            .extend([named, with_settings]);
    }
    let mut root = table([&study, &sections]);
    root["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    root["title"] = "A Tripos spec".into();
    root["definitions"] = kinds.into();
    root
}

/// The keys that belong to no component, by the table that holds them.
pub(crate) fn tables(registry: &Registry) -> IndexMap<&'static str, Value> {
    let root = schema(registry);
    let keys = &root["properties"];
    let described = |keys: &Value| {
        let mut keys = keys.as_object().cloned().unwrap_or_default();
        keys.retain(|name, key| {
            key.get("description").is_some() && key.get("properties").is_none() && name != "data"
        });
        json!({ "properties": keys })
    };
    let mut variant = described(&keys["variants"]["additionalProperties"]["properties"]);
    if let Some(own) = variant["properties"].as_object_mut() {
        own.retain(|name, _| keys.get(name).is_none());
    }
    IndexMap::from([
        ("top level", described(keys)),
        ("variants", variant),
        ("data", schema_of::<Sampling>()),
        ("model", keys["model"].clone()),
        ("input", keys["input"].clone()),
        ("train", keys["train"].clone()),
        ("compare", keys["compare"].clone()),
        ("ensemble", schema_of::<EnsembleScope>()),
    ])
}

fn schema_of<T: JsonSchema>() -> Value {
    adapted(inline_generator().into_root_schema_for::<T>())
}

fn table<const N: usize>(groups: [&Value; N]) -> Value {
    let properties: Map<_, _> = groups
        .into_iter()
        .filter_map(Value::as_object)
        .flat_map(Map::clone)
        .collect();
    json!({ "type": "object", "properties": properties, "additionalProperties": false })
}

/// Makes every table strict and every key optional, and points each choice to the components of its kind.
fn adapted(mut schema: Schema) -> Value {
    let mut adapt = RecursiveTransform(|schema: &mut Schema| {
        let Some(keys) = schema.as_object_mut() else {
            return;
        };
        let is_choice = keys
            .get("type")
            .and_then(Value::as_array)
            .is_some_and(|types| types.contains(&"object".into()));
        if let (Some(Value::String(kind)), true) = (keys.remove("format"), is_choice) {
            keys.insert(
                "allOf".to_owned(),
                json!([{ "$ref": format!("#/definitions/{kind}") }]),
            );
        }
        if keys.contains_key("properties") {
            keys.entry("additionalProperties").or_insert(false.into());
        }
        // With nothing required, an empty table fits every form.
        if let Some(forms) = keys.remove("oneOf") {
            keys.insert("anyOf".to_owned(), forms);
        }
        keys.retain(|key, value| {
            !matches!(key.as_str(), "required" | "$schema" | "title") && !value.is_null()
        });
    });
    adapt.transform(&mut schema);
    schema.to_value()
}
