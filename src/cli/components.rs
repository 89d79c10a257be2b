use clap::Args;
use serde::Serialize;
use serde_json::Value;

use super::output::Output;
use super::reference::Reference;
use crate::{Problem, Registry, Result, spec};

/// List a spec's keys, and every component that it can choose, as Markdown
#[derive(Args)]
pub(super) struct Components {
    /// Only this table, such as `train`, this kind, such as `head`, or this component, such as `dcn`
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
        let mut tables = spec::tables(registry);
        let table_names = Vec::from_iter(tables.keys().copied());
        tables.retain(|name, _| wanted.is_none_or(|wanted| wanted == *name));
        if let Some(wanted) = wanted.filter(|_| components.is_empty() && tables.is_empty()) {
            let known: indexmap::IndexSet<_> = registry
                .entries()
                .flat_map(|(kind, name, _)| [kind, name])
                .chain(table_names)
                .collect();
            return Err(
                Problem::new(format!("there is no kind or component `{wanted}`"))
                    .suggest(wanted, known)
                    .into(),
            );
        }
        self.output.print(&Report { components }, |report| {
            let mut reference = Reference::default();
            reference
                .text
                .extend(tables.first().map(|_| "## The spec's own keys\n\n"));
            for (name, schema) in &tables {
                reference.add_entry(name, schema, true);
            }
            for kind in report.components.chunk_by(|a, b| a.kind == b.kind) {
                reference.text += &format!("## {}\n\n", kind[0].kind);
                for ComponentInfo {
                    kind, name, schema, ..
                } in kind
                {
                    // An encoder's settings come from its checkpoint, and not from a spec.
                    reference.add_entry(&format!("`{name}`"), schema, *kind != "encoder");
                }
            }
            reference.text
        })
    }
}
