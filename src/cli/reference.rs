//! Settings as Markdown, from their JSON Schemas.

use std::collections::HashSet;

use serde_json::Value;

/// Describes a setting once, however many components have it.
#[derive(Default)]
pub(super) struct Reference {
    pub text: String,
    described: HashSet<String>,
}

impl Reference {
    pub fn add_entry(&mut self, title: &str, schema: &Value, has_settings: bool) {
        let mut lines = Vec::new();
        let mut repeated = Vec::new();
        let settings = schema["properties"].as_object().filter(|_| has_settings);
        for (key, setting) in settings.into_iter().flatten() {
            let line = describe(key, setting, schema);
            match self.described.insert(line.clone()) {
                true => lines.push(line),
                false => repeated.push(key.as_str()),
            }
        }
        if !repeated.is_empty() {
            lines.push(format!("- `{}`: as above.", repeated.join("`, `")));
        }
        let parts = [
            format!("### {title}"),
            description(schema),
            lines.join("\n"),
        ];
        let parts = parts.into_iter().filter(|part| !part.is_empty());
        self.text.extend(parts.map(|part| part + "\n\n"));
    }
}

fn describe(key: &str, setting: &Value, root: &Value) -> String {
    let description = description(setting);
    let mut required = root["required"].as_array().into_iter().flatten();
    let default = match &setting["default"] {
        _ if required.any(|name| name == key) => " (required)".to_owned(),
        // It depends on the model or the data.
        _ if description.contains("By default") => String::new(),
        Value::Null => String::new(),
        Value::Array(items) if items.is_empty() => String::new(),
        Value::Object(keys) if keys.values().all(Value::is_null) => String::new(),
        default => format!(" (default `{}`)", default.get("type").unwrap_or(default)),
    };
    let choices = match choices(setting, root) {
        names
            if names
                .iter()
                .all(|name| description.contains(&format!("`{name}`"))) =>
        {
            String::new()
        }
        names => format!(" Choose from `{}`.", names.join("`, `")),
    };
    format!("- `{key}`{default}: {description}{choices}")
}

fn description(schema: &Value) -> String {
    let text = schema["description"].as_str().unwrap_or_default();
    text.replace('\n', " ")
}

/// The names that an enum, or a list of them, can take.
fn choices<'a>(setting: &'a Value, root: &'a Value) -> Vec<&'a str> {
    let item = setting.get("items").unwrap_or(setting);
    let reference = item["$ref"].as_str();
    let target = reference.and_then(|reference| root.pointer(reference.trim_start_matches('#')));
    let names = target.unwrap_or(item)["enum"].as_array();
    names
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .collect()
}
