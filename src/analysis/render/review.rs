//! Suspect questions as a table, and as a sheet for a person to fill in.

use super::table::{Table, cells, percent};
use crate::analysis::compare::{Flag, Review, Suspect};
use crate::data::corrections::checksum;
use crate::data::option_letter;

impl Review {
    /// Its first rows.
    pub fn table(&self, top: usize) -> Table {
        let row = |suspect: &Suspect| {
            let name = match self.sets.len() > 1 {
                true => format!("{} {}", suspect.set, suspect.id),
                false => suspect.id.clone(),
            };
            cells![name, format!("{:.2}", suspect.suspicion), suspect.reason]
        };
        Table {
            header: cells!["question", "suspicion", "reason"],
            rows: self.questions.iter().take(top).map(row).collect(),
            figures: 1..2,
        }
    }

    pub fn summary(&self) -> String {
        let mut found = vec![format!(
            "Of {} {} questions, a panel of {} with a mean accuracy of {}% disputes the key of {}.",
            self.judged,
            self.split,
            self.panel.len(),
            percent(self.accuracy),
            self.count(Flag::Disputed)
        )];
        for (flag, what) in [
            (Flag::Duplicate, "Duplicates"),
            (Flag::NeedsNoPassage, "Answered without their passage"),
        ] {
            if let count @ 1.. = self.count(flag) {
                found.push(format!("{what}: {count}."));
            }
        }
        found.join(" ")
    }

    /// CSV, which [`Corrections`](crate::data::corrections::Corrections) reads back.
    pub fn sheet(&self) -> String {
        let wordings = self
            .questions
            .iter()
            .filter_map(|suspect| suspect.wording.as_ref());
        let options = wordings
            .map(|wording| wording.options.len())
            .max()
            .unwrap_or(0);
        let header = [
            cells![
                "number",
                "id",
                "set",
                "split",
                "suspicion",
                "reason",
                "key",
                "favoured",
                "correction",
                "question"
            ],
            (0..options).map(option_letter).collect(),
            cells!["passage", "tags", "checksum"],
        ];
        let row = |(index, suspect): (usize, &Suspect)| {
            let Suspect {
                id,
                set,
                reason,
                key,
                favoured,
                ..
            } = suspect;
            let wording = suspect.wording.clone().unwrap_or_default();
            let suspicion = format!("{:.3}", suspect.suspicion);
            let tags = wording
                .tags
                .iter()
                .map(|(tag, value)| format!("{tag}: {value}"));
            let mut texts = wording.options;
            texts.resize(options, String::new());
            [
                cells![
                    index + 1,
                    id,
                    set,
                    self.split,
                    suspicion,
                    reason,
                    key,
                    favoured,
                    "",
                    wording.question
                ],
                texts,
                cells![
                    wording.passage,
                    Vec::from_iter(tags).join(", "),
                    checksum(set, id)
                ],
            ]
            .concat()
        };
        let table = Table {
            header: header.concat(),
            rows: self.questions.iter().enumerate().map(row).collect(),
            figures: 4..5,
        };
        let sheet = table.csv();
        // Without this mark, Excel takes the file for Windows-1252. A script may see it in the first column's name.
        let mark = if sheet.is_ascii() { "" } else { "\u{feff}" };
        format!("{mark}{sheet}")
    }
}
