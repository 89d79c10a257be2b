//! An export's model card, and the Python that its snippet imports.

use std::path::Path;

use serde_json::Value;

use crate::Result;
use crate::base::files;
use crate::nn::BaseModel;

const PACKAGE: &str = "tripos_reader";
const PACKAGE_FILES: [(&str, &str); 4] = [
    (
        "__init__.py",
        include_str!("../../../python/tripos_learner/huggingface/reader.py"),
    ),
    (
        "chat.py",
        include_str!("../../../python/tripos_learner/huggingface/chat.py"),
    ),
    (
        "paired.py",
        include_str!("../../../python/tripos_learner/huggingface/paired.py"),
    ),
    (
        "prompted.py",
        include_str!("../../../python/tripos_learner/huggingface/prompted.py"),
    ),
];

pub(super) struct Card<'a> {
    /// The subject of its first sentence.
    pub subject: &'a str,
    /// All that a user wrote goes here, where it stays text.
    pub facts: Value,
    /// How Transformers loads it, or why it cannot.
    pub transformers: Result<Loading, &'a str>,
}

#[derive(Clone, Copy)]
pub(super) struct Loading {
    pub is_causal: bool,
    pub has_adapter: bool,
}

impl Card<'_> {
    pub fn write(&self, folder: &Path) -> Result<()> {
        let write = |path: &Path, text: &str| {
            files::write_whole(path, |writer| writer.write_all(text.as_bytes()))
        };
        for (name, text) in PACKAGE_FILES.iter().filter(|_| self.transformers.is_ok()) {
            write(&folder.join(PACKAGE).join(name), text)?;
        }
        write(&folder.join("README.md"), &self.text())
    }

    fn text(&self) -> String {
        let (library, usage) = match self.transformers {
            Ok(loading) => (
                if loading.has_adapter {
                    "peft"
                } else {
                    "transformers"
                },
                loading.usage(),
            ),
            Err(obstacle) => (
                "tripos",
                format!("Transformers cannot give this model's answers: {obstacle}."),
            ),
        };
        // JSON has no line break inside a string, and with no backtick either nothing can end or fake a block.
        let facts = format!("{:#}", self.facts).replace('`', "\\u0060");
        format!(
            "---
library_name: {library}
tags:
- multiple-choice
- tripos
---

# Multiple-choice reader

{subject} for multiple-choice questions about a passage.
Tripos {version} exported it, and this folder holds all of its weights.

## In Tripos

```sh
tripos predict --model . questions.csv
```

A head or layout that a plugin added needs a Tripos with that plugin.

## In Transformers

{usage}

## Settings and accuracy

```json
{facts}
```
",
            subject = self.subject,
            version = env!("CARGO_PKG_VERSION"),
        )
    }
}

impl Loading {
    fn usage(self) -> String {
        let class = if self.is_causal {
            "AutoModelForCausalLM"
        } else {
            "AutoModelForMultipleChoice"
        };
        let (import, load) = match self.has_adapter {
            true => (
                "from peft import PeftModel\n",
                format!(
                    "base = {class}.from_pretrained(f\"{{folder}}/{}\", dtype=torch.float32)\n\
                     model = PeftModel.from_pretrained(base, folder)",
                    BaseModel::CARRIED
                ),
            ),
            false => (
                "",
                format!("model = {class}.from_pretrained(folder, dtype=torch.float32)"),
            ),
        };
        format!(
            r#"The model gives the trial's answers only if a question is laid out and cut as in training. `{PACKAGE}`, in this
folder, does that by the settings in `tripos.json`.

```python
import sys

import torch
{import}from transformers import {class}

folder = "."  # where this file lies
sys.path.insert(0, folder)
from {PACKAGE} import Reader

{load}
reader = Reader(folder, model)
print(reader.probabilities("Tom bought a pen.", "What did Tom buy?", ["a hat", "a pen", "a cup"]))
```"#
        )
    }
}
