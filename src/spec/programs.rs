//! The programs that a spec names. A spec from someone else can run anything, so the user is told before any starts.

use indexmap::IndexSet;
use serde_json::Value;

use super::Spec;
use crate::Registry;
use crate::base::terminal::shell_line;

impl Spec {
    /// Each as a line of shell. `python` is the machine's.
    pub(crate) fn programs(&self, registry: &Registry, python: &str) -> Vec<String> {
        let mut lines = IndexSet::new();
        for arm in self.arms_with_probes() {
            let words = registry
                .build(&arm.settings.learner)
                .ok()
                .and_then(|learner| learner.command_line(python));
            lines.extend(words.map(|words| shell_line(words.iter().map(String::as_str))));
            let mut settings = arm.settings.with_paths();
            settings["learner"].take();
            add_commands(&settings, &mut lines);
        }
        lines.into_iter().collect()
    }
}

fn add_commands(settings: &Value, lines: &mut IndexSet<String>) {
    match settings {
        Value::Object(_) if settings["type"] == "command" => {
            let words = ["interpreter", "script", "args", "files"]
                .into_iter()
                .flat_map(|key| match &settings[key] {
                    Value::Array(words) => &words[..],
                    word => std::slice::from_ref(word),
                });
            lines.insert(shell_line(words.filter_map(Value::as_str)));
        }
        Value::Object(table) => table.values().for_each(|value| add_commands(value, lines)),
        Value::Array(items) => items.iter().for_each(|value| add_commands(value, lines)),
        _ => {}
    }
}
