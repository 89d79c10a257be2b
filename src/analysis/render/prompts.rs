//! A study of prompts, as tables and sentences.

use super::table::{Table, cells, percent};
use crate::analysis::compare::{ModelSpread, PromptRanking, PromptStudy, RankedPair, signed};
use crate::base::names::joined_names;

impl PromptStudy {
    /// Each after its caption.
    pub fn tables(&self) -> Vec<(String, Table)> {
        let texts = self
            .texts
            .iter()
            .map(|text| cells![text.axis, text.name, text.value]);
        let mut tables = vec![
            (
                "The numbered values.".to_owned(),
                Table::new(&["axis", "name", "value"], &[], texts.collect()),
            ),
            self.spreads(),
        ];
        tables.extend(self.ranking.as_ref().map(PromptRanking::table));
        tables.retain(|(_, table)| !table.rows.is_empty());
        tables
    }

    /// Whether the ranking holds or, without one, how far each model moves.
    pub fn verdicts(&self) -> Vec<String> {
        let on = self.questions();
        let of_model = |model: &ModelSpread| {
            format!(
                "Over {} prompts, {} has from {}% to {}% on {on}, and {}% of its answers flip.",
                model.prompts,
                model.model,
                percent(model.lowest),
                percent(model.highest),
                percent(model.flipped)
            )
        };
        match &self.ranking {
            Some(ranking) => vec![ranking.describe(&on)],
            None => self.models.iter().map(of_model).collect(),
        }
    }

    fn questions(&self) -> String {
        format!("{} {}", joined_names(&self.sets), self.split)
    }

    fn spreads(&self) -> (String, Table) {
        let row = |model: &ModelSpread| {
            cells![
                model.model,
                model.prompts,
                percent(model.mean),
                model.sd.map(percent).unwrap_or_default(),
                percent(model.lowest),
                percent(model.highest),
                percent(model.flipped),
                percent(model.flipped_between_two),
            ]
        };
        let numbers = [
            "prompts",
            "mean",
            "sd",
            "lowest",
            "highest",
            "flip",
            "flip between two",
        ];
        let caption = format!(
            "Accuracy over prompts on {}, and the answers that flip under any prompt or between two, in percent.",
            self.questions()
        );
        (
            caption,
            Table::new(&["model"], &numbers, self.models.iter().map(row).collect()),
        )
    }
}

impl PromptRanking {
    fn neighbours(&self) -> impl Iterator<Item = &RankedPair> {
        self.pairs.iter().filter(|pair| pair.are_neighbours)
    }

    fn table(&self) -> (String, Table) {
        let row = |pair: &RankedPair| {
            cells![
                pair.higher,
                pair.lower,
                pair.ahead,
                pair.behind,
                signed(pair.contrast.difference),
                pair.contrast.interval.map(signed).join(" to "),
                pair.contrast.format_p(),
                pair.contrast.outcome,
            ]
        };
        let table = Table {
            header: cells![
                "model",
                "next",
                "ahead",
                "behind",
                "difference",
                "95% interval",
                "p",
                "verdict"
            ],
            rows: self.neighbours().map(row).collect(),
            figures: 2..7,
        };
        let mut caption = format!(
            "Each model against the next, under {} prompts. The interval allows for other prompts like these",
            self.prompts
        );
        if let Some(caveat) = self.neighbours().find_map(|pair| pair.contrast.caveat) {
            caption += &format!("; {}", caveat.describe());
        }
        (caption + ".", table)
    }

    fn describe(&self, on: &str) -> String {
        let Self {
            prompts,
            same_order,
            ..
        } = self;
        let order = self.order.join(" > ");
        let finding = match self.holds {
            true => format!("The ranking {order} on {on} holds under all {prompts} prompts."),
            false => format!(
                "The ranking {order} on {on} does not hold: {same_order} of {prompts} prompts give it."
            ),
        };
        let unclear: Vec<_> = self
            .neighbours()
            .filter(|pair| !pair.contrast.is_clear())
            .map(|pair| format!("{} and {}", pair.higher, pair.lower))
            .collect();
        match unclear.is_empty() {
            true => format!("{finding} On average, each step in it is clear."),
            false => format!(
                "{finding} On average, there is no clear difference between {}.",
                unclear.join(", or ")
            ),
        }
    }
}
