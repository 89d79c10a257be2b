//! Flags of the commands that judge answers: which key counts, and how the sides are read.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use indexmap::IndexSet;
use serde::Serialize;

use super::data_input::DataInput;
use super::flags::{ColumnFlags, RunsFlag};
use super::output::{Output, warn};
use super::versions::{Versioned, announce_versions};
use crate::analysis::{
    Change, Conclusions, Findings, Panel, RankScope, Ranking, Revision, Run, Sides, Target,
};
use crate::data::answers::Columns;
use crate::data::corrections::Corrections;
use crate::data::{AnswerKey, Example, Remarks, Split};
use crate::store::{Store, Version};
use crate::{Error, Problem, Result};

pub(super) const SIDES_HELP: &str = "A side is a run (its folder, or its name for the latest), RUN:ARM, a trial's folder, \
    or one model's file or folder of answers. For a folder with a file for each model, write FOLDER/*.";

#[derive(Args)]
#[command(next_help_heading = "Questions and answers")]
pub(super) struct SideFlags {
    /// The questions that the sides answer, for their text, key and tags, as PATH or SET=PATH
    #[arg(long, value_name = "PATH")]
    data: Vec<PathBuf>,
    /// A column of those questions that is not recognised, such as `tags=skill`
    #[arg(long, value_name = "KEY=NAME", requires = "data")]
    data_column: Vec<String>,
    /// Judge by the key as this sheet corrects it; `tripos questions --out` writes one
    #[arg(long, value_name = "FILE")]
    corrections: Option<PathBuf>,
    /// Leave out the questions that a file of answers lacks, in place of counting them as wrong
    #[arg(long)]
    pub shared: bool,
    #[command(flatten)]
    columns: ColumnFlags,
    #[command(flatten)]
    runs: RunsFlag,
}

#[derive(Args, Clone, Copy, Default)]
pub(super) struct RankFlags {
    /// Rank every arm of the runs that are named
    #[arg(long)]
    pub rank: bool,
    /// Only each variant's best arm on dev
    #[arg(long)]
    pub best: bool,
}

/// Some sides, and the key that they are judged by.
pub(super) struct Judged<'a> {
    pub arguments: &'a [String],
    pub store: Store,
    /// Of the sides that are runs, or arms of one.
    pub versions: IndexSet<Version>,
    pub columns: Columns,
    pub split: Split,
    pub data: Option<Arc<AnswerKey>>,
    pub corrections: Option<Arc<Corrections>>,
    only_shared: bool,
    /// Where the one side is a run, its `compare.on`.
    pub compared_on: Vec<String>,
}

impl SideFlags {
    /// Reads the data and the corrections, and no answers yet.
    pub fn open<'a>(&self, arguments: &'a [String], split: Option<Split>) -> Result<Judged<'a>> {
        let store = self.runs.store()?;
        let versions = announce_versions(&store, arguments);
        let first_run = Run::find(&store, &arguments[0]).ok().map(|(run, _)| run);
        // A file such as dev.jsonl says which split the other sides must take.
        let mut files = arguments
            .iter()
            .map(Path::new)
            .filter(|path| path.is_file());
        let named = files.find_map(|path| Split::named(&path.file_stem()?.to_string_lossy()));
        let split = split
            .or(named.filter(|&split| split != Split::Train))
            .or(first_run.as_ref().map(Run::verdict_split))
            .unwrap_or(Split::Test);
        let corrections = self
            .corrections
            .as_ref()
            .map(|path| Corrections::read(path, split));
        let corrections = corrections.transpose()?.map(Arc::new);
        if let Some(empty) = corrections
            .as_ref()
            .filter(|corrections| corrections.is_empty())
        {
            warn([format!(
                "{} has no `correction` in any row",
                empty.path.display()
            )]);
        }
        let own_sets = first_run.iter().flat_map(|run| &run.record.compare.on);
        Ok(Judged {
            arguments,
            columns: self.columns.read()?,
            split,
            data: self.read_data(split)?.map(Arc::new),
            corrections,
            only_shared: self.shared,
            compared_on: own_sets.filter(|_| arguments.len() == 1).cloned().collect(),
            store,
            versions,
        })
    }

    fn read_data(&self, split: Split) -> Result<Option<AnswerKey>> {
        let Some(first) = self.data.first() else {
            return Ok(None);
        };
        let input = DataInput::with_columns(&self.data_column);
        let mut remarks = Remarks::default();
        let read = input.read_levels(&self.data, &mut remarks);
        let settled = remarks.settle(false, "`tripos data clean --drop-bad`");
        let mut passages = read
            .and_then(|passages| settled.map(|()| passages))
            .map_err(with_data_flags)?;
        warn(&remarks.warnings);
        // Data of one split is what the sides answer, whatever it is called.
        let splits: BTreeSet<_> = passages.iter().map(|passage| passage.split).collect();
        passages
            .retain(|passage| splits.len() == 1 || passage.split.is_none_or(|own| own == split));
        if passages.is_empty() {
            let problem = Problem::in_file(first, format!("there is no {split} question here"));
            return Err(problem
                .hint("name the questions that the sides answer")
                .into());
        }
        let in_set =
            |example: Example| (example.passage().level.clone().unwrap_or_default(), example);
        let examples = Example::from_passages(passages)
            .into_iter()
            .map(in_set)
            .collect();
        let title = format!("the questions of {}", first.display());
        AnswerKey::new(title.into(), split, examples).map(Some)
    }
}

/// Here `--column` is for the answers.
fn with_data_flags(error: Error) -> Error {
    let renamed = |text: String| text.replace("--column", "--data-column");
    let mend = |problem: Problem| Problem {
        hint: problem.hint.map(renamed),
        place: problem.place.map(renamed),
        ..problem
    };
    Error::Input(error.into_problems().into_iter().map(mend).collect())
}

impl Judged<'_> {
    /// As [`Output::print`], and the JSON names the versions.
    pub fn print<T: Serialize>(
        &self,
        output: &Output,
        result: &T,
        for_people: impl FnOnce(&T) -> String,
    ) -> Result<()> {
        let versions = &self.versions;
        output.print(&Versioned { result, versions }, |_| for_people(result))
    }

    pub fn are_runs(&self) -> bool {
        self.arguments
            .iter()
            .all(|argument| Target::is_run(&self.store, argument))
    }

    pub fn is_one_run(&self) -> bool {
        self.arguments.len() == 1 && self.are_runs()
    }

    /// The one run under the key, and all that it has found.
    pub fn concluded(&self) -> Result<(Run, Conclusions)> {
        let (mut runs, revision) = self.runs_as_specified()?;
        let mut conclusions = Conclusions::new(&runs[0]);
        conclusions.findings.corrections = revision;
        Ok((runs.remove(0), conclusions))
    }

    /// The sides, which are all runs, under the key. `judge` gives the verdicts that corrections may change.
    pub fn runs(
        &self,
        judge: impl Fn(&Run) -> Result<Findings>,
    ) -> Result<(Vec<Run>, Option<Revision>)> {
        let mut runs = Vec::new();
        let mut changes = Vec::new();
        for argument in self.arguments {
            let mut run = Run::open(self.store.find_run(argument)?)?;
            run.require_intact()?;
            if let Some(data) = &self.data {
                run.use_data(data)?;
            }
            if let Some(corrections) = &self.corrections {
                let before = judge(&run)?.outcomes();
                run.use_corrections(corrections)?;
                changes.extend(Change::between(before, judge(&run)?.outcomes()));
            }
            runs.push(run);
        }
        let revision = self
            .corrections
            .as_ref()
            .map(|corrections| Revision::new(corrections, changes));
        Ok((runs, revision.transpose()?))
    }

    /// As [`runs`](Self::runs), for the verdicts that their specs ask for.
    pub fn runs_as_specified(&self) -> Result<(Vec<Run>, Option<Revision>)> {
        self.runs(|run| Ok(run.findings_or_warnings(run.scope())))
    }

    /// By the key of the data, without the corrections.
    pub fn panel(&self, flags: RankFlags, without_passage: &[String]) -> Result<Panel> {
        let sides = Sides {
            store: &self.store,
            arguments: self.arguments,
            without_passage,
            columns: &self.columns,
            split: self.split,
            data: self.data.as_ref(),
            only_shared: self.only_shared,
            every_arm: flags.rank && !flags.best,
        };
        sides.read()
    }

    pub fn rank(
        &self,
        panel: &mut Panel,
        sets: &[String],
        by_tag: Option<&str>,
    ) -> Result<Ranking> {
        let sets = if sets.is_empty() {
            self.compared_on.get(..1).unwrap_or_default()
        } else {
            sets
        };
        Ranking::new(panel, RankScope { sets, by_tag }, self.corrections.as_ref())
    }
}
