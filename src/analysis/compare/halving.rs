//! Which of a sweep's points went on from rung to rung.

use indexmap::IndexSet;
use serde::Serialize;

use super::run::Run;
use crate::analysis::stats::group_by;
use crate::methods::search::{Naming, Point, divisor_of, short_names, with_share};

/// One variant's.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Halving {
    pub variant: String,
    #[serde(skip)]
    pub variant_label: String,
    /// A rung trains on the arm's questions divided by its divisor.
    pub divisors: Vec<usize>,
    /// Those that went furthest come first, and among them the best.
    pub points: Vec<HalvingPoint>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct HalvingPoint {
    pub point: Point,
    pub label: String,
    /// Its accuracy on each rung that it reached. None where no trial has finished.
    pub dev: Vec<Option<f64>>,
}

impl Run {
    pub fn halvings(&self) -> Vec<Halving> {
        let variants = group_by(&self.early_arms, |arm| arm.variant.as_str());
        variants
            .into_keys()
            .map(|variant| self.halving(variant))
            .collect()
    }

    fn halving(&self, variant: &str) -> Halving {
        let arms = Vec::from_iter(self.recorded_arms().filter(|arm| arm.variant == variant));
        let divisors: IndexSet<_> = arms.iter().map(|arm| divisor_of(&arm.point)).collect();
        let by_point = group_by(&arms, |arm| Vec::from_iter(with_share(&arm.point, 1)));
        let points = Vec::from_iter(by_point.keys().cloned().map(Point::from_iter));
        let namings = by_point.values().zip(&points).map(|(arms, point)| Naming {
            name: &arms[0].name,
            variant: crate::methods::search::DEFAULT_VARIANT,
            label: None,
            point,
        });
        let labels = short_names(&Vec::from_iter(namings));
        let dev = self.dev_accuracies(variant);
        let rows = by_point.values().zip(points).zip(labels);
        let mut points = Vec::from_iter(rows.map(|((arms, point), label)| HalvingPoint {
            point,
            label,
            dev: Vec::from_iter(arms.iter().map(|arm| dev.get(arm.name.as_str()).copied())),
        }));
        let reach = |point: &HalvingPoint| (point.dev.len(), point.dev.last().copied().flatten());
        points.sort_by(|a, b| {
            reach(b)
                .partial_cmp(&reach(a))
                .expect("an accuracy is a number")
        });
        Halving {
            variant: variant.to_owned(),
            variant_label: arms[0].variant_label.clone(),
            divisors: divisors.into_iter().collect(),
            points,
        }
    }
}
