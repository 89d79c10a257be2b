//! The JSON Schema of a spec, for editors. It requires no key, since `extends` and variants give a few at a time.

use schemars::JsonSchema;
use schemars::generate::{SchemaGenerator, SchemaSettings};
use serde_json::{Map, Value, json};

use super::conclusions::EnsembleScope;
use super::{Budget, CompareSettings, KeepWeights, TrainSettings};
use crate::Registry;
use crate::data::Sampling;
use crate::encode::InputSettings;
use crate::nn::{ModelSettings, StepSettings};

pub(crate) fn schema(registry: &Registry) -> Value {
    let choice = |kind: &str| json!({ "$ref": format!("#/definitions/{kind}") });
    let sections = json!({
        "data": { "description": "Named sets of questions.", "type": "object", "additionalProperties": choice("source") },
        "learner": choice("learner"),
        "model": of::<ModelSettings>(),
        "input": of::<InputSettings>(),
        "train": table([&of::<TrainSettings>()["properties"], &of::<StepSettings>()["properties"]]),
        "curriculum": choice("curriculum"),
        "augment": { "type": "array", "items": choice("augmenter") },
        "budget": of::<Budget>(),
        "sweep": choice("sweep"),
    });
    let from = json!({
        "from": { "description": "Another variant to start from.", "type": "string" },
        "label": { "description": "Its name in tables and figures.", "type": "string" },
    });
    let mut variant = table([&sections, &from]);
    // A variant's key may be a dotted path in quotes.
    variant["patternProperties"] = json!({ "\\.": {} });
    let study = json!({
        "name": { "description": "The folder of its runs.", "type": "string" },
        "seeds": { "description": "Each arm is trained once with each.", "type": "array", "items": of::<u64>() },
        "extends": { "description": "Another spec to start from.", "type": "string" },
        "keep_weights": of::<KeepWeights>(),
        "variants": { "description": "Named changes to the settings.", "type": "object", "additionalProperties": variant },
        "compare": of::<CompareSettings>(),
        "ensemble": choice("ensemble"),
    });

    let mut kinds = Map::new();
    // An encoder's settings come from its checkpoint.
    for (kind, name, entry) in registry.entries().filter(|(kind, ..)| *kind != "encoder") {
        let own = adapted((entry.schema)(generator()).to_value());
        let shared = match kind {
            "source" => of::<Sampling>(),
            "ensemble" => of::<EnsembleScope>(),
            _ => Value::Null,
        };
        let named = json!({ "const": name, "description": own["description"].as_str().unwrap_or_default() });
        let with_settings = table([&json!({ "type": named }), &own["properties"], &shared["properties"]]);
        let forms = kinds.entry(kind).or_insert(json!({ "anyOf": [] }))["anyOf"].as_array_mut();
        forms.expect("it was made so").extend([named, with_settings]);
    }
    let mut root = table([&study, &sections]);
    root["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    root["title"] = "A Tripos spec".into();
    root["definitions"] = kinds.into();
    root
}

fn generator() -> SchemaGenerator {
    SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true).into_generator()
}

fn of<T: JsonSchema>() -> Value {
    adapted(generator().into_root_schema_for::<T>().to_value())
}

fn table<const N: usize>(groups: [&Value; N]) -> Value {
    let properties: Map<_, _> = groups
        .into_iter()
        .filter_map(Value::as_object)
        .flatten()
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect();
    json!({ "type": "object", "properties": properties, "additionalProperties": false })
}

/// Makes every table strict and every key optional, and points each choice to the components of its kind.
fn adapted(schema: Value) -> Value {
    let mut schema = schemars::Schema::try_from(schema).expect("it is a schema");
    let mut adapt = schemars::transform::RecursiveTransform(|schema: &mut schemars::Schema| {
        let Some(keys) = schema.as_object_mut() else { return };
        let is_choice =
            keys.get("type").and_then(Value::as_array).is_some_and(|types| types.contains(&"object".into()));
        if let (Some(Value::String(kind)), true) = (keys.remove("format"), is_choice) {
            keys.insert("allOf".to_owned(), json!([{ "$ref": format!("#/definitions/{kind}") }]));
        }
        if keys.contains_key("properties") {
            keys.entry("additionalProperties").or_insert(false.into());
        }
        // With nothing required, an empty table fits every form.
        if let Some(forms) = keys.remove("oneOf") {
            keys.insert("anyOf".to_owned(), forms);
        }
        keys.retain(|key, value| !matches!(key.as_str(), "required" | "$schema" | "title") && !value.is_null());
    });
    schemars::transform::Transform::transform(&mut adapt, &mut schema);
    schema.to_value()
}
