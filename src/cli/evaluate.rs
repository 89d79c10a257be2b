use std::path::PathBuf;

use clap::Args;

use super::claimed::find_claimed;
use super::data_input::{DataInput, title_of};
use super::flags::MachineFlags;
use super::output::Output;
use crate::data::{Remarks, Sampling, Set, Split, Splitting};
use crate::learner::Resources;
use crate::store::Store;
use crate::study::run::{NewSet, evaluate};
use crate::{Problem, Registry, Result, spec};

/// Score a run's stored models on new questions, as a new version of the run; trains nothing
#[derive(Args)]
pub(super) struct Evaluate {
    /// A run (its folder, or its name for the latest), or RUN:ARM
    run: String,
    /// A file or folder of questions
    path: PathBuf,
    /// What to call the set [default: the name of the file or folder]
    #[arg(long)]
    name: Option<String>,
    /// Of questions that have several splits, the one to take [default: test]
    #[arg(long)]
    split: Option<Split>,
    /// Also ask the questions that copy what the models were trained or chosen on
    #[arg(long)]
    keep_leaked: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    input: DataInput,
    #[command(flatten)]
    machine: MachineFlags,
}

impl Evaluate {
    pub fn execute(self, registry: &Registry) -> Result<()> {
        let machine = self.machine.load()?;
        let resources = Resources::new(&machine)?;
        let (run, arm, claim) = find_claimed(&Store::new(&machine.runs), &self.run)?;
        let result = evaluate(
            resources.context(registry),
            &run,
            &claim,
            arm,
            &self.new_set()?,
        )?;
        self.output.print(&result, super::run_summary::describe)
    }

    fn new_set(&self) -> Result<NewSet> {
        let name = self.name.clone().unwrap_or_else(|| title_of(&self.path));
        spec::check_set_name(&name).map_err(|problem| problem.at("--name"))?;
        let mut passages = self.input.read(&self.path)?;
        if self.split.is_some()
            || passages
                .iter()
                .any(|passage| passage.split != passages[0].split)
        {
            let split = self.split.unwrap_or(Split::Test);
            passages.retain(|passage| passage.split == Some(split));
            if passages.is_empty() {
                let problem =
                    Problem::in_file(&self.path, format!("there are no {split} questions here"));
                return Err(problem.hint("name the split to take with `--split`").into());
            }
        }
        let sampling = Sampling {
            split: Some(Splitting::Whole(Split::Test)),
            drop_bad: self.input.drop_bad,
            ..Sampling::default()
        };
        let set = Set::new(&name, passages, &sampling, &mut Remarks::default())?.into();
        Ok(NewSet {
            name,
            path: self.path.clone(),
            set,
            keeps_leaked: self.keep_leaked,
        })
    }
}
