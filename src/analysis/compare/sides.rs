//! The arguments of a command -> a panel. Few files are held at a time, and those are read in parallel.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;

use super::arm::ArmResults;
use super::panel::{Panel, PanelBuilder, Side};
use super::target::Target;
use crate::base::files;
use crate::base::warnings::Cause;
use crate::data::answers::{Columns, PredictionFile};
use crate::data::{AnswerKey, Split};
use crate::store::{Store, TrialFolder};
use crate::{Problem, Result};

/// A log with its prompts can take hundreds of megabytes while it is read.
const MAX_READ_AT_ONCE: usize = 8;

pub(crate) struct Sides<'a> {
    pub store: &'a Store,
    pub arguments: &'a [String],
    /// More arguments, whose answers were made without the passages.
    pub without_passage: &'a [String],
    pub columns: &'a Columns,
    pub split: Split,
    pub data: Option<&'a Arc<AnswerKey>>,
    pub only_shared: bool,
    /// Whether a run stands for all its arms and its ensemble, or for each variant's best.
    pub every_arm: bool,
}

/// An arm, with the name and label that it takes if another has its own.
type Named = (ArmResults, [String; 2]);

impl Sides<'_> {
    pub fn read(&self) -> Result<Panel> {
        let mut arguments: Vec<_> = self.arguments.iter().chain(self.without_passage).collect();
        // Tripos's own answers come with their questions' text, by which other tools' are matched.
        arguments.sort_by_cached_key(|argument| !self.is_stored(argument));
        let width = rayon::current_num_threads().clamp(2, MAX_READ_AT_ONCE);
        let mut builder = PanelBuilder::new(self.split, self.only_shared);
        let mut full_names = Vec::new();
        for batch in arguments.chunks(width) {
            let found: Vec<_> = batch
                .par_iter()
                .map(|argument| self.arms(argument))
                .collect();
            let mut arms = Vec::new();
            for (arm, full_name) in found
                .into_iter()
                .collect::<Result<Vec<_>>>()?
                .into_iter()
                .flatten()
            {
                if arm.has_finished() {
                    arms.push(arm);
                    full_names.push(full_name);
                } else {
                    builder.warnings.add(
                        Cause::NOT_COMPARED,
                        format!("{}, which has no finished trial", arm.label),
                    );
                }
            }
            while !arms.is_empty() {
                let few = arms.par_drain(..width.min(arms.len()));
                let read: Vec<_> = few.map(|arm| self.answers(arm)).collect();
                builder.add(read.into_iter().collect::<Result<_>>()?)?;
            }
        }
        tell_apart(&mut builder.sides, full_names)?;
        builder.finish()
    }

    fn is_stored(&self, argument: &str) -> bool {
        let path = Path::new(argument);
        !path.exists()
            || TrialFolder::containing(path).is_some()
            || Target::is_run(self.store, argument)
    }

    fn arms(&self, argument: &String) -> Result<Vec<Named>> {
        let target = Target::find_on(self.store, argument, self.columns, self.split)?;
        let mut arms = match &target {
            Target::Run(run) if self.every_arm => run.all_arms().cloned().collect(),
            _ => target.arms(),
        };
        for arm in &mut arms {
            // The seeds that picked a sweep's winner flatter it.
            if let Some(confirmed) = arm.confirmed().filter(|_| arm.best_of > 1) {
                *arm = confirmed;
            }
            if self.without_passage.contains(argument) {
                arm.origin.omitted.push("passage".to_owned());
            }
        }
        let named = |mut arm: ArmResults| {
            let full_name = [&arm.name, &arm.label].map(|name| target.qualified(argument, name));
            let path = Path::new(argument);
            if let Some(name) = path
                .file_name()
                .filter(|_| arm.name == *argument && path.exists())
            {
                let unpacked = files::unpacked(path);
                let stem = unpacked
                    .file_stem()
                    .filter(|_| path.is_file())
                    .unwrap_or(name);
                arm.name = name.to_string_lossy().into_owned();
                arm.label = stem.to_string_lossy().into_owned();
            }
            (arm, full_name)
        };
        Ok(arms.into_iter().map(named).collect())
    }

    fn answers(&self, mut arm: ArmResults) -> Result<(ArmResults, Vec<PredictionFile>)> {
        if let Some(data) = self.data {
            arm.use_data(data)?;
        }
        let files = arm.files(self.split)?;
        arm.release_answers();
        Ok((arm, files))
    }
}

fn tell_apart(sides: &mut [Side], full_names: Vec<[String; 2]>) -> Result<(), Problem> {
    let mut counts = HashMap::<_, usize>::new();
    for Side { arm, .. } in &*sides {
        for name in [(true, arm.name.clone()), (false, arm.label.clone())] {
            *counts.entry(name).or_default() += 1;
        }
    }
    let mut taken = HashSet::new();
    for (Side { arm, .. }, [name, label]) in sides.iter_mut().zip(full_names) {
        if counts[&(true, arm.name.clone())] > 1 {
            arm.name = name;
            arm.label = label;
        } else if counts[&(false, arm.label.clone())] > 1 {
            arm.label = label;
        }
        if !taken.insert(arm.name.clone()) {
            return Err(
                Problem::new(format!("`{}` is named twice", arm.name)).hint("name each side once")
            );
        }
    }
    Ok(())
}
