//! What a pack holds and lacks, for the one who makes it and the one who gets it.

use std::path::Path;

use super::{PackOptions, Packed};
use crate::Result;
use crate::analysis::stats::group_by;
use crate::base::files;
use crate::base::terminal::on_one_line;

/// A folder with more files of one extension is listed by their count, as RACE's 28,000 must be.
const MAX_LISTED: usize = 12;

impl Packed {
    /// Lists under their headings, with each item indented.
    pub fn listing(&self, extras: PackOptions) -> String {
        let sections = [
            ("From outside the runs folder, it holds", self.held()),
            ("It does not hold", self.lacking(extras)),
        ];
        let mut text = String::new();
        for (heading, items) in sections.into_iter().filter(|(_, items)| !items.is_empty()) {
            text += &format!("{heading}\n");
            text.extend(
                items
                    .iter()
                    .map(|item| format!("  {}\n", on_one_line(item))),
            );
        }
        text
    }

    fn held(&self) -> Vec<String> {
        let inputs = self.inputs.iter().map(Path::new);
        let mut lines = Vec::new();
        for ((folder, extension), group) in group_by(inputs, |&file| {
            (file.parent().unwrap_or(file), files::extension(file))
        }) {
            if group.len() > MAX_LISTED {
                lines.push(format!(
                    "{}/*.{extension} ({} files)",
                    folder.display(),
                    group.len()
                ));
            } else {
                lines.extend(group.iter().map(|file| file.display().to_string()));
            }
        }
        lines.sort();
        lines
    }

    fn lacking(&self, extras: PackOptions) -> Vec<String> {
        let left_out = &self.left_out;
        let files_note = if extras.models {
            "they were not found"
        } else {
            "`--models` adds them"
        };
        let lists = [
            ("data", &left_out.data, "`--data` adds it"),
            ("checkpoints and other files", &left_out.files, files_note),
            (
                "models on the hub",
                &left_out.hub,
                "they are downloaded when needed",
            ),
            ("links", &left_out.links, "they lead out of their folders"),
        ];
        let mut lines = Vec::from_iter(
            (!extras.models).then(|| "the trials' weights (`--models` adds them)".to_owned()),
        );
        for (what, names, note) in lists.into_iter().filter(|(_, names, _)| !names.is_empty()) {
            lines.push(format!(
                "{what}: {} ({note})",
                Vec::from_iter(names.iter().map(String::as_str)).join(", ")
            ));
        }
        lines
    }

    pub(super) fn write_readme(&self, extras: PackOptions, out: &Path) -> Result<()> {
        let mut commands = vec!["tripos ls --runs .".to_owned()];
        for run in &self.runs {
            let run = on_one_line(run);
            let run = shlex::try_quote(&run).unwrap_or_default();
            commands.extend(
                ["table", "compare"].map(|command| format!("tripos {command} {run} --runs .")),
            );
            commands.extend(
                extras
                    .models
                    .then(|| format!("tripos evaluate {run} YOUR_QUESTIONS.csv --runs .")),
            );
            commands.extend(
                (extras.models && extras.data)
                    .then(|| format!("tripos run {run}/spec.toml --runs .")),
            );
        }
        // All that a user wrote is indented, where it stays text.
        let indented = |text: &str| {
            text.lines()
                .map(|line| format!("    {line}\n"))
                .collect::<String>()
        };
        let text = format!(
            "# Packed runs

This is a runs folder of experiments on multiple-choice reading comprehension, which Tripos {version} packed.
Each run's `report.html` opens in a browser, and its `spec.toml` says what was run.

{runs}
## Use

From this folder:

{commands}
A spec or a stored model can name programs for Tripos to start, so read the spec first.

## Contents

Trials: {trials}, of which {models} with weights; `tripos ls` says how many finished. `trials/` has their settings and predictions, and `questions/` the text of the
dev and test questions.

{listing}",
            version = env!("CARGO_PKG_VERSION"),
            runs = indented(&Vec::from_iter(self.runs.iter().map(|run| on_one_line(run))).join("\n")),
            commands = indented(&commands.join("\n")),
            trials = self.trials,
            models = self.models,
            listing = indented(&self.listing(extras)),
        );
        files::write_whole(&out.join("README.md"), |writer| {
            writer.write_all(text.as_bytes())
        })
    }
}
