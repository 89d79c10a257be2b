//! Settings as they are hashed: without paths and baselines, and in one order.
//!
//! A baseline never changes, so a release can add a setting, or change a default, and no trial gets another's name.

use serde_json::{Map, Value};

use super::shape::Shape;
use super::{PATH_KEY, Registry};

impl Registry {
    /// `choice` is a component's name or table, with its paths marked or plain.
    pub(crate) fn canonical(&self, kind: &str, choice: &Value) -> Value {
        let name = choice
            .as_str()
            .or(choice["type"].as_str())
            .unwrap_or_default();
        let mut settings = choice.as_object().cloned().unwrap_or_default();
        settings.shift_remove("type");
        Value::from(vec![
            name.into(),
            self.reduced(&settings.into(), self.shape_of(kind, name)),
        ])
    }

    /// A stored component's table, in which the keys that did not exist yet have their baselines.
    pub(crate) fn with_baselines(&self, kind: &str, choice: &Value) -> Value {
        self.completed(
            choice,
            self.shape_of(kind, choice["type"].as_str().unwrap_or_default()),
        )
    }

    fn completed(&self, value: &Value, shape: Shape<'_>) -> Value {
        match (value, shape.kind()) {
            (Value::Object(_), Some(kind)) => self.with_baselines(kind, value),
            (Value::Array(items), _) => items
                .iter()
                .map(|item| self.completed(item, shape.child("")))
                .collect(),
            (Value::Object(table), _) => {
                let newer = shape
                    .baselines()
                    .filter(|(key, _)| !table.contains_key(*key));
                let complete = |(key, value): (&String, _)| {
                    (key.clone(), self.completed(value, shape.child(key)))
                };
                table.iter().chain(newer).map(complete).collect()
            }
            _ => value.clone(),
        }
    }

    fn shape_of(&self, kind: &str, name: &str) -> Shape<'_> {
        self.entry(kind, name)
            .map_or(Shape::UNKNOWN, |entry| entry.shape())
    }

    fn reduced(&self, value: &Value, shape: Shape<'_>) -> Value {
        match (value, shape.kind()) {
            _ if is_path(value, shape) => PATH_KEY.into(),
            (Value::String(_) | Value::Object(_), Some(kind)) => self.canonical(kind, value),
            (Value::Array(items), _) => items
                .iter()
                .map(|item| self.reduced(item, shape.child("")))
                .collect(),
            (Value::Object(table), _) => {
                let mut kept = Map::new();
                for (key, value) in table.iter().filter(|(_, value)| !value.is_null()) {
                    let shape = shape.child(key);
                    let value = self.reduced(value, shape);
                    if shape.is_hashed()
                        && shape
                            .baseline()
                            .is_none_or(|baseline| self.reduced(baseline, shape) != value)
                    {
                        kept.insert(key.clone(), value);
                    }
                }
                if shape.is_struct() {
                    kept.sort_keys();
                }
                kept.into()
            }
            _ => value.clone(),
        }
    }
}

fn is_path(value: &Value, shape: Shape<'_>) -> bool {
    value.get(PATH_KEY).is_some() || (value.is_string() && shape.is_path())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Trials are named by these, so a line may be added here, and none may change.
    #[test]
    fn baselines_are_the_same_in_every_release() {
        let mut lines = Vec::new();
        for (kind, name, entry) in Registry::builtin().entries() {
            lines.extend(
                entry
                    .shape()
                    .baselines()
                    .map(|(key, value)| format!("{kind} {name}: {key} = {value}")),
            );
        }
        insta::assert_snapshot!(lines.join("\n"), @r#"
        adapter lora: rank = 8
        adapter lora: alpha = 16.0
        adapter lora: dropout = 0.0
        augmenter command: interpreter = []
        augmenter command: args = []
        augmenter command: files = []
        augmenter eda: alpha = 0.1
        augmenter eda: fraction = 0.1
        augmenter eda: protect = true
        augmenter eda: operations = ["replace","insert","swap","delete"]
        augmenter eda: lemmatize = false
        curriculum active: labelled = 0.1
        curriculum active: rounds = 4
        curriculum active: reveal = 0.1
        curriculum active: uncertainty = "least_confident"
        curriculum competence: difficulty = "passage_length"
        curriculum competence: reverse = false
        curriculum competence: initial = 0.01
        curriculum competence: ramp = 0.9
        curriculum self_paced: warmup = 0.2
        curriculum self_paced: rounds = 4
        curriculum self_paced: quantile = 0.5
        curriculum self_paced: growth = 1.3
        curriculum self_paced: weights = "hard"
        curriculum self_training: labelled = 0.2
        curriculum self_training: rounds = 4
        curriculum self_training: confidence = 0.9
        difficulty command: interpreter = []
        difficulty command: args = []
        difficulty command: files = []
        difficulty model_loss: after = 0.2
        head aoa: summary = true
        head dcn: layers = 3
        head likelihood: normalize = "none"
        layout paired: separate_question = false
        layout paired: fill_blank = false
        layout prompt: style = "cloze"
        layout prompt: shots = 0
        layout prompt: shot_seed = 0
        layout prompt: examples = []
        layout prompt: share = true
        layout prompt: chat = false
        layout prompt: chat_template_kwargs = {}
        layout prompt: fill_blank = false
        layout single_pass: isolated = false
        learner command: interpreter = []
        learner command: args = []
        learner command: files = []
        learner command: settings = {}
        source command: interpreter = []
        source command: args = []
        source command: files = []
        "#);
    }

    #[test]
    fn baselines_paths_and_the_order_of_keys_leave_the_form_alone() {
        let registry = Registry::builtin();
        let form = |choice: Value| registry.canonical("curriculum", &choice);
        assert_eq!(form(json!("competence")), json!(["competence", {}]));
        assert_eq!(
            form(json!({ "type": "competence", "reverse": false, "sets": null })),
            form(json!("competence"))
        );

        let script = |path: Value| json!({ "type": "command", "timeout": 300.0, "script": path, "args": [] });
        let marked = json!({ "reverse": true, "type": "competence", "difficulty": script(json!({ "$path": "a.py" })) });
        let stored =
            json!({ "type": "competence", "difficulty": script(json!("b.py")), "reverse": true });
        let expected = json!(["competence", { "difficulty": ["command", { "script": "$path" }], "reverse": true }]);
        assert_eq!(
            [form(marked).to_string(), form(stored.clone()).to_string()],
            [0; 2].map(|_| expected.to_string())
        );
    }
}
