use clap::Args;
use serde::Serialize;
use serde_json::Value;

use super::output::Output;
use crate::{Problem, Registry, Result};

/// List every component that a spec can choose, with its settings, as Markdown
#[derive(Args)]
pub(super) struct Components {
    /// Only this kind, such as `head`, or this component, such as `dcn`
    name: Option<String>,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct Report {
    components: Vec<ComponentInfo>,
}

#[derive(Serialize)]
struct ComponentInfo {
    kind: &'static str,
    name: &'static str,
    version: u32,
    schema: Value,
}

impl Components {
    pub fn execute(self, registry: &Registry) -> Result<()> {
        let wanted = self.name.as_deref();
        let components: Vec<_> = registry
            .entries()
            .filter(|&(kind, name, _)| wanted.is_none_or(|wanted| wanted == kind || wanted == name))
            .map(|(kind, name, entry)| ComponentInfo {
                kind,
                name,
                version: entry.version,
                schema: (entry.schema)(schemars::SchemaGenerator::default()).to_value(),
            })
            .collect();
        if let (Some(wanted), true) = (wanted, components.is_empty()) {
            let known: indexmap::IndexSet<_> = registry
                .entries()
                .flat_map(|(kind, name, _)| [kind, name])
                .collect();
            return Err(
                Problem::new(format!("there is no kind or component `{wanted}`"))
                    .suggest(wanted, known)
                    .into(),
            );
        }
        self.output.print(&Report { components }, |report| {
            let kinds = report.components.chunk_by(|a, b| a.kind == b.kind);
            kinds
                .map(|kind| {
                    format!(
                        "## {}\n\n{}",
                        kind[0].kind,
                        kind.iter().map(describe).collect::<String>()
                    )
                })
                .collect()
        })
    }
}

fn describe(
    ComponentInfo {
        kind, name, schema, ..
    }: &ComponentInfo,
) -> String {
    let mut text = format!("### `{name}`\n\n{}\n\n", description(schema));
    // An encoder's settings come from its checkpoint, and not from a spec.
    let Some(settings) = schema["properties"]
        .as_object()
        .filter(|settings| !settings.is_empty() && *kind != "encoder")
    else {
        return text;
    };
    for (key, setting) in settings {
        let is_required = schema["required"]
            .as_array()
            .is_some_and(|required| required.contains(&key.as_str().into()));
        let default = match &setting["default"] {
            _ if is_required => "required".to_owned(),
            Value::Null => "optional".to_owned(),
            Value::Object(keys) if keys.values().all(Value::is_null) => "optional".to_owned(),
            default => format!("default `{}`", default.get("type").unwrap_or(default)),
        };
        text += &format!(
            "- `{key}` ({default}): {}{}\n",
            description(setting),
            choices(setting, schema)
        );
    }
    text + "\n"
}

fn description(schema: &Value) -> String {
    schema["description"]
        .as_str()
        .unwrap_or_default()
        .replace('\n', " ")
}

/// The names that an enum, or a list of them, can take.
fn choices(setting: &Value, root: &Value) -> String {
    let reference = setting.get("items").unwrap_or(setting)["$ref"].as_str();
    let names = reference
        .and_then(|reference| root.pointer(reference.trim_start_matches('#'))?["enum"].as_array());
    let names: Vec<_> = names
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .collect();
    if names.is_empty() {
        String::new()
    } else {
        format!(" Choose from `{}`.", names.join("`, `"))
    }
}
