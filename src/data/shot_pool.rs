//! A few passages that a set without training questions gives up, for prompts to draw their shots from.

use super::{Passage, Split};
use crate::{Problem, Seed};

pub(super) fn lender<T>(splits: &[Vec<T>; 3]) -> Split {
    if splits[Split::Dev as usize].is_empty() {
        Split::Test
    } else {
        Split::Dev
    }
}

/// They become its training split. A smaller pool lies within a larger one.
pub(super) fn lend(
    name: &str,
    splits: &mut [Vec<Passage>; 3],
    size: usize,
    seed: Seed,
) -> Result<(), Problem> {
    if !splits[Split::Train as usize].is_empty() {
        let problem = Problem::new(format!(
            "the set `{name}` has training questions to draw shots from"
        ));
        return Err(problem.hint("remove its `shot_pool`"));
    }
    let split = lender(splits);
    let passages = &mut splits[split as usize];
    let is_solved = |passage: &&Passage| {
        passage
            .questions
            .iter()
            .all(|question| question.label.is_some())
    };
    let lot = |passage: &Passage| seed.of(&passage.id).value();
    let mut lots: Vec<_> = passages.iter().filter(is_solved).map(lot).collect();
    if lots.len() <= size {
        let problem = Problem::new(format!(
            "a `shot_pool` of {size} needs more {split} passages with answers, and `{name}` has {}",
            lots.len()
        ));
        return Err(problem.hint("make it smaller, or write the shots as `examples`"));
    }
    lots.sort_unstable();
    let is_drawn = |passage: &mut Passage| is_solved(&&*passage) && lot(passage) < lots[size];
    let as_training = |passage| Passage {
        split: Some(Split::Train),
        ..passage
    };
    let pool = passages.extract_if(.., is_drawn).map(as_training).collect();
    splits[Split::Train as usize] = pool;
    Ok(())
}
