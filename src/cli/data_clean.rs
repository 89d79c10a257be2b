use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clap::Args;
use serde::Serialize;

use super::data_input::{DataInput, name_and_path};
use super::new_folder::{fill_new, refuse_to_overwrite};
use super::output::{Output, tabulate, warn};
use crate::base::files;
use crate::data::clean::{Amount, Cleaning, Rule};
use crate::data::{Passage, Remarks, Shares, Split, write_race};
use crate::{Error, Fraction, Problem, Result};

/// Clean and split questions by the RACE-C paper's rules, into a new folder in RACE's format
#[derive(Args)]
pub(super) struct DataClean {
    /// Files or folders of questions, each as PATH or LEVEL=PATH; they are only read
    #[arg(required = true, value_name = "PATH")]
    inputs: Vec<PathBuf>,
    /// The new folder
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Switch rules off
    #[arg(long, value_name = "RULE", value_delimiter = ',')]
    skip: Vec<Rule>,
    /// The right number of options
    #[arg(long, value_name = "N", default_value = "4")]
    options: usize,
    /// The share of the passages for dev, where the input has no dev or test split
    #[arg(long, value_name = "SHARE", default_value = "0.05", value_parser = share)]
    dev: Fraction,
    /// The share for test
    #[arg(long, value_name = "SHARE", default_value = "0.05", value_parser = share)]
    test: Fraction,
    /// Draws the split
    #[arg(long, default_value = "0")]
    seed: u64,
    /// Split anew, even where the input has splits
    #[arg(long)]
    resplit: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    input: DataInput,
}

/// Also stored as `cleaning.json`.
#[derive(Serialize)]
struct Report<'a> {
    out: &'a Path,
    inputs: &'a [PathBuf],
    settings: &'a Cleaning,
    #[serde(flatten)]
    kept: Amount,
    splits: BTreeMap<Split, Amount>,
    removed: BTreeMap<Rule, Amount>,
}

fn share(text: &str) -> Result<Fraction, &'static str> {
    text.parse()
        .ok()
        .filter(|share| (0.0..=1.0).contains(share))
        .map(Fraction::new)
        .ok_or("expected a number from 0 to 1")
}

impl DataClean {
    pub fn execute(self) -> Result<()> {
        refuse_to_overwrite(&self.out)?;
        self.refuse_to_write_into_an_input()?;
        let cleaning = Cleaning {
            skip: self.skip.clone(),
            options: self.options,
            drop_bad: self.input.drop_bad,
            shares: Shares {
                dev: Some(self.dev),
                test: Some(self.test),
            },
            seed: self.seed,
            resplit: self.resplit,
        };
        let mut remarks = Remarks::default();
        let passages = self.input.read_levels(&self.inputs, &mut remarks)?;
        check_levels(&passages)?;
        let (passages, removed) = cleaning.apply(passages, &mut remarks)?;
        warn(&remarks.warnings);
        let of_split = |split| {
            (
                split,
                Amount::count(
                    passages
                        .iter()
                        .filter(|passage| passage.split == Some(split)),
                ),
            )
        };
        let report = Report {
            out: &self.out,
            inputs: &self.inputs,
            settings: &cleaning,
            kept: Amount::count(&passages),
            splits: Split::ALL.map(of_split).into(),
            removed: cleaning.totals(&removed),
        };
        fill_new(&self.out, |folder| {
            write_race(folder, &passages).map_err(Error::writing(&self.out))?;
            files::write_json_lines(&folder.join("removed.jsonl"), &removed)?;
            files::write_json(&folder.join("cleaning.json"), &report)
        })?;
        self.output.print(&report, describe)
    }

    fn refuse_to_write_into_an_input(&self) -> Result<(), Problem> {
        let out = std::path::absolute(&self.out).unwrap_or_else(|_| self.out.clone());
        let nearest = out
            .ancestors()
            .find_map(|folder| folder.canonicalize().ok())
            .unwrap_or_default();
        let holds_it = |input: &&Path| {
            input
                .canonicalize()
                .is_ok_and(|input| nearest.starts_with(input))
        };
        match self
            .inputs
            .iter()
            .map(|input| name_and_path(input).1)
            .find(holds_it)
        {
            Some(input) => Err(Problem::new(format!(
                "{} lies within the input {}",
                self.out.display(),
                input.display()
            ))
            .hint("name a folder beside it")),
            None => Ok(()),
        }
    }
}

/// A level becomes a folder, which must read back as that level.
fn check_levels(passages: &[Passage]) -> Result<(), Problem> {
    let is_unfit = |level: &&String| {
        level.is_empty()
            || level.starts_with('.')
            || level.contains(['/', '\\'])
            || Split::named(level).is_some()
            || *level == "data"
    };
    match passages.iter().filter_map(|passage| passage.level.as_ref()).find(is_unfit) {
        Some(level) => Err(Problem::new(format!("{level:?} cannot be the name of a level"))
            .hint("give the input another, as in `college=PATH`; for the splits of one set, name their folder")),
        None => Ok(()),
    }
}

fn describe(report: &Report<'_>) -> String {
    let row = |name: String, amount: &Amount| {
        [
            name,
            amount.passages.to_string(),
            amount.questions.to_string(),
        ]
    };
    let removed = report
        .removed
        .iter()
        .map(|(rule, amount)| row(format!("removed: {rule}"), amount));
    let kept = report
        .splits
        .iter()
        .map(|(split, amount)| row(format!("kept: {split}"), amount));
    format!(
        "{}\n\n{} lists each removal. In a spec, give `type = \"race\"` and `path = {:?}`.",
        tabulate(["", "passages", "questions"], removed.chain(kept), 1..3),
        report.out.join("removed.jsonl").display(),
        report.out,
    )
}
