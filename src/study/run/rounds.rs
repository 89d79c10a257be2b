//! One variant's search, round by round.

use std::collections::HashMap;

use crate::methods::search::{Finished, Point, Rung, with_share};
use crate::spec::{Arm, Variant};
use crate::study::plan::Ladder;
use crate::{Registry, Result};

pub(super) struct Rounds<'a> {
    pub variant: &'a Variant,
    /// Those that are left, starting with the one in training.
    rungs: Vec<Rung>,
    /// Those in training.
    points: Vec<Point>,
    history: Vec<Finished>,
}

impl<'a> Rounds<'a> {
    pub fn new(registry: &Registry, variant: &'a Variant, ladder: Option<&Ladder>) -> Result<Self> {
        let points = match ladder {
            Some(ladder) => {
                Vec::from_iter(ladder.full_arms.iter().map(|(arm, _)| arm.point.clone()))
            }
            None => variant.propose(registry, &[])?,
        };
        Ok(Self {
            variant,
            rungs: ladder.map_or(Vec::new(), |ladder| ladder.rungs.clone()),
            points,
            history: Vec::new(),
        })
    }

    pub fn is_over(&self) -> bool {
        self.points.is_empty()
    }

    /// Takes the dev accuracy of each arm by its name, and returns the arms of the next round.
    pub fn advance(&mut self, registry: &Registry, dev: &HashMap<&str, f64>) -> Result<Vec<Arm>> {
        let arms = self.arms(registry)?;
        let results = self
            .points
            .drain(..)
            .zip(arms)
            .map(|(point, arm)| Finished {
                dev: dev.get(arm.name.as_str()).copied(),
                point,
            });
        let mut results: Vec<_> = results.collect();
        if self.rungs.is_empty() {
            self.history.extend(results);
            self.points = self.variant.propose(registry, &self.history)?;
        } else {
            // The sort is stable, so a tie goes to the point that was ahead before.
            let accuracy = |result: &Finished| result.dev.unwrap_or(f64::NEG_INFINITY);
            results.sort_by(|a, b| accuracy(b).total_cmp(&accuracy(a)));
            let dropped = results.split_off(self.rungs.remove(0).keep.min(results.len()));
            self.history
                .extend(dropped.into_iter().map(|result| Finished {
                    dev: None,
                    ..result
                }));
            self.points = results.into_iter().map(|result| result.point).collect();
        }
        self.arms(registry)
    }

    fn arms(&self, registry: &Registry) -> Result<Vec<Arm>> {
        let divisor = self.rungs.first().map_or(1, |rung| rung.divisor);
        let arm = |point| self.variant.arm(registry, &with_share(point, divisor));
        self.points.iter().map(arm).collect()
    }
}
